//! Where SQLite would give a wrong result with no complaint.

use super::{assert_doubted, desk_with, rows, select};
use crate::support::{Desk, assert_refused};

const ORDERS: &str = "\
id,customer,state,qty,price,budget,code,ordered,shipped,rush
1,MÜLLER GmbH,late,3,10.00,10,1.1,2024-01-05 09:00:00,2024-02-20,true
2,Müller AG,ok,2,0.10,tbd,1.10,2024-01-31 15:30:00,2024-03-01,false
3,ООО РОМАШКА,ok,4,2.675,900,10,2024-03-10 00:00:00,2024-03-12,false
4,Acme,ok,,99.50,20,2,2025-01-02 10:00:00,pending,false
";

fn orders() -> Desk {
    desk_with(&[("orders.csv", ORDERS), ("shops.csv", "id,town\n001,Ulm\n002,Pau\nX,Ede\n")])
}

#[tokio::test]
async fn an_expression_means_what_it_says() {
    let desk = orders();
    for (expression, expected) in [
        ("10.00 / 4", "2.5"),
        ("CAST(7 / 2 AS INTEGER)", "3"),
        ("5.5 % 2", "1.5"),
        ("0.1 * 3 = 0.3 AND 100.1 - 100 = 0.1", "1"),
        ("round(2.675, 2) || ' ' || CAST(round(1250, -2) AS INTEGER)", "2.68 1300"),
        ("strftime('%Y', '2024-03-01') = 2024 AND strftime('%m', '2024-11-01') > '3'", "1"),
        ("'2024-03-12' - '2024-02-28'", "13"),
        ("'2024-02-28' + 2", "2024-03-01"),
        ("date('2024-01-31', '+1 month')", "2024-02-29"),
        ("CAST('2024-01-31 08:00' AS DATE)", "2024-01-31"),
        ("date(45322 + 2415018.5) || date(0, 'unixepoch')", "2024-01-311970-01-01"),
        ("upper('é') || lower('Ж') || ('Ü' = 'ü' COLLATE NOCASE)", "Éж1"),
        ("'50%' LIKE '%!%' ESCAPE '!' AND 'ab' NOT LIKE 'a%b%b'", "1"),
        ("'[5]' ->> 0 > 4 AND (1, 2) < (1, 3)", "1"),
    ] {
        let output = select(&desk, &format!("SELECT {expression} AS x")).await;
        assert_eq!(output.text, format!("x\n{expected}"), "{expression}");
    }
}

#[tokio::test]
async fn a_query_gives_the_rows_that_it_means() {
    let desk = orders();
    for (sql, expected) in [
        ("price / qty FROM orders WHERE id = 1", "3.33333333333333"),
        ("sum(state = 'late') / count(*) * 100 FROM orders", "25"),
        ("count(*) FROM orders WHERE customer LIKE '%müller%'", "2"),
        ("count(*) FROM orders WHERE rush = 'TRUE'", "1"),
        ("count(*) FROM orders WHERE typeof(budget) != 'text' AND budget > 15", "2"),
        ("count(*) FROM orders WHERE ordered >= '2024-01-31' AND ordered < '2025'", "2"),
        ("id FROM orders WHERE ordered = '2024-03-10'", "3"),
        ("shipped - date(ordered) FROM orders WHERE id = 3", "2"),
        ("id FROM orders ORDER BY qty LIMIT 1", "2"),
        ("id FROM orders ORDER BY budget DESC LIMIT 1", "3"),
        ("id FROM orders ORDER BY shipped DESC LIMIT 1", "3"),
        ("code FROM orders ORDER BY code", "1.1\n1.10\n2\n10"),
        ("max(code) FROM orders", "10"),
        ("count(*) FROM orders WHERE strftime('%m', ordered) IN ('1', '03')", "4"),
        ("id FROM (SELECT id FROM orders LIMIT max(0, 1),3) LIMIT 2 /* , */, 1 -- last", "4"),
        ("count(*) FROM orders a CROSS JOIN orders b", "16"),
        ("count(*) FROM orders RIGHT JOIN shops USING (id)", "3"),
        ("customer, max(price) FROM orders", "Acme,99.5"),
        ("customer, sum(qty) FROM orders GROUP BY id LIMIT 1", "MÜLLER GmbH,3"),
        ("state, sum(qty) AS qty FROM orders GROUP BY state HAVING qty > 5", "ok,6"),
        ("* FROM (SELECT id, state FROM orders) GROUP BY id LIMIT 1", "1,late"),
        ("\"count(*)\" FROM (SELECT count(*) FROM orders)", "4"),
        ("town FROM orders JOIN shops USING (id)", "Ulm\nPau"),
        ("town FROM shops s JOIN orders o ON o.id = s.id WHERE o.qty = 2", "Pau"),
    ] {
        let output = select(&desk, &format!("SELECT {sql}")).await;
        assert_eq!(rows(&output).split_once('\n').expect("rows").1, expected, "{sql}");
        assert_eq!(output.doubts, [], "{sql}");
    }
}

#[tokio::test]
async fn a_result_that_would_be_wrong_is_refused_with_the_cause() {
    let desk = orders();
    for (sql, cause) in [
        ("count(*) FROM orders WHERE budget > 500", "\"tbd\" is not a number"),
        ("max(budget) FROM orders", "\"tbd\" is not a number"),
        ("b + 1 FROM (SELECT coalesce(budget, 0) AS b FROM orders)", "\"tbd\" is not a number"),
        ("CAST('1,200' AS INTEGER)", "\"1,200\" is not a number"),
        ("id FROM orders WHERE qty = '1,200'", "compared with a number"),
        ("id FROM orders WHERE state", "\"late\" is not a number"),
        ("id FROM orders WHERE shipped > '2024-03-01'", "\"pending\" is used as a date"),
        ("id FROM orders WHERE ordered > '01/02/2024'", "\"01/02/2024\" is used as a date"),
        ("id FROM orders WHERE ordered > 2024-01-05", "a date is compared with a number"),
        ("id FROM orders WHERE ordered BETWEEN '2024-01-01' AND '2024-01-31'", "date(...)"),
        ("strftime(ordered, '%Y') FROM orders", "format first"),
        ("date(ordered, '+1 quarter') FROM orders", "+1 quarter"),
        ("date(2024)", "2024 is used as a date"),
        ("customer, sum(qty) FROM orders", "customer has several values"),
        ("state, price FROM orders GROUP BY state", "Add it to GROUP BY"),
        ("* FROM orders GROUP BY state", "Add it to GROUP BY"),
        ("state FROM orders GROUP BY state ORDER BY price", "Add it to GROUP BY"),
        ("(SELECT id FROM orders)", "a subquery gives several values"),
        ("1 WHERE 9 NOT IN (SELECT qty FROM orders)", "IS NOT NULL"),
        ("qty / 10 * 10 FROM orders", "floor(x / 10)"),
        ("(strftime('%m', ordered) + 2) / 3, count(*) FROM orders GROUP BY 1", "floor(x / 3)"),
    ] {
        assert_refused(&select(&desk, &format!("SELECT {sql}")).await, cause);
    }
}

#[tokio::test]
async fn two_spellings_of_a_name_are_a_doubt_until_the_query_settles_it() {
    let desk = desk_with(&[("t.csv", "k,n\nAcme,1\nACME,2\nBolt,4\n")]);
    let sum = async |clause| select(&desk, &format!("SELECT sum(n) n FROM t {clause}")).await;
    for clause in ["GROUP BY k", "WHERE k = 'Acme'", "WHERE k NOT IN ('acme')"] {
        assert_doubted(&sum(clause).await, "COLLATE BINARY");
    }
    for clause in ["GROUP BY lower(k)", "GROUP BY k COLLATE BINARY", "WHERE k = 'Bolt'", ""] {
        assert_eq!(sum(clause).await.doubts, [], "{clause}");
    }
}

#[tokio::test]
async fn a_name_with_and_without_its_title_or_legal_form_is_a_doubt_too() {
    for (short, long, are_alike) in [
        ("Ohio", "the State of Ohio", true),
        ("Elm", "Elm, Inc.", true),
        ("Virginia", "West Virginia", false),
        ("Elm Ltd", "Elm GmbH", false),
    ] {
        let desk = desk_with(&[("t.csv", &format!("k,n\n{short},1\n\"{long}\",2\n"))]);
        let doubts = async |clause: String| {
            select(&desk, &format!("SELECT sum(n) n FROM t {clause}")).await.doubts.len()
        };
        for clause in
            ["GROUP BY k".into(), format!("WHERE k = '{short}'"), format!("WHERE k = '{long}'")]
        {
            assert_eq!(doubts(clause).await, usize::from(are_alike), "{long}");
        }
        assert_eq!(doubts(format!("WHERE k IN ('{short}', '{long}')")).await, 0);
    }
}

#[tokio::test]
async fn a_long_query_runs_and_a_deep_one_is_refused() {
    let desk = orders();
    let options = Vec::from_iter((3..600).map(|id| format!("id = {id}"))).join(" OR ");
    assert_eq!(
        select(&desk, &format!("SELECT count(*) n FROM orders WHERE {options}")).await.text,
        "n\n2"
    );
    for (open, close, cause) in
        [("(", ")", "nested"), ("* FROM (SELECT ", ")", "nested"), ("abs(", ")", "nested")]
    {
        let deep = format!("SELECT {}'2024-01-01'{}", open.repeat(210), close.repeat(210));
        assert_refused(&select(&desk, &deep).await, cause);
    }
    let doubling = format!("SELECT {}'2024-01-01'{}", "date(".repeat(40), ")".repeat(40));
    assert_refused(&select(&desk, &doubling).await, "too complex");
}

#[tokio::test]
async fn a_join_of_large_tables_does_not_compare_every_pair() {
    let content = String::from_iter((1..=30_000).map(|row| format!("r{row},{row}\n")));
    let desk = desk_with(&[("t.csv", &format!("k,n\n{content}"))]);
    for key in ["k", "n"] {
        let sql = format!("SELECT count(*) n FROM t a JOIN t b USING ({key})");
        assert_eq!(rows(&select(&desk, &sql).await), "n\n30000");
    }
}

use serde_json::json;

use super::{assert_noted, desk_with, rows, select};
use crate::support::{Desk, assert_refused};

fn sales() -> Desk {
    desk_with(&[
        ("shops.csv", "shop,city\n1,Köln\n2,Lyon\n"),
        ("sales/north.csv", "shop,qty\n1,902\n2,\"3,968\"\n"),
        ("sales/South.CSV", "Sales in the south\n\nQTY;Shop;note\n10;2;late\n"),
        ("sales/old/west.csv", "shop,qty\n1,5\n"),
    ])
}

#[tokio::test]
async fn files_and_globs_are_joined() {
    let sql =
        "SELECT city, sum(qty) n FROM 'sales/*.csv' JOIN \"shops.csv\" USING (shop) GROUP BY 1";
    let output = select(&sales(), sql).await;
    assert_eq!(rows(&output), "city,n\nKöln,902\nLyon,3978");
    let read: Vec<_> = output.trace.seen.keys().collect();
    assert_eq!(read, ["sales/South.CSV", "sales/north.csv", "shops.csv"]);
}

#[tokio::test]
async fn a_glob_is_a_union_by_column_name() {
    let output = select(&sales(), "SELECT _file, shop, qty, note FROM 'sales/**/*.csv'").await;
    let expected = "_file,Shop,QTY,note\nsales/South.CSV,2,10,late\nsales/north.csv,1,902,NULL\n\
                    sales/north.csv,2,3968,NULL\nsales/old/west.csv,1,5,NULL";
    assert_eq!(rows(&output), expected);
    assert_noted(&output, "`note` is missing from 2 of the 3 tables");
}

#[tokio::test]
async fn path_is_the_table_data_beside_the_files_that_sql_names() {
    let desk = sales();
    let sql = "SELECT count(*) n FROM data JOIN 'shops.csv' USING (shop)";
    let output = desk.call("query_table", json!({"path": "sales/*.csv", "sql": sql})).await;
    assert_eq!(rows(&output), "n\n3");
    assert_refused(&select(&desk, sql).await, "no such table: data");
    let reversed = "SELECT count(*) FROM 'shops.csv', data";
    assert_refused(&select(&desk, reversed).await, "no such table: data");
}

#[tokio::test]
async fn only_what_sql_uses_as_a_table_is_read() {
    let sql = "WITH big AS (SELECT * FROM [shops.csv]) -- FROM 'gone.csv'\n\
               SELECT 'FROM ''gone.csv''' x FROM big WHERE shop IN (SELECT shop FROM `sales/old/*`)";
    assert_eq!(rows(&select(&sales(), sql).await), "x\nFROM 'gone.csv'");
}

#[tokio::test]
async fn a_file_of_a_glob_that_cannot_be_read_is_named() {
    let desk = sales();
    desk.put("sales/broken.csv", "shop,qty\n1,\"2\n3,4\n");
    desk.put("sales/empty.csv", "");
    let output = select(&desk, "SELECT count(*) n FROM 'sales/*.csv'").await;
    assert_eq!(rows(&output), "n\n3");
    assert_noted(&output, "`sales/broken.csv` (a quotation mark on line 2 is never closed)");
    assert_noted(&output, "`sales/empty.csv` (it is empty)");
    assert_refused(&select(&desk, "SELECT * FROM 'sales/{broken,empty}.csv'").await, "broken.csv");
}

#[tokio::test]
async fn a_glob_takes_files_that_git_ignores_but_not_hidden_ones() {
    let desk = desk_with(&[
        (".gitignore", "*.csv"),
        ("a.csv", "k,n\na,1"),
        (".a.csv", "k,n\na,2"),
        ("~$a.csv", "\0\0\0"),
    ]);
    assert_eq!(select(&desk, "SELECT sum(n) n FROM '*.csv'").await.text, "n\n1");
}

#[tokio::test]
async fn a_name_is_a_file_before_it_is_a_glob_or_a_sheet() {
    let names = ["a[1].csv", "order #2.csv", "it's.csv", "cafe\u{301}.csv", "README"];
    for name in names {
        let desk = desk_with(&[(name, "k,n\na,1")]);
        let sql = format!("SELECT n FROM '{}'", name.replace('\'', "''"));
        assert_eq!(select(&desk, &sql).await.text, "n\n1", "{name}");
    }
}

#[tokio::test]
async fn sql_reaches_no_file_that_read_file_may_not() {
    let desk = desk_with(&[(".env", "k,n\nhidden,1"), ("home/a.csv", "k,n\nhidden,1")]);
    std::fs::write(desk.outside.path().join("out.csv"), "k,n\nhidden,1").expect("a file");
    for (name, cause) in [
        (".env", "off limits"),
        (".en*", "no file matches"),
        ("home/a.csv", "off limits"),
        ("**/*.csv", "no file matches"),
        ("../out.csv", "outside the working folder"),
        ("../*.csv", "outside the working folder"),
    ] {
        assert_refused(&select(&desk, &format!("SELECT * FROM '{name}'")).await, cause);
    }
}

#[tokio::test]
async fn a_wrong_name_gets_advice() {
    let desk = sales();
    for (sql, cause) in [
        ("SELECT * FROM shops.csv", "Name a file in quotes"),
        ("SELECT * FROM shop", "Name a file in quotes"),
        ("SELECT * FROM sales/north.csv", "Name a file in quotes"),
        ("SELECT * FROM 'shop.csv'", "does not exist"),
        ("SELECT * FROM './n*.csv'", "no file matches"),
        ("SELECT town FROM 'shops.csv'", r#""shop" INTEGER, "city" TEXT"#),
        ("", "give `path`"),
    ] {
        assert_refused(&select(&desk, sql).await, cause);
    }
}

#[tokio::test]
async fn a_query_may_name_many_files() {
    let desk = Desk::new();
    let mut parts = Vec::new();
    for number in 1..=15 {
        desk.put(&format!("{number}.csv"), format!("k,n\na,{number} kg\n"));
        parts.push(format!("SELECT n FROM '{number}.csv'"));
    }
    let output = select(&desk, &format!("SELECT sum(n) n FROM ({})", parts.join(" UNION "))).await;
    assert_eq!(rows(&output), "n\n120");
    assert_noted(&output, "`15.csv`: `n` is in kg");
}

#[tokio::test]
async fn a_table_that_was_loaded_before_follows_its_files() {
    let desk = desk_with(&[("a.csv", "k,n\na,1")]);
    let sql = "SELECT sum(n) n FROM '*.csv'";
    assert_eq!(select(&desk, sql).await.text, "n\n1");
    assert!(select(&desk, sql).await.trace.seen.contains_key("a.csv"));
    desk.put("a.csv", "k,n\na,2");
    assert_eq!(select(&desk, sql).await.text, "n\n2");
    desk.put("b.csv", "k,n\nb,5");
    assert_eq!(select(&desk, sql).await.text, "n\n7");
}

#[tokio::test]
async fn the_functions_of_other_databases_work() {
    let desk = desk_with(&[("t.csv", "k,n\n\"Ada, OK\",1\n\"Bath, ME\",3\nCork,8")]);
    let sql = "SELECT median(n) a, round(stddev(n), 3) b, floor(sqrt(sum(n))) c, pow(2, max(n)) d, \
               sum(k REGEXP '[A-Z]{2}$') e, max(regexp_extract(k, ', (\\w+)')) f FROM 't.csv'";
    assert_eq!(rows(&select(&desk, sql).await), "a,b,c,d,e,f\n3,3.606,3,256,2,OK");
    assert_refused(&select(&desk, "SELECT median(k) FROM 't.csv'").await, "is not a number");
}

#[tokio::test]
async fn find_date_reads_the_first_date_in_prose_unless_it_is_unclear() {
    let desk = desk_with(&[]);
    for (text, date) in [
        ("made this 14th day of May, 2003, by", "2003-05-14"),
        ("Section 4: from SEPT. 4, 2012 to May 1, 2013", "2012-09-04"),
        ("the __3rd__ of March\n2008", "2008-03-03"),
        ("under Section 1.2.2003, from 9 May 2003", "2003-05-09"),
        ("Invoice 4471, June 3, 2019", "2019-06-03"),
        ("Section 1.2.2003", "none"),
        ("on 5/14/2003", "2003-05-14"),
        ("am 4.5.2003", "2003-05-04"),
        ("2003-05-04", "2003-05-04"),
        ("自2003年5月4日起", "2003-05-04"),
        ("on 5/4/2003, and then on 1 June 2003", "none"),
        ("the ___ day of May, 2003", "none"),
        ("February 30, 2003", "none"),
        ("May 4, 03", "none"),
    ] {
        let sql = format!("SELECT coalesce(find_date('{text}'), 'none') AS date");
        assert_eq!(select(&desk, &sql).await.text, format!("date\n{date}"), "{text}");
    }
}

#[tokio::test]
async fn a_file_may_be_named_without_its_extension_unless_that_is_unclear() {
    let files =
        [("a.csv", "k,n\nx,7"), ("b.tsv", "k\tm\nx\t2"), ("c.csv", "k\n1"), ("c.tsv", "k\n2")];
    let desk = desk_with(&files);
    assert_eq!(select(&desk, "SELECT n * m AS p FROM a JOIN b USING (k)").await.text, "p\n14");
    assert!(select(&desk, "SELECT k FROM c").await.text.contains("no such table: c"));
}

#[tokio::test]
async fn a_text_that_no_row_has_is_pointed_out_with_those_that_there_are() {
    let desk = desk_with(&[("t.csv", "order,state\n1,open\n2,open\n3,paid\n4,it's due")]);
    let count = async |test: &str| {
        select(&desk, &format!("SELECT count(*) AS n FROM 't.csv' t WHERE {test}")).await.text
    };
    let note =
        "Note: No row has \"state\" = 'Due'. Its values include 'it''s due', 'open', 'paid'.";
    assert_eq!(count("t.state = 'Due'").await, format!("n\n0\n{note}"));
    for sound in [
        "state = 'it''s due'",
        "state = 'Paid' COLLATE NOCASE",
        "state = 'pa' || 'id'",
        "upper(state) = 'PAID'",
        "\"order\" = '3'",
    ] {
        assert_eq!(count(sound).await, "n\n1", "{sound}");
    }
}

#[tokio::test]
async fn a_column_may_be_a_bare_keyword_and_a_real_syntax_error_is_told_as_it_was() {
    let desk = desk_with(&[("t.csv", "order,group,n\n1,a,5\n2,b,6\n3,b,7")]);
    let sql = "SELECT group, sum(n) AS n FROM 't.csv' WHERE order > 1 GROUP BY group ORDER BY n";
    assert_eq!(select(&desk, sql).await.text, "group,n\nb,13");
    for (sql, cause) in [
        ("SELECT n, FROM 't.csv'", "near \"FROM\""),
        ("SELECT n FROM WHERE", "near \"WHERE\""),
        ("SELECT n FROM 't.csv' LIMIT 1 ORDER BY n", "near \"ORDER\""),
    ] {
        assert_refused(&select(&desk, sql).await, cause);
    }
}

//! Files that can be read in more than one way.

use serde_json::{Value, json};
use taskloom_tool::ToolOutput;

use super::{assert_doubted, desk_with, rows, select};
use crate::support::assert_refused;

const SUM: &str = "SELECT sum(n) x FROM '*.csv'";

async fn query(files: &[&str], sql: &str, mut arguments: Value) -> ToolOutput {
    let desk = desk_with(&[]);
    files.iter().zip(1..).for_each(|(content, name)| desk.put(&format!("{name}.csv"), content));
    arguments["sql"] = sql.into();
    desk.call("query_table", arguments).await
}

/// The rows below the header, of a result that is in no doubt.
async fn values(files: &[&str], sql: &str, arguments: Value) -> String {
    let output = query(files, sql, arguments).await;
    assert_eq!(output.doubts, [], "{files:?}");
    rows(&output).split_once('\n').expect("a header").1.to_owned()
}

#[tokio::test]
async fn a_total_needs_both_its_label_and_its_figures() {
    for (content, sum) in [
        ("k,n,note\nAnn,50,cash\nBob,50,card\nCy,100,\n", "200"),
        ("k,n,note\na,1,x\nb,1,y\nc,2,total loss of the cargo\nd,3,z\n", "7"),
        ("k,n\nShell,5\nTotal,9\nBP,7\n", "21"),
        ("k,n\nAnn,33.33\nBob,33.33\nCy,33.33\nTotal,100.00\n", "99.99"),
        ("k,n\na,1200.4\nb,800.3\nGrand total:,2001\nAverage,1000.35\n", "2000.7"),
        ("k,n\na,10\nb,20\nTOTAL AMOUNT DUE,30\n", "30"),
        ("k,n\na,1\nb,2\nAll,3\n", "3"),
        ("k,n\nTotal,12\na,5\nb,7\n", "12"),
        ("k,n\na,1\nb,2\nSubtotal A,3\nc,4\nd,5\nSubtotal B,9\nTotal,12\n", "12"),
        ("k;n\na;1,50\nb;2,25\nSumme;3,75\n", "3.75"),
        ("k,m,l,n\nCash,1,—,2\nBonds,4,—,3\nTotal,5,$ —,5\n", "5"),
        ("p,n,k,s\nx,1,a,open\nx,2,b,open\n,3,c,open\n,4,d,shut\n", "10"),
        ("k,m,n\na,x,3\nb,y,4\nTotal,,7\nc,,12\nd,,30\n", "49"),
        (
            "k,m,l,n\nPay,90,Taxes,20\nTips,10,Fund,3\nTotal pay,100,Loan,5\n,,Total taken,28\n",
            "28",
        ),
    ] {
        assert_eq!(values(&[content], SUM, json!({})).await, sum, "{content}");
    }
}

#[tokio::test]
async fn a_row_that_may_be_a_total_is_for_the_caller_to_settle() {
    for (content, skipped, kept) in [
        ("k,n\nShell,1\nBP,2\nTotal,9\n", "3", "12"),
        ("k,n\nOhio,120\nIowa,305\nUtah,12\nUSA,437\n", "437", "874"),
        ("y,k,n\n2020,Total,9\n2020,M,4\n2020,F,5\n2021,Total,3\n2021,M,1\n2021,F,2\n", "12", "24"),
        ("p,k,n\n1,Oar,40\n2,Sail,60\n,Net,100\n,VAT,20\n,Amount due,120\n", "100", "340"),
        ("p,k,n\n1,Oar,40\n2,Sail,60\n,Subtotal,100\n,VAT,20\n,Total,120\n", "100", "340"),
        (
            "p,k,n\n1,Oar,40\n2,Sail,60\n,Net,100\n,Discount,10\n,VAT,18\n,To pay,108\n",
            "100",
            "336",
        ),
        ("k,n\nOar,41\nSail,62\nRope,8\nNetto,111\nMwSt.,21\nRechnungsbetrag,132\n", "132", "375"),
        ("d,k,n\n1,a,5\n2,b,6\n3,c,2\n4,d,7\n5,e,9\n,New balance,25\n", "29", "54"),
    ] {
        assert_refused(&query(&[content], SUM, json!({})).await, "totals=\"skip\"");
        assert_eq!(values(&[content], SUM, json!({"totals": "skip"})).await, skipped);
        assert_eq!(values(&[content], SUM, json!({"totals": "keep"})).await, kept);
    }
    let others = format!("{SUM} WHERE k <> 'Total'");
    for content in ["k,n\na,1\nb,2\nTotal,9\n", "k,n\na,1\nb,2\nTotal,3\n"] {
        assert_eq!(values(&[content], &others, json!({})).await, "3");
    }
    let only = format!("{SUM} WHERE k = 'Total'");
    assert_refused(
        &query(&["k,n\na,1\nb,2\nTotal,3\n"], &only, json!({})).await,
        "totals=\"keep\"",
    );
}

#[tokio::test]
async fn each_file_has_its_own_decimal_mark_and_order_of_dates() {
    let german = "d;n\n31/01/2024;3,50\n01/02/2024;1.000\n";
    let american = "d,n\n01/31/2024,\"1,200\"\n01/02/2024,7\n";
    let all = values(&[german, american], "SELECT d, n FROM '*.csv'", json!({})).await;
    assert_eq!(all, "2024-01-31,3.5\n2024-02-01,1000\n2024-01-31,1200\n2024-01-02,7");

    let open = ["d;n\n01/02/2024;1.500\n", american];
    assert_refused(&query(&open, SUM, json!({})).await, "decimal=\",\"");
    assert_eq!(values(&open, SUM, json!({"decimal": ","})).await, "2707");
    let february = "SELECT count(*) FROM '*.csv' WHERE d >= '2024-02-01'";
    assert_refused(&query(&open, february, json!({})).await, "dates=\"dmy\"");
    assert_eq!(values(&open, february, json!({"dates": "dmy"})).await, "1");
}

#[tokio::test]
async fn an_ambiguous_column_can_be_copied_but_not_compared() {
    let content = ["d,n\n1/2/24,950\n3/4/24,1.200\n"];
    assert_eq!(
        values(&content, "SELECT d, n FROM '1.csv'", json!({})).await,
        "1/2/24,950\n3/4/24,1.200"
    );
    for (sql, argument) in [
        ("max(d) FROM '1.csv'", "dates="),
        ("n FROM '1.csv' WHERE d = '2024-01-02'", "dates="),
        ("x FROM (SELECT d AS x FROM '1.csv') ORDER BY 1", "dates="),
        ("strftime('%m', d) FROM '1.csv'", "dates="),
        ("n * 2 FROM '1.csv'", "decimal="),
        ("CAST(n AS REAL) FROM '1.csv'", "decimal="),
    ] {
        assert_refused(&query(&content, &format!("SELECT {sql}"), json!({})).await, argument);
    }
    assert_eq!(
        values(&content, "SELECT max(d) FROM '1.csv'", json!({"dates": "mdy"})).await,
        "2024-03-04"
    );
}

#[tokio::test]
async fn codes_stay_as_they_are_written_and_amounts_do_not() {
    for column in [
        "x\n1.1\n1.10",
        "x\n12E3\n5",
        "x\n01.5\n2.5",
        "version\n1.9\n1.10",
        "x\n1\n1.0",
        "phone\n555 123 456",
        "x\n0.12345678901234567891",
    ] {
        let expected = column.split_once('\n').expect("a header").1;
        assert_eq!(values(&[column], "SELECT * FROM '1.csv'", json!({})).await, expected);
    }
    assert_eq!(
        values(&["price\n1.5\n1.50"], "SELECT DISTINCT * FROM '1.csv'", json!({})).await,
        "1.5"
    );
    assert_eq!(values(&["n\n1.5\n1.50\n-\n007"], SUM, json!({})).await, "10");
}

#[tokio::test]
async fn a_header_of_two_rows_gives_names_of_both() {
    for (header, names) in [
        (
            ",2023,,2024,\nShop,Sales,Costs,Sales,Costs",
            "Shop,2023 Sales,2023 Costs,2024 Sales,2024 Costs",
        ),
        (
            "Shop,Sales,,Costs,\n,2023,2024,2023,2024",
            "Shop,Sales 2023,Sales 2024,Costs 2023,Costs 2024",
        ),
        ("Shop,Q1,Q1,Q2,Q2\n,in,out,in,out", "Shop,Q1 in,Q1 out,Q2 in,Q2 out"),
        ("Report,,,,\nShop,Q1,,Q2,\n,in,out,in,out", "Shop,Q1 in,Q1 out,Q2 in,Q2 out"),
        ("Shop,2021,2022,2023,2024", "Shop,2021,2022,2023,2024"),
    ] {
        let desk = desk_with(&[("t.csv", &format!("{header}\nUlm,1,2,3,4\nPau,5,6,7,9\n"))]);
        assert_eq!(
            rows(&select(&desk, "SELECT * FROM t").await),
            format!("{names}\nUlm,1,2,3,4\nPau,5,6,7,9")
        );
    }
}

#[tokio::test]
async fn rows_are_not_taken_for_a_title_or_a_header() {
    let count = "SELECT count(*) FROM '1.csv'";
    let remarks = ["remark\nfine\ngood\nlate;damaged\nwet;torn\nlost;found\n"];
    assert_refused(&query(&remarks, count, json!({})).await, "header=1 or header=4");
    assert_eq!(values(&remarks, count, json!({"header": 1})).await, "5");
    assert_eq!(values(&remarks, count, json!({"header": 4})).await, "2");
    assert_eq!(values(&["d,n\nunknown,tbd\n2024-01-05,5\n"], count, json!({})).await, "2");
    assert_eq!(values(&["2024-01-05,Rent\n2024-01-06,Food\n"], count, json!({})).await, "2");
}

#[tokio::test]
async fn a_column_that_may_have_another_name_in_one_file_is_a_doubt() {
    let renamed = ["k,n\na,1\n", "k,amount\nb,2\n"];
    assert_doubted(&query(&renamed, SUM, json!({})).await, "such as `amount`");
    assert_eq!(
        values(&renamed, "SELECT sum(coalesce(n, amount)) FROM '*.csv'", json!({})).await,
        "3"
    );
    assert_eq!(values(&["k,n\na,1\n", "k\nb\n"], SUM, json!({})).await, "1");
}

#[tokio::test]
async fn another_table_of_the_same_columns_is_a_doubt() {
    let content = ["North\nk,n\na,1\nb,2\n\nSouth\nk,n\nc,4\nd,8\n"];
    assert_doubted(&query(&content, SUM, json!({})).await, "1.csv#*");
    assert_eq!(values(&content, "SELECT sum(n) FROM '1.csv#*'", json!({})).await, "15");
    assert_eq!(values(&content, "SELECT sum(n) FROM '1.csv#1'", json!({})).await, "3");
}

#[tokio::test]
async fn times_and_months_are_not_sorted_as_text() {
    let content = ["t,m\n9:30,Jan 2024\n10:15,Feb 2024\n1:05 PM,Dec 2023\n"];
    let later = "SELECT t FROM '1.csv' WHERE t > '9:45' ORDER BY t";
    assert_eq!(values(&content, later, json!({})).await, "10:15\n1:05 PM");
    assert_refused(&query(&content, "SELECT max(m) FROM '1.csv'", json!({})).await, "find_date");
    let last = "SELECT max(find_date('1 ' || m)) FROM '1.csv'";
    assert_eq!(values(&content, last, json!({})).await, "2024-02-01");
}

use futures::future::join_all;
use serde_json::json;

use super::{desk_with, select};
use crate::support::{Desk, assert_refused};

#[tokio::test]
async fn a_table_past_the_limits_is_refused() {
    let keys: Vec<_> = (0..1_001).map(|key| format!("{{\"k{key}\": 1}}")).collect();
    for content in [
        ",".repeat(2_000_000),
        format!("a,b\n1,2\n{}", ";x".repeat(2_000).replace(';', ",")),
        keys.join("\n"),
    ] {
        let output = select(&desk_with(&[("t.csv", &content)]), "SELECT 1 FROM 't.csv'").await;
        assert_refused(&output, "or 1000 columns");
    }
}

#[tokio::test]
async fn separators_in_quotes_do_not_count_as_columns() {
    let desk = desk_with(&[("t.csv", &format!("k,n\n\"{}\",1\nb,2", "a,\"\"".repeat(2_000)))]);
    assert_eq!(select(&desk, "SELECT sum(n) n FROM 't.csv'").await.text, "n\n3");
}

#[tokio::test]
async fn a_sort_without_end_is_stopped_and_its_neighbours_are_not() {
    let desk = Desk::with(json!({"files": {"max_file_mb": 1, "query_timeout_s": 100}}), vec![]);
    let numbers =
        |end| format!("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n {end})");
    let endless = format!("{} SELECT i, zeroblob(20000) FROM n ORDER BY i DESC", numbers(""));
    let modest = format!("{} SELECT sum(i) s FROM n", numbers("LIMIT 200000"));
    let (stopped, finished) = tokio::join!(select(&desk, &endless), select(&desk, &modest));
    assert_refused(&stopped, "more than 32 MB of memory");
    assert_eq!(finished.text, "s\n20000100000");
}

#[tokio::test]
async fn tasks_query_one_table_at_the_same_time() {
    let content: String = (1..=3_000).map(|row| format!("r{row},{row}\n")).collect();
    let desk = desk_with(&[("t.csv", &format!("k,n\n{content}"))]);
    let queries: Vec<_> =
        (1..=8).map(|it| format!("SELECT count(*) n FROM 't.csv' WHERE n > {it}")).collect();
    let outputs = join_all(queries.iter().map(|sql| select(&desk, sql))).await;
    for (output, skipped) in outputs.iter().zip(1..) {
        assert_eq!(output.text, format!("n\n{}", 3_000 - skipped));
        assert!(output.trace.seen.contains_key("t.csv"));
    }
}

#[tokio::test]
async fn a_table_of_over_five_million_cells_is_queried() {
    let content = format!("a,b,c,d,e,f,g,h,n\n{}", "x,,,,,,,,2\n".repeat(630_000));
    let output = select(&desk_with(&[("t.csv", &content)]), "SELECT sum(n) n FROM t").await;
    assert_eq!(output.text, "n\n1260000");
}

use serde_json::json;
use taskloom_tool::{CallContext, ToolOutput};

use super::{desk_with, select};
use crate::support::{Desk, SECRET, assert_refused};

const ORDERS: &str =
    "id,name,day,amount,paid\n007,Zoë 张,31.01.2024,\"1,200.50\",true\n012,Bo,03.02.2024,3,false\n";
const ALL: &str = "SELECT * FROM 'orders.csv'";
const PATHS: &[&str] = &[
    "out/t.csv",
    "out/t.JSONL",
    #[cfg(feature = "documents")]
    "out/t.xlsx",
];

fn orders() -> Desk {
    desk_with(&[("orders.csv", ORDERS)])
}

async fn save(desk: &Desk, path: &str, sql: &str) -> ToolOutput {
    desk.call("write_table", json!({"path": path, "sql": sql})).await
}

#[tokio::test]
async fn a_saved_table_reads_back_the_same() {
    let desk = orders();
    let original = select(&desk, ALL).await.text;
    for path in PATHS {
        let report = format!("Created `{path}`; it has 2 rows of id, name, day, amount, paid.");
        assert_eq!(save(&desk, path, ALL).await.text, report);
        assert_eq!(select(&desk, &format!("SELECT * FROM '{path}'")).await.text, original);
    }
}

#[tokio::test]
async fn the_whole_result_is_saved() {
    let desk = Desk::new();
    let columns = vec!["'text'"; 14].join(", ");
    let sql = format!(
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 160000) \
         SELECT i, {columns} FROM n"
    );
    for verb in ["Created", "Left unchanged"] {
        let text = save(&desk, "n.csv", &sql).await.text;
        assert!(text.starts_with(verb), "{text}");
    }
    let saved = desk.get("n.csv");
    assert!(saved.len() > 10_000_000 && saved.lines().count() == 160_001);
}

#[tokio::test]
async fn a_write_is_shown_by_diff_and_taken_back_by_undo() {
    for path in PATHS {
        let desk = orders();
        let created = save(&desk, path, ALL).await.trace.changes;
        let first = std::fs::read(desk.path(path)).expect("the file");
        assert!(save(&desk, path, ALL).await.text.starts_with("Left unchanged"));
        let replaced = save(&desk, path, &format!("{ALL} LIMIT 1")).await.trace.changes;
        assert!(taskloom_folder::changes::diff(&replaced).contains(path));

        assert_eq!(desk.undo(&replaced), []);
        assert_eq!(std::fs::read(desk.path(path)).expect("the file"), first);
        assert_eq!(desk.undo(&created), []);
        assert!(!desk.path(path).exists());
    }
}

#[tokio::test]
async fn the_approver_sees_the_rows_before_they_are_written() {
    let desk = orders();
    for path in PATHS {
        let call =
            desk.admit("write_table", json!({"path": path, "sql": ALL})).await.expect("a call");
        assert!(call.asks() && call.group() == "write");
        let preview = call.preview(CallContext::default()).await;
        assert!(preview.contains(path) && preview.contains("Zoë 张"), "{preview}");
        assert!(!desk.path(path).exists());
    }
}

#[tokio::test]
async fn a_glob_does_not_take_in_the_file_that_it_is_saved_to() {
    let desk = orders();
    for verb in ["Created", "Left unchanged"] {
        let text = save(&desk, "all.csv", "SELECT id FROM '*.csv'").await.text;
        assert_eq!(text, format!("{verb} `all.csv`; it has 2 rows of id."));
    }
}

#[tokio::test]
async fn a_write_that_would_lose_or_leak_something_is_refused() {
    let desk = Desk::with(json!({"files": {"max_file_mb": 1}}), vec![]);
    desk.put("orders.csv", ORDERS);
    let titled = "Orders\n\nk,n\na,1\n";
    desk.put("titled.csv", titled);
    desk.put("empty.csv", "");
    let key = format!("SELECT '{SECRET}'");
    let endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT printf('%.100000c', 'x') FROM n";
    for (path, sql, cause) in [
        ("t.pdf", ALL, "must end in .csv, .xlsx or .jsonl"),
        ("../t.csv", ALL, "outside the working folder"),
        ("t.csv", "SELECT * FROM '*.csv'", "`empty.csv`"),
        ("t.csv", "SELECT nothing_such FROM 'orders.csv'", "no such column"),
        ("t.csv", " ", "SQL is empty"),
        ("t.csv", &key, "one of the user's keys"),
        ("t.csv", endless, "larger than `files.max_file_mb`"),
        ("titled.csv", "SELECT * FROM 'titled.csv'", "holds more than the table"),
    ] {
        assert_refused(&save(&desk, path, sql).await, cause);
    }
    assert!(!desk.path("t.csv").exists());
    assert_eq!(desk.get("titled.csv"), titled);
}

#[tokio::test]
async fn a_file_that_changed_since_the_task_saw_it_is_kept() {
    let desk = orders();
    let first = save(&desk, "t.csv", ALL).await;
    desk.put("t.csv", "edited");
    let again =
        desk.call_after(&first.trace, "write_table", json!({"path": "t.csv", "sql": ALL})).await;
    assert_refused(&again, "changed since you last saw it");
    assert_eq!(desk.get("t.csv"), "edited");
}

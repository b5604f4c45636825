//! Writes that would lose or spoil a file, and what a killed write leaves.

use serde_json::{Value, json};
use taskloom_folder::Trace;
use taskloom_tool::ToolOutput;

use crate::support::{Desk, assert_refused};

/// Makes the calls as one task does, and gives the last result.
async fn as_one_task(desk: &Desk, calls: &[(&str, Value)]) -> ToolOutput {
    let mut seen = Trace::default();
    let mut last = ToolOutput::error("no calls");
    for (tool, arguments) in calls {
        last = desk.call_after(&seen, tool, arguments.clone()).await;
        seen.seen.extend(last.trace.seen.clone());
        seen.views.extend(last.trace.views.clone());
    }
    last
}

fn read(offset: usize, limit: usize) -> (&'static str, Value) {
    ("read_file", json!({"path": "a.csv", "offset": offset, "limit": limit}))
}

#[tokio::test]
async fn a_file_is_replaced_only_by_a_task_that_saw_all_of_it_or_none() {
    let write = ("write_file", json!({"path": "a.csv", "content": "n\n1\n"}));
    let edit = ("edit_file", json!({"path": "a.csv", "old": "2", "new": "two"}));
    let query = ("query_table", json!({"path": "a.csv", "sql": "SELECT count(*) FROM data"}));
    for (mut calls, is_allowed) in [
        (vec![read(1, 2)], false),
        (vec![read(3, 2)], false),
        (vec![read(1, 1), read(3, 2)], false),
        (vec![read(1, 2), edit.clone()], false),
        (vec![query.clone()], false),
        (vec![read(3, 2), read(1, 2)], true),
        (vec![read(1, 4), read(2, 1)], true),
        (vec![read(1, 4), edit, query], true),
        (vec![], true),
    ] {
        let desk = Desk::new();
        desk.put("a.csv", "n\n1\n2\n3\n");
        calls.push(write.clone());
        let output = as_one_task(&desk, &calls).await;
        assert_eq!(desk.get("a.csv") == "n\n1\n", is_allowed, "{calls:?}");
        if !is_allowed {
            assert_refused(&output, "edit_file");
        }
    }
}

#[tokio::test]
async fn a_page_that_another_task_read_is_not_written_back() {
    let desk = Desk::new();
    let whole: String = (0..3_000).map(|number| format!("line {number}\n")).collect();
    desk.put("a.txt", &whole);
    let page = desk.text("read_file", json!({"path": "a.txt"})).await;
    let output = desk.call("write_file", json!({"path": "a.txt", "content": page})).await;
    assert_refused(&output, "edit_file");
    assert!(desk.get("a.txt") == whole);
}

#[cfg(feature = "documents")]
#[tokio::test]
async fn html_is_not_replaced_by_its_text() {
    let desk = Desk::new();
    desk.put("a.html", "<p>Open</p>");
    let write = ("write_file", json!({"path": "a.html", "content": "Closed"}));
    let read = |markup| ("read_file", json!({"path": "a.html", "markup": markup}));
    assert_refused(&as_one_task(&desk, &[read(false), write.clone()]).await, "markup=true");
    assert!(as_one_task(&desk, &[read(true), write]).await.ok);
}

#[tokio::test]
async fn text_is_not_saved_under_the_name_of_a_binary_format() {
    let desk = Desk::new();
    for (path, advice) in [
        ("t.xlsx", "write_table"),
        ("out/T.XLS", "write_table"),
        ("report.docx", ".md"),
        ("report.pdf", ".md"),
        ("chart.png", ".svg"),
    ] {
        let output = desk.call("write_file", json!({"path": path, "content": "a,b"})).await;
        assert_refused(&output, advice);
    }
    assert_eq!(desk.path("").read_dir().unwrap().count(), 0);

    desk.put("export.xls", "a\tb");
    desk.text("edit_file", json!({"path": "export.xls", "old": "a", "new": "c"})).await;
}

#[tokio::test]
async fn only_what_could_be_a_secret_is_treated_as_one() {
    let dummies = "placeholder lm-studio not-needed sk-no-key-required token-abc123 irrelevant \
        YOUR_API_KEY_HERE sk-xxxxxxxxxxxx llama.cpp Anything postgres";
    let secrets = "sk-proj-Ab3dEf6hIj9l correct-horse-battery qzvhxkwpmtrb hunter2024 \
        0123456789abcdef sk-test-key-7f3a tRoUbAdOuR supersecret";
    for (keys, is_secret) in [(dummies, false), (secrets, true)] {
        for key in keys.split_whitespace() {
            let mut desk = Desk::new();
            desk.surroundings.secrets = vec![key.into()];
            desk.reopen();
            desk.put("a", format!("{key} 1"));
            let text = desk.text("read_file", json!({"path": "a"})).await;
            let edit = desk.call("edit_file", json!({"path": "a", "old": " 1", "new": ""})).await;
            assert_eq!((text.contains(key), edit.ok), (!is_secret, !is_secret), "{key}");
        }
    }
}

#[tokio::test]
async fn the_draft_of_a_killed_write_goes_when_the_write_is_looked_at_again() {
    let desk = Desk::new();
    let [dead, live] = ["out/.taskloom-draft-1-1", "out/.taskloom-draft-2-2"];
    desk.put(dead, "half");
    desk.put(live, "half");
    let writer = std::fs::File::open(desk.path(live)).unwrap();
    writer.lock().unwrap();
    let call = desk.admit("write_file", json!({"path": "out/a", "content": "1"})).await.unwrap();
    call.preview(Default::default()).await;
    assert!(!desk.path(dead).exists() && desk.path(live).exists());
}

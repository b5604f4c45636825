//! `query_table`, `write_table` and the export of lists.

mod ambiguity;
mod bounds;
mod dialect;
mod duckdb;
mod export;
#[cfg(feature = "documents")]
mod html;
mod joins;
mod lists;
mod reading;
mod saving;
mod sections;
#[cfg(feature = "documents")]
mod workbooks;

use serde_json::json;
use taskloom_tool::ToolOutput;

use crate::support::Desk;

fn desk_with(files: &[(&str, &str)]) -> Desk {
    let desk = Desk::new();
    for (name, content) in files {
        desk.put(name, content);
    }
    desk
}

async fn select(desk: &Desk, sql: &str) -> ToolOutput {
    desk.call("query_table", json!({"sql": sql})).await
}

/// The rows of a query that succeeded, without its notes.
#[track_caller]
fn rows(output: &ToolOutput) -> &str {
    assert!(output.ok, "{}", output.text);
    output.text.split("\nNote: ").next().unwrap_or_default()
}

#[track_caller]
fn assert_noted(output: &ToolOutput, note: &str) {
    let mut notes = output.text.split("\nNote: ").skip(1);
    assert!(notes.any(|it| it.contains(note)), "expected the note `{note}` in: {}", output.text);
}

#[track_caller]
fn assert_doubted(output: &ToolOutput, doubt: &str) {
    assert_noted(output, doubt);
    assert!(output.doubts.iter().any(|it| it.message.contains(doubt)), "{:?}", output.doubts);
}

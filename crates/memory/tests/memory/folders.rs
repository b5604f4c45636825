//! Entries that belong to a folder, and how those of older formats get theirs.

use std::path::Path;

use serde_json::json;
use taskloom_database::Database;
use taskloom_memory::{Memory, RunMemory, open};
use tempfile::tempdir;

use crate::support::{Scripted, Store, begin, call, finished, import, search, texts};

async fn begin_in(memory: &Memory, run: &str, folder: &str) -> RunMemory {
    begin(memory, run).await.in_folder(folder.into(), |_| false)
}

async fn current_in(memory: &Memory, folder: &str) -> Vec<String> {
    let mut entries = memory.in_folder(Path::new(folder)).list().await.unwrap();
    entries.retain(|entry| entry.superseded_by.is_none());
    texts(entries)
}

async fn a_folders_correction_holds_there_alone_and_ends_with_its_run() {
    let memory = Store::with(&["The port is 8080"]).await;
    let summarizer = Scripted::says(json!({"facts": ["The port is now 9090"]}));
    begin_in(&memory, "r", "/a").await.distil(&finished("Go"), &summarizer).await.unwrap();
    assert_eq!(current_in(&memory, "/a").await, ["The port is now 9090"]);
    assert_eq!(current_in(&memory, "/b").await, ["The port is 8080"]);

    memory.forget_runs(&["r".into()]).await.unwrap();
    assert_eq!(current_in(&memory, "/a").await, ["The port is 8080"]);
}

async fn a_folders_entry_is_found_behind_any_number_of_better_ones_elsewhere() {
    let memory = Store::new().await;
    call(
        &begin_in(&memory, "r", "/a").await,
        "t",
        "remember",
        json!({"text": "A kiwi grows on a vine"}),
    )
    .await;
    import(
        &memory,
        (0..300).map(|n| json!({"text": format!("Kiwi kiwi {n}"), "run_id": "s", "folder": "/b"})),
    )
    .await;
    assert_eq!(
        search(&memory.in_folder(Path::new("/a")), "kiwi").await,
        ["A kiwi grows on a vine"]
    );
}

async fn an_imported_line_is_shared_whatever_it_calls_its_folder() {
    let memory = Store::new().await;
    import(&memory, [json!({"text": "Kiwi", "folder": "Inbox"})]).await;
    assert_eq!(current_in(&memory, "/a").await, ["Kiwi"]);
}

on_both_stores!(
    a_folders_correction_holds_there_alone_and_ends_with_its_run,
    a_folders_entry_is_found_behind_any_number_of_better_ones_elsewhere,
    an_imported_line_is_shared_whatever_it_calls_its_folder,
);

/// Checks a memory of format 2, whose journal has the run that it came from.
pub async fn assert_placed(memory: &Memory) {
    let placed = include_str!("fixtures/format-2.jsonl").replace(
        r#""run_id":"d0f7cb3069b8","#,
        r#""run_id":"d0f7cb3069b8","folder":"/tmp/quotes/work","#,
    );
    assert_eq!(memory.export().await.unwrap(), placed);
    assert_eq!(memory.import(&placed).await.unwrap(), 0);
    let here = memory.in_folder(Path::new("/tmp/quotes/work"));
    assert_eq!(search(&here, "cheapest").await, ["Cobalt is cheapest"]);
}

fn execute(file: &Path, sql: &str) {
    rusqlite::Connection::open(file).unwrap().execute_batch(sql).unwrap();
}

const JOURNAL: &str = include_str!("../../../journal/tests/journal/fixtures/format-2.sqlite.sql");

#[tokio::test]
async fn the_entries_of_format_2_go_to_the_folder_of_their_run() {
    let home = tempdir().unwrap();
    execute(&home.path().join("memory.db"), include_str!("fixtures/format-2.sqlite.sql"));
    execute(&home.path().join("journal.db"), JOURNAL);
    assert_placed(&open(&Database::sqlite(home.path()), None)).await;
}

#[tokio::test]
async fn older_summaries_follow_their_sources_and_what_no_run_accounts_for_stays_shared() {
    let home = tempdir().unwrap();
    let reopen = || open(&Database::sqlite(home.path()), None);
    let move_second =
        "UPDATE runs SET settings = replace(settings, '/tmp/quotes/work', '/b') WHERE number = 2";
    execute(&home.path().join("journal.db"), &format!("{JOURNAL}; {move_second}"));
    let memory = reopen();
    let facts = [("Of a", "d0f7cb3069b8"), ("Of b", "f0132b5b8268"), ("Of a pruned run", "gone")];
    import(&memory, facts.map(|(text, run)| json!({"text": text, "run_id": run}))).await;
    let ids = Vec::from_iter(memory.list().await.unwrap().into_iter().map(|entry| entry.id));
    let summaries = [("Sum of a and b", [0, 1]), ("Sum of b and shared", [1, 2])];
    import(
        &memory,
        summaries.map(|(text, of)| json!({"text": text, "made_of": of.map(|it| &ids[it])})),
    )
    .await;
    execute(
        &home.path().join("memory.db"),
        "INSERT INTO unplaced_runs SELECT run FROM entries WHERE run NOTNULL",
    );

    let memory = reopen();
    assert_eq!(current_in(&memory, "/tmp/quotes/work").await, ["Of a", "Of a pruned run"]);
    assert_eq!(current_in(&memory, "/b").await, ["Of b", "Of a pruned run", "Sum of b and shared"]);
    assert_eq!(memory.list().await.unwrap().len(), 5);

    let recall_in = async |folder| {
        begin_in(&memory, "r", folder)
            .await
            .recall("a pruned run, the sum", taskloom_memory::Audience::Other, 100)
            .await
            .unwrap()
    };
    let (earlier, shared) = (recall_in("/b").await, recall_in("/c").await);
    assert_eq!((earlier.ids.len(), shared.ids.len()), (2, 1));
    assert_eq!(
        begin_in(&memory, "r", "/c").await.told_again(&earlier, &[], |_| false).await.unwrap(),
        shared
    );
}

pub async fn assert_is_format_3(memory: &Memory) {
    assert_eq!(memory.export().await.unwrap(), include_str!("fixtures/format-3.jsonl"));
    let folder = memory.list().await.unwrap().pop().unwrap().folder.unwrap();
    assert_eq!(search(&memory.in_folder(folder.as_ref()), "port").await, ["The port is now 9090"]);
    assert_eq!(search(&memory.in_folder("/b".as_ref()), "port").await, ["The port is 8080"]);
}

#[tokio::test]
async fn a_store_of_format_3_opens_whole() {
    let home = tempdir().unwrap();
    execute(&home.path().join("memory.db"), include_str!("fixtures/format-3.sqlite.sql"));
    assert_is_format_3(&open(&Database::sqlite(home.path()), None)).await;
}

//! What is particular to PostgreSQL: its formats, and moving there from SQLite.

use serde_json::json;
use taskloom_memory::{Cause, Memory, migrate, open, snapshot};

use crate::{
    hybrid::{embedder, fill_search_and_forget, filled, server},
    stores::TestSchema,
    support::{Store, begin, call, learn, search, texts},
};

fn in_schema(schema: &TestSchema) -> Memory {
    open(&schema.database(), None)
}

async fn learn_port(memory: &Memory, run: &str, port: u32) {
    let fact = json!({"text": format!("The port is {port}"), "subject": "port", "value": port});
    learn(memory, run, fact).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL at TASKLOOM_TEST_POSTGRES_URL"]
async fn a_newer_format_is_refused_untouched() {
    let schema = TestSchema::new();
    in_schema(&schema).add("Kiwi").await.unwrap();
    schema.execute("UPDATE formats SET version = 99").await;
    let error = in_schema(&schema).add("Plum").await.unwrap_err();
    assert!(matches!(error.case(), Cause::NewerFormat { found: 99, .. }), "{error}");
    assert_eq!(schema.number("SELECT count(*) FROM entries, formats WHERE version = 99").await, 1);
}

#[tokio::test]
#[ignore = "needs PostgreSQL at TASKLOOM_TEST_POSTGRES_URL"]
async fn a_store_of_format_1_opens_whole() {
    let schema = TestSchema::new();
    schema.load(include_str!("fixtures/format-1.sql")).await;
    let memory = in_schema(&schema);
    assert_eq!(memory.export().await.unwrap(), include_str!("fixtures/format-1.jsonl"));
    assert_eq!(search(&memory, "ports").await, ["The port is now 9090"]);
    assert_eq!(begin(&memory, "r1").await.notes().await.unwrap().len(), 1);
    memory.namespace("other").add("Kiwi").await.unwrap();
}

#[tokio::test]
#[ignore = "needs PostgreSQL at TASKLOOM_TEST_POSTGRES_URL"]
async fn a_store_of_format_2_opens_whole() {
    let schema = TestSchema::new();
    schema.load(include_str!("fixtures/format-2.postgres.sql")).await;
    let memory = in_schema(&schema);
    assert_eq!(memory.export().await.unwrap(), include_str!("fixtures/format-2.jsonl"));
    assert_eq!(search(&memory, "cheapest").await, ["Cobalt is cheapest"]);
    memory.add("Kiwi").await.unwrap();
}

#[tokio::test]
#[ignore = "needs PostgreSQL at TASKLOOM_TEST_POSTGRES_URL"]
async fn the_entries_of_format_2_go_to_the_folder_of_their_run() {
    let schema = TestSchema::new();
    schema.load(include_str!("fixtures/format-2.postgres.sql")).await;
    let journal = include_str!("../../../journal/tests/journal/fixtures/format-2.json");
    let archive =
        taskloom_journal::Archive::from_json(&journal.replace("f0132b5b8268", "d0f7cb3069b8"));
    taskloom_journal::Journal::new(&schema.database()).import(archive.unwrap()).await.unwrap();
    crate::folders::assert_placed(&in_schema(&schema)).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL at TASKLOOM_TEST_POSTGRES_URL"]
async fn a_store_of_format_3_opens_whole() {
    let schema = TestSchema::new();
    schema.load(include_str!("fixtures/format-3.postgres.sql")).await;
    crate::folders::assert_is_format_3(&in_schema(&schema)).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL at TASKLOOM_TEST_POSTGRES_URL"]
async fn migrating_keeps_history_notes_snapshots_and_namespaces() {
    let (from, to) = (Store::with(&["Kiwi", "kiwi."]).await, in_schema(&TestSchema::new()));
    learn_port(&from, "r1", 8080).await;
    let before = snapshot(&from).await.unwrap();
    learn_port(&from, "r2", 9090).await;
    call(&begin(&from, "r3").await, "a", "remember", json!({"text": "Plums\0ripen"})).await;
    from.namespace("other").add("Figs").await.unwrap();

    assert_eq!(migrate(&from, &to).await.unwrap(), 5);
    assert_eq!(migrate(&from, &to).await.unwrap(), 0);

    assert_eq!(to.list().await.unwrap(), from.list().await.unwrap());
    assert_eq!(snapshot(&to).await.unwrap(), snapshot(&from).await.unwrap());
    assert_eq!(begin(&to, "r3").await.notes().await.unwrap().len(), 1);
    assert_eq!(search(&to.namespace("other"), "fig").await, ["Figs"]);
    let earlier = taskloom_memory::RunMemory::new(to, "r".into(), before);
    assert!(
        format!(
            "{:?}",
            earlier.recall("the port 8080", taskloom_memory::Audience::Other, 500).await.unwrap()
        )
        .contains("8080")
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL at TASKLOOM_TEST_POSTGRES_URL"]
async fn migrating_into_a_namespace_in_use_adds_entries_and_corrections() {
    let (from, to) = (Store::new().await, in_schema(&TestSchema::new()));
    to.add("Kiwi").await.unwrap();
    learn_port(&from, "r1", 8080).await;
    assert_eq!(migrate(&from, &to).await.unwrap(), 1);
    learn_port(&from, "r2", 9090).await;
    assert_eq!(migrate(&from, &to).await.unwrap(), 1);
    assert_eq!(search(&to, "port").await, ["The port is 9090"]);
    assert_eq!(search(&to, "kiwi").await, ["Kiwi"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL at TASKLOOM_TEST_POSTGRES_URL"]
async fn migrating_keeps_the_vectors() {
    let (store, schema) = (Store::new().await, TestSchema::new());
    let server = server(4).await;
    let from = filled(&store, embedder(&server.uri(), "m")).await;
    migrate(&from, &in_schema(&schema)).await.unwrap();
    let to = open(&schema.database(), embedder(&server.uri(), "m"));
    let query = &texts(from.list().await.unwrap())[0];
    let found = to.search(query, 10).await.unwrap();
    assert_eq!((found.notice, texts(found.entries)), (None, search(&from, query).await));
}

#[tokio::test]
#[ignore = "needs PostgreSQL with pgvector at TASKLOOM_TEST_PGVECTOR_URL"]
async fn with_pgvector_a_large_store_is_searched_through_an_index_that_outlives_a_change_of_model()
{
    let schema = TestSchema::on(&std::env::var("TASKLOOM_TEST_PGVECTOR_URL").unwrap());
    schema.execute("CREATE EXTENSION IF NOT EXISTS vector SCHEMA public").await;
    let (wide, narrow) = (server(4).await, server(3).await);
    fill_search_and_forget(&open(&schema.database(), embedder(&wide.uri(), "m"))).await;

    let memory = open(&schema.database(), embedder(&narrow.uri(), "other"));
    memory.reindex().await.unwrap();
    assert_eq!(search(&memory, "dog").await, ["A puppy sleeps"]);
    // A connection reports what it has used when it closes, or some seconds after it goes idle.
    drop(memory);
    let scans = "SELECT pg_stat_get_numscans('signs_of_1'::regclass)";
    let is_used = async {
        while schema.number(scans).await == 0 {
            tokio::time::sleep(std::time::Duration::from_millis(100)).await
        }
    };
    tokio::time::timeout(std::time::Duration::from_secs(60), is_used).await.unwrap();
}

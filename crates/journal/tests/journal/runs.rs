//! Adding, finding, copying and removing runs.

use serde_json::{Value, json};
use taskloom_journal::{Archive, Driver, Journal, JournalError, Record, RecordKind, RunSettings};
use taskloom_protocol::{Event, EventKind, RunId, RunStatus};
use tokio::task::JoinSet;

use crate::{
    stores::TestDatabase,
    support::{assert_is_on_workers, create, eventually, fenced_log, log, mark, marks, record},
};

async fn ids(journal: &Journal) -> Vec<String> {
    journal.runs(100).await.unwrap().iter().map(|run| run.run_id.to_string()).collect()
}

async fn runs_are_listed_newest_first_and_found_by_a_prefix() {
    let database = TestDatabase::new();
    let journal = database.connect();
    for id in ["ab2", "cd1", "ab1"] {
        create(&journal, id).await;
    }
    assert_eq!(ids(&journal).await, ["ab1", "cd1", "ab2"]);
    assert_eq!(journal.resolve("last").await.unwrap().as_str(), "ab1");
    assert_eq!(journal.resolve("CD").await.unwrap().as_str(), "cd1");
    assert!(matches!(journal.resolve("ab").await, Err(JournalError::Ambiguous(_))));
    for unknown in ["x", "%", "a_1", "c\0"] {
        assert!(matches!(journal.resolve(unknown).await, Err(JournalError::NoSuchRun(_))));
    }
}

async fn an_unknown_run_is_an_error_and_not_an_empty_one() {
    let database = TestDatabase::new();
    let (journal, run) = (database.connect(), RunId::from("a"));
    for outcome in [
        journal.events(&run, 0).await.map(drop),
        journal.records(&run).await.map(drop),
        journal.fence(&run, "a").await.map(drop),
        journal.set_settings(&run, &json!(1)).await,
        journal.signal(&run, &Event::new(None, mark(1))).await,
    ] {
        assert!(matches!(outcome, Err(JournalError::NoSuchRun(_))), "{outcome:?}");
    }
}

async fn the_status_follows_the_events_the_claim_and_the_driver() {
    let database = TestDatabase::new();
    let (journal, other) = (database.connect(), database.connect());
    let (run, claim) = create(&journal, "a").await;
    let log = log(&journal, &run);
    let paused = EventKind::RunFinished { status: RunStatus::Paused, error: None };
    for (kind, status) in [(paused, RunStatus::Paused), (EventKind::RunResumed, RunStatus::Running)]
    {
        log.emit(None, kind);
        log.commit().await.unwrap();
        assert_eq!(other.status(&run).await.unwrap(), status);
    }
    drop(claim);
    eventually(async || other.runs(1).await.unwrap()[0].status == RunStatus::Interrupted).await;

    #[derive(serde::Serialize)]
    struct OnWorkers;
    impl RunSettings for OnWorkers {
        fn driver(&self) -> Driver {
            Driver::Workers
        }
    }
    journal.set_settings(&run, &OnWorkers).await.unwrap();
    assert_is_on_workers(&other).await;
}

async fn any_text_is_kept_whole_in_every_field() {
    const TEXT: &str = "a\0b \\u0000 \\x00 '\" 用户 🙂";
    let database = TestDatabase::new();
    let (journal, run) = (database.connect(), RunId::from("a"));
    let started = EventKind::RunStarted { run_id: run.clone(), goal: TEXT.into() };
    let _claim = journal.create(&run, &json!(TEXT), &[Event::new(None, started)]).await.unwrap();
    assert_eq!(journal.settings::<String>(&run).await.unwrap(), TEXT);
    journal.set_settings(&run, &json!([TEXT])).await.unwrap();
    let log = fenced_log(&journal, &run, TEXT).await;
    log.emit(None, mark(TEXT));
    log.keep(Record { place: TEXT.into(), kind: RecordKind::Note, ..record(TEXT, TEXT) });
    log.commit().await.unwrap();

    assert_eq!(journal.runs(1).await.unwrap()[0].goal, TEXT);
    assert_eq!(journal.settings::<Value>(&run).await.unwrap(), json!([TEXT]));
    assert_eq!(marks(&journal, &run).await, [TEXT]);
    let recording = journal.recording_of(&run, &TEXT.into()).await.unwrap();
    assert_eq!(recording.find(&TEXT.into(), TEXT, RecordKind::Note).unwrap().body, TEXT);
}

async fn an_archive_is_imported_whole_and_only_once() {
    let database = TestDatabase::new();
    let journal = database.connect();
    let archive = || Archive::from_json(include_str!("fixtures/format-1.json")).unwrap();
    journal.import(archive()).await.unwrap();
    assert!(journal.import(archive()).await.is_err());
    let mut exported = Vec::new();
    journal.export(&archive().run_id, &mut exported).await.unwrap();
    assert_eq!(exported, serde_json::to_vec(&archive()).unwrap());
}

async fn removing_spares_a_claimed_run_and_leaves_nothing_of_the_others() {
    let database = TestDatabase::new();
    let (journal, other) = (database.connect(), database.connect());
    let (old, _) = create(&journal, "old").await;
    let (live, _claim) = create(&journal, "live").await;
    for run in [&old, &live] {
        let log = fenced_log(&journal, run, "a").await;
        log.emit(None, mark(run));
        log.commit().await.unwrap();
    }
    eventually(async || !other.is_claimed(&old).await.unwrap()).await;

    assert_eq!(other.remove(vec![old.clone(), live.clone()]).await.unwrap(), ["old".into()]);

    assert_eq!(ids(&journal).await, ["live"]);
    assert_eq!(marks(&journal, &live).await, ["live"]);
    create(&journal, "old").await;
    assert!(marks(&journal, &old).await.is_empty());
    assert_eq!(journal.fence(&old, "a").await.unwrap().epoch(), 1);
}

async fn connections_that_start_at_once_set_the_store_up_once() {
    let database = TestDatabase::new();
    let mut starters = JoinSet::new();
    for (n, journal) in (0..12).map(|n| (n, database.connect())) {
        starters.spawn(async move { create(&journal, &format!("run{n}")).await.0 });
    }
    starters.join_all().await;
    assert_eq!(ids(&database.connect()).await.len(), 12);
}

on_both_stores!(
    runs_are_listed_newest_first_and_found_by_a_prefix,
    an_unknown_run_is_an_error_and_not_an_empty_one,
    the_status_follows_the_events_the_claim_and_the_driver,
    any_text_is_kept_whole_in_every_field,
    an_archive_is_imported_whole_and_only_once,
    removing_spares_a_claimed_run_and_leaves_nothing_of_the_others,
    connections_that_start_at_once_set_the_store_up_once,
);

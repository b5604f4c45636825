//! Short ways to write to a journal and to read it back.

use std::time::Duration;

use serde_json::json;
use taskloom_journal::{Archive, Claim, Driver, Journal, Log, Mirror, Record, RecordKind};
use taskloom_protocol::{Event, EventKind, RunId, RunState, RunStatus};

use crate::stores::TestDatabase;

impl TestDatabase {
    /// A connection of its own, as another process would have.
    pub fn connect(&self) -> Journal {
        Journal::new(&self.open())
    }
}

/// Adds a run whose goal is "Goal".
pub async fn create(journal: &Journal, id: &str) -> (RunId, Claim) {
    let run = RunId::from(id);
    let started = EventKind::RunStarted { run_id: run.clone(), goal: "Goal".into() };
    let claim = journal.create(&run, &json!({}), &[Event::new(None, started)]).await.unwrap();
    (run, claim)
}

pub fn log(journal: &Journal, run: &RunId) -> Log {
    journal.log(RunState::new(run.clone()), None)
}

pub async fn fenced_log(journal: &Journal, run: &RunId, name: &str) -> Log {
    let fence = journal.fence(run, name).await.unwrap();
    Mirror::open(journal, run, None).await.unwrap().log(vec![fence])
}

/// An event that only carries `text`.
pub fn mark(text: impl ToString) -> EventKind {
    EventKind::AnswerDelta { text: text.to_string() }
}

pub fn text_of(event: Event) -> Option<String> {
    match event.kind {
        EventKind::AnswerDelta { text } => Some(text),
        _ => None,
    }
}

/// The texts of a run's marks.
pub async fn marks(journal: &Journal, run: &RunId) -> Vec<String> {
    journal.archive(run).await.unwrap().events.into_iter().filter_map(text_of).collect()
}

pub fn record(tape: &str, body: &str) -> Record {
    Record { tape: tape.into(), place: "1".into(), kind: RecordKind::Tool, body: body.into() }
}

/// Waits for something that gives no signal, such as a server's noticing a closed connection.
pub async fn eventually(mut holds: impl AsyncFnMut() -> bool) {
    let waiting = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), waiting).await.expect("it never happened");
}

/// Asserts that a fixture's last run is the one in `export`, and that it can be written to.
pub async fn assert_opens_whole(journal: &Journal, export: &str) {
    let expected = Archive::from_json(export).unwrap();
    let run = journal.resolve("last").await.unwrap();
    let mut exported = Vec::new();
    journal.export(&run, &mut exported).await.unwrap();
    assert_eq!(String::from_utf8(exported).unwrap(), serde_json::to_string(&expected).unwrap());
    let _claim = journal.claim(&run).await.unwrap();
    let log = fenced_log(journal, &run, "a").await;
    log.emit(None, mark("later"));
    log.commit().await.unwrap();
    assert_eq!(marks(journal, &run).await.last().unwrap(), "later");
    let (newer, _) = create(journal, "newer").await;
    assert_eq!(journal.resolve("last").await.unwrap(), newer);
}

/// Asserts that the last run goes on although nobody claims it.
pub async fn assert_is_on_workers(journal: &Journal) {
    let run = journal.resolve("last").await.unwrap();
    assert_eq!(journal.driver(&run).await.unwrap(), Driver::Workers);
    assert_eq!(journal.status(&run).await.unwrap(), RunStatus::Running);
}

//! A run's log: order, signals and records.

use serde_json::json;
use taskloom_protocol::{Event, EventKind, Outcome, TaskSpec};
use tokio::task::JoinSet;

use crate::{
    stores::TestDatabase,
    support::{create, log, mark, marks, record, text_of},
};

async fn events_come_back_in_order_across_batches_and_pages() {
    let database = TestDatabase::new();
    let journal = database.connect();
    let (run, _claim) = create(&journal, "a").await;
    let log = log(&journal, &run);
    let texts: Vec<_> = (0..2500).map(|n| n.to_string()).collect();
    for batch in texts.chunks(900) {
        batch.iter().for_each(|text| log.emit(None, mark(text)));
        log.commit().await.unwrap();
    }
    log.sync().await.unwrap();
    assert_eq!(marks(&database.connect(), &run).await, texts);
    assert_eq!(journal.state(&run).await.unwrap().1, 2501);
    assert!(journal.events(&run, u64::MAX).await.unwrap().is_empty());
}

async fn a_reader_sees_no_gap_while_many_connections_append() {
    const WRITERS: usize = 6;
    const EACH: usize = 25;
    let database = TestDatabase::new();
    let reader = database.connect();
    let (run, _claim) = create(&reader, "a").await;
    let mut writers = JoinSet::new();
    for (writer, log) in (0..WRITERS).map(|writer| (writer, log(&database.connect(), &run))) {
        writers.spawn(async move {
            for n in 0..EACH {
                log.emit(None, mark(format!("{writer}:{n}")));
                log.commit().await.unwrap();
            }
        });
    }
    let (mut end, mut seen) = (1, Vec::new());
    while seen.len() < WRITERS * EACH {
        writers.try_join_next().transpose().unwrap();
        for (position, event) in reader.events(&run, end).await.unwrap() {
            end += 1;
            assert_eq!(position, end);
            seen.extend(text_of(event));
        }
    }
    for writer in 0..WRITERS {
        let own = seen.iter().filter(|text| text.starts_with(&format!("{writer}:"))).cloned();
        assert!(own.eq((0..EACH).map(|n| format!("{writer}:{n}"))));
    }
}

async fn each_signal_is_given_once_and_other_events_never() {
    let database = TestDatabase::new();
    let (driver, other) = (database.connect(), database.connect());
    let (run, _claim) = create(&driver, "a").await;
    let (log, mut cursor) = (log(&driver, &run), 0);
    for text in ["first", "second"] {
        other.signal(&run, &Event::new(None, mark(text))).await.unwrap();
        log.emit(None, mark("own"));
        log.commit().await.unwrap();
        let signals = driver.signals(&run, &mut cursor).await.unwrap();
        assert_eq!(signals.into_iter().filter_map(text_of).collect::<Vec<_>>(), [text]);
    }
    assert!(driver.signals(&run, &mut cursor).await.unwrap().is_empty());
    assert_eq!(marks(&other, &run).await, ["first", "own", "second", "own"]);
}

async fn a_tape_is_read_with_the_shared_records_and_no_others() {
    let database = TestDatabase::new();
    let journal = database.connect();
    for id in ["a", "b"] {
        let log = log(&journal, &create(&journal, id).await.0);
        for (tape, n) in [("x", 1), ("y", 2), ("@shared", 3), ("x", 4)] {
            log.keep(record(tape, &format!("{id}{n}")));
        }
        log.commit().await.unwrap();
    }
    let bodies = |records: &[taskloom_journal::Record]| -> Vec<_> {
        records.iter().map(|record| record.body.clone()).collect()
    };
    let recording = journal.recording_of(&"a".into(), &"x".into()).await.unwrap();
    assert_eq!(bodies(recording.of(&"x".into())), ["a1", "a4"]);
    assert_eq!(bodies(recording.of(&taskloom_journal::TapeId::Shared)), ["a3"]);
    assert!(recording.of(&"y".into()).is_empty());
    assert_eq!(bodies(&journal.records(&"b".into()).await.unwrap()), ["b1", "b2", "b3", "b4"]);
}

async fn a_state_without_outputs_lacks_only_their_long_texts() {
    let database = TestDatabase::new();
    let journal = database.connect();
    let (run, _claim) = create(&journal, "a").await;
    let (log, long) = (log(&journal, &run), "word ".repeat(20_000));
    let task = TaskSpec::new("t", &long);
    log.emit(None, EventKind::PlanAccepted { tasks: vec![task.clone()], dropped: Vec::new() });
    let outcome = Outcome::completed(json!([long, "short", long]));
    log.emit(Some(&task.id), EventKind::TaskFinished { outcome });
    log.commit().await.unwrap();

    let whole = journal.state(&run).await.unwrap().0;
    let skimmed = journal.state_without_outputs(&run).await.unwrap();

    assert_eq!(whole.task("t").unwrap().output(), Some(&json!([long, "short", long])));
    assert_eq!(skimmed.task("t").unwrap().output(), Some(&json!(["", "short", ""])));
    assert_eq!(*skimmed.task("t").unwrap().spec, task);
}

on_both_stores!(
    a_state_without_outputs_lacks_only_their_long_texts,
    events_come_back_in_order_across_batches_and_pages,
    a_reader_sees_no_gap_while_many_connections_append,
    each_signal_is_given_once_and_other_events_never,
    a_tape_is_read_with_the_shared_records_and_no_others,
);

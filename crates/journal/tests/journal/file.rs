//! What is particular to the SQLite file.

use std::fs;

use taskloom_journal::{Journal, JournalError, Record, RecordKind};
use tempfile::tempdir;

use crate::support::{
    assert_is_on_workers, assert_opens_whole, create, log, mark, record, text_of,
};

#[cfg(unix)]
#[tokio::test]
async fn the_files_are_private() {
    use std::os::unix::fs::PermissionsExt;
    let parent = tempdir().unwrap();
    let home = parent.path().join("home");
    let journal = Journal::at(&home);
    create(&journal, "a").await;
    for name in ["", "journal.db", "journal.db-wal", "journal.db-shm", "locks", "locks/a"] {
        assert_eq!(fs::metadata(home.join(name)).unwrap().permissions().mode() & 0o77, 0, "{name}");
    }
}

#[tokio::test]
async fn a_newer_format_is_refused_untouched() {
    let home = tempdir().unwrap();
    let path = home.path().join("journal.db");
    rusqlite::Connection::open(&path).unwrap().pragma_update(None, "user_version", 99).unwrap();
    let before = fs::read(&path).unwrap();
    let error = Journal::at(home.path()).runs(1).await.unwrap_err();
    assert!(matches!(error, JournalError::Newer { found: 99, .. }), "{error}");
    assert_eq!(fs::read(&path).unwrap(), before);
}

#[tokio::test]
async fn a_store_of_format_1_opens_whole() {
    let home = tempdir().unwrap();
    let file = rusqlite::Connection::open(home.path().join("journal.db")).unwrap();
    file.execute_batch(include_str!("fixtures/format-1.sqlite.sql")).unwrap();
    assert_opens_whole(&Journal::at(home.path()), include_str!("fixtures/format-1.json")).await;
}

#[tokio::test]
async fn a_store_of_format_2_opens_whole() {
    let home = tempdir().unwrap();
    let file = rusqlite::Connection::open(home.path().join("journal.db")).unwrap();
    file.execute_batch(include_str!("fixtures/format-2.sqlite.sql")).unwrap();
    assert_opens_whole(&Journal::at(home.path()), include_str!("fixtures/format-2.json")).await;
}

#[tokio::test]
async fn a_store_of_format_3_opens_whole() {
    let home = tempdir().unwrap();
    let file = rusqlite::Connection::open(home.path().join("journal.db")).unwrap();
    file.execute_batch(include_str!("fixtures/format-3.sqlite.sql")).unwrap();
    assert_opens_whole(&Journal::at(home.path()), include_str!("fixtures/format-3.json")).await;
}

#[tokio::test]
async fn a_run_that_format_1_left_with_workers_is_still_running() {
    let home = tempdir().unwrap();
    let file = rusqlite::Connection::open(home.path().join("journal.db")).unwrap();
    file.execute_batch(include_str!("fixtures/format-1.sqlite.sql")).unwrap();
    let update = r#"UPDATE runs SET status = 'running', settings = '{"delegated": 3}'"#;
    file.execute_batch(update).unwrap();
    assert_is_on_workers(&Journal::at(home.path())).await;
}

#[tokio::test]
async fn removing_a_run_gives_its_space_back() {
    let home = tempdir().unwrap();
    let journal = Journal::at(home.path());
    let size = || -> u64 {
        let size = |name| fs::metadata(home.path().join(name)).unwrap().len();
        size("journal.db") + size("journal.db-wal")
    };
    let (run, _) = create(&journal, "a").await;
    let log = log(&journal, &run);
    log.keep(record("x", &"x".repeat(2 << 20)));
    log.commit().await.unwrap();
    assert!(size() > 2 << 20);
    journal.remove(vec![run]).await.unwrap();
    assert!(size() < 100 << 10, "{}", size());
}

#[tokio::test]
async fn the_rows_of_a_large_batch_take_little_room_and_are_each_still_found() {
    let home = tempdir().unwrap();
    let journal = Journal::at(home.path());
    let (run, _claim) = create(&journal, "a").await;
    let (other, _) = create(&journal, "b").await;
    let log = log(&journal, &run);
    let long = format!("\"{}\"", "a long text ".repeat(30));
    let body =
        |n: usize| if n == 700 { long.clone() } else { format!("[{n},{}0]", "1,".repeat(99)) };
    for batch in [0..3, 3..1500, 1500..1502, 1502..3000] {
        for n in batch {
            log.emit(None, mark(n));
            log.keep(record(&format!("t{}", n % 1000), &body(n)));
        }
        log.commit().await.unwrap();
    }
    // That deletes the texts which no row refers to.
    journal.remove(vec![other]).await.unwrap();

    assert!(fs::metadata(home.path().join("journal.db")).unwrap().len() < 3000 * 100);
    for n in [1, 500, 700] {
        let tape = format!("t{n}").as_str().into();
        let recording = journal.recording_of(&run, &tape).await.unwrap();
        let bodies = Vec::from_iter(recording.of(&tape).iter().map(|it| it.body.clone()));
        assert_eq!(bodies, [n, n + 1000, n + 2000].map(body));
    }
    let mut bodies = Vec::new();
    let take = |record: Record| {
        bodies.push(record.body);
        Ok(())
    };
    journal.each_record(&run, &[RecordKind::Tool], take).await.unwrap();
    assert_eq!(bodies, Vec::from_iter((0..3000).map(body)));
    // The mark `n` is at the position 2n + 2, in the middle of a pack.
    let (position, event) = journal.events(&run, 200).await.unwrap().remove(0);
    assert_eq!((position, text_of(event).unwrap()), (202, "100".into()));
}

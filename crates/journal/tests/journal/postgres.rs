//! What is particular to PostgreSQL: its formats, and connections that break.

use std::sync::Arc;

use taskloom_database::Database;
use taskloom_journal::{Journal, JournalError};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::watch,
};

use crate::{
    stores::TestSchema,
    support::{assert_is_on_workers, assert_opens_whole, create, eventually, log, mark, marks},
};

#[derive(Clone, Copy, PartialEq)]
enum Line {
    Open,
    /// Requests arrive, and replies do not.
    Deaf,
    /// Connections are closed, and new ones too.
    Cut,
}

/// A journal whose connections to the server pass through a line that the test controls.
async fn through_a_line(schema: &TestSchema) -> (Journal, watch::Sender<Line>) {
    let server: Arc<str> = schema.url.split(['@', '/']).nth(3).unwrap().into();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = schema.url.replace(&*server, &listener.local_addr().unwrap().to_string());
    let (control, line) = watch::channel(Line::Open);
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(relay(client, TcpStream::connect(&*server).await.unwrap(), line.clone()));
        }
    });
    (Journal::new(&Database::postgres(&url).unwrap()), control)
}

async fn relay(mut client: TcpStream, mut server: TcpStream, mut line: watch::Receiver<Line>) {
    let ((mut requests, mut to_client), (mut replies, mut to_server)) =
        (client.split(), server.split());
    let (hearing, mut buffer) = (line.clone(), [0; 4096]);
    let answering = async {
        while let Ok(size @ 1..) = replies.read(&mut buffer).await {
            if *hearing.borrow() == Line::Open {
                let _ = to_client.write_all(&buffer[..size]).await;
            }
        }
    };
    tokio::select! {
        biased;
        _ = line.wait_for(|line| *line == Line::Cut) => {}
        _ = tokio::io::copy(&mut requests, &mut to_server) => {}
        () = answering => {}
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL at TASKLOOM_TEST_POSTGRES_URL"]
async fn a_commit_whose_reply_is_lost_is_stored_once_and_the_claim_comes_back() {
    let schema = TestSchema::new();
    let ((journal, line), other) =
        (through_a_line(&schema).await, Journal::new(&schema.database()));
    let (run, _claim) = create(&journal, "a").await;
    let log = log(&journal, &run);
    log.emit(None, mark("first"));
    log.commit().await.unwrap();

    line.send_replace(Line::Deaf);
    log.emit(None, mark("unconfirmed"));
    eventually(async || marks(&other, &run).await.len() == 2).await;
    line.send_replace(Line::Cut);
    eventually(async || !other.is_claimed(&run).await.unwrap()).await;
    log.emit(None, mark("meanwhile"));
    line.send_replace(Line::Open);

    log.commit().await.unwrap();
    assert_eq!(marks(&other, &run).await, ["first", "unconfirmed", "meanwhile"]);
    eventually(async || other.is_claimed(&run).await.unwrap()).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL at TASKLOOM_TEST_POSTGRES_URL"]
async fn an_owner_whose_claim_was_taken_meanwhile_is_fenced_off() {
    let schema = TestSchema::new();
    let ((journal, line), other) =
        (through_a_line(&schema).await, Journal::new(&schema.database()));
    let (run, _claim) = create(&journal, "a").await;

    line.send_replace(Line::Cut);
    eventually(async || other.claim(&run).await.is_ok()).await;
    line.send_replace(Line::Open);

    let log = log(&journal, &run);
    log.emit(None, mark("too late"));
    assert!(matches!(log.commit().await, Err(JournalError::Fenced(_))));
    assert!(marks(&other, &run).await.is_empty());
    other.claim(&run).await.unwrap();
}

#[tokio::test]
#[ignore = "needs PostgreSQL at TASKLOOM_TEST_POSTGRES_URL"]
async fn a_server_that_never_answers_is_given_up_and_named() {
    let (journal, line) = through_a_line(&TestSchema::new()).await;
    line.send_replace(Line::Cut);
    let error = journal.runs(1).await.unwrap_err().to_string();
    assert!(error.contains("PostgreSQL at 127.0.0.1:"), "{error}");
}

#[tokio::test]
#[ignore = "needs PostgreSQL at TASKLOOM_TEST_POSTGRES_URL"]
async fn a_newer_format_is_refused_untouched() {
    let schema = TestSchema::new();
    schema.execute("INSERT INTO formats VALUES ('journal', 99)").await;
    let error = Journal::new(&schema.database()).runs(1).await.unwrap_err();
    assert!(matches!(error, JournalError::Newer { found: 99, .. }), "{error}");
    let sql = "SELECT count(*) FROM pg_tables, formats
               WHERE schemaname = current_schema() AND version = 99";
    assert_eq!(schema.number(sql).await, 1);
}

#[tokio::test]
#[ignore = "needs PostgreSQL at TASKLOOM_TEST_POSTGRES_URL"]
async fn a_store_of_format_1_opens_whole() {
    let schema = TestSchema::new();
    schema.load(include_str!("fixtures/format-1.postgres.sql")).await;
    assert_opens_whole(&Journal::new(&schema.database()), include_str!("fixtures/format-1.json"))
        .await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL at TASKLOOM_TEST_POSTGRES_URL"]
async fn a_store_of_format_2_opens_whole() {
    let schema = TestSchema::new();
    schema.load(include_str!("fixtures/format-2.postgres.sql")).await;
    assert_opens_whole(&Journal::new(&schema.database()), include_str!("fixtures/format-2.json"))
        .await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL at TASKLOOM_TEST_POSTGRES_URL"]
async fn a_store_of_format_3_opens_whole() {
    let schema = TestSchema::new();
    schema.load(include_str!("fixtures/format-3.postgres.sql")).await;
    assert_opens_whole(&Journal::new(&schema.database()), include_str!("fixtures/format-3.json"))
        .await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL at TASKLOOM_TEST_POSTGRES_URL"]
async fn a_run_that_format_1_left_with_workers_is_still_running() {
    let schema = TestSchema::new();
    schema.load(include_str!("fixtures/format-1.postgres.sql")).await;
    schema.execute(r#"UPDATE runs SET status = 'running', settings = '{"delegated": 3}'"#).await;
    assert_is_on_workers(&Journal::new(&schema.database())).await;
}

#[tokio::test]
#[ignore = "needs PgBouncer at TASKLOOM_TEST_PGBOUNCER_URL"]
async fn through_pgbouncer_a_claim_has_one_holder_and_the_log_is_shared() {
    let schema = TestSchema::on(&std::env::var("TASKLOOM_TEST_PGBOUNCER_URL").unwrap());
    let [journal, other] = [(); 2].map(|()| Journal::new(&schema.database()));
    let (run, claim) = create(&journal, "a").await;
    let log = log(&journal, &run);
    log.emit(None, mark("pooled"));
    log.commit().await.unwrap();

    assert_eq!(marks(&other, &run).await, ["pooled"]);
    assert!(matches!(other.claim(&run).await, Err(JournalError::Busy(_))));
    drop(claim);
    eventually(async || other.claim(&run).await.is_ok()).await;
}

//! What the webhook is yet to hear. The messages themselves follow from the journal, so none is lost
//! between a run's end and its being noted.

use std::{pin::pin, sync::Arc};

use dashmap::DashMap;
use futures::TryStreamExt;
use jiff::Timestamp;
use serde_json::json;
use taskloom_database::{Access, Fallible, Migration, Row, Schema, Sql, Tables, values};
use taskloom_engine::{Engine, Error, ErrorKind, Runs};
use taskloom_protocol::{Digest, EventKind, RunId, RunStatus};
use tokio::sync::{Mutex, Semaphore};

use super::{Message, Webhook};

static SCHEMA: Schema = Schema {
    name: "webhooks",
    secure_delete: false,
    migrations: &[Migration {
        sqlite: include_str!("1.sql"),
        postgres: include_str!("1.sql"),
        convert: None,
    }],
};

/// For each workspace, so that one's messages do not hold up another's.
const MOST_AT_ONCE: usize = 8;

pub(crate) struct Outbox {
    sending: Semaphore,
    webhook: Arc<Webhook>,
    tables: Tables,
    runs: Runs,
    workspace: Option<String>,
    /// Keeps each run's messages in order.
    turns: DashMap<RunId, Arc<Mutex<()>>>,
}

impl Outbox {
    pub fn new(webhook: Arc<Webhook>, engine: &Engine) -> Self {
        Self {
            sending: Semaphore::new(MOST_AT_ONCE),
            webhook,
            tables: Tables::new(engine.database(), &SCHEMA),
            runs: engine.runs().clone(),
            workspace: engine.workspace().map(|id| id.name.clone()),
            turns: DashMap::new(),
        }
    }

    /// Notes that the run has been set going, when its log had come to `position`.
    pub async fn expect(&self, run: &RunId, position: u64) -> Result<(), Error> {
        let sql = "INSERT INTO outbox VALUES (?, ?, 1)
                   ON CONFLICT (run) DO UPDATE SET starts = outbox.starts + 1";
        self.change(sql, run, position).await
    }

    /// The runs that may have something to tell.
    pub async fn expected(&self) -> Result<Vec<RunId>, Error> {
        let all = |db: &dyn Sql| {
            db.query("SELECT run FROM outbox", values![], |row| Ok(row.text(0)?.into()))
        };
        Ok(self.tables.autocommit(Access::Read, all).await?)
    }

    /// Delivers what an expected run has to tell, following it if it is under way.
    pub async fn tell(&self, run: &RunId) -> Result<(), Error> {
        let turn = self.turns.entry(run.clone()).or_default().clone().lock_owned();
        let turn = turn.await;
        let told = self.tell_in_turn(run).await;
        drop(turn);
        self.turns.remove_if(run, |_, turn| Arc::strong_count(turn) == 1);
        told
    }

    async fn tell_in_turn(&self, run: &RunId) -> Result<(), Error> {
        let Some((told, starts)) = self.row_of(run).await? else { return Ok(()) };
        let has_ended = match self.deliver_stops(run, told).await {
            Err(error) if error.kind() == ErrorKind::NotFound => true,
            other => other?,
        };
        if has_ended {
            self.change("DELETE FROM outbox WHERE run = ? AND starts = ?", run, starts).await?;
        }
        Ok(())
    }

    /// Says whether the last of them was the run's end.
    async fn deliver_stops(&self, run: &RunId, after: u64) -> Result<bool, Error> {
        let (mut events, mut has_ended) = (pin!(self.runs.events(run, after)), false);
        while let Some((position, event)) = events.try_next().await? {
            match event.kind {
                EventKind::RunResumed => has_ended = false,
                EventKind::RunFinished { status, .. } if status != RunStatus::Interrupted => {
                    let message = self.message(run, status, position, event.time_ms);
                    self.webhook.deliver(&message, &self.sending).await;
                    self.change("UPDATE outbox SET told = ?2 WHERE run = ?1", run, position)
                        .await?;
                    has_ended = status != RunStatus::Paused;
                }
                _ => {}
            }
        }
        Ok(has_ended)
    }

    /// It names the run, and holds nothing that the run read or wrote.
    fn message(&self, run: &RunId, status: RunStatus, position: u64, time_ms: i64) -> Message {
        let time = Timestamp::from_millisecond(time_ms).unwrap_or_default();
        let data = json!({"workspace": self.workspace, "run_id": run, "status": status});
        let body =
            json!({"type": format!("run.{status}"), "timestamp": time, "data": data}).to_string();
        Message { id: format!("msg_{:.32}", Digest::of(format!("{position} {body}"))), time, body }
    }

    async fn row_of(&self, run: &RunId) -> Result<Option<(u64, u64)>, Error> {
        let run = run.clone();
        let find = move |db: &dyn Sql| {
            let read = |row: &dyn Row| Ok((row.number(0)?, row.number(1)?));
            db.query_one(
                "SELECT told, starts FROM outbox WHERE run = ?",
                values![run.as_str()],
                read,
            )
        };
        Ok(self.tables.autocommit(Access::Read, find).await?)
    }

    async fn change(&self, sql: &'static str, run: &RunId, number: u64) -> Result<(), Error> {
        let run = run.clone();
        let change = move |db: &dyn Sql| -> Fallible<u32> {
            db.execute(sql, values![run.as_str(), i64::try_from(number)?])
        };
        Ok(self.tables.autocommit(Access::Write, change).await.map(drop)?)
    }
}

//! The journal's tables. The store keeps text and knows nothing of its meaning.
//!
//! Several processes may use one store at once. Within a run, positions grow in commit order. Every
//! write is safe to repeat, so a connection that breaks during a commit costs only another attempt.

mod append;
mod claims;
mod contents;
mod layout;
mod migrations;
mod packs;
mod read;
mod row_maker;

use std::sync::Arc;

use taskloom_database::{Access, Database, Dialect, Fallible, Sql, Tables, values};
use taskloom_protocol::{Event, RunId, RunStatus, RunSummary};

pub(crate) use self::row_maker::RowMaker;
use self::{
    append::{Appended, append},
    claims::Claims,
    contents::Contents,
    layout::Layout,
    migrations::SCHEMA,
    read::Selection,
};
pub use self::{claims::Claim, migrations::old_records};
use crate::{Driver, JournalError, Record, RecordKind, TapeId};

/// One row of a run's log.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Row {
    /// An event, as JSON.
    event: Option<String>,
    /// Whether the event is a message to the run's driver from somebody else.
    signal: bool,
    record: Option<StoredRecord>,
    /// The texts that it refers to, and that may not be stored yet.
    contents: Contents,
}

impl Row {
    /// A message to the run's driver.
    pub fn signal(event: &Event) -> Self {
        Self { signal: true, ..RowMaker::default().row(Some(event), None) }
    }

    /// Its JSON, which may refer to contents.
    fn texts(&mut self) -> impl Iterator<Item = &mut String> {
        self.event.iter_mut().chain(self.record.as_mut().map(|record| &mut record.body))
    }
}

/// A [`Record`] as its columns hold it.
#[derive(Debug, PartialEq)]
pub(crate) struct StoredRecord {
    tape: String,
    place: String,
    kind: String,
    body: String,
}

impl StoredRecord {
    fn of_columns([tape, place, kind, body]: [Option<String>; 4]) -> Option<Self> {
        Some(Self { tape: tape?, place: place?, kind: kind?, body: body? })
    }
}

impl From<Record> for StoredRecord {
    fn from(Record { tape, place, kind, body }: Record) -> Self {
        Self { tape: tape.to_string(), place, kind: kind.to_string(), body }
    }
}

/// Rows that are committed together.
#[derive(Debug, Default)]
pub(crate) struct Batch {
    pub rows: Vec<Row>,
    /// The run's status after these rows, if they change it.
    pub status: Option<RunStatus>,
    /// Whether the commit must survive a power cut, and not only the death of the process.
    pub synced: bool,
    /// The batch is refused unless each is the latest fence of its name.
    pub fences: Vec<Fence>,
}

impl Batch {
    fn take_contents(&mut self) -> Contents {
        self.rows.iter_mut().flat_map(|row| std::mem::take(&mut row.contents)).collect()
    }
}

/// The right to write as `name` in a run, until somebody raises a later fence of that name.
#[derive(Clone, Debug)]
pub struct Fence {
    pub(crate) name: Arc<str>,
    pub(crate) epoch: i64,
}

impl Fence {
    pub(crate) fn new(name: &str, epoch: i64) -> Self {
        Self { name: name.into(), epoch }
    }

    /// The fence that another process raised, and told this one of.
    pub fn at(name: &str, epoch: u64) -> Self {
        Self::new(name, epoch.cast_signed())
    }

    /// 1 for the first fence of its name, and more for each later one.
    pub fn epoch(&self) -> u64 {
        self.epoch.unsigned_abs()
    }
}

/// Which of a run's events to read.
#[derive(Clone, Copy, Debug)]
pub(crate) struct EventQuery {
    /// Only rows after this position. The first row is at 1.
    pub after: u64,
    pub only_signals: bool,
    /// Picks the events whose long strings are not needed. Those come back empty.
    pub is_skimmed: fn(&str) -> bool,
    /// Fewer come only at the end of the log.
    pub enough: u32,
}

/// Which of a run's records to read.
#[derive(Clone, Debug)]
pub(crate) enum RecordFilter {
    All,
    Tapes(Vec<TapeId>),
    Kinds(Vec<RecordKind>),
}

type Result<T, E = JournalError> = std::result::Result<T, E>;

pub(crate) struct Store {
    tables: Tables,
    pub claims: Claims,
}

impl Store {
    pub fn new(database: &Database) -> Self {
        Self { tables: Tables::new(database, &SCHEMA), claims: Claims::new(database) }
    }

    /// Adds a run together with its first rows.
    pub async fn create(
        &self,
        run: RunSummary,
        settings: String,
        driver: Driver,
        rows: Vec<Row>,
    ) -> Result<()> {
        let batch_id = fastrand::i64(..);
        let mut batch = Batch { rows, ..Batch::default() };
        let contents = batch.take_contents();
        let work = move |db: &dyn Sql| {
            let id = run.run_id.as_str();
            let status = run.status.to_string();
            let values = values![
                id,
                &status,
                run.started_ms,
                &run.goal,
                &settings,
                driver.as_str(),
                batch_id
            ];
            if db.execute(Layout::of(db).insert_run, values)? == 0 {
                return Err(format!("run {id} exists already").into());
            }
            append(db, &run.run_id, batch_id, &batch, &contents).map(drop)
        };
        Ok(self.tables.transaction(Access::Write, work).await?)
    }

    /// The runs whose id begins with `prefix`, newest first, with their status as last stored.
    pub async fn runs(&self, prefix: &str, limit: u32) -> Result<Vec<RunSummary>> {
        if prefix.contains('\0') {
            return Ok(Vec::new());
        }
        // Without a prefix, the newest are found without sorting them all.
        let filter = if prefix.is_empty() { "?1 = ''" } else { "id BETWEEN ?1 AND ?1 || '~'" };
        let sql = format!(
            "SELECT id, status, goal, started_ms FROM runs WHERE {filter}
             ORDER BY number DESC LIMIT ?2"
        );
        let prefix = prefix.to_owned();
        let work = move |db: &dyn Sql| {
            db.query(&sql, values![&prefix, limit], |row| {
                let status = serde_json::from_value(row.text(1)?.into())?;
                Ok(RunSummary::new(row.text(0)?.into(), status, row.text(2)?, row.number(3)?))
            })
        };
        Ok(self.tables.autocommit(Access::Read, work).await?)
    }

    pub async fn settings(&self, run: &RunId) -> Result<String> {
        self.with_run(run, Access::Read, |db, number| {
            db.query_one("SELECT settings FROM runs WHERE number = ?", values![number], |row| {
                row.text(0)
            })
        })
        .await
    }

    pub async fn driver(&self, run: &RunId) -> Result<Driver> {
        self.with_run(run, Access::Read, |db, number| {
            db.query_one("SELECT driver FROM runs WHERE number = ?", values![number], |row| {
                let is_on_workers = row.text(0)? == Driver::Workers.as_str();
                Ok(if is_on_workers { Driver::Workers } else { Driver::Process })
            })
        })
        .await
    }

    pub async fn set_settings(&self, run: &RunId, settings: String, driver: Driver) -> Result<()> {
        self.with_run(run, Access::Write, move |db, number| {
            let sql = "UPDATE runs SET settings = ?, driver = ? WHERE number = ? RETURNING number";
            db.query_one(sql, values![&settings, driver.as_str(), number], |_| Ok(()))
        })
        .await
    }

    pub async fn append(&self, run: &RunId, mut batch: Batch) -> Result<()> {
        if batch.fences.is_empty() && !batch.rows.iter().all(|row| row.signal) {
            batch.fences.extend(self.claims.fence(run));
        }
        let access = if batch.synced { Access::SyncedWrite } else { Access::Write };
        let batch_id = fastrand::i64(..);
        let run_id = run.clone();
        let contents = batch.take_contents();
        let work = move |db: &dyn Sql| append(db, &run_id, batch_id, &batch, &contents);
        let appended = match self.tables.dialect() {
            Dialect::Sqlite => self.tables.transaction(access, work).await?,
            Dialect::Postgres => self.tables.autocommit(access, work).await?,
        };
        match appended {
            Appended::Stored => Ok(()),
            Appended::Fenced => Err(JournalError::Fenced(run.clone())),
            Appended::NoSuchRun => Err(JournalError::NoSuchRun(run.to_string())),
        }
    }

    /// Once this returns, no batch under an earlier fence of this name is committed.
    pub async fn fence(&self, run: &RunId, name: &str) -> Result<Fence> {
        let name = name.to_owned();
        self.with_run(run, Access::Write, move |db, number| {
            let sql = format!(
                "INSERT INTO fences SELECT {}, ?, 1 FROM runs WHERE number = ?
                 ON CONFLICT (run, name) DO UPDATE SET epoch = fences.epoch + 1 RETURNING epoch",
                Layout::of(db).fence_owner
            );
            db.query_one(&sql, values![&name, number], |row| Ok(Fence::new(&name, row.number(0)?)))
        })
        .await
    }

    /// Events with their positions, in order.
    pub async fn events(&self, run: &RunId, query: EventQuery) -> Result<Vec<(u64, String)>> {
        let selection = if query.only_signals {
            Selection::Signals
        } else {
            Selection::Events { is_skimmed: query.is_skimmed }
        };
        let rows = self.rows(run, selection, query.after, query.enough).await?;
        Ok(rows.into_iter().filter_map(|(position, row)| Some((position, row.event?))).collect())
    }

    /// The position of the run's last row.
    pub async fn end(&self, run: &RunId) -> Result<u64> {
        self.with_run(run, Access::Read, |db, number| {
            Ok(Some(Layout::of(db).last_position(db, number)?.unsigned_abs()))
        })
        .await
    }

    /// The records after the position `after`, each with its position. Fewer than `enough` come only
    /// at the end of the log.
    pub async fn records(
        &self,
        run: &RunId,
        which: RecordFilter,
        after: u64,
        enough: u32,
    ) -> Result<Vec<(u64, Record)>> {
        let selection = match which {
            RecordFilter::All => Selection::Records,
            RecordFilter::Tapes(tapes) => {
                Selection::RecordsOfTapes(tapes.iter().map(TapeId::to_string).collect())
            }
            RecordFilter::Kinds(kinds) => {
                Selection::RecordsOfKinds(kinds.iter().map(RecordKind::to_string).collect())
            }
        };
        let rows = self.rows(run, selection, after, enough).await?;
        let records = rows.into_iter().filter_map(|(position, row)| Some((position, row.record?)));
        let parse = |(position, StoredRecord { tape, place, kind, body })| {
            Ok((position, Record { tape: tape.into(), place, kind: kind.parse()?, body }))
        };
        records.map(parse).collect()
    }

    async fn rows(
        &self,
        run: &RunId,
        selection: Selection,
        after: u64,
        enough: u32,
    ) -> Result<Vec<(u64, Row)>> {
        self.with_run(run, Access::Read, move |db, number| {
            read::rows(db, number, &selection, after, enough).map(Some)
        })
        .await
    }

    /// Deletes a run that the caller has claimed.
    pub async fn remove(&self, run: &RunId) -> Result<()> {
        let number = self.with_run(run, Access::Read, |_, number| Ok(Some(number))).await?;
        let work = move |db: &dyn Sql| {
            let Layout { rows_after, fence_owner, has_packs, .. } = Layout::of(db);
            // First, so that a batch which is on its way in is waited for, and then seen.
            db.execute("UPDATE runs SET status = status WHERE number = ?", values![number])?;
            db.execute(&format!("DELETE FROM log WHERE {rows_after}"), values![number, 0_i64])?;
            if has_packs {
                db.execute("DELETE FROM packed_scopes WHERE run = ?", values![number])?;
            }
            let owner = format!("SELECT {fence_owner} FROM runs WHERE number = ?");
            db.execute(&format!("DELETE FROM fences WHERE run = ({owner})"), values![number])?;
            db.execute("DELETE FROM runs WHERE number = ?", values![number])
        };
        self.tables.transaction(Access::Write, work).await?;
        self.claims.remove(run).await
    }

    /// Gives the space of removed runs back.
    pub async fn reclaim(&self) -> Result<()> {
        self.tables.transaction(Access::Write, contents::sweep).await?;
        let work = |db: &dyn Sql| {
            let statements = db.dialect().pick::<&[_]>(
                &["PRAGMA incremental_vacuum", "PRAGMA wal_checkpoint(TRUNCATE)"],
                &["VACUUM runs, log, fences, contents"],
            );
            statements.iter().try_for_each(|sql| db.execute(sql, values![]).map(drop))
        };
        Ok(self.tables.autocommit(Access::Write, work).await?)
    }

    /// Clears out the pieces of deleted rows that stay in the files' free space.
    pub async fn rewrite(&self) -> Result<()> {
        Ok(self.tables.scrub("runs, log, fences, contents").await?)
    }

    /// Does `work` with the run's number. It gives none if the run was removed meanwhile.
    async fn with_run<T: Send + 'static>(
        &self,
        run: &RunId,
        access: Access,
        work: impl Fn(&dyn Sql, i64) -> Fallible<Option<T>> + Send + Sync + 'static,
    ) -> Result<T> {
        let run_id = run.clone();
        let outcome = self.tables.autocommit(access, move |db| match number_of(db, &run_id)? {
            Some(number) => work(db, number),
            None => Ok(None),
        });
        outcome.await?.ok_or_else(|| JournalError::NoSuchRun(run.to_string()))
    }
}

fn number_of(db: &dyn Sql, run: &RunId) -> Fallible<Option<i64>> {
    db.query_one("SELECT number FROM runs WHERE id = ?", values![run.as_str()], |row| row.number(0))
}

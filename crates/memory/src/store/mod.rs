//! What memory keeps in a database. Each operation is atomic and keeps to one namespace.
//!
//! A namespace has a clock that ticks once for each write. Ticks are committed in order, so "up to
//! tick N" is a snapshot.

mod dump;
mod migrations;
mod namespace;
mod pgvector;
mod read;
mod renames;
mod vectors;
mod write;

use std::sync::Arc;

use taskloom_database::{Access, Database, Fallible, Sql, Tables, values};
use taskloom_protocol::{RunId, TaskId};
use tokio::sync::OnceCell;

use self::{dump::Dump, migrations::SCHEMA, namespace::Namespace};
use crate::{Entry, MemoryError, Origin, index::Position};

pub(crate) type Result<T> = std::result::Result<T, MemoryError>;

#[derive(Clone)]
pub(crate) struct Store {
    database: Database,
    tables: Tables,
    /// Set once no entry waits for its folder.
    placed: Arc<OnceCell<()>>,
}

impl Store {
    pub fn new(database: &Database) -> Self {
        Self {
            database: database.clone(),
            tables: Tables::new(database, &SCHEMA),
            placed: Arc::default(),
        }
    }

    pub async fn totals(&self, namespace: &str) -> Result<Totals> {
        self.within(namespace, Access::Read, |it| it.totals()).await
    }

    pub async fn rows(&self, namespace: &str, select: Select) -> Result<Vec<StoredEntry>> {
        self.within(namespace, Access::Read, move |it| it.rows(&select)).await
    }

    /// The selected rows that are known in `folder`, as they stand there.
    pub async fn rows_in(
        &self,
        namespace: &str,
        folder: Arc<str>,
        select: Select,
    ) -> Result<Vec<StoredEntry>> {
        self.within(namespace, Access::Read, move |it| it.rows_in(&folder, &select)).await
    }

    /// For each term, its blocks of postings joined in order.
    pub async fn postings(&self, namespace: &str, terms: Vec<String>) -> Result<Vec<Vec<u8>>> {
        self.within(namespace, Access::Read, move |it| it.postings(&terms)).await
    }

    /// The [`NewEntry::noted`] texts of `run`, each once for its task, in any order.
    pub async fn notes(&self, namespace: &str, run: RunId) -> Result<Vec<(TaskId, String)>> {
        self.within(namespace, Access::Read, move |it| it.notes(&run)).await
    }

    /// Stores and indexes `new_entries` in order, all or none, and says what became of each.
    pub async fn insert(
        &self,
        namespace: &str,
        new_entries: Vec<NewEntry>,
    ) -> Result<Vec<Inserted>> {
        self.within(namespace, Access::Write, move |it| it.insert(&new_entries)).await
    }

    /// Deletes entries with their postings, vectors and notes, unfolds the sources of those that
    /// are summaries, makes current what they had replaced, and counts the entries.
    pub async fn remove(&self, namespace: &str, ids: Vec<String>) -> Result<usize> {
        self.within(namespace, Access::Write, move |it| it.remove(&ids)).await
    }

    /// Deletes the notes of `runs`, also those that were merged into another entry.
    pub async fn remove_notes(&self, namespace: &str, runs: Vec<RunId>) -> Result<u32> {
        self.within(namespace, Access::Write, move |it| it.remove_notes(&runs)).await
    }

    /// Clears what was removed out of the database's files, as far as a client can.
    pub async fn scrub(&self) -> Result<()> {
        Ok(self.tables.scrub("entries, postings, vectors, signs, notes").await?)
    }

    /// Gives entries, by id, other origins.
    pub async fn set_origins(
        &self,
        namespace: &str,
        all: Vec<(String, Vec<Origin>)>,
    ) -> Result<()> {
        let work = move |it: Namespace| {
            all.iter().try_for_each(|(id, origins)| it.set_origins(id, origins))
        };
        self.within(namespace, Access::Write, work).await
    }

    /// The vectors of the oldest entries.
    pub async fn first_vectors(&self, namespace: &str, limit: u32) -> Result<Vectors> {
        self.within(namespace, Access::Read, move |it| it.first_vectors(limit)).await
    }

    /// The `count` vectors whose [signs](crate::signs) are nearest to those of `query`.
    pub async fn likely_vectors(
        &self,
        namespace: &str,
        query: Vec<f32>,
        count: usize,
    ) -> Result<Vectors> {
        self.within(namespace, Access::Read, move |it| it.likely_vectors(&query, count)).await
    }

    /// Stores vectors by their entry's tick, except for entries that are gone. If the stored
    /// vectors are of another `model`, does nothing.
    pub async fn put_vectors(
        &self,
        namespace: &str,
        model: String,
        new: Vec<(u32, Vec<u8>)>,
    ) -> Result<()> {
        self.within(namespace, Access::Write, move |it| it.put_vectors(&model, &new)).await
    }

    /// Deletes all vectors, and the name of their model.
    pub async fn clear_vectors(&self, namespace: &str) -> Result<()> {
        self.within(namespace, Access::Write, |it| it.clear_vectors()).await
    }

    pub async fn namespaces(&self) -> Result<Vec<String>> {
        let sql = "SELECT name FROM namespaces ORDER BY ns";
        let read = |db: &dyn Sql| db.query(sql, values![], |row| row.text(0));
        Ok(self.tables.autocommit(Access::Read, read).await?)
    }

    pub async fn dump(&self, namespace: &str) -> Result<Dump> {
        self.within(namespace, Access::Read, |it| it.dump()).await
    }

    /// Fills a namespace and counts its entries. One that was ever written to is left alone.
    pub async fn restore(&self, namespace: &str, dump: Dump) -> Result<Option<usize>> {
        self.within(namespace, Access::Write, move |it| it.restore(&dump)).await
    }

    /// A reader of a namespace that does not exist gets the default.
    async fn within<T: Default + Send + 'static>(
        &self,
        namespace: &str,
        access: Access,
        work: impl Fn(Namespace) -> Fallible<T> + Send + Sync + 'static,
    ) -> Result<T> {
        let name = namespace.to_owned();
        let outcome = self.tables.transaction(access, move |db| {
            let namespace = match access {
                Access::Read => Namespace::find(db, &name)?,
                Access::Write | Access::SyncedWrite => Namespace::lock(db, &name)?,
            };
            Ok(namespace.map(&work).transpose()?.unwrap_or_default())
        });
        Ok(outcome.await?)
    }
}

/// The running counts of a namespace; all zero for one that does not exist.
#[derive(Clone, Debug, Default)]
pub(crate) struct Totals {
    pub clock: u32,
    pub entries: u32,
    /// The sum of the entries' [lengths](crate::index::Features::length).
    pub words: i64,
    pub vectors: u32,
    pub vector_model: Option<String>,
}

/// Which rows to read. They come oldest first unless a variant says otherwise.
pub(crate) enum Select {
    All,
    Id(String),
    /// In the order given, without those that do not exist.
    At(Vec<Position>),
    Subject(String),
    OfRun(RunId),
    /// Those that correct a shared entry for their folder.
    Overriding,
    /// Those that the entry with this id replaced.
    ReplacedBy(String),
    /// Neither superseded nor folded, and later than the tick `after`.
    Loose {
        after: u32,
        limit: u32,
    },
    /// With no vector, and earlier than the tick `before`; newest first.
    Unembedded {
        before: u32,
        limit: u32,
    },
}

#[derive(Clone, Debug)]
pub(crate) struct StoredEntry {
    pub entry: Entry,
    pub tick: u32,
    pub position: Position,
    /// The tick at which it was superseded.
    pub superseded_at: Option<u32>,
}

/// An entry to store, and what else changes with it.
pub(crate) struct NewEntry {
    pub entry: Entry,
    /// The ids of current entries that it corrects, also if it is merged.
    pub supersedes: Vec<String>,
    /// Whether to record its text as a note of its run and task, also if it is merged.
    pub noted: bool,
    /// Whether to set `folded_into` on its sources. Unless all are loose, it is skipped.
    pub fold: bool,
}

impl From<Entry> for NewEntry {
    fn from(entry: Entry) -> Self {
        Self { entry, supersedes: Vec::new(), noted: false, fold: false }
    }
}

#[derive(Debug, PartialEq)]
pub(crate) enum Inserted {
    New,
    /// The current entry with this id has the same [fingerprint](Entry::fingerprint).
    MergedInto(String),
    /// Nothing changed: its id is stored already, or what it would fold is not loose.
    Skipped,
}

/// Some vectors, which are all of one size.
#[derive(Default)]
pub(crate) struct Vectors {
    pub joined: Vec<u8>,
    pub count: u32,
}

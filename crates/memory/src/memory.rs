//! The operations that people use. None calls a chat model, supersedes or consolidates.

use std::{
    collections::BTreeSet,
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
};

use jiff::Timestamp;
use taskloom_database::Database;
use taskloom_model::Embedder;
use taskloom_protocol::RunId;

use crate::{
    Cause, DEFAULT_NAMESPACE, Entry, Kind, MemoryError, blocking, lines,
    origin::Judge,
    query::Query,
    snapshot,
    store::{Inserted, NewEntry, Select, Store, StoredEntry},
};

/// The memory kept in `database`, in the namespace `default`. Nothing is read until it is used.
pub fn open(database: &Database, embedder: Option<Embedder>) -> Memory {
    Memory {
        store: Store::new(database),
        namespace: DEFAULT_NAMESPACE.into(),
        folder: None,
        embedder,
    }
}

/// One namespace of the long-term memory. Clones share a connection.
#[derive(Clone)]
pub struct Memory {
    pub(crate) store: Store,
    pub(crate) namespace: Arc<str>,
    /// If there is one, nothing that belongs to another is read.
    pub(crate) folder: Option<Arc<str>>,
    pub(crate) embedder: Option<Embedder>,
}

/// The result of a search.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Found {
    /// Best first.
    pub entries: Vec<Entry>,
    /// Why the search went by words alone although there is an embedding model.
    pub notice: Option<String>,
}

impl Memory {
    /// Another namespace of the same store. Namespaces see nothing of each other.
    pub fn namespace(&self, name: &str) -> Self {
        Self { namespace: name.into(), folder: None, ..self.clone() }
    }

    /// What runs in this working folder know: its own entries, and the shared ones. The path must be
    /// canonical. A namespace that was given a name is the same in every folder.
    pub fn in_folder(&self, folder: &Path) -> Self {
        let is_by_folder = &*self.namespace == DEFAULT_NAMESPACE;
        Self { folder: is_by_folder.then(|| folder.to_string_lossy().into()), ..self.clone() }
    }

    /// Says which folder is at `path` now, by an `identity` that a rename leaves as it is. What was learned
    /// there follows it, and is not told in another folder that takes its place.
    #[doc(hidden)]
    pub async fn locate_folder(&self, path: &Path, identity: &str) -> Result<(), MemoryError> {
        match self.in_folder(path).folder {
            Some(path) => self.store.locate_folder(&self.namespace, identity, &path).await,
            None => Ok(()),
        }
    }

    pub(crate) fn of_all_folders(&self) -> Self {
        Self { folder: None, ..self.clone() }
    }

    /// Stores `text` for all folders and gives its entry, which is an earlier one if that says the same.
    pub async fn add(&self, text: &str) -> Result<Entry, MemoryError> {
        let entry = Entry::new(Kind::Note, text)?.identified(&Timestamp::now().to_string());
        match self.insert(vec![entry.clone().into()]).await?.pop() {
            Some(Inserted::MergedInto(id)) => Ok(self.entry(&id).await?.unwrap_or(entry)),
            _ => Ok(entry),
        }
    }

    /// Stores JSON Lines of `{"text", "key"?, "time"?, "source"?}`, or an export: all lines or
    /// none. Counts the entries that were new.
    pub async fn import(&self, json_lines: &str) -> Result<usize, MemoryError> {
        let json_lines = json_lines.to_owned();
        let entries = blocking(move || lines::read(&json_lines)).await?;
        let outcomes = self.insert(entries.into_iter().map(NewEntry::from).collect()).await?;
        Ok(outcomes.iter().filter(|outcome| **outcome == Inserted::New).count())
    }

    /// Every entry as JSON Lines, with history and links, for [`Self::import`].
    pub async fn export(&self) -> Result<String, MemoryError> {
        let entries =
            Vec::from_iter(self.rows(Select::All).await?.into_iter().map(|row| row.entry));
        blocking(move || lines::write(&entries)).await
    }

    /// Every entry in the order of storing, superseded ones included.
    pub async fn list(&self) -> Result<Vec<Entry>, MemoryError> {
        let rows = self.rows(Select::All).await?;
        Judge::default().mark(rows.into_iter().map(|row| row.entry).collect()).await
    }

    /// The entry with this id.
    pub async fn get(&self, id: &str) -> Result<Entry, MemoryError> {
        let found = Judge::default().mark(Vec::from_iter(self.entry(id).await?)).await?.pop();
        Ok(found.ok_or_else(|| Cause::UnknownId(id.into()))?)
    }

    /// The current entries that best match `query`, which is plain text and has no syntax.
    pub async fn search(&self, query: &str, limit: usize) -> Result<Found, MemoryError> {
        let now = snapshot(self).await?;
        if now.is_empty() || query.trim().is_empty() {
            return Ok(Found::default());
        }
        let (similar, notice) = match self.similar(query).await {
            Ok(similar) => (similar, None),
            Err(reason) => (Vec::new(), Some(format!("searched by words only: {reason}"))),
        };
        let rows =
            self.best_rows(Query::search(query), now, similar, limit, |row| now.holds(row)).await?;
        let entries =
            Judge::default().mark(rows.into_iter().map(|row| row.entry).collect()).await?;
        Ok(Found { entries, notice })
    }

    /// Removes an entry, and the summaries and episodes made of it, leaving no trace of them in
    /// SQLite's files. What it had corrected is current again. Counts the entries removed.
    pub async fn forget(&self, id: &str) -> Result<usize, MemoryError> {
        let entry = self.entry(id).await?.ok_or_else(|| Cause::UnknownId(id.into()))?;
        let removed = self.remove(self.of_all_folders().with_derived(entry).await?).await?;
        self.store.scrub().await?;
        Ok(removed)
    }

    /// Forgets what these runs learned and noted, in every namespace. Gives the entries' ids.
    #[doc(hidden)]
    pub async fn forget_runs(&self, runs: &[RunId]) -> Result<BTreeSet<String>, MemoryError> {
        let mut forgotten = BTreeSet::new();
        let mut has_removed = false;
        for name in self.store.namespaces().await? {
            let memory = self.namespace(&name);
            for run in runs {
                let rows = memory.rows(Select::OfRun(run.clone())).await?;
                let entries = rows.into_iter().map(|row| row.entry).collect();
                let entries = memory.with_summaries(entries).await?;
                forgotten.extend(entries.iter().map(|entry| entry.id.clone()));
                has_removed |= memory.remove(entries).await? > 0;
            }
            has_removed |= self.store.remove_notes(&name, runs.to_vec()).await? > 0;
        }
        if has_removed {
            self.store.scrub().await?;
        }
        Ok(forgotten)
    }

    /// The files that those of these entries came from which are still there.
    #[doc(hidden)]
    pub async fn files_behind(&self, ids: &BTreeSet<String>) -> Result<Vec<PathBuf>, MemoryError> {
        let mut files = Vec::new();
        for id in ids {
            for origin in self.entry(id).await?.into_iter().flat_map(|entry| entry.origins) {
                files.extend(origin.files.keys().map(|name| origin.folder.join(name)));
            }
        }
        Ok(files)
    }

    /// Takes from the journal what the memory still needs of it, before runs are deleted there.
    #[doc(hidden)]
    pub async fn outlive_runs(&self) -> Result<(), MemoryError> {
        self.store.place_entries().await
    }

    async fn remove(&self, entries: Vec<Entry>) -> Result<usize, MemoryError> {
        self.store
            .remove(&self.namespace, entries.into_iter().map(|entry| entry.id).collect())
            .await
    }

    /// Makes every entry's vector anew with the embedding model, and counts them.
    pub async fn reindex(&self) -> Result<usize, MemoryError> {
        self.rebuild_vectors().await
    }

    pub(crate) async fn insert(
        &self,
        new_entries: Vec<NewEntry>,
    ) -> Result<Vec<Inserted>, MemoryError> {
        if new_entries.is_empty() {
            return Ok(Vec::new());
        }
        self.store.place_entries().await?;
        let outcomes = self.store.insert(&self.namespace, new_entries).await?;
        // The entries are safe, and a search tells of any that lack a vector.
        if let Err(error) = self.embed_latest(outcomes.len()).await {
            tracing::warn!(%error, "memories were stored without vectors");
        }
        Ok(outcomes)
    }

    /// The one way in which entries are read for a run or a person.
    pub(crate) async fn rows(&self, select: Select) -> Result<Vec<StoredEntry>, MemoryError> {
        let placed = self.store.place_entries().await;
        match &self.folder {
            Some(folder) => {
                placed?;
                self.store.rows_in(&self.namespace, folder.clone(), select).await
            }
            // A person can still read a store that cannot be written.
            None => self.store.rows(&self.namespace, select).await,
        }
    }

    pub(crate) async fn entry(&self, id: &str) -> Result<Option<Entry>, MemoryError> {
        Ok(self.rows(Select::Id(id.into())).await?.pop().map(|row| row.entry))
    }
}

impl fmt::Debug for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Memory").field("namespace", &self.namespace).finish_non_exhaustive()
    }
}

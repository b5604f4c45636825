//! Moving from the home folder's SQLite files to the database of `[store]`.

use serde::Serialize;
use taskloom_database::Database;
use taskloom_journal::{Journal, JournalError};
use taskloom_protocol::RunId;

use crate::{Engine, Error, decisions::DecisionStore};

/// What [`Engine::migrate`] did.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Migration {
    /// The runs that were copied, oldest first.
    pub copied: Vec<RunId>,
    /// The runs that the store had already.
    pub present: Vec<RunId>,
    /// The runs that were left out because a process is driving them.
    pub busy: Vec<RunId>,
    /// How many entries of memory were copied.
    pub memories: usize,
    /// How many decisions on tables' cells were copied.
    pub decisions: usize,
}

impl Engine {
    /// Copies the runs, people's decisions and every namespace's memory from the home folder to the database that the
    /// config's `[store]` names. The home folder keeps them, and a repeat copies only what is new.
    pub async fn migrate(&self) -> Result<Migration, Error> {
        if self.config.file.store.is_none() {
            return Err(Error::invalid(
                "there is nowhere to migrate to; add [store] to the config",
            ));
        }
        let home = self.config.home_folder()?;
        let from = Journal::at(&home);
        let to = &self.runs.journal;
        let memory = taskloom_memory::open(&Database::sqlite(&home), None);
        let memories = taskloom_memory::migrate(&memory, self.memory()).await?;
        let decisions = DecisionStore::new(&Database::sqlite(&home));
        let decisions = decisions.copy_to(&self.runs.decisions).await?;
        let mut migration = Migration { memories, decisions, ..Migration::default() };
        for run in from.runs(u32::MAX).await?.into_iter().rev().map(|run| run.run_id) {
            match copy(&from, to, &run).await {
                Ok(true) => migration.copied.push(run),
                Ok(false) => migration.present.push(run),
                Err(JournalError::Busy(_)) => migration.busy.push(run),
                Err(error) => return Err(error.into()),
            }
        }
        Ok(migration)
    }
}

/// Whether the run had to be copied.
async fn copy(from: &Journal, to: &Journal, run: &RunId) -> Result<bool, JournalError> {
    match to.status(run).await {
        Err(JournalError::NoSuchRun(_)) => {
            let _claim = from.claim(run).await?;
            to.import(from.archive(run).await?).await.map(|()| true)
        }
        found => found.map(|_| false),
    }
}

//! Until format 3, no entry belonged to a folder. Each goes to that of its run, if the journal still
//! has the run. The journal is another store, so this follows the migration of the tables.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;
use taskloom_database::{Access, Fallible, Sql, values};
use taskloom_journal::{Journal, JournalError};
use taskloom_protocol::RunId;

use crate::{
    DEFAULT_NAMESPACE, MemoryError,
    store::{Namespace, Result, Select, Store},
};

type Folders = HashMap<RunId, String>;

impl Store {
    /// Gives the entries of an older format their folders, unless that has been done.
    pub async fn place_entries(&self) -> Result<()> {
        let place = async || {
            let runs = self.tables.autocommit(Access::Read, unplaced_runs).await?;
            if runs.is_empty() {
                return Ok(());
            }
            let folders = folders_of(&Journal::new(&self.database), runs).await?;
            self.within(DEFAULT_NAMESPACE, Access::Write, move |it| it.place(&folders)).await
        };
        self.placed.get_or_try_init(place).await.copied()
    }
}

fn unplaced_runs(db: &dyn Sql) -> Fallible<Vec<RunId>> {
    db.query("SELECT run FROM unplaced_runs", values![], |row| Ok(row.text(0)?.into()))
}

async fn folders_of(journal: &Journal, runs: Vec<RunId>) -> Result<Folders> {
    let mut folders = Folders::new();
    for run in runs {
        let settings: Value = match journal.settings(&run).await {
            Err(JournalError::NoSuchRun(_)) => continue,
            read => read.map_err(MemoryError::store)?,
        };
        folders.extend(settings["options"]["workdir"].as_str().map(|folder| (run, folder.into())));
    }
    Ok(folders)
}

impl Namespace<'_> {
    fn place(&self, of_runs: &Folders) -> Fallible<()> {
        if self.db.execute("DELETE FROM unplaced_runs RETURNING 1", values![])? == 0 {
            // Another process came first.
            return Ok(());
        }
        let mut of_entries = HashMap::<String, BTreeSet<&String>>::new();
        // A summary comes after its sources.
        for mut row in self.rows(&Select::All)? {
            let entry = &row.entry;
            let of_sources = entry.made_of.iter().filter_map(|id| of_entries.get(id)).flatten();
            let of_run = entry.run_id.as_ref().and_then(|run| of_runs.get(run));
            let folders = BTreeSet::from_iter(of_sources.copied().chain(of_run));
            let Some(&folder) = folders.first() else { continue };
            // A summary of several folders fits none, so it becomes history. Its sources remain.
            let is_mixed = folders.len() > 1;
            row.entry.folder = Some(folder.clone());
            self.set_folder(&row, is_mixed.then_some(&row.entry.id))?;
            of_entries.insert(row.entry.id, folders);
        }
        Ok(())
    }
}

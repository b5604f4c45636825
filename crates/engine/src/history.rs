//! What the other runs in a folder wrote there. The journal is read only when a call is about to
//! replace a file, and only as far back as it takes to know that file.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use async_trait::async_trait;
use taskloom_agent::{History, Origin, WorkSet};
use taskloom_folder::{Backups, Content, FileChange};
use taskloom_journal::{Journal, JournalError};
use taskloom_protocol::{Digest, RunId};
use tokio::{sync::Mutex, task::spawn_blocking};

use crate::settings::Settings;

/// The history of one run's folder.
pub(crate) struct FolderHistory {
    journal: Journal,
    home: PathBuf,
    workdir: PathBuf,
    run: RunId,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    /// The runs that have not been read, oldest first. None before they are listed.
    unread: Option<Vec<RunId>>,
    files: HashMap<String, FileHistory>,
}

#[derive(Default)]
struct FileHistory {
    /// Each content that a run wrote, with the work of the newest one that did.
    written: HashMap<Digest, Arc<WorkSet>>,
    /// What it held before the oldest of those writes.
    original: Option<Digest>,
}

impl FolderHistory {
    pub(crate) fn new(journal: &Journal, home: &Path, workdir: PathBuf, run: &RunId) -> Self {
        let (journal, home, run) = (journal.clone(), home.to_owned(), run.clone());
        Self { journal, home, workdir, run, known: Mutex::default() }
    }

    async fn search(&self, path: &str, content: &Digest) -> Result<Origin, JournalError> {
        let known = &mut *self.known.lock().await;
        if known.unread.is_none() {
            let runs = self.journal.runs(u32::MAX).await?.into_iter().rev().map(|run| run.run_id);
            known.unread = Some(runs.filter(|run| *run != self.run).collect());
        }
        loop {
            let file = known.files.get(path);
            if let Some(work) = file.and_then(|file| file.written.get(content)) {
                return Ok(Origin::Run(Arc::clone(work)));
            }
            let Some(run) = known.unread.as_mut().and_then(Vec::pop) else {
                let is_edit = file.is_some_and(|file| file.original.as_ref() != Some(content));
                return Ok(if is_edit { Origin::Edit } else { Origin::Input });
            };
            match self.read(&run, &mut known.files).await {
                Ok(()) | Err(JournalError::NoSuchRun(_)) => {}
                Err(error) => return Err(error),
            }
        }
    }

    /// Takes in a run that is older than all so far.
    async fn read(
        &self,
        run: &RunId,
        files: &mut HashMap<String, FileHistory>,
    ) -> Result<(), JournalError> {
        let folder = self.journal.settings::<Settings>(run).await?.options.folder();
        // The same files have other names in a run that works in a folder above or below.
        let name_here = |path: &str| {
            Some(folder.join(path).strip_prefix(&self.workdir).ok()?.to_str()?.to_owned())
        };
        if !folder.starts_with(&self.workdir) && !self.workdir.starts_with(&folder) {
            return Ok(());
        }
        let state = self.journal.state_without_outputs(run).await?;
        let work = Arc::new(WorkSet::done_in(&state));
        let content = |version: &Option<String>| version.as_deref().map(Content::of_version);
        let recorded = state
            .writes
            .iter()
            .map(|(_, it)| FileChange::new(&it.path, content(&it.before), content(&it.after)));
        let interrupted = interrupted_changes(&self.home, run, &folder).await;
        let interrupted = interrupted.into_iter().filter(|change| change.is_certain);
        for FileChange { path, before, after, .. } in recorded.chain(interrupted).rev() {
            let Some((name, after)) = name_here(&path).zip(after) else { continue };
            let file = files.entry(name).or_default();
            file.written.entry(after.digest().clone()).or_insert_with(|| Arc::clone(&work));
            file.original = before.map(|content| content.digest().clone());
        }
        Ok(())
    }
}

#[async_trait]
impl History for FolderHistory {
    async fn origin_of(&self, path: &str, content: &Digest) -> Origin {
        // If the journal cannot tell, a person must.
        self.search(path, content).await.unwrap_or(Origin::Edit)
    }
}

/// What those calls of `run` changed that were interrupted before the journal had it.
pub(crate) async fn interrupted_changes(
    home: &Path,
    run: &RunId,
    workdir: &Path,
) -> Vec<FileChange> {
    let (backups, workdir) = (Backups::of(home, run), workdir.to_owned());
    spawn_blocking(move || backups.interrupted_changes(&workdir)).await.unwrap_or_default()
}

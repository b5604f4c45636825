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
    /// Whether one of those writes made it.
    was_created: bool,
}

impl FolderHistory {
    pub(crate) fn new(journal: &Journal, home: &Path, workdir: PathBuf, run: &RunId) -> Self {
        let (journal, home, run) = (journal.clone(), home.to_owned(), run.clone());
        Self { journal, home, workdir, run, known: Mutex::default() }
    }

    /// Reads runs until the file's history `is_enough`, and gives what `conclude` makes of it.
    async fn search<T>(
        &self,
        path: &str,
        is_enough: impl Fn(&FileHistory) -> bool,
        conclude: impl FnOnce(Option<&FileHistory>) -> T,
    ) -> Result<T, JournalError> {
        let known = &mut *self.known.lock().await;
        if known.unread.is_none() {
            let runs = self.journal.runs(u32::MAX).await?.into_iter().rev().map(|run| run.run_id);
            known.unread = Some(runs.filter(|run| *run != self.run).collect());
        }
        while !known.files.get(path).is_some_and(&is_enough)
            && let Some(run) = known.unread.as_mut().and_then(Vec::pop)
        {
            match self.read(&run, &mut known.files).await {
                Ok(()) | Err(JournalError::NoSuchRun(_)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(conclude(known.files.get(path)))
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
            file.was_created |= before.is_none();
            file.original = before.map(|content| content.digest().clone());
        }
        Ok(())
    }
}

#[async_trait]
impl History for FolderHistory {
    async fn origin_of(&self, path: &str, content: &Digest) -> Origin {
        let origin = |file: Option<&FileHistory>| match file.map(|it| (it.written.get(content), it))
        {
            Some((Some(work), _)) => Origin::Run(Arc::clone(work)),
            Some((None, file)) if file.original.as_ref() != Some(content) => Origin::Edit,
            _ => Origin::Input,
        };
        let found = self.search(path, |file| file.written.contains_key(content), origin).await;
        // If the journal cannot tell, a person must.
        found.unwrap_or(Origin::Edit)
    }

    async fn has_created(&self, path: &str) -> bool {
        let was_created = |file: &FileHistory| file.was_created;
        self.search(path, was_created, |file| file.is_some_and(was_created)).await.unwrap_or(false)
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

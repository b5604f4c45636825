//! What the other runs in a folder wrote there. The journal is read only when a call is about to
//! change a file, and only as far back as it takes to know that file.

mod pruned;

use std::{
    collections::{HashMap, HashSet},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::UNIX_EPOCH,
};

use async_trait::async_trait;
use jiff::Timestamp;
use taskloom_agent::{History, Origin, WorkSet};
use taskloom_folder::{Backups, Content, FileChange};
use taskloom_journal::{Journal, JournalError};
use taskloom_protocol::{Digest, FileWrite, RunId, RunState, RunSummary};
use tokio::{sync::Mutex, task::spawn_blocking};

use self::pruned::PrunedOutputs;
pub(crate) use self::pruned::remember_outputs;
use crate::settings::Settings;

/// The history of one run's folder.
pub(crate) struct FolderHistory {
    journal: Journal,
    home: PathBuf,
    workdir: PathBuf,
    run: RunId,
    /// A file that has changed since may be the work of a call that is under way.
    begun_ms: i64,
    is_rerun: bool,
    known: Mutex<Known>,
    pruned: PrunedOutputs,
}

#[derive(Default)]
struct Known {
    /// The runs that have not been read, oldest first. None before they are listed.
    unread: Option<Vec<RunSummary>>,
    files: HashMap<String, FileHistory>,
    /// The folders that runs have made or put new files in, each with when the first of them began.
    output_folders: HashMap<PathBuf, i64>,
    /// The contents that runs have removed or moved.
    removed: HashSet<Digest>,
}

#[derive(Default)]
struct FileHistory {
    /// Each content that a run wrote, with the work of the newest one that did.
    written: HashMap<Digest, Arc<WorkSet>>,
    /// The contents that a later write has replaced for good. Only a person brings one back.
    replaced: HashSet<Digest>,
    /// Whether one of the writes so far has not been undone.
    has_lasting_write: bool,
    /// What it held before the oldest of those writes.
    original: Option<Digest>,
    /// Whether one of those writes made it.
    was_created: bool,
}

impl FileHistory {
    fn was_put_back(&self, content: &Digest) -> bool {
        self.written.contains_key(content) && self.replaced.contains(content)
    }
}

impl FolderHistory {
    pub(crate) fn new(journal: &Journal, home: &Path, settings: &Settings, run: &RunId) -> Self {
        Self {
            journal: journal.clone(),
            home: home.to_owned(),
            workdir: settings.options.folder(),
            is_rerun: settings.rerun_of.is_some(),
            run: run.clone(),
            begun_ms: Timestamp::now().as_millisecond(),
            known: Mutex::default(),
            pruned: PrunedOutputs::of(home),
        }
    }

    /// Reads runs until the file's history `is_enough`, and gives what `conclude` makes of it all.
    async fn search<T>(
        &self,
        path: &str,
        is_enough: impl Fn(&FileHistory) -> bool,
        conclude: impl FnOnce(&Known) -> T,
    ) -> Result<T, JournalError> {
        let known = &mut *self.known.lock().await;
        if known.unread.is_none() {
            let runs = self.journal.runs(u32::MAX).await?.into_iter().rev();
            known.unread = Some(runs.filter(|run| run.run_id != self.run).collect());
        }
        while !known.files.get(path).is_some_and(&is_enough)
            && let Some(run) = known.unread.as_mut().and_then(Vec::pop)
        {
            match self.read(&run, known).await {
                Ok(()) | Err(JournalError::NoSuchRun(_)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(conclude(known))
    }

    /// Takes in a run that is older than all so far.
    async fn read(&self, run: &RunSummary, known: &mut Known) -> Result<(), JournalError> {
        let Settings { options, folder_id: id, .. } = self.journal.settings(&run.run_id).await?;
        let renamed = self.workdir.ancestors().find(|it| id.is_some() && folder_id(it) == id);
        let folder = renamed.map_or_else(|| options.folder(), Path::to_owned);
        // The same files have other names in a run that works in a folder above or below.
        let name_here =
            |path: &Path| Some(path.strip_prefix(&self.workdir).ok()?.to_str()?.to_owned());
        if !folder.starts_with(&self.workdir) && !self.workdir.starts_with(&folder) {
            return Ok(());
        }
        let state = self.journal.state_without_outputs(&run.run_id).await?;
        let work = Arc::new(WorkSet::done_in(&state));
        let undone = Backups::of(&self.home, &run.run_id).undone_paths();
        let lasting = own_writes(&state).filter(|it| !undone.contains(&it.path));
        let lasting = HashSet::<_>::from_iter(lasting.map(|it| it.path));
        for change in writes_of(&state, &self.home, &folder).await.into_iter().rev() {
            let path = folder.join(&change.path);
            let before = change.before.as_ref().map(|content| content.digest().clone());
            let Some(after) = &change.after else {
                known.removed.extend(before);
                continue;
            };
            known
                .output_folders
                .extend(output_folder(&folder, &change).map(|it| (it, run.started_ms)));
            if change.is_folder() {
                continue;
            }
            // A person may have moved the file, and left a link to it. A call then meets it there.
            let is_own_link = |name: &String| {
                let link = path.read_link().map(|it| Content::link_to(it.to_string_lossy().into()));
                let file = known.files.get(name);
                link.is_ok_and(|link| {
                    link == *after || file.is_some_and(|it| it.written.contains_key(link.digest()))
                })
            };
            let name = name_here(&path);
            let real = path.canonicalize().ok().filter(|_| !name.as_ref().is_some_and(is_own_link));
            for name in name.into_iter().chain(real.as_deref().and_then(name_here)) {
                let file = known.files.entry(name).or_default();
                if file.has_lasting_write && !file.written.contains_key(after.digest()) {
                    file.replaced.insert(after.digest().clone());
                }
                file.written.entry(after.digest().clone()).or_insert_with(|| Arc::clone(&work));
                file.has_lasting_write |= lasting.contains(&change.path);
                file.was_created |= before.is_none();
                file.original.clone_from(&before);
            }
        }
        Ok(())
    }

    fn origin_in(&self, known: &Known, name: &str, content: &Content) -> Origin {
        let (copy, content) = (content.location(), content.digest());
        let (file, path) = (known.files.get(name), self.workdir.join(name));
        if file.is_some_and(|file| file.was_put_back(content)) {
            return Origin::Edit;
        }
        if let Some(work) = file.and_then(|file| file.written.get(content)) {
            return Origin::Run(Arc::clone(work));
        }
        match (self.pruned.has_written(&path, content), file) {
            (Some(true), _) => Origin::Input,
            (Some(false), _) => Origin::Edit,
            (None, Some(file)) if file.original.as_ref() != Some(content) => Origin::Edit,
            (None, None) if !known.removed.contains(content) => {
                match self.added_ms(known, &path, copy) {
                    Some(added) if added > self.begun_ms => Origin::RecentAddition,
                    Some(_) => Origin::Addition,
                    None => Origin::Input,
                }
            }
            (None, _) => Origin::Input,
        }
    }

    /// When the file was saved, if that was among outputs.
    fn added_ms(&self, known: &Known, path: &Path, copy: Option<&Path>) -> Option<i64> {
        let file = copy.unwrap_or(path).symlink_metadata().ok()?;
        let mut saved_ms = file.ctime().saturating_mul(1000) + file.ctime_nsec() / 1_000_000;
        if saved_ms > self.begun_ms {
            // The call that asks may have moved that time, as `chmod` and copying do.
            let created = file.created().ok().filter(|_| copy.is_none());
            let written = file.modified().ok().max(created)?;
            saved_ms = saved_ms.min(Timestamp::try_from(written).ok()?.as_millisecond());
        }
        // The top holds inputs too, which a new job may be meant for and a repeated one hardly is.
        let top = path.parent().filter(|_| self.is_rerun);
        let folders = path.ancestors().take_while(|folder| *folder != self.workdir).chain(top);
        let mut since = folders.flat_map(|folder| {
            known
                .output_folders
                .get(folder)
                .copied()
                .into_iter()
                .chain(self.pruned.used_since(folder))
        });
        since.any(|since| since < saved_ms).then_some(saved_ms)
    }
}

#[async_trait]
impl History for FolderHistory {
    async fn origin_of(&self, path: &str, content: &Content) -> Origin {
        let is_enough = |file: &FileHistory| file.written.contains_key(content.digest());
        let found = self.search(path, is_enough, |known| self.origin_in(known, path, content));
        // If the journal cannot tell, a person must.
        found.await.unwrap_or(Origin::Edit)
    }

    async fn has_moved(&self, path: &str, content: &Digest) -> bool {
        let is_written = |file: &FileHistory| file.written.contains_key(content);
        let conclude = |known: &Known| {
            known.files.get(path).is_some_and(is_written) && known.removed.contains(content)
        };
        self.search(path, is_written, conclude).await.unwrap_or(false)
    }

    async fn was_put_back(&self, path: &str, content: &Digest) -> bool {
        let is_written = |file: &FileHistory| file.written.contains_key(content);
        let conclude =
            |known: &Known| known.files.get(path).is_some_and(|it| it.was_put_back(content));
        self.search(path, is_written, conclude).await.unwrap_or(true)
    }

    async fn has_created(&self, path: &str) -> bool {
        let was_created = |file: &FileHistory| file.was_created;
        let conclude = |known: &Known| known.files.get(path).is_some_and(was_created);
        self.search(path, was_created, conclude).await.unwrap_or(false)
    }
}

/// The folder that `change` made, or put a new file in.
fn output_folder(workdir: &Path, change: &FileChange) -> Option<PathBuf> {
    let path = workdir.join(&change.path);
    let holder = if change.is_folder() { &*path } else { path.parent()? };
    (change.before.is_none() && change.after.is_some()).then(|| holder.components().collect())
}

/// What stays the same when a folder is renamed. An inode's number alone is soon used again.
pub(crate) fn folder_id(folder: &Path) -> Option<String> {
    let metadata = folder.metadata().ok()?;
    let born = metadata.created().ok()?.duration_since(UNIX_EPOCH).ok()?;
    Some(format!("{}-{}", metadata.ino(), born.as_nanos()))
}

/// The changes that a run in `folder` has made, in order and without their bytes. What an interrupted
/// call left is not known, so that whatever is there now counts as edited.
async fn writes_of(state: &RunState, home: &Path, folder: &Path) -> Vec<FileChange> {
    let unknown = || Some(Content::new(b"unknown"));
    let interrupted = interrupted_changes(home, &state.run_id, folder).await;
    let interrupted = interrupted.into_iter().filter_map(|change| match change.is_certain {
        true => Some(change),
        false => (change.after.is_some() && !change.is_folder())
            .then(|| FileChange { after: unknown(), ..change }),
    });
    state.writes.iter().map(|(_, write)| change_of(write)).chain(interrupted).collect()
}

/// The changes in a run's log that it did not take over from an earlier run.
pub(crate) fn own_writes(state: &RunState) -> impl Iterator<Item = FileChange> {
    state.writes.iter().filter(|(_, write)| !write.reused).map(|(_, write)| change_of(write))
}

fn change_of(write: &FileWrite) -> FileChange {
    let content = |version: &Option<String>| version.as_deref().map(Content::of_version);
    FileChange::new(&write.path, content(&write.before), content(&write.after))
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

//! What the tools that touch files share: the working folder, the rules on what in it is off
//! limits, and a thread to work on that is not an async one.

mod apply;
mod command;
mod comparison;
pub(crate) mod disk;
mod drafts;
mod folder;
mod glob;
mod listing;
mod missing;
mod names;
mod off_limits;
mod old_stash;
mod rescue;
mod restore;
mod revise;
mod shared;
mod snapshot;
mod store;
mod transfer;
mod view;
mod walk;

use std::{
    collections::{BTreeSet, HashSet},
    io,
    ops::Range,
    path::{Component, Path, PathBuf},
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
};

use parking_lot::Mutex;
use taskloom_protocol::{
    Digest, ToolError,
    text::{excerpt, panic_message},
};

pub(crate) use self::{
    apply::{Applied, Applier},
    disk::{Disk, content_of, folders_above},
    names::{escape, unescape},
    snapshot::is_generated,
};
pub use self::{
    command::{CommandView, Manner, Operation, Verdict},
    comparison::Comparison,
    disk::{DRAFT_PREFIX, WRITE_LOCK},
    folder::Folder,
    glob::{Matches, MembersOf, WILDCARDS},
    listing::FolderListing,
    old_stash::recover,
    restore::Restoration,
    view::{Coverage, FileView},
};
use self::{off_limits::OffLimits, shared::SharedFolder};
use crate::{
    Backups, FilesConfig, FolderError, Overlay, Safeguard, Surroundings, Trace, backups::Pending,
};

/// The most files that a listing or a search goes through.
pub const MAX_FILES: usize = 200_000;

/// The rules of one toolbox's file tools.
pub struct Files {
    /// The user's limits.
    pub config: FilesConfig,
    /// Where the tools run, and what they must leave alone.
    pub surroundings: Arc<Surroundings>,
    /// The files that may hold secrets.
    pub off_limits: OffLimits,
    /// A manifest written into one of these would start a program in the next run.
    pub tool_dirs: Vec<PathBuf>,
    shared: OnceLock<Arc<SharedFolder>>,
    /// The folders that have been cleared of abandoned drafts.
    swept: Mutex<HashSet<PathBuf>>,
}

impl Files {
    /// Fails if a glob of `config` is not valid.
    pub fn new(
        config: &FilesConfig,
        tool_dirs: &[PathBuf],
        surroundings: &Arc<Surroundings>,
    ) -> Result<Arc<Self>, FolderError> {
        let off_limits = OffLimits::new(config, &surroundings.workdir)
            .map_err(|error| FolderError::Config(format!("files.deny or files.allow: {error}")))?;
        Ok(Arc::new(Self {
            config: config.clone(),
            surroundings: surroundings.clone(),
            tool_dirs: tool_dirs.to_vec(),
            off_limits,
            shared: OnceLock::new(),
            swept: Mutex::default(),
        }))
    }

    fn undo_bytes(&self) -> u64 {
        self.config.undo_mb.saturating_mul(1_000_000)
    }

    /// Whether a file of this name may hold secrets.
    pub fn is_off_limits(&self, name: &str) -> bool {
        self.off_limits.covers(Path::new(name))
    }

    /// Those of taskloom's own files and folders that lie in the working folder.
    fn protected_in(&self, disk: &Disk) -> Vec<PathBuf> {
        let protected = self.surroundings.protected.iter().filter_map(|it| disk::resolve(it));
        protected.filter(|path| path.starts_with(&disk.root)).collect()
    }

    /// Does `work` in the folder of `call`, on a thread that may block. If this future is dropped, the work
    /// goes on only until it next asks [`Workspace::go_on`], so it is never cut off in mid-write.
    pub async fn with_workspace<T: Send + 'static>(
        self: &Arc<Self>,
        call: impl Into<WorkspaceOptions>,
        work: impl FnOnce(&mut Workspace) -> Result<T, ToolError> + Send + 'static,
    ) -> (Result<T, ToolError>, Trace) {
        let files = Arc::clone(self);
        let call = call.into();
        let guard = AbandonOnDrop(Arc::default());
        let abandoned = Arc::clone(&guard.0);
        let outcome =
            tokio::task::spawn_blocking(move || match Workspace::begin(files, call, abandoned) {
                Ok(mut workspace) => (work(&mut workspace), workspace.trace),
                Err(error) => (Err(error.into()), Trace::default()),
            });
        outcome.await.unwrap_or_else(|error| {
            let panic = error.try_into_panic().unwrap_or_else(|_| Box::new("it was cancelled"));
            (Err(format!("the tool crashed: {}", panic_message(&*panic)).into()), Trace::default())
        })
    }
}

struct AbandonOnDrop(Arc<AtomicBool>);

impl Drop for AbandonOnDrop {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// Which folder a call works in, and how it sees it.
#[derive(Clone, Debug, Default)]
pub struct WorkspaceOptions {
    /// The working folder.
    pub workdir: PathBuf,
    /// The files that the call sees otherwise than they are on disk.
    pub overlay: Overlay,
    /// Whether the call only works out its changes, and leaves the disk alone.
    pub is_rehearsal: bool,
    /// What keeps the call from destroying anything. A call that is part of no run has none.
    pub safeguard: Option<Safeguard>,
    /// See [`Workspace::earlier_outputs`].
    pub earlier_outputs: Arc<BTreeSet<String>>,
}

/// One call's access to the working folder.
pub struct Workspace {
    /// The rules.
    pub files: Arc<Files>,
    /// The folder, under the call's overlay.
    pub folder: Folder,
    /// What the call has read and written so far.
    pub trace: Trace,
    /// Set once nobody waits for the result.
    pub abandoned: Arc<AtomicBool>,
    is_rehearsal: bool,
    safeguard: Option<Safeguard>,
    earlier_outputs: Arc<BTreeSet<String>>,
    protected: Vec<PathBuf>,
    shared: Arc<SharedFolder>,
}

impl Workspace {
    fn begin(
        files: Arc<Files>,
        call: WorkspaceOptions,
        abandoned: Arc<AtomicBool>,
    ) -> Result<Self, FolderError> {
        let WorkspaceOptions { workdir, overlay, is_rehearsal, safeguard, earlier_outputs } = call;
        let folder = Folder::new(Disk::open(&workdir)?, overlay);
        let protected = files.protected_in(&folder.disk);
        let shared = files.shared_folder(&workdir);
        let trace = Trace::default();
        Ok(Self {
            files,
            folder,
            trace,
            abandoned,
            is_rehearsal,
            safeguard,
            earlier_outputs,
            protected,
            shared,
        })
    }

    /// The files that an earlier run made and this one is yet to make again. They are no inputs.
    pub fn earlier_outputs(&self) -> &BTreeSet<String> {
        &self.earlier_outputs
    }

    /// Fails once nobody waits for the result.
    pub fn go_on(&self) -> Result<(), ToolError> {
        if self.abandoned.load(Ordering::Relaxed) { Err("it was cancelled".into()) } else { Ok(()) }
    }

    /// The size of the largest file that is read.
    pub fn max_file_bytes(&self) -> u64 {
        self.files.config.max_file_mb.saturating_mul(1_000_000)
    }

    /// The name of `path`, if it may be read.
    pub fn readable(&self, path: &str) -> Result<String, ToolError> {
        let shown = excerpt(path, 300);
        let name = self.folder.locate(path).ok_or_else(|| {
            format!("`{shown}` is outside the working folder, or a broken link. Use a path inside; its top is `.`.")
        })?;
        // By the name as given too, since it may lead through a link that has just been made.
        let is_plain = !Path::new(path).components().any(|part| part == Component::ParentDir);
        if self.is_off_limits(&name) || is_plain && path != name && self.is_off_limits(path) {
            let advice = "the user can list it under `files.allow` in the config";
            return Err(
                format!("`{shown}` is off limits, as it may hold secrets; {advice}.").into()
            );
        }
        if self.protectors(&name).any(Path::is_dir) {
            return Err(format!("`{shown}` is taskloom's own data, which is off limits.").into());
        }
        Ok(name)
    }

    /// The name of `path`, if it may be written.
    pub fn writable(&self, path: &str) -> Result<String, ToolError> {
        let name = self.readable(path)?;
        let tool_dirs = self.files.tool_dirs.iter().filter_map(|it| disk::resolve(it));
        let mut tool_dirs = tool_dirs.filter(|it| it.starts_with(&self.folder.root));
        if [path, &name].iter().flat_map(Path::new).any(|part| part.eq_ignore_ascii_case(".git")) {
            Err(format!("`{name}` is inside `.git`, which is never written.").into())
        } else if self.protectors(&name).next().is_some() {
            Err(format!("`{name}` is one of taskloom's own files, which are never written.").into())
        } else if tool_dirs.any(|folder| self.folder.root.join(&name).starts_with(folder)) {
            Err(format!("`{name}` is in one of `tool_dirs`, which are never written.").into())
        } else {
            self.sweep_drafts_beside(&name);
            Ok(name)
        }
    }

    /// Reads a file, and notes that the task has seen it.
    pub fn read(&mut self, path: &str) -> Result<(String, Vec<u8>), ToolError> {
        let name = self.readable(path)?;
        let bytes = self.folder.read(&name, self.max_file_bytes());
        let bytes = bytes.map_err(|error| format!("cannot read `{path}`: {error}."))?;
        let bytes = bytes.ok_or_else(|| self.missing(path))?;
        let digest = Digest::of(&bytes);
        self.trace.views.push(FileView::of_nothing(&name, digest.clone()));
        self.trace.seen.insert(name.clone(), digest);
        Ok((name, bytes))
    }

    /// Notes which lines of the file that was read last are in the result.
    pub fn note_shown(&mut self, lines: Range<usize>, reaches_end: bool) {
        if let Some(view) = self.trace.views.last_mut() {
            view.lines = lines;
            view.reaches_end = reaches_end;
        }
    }

    fn is_off_limits(&self, name: &str) -> bool {
        self.files.is_off_limits(name)
    }

    fn backups(&self) -> Option<&Backups> {
        self.safeguard.as_ref().map(|safeguard| &*safeguard.backups)
    }

    /// The log in which the call announces its changes.
    fn pending(&self) -> io::Result<Option<Pending>> {
        self.safeguard.as_ref().map(|it| it.backups.pending(&it.call)).transpose()
    }

    fn applier<'a>(&'a self, pending: Option<&'a Pending>) -> Applier<'a> {
        Applier { disk: &self.folder.disk, backups: self.backups(), pending }
    }

    fn protectors(&self, name: &str) -> impl Iterator<Item = &Path> {
        let path = self.folder.root.join(name);
        self.protected.iter().map(PathBuf::as_path).filter(move |it| path.starts_with(it))
    }
}

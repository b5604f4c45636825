//! The working folder as a supervised command meets it. The supervisor holds each of the command's
//! operations on a path until it is judged here. So we know which changes are the command's own,
//! can keep a file just before it goes, and can hide a rerun's earlier outputs without moving them.

mod overlay;
mod record;
mod repositories;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    path::{Path, PathBuf},
    sync::Arc,
};

use rustix::io::Errno;
use taskloom_protocol::ToolError;

use self::record::Touched;
use super::{
    Files, Workspace, WorkspaceOptions, disk::folder_path, folder::Kind, names::is_escaped,
    off_limits::is_repository_config,
};
use crate::{
    Content,
    backups::{Fate, Pending},
};

/// What a command is about to do. Paths are absolute, and lead through no link.
#[derive(Debug)]
pub enum Operation {
    /// Asks whether a path exists, or what it is.
    Look(PathBuf),
    /// Opens a file or folder to read it.
    Read(PathBuf),
    /// Opens a file to write it.
    Write {
        /// The file.
        path: PathBuf,
        /// Whether it is made if it is missing.
        creates: bool,
        /// What becomes of what it holds.
        manner: Manner,
    },
    /// Makes a symbolic link.
    Create(PathBuf),
    /// Gives a file a second name.
    Link(PathBuf, PathBuf),
    /// Makes a folder.
    MakeFolder(PathBuf),
    /// Sets permissions.
    SetMode(PathBuf),
    /// Removes a file or an empty folder.
    Remove(PathBuf),
    /// Gives a file or folder another name, and replaces what had that name.
    Rename(PathBuf, PathBuf),
}

impl Operation {
    /// Whether it may change the folder.
    pub fn is_change(&self) -> bool {
        !matches!(self, Self::Look(_) | Self::Read(_))
    }
}

/// How a file is opened for writing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Manner {
    /// Only if it is not there.
    New,
    /// It is emptied.
    Truncating,
    /// It can be written anywhere, and not read.
    Blind,
    /// It can be read too.
    Updating,
    /// It can only be added to.
    Appending,
}

/// What becomes of an [`Operation`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    /// The system carries it out.
    Proceed,
    /// It succeeds, with nothing left to do.
    Done,
    /// It fails.
    Fail(Errno),
}

/// One command's use of the working folder. Its methods block.
pub struct CommandView {
    workspace: Workspace,
    pending: Option<Pending>,
    /// The paths that the command has changed, or tried to.
    touched: BTreeMap<String, Touched>,
    /// By inode, the touched files that hold what they did before and have no copy yet, each with
    /// the name that it had.
    originals: HashMap<u64, (String, Content)>,
    /// By inode, those that it has kept and then opened to write in place.
    reopened: HashMap<u64, (String, Content)>,
    /// Those of them that it may have written over without reading them. With a thread, it
    /// could read them, and only revises them unless that thread reads other files.
    blindly_opened: Vec<((String, Content), Option<u32>)>,
    /// By inode, the files that it has given a second name, and those with several that it has touched.
    linked: HashMap<u64, (String, Option<Content>)>,
    /// The files that it revised under another name: by that name, the first one and what they held.
    revised: HashMap<String, (String, Content)>,
    /// The touched paths that lie in a program's own folder.
    generated: HashSet<String>,
    /// The permissions that paths had before the command first set them.
    modes: BTreeMap<String, u32>,
    /// Those that the touched files had at first, since another file may have taken the name.
    first_modes: HashMap<String, Option<u32>>,
    /// Each `.git` that it may change, or has made.
    repositories: BTreeSet<String>,
    /// Whether some were there, and have been kept.
    has_spares: bool,
    /// For each thread, the one file that it has read since it last replaced one. None if several.
    read: HashMap<u32, Option<String>>,
    /// The thread whose operation is being judged.
    thread: u32,
}

impl CommandView {
    /// The view of a command that is about to start.
    pub fn begin(files: &Arc<Files>, options: WorkspaceOptions) -> Result<Self, ToolError> {
        let mut workspace = Workspace::begin(Arc::clone(files), options, Arc::default())?;
        workspace.trace.opened = Some(BTreeSet::new());
        let pending = workspace.pending()?;
        workspace.shared.revealed.lock().commands += 1;
        let mut view = Self {
            workspace,
            pending,
            touched: BTreeMap::new(),
            originals: HashMap::new(),
            reopened: HashMap::new(),
            blindly_opened: Vec::new(),
            linked: HashMap::new(),
            revised: HashMap::new(),
            generated: HashSet::new(),
            modes: BTreeMap::new(),
            read: HashMap::new(),
            thread: 0,
            first_modes: HashMap::new(),
            repositories: BTreeSet::new(),
            has_spares: false,
        };
        view.open_repositories()?;
        Ok(view)
    }

    /// The working folder, without links.
    pub fn root(&self) -> &Path {
        &self.workspace.folder.root
    }

    /// Whether the command is to see anything otherwise than it is on disk.
    pub fn has_overlay(&self) -> bool {
        !self.workspace.folder.overlay.is_empty()
    }

    /// Notes that the command may do something that is not recorded.
    pub fn note_gap(&mut self, reason: String) {
        self.workspace.trace.untracked.get_or_insert(reason);
    }

    /// Prepares for an operation of one of the command's threads, and says whether it may go ahead.
    pub fn judge(&mut self, operation: &Operation, thread: u32) -> Verdict {
        let shared = Arc::clone(&self.workspace.shared);
        let _turn = operation.is_change().then(|| shared.turn.lock());
        self.thread = thread;
        self.try_to_judge(operation).unwrap_or_else(Verdict::Fail)
    }

    fn try_to_judge(&mut self, operation: &Operation) -> Result<Verdict, Errno> {
        match operation {
            Operation::Look(path) => self.look(path)?,
            Operation::Read(path) => {
                self.look(path)?;
                self.keep_out_of_keys(path)?;
                if let Some(name) = self.note_opened(path) {
                    let only = self.read.entry(self.thread).or_insert_with(|| Some(name.clone()));
                    only.take_if(|only| *only != name);
                }
            }
            Operation::Write { path, creates, manner } => {
                if !creates {
                    self.look(path)?;
                }
                self.keep_out_of_keys(path)?;
                if *manner != Manner::Truncating {
                    self.note_opened(path);
                }
                self.touch_other_name(path)?;
                // As `tar` tries first. It fails if the file is there, and then `tar` removes that.
                if let Some(name) = self.change(path)?.filter(|_| *manner != Manner::New) {
                    match manner {
                        Manner::Blind => self.note_blind_opening(&name, None),
                        Manner::Updating => self.note_blind_opening(&name, Some(self.thread)),
                        _ => self.check_blind_writes(|opened| opened == name),
                    }
                    self.lose(&name, Fate::Overwritten, *manner == Manner::Truncating)?;
                }
            }
            Operation::Create(path) => drop(self.change(path)?),
            Operation::Link(from, to) => {
                self.look(from)?;
                self.note_second_name(from);
                self.change(to)?;
            }
            Operation::MakeFolder(path) => return self.make_folder(path),
            Operation::SetMode(path) => {
                self.look(path)?;
                self.set_mode(path)?;
            }
            Operation::Remove(path) => {
                self.look(path)?;
                if let Some(name) = self.change(path)? {
                    // To have read it is no revision if nothing takes its place, as in a move to `/tmp`.
                    self.read.remove(&self.thread);
                    self.lose(&name, Fate::Unlinked, true)?;
                }
            }
            Operation::Rename(from, to) => self.rename(from, to)?,
        }
        Ok(Verdict::Proceed)
    }

    /// Records what `path` holds, and gives its name unless it is of a kind that is not recorded.
    fn change(&mut self, path: &Path) -> Result<Option<String>, Errno> {
        let Some(name) = self.recorded_name(path) else { return Ok(None) };
        let is_folder_on_disk = path.symlink_metadata().is_ok_and(|it| it.is_dir());
        let is_folder = self.workspace.folder.kind(&name) == Some(Kind::Folder)
            || is_folder_on_disk && is_escaped(&name);
        if is_folder || is_folder_on_disk {
            self.settle_folder(&name)?;
            // A file's copy has its permissions, but a folder has no copy.
            self.note_mode(&name);
        }
        self.touch(if is_folder { folder_path(&name) } else { name.clone() })?;
        Ok(Some(name))
    }

    /// Notes that the command's output may come from the file that `path` leads to, and names it.
    fn note_opened(&mut self, path: &Path) -> Option<String> {
        let Workspace { folder, trace, .. } = &mut self.workspace;
        let name = folder.disk.locate(path).filter(|_| path.is_file())?;
        trace.opened.get_or_insert_default().insert(name.clone());
        Some(name)
    }

    /// The mounts hide the key files, but for one that a person has saved since the command began.
    fn keep_out_of_keys(&self, path: &Path) -> Result<(), Errno> {
        if self.is_key(path) { Err(Errno::ACCESS) } else { Ok(()) }
    }

    /// Whether `path` is a file that is off limits, and not of the command's own making.
    fn is_key(&self, path: &Path) -> bool {
        let name = self.workspace.folder.disk.name_of(path);
        let is_own = || {
            name.is_some_and(|name| self.touched.contains_key(&name))
                || self.generated_folder_of(path).is_some()
        };
        // Git must be able to open its config, which is shown empty.
        self.is_off_limits(path) && path.is_file() && !is_own() && !is_repository_config(path)
    }

    fn is_off_limits(&self, path: &Path) -> bool {
        self.workspace.files.off_limits.covers(path)
    }

    fn make_folder(&mut self, path: &Path) -> Result<Verdict, Errno> {
        self.note_if_repository(path);
        let Some(name) = self.recorded_name(path) else { return Ok(Verdict::Proceed) };
        let folder = &self.workspace.folder;
        if folder.kind(&name).is_some() {
            return Err(Errno::EXIST);
        }
        if folder.disk.dir.is_dir(&name) {
            self.unhide_folder(&name);
            return Ok(Verdict::Done);
        }
        if self.workspace.folder.overlay.get(&name).is_some() {
            self.touch(name.clone())?;
        }
        self.touch(folder_path(&name))?;
        Ok(Verdict::Proceed)
    }

    fn rename(&mut self, from: &Path, to: &Path) -> Result<(), Errno> {
        // The folder is a mount of its own, so a move across its edge comes as a copy.
        if !from.starts_with(self.root()) || !to.starts_with(self.root()) {
            return Ok(());
        }
        self.look(from)?;
        [from, to].into_iter().for_each(|path| self.disown_repositories(path));
        // A file that moves to where nothing is recorded is as good as removed.
        let stays_recorded = self.recorded_name(to).is_some();
        let fate = (!stays_recorded).then_some(Fate::Overwritten);
        let mut moves = vec![(from.to_owned(), to.to_owned())];
        while let Some((from, to)) = moves.pop() {
            // Under another name, nothing would hide it.
            if self.is_key(&from) && !self.is_off_limits(&to) {
                return Err(Errno::ACCESS);
            }
            let source = self.change(&from)?;
            if let (Some(name), Some(fate)) = (&source, fate) {
                self.lose(name, fate, true)?;
            }
            if from.symlink_metadata().is_ok_and(|it| it.is_dir()) {
                if let Some(name) = self.recorded_name(&to) {
                    self.settle_folder(&name)?;
                    self.touch(folder_path(&name))?;
                }
                let entries = from.read_dir().into_iter().flatten().flatten();
                let entries = entries.filter(|_| source.is_some());
                moves.extend(entries.map(|entry| (entry.path(), to.join(entry.file_name()))));
            } else if let Some(name) = self.change(&to)? {
                source.map_or(Ok(()), |source| self.check_for_namesake(&source, &name))?;
                self.lose(&name, Fate::Unlinked, true)?;
            }
        }
        Ok(())
    }
}

impl Drop for CommandView {
    fn drop(&mut self) {
        self.close_repositories();
        self.put_back_revealed();
    }
}

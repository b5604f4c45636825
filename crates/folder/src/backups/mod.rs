//! What a run replaced or removed, kept outside the working folder so that it can be brought back.
//!
//! Each run has a folder under the home, in which a file is named by its digest. Whoever takes one
//! out checks it against that name.
//!
//! | What | Limit |
//! |---|---|
//! | Copies for one run, each time that it is started or resumed | `undo_mb` under `[files]`: 2,000. With 0, none are made and nobody is asked. |
//! | Entries in a folder that is compared | 50,000; past that you are asked |
//! | `.git` | A sandboxed command can change only one that its run made, or the run that it repeats, and only until somebody else does. That one stays, since you may have committed to it. |
//! | `.git`, `node_modules`, a Python environment's packages, and marked caches | What a program removes or replaces there comes back, and what it adds stays. The files are kept by hard links, so a package's or a cache's that is rewritten in place is lost, with a warning. |

mod generated;
mod notes;
mod pending;
mod repositories;
mod spares;

use std::{
    collections::HashMap,
    fs::{self, DirBuilder, File},
    io::{self, ErrorKind, Write},
    os::unix::fs::{DirBuilderExt, MetadataExt},
    path::{Path, PathBuf},
    sync::{
        OnceLock,
        atomic::{AtomicU64, Ordering},
    },
};

use parking_lot::Mutex;
use taskloom_protocol::{Digest, RunId};
use tempfile::NamedTempFile;

use self::{generated::Generated, spares::Spares};
pub(crate) use self::{
    notes::Note,
    pending::{Entry, Pending},
};
use crate::{
    Content, Marks,
    files::{Disk, content_of},
};

/// The folder of the home that has a folder for each run.
const UNDO: &str = "undo";
/// Marks a run that may go on without copies.
const WAIVED: &str = "waived";
const EDITS: &str = "edits";

/// One run's backups.
pub struct Backups {
    folder: PathBuf,
    /// How many bytes this process has copied. A link to a removed file takes no new space.
    copied: AtomicU64,
    spares: Mutex<Spares>,
    generated: Mutex<Generated>,
    /// For a rerun, those of the run that it goes back to.
    first: Option<Box<Self>>,
    /// Where the backups of all runs lie. A rerun may need one that the first run made.
    index: OnceLock<HashMap<Digest, PathBuf>>,
    /// The contents that hold a person's edits, though some run has since moved or revised them.
    pub(crate) edits: Marks,
}

/// What is about to happen to a file.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Fate {
    /// It loses its name, and nobody will write to it.
    Unlinked,
    /// Its bytes may change.
    Overwritten,
}

impl Backups {
    /// The backups of `run`. Nothing is made until something is kept.
    pub fn of(home: &Path, run: &RunId) -> Self {
        // An imported run brings its own id, which must not lead out of the folder.
        let name = run.as_str().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        Self {
            folder: home.join(UNDO).join(name),
            copied: AtomicU64::new(0),
            spares: Mutex::default(),
            generated: Mutex::default(),
            first: None,
            index: OnceLock::new(),
            edits: Marks::of(home, EDITS),
        }
    }

    /// Deletes them all.
    pub fn delete(self) -> io::Result<()> {
        match fs::remove_dir_all(&self.folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed,
        }
    }

    /// Keeps a copy of a file that lies anywhere, and says where.
    pub fn keep_file(&self, path: &Path) -> io::Result<PathBuf> {
        let content = content_of(File::open(path)?, 0)?;
        let kept = self.make_folder()?.join(content.digest().as_str());
        copy(File::open(path)?, &kept)?;
        Ok(kept)
    }

    /// Where some run keeps `content`.
    pub fn find(&self, content: &Content) -> Option<PathBuf> {
        let own = self.folder.join(content.digest().as_str());
        let others = || self.index.get_or_init(|| self.read_index()).get(content.digest()).cloned();
        if own.exists() { Some(own) } else { others() }
    }

    /// A file for a person to find `content` in. One is made if only a record has the bytes.
    pub fn file_of(&self, content: &Content) -> Option<PathBuf> {
        if content.size() == 0 || content.link_target().is_some() {
            return None;
        }
        let Some(bytes) = content.bytes() else { return self.find(content) };
        let kept = self.make_folder().ok()?.join(content.digest().as_str());
        if !fs::read(&kept).is_ok_and(|held| held == bytes) {
            let mut draft = NamedTempFile::new_in(&self.folder).ok()?;
            draft.write_all(bytes).ok()?;
            draft.persist(&kept).ok()?;
        }
        Some(kept)
    }

    /// Keeps the file `name`, which holds `content`. False if that would take the run's copies past
    /// `budget` bytes.
    pub(crate) fn keep(
        &self,
        (disk, name): (&Disk, &str),
        content: &Content,
        fate: Fate,
        budget: u64,
    ) -> io::Result<bool> {
        let kept = self.make_folder()?.join(content.digest().as_str());
        // A link whose file has another name can still change.
        let is_safe = |kept: fs::Metadata| kept.nlink() == 1 && kept.size() == content.size();
        if kept.metadata().is_ok_and(is_safe) {
            return Ok(true);
        }
        if fate == Fate::Unlinked && fs::hard_link(disk.path_of(name), &kept).is_ok() {
            return Ok(true);
        }
        if !self.reserve(content.size(), budget) {
            return Ok(false);
        }
        copy(disk.open_file(name)?, &kept).map(|()| true)
    }

    pub(crate) fn waive(&self) {
        // If this fails, the person is asked again.
        _ = self.make_folder().and_then(|folder| File::create(folder.join(WAIVED)));
    }

    pub(crate) fn is_waived(&self) -> bool {
        self.folder.join(WAIVED).exists()
    }

    fn reserve(&self, bytes: u64, budget: u64) -> bool {
        let add = |copied: u64| copied.checked_add(bytes).filter(|sum| *sum <= budget);
        self.copied.fetch_update(Ordering::Relaxed, Ordering::Relaxed, add).is_ok()
    }

    fn make_folder(&self) -> io::Result<&Path> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        Ok(&self.folder)
    }

    fn read_index(&self) -> HashMap<Digest, PathBuf> {
        let mut index = HashMap::new();
        let mut folders = Vec::from_iter(self.folder.parent().map(Path::to_owned));
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    folders.push(entry.path());
                } else {
                    let digest = Digest::from_hex(&entry.file_name().to_string_lossy());
                    index.insert(digest, entry.path());
                }
            }
        }
        index
    }
}

impl Drop for Backups {
    fn drop(&mut self) {
        drop(std::mem::take(self.spares.get_mut()));
        drop(std::mem::take(self.generated.get_mut()));
        // Most runs keep nothing. This fails for those that do.
        _ = fs::remove_dir(&self.folder);
    }
}

/// Copies a file whole or not at all, with its permissions and its time.
fn copy(mut source: File, target: &Path) -> io::Result<()> {
    let metadata = source.metadata()?;
    let mut draft = NamedTempFile::new_in(target.parent().unwrap_or(target))?;
    io::copy(&mut source, draft.as_file_mut())?;
    draft.as_file().set_permissions(metadata.permissions())?;
    draft.as_file().set_modified(metadata.modified()?)?;
    draft.persist(target)?;
    Ok(())
}

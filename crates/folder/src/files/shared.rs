//! What all the calls in one working folder share, whichever run of this process makes them.

use std::{
    collections::{BTreeMap, HashMap},
    path::{Path, PathBuf},
    sync::{Arc, Weak},
};

use parking_lot::Mutex;
use taskloom_protocol::Digest;

use super::{Files, Workspace, snapshot::Snapshot};
use crate::{Content, FileChange};

static FOLDERS: Mutex<BTreeMap<PathBuf, Weak<SharedFolder>>> = Mutex::new(BTreeMap::new());

#[derive(Default)]
pub(super) struct SharedFolder {
    /// The latest one, which saves reading the files that have not changed since.
    snapshot: Mutex<Arc<Snapshot>>,
    pub claims: Mutex<Claims>,
    pub revealed: Mutex<Revealed>,
    /// Held while a command's change is prepared for, so that no other gets at the file before its
    /// copy is made.
    pub turn: Mutex<()>,
    /// The paths that running commands have touched.
    pub in_use: Mutex<HashMap<String, InUse>>,
}

/// A path that commands are at work on.
pub(super) struct InUse {
    pub commands: usize,
    /// Whether several have been at once. Each then records what happened since the last one ended.
    pub is_shared: bool,
    /// What it held as of the latest record.
    pub recorded: Option<Content>,
}

/// The changes that have a record of their own, which no comparison may take for its call's.
#[derive(Default)]
pub(super) struct Claims {
    /// How many comparisons are under way. With none, nothing is noted.
    pub comparisons: usize,
    /// In order. One that is open has begun, and its end is not known yet.
    pub changes: Vec<(FileChange, Claim)>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Claim {
    Open,
    Made,
}

/// The inputs that are on disk only while commands of a rerun need them.
#[derive(Default)]
pub(super) struct Revealed {
    pub commands: usize,
    /// From what the disk held to what it is to show, by path.
    pub changes: BTreeMap<String, FileChange>,
}

impl SharedFolder {
    fn of(workdir: &Path) -> Arc<Self> {
        let root = workdir.canonicalize().unwrap_or_else(|_| workdir.to_owned());
        let mut folders = FOLDERS.lock();
        folders.retain(|_, folder| folder.strong_count() > 0);
        folders.get(&root).and_then(Weak::upgrade).unwrap_or_else(|| {
            let folder = Arc::default();
            folders.insert(root, Arc::downgrade(&folder));
            folder
        })
    }

    /// Claims a change that has been made.
    pub fn note(&self, change: &FileChange) {
        self.claims.lock().add(change, Claim::Made);
    }
}

impl Claims {
    pub fn add(&mut self, change: &FileChange, claim: Claim) {
        if self.comparisons > 0 {
            self.changes.push((change.without_bytes(), claim));
        }
    }
}

impl Files {
    pub(super) fn shared_folder(&self, workdir: &Path) -> Arc<SharedFolder> {
        if workdir == self.surroundings.workdir {
            Arc::clone(self.shared.get_or_init(|| SharedFolder::of(workdir)))
        } else {
            SharedFolder::of(workdir)
        }
    }
}

impl Workspace {
    /// One digest of all that the folder holds, unless it is too large to know.
    pub fn digest(&self) -> Option<Digest> {
        self.snapshot().ok()?.digest(&self.folder.overlay)
    }

    /// The same for its plain files alone, without what programs generate for themselves.
    pub fn digest_of_files(&self) -> Option<Digest> {
        Some(self.snapshot().ok()?.digest_of_files(&self.folder.overlay))
    }

    /// What the disk holds now. An error says why that cannot be known.
    pub(super) fn snapshot(&self) -> Result<Arc<Snapshot>, String> {
        let mut latest = self.shared.snapshot.lock();
        *latest = Snapshot::take(&self.folder.disk, &self.protected, &latest)?.into();
        Ok(Arc::clone(&latest))
    }
}

//! What all the calls in one working folder share, whichever run of this process makes them.

use std::{
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
    sync::{Arc, Weak},
    time::Instant,
};

use parking_lot::Mutex;
use taskloom_protocol::{Digest, Effect};
use tempfile::TempDir;
use tokio::{
    sync::{OwnedRwLockReadGuard, OwnedRwLockWriteGuard, RwLock},
    task::spawn_blocking,
};

use super::{
    Disk, Files, Folder, WorkspaceOptions, disk,
    stash::Stash,
    tracker::{Start, Tracker},
};
use crate::{Overlay, Trace};

/// The folder of taskloom's home that holds the stashes.
const STASHES: &str = "stash";

static FOLDERS: Mutex<BTreeMap<PathBuf, Weak<SharedFolder>>> = Mutex::new(BTreeMap::new());

#[derive(Default)]
pub(super) struct SharedFolder {
    /// Held for writing while an overlay is on disk, and for reading by all who need the real disk.
    pub real_disk: Arc<RwLock<()>>,
    /// The overlay that is on disk for reading calls, which others with the same one may join.
    shown_to_readers: tokio::sync::Mutex<Weak<OverlayOnDisk>>,
    pub tracker: Mutex<Tracker>,
}

impl SharedFolder {
    pub fn of(workdir: &Path) -> Arc<Self> {
        let root = workdir.canonicalize().unwrap_or_else(|_| workdir.to_owned());
        let mut folders = FOLDERS.lock();
        folders.retain(|_, folder| folder.strong_count() > 0);
        folders.get(&root).and_then(Weak::upgrade).unwrap_or_else(|| {
            let folder = Arc::default();
            folders.insert(root, Arc::downgrade(&folder));
            folder
        })
    }
}

/// Fields are dropped in order, so the files are back before anybody else is let in.
struct OverlayOnDisk {
    stash: Stash,
    overlay: Overlay,
    /// Holds the stash where there is no home, and so no journal that would outlast a kill.
    _temporary: Option<TempDir>,
    _exclusive: OwnedRwLockWriteGuard<()>,
}

enum Access {
    RealDisk { _shared: OwnedRwLockReadGuard<()> },
    Overlaid(Arc<OverlayOnDisk>),
}

/// A writing call that the tracker knows to be running.
struct Tracked {
    folder: Arc<SharedFolder>,
    disk: Disk,
    /// Taken when the call ends.
    start: Option<Start>,
}

impl Tracked {
    fn end(mut self) -> Option<Trace> {
        let start = self.start.take()?;
        let ended = Instant::now();
        Some(self.folder.tracker.lock().end(&self.disk, &start, ended))
    }
}

impl Drop for Tracked {
    fn drop(&mut self) {
        if self.start.is_some() {
            self.folder.tracker.lock().abandon();
        }
    }
}

/// A call that uses the disk directly, as a process does. While this lives, the disk is as the
/// call's overlay shows it.
pub struct DirectCall {
    files: Arc<Files>,
    tracked: Option<Tracked>,
    access: Access,
}

impl DirectCall {
    /// Puts the call's overlay on disk, and starts to watch for changes unless it only reads.
    pub async fn begin(
        files: &Arc<Files>,
        call: &WorkspaceOptions,
        effect: Effect,
    ) -> io::Result<Self> {
        let folder = files.shared_folder(&call.workdir);
        let access = if call.overlay.is_empty() {
            Access::RealDisk { _shared: Arc::clone(&folder.real_disk).read_owned().await }
        } else if effect == Effect::Read {
            let mut shown = folder.shown_to_readers.lock().await;
            let on_disk = match shown.upgrade().filter(|it| it.overlay == call.overlay) {
                Some(on_disk) => on_disk,
                None => put_on_disk(files, &folder, call).await?,
            };
            *shown = Arc::downgrade(&on_disk);
            Access::Overlaid(on_disk)
        } else {
            Access::Overlaid(put_on_disk(files, &folder, call).await?)
        };
        let mut direct = Self { files: Arc::clone(files), tracked: None, access };
        if effect == Effect::Read {
            return Ok(direct);
        }
        let workdir = call.workdir.clone();
        let track = move || {
            // A tool that needs no working folder can do without one.
            direct.tracked = Disk::open(&workdir).ok().map(|disk| {
                let excluded = direct.files.protected_in(&disk);
                let start = Some(folder.tracker.lock().begin(&disk, excluded));
                Tracked { folder, disk, start }
            });
            direct
        };
        Ok(spawn_blocking(track).await?)
    }

    /// What the call did to the folder.
    pub async fn end(self) -> Trace {
        if self.tracked.is_none() && matches!(self.access, Access::RealDisk { .. }) {
            return Trace::default();
        }
        spawn_blocking(|| self.compare_and_restore()).await.unwrap_or_else(|error| Trace {
            untracked: Some(format!("the folder could not be compared: {error}")),
            ..Trace::default()
        })
    }

    fn compare_and_restore(self) -> Trace {
        let mut trace = self.tracked.and_then(Tracked::end).unwrap_or_default();
        if let Access::Overlaid(on_disk) = self.access {
            if let Some(path) = &on_disk.stash.not_shown {
                let reason = "no copy was kept of what it held before";
                trace.untracked = Some(format!("`{path}` was as an earlier run left it: {reason}"));
            }
            if let Some(last) = Arc::into_inner(on_disk)
                && let Err(error) = last.stash.finish(&mut trace.changes)
            {
                trace.untracked =
                    Some(format!("an earlier run's files were not put back: {error}"));
            }
        }
        for change in &mut trace.changes {
            for content in [&mut change.before, &mut change.after].into_iter().flatten() {
                *content = self.files.safe_to_keep(&change.path, content.clone());
            }
        }
        trace
    }
}

async fn put_on_disk(
    files: &Files,
    folder: &SharedFolder,
    call: &WorkspaceOptions,
) -> io::Result<Arc<OverlayOnDisk>> {
    let exclusive = Arc::clone(&folder.real_disk).write_owned().await;
    let workdir = call.workdir.clone();
    let overlay = call.overlay.clone();
    let home = files.surroundings.home.clone();
    spawn_blocking(move || {
        let (stashes, temporary) = match home {
            Some(home) => (home.join(STASHES), None),
            None => TempDir::new().map(|it| (it.path().to_owned(), Some(it)))?,
        };
        let disk = Disk::open(&workdir).map_err(io::Error::other)?;
        let stash = Stash::create(Folder::new(disk, overlay.clone()), &stashes)?;
        Ok(Arc::new(OverlayOnDisk { stash, overlay, _temporary: temporary, _exclusive: exclusive }))
    })
    .await?
}

/// Puts back the files of `workdir` that a killed process had moved aside for a call.
pub fn recover(home: &Path, workdir: &Path) -> io::Result<()> {
    Disk::open(workdir).map_or(Ok(()), |disk| Stash::recover(&disk, &home.join(STASHES)))
}

impl Files {
    pub(super) fn shared_folder(&self, workdir: &Path) -> Arc<SharedFolder> {
        if workdir == self.surroundings.workdir {
            Arc::clone(self.shared.get_or_init(|| SharedFolder::of(workdir)))
        } else {
            SharedFolder::of(workdir)
        }
    }

    /// Those of taskloom's own files and folders that lie in the working folder.
    pub(super) fn protected_in(&self, disk: &Disk) -> Vec<PathBuf> {
        let protected = self.surroundings.protected.iter().filter_map(|it| disk::resolve(it));
        protected.filter(|path| path.starts_with(&disk.root)).collect()
    }
}

impl super::Workspace {
    /// One digest of all that the folder holds, unless it is too large to know.
    pub fn digest(&self) -> Option<Digest> {
        let Folder { disk, overlay, .. } = &self.folder;
        self.shared.tracker.lock().digest(disk, self.protected.clone(), overlay)
    }
}

//! Makes the disk look as an overlay shows it, for a call that cannot be shown one otherwise.
//!
//! The real files wait in a stash outside the working folder. A list of them is on disk before the
//! first is moved, and each step back can be repeated, so that a kill at any point loses nothing.

use std::{
    collections::BTreeSet,
    fs::{self, File, Permissions},
    io::{self, ErrorKind, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use taskloom_protocol::Digest;

use super::{
    Disk, Folder,
    disk::{folder_path, folders_above},
};
use crate::{Content, FileChange, changes};

const LIST: &str = "list.json";

/// One path at which the disk and the overlay differ. Its real file is stashed under its index.
#[derive(Serialize, Deserialize)]
struct Swap {
    path: String,
    real: Option<Content>,
    shown: Option<Content>,
    /// The permissions of a real folder, which is made anew.
    folder_mode: Option<u32>,
}

/// Whether the call's changes are in a record. If not, no stashed file may be dropped.
#[derive(Clone, Copy, PartialEq)]
enum Ending {
    Recorded,
    Interrupted,
}

/// An overlay that is on disk. Dropping it puts the real files back.
pub(super) struct Stash {
    disk: Disk,
    path: PathBuf,
    swaps: Vec<Swap>,
    /// A file that stays as it is, because the overlay has no copy of what to show.
    pub not_shown: Option<String>,
    /// Tells other processes that the stash is in use.
    _lock: File,
}

impl Stash {
    /// Puts the overlay of `folder` on disk. `stashes` is a folder that outlasts the process.
    pub fn create(folder: Folder, stashes: &Path) -> io::Result<Self> {
        let path = stash_path(stashes, &folder.disk);
        fs::create_dir_all(stashes)?;
        let lock = File::create(path.with_extension("lock"))?;
        lock.lock()?;
        restore_abandoned(&folder.disk, &path)?;

        let can_show = |swap: &Swap| swap.shown.as_ref().is_none_or(|it| it.bytes().is_some());
        let (swaps, others): (Vec<_>, Vec<_>) = swaps(&folder)?.into_iter().partition(can_show);
        let not_shown = others.into_iter().next().map(|swap| swap.path);
        let stash = Self { disk: folder.disk, path, swaps, not_shown, _lock: lock };
        stash.write_list()?;
        stash.show()?;
        Ok(stash)
    }

    /// Puts back what a killed process left in the stash of this folder, if anything.
    pub fn recover(disk: &Disk, stashes: &Path) -> io::Result<()> {
        let path = stash_path(stashes, disk);
        if !path.exists() {
            return Ok(());
        }
        let lock = File::create(path.with_extension("lock"))?;
        if lock.try_lock().is_ok() { restore_abandoned(disk, &path) } else { Ok(()) }
    }

    /// Puts back each file that the call left alone. Its `changes` then start from the real files.
    pub fn finish(mut self, changes: &mut [FileChange]) -> io::Result<()> {
        let swaps = std::mem::take(&mut self.swaps);
        let stashed = Disk::open(&self.path).map_err(io::Error::other)?;
        for change in changes {
            if let Ok(index) = swaps.binary_search_by(|swap| swap.path.cmp(&change.path)) {
                let copy = stashed.content(&index.to_string()).ok().flatten();
                change.before = copy.or_else(|| swaps[index].real.clone());
            }
        }
        restore(&self.disk, &self.path, &swaps, Ending::Recorded)
    }

    fn write_list(&self) -> io::Result<()> {
        let without_bytes = |swap: &Swap| Swap {
            path: swap.path.clone(),
            real: swap.real.clone(),
            shown: swap.shown.as_ref().map(Content::without_bytes),
            folder_mode: swap.folder_mode,
        };
        let list: Vec<_> = self.swaps.iter().map(without_bytes).collect();
        fs::create_dir(&self.path)?;
        fs::set_permissions(&self.path, Permissions::from_mode(0o700))?;
        let draft = self.path.join("draft");
        let mut file = File::create(&draft)?;
        file.write_all(&serde_json::to_vec(&list)?)?;
        file.sync_all()?;
        fs::rename(draft, self.path.join(LIST))?;
        File::open(&self.path)?.sync_all()
    }

    fn show(&self) -> io::Result<()> {
        let stashed = Disk::open(&self.path).map_err(io::Error::other)?;
        // Backwards, so that a folder comes after what it holds.
        for (index, swap) in self.swaps.iter().enumerate().rev() {
            match swap.real {
                Some(_) if swap.path.ends_with('/') => self.disk.remove(&swap.path)?,
                Some(_) => self.disk.move_to(&swap.path, &stashed, &index.to_string())?,
                None => {}
            }
        }
        for Swap { path, shown, .. } in &self.swaps {
            if shown.is_some() {
                let change = FileChange { path: path.clone(), before: None, after: shown.clone() };
                changes::make(&self.disk, &change, None).map_err(io::Error::other)?;
            }
        }
        Ok(())
    }
}

impl Drop for Stash {
    fn drop(&mut self) {
        if let Err(error) = restore_abandoned(&self.disk, &self.path) {
            tracing::warn!("cannot put back the files in {}: {error}", self.path.display());
        }
    }
}

fn stash_path(stashes: &Path, disk: &Disk) -> PathBuf {
    stashes.join(Digest::of(disk.root.as_os_str().as_encoded_bytes()).as_str())
}

/// Where the disk differs from the overlay, sorted by path.
fn swaps(folder: &Folder) -> io::Result<Vec<Swap>> {
    let overlaid = folder.overlay.files().keys().filter(|path| folder.disk.is_direct(path));
    let with_folders = |path: &String| {
        folders_above(path).map(folder_path).chain([path.clone()]).collect::<Vec<_>>()
    };
    let mut swaps = Vec::new();
    for path in overlaid.flat_map(with_folders).collect::<BTreeSet<_>>() {
        let real = folder.disk.content(&path)?.as_ref().map(Content::without_bytes);
        let shown = folder.content(&path)?;
        if real != shown {
            let metadata = folder.root.join(&path).metadata().ok().filter(|it| it.is_dir());
            let folder_mode = metadata.map(|metadata| metadata.permissions().mode());
            swaps.push(Swap { path, real, shown, folder_mode });
        }
    }
    Ok(swaps)
}

fn restore_abandoned(disk: &Disk, stash: &Path) -> io::Result<()> {
    let swaps: Vec<Swap> = match fs::read(stash.join(LIST)) {
        Ok(list) => serde_json::from_slice(&list)?,
        Err(_) if !stash.exists() => return Ok(()),
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        Err(error) => return Err(error),
    };
    restore(disk, stash, &swaps, Ending::Interrupted)
}

fn restore(disk: &Disk, stash: &Path, swaps: &[Swap], ending: Ending) -> io::Result<()> {
    let stashed = Disk::open(stash).map_err(io::Error::other)?;
    for swap in swaps.iter().rev().filter(|swap| swap.real.is_none()) {
        if disk.is_direct(&swap.path) && disk.content(&swap.path)? == swap.shown {
            disk.remove(&swap.path)?;
        }
    }
    let mut displaced = Vec::new();
    for (index, swap) in swaps.iter().enumerate() {
        if swap.real.is_some() && !put_back(disk, &stashed, &index.to_string(), swap, ending)? {
            displaced.push((index, &swap.path));
        }
    }
    if ending == Ending::Recorded || displaced.is_empty() {
        return fs::remove_dir_all(stash);
    }
    let kept = stash.with_extension(format!("kept-{}", jiff::Timestamp::now().as_millisecond()));
    fs::rename(stash, &kept)?;
    for (index, path) in displaced {
        let copy = kept.join(index.to_string());
        let copy = copy.display();
        tracing::warn!("{path} changed in or after an interrupted call; it was as {copy} is");
    }
    Ok(())
}

/// Puts one real file or folder back. False if something new has taken a file's place.
fn put_back(
    disk: &Disk,
    stashed: &Disk,
    name: &str,
    swap: &Swap,
    ending: Ending,
) -> io::Result<bool> {
    let path = &swap.path;
    let is_file = |name| disk.dir.metadata(name).is_ok_and(|it| !it.is_dir());
    let has_room = disk.is_direct(path) && !folders_above(path).any(is_file);
    if path.ends_with('/') {
        if let Some(mode) = swap.folder_mode.filter(|_| has_room) {
            disk.dir.create_dir_all(path)?;
            fs::set_permissions(disk.root.join(path), Permissions::from_mode(mode))?;
        }
        return Ok(true);
    }
    if !stashed.dir.exists(name) {
        return Ok(true);
    }
    if !has_room || disk.dir.is_dir(path) {
        return Ok(false);
    }
    let now = disk.content(path)?;
    let was_cut_short = ending == Ending::Interrupted && now.is_none();
    let is_free = now == swap.shown || now == swap.real || was_cut_short;
    if is_free {
        stashed.move_to(name, disk, path)?;
    }
    Ok(is_free)
}

//! Keeps repositories, installed packages and caches from a call that does not say what it will
//! change. They are too large to read or copy each time, so most of their files only get a second
//! name, which is enough against being removed or replaced.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, File, Metadata},
    io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use taskloom_protocol::Digest;
use tempfile::TempDir;

use super::{Backups, Note, copy};
use crate::{
    Content, FileChange,
    files::{Disk, escape},
    repository,
};

/// Lists what is kept, for as long as a call is under way.
const LIST: &str = "generated.json";

/// What changes when a file is written, and not when it gains a name.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Stamp(u64, u64, i64, i64);

impl Stamp {
    fn of(file: &Metadata) -> Self {
        Self(file.ino(), file.size(), file.mtime(), file.mtime_nsec())
    }
}

/// What a folder holds, by the names from there. That of a folder ends with `/`, and has no stamp.
type Tree = BTreeMap<String, Option<Stamp>>;

#[derive(Default)]
pub(super) struct Generated {
    folder: Option<TempDir>,
    /// By the name of each kept folder.
    trees: BTreeMap<String, Tree>,
    /// How many calls are under way.
    users: usize,
}

impl Drop for Generated {
    fn drop(&mut self) {
        self.folder.iter_mut().for_each(|folder| folder.disable_cleanup(self.users > 0));
    }
}

impl Backups {
    /// Keeps the folders `tops` for a call, and gives those that are within `budget`.
    pub(crate) fn spare_generated(
        &self,
        disk: &Disk,
        tops: &BTreeSet<String>,
        budget: u64,
    ) -> io::Result<BTreeSet<String>> {
        let Generated { folder, trees, users } = &mut *self.generated.lock();
        if folder.is_none() && !tops.is_empty() {
            *folder = Some(TempDir::new_in(self.make_folder()?)?);
        }
        if let Some(folder) = folder {
            // What has changed while another call is under way is for that call to record.
            if *users == 0 {
                trees.retain(|top, _| tops.contains(top));
            }
            let mut tops = Vec::from_iter(tops);
            tops.retain(|top| *users == 0 || !trees.contains_key(*top));
            tops.sort_by_key(|top| repository::holding(top).is_none());
            for top in tops {
                let known = trees.remove(top).unwrap_or_default();
                let tree = self.keep_tree(disk, top, &known, folder.path(), budget)?;
                trees.extend(tree.map(|tree| (top.clone(), tree)));
            }
            fs::write(folder.path().join(LIST), serde_json::to_vec(trees)?)?;
        }
        *users += 1;
        Ok(trees.keys().cloned().collect())
    }

    /// Notes for `undo` what those folders have lost. An error says what could not be kept.
    pub(crate) fn settle_generated(
        &self,
        disk: &Disk,
        tops: &BTreeSet<String>,
        budget: u64,
    ) -> io::Result<()> {
        let Generated { folder, trees, users } = &mut *self.generated.lock();
        *users -= 1;
        let Some(folder) = folder.as_ref().map(TempDir::path) else { return Ok(()) };
        let new = tops.iter().filter(|top| !trees.contains_key(*top));
        let new = Vec::from_iter(new.map(|top| tree_of(disk, top)));
        // One that has only moved goes back with the folder that it lies in.
        trees.retain(|top, tree| !new.contains(tree) || disk.path_of(top).exists());
        let noted = self.note_losses(disk, trees, folder);
        if *users == 0 {
            return fs::remove_file(folder.join(LIST)).and(noted);
        }
        for (top, known) in std::mem::take(trees) {
            trees.extend(self.keep_tree(disk, &top, &known, folder, budget)?.map(|it| (top, it)));
        }
        fs::write(folder.join(LIST), serde_json::to_vec(trees)?).and(noted)
    }

    /// Gives up the folders for a call that did not come to run.
    pub(crate) fn release_generated(&self) {
        self.generated.lock().users -= 1;
    }

    /// Notes the losses of the calls that were killed.
    pub(crate) fn recover_generated(&self, disk: &Disk) {
        for folder in fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            let list = folder.path().join(LIST);
            let trees = fs::read(&list).ok().and_then(|it| serde_json::from_slice(&it).ok());
            let Some(mut trees) = trees else { continue };
            let noted = self.note_losses(disk, &mut trees, &folder.path());
            if let Err(error) = noted.and(fs::remove_file(list)) {
                tracing::warn!("{error}");
            }
        }
    }

    /// Keeps in `folder` the files of `top` that are not `known`. None if they are past `budget`.
    fn keep_tree(
        &self,
        disk: &Disk,
        top: &str,
        known: &Tree,
        folder: &Path,
        budget: u64,
    ) -> io::Result<Option<Tree>> {
        let tree = tree_of(disk, top);
        let (mut to_copy, mut bytes) = (Vec::new(), 0);
        for (name, stamp) in tree.iter().filter(|(name, it)| known.get(*name) != Some(it)) {
            let Some(Stamp(_, size, ..)) = stamp else { continue };
            let name = format!("{top}/{name}");
            let (file, kept) = (disk.path_of(&name), kept_in(folder, &name));
            _ = fs::remove_file(&kept);
            if let Ok(target) = file.read_link() {
                std::os::unix::fs::symlink(target, kept)?;
            // Git writes some of its state in place.
            } else if repository::is_state(&name) || fs::hard_link(&file, &kept).is_err() {
                to_copy.push((file, kept));
                bytes += size;
            }
        }
        if !self.reserve(bytes, budget) {
            return Ok(None);
        }
        for (file, kept) in to_copy {
            // One that has gone, or that we may not read, is nothing that the call can replace.
            File::open(file).map_or(Ok(()), |file| copy(file, &kept))?;
        }
        Ok(Some(tree))
    }

    /// Notes each entry that is no longer as `trees` have it, and takes it out of them.
    fn note_losses(
        &self,
        disk: &Disk,
        trees: &mut BTreeMap<String, Tree>,
        folder: &Path,
    ) -> io::Result<()> {
        let held = |name: &str| disk.look(name).ok().and_then(|found| found.content);
        let spares = Disk::open(folder).map_err(io::Error::other)?;
        let (mut changes, mut outcome) = (Vec::new(), Ok(()));
        for (top, tree) in trees {
            let now = tree_of(disk, top);
            // Nothing else that is new gets in the way of what comes back.
            let new = now.iter().filter(|(name, it)| it.is_some() && !tree.contains_key(*name));
            let new = new.map(|(name, _)| format!("{top}/{name}"));
            for name in new.filter(|name| repository::is_state(name)) {
                changes.push(FileChange::guessed(name.clone(), None, held(&name)));
            }
            for (name, stamp) in tree.extract_if(.., |name, it| now.get(name) != Some(&*it)) {
                let name = format!("{top}/{name}");
                let Some(stamp) = stamp else {
                    changes.push(FileChange::of_folder(&name, true, false));
                    continue;
                };
                match self.take_spare(&spares, &name, stamp) {
                    Ok(before) => {
                        changes.push(FileChange::guessed(name.clone(), before, held(&name)))
                    }
                    Err(error) => outcome = Err(error),
                }
            }
        }
        changes.retain(|change| change.before != change.after);
        self.note(changes.into_iter().map(Note::Change)).and(outcome)
    }

    /// Keeps for good what the file `name` held when it had `stamp`.
    fn take_spare(&self, spares: &Disk, name: &str, stamp: Stamp) -> io::Result<Option<Content>> {
        let kept = kept_in(&spares.root, name);
        let lost = || io::Error::other(format!("no copy was kept of `{name}`"));
        let now = Stamp::of(&kept.symlink_metadata().map_err(|_| lost())?);
        // Git touches an object that it is given again.
        if now.0 == stamp.0 && now != stamp && repository::holding(name).is_none() {
            return Err(lost());
        }
        let content = spares.look(&spares.name_of(&kept).ok_or_else(lost)?)?.content;
        if let Some(file) = content.as_ref().filter(|it| it.link_target().is_none()) {
            fs::rename(kept, self.folder.join(file.digest().as_str()))?;
        }
        Ok(content)
    }
}

fn kept_in(folder: &Path, name: &str) -> PathBuf {
    folder.join(format!("of-{}", Digest::of(name)))
}

pub(super) fn tree_of(disk: &Disk, top: &str) -> Tree {
    let mut tree = Tree::new();
    let is_folder = disk.path_of(top).symlink_metadata().is_ok_and(|it| it.is_dir());
    let mut unvisited = Vec::from_iter(is_folder.then(String::new));
    while let Some(folder) = unvisited.pop() {
        let entries = fs::read_dir(disk.path_of(&format!("{top}/{folder}")));
        for entry in entries.into_iter().flatten().flatten() {
            let name = format!("{folder}{}", escape(&entry.file_name()));
            match entry.metadata() {
                Ok(_) if entry.file_name() == "__pycache__" => {}
                Ok(it) if it.is_dir() => unvisited.push(name + "/"),
                Ok(it) if it.is_file() || it.is_symlink() => {
                    tree.insert(name, Some(Stamp::of(&it)));
                }
                _ => {}
            }
        }
        tree.insert(folder, None);
    }
    tree
}

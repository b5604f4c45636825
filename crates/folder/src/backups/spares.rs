//! Copies of a whole folder, made ahead of a call that does not say which files it will change.
//! Those that it did not change go when the run stops.

use std::{
    collections::{BTreeMap, HashMap},
    fs, io,
    path::Path,
};

use taskloom_protocol::Digest;
use tempfile::TempDir;

use super::{Backups, Entry, Note, Pending, copy};
use crate::{Content, FileChange, changes, files::Disk};

/// The log that names the copied files.
const LIST: &str = "list";

#[derive(Default)]
pub(super) struct Spares {
    folder: Option<TempDir>,
    /// Each file's digest in the snapshot that it was last copied for, and what it really held.
    copied: HashMap<String, (Digest, Content)>,
    /// What each file held when it was first copied.
    first: BTreeMap<String, Content>,
    /// Whether a server has been called, which may write when it likes.
    expects_late_changes: bool,
    /// How many calls rely on the copies. Those of an interrupted call must stay.
    users: usize,
}

impl Drop for Spares {
    fn drop(&mut self) {
        self.folder.iter_mut().for_each(|folder| folder.disable_cleanup(self.users > 0));
    }
}

impl Backups {
    /// How many bytes it takes to copy those of these files that have no copy yet.
    pub(crate) fn cost_of_spares(&self, files: &[(&str, &Content)]) -> u64 {
        let spares = self.spares.lock();
        let new = files.iter().filter(|(name, content)| !spares.has(name, content));
        new.map(|(_, content)| content.size()).fold(0, u64::saturating_add)
    }

    /// Whether so many more bytes of copies would be within `budget`.
    pub(crate) fn has_room(&self, bytes: u64, budget: u64) -> bool {
        self.copied.load(std::sync::atomic::Ordering::Relaxed).saturating_add(bytes) <= budget
    }

    /// Copies these files in order, as far as `budget` allows, for the call that logs to `pending`.
    pub(crate) fn spare(
        &self,
        disk: &Disk,
        files: &[(&str, &Content)],
        budget: u64,
        pending: &Pending,
    ) -> io::Result<()> {
        let mut spares = self.spares.lock();
        let folder = match &spares.folder {
            Some(folder) => folder.path().to_owned(),
            None => spares.folder.insert(TempDir::new_in(self.make_folder()?)?).path().to_owned(),
        };
        let list = Pending::open(&folder.join(LIST))?;
        for &(name, seen) in files {
            if seen.link_target().is_some()
                || spares.has(name, seen)
                || !self.reserve(seen.size(), budget)
            {
                continue;
            }
            // One that has gone, or that we may not read, is nothing that the call can replace.
            let Some(content) = disk.look(name).ok().and_then(|it| it.content) else { continue };
            let Ok(file) = disk.open_file(name) else { continue };
            copy(file, &folder.join(content.digest().as_str()))?;
            list.add(&Entry::Touch { path: name.to_owned(), before: Some(content.clone()) })?;
            spares.first.entry(name.to_owned()).or_insert_with(|| content.clone());
            spares.copied.insert(name.to_owned(), (seen.digest().clone(), content));
        }
        pending.add(&Entry::TouchAll(folder.join(LIST)))?;
        spares.users += 1;
        Ok(())
    }

    /// Keeps the copy of a file that has changed since a snapshot had it as `seen`. Gives what the
    /// file really held, as a snapshot knows a large file only by its metadata.
    pub(crate) fn keep_spare(&self, name: &str, seen: Content) -> Content {
        let spares = self.spares.lock();
        let copied = spares.copied.get(name).filter(|(digest, _)| digest == seen.digest());
        let content = copied.map_or(seen, |(_, content)| content.clone());
        spares.keep(&content, &self.folder);
        content
    }

    /// Notes that a server has been called, which may change files after it has replied.
    pub fn expect_late_changes(&self) {
        self.spares.lock().expects_late_changes = true;
    }

    /// Once the servers have stopped, keeps for `undo` what has changed in `workdir` with no call
    /// under way, and names those files. `recorded` is what the run's calls changed.
    pub fn keep_late_changes(
        &self,
        workdir: &Path,
        recorded: impl FnOnce() -> Vec<FileChange>,
    ) -> io::Result<Vec<String>> {
        let spares = self.spares.lock();
        // The log of an interrupted call covers all that follows it.
        if !spares.expects_late_changes || spares.users > 0 {
            return Ok(Vec::new());
        }
        let (disk, recorded) = (Disk::open(workdir).map_err(io::Error::other)?, recorded());
        let recorded = changes::by_file(&recorded);
        let late = spares.first.iter().filter_map(|(name, first)| {
            let is_first = |it: &Option<Content>| changes::same_bytes(it.as_ref(), Some(first));
            let next = match recorded.get(name.as_str()) {
                Some(own) if own.iter().any(|it| is_first(&it.after)) => return None,
                Some(own) => own.first()?.before.clone(),
                None => disk.look(name).ok()?.content,
            };
            (!is_first(&next)).then(|| FileChange::guessed(name.clone(), Some(first.clone()), next))
        });
        let late = Vec::from_iter(late);
        late.iter().flat_map(|it| &it.before).for_each(|it| spares.keep(it, &self.folder));
        let names = late.iter().map(|change| change.path.clone()).collect();
        self.note(late.into_iter().map(Note::Change))?;
        Ok(names)
    }

    /// Notes that a call has kept all the copies that it needs.
    pub(crate) fn release_spares(&self) {
        self.spares.lock().users -= 1;
    }
}

impl Spares {
    /// Makes the copy of `content` last, in the run's folder of `backups`.
    fn keep(&self, content: &Content, backups: &Path) {
        if let Some(folder) = &self.folder {
            let [spare, kept] =
                [folder.path(), backups].map(|it| it.join(content.digest().as_str()));
            // If neither works, `undo` says that there is no copy.
            _ = fs::hard_link(&spare, &kept).or_else(|_| copy(fs::File::open(spare)?, &kept));
        }
    }

    fn has(&self, name: &str, content: &Content) -> bool {
        self.copied.get(name).is_some_and(|(digest, _)| digest == content.digest())
    }
}

//! Copies of a whole folder, made ahead of a call that does not say which files it will change.
//! Those that it did not change go when the run stops.

use std::{collections::HashMap, fs, io};

use taskloom_protocol::Digest;
use tempfile::TempDir;

use super::{Backups, Entry, Pending, copy};
use crate::{Content, files::Disk};

/// The log that names the copied files.
const LIST: &str = "list";

#[derive(Default)]
pub(super) struct Spares {
    folder: Option<TempDir>,
    /// Each file's digest in the snapshot that it was last copied for, and what it really held.
    copied: HashMap<String, (Digest, Content)>,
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
        if let Some(folder) = &spares.folder {
            let [spare, kept] =
                [folder.path(), &self.folder].map(|it| it.join(content.digest().as_str()));
            // If neither works, `undo` says that there is no copy.
            _ = fs::hard_link(&spare, &kept).or_else(|_| copy(fs::File::open(spare)?, &kept));
        }
        content
    }

    /// Notes that a call has kept all the copies that it needs.
    pub(crate) fn release_spares(&self) {
        self.spares.lock().users -= 1;
    }
}

impl Spares {
    fn has(&self, name: &str, content: &Content) -> bool {
        self.copied.get(name).is_some_and(|(digest, _)| digest == content.digest())
    }
}

//! The repositories that the commands of a run and of its reruns made, each as they left it.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    path::Path,
};

use taskloom_protocol::{Digest, RunId};

use super::{Backups, Pending, generated::tree_of, pending::lines_in};
use crate::files::Disk;

const FILE: &str = "repositories";

impl Backups {
    /// The same backups, of a rerun that goes back to `first`.
    #[must_use]
    pub fn after(mut self, home: &Path, first: Option<&RunId>) -> Self {
        self.first = first.map(|first| Self::of(home, first).into());
        self
    }

    /// The names of those that are still as a command left them.
    pub(crate) fn own_repositories(&self, disk: &Disk) -> BTreeSet<String> {
        let first = self.first.as_deref().unwrap_or(self);
        let left: BTreeMap<String, Digest> = lines_in(&first.folder.join(FILE)).collect();
        let is_as_left = |(name, state): &(String, Digest)| {
            disk.path_of(name).is_dir() && state_of(disk, name) == *state
        };
        left.into_iter().filter(is_as_left).map(|(name, _)| name).collect()
    }

    pub(crate) fn note_own_repositories(
        &self,
        disk: &Disk,
        names: BTreeSet<String>,
    ) -> io::Result<()> {
        let first = self.first.as_deref().unwrap_or(self);
        names.iter().try_for_each(|name| {
            Pending::open(&first.make_folder()?.join(FILE))?.add(&(name, state_of(disk, name)))
        })
    }
}

fn state_of(disk: &Disk, name: &str) -> Digest {
    let mut tree = tree_of(disk, name);
    // Any `git status` writes it.
    tree.remove("index");
    Digest::of_serialized(&tree)
}

//! A repository is read-only to commands, unless they made it in this run or one that it repeats,
//! and nobody else has changed it since.

use std::{
    mem,
    path::{Path, PathBuf},
};

use super::CommandView;

impl CommandView {
    /// Each `.git` that the command may change.
    pub fn own_repositories(&self) -> Vec<PathBuf> {
        self.repositories.iter().map(|name| self.workspace.folder.disk.path_of(name)).collect()
    }

    /// Finds those, and keeps what they hold.
    pub(super) fn open_repositories(&mut self) -> std::io::Result<()> {
        let Some(backups) = self.workspace.backups() else { return Ok(()) };
        let disk = &self.workspace.folder.disk;
        let own = backups.own_repositories(disk);
        if !own.is_empty() {
            let kept = backups.spare_generated(disk, &own, self.workspace.files.undo_bytes())?;
            self.repositories = &own & &kept;
            self.has_spares = true;
        }
        Ok(())
    }

    /// Notes a folder that is about to be made.
    pub(super) fn note_if_repository(&mut self, path: &Path) {
        if path.ends_with(".git") && path.symlink_metadata().is_err() {
            self.repositories.extend(self.workspace.folder.disk.name_of(path));
        }
    }

    /// Whatever is moved to `path` may be a person's.
    pub(super) fn disown_repositories(&mut self, path: &Path) {
        let disk = &self.workspace.folder.disk;
        self.repositories.retain(|name| !disk.path_of(name).starts_with(path));
    }

    /// Notes how the command has left them.
    pub(super) fn close_repositories(&mut self) {
        let mut own = mem::take(&mut self.repositories);
        let Some(backups) = self.workspace.backups() else { return };
        let disk = &self.workspace.folder.disk;
        own.retain(|name| disk.link_above(name).is_none());
        let budget = self.workspace.files.undo_bytes();
        let settled = self.has_spares.then(|| backups.settle_generated(disk, &own, budget));
        if let Err(error) = settled.unwrap_or(Ok(())).and(backups.note_own_repositories(disk, own))
        {
            tracing::warn!("a repository's changes could not be noted: {error}");
        }
    }
}

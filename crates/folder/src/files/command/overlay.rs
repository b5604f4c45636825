//! Shows a command of a rerun the folder as a clean run would have it. An earlier output is only
//! hidden until the command writes to its path, and an input that the earlier run changed or moved
//! is on disk again only while some command runs that has looked for it.

use std::{
    collections::{BTreeSet, HashSet},
    ffi::OsString,
    mem,
    path::Path,
};

use rustix::io::Errno;

use super::CommandView;
use crate::{
    Content, FileChange,
    files::{
        WRITE_LOCK,
        apply::Applied,
        disk::{folder_path, folders_above},
        folder::Kind,
    },
};

impl CommandView {
    /// The names that a listing of `folder` must leave out. What it must have is put there.
    pub fn hidden_in(&mut self, folder: &Path) -> HashSet<OsString> {
        let view = &self.workspace.folder;
        let is_overlaid = |name: &String| view.overlay.paths_under(name).next().is_some();
        let Some(name) = view.disk.name_of(folder).filter(is_overlaid) else { return [].into() };
        let entries = folder.read_dir().into_iter().flatten().flatten();
        let mut hidden: HashSet<_> = entries.map(|entry| entry.file_name()).collect();
        hidden.retain(|name| name.to_str().is_some());
        for (entry, _) in view.entries(&name) {
            if !hidden.remove(Path::new(&entry).file_name().unwrap_or_default()) {
                self.reveal(&entry);
            }
        }
        hidden
    }

    /// Fails if `path` is hidden, and else makes the disk show what the overlay does.
    pub(super) fn look(&mut self, path: &Path) -> Result<(), Errno> {
        let view = &self.workspace.folder;
        let name = view.disk.name_of(path).filter(|_| self.has_overlay());
        match name {
            Some(name) if view.kind(&name).is_none() => return Err(Errno::NOENT),
            Some(name) => self.reveal(&name),
            None => {}
        }
        Ok(())
    }

    /// Puts what the overlay shows at `name` on disk for now, unless that would replace a file that
    /// is not known to be an earlier output.
    pub(super) fn reveal(&mut self, name: &str) {
        let view = &self.workspace.folder;
        let Some(kind) = view.kind(name) else { return };
        let mut changes = Vec::new();
        if let Some(shown @ Some(_)) = view.overlay.get(name) {
            let mut revealed = self.workspace.shared.revealed.lock();
            let is_shown = |it: &FileChange| it.after == *shown;
            if revealed.changes.get(name).is_some_and(is_shown) {
                return;
            }
            let Ok(now) = view.disk.look(name).map(|found| found.content) else { return };
            let earlier = revealed.changes.get(name).filter(|it| it.after == now);
            if now == *shown || earlier.is_none() && !self.is_replaceable(name, now.as_ref()) {
                return;
            }
            let real = earlier.map_or(now.clone(), |it| it.before.clone());
            revealed.changes.insert(name.into(), FileChange::new(name, real, shown.clone()));
            changes.push(FileChange::new(name, now, shown.clone()));
        }
        let folders = folders_above(name).chain((kind == Kind::Folder).then_some(name));
        for folder in folders.filter(|it| !it.is_empty() && !view.disk.dir.exists(it)) {
            let change = FileChange::of_folder(&folder_path(folder), false, true);
            let revealed = &mut self.workspace.shared.revealed.lock().changes;
            revealed.insert(change.path.clone(), change.clone());
            changes.push(change);
        }
        changes.sort_by(|a, b| a.path.cmp(&b.path));
        self.apply(&changes);
    }

    /// Makes the disk hold for good what the overlay shows at `path`, which the command is about to
    /// change. Gives what the disk really held, if that was something else.
    pub(super) fn settle(&mut self, path: &str) -> Result<Option<Option<Content>>, Errno> {
        let revealed = self.workspace.shared.revealed.lock().changes.remove(path);
        let view = &self.workspace.folder;
        let now = view.disk.look(path).map_err(|_| Errno::ACCESS)?.content;
        let real = revealed.filter(|it| it.after == now).map(|it| it.before);
        let shown = view.overlay.get(path).cloned();
        let Some(shown) = shown.filter(|shown| *shown != now && !path.ends_with('/')) else {
            self.workspace.folder.overlay.remove(path);
            return Ok(real);
        };
        if let Some(held) = real.as_ref().unwrap_or(&now) {
            self.check_for_loss(path, held)?;
        }
        self.workspace.folder.overlay.remove(path);
        // What may be a person's own is left for the command to find.
        if real.is_none() && !self.is_replaceable(path, now.as_ref()) {
            return Ok(None);
        }
        self.apply(&[FileChange::new(path, now.clone(), shown)]);
        Ok(Some(real.unwrap_or(now)))
    }

    /// Settles all that is overlaid in a folder which is about to be moved or removed.
    pub(super) fn settle_folder(&mut self, name: &str) -> Result<(), Errno> {
        let view = &self.workspace.folder;
        let overlaid = Vec::from_iter(view.overlay.paths_under(name).map(str::to_owned));
        let folders = overlaid.iter().flat_map(|path| folders_above(path));
        let folders: BTreeSet<_> = folders.filter(|folder| folder.len() >= name.len()).collect();
        let (hidden, shown): (Vec<_>, Vec<_>) =
            folders.into_iter().partition(|it| view.kind(it).is_none());
        for folder in shown {
            self.reveal(folder);
            self.touch(folder_path(folder))?;
        }
        overlaid
            .iter()
            .filter(|path| !path.ends_with('/'))
            .try_for_each(|path| self.touch(path.clone()))?;
        for folder in hidden.into_iter().rev() {
            self.touch(folder_path(folder))?;
            // One that holds what is not ours stays, and the command meets it.
            _ = self.workspace.folder.disk.dir.remove_dir(folder);
        }
        Ok(())
    }

    /// Shows a folder of earlier outputs, which the command takes itself to have made.
    pub(super) fn unhide_folder(&mut self, name: &str) {
        let path = folder_path(name);
        self.workspace.folder.overlay.insert(path.clone(), Content::of_folder(true));
        self.note_made(path);
    }

    /// Once no command runs, puts back what the disk held in place of what was revealed.
    pub(super) fn put_back_revealed(&mut self) {
        let mut revealed = self.workspace.shared.revealed.lock();
        revealed.commands -= 1;
        if revealed.commands == 0 {
            let changes = mem::take(&mut revealed.changes).into_values();
            let reversals = Vec::from_iter(changes.map(FileChange::reversed));
            let _lock = WRITE_LOCK.lock();
            self.workspace.applier(None).apply(&reversals);
        }
    }

    fn is_replaceable(&self, path: &str, now: Option<&Content>) -> bool {
        let safeguard = self.workspace.safeguard.as_ref();
        now.is_none_or(|now| {
            safeguard
                .is_some_and(|it| it.guard.is_earlier_output(path, now) || it.is_agreed(path, now))
        })
    }

    fn apply(&mut self, changes: &[FileChange]) {
        if changes.is_empty() {
            return;
        }
        let lock = WRITE_LOCK.lock();
        let outcomes = self.workspace.applier(self.pending.as_ref()).apply(changes);
        drop(lock);
        for (change, outcome) in changes.iter().zip(outcomes) {
            if let Applied::Refused(reason) = outcome {
                let path = &change.path;
                self.note_gap(format!("`{path}` was as an earlier run left it: {reason}"));
            }
        }
    }
}

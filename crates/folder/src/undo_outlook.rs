//! What an undo has done with each file, or would do. Nothing here changes the folder.

use std::{collections::HashMap, path::Path};

use serde::Serialize;

use crate::{
    Backups, FileChange, FolderError,
    backups::Note,
    changes::{by_file, chain, is_done, same_bytes},
    files::Disk,
    sources::{Inputs, Sources},
};

/// Where one file stands with an [`undo`](crate::changes::undo) that is not forced.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum UndoOutlook {
    /// The run made it, and it would be deleted.
    WouldDelete,
    /// It would get back what it held before the run.
    WouldRestore,
    /// It has changed since, or may be a person's work.
    WouldLeave,
    /// It is as it was before the run, though no undo did that.
    AsBefore,
    /// An undo deleted it.
    Deleted,
    /// An undo put back what it held.
    Restored,
}

/// The outlook for each file that these changes touched, by path.
pub fn undo_outlook(
    workdir: &Path,
    (changes, sources): (&[FileChange], &Sources),
    backups: &Backups,
) -> Result<Vec<(String, UndoOutlook)>, FolderError> {
    let disk = Disk::open(workdir)?;
    let (mut changes, mut undone) = (changes.to_vec(), HashMap::new());
    for note in backups.notes() {
        match note {
            Note::Change(change) if change.before != change.after => changes.push(change),
            Note::Undone(reversal) => _ = undone.insert(reversal.path, reversal.before),
            _ => {}
        }
    }
    let files = by_file(&changes);
    let mut inputs = Inputs::new(&disk, files.keys().map(|path| (*path).to_owned()).collect());
    let mut outlook_of = |reversal: &FileChange| {
        let FileChange { path, before: going, after: coming, is_certain, .. } = reversal;
        if undone.get(path) == Some(going) {
            return if coming.is_some() { UndoOutlook::Restored } else { UndoOutlook::Deleted };
        }
        let Ok(now) = disk.look(path) else { return UndoOutlook::WouldLeave };
        let is_at_risk = going.as_ref().is_some_and(|going| {
            !is_certain || sources.get(path).is_some_and(|it| inputs.gone_from(going, it).is_some())
        });
        match now.content.as_ref() {
            now if is_done(reversal, now) => UndoOutlook::AsBefore,
            now if is_at_risk || !same_bytes(now, going.as_ref()) => UndoOutlook::WouldLeave,
            _ if coming.is_some() => UndoOutlook::WouldRestore,
            _ => UndoOutlook::WouldDelete,
        }
    };
    let files = files.iter().filter(|(path, _)| !path.ends_with('/'));
    let outlooks = files.filter_map(|(path, changes)| {
        let outlook = match chain(changes).map(FileChange::reversed) {
            Some(FileChange { before: None, after: None, .. }) => return None,
            Some(reversal) => outlook_of(&reversal),
            None => UndoOutlook::WouldLeave,
        };
        Some(((*path).to_owned(), outlook))
    });
    Ok(outlooks.collect())
}

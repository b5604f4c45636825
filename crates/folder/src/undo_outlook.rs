//! What an undo has done with each file, or would do. Nothing here changes the folder.

use std::{collections::BTreeMap, path::Path};

use serde::Serialize;

use crate::{
    Backups, FileChange, FolderError,
    backups::Note,
    files::{Applied, Applier, Disk},
    sources::Sources,
    undo::{Extent, Plan},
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
    let Plan { reversals, report, .. } =
        Plan::of(&disk, (changes, sources), backups, Extent::Certain);
    let left = report.files.into_keys().map(|path| (path, UndoOutlook::WouldLeave));
    let mut outlooks = BTreeMap::from_iter(left);
    for note in backups.notes() {
        if let Note::Undone(FileChange { path, after, .. }) = note {
            let done = if after.is_some() { UndoOutlook::Restored } else { UndoOutlook::Deleted };
            outlooks.insert(path, done);
        }
    }
    let applier = Applier { disk: &disk, backups: Some(backups), pending: None };
    for reversal in &reversals {
        let outlook = match applier.forecast(reversal, &reversals) {
            Applied::Already => UndoOutlook::AsBefore,
            Applied::Refused(_) => UndoOutlook::WouldLeave,
            Applied::Made if reversal.after.is_some() => UndoOutlook::WouldRestore,
            Applied::Made => UndoOutlook::WouldDelete,
        };
        outlooks.insert(reversal.path.clone(), outlook);
    }
    Ok(outlooks.into_iter().filter(|(path, _)| !path.ends_with('/')).collect())
}

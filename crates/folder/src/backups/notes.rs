//! What `undo` must know of a run besides its journal. A rerun takes no notice of these.

use std::{collections::HashSet, io};

use serde::{Deserialize, Serialize};

use super::{Backups, Pending, pending::lines_in};
use crate::FileChange;

const FILE: &str = "notes";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Note {
    /// A change in a program's own folder, to a name that is not UTF-8, or between a server's calls.
    Change(FileChange),
    /// A call set permissions. There are none `after` if the file has left that path.
    Mode {
        path: String,
        before: u32,
        after: Option<u32>,
        /// Whether it only happened while the call ran.
        #[serde(default)]
        is_guess: bool,
    },
    /// An `undo` has made this change.
    Undone(FileChange),
    /// An `undo` has set this path's permissions back.
    ModeUndone(String),
}

impl Backups {
    /// The run's changes that its journal lacks.
    pub fn side_changes(&self) -> Vec<FileChange> {
        let change = |note| if let Note::Change(change) = note { Some(change) } else { None };
        self.notes().filter_map(change).collect()
    }

    /// The files that an `undo` of the run has put back.
    pub fn undone_paths(&self) -> HashSet<String> {
        let path = |note| if let Note::Undone(change) = note { Some(change.path) } else { None };
        self.notes().filter_map(path).collect()
    }

    pub(crate) fn notes(&self) -> impl Iterator<Item = Note> + use<> {
        lines_in(&self.folder.join(FILE))
    }

    pub(crate) fn note(&self, notes: impl IntoIterator<Item = Note>) -> io::Result<()> {
        let mut notes = notes.into_iter().peekable();
        if notes.peek().is_none() {
            return Ok(());
        }
        let log = Pending::open(&self.make_folder()?.join(FILE))?;
        notes.try_for_each(|note| log.add(&note))
    }
}

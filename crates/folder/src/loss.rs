//! What a call may not destroy unless a person has agreed to that very loss.

use std::{fmt, io, sync::Arc};

use serde::{Deserialize, Serialize};
use taskloom_protocol::Digest;

use crate::{Backups, Content, FileChange};

/// Something that a call would cost a person, and that allowing its group does not cover.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Loss {
    /// What somebody saved in a file after a run wrote it.
    Edits {
        /// The file.
        path: String,
        /// What it holds.
        digest: Digest,
    },
    /// Those of a person's edits to a file that a revision of it cannot keep.
    SomeEdits {
        /// The file.
        path: String,
        /// What it holds.
        digest: Digest,
        /// Each of them, in a sentence.
        edits: Vec<String>,
    },
    /// A file that somebody has put among a run's outputs.
    Addition {
        /// The file.
        path: String,
        /// What it holds.
        digest: Digest,
    },
    /// A file that an earlier run moved to where another is to be moved now.
    Namesake {
        /// The file.
        path: String,
        /// What it holds.
        digest: Digest,
    },
    /// A file that has results which this run failed to get, or left out of its sample.
    Results {
        /// The file.
        path: String,
        /// What it holds.
        digest: Digest,
        /// How many tasks and items this run lacks.
        missing: usize,
    },
    /// The way back, since the copies for `undo` would pass their limit.
    Undo,
}

impl Loss {
    /// The loss of `content`, which a person saved at `path`.
    pub fn of_edits(path: &str, content: &Content) -> Self {
        Self::Edits { path: path.to_owned(), digest: content.digest().clone() }
    }

    /// The file, if it is about one.
    pub fn path(&self) -> Option<&str> {
        match self {
            Self::Edits { path, .. }
            | Self::SomeEdits { path, .. }
            | Self::Addition { path, .. }
            | Self::Namesake { path, .. }
            | Self::Results { path, .. } => Some(path),
            Self::Undo => None,
        }
    }

    fn is_of(&self, name: &str, content: &Content) -> bool {
        match self {
            Self::Edits { path, digest }
            | Self::SomeEdits { path, digest, .. }
            | Self::Addition { path, digest }
            | Self::Namesake { path, digest }
            | Self::Results { path, digest, .. } => path == name && digest == content.digest(),
            Self::Undo => false,
        }
    }
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Edits { path, .. } => {
                write!(f, "{path} was edited after a run wrote it. Those edits will be lost.")
            }
            Self::SomeEdits { path, edits, .. } => {
                write!(f, "This will be lost in {path}, and all else in it stays:")?;
                edits.iter().try_for_each(|edit| write!(f, "\n- {edit}"))
            }
            Self::Addition { path, .. } => {
                write!(
                    f,
                    "{path} was saved among a run's outputs, and is not one. It will be lost."
                )
            }
            Self::Namesake { path, .. } => write!(
                f,
                "An earlier run moved a file to {path}. It will be lost, as another takes its name."
            ),
            Self::Results { path, missing, .. } => write!(
                f,
                "{path} will be replaced by an incomplete result: this run lacks {missing} of its \
                 items or tasks, which failed or were not in the sample."
            ),
            Self::Undo => f.write_str(
                "There is too much to keep a copy of it all (see `undo_mb` under [files]). Some of \
                 what this run replaces or removes will be lost for good.",
            ),
        }
    }
}

/// Knows who wrote the folder's files. Its methods may block.
pub trait Guard: Send + Sync {
    /// What would be lost if `content` at `path` were replaced unread.
    fn loss_of(&self, path: &str, content: &Content) -> Option<Loss>;

    /// Whether `content` is a file that an earlier run only moved to `path`.
    fn was_moved_here(&self, path: &str, content: &Content) -> bool;

    /// Whether any run in this folder is known to have left `content` at `path`.
    fn is_output(&self, path: &str, content: &Content) -> bool;

    /// Whether a run that this one repeats is known to have left `content` at `path`.
    fn is_earlier_output(&self, path: &str, content: &Content) -> bool;
}

/// What keeps one call of a run from destroying anything.
#[derive(Clone)]
pub struct Safeguard {
    /// Where the run keeps what it replaces.
    pub backups: Arc<Backups>,
    /// Names the call among those of its run.
    pub call: String,
    /// Says what may not be replaced.
    pub guard: Arc<dyn Guard>,
    /// The losses that a person has agreed to.
    pub agreed: Vec<Loss>,
}

impl Safeguard {
    /// The loss that nobody has agreed to, if `content` at `path` were replaced unread.
    pub(crate) fn objection(&self, path: &str, content: &Content) -> Option<Loss> {
        if self.is_agreed(path, content) {
            return None;
        }
        // A rerun makes its earlier output again, from the edits that went into it.
        let carried = self.carried_edits(path, content);
        let carried = carried.filter(|_| {
            !self.guard.is_earlier_output(path, content) || self.backups.is_revision(content)
        });
        carried.or_else(|| self.guard.loss_of(path, content))
    }

    /// The loss of a person's edits that a run has carried into `content`, unless it is agreed to.
    pub(crate) fn carried_edits(&self, path: &str, content: &Content) -> Option<Loss> {
        let is_lost =
            !self.is_agreed(path, content) && self.backups.edits.contains(content.digest());
        is_lost.then(|| Loss::of_edits(path, content))
    }

    /// If `change` moves or revises a file that holds a person's edits, so does what comes of it.
    pub(crate) fn pass_on_edits(&self, change: &FileChange) -> io::Result<()> {
        let FileChange { path, before, after, .. } = change;
        let is_edited = |content: &Content| {
            content.size() > 0
                && (self.carried_edits(path, content).is_some()
                    || matches!(self.objection(path, content), Some(Loss::Edits { .. })))
        };
        if !before.as_ref().is_some_and(is_edited) {
            return Ok(());
        }
        let contents = before.iter().chain(after).filter(|content| content.size() > 0);
        self.backups.edits.add(contents.map(|content| content.digest().clone()))
    }

    pub(crate) fn is_agreed(&self, path: &str, content: &Content) -> bool {
        self.agreed.iter().any(|loss| loss.is_of(path, content))
    }

    /// Whether the run may go on without copies. One yes holds for all of its calls.
    pub(crate) fn may_lack_copies(&self) -> bool {
        let is_agreed = self.agreed.contains(&Loss::Undo);
        if is_agreed {
            self.backups.waive();
        }
        is_agreed || self.backups.is_waived()
    }
}

impl fmt::Debug for Safeguard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Safeguard").field("call", &self.call).finish_non_exhaustive()
    }
}

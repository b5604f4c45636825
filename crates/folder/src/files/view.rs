//! Which lines of a file a task has been shown, so that it cannot replace what it has not seen.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use taskloom_protocol::Digest;

/// The part of one version of a file that one call showed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileView {
    pub(crate) path: String,
    pub(crate) digest: Digest,
    /// Counted from 0. Empty if the call showed something else, such as a query's result.
    pub(crate) lines: Range<usize>,
    /// Whether nothing follows those lines.
    pub(crate) reaches_end: bool,
}

/// How much of one version of a file a task has been shown.
#[derive(Clone, Copy, PartialEq)]
pub enum Coverage {
    /// The task has not opened it.
    Unopened,
    /// Some of its lines, or none.
    Partial,
    /// All of its lines.
    Whole,
}

impl FileView {
    /// The file was opened, but none of its lines was shown.
    pub fn of_nothing(path: &str, digest: Digest) -> Self {
        Self { path: path.to_owned(), digest, lines: 0..0, reaches_end: false }
    }

    /// The task knows all of the file.
    pub fn of_all(path: &str, digest: Digest) -> Self {
        Self { reaches_end: true, ..Self::of_nothing(path, digest) }
    }
}

impl Coverage {
    /// How much `views` show together of the file `path` with this digest.
    pub fn of(views: &[FileView], path: &str, digest: &Digest) -> Self {
        let mut views: Vec<_> =
            views.iter().filter(|view| view.path == path && view.digest == *digest).collect();
        views.sort_by_key(|view| view.lines.start);
        let mut shown = 0;
        for view in &views {
            if view.lines.start > shown {
                break;
            }
            if view.reaches_end {
                return Self::Whole;
            }
            shown = shown.max(view.lines.end);
        }
        if views.is_empty() { Self::Unopened } else { Self::Partial }
    }
}

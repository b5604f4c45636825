//! Shows what tools changed, and takes it back without ever losing a later edit.

use std::{collections::BTreeMap, path::Path, time::Duration};

use serde::Serialize;
use similar::TextDiff;

pub use crate::files::recover;
use crate::{
    Content, FileChange, FolderError,
    files::{Disk, WRITE_LOCK},
};

/// The preview of a write that would leave its file as it is.
pub const NO_CHANGE: &str = "The file already holds this, so nothing would change.";

/// What [`undo`] did with one file.
#[derive(Clone, Debug, PartialEq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Undone {
    /// The file.
    pub path: String,
    /// Why it was left alone; none if it is as it was before the changes.
    pub refused: Option<String>,
}

/// A unified diff of each file's net change, or a sentence where the file is not text. A file that
/// something else changed in between is shown change by change, so that the other's work is not
/// put down to the tools.
pub fn diff(changes: &[FileChange]) -> String {
    net(changes).iter().filter(|change| !change.is_folder()).map(show).collect()
}

/// The changes by path, with each file's made into one unless something else came between them.
pub fn net(changes: &[FileChange]) -> Vec<FileChange> {
    let of_file = |changes: Vec<_>| match chain(&changes) {
        Some(change) => vec![change],
        None => changes.into_iter().cloned().collect(),
    };
    by_file(changes).into_values().flat_map(of_file).collect()
}

/// Puts each file back, unless something else has changed it. Undoing twice is harmless.
pub fn undo(workdir: &Path, changes: &[FileChange]) -> Result<Vec<Undone>, FolderError> {
    let disk = Disk::open(workdir)?;
    let _lock = WRITE_LOCK.lock();
    let mut outcomes = BTreeMap::new();
    let mut reversals = Vec::new();
    for (path, changes) in by_file(changes) {
        match chain(&changes) {
            Some(FileChange { before: None, after: None, .. }) => {}
            Some(FileChange { path, before, after }) => {
                reversals.push(FileChange { path, before: after, after: before });
            }
            None => {
                let reason = "something else changed it between two of the run's changes";
                outcomes.insert(path, Err(reason.to_owned()));
            }
        }
    }
    for reversal in in_workable_order(&reversals) {
        outcomes.insert(&reversal.path, revert(&disk, reversal));
    }
    let files = outcomes.into_iter().filter(|(path, _)| !path.ends_with('/'));
    Ok(files.map(|(path, outcome)| Undone { path: path.into(), refused: outcome.err() }).collect())
}

/// Orders changes that are sorted by path. Deletions go first, and from the inside out, since what
/// they remove may stand where something else is to be made.
pub(crate) fn in_workable_order(changes: &[FileChange]) -> impl Iterator<Item = &FileChange> {
    let deletions = changes.iter().rev().filter(|change| change.after.is_none());
    deletions.chain(changes.iter().filter(|change| change.after.is_some()))
}

fn show(FileChange { path, before, after }: &FileChange) -> String {
    let before = before.as_ref();
    let after = after.as_ref();
    let mode = match (before.is_some_and(Content::is_executable), after.map(Content::is_executable))
    {
        (false, Some(true)) => format!("Made executable: {path}\n"),
        (true, Some(false)) => format!("No longer executable: {path}\n"),
        _ => String::new(),
    };
    if same_bytes(before, after) {
        return mode;
    }
    let [old, new] = [before, after].map(|content| content.map_or(Some(""), Content::text));
    let (Some(old), Some(new)) = (old, new) else { return describe(path, before, after) + &mode };
    let old_name = before.map_or("/dev/null".to_owned(), |_| format!("a/{path}"));
    let new_name = after.map_or("/dev/null".to_owned(), |_| format!("b/{path}"));
    // Past the time limit the diff is still right, only not the shortest.
    let mut config = TextDiff::configure();
    let lines = config.timeout(Duration::from_secs(2)).diff_lines(old, new);
    format!("--- {old_name}\n+++ {new_name}\n{}{mode}", lines.unified_diff())
}

/// A sentence on a change whose lines cannot be shown.
fn describe(path: &str, before: Option<&Content>, after: Option<&Content>) -> String {
    let [old_size, new_size] = [before, after].map(|content| content.map_or(0, Content::size));
    let (verb, size) = match (before, after) {
        (None, _) => ("New file", format!("{new_size} bytes")),
        (_, None) => ("Deleted", format!("{old_size} bytes")),
        _ => ("Changed", format!("from {old_size} to {new_size} bytes")),
    };
    let not_kept = before.into_iter().chain(after).find(|content| content.bytes().is_none());
    format!("{verb} {path} ({size}; {})\n", not_kept.map_or("not UTF-8 text", why_not_kept))
}

pub(crate) fn why_not_kept(content: &Content) -> &'static str {
    if content.size() > Content::MAX_BYTES {
        "no copy was kept, as it is larger than 10 MB"
    } else {
        "no copy was kept, as it may hold secrets or was past the limit on copies"
    }
}

/// Whether both are absent or hold the same bytes. Version 1 of the journal has no executable bit,
/// and a person's `chmod` is no edit, so that bit is left out.
pub fn same_bytes(one: Option<&Content>, other: Option<&Content>) -> bool {
    one.map(Content::digest) == other.map(Content::digest)
}

pub(crate) fn by_file(changes: &[FileChange]) -> BTreeMap<&str, Vec<&FileChange>> {
    let mut files = BTreeMap::<_, Vec<_>>::new();
    for change in changes {
        files.entry(change.path.as_str()).or_default().push(change);
    }
    files
}

/// A file's changes as one, if they form one chain. Concurrent tasks may record their writes in
/// another order than they made them, so links are matched by content and not by position.
fn chain(changes: &[&FileChange]) -> Option<FileChange> {
    let first = changes.first()?;
    let mut starts: Vec<_> = changes.iter().map(|change| &change.before).collect();
    let mut ends = Vec::new();
    for after in changes.iter().map(|change| &change.after) {
        match starts.iter().position(|before| *before == after) {
            Some(link) => drop(starts.swap_remove(link)),
            None => ends.push(after),
        }
    }
    if starts.len() > 1 {
        // Two processes in one folder can both record the same step.
        starts.retain(|start| changes.iter().all(|change| change.after != **start));
        ends.retain(|end| changes.iter().all(|change| change.before != **end));
        starts.dedup();
        ends.dedup();
        if starts.is_empty() {
            return None;
        }
    }
    let (before, after) = match (starts.as_slice(), ends.as_slice()) {
        ([before], [after]) => (*before, *after),
        ([], []) => (&first.before, &first.before),
        _ => return None,
    };
    Some(FileChange { path: first.path.clone(), before: before.clone(), after: after.clone() })
}

fn revert(disk: &Disk, reversal: &FileChange) -> Result<(), String> {
    if !disk.is_direct(&reversal.path) {
        return Err("its path now leads somewhere else".into());
    }
    let now = disk.content(&reversal.path).map_err(|error| error.to_string())?;
    if is_done(reversal, now.as_ref()) {
        return Ok(());
    }
    if !same_bytes(now.as_ref(), reversal.before.as_ref()) {
        return Err("it has changed since the run".into());
    }
    make(disk, reversal, now.as_ref())
}

/// The executable bit that `change` sets, if it sets one.
fn new_executable_bit(FileChange { before, after, .. }: &FileChange) -> Option<bool> {
    let [before, after] = [before, after].map(|it| it.as_ref().map(Content::is_executable));
    after.filter(|_| before != after)
}

/// Whether a file that holds `now` is as `change` leaves it.
pub(crate) fn is_done(change: &FileChange, now: Option<&Content>) -> bool {
    let sets_only_the_bit = same_bytes(change.before.as_ref(), change.after.as_ref());
    let lacks_the_bit = new_executable_bit(change)
        .is_some_and(|bit| now.is_some_and(|now| now.is_executable() != bit));
    same_bytes(now, change.after.as_ref()) && !(sets_only_the_bit && lacks_the_bit)
}

/// Makes `change` to a file that holds `now`. Needs [`WRITE_LOCK`].
pub(crate) fn make(disk: &Disk, change: &FileChange, now: Option<&Content>) -> Result<(), String> {
    let made = match &change.after {
        None => disk.remove(&change.path),
        Some(after) => {
            let source = now.filter(|now| now.digest() == after.digest()).unwrap_or(after);
            let bytes = source.bytes().ok_or_else(|| why_not_kept(after))?;
            disk.replace(&change.path, bytes, new_executable_bit(change))
        }
    };
    made.map_err(|error| error.to_string())
}

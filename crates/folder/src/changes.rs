//! Shows what tools changed, file by file.

use std::{
    collections::{BTreeMap, HashMap},
    time::Duration,
};

use similar::TextDiff;

use crate::{Content, FileChange};
pub use crate::{
    files::recover,
    sources::Sources,
    undo::{Extent, Undone, undo},
    undo_outlook::{UndoOutlook, undo_outlook},
};

/// The preview of a write that would leave its file as it is.
pub const NO_CHANGE: &str = "The file already holds this, so nothing would change.";

/// A unified diff of each file's net change, or a sentence where the file is not text. A file that
/// something else changed in between is shown change by change, so that the other's work is not
/// put down to the tools.
pub fn diff(changes: &[FileChange]) -> String {
    let net = net(changes);
    let mut moved = HashMap::new();
    for (from, to) in moves(&net) {
        moved.insert(&from.path, String::new());
        moved.insert(&to.path, format!("Moved {} to {}\n", from.path, to.path));
    }
    let files = net.iter().filter(|change| !change.is_folder());
    files.map(|change| moved.remove(&change.path).unwrap_or_else(|| show(change))).collect()
}

/// The changes by path, with each file's made into one unless something else came between them.
pub fn net(changes: &[FileChange]) -> Vec<FileChange> {
    let of_file = |changes: Vec<_>| match chain(&changes) {
        Some(change) => vec![change],
        None => changes.into_iter().cloned().collect(),
    };
    by_file(changes).into_values().flat_map(of_file).collect()
}

/// The files that went from one path to another, each as its deletion and its creation.
pub(crate) fn moves(changes: &[FileChange]) -> impl Iterator<Item = (&FileChange, &FileChange)> {
    let mut deleted = HashMap::<_, Vec<_>>::new();
    for change in changes.iter().rev().filter(|it| it.after.is_none()) {
        let content = change.before.iter().filter(|it| it.size() > 0);
        content.for_each(|it| deleted.entry(it.digest()).or_default().push(change));
    }
    let created = changes.iter().filter(|change| change.before.is_none());
    created.filter_map(move |to| Some((deleted.get_mut(to.after.as_ref()?.digest())?.pop()?, to)))
}

fn show(FileChange { path, before, after, .. }: &FileChange) -> String {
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
    if let Some(target) = after.and_then(Content::link_target) {
        return format!("Linked {path} to {target}\n");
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
    let is_known = before.into_iter().chain(after).all(|content| content.bytes().is_some());
    let why = if is_known { "not UTF-8 text" } else { "too large or too secret to show" };
    format!("{verb} {path} ({size}; {why})\n")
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
pub(crate) fn chain(changes: &[&FileChange]) -> Option<FileChange> {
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
    // Of two records of one step, either may have the bytes.
    let fullest = |content: &Option<Content>| {
        let all = changes.iter().flat_map(|change| [&change.before, &change.after]).flatten();
        let full = all.filter(|it| Some(*it) == content.as_ref()).find(|it| it.bytes().is_some());
        full.or(content.as_ref()).cloned()
    };
    let is_certain = changes.iter().all(|change| change.is_certain);
    Some(FileChange { is_certain, ..FileChange::new(&first.path, fullest(before), fullest(after)) })
}

/// Whether a file that holds `now` is as `change` leaves it.
pub(crate) fn is_done(change: &FileChange, now: Option<&Content>) -> bool {
    let sets_only_the_bit = same_bytes(change.before.as_ref(), change.after.as_ref());
    let lacks_the_bit = change
        .new_executable_bit()
        .is_some_and(|bit| now.is_some_and(|now| now.is_executable() != bit));
    same_bytes(now, change.after.as_ref()) && !(sets_only_the_bit && lacks_the_bit)
}

//! Nobody can be asked before a program destroys a person's work, so that is put back afterwards.

use std::collections::HashSet;

use super::{WRITE_LOCK, Workspace, apply::Applied};
use crate::{Content, FileChange, Loss, Safeguard, Trace, changes};

impl Workspace {
    /// Puts back the edits and additions that the changes in `trace` destroyed: under their own names
    /// if those are free, and else beside the program's files.
    pub(super) fn rescue(&self, trace: &mut Trace) {
        let Some(safeguard) = &self.safeguard else { return };
        let moved: HashSet<_> =
            changes::moves(&trace.changes).map(|(from, _)| &from.path).collect();
        let mut lost = Vec::new();
        for change in trace.changes.iter().filter(|change| !change.is_folder()) {
            let FileChange { path, before: Some(before), after, .. } = change else { continue };
            if moved.contains(path) || has_all_lines(before, after.as_ref()) {
                // If this fails, they are kept for `undo` as any file's content is.
                _ = safeguard.pass_on_edits(change);
            } else if is_a_persons(safeguard, change) {
                lost.push(change.clone());
            }
        }
        // An earlier rescue gets its name back before a new one is named.
        lost.sort_by_key(|change| change.after.is_some());
        let _lock = WRITE_LOCK.lock();
        for FileChange { path, before, .. } in lost {
            let beside = (1..).map(|number: u64| format!("{path}.edited-{number}"));
            let mut names = [path.clone()].into_iter().chain(beside);
            let Some(name) = names.find(|name| !self.folder.disk.dir.exists(name)) else {
                continue;
            };
            _ = safeguard.backups.edits.add(before.iter().map(|it| it.digest().clone()));
            let outcome = self.applier(None).apply(&[FileChange::new(&name, None, before)]).pop();
            let fate = match outcome {
                Some(Applied::Refused(reason)) => format!("it could not be put back: {reason}"),
                _ if name == path => {
                    trace.changes.retain(|change| change.path != path);
                    "it is back".to_owned()
                }
                _ => format!("that version is now {name}"),
            };
            trace.notes.push(format!(
                "{path} held somebody's work, and changed while a program ran; {fate}"
            ));
        }
    }
}

fn is_a_persons(
    safeguard: &Safeguard,
    FileChange { path, before, after, .. }: &FileChange,
) -> bool {
    let kept = before.clone().map(|it| match safeguard.backups.find(&it) {
        Some(copy) => it.located_at(copy),
        None => it,
    });
    match kept.and_then(|content| safeguard.objection(path, &content)) {
        Some(Loss::Edits { .. }) => true,
        // One that is rewritten was most likely put there for that.
        Some(Loss::Addition { .. }) => after.is_none(),
        _ => false,
    }
}

fn has_all_lines(old: &Content, new: Option<&Content>) -> bool {
    old.text().zip(new.and_then(Content::text)).is_some_and(|(old, new)| {
        let lines: HashSet<_> = new.lines().collect();
        old.lines().all(|line| lines.contains(line))
    })
}

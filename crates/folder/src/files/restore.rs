//! Brings recorded changes back onto the disk, without the call that made them.

use std::collections::HashSet;

use taskloom_protocol::ToolError;

use super::{WRITE_LOCK, Workspace, apply::Applied};
use crate::{Content, FileChange, Loss, changes};

/// What must change for the disk to be as some recorded changes left it.
#[derive(Clone, Debug, Default)]
pub struct Restoration {
    /// From what the disk holds to what it should, sorted by path.
    changes: Vec<FileChange>,
    losses: Vec<Loss>,
}

impl Restoration {
    /// Works out the restoration of `recorded`, and writes nothing. It fails if some content is gone.
    pub fn plan(workspace: &Workspace, recorded: &[FileChange]) -> Result<Self, ToolError> {
        let mut plan = Self::default();
        let by_file = changes::by_file(recorded);
        for of_file in changes::net(recorded).chunk_by(|a, b| a.path == b.path) {
            let Some(last @ FileChange { path, after, .. }) = of_file.last() else { continue };
            let now = workspace.content_with_bytes(path)?;
            // A person may have been the one who deleted it, and has since thought better.
            if changes::is_done(last, now.as_ref()) || !last.is_certain && after.is_none() {
                continue;
            }
            let mut known = by_file.get(path.as_str()).into_iter().flatten();
            let is_now = |then: &Option<Content>| changes::same_bytes(then.as_ref(), now.as_ref());
            let is_known = known.any(|it| is_now(&it.before) || is_now(&it.after));
            let edited = now.as_ref().filter(|_| !is_known);
            plan.losses.extend(edited.map(|content| Loss::of_edits(path, content)));
            plan.changes.push(FileChange { before: now, ..last.clone() });
        }
        let given_up = plan.changes.iter().filter_map(|change| change.before.as_ref());
        let given_up: HashSet<_> = given_up.map(Content::digest).collect();
        let is_gone = |content: &Content| {
            content.bytes().is_none()
                && !given_up.contains(content.digest())
                && workspace.backups().and_then(|backups| backups.find(content)).is_none()
        };
        match plan.changes.iter().find(|change| change.after.as_ref().is_some_and(is_gone)) {
            Some(change) => Err(cannot_restore(&change.path, "no copy of it is left").into()),
            None => Ok(plan),
        }
    }

    /// Whether the disk is as it should be.
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty()
    }

    /// The files that it would replace, though the recorded changes neither found nor left them so.
    pub fn losses(&self) -> &[Loss] {
        &self.losses
    }

    /// What would happen, for the person who approves it.
    pub fn preview(&self) -> String {
        let folders = self.changes.iter().filter(|change| change.is_folder()).map(|change| {
            let verb = if change.after.is_some() { "Creates" } else { "Deletes" };
            format!("{verb} {}\n", change.path)
        });
        folders.chain([changes::diff(&self.changes)]).collect()
    }

    /// Carries it out, as [`Workspace::apply`] does.
    pub fn apply(self, workspace: &mut Workspace) -> Result<(), ToolError> {
        workspace.apply(self.changes)
    }
}

fn cannot_restore(path: &str, reason: &str) -> String {
    format!("cannot put `{path}` back: {reason}")
}

impl Workspace {
    /// Makes each of these changes, sorted by path, whose file holds what the change starts from.
    /// The trace gets those that were made, and the error names the first that was not.
    pub fn apply(&mut self, mut changes: Vec<FileChange>) -> Result<(), ToolError> {
        let _lock = WRITE_LOCK.lock();
        let pending = self.pending()?;
        let outcomes = self.applier(pending.as_ref()).apply(&changes);
        self.add_bytes(&mut changes);
        let mut result = Ok(());
        for (change, outcome) in changes.iter().zip(outcomes) {
            match outcome {
                Applied::Made => {
                    self.shared.note(change);
                    self.trace.changes.push(change.clone());
                }
                Applied::Refused(reason) if result.is_ok() && !change.is_folder() => {
                    result = Err(cannot_restore(&change.path, &reason).into());
                }
                _ => {}
            }
        }
        result
    }

    /// What the path of a [`FileChange`] holds, without the bytes.
    pub fn content(&self, path: &str) -> Result<Option<Content>, ToolError> {
        let content = self.folder.content(path);
        Ok(content.map_err(|error| format!("cannot read `{path}`: {error}"))?)
    }

    /// What the disk holds there, with the bytes that the journal may have.
    pub(crate) fn content_with_bytes(&self, path: &str) -> Result<Option<Content>, ToolError> {
        let found = self.folder.disk.read(path);
        let found = found.map_err(|error| format!("cannot read `{path}`: {error}"))?;
        Ok(found.content.map(|content| self.files.safe_to_keep(path, content)))
    }
}

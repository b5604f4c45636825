//! Brings recorded changes back onto the disk, without the call that made them.

use taskloom_protocol::ToolError;

use super::{WRITE_LOCK, Workspace};
use crate::{Content, FileChange, changes};

/// What must change for the disk to be as some recorded changes left it.
#[derive(Clone, Debug, Default)]
pub struct Restoration {
    /// From what the disk holds to what it should, sorted by path.
    changes: Vec<FileChange>,
    edited: Vec<String>,
}

impl Restoration {
    /// Whether the disk is as it should be.
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty()
    }

    /// What would happen to the disk.
    pub fn changes(&self) -> &[FileChange] {
        &self.changes
    }

    /// The files that hold something that the recorded changes neither found nor left: most likely
    /// a person's work, which the restoration would replace.
    pub fn edited(&self) -> &[String] {
        &self.edited
    }

    /// What would happen, for the person who approves it.
    pub fn preview(&self) -> String {
        let edited = self.edited.iter().map(|path| format!("# replaces later edits to {path}\n"));
        let folders = self.changes.iter().filter(|change| change.is_folder()).map(|change| {
            let verb = if change.after.is_some() { "Created" } else { "Deleted" };
            format!("{verb} {}\n", change.path)
        });
        edited.chain(folders).chain([changes::diff(&self.changes)]).collect()
    }

    /// Compares the disk with what the `recorded` changes left. Nothing is written.
    pub fn plan(workspace: &Workspace, recorded: &[FileChange]) -> Result<Self, ToolError> {
        let mut plan = Self::default();
        let by_file = changes::by_file(recorded);
        for of_file in changes::net(recorded).chunk_by(|a, b| a.path == b.path) {
            let Some(last @ FileChange { path, after, .. }) = of_file.last() else { continue };
            let now = workspace.content(path)?;
            if changes::is_done(last, now.as_ref()) {
                continue;
            }
            if !workspace.folder.disk.is_direct(path) {
                return Err(cannot_restore(path, "its path now leads somewhere else"));
            }
            if let Some(lost) = after.as_ref().filter(|content| content.bytes().is_none()) {
                return Err(cannot_restore(path, changes::why_not_kept(lost)));
            }
            let mut known = by_file.get(path.as_str()).into_iter().flatten();
            let is_now = |then: &Option<Content>| changes::same_bytes(then.as_ref(), now.as_ref());
            if now.is_some() && !known.any(|it| is_now(&it.before) || is_now(&it.after)) {
                plan.edited.push(path.clone());
            }
            plan.changes.push(FileChange { path: path.clone(), before: now, after: after.clone() });
        }
        Ok(plan)
    }

    /// Makes the changes, unless one of the files has changed since they were planned.
    pub fn apply(self, workspace: &mut Workspace) -> Result<(), ToolError> {
        let _lock = WRITE_LOCK.lock();
        let mut tracker = workspace.shared.tracker.lock();
        for FileChange { path, before, .. } in self.changes.iter().filter(|it| !it.is_folder()) {
            if workspace.content(path)? != *before || !workspace.folder.disk.is_direct(path) {
                return Err(cannot_restore(path, "it has changed in the meantime"));
            }
        }
        for change in changes::in_workable_order(&self.changes) {
            changes::make(&workspace.folder.disk, change, change.before.as_ref())
                .map_err(|reason| cannot_restore(&change.path, &reason))?;
            tracker.exempt(change);
            workspace.trace.changes.push(change.clone());
        }
        Ok(())
    }
}

fn cannot_restore(path: &str, reason: &str) -> ToolError {
    format!("cannot put `{path}` back: {reason}").into()
}

impl Workspace {
    /// What the path of a [`FileChange`] holds, in a form that may be stored.
    pub fn content(&self, path: &str) -> Result<Option<Content>, ToolError> {
        let content = self.folder.content(path);
        let content = content.map_err(|error| format!("cannot read `{path}`: {error}"))?;
        Ok(content.map(|content| self.files.safe_to_keep(path, content)))
    }
}

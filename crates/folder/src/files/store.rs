//! How a file tool's new content reaches the disk and the trace.

use std::io;

use taskloom_protocol::ToolError;

use super::{Files, Workspace, disk::folder_path};
use crate::{Content, FileChange, changes};

impl Workspace {
    /// Gives a [`writable`](Self::writable) file these bytes, and notes the change. The disk is
    /// left alone if it holds them already. Needs [`WRITE_LOCK`](super::WRITE_LOCK).
    pub fn write(&mut self, name: &str, bytes: &[u8]) -> Result<(), ToolError> {
        self.go_on()?;
        let mut tracker = self.shared.tracker.lock();
        let change = self.change_to(name, bytes)?;
        let filled = self.folder.disk.empty_folder_above(name).map(folder_path);
        if change.before != change.after && !self.is_rehearsal {
            let written = self.folder.disk.replace(name, bytes, None);
            written.map_err(|error| cannot_write(name, &error))?;
            tracker.exempt(&change);
        }
        self.trace.changes.push(change);
        self.trace.changes.extend(filled.map(|path| FileChange::of_folder(&path, true, true)));
        Ok(())
    }

    /// What [`write`](Self::write) would do to the disk, as a diff. It is empty if that is nothing.
    pub fn preview_write(&self, name: &str, bytes: &[u8]) -> Result<String, ToolError> {
        let diff = changes::diff(&[self.change_to(name, bytes)?]);
        Ok(if diff.is_empty() { changes::NO_CHANGE.into() } else { diff })
    }

    fn change_to(&self, name: &str, bytes: &[u8]) -> Result<FileChange, ToolError> {
        let before = self.folder.disk.content(name).map_err(|error| cannot_write(name, &error))?;
        let executable = before.as_ref().is_some_and(Content::is_executable);
        let after = Content::new(bytes).executable(executable);
        Ok(FileChange {
            path: name.to_owned(),
            before: before.map(|content| self.files.safe_to_keep(name, content)),
            after: Some(self.files.safe_to_keep(name, after)),
        })
    }
}

fn cannot_write(name: &str, error: &io::Error) -> String {
    format!("cannot write `{name}`: {error}.")
}

impl Files {
    /// The content of the file `name`, without its bytes if they may be secret.
    pub(super) fn safe_to_keep(&self, name: &str, content: Content) -> Content {
        let Some(bytes) = content.bytes() else { return content };
        let holds_key = || {
            !self.surroundings.secrets.is_empty()
                && !self.surroundings.secrets_in(&String::from_utf8_lossy(bytes)).is_empty()
        };
        let is_off_limits = self.off_limits().matched_path_or_any_parents(name, false).is_ignore();
        if is_off_limits || holds_key() { content.without_bytes() } else { content }
    }
}

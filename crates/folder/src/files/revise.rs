//! Bringing an output up to date around what a person has added to it.

use taskloom_protocol::{Digest, ToolError};

use super::{Folder, Workspace};
use crate::{Backups, Content, Loss};

impl Workspace {
    /// What the disk holds at `name`, whatever a rerun shows there.
    pub fn on_disk(&self, name: &str) -> Result<Option<Vec<u8>>, ToolError> {
        let disk = Folder::open(&self.folder.root)?;
        let bytes = disk.read(name, self.max_file_bytes());
        Ok(bytes.map_err(|error| format!("cannot read `{name}`: {error}."))?)
    }

    /// Whether `bytes` at `name` are a run's output with a person's edits in it.
    pub fn holds_edits(&self, name: &str, bytes: &[u8]) -> bool {
        let content = Content::new(bytes);
        self.safeguard.as_ref().is_some_and(|safeguard| {
            safeguard.carried_edits(name, &content).is_some()
                || matches!(safeguard.objection(name, &content), Some(Loss::Edits { .. }))
        })
    }

    /// Whether no run that is known here wrote `bytes` at `name`, as in a copy of a folder.
    pub fn is_from_elsewhere(&self, name: &str, bytes: &[u8]) -> bool {
        self.safeguard.as_ref().is_some_and(|it| !it.guard.is_output(name, &Content::new(bytes)))
    }

    /// As [`Self::write`], where `bytes` keep all of a person's work in `before` but what is `lost`.
    pub fn revise(
        &mut self,
        name: &str,
        before: &[u8],
        bytes: &[u8],
        lost: &[String],
    ) -> Result<(), ToolError> {
        let [before, after] = [before, bytes].map(Content::new);
        let safeguard = self.safeguard.clone();
        if !lost.is_empty() && safeguard.as_ref().is_some_and(|it| !it.is_agreed(name, &before)) {
            let loss = Loss::SomeEdits {
                path: name.into(),
                digest: before.digest().clone(),
                edits: lost.to_vec(),
            };
            self.trace.losses.push(loss.clone());
            if !self.is_rehearsal {
                return Err(format!("`{name}` was not written. {loss}").into());
            }
        }
        if let Some(safeguard) = safeguard.filter(|_| !self.is_rehearsal) {
            safeguard.backups.edits.add([after.digest().clone(), revision_mark(&after)])?;
        }
        self.write(name, bytes, Some(before.digest()))
    }
}

impl Backups {
    /// Whether a run wrote `content` around a person's work, so that no rerun can make it again.
    pub fn is_revision(&self, content: &Content) -> bool {
        self.edits.contains(&revision_mark(content))
    }
}

fn revision_mark(content: &Content) -> Digest {
    Digest::of(format!("revision {}", content.digest()))
}

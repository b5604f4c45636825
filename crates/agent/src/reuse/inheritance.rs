//! What earlier runs did to the working folder, as a rerun finds it. The rerun must not take their
//! outputs for its inputs, so it needs to know what each file held before any of them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use taskloom_folder::{Content, FileChange, Overlay, changes};
use taskloom_tool::{ToolError, Toolbox};

/// The files that earlier runs wrote, by path. It is part of the journal's format.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Inheritance(pub(super) BTreeMap<String, InheritedFile>);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct InheritedFile {
    /// What a clean run would find there.
    pub input: Option<Content>,
    /// What the earlier runs left there, without its bytes.
    pub left: Option<Content>,
    /// What a run before those had left there, which `undo` brings back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replaced: Option<Content>,
    /// What the rerun found there, without its bytes.
    pub found: Option<Content>,
}

impl Inheritance {
    /// What a run that began with this, and then made `changes`, leaves to a rerun in the folder of
    /// `toolbox` as it is now.
    pub async fn after(
        mut self,
        changes: &[FileChange],
        toolbox: &Toolbox,
    ) -> Result<Self, ToolError> {
        for of_file in changes::net(changes).chunk_by(|a, b| a.path == b.path) {
            // If somebody else came between two changes, the file is theirs from there on.
            let FileChange { path, before, after } = of_file[0].clone();
            let known = self.0.remove(&path);
            let ours = known.as_ref().filter(|it| it.holds_what_was_left());
            let replaced = ours.and_then(|it| it.left.clone());
            let input = match known {
                Some(known) if known.found == before || known.input.is_none() => known.input,
                _ => before,
            };
            let left = after.as_ref().map(Content::without_bytes);
            self.0.insert(path, InheritedFile { input, replaced, found: left.clone(), left });
        }

        let mut files = BTreeMap::new();
        for (path, mut file) in self.0 {
            // One at a time, since each may be large.
            let now =
                toolbox.contents(&Overlay::default(), vec![path.clone()]).await?.pop().flatten();
            file.found = now.as_ref().map(Content::without_bytes);
            if file.found.is_some() && file.found == file.replaced {
                file.left.clone_from(&file.found);
            }
            if !file.holds_what_was_left() {
                if now.is_none() || now == file.input {
                    continue;
                }
                // An edit to a file that was there before any run is a change to the inputs.
                file.input = file.input.and(now);
            }
            files.insert(path, file);
        }
        Ok(Self(files))
    }

    /// The folder as a clean run would find it.
    pub fn overlay(&self) -> Overlay {
        let hidden = self.0.iter().filter(|(path, file)| file.differs_from(path, &file.input));
        hidden.map(|(path, file)| (path.clone(), file.input.clone())).collect()
    }

    /// Whether earlier runs wrote nothing that is still there.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl InheritedFile {
    /// Whether showing `content` here takes an overlay. A folder always does, since it would
    /// otherwise vanish with its hidden files.
    pub(super) fn differs_from(&self, path: &str, content: &Option<Content>) -> bool {
        path.ends_with('/') || self.found != *content
    }

    fn holds_what_was_left(&self) -> bool {
        changes::same_bytes(self.found.as_ref(), self.left.as_ref())
    }
}

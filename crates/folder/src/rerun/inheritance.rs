//! What earlier runs did to the working folder, as a rerun finds it: what each file held before any
//! of them, and what they left there.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    path::Path,
};

use serde::{Deserialize, Serialize};
use taskloom_protocol::ToolError;

use crate::{
    Backups, Content, FileChange, Overlay, Workspace, changes,
    files::folders_above,
    sources::{Inputs, Sources},
};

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
    /// Whether `left` is known to be a run's work. If not, the file is never replaced or removed.
    #[serde(default, rename = "certain")]
    pub is_certain: bool,
    /// Whether `left` may be a copy or an archive of a file that has gone. If so, it is not removed.
    #[serde(default, rename = "last_copy", skip_serializing_if = "std::ops::Not::not")]
    pub is_last_copy: bool,
}

impl Inheritance {
    /// What a run that began with this, and then made `changes`, leaves to a rerun in the folder of
    /// `workspace` as it is now.
    pub fn after(
        mut self,
        changes: &[FileChange],
        workspace: &Workspace,
    ) -> Result<Self, ToolError> {
        for of_file in changes::net(changes).chunk_by(|a, b| a.path == b.path) {
            // If somebody else came between two changes, the file is theirs from there on.
            let FileChange { path, before, after, is_certain } = of_file[0].clone();
            let known = self.0.remove(&path);
            let ours = known.as_ref().filter(|it| it.is_certain && it.holds_what_was_left());
            let replaced = ours.and_then(|it| it.left.clone());
            let input = match known {
                Some(known) if known.found == before || known.input.is_none() => known.input,
                _ => before,
            };
            let left = after.as_ref().map(Content::without_bytes);
            let (found, is_last_copy) = (left.clone(), false);
            let file = InheritedFile { input, replaced, found, left, is_certain, is_last_copy };
            self.0.insert(path, file);
        }

        // What is off limits now stays as it is, and so does an input that was moved there.
        let denied = self.0.extract_if(.., |path, _| workspace.files.is_off_limits(path));
        let denied: HashSet<_> =
            denied.filter_map(|(_, it)| Some(it.left?.digest().clone())).collect();
        self.0.retain(|_, file| {
            !file.input.as_ref().is_some_and(|it| it.size() > 0 && denied.contains(it.digest()))
        });

        let mut files = BTreeMap::new();
        for (path, mut file) in self.0 {
            file.found = workspace.content(&path)?;
            if file.found.is_some() && file.found == file.replaced {
                file.left.clone_from(&file.found);
                file.is_certain = true;
            }
            if !file.holds_what_was_left() {
                if file.found.is_none() || file.found == file.input {
                    continue;
                }
                // An edit to a file that was there before any run is a change to the inputs.
                if file.input.is_some() {
                    file.input = workspace.content_with_bytes(&path)?;
                }
            }
            files.insert(path, file);
        }
        let inheritance = Self(files);
        // An input that has no place to go back to cannot be shown, so all that came of it must stay.
        let is_homeless = inheritance.0.iter().any(|(path, it)| inheritance.is_taken(path, it));
        Ok(if is_homeless { Self::default() } else { inheritance })
    }

    /// The same for a rerun in another folder, which may be a copy. It is shown no input that it lacks.
    #[must_use]
    pub fn without_absent_inputs(mut self) -> Self {
        let found = self.0.values().filter_map(|file| Some(file.found.as_ref()?.digest().clone()));
        let found: HashSet<_> = found.collect();
        let is_here = |input: &Content| input.size() > 0 && found.contains(input.digest());
        self.0.retain(|_, file| file.input.as_ref().is_none_or(is_here));
        self
    }

    /// Notes the outputs that may be all that is left of a file which has gone since.
    pub fn note_last_copies(&mut self, sources: &Sources, workspace: &Workspace) {
        let mut inputs = Inputs::new(&workspace.folder.disk, self.0.keys().cloned().collect());
        for (path, file) in &mut self.0 {
            if let Some((left, sources)) = file.left.as_ref().zip(sources.get(path)) {
                file.is_last_copy = inputs.gone_from(left, sources).is_some();
            }
        }
    }

    /// Whether the place of the input at `path` is taken: by a new file of its name after the run
    /// moved it or used it up, as in an inbox, or by a link where its folder was.
    fn is_taken(&self, path: &str, file: &InheritedFile) -> bool {
        let is_link = |folder: &str| {
            let found = self.0.get(folder).and_then(|file| file.found.as_ref());
            found.is_some_and(|found| found.link_target().is_some())
        };
        let has_successor = file.left.is_none() && file.found.is_some();
        let mut above = folders_above(path.trim_end_matches('/'));
        file.input.is_some() && (has_successor || above.any(is_link))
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

    /// Gives each of the inputs and `others` that lacks its bytes the place where they are: the file
    /// in `workdir` that it was moved to, or a backup.
    pub(super) fn locate<'a>(
        &'a mut self,
        others: impl Iterator<Item = &'a mut Content>,
        workdir: &Path,
        backups: &Backups,
    ) {
        let found = self.0.iter().filter_map(|(path, file)| Some((file.found.as_ref()?, path)));
        let on_disk: HashMap<_, _> =
            found.map(|(it, path)| (it.digest().clone(), path.clone())).collect();
        let inputs = self.0.values_mut().filter_map(|file| file.input.as_mut());
        for content in inputs.chain(others).filter(|content| content.bytes().is_none()) {
            let in_folder = on_disk.get(content.digest()).map(|path| workdir.join(path));
            if let Some(file) = in_folder.or_else(|| backups.find(content)) {
                *content = content.clone().located_at(file);
            }
        }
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

//! The working folder as a run is to see it. A rerun sees the inputs and its own writes so far,
//! though the disk holds what the earlier run left at its end.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    path::Path,
};

use parking_lot::{Mutex, MutexGuard};
use taskloom_protocol::{FileWrite, RunState, TaskId, ToolError};

use super::Inheritance;
use crate::{Backups, Content, FileChange, Overlay, Workspace, changes};

/// Follows the writes in a run's state.
#[derive(Default)]
pub struct FileLedger {
    inherited: Inheritance,
    /// Whatever earlier runs wrote, by its version.
    contents: HashMap<String, Content>,
    view: Mutex<View>,
}

#[derive(Default)]
struct View {
    /// How many of the run's writes have been taken in.
    position: usize,
    overlay: Overlay,
    /// What each file that this run has not really written should hold by now.
    expected: BTreeMap<String, Option<Content>>,
    /// What each file that it has really written held before any run.
    written: HashMap<String, Option<Content>>,
    /// The versions that it has really written.
    versions: HashSet<String>,
    /// The files whose writes it has reused.
    reused: HashSet<String>,
    has_new_content: bool,
}

/// Where the disk differs from what a clean run would have left, each as the change that mends it.
#[derive(Default)]
pub struct Leftovers {
    /// The files that somebody has saved since a run wrote them.
    pub edited: Vec<FileChange>,
    /// Those that changed while a program ran, and may be a person's.
    pub doubtful: Vec<FileChange>,
    /// Those that may be all that is left of a file which has gone.
    pub last_copies: Vec<FileChange>,
    /// Those that are as an earlier run is known to have left them.
    pub stale: Vec<FileChange>,
}

impl FileLedger {
    /// The ledger of a run in `workdir` that found `inherited`, and may reuse writes of these
    /// `contents`.
    pub fn new(
        mut inherited: Inheritance,
        mut contents: HashMap<String, Content>,
        workdir: &Path,
        backups: &Backups,
    ) -> Self {
        inherited.locate(contents.values_mut(), workdir, backups);
        let expected = inherited.0.iter().map(|(path, file)| (path.clone(), file.input.clone()));
        let view =
            View { overlay: inherited.overlay(), expected: expected.collect(), ..View::default() };
        Self { inherited, contents, view: view.into() }
    }

    /// The files that the run sees otherwise than they are on disk.
    pub fn overlay(&self, state: &RunState) -> Overlay {
        self.view(state).overlay.clone()
    }

    /// The folder without anything that a run wrote.
    pub fn inputs_overlay(&self, state: &RunState) -> Overlay {
        let view = self.view(state);
        let inherited = self.inherited.0.iter().map(|(path, file)| (path, &file.input));
        let files = view.written.iter().chain(inherited);
        files.map(|(path, content)| (path.clone(), content.clone())).collect()
    }

    /// The folder without the reused writes of the tasks that may as well run after `task`. None if
    /// that is no other view.
    pub fn upstream_overlay(&self, state: &RunState, task: &TaskId) -> Option<Overlay> {
        let view = self.view(state);
        let mut overlay = self.inherited.overlay();
        view.written.keys().for_each(|path| overlay.remove(path));
        for write in state.writes_upstream_of(task) {
            if !view.written.contains_key(&write.path) {
                overlay.insert(write.path.clone(), self.content(&write.after));
            }
        }
        (overlay != view.overlay).then_some(overlay)
    }

    /// Whether earlier runs wrote anything that is still there.
    pub fn has_inherited(&self) -> bool {
        !self.inherited.is_empty()
    }

    /// Whether an earlier run is known to have left `content` at `path`.
    pub fn is_earlier_output(&self, path: &str, content: &Content) -> bool {
        let file = self.inherited.0.get(path).filter(|file| file.is_certain);
        file.is_some_and(|file| changes::same_bytes(file.left.as_ref(), Some(content)))
    }

    /// Whether `content` is something other than what the earlier runs left at a `path` of theirs.
    pub fn is_edited(&self, path: &str, content: &Content) -> bool {
        let file = self.inherited.0.get(path);
        file.is_some_and(|file| !changes::same_bytes(file.left.as_ref(), Some(content)))
    }

    /// If the run has really written `path`, whether `content` is among what it wrote.
    pub fn has_written(&self, state: &RunState, path: &str, content: &Content) -> Option<bool> {
        let view = self.view(state);
        view.written.contains_key(path).then(|| view.versions.contains(content.digest().as_str()))
    }

    /// Whether the run has written this file, or reused a write of it.
    pub fn has_made(&self, state: &RunState, path: &str) -> bool {
        let view = self.view(state);
        view.written.contains_key(path) || view.reused.contains(path)
    }

    /// Whether the run has reused a write of this file.
    pub fn has_reused(&self, state: &RunState, path: &str) -> bool {
        self.view(state).reused.contains(path)
    }

    /// Whether the run has written something that no earlier run did.
    pub fn has_new_content(&self, state: &RunState) -> bool {
        self.view(state).has_new_content
    }

    /// Whether a write that an earlier run made too can be left out. `change` starts from the disk.
    pub fn can_skip(&self, state: &RunState, change: &FileChange) -> bool {
        let FileChange { path, before, after, .. } = change;
        let is_still_there =
            self.inherited.0.get(path).is_some_and(|file| before.is_some() || file.left.is_none());
        before == after || is_still_there && !self.view(state).written.contains_key(path)
    }

    /// The files that the run has not really written, each with what it should hold by now.
    pub fn expected(&self, state: &RunState) -> BTreeMap<String, Option<Content>> {
        self.view(state).expected.clone()
    }

    /// Compares the disk with what is [`expected`](Self::expected).
    pub fn leftovers(
        &self,
        expected: BTreeMap<String, Option<Content>>,
        workspace: &Workspace,
    ) -> Result<Leftovers, ToolError> {
        let mut leftovers = Leftovers::default();
        for (path, after) in expected {
            let before = workspace.content(&path)?;
            let inherited = self.inherited.0.get(&path);
            let list = match inherited {
                _ if before == after => continue,
                Some(file) if !changes::same_bytes(file.left.as_ref(), before.as_ref()) => {
                    &mut leftovers.edited
                }
                Some(file) if file.is_last_copy && after.is_none() => &mut leftovers.last_copies,
                Some(file) if file.is_certain => &mut leftovers.stale,
                Some(_) => &mut leftovers.doubtful,
                None => &mut leftovers.edited,
            };
            list.push(FileChange::new(path, before, after));
        }
        Ok(leftovers)
    }

    /// What the run found of earlier runs' files, apart from these.
    pub fn inheritance_without<'p>(&self, paths: impl Iterator<Item = &'p String>) -> Inheritance {
        let mut rest = self.inherited.clone();
        paths.for_each(|path| drop(rest.0.remove(path)));
        rest
    }

    /// The view, with the latest writes taken in.
    fn view(&self, state: &RunState) -> MutexGuard<'_, View> {
        let mut view = self.view.lock();
        for (_, write) in &state.writes[view.position.min(state.writes.len())..] {
            let FileWrite { path, before, after, .. } = write;
            if !write.reused {
                view.overlay.remove(path);
                view.expected.remove(path);
                view.written
                    .entry(path.clone())
                    .or_insert_with(|| before.as_deref().map(Content::of_version));
                let digest = |version: &str| Content::of_version(version).digest().to_string();
                view.versions.extend(after.as_deref().map(digest));
                let is_new = after.as_ref().is_some_and(|after| !self.contents.contains_key(after));
                view.has_new_content |= is_new && before != after;
            } else if !view.written.contains_key(path) {
                let content = self.content(after);
                match self.inherited.0.get(path) {
                    Some(file) if !file.differs_from(path, &content) => view.overlay.remove(path),
                    _ => view.overlay.insert(path.clone(), content.clone()),
                }
                view.expected.insert(path.clone(), content);
                view.reused.insert(path.clone());
            }
        }
        view.position = view.position.max(state.writes.len());
        view
    }

    fn content(&self, version: &Option<String>) -> Option<Content> {
        let version = version.as_ref()?;
        Some(self.contents.get(version).cloned().unwrap_or_else(|| Content::of_version(version)))
    }
}

//! The working folder as a run is to see it. A rerun sees the inputs and its own writes so far,
//! though the disk holds what the earlier run left at its end.

use std::collections::{BTreeMap, HashMap, HashSet};

use parking_lot::{Mutex, MutexGuard};
use taskloom_folder::{Content, FileChange, Overlay, Trace, changes};
use taskloom_journal::{Log, Tape};
use taskloom_protocol::{Digest, FileWrite, RunState, TaskId};
use taskloom_tool::{Reach, Toolbox};
use tokio::sync::{RwLock, RwLockReadGuard};

use super::Inheritance;

/// Follows the writes in a run's log.
#[derive(Default)]
pub struct FileLedger {
    inherited: Inheritance,
    /// Whatever earlier runs wrote, by its version.
    contents: HashMap<String, Content>,
    /// Whether tasks that do not depend on each other have no fixed order.
    is_concurrent: bool,
    view: Mutex<View>,
    /// Held for reading by each call that may have written something that is not in the log yet.
    writers: RwLock<()>,
    /// Held by a file tool from working out its write until that is in the log.
    file_tool: tokio::sync::Mutex<()>,
    /// The digest of the inputs, as of the last time that no call was writing.
    inputs: Mutex<Option<Digest>>,
}

#[derive(Default)]
struct View {
    /// How many of the log's writes have been taken in.
    position: usize,
    overlay: Overlay,
    /// What each file that this run has not really written should hold by now.
    expected: BTreeMap<String, Option<Content>>,
    /// What each file that it has really written held before any run.
    written: HashMap<String, Option<Content>>,
    /// The files whose writes it has reused.
    reused: HashSet<String>,
    has_new_content: bool,
}

/// Marks a call as writing, until it is dropped.
pub(crate) struct Writing<'a> {
    _shared: RwLockReadGuard<'a, ()>,
    _alone: Option<tokio::sync::MutexGuard<'a, ()>>,
}

impl FileLedger {
    /// The ledger of a run that found `inherited`, and may reuse writes of these `contents`.
    pub fn new(
        inherited: Inheritance,
        contents: HashMap<String, Content>,
        is_concurrent: bool,
    ) -> Self {
        let expected = inherited.0.iter().map(|(path, file)| (path.clone(), file.input.clone()));
        let view =
            View { overlay: inherited.overlay(), expected: expected.collect(), ..View::default() };
        Self { inherited, contents, is_concurrent, view: view.into(), ..Self::default() }
    }

    /// The files that the run sees otherwise than they are on disk.
    pub fn overlay(&self, log: &Log) -> Overlay {
        self.view(log).overlay.clone()
    }

    /// The files that the run has not really written, each with what it should hold by now.
    pub fn expected(&self, log: &Log) -> BTreeMap<String, Option<Content>> {
        self.view(log).expected.clone()
    }

    /// Whether `change` starts from what a person made of an earlier run's output.
    pub fn is_edited(&self, log: &Log, FileChange { path, before, after }: &FileChange) -> bool {
        let is_ours =
            |content: &Option<Content>| changes::same_bytes(content.as_ref(), before.as_ref());
        self.inherited.0.get(path).is_some_and(|file| before.is_some() && !is_ours(&file.left))
            && !is_ours(after)
            && !self.view(log).written.contains_key(path)
    }

    /// Whether the run has reused a write of this file.
    pub fn has_reused(&self, log: &Log, path: &str) -> bool {
        self.view(log).reused.contains(path)
    }

    /// What the run found of earlier runs' files, apart from these.
    pub fn inheritance_without<'p>(&self, paths: impl Iterator<Item = &'p String>) -> Inheritance {
        let mut rest = self.inherited.clone();
        paths.for_each(|path| drop(rest.0.remove(path)));
        rest
    }

    pub(crate) fn has_inherited(&self) -> bool {
        !self.inherited.is_empty()
    }

    /// Whether the run has written something that no earlier run did.
    pub(crate) fn has_new_content(&self, log: &Log) -> bool {
        self.view(log).has_new_content
    }

    /// Whether a write that an earlier run made too can be left out. `change` starts from the disk.
    pub(crate) fn can_skip(
        &self,
        log: &Log,
        FileChange { path, before, after }: &FileChange,
    ) -> bool {
        let is_still_there =
            self.inherited.0.get(path).is_some_and(|file| before.is_some() || file.left.is_none());
        before == after || is_still_there && !self.view(log).written.contains_key(path)
    }

    pub(crate) async fn begin_write(&self, reach: Reach) -> Writing<'_> {
        let alone = match reach == Reach::Files && self.has_inherited() {
            true => Some(self.file_tool.lock().await),
            false => None,
        };
        Writing { _alone: alone, _shared: self.writers.read().await }
    }

    /// A digest of what a command of the job on `tape` can rely on: the inputs, and what the job and
    /// those upstream of it wrote. None if the folder is too large to know.
    pub(crate) async fn folder_state(&self, toolbox: &Toolbox, tape: &Tape) -> Option<Digest> {
        let quiet = self.writers.try_write();
        let known = self.inputs.lock().clone().filter(|_| quiet.is_err());
        let inputs = match known {
            Some(inputs) => inputs,
            None => toolbox.folder_digest(&self.inputs_overlay(tape.log())).await?,
        };
        *self.inputs.lock() = Some(inputs.clone());
        let state = tape.log().state();
        let writes =
            writes_upstream_of(&state, tape.task()?).filter(|write| !write.path.ends_with('/'));
        let writes = writes.map(|write| (&write.path, &write.after));
        Some(Digest::of_serialized(&(inputs, writes.collect::<BTreeMap<_, _>>())))
    }

    /// The folder without the reused writes of the tasks that may as well run after this one. None
    /// if that is no other view, or no possible one.
    pub fn overlay_without_bystanders(&self, tape: &Tape) -> Option<Overlay> {
        let task = tape.task().filter(|_| self.is_concurrent && self.has_inherited())?;
        let view = self.view(tape.log());
        let mut overlay = self.inherited.overlay();
        view.written.keys().for_each(|path| overlay.remove(path));
        let state = tape.log().state();
        for write in writes_upstream_of(&state, task) {
            if !view.written.contains_key(&write.path) {
                overlay.insert(write.path.clone(), self.content(&write.after));
            }
        }
        (overlay != view.overlay).then_some(overlay)
    }

    /// Warns of what a call did that nobody approved or that cannot be undone.
    pub(crate) fn warn_of(&self, tape: &Tape, trace: &Trace, was_approved_over_edit: bool) {
        let log = tape.log();
        if let Some(reason) = &trace.untracked {
            log.warn(format!("the record of changed files may be incomplete: {reason}"));
        }
        let overlay = self.overlay(log);
        for change in trace.changes.iter().filter(|_| !was_approved_over_edit) {
            // A file tool says what it has seen, and asks first.
            let was_blind = overlay.files().contains_key(&change.path) || trace.seen.is_empty();
            if was_blind && self.is_edited(log, change) {
                let path = &change.path;
                log.warn(format!(
                    "{path} had been edited since the earlier run, and a command has now changed \
                     it; undoing this run brings the edit back"
                ));
            }
        }
    }

    fn inputs_overlay(&self, log: &Log) -> Overlay {
        let view = self.view(log);
        let inherited = self.inherited.0.iter().map(|(path, file)| (path, &file.input));
        let files = view.written.iter().chain(inherited);
        files.map(|(path, content)| (path.clone(), content.clone())).collect()
    }

    /// The view, with the log's latest writes taken in.
    fn view(&self, log: &Log) -> MutexGuard<'_, View> {
        let mut view = self.view.lock();
        let state = log.state();
        for (_, write) in &state.writes[view.position.min(state.writes.len())..] {
            let FileWrite { path, before, after, .. } = write;
            if !write.reused {
                view.overlay.remove(path);
                view.expected.remove(path);
                view.written
                    .entry(path.clone())
                    .or_insert_with(|| before.as_deref().map(Content::of_version));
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

/// The writes of `task`, of its sub-plan and of all that it waits for, in order.
fn writes_upstream_of<'a>(
    state: &'a RunState,
    task: &'a TaskId,
) -> impl Iterator<Item = &'a FileWrite> {
    let upstream: HashSet<_> = state.upstream_of(task);
    let is_upstream = move |writer: &TaskId| {
        state.lineage(writer).any(|(id, it)| id == task || upstream.contains(&it.spec.id))
    };
    let writes =
        state.writes.iter().filter(move |(writer, _)| writer.as_ref().is_some_and(&is_upstream));
    writes.map(|(_, write)| write)
}

//! Tells a person's work, and a whole result, from what a call may freely replace.

use std::{collections::HashSet, sync::Arc};

use async_trait::async_trait;
use taskloom_folder::{Content, Guard, Loss, Safeguard};
use taskloom_journal::{Log, Tape};
use taskloom_protocol::{Digest, RunState, TaskId, TaskState, TaskStatus};
use tokio::runtime::Handle;

use super::RunFolder;

/// A person who changes such a file has only built it again.
const COMPILED: [&str; 6] = ["o", "a", "so", "d", "class", "pyc"];

/// What the other runs in a folder wrote there.
#[async_trait]
pub trait History: Send + Sync {
    /// Where the file at `path` got this content. If that has a location, the file has been replaced,
    /// and this is its copy.
    async fn origin_of(&self, path: &str, content: &Content) -> Origin;

    /// Whether a run moved `content` to `path`.
    async fn has_moved(&self, path: &str, content: &Digest) -> bool;

    /// Whether a run replaced `content` at `path`, and neither a run nor `undo` has brought it back.
    async fn was_put_back(&self, path: &str, content: &Digest) -> bool;

    /// Whether a run made the file at `path`.
    async fn has_created(&self, path: &str) -> bool;
}

/// Where a file got its content.
pub enum Origin {
    /// No run wrote it, or it is as it was before any did.
    Input,
    /// Somebody saved it after a run wrote it.
    Edit,
    /// Somebody saved it in a folder that a run had written its outputs to.
    Addition,
    /// The same since this run began, so that it may be the work of a call that is under way.
    RecentAddition,
    /// A run wrote it, in which this work was done.
    Run(Arc<WorkSet>),
}

/// Tasks and items, by names that hold across runs: an item goes by its input.
#[derive(Default)]
pub struct WorkSet(HashSet<Digest>);

impl WorkSet {
    /// What a run completed.
    pub fn done_in(state: &RunState) -> Self {
        let done = state.tasks().filter(|(_, task)| task.status == TaskStatus::Completed);
        Self(done.map(|(_, task)| name_of(state, task)).collect())
    }

    /// What `task` waited for and did not get. An item stands for itself, so it lacks nothing.
    fn lacked_by(state: &RunState, task: &TaskId) -> Self {
        if state.lineage(task).any(|(_, task)| task.position.is_some()) {
            return Self::default();
        }
        // A table saves what its own items gave.
        let own = state.task(task.as_str()).and_then(|it| it.items.as_ref()).map(|_| task);
        let upstream = state.upstream_of(task).into_iter().chain(own);
        let trees =
            upstream.filter_map(|id| Some(state.tree_of(id.clone(), state.task(id.as_str())?)));
        let is_lacking = |task: &TaskState| match &task.items {
            Some(items) => items.is_empty(),
            None => task.status != TaskStatus::Completed && !task.replanned,
        };
        Self(
            trees
                .flatten()
                .filter(|(_, it)| is_lacking(it))
                .map(|(_, it)| name_of(state, it))
                .collect(),
        )
    }
}

fn name_of(state: &RunState, task: &TaskState) -> Digest {
    match state.item_of(task) {
        Some(input) => Digest::of_serialized(input),
        None => Digest::of(task.spec.id.as_str()),
    }
}

struct TaskGuard {
    folder: Arc<RunFolder>,
    log: Log,
    task: Option<TaskId>,
    runtime: Handle,
}

impl RunFolder {
    /// The safeguard of the call named `call`, in the job on `tape`.
    pub fn safeguard(self: &Arc<Self>, tape: &Tape, call: String, agreed: &[Loss]) -> Safeguard {
        let guard = TaskGuard {
            folder: Arc::clone(self),
            log: tape.log().clone(),
            task: tape.task().cloned(),
            runtime: Handle::current(),
        };
        let backups = Arc::clone(&self.backups);
        Safeguard { backups, call, guard: Arc::new(guard), agreed: agreed.to_vec() }
    }
}

impl Guard for TaskGuard {
    fn loss_of(&self, path: &str, content: &Content) -> Option<Loss> {
        let RunFolder { ledger, history, .. } = &*self.folder;
        if path.rsplit_once('.').is_some_and(|(_, extension)| COMPILED.contains(&extension)) {
            return None;
        }
        let is_log_whole = self.folder.has_one_writer();
        let is_own = ledger.has_written(&self.log.state(), path, content);
        if let Some(is_own) = is_own {
            return (!is_own && is_log_whole).then(|| Loss::of_edits(path, content));
        }
        let origin = self.runtime.block_on(history.origin_of(path, content));
        let lacking = WorkSet::lacked_by(&self.log.state(), self.task.as_ref()?).0;
        let missing = match origin {
            Origin::Run(done) => lacking.intersection(&done.0).count(),
            Origin::Input if !ledger.is_edited(path, content) => lacking.len(),
            Origin::RecentAddition if !is_log_whole => lacking.len(),
            Origin::Addition | Origin::RecentAddition => {
                let (path, digest) = (path.to_owned(), content.digest().clone());
                return Some(Loss::Addition { path, digest });
            }
            _ => return Some(Loss::of_edits(path, content)),
        };
        let (path, digest) = (path.to_owned(), content.digest().clone());
        (missing > 0).then_some(Loss::Results { path, digest, missing })
    }

    fn was_moved_here(&self, path: &str, content: &Content) -> bool {
        self.runtime.block_on(self.folder.history.has_moved(path, content.digest()))
    }

    fn is_output(&self, path: &str, content: &Content) -> bool {
        let RunFolder { ledger, history, .. } = &*self.folder;
        ledger.has_written(&self.log.state(), path, content).unwrap_or_else(|| {
            ledger.is_earlier_output(path, content)
                || matches!(self.runtime.block_on(history.origin_of(path, content)), Origin::Run(_))
        })
    }

    fn is_earlier_output(&self, path: &str, content: &Content) -> bool {
        self.folder.ledger.is_earlier_output(path, content)
    }
}

//! The working folder as one run's calls meet it.

use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use parking_lot::Mutex;
use taskloom_folder::{Backups, FileLedger, Overlay};
use taskloom_journal::{Log, Tape};
use taskloom_protocol::Digest;
use taskloom_tool::{Reach, Toolbox};
use tokio::sync::{RwLock, RwLockReadGuard};

use super::guard::History;

/// One run's working folder.
pub struct RunFolder {
    /// Where it is.
    pub path: PathBuf,
    /// What this run and those that it repeats have written there.
    pub ledger: FileLedger,
    /// What this run has replaced or removed there.
    pub backups: Arc<Backups>,
    /// What other runs have written there.
    pub history: Box<dyn History>,
    /// Whether tasks that do not depend on each other have no fixed order.
    is_concurrent: bool,
    /// Held for reading by each call that may have written something that is not in the log yet.
    writers: RwLock<()>,
    writer_count: AtomicUsize,
    /// Held by a file tool from working out its write until that is in the log.
    file_tool: tokio::sync::Mutex<()>,
    /// The digest of the inputs, as of the last time that no call was writing.
    inputs: Mutex<Option<Digest>>,
}

/// Marks a call as writing, until it is dropped.
pub(super) struct Writing<'a> {
    count: &'a AtomicUsize,
    _shared: RwLockReadGuard<'a, ()>,
    _alone: Option<tokio::sync::MutexGuard<'a, ()>>,
}

impl RunFolder {
    /// The folder at `path`, for a run of up to `concurrency` tasks at once.
    pub fn new(
        path: PathBuf,
        ledger: FileLedger,
        backups: Backups,
        history: impl History + 'static,
        concurrency: usize,
    ) -> Self {
        Self {
            path,
            ledger,
            backups: Arc::new(backups),
            history: Box::new(history),
            is_concurrent: concurrency > 1,
            writers: RwLock::default(),
            writer_count: AtomicUsize::new(0),
            file_tool: tokio::sync::Mutex::default(),
            inputs: Mutex::default(),
        }
    }

    /// The files that the run sees otherwise than they are on disk.
    pub fn overlay(&self, log: &Log) -> Overlay {
        self.ledger.overlay(&log.state())
    }

    /// The folder without the reused writes of the tasks that may as well run after this one. None
    /// if that is no other view, or no possible one.
    pub fn upstream_overlay(&self, tape: &Tape) -> Option<Overlay> {
        let task = tape.task().filter(|_| self.is_concurrent && self.ledger.has_inherited())?;
        self.ledger.upstream_overlay(&tape.log().state(), task)
    }

    pub(super) async fn begin_write(&self, reach: Reach) -> Writing<'_> {
        let alone = match reach == Reach::Files && self.ledger.has_inherited() {
            true => Some(self.file_tool.lock().await),
            false => None,
        };
        let shared = self.writers.read().await;
        self.writer_count.fetch_add(1, Ordering::SeqCst);
        Writing { count: &self.writer_count, _alone: alone, _shared: shared }
    }

    /// Whether the log has the writes of all calls but the one that asks.
    pub(super) fn has_one_writer(&self) -> bool {
        self.writer_count.load(Ordering::SeqCst) <= 1
    }

    /// A digest of what a command of the job on `tape` can rely on: the inputs, and what the job and
    /// those upstream of it wrote. None if the folder is too large to know.
    pub(super) async fn digest_for(&self, toolbox: &Toolbox, tape: &Tape) -> Option<Digest> {
        let quiet = self.writers.try_write();
        let known = self.inputs.lock().clone().filter(|_| quiet.is_err());
        let inputs = match known {
            Some(inputs) => inputs,
            None => {
                let overlay = self.ledger.inputs_overlay(&tape.log().state());
                toolbox.in_folder(&overlay, |workspace| Ok(workspace.digest())).await.ok()??
            }
        };
        *self.inputs.lock() = Some(inputs.clone());
        let state = tape.log().state();
        let writes = state.writes_upstream_of(tape.task()?).filter(|it| !it.path.ends_with('/'));
        let writes = writes.map(|write| (&write.path, &write.after));
        Some(Digest::of_serialized(&(inputs, writes.collect::<BTreeMap<_, _>>())))
    }
}

impl Drop for Writing<'_> {
    fn drop(&mut self) {
        self.count.fetch_sub(1, Ordering::SeqCst);
    }
}

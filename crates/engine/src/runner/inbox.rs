//! Answers and cancellations for a run in this process. All of them pass through the journal, its
//! own approver's too, so that the one which the store has first is the one that counts.

use std::{sync::Arc, time::Duration};

use dashmap::DashMap;
use taskloom_journal::JournalError;
use taskloom_protocol::{Decision, Event, EventKind, RunId, TaskId};
use tokio::{
    sync::{Mutex, Notify, mpsc},
    time::timeout,
};

use super::run::Run;

/// How often the journal is asked for signals from other processes.
const LISTEN_EVERY: Duration = Duration::from_millis(200);
/// With more runs than this, each asks less often, so that together they ask no more.
const MANY_RUNS: usize = 50;

/// The runs that this process drives, each with the way to say that a signal awaits it.
pub(crate) type LiveRuns = Arc<DashMap<RunId, Arc<Notify>>>;

/// Hears of each answer, with the task that it is for unless it may be for several.
pub(super) type Answers = mpsc::UnboundedReceiver<Option<TaskId>>;

pub(super) struct Inbox {
    run: Arc<Run>,
    /// The position in the log that has been looked through.
    cursor: Mutex<u64>,
    answered: mpsc::UnboundedSender<Option<TaskId>>,
}

impl Inbox {
    pub(super) fn new(run: Arc<Run>, position: u64) -> (Arc<Self>, Answers) {
        let (answered, answers) = mpsc::unbounded_channel();
        (Arc::new(Self { run, cursor: position.into(), answered }), answers)
    }

    /// Takes in what other callers leave, until one of them cancels the run.
    pub(super) async fn listen(self: Arc<Self>, live: LiveRuns, signalled: Arc<Notify>) {
        while !self.run.log.state().cancel_requested {
            let slowdown = u32::try_from(live.len() / MANY_RUNS).unwrap_or(u32::MAX);
            let _ = timeout(LISTEN_EVERY * slowdown.max(1), signalled.notified()).await;
            // A journal that fails is noticed at the next commit.
            let _ = self.take_in().await;
        }
    }

    /// Stores an answer of the run's own approver, and takes it in.
    pub(super) async fn post(&self, answer: &Event) -> Result<(), JournalError> {
        let Run { log, journal, .. } = &*self.run;
        // Its question must be stored before it.
        log.commit().await?;
        journal.signal(log.run_id(), answer).await?;
        self.take_in().await
    }

    async fn take_in(&self) -> Result<(), JournalError> {
        let Run { log, journal, .. } = &*self.run;
        let mut cursor = self.cursor.lock().await;
        for event in journal.signals(log.run_id(), &mut cursor).await? {
            let is_for_one = matches!(&event.kind, EventKind::ApprovalDecided { decision, .. } if *decision != Decision::Always);
            let task = event.task.clone().filter(|_| is_for_one);
            log.view().apply(event);
            let _ = self.answered.send(task);
        }
        Ok(())
    }
}

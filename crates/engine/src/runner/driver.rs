//! Drives one run in this process, from wherever its log stands to its next stop.

use std::{sync::Arc, time::Duration};

use taskloom_journal::Claim;
use taskloom_protocol::{EventKind, Report, RunState, RunStatus};
use tokio::{
    sync::{Notify, SemaphorePermit, mpsc},
    task::JoinSet,
};

use super::{
    conclusion::{Ending, conclude},
    deadlines::Deadlines,
    inbox::{Answers, Inbox, LiveRuns},
    local::{LocalRunner, Rest},
    questions::Asker,
    run::Run,
    slots::RunSlots,
};
use crate::Approver;

const NO_REVIEWER: &str = "the plan awaits a review; resume the run in a terminal";

/// What the runs of one engine share in this process.
pub(crate) struct Host {
    pub approver: Option<Arc<dyn Approver>>,
    /// One for each run that may be at work, if that is limited.
    pub run_slots: Option<Arc<RunSlots>>,
    pub live: LiveRuns,
}

/// `position` is the one in the log that the run's state was read up to.
pub(crate) async fn drive(
    host: Host,
    run: Arc<Run>,
    claim: Claim,
    mut stops: mpsc::UnboundedReceiver<RunStatus>,
    position: u64,
) -> Report {
    let id = run.log.run_id();
    let signalled = Arc::new(Notify::new());
    let (inbox, answers) = Inbox::new(run.clone(), position);
    host.live.insert(id.clone(), signalled.clone());
    // A task of its own, since a future that is left unpolled keeps its turn at the store.
    let mut listener = JoinSet::new();
    listener.spawn(inbox.clone().listen(host.live.clone(), signalled));
    let mut stopped = std::pin::pin!(async {
        tokio::select! {
            status = stops.recv() => status.unwrap_or(RunStatus::Interrupted),
            _ = listener.join_next() => RunStatus::Cancelled,
        }
    });
    let turn = wait_for_turn(host.run_slots.as_deref(), &run, &mut stopped).await;
    let ending = match &turn {
        Ok(_) => {
            run.agents.models.fetch_keys().await;
            work(&run, Asker::new(host.approver), (&inbox, answers), stopped).await
        }
        Err(status) => Ending::stopped(*status),
    };
    run.shut_down().await;

    ending.record(&run.log);
    let stored = run.log.commit().await;
    host.live.remove(id);
    drop(claim);
    // Nothing reads the state once the last job has gone.
    let state = std::mem::replace(&mut *run.log.state(), RunState::new(id.clone()));
    let mut report = state.into_report();
    if let Err(error) = stored {
        report.status = RunStatus::Failed;
        report.error = Some(format!("{error}. Mend that, then `taskloom resume {id}`"));
    }
    report
}

async fn work(
    run: &Arc<Run>,
    asker: Asker,
    (inbox, mut answers): (&Inbox, Answers),
    mut stopped: impl Future<Output = RunStatus> + Unpin,
) -> Ending {
    let spent = Duration::from_millis(run.log.state().active_ms);
    let deadlines = Deadlines::new(run.settings.options.timeout, spent);
    let mut runner = match LocalRunner::new(run.clone(), asker, deadlines.jobs) {
        Ok(runner) => runner,
        Err(stop) => return Ending::failed(stop),
    };
    let rest = tokio::select! {
        biased;
        status = &mut stopped => Err(Ending::stopped(status)),
        rest = runner.work(inbox, &mut answers) => rest.map_err(Ending::failed),
    };
    runner.shut_down().await;
    match rest {
        Ok(Rest::Conclude { limit }) => conclude(run, limit, deadlines.run, stopped).await,
        // No command can answer a review, so a pause would be a dead end.
        Ok(Rest::Pause) if run.log.state().open_review.is_some() => Ending::failed(NO_REVIEWER),
        Ok(Rest::Pause) => Ending::stopped(RunStatus::Paused),
        Err(ending) => ending,
    }
}

/// Waits until the engine has room for the run, unless the run is stopped first.
async fn wait_for_turn<'a>(
    slots: Option<&'a RunSlots>,
    run: &Run,
    stopped: impl Future<Output = RunStatus>,
) -> Result<Option<SemaphorePermit<'a>>, RunStatus> {
    let Some(slots) = slots else { return Ok(None) };
    if let Some(slot) = slots.try_take() {
        return Ok(Some(slot));
    }
    let slot = tokio::select! {
        biased;
        status = stopped => Err(status),
        slot = slots.take() => Ok(slot),
    };
    // As after a stop, the time since the last event is not the run's.
    run.log.emit(None, EventKind::RunResumed);
    slot
}

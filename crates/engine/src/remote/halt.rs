//! Stopping a run that is on workers, from any process.

use taskloom_journal::{Journal, JournalError, Mirror};
use taskloom_protocol::{EventKind, RunId, RunStatus};

use crate::runner::conclusion::Ending;

/// The name of the fence that all of a run's orders write behind.
pub(super) const RUN_FENCE: &str = "@workers";

/// Shuts the workers out of a run and stores its end, unless it has ended.
pub(crate) async fn halt(
    journal: &Journal,
    run: &RunId,
    ending: Ending,
) -> Result<(), JournalError> {
    let fence = journal.fence(run, RUN_FENCE).await?;
    let log = Mirror::open(journal, run, None).await?.log(vec![fence]);
    let status = log.state().status;
    match (status, ending.status) {
        (RunStatus::Running, _) => {}
        (RunStatus::Paused, _) | (RunStatus::Interrupted, RunStatus::Cancelled) => {
            log.emit(None, EventKind::RunResumed);
        }
        _ => return Ok(()),
    }
    ending.record(&log);
    match log.commit().await {
        // Somebody else is stopping it too.
        Err(JournalError::Fenced(_)) => Ok(()),
        stored => stored,
    }
}

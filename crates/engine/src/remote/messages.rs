//! What passes between a fleet and its workers: ids, edges and numbers, and never a run's content.

use serde::{Deserialize, Serialize};
use taskloom_coordinator::{Change, Job, JobReport, Snapshot};
use taskloom_protocol::RunId;

use crate::{WorkspaceId, settings::Settings};

/// The right to drive a run, from one hand-over to the next stop.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Ticket {
    /// The run.
    pub run: RunId,
    /// The epoch of the run's fence.
    pub epoch: u64,
    /// The workspace whose store holds the run, if it is a customer's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workspace: Option<WorkspaceId>,
}

impl Ticket {
    /// The latest ticket of a run that was handed to workers.
    pub(super) fn of(run: &RunId, settings: &Settings) -> Option<Self> {
        Some(Self {
            run: run.clone(),
            epoch: settings.delegated?,
            workspace: settings.workspace.clone(),
        })
    }
}

/// What a worker is to do. It stores its own result, and doing it again changes nothing.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    /// Give a page of the run's snapshot. No job may be under way.
    Snapshot {
        /// How many tasks the earlier pages held.
        from: usize,
    },
    /// Do a job.
    Start {
        /// The job.
        job: Job,
        /// The most that it may have used when it ends. Without one, it has all that is left.
        ceiling: Option<f64>,
    },
    /// Store a decision.
    Record(Change),
    /// Name waiting jobs whose questions have all been answered.
    FindAnswered {
        /// Whether to pause the run if there is none.
        or_pause: bool,
    },
    /// Give the answer, and end the run.
    Conclude {
        /// The limit that stopped the work, if one did.
        limit: Option<String>,
    },
}

/// What came of an [`Order`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    /// The run has stopped, so the ticket is of no more use.
    Over,
    /// The snapshot, with some of its tasks.
    Snapshot {
        /// The page.
        page: Snapshot,
        /// Whether more tasks follow.
        has_more: bool,
    },
    /// The job has ended.
    Ended(JobReport),
    /// The decision is stored.
    Recorded,
    /// These jobs can go on.
    Answered(Vec<Job>),
}

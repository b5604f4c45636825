//! Exit codes. Scripts depend on them.

use std::process::ExitCode;

use taskloom_engine::ErrorKind;
use taskloom_memory::MemoryError;
use taskloom_plan::PlanError;
use taskloom_protocol::RunStatus;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Success = 0,
    Failure = 1,
    /// Bad usage, config or plan. Nothing ran.
    Usage = 2,
    Partial = 3,
    Paused = 4,
    Interrupted = 130,
}

/// A mistake in the command line or in a file that it names.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadUsage(pub String);

impl Exit {
    pub fn success_if(is_well: bool) -> Self {
        if is_well { Self::Success } else { Self::Failure }
    }

    pub fn of_error(error: &anyhow::Error) -> Self {
        let kind = error.downcast_ref().map(taskloom_engine::Error::kind);
        let is_usage = matches!(
            kind,
            Some(ErrorKind::Invalid | ErrorKind::NotFound | ErrorKind::Conflict | ErrorKind::Busy)
        ) || error.is::<BadUsage>()
            || error.is::<PlanError>()
            || error.downcast_ref().is_some_and(MemoryError::is_bad_input);
        if is_usage { Self::Usage } else { Self::Failure }
    }
}

impl From<RunStatus> for Exit {
    fn from(status: RunStatus) -> Self {
        match status {
            RunStatus::Completed => Self::Success,
            RunStatus::Partial => Self::Partial,
            RunStatus::Paused => Self::Paused,
            RunStatus::Interrupted | RunStatus::Cancelled => Self::Interrupted,
            _ => Self::Failure,
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

//! Why the engine could not do what was asked. What goes wrong within a run is in its report.

use taskloom_journal::JournalError;
use taskloom_memory::{Cause, MemoryError};
use taskloom_plan::PlanError;
use taskloom_tool::ToolboxError;

/// Why the engine could not do what was asked. The message names the cause and the next step.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// The kinds of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The config, the plan or an argument is wrong. Nothing ran.
    Invalid,
    /// There is no such run, task, approval or memory.
    NotFound,
    /// The run is in no state for this.
    Conflict,
    /// Someone else drives the run. The same call may work later.
    Busy,
    /// A replay does something other than what was recorded.
    Diverged,
    /// A model gave no usable reply.
    Model,
    /// The journal or the memory cannot be used.
    Storage,
    /// The service that hands runs to workers cannot be used.
    Workers,
    /// The run's own task panicked, or its runtime was shut down.
    Internal,
}

impl Error {
    /// What kind of error this is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn new(kind: ErrorKind, message: impl ToString) -> Self {
        Self { kind, message: message.to_string() }
    }

    pub(crate) fn invalid(message: impl ToString) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }
}

#[doc(hidden)]
impl From<JournalError> for Error {
    fn from(error: JournalError) -> Self {
        let kind = match error {
            JournalError::NoSuchRun(_) => ErrorKind::NotFound,
            JournalError::Ambiguous(_) => ErrorKind::Invalid,
            JournalError::Busy(_) | JournalError::Fenced(_) => ErrorKind::Busy,
            _ => ErrorKind::Storage,
        };
        Self::new(kind, error)
    }
}

impl From<MemoryError> for Error {
    fn from(error: MemoryError) -> Self {
        let kind = match error.case() {
            Cause::UnknownId(_) => ErrorKind::NotFound,
            Cause::Embedder(_) => ErrorKind::Model,
            _ if error.is_bad_input() => ErrorKind::Invalid,
            _ => ErrorKind::Storage,
        };
        Self::new(kind, error)
    }
}

impl From<PlanError> for Error {
    fn from(error: PlanError) -> Self {
        Self::invalid(error)
    }
}

#[doc(hidden)]
impl From<ToolboxError> for Error {
    fn from(error: ToolboxError) -> Self {
        Self::invalid(error)
    }
}

#[doc(hidden)]
impl From<taskloom_database::DatabaseError> for Error {
    fn from(error: taskloom_database::DatabaseError) -> Self {
        Self::new(ErrorKind::Storage, error)
    }
}

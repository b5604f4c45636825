//! The ways in which an agent ends without an answer.

use taskloom_journal::{JournalError, TapeError};

/// Why an agent gave no answer. Only [`Stop::Failed`] is final: after the others, the same job can
/// be run again and goes on from its tape.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Stop {
    /// The job cannot be done.
    #[error("{reason}")]
    Failed {
        /// Why.
        reason: String,
        /// What it had found.
        findings: Option<String>,
    },
    /// A tool call or a question waits for a person.
    #[error("waiting for a person")]
    Waiting,
    /// The next request does not fit the run's budget.
    #[error("{0}")]
    Budget(String),
    /// Nothing can go on until a person acts, as when the server refuses all or the disk is full.
    #[error("{0}")]
    Endpoint(String),
    /// The tape cannot be followed or written.
    #[error(transparent)]
    Tape(#[from] TapeError),
}

impl Stop {
    /// A failure with no findings.
    pub fn failed(reason: impl ToString) -> Self {
        Self::Failed { reason: reason.to_string(), findings: None }
    }

    /// Turns a failure into an absent value, for a job that can do without it.
    pub fn tolerate<T>(result: Result<T, Self>) -> Result<Option<T>, Self> {
        match result {
            Ok(value) => Ok(Some(value)),
            Err(Self::Failed { reason, .. }) => {
                tracing::debug!(reason, "going on without a helper's reply");
                Ok(None)
            }
            Err(stop) => Err(stop),
        }
    }
}

impl From<JournalError> for Stop {
    fn from(error: JournalError) -> Self {
        Self::Tape(error.into())
    }
}

//! Why one attempt failed.

use std::time::Duration;

use crate::{
    ModelErrorKind,
    classify::{Cause, classify},
    error_report::ErrorReport,
};

#[derive(Clone, Debug)]
pub(crate) struct FailedAttempt {
    pub cause: Cause,
    /// What happened, in the server's words where it gave any. It may hold a key.
    pub detail: String,
    pub report: Option<Box<ErrorReport>>,
}

impl FailedAttempt {
    pub fn new(cause: Cause, detail: impl Into<String>) -> Self {
        Self { cause, detail: detail.into(), report: None }
    }

    /// The wait that the server named.
    pub fn wait(&self) -> Option<Duration> {
        self.report.as_ref()?.wait
    }

    pub fn kind(&self) -> ModelErrorKind {
        use Cause::*;
        match self.cause {
            Overflow(window) => ModelErrorKind::Overflow { window },
            Timeout | Transient | Filtered | GarbledCall | Oversized | TooManyTools | Invalid => {
                ModelErrorKind::Request
            }
            Unreachable | Untrusted | Outage | Throttled | LongWait | Quota | Key | NoKey
            | UnknownModel | WrongUrl | NoNativeTools => ModelErrorKind::Endpoint,
        }
    }

    /// Whether another model might answer the same request.
    pub fn is_outage(&self) -> bool {
        self.kind() == ModelErrorKind::Endpoint
            || matches!(self.cause, Cause::Timeout | Cause::Transient)
    }
}

impl From<ErrorReport> for FailedAttempt {
    fn from(report: ErrorReport) -> Self {
        let detail = match report.status {
            200 => report.message.clone(),
            status => format!("HTTP {status}: {}", report.message),
        };
        Self { cause: classify(&report), detail, report: Some(Box::new(report)) }
    }
}

//! What the model calls of a rerun would cost.

use serde::Serialize;
use taskloom_agent::Outlay;
use taskloom_protocol::Usage;

/// How much a job reads and how long it goes on depends on what the model finds, so it is a range.
#[derive(Default, Serialize)]
pub(crate) struct Estimate {
    /// The first request of each job that is sure to make one.
    low: Usage,
    /// Each document read to its end, and every other job at what it took last time.
    high: Usage,
}

impl Estimate {
    /// Adds a job that would be redone or may be, and that used so much `before`.
    pub(super) fn add(&mut self, outlay: Outlay, before: Usage) {
        let Outlay { request, document_tokens } = outlay;
        self.low += request;
        self.high += match document_tokens {
            Some(tokens) => {
                request.scaled(1.0 + tokens as f64 / request.total_tokens().max(1) as f64)
            }
            None if before.total_tokens() > request.total_tokens() => before,
            None => request,
        };
    }
}

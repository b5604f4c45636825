//! What all the users of one server share: its connections, its limiter, and what was learned of it.

use std::sync::Arc;

use dashmap::DashMap;
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::{
    failed_attempt::FailedAttempt, http::Connection, limiter::Limiter, quirks::Quirks,
    toolset::Toolsets,
};

/// One server, as seen with one set of credentials.
pub(crate) struct Endpoint {
    pub connection: Arc<Connection>,
    pub limiter: Limiter,
    /// By API path and model name.
    pub models: DashMap<(&'static str, String), Arc<Learned>>,
}

/// What every user of one model on one endpoint shares.
#[derive(Default)]
pub(crate) struct Learned {
    pub quirks: Mutex<Arc<Quirks>>,
    pub toolsets: Toolsets,
    /// Each tool that is no longer offered, with the warning that every run which wants it gets.
    pub withheld: Mutex<Vec<(String, String)>>,
    /// The last failure that only a person can mend. Requests from before it share its fate.
    pub halt: Mutex<Option<(Instant, FailedAttempt)>>,
}

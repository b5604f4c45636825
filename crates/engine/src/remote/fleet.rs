//! What the engine asks of whatever drives runs on workers.

use std::sync::Arc;

use async_trait::async_trait;
use dashmap::DashMap;

use super::messages::Ticket;
use crate::{Config, Error, ErrorKind, config::TemporalConfig};

/// Drives runs on workers. An error is a sentence for a person.
#[async_trait]
pub trait Fleet: Send + Sync {
    /// Checks that a run could be submitted.
    async fn reach(&self) -> Result<(), String>;

    /// Has the run driven until an order is answered by [`Reply::Over`](super::Reply::Over).
    async fn submit(&self, ticket: &Ticket) -> Result<(), String>;

    /// Whether anybody is at work on the run.
    async fn probe(&self, ticket: &Ticket) -> Result<Presence, String>;

    /// Says that a person has answered. If this is lost, the answer is found before a pause.
    async fn nudge(&self, ticket: &Ticket);

    /// Says that the run has stopped. If this is lost, its jobs find out at their next commit.
    async fn dismiss(&self, ticket: &Ticket);
}

/// The error for a fleet that cannot be used.
pub fn unusable(cause: String) -> Error {
    Error::new(ErrorKind::Workers, cause)
}

/// Where a submitted run stands with its fleet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    /// A worker is doing one of its jobs.
    Attended,
    /// It waits for a worker.
    Queued,
    /// The fleet does not drive it.
    Gone,
}

/// Makes a fleet, without contacting it.
pub type Connect = fn(&TemporalConfig) -> Arc<dyn Fleet>;

/// The fleets that an engine has used, so that its runs share connections.
#[derive(Clone, Default)]
pub(crate) struct Fleets {
    connect: Option<Connect>,
    /// Today's `[temporal]`, which alone says where a key may go.
    configured: Option<TemporalConfig>,
    known: Arc<DashMap<TemporalConfig, Arc<dyn Fleet>>>,
}

impl Fleets {
    pub(crate) fn new(connect: Connect) -> Self {
        Self { connect: Some(connect), ..Self::default() }
    }

    pub(crate) fn under(&self, config: &Config) -> Self {
        Self { configured: config.file.temporal.clone(), ..self.clone() }
    }

    /// The fleet of a run that stored `config`.
    pub(crate) fn of(&self, config: &Config) -> Result<Arc<dyn Fleet>, Error> {
        let connect = self.connect.ok_or_else(|| {
            Error::invalid(
                "[temporal] needs the `temporal` feature: build taskloom with `--features \
                 temporal`. A program of your own also calls `taskloom::temporal::enable`",
            )
        })?;
        let mut temporal = config.file.temporal.clone().unwrap_or_default();
        let same_server = self.configured.as_ref().filter(|it| it.address == temporal.address);
        temporal.tls = temporal.uses_tls();
        temporal.api_key_env = same_server.and_then(|it| it.api_key_env.clone());
        Ok(self.known.entry(temporal.clone()).or_insert_with(|| connect(&temporal)).clone())
    }
}

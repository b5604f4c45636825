//! Runs on Temporal workers.
//!
//! A run is a workflow that drives the run's coordinator, and each of the engine's jobs is an
//! activity. Temporal supplies the queues, leases and failover. It sees ids, edges and numbers:
//! everything else stays in the journal.

// To show that a job's future is `Send`, the compiler follows it down into the HTTP client.
#![recursion_limit = "256"]
#![cfg(feature = "sdk")]

mod activities;
mod connection;
mod fleet;
mod worker;
mod workflow;

use std::sync::Arc;

use taskloom_engine::EngineBuilder;
pub use worker::work;

/// Lets an engine hand its runs to workers when its config has a `[temporal]` section.
pub fn enable(builder: EngineBuilder) -> EngineBuilder {
    builder.fleet(|config| Arc::new(fleet::Temporal::new(config.clone())))
}

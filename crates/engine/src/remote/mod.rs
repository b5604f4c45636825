//! The seam for running a run's jobs in other processes. It is not public API.
//!
//! A client hands a stored run to a [`Fleet`] and follows its log. The fleet drives the run's
//! coordinator, and has some [`Worker`](crate::Worker) carry out each [`Order`]. All content stays in the journal.
//!
//! Every order writes behind two fences. Its own shuts out earlier attempts at the same job. The
//! run's is raised by each hand-over and each stop, so a stop needs no worker's cooperation.

mod client;
mod fleet;
mod halt;
mod messages;
mod orders;

pub(crate) use client::Client;
pub(crate) use fleet::Fleets;
pub use fleet::{Connect, Fleet, Presence, unusable};
pub(crate) use halt::halt;
pub use messages::{Order, Reply, Ticket};
pub(crate) use orders::DelegatedRun;

pub use crate::config::TemporalConfig;

//! The durable record of runs.
//!
//! A run is one append-only log. A row holds an *event*, which says what happened, or an *effect*,
//! which holds what an agent would need in order not to do it again, or both. Rows are committed in
//! order, so whatever a crash leaves is a state that the run was once in.

mod archive;
mod driver;
mod error;
mod journal;
mod log;
mod mirror;
mod recording;
mod store;
mod tape;
mod tape_id;
mod view;
mod writer;

pub use archive::Archive;
pub use driver::{Driver, RunSettings};
pub use error::JournalError;
pub use journal::Journal;
pub use log::Log;
pub use mirror::Mirror;
pub use recording::{Record, RecordKind, Recording};
pub use store::{Claim, Fence, old_records};
pub use tape::{Slot, Tape, TapeError};
pub use tape_id::TapeId;
pub use view::{RunView, Watcher};

//! Taskloom's summarising long-term memory.
//!
//! [`Memory`] is what people use, and [`RunMemory`] is one run's view of it. A store only keeps
//! rows: words, ranking and every judgement are here, so all stores give the same answers.

mod backing;
mod consolidate;
mod correction;
mod dates;
mod distil;
mod entry;
mod error;
mod index;
mod know_how;
mod lines;
mod memory;
mod migrate;
mod origin;
mod query;
mod rank;
mod revise;
mod run;
mod search;
mod signs;
mod store;
mod tools;
mod vectors;
mod words;

pub use backing::Witness;
pub use consolidate::consolidate;
pub use distil::{Finished, Provenance, Summarizer};
pub use entry::{Entry, Kind};
pub use error::{Cause, MemoryError};
pub use know_how::Layout;
pub use memory::{Found, Memory, open};
pub use migrate::migrate;
pub use origin::{Basis, Origin, digest_of, kind_of, listing_of};
pub use run::{Audience, Recalled, RunMemory, Snapshot, snapshot};

/// The one namespace in which what a run learns stays in its folder.
const DEFAULT_NAMESPACE: &str = "default";

/// Runs `work` off the async threads.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, MemoryError> + Send + 'static,
) -> Result<T, MemoryError> {
    tokio::task::spawn_blocking(work).await.map_err(MemoryError::store)?
}

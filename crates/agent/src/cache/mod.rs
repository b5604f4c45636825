//! The one cache of earlier replies and calls. In a rerun every job runs again from its start. It
//! repeats its reads, and looks each request to a model up by its digest, so what it comes to is what
//! a clean run would.

mod entries;
mod job;
mod kept;
mod memory_use;
mod names;
mod recipe;
mod runs;

pub(crate) use entries::result_digest;
pub use entries::{EarlierJob, EarlierReplies};
pub use job::{JobCache, Outlay, Sources};
pub use names::JobName;
pub use recipe::Recipe;
pub use runs::{EarlierRuns, RECALLED};

pub use self::kept::Kept;

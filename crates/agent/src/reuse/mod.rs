//! Reruns. Every job runs again from its start. It repeats its reads, and looks each request to a
//! model up by its digest, so what it comes to is what a clean run would.

mod earlier;
mod precedent;

pub(crate) use earlier::result_digest;
pub use earlier::{EarlierJob, EarlierReplies};
pub use precedent::{Precedent, Sources};

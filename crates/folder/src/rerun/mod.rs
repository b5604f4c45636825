//! The folder as a clean run would see it. A rerun must not take the earlier runs' outputs for its
//! inputs, though they stay on disk.

mod inheritance;
mod ledger;

pub use inheritance::Inheritance;
pub use ledger::{FileLedger, Leftovers};

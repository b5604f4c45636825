//! Results that are smaller than a reply, such as a table's cells. A job keeps each under a digest of
//! all that decides it, and any job of a later run may take it, whatever else it asks.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use taskloom_journal::{RecordKind, Tape};
use taskloom_protocol::{Digest, Usage};

/// One such result.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Kept<T> {
    /// A digest of all that decides it.
    pub key: Digest,
    /// The result.
    pub value: T,
    /// Its share of what the job spent.
    pub cost: Usage,
}

/// As it waits to be taken.
pub type Stored = Kept<Box<RawValue>>;

impl<T: Serialize> Kept<T> {
    /// Records `results`, unless the job did so before a stop.
    pub fn put_on(results: &[Self], tape: &Tape) {
        let slot = tape.aside("kept");
        if !results.is_empty() && !tape.is_replaying() && slot.count(RecordKind::Kept) == 0 {
            slot.record(RecordKind::Kept, &results, None);
        }
    }
}

//! What tells one customer's workspace from another's.

mod meter;

use serde::{Deserialize, Serialize};

pub use self::meter::{Meter, Spending, SpendingLimit};

/// A workspace. One that is made later under the same name is another.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct WorkspaceId {
    /// What the operator calls it.
    pub name: String,
    /// Drawn at random when it was made.
    pub serial: u64,
}

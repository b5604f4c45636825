//! What may make a result wrong, as a value that travels with the result.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A reason why a result may be wrong or incomplete.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Doubt {
    /// What sort of reason it is.
    pub kind: DoubtKind,
    /// What is in doubt, in a sentence for a person.
    pub message: String,
}

impl Doubt {
    /// A doubt of this kind.
    pub fn new(kind: DoubtKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }
}

/// What sort of reason a [`Doubt`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum DoubtKind {
    /// A file or a page that the result should cover was not read.
    Unread,
    /// The result was cut short, and does not say how to get the rest.
    Incomplete,
    /// Some of the text is not what its file says.
    Garbled,
    /// The data can be understood in more than one way, and the result takes one.
    Ambiguous,
    /// A workbook has formulas in place of their results.
    Uncalculated,
    /// Any other reason, or a kind that a later version added.
    #[serde(other)]
    Other,
}

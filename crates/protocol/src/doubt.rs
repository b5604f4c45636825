//! What may make a result wrong, as a value that travels with the result.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    TaskId,
    text::{excerpt, plain},
};

/// A reason why a result may be wrong or incomplete.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Doubt {
    /// What sort of reason it is.
    pub kind: DoubtKind,
    /// What is in doubt, in a sentence for a person.
    pub message: String,
    /// The files that it is about. An agent that goes on to read them all has settled it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
}

/// A [`Doubt`] as a run's report has it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct RunDoubt {
    /// The task whose result it is about, unless it is about the plan or the answer.
    pub task: Option<TaskId>,
    /// The input of the item that it is about, if the task has `for_each`.
    pub item: Option<Value>,
    /// What sort of reason it is.
    pub kind: DoubtKind,
    /// What is in doubt, in a sentence for a person.
    pub message: String,
}

impl fmt::Display for RunDoubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let item = self.item.as_ref().map(|it| format!(", for {}", excerpt(&plain(it), 100)));
        match &self.task {
            Some(task) => write!(f, "task {task}{}: {}", item.unwrap_or_default(), self.message),
            None => f.write_str(&self.message),
        }
    }
}

impl Doubt {
    /// A doubt of this kind.
    pub fn new(kind: DoubtKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), files: Vec::new() }
    }

    /// The same doubt, about these files.
    #[doc(hidden)]
    #[must_use]
    pub fn about(self, files: Vec<String>) -> Self {
        Self { files, ..self }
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
    /// A figure, a quote or a claim has no source in what the run read.
    Unfounded,
    /// Something that was to be written or done was not.
    Undone,
    /// The result rests on a file or a call that is out of date.
    Stale,
    /// Any other reason, or a kind that a later version added.
    #[serde(other)]
    Other,
}

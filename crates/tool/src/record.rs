//! What a call came to, as the journal stores it.

use std::fmt::Display;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use taskloom_folder::Trace;
use taskloom_protocol::{Doubt, Image, Passage};

use crate::Output;

const ERROR_LABEL: &str = "Error: ";

/// What a call through the gate came to: the tool's [`Output`] or its error, and what it did to
/// files.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolOutput {
    /// What the model reads: the result, or the error with advice. Never empty.
    pub text: String,
    /// Whether the tool ran and succeeded.
    pub ok: bool,
    /// The images that go with the text.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
    /// The whole result as a value, if the tool has one and the caller wanted it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data: Option<Value>,
    /// See [`Output::passages`].
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub passages: Vec<Passage>,
    /// See [`Output::doubts`].
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub doubts: Vec<Doubt>,
    /// If it searched the memory, the ids of the entries that it tells.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub memories: Option<Vec<String>>,
    /// What it did to files.
    #[serde(flatten)]
    pub trace: Trace,
}

impl From<Output> for ToolOutput {
    fn from(Output { text, data, images, passages, doubts }: Output) -> Self {
        Self {
            text,
            ok: true,
            images,
            data,
            passages,
            doubts,
            memories: None,
            trace: Trace::default(),
        }
    }
}

impl ToolOutput {
    /// A result that is text alone.
    pub fn text(text: String) -> Self {
        Output::from(text).into()
    }

    /// A call that was refused or failed without touching a file.
    pub fn error(advice: impl Display) -> Self {
        Self { ok: false, ..Self::text(format!("{ERROR_LABEL}{advice}")) }
    }

    /// Why the call failed, if it did.
    pub fn failure(&self) -> Option<&str> {
        (!self.ok).then(|| self.text.strip_prefix(ERROR_LABEL).unwrap_or(&self.text))
    }

    /// The text and its passages, for looking up quotes. A result that names no passages and read
    /// one file, as a query does, is all put down to that file. An error gives nothing, as it may
    /// repeat the arguments.
    pub fn quotable(&self) -> Option<Output> {
        let passages = match (&self.passages[..], &Vec::from_iter(self.trace.seen.keys())[..]) {
            ([], [file]) => vec![Passage::new(*file, None, 0..self.text.len())],
            (passages, _) => passages.to_vec(),
        };
        self.ok.then(|| Output {
            passages,
            images: self.images.clone(),
            ..self.text.clone().into()
        })
    }
}

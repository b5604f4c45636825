//! What a tool gives.

use serde::Serialize;
use serde_json::Value;
use taskloom_protocol::{Doubt, Image, Passage, ToolError};

/// A tool's result. The model gets the text and the images, and the rest is for code.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Output {
    /// What the model reads.
    pub text: String,
    /// The whole result as a value. In a task that is one call of the tool, `for_each`, field
    /// references and SQL use it.
    pub data: Option<Value>,
    /// What the model is shown beside the text, as it is. For an image file, use
    /// [`ToolContext::add_image`](crate::ToolContext::add_image), which scales it to fit.
    pub images: Vec<Image>,
    /// The parts of the text that are a document's own words. If there are any, a quote must come
    /// from one of them.
    pub passages: Vec<Passage>,
    /// Why the result may be wrong or incomplete.
    pub doubts: Vec<Doubt>,
}

impl Output {
    /// Appends `words` to the text, as a passage of `file`.
    pub fn cite(&mut self, file: impl Into<String>, page: Option<usize>, words: &str) {
        let start = self.text.len();
        self.text += words;
        self.passages.push(Passage::new(file, page, start..self.text.len()));
    }
}

impl From<String> for Output {
    fn from(text: String) -> Self {
        Self { text, ..Self::default() }
    }
}

impl From<&str> for Output {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

/// What the function of a [`tool`](crate::tool()) may give: an [`Output`], or any value that can be
/// serialized. Such a value goes to the model as JSON, or as plain text if it is a string.
pub trait IntoOutput {
    /// Fails if the value has no JSON form.
    fn into_output(self) -> Result<Output, ToolError>;
}

impl IntoOutput for Output {
    fn into_output(self) -> Result<Output, ToolError> {
        Ok(self)
    }
}

impl<T: Serialize> IntoOutput for T {
    fn into_output(self) -> Result<Output, ToolError> {
        Ok(match serde_json::to_value(self)? {
            Value::String(text) => text.into(),
            Value::Null => Output::default(),
            other => other.to_string().into(),
        })
    }
}

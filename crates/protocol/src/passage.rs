//! Where a part of a tool's result comes from.

use std::ops::{Not, Range};

use serde::{Deserialize, Serialize};

/// A part of a result's text that is a document's own words. A quote from it gets the document and
/// the page as its evidence.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Passage {
    /// The document: a path, an address, or any name that a person would know it by.
    pub file: String,
    /// The page, counted from 1, if the document has pages.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub page: Option<usize>,
    /// Its bytes in the result's text.
    pub range: Range<usize>,
    /// Whether it directly follows the previous passage in the document, so that a quote may run
    /// from one into the other.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub continues: bool,
}

impl Passage {
    /// A passage that stands by itself.
    pub fn new(file: impl Into<String>, page: Option<usize>, range: Range<usize>) -> Self {
        Self { file: file.into(), page, range, continues: false }
    }

    /// The same passage, in a text that has `bytes` more in front.
    #[must_use]
    pub fn shifted(self, bytes: usize) -> Self {
        Self { range: self.range.start + bytes..self.range.end + bytes, ..self }
    }
}

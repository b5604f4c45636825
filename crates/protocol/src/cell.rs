//! What a table task found: each value, how far it is checked, and where it stands.

use std::{collections::BTreeMap, fmt};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Evidence;

/// One value of a table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Cell {
    /// The document's path.
    pub item: String,
    /// Which of the document's rows it is in, counted from 1. It is 0 if the document has none.
    pub row: usize,
    /// The column's name.
    pub column: String,
    /// Null unless the status says that there is one.
    pub value: Value,
    /// How far it is checked.
    pub status: CellStatus,
    /// The document's words for it. Of a list, those for its first value.
    pub quote: Option<String>,
    /// The file that has the quote.
    pub file: Option<String>,
    /// The page on which the quote starts, counted from 1.
    pub page: Option<usize>,
    /// Why it has this status, where that needs saying.
    pub reason: Option<String>,
    /// The value that a doubtful cell withholds.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub suggestion: Value,
    /// The quotes for a list's other values.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub more_evidence: Vec<Evidence>,
}

/// How far a [`Cell`] is checked, from the best to the worst.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CellStatus {
    /// The quote is in the document, and code finds the value in the quote.
    Checked,
    /// The quote is in the document, and the value is the model's judgement of it.
    Quoted,
    /// It was read off a picture, and no OCR text confirms it.
    Unchecked,
    /// The whole document was read, and does not say.
    NotStated,
    /// A check failed, and the value is withheld.
    Doubtful,
}

/// What the outcome of a table task, or of one of its documents, holds beside the rows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TableRecord {
    /// A document's cells, row by row.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub cells: Vec<Cell>,
    /// For each document that has identical copies, their paths. They were not read.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub copies: BTreeMap<String, Vec<String>>,
    /// The files beside the documents that are none.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub passed_over: Vec<String>,
    /// For each column whose spellings are merged, what each of them becomes.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub spellings: BTreeMap<String, BTreeMap<String, String>>,
}

#[doc(hidden)]
impl Cell {
    /// A cell with no value and no evidence.
    pub fn empty(item: &str, row: usize, column: &str, status: CellStatus) -> Self {
        Self {
            item: item.to_owned(),
            row,
            column: column.to_owned(),
            value: Value::Null,
            status,
            quote: None,
            file: None,
            page: None,
            reason: None,
            suggestion: Value::Null,
            more_evidence: Vec::new(),
        }
    }

    /// The same cell of another file with the same content.
    #[must_use]
    pub fn of_copy(mut self, path: &str) -> Self {
        path.clone_into(&mut self.item);
        let others = self.more_evidence.iter_mut().map(|evidence| &mut evidence.file);
        others.chain([&mut self.file]).flatten().for_each(|file| path.clone_into(file));
        self
    }

    /// Withholds its value, for this reason.
    pub fn doubt(&mut self, reason: impl Into<String>) {
        if !self.value.is_null() {
            self.suggestion = self.value.take();
        }
        (self.status, self.reason) = (CellStatus::Doubtful, Some(reason.into()));
    }

    /// Each of its quotes that is in the document.
    pub fn evidence(&self) -> impl Iterator<Item = Evidence> {
        let quote = self.quote.clone().filter(|_| self.file.is_some());
        let first =
            quote.map(|it| Evidence::new(self.column.clone(), it, self.file.clone(), self.page));
        first.into_iter().chain(self.more_evidence.iter().cloned())
    }
}

impl fmt::Display for CellStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Checked => "checked",
            Self::Quoted => "quoted",
            Self::Unchecked => "unchecked",
            Self::NotStated => "not stated",
            Self::Doubtful => "doubtful",
        })
    }
}

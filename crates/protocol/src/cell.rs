//! What a table task found: each value, how far it is checked, and where it stands.

use std::{collections::BTreeMap, fmt};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Accuracy, Digest, Evidence};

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
    /// When a person confirmed or corrected it, in milliseconds since the Unix epoch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub decided_ms: Option<i64>,
    /// What the model gave, if a person decided on another value.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub model_value: Value,
    /// What a person decided before the document or the column's wording changed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub earlier_decision: Option<Box<EarlierDecision>>,
    /// Whether a decision has changed it since the run, whose rows and answer are as they were.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub pending: bool,
}

/// A decision that no longer settles its [`Cell`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct EarlierDecision {
    /// The value that was decided on.
    pub value: Value,
    /// Confirmed or corrected.
    pub status: CellStatus,
    /// When, in milliseconds since the Unix epoch.
    pub time_ms: i64,
}

/// Names a [`Cell`] in its table.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct CellId {
    /// The document's path.
    pub item: String,
    /// Which of the document's rows, counted from 1. It may be left out if there is one.
    pub row: Option<usize>,
    /// The column's name.
    pub column: String,
}

/// What a person says of a [`Cell`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Verdict {
    /// Its value is right, or for a doubtful cell its suggestion.
    Confirm,
    /// It should have another value.
    Correct {
        /// Text is converted to the column's type. Null if the document does not say.
        value: Value,
        /// The document's words for it.
        quote: Option<String>,
    },
    /// The earlier verdict is withdrawn.
    TakeBack,
}

/// What is left for a person to check in a table, and what their checks show.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct TableReview {
    /// The cells that are doubtful or unchecked, or have an earlier decision.
    pub attention: Vec<CellId>,
    /// What is left of the random sample. A verdict counts once all before it in its column have one.
    pub sample: Vec<CellId>,
    /// The accuracy of each column whose sample has been begun.
    pub accuracy: Vec<Accuracy>,
    /// How many cells are [pending](Cell::pending).
    pub pending: usize,
}

/// Tells a document from others by its content.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fingerprint {
    /// A digest of its bytes, which holds though a later version reads them otherwise.
    pub bytes: Digest,
    /// A digest of all its text and pictures, which holds though it is saved again.
    pub text: Option<Digest>,
}

/// How far a [`Cell`] is checked, from the best to the worst.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CellStatus {
    /// A person found the model's value right.
    Confirmed,
    /// A person gave the value.
    Corrected,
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
    /// For each of those that a decision has changed, its position and what it was. They are in order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub as_read: Vec<(usize, Cell)>,
    /// The ids of the rows that people added, which are the last among the cells.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub added_rows: Vec<Digest>,
    /// The document, if it could be opened.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub document: Option<Fingerprint>,
    /// A digest of the model that read it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reader: Option<Digest>,
    /// For each column whose wording has references, a digest of what it came to ask.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub meanings: BTreeMap<String, Digest>,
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

impl TableRecord {
    /// The cell at `index` as the model left it.
    pub fn read_cell(&self, index: usize) -> &Cell {
        let changed = self.as_read.binary_search_by_key(&index, |(at, _)| *at);
        changed.map_or(&self.cells[index], |at| &self.as_read[at].1)
    }

    /// All the cells as the model left them.
    pub fn read_cells(&self) -> Vec<Cell> {
        (0..self.cells.len()).map(|index| self.read_cell(index).clone()).collect()
    }
}

impl Fingerprint {
    /// Whether both are of one document.
    pub fn is_same(&self, other: &Self) -> bool {
        self.bytes == other.bytes || self.text.is_some() && self.text == other.text
    }
}

impl EarlierDecision {
    #[doc(hidden)]
    pub fn new(value: Value, status: CellStatus, time_ms: i64) -> Self {
        Self { value, status, time_ms }
    }
}

impl CellId {
    /// The cell of a document that has one row.
    pub fn new(item: impl Into<String>, column: impl Into<String>) -> Self {
        Self { item: item.into(), row: None, column: column.into() }
    }

    /// The same column's cell in this row.
    #[must_use]
    pub fn in_row(self, row: usize) -> Self {
        Self { row: Some(row), ..self }
    }
}

impl TableReview {
    /// The usual size of a column's sample. If all of it is right, that shows 90%.
    pub const SAMPLE: usize = 30;
}

impl Verdict {
    /// A correction with no quote.
    pub fn correct(value: impl Into<Value>) -> Self {
        Self::Correct { value: value.into(), quote: None }
    }
}

impl Cell {
    /// Its name in its table.
    pub fn id(&self) -> CellId {
        CellId::new(&self.item, &self.column).in_row(self.row)
    }

    /// Whether a person has confirmed or corrected it.
    pub fn is_decided(&self) -> bool {
        matches!(self.status, CellStatus::Confirmed | CellStatus::Corrected)
    }
}

#[doc(hidden)]
impl Cell {
    /// Its value, even if that is withheld.
    pub fn given(&self) -> &Value {
        if self.value.is_null() { &self.suggestion } else { &self.value }
    }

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
            decided_ms: None,
            model_value: Value::Null,
            earlier_decision: None,
            pending: false,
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
            Self::Confirmed => "confirmed",
            Self::Corrected => "corrected",
            Self::Checked => "checked",
            Self::Quoted => "quoted",
            Self::Unchecked => "unchecked",
            Self::NotStated => "not stated",
            Self::Doubtful => "doubtful",
        })
    }
}

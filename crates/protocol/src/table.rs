//! The table task as a plan has it: which documents, and what to take from each.

use std::ops::Not;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Facts from each of many documents, as rows whose cells are checked against their quotes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Table {
    /// A glob, a folder, a path, or a reference to a list of paths. Default: every document.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub files: Option<Files>,
    /// Where to save the rows: a `.xlsx`, `.csv` or `.jsonl` file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub save: Option<String>,
    /// What one row is, if a document has many. Default: one row for each document.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub row: Option<String>,
    /// A model's or a specialist's name. It reads each document too, and a cell on which it differs is doubtful.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub second_model: Option<String>,
    /// What to take.
    #[serde(default)]
    pub columns: Vec<Column>,
}

/// The documents of a [`Table`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a glob, or a list of them")]
pub enum Files {
    /// One glob, folder, path or reference.
    One(String),
    /// Several.
    Many(Vec<String>),
}

/// One fact of each row.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Column {
    /// Its name in SQL and in the saved file.
    pub name: String,
    /// What it holds, as you would tell a colleague.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub description: String,
    /// The type of its values.
    #[serde(default, rename = "type", skip_serializing_if = "ColumnType::is_text")]
    pub kind: ColumnType,
    /// Whether a cell holds several values.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub list: bool,
    /// The only values that it may have.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub options: Vec<String>,
    /// Words that are likely to stand near the value.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub look_for: String,
    /// Whether all of a long document is read for it, even once a value is found.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub whole: bool,
    /// Whether the spellings of one name, such as "NIKE, Inc." and "Nike Inc", become one.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub merge: bool,
}

/// The type of a [`Column`]'s values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ColumnType {
    /// Words.
    #[default]
    #[serde(alias = "string")]
    Text,
    /// The name of a person, a body or a place, with no words around it.
    Name,
    /// A number, without its currency or unit.
    #[serde(alias = "integer")]
    Number,
    /// A day as `2024-05-14`, or a month or a year if the document says no more.
    Date,
    /// True or false.
    #[serde(alias = "bool")]
    Boolean,
}

impl ColumnType {
    fn is_text(&self) -> bool {
        *self == Self::Text
    }

    /// Whether its values are words, which one thing may have in several spellings.
    pub fn is_words(self) -> bool {
        matches!(self, Self::Text | Self::Name)
    }
}

/// The documents that a glob, a folder or a path names, with no columns yet.
impl From<&str> for Table {
    fn from(files: &str) -> Self {
        Self { files: Some(Files::One(files.to_owned())), ..Self::default() }
    }
}

impl Table {
    /// A table of every document, with these columns.
    pub fn new(columns: Vec<Column>) -> Self {
        Self { columns, ..Self::default() }
    }

    /// The entries of its `files`.
    pub fn file_entries(&self) -> &[String] {
        match &self.files {
            Some(Files::One(entry)) => std::slice::from_ref(entry),
            Some(Files::Many(entries)) => entries,
            None => &[],
        }
    }

    /// What it does, in a sentence.
    #[doc(hidden)]
    pub fn summary(&self) -> String {
        let names = Vec::from_iter(self.columns.iter().map(|column| &*column.name)).join(", ");
        let row = self.row.as_ref().map(|row| format!(" of each row ({row})")).unwrap_or_default();
        match self.file_entries() {
            [] => format!("Take {names}{row} from each document."),
            entries => format!("Take {names}{row} from each of {}.", entries.join(", ")),
        }
    }
}

impl Column {
    /// A column of single texts.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }
}

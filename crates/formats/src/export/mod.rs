//! Writes rows as a file that opens cleanly in a spreadsheet. The same rows always give the same
//! bytes, so a file that need not change does not.

mod checked;
#[cfg(feature = "documents")]
mod one_sheet;
#[cfg(feature = "documents")]
mod package;
mod revision;
#[cfg(feature = "documents")]
mod xlsx;

use std::path::Path;

use jiff::civil::{Date, DateTime, date};
use serde_json::{Map, Value};
use taskloom_protocol::text::plain;

pub use self::{
    checked::{CheckedTable, SheetContent},
    revision::{Edit, Revision, SavedTable},
};
use crate::table::{Rows, csv_line};

/// A kind of file that a table can be saved as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TableFormat {
    /// Comma-separated UTF-8, with the byte-order mark by which Excel knows that encoding.
    Csv,
    /// An Excel workbook of one sheet. It needs the `documents` feature.
    Xlsx,
    /// One JSON object a line.
    JsonLines,
}

/// Why a table could not be saved.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ExportError(String);

impl TableFormat {
    /// The format that the extension of `path` names, in any letter case.
    pub fn of_path(path: impl AsRef<Path>) -> Result<Self, ExportError> {
        let extension = path.as_ref().extension().unwrap_or_default().to_ascii_lowercase();
        match extension.to_str() {
            Some("csv") => Ok(Self::Csv),
            Some("xlsx") => Ok(Self::Xlsx),
            Some("jsonl" | "ndjson") => Ok(Self::JsonLines),
            _ => Err(ExportError("a table's name must end in .csv, .xlsx or .jsonl".into())),
        }
    }

    /// A file with one row for each entry of `list`. An object's keys are columns, and an entry
    /// that is not an object is in the column `value`. Outside JSON Lines, a nested array or object
    /// is written as JSON text.
    pub fn write(self, list: &[Value]) -> Result<Vec<u8>, ExportError> {
        let too_large = |reason| ExportError(format!("the list is too large: {reason}"));
        self.write_rows(&Rows::of_list(list, &[]).map_err(too_large)?)
    }

    /// Whether a file of one table, in place of one that holds `existing`, would drop other sheets
    /// than its `own`.
    #[doc(hidden)]
    pub fn would_drop_sheets(existing: &[u8], own: &[&str]) -> bool {
        #[cfg(feature = "documents")]
        if let Ok(sheets) = crate::table::workbook::sheets(existing, u64::from(u32::MAX)) {
            let filled = Vec::from_iter(sheets.iter().filter(|sheet| !sheet.is_empty()));
            return filled.len() > 1 && filled.iter().any(|sheet| !own.contains(&&*sheet.name));
        }
        _ = (existing, own);
        false
    }

    /// A file of these rows.
    pub fn write_rows(self, rows: &Rows) -> Result<Vec<u8>, ExportError> {
        let mut writer = self.writer(&rows.columns)?;
        rows.values.iter().try_for_each(|row| writer.push(row))?;
        writer.finish()
    }

    /// A file with this header, to which rows are added one by one.
    pub fn writer(self, columns: &[String]) -> Result<TableWriter, ExportError> {
        Ok(TableWriter(match self {
            Self::Csv => {
                let mut text = String::from('\u{feff}');
                push_csv(&mut text, columns.iter().map(|name| as_plain_text(name)));
                Content::Csv(text)
            }
            Self::JsonLines => {
                Content::JsonLines { columns: columns.to_vec(), text: String::new() }
            }
            #[cfg(feature = "documents")]
            Self::Xlsx => Content::Xlsx(Box::new(xlsx::Sheet::new(columns).map_err(ExportError)?)),
            #[cfg(not(feature = "documents"))]
            Self::Xlsx => return Err(ExportError("XLSX needs the `documents` feature".into())),
        }))
    }
}

/// A workbook with a sheet put in.
pub struct WithSheet {
    /// The file.
    pub bytes: Vec<u8>,
    /// Whether it had a sheet of that name.
    pub has_replaced: bool,
}

impl WithSheet {
    /// The `existing` workbook, or a new one, with `rows` as its sheet `name`.
    pub fn new(existing: Option<&[u8]>, name: &str, rows: &Rows) -> Result<Self, ExportError> {
        #[cfg(feature = "documents")]
        return one_sheet::put(existing, name, rows).map_err(ExportError);
        #[cfg(not(feature = "documents"))]
        {
            _ = (existing, name, rows);
            Err(ExportError("XLSX needs the `documents` feature".into()))
        }
    }
}

/// A file that is being written. It keeps its rows only as the file has them.
pub struct TableWriter(Content);

enum Content {
    Csv(String),
    JsonLines {
        columns: Vec<String>,
        text: String,
    },
    #[cfg(feature = "documents")]
    Xlsx(Box<xlsx::Sheet>),
}

impl TableWriter {
    /// Adds a row, which has one value a column.
    pub fn push(&mut self, row: &[Value]) -> Result<(), ExportError> {
        match &mut self.0 {
            Content::Csv(text) => push_csv(text, row.iter().map(csv_field)),
            Content::JsonLines { columns, text } => {
                let object = Map::from_iter(columns.iter().cloned().zip(row.iter().cloned()));
                *text += &format!("{}\n", Value::Object(object));
            }
            #[cfg(feature = "documents")]
            Content::Xlsx(sheet) => sheet.push(row).map_err(ExportError)?,
        }
        Ok(())
    }

    /// How many bytes of text it has so far.
    pub fn size(&self) -> usize {
        match &self.0 {
            Content::Csv(text) | Content::JsonLines { text, .. } => text.len(),
            #[cfg(feature = "documents")]
            Content::Xlsx(sheet) => sheet.text_bytes,
        }
    }

    /// The file's bytes.
    pub fn finish(self) -> Result<Vec<u8>, ExportError> {
        match self.0 {
            Content::Csv(text) | Content::JsonLines { text, .. } => Ok(text.into_bytes()),
            #[cfg(feature = "documents")]
            Content::Xlsx(sheet) => xlsx::workbook_of(vec![*sheet]).map_err(ExportError),
        }
    }
}

fn push_csv(text: &mut String, fields: impl Iterator<Item = String>) {
    let line = csv_line(fields);
    // Readers skip an empty line, and would lose the row.
    *text += if line.is_empty() { "\"\"" } else { &line };
    *text += "\r\n";
}

fn csv_field(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => as_plain_text(text),
        other => plain(other).into_owned(),
    }
}

/// CSV cannot mark a field as text, so one that a spreadsheet would run gets an apostrophe.
fn as_plain_text(text: &str) -> String {
    let is_number = |rest: &str| rest.chars().all(|c| c.is_ascii_digit() || c == '.');
    let is_formula = match text.trim_start().split_at_checked(1) {
        Some(("=" | "@", _)) => true,
        Some(("+" | "-", rest)) => !is_number(rest),
        _ => false,
    };
    if is_formula { format!("'{text}") } else { text.to_owned() }
}

/// An ISO date, with or without a time, as Excel counts days. One with a time zone has none, and
/// neither has one from before March 1900, where Excel's calendar is wrong.
fn day_number(text: &str) -> Option<f64> {
    const DAY_ZERO: Date = date(1899, 12, 30);
    let (day, time) = text.split_at_checked(10)?;
    let is_time = |time: &str| {
        time.contains(':') && time.chars().all(|c| c.is_ascii_digit() || matches!(c, ':' | '.'))
    };
    let has_form = day.as_bytes()[4] == b'-'
        && (time.is_empty() || time.strip_prefix([' ', 'T']).is_some_and(is_time));
    let moment: DateTime = has_form.then(|| text.parse().ok())??;
    let days = moment.duration_since(DAY_ZERO.into()).as_secs_f64() / 86_400.0;
    (moment.date() >= date(1900, 3, 1)).then_some(days)
}

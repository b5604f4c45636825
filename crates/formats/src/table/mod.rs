//! Reads tables as people save them. Where the meaning is plain the result is the clean file's;
//! where it is not, the values are left as text or the reading is explained in a note.
//!
//! A file's bytes become rows (`file`), the rows are cut into the tables that they hold
//! (`sections`), and the wanted ones are picked (`choice`). Each loses its titles and totals
//! (`layout`). What is left of all the files is stacked (`union`) and then typed (`typing`).

mod cell;
mod choice;
mod column;
mod date;
mod delimited;
mod file;
#[cfg(feature = "documents")]
mod html;
mod layout;
mod list;
mod number;
mod numeric;
mod origin;
mod records;
mod row;
mod rows;
mod sections;
mod typing;
mod union;
#[cfg(feature = "documents")]
pub mod workbook;

use encoding_rs::Encoding;

use self::row::Row;
pub use self::{
    cell::Cell,
    choice::Choice,
    column::{Column, Kind},
    file::FileTables,
    number::Mark,
    rows::{Rows, VALUE_COLUMN},
    union::Union,
};

const MAX_CELLS: usize = 5_000_000;
const MAX_COLUMNS: usize = 1_000;

/// Typed columns of equal length.
pub struct Table {
    /// In the order of the file.
    pub columns: Vec<Column>,
    /// How many rows it has.
    pub rows: usize,
    /// The text above the header.
    pub title: Option<String>,
    /// Where in the file the header is, counted from 1.
    pub header_line: Option<usize>,
    /// What was left out or may be wrong, whichever columns are used.
    pub notes: Vec<String>,
}

/// What a caller may say about files that do not say it themselves.
#[derive(Clone, Copy, PartialEq)]
pub struct ReadOptions {
    /// The encoding of a text.
    pub encoding: Option<&'static Encoding>,
    /// The mark before decimals.
    pub decimal: Option<Mark>,
}

/// What a table's rows were read from.
#[derive(Clone, Copy, PartialEq)]
#[cfg_attr(not(feature = "documents"), expect(dead_code))]
enum Format {
    /// Text with this separator.
    Delimited(char),
    Sheet,
    Html,
    /// An HTML table that marks its header.
    HtmlWithHeader,
}

/// A table's cells under its column names, not yet typed.
#[derive(Default)]
struct Grid {
    names: Vec<String>,
    rows: Vec<Row>,
    title: Option<String>,
    header_line: Option<usize>,
    notes: Vec<Note>,
}

/// Something that whoever uses a table must know about its file.
struct Note {
    /// Of the notes that many files have on one topic, one is shown.
    topic: &'static str,
    text: String,
}

/// Fields as one line of CSV, without its line end.
pub fn csv_line(fields: impl Iterator<Item = String>) -> String {
    let quote = |field: String| match field.contains([',', '"', '\n', '\r']) {
        true => format!("\"{}\"", field.replace('"', "\"\"")),
        false => field,
    };
    fields.map(quote).collect::<Vec<_>>().join(",")
}

fn check_size(cells: usize, columns: usize) -> Result<(), String> {
    if cells > MAX_CELLS || columns > MAX_COLUMNS {
        return Err(format!("it has more than {MAX_CELLS} cells or {MAX_COLUMNS} columns"));
    }
    Ok(())
}

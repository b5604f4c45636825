//! Reads tables as people save them. Where the meaning is plain the result is the clean file's.
//! Where it is not, a [`Note`] or a column's ambiguity says what would settle it.
//!
//! A file's bytes become rows (`file`), the rows are cut into the tables that they hold
//! (`sections`), and the wanted ones are picked (`choice`). Each loses its titles and totals
//! (`layout`). What is left of all the files is stacked (`union`) and then typed (`typing`).
//!
//! | In the file | Result |
//! |---|---|
//! | `,` `;` `\|` or tabs, `sep=`, any line ends, empty rows, spaces around values, titles above the header | as the clean file |
//! | `2024` over `Sales` and `Costs` in the header | `2024 Sales` and `2024 Costs`, unless the lower names alone are distinct |
//! | `1,200.50`, `1.200,50`, `1 200,5`, `(45.10)`, `45.10-`, full-width digits | numbers |
//! | `"3,968"` in a file separated by commas, when nothing says otherwise | 3968 |
//! | `007`, `12E3`, `1.1` beside `1.10`, `+4930123456`, more than 18 digits, an XLSX cell formatted `00000` | text, as it is written |
//! | `31.01.2024`, `1/31/2024`, `31 Jan 2024` | ISO dates |
//! | `9:30`, `1:05 PM` | text that sorts by time |
//! | `true`, `FALSE` | 1 and 0 |
//! | One unit throughout a column: `$5`, `$1.5M`, `15%`, `3 kg` | the numbers 5, 1500000, 15 and 3 |
//! | `n/a`, `NaN` or `-` among numbers | NULL |
//! | `tbd` or `#DIV/0!` among numbers or dates | text, which sorts last and fails a calculation |
//! | `01/02/2024` or `1.200` when nothing settles it; `Jan 2024`; mixed units | text that can be copied, but not compared or added |
//! | A total that adds up, rounded or not; a row of units; a repeated header; a remark below | left out |
//! | A `Total` that does not add up, or a last row that is the sum of the others | an error, unless the query names that row |
//! | A label or a year that is merged over rows | in each of them |
//! | An amount that is merged over rows | in the first, so that a sum counts it once. Other uses are a doubt. |
//! | A formula that was never calculated | its text, and a doubt |
//! | `Acme` and `ACME`, where the query groups by them or looks for one | different values, and a doubt |
//! | More fields than the header, an unclosed quote | an error that names the line |

mod cell;
mod choice;
mod code;
mod column;
mod date;
mod date_column;
mod delimited;
mod file;
mod foot;
pub(crate) mod grid;
mod header;
#[cfg(feature = "documents")]
mod html;
mod layout;
mod list;
mod note;
mod number;
mod numeric;
mod origin;
mod records;
mod row;
mod rows;
mod sections;
mod side_by_side;
pub(crate) mod totals;
mod typing;
mod union;
mod values;
#[cfg(feature = "documents")]
pub mod workbook;

use encoding_rs::Encoding;

use self::row::Row;
pub use self::{
    cell::{Cell, CellRef},
    choice::Choice,
    column::{Column, Kind},
    date::{Order, clock_seconds},
    file::FileTables,
    note::{Concerns, Note, Risk},
    number::{Mark, looks_like_number},
    rows::{Rows, VALUE_COLUMN},
    totals::Totals,
    union::Union,
    values::Values,
};

const MAX_CELLS: usize = 30_000_000;
/// For lists and web pages, whose cells cost many times what a file's do.
const MAX_UNPACKED_CELLS: usize = 5_000_000;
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
    pub header_line: Option<u32>,
    /// What was left out or may be wrong, whichever columns are used.
    pub notes: Vec<Note>,
}

/// What a caller may say about files that do not say it themselves.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct ReadOptions {
    /// The encoding of a text.
    pub encoding: Option<&'static Encoding>,
    /// The mark before decimals.
    pub decimal: Option<Mark>,
    /// The order of day and month.
    pub dates: Option<Order>,
    /// The line of the header.
    pub header: Option<u32>,
    /// What to do with rows that may be totals.
    pub totals: Option<Totals>,
}

/// What a table's rows were read from.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(not(feature = "documents"), expect(dead_code))]
enum Format {
    /// Text with this separator.
    Delimited(char),
    Json,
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
    header_line: Option<u32>,
    notes: Vec<Note>,
}

/// Fields as one line of CSV, without its line end.
pub fn csv_line(fields: impl Iterator<Item = String>) -> String {
    delimited_line(fields, ',')
}

pub(crate) fn delimited_line(fields: impl Iterator<Item = String>, separator: char) -> String {
    let quote = |field: String| match field.contains([separator, '"', '\n', '\r']) {
        true => format!("\"{}\"", field.replace('"', "\"\"")),
        false => field,
    };
    fields.map(quote).collect::<Vec<_>>().join(&separator.to_string())
}

fn check_size(cells: usize, columns: usize) -> Result<(), String> {
    check_size_within(MAX_CELLS, cells, columns)
}

fn check_size_within(max_cells: usize, cells: usize, columns: usize) -> Result<(), String> {
    if cells > max_cells || columns > MAX_COLUMNS {
        return Err(format!("it has more than {max_cells} cells or {MAX_COLUMNS} columns"));
    }
    Ok(())
}

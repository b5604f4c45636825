//! A saved table after people have worked in it. Their rows stay in their order and all that they added
//! stays in its place, since only the table's own cells are compared and changed.

mod pairing;
mod plan;
#[cfg(feature = "documents")]
mod workbook;

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use taskloom_protocol::{Digest, text::plain};

use self::pairing::{Located, says};
use super::{
    CheckedTable, ExportError, SheetContent, TableFormat, checked::Mark, csv_field, day_number,
};
use crate::table::delimited_line;
use crate::table::grid::{self, Grid};

/// The file as it is now.
pub struct SavedTable {
    /// That of its bytes.
    pub digest: Digest,
    sheets: Vec<(String, Grid)>,
    /// That of a CSV file.
    separator: Option<char>,
}

/// One of the table's own cells, as the file has it.
pub struct Edit {
    /// Which of [`CheckedTable::SHEETS`] it is on.
    pub sheet: &'static str,
    /// Where it is, as in `Table!B7`.
    pub place: String,
    /// The document that its row is about.
    pub file: String,
    /// Which of that document's rows, counted from 1.
    pub number: usize,
    /// Its column on the sheet.
    pub column: String,
    /// For a row of the evidence, the table's column that it is about.
    subject: Option<String>,
    /// What it is compared with.
    pub was: Value,
    /// What it holds.
    pub text: String,
    /// Whether `was` is what an earlier run wrote there, and not what is to be written.
    pub is_of_earlier_row: bool,
}

/// The changes that bring a [`SavedTable`] up to date.
#[derive(Serialize, Deserialize)]
pub struct Revision {
    /// The digest of the file that it is for.
    pub of: Digest,
    /// What it cannot keep, each in a sentence.
    pub lost: Vec<String>,
    sheets: Vec<SheetChanges>,
}

#[derive(Default, Serialize, Deserialize)]
struct SheetChanges {
    name: String,
    header: usize,
    /// By row and column, counted from 0.
    cells: Vec<(usize, usize, Change)>,
    /// The rows that are left with nothing but their names, and so may go.
    spent_rows: Vec<usize>,
}

#[derive(Serialize, Deserialize)]
enum Change {
    /// With the format that the cell has, if that suits only some values.
    Value(Value, Option<Format>),
    Mark(Option<Mark>),
    /// To the file of this name, or to none.
    Link(Option<String>),
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Format {
    Date,
    Percentage,
}

impl Format {
    /// That of a cell with this text.
    fn of(text: &str) -> Option<Self> {
        let percentage = text.ends_with('%').then_some(Self::Percentage);
        day_number(text).map(|_| Self::Date).or(percentage)
    }
}

impl Edit {
    /// The table's column that it is about, and whether it is that cell's status and not its value.
    pub fn cell_column(&self) -> Option<(&str, bool)> {
        match (&self.subject, &*self.column) {
            (None, column) => (self.sheet == CheckedTable::SHEETS[0]).then_some((column, false)),
            (Some(subject), "value") => Some((subject, false)),
            (Some(subject), "status") => Some((subject, true)),
            _ => None,
        }
    }
}

impl SavedTable {
    /// None if it cannot be read, or is of a format that people do not edit.
    pub fn open(bytes: &[u8], format: TableFormat, max_file_bytes: u64) -> Option<Self> {
        #[cfg(not(feature = "documents"))]
        let _ = max_file_bytes;
        let (sheets, separator) = match format {
            TableFormat::Csv => {
                let (grid, separator) = grid::of_csv(bytes).ok()?;
                (vec![(CheckedTable::SHEETS[0].to_owned(), grid)], Some(separator))
            }
            #[cfg(feature = "documents")]
            TableFormat::Xlsx => (grid::of_workbook(bytes, max_file_bytes).ok()?, None),
            _ => return None,
        };
        Some(Self { digest: Digest::of(bytes), sheets, separator })
    }

    /// Whether it was saved where a comma marks decimals.
    pub fn has_decimal_comma(&self) -> bool {
        self.separator == Some(';')
    }

    /// Whether it has the sheet that repeats each value as it was written.
    pub fn has_evidence(&self) -> bool {
        self.sheets.iter().any(|(name, _)| name == CheckedTable::SHEETS[1])
    }

    /// Tells, with no run to compare with, a cell that differs from the `new` sheets and yet holds no
    /// work of a person's. A workbook's evidence repeats each value as it was written, and says who
    /// decided it.
    pub fn as_its_evidence_says(&self, new: &[SheetContent]) -> impl Fn(&Edit) -> bool + use<> {
        let [table, evidence, ..] = CheckedTable::SHEETS;
        let is_decided =
            |status: &str| ["confirmed", "corrected"].contains(&&*status.to_lowercase());
        let mut values = HashMap::new();
        if let Some(sheet) = self.locate(&CheckedTable::default().evidence()) {
            for row in sheet.body() {
                let text = |name| sheet.column(name).map_or("", |column| sheet.text(row, column));
                if !is_decided(text("status")) {
                    let cell = ["file", "row", "column"].map(|it| text(it).to_owned());
                    values.insert(cell, text("value").to_owned());
                }
            }
        }
        let cell_of = |edit: &Edit| {
            let column = edit.subject.as_ref().unwrap_or(&edit.column);
            [edit.file.clone(), edit.number.to_string(), column.clone()]
        };
        let is_repeated = move |it: &Edit| values.get(&cell_of(it)) == Some(&it.text);
        let edits = self.edits(new).into_iter().filter(|it| it.sheet == table && is_repeated(it));
        let outdated = HashSet::<_>::from_iter(edits.map(|it| cell_of(&it)));
        move |edit| match &*edit.column {
            _ if edit.sheet == table => is_repeated(edit),
            _ if edit.sheet != evidence => true,
            "status" => !is_decided(&edit.text),
            // A value's evidence changes with it. Otherwise somebody may have typed there.
            column => column == "page" || outdated.contains(&cell_of(edit)),
        }
    }

    /// The cells of each row that somebody has added to what was `written`, under a document's name. If
    /// one of that document's own rows has gone, the new one may be the same, and is not given.
    pub fn added_rows(&self, written: &[SheetContent]) -> Vec<Vec<Edit>> {
        let Some((content, sheet)) = written.first().and_then(|it| Some((it, self.locate(it)?)))
        else {
            return Vec::new();
        };
        let places = sheet.rows_of(content);
        let gone = content.rows.values.iter().zip(&places).filter(|(_, place)| place.is_none());
        let lacks_a_row = HashSet::<_>::from_iter(gone.map(|(row, _)| shown(&row[0])));
        let own = HashSet::<_>::from_iter(places.into_iter().flatten());
        let cells = |row: usize| {
            let text = |column| sheet.unescaped(sheet.text(row, column)).to_owned();
            let file = text(sheet.column(&content.rows.columns[0])?);
            let cell = |name: &String| {
                let column = sheet.column(name)?;
                Some(Edit {
                    sheet: content.name,
                    place: sheet.place((row, column)),
                    file: file.clone(),
                    number: 0,
                    column: name.clone(),
                    subject: None,
                    was: Value::Null,
                    text: text(column),
                    is_of_earlier_row: false,
                })
            };
            (!lacks_a_row.contains(&file))
                .then(|| content.rows.columns.iter().filter_map(cell).collect())
        };
        let others = sheet.body().filter(|row| !own.contains(row) && !sheet.is_total(*row));
        others.filter_map(cells).collect()
    }

    /// The cells that differ from what was `written`, those of the first sheet first.
    pub fn edits(&self, written: &[SheetContent]) -> Vec<Edit> {
        self.cells(written, false)
    }

    /// The cells that are as they were `written`.
    pub fn matches(&self, written: &[SheetContent]) -> Vec<Edit> {
        self.cells(written, true)
    }

    /// How many cells and rows differ from these sheets.
    pub fn distance_from(&self, written: &[SheetContent]) -> usize {
        let unpaired = |content: &SheetContent| {
            let sheet = self.locate(content)?;
            let paired = sheet.rows_of(content).into_iter().flatten().count();
            Some(content.rows.values.len() + sheet.body().count() - 2 * paired)
        };
        self.edits(written).len() + written.iter().filter_map(unpaired).sum::<usize>()
    }

    fn cells(&self, written: &[SheetContent], are_same: bool) -> Vec<Edit> {
        let mut found = Vec::new();
        for (content, sheet) in written.iter().filter_map(|it| Some((it, self.locate(it)?))) {
            let numbers = pairing::numbers(content);
            for (row, at) in sheet
                .rows_of(content)
                .into_iter()
                .enumerate()
                .filter_map(|(row, at)| Some((row, at?)))
            {
                let columns = content.rows.columns.iter().enumerate();
                for (column, position) in
                    columns.filter_map(|(column, name)| Some((column, sheet.column(name)?)))
                {
                    if says(sheet.text(at, position), &content.rows.values[row][column]) == are_same
                    {
                        found.push(sheet.edit(
                            (at, position),
                            content,
                            (row, column),
                            numbers[row],
                        ));
                    }
                }
            }
        }
        found
    }

    /// The sheet that holds `content`, even if the first has been renamed.
    fn locate(&self, content: &SheetContent) -> Option<Located<'_>> {
        let is_named = |name: &str| name.eq_ignore_ascii_case(content.name);
        let is_candidate = |name: &str| {
            content.name == CheckedTable::SHEETS[0]
                && !CheckedTable::SHEETS.iter().any(|it| it.eq_ignore_ascii_case(name))
        };
        let named = self.sheets.iter().filter(|(name, _)| is_named(name));
        let mut sheets =
            named.chain(self.sheets.iter().take(1).filter(|(name, _)| is_candidate(name)));
        sheets.find_map(|(name, grid)| Located::of(name, grid, content, self.separator.is_some()))
    }
}

impl Revision {
    /// The file, which held `before`. `way_to_files` is what a file's path needs before it in a link.
    pub fn apply(
        &self,
        before: &[u8],
        format: TableFormat,
        way_to_files: &str,
    ) -> Result<Vec<u8>, ExportError> {
        #[cfg(not(feature = "documents"))]
        let _ = way_to_files;
        match (format, &self.sheets[..]) {
            (_, []) => Ok(before.to_vec()),
            #[cfg(feature = "documents")]
            (TableFormat::Xlsx, sheets) => {
                workbook::apply(before, sheets, way_to_files).map_err(ExportError)
            }
            (_, [sheet, ..]) => csv(before, sheet).map_err(ExportError),
        }
    }
}

fn csv(before: &[u8], changes: &SheetChanges) -> Result<Vec<u8>, String> {
    let (mut grid, separator) = grid::of_csv(before)?;
    for (row, column, change) in &changes.cells {
        if let Change::Value(value, _) = change {
            let row = grid.entry(*row).or_default();
            row.resize(row.len().max(column + 1), String::new());
            row[*column] = match value {
                Value::Number(number) if separator == ';' => number.to_string().replace('.', ","),
                other => csv_field(other),
            };
        }
    }
    let field = |row: &[String], column: usize| row.get(column).cloned().unwrap_or_default();
    let width = grid.values().map(Vec::len).max().unwrap_or(0);
    let is_used =
        |column: &usize| grid.values().any(|row| row.get(*column).is_some_and(|it| !it.is_empty()));
    let columns = Vec::from_iter((0..width).filter(is_used));
    let mut text = String::from('\u{feff}');
    let numbers = 0..grid.last_key_value().map_or(0, |(last, _)| last + 1);
    for number in numbers.filter(|number| changes.spent_rows.binary_search(number).is_err()) {
        let row = grid.get(&number).map_or(&[][..], Vec::as_slice);
        text += &delimited_line(columns.iter().map(|&column| field(row, column)), separator);
        text += "\r\n";
    }
    Ok(text.into_bytes())
}

/// A value as a cell shows it.
fn shown(value: &Value) -> String {
    if value.is_null() { String::new() } else { plain(value).into_owned() }
}

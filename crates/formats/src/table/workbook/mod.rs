//! The sheets of an XLSX, XLS or ODS workbook as rows of cells. One stray cell in a far corner
//! would make a dense grid enormous, so each format is measured or streamed within a budget.

mod ods;

use std::io::Cursor;

use calamine::{Data, ExcelDateTime, Ods, Reader, SheetType, Xls, XlsError, XlsOptions, Xlsx};
use jiff::SignedDuration;

use super::{Cell, Row, csv_line};
use crate::documents::{
    COMPOUND_FILE, ZIP,
    packed::{
        Budget,
        archive::{self, Archive},
        contained, damaged,
    },
};

type Bytes<'a> = Cursor<&'a [u8]>;

enum Kind {
    Xlsx,
    Xls,
    Ods,
}

impl Kind {
    fn of(bytes: &[u8]) -> Option<Self> {
        if bytes.starts_with(COMPOUND_FILE) {
            // Old Word files are compound files too. Each 128-byte entry of the directory starts
            // with a stream's name in UTF-16.
            let names = [b"W\0o\0r\0k\0b\0o\0o\0k\0\0\0".as_slice(), b"B\0o\0o\0k\0\0\0"];
            let is_workbook = |entry: &[u8]| {
                names
                    .iter()
                    .any(|it| entry.get(..it.len()).is_some_and(|n| n.eq_ignore_ascii_case(it)))
            };
            return bytes.chunks(128).any(is_workbook).then_some(Self::Xls);
        }
        let mut archive = bytes.starts_with(ZIP).then(|| Archive::new(Cursor::new(bytes)))?.ok()?;
        match archive.index_for_name("xl/workbook.xml") {
            Some(_) => Some(Self::Xlsx),
            None => ods::is_spreadsheet(&mut archive).then_some(Self::Ods),
        }
    }
}

/// One sheet of a workbook.
pub struct Sheet {
    pub(super) name: String,
    pub(super) rows: Vec<Row>,
}

/// Whether `bytes` are an XLSX, XLS or ODS file.
pub fn is_workbook(bytes: &[u8]) -> bool {
    Kind::of(bytes).is_some()
}

/// `max_file_bytes` bounds what the workbook may unpack to.
pub fn sheets(bytes: &[u8], max_file_bytes: u64) -> Result<Vec<Sheet>, String> {
    let budget = Budget::for_file_limit(max_file_bytes);
    let measured = || {
        let mut archive = Archive::new(Cursor::new(bytes)).map_err(damaged)?;
        archive::measure(&mut archive, budget).map(|()| archive)
    };
    contained(|| match Kind::of(bytes).ok_or("it is not a workbook")? {
        Kind::Xlsx => {
            measured()?;
            streamed_sheets(Xlsx::new(Cursor::new(bytes)).map_err(damaged)?, budget)
        }
        Kind::Ods => {
            ods::measure_repeats(&mut measured()?, budget)?;
            loaded_sheets(Ods::new(Cursor::new(bytes)).map_err(damaged)?, budget)
        }
        Kind::Xls => loaded_sheets(open_xls(bytes, budget)?, budget),
    })
}

/// Every sheet as CSV, under a line with its name.
pub fn text(bytes: &[u8], max_file_bytes: u64) -> Result<String, String> {
    let mut text = String::new();
    for Sheet { name, rows } in sheets(bytes, max_file_bytes)? {
        text += &format!("--- sheet {name} ---\n");
        for row in rows {
            text += &csv_line(row.cells.iter().map(Cell::to_string));
            text.push('\n');
        }
    }
    Ok(text)
}

fn open_xls(bytes: &[u8], budget: Budget) -> Result<Xls<Bytes<'_>>, String> {
    let mut options = XlsOptions::default();
    options.max_cells = budget.left() as usize / size_of::<Data>();
    Xls::new_with_options(Cursor::new(bytes), options).map_err(|error| match error {
        XlsError::CellLimitExceeded { .. } => Budget::SPENT.into(),
        XlsError::Password => "it is protected by a password".into(),
        error => damaged(error),
    })
}

fn sheet_names<'a>(workbook: &impl Reader<Bytes<'a>>) -> Vec<String> {
    let sheets = workbook.sheets_metadata().iter().filter(|it| it.typ == SheetType::WorkSheet);
    sheets.map(|sheet| sheet.name.clone()).collect()
}

fn streamed_sheets(
    mut workbook: Xlsx<Bytes<'_>>,
    mut budget: Budget,
) -> Result<Vec<Sheet>, String> {
    let mut sheets = Vec::new();
    for name in sheet_names(&workbook) {
        let mut reader = workbook.worksheet_cells_reader(&name).map_err(damaged)?;
        let mut sheet = Sheet { name, rows: Vec::new() };
        while let Some(found) = reader.next_cell_with_formula().map_err(damaged)? {
            let cell = match (Data::from(found.value), found.formula) {
                // A program wrote the workbook and nothing has calculated it, so it is no blank.
                (Data::Empty, Some(formula)) => Cell::of_text(&format!("={formula}")),
                (value, _) => cell(&value),
            };
            sheet.put(found.pos.0 as usize, found.pos.1 as usize, cell, &mut budget)?;
        }
        sheets.push(sheet);
    }
    Ok(sheets)
}

fn loaded_sheets<'a, W>(mut workbook: W, mut budget: Budget) -> Result<Vec<Sheet>, String>
where
    W: Reader<Bytes<'a>, Error: ToString>,
{
    let mut sheets = Vec::new();
    for name in sheet_names(&workbook) {
        let range = workbook.worksheet_range(&name).map_err(damaged)?;
        let (top, left) = range.start().unwrap_or_default();
        let mut sheet = Sheet { name, rows: Vec::new() };
        for (row, column, value) in range.used_cells() {
            sheet.put(top as usize + row, left as usize + column, cell(value), &mut budget)?;
        }
        sheets.push(sheet);
    }
    Ok(sheets)
}

impl Sheet {
    /// Whether it has no rows.
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// Cells come row by row, and are counted from 0.
    fn put(
        &mut self,
        row: usize,
        column: usize,
        cell: Cell,
        budget: &mut Budget,
    ) -> Result<(), String> {
        if cell.is_empty() {
            return Ok(());
        }
        let line = row + 1;
        let follows_blank = self.rows.last().is_some_and(|last| last.line + 1 < line);
        let open = self.rows.pop_if(|row| row.line == line);
        let mut row = open.unwrap_or(Row { line, follows_blank, cells: Vec::new() });
        let width = row.cells.len().max(column + 1);
        let added = (width - row.cells.len()) * size_of::<Cell>();
        budget.spend((added + cell.text().map_or(0, str::len)) as u64)?;
        row.cells.resize(width, Cell::Empty);
        row.cells[column] = cell;
        self.rows.push(row);
        Ok(())
    }
}

fn cell(value: &Data) -> Cell {
    match value {
        Data::Empty => Cell::Empty,
        Data::Int(number) => Cell::Integer(*number),
        Data::Float(number) => Cell::of_number(*number),
        Data::Bool(truth) => Cell::of_text(&truth.to_string()),
        Data::String(text) => Cell::of_text(text),
        Data::DateTime(moment) => Cell::of_text(&moment_text(moment)),
        Data::DateTimeIso(text) => {
            Cell::of_text(&text.trim_end_matches("T00:00:00").replacen('T', " ", 1))
        }
        Data::DurationIso(text) => match text.parse::<SignedDuration>() {
            Ok(duration) => Cell::of_text(&clock_text(duration.as_secs_f64())),
            Err(_) => Cell::of_text(text),
        },
        Data::Error(error) => Cell::of_text(&error.to_string()),
    }
}

fn moment_text(moment: &ExcelDateTime) -> String {
    if moment.is_duration() || (0.0..1.0).contains(&moment.as_f64()) {
        return clock_text(moment.as_f64() * 86_400.0);
    }
    let (year, month, day, hour, minute, second, _) = moment.to_ymd_hms_milli();
    let date = format!("{year:04}-{month:02}-{day:02}");
    match (hour, minute, second) {
        (0, 0, 0) => date,
        _ => format!("{date} {hour:02}:{minute:02}:{second:02}"),
    }
}

fn clock_text(seconds: f64) -> String {
    let sign = if seconds < 0.0 { "-" } else { "" };
    let seconds = seconds.abs().round() as u64;
    format!("{sign}{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}

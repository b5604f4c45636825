//! The sheets of an XLSX, XLSB, XLS or ODS workbook as rows of cells. One stray cell in a far corner
//! would make a dense grid enormous, so each format is measured or streamed within a budget.

mod cells;
mod ods;
mod xlsx;

use std::{
    collections::{HashMap, HashSet},
    io::Cursor,
};

use calamine::{
    Data, DataType, Dimensions, ExcelDateTime, Ods, Reader, SheetType, SheetVisible, Xls, XlsError,
    XlsOptions, Xlsb,
};
use jiff::SignedDuration;

use self::cells::{Cells, Position};
use super::{Cell, Row, csv_line};
use crate::documents::{
    COMPOUND_FILE, ZIP,
    packed::{
        Budget,
        archive::{self, Archive},
        contained, damaged,
        sheets::{self as looks, MixedTexts},
    },
};

type Bytes<'a> = Cursor<&'a [u8]>;

enum Kind {
    Xlsx,
    Xlsb,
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
            None if archive.index_for_name("xl/workbook.bin").is_some() => Some(Self::Xlsb),
            None => ods::is_spreadsheet(&mut archive).then_some(Self::Ods),
        }
    }
}

/// One sheet of a workbook.
pub struct Sheet {
    pub(crate) name: String,
    pub(super) is_hidden: bool,
    pub(super) rows: Vec<Row>,
    /// How many cells were left out as struck.
    pub(super) struck_cells: usize,
}

/// Whether `bytes` are an XLSX, XLSB, XLS or ODS file.
pub fn is_workbook(bytes: &[u8]) -> bool {
    Kind::of(bytes).is_some()
}

/// `max_file_bytes` bounds what the workbook may unpack to.
pub fn sheets(bytes: &[u8], max_file_bytes: u64) -> Result<Vec<Sheet>, String> {
    sheets_with(Percentages::AsFractions, bytes, max_file_bytes)
}

/// What a cell of XLSX gives that shows 15%.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Percentages {
    AsFractions,
    AsTyped,
}

pub(super) fn sheets_with(
    percentages: Percentages,
    bytes: &[u8],
    max_file_bytes: u64,
) -> Result<Vec<Sheet>, String> {
    let budget = Budget::for_file_limit(max_file_bytes);
    let measured = || {
        let mut archive = Archive::new(Cursor::new(bytes)).map_err(damaged)?;
        archive::measure(&mut archive, budget).map(|()| archive)
    };
    contained(|| match Kind::of(bytes).ok_or("it is not a workbook")? {
        Kind::Xlsx => xlsx::sheets(bytes, &mut measured()?, percentages, budget),
        Kind::Xlsb => measured().and_then(|_| xlsb_sheets(bytes, budget)),
        Kind::Ods => {
            let mut archive = measured()?;
            let mut merges = ods::survey(&mut archive, budget)?;
            let struck = looks::ods::struck_cells(&mut archive)?;
            let workbook = Ods::new(Cursor::new(bytes)).map_err(damaged)?;
            let looks = (struck, MixedTexts::of_ods(&mut archive));
            loaded_sheets(workbook, |_, name| merges.remove(name), looks, budget)
        }
        Kind::Xls => {
            let merges =
                |workbook: &Xls<_>, name: &str| workbook.merge_cells_by_sheet_name(name).ok();
            let looks = (looks::xls::struck_cells(bytes), MixedTexts::of_xls(bytes));
            loaded_sheets(open_xls(bytes, budget)?, merges, looks, budget)
        }
    })
}

/// The line that stands for a hidden sheet in a workbook's text.
pub(crate) fn hidden_sheet(name: &str) -> String {
    format!("[The sheet {name} is hidden. SQL can read it.]\n")
}

/// Every visible sheet as CSV, under a line with its name.
pub fn text(bytes: &[u8], max_file_bytes: u64) -> Result<String, String> {
    let mut text = String::new();
    for Sheet { name, rows, is_hidden, .. } in sheets(bytes, max_file_bytes)? {
        if is_hidden {
            text += &hidden_sheet(&name);
            continue;
        }
        text += &format!("--- sheet {name} ---\n");
        for row in rows {
            text += &csv_line(row.cells().map(|cell| cell.to_string()));
            text.push('\n');
        }
    }
    Ok(text)
}

fn xlsb_sheets(bytes: &[u8], mut budget: Budget) -> Result<Vec<Sheet>, String> {
    let mut workbook = Xlsb::new(Cursor::new(bytes)).map_err(damaged)?;
    let mut sheets = empty_sheets(&workbook);
    for sheet in &mut sheets {
        let mut reader = workbook.worksheet_cells_reader(&sheet.name).map_err(damaged)?;
        let mut cells = Cells::default();
        while let Some(next) = reader.next_cell().map_err(damaged)? {
            cells.put(next.get_position(), cell(&next.get_value().clone().into()), &mut budget)?;
        }
        sheet.rows = cells.into_rows();
    }
    Ok(sheets)
}

pub(crate) fn open_xls(bytes: &[u8], budget: Budget) -> Result<Xls<Bytes<'_>>, String> {
    let mut options = XlsOptions::default();
    options.max_cells = budget.left() as usize / size_of::<Data>();
    Xls::new_with_options(Cursor::new(bytes), options).map_err(|error| match error {
        XlsError::CellLimitExceeded { .. } => Budget::SPENT.into(),
        XlsError::Password => "it is protected by a password".into(),
        error => damaged(error),
    })
}

/// The worksheets, with no rows yet.
fn empty_sheets<'a>(workbook: &impl Reader<Bytes<'a>>) -> Vec<Sheet> {
    let sheets = workbook.sheets_metadata().iter().filter(|it| it.typ == SheetType::WorkSheet);
    let empty = |sheet: &calamine::Sheet| Sheet {
        name: sheet.name.clone(),
        is_hidden: sheet.visible != SheetVisible::Visible,
        rows: Vec::new(),
        struck_cells: 0,
    };
    sheets.map(empty).collect()
}

fn loaded_sheets<'a, W>(
    mut workbook: W,
    mut merges: impl FnMut(&W, &str) -> Option<Vec<Dimensions>>,
    (mut struck, mixed): (HashMap<String, Vec<Position>>, MixedTexts),
    mut budget: Budget,
) -> Result<Vec<Sheet>, String>
where
    W: Reader<Bytes<'a>, Error: ToString>,
{
    let mut sheets = empty_sheets(&workbook);
    for sheet in &mut sheets {
        let range = workbook.worksheet_range(&sheet.name).map_err(damaged)?;
        let (top, left) = range.start().unwrap_or_default();
        let mut cells = Cells::default();
        let mut struck = HashSet::<_>::from_iter(struck.remove(&sheet.name).unwrap_or_default());
        for (row, column, value) in range.used_cells() {
            let position = (top + row as u32, left + column as u32);
            let data =
                value.get_string().and_then(|it| mixed.as_data(it, struck.contains(&position)));
            if data.is_some() {
                struck.remove(&position);
            }
            cells.put(
                position,
                data.map_or_else(|| cell(value), |it| Cell::of_text(&it)),
                &mut budget,
            )?;
        }
        sheet.struck_cells = struck.into_iter().filter(|&cell| cells.clear(cell)).count();
        cells.fill_merges(&merges(&workbook, &sheet.name).unwrap_or_default(), &mut budget)?;
        sheet.rows = cells.into_rows();
    }
    Ok(sheets)
}

impl Sheet {
    /// Whether it has no rows.
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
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

//! Sheets in which numbers, dates and truth values have their types.

use rust_xlsxwriter::{DocProperties, ExcelDateTime, Format, Url, Workbook, Worksheet, XlsxError};
use serde_json::{Number, Value};
use taskloom_protocol::text::plain;

use super::{checked::Mark, day_number};

const MOST_ROWS: u32 = 1_048_575;
/// A sheet is built in memory.
const MOST_CELLS: usize = 10_000_000;
const LONGEST_TEXT: usize = 32_767;
/// Excel keeps fifteen digits.
const LARGEST_EXACT_INTEGER: f64 = 1e15;
const WIDEST_COLUMN: usize = 60;

pub(super) struct Sheet {
    sheet: Worksheet,
    styles: Styles,
    columns: Vec<String>,
    widths: Vec<usize>,
    rows: u32,
    pub text_bytes: usize,
}

impl Sheet {
    pub fn new(columns: &[String]) -> Result<Self, String> {
        let mut sheet = Worksheet::new();
        let styles = Styles::new();
        for (name, column) in columns.iter().zip(0..=u16::MAX) {
            let written = sheet.write_string_with_format(0, column, name, &styles.header);
            written.map_err(|error| error.to_string())?;
        }
        let widths = columns.iter().map(|name| shown_width(name)).collect();
        Ok(Self { sheet, styles, columns: columns.to_vec(), widths, rows: 0, text_bytes: 0 })
    }

    pub fn push(&mut self, values: &[Value]) -> Result<(), String> {
        self.push_marked(values, |_| None)
    }

    /// `mark` is asked for each column.
    pub fn push_marked(
        &mut self,
        values: &[Value],
        mark: impl Fn(usize) -> Option<Mark>,
    ) -> Result<(), String> {
        self.rows += 1;
        if self.rows > MOST_ROWS || self.rows as usize * values.len() > MOST_CELLS {
            return Err(format!(
                "a sheet holds at most {MOST_ROWS} rows and {MOST_CELLS} cells; use .csv or .jsonl"
            ));
        }
        for (column, value) in values.iter().enumerate() {
            let text = plain(value);
            if text.len() > LONGEST_TEXT && text.encode_utf16().count() > LONGEST_TEXT {
                return Err(format!(
                    "`{}` in row {} is longer than the {LONGEST_TEXT} characters that a cell \
                     holds; use .csv or .jsonl",
                    self.columns[column], self.rows
                ));
            }
            self.text_bytes += text.len();
            self.widths[column] = self.widths[column].max(shown_width(&text));
            let marked = mark(column).map(|mark| self.styles.marked(mark));
            let styles = marked.as_ref().unwrap_or(&self.styles);
            let written = write_cell(&mut self.sheet, self.rows, column as u16, value, styles);
            written.map_err(|error| error.to_string())?;
        }
        Ok(())
    }

    /// Makes the last row's first cell, which holds `path`, a link to that file. A sheet takes only so
    /// many links, and then the cell stays as it is.
    pub fn link_last_row(&mut self, way_there: &str, path: &str) {
        const MOST_LINKS: u32 = 65_000;
        // In a link, that mark would start a place inside the file.
        if self.rows <= MOST_LINKS && !path.contains('#') {
            _ = self.sheet.write_url(
                self.rows,
                0,
                Url::new(format!("file:///{way_there}{path}")).set_text(path),
            );
        }
    }

    pub fn named(mut self, name: &str) -> Result<Self, String> {
        self.sheet.set_name(name).map_err(|error| error.to_string())?;
        Ok(self)
    }

    pub fn with_filter(mut self) -> Result<Self, String> {
        let last_column = self.columns.len().saturating_sub(1) as u16;
        self.sheet.autofilter(0, 0, self.rows, last_column).map_err(|error| error.to_string())?;
        Ok(self)
    }

    /// A date or a number in too narrow a column shows as ####.
    pub fn column_widths(&self) -> Vec<f64> {
        self.widths.iter().map(|width| (*width).clamp(6, WIDEST_COLUMN) as f64 + 2.0).collect()
    }
}

pub(super) fn workbook_of(sheets: Vec<Sheet>) -> Result<Vec<u8>, String> {
    let build = || {
        let mut workbook = Workbook::new();
        // By default it holds the present time, and so differs each time.
        let created = ExcelDateTime::from_ymd(2000, 1, 1)?;
        workbook.set_properties(&DocProperties::new().set_creation_datetime(&created));
        for (widths, mut sheet) in sheets.into_iter().map(|it| (it.column_widths(), it.sheet)) {
            for (width, column) in widths.into_iter().zip(0..=u16::MAX) {
                sheet.set_column_width(column, width)?;
            }
            sheet.set_freeze_panes(1, 0)?;
            workbook.push_worksheet(sheet);
        }
        workbook.save_to_buffer()
    };
    build().map_err(|error| error.to_string())
}

struct Styles {
    header: Format,
    date: Format,
    date_and_time: Format,
    long_integer: Format,
    /// That of any other value, if it has one.
    other: Option<Format>,
}

impl Styles {
    fn new() -> Self {
        Self {
            header: Format::new().set_bold(),
            date: Format::new().set_num_format("yyyy-mm-dd"),
            date_and_time: Format::new().set_num_format("yyyy-mm-dd hh:mm:ss"),
            long_integer: Format::new().set_num_format("0"),
            other: None,
        }
    }

    fn marked(&self, mark: Mark) -> Self {
        let filled = |format: &Format| format.clone().set_background_color(mark as u32);
        Self {
            header: self.header.clone(),
            date: filled(&self.date),
            date_and_time: filled(&self.date_and_time),
            long_integer: filled(&self.long_integer),
            other: Some(filled(&Format::new())),
        }
    }
}

fn write_cell(
    sheet: &mut Worksheet,
    row: u32,
    column: u16,
    value: &Value,
    styles: &Styles,
) -> Result<(), XlsxError> {
    if let Some(number) = value.as_number().and_then(exact) {
        // From twelve digits on, Excel would show 1.23457E+11.
        match number.abs() >= 1e11 && !value.is_f64() {
            true => {
                return sheet
                    .write_number_with_format(row, column, number, &styles.long_integer)
                    .map(drop);
            }
            false => sheet.write_number(row, column, number)?,
        };
    } else if let Some(days) = value.as_str().and_then(day_number) {
        let has_time = value.as_str().is_some_and(|text| text.contains(':'));
        let style = if has_time { &styles.date_and_time } else { &styles.date };
        return sheet.write_number_with_format(row, column, days, style).map(drop);
    } else if let Some(truth) = value.as_bool() {
        sheet.write_boolean(row, column, truth)?;
    } else if !value.is_null() {
        sheet.write_string(row, column, plain(value))?;
    }
    styles.other.iter().try_for_each(|style| sheet.set_cell_format(row, column, style).map(drop))
}

/// None for an integer that would lose digits.
pub(super) fn exact(number: &Number) -> Option<f64> {
    number.as_f64().filter(|value| number.is_f64() || value.abs() < LARGEST_EXACT_INTEGER)
}

/// About how many digits wide `text` is. Chinese, Japanese and Korean letters take two.
fn shown_width(text: &str) -> usize {
    text.chars().take(WIDEST_COLUMN).map(|c| if c >= '\u{2e80}' { 2 } else { 1 }).sum()
}

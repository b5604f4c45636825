//! A value, and a row of values, as the readers of every format give them.

use std::fmt;

use unicode_normalization::UnicodeNormalization;

use super::{
    date,
    number::{Mark, Numeral},
};

/// A row that is not blank.
pub(super) struct Row {
    /// Where it is in the file, the sheet or the HTML table, counted from 1.
    pub line: usize,
    pub follows_blank: bool,
    pub cells: Vec<Cell>,
}

impl Row {
    pub fn values(&self) -> impl Iterator<Item = &Cell> {
        self.cells.iter().filter(|cell| !cell.is_empty())
    }

    pub fn filled(&self) -> usize {
        self.values().count()
    }

    pub fn cell(&self, column: usize) -> &Cell {
        self.cells.get(column).unwrap_or(&Cell::Empty)
    }

    /// Whether it has no number and no date.
    pub fn is_labels(&self) -> bool {
        self.values().all(Cell::is_label)
    }

    /// Whether it is one text and nothing else, as a title or a footnote is.
    pub fn is_lone_text(&self) -> bool {
        self.filled() == 1 && self.is_labels()
    }

    /// Its values on one line, for a person to recognise it by.
    pub fn summary(&self) -> String {
        self.values().map(Cell::to_string).collect::<Vec<_>>().join(", ")
    }
}

/// One value of a table.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Cell {
    /// No value.
    #[default]
    Empty,
    /// A whole number.
    Integer(i64),
    /// Any other number.
    Real(f64),
    /// Text, or a date in ISO form.
    Text(Box<str>),
}

impl Cell {
    /// Text that looks the same becomes the same.
    pub fn of_text(text: &str) -> Self {
        match text.trim_matches(|c: char| c.is_whitespace() || c == '\0' || c == '\u{feff}') {
            "" => Self::Empty,
            text if text.is_ascii() => Self::Text(text.into()),
            text => Self::Text(text.nfc().collect()),
        }
    }

    /// An integer if `number` is whole.
    pub fn of_number(number: f64) -> Self {
        let whole = number.fract() == 0.0 && number.abs() < 1e15;
        if whole { Self::Integer(number as i64) } else { Self::Real(number) }
    }

    /// Whether it has no value.
    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Empty)
    }

    /// Its text, unless it is a number or empty.
    pub fn text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub(super) fn float(&self) -> Option<f64> {
        match *self {
            Self::Integer(number) => Some(number as f64),
            Self::Real(number) => Some(number),
            Self::Empty | Self::Text(_) => None,
        }
    }

    /// Its value with a decimal point and with a decimal comma.
    pub(super) fn by_mark(&self) -> [Option<f64>; 2] {
        let Some(text) = self.text() else { return [self.float(); 2] };
        let numeral = Numeral::parse(text);
        [Mark::Point, Mark::Comma].map(|mark| numeral.as_ref()?.value(mark)?.float())
    }

    /// The numbers that it may mean. `10 days` is as likely to be a column's name, so it has none.
    pub(super) fn readings(&self) -> impl Iterator<Item = f64> {
        let is_name = self.text().is_some_and(|text| {
            text.ends_with(char::is_alphabetic)
                && !Numeral::parse(text).is_some_and(|numeral| numeral.is_abbreviated)
        });
        self.by_mark().into_iter().flatten().filter(move |_| !is_name)
    }

    /// Whether it is neither a number nor a date.
    pub(super) fn is_label(&self) -> bool {
        self.readings().next().is_none() && !self.text().is_some_and(date::looks_like_one)
    }
}

impl fmt::Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Empty => Ok(()),
            Self::Integer(number) => write!(f, "{number}"),
            // Fifteen digits, as spreadsheets show, hide the noise of binary fractions.
            Self::Real(number) => {
                write!(f, "{}", format!("{number:.14e}").parse().unwrap_or(*number) + 0.0)
            }
            Self::Text(text) => f.write_str(text),
        }
    }
}

//! One value of a table: owned while a reader lays it out, and borrowed once it is packed.

use std::fmt::{self, Write};

use unicode_normalization::UnicodeNormalization;

/// Packed text is the text itself. Anything else starts with one of these.
const INTEGER: char = '\u{1}';
const REAL: char = '\u{2}';
const ESCAPED_TEXT: char = '\u{3}';
pub(super) const COVERED: &str = "\u{4}";

/// One value of a table, as a reader found it.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Cell {
    /// No value.
    #[default]
    Empty,
    /// No value, because a number above is merged over it.
    Covered,
    /// A whole number.
    Integer(i64),
    /// Any other number.
    Real(f64),
    /// Text, or a date in ISO form.
    Text(Box<str>),
}

/// A value of a row or a column.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum CellRef<'a> {
    /// No value.
    #[default]
    Empty,
    /// A whole number.
    Integer(i64),
    /// Any other number.
    Real(f64),
    /// Text, or a date in ISO form.
    Text(&'a str),
}

impl Cell {
    /// Text that looks the same becomes the same.
    pub fn of_text(text: &str) -> Self {
        match trimmed(text) {
            "" => Self::Empty,
            text => Self::Text(text.nfc().filter(|c| *c != '\0').collect()),
        }
    }

    /// An integer if `number` is whole.
    pub fn of_number(number: f64) -> Self {
        CellRef::of_number(number).into()
    }

    /// Whether it has no value.
    pub fn is_empty(&self) -> bool {
        self.as_ref().is_empty()
    }

    /// Its text, unless it is a number or empty.
    pub fn text(&self) -> Option<&str> {
        self.as_ref().text()
    }

    /// Its value, borrowed.
    pub fn as_ref(&self) -> CellRef<'_> {
        match self {
            Self::Empty | Self::Covered => CellRef::Empty,
            Self::Integer(number) => CellRef::Integer(*number),
            Self::Real(number) => CellRef::Real(*number),
            Self::Text(text) => CellRef::Text(text),
        }
    }
}

impl From<CellRef<'_>> for Cell {
    fn from(cell: CellRef<'_>) -> Self {
        match cell {
            CellRef::Empty => Self::Empty,
            CellRef::Integer(number) => Self::Integer(number),
            CellRef::Real(number) => Self::Real(number),
            CellRef::Text(text) => Self::Text(text.into()),
        }
    }
}

impl<'a> CellRef<'a> {
    /// An integer if `number` is whole.
    pub fn of_number(number: f64) -> Self {
        let whole = number as i64;
        let is_whole = whole as f64 == number && number.abs() < 1e15;
        if is_whole { Self::Integer(whole) } else { Self::Real(number) }
    }

    /// Whether it has no value.
    pub fn is_empty(self) -> bool {
        matches!(self, Self::Empty)
    }

    /// Its text, unless it is a number or empty.
    pub fn text(self) -> Option<&'a str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    /// Its number, unless it is text or empty.
    pub fn float(self) -> Option<f64> {
        match self {
            Self::Integer(number) => Some(number as f64),
            Self::Real(number) => Some(number),
            Self::Empty | Self::Text(_) => None,
        }
    }

    /// Appends it to `packed`, which holds many values in one allocation.
    pub(super) fn pack(self, packed: &mut String) {
        // Writing to a string cannot fail.
        let _ = match self {
            Self::Empty => Ok(()),
            Self::Integer(number) => write!(packed, "{INTEGER}{number}"),
            Self::Real(number) => write!(packed, "{REAL}{number:?}"),
            Self::Text(text) if matches!(text.as_bytes(), [] | [1..=4, ..]) => {
                write!(packed, "{ESCAPED_TEXT}{text}")
            }
            Self::Text(text) => packed.write_str(text),
        };
    }

    pub(super) fn unpack(field: &'a str) -> Self {
        match field.as_bytes().first().copied().map(char::from) {
            Some('\u{5}'..) => Self::Text(field),
            Some(INTEGER) => field[1..].parse().map_or(Self::Empty, Self::Integer),
            Some(REAL) => field[1..].parse().map_or(Self::Empty, Self::Real),
            Some(ESCAPED_TEXT) => Self::Text(&field[1..]),
            Some('\0') => Self::Text(field),
            _ => Self::Empty,
        }
    }
}

pub(super) fn trimmed(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || c == '\0' || c == '\u{feff}')
}

impl fmt::Display for CellRef<'_> {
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

impl fmt::Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_ref().fmt(f)
    }
}

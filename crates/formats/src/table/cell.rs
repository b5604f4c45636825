//! A value, as the readers of every format give it.

use std::fmt;

use unicode_normalization::UnicodeNormalization;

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

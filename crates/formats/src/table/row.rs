//! A row before its columns are typed, and what its cells may mean.

use super::{
    Cell, date,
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

impl Cell {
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

//! A row as the readers of every format give it. Its cells are packed into one allocation, so that
//! a file's rows take little more memory than the file.

use unicode_normalization::{IsNormalized, is_nfc_quick};

use super::{
    cell::{COVERED, Cell, CellRef, trimmed},
    date,
    number::{Mark, Numeral},
};

const SEPARATOR: char = '\0';

/// A row that is not blank.
pub(super) struct Row {
    /// Where it is in the file, the sheet or the HTML table, counted from 1.
    pub line: u32,
    pub follows_blank: bool,
    filled: u16,
    packed: Box<str>,
}

/// Packs one row after another.
#[derive(Default)]
pub(super) struct RowBuilder {
    packed: String,
    filled: u16,
}

impl RowBuilder {
    pub fn push(&mut self, cell: &Cell) {
        match cell {
            Cell::Covered => self.packed += COVERED,
            cell => cell.as_ref().pack(&mut self.packed),
        }
        self.end_cell(!cell.is_empty());
    }

    /// As [`Cell::of_text`], without a copy for text that needs no care.
    pub fn push_text(&mut self, text: &str) {
        let text = trimmed(text);
        let has_control = text.bytes().fold(false, |found, byte| found | (byte < b' '));
        if !has_control && (text.is_ascii() || is_nfc_quick(text.chars()) == IsNormalized::Yes) {
            self.packed += text;
            self.end_cell(!text.is_empty());
        } else {
            self.push(&Cell::of_text(text));
        }
    }

    fn end_cell(&mut self, is_filled: bool) {
        self.filled = self.filled.saturating_add(is_filled.into());
        self.packed.push(SEPARATOR);
    }

    pub fn finish(&mut self, line: usize, follows_blank: bool) -> Row {
        let line = line.try_into().unwrap_or(u32::MAX);
        let packed = self.packed.as_str().into();
        self.packed.clear();
        Row { line, follows_blank, filled: std::mem::take(&mut self.filled), packed }
    }
}

impl Row {
    pub fn new(line: usize, follows_blank: bool, cells: &[Cell]) -> Self {
        let mut builder = RowBuilder::default();
        cells.iter().for_each(|cell| builder.push(cell));
        builder.finish(line, follows_blank)
    }

    /// Two rows as wide as it, with its cells before `column` and with the others.
    pub fn split_at(&self, column: usize) -> [Self; 2] {
        [true, false].map(|is_left| {
            let mut builder = RowBuilder::default();
            for (position, field) in self.fields().enumerate() {
                let field = if (position < column) == is_left { field } else { "" };
                builder.packed += field;
                builder.end_cell(!CellRef::unpack(field).is_empty());
            }
            builder.finish(self.line as usize, self.follows_blank && is_left)
        })
    }

    /// All its cells as one text, in which to search many at once.
    pub fn packed(&self) -> &str {
        &self.packed
    }

    /// Each cell in its packed form.
    pub fn fields(&self) -> impl Iterator<Item = &str> {
        let mut start = 0;
        memchr::memchr_iter(SEPARATOR as u8, self.packed.as_bytes())
            .map(move |end| &self.packed[std::mem::replace(&mut start, end + 1)..end])
    }

    pub fn cells(&self) -> impl Iterator<Item = CellRef<'_>> {
        self.fields().map(CellRef::unpack)
    }

    pub fn cell(&self, column: usize) -> CellRef<'_> {
        self.fields().nth(column).map_or(CellRef::Empty, CellRef::unpack)
    }

    pub fn values(&self) -> impl Iterator<Item = CellRef<'_>> {
        self.cells().filter(|cell| !cell.is_empty())
    }

    /// How many cells it has, empty or not.
    pub fn width(&self) -> usize {
        memchr::memchr_iter(SEPARATOR as u8, self.packed.as_bytes()).count()
    }

    /// The number of cells up to the last that is filled.
    pub fn extent(&self) -> usize {
        let filled = self.cells().zip(1..).filter(|(cell, _)| !cell.is_empty());
        filled.last().map_or(0, |(_, count)| count)
    }

    pub fn filled(&self) -> usize {
        self.filled.into()
    }

    pub fn has_cells_of(&self, other: &Self) -> bool {
        self.packed == other.packed
    }

    /// Whether it has no number and no date.
    pub fn is_labels(&self) -> bool {
        self.values().all(CellRef::is_label)
    }

    /// Whether it is one text and nothing else, as a title or a footnote is.
    pub fn is_lone_text(&self) -> bool {
        self.filled() == 1 && self.is_labels()
    }

    /// Whether it is a line such as `Exported:, 2024-03-01`.
    pub fn is_name_and_value(&self) -> bool {
        let label = self.values().next().and_then(CellRef::text).unwrap_or("");
        self.filled() <= 2 && label.ends_with([':', '：'])
    }

    /// Its values on one line, for a person to recognise it by.
    pub fn summary(&self) -> String {
        self.values().map(|cell| cell.to_string()).collect::<Vec<_>>().join(", ")
    }
}

impl CellRef<'_> {
    /// Its value with a decimal point and with a decimal comma.
    pub(super) fn by_mark(self) -> [Option<f64>; 2] {
        let Some(text) = self.text() else { return [self.float(); 2] };
        let numeral = Numeral::parse(text);
        [Mark::Point, Mark::Comma].map(|mark| numeral.as_ref()?.value(mark)?.float())
    }

    /// The numbers that it may mean. `10 days` is as likely to be a column's name, so it has none.
    pub(super) fn readings(self) -> impl Iterator<Item = f64> {
        let is_name = self.text().is_some_and(|text| {
            text.ends_with(char::is_alphabetic)
                && !Numeral::parse(text).is_some_and(|numeral| numeral.is_abbreviated)
        });
        self.by_mark().into_iter().flatten().filter(move |_| !is_name)
    }

    /// Whether it is neither a number nor a date.
    pub(super) fn is_label(self) -> bool {
        self.readings().next().is_none() && !self.text().is_some_and(date::looks_like_one)
    }
}

#[cfg(feature = "documents")]
impl Cell {
    /// What the rows below hold if this cell is merged over them. A label belongs to each of them,
    /// and so does a year or the first column's key. An amount must be added only once.
    pub(super) fn for_rows_below(&self, is_first_column: bool) -> Self {
        let Some(number) = self.as_ref().readings().next() else { return self.clone() };
        let is_key = is_first_column
            || super::number::is_year(number)
            || self.text().is_some_and(super::code::is_identifier);
        if is_key { self.clone() } else { Self::Covered }
    }
}

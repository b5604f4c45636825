//! Gathers the lines that tell of colours, from a text that comes one character after another.

use std::mem::take;

use crate::documents::colour::{self, Cell};

type Hue = Option<&'static str>;

#[derive(Default)]
pub(super) struct Marked {
    fills: String,
    highlights: String,
    /// The last characters that have one hue.
    stretch: (Hue, String),
    cell: String,
    row: Vec<String>,
    table: Vec<Vec<Cell>>,
}

impl Marked {
    pub fn push(&mut self, character: char, hue: Hue) {
        if hue != self.stretch.0 {
            self.end_stretch();
        }
        self.stretch.0 = hue;
        self.stretch.1.push(character);
        self.cell.push(character);
    }

    fn end_stretch(&mut self) {
        let (hue, text) = take(&mut self.stretch);
        self.highlights.extend(hue.map(|hue| colour::highlighted(hue, &text)));
    }

    pub fn end_paragraph(&mut self, is_in_table: bool) {
        self.end_stretch();
        self.cell.push(' ');
        if !is_in_table {
            self.cell.clear();
            self.fills += &colour::filled_cells(&take(&mut self.table));
        }
    }

    pub fn end_cell(&mut self) {
        self.end_stretch();
        self.row.push(take(&mut self.cell));
    }

    pub fn end_row(&mut self, fills: &[Hue]) {
        let cell = |(column, text): (usize, String)| {
            Cell::new(column, &text, fills.get(column).copied().flatten())
        };
        self.table.push(take(&mut self.row).into_iter().enumerate().map(cell).collect());
    }

    pub fn into_lines(mut self) -> String {
        self.end_paragraph(false);
        self.fills + &self.highlights
    }
}

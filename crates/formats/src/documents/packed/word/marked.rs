//! Gathers the lines that tell of colours, from a text that comes one character after another.

use std::mem::take;

use crate::documents::{
    colour::{self, Cell, Hue},
    highlights::Highlights,
};

#[derive(Default)]
pub(super) struct Marked {
    fills: String,
    highlights: Highlights,
    cell: String,
    row: Vec<String>,
    table: Vec<Vec<Cell>>,
}

impl Marked {
    pub fn push(&mut self, character: char, hue: Hue) {
        self.highlights.push(character.encode_utf8(&mut [0; 4]), hue);
        self.cell.push(character);
    }

    pub fn end_paragraph(&mut self, is_in_table: bool) {
        self.highlights.end_line();
        self.cell.push(' ');
        if !is_in_table {
            self.cell.clear();
            self.fills += &colour::filled_cells(&take(&mut self.table));
        }
    }

    /// Comes before the end of a paragraph that is a heading.
    pub fn end_heading(&mut self) {
        self.highlights.end_heading();
    }

    pub fn end_cell(&mut self) {
        self.highlights.end_line();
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
        self.fills + &self.highlights.lines()
    }
}

//! Where each row of a table came from, so that each file is read by itself and a note can point
//! at a line.

use std::ops::Range;

use super::Format;

/// Empty for rows that are not from a file.
#[derive(Default)]
pub(super) struct Origins {
    /// The line of each row.
    pub lines: Vec<u32>,
    /// In the order of their rows.
    pub parts: Vec<Part>,
}

/// The rows that one table of one file gave.
pub(super) struct Part {
    pub file: String,
    /// The table's name within the file.
    pub table: String,
    /// What tells it from the other parts, in backticks.
    pub label: String,
    pub format: Format,
    pub rows: Range<usize>,
}

impl Origins {
    /// For each row, the position of its part.
    pub fn parts_of_rows(&self) -> impl Iterator<Item = usize> {
        self.parts.iter().enumerate().flat_map(|(at, part)| part.rows.clone().map(move |_| at))
    }

    /// The row's line, and its table if there are several.
    pub fn describe(&self, row: usize) -> String {
        let Some(line) = self.lines.get(row) else { return format!("row {}", row + 1) };
        let part = &self.parts[self.parts.partition_point(|part| part.rows.end <= row)];
        match self.parts.len() {
            1 => format!("line {line}"),
            _ => format!("line {line} of {}", part.label),
        }
    }
}

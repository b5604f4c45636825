//! A table's cells, and its rows as lines of text.

use super::notation;

#[derive(Clone, PartialEq)]
pub(super) enum GridCell {
    Text(String),
    /// Part of the merged cell to its left.
    FromLeft,
    /// Part of the merged cell above it.
    FromAbove,
}

impl GridCell {
    #[cfg(feature = "documents")]
    pub fn of(text: &str) -> Self {
        // The rows of a table inside it must not run together.
        let text = text.trim().replace('\n', if text.contains(" | ") { "; " } else { " " });
        Self::Text(Vec::from_iter(text.split_whitespace()).join(" "))
    }

    /// Its own text.
    pub fn text(&self) -> &str {
        match self {
            Self::Text(text) => text,
            Self::FromLeft | Self::FromAbove => "",
        }
    }
}

/// A line for each row, which is empty if the row is.
pub(super) fn lines(rows: &[Vec<GridCell>]) -> Vec<String> {
    texts(rows).map(notation::table_row).collect()
}

/// The text of each cell. A merged one says so in each place that it covers, where it would otherwise
/// read as a blank one.
pub(super) fn texts(rows: &[Vec<GridCell>]) -> impl Iterator<Item = Vec<&str>> {
    let has_text = |cell: &GridCell| !cell.text().trim().is_empty();
    let width = rows.iter().map(Vec::len).max().unwrap_or(0);
    // A column with no text of its own only makes room.
    let mut is_used = vec![false; width];
    for (column, cell) in rows.iter().flat_map(|row| row.iter().enumerate()) {
        is_used[column] |= has_text(cell);
    }
    let mut is_filled = vec![false; width];
    rows.iter().map(move |row| {
        let is_band = row.iter().skip(1).all(|cell| *cell == GridCell::FromLeft);
        let tells_merges = !is_band && row.iter().any(has_text);
        let mut texts = Vec::new();
        for (column, cell) in row.iter().enumerate() {
            let (filled, mark) = match cell {
                GridCell::Text(_) => (has_text(cell), None),
                GridCell::FromLeft => (column > 0 && is_filled[column - 1], Some("[merged left]")),
                GridCell::FromAbove => (is_filled[column], Some("[merged above]")),
            };
            is_filled[column] = filled;
            texts.push(
                mark.filter(|_| tells_merges && filled && is_used[column]).unwrap_or(cell.text()),
            );
        }
        texts
    })
}

//! Finding a row again among a document's rows, which a new reading may number otherwise.

use serde_json::{Map, Value};
use taskloom_protocol::Cell;

/// A document's rows, each with the position of its first cell.
pub(crate) struct Rows<'c>(Vec<(usize, &'c [Cell])>);

impl<'c> Rows<'c> {
    pub(crate) fn of(cells: &'c [Cell]) -> Self {
        let rows = cells.chunk_by(|one, next| one.row == next.row).scan(0, |end, row| {
            *end += row.len();
            Some((*end - row.len(), row))
        });
        Self(rows.collect())
    }

    pub(crate) fn count(&self) -> usize {
        self.0.iter().filter(|(_, row)| row[0].row > 0).count()
    }

    /// What was read of the row with this number.
    pub(crate) fn values(&self, number: usize) -> Map<String, Value> {
        let at = self.0.binary_search_by_key(&number, |(_, row)| row[0].row);
        let cells = at.map_or(&[][..], |at| self.0[at].1);
        cells.iter().map(|cell| (cell.column.clone(), cell.given().clone())).collect()
    }

    /// The position of the cell in `column` of the row that `earlier` was in, which held `values`. It is
    /// the same row if it has the same values, or most of them and the same words of the document.
    pub(crate) fn find(
        &self,
        earlier: &Cell,
        values: &Map<String, Value>,
        column: &str,
    ) -> Option<usize> {
        let misfit = |row: &[Cell]| {
            let shared =
                row.iter().filter_map(|cell| Some(values.get(&cell.column)? == cell.given()));
            let (same, other) = shared.fold((0, 0), |(same, other), is_same| {
                (same + usize::from(is_same), other + usize::from(!is_same))
            });
            let has_quote = |cell: &Cell| {
                cell.quote.is_some() && (&cell.quote, cell.page) == (&earlier.quote, earlier.page)
            };
            let is_it = same > 0 && other == 0 || same >= other && row.iter().any(has_quote);
            is_it.then(|| (other, row[0].row.abs_diff(earlier.row)))
        };
        let fit = |(start, row): &(usize, &'c [Cell])| Some((misfit(row)?, *start, *row));
        let in_place =
            self.0.get(earlier.row.saturating_sub(1)).and_then(fit).filter(|it| it.0 == (0, 0));
        let (_, start, row) =
            in_place.or_else(|| self.0.iter().filter_map(fit).min_by_key(|it| it.0))?;
        Some(start + row.iter().position(|cell| cell.column == column)?)
    }
}

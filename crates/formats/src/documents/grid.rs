//! A document's table. A model reads it as lines with bars, and SQL as HTML.

use std::ops::Range;

use quick_xml::escape::escape;

pub(super) use super::cells::GridCell;
use super::{cells, layout::is_figure, notation::STRUCK};

/// The name of the column that holds the band above each row.
const BAND_COLUMN: &str = "section";

/// Rows in which every position has an entry, so that a value's index is its column.
#[derive(Clone, Default)]
pub(super) struct Grid {
    pub rows: Vec<Vec<GridCell>>,
    /// How many of the first rows are known to name the columns.
    pub header_rows: usize,
    /// The numbers of the pages that it is on, where a layout found it.
    pub pages: Range<usize>,
    /// A line right under it that may be a row, though it is not set in its columns.
    pub stray_row: Option<String>,
}

impl Grid {
    /// A line for each row that has text.
    pub fn to_text(&self) -> String {
        cells::lines(&self.rows).concat()
    }

    /// The table as data. A band becomes a column of the rows below it, and struck words go.
    pub fn to_html(&self) -> String {
        let titles = self.rows.iter().take_while(|row| band(row).is_some()).count();
        let header_end = self.header_rows.max(titles + 1);
        let is_marked = self.header_rows > titles;
        let is_band = |index: usize| index >= header_end && band(&self.rows[index]).is_some();
        let heads_rows = |index: usize| is_band(index) && !is_band(index + 1);
        // A lone note among the rows heads nothing, and bands start where the rows do.
        let has_bands = header_end + 1 < self.rows.len()
            && is_band(header_end)
            && (header_end..self.rows.len() - 1).any(heads_rows);

        let width = self.rows.iter().map(Vec::len).max().unwrap_or(0);
        let mut html = "<table>".to_owned();
        let mut above = vec![""; width];
        let mut current_band = "";
        for (index, row) in self.rows.iter().enumerate() {
            if has_bands && is_band(index) && index + 1 < self.rows.len() {
                current_band = band(row).unwrap_or_default();
                continue;
            }
            if is_typed_rule(row) {
                continue;
            }
            let is_header = index < header_end;
            let tag = if is_header && is_marked { "th" } else { "td" };
            html += "<tr>";
            for (column, cell) in row.iter().enumerate() {
                let text = match cell {
                    GridCell::FromLeft if column > 0 => continue,
                    GridCell::FromAbove if is_amount(column, above[column]) => continue,
                    GridCell::FromAbove => above[column],
                    cell => cell.text(),
                };
                above[column] = text;
                // It may cover only one page's rows, so SQL could not tell it by adding them up.
                let rest = text.strip_prefix(current_band).filter(|_| !current_band.is_empty());
                let is_subtotal = rest.is_some_and(|it| it.trim().eq_ignore_ascii_case("total"));
                let text = if is_subtotal { "Subtotal" } else { text };
                let span = row[column + 1..].iter().take_while(|it| **it == GridCell::FromLeft);
                let below = self.rows[index + 1..].iter().map(|row| row.get(column));
                let covers = |it: &_| is_amount(column, text) && *it == Some(&GridCell::FromAbove);
                let (across, down) = (1 + span.count(), 1 + below.take_while(covers).count());
                html += &format!("<{tag} colspan={across} rowspan={down}>{}", as_data(text));
            }
            if has_bands && index >= titles {
                html += &format!("<{tag}>").repeat(width - row.len() + 1);
                html += &as_data(if is_header { BAND_COLUMN } else { current_band });
            }
        }
        html + "</table>"
    }
}

/// One that is merged over rows stays one cell, so that a sum counts it once.
fn is_amount(column: usize, text: &str) -> bool {
    column > 0 && is_figure(text)
}

/// The text of a row that is one cell across the whole table.
fn band(row: &[GridCell]) -> Option<&str> {
    let (first, rest) = row.split_first()?;
    let spans_all = !rest.is_empty() && rest.iter().all(|cell| *cell == GridCell::FromLeft);
    let label = first.text().split(BAND_REMARK).next()?;
    (spans_all && !label.is_empty()).then_some(label)
}

/// Whether a row is only dashes or the like, as a line printer makes its rules.
fn is_typed_rule(row: &[GridCell]) -> bool {
    let mut texts = row.iter().map(GridCell::text);
    texts.clone().any(|text| text.len() > 3)
        && texts.all(|text| text.chars().all(|it| "-=_ ".contains(it)))
}

/// Divides a band's label from a remark that stands apart from it, such as "continued".
pub(super) const BAND_REMARK: &str = "  ";

fn as_data(text: &str) -> String {
    escape(String::from_iter(text.split(STRUCK).step_by(2))).into_owned()
}

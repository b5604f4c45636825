//! The cells of a ruled table that span several rows.

use super::{Rules, row::Row};
use crate::documents::grid::GridCell;

/// Whether the line at `index` is a label that stands midway between the two rows that it spans.
pub(super) fn is_between_its_rows(index: usize, rows: &[Row], rules: &Rules) -> bool {
    let [above, row, below, ..] = &rows[index - 1..] else { return false };
    let is_clear = |other: &Row| {
        other.words.iter().all(|it| it.right < row.extent().start || it.left > row.extent().end)
    };
    row.walls.len() > 2
        && row.gaps.is_empty()
        && is_clear(above)
        && is_clear(below)
        && !rules.part(above, below, row.words[0].left + 1.0)
        && below.words.iter().any(|word| rules.part(above, below, word.left + 1.0))
}

/// Whether `row` has words in a cell that starts below the line `above`. That line may belong to
/// a cell that goes on beside it.
pub(super) fn starts_beside_a_tall_cell(above: &Row, row: &Row, rules: &Rules) -> bool {
    let heights = above.baseline - 0.6 * above.size..row.middle();
    let is_under_a_rule = |left: f32| {
        let wall = row.walls.partition_point(|&it| it <= left + 0.5);
        let sides = wall.checked_sub(1).and_then(|it| row.walls.get(it..=wall));
        sides.is_some_and(|it| {
            [it[0] + 3.0, it[1] - 3.0].iter().all(|&x| rules.cross(heights.clone(), x))
        })
    };
    row.walls.len() > 2 && row.words.iter().any(|word| is_under_a_rule(word.left))
}

/// Joins the cells that no rule parts, where one does part their neighbours. `firsts` has the first
/// line of each row, and `middles` a place within each column.
pub(super) fn join_down(
    cells: &mut [Vec<GridCell>],
    firsts: &[&Row],
    middles: &[f32],
    rules: &Rules,
) {
    let is_parted = |index: usize, x: f32| rules.part(firsts[index - 1], firsts[index], x);
    let indices = Vec::from_iter(0..cells.len());
    let is_ruled = Vec::from_iter(indices.iter().map(|&index| {
        index > 0 && firsts[index].walls.len() > 2 && middles.iter().any(|&x| is_parted(index, x))
    }));
    for (column, &x) in middles.iter().enumerate() {
        for span in indices.chunk_by(|_, &index| is_ruled[index] && !is_parted(index, x)) {
            let texts = Vec::from_iter(
                span.iter().map(|&it| cells[it][column].text()).filter(|it| !it.is_empty()),
            );
            let has_span = span
                .iter()
                .any(|&it| cells[it][column..].iter().take(2).any(|it| *it == GridCell::FromLeft));
            // A column that has no rules at all is not one cell.
            let has_rules = || indices[1..].iter().any(|&it| is_parted(it, x));
            if let ([text], 2.., false) = (&texts[..], span.len(), has_span)
                && has_rules()
            {
                cells[span[0]][column] = GridCell::Text((*text).to_owned());
                span[1..].iter().for_each(|&it| cells[it][column] = GridCell::FromAbove);
            }
        }
    }
}

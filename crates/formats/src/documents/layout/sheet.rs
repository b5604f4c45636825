//! A workbook that is printed without its grid. Words start at their column's left edge and figures
//! end at its right one, so a figure nearly touches the next column and is far from its own heading.

use super::{
    Word,
    columns::is_figure,
    row::{self, LETTER_GAP, Row, extent},
};

// Distances, as shares of the font's size.
const SAME_EDGE: f32 = 0.04;
/// Between the texts of two cells that meet.
const WIDEST_PADDING: f32 = 0.7;
const MOST_HEADER_LINES: usize = 3;
const MOST_COLUMNS: usize = 100;

/// Parts a lone figure from the next word, if no space is written and a column starts there further up.
pub(super) fn mark_gaps(rows: &mut [Row]) {
    let mut starts: Vec<f32> = Vec::new();
    for row in rows {
        let size = row.size;
        let is_start =
            |starts: &[f32], x: f32| starts.iter().any(|it| (it - x).abs() < SAME_EDGE * size);
        for index in (1..row.words.len()).filter(|_| row.walls.len() <= 2) {
            let (word, next) = (&row.words[index - 1], &row.words[index]);
            if is_start(&starts, next.left)
                && word.space_after.is_none()
                && next.left - word.right > LETTER_GAP * size
                && is_figure(&word.text)
                && (index == 1 || row.has_gap_between(&row.words[index - 2], word))
                && !row.has_gap_between(word, next)
                && !row::belong_together(&row.words, index - 1)
            {
                let place = row.gaps.partition_point(|gap| gap.start < word.right);
                row.gaps.insert(place, word.right..next.left);
            }
        }
        if row.gaps.is_empty() {
            starts.clear();
        }
        for gap in &row.gaps {
            if starts.len() < MOST_COLUMNS && !is_start(&starts, gap.end) {
                starts.push(gap.end);
            }
        }
    }
}

/// An edge just before each heading, if a figure ends at one and all the rows keep to them.
pub(super) fn edges(rows: &[&Row]) -> Option<Vec<f32>> {
    let header = rows.iter().take(MOST_HEADER_LINES).rev().max_by_key(|row| row.gaps.len())?;
    let size = header.size;
    let starts = Vec::from_iter(header.phrases().take(MOST_COLUMNS).map(|it| it[0].left));
    let edges = Vec::from_iter(starts.iter().map(|start| start - LETTER_GAP * size / 2.0));
    let column = |x: f32| edges.partition_point(|&edge| edge < x);
    // Words that are too long run on over a blank cell.
    let fits = |phrase: &[Word]| {
        let extent = extent(phrase);
        column(extent.start) == column(extent.end)
            || starts.iter().any(|start| (start - extent.start).abs() < SAME_EDGE * size)
    };
    let keeps_to_them = |row: &&Row| {
        row.phrases().all(fits)
            && row.phrases().map(|it| column(it[0].left)).is_sorted_by(|a, b| a < b)
    };
    let meets_the_next = |phrase: &[Word]| {
        let end = extent(phrase).end;
        starts.get(column(end)).is_some_and(|start| start - end < WIDEST_PADDING * size)
            && is_figure(&row::text(phrase))
    };
    let is_sheet = rows.iter().all(keeps_to_them)
        && rows.iter().flat_map(|row| row.phrases()).any(meets_the_next);
    is_sheet.then_some(edges)
}

//! The headings of narrow columns, which are printed on their side.

use super::{Rules, Word, row};

/// Lines that are closer, as a share of the font's size, are one heading.
const LARGEST_LINE_STEP: f32 = 1.45;
const MOST_HEADINGS: usize = 100;

/// The `turned` words as headings among the `level` ones, if they stand in a row over some of those.
/// They run up the page if `is_upward`, and else down.
pub(in crate::documents) fn as_headings(
    turned: Vec<Word>,
    is_upward: bool,
    level: &[Word],
) -> Option<Vec<Word>> {
    let lines = row::rows(turned, &Rules::default());
    let sign = if is_upward { 1.0 } else { -1.0 };
    let mut headings = Vec::new();
    let (mut top, mut bottom) = (f32::NEG_INFINITY, f32::NEG_INFINITY);
    let mut highest_end = f32::INFINITY;
    for lines in lines.chunk_by(|a, b| b.baseline - a.baseline < LARGEST_LINE_STEP * a.size) {
        let (first, last) = (lines.first()?, lines.last()?);
        let [a, b] = [first.extent().start, first.extent().end].map(|it| -sign * it);
        (top, bottom, highest_end) =
            (top.max(a.min(b)), bottom.max(a.max(b)), highest_end.min(a.max(b)));
        let x = sign * first.middle().midpoint(last.middle());
        headings.push(Word {
            text: Vec::from_iter(lines.iter().map(row::Row::text)).join(" "),
            left: x - first.size / 4.0,
            right: x + first.size / 4.0,
            size: first.size,
            space_after: Some(0.0),
            ..Word::default()
        });
    }
    let heads_a_column = |heading: &&Word| {
        level.iter().any(|it| {
            (bottom..bottom + 8.0 * it.size).contains(&it.baseline)
                && (it.left - 2.0 * it.size..it.right + 2.0 * it.size).contains(&heading.left)
        })
    };
    let is_a_row = (2..=MOST_HEADINGS).contains(&headings.len())
        && top < highest_end
        && headings.iter().filter(heads_a_column).count() * 2 > headings.len();
    let beside = level.iter().find(|it| (top..bottom + it.size / 2.0).contains(&it.baseline));
    let baseline = beside.map_or(bottom, |it| it.baseline);
    is_a_row.then(|| headings.into_iter().map(|it| Word { baseline, ..it }).collect())
}

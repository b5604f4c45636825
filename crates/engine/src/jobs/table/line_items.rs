//! The dated lines of an invoice or a statement. They have the words of the document's own dates and
//! amounts many times over, and seldom those facts themselves.

use std::ops::Range;

use super::{document::Document, support::has_a_day};

/// A form's heading has a few dates too.
const FEWEST: usize = 5;
/// An item may take this many further lines.
const MOST_UNDATED_LINES: usize = 2;
/// A longer line is a paragraph.
const LONGEST_LINE: usize = 300;

/// Each run of such lines within `range`, but for its last, which may have the final balance.
pub(super) fn runs(document: &Document, range: Range<usize>) -> Vec<Range<usize>> {
    let is_dated = |line: &str| {
        line.len() <= LONGEST_LINE && line.matches(char::is_numeric).count() > 4 && has_a_day(line)
    };
    let lines = document.lines_in(range).enumerate();
    let dated = Vec::from_iter(lines.filter(|(_, line)| is_dated(&document.text[line.clone()])));
    let runs = dated.chunk_by(|(above, _), (below, _)| below - above <= MOST_UNDATED_LINES + 1);
    runs.filter(|run| run.len() >= FEWEST)
        .map(|run| run[0].1.start..run[run.len() - 1].1.start)
        .collect()
}

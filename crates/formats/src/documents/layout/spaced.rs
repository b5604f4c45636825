//! Numbers whose digits are set wide, on a page that writes its spaces out.

use super::{
    Word,
    row::{Row, TIGHT_GAP},
};

/// Two digits beside other words could be two cells.
const FEWEST_IN_A_LINE: usize = 3;

pub(super) fn join_digits(row: &mut Row) {
    let is_digit = |word: &Word| {
        matches!(word.text.as_bytes(), [b'0'..=b'9' | b'.' | b','])
            && !(word.is_raised || word.is_lowered || word.is_struck)
    };
    let is_one_number = |word: &Word, next: &Word| {
        is_digit(word)
            && is_digit(next)
            && word.space_after.is_none()
            && (0.0..TIGHT_GAP * word.size).contains(&(next.left - word.right))
            && !row.has_gap_between(word, next)
    };
    let fewest = FEWEST_IN_A_LINE.min(row.words.len()).max(2);
    if row.words.chunk_by(is_one_number).all(|run| run.len() < fewest) {
        return;
    }
    let joined = |run: &[Word]| match run {
        [first, .., last] if run.len() >= fewest => {
            let text = run.iter().map(|digit| &*digit.text).collect();
            vec![Word { text, left: first.left, ..last.clone() }]
        }
        _ => run.to_vec(),
    };
    row.words = row.words.chunk_by(is_one_number).flat_map(joined).collect();
}

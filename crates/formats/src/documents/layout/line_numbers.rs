//! The numbers down the margin of a pleading or a transcript, which are no part of its sentences.

use super::row::Row;

const LINES_OF_A_PAGE: std::ops::RangeInclusive<usize> = 20..=32;

/// Writes each as a mark that a quote passes over. A table's numbered rows have further gaps, or a
/// header.
pub(super) fn mark(rows: &mut [Row]) {
    let mut numbered = Vec::new();
    for (index, row) in rows.iter().enumerate() {
        if row.words[0].text.parse() == Ok(numbered.len() + 1) {
            numbered.push(index);
        }
    }
    if !LINES_OF_A_PAGE.contains(&numbered.len()) {
        return;
    }
    let margin = numbered.iter().map(|&it| rows[it].words[0].right).fold(0.0, f32::max);
    let has_header = rows[..numbered[0]]
        .last()
        .is_some_and(|it| it.words[0].left < margin && !it.gaps.is_empty());
    let parted = numbered.iter().filter(|&&it| rows[it].gaps.len() > 1).count();
    if has_header || parted * 4 > numbered.len() {
        return;
    }
    for index in numbered {
        let row = &mut rows[index];
        row.words[0].text = format!("[line {}]", row.words[0].text);
        row.walls.clear();
        row.gaps.clear();
    }
}

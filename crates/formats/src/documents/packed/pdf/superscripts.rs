//! Raised letters, as in "16th". pdf-inspector gives those that stand high a line of their own,
//! which then comes in the middle of the sentence.

use pdf_inspector::TextItem;

/// How far a superscript may start from the end of its word, in points.
const LARGEST_GAP: f32 = 2.0;
/// How many words that end at the same place, on other lines, are looked at.
const MAX_CANDIDATES: usize = 200;

/// Sets such letters on the line of the word that they follow. A raised digit is left alone, since
/// it would become part of a number.
pub(super) fn lower(items: &mut [TextItem]) {
    let mut ends = Vec::from_iter(items.iter().map(|it| (it.x + it.width, it.y, it.font_size)));
    ends.sort_by(|a, b| a.0.total_cmp(&b.0));
    for item in items.iter_mut().filter(|item| is_suffix(&item.text) && !item.is_script()) {
        let first = ends.partition_point(|&(end, ..)| end < item.x - LARGEST_GAP);
        let near = ends[first..].iter().take_while(|&&(end, ..)| end <= item.x + LARGEST_GAP);
        let word = near.take(MAX_CANDIDATES).find(|&&(_, y, size)| {
            item.font_size < size && (0.0..size / 2.0).contains(&(item.y - y))
        });
        if let Some(&(_, y, _)) = word {
            item.y = y;
        }
    }
}

fn is_suffix(text: &str) -> bool {
    let text = text.trim();
    (1..=2).contains(&text.len()) && text.chars().all(char::is_alphabetic)
}

//! Whether a page shows more than its text says.

use hayro::hayro_interpret::kurbo::{Point, Rect};

use super::marks::Marks;
use crate::documents::Flaw;

/// The page is judged in this many tiles across, and as many down.
const TILES: usize = 32;
/// A letterhead's logo or a signature takes less of a page.
const LEAST_PICTURED: f64 = 0.08;
const LEAST_SCANNED: f64 = 0.5;
const ENOUGH_WORDS_TO_JUDGE: usize = 20;

pub(super) fn of(marks: &Marks, page: Rect, text: &str) -> Option<Flaw> {
    let has_layer = marks.letters.iter().any(|letter| letter.is_invisible);
    let pictured = share_of_pictures_without_text(marks, page);
    if text.trim().is_empty() {
        Some(Flaw::NoText)
    } else if is_garbled(text) {
        Some(Flaw::Garbled)
    } else if has_layer && pictured >= LEAST_SCANNED {
        Some(Flaw::Recognized)
    } else {
        (pictured >= LEAST_PICTURED).then_some(Flaw::Pictures)
    }
}

/// A picture that has print on it is only the print's background.
fn share_of_pictures_without_text(marks: &Marks, page: Rect) -> f64 {
    if marks.images.is_empty() && marks.drawings.is_empty() {
        return 0.0;
    }
    let index =
        |position: f64, length: f64| ((position / length * TILES as f64) as usize).min(TILES - 1);
    let tile = |point: Point| (index(point.x, page.width()), index(point.y, page.height()));
    let mut is_pictured = [[false; TILES]; TILES];
    for area in marks.images.iter().chain(&marks.drawings).filter(|area| !area.is_zero_area()) {
        let ((left, top), (right, bottom)) =
            (tile(area.origin()), tile(Point::new(area.x1, area.y1)));
        is_pictured[top..=bottom].iter_mut().for_each(|row| row[left..=right].fill(true));
    }
    let count =
        |tiles: &[[bool; TILES]; TILES]| tiles.as_flattened().iter().filter(|it| **it).count();
    let pictured = count(&is_pictured);
    for letter in marks.letters.iter().filter(|letter| !letter.is_invisible) {
        let (column, row) = tile(letter.centre());
        is_pictured[row][column] = false;
    }
    let bare = count(&is_pictured);
    if bare * 2 < pictured { 0.0 } else { bare as f64 / (TILES * TILES) as f64 }
}

/// A font that names its letters wrongly gives words with capitals and signs in their middles.
fn is_garbled(text: &str) -> bool {
    let is_unknown = |it: char| matches!(it, char::REPLACEMENT_CHARACTER | '\u{e000}'..='\u{f8ff}');
    let is_odd = |word: &&&str| {
        let pairs = word.as_bytes().windows(2);
        let is_odd_pair = |pair: &&[u8]| {
            pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase()
                || b"`^\\[]{}<>=".contains(&pair[0]) && pair[1].is_ascii_alphabetic()
        };
        pairs.filter(is_odd_pair).count() > 0
    };
    let words = Vec::from_iter(text.split_whitespace().filter(|word| word.len() > 3));
    // One unknown glyph by itself is a bullet.
    words.iter().any(|word| word.contains(is_unknown))
        || words.len() >= ENOUGH_WORDS_TO_JUDGE
            && words.iter().filter(is_odd).count() * 2 > words.len()
}

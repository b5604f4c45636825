//! The markers, filled cells and coloured letters that were printed into a page.

use hayro::hayro_interpret::{hayro_cmap::BfString, kurbo::Rect};

use super::{letter::Letter, marks::Fill};
use crate::documents::{
    colour::{self, Hue},
    highlights::Highlights,
};

/// Each is compared with all the letters.
const MOST_PATCHES: usize = 200;
/// In points. A taller box is a panel.
const TALLEST: f64 = 40.0;
const LEAST_OPACITY: u8 = 64;
/// As a share of the size of the page's usual letters.
const SMALLEST_HEADING: f64 = 1.15;

/// The coloured boxes. Blue ones are mostly a table's head or its stripes.
pub(super) fn patches(fills: &[Fill]) -> Vec<(&'static str, Rect)> {
    let patch = |fill: &Fill| {
        let [channels @ .., opacity] = fill.colour;
        let hue = colour::hue_of(channels).filter(|it| *it != "blue" && !colour::is_neutral(it))?;
        (opacity >= LEAST_OPACITY && fill.area.height() <= TALLEST).then_some((hue, fill.area))
    };
    fills.iter().filter_map(patch).take(MOST_PATCHES).collect()
}

/// A heading's colour is decoration, and so is a page's only colour if much of the page has it.
pub(super) fn lines(patches: &[(&'static str, Rect)], letters: &[Letter]) -> String {
    if patches.is_empty() && letters.iter().all(|it| it.mark.is_none()) {
        return String::new();
    }
    let mut sizes = Vec::from_iter(letters.iter().map(|it| it.size));
    sizes.sort_by(f64::total_cmp);
    let mark = |letter: &Letter| {
        let patch = patches.iter().rfind(|(_, area)| area.contains(letter.centre()));
        let is_heading = letter.size > SMALLEST_HEADING * sizes[sizes.len() / 2];
        patch.map(|(hue, _)| *hue).or(letter.mark.filter(|_| !is_heading))
    };
    let marks = Vec::from_iter(letters.iter().filter_map(mark));
    match marks.len() * 3 > letters.len() && marks.iter().all(|it| *it == marks[0]) {
        true => String::new(),
        false => of_marked(letters, mark),
    }
}

/// A line for each stretch of the letters that have a `mark`.
pub(super) fn of_marked(letters: &[Letter], mark: impl Fn(&Letter) -> Hue) -> String {
    let (mut highlights, mut last) = (Highlights::default(), None::<(&Letter, Hue)>);
    for letter in letters.iter().filter(|it| !it.is_struck.get() && !it.is_space()) {
        let own = mark(letter);
        if let Some((last, hue)) = last.replace((letter, own)) {
            let gap = (last.origin + last.direction * last.width).distance(letter.origin);
            if gap > 0.15 * letter.size {
                highlights.push(" ", own.filter(|_| own == hue));
            }
        }
        match &letter.text {
            BfString::Char(character) => highlights.push(character.encode_utf8(&mut [0; 4]), own),
            BfString::String(cluster) => highlights.push(cluster, own),
        }
    }
    highlights.lines()
}

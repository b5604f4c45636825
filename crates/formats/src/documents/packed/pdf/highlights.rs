//! The markers and filled cells that were printed into a page, and so are no annotations.

use hayro::hayro_interpret::kurbo::Rect;

use super::{annotations::words_in, letter::Letter, marks::Fill};
use crate::documents::colour;

/// Each is compared with all the letters.
const MOST_PATCHES: usize = 200;
/// In points. A taller box is a panel.
const TALLEST: f64 = 40.0;
const LEAST_OPACITY: u8 = 64;

/// The boxes in the colours of a marker or of a traffic light. Other colours mostly adorn.
pub(super) fn patches(fills: &[Fill]) -> Vec<(&'static str, Rect)> {
    let patch = |fill: &Fill| {
        let [channels @ .., opacity] = fill.colour;
        let hue =
            colour::hue_of(channels).filter(|it| matches!(*it, "red" | "yellow" | "green"))?;
        (opacity >= LEAST_OPACITY && fill.area.height() <= TALLEST).then_some((hue, fill.area))
    };
    fills.iter().filter_map(patch).take(MOST_PATCHES).collect()
}

/// A line for the words on each patch. White letters on one are a heading, a colour behind much of
/// the page is a table's stripes, and green says something only beside red.
pub(super) fn lines(patches: &[(&'static str, Rect)], letters: &[Letter]) -> String {
    let of_hue = |hue: &str| {
        let areas = Vec::from_iter(patches.iter().filter(|it| it.0 == hue).map(|it| it.1));
        if areas.is_empty() {
            return String::new();
        }
        let is_marked =
            |it: &&Letter| !it.is_white && areas.iter().any(|area| area.contains(it.centre()));
        let marked = Vec::from_iter(letters.iter().filter(is_marked).cloned());
        if marked.len() * 3 > letters.len() {
            return String::new();
        }
        areas.iter().map(|&area| colour::highlighted(hue, &words_in(&[area], &marked))).collect()
    };
    let red = of_hue("red");
    let green = if red.is_empty() { String::new() } else { of_hue("green") };
    [green, red, of_hue("yellow")].concat()
}

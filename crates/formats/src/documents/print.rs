//! Tells a picture of printed words from a signature or an emblem, without reading it.

use std::ops::Range;

/// A larger picture is not decoded just to be judged.
pub(super) const MOST_PIXELS: u64 = 1_000_000;
const LIGHTEST_INK: u8 = 150;
/// Between the strongest channel and the weakest. Lettering in colours is mostly a logo's, but red
/// is a stamp's.
const MOST_CHROMA: u8 = 70;
const FEWEST_LETTERS: usize = 4;
/// In pixels.
const LOWEST_LINE: usize = 6;

/// Whether separate dark shapes stand side by side on one baseline, as a hand's strokes do not.
pub(super) fn has_print(data: &[u8], width: usize, channels: usize) -> bool {
    let is_ink = |pixel: &[u8]| {
        let (low, high) = pixel.iter().fold((u8::MAX, 0), |(a, b), &it| (a.min(it), b.max(it)));
        high <= LIGHTEST_INK && high - low <= MOST_CHROMA
            || matches!(*pixel, [150..=255, 0..=80, 0..=80])
    };
    let ink = Vec::from_iter(data.chunks_exact(channels).map(is_ink));
    let rows = Vec::from_iter(ink.chunks_exact(width.max(1)));
    // A frame would join all lines into one.
    let is_open = |x: &usize| rows.iter().filter(|row| row[*x]).count() * 10 < rows.len() * 9;
    let open = Vec::from_iter((0..width).filter(is_open));
    let is_a_line = |band: Range<usize>| {
        let lowest = |x: usize| band.clone().rev().find(|&y| rows[y][x]);
        let mut shapes = stretches(width, |x| lowest(x).is_some());
        let count = shapes.len();
        shapes.retain(|shape| shape.len() <= 2 * band.len());
        let mut feet = Vec::from_iter(shapes.into_iter().map(|it| it.filter_map(lowest).max()));
        feet.sort_unstable();
        let is_level = |feet: &[Option<usize>]| {
            feet[0].zip(feet[feet.len() - 1]).is_some_and(|(a, b)| b - a <= 1 + band.len() / 16)
        };
        band.len() >= LOWEST_LINE && feet.windows(FEWEST_LETTERS.max(count * 3 / 5)).any(is_level)
    };
    stretches(rows.len(), |y| open.iter().any(|&x| rows[y][x])).into_iter().any(is_a_line)
}

/// The runs of the numbers below `end` that pass a test.
pub(super) fn stretches(end: usize, passes: impl Fn(usize) -> bool) -> Vec<Range<usize>> {
    let mut runs: Vec<Range<usize>> = Vec::new();
    for index in (0..end).filter(|&it| passes(it)) {
        match runs.last_mut() {
            Some(run) if run.end == index => run.end += 1,
            _ => runs.push(index..index + 1),
        }
    }
    runs
}

//! What the pixels of a scan tell before its words are read.

use image::GrayImage;

const LIGHTEST_INK: u8 = 170;
const PAPER: u8 = 245;
/// In pixels. A letter's strokes are shorter.
const SHORTEST_RULE: usize = 80;
const THICKEST_RULE: usize = 7;

/// Whether it is mostly light, unlike a photo of a scene.
pub(super) fn is_paper(pixels: &GrayImage) -> bool {
    ink(pixels) * 4 < pixels.len()
}

/// Whether it has less ink than a signature takes of a page.
pub(super) fn is_bare(pixels: &GrayImage) -> bool {
    ink(pixels) * 2_000 < pixels.len()
}

fn ink(pixels: &GrayImage) -> usize {
    pixels.iter().filter(|&&shade| shade <= LIGHTEST_INK).count()
}

/// Tesseract takes a table's rules for letters, and loses the words that touch them. None if
/// there is no upright rule.
pub(super) fn without_grid(pixels: &GrayImage) -> Option<GrayImage> {
    let (width, height) = (pixels.width() as usize, pixels.height() as usize);
    let (mut across, mut down) = (vec![0; pixels.len()], vec![0; pixels.len()]);
    (0..height).for_each(|row| measure_runs(pixels, row * width, 1, width, &mut across));
    (0..width).for_each(|column| measure_runs(pixels, column, width, height, &mut down));
    let runs = |index: usize| [across[index], down[index]].map(usize::from);
    let is_rule = |index: usize| {
        let [across, down] = runs(index);
        across.max(down) >= SHORTEST_RULE && across.min(down) <= THICKEST_RULE
    };
    (0..down.len()).find(|&index| usize::from(down[index]) >= SHORTEST_RULE && is_rule(index))?;
    let mut pixels = pixels.clone();
    let last = pixels.len().saturating_sub(1);
    for (index, shade) in pixels.iter_mut().enumerate().filter(|(_, shade)| **shade < u8::MAX) {
        // A rule's blurred edge, and the place where two cross, would be left as bars and dots.
        let may_be_left_over =
            *shade > LIGHTEST_INK || runs(index).iter().all(|&run| run >= SHORTEST_RULE);
        let mut around = [2, 4, 2 * width, 4 * width]
            .into_iter()
            .flat_map(|step| [index.saturating_sub(step), (index + step).min(last)]);
        if is_rule(index) || may_be_left_over && *shade < PAPER && around.any(is_rule) {
            *shade = u8::MAX;
        }
    }
    Some(pixels)
}

/// Notes for each of `count` pixels, `step` apart from `first` on, how long a run of ink it is in.
fn measure_runs(pixels: &[u8], first: usize, step: usize, count: usize, lengths: &mut [u8]) {
    let mut start = 0;
    for end in 0..=count {
        if end == count || pixels[first + end * step] > LIGHTEST_INK {
            let length = u8::try_from(end - start).unwrap_or(u8::MAX);
            (start..end).for_each(|index| lengths[first + index * step] = length);
            start = end + 1;
        }
    }
}

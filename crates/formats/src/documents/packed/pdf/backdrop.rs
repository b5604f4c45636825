//! Tells a picture of blank paper, a tint or a table's rules, which some programs put behind each
//! page, from a scan.

use hayro::hayro_interpret::{Image, ImageData};

/// A picture with anything on it takes more room, so few are decoded.
const LEAST_PIXELS_PER_BYTE: usize = 40;
const MOST_BYTES_OF_RULES: usize = 40_000;
const LEAST_PIXELS_OF_RULES: usize = 10_000;
const MOST_PIXELS: usize = 4_000_000;
/// A frame has eight, and a word a hundred.
const MOST_CORNERS: usize = 12;
const LEAST_CONTRAST: i32 = 32;

pub(super) fn is_plain(image: &Image<'_, '_>) -> bool {
    let Image::Raster(image) = image else { return false };
    let pixels = image.width() as usize * image.height() as usize;
    let bytes = image.stream().raw_data().len();
    let may_be_blank = bytes * LEAST_PIXELS_PER_BYTE < pixels;
    let is_candidate = pixels <= MOST_PIXELS
        && (may_be_blank || bytes < MOST_BYTES_OF_RULES && pixels > LEAST_PIXELS_OF_RULES)
        && image.stream().dict().get::<u8>(b"BitsPerComponent") != Some(1);
    let mut is_plain = false;
    if is_candidate {
        let judge = |colours, alpha: Option<_>| {
            let (data, width, channels) = match colours {
                ImageData::Rgb(it) => (it.data, it.width, 3),
                ImageData::Luma(it) => (it.data, it.width, 1),
            };
            let row = width as usize * channels;
            is_plain = alpha.is_none()
                && (may_be_blank && has_few_corners(&data, row, channels)
                    || has_only_rules(&data, row, channels));
        };
        image.with_rgba(judge, None);
    }
    is_plain
}

fn has_few_corners(data: &[u8], row: usize, channels: usize) -> bool {
    let is_corner = |&index: &usize| {
        let [a, b, c, d] = [0, channels, row, row + channels].map(|it| i32::from(data[index + it]));
        (a - b - c + d).abs() >= LEAST_CONTRAST
    };
    let mut corners = (0..data.len().saturating_sub(row + channels)).filter(is_corner);
    corners.nth(MOST_CORNERS * channels).is_none()
}

/// Whether it is white paper on which all ink is in thin level or upright lines.
fn has_only_rules(data: &[u8], row: usize, channels: usize) -> bool {
    /// In pixels. A letter's strokes are shorter.
    const SHORTEST_RULE: usize = 14;
    const MOST_STRAY_PIXELS: usize = 12;
    let is_darker = |index: usize, level: u8| {
        data.get(index..)
            .and_then(|it| it.get(..channels))
            .is_some_and(|it| it.iter().any(|&it| it < level))
    };
    let is_ink = |index: usize| is_darker(index, 215);
    let is_in_a_line = |index: usize, step: usize| {
        let steps = || (1..SHORTEST_RULE).map(|count| count * step);
        let before = steps().take_while(|&it| index.checked_sub(it).is_some_and(is_ink)).count();
        1 + before + steps().take_while(|it| is_ink(index + it)).count() >= SHORTEST_RULE
    };
    let is_stray = |&index: &usize| {
        let is_solid = || {
            (1..6).all(|it| {
                is_ink(index + it * (row + channels))
                    && is_ink(index + it * row + 5 * channels)
                    && is_ink(index + 5 * row + (5 - it) * channels)
            })
        };
        is_darker(index, 190)
            && (is_solid() || !is_in_a_line(index, channels) && !is_in_a_line(index, row))
    };
    (0..data.len()).step_by(channels).filter(is_stray).nth(MOST_STRAY_PIXELS).is_none()
}

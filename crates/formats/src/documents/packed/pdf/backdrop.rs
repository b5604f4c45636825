//! Tells a picture of blank paper, a tint or a table's rules, which some programs put behind each
//! page, from a scan, and a picture of words from a signature.

use hayro::hayro_interpret::{Image, ImageData, LumaData, kurbo::Rect};

use crate::documents::print;

/// A picture with anything on it takes more room, so few are decoded.
const LEAST_PIXELS_PER_BYTE: usize = 40;
const MOST_BYTES_OF_RULES: usize = 40_000;
const LEAST_PIXELS_OF_RULES: usize = 10_000;
const MOST_PIXELS: usize = 4_000_000;
/// A frame has eight, and a word a hundred.
const MOST_CORNERS: usize = 12;
const LEAST_CONTRAST: i32 = 32;
/// In pixels. A letter's strokes are shorter.
const SHORTEST_RULE: usize = 14;
const LIGHTEST_INK: u8 = 215;
/// Each is compared with all the others.
const MOST_UPRIGHTS: usize = 300;

pub(super) fn has_print(image: &Image<'_, '_>) -> bool {
    let Image::Raster(image) = image else { return false };
    let mut has_print = false;
    if u64::from(image.width()) * u64::from(image.height()) <= print::MOST_PIXELS {
        let judge = |colours, alpha: Option<LumaData>| {
            let (mut data, width, channels) = samples(colours);
            let opacities = alpha.filter(|it| it.data.len() * channels == data.len());
            for (pixel, opacity) in
                data.chunks_mut(channels).zip(opacities.iter().flat_map(|it| &it.data))
            {
                if *opacity < 128 {
                    pixel.fill(u8::MAX);
                }
            }
            has_print = print::has_print(&data, width, channels);
        };
        image.with_rgba(judge, None);
    }
    has_print
}

/// With the picture's width, and how many there are to a pixel.
fn samples(colours: ImageData) -> (Vec<u8>, usize, usize) {
    match colours {
        ImageData::Rgb(it) => (it.data, it.width as usize, 3),
        ImageData::Luma(it) => (it.data, it.width as usize, 1),
    }
}

/// If the picture is blank or has only straight lines, the places in it that a table would fill.
pub(super) fn cells(image: &Image<'_, '_>) -> Option<Vec<Rect>> {
    let Image::Raster(image) = image else { return None };
    let pixels = image.width() as usize * image.height() as usize;
    let bytes = image.stream().raw_data().len();
    let may_be_blank = bytes * LEAST_PIXELS_PER_BYTE < pixels;
    let is_candidate = pixels <= MOST_PIXELS
        && (may_be_blank || bytes < MOST_BYTES_OF_RULES && pixels > LEAST_PIXELS_OF_RULES)
        && image.stream().dict().get::<u8>(b"BitsPerComponent") != Some(1);
    let mut cells = None;
    if is_candidate {
        let judge = |colours, alpha: Option<_>| {
            let (data, width, channels) = samples(colours);
            let row = width * channels;
            if alpha.is_none() && may_be_blank && has_few_corners(&data, row, channels) {
                cells = Some(Vec::new());
            } else if alpha.is_none() && has_only_rules(&data, row, channels) {
                cells = Some(between_uprights(&data, width, channels));
            }
        };
        image.with_rgba(judge, None);
    }
    cells
}

/// The space to the right of each upright line. A grid whose lines are all alike says nothing even
/// if it is empty, and so has none.
fn between_uprights(data: &[u8], width: usize, channels: usize) -> Vec<Rect> {
    let height = data.len() / (width * channels).max(1);
    let is_ink = |x: usize, y: usize| {
        data[(y * width + x) * channels..][..channels].iter().any(|&it| it < LIGHTEST_INK)
    };
    let starting_at = |x: usize| {
        let mut lines = print::stretches(height, |y| is_ink(x, y));
        lines.retain(|it| {
            it.len() >= SHORTEST_RULE && (x == 0 || !it.clone().all(|y| is_ink(x - 1, y)))
        });
        lines
            .into_iter()
            .map(move |it| Rect::new(x as f64, it.start as f64, x as f64, it.end as f64))
    };
    let lines = Vec::from_iter((0..width).flat_map(starting_at).take(MOST_UPRIGHTS));
    if lines.iter().all(|it| (it.y0 - lines[0].y0).abs() + (it.y1 - lines[0].y1).abs() < 4.0) {
        return Vec::new();
    }
    let beside = |line: &Rect| {
        let next = lines
            .iter()
            .find(|it| it.x0 > line.x0 + 3.0 && it.y0 + 3.0 < line.y1 && line.y0 + 3.0 < it.y1);
        next.map_or(*line, |it| Rect::new(line.x0, line.y0.max(it.y0), it.x0, line.y1.min(it.y1)))
    };
    // The last line of a table has nothing beside it, but no line of a stepped curve has.
    let (cells, lone): (Vec<_>, Vec<_>) = lines.iter().map(beside).partition(|it| it.width() > 0.0);
    if cells.is_empty() && lone.len() > 2 { lone } else { cells }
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
    const MOST_STRAY_PIXELS: usize = 12;
    let is_darker = |index: usize, level: u8| {
        data.get(index..)
            .and_then(|it| it.get(..channels))
            .is_some_and(|it| it.iter().any(|&it| it < level))
    };
    let is_ink = |index: usize| is_darker(index, LIGHTEST_INK);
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

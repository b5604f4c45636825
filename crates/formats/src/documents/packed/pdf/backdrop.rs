//! Tells a picture of blank paper or of a tint, which some programs put behind each page, from a scan.

use hayro::hayro_interpret::{Image, ImageData};

/// A picture with anything on it takes more room, so few are decoded.
const LEAST_PIXELS_PER_BYTE: usize = 40;
const MOST_PIXELS: usize = 4_000_000;
/// A frame has eight, and a word a hundred.
const MOST_CORNERS: usize = 12;
const LEAST_CONTRAST: i32 = 32;

pub(super) fn is_plain(image: &Image<'_, '_>) -> bool {
    let Image::Raster(image) = image else { return false };
    let pixels = image.width() as usize * image.height() as usize;
    let is_candidate = pixels <= MOST_PIXELS
        && image.stream().raw_data().len() * LEAST_PIXELS_PER_BYTE < pixels
        && image.stream().dict().get::<u8>(b"BitsPerComponent") != Some(1);
    let mut is_plain = false;
    if is_candidate {
        let judge = |colours, alpha: Option<_>| {
            let (data, width, channels) = match colours {
                ImageData::Rgb(it) => (it.data, it.width, 3),
                ImageData::Luma(it) => (it.data, it.width, 1),
            };
            is_plain =
                alpha.is_none() && has_few_corners(&data, width as usize * channels, channels);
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

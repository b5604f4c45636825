//! A PDF's page as pixels.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use hayro::{
    PixmapSettings, RenderCache, RenderSettings,
    hayro_interpret::{InterpreterSettings, InterpreterWarning},
    vello_cpu::color::palette::css::WHITE,
};
use image::RgbImage;

use super::{Budget, damaged, open, structure};
use crate::images::PixelLimit;

pub(in crate::documents::packed) fn draw_page(
    bytes: &[u8],
    number: usize,
    budget: Budget,
    limit: PixelLimit,
) -> Result<RgbImage, String> {
    structure::check_page(bytes, number, budget)?;
    let pdf = open(bytes)?;
    let page = pdf.pages().get(number - 1).ok_or("the page is missing from the file")?;
    let (width, height) = page.render_dimensions();
    let scale = limit.scale(width.into(), height.into()) as f32;
    let lacks_a_picture = Arc::new(AtomicBool::new(false));
    let flag = Arc::clone(&lacks_a_picture);
    let warning_sink = Arc::new(move |warning| {
        flag.fetch_or(matches!(warning, InterpreterWarning::ImageDecodeFailure), Relaxed);
    });
    let pixmap = hayro::render(
        page,
        &RenderCache::new(),
        &InterpreterSettings { warning_sink, ..InterpreterSettings::default() },
        &RenderSettings::default(),
        &PixmapSettings { x_scale: scale, y_scale: scale, bg_color: WHITE },
    );
    if lacks_a_picture.load(Relaxed) {
        return Err(damaged("a picture on the page cannot be decoded"));
    }
    let mut rgb = Vec::with_capacity(pixmap.data().len() * 3);
    for pixel in pixmap.data() {
        rgb.extend_from_slice(&[pixel.r, pixel.g, pixel.b]);
    }
    RgbImage::from_raw(pixmap.width().into(), pixmap.height().into(), rgb)
        .ok_or_else(|| damaged("the page has no size"))
}

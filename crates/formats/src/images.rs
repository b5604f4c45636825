//! Makes any picture one that every model server takes: upright, opaque, small, and PNG or JPEG.

use std::io::Cursor;

use image::{
    DynamicImage, ImageDecoder, ImageFormat, ImageReader, Rgb, RgbImage, codecs::jpeg::JpegEncoder,
    imageops::FilterType, metadata::Orientation,
};
use taskloom_protocol::{Image, text::excerpt};

/// Anthropic's API refuses a longer side once a request has many images.
const MAX_SIDE: f64 = 2_000.0;
/// Enough to read small print on a letter-size page.
const MAX_PIXELS: u64 = 2_000_000;
/// Below this, print cannot be read, so a small window is better overrun.
const MIN_PIXELS: u64 = 400_000;
/// Fewer than [`Image::estimate_tokens`] allows, which leaves room for text beside the image.
const PIXELS_PER_TOKEN: u64 = 600;
const MAX_DECODED_BYTES: u64 = 400_000_000;
/// A larger encoding is replaced by a JPEG.
const MAX_LOSSLESS_BYTES: usize = 500_000;
const JPEG_QUALITY: u8 = 85;

/// How large an image may be when it is sent.
#[derive(Clone, Copy, Debug)]
pub struct PixelLimit {
    pixels: u64,
    side: f64,
}

impl PixelLimit {
    /// A letter-size page at 300 dots an inch, or a long receipt.
    pub const FOR_OCR: Self = Self { pixels: 8_500_000, side: 8_000.0 };

    /// The limit for a result of at most this many tokens, if that is known.
    pub fn for_result(tokens: Option<u64>) -> Self {
        let pixels = tokens.map_or(MAX_PIXELS, |tokens| tokens.saturating_mul(PIXELS_PER_TOKEN));
        Self { pixels: pixels.clamp(MIN_PIXELS, MAX_PIXELS), side: MAX_SIDE }
    }

    /// The largest factor by which something of this size can be scaled and still fit.
    pub fn scale(self, width: f64, height: f64) -> f64 {
        (self.pixels as f64 / (width * height)).sqrt().min(self.side / width.max(height))
    }
}

/// The format that `bytes` start like, if it is one that can be decoded.
pub fn format_of(bytes: &[u8]) -> Option<ImageFormat> {
    let format = image::guess_format(bytes).ok().filter(ImageFormat::reading_enabled)?;
    // A bitmap's mark is just `BM`, which a text can start with too.
    (format != ImageFormat::Bmp || bytes.get(6..10) == Some(&[0; 4])).then_some(format)
}

/// The width and height that an image file declares.
pub fn dimensions(bytes: &[u8]) -> Option<(u32, u32)> {
    ImageReader::with_format(Cursor::new(bytes), format_of(bytes)?).into_dimensions().ok()
}

/// Decodes an image file, and gives it as a model should see it. Of an animation, the first frame.
pub fn prepare(name: &str, bytes: &[u8], limit: PixelLimit) -> Result<Image, String> {
    let Decoded { pixels, format, is_unchanged } = decode(bytes, limit)?;
    match format {
        ImageFormat::Png | ImageFormat::Jpeg
            if is_unchanged && bytes.len() <= MAX_LOSSLESS_BYTES =>
        {
            Ok(Image::new(name, format.to_mime_type(), pixels.dimensions(), bytes))
        }
        ImageFormat::Jpeg => as_jpeg(name, &pixels),
        _ => encode(name, &pixels),
    }
}

/// An image file's pixels: upright, opaque and within `limit`.
pub fn pixels(bytes: &[u8], limit: PixelLimit) -> Result<RgbImage, String> {
    decode(bytes, limit).map(|decoded| decoded.pixels)
}

struct Decoded {
    pixels: RgbImage,
    format: ImageFormat,
    /// Whether the file holds these pixels and nothing else.
    is_unchanged: bool,
}

fn decode(bytes: &[u8], limit: PixelLimit) -> Result<Decoded, String> {
    let format = format_of(bytes).ok_or("it is not a PNG, JPEG, GIF, WebP, BMP or TIFF image")?;
    let damaged = |error: image::ImageError| {
        let kind = format!("{format:?}").to_uppercase();
        format!(
            "it is a damaged or unsupported {kind} image ({})",
            excerpt(&error.to_string(), 200)
        )
    };
    let reader = ImageReader::with_format(Cursor::new(bytes), format);
    let mut decoder = reader.into_decoder().map_err(damaged)?;
    let (width, height) = decoder.dimensions();
    if width == 0 || height == 0 {
        return Err("it is an image with no pixels".into());
    }
    if decoder.total_bytes() > MAX_DECODED_BYTES {
        let megabytes = MAX_DECODED_BYTES / 1_000_000;
        return Err(format!("its {width}x{height} pixels take more than {megabytes} MB"));
    }
    let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
    // EXIF can say where a photo was taken, and is left behind by encoding anew.
    let has_exif = decoder.exif_metadata().is_ok_and(|exif| exif.is_some());
    let mut pixels = DynamicImage::from_decoder(decoder).map_err(damaged)?;

    let scale = limit.scale(width.into(), height.into());
    let is_unchanged = scale >= 1.0 && !has_exif && !pixels.has_alpha();
    if scale < 1.0 {
        let scaled = |side: u32| ((f64::from(side) * scale) as u32).max(1);
        pixels = pixels.resize_exact(scaled(width), scaled(height), FilterType::Triangle);
    }
    pixels.apply_orientation(orientation);
    Ok(Decoded { pixels: on_white(pixels), format, is_unchanged })
}

/// Pixels as a PNG, which keeps print sharp, or as a JPEG if that would be large.
pub fn encode(name: &str, pixels: &RgbImage) -> Result<Image, String> {
    let mut png = Cursor::new(Vec::new());
    pixels.write_to(&mut png, ImageFormat::Png).map_err(|error| error.to_string())?;
    if png.get_ref().len() > MAX_LOSSLESS_BYTES {
        return as_jpeg(name, pixels);
    }
    Ok(Image::new(name, "image/png", pixels.dimensions(), png.get_ref()))
}

fn as_jpeg(name: &str, pixels: &RgbImage) -> Result<Image, String> {
    let mut jpeg = Vec::new();
    let mut encoder = JpegEncoder::new_with_quality(&mut jpeg, JPEG_QUALITY);
    encoder.encode_image(pixels).map_err(|error| error.to_string())?;
    Ok(Image::new(name, "image/jpeg", pixels.dimensions(), &jpeg))
}

/// Servers drop transparency, which would leave black print on black.
fn on_white(pixels: DynamicImage) -> RgbImage {
    if !pixels.has_alpha() {
        return pixels.into_rgb8();
    }
    let pixels = pixels.into_rgba8();
    RgbImage::from_fn(pixels.width(), pixels.height(), |x, y| {
        let [red, green, blue, alpha] = pixels.get_pixel(x, y).0.map(u16::from);
        Rgb([red, green, blue].map(|value| (value * alpha / 255 + 255 - alpha) as u8))
    })
}

//! Pictures from files and from Rust tools.

use std::io::Cursor;

use async_trait::async_trait;
use image::{
    DynamicImage, ImageEncoder, ImageFormat, Rgb, RgbImage, Rgba, RgbaImage,
    codecs::jpeg::JpegEncoder,
};
use serde_json::{Value, json};
use taskloom_protocol::{Effect, Image, ToolSpec};
use taskloom_tool::{Group, Tool, ToolContext, ToolError, ToolOutput};

use crate::support::{Desk, assert_refused};

pub fn pixels(image: &Image) -> RgbImage {
    use base64::prelude::*;
    let bytes = BASE64_STANDARD.decode(&*image.base64).expect("Base64");
    let format = ImageFormat::from_mime_type(&image.media_type).expect("a media type");
    let pixels = image::load_from_memory_with_format(&bytes, format).expect("an image").to_rgb8();
    assert_eq!(pixels.dimensions(), (image.width, image.height));
    pixels
}

fn saved(pixels: impl Into<DynamicImage>, format: ImageFormat) -> Vec<u8> {
    let mut file = Cursor::new(Vec::new());
    pixels.into().write_to(&mut file, format).expect("an encoding");
    file.into_inner()
}

/// Black on the left, and white on the right.
fn halves(width: u32, height: u32) -> RgbImage {
    RgbImage::from_fn(width, height, |x, _| Rgb([if x < width / 2 { 0 } else { 255 }; 3]))
}

async fn read(bytes: &[u8]) -> ToolOutput {
    let desk = Desk::new();
    desk.put("photo", bytes);
    desk.call("read_file", json!({"path": "photo"})).await
}

#[tokio::test]
async fn every_common_format_arrives_as_png_or_jpeg() {
    use ImageFormat::*;
    for format in [Png, Jpeg, Gif, WebP, Bmp, Tiff] {
        let output = read(&saved(halves(32, 16), format)).await;
        let [image] = &output.images[..] else { panic!("{format:?}: {output:?}") };
        assert_eq!(image.media_type, if format == Jpeg { "image/jpeg" } else { "image/png" });
        let pixels = pixels(image);
        assert!(pixels[(2, 8)][0] < 20 && pixels[(30, 8)][0] > 235, "{format:?}");
    }
    assert_eq!(read(b"BMW,Audi\n3,4").await.text, "BMW,Audi\n3,4");
}

#[tokio::test]
async fn a_photo_is_turned_upright_and_scaled_down() {
    let turned_clockwise = b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0\x06\0\0\0\0\0\0\0";
    let mut file = Vec::new();
    let mut encoder = JpegEncoder::new(&mut file);
    encoder.set_exif_metadata(turned_clockwise.to_vec()).unwrap();
    encoder.encode_image(&halves(4_000, 40)).unwrap();
    let photo = pixels(&read(&file).await.images[0]);
    assert_eq!(photo.dimensions(), (20, 2_000));
    assert!(photo[(10, 100)][0] < 20 && photo[(10, 1_900)][0] > 235);
}

#[tokio::test]
async fn transparency_becomes_white() {
    let print = RgbaImage::from_fn(2, 1, |x, _| Rgba([0, 0, 0, x as u8 * 255]));
    let shown = pixels(&read(&saved(print, ImageFormat::Png)).await.images[0]);
    assert_eq!(shown.into_raw(), [255, 255, 255, 0, 0, 0]);
}

#[tokio::test]
async fn each_page_of_a_tiff_is_shown() {
    let output = read(include_bytes!("../fixtures/fax.tiff")).await;
    let shades: Vec<_> = output.images.iter().map(|page| pixels(page)[(0, 0)][0]).collect();
    assert_eq!(shades, [0, 128, 255]);
}

#[tokio::test]
async fn the_text_changes_when_the_picture_does() {
    let png = |width| saved(halves(width, 4), ImageFormat::Png);
    assert_eq!(read(&png(4)).await.text, read(&png(4)).await.text);
    assert_ne!(read(&png(4)).await.text, read(&png(6)).await.text);
}

#[tokio::test]
async fn a_damaged_or_enormous_image_is_refused() {
    let mut enormous = saved(halves(2, 2), ImageFormat::Bmp);
    enormous[18..26].copy_from_slice([60_000_u32.to_le_bytes(); 2].as_flattened());
    assert_refused(&read(&enormous).await, "60000x60000");
    assert_refused(&read(b"\0\0\0\x18ftypheic\0\0\0\0").await, "HEIC");

    let mut rng = fastrand::Rng::with_seed(14);
    let original = include_bytes!("../fixtures/fax.tiff");
    for _ in 0..100 {
        let mut bytes = original.to_vec();
        bytes[rng.usize(..original.len())] = rng.u8(..);
        let output = read(&bytes).await;
        assert!(!output.images.is_empty() || output.text.contains("cannot read"), "{output:?}");
    }
}

#[tokio::test]
async fn images_are_named_by_a_search_that_has_nothing_else_and_change_no_other() {
    let desk = Desk::new();
    desk.put("a.txt", "total");
    desk.put("receipt.png", saved(halves(2, 2), ImageFormat::Png));
    assert_eq!(desk.text("search_files", json!({"pattern": "total"})).await, "a.txt:1: total");
    assert_eq!(desk.text("search_files", json!({"pattern": "due"})).await, "No matches.");
    assert_eq!(
        desk.text("search_files", json!({"pattern": "due", "path": "receipt.png"})).await,
        "No matches.\n[Not searched, not being text: receipt.png. read_file shows images.]"
    );
}

/// Gives this file as often as it is asked to.
struct Camera(Vec<u8>);

#[async_trait]
impl Tool for Camera {
    fn spec(&self) -> ToolSpec {
        ToolSpec::new("camera", "Takes photos", json!({"type": "object"}), Effect::Read)
    }

    async fn call(&self, arguments: Value, context: &ToolContext) -> Result<String, ToolError> {
        for _ in 0..arguments["count"].as_u64().unwrap_or(0) {
            context.add_image("the quay", &self.0).await?;
        }
        Ok("Done.".into())
    }
}

#[tokio::test]
async fn a_rust_tool_gives_images() {
    let with = |file| Desk::with(json!({}), vec![Group::new("camera", "").tool(Camera(file))]);
    let desk = with(saved(halves(2_400, 6), ImageFormat::Png));
    let output = desk.call("camera", json!({"count": 1})).await;
    let image = &output.images[0];
    assert_eq!((image.name.as_str(), pixels(image).dimensions()), ("the quay", (2_000, 5)));
    assert_refused(&desk.call("camera", json!({"count": 17})).await, "16 images");
    assert_refused(&with(b"text".into()).call("camera", json!({"count": 1})).await, "not a PNG");
}

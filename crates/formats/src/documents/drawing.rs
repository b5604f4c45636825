//! A page of a PDF or of an image file, or a picture in a document, as a model is shown it.

use std::borrow::Cow;

use image::{RgbImage, imageops::crop_imm};
use serde::{Deserialize, Serialize};
use taskloom_protocol::{Digest, Image};

use super::{
    Document, DocumentReader, Flaw, Format, Source,
    reader::{READER_VERSION, on_parser_thread},
    tiff,
};
use crate::images::{self, PixelLimit};

/// What came of drawing a page.
pub enum Drawing {
    /// The picture.
    Image(Image),
    /// The page is all one colour.
    Blank,
    /// Why it cannot be drawn.
    Failed(String),
}

impl Drawing {
    /// The line that tells of it. With the digest, a text changes whenever its picture does.
    pub fn caption(&self) -> String {
        match self {
            Self::Image(Image { name, base64, .. }) => {
                format!("[Attached as an image: {name} ({})]", &Digest::of(&**base64).as_str()[..8])
            }
            Self::Blank => "[It is blank.]".into(),
            Self::Failed(reason) => format!("[It cannot be shown as an image: {reason}.]"),
        }
    }
}

impl DocumentReader {
    /// What must be seen of page `number` of `document`, which was read from `source`.
    pub fn draw(
        &self,
        source: Source<'_>,
        document: &Document,
        number: usize,
        limit: PixelLimit,
    ) -> Drawing {
        self.draw_part(source, Part::to_be_seen(document, number), limit)
    }

    pub(super) fn draw_whole(
        &self,
        source: Source<'_>,
        document: &Document,
        number: usize,
        limit: PixelLimit,
    ) -> Drawing {
        self.draw_part(source, Part { document, number, region: None }, limit)
    }

    fn draw_part(&self, source: Source<'_>, part: Part<'_>, limit: PixelLimit) -> Drawing {
        let mut drawing = self.load_or_draw(source, part, limit);
        if let Drawing::Image(image) = &mut drawing {
            let page = &part.document.pages[part.number - 1];
            image.has_text = page.is_told_by_text();
            image.is_detail = part.region.is_some() && page.flaw == Some(Flaw::SmallPicture);
        }
        drawing
    }

    fn load_or_draw(&self, source: Source<'_>, part: Part<'_>, limit: PixelLimit) -> Drawing {
        let Part { document, number, region } = part;
        let name = match document.picture_number(number) {
            Some(picture) => format!("{}, picture {picture}", source.name),
            None if region.is_some() => format!("{}, part of page {number}", source.name),
            None if document.pages.len() == 1 => source.name.to_owned(),
            None => format!("{}, page {number}", source.name),
        };
        let key = Digest::of(format!("image {} {limit:?}", part.identity(source)));
        if let Some(mut image) = self.disk.as_ref().and_then(|disk| disk.load::<Image>(&key)) {
            image.name = name;
            return Drawing::Image(image);
        }
        let draw = || {
            if document.format != Format::Pdf && region.is_none() {
                let file = image_file(source, document, number)?;
                return images::prepare(&name, &file, limit).map(Drawing::Image);
            }
            let pixels = self.pixels(source, part, limit)?;
            let mut colours = pixels.as_raw().chunks_exact(3);
            let first = colours.next();
            if colours.all(|colour| Some(colour) == first) {
                return Ok(Drawing::Blank);
            }
            images::encode(&name, &pixels).map(Drawing::Image)
        };
        let drawing = on_parser_thread(draw).unwrap_or_else(Drawing::Failed);
        if let Drawing::Image(image) = &drawing {
            self.keep(&key, image, []);
        }
        drawing
    }

    pub(super) fn pixels(
        &self,
        source: Source<'_>,
        Part { document, number, region }: Part<'_>,
        limit: PixelLimit,
    ) -> Result<RgbImage, String> {
        let whole = match document.format {
            #[cfg(feature = "documents")]
            Format::Pdf => {
                super::packed::draw_page(source.bytes, number, self.max_file_bytes, limit)
            }
            _ => images::pixels(&image_file(source, document, number)?, limit),
        }?;
        let Some(region) = region else { return Ok(whole) };
        let [left, right] =
            [region.left, region.right].map(|it| (it * f64::from(whole.width())) as u32);
        let [top, bottom] =
            [region.top, region.bottom].map(|it| (it * f64::from(whole.height())) as u32);
        let cropped =
            crop_imm(&whole, left, top, right.saturating_sub(left), bottom.saturating_sub(top))
                .to_image();
        Ok(if cropped.is_empty() { whole } else { cropped })
    }
}

/// The edges of a part of a page, as shares of its width and its height.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Region {
    pub left: f64,
    pub top: f64,
    pub right: f64,
    pub bottom: f64,
}

/// A page, or a region of it.
#[derive(Clone, Copy)]
pub(super) struct Part<'a> {
    document: &'a Document,
    number: usize,
    region: Option<Region>,
}

impl<'a> Part<'a> {
    pub fn to_be_seen(document: &'a Document, number: usize) -> Self {
        Self { document, number, region: document.pages[number - 1].region }
    }

    /// For a cache's key. A picture goes by its own bytes, since many files have the same logo.
    pub fn identity(self, source: Source<'_>) -> String {
        let Self { document, number, region } = self;
        match &document.pages[number - 1].picture {
            Some(picture) => format!("{READER_VERSION} {} {region:?}", Digest::of(&**picture)),
            None => format!("{READER_VERSION} {} {number} {region:?}", Digest::of(source.bytes)),
        }
    }
}

/// The image file that starts with a page.
fn image_file<'a>(
    source: Source<'a>,
    document: &'a Document,
    number: usize,
) -> Result<Cow<'a, [u8]>, String> {
    match &document.pages[number - 1].picture {
        Some(picture) => Ok(Cow::Borrowed(picture)),
        None if document.format == Format::Image => {
            Ok(tiff::starting_at(source.bytes, number).map_or(source.bytes.into(), Cow::Owned))
        }
        None => Err("only a PDF's pages and pictures can be drawn".into()),
    }
}

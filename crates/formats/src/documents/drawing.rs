//! A page of a PDF or of an image file, or a picture in a document, as a model is shown it.

use std::borrow::Cow;

use image::RgbImage;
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
    /// Page `number` of `document`, which was read from `source`.
    pub fn draw(
        &self,
        source: Source<'_>,
        document: &Document,
        number: usize,
        limit: PixelLimit,
    ) -> Drawing {
        let mut drawing = self.load_or_draw(source, document, number, limit);
        if let Drawing::Image(image) = &mut drawing {
            image.has_text =
                document.pages[number - 1].flaw.is_none_or(|it| it == Flaw::Recognized);
        }
        drawing
    }

    fn load_or_draw(
        &self,
        source: Source<'_>,
        document: &Document,
        number: usize,
        limit: PixelLimit,
    ) -> Drawing {
        let name = match document.picture_number(number) {
            Some(picture) => format!("{}, picture {picture}", source.name),
            None if document.pages.len() == 1 => source.name.to_owned(),
            None => format!("{}, page {number}", source.name),
        };
        let content = Digest::of(source.bytes);
        let key = Digest::of(format!("image {READER_VERSION} {content} {number} {limit:?}"));
        if let Some(mut image) = self.disk.as_ref().and_then(|disk| disk.load::<Image>(&key)) {
            image.name = name;
            return Drawing::Image(image);
        }
        let draw = || {
            if document.format != Format::Pdf {
                let file = image_file(source, document, number)?;
                return images::prepare(&name, &file, limit).map(Drawing::Image);
            }
            let pixels = self.pixels(source, document, number, limit)?;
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
        document: &Document,
        number: usize,
        limit: PixelLimit,
    ) -> Result<RgbImage, String> {
        #[cfg(feature = "documents")]
        if document.format == Format::Pdf {
            return super::packed::draw_page(source.bytes, number, self.max_file_bytes, limit);
        }
        images::pixels(&image_file(source, document, number)?, limit)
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

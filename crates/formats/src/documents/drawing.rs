//! A page of a PDF or of an image file, as a model is shown it.

use taskloom_protocol::{Digest, Image};

use super::{Document, DocumentReader, Source, reader::on_parser_thread, tiff};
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
        let name = match document.pages.len() {
            1 => source.name.to_owned(),
            _ => format!("{}, page {number}", source.name),
        };
        let draw = || {
            #[cfg(feature = "documents")]
            if source.is_packed() {
                let bytes = super::reader::without_leading_space(source.bytes);
                let pixels = super::packed::draw_page(bytes, number, self.max_file_bytes, limit)?;
                let mut colours = pixels.as_raw().chunks_exact(3);
                let first = colours.next();
                if colours.all(|colour| Some(colour) == first) {
                    return Ok(Drawing::Blank);
                }
                return images::encode(&name, &pixels).map(Drawing::Image);
            }
            let page = tiff::starting_at(source.bytes, number);
            images::prepare(&name, page.as_deref().unwrap_or(source.bytes), limit)
                .map(Drawing::Image)
        };
        on_parser_thread(draw).unwrap_or_else(Drawing::Failed)
    }
}

//! One reader for each format, whether the bytes came from a file or a URL. What they are goes by
//! their content; a name or a media type settles only whether a text is HTML.

mod cache;
mod drawing;
mod encoding;
mod excerpt;
#[cfg(feature = "html")]
mod html;
#[cfg(feature = "documents")]
pub(crate) mod packed;
mod page_range;
mod reader;
mod tiff;

use serde::{Deserialize, Serialize};

pub use self::{
    drawing::Drawing,
    encoding::{Decoded, declared_encoding, decode, encoding_named},
    excerpt::{Excerpt, Selection, is_footer, undecoded_bytes, undrawn_page},
    page_range::page_list,
    reader::{DocumentReader, Source},
};

const PDF: &[u8] = b"%PDF-";
pub(crate) const ZIP: &[u8] = b"PK\x03\x04";
/// The container of Office files from before 2007, and of later ones that have a password.
pub(crate) const COMPOUND_FILE: &[u8] = b"\xd0\xcf\x11\xe0";

/// A longer line counts as several, so that paging reaches all of it.
pub const LONGEST_LINE: usize = 8_000;

/// The text of a file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Document {
    /// What kind of file it was read from.
    pub format: Format,
    /// Page N is at index N - 1. A format without pages has all its text in one.
    pub pages: Vec<Page>,
    /// Whether some bytes were not text in the encoding that was used.
    pub malformed: bool,
}

/// The kinds of file that are read in different ways.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Format {
    /// Any file that is plain text.
    Text,
    /// A web page.
    Html,
    /// DOCX.
    Word,
    /// XLSX, XLS or ODS.
    Workbook,
    /// PDF.
    Pdf,
    /// PPTX.
    Slides,
    /// A photo, a scan or a fax.
    Image,
}

impl Format {
    /// Whether a person would cite it by page.
    pub fn has_pages(self) -> bool {
        matches!(self, Self::Pdf | Self::Slides | Self::Image)
    }

    /// Whether a page can be shown as an image.
    fn can_be_drawn(self) -> bool {
        matches!(self, Self::Pdf | Self::Image)
    }
}

/// One page of a [`Document`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Page {
    /// What it says.
    pub text: String,
    /// Why that may not be all.
    pub flaw: Option<Flaw>,
}

impl Page {
    fn of_text(text: String) -> Self {
        Self { flaw: text.trim().is_empty().then_some(Flaw::NoText), text }
    }
}

/// Why a page's text is not all that the page says.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Flaw {
    /// It has no text at all.
    NoText,
    /// Such as a scan with a stamp or a page number on it.
    MostlyPicture,
    /// Its fonts do not say which letters they draw, or say it wrongly.
    Garbled,
    /// The parser failed on it.
    Damaged,
}

impl Flaw {
    fn notice(self, format: Format) -> &'static str {
        match (self, format) {
            (_, Format::Image) => "[This is an image.]",
            (Self::NoText, Format::Pdf) => "[This page has no text; it may be a scan.]",
            (Self::NoText, _) => "[This page has no text.]",
            (Self::MostlyPicture, _) => {
                "[This page is mostly a picture, which its text leaves out.]"
            }
            (Self::Garbled, _) => "[This page's text may be garbled. Do not rely on it.]",
            (Self::Damaged, _) => "[This page is damaged, and its text cannot be read.]",
        }
    }
}

impl Document {
    fn unpaged(format: Format, text: String) -> Self {
        Self { format, pages: vec![Page { text, flaw: None }], malformed: false }
    }

    fn paged(format: Format, pages: Vec<Page>) -> Self {
        Self { format, pages, malformed: false }
    }

    /// The lines that come before a page's text. They count in line numbers.
    pub fn preamble(&self, number: usize) -> Vec<String> {
        let heading = (self.pages.len() > 1).then(|| heading(number));
        heading.into_iter().chain(self.notice(number).map(str::to_owned)).collect()
    }

    /// The line that says why a page's text is not all that the page says, if it is not.
    pub fn notice(&self, number: usize) -> Option<&'static str> {
        self.pages[number - 1].flaw.map(|flaw| flaw.notice(self.format))
    }

    /// Whether a page should be shown as an image, because its text cannot be relied on.
    pub fn needs_drawing(&self, number: usize) -> bool {
        self.format.can_be_drawn() && self.pages[number - 1].flaw.is_some()
    }

    /// The size of all its text.
    pub fn text_bytes(&self) -> usize {
        self.pages.iter().map(|page| page.text.len()).sum()
    }
}

/// The line that a model is shown above a page.
pub fn heading(page: usize) -> String {
    format!("--- page {page} ---")
}

/// The heading over the rest of a page that was cut.
pub fn continued_heading(page: usize) -> String {
    format!("--- page {page}, continued ---")
}

/// A line in pieces of at most [`LONGEST_LINE`] bytes, each of which has a line number.
pub fn pieces(line: &str) -> impl Iterator<Item = &str> {
    let mut rest = Some(line);
    std::iter::from_fn(move || {
        let (piece, after) = rest?.split_at(rest?.floor_char_boundary(LONGEST_LINE));
        rest = Some(after).filter(|after| !after.is_empty());
        Some(piece)
    })
}

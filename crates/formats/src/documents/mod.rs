//! One reader for each format, whether the bytes came from a file or a URL. What they are goes by
//! their content; a name or a media type settles only whether a text is HTML.

mod cache;
#[cfg(feature = "html")]
mod cells;
#[cfg(feature = "html")]
mod colour;
mod drawing;
mod encoding;
mod excerpt;
#[cfg(feature = "documents")]
mod grid;
#[cfg(feature = "html")]
mod highlights;
#[cfg(feature = "html")]
pub(crate) mod html;
#[cfg(feature = "documents")]
mod layout;
#[cfg(feature = "html")]
mod legend;
mod marked_page;
#[cfg(feature = "html")]
mod notation;
#[cfg(feature = "documents")]
mod ocr;
#[cfg(feature = "documents")]
pub(crate) mod packed;
mod page_range;
#[cfg(feature = "html")]
mod pictures;
#[cfg(feature = "html")]
mod print;
mod reader;
#[cfg(feature = "documents")]
pub(crate) mod tables;
mod tiff;
#[cfg(not(feature = "documents"))]
mod without_parsers;

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use taskloom_protocol::{Doubt, DoubtKind};

use self::drawing::Region;
#[cfg(feature = "html")]
pub use self::html::html_text;
#[cfg(not(feature = "documents"))]
pub use self::without_parsers::{Members, ocr_languages};
pub use self::{
    drawing::Drawing,
    encoding::{Decoded, declared_encoding, decode, encoding_named},
    excerpt::{Excerpt, Selection, is_footer, undecoded_bytes},
    marked_page::MarkedPage,
    page_range::page_list,
    reader::{DocumentReader, Source},
};
#[cfg(feature = "documents")]
pub use self::{ocr::ocr_languages, packed::Members};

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
    /// Flowing text: DOCX, DOC, ODT, RTF or EPUB.
    Word,
    /// XLSX, XLS or ODS.
    Workbook,
    /// PDF.
    Pdf,
    /// PPTX, PPT or ODP.
    Slides,
    /// A photo, a scan or a fax.
    Image,
    /// EML or MSG.
    Mail,
    /// ZIP. Its text lists its members.
    Archive,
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
    /// Whether OCR has been over it, so that its text has whatever words it shows.
    pub is_recognized: bool,
    /// The part that must be seen, if that is not all of it.
    region: Option<Region>,
    /// The slide that this is a picture of.
    #[serde(skip)]
    slide: Option<usize>,
    /// The image file, if this is a picture in a document. Such pages follow those of the text.
    #[serde(skip)]
    picture: Option<Arc<[u8]>>,
}

impl Page {
    /// Whether a model that is not shown it has all that a result could rest on.
    pub fn is_told_by_text(&self) -> bool {
        matches!(self.flaw, None | Some(Flaw::Recognized | Flaw::SmallPicture | Flaw::Looks))
    }

    /// Whether it may show words that its text lacks.
    pub fn may_have_unread_words(&self) -> bool {
        !self.is_told_by_text() && !self.is_recognized
    }

    fn of_sound_text(text: String) -> Self {
        Self { text, flaw: None, is_recognized: false, region: None, slide: None, picture: None }
    }

    fn flawed(text: String, flaw: Flaw) -> Self {
        Self { flaw: Some(flaw), ..Self::of_sound_text(text) }
    }
}

/// Why a page's text is not all that the page says.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Flaw {
    /// It has no text at all.
    NoText,
    /// It has a chart or a photo, or is a scan with a stamp or a legend on it.
    Pictures,
    /// It has a logo, a signature or a stamp. That is shown where it can be, and is never a doubt.
    SmallPicture,
    /// It has a small picture of printed words, which OCR has not read.
    SmallPrint,
    /// Its text was read from its picture by OCR.
    Recognized,
    /// Its fonts do not say which letters they draw, or say it wrongly.
    Garbled,
    /// The parser failed on it or on one of its fonts, so its picture lacks the same parts.
    Damaged,
    /// Something is drawn over its words, as when one is ringed or crossed out by hand.
    Marked,
    /// It has a part that can be neither read nor drawn, such as the files of a PDF portfolio.
    Lacking,
    /// Its words are all there, but it has colours or shapes that can be neither told nor drawn.
    Looks,
    /// The same, on a page that can be drawn.
    DrawnLooks,
}

impl Flaw {
    fn notice(self, format: Format) -> &'static str {
        match (self, format) {
            (Self::Recognized, _) => {
                "[This page is a scan. Its text is by OCR, and may have mistakes.]"
            }
            (_, Format::Image) => "[This is an image.]",
            (Self::NoText, _) => "[This page has no text; it may be a scan.]",
            (Self::Looks | Self::DrawnLooks, _) => {
                "[Colours, type, shapes or spacing here say something that this text does not.]"
            }
            (Self::SmallPicture | Self::SmallPrint, _) => {
                "[A small picture on this page is not in its text.]"
            }
            (Self::Pictures, _) => "[This page has pictures, which its text leaves out.]",
            (Self::Marked, _) => "[Marks over this page's words may change what they say.]",
            (Self::Lacking, _) => "[A part of this cannot be read, and is missing from its text.]",
            (Self::Garbled, _) => "[This page's text may be garbled. Do not rely on it.]",
            (Self::Damaged, _) => "[This page is damaged, and some or all of its text is lost.]",
        }
    }
}

impl Document {
    fn unpaged(format: Format, text: String) -> Self {
        Self { format, pages: vec![Page::of_sound_text(text)], malformed: false }
    }

    fn paged(format: Format, pages: Vec<Page>) -> Self {
        Self { format, pages, malformed: false }
    }

    /// The lines that come before a page's text. They count in line numbers.
    pub fn preamble(&self, number: usize) -> Vec<String> {
        let heading = self.has_heading(number).then(|| heading(number));
        heading.into_iter().chain(self.notice(number)).collect()
    }

    fn has_heading(&self, number: usize) -> bool {
        self.format.has_pages() && self.page_count() > 1 && number <= self.page_count()
    }

    /// How many pages it has without its pictures.
    fn page_count(&self) -> usize {
        self.pages.partition_point(|page| page.picture.is_none())
    }

    /// The page that a person would cite for what is on page `number`, which may be a picture.
    pub fn cited_page(&self, number: usize) -> Option<usize> {
        self.format.has_pages().then(|| self.pages[number - 1].slide.unwrap_or(number))
    }

    /// Which of the document's pictures a page is, if it is one.
    pub fn picture_number(&self, number: usize) -> Option<usize> {
        number.checked_sub(self.page_count()).filter(|&picture| picture > 0)
    }

    /// The line that says why a page's text is not all that the page says, if it is not.
    pub fn notice(&self, number: usize) -> Option<String> {
        let page = &self.pages[number - 1];
        let Some(flaw) = page.flaw else {
            let is_blank = self.format.has_pages() && page.text.is_empty();
            return is_blank.then(|| "[This page has no text and no picture.]".into());
        };
        Some(match (self.picture_number(number), flaw) {
            (Some(picture), Flaw::Recognized) => {
                format!("[Picture {picture}. Its text is by OCR, and may have mistakes.]")
            }
            (Some(picture), _) => format!("[Picture {picture}.]"),
            (None, _) => flaw.notice(self.format).to_owned(),
        })
    }

    /// Whether a page should be shown as an image, because its text cannot be relied on.
    pub fn needs_drawing(&self, number: usize) -> bool {
        let page = &self.pages[number - 1];
        page.picture.is_some() || self.format.can_be_drawn() && page.flaw.is_some()
    }

    /// The doubt about a page of the file `name` that neither its text nor its picture has whole.
    pub fn loss(&self, name: &str, number: usize) -> Option<Doubt> {
        let message = match self.pages[number - 1].flaw? {
            Flaw::Damaged => format!("Page {number} of `{name}` is damaged."),
            Flaw::Lacking if self.page_count() == 1 => {
                format!("A part of `{name}` cannot be read.")
            }
            Flaw::Lacking => format!("A part of page {number} of `{name}` cannot be read."),
            Flaw::Looks => {
                let page = if self.has_heading(number) {
                    format!("page {number} of ")
                } else {
                    String::new()
                };
                format!(
                    "What {page}`{name}` says by colours, type, shapes or spacing cannot be read."
                )
            }
            _ => return None,
        };
        Some(Doubt::new(DoubtKind::Unread, message))
    }

    /// The doubt about a page of the file `name` that could not be drawn, if it has to be seen.
    pub fn undrawn(&self, name: &str, number: usize, reason: &str) -> Option<Doubt> {
        let part = match self.picture_number(number) {
            Some(picture) => format!("Picture {picture}"),
            None => format!("Page {number}"),
        };
        let message = format!("{part} of `{name}` could be neither read nor shown: {reason}.");
        (!self.pages[number - 1].is_told_by_text()).then(|| Doubt::new(DoubtKind::Unread, message))
    }

    /// The size of all its text.
    pub fn text_bytes(&self) -> usize {
        self.pages.iter().map(|page| page.text.len()).sum()
    }

    fn picture_bytes(&self) -> usize {
        self.pages.iter().filter_map(|page| page.picture.as_deref()).map(<[u8]>::len).sum()
    }
}

/// Whether a file of this name is an archive or a mail, whose members are files too.
pub fn has_members(name: &str) -> bool {
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    ["zip", "eml", "msg"].iter().any(|it| extension.eq_ignore_ascii_case(it))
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

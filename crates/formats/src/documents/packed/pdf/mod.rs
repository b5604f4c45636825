//! PDF files. lopdf checks a file's structure and size, pdf-inspector gives its text, and hayro
//! draws its pages.

mod columns;
mod dashes;
mod draw;
mod fonts;
mod rows;
mod structure;
mod superscripts;
mod text;

pub(super) use self::draw::draw_page;
use super::{Budget, damaged};
use crate::documents::{Document, Flaw, Format};

pub(super) fn read(bytes: &[u8], budget: Budget) -> Result<Document, String> {
    let (outlines, document) = structure::outline_pages(bytes, budget)?;
    let mended = document.and_then(fonts::made_explicit);
    let pages = text::pages(mended.as_deref().unwrap_or(bytes), &outlines);
    if pages.iter().all(|page| page.flaw == Some(Flaw::Damaged) && page.text.is_empty()) {
        return Err(damaged("no page of the PDF can be read"));
    }
    Ok(Document::paged(Format::Pdf, pages))
}

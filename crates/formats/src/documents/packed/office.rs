//! Tells a Word document from a presentation, by what its archive holds.

use std::io::Cursor;

use super::{
    Budget,
    archive::{Archive, measure},
    damaged, docx, pptx,
};
use crate::documents::{Document, Format};

pub(super) fn read(bytes: &[u8], budget: Budget) -> Result<Document, String> {
    let mut archive = Archive::new(Cursor::new(bytes)).map_err(damaged)?;
    if archive.index_for_name(docx::BODY).is_some() {
        measure(&mut archive, budget)?;
        Ok(Document::unpaged(Format::Word, docx::text(&mut archive)?))
    } else if archive.index_for_name(pptx::PRESENTATION).is_some() {
        measure(&mut archive, budget)?;
        Ok(Document::paged(Format::Slides, pptx::slides(&mut archive, budget)?))
    } else {
        Err("it is a ZIP archive, or a kind of document that is not supported here".into())
    }
}

//! Documents of flowing text: DOCX, DOC, ODT, RTF and EPUB, and slides in ODP.
//!
//! anydoc reads them. It resolves numbering, styles and merged cells, but passes over some of what
//! a page shows, so each format's module first rewrites a copy of the file in terms that it knows.
//!
//! Of a run's styles it reports bold, italic and struck. The text has no use for the first two, so
//! the copy has *bold for raised* and *italic for hidden*, and anydoc applies the style sheets.

mod doc;
mod docx;
mod epub;
mod numbering;
mod odp;
mod odt;
mod rtf;
mod text;
mod unseen;

use anydoc::{ConvertError, Format, model};

use self::text::Writer;
use super::{Budget, Reading, damaged, pictures::Pictures};
use crate::documents::Flaw;

pub(super) fn read(bytes: &[u8], format: Format, budget: Budget) -> Result<Reading, String> {
    let has_rewritten_styles = format != Format::Epub;
    let mut pictures = Pictures::default();
    let (mut remarks, mut is_lacking) = (String::new(), false);
    let copy = match format {
        Format::Docx => docx::rewrite(bytes, budget, &mut pictures, &mut remarks)?,
        Format::Odt | Format::Odp => odt::rewrite(bytes, budget, &mut pictures, &mut remarks)?,
        Format::Rtf => rtf::rewrite(bytes),
        Format::Doc => doc::rewrite(bytes, &mut pictures, &mut is_lacking)?,
        Format::Epub => epub::rewrite(bytes, budget)?,
        _ => bytes.to_vec(),
    };
    let body = parse(&copy, format)?;
    let mut writer = Writer::new(has_rewritten_styles, pictures, budget);
    writer.document(&body);
    if format == Format::Doc
        && let Some(whole) = doc::with_margins_as_body(&copy)
    {
        writer.margins(&parse(&whole, format)?, body.blocks.len());
    }
    let mut reading = writer.finish(&remarks);
    if is_lacking || format == Format::Doc && doc::has_objects(bytes) {
        reading.document.pages[0].flaw = Some(Flaw::Lacking);
    }
    if format == Format::Odp {
        reading.document = odp::into_slides(reading.document);
    }
    Ok(reading)
}

pub(super) fn parse(bytes: &[u8], format: Format) -> Result<model::Document, String> {
    anydoc::to_document(bytes, format).map_err(|error| match error {
        ConvertError::Encrypted => "it is protected by a password".into(),
        error => damaged(error),
    })
}

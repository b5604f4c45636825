//! Documents of flowing text: DOCX, DOC, ODT and RTF, and slides in ODP.
//!
//! anydoc reads them. It resolves numbering, styles and merged cells, but passes over some of what
//! a page shows, so each format's module first rewrites a copy of the file in terms that it knows.
//!
//! Of a run's styles it reports bold, italic and struck. The text has no use for the first two, so
//! the copy has *bold for raised* and *italic for hidden*, and anydoc applies the style sheets.

mod bullets;
mod doc;
mod doc_colours;
mod doc_tabs;
mod docx;
mod marked;
mod numbering;
mod odp;
mod odp_looks;
mod odt;
mod rtf;
mod rtf_colours;
mod rtf_tabs;
mod tab_stops;
mod tabs;
mod text;
mod unseen;
mod xml_tabs;

use anydoc::{ConvertError, Format, model};

use self::{doc_colours::Colours, text::Writer};
use super::{Budget, Reading, damaged, pictures::Pictures};
use crate::documents::{Flaw, grid::GridCell};

pub(super) fn read(bytes: &[u8], format: Format, budget: Budget) -> Result<Reading, String> {
    let mut pictures = Pictures::default();
    let (mut remarks, mut is_lacking) = (String::new(), false);
    // For each slide, whether it has a chart of loose shapes.
    let mut charts = Vec::new();
    let mut colours = Colours::default();
    let mut tabs = vec![tabs::MARK];
    let copy = match format {
        Format::Docx => docx::rewrite(bytes, budget, &mut pictures, &mut remarks)?,
        Format::Odt | Format::Odp => {
            odt::rewrite(bytes, budget, &mut pictures, &mut remarks, &mut charts)?
        }
        Format::Rtf => rtf_tabs::align(&rtf::rewrite(bytes), &mut pictures.has_untold_looks),
        Format::Doc => doc::rewrite(
            bytes,
            &mut pictures,
            &mut remarks,
            &mut colours,
            &mut tabs,
            &mut is_lacking,
        )?,
        _ => bytes.to_vec(),
    };
    if format == Format::Rtf {
        remarks = rtf_colours::lines(&copy);
        pictures.has_untold_looks |= super::shapes::in_rtf(&copy);
    }
    let body = parse(&copy, format)?;
    let mut writer = Writer::new(pictures, budget, tabs);
    writer.document(&body);
    if format == Format::Doc
        && let Some(whole) = doc::with_margins_as_body(&copy)
    {
        writer.margins(&parse(&whole, format)?, body.blocks.len());
    }
    let mut reading = writer.finish(&(remarks + &colours.lines));
    colours.put_bars(&mut reading.document.pages[0].text);
    for cell in reading.tables.iter_mut().flat_map(|table| &mut table.rows).flatten() {
        if let GridCell::Text(text) = cell {
            colours.put_bars(text);
        }
    }
    if is_lacking || format == Format::Doc && doc::has_objects(bytes) {
        reading.document.pages[0].flaw = Some(Flaw::Lacking);
    }
    if format == Format::Odp {
        reading.document = odp::into_slides(reading.document);
    }
    for (page, _) in reading.document.pages.iter_mut().zip(charts).filter(|(_, has_one)| *has_one) {
        page.flaw.get_or_insert(Flaw::Looks);
    }
    Ok(reading)
}

pub(super) fn parse(bytes: &[u8], format: Format) -> Result<model::Document, String> {
    anydoc::to_document(bytes, format).map_err(|error| match error {
        ConvertError::Encrypted => "it is protected by a password".into(),
        error => damaged(error),
    })
}

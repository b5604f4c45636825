//! The ZIP archive that DOCX, PPTX, XLSX and ODS files are.

use std::io::{self, Cursor, Read};

use zip::ZipArchive;

use super::{Budget, damaged, docx, pptx};
use crate::documents::{Document, Format};

pub(crate) type Archive<'a> = ZipArchive<Cursor<&'a [u8]>>;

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

pub(super) fn part(archive: &mut Archive<'_>, name: &str) -> Result<String, String> {
    let mut xml = String::new();
    archive.by_name(name).map_err(damaged)?.read_to_string(&mut xml).map_err(damaged)?;
    Ok(xml)
}

/// Unpacks everything into nothing, since the sizes that an archive declares may be false.
pub(crate) fn measure(archive: &mut Archive<'_>, mut budget: Budget) -> Result<(), String> {
    for index in 0..archive.len() {
        let part = archive.by_index(index).map_err(damaged)?;
        let mut part = part.take(budget.0.saturating_add(1));
        budget.spend(io::copy(&mut part, &mut io::sink()).map_err(damaged)?)?;
    }
    Ok(())
}

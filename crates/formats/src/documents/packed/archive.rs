//! The ZIP archive that DOCX, PPTX, XLSX and ODS files are.

use std::io::{self, Cursor, Read};

use zip::ZipArchive;

use super::{Budget, damaged};

pub(crate) type Archive<'a> = ZipArchive<Cursor<&'a [u8]>>;

/// Unpacks everything into nothing, since the sizes that an archive declares may be false.
pub(crate) fn measure(archive: &mut Archive<'_>, budget: Budget) -> Result<(), String> {
    measure_parts(archive, budget, |_| true)
}

/// The same, for the parts whose names pass a test.
pub(super) fn measure_parts(
    archive: &mut Archive<'_>,
    mut budget: Budget,
    is_counted: impl Fn(&str) -> bool,
) -> Result<(), String> {
    for index in 0..archive.len() {
        let part = archive.by_index(index).map_err(damaged)?;
        if is_counted(&part.name().map_err(damaged)?) {
            let mut part = part.take(budget.left().saturating_add(1));
            budget.spend(io::copy(&mut part, &mut io::sink()).map_err(damaged)?)?;
        }
    }
    Ok(())
}

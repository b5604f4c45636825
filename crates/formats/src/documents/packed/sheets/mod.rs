//! A workbook as its cells are shown: `4.50%`, `€900.00`, `02134`. SQL reads the values themselves.

pub(crate) mod ods;
pub(crate) mod xls;
mod xlsx;

use std::io::Cursor;

use anydoc::{
    Format,
    model::{Block, CellSlot, inlines_to_plain_text},
};
use calamine::{Reader, SheetVisible};

use super::{Budget, archive::measure_parts, office, pictures::Pictures, word};
use crate::{
    documents::{Document, Format::Workbook, ZIP},
    table::{csv_line, workbook},
};

/// anydoc holds a sheet's XML as a tree, which takes about twenty times its size.
const MAX_FORMATTED_BYTES: u64 = 10_000_000;
const UNFORMATTED_NOTE: &str = "[This workbook is large, so its numbers are given without their \
    formats: 4.5% is 0.045, and no currency is named.]\n";

/// Every visible sheet as CSV, under a line with its name.
pub(super) fn read(bytes: &[u8], format: Format, max_file_bytes: u64) -> Result<Document, String> {
    let mut pictures = Pictures::default();
    let mut budget = Budget::for_file_limit(max_file_bytes);
    let (copy, remarks) = if bytes.starts_with(ZIP) {
        let mut archive = office::open(bytes, budget)?;
        let remarks = match archive.index_for_name("xl/workbook.xml") {
            Some(_) => Some(xlsx::beside_cells(&mut archive, &mut pictures, budget)?),
            None => None,
        };
        let is_no_picture = |part: &str| {
            ![".png", ".jpg", ".jpeg", ".emf"].iter().any(|it| part.to_lowercase().ends_with(it))
        };
        if measure_parts(&mut archive, budget.at_most(MAX_FORMATTED_BYTES), is_no_picture).is_err()
        {
            let cells = workbook::text(bytes, max_file_bytes)?;
            let text = [UNFORMATTED_NOTE, &cells, &remarks.unwrap_or_default()].concat();
            return Ok(pictures.into_document(Workbook, text));
        }
        match (remarks, format) {
            (Some(remarks), _) => (xlsx::rewrite(&mut archive)?, remarks),
            (None, Format::Ods) => ods::rewrite(&mut archive, &mut pictures, budget)?,
            (None, _) => (bytes.to_vec(), String::new()),
        }
    } else {
        xls::rewrite(bytes, &mut pictures)?
    };
    let sheets = calamine::open_workbook_auto_from_rs(Cursor::new(bytes));
    let sheets = sheets.map(|it| it.sheets_metadata().to_vec()).unwrap_or_default();
    let (visible, hidden): (Vec<_>, Vec<_>) =
        sheets.into_iter().partition(|sheet| sheet.visible == SheetVisible::Visible);

    let heading = |name: &str| format!("--- sheet {name} ---\n");
    let blocks = word::parse(&copy, format)?.blocks;
    let mut text = match (&visible[..], blocks.first()) {
        ([only], Some(Block::Table(_))) => heading(&only.name),
        _ => String::new(),
    };
    for block in &blocks {
        if let Block::Table(table) = block {
            let slots: usize = table.grid.iter().map(Vec::len).sum();
            budget.spend((slots * size_of::<CellSlot>()) as u64)?;
        }
        match block {
            Block::Heading { content, .. } => text += &heading(&inlines_to_plain_text(content)),
            Block::Table(table) => text.extend(table.grid.iter().filter_map(|row| line(row))),
            _ => {}
        }
    }
    budget.spend(text.len() as u64)?;
    text.extend(hidden.iter().map(|it| workbook::hidden_sheet(&it.name)));
    Ok(pictures.into_document(Workbook, text + &remarks))
}

fn remark(label: &str, text: &str) -> String {
    match Vec::from_iter(text.split_whitespace()).join(" ").as_str() {
        "" => String::new(),
        text => format!("[{label}: {text}]\n"),
    }
}

fn hidden_parts(sheet: &str, has_any: bool) -> String {
    let line = || format!("[The sheet {sheet} has hidden rows or columns. SQL reads them too.]\n");
    has_any.then(line).unwrap_or_default()
}

/// Such as `C2`, for a row and a column that are counted from 0.
fn cell_name(row: u32, column: u32) -> String {
    rust_xlsxwriter::row_col_to_cell(row.min(u32::MAX - 1), column.min(16_383) as u16)
}

fn line(row: &[CellSlot]) -> Option<String> {
    let paragraph = |block: &Block| match block {
        Block::Paragraph(inlines) => Some(inlines_to_plain_text(inlines)),
        _ => None,
    };
    let cells = Vec::from_iter(row.iter().map(|slot| match slot {
        CellSlot::Origin(cell) => {
            Vec::from_iter(cell.blocks.iter().filter_map(paragraph)).join(" ")
        }
        CellSlot::Covered { .. } => String::new(),
    }));
    let last = cells.iter().rposition(|cell| !cell.is_empty())?;
    Some(csv_line(cells.into_iter().take(last + 1)) + "\n")
}

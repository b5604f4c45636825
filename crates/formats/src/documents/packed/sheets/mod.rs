//! A workbook as its cells are shown: `4.50%`, `€900.00`, `02134`. SQL reads the values themselves.

mod cells;
mod conditions;
mod margins;
mod mixed_texts;
pub(crate) mod ods;
pub(crate) mod xls;
mod xls_runs;
mod xlsb;
mod xlsx;

use std::{collections::HashMap, io::Cursor};

use anydoc::{
    Format,
    model::{Block, CellSlot, inlines_to_plain_text},
};
use calamine::{Reader, SheetVisible};

pub(crate) use self::mixed_texts::MixedTexts;
use super::{Budget, archive::measure_parts, office, pictures::Pictures, word};
use crate::{
    documents::{
        Document, Flaw,
        Format::Workbook,
        ZIP,
        cells::{GridCell, texts},
        colour, notation,
    },
    table::{csv_line, workbook},
};

/// anydoc holds a sheet's XML as a tree, which takes about twenty times its size.
const MAX_FORMATTED_BYTES: u64 = 10_000_000;
const UNFORMATTED_NOTE: &str = "[This workbook is large, so its numbers are given without their \
    formats: 4.5% is 0.045, and no currency is named.]\n";
const STRIKES_NOTE: &str = "[Some cells may be struck out, which this text does not show.]\n";

/// For some texts of cells, the same with their struck, raised and lowered parts marked.
type Styled = HashMap<String, String>;

/// Every visible sheet as CSV, under a line with its name.
pub(super) fn read(bytes: &[u8], format: Format, max_file_bytes: u64) -> Result<Document, String> {
    let mut pictures = Pictures::default();
    let budget = Budget::for_file_limit(max_file_bytes);
    let sheets = || {
        let workbook = calamine::open_workbook_auto_from_rs(Cursor::new(bytes));
        workbook.map(|it| it.sheets_metadata().to_vec()).unwrap_or_default()
    };
    let with_hidden = |text: String| {
        let hidden = sheets().into_iter().filter(|it| it.visible != SheetVisible::Visible);
        text + &String::from_iter(hidden.map(|it| workbook::hidden_sheet(&it.name)))
    };
    let formatted = |copy: &[u8], styled: &Styled| {
        let blocks = word::parse(copy, format)?.blocks;
        // anydoc names no sheet that is alone.
        let only = matches!(blocks.first(), Some(Block::Table(_))).then(sheets).unwrap_or_default();
        let only = only.iter().find(|it| it.visible == SheetVisible::Visible);
        let text =
            only.map(|it| heading(&it.name)).unwrap_or_default() + &lines(&blocks, styled, budget)?;
        Ok::<_, String>(with_hidden(text))
    };
    if !bytes.starts_with(ZIP) {
        let (copy, remarks) = xls::rewrite(bytes, &mut pictures, budget)?;
        let (styled, has_untold_looks) = xls::runs_and_rules(bytes);
        pictures.has_untold_looks |= has_untold_looks;
        return Ok(pictures.into_document(Workbook, formatted(&copy, &styled)? + &remarks));
    }
    let mut archive = office::open(bytes, budget)?;
    let is_no_picture = |part: &str| {
        ![".png", ".jpg", ".jpeg", ".emf"].iter().any(|it| part.to_lowercase().ends_with(it))
    };
    let is_large =
        measure_parts(&mut archive, budget.at_most(MAX_FORMATTED_BYTES), is_no_picture).is_err();
    let formatted = |copy: &[u8]| formatted(copy, &Styled::new());
    let mut is_lacking = false;
    let text = if archive.index_for_name("xl/workbook.xml").is_some() {
        let remarks = xlsx::beside_cells(&mut archive, &mut pictures, budget)?;
        if is_large {
            with_hidden(cells::read_in_pieces(&mut archive, budget)?) + &remarks
        } else {
            let (copy, fills) = cells::rewrite(&mut archive)?;
            formatted(&copy)? + &fills + &remarks
        }
    } else if is_large {
        is_lacking = format != Format::Ods || ods::has_units(&mut archive)?;
        UNFORMATTED_NOTE.to_owned() + &workbook::text(bytes, max_file_bytes)?
    } else if format == Format::Ods {
        let (copy, remarks) = ods::rewrite(&mut archive, &mut pictures, budget)?;
        formatted(&copy)? + &remarks
    } else {
        is_lacking = xlsb::has_strikes(&mut archive);
        pictures.has_untold_looks = xlsb::has_looks(&mut archive);
        let note = if is_lacking { STRIKES_NOTE } else { "" };
        [note, &formatted(bytes)?, &xlsb::comments(&mut archive, budget)?].concat()
    };
    let mut document = pictures.into_document(Workbook, text);
    if is_lacking {
        document.pages[0].flaw = Some(Flaw::Lacking);
    }
    Ok(document)
}

fn heading(sheet: &str) -> String {
    format!("--- sheet {sheet} ---\n")
}

fn lines(blocks: &[Block], styled: &Styled, mut budget: Budget) -> Result<String, String> {
    let mut text = String::new();
    for block in blocks {
        match block {
            Block::Heading { content, .. } => text += &heading(&inlines_to_plain_text(content)),
            Block::Table(table) => {
                let slots: usize = table.grid.iter().map(Vec::len).sum();
                budget.spend((slots * size_of::<CellSlot>()) as u64)?;
                let rows = Vec::from_iter(table.grid.iter().map(|it| row(it, styled)));
                text.extend(texts(&rows).filter_map(line));
            }
            _ => {}
        }
    }
    budget.spend(text.len() as u64)?;
    Ok(text)
}

fn filled_cells(sheet: &str, rows: &[Vec<colour::Cell>]) -> String {
    let lines = colour::filled_cells(rows).replace("[Filled ", &format!("[On {sheet}, filled "));
    lines.replace("[Highlighted ", &format!("[On {sheet}, highlighted "))
}

fn remark(label: &str, text: &str) -> String {
    match Vec::from_iter(text.split_whitespace()).join(" ").as_str() {
        "" => String::new(),
        text => format!("[{label}: {text}]\n"),
    }
}

/// Its figures are in the cells.
fn chart(sheet: &str, titles: impl IntoIterator<Item = String>) -> String {
    remark(&format!("Chart of cells on {sheet}"), &Vec::from_iter(titles).join(" "))
}

fn hidden_parts(sheet: &str, has_any: bool) -> String {
    let line = || format!("[The sheet {sheet} has hidden rows or columns. SQL reads them too.]\n");
    has_any.then(line).unwrap_or_default()
}

/// Such as `C2`, for a row and a column that are counted from 0.
fn cell_name(row: u32, column: u32) -> String {
    rust_xlsxwriter::row_col_to_cell(row.min(u32::MAX - 1), column.min(16_383) as u16)
}

fn row(slots: &[CellSlot], styled: &Styled) -> Vec<GridCell> {
    let paragraph = |block: &Block| match block {
        Block::Paragraph(inlines) => Some(inlines_to_plain_text(inlines)),
        _ => None,
    };
    Vec::from_iter(slots.iter().enumerate().map(|(column, slot)| match slot {
        CellSlot::Origin(cell) => {
            let text = Vec::from_iter(cell.blocks.iter().filter_map(paragraph)).join(" ");
            let marked = (!styled.is_empty()).then(|| styled.get(&xls_runs::key(&text))).flatten();
            GridCell::Text(notation::with_subscripts(marked.cloned().unwrap_or(text)))
        }
        CellSlot::Covered { origin_col, .. } if *origin_col < column => GridCell::FromLeft,
        CellSlot::Covered { .. } => GridCell::FromAbove,
    }))
}

fn line(cells: Vec<&str>) -> Option<String> {
    let last = cells.iter().rposition(|cell| !cell.is_empty())?;
    Some(csv_line(cells.into_iter().take(last + 1).map(str::to_owned)) + "\n")
}

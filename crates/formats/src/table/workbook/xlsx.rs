//! An XLSX workbook's sheets, with what its formulas and number formats say about their values.

use std::{
    collections::HashMap,
    io::{Cursor, Read},
};

use calamine::{Data, Reader, Style, Xlsx};

use super::{
    Bytes, Percentages, Sheet, cell,
    cells::{Cells, Position},
    empty_sheets,
};
use crate::{
    documents::packed::{Budget, archive::Archive, damaged, sheets::MixedTexts},
    table::{Cell, CellRef, number::is_currency},
};

pub(super) fn sheets(
    bytes: &[u8],
    archive: &mut Archive<'_>,
    percentages: Percentages,
    mut budget: Budget,
) -> Result<Vec<Sheet>, String> {
    let awaits_calculation = awaits_calculation(archive);
    let mixed = MixedTexts::of_xlsx(archive);
    let mut workbook = Xlsx::new(Cursor::new(bytes)).map_err(damaged)?;
    let mut sheets = empty_sheets(&workbook);
    for sheet in &mut sheets {
        let name = &sheet.name;
        let mut cells = values(&mut workbook, name, awaits_calculation, &mixed, &mut budget)?;
        sheet.struck_cells =
            apply_formats(&mut workbook, name, &mut cells, percentages, &mut budget)?;
        cells.fill_merges(
            &workbook.merge_cells_by_sheet_name(name).map_err(damaged)?,
            &mut budget,
        )?;
        sheet.rows = cells.into_rows();
    }
    Ok(sheets)
}

/// Programs that write formulas and cannot calculate them ask the next reader to.
fn awaits_calculation(archive: &mut Archive<'_>) -> bool {
    let mut xml = String::new();
    let was_read =
        archive.by_name("xl/workbook.xml").is_ok_and(|mut it| it.read_to_string(&mut xml).is_ok());
    was_read
        && ["fullCalcOnLoad=\"1\"", "fullCalcOnLoad=\"true\""].iter().any(|it| xml.contains(it))
}

/// A formula that was never calculated is given as its text. It has no result, or a 0 in place of one.
fn values(
    workbook: &mut Xlsx<Bytes<'_>>,
    name: &str,
    awaits_calculation: bool,
    mixed: &MixedTexts,
    budget: &mut Budget,
) -> Result<Cells, String> {
    let mut reader = workbook.worksheet_cells_reader(name).map_err(damaged)?;
    let mut cells = Cells::default();
    let mut zeros = Vec::new();
    let mut has_results = !awaits_calculation;
    while let Some(found) = reader.next_cell_with_formula().map_err(damaged)? {
        let formula = |text: String| Cell::of_text(&format!("={text}"));
        let value = match (Data::from(found.value), found.formula) {
            (Data::Empty, Some(text)) => formula(text),
            (value, Some(text)) if !has_results => {
                let is_zero = cell(&value) == Cell::Integer(0)
                    || matches!(&value, Data::DateTime(moment) if moment.as_f64() == 0.0);
                has_results = !is_zero;
                budget.spend(text.len() as u64)?;
                zeros.push((found.pos, formula(text)));
                cell(&value)
            }
            (Data::String(text), _) if let Some(data) = mixed.as_data(&text, false) => {
                Cell::of_text(&data)
            }
            (value, _) => cell(&value),
        };
        cells.put(found.pos, value, budget)?;
    }
    for (position, formula) in zeros.into_iter().filter(|_| !has_results) {
        cells.put(position, formula, budget)?;
    }
    Ok(cells)
}

/// What a format adds to a value's meaning.
#[derive(Clone, PartialEq)]
enum Meaning {
    /// A pattern such as `00000` or `000-0000`, whose zeros are digits.
    Code(String),
    Currency(String),
    Percentage,
    /// The value is struck out, and so is no data.
    Struck,
}

/// Writes out the zeros of codes, and the currencies of a column that has several. Gives how many
/// cells it left out as struck.
fn apply_formats(
    workbook: &mut Xlsx<Bytes<'_>>,
    name: &str,
    cells: &mut Cells,
    percentages: Percentages,
    budget: &mut Budget,
) -> Result<usize, String> {
    let mut reader = workbook.worksheet_cells_reader(name).map_err(damaged)?;
    let is_wanted =
        |it: &Meaning| *it != Meaning::Percentage || percentages == Percentages::AsTyped;
    let meanings = Vec::from_iter(reader.styles().iter().map(|it| meaning(it).filter(is_wanted)));
    if meanings.iter().all(Option::is_none) {
        return Ok(0);
    }
    let mut struck = 0;
    let mut amounts = HashMap::<u32, Vec<(Position, &str)>>::new();
    while let Some((row, column, style)) = reader.next_style_id().map_err(damaged)? {
        let position = (row, column);
        match (meanings.get(style).and_then(Option::as_ref), cells.get(position).map(Cell::as_ref))
        {
            (Some(Meaning::Code(pattern)), Some(CellRef::Integer(number @ 0..))) => {
                cells.put(position, Cell::of_text(&padded(number, pattern)), budget)?;
            }
            (Some(Meaning::Percentage), Some(cell)) if let Some(fraction) = cell.float() => {
                let text = format!("{}%", CellRef::Real(fraction * 100.0));
                cells.put(position, Cell::of_text(&text), budget)?;
            }
            (Some(Meaning::Struck), Some(_)) => struck += usize::from(cells.clear(position)),
            (Some(Meaning::Currency(sign)), Some(CellRef::Integer(_) | CellRef::Real(_))) => {
                amounts.entry(column).or_default().push((position, sign));
            }
            _ => {}
        }
    }
    let is_mixed = |amounts: &Vec<(Position, &str)>| amounts.iter().any(|it| it.1 != amounts[0].1);
    for (position, sign) in amounts.into_values().filter(is_mixed).flatten() {
        let amount = cells.get(position).map(|amount| format!("{amount} {sign}"));
        cells.put(position, Cell::of_text(&amount.unwrap_or_default()), budget)?;
    }
    Ok(struck)
}

fn meaning(style: &Style) -> Option<Meaning> {
    if style.font.as_ref().is_some_and(|font| font.strikethrough) {
        return Some(Meaning::Struck);
    }
    let code = style.number_format.as_ref()?.format_code.split(';').next()?;
    // A quoted or escaped sign is only a label.
    if code.ends_with('%') && !code.ends_with("\\%") {
        return Some(Meaning::Percentage);
    }
    let shown = code.replace(['\\', '"'], "");
    if shown.starts_with("00") && shown.chars().all(|c| matches!(c, '0' | '-' | ' ')) {
        return Some(Meaning::Code(shown));
    }
    // `[$€-407]` is a currency and a locale, where `[$-407]` is a locale alone.
    let shown = shown.replace("[$", "[");
    let word = shown.split(|c: char| !c.is_ascii_alphabetic()).find(|word| is_currency(word));
    let sign = || shown.chars().map(String::from).find(|sign| is_currency(sign));
    word.map(str::to_owned).or_else(sign).map(Meaning::Currency)
}

/// Digits that `pattern` has no place for come first.
fn padded(number: i64, pattern: &str) -> String {
    let places = pattern.matches('0').count();
    let digits = format!("{number:0places$}");
    let (first, rest) = digits.split_at(digits.len() - places);
    let mut rest = rest.chars();
    first
        .chars()
        .chain(pattern.chars().filter_map(|c| if c == '0' { rest.next() } else { Some(c) }))
        .collect()
}

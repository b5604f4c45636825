//! What anydoc passes over in a binary workbook. Its records are those of [MS-XLSB].

use std::collections::BTreeSet;

use super::{cell_name, conditions::makes_stripes, remark};
use crate::documents::{
    colour,
    packed::{
        Budget,
        archive::Archive,
        binary::{self, number},
        office,
    },
};

const WORKBOOK: &str = "xl/workbook.bin";

const ROW: usize = 0;
const CELLS: std::ops::RangeInclusive<usize> = 1..=11;
const FONT: usize = 43;
const FILL: usize = 45;
const STYLE: usize = 47;
const SHEET: usize = 156;
const CONDITIONAL_FORMAT: usize = 463;
const STYLES_OF_CELLS: usize = 617;
const COMMENT: usize = 635;
const COMMENT_TEXT: usize = 637;

/// Each record's kind and body.
fn records(mut part: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    std::iter::from_fn(move || {
        let mut next_number = || {
            let length = 1 + part.iter().take(4).position(|byte| byte & 0x80 == 0)?;
            let bytes = part.split_off(..length)?;
            Some(bytes.iter().rev().fold(0, |number, byte| number << 7 | usize::from(byte & 0x7f)))
        };
        let (kind, length) = (next_number()?, next_number()?);
        Some((kind, part.split_off(..length)?))
    })
}

/// The text at `start`, and where it ends.
fn text(body: &[u8], start: usize) -> Option<(String, usize)> {
    let bytes = body.get(start + 4..)?.get(..number::<4>(body, start)?.checked_mul(2)?)?;
    Some((String::from_utf16_lossy(&binary::units(bytes, true)), start + 4 + bytes.len()))
}

/// Whether any of its fonts is struck out.
pub(super) fn has_strikes(archive: &mut Archive<'_>) -> bool {
    let styles = office::part(archive, "xl/styles.bin").unwrap_or_default();
    records(&styles).any(|(kind, body)| kind == FONT && body.get(2).is_some_and(|it| it & 8 != 0))
}

/// Whether a cell is white on white or set apart by a colour, or there is a conditional format, a
/// superscript or a subscript.
pub(super) fn has_looks(archive: &mut Archive<'_>) -> bool {
    let part = office::part(archive, "xl/styles.bin").unwrap_or_default();
    let all = |wanted| Vec::from_iter(records(&part).filter(|it| it.0 == wanted).map(|it| it.1));
    let (fonts, fills) = (all(FONT), all(FILL));
    let look = |style: &[u8]| {
        let channels =
            |body: &[u8], start: usize| body.get(start + 4..)?.first_chunk::<3>().copied();
        let fill = fills.get(number::<2>(style, 6)?).filter(|it| it.first() != Some(&0));
        let ground = fill.and_then(|it| channels(it, 4));
        let letters = fonts.get(number::<2>(style, 4)?).and_then(|it| channels(it, 12));
        let mark = colour::mark(ground.and_then(colour::hue_of), letters.and_then(colour::hue_of));
        Some((letters == Some(ground.unwrap_or([u8::MAX; 3])), mark))
    };
    let styles = records(&part).skip_while(|it| it.0 != STYLES_OF_CELLS).filter(|it| it.0 == STYLE);
    let styles = Vec::from_iter(styles.map(|(_, style)| look(style).unwrap_or_default()));
    let has_fills = styles.iter().any(|(_, fill)| fill.is_some());
    let has_any = |sheet: &[u8]| {
        let mut rows: Vec<Vec<_>> = Vec::new();
        for (kind, body) in records(sheet) {
            let style = number::<3>(body, 4).and_then(|it| styles.get(it));
            let (is_unseen, fill) = style.copied().unwrap_or_default();
            let is_blank = kind == *CELLS.start();
            match rows.last_mut() {
                _ if kind == CONDITIONAL_FORMAT && !makes_stripes(body) => return true,
                _ if kind == ROW => rows.push(Vec::new()),
                _ if !CELLS.contains(&kind) => {}
                _ if is_unseen && !is_blank => return true,
                Some(row) if has_fills => {
                    let column = number::<2>(body, 0).unwrap_or(0);
                    row.push(colour::Cell::new(column, if is_blank { "" } else { "x" }, fill));
                }
                _ => {}
            }
        }
        !colour::filled_cells(&rows).is_empty()
    };
    let links = office::relationships(archive, WORKBOOK).unwrap_or_default();
    let sheets = BTreeSet::from_iter(
        links.into_iter().filter(|it| it.kind == "worksheet").map(|it| it.part),
    );
    fonts.iter().any(|font| number::<2>(font, 6).is_some_and(|script| script != 0))
        || sheets.iter().any(|it| office::part(archive, it).is_ok_and(|it| has_any(&it)))
}

/// A line for each comment on the visible sheets.
pub(super) fn comments(archive: &mut Archive<'_>, mut budget: Budget) -> Result<String, String> {
    let sheets = office::relationships(archive, WORKBOOK)?;
    let mut lines = String::new();
    let workbook = office::part(archive, WORKBOOK).unwrap_or_default();
    for (_, sheet) in
        records(&workbook).filter(|(kind, body)| *kind == SHEET && body.first() == Some(&0))
    {
        let Some((id, end)) = text(sheet, 8) else { continue };
        let Some(own) = sheets.iter().find(|it| it.id == id) else { continue };
        let (name, _) = text(sheet, end).unwrap_or_default();
        for link in
            office::relationships(archive, &own.part)?.iter().filter(|it| it.kind == "comments")
        {
            let part = office::part(archive, &link.part)?;
            budget.spend(part.len() as u64)?;
            let mut cell = String::new();
            for (kind, body) in records(&part) {
                if kind == COMMENT {
                    let [row, column] = [4, 12].map(|it| number::<4>(body, it).unwrap_or(0) as u32);
                    cell = cell_name(row, column);
                } else if kind == COMMENT_TEXT {
                    let (words, _) = text(body, 1).unwrap_or_default();
                    lines += &remark(&format!("Comment on {name}!{cell}"), &words);
                }
            }
        }
    }
    Ok(lines)
}

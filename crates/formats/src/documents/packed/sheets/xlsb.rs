//! What anydoc passes over in a binary workbook. Its records are those of [MS-XLSB].

use super::{cell_name, remark};
use crate::documents::packed::{
    Budget,
    archive::Archive,
    binary::{self, number},
    office,
};

const WORKBOOK: &str = "xl/workbook.bin";

const FONT: usize = 43;
const SHEET: usize = 156;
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

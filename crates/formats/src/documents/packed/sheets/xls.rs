//! What anydoc and calamine pass over in an Excel 97-2003 file. Its records are those of [MS-XLS].

use std::collections::HashMap;

use super::{cell_name, hidden_parts, remark};
use crate::documents::packed::{
    binary::{self, number},
    pictures::Pictures,
};

const STREAM: &str = "Workbook";

const END: usize = 0x0a;
const NOTE: usize = 0x1c;
const FONT: usize = 0x31;
const CONTINUATION: usize = 0x3c;
const OBJECT: usize = 0x5d;
const COLUMNS: usize = 0x7d;
const SHEET: usize = 0x85;
const RUN_OF_NUMBERS: usize = 0xbd;
const STYLE: usize = 0xe0;
const DRAWINGS: usize = 0xeb;
const OBJECT_TEXT: usize = 0x1b6;
const ROW: usize = 0x208;
const START: usize = 0x809;
const NUMBER_FORMAT: u16 = 0x41e;
/// A formula, a shared text, a number, a text, a truth value and a short number.
const CELLS: [usize; 6] = [0x06, 0xfd, 0x203, 0x204, 0x205, 0x27e];

/// Past those that Excel gives out.
const STRUCK_FORMAT_ID: u16 = 0x7fff;
const STRUCK_FORMAT: &str = r#""~~"General"~~";"~~-"General"~~";"~~0~~";"~~"@"~~""#;

#[derive(Clone, Copy)]
struct Record<'a> {
    kind: usize,
    /// Where its body is in the stream.
    start: usize,
    body: &'a [u8],
}

/// The records of the workbook or the sheet that starts at `position`, with those of its charts.
fn records(stream: &[u8], mut position: usize) -> impl Iterator<Item = Record<'_>> {
    let mut depth = 0;
    std::iter::from_fn(move || {
        let (kind, start) = (number::<2>(stream, position)?, position + 4);
        let body = stream.get(start..)?.get(..number::<2>(stream, position + 2)?)?;
        position = start + body.len();
        depth += i32::from(kind == START) - i32::from(kind == END);
        (depth > 0).then_some(Record { kind, start, body })
    })
}

fn globals(stream: &[u8], kind: usize) -> impl Iterator<Item = Record<'_>> {
    records(stream, 0).filter(move |it| it.kind == kind)
}

fn text(bytes: &[u8]) -> String {
    let Some((flags, text)) = bytes.split_first() else { return String::new() };
    String::from_utf16_lossy(&binary::units(text, flags & 1 == 1))
}

/// Each with its name and whether it is visible. No byte is given twice, whatever the file says.
fn sheets(stream: &[u8]) -> Vec<(String, bool, Vec<Record<'_>>)> {
    let mut listed = Vec::from_iter(globals(stream, SHEET).map(|it| it.body));
    listed.sort_by_key(|body| number::<4>(body, 0));
    let mut end = 0;
    let sheet = |body: &[u8]| {
        let start = number::<4>(body, 0).filter(|&start| start >= end)?;
        let records = Vec::from_iter(records(stream, start));
        end = records.last()?.start;
        Some((text(body.get(7..)?), body[4] == 0, records))
    };
    listed.into_iter().filter_map(sheet).collect()
}

/// The styles, each with whether its font is struck out.
fn styles(stream: &[u8]) -> Vec<(Record<'_>, bool)> {
    let is_struck = |font: Record<'_>| font.body.get(2).is_some_and(|flags| flags & 8 != 0);
    let fonts = Vec::from_iter(globals(stream, FONT).map(is_struck));
    // There is no font 4.
    let font = |style: &[u8]| fonts.get(number::<2>(style, 0).map(|it| it - usize::from(it > 4))?);
    globals(stream, STYLE).map(|it| (it, font(it.body) == Some(&true))).collect()
}

/// The rows and columns of the cells that are struck out, by their sheet's name.
pub(crate) fn struck_cells(bytes: &[u8]) -> HashMap<String, Vec<(u32, u32)>> {
    let stream = binary::open(bytes).and_then(|mut it| binary::read(&mut it, STREAM));
    let stream = stream.unwrap_or_default();
    let styles = styles(&stream);
    let mut struck = HashMap::<_, Vec<_>>::new();
    for (name, _, records) in sheets(&stream) {
        let cells = struck.entry(name).or_default();
        for Record { kind, body, .. } in records {
            let count = match kind {
                RUN_OF_NUMBERS => body.len().saturating_sub(6) / 6,
                _ => usize::from(CELLS.contains(&kind)),
            };
            cells.extend((0..count).filter_map(|index| {
                let (_, is_struck) = styles.get(number::<2>(body, 4 + 6 * index)?)?;
                let (row, column) = (number::<2>(body, 0)?, number::<2>(body, 2)? + index);
                is_struck.then_some((row as u32, column as u32))
            }));
        }
    }
    struck
}

/// A copy whose struck cells have a format that says so, and lines for what is beside the cells.
pub(super) fn rewrite(bytes: &[u8], pictures: &mut Pictures) -> Result<(Vec<u8>, String), String> {
    let mut file = binary::open(bytes)?;
    let Ok(stream) = binary::read(&mut file, STREAM) else {
        return Ok((bytes.to_vec(), String::new()));
    };
    let drawings = records(&stream, 0).skip_while(|it| it.kind != DRAWINGS);
    let drawings = drawings.take_while(|it| matches!(it.kind, DRAWINGS | CONTINUATION));
    pictures.expect(binary::pictures_in(&Vec::from_iter(drawings.map(|it| it.body)).concat()));
    let visible = sheets(&stream).into_iter().filter(|(_, is_visible, _)| *is_visible);
    let remarks = visible.map(|(name, _, records)| beside_cells(&name, &records)).collect();
    if let Some(marked) = with_struck_format(&stream) {
        binary::write(&mut file, STREAM, &marked)?;
    }
    Ok((file.into_inner().into_inner(), remarks))
}

fn with_struck_format(stream: &[u8]) -> Option<Vec<u8>> {
    let mut struck = styles(stream);
    struck.retain(|(style, is_struck)| *is_struck && style.body.len() >= 4);
    let length = STRUCK_FORMAT.len() as u16;
    let head = [NUMBER_FORMAT, length + 5, STRUCK_FORMAT_ID, length].map(u16::to_le_bytes);
    let format = [head.as_flattened(), &[0], STRUCK_FORMAT.as_bytes()].concat();
    let mut copy = stream.to_vec();
    for (style, _) in &struck {
        copy[style.start + 2..][..2].copy_from_slice(&STRUCK_FORMAT_ID.to_le_bytes());
    }
    for sheet in globals(stream, SHEET) {
        let moved = u32::try_from(number::<4>(sheet.body, 0)? + format.len()).ok()?;
        copy[sheet.start..][..4].copy_from_slice(&moved.to_le_bytes());
    }
    let place = struck.first()?.0.start - 4;
    copy.splice(place..place, format);
    Some(copy)
}

fn beside_cells(sheet: &str, records: &[Record<'_>]) -> String {
    let cell_of = |note: &Record<'_>| {
        let [row, column, id] = [0, 2, 6].map(|position| number::<2>(note.body, position));
        Some((id, cell_name(row? as u32, column? as u32)))
    };
    let notes: HashMap<_, _> =
        records.iter().filter(|it| it.kind == NOTE).filter_map(cell_of).collect();
    let (mut lines, mut object, mut has_hidden) = (String::new(), None, false);
    for (Record { kind, body, .. }, next) in records.iter().zip(&records[1..]) {
        match *kind {
            ROW => has_hidden |= body.get(12).is_some_and(|flags| flags & 0x20 != 0),
            COLUMNS => has_hidden |= body.get(8).is_some_and(|flags| flags & 1 != 0),
            OBJECT => object = number::<2>(body, 6),
            OBJECT_TEXT if next.kind == CONTINUATION => {
                let label = match notes.get(&object) {
                    Some(cell) => format!("Comment on {sheet}!{cell}"),
                    None => format!("Text box on {sheet}"),
                };
                lines += &remark(&label, &text(next.body));
            }
            _ => {}
        }
    }
    lines + &hidden_parts(sheet, has_hidden)
}

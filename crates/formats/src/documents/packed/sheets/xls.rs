//! What anydoc and calamine pass over in an Excel 97-2003 file. Its records are those of [MS-XLS].

use std::collections::{BTreeMap, BTreeSet, HashMap};

use calamine::Reader;

use super::{
    Styled, cell_name, cells::with_sign_for_red, chart, conditions::makes_stripes, filled_cells,
    hidden_parts, margins, remark, xls_runs,
};
use crate::documents::packed::{
    Budget,
    binary::{self, number},
    pictures::Pictures,
    shapes, symbols,
};
use crate::{documents::colour, table::workbook::open_xls};

const STREAM: &str = "Workbook";

const END: usize = 0x0a;
const HEADER: usize = 0x14;
const FOOTER: usize = 0x15;
const NOTE: usize = 0x1c;
const FONT: usize = 0x31;
const CONTINUATION: usize = 0x3c;
const OBJECT: usize = 0x5d;
const COLUMNS: usize = 0x7d;
const SHEET: usize = 0x85;
const PALETTE: usize = 0x92;
const RUN_OF_NUMBERS: usize = 0xbd;
const RUN_OF_BLANKS: usize = 0xbe;
const STYLE: usize = 0xe0;
const DRAWINGS: usize = 0xeb;
const SHAPES: usize = 0xec;
const SHARED_TEXTS: usize = 0xfc;
const CONDITIONAL_FORMAT: usize = 0x1b0;
const CONDITION: usize = 0x1b1;
const OBJECT_TEXT: usize = 0x1b6;
const ROW: usize = 0x208;
const START: usize = 0x809;
const CHART_TEXT: usize = 0x100d;
/// Follows a chart's text that is a title or a label.
const CHART_TEXT_OWNER: usize = 0x1027;
const NUMBER_FORMAT: u16 = 0x41e;
/// A formula, a shared text, a blank, a number, a text, a truth value and a short number.
const CELLS: [usize; 7] = [0x06, 0xfd, 0x201, 0x203, 0x204, 0x205, 0x27e];

/// The number of that colour.
const WHITE: usize = 9;

// The ids of these are past those that Excel gives out.
const STRUCK_FORMAT: (u16, &str) =
    (0x7fff, r#""~~"General"~~";"~~-"General"~~";"~~0~~";"~~"@"~~""#);
const RAISED_FORMAT: (u16, &str) = (0x7ffd, r#""^"General;"^-"General;"^0";"^"@"#);
const UNSEEN_FORMAT: (u16, &str) = (0x7ffe, r#""";"";"";"""#);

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

/// The styles, each with its font's record.
fn styles(stream: &[u8]) -> Vec<(Record<'_>, &[u8])> {
    let fonts = Vec::from_iter(globals(stream, FONT).map(|it| it.body));
    // There is no font 4.
    let font = |style: &[u8]| fonts.get(number::<2>(style, 0).map(|it| it - usize::from(it > 4))?);
    globals(stream, STYLE).map(|it| (it, font(it.body).copied().unwrap_or_default())).collect()
}

fn is_hidden_row(record: &Record<'_>) -> bool {
    record.kind == ROW && record.body.get(12).is_some_and(|flags| flags & 0x20 != 0)
}

pub(super) fn is_struck(font: &[u8]) -> bool {
    font.get(2).is_some_and(|flags| flags & 8 != 0)
}

/// The row, the column and the style of each cell that a record has, blank or not.
fn cells_of<'a>(
    &Record { kind, body, .. }: &Record<'a>,
) -> impl Iterator<Item = ((u32, u32), usize)> + use<'a> {
    let (count, step) = match kind {
        RUN_OF_NUMBERS => (body.len().saturating_sub(6) / 6, 6),
        RUN_OF_BLANKS => (body.len().saturating_sub(6) / 2, 2),
        _ => (usize::from(CELLS.contains(&kind)), 0),
    };
    (0..count).filter_map(move |index| {
        let (row, column) = (number::<2>(body, 0)?, number::<2>(body, 2)? + index);
        Some(((row as u32, column as u32), number::<2>(body, 4 + step * index)?))
    })
}

/// The hue that each style fills a cell with.
fn fills(stream: &[u8]) -> Vec<Option<&'static str>> {
    const FIRST_OF_PALETTE: usize = 8;
    const USUAL_PALETTE: &str = "000 fff f00 0f0 00f ff0 f0f 0ff 800 080 008 880 808 088 ccc 888 \
        99f 936 ffc cff 606 f88 06c ccf 008 f0f ff0 0ff 808 800 088 00f 0cf cff cfc ff9 9cf f9c c9f fc9 \
        36f 3cc 9c0 fc0 f90 f60 669 999 036 396 030 330 930 936 339 333";
    let own = globals(stream, PALETTE).next();
    let hue = |number: usize| {
        let index = number.checked_sub(FIRST_OF_PALETTE)?;
        match own.and_then(|it| it.body.get(2 + 4 * index..)) {
            Some(&[red, green, blue, ..]) => colour::hue_of([red, green, blue]),
            _ => colour::hue(USUAL_PALETTE.split(' ').nth(index)?),
        }
    };
    let fill = |(style, font): (Record<'_>, &[u8])| {
        let is_filled = style.body.get(17).is_some_and(|pattern| pattern >> 2 != 0);
        let ground =
            number::<1>(style.body, 18).filter(|_| is_filled).and_then(|it| hue(it & 0x7f));
        colour::mark(ground, number::<2>(font, 4).and_then(hue))
    };
    styles(stream).into_iter().map(fill).collect()
}

/// Lines for the filled cells, and for each text in a font of symbols, which the cells' lines spell.
fn looks(bytes: &[u8], stream: &[u8], budget: Budget) -> Option<String> {
    let font_name = |(_, font): &(Record<'_>, &[u8])| {
        font.get(15..).map(text).filter(|it| symbols::is_font(it))
    };
    let (fonts, fills) = (Vec::from_iter(styles(stream).iter().map(font_name)), fills(stream));
    let has_any = fonts.iter().any(Option::is_some) || fills.iter().any(Option::is_some);
    let mut workbook = has_any.then(|| open_xls(bytes, budget))?.ok()?;
    let mut lines = String::new();
    for (name, _, records) in sheets(stream).into_iter().filter(|(_, is_visible, _)| *is_visible) {
        let Ok(values) = workbook.worksheet_range(&name) else { continue };
        let (mut rows, mut keys) = (BTreeMap::<_, Vec<_>>::new(), BTreeSet::new());
        let hidden: BTreeSet<_> = records
            .iter()
            .filter(|it| is_hidden_row(it))
            .filter_map(|it| number::<2>(it.body, 0))
            .collect();
        for (place, style) in records
            .iter()
            .flat_map(cells_of)
            .filter(|((row, _), _)| !hidden.contains(&(*row as usize)))
        {
            let mut words = values.get_value(place).map(ToString::to_string).unwrap_or_default();
            if let Some(Some(font)) = fonts.get(style).filter(|_| !words.is_empty()) {
                let shown = String::from_iter(words.chars().map(|it| symbols::in_font(font, it)));
                keys.insert(format!("[On {name}, a cell with {words} in {font} shows {shown}]\n"));
                words = shown;
            }
            let cell =
                colour::Cell::new(place.1 as usize, &words, fills.get(style).copied().flatten());
            rows.entry(place.0).or_default().push(cell);
        }
        lines += &filled_cells(&name, &Vec::from_iter(rows.into_values()));
        lines.extend(keys);
    }
    Some(lines)
}

/// The rows and columns of the cells that are struck out, by their sheet's name.
pub(crate) fn struck_cells(bytes: &[u8]) -> HashMap<String, Vec<(u32, u32)>> {
    let stream = binary::open(bytes).and_then(|mut it| binary::read(&mut it, STREAM));
    let stream = stream.unwrap_or_default();
    let styles = styles(&stream);
    let mut struck = HashMap::<_, Vec<_>>::new();
    for (name, _, records) in sheets(&stream) {
        let is_it =
            |(_, style): &(_, usize)| styles.get(*style).is_some_and(|(_, font)| is_struck(font));
        let cells = records.iter().flat_map(cells_of).filter(is_it);
        struck.entry(name).or_default().extend(cells.map(|(place, _)| place));
    }
    struck
}

/// The texts whose parts differ in their looks, and whether there are looks that cannot be told.
/// A conditional format is one, since its condition is in compiled form.
pub(super) fn runs_and_rules(bytes: &[u8]) -> (Styled, bool) {
    let stream = binary::open(bytes).and_then(|mut it| binary::read(&mut it, STREAM));
    let stream = stream.unwrap_or_default();
    let mut list = records(&stream, 0).skip_while(|it| it.kind != SHARED_TEXTS);
    let first = list.next();
    let pieces = first.into_iter().chain(list.take_while(|it| it.kind == CONTINUATION));
    let fonts = Vec::from_iter(globals(&stream, FONT).map(|it| it.body));
    let (styled, is_ambiguous) = xls_runs::styled(pieces.map(|it| it.body).collect(), &fonts);
    let visible = sheets(&stream).into_iter().filter(|(_, is_visible, _)| *is_visible);
    let is_ruled =
        visible.flat_map(|it| it.2).any(|it| it.kind == CONDITION && !makes_stripes(it.body));
    (styled, is_ambiguous || is_ruled)
}

/// A copy whose struck cells have a format that says so, and lines for what is beside the cells.
pub(super) fn rewrite(
    bytes: &[u8],
    pictures: &mut Pictures,
    budget: Budget,
) -> Result<(Vec<u8>, String), String> {
    let mut file = binary::open(bytes)?;
    let Ok(stream) = binary::read(&mut file, STREAM) else {
        return Ok((bytes.to_vec(), String::new()));
    };
    let drawings = records(&stream, 0).skip_while(|it| it.kind != DRAWINGS);
    let drawings = drawings.take_while(|it| matches!(it.kind, DRAWINGS | CONTINUATION));
    pictures.expect(binary::pictures_in(&Vec::from_iter(drawings.map(|it| it.body)).concat()));
    let mut visible = sheets(&stream);
    visible.retain(|(_, is_visible, _)| *is_visible);
    let drawn = visible.iter().flat_map(|it| &it.2).filter(|it| it.kind == SHAPES);
    pictures.has_untold_looks =
        shapes::in_records(&Vec::from_iter(drawn.map(|it| it.body)).concat());
    let remarks = visible.iter().map(|(name, _, records)| beside_cells(name, records));
    let remarks = remarks.chain(looks(bytes, &stream, budget)).collect();
    let is_ruled =
        sheets(&stream).iter().flat_map(|it| &it.2).any(|it| it.kind == CONDITIONAL_FORMAT);
    let is_unseen = |style: &[u8], font: &[u8]| {
        let ground = match style.get(17).map(|pattern| pattern >> 2) {
            Some(0) => Some(WHITE),
            Some(1) => number::<1>(style, 18).map(|it| it & 0x7f),
            _ => None,
        };
        !is_ruled && ground.is_some() && number::<2>(font, 4) == ground
    };
    let stream = with_signed_formats(&stream);
    let stream = with_format(&stream, RAISED_FORMAT, |_, font| number::<2>(font, 8) == Some(1))
        .unwrap_or_else(|| stream.clone());
    let stream = with_format(&stream, STRUCK_FORMAT, |_, font| is_struck(font)).unwrap_or(stream);
    let stream = with_format(&stream, UNSEEN_FORMAT, is_unseen).unwrap_or(stream);
    binary::write(&mut file, STREAM, &stream)?;
    Ok((file.into_inner().into_inner(), remarks))
}

/// A copy whose formats have a minus where they tell a negative number by its colour alone.
fn with_signed_formats(stream: &[u8]) -> Vec<u8> {
    let mut copy = stream.to_vec();
    for Record { start, body, .. } in globals(stream, NUMBER_FORMAT.into()) {
        let Some(code) = body.get(4..).and_then(|it| with_sign_for_red(&text(it))) else {
            continue;
        };
        let width = 1 + usize::from(body[4] & 1);
        let units = copy[start + 5..start + body.len()].chunks_exact_mut(width);
        for (old, new) in units.zip(code.encode_utf16()) {
            old.copy_from_slice(&new.to_le_bytes()[..width]);
        }
    }
    copy
}

/// A copy in which the styles that pass a test of theirs and their fonts' have another format.
fn with_format(
    stream: &[u8],
    (id, code): (u16, &str),
    is_it: impl Fn(&[u8], &[u8]) -> bool,
) -> Option<Vec<u8>> {
    let mut chosen = styles(stream);
    chosen.retain(|(style, font)| is_it(style.body, font) && style.body.len() >= 4);
    let length = code.len() as u16;
    let head = [NUMBER_FORMAT, length + 5, id, length].map(u16::to_le_bytes);
    let format = [head.as_flattened(), &[0], code.as_bytes()].concat();
    let mut copy = stream.to_vec();
    for (style, _) in &chosen {
        copy[style.start + 2..][..2].copy_from_slice(&id.to_le_bytes());
    }
    for sheet in globals(stream, SHEET) {
        let moved = u32::try_from(number::<4>(sheet.body, 0)? + format.len()).ok()?;
        copy[sheet.start..][..4].copy_from_slice(&moved.to_le_bytes());
    }
    let place = chosen.first()?.0.start - 4;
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
    let (mut printed, mut titles) = (String::new(), Vec::new());
    for (record @ Record { kind, body, .. }, next) in records.iter().zip(&records[1..]) {
        match *kind {
            ROW => has_hidden |= is_hidden_row(record),
            COLUMNS => has_hidden |= body.get(8).is_some_and(|flags| flags & 1 != 0),
            HEADER | FOOTER => printed += &(text(body.get(2..).unwrap_or_default()) + " "),
            CHART_TEXT if next.kind == CHART_TEXT_OWNER => titles.extend(body.get(3..).map(text)),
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
    margins::line(sheet, &printed)
        + &lines
        + &chart(sheet, titles)
        + &hidden_parts(sheet, has_hidden)
}

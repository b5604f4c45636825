//! The text of a PowerPoint 97-2003 shape, with what is raised or lowered. The format cannot
//! strike words out.

use super::{
    looks::{Looks, WHITE},
    record::Record,
};
use crate::documents::{
    colour,
    highlights::Highlights,
    notation,
    packed::{
        binary::{number, units},
        symbols,
    },
};

const WIDE_TEXT: usize = 0x0fa0;
const STYLES: usize = 0x0fa1;
const NARROW_TEXT: usize = 0x0fa8;

/// The bits of a mask that tell that a field is there, and its size.
const PARAGRAPH_FIELDS: [(usize, usize); 12] = [
    (0xf, 2),
    (0x80, 2),
    (0x10, 2),
    (0x40, 2),
    (0x20, 4),
    (0x800, 2),
    (0x1000, 2),
    (0x2000, 2),
    (0x4000, 2),
    (0x100, 2),
    (0x400, 2),
    (0x8000, 2),
];
const TAB_STOPS: usize = 0x10_0000;
const FIELDS_AFTER_TAB_STOPS: [(usize, usize); 3] = [(0x1_0000, 2), (0xe_0000, 2), (0x20_0000, 2)];
const FIELDS_BEFORE_COLOUR: [(usize, usize); 6] =
    [(0xffff, 2), (0x1_0000, 2), (0x20_0000, 2), (0x40_0000, 2), (0x80_0000, 2), (0x2_0000, 2)];
const COLOUR: usize = 0x4_0000;
const HEIGHT: usize = 0x8_0000;

/// What some text stands on, and where its coloured words go.
pub(super) struct Setting<'a> {
    pub looks: &'a Looks,
    pub is_on_white: bool,
    pub highlights: &'a mut Highlights,
}

/// A line for each paragraph of the texts among `records`.
pub(super) fn lines(records: &[Record<'_>], setting: &mut Setting<'_>) -> String {
    let mut all = String::new();
    for (index, record) in records.iter().enumerate() {
        if let WIDE_TEXT | NARROW_TEXT = record.kind {
            let text = units(record.body, record.kind == WIDE_TEXT);
            let styles = records.get(index + 1).filter(|next| next.kind == STYLES);
            let text = styles
                .and_then(|styles| styled(&text, styles.body, setting))
                .unwrap_or_else(|| String::from_utf16_lossy(&text));
            setting.highlights.end_line();
            // A star alone stands for the slide's number or the date.
            let lines = text.split(['\r', '\x0b']).filter(|it| !matches!(it.trim(), "" | "*"));
            all.extend(lines.flat_map(|it| it.chars().map(symbols::in_unknown_font).chain(['\n'])));
        }
    }
    all
}

/// A line that tells of a shape's automatic numbers, which a later version of the format added.
pub(super) fn numbering(shape_data: Record<'_>) -> Option<String> {
    const PATH: [usize; 4] = [0x1388, 0x138a, 0x138b, 0x0fac];
    const PICTURE: usize = 1 << 23;
    const START: usize = 1 << 24;
    const IS_NUMBERED: usize = 1 << 25;
    let mut runs = PATH.into_iter().try_fold(shape_data, Record::child)?.body;
    loop {
        let mask = number::<4>(runs, 0)?;
        let flag = 4 + size(&[(PICTURE, 2)], mask);
        if mask & IS_NUMBERED != 0 && number::<2>(runs, flag)? == 1 {
            let first = number::<2>(runs, flag + 4).filter(|_| mask & START != 0).unwrap_or(1);
            return Some(format!("[The items of the list above are numbered, from {first} on.]\n"));
        }
        runs = runs.get(flag + size(&[(IS_NUMBERED, 2), (START, 4)], mask) + 8..)?;
    }
}

/// That of the `fields` which `mask` says are there.
fn size(fields: &[(usize, usize)], mask: usize) -> usize {
    fields.iter().filter(|(bits, _)| mask & bits != 0).map(|(_, size)| size).sum()
}

fn styled(mut text: &[u16], styles: &[u8], setting: &mut Setting<'_>) -> Option<String> {
    let (mut position, mut covered) = (0, 0);
    while covered <= text.len() {
        covered += number::<4>(styles, position)?;
        let mask = number::<4>(styles, position + 6)?;
        position += 10 + size(&PARAGRAPH_FIELDS, mask);
        if mask & TAB_STOPS != 0 {
            position += 2 + 4 * number::<2>(styles, position)?;
        }
        position += size(&FIELDS_AFTER_TAB_STOPS, mask);
    }
    let mut all = String::new();
    while !text.is_empty() {
        let (run, rest) = text.split_at(number::<4>(styles, position)?.min(text.len()));
        let mask = number::<4>(styles, position + 4)?;
        position += 8 + size(&FIELDS_BEFORE_COLOUR, mask);
        let field = styles.get(position..)?.get(..size(&[(COLOUR, 4)], mask))?;
        let letters = setting.looks.letters(field);
        position += field.len();
        let height = if mask & HEIGHT == 0 { 0 } else { number::<2>(styles, position)? as i16 };
        position += size(&[(HEIGHT, 2)], mask);
        let run = String::from_utf16_lossy(run);
        let is_unseen = setting.is_on_white && letters == Some(WHITE);
        let mark = colour::mark(None, letters.and_then(colour::hue_of));
        setting.highlights.push(if is_unseen { " " } else { &run }, mark);
        all += &match height {
            _ if is_unseen => run.matches('\r').collect(),
            1.. => notation::raised(&run),
            0 => run,
            _ => notation::lowered(&run),
        };
        text = rest;
    }
    Some(notation::with_subscripts(all))
}

//! The filled cells, the marked words and the black bars of a Word 97-2003 file.

use std::ops::Range;

use super::{
    doc::{
        COLOUR, COLOUR_NUMBER, DELETED, HIDDEN, MARKER, PAGE_BYTES, PROPERTY_PAGES, STRUCK,
        STRUCK_TWICE, start_of, value_of,
    },
    marked::Marked,
};
use crate::documents::{colour, notation::BLACKED_OUT, packed::binary::number};

// Positions in the file's header.
pub(super) const PARAGRAPH_PAGES: usize = 0x102;
const PIECES: usize = 0x1a2;

const SHADING: usize = 0xca71;
const PARAGRAPH_SHADING: usize = 0xc64d;
const CHARACTER_STYLE: usize = 0x4a30;
/// The numbers of their styles, whose colours only adorn.
const HEADINGS: Range<usize> = 1..10;
const IN_TABLE: usize = 0x2416;
const ENDS_ROW: usize = 0x2417;
const CELL_SHADINGS: [usize; 2] = [0xd612, 0xd670];
/// These say where a long list of properties is in the stream of data.
const ELSEWHERE: [usize; 2] = [0x6646, 0x646b];

/// The colours that a property can name by a number from 1 on.
const NUMBERED: [u32; 14] = [
    0, 0xff, 0xffff, 0xff00, 0xff_00ff, 0xff_0000, 0xff_ff00, 0xff_ffff, 0x80, 0x8080, 0x8000,
    0x80_0080, 0x80_0000, 0x80_8000,
];
const BLACK: [u8; 3] = [0; 3];
const WHITE: [u8; 3] = [u8::MAX; 3];
/// Rare signs, which can stand for others in a text that has one byte for each.
const STAND_INS: [u8; 10] = [0xa4, 0xa6, 0xac, 0xaf, 0xb8, 0xb4, 0xd0, 0xde, 0xf0, 0xdd];

#[derive(Default)]
pub(super) struct Colours {
    pub lines: String,
    /// What was put under the bars, if there are any.
    stand_in: Option<char>,
}

impl Colours {
    /// Overwrites in the stream `text` the words that a bar covers.
    pub fn of(text: &mut [u8], table: &[u8], data: &[u8], styles: &[Range<usize>]) -> Option<Self> {
        let runs = formatted(text, table, PROPERTY_PAGES)?;
        let paragraphs = formatted(text, table, PARAGRAPH_PAGES)?;
        let (mut marked, mut covered, mut is_in_code) = (Marked::default(), Vec::new(), false);
        let stand_in = *unused_bytes(text, table)?.first().unwrap_or(&STAND_INS[0]);
        for (place, mut character) in characters(text, table)?.take(text.len()) {
            let styled_paragraph = properties_at(&paragraphs, place.start);
            let paragraph = || styled_paragraph.get(2..).unwrap_or_default();
            match character {
                '\r' if number::<2>(styled_paragraph, 0)
                    .is_some_and(|it| HEADINGS.contains(&it)) =>
                {
                    marked.end_heading();
                    marked.end_paragraph(value_of(paragraph(), IN_TABLE) == Some(1));
                }
                '\r' => marked.end_paragraph(value_of(paragraph(), IN_TABLE) == Some(1)),
                '\x07' => match fills_of_row(paragraph(), data) {
                    Some(fills) => marked.end_row(&fills),
                    None => marked.end_cell(),
                },
                // A field's code comes before its result.
                '\x13'..='\x15' => is_in_code = character == '\x13',
                _ if is_in_code => {}
                ..' ' => marked.push(' ', None),
                _ => {
                    let run = properties_at(&runs, place.start);
                    let own =
                        start_of(run, CHARACTER_STYLE).and_then(|it| number::<2>(run, it + 2));
                    let shared =
                        number::<2>(styled_paragraph, 0).filter(|it| !HEADINGS.contains(it));
                    let [own, shared] =
                        [own, shared].map(|it| Some(&table[styles.get(it?)?.clone()]));
                    let all = || [Some(run), own, shared].into_iter().flatten();
                    let (letters, marker) = (all().find_map(letters), numbered(run, MARKER));
                    let ground = marker
                        .or_else(|| all().find_map(|it| shading(it, SHADING)))
                        .or_else(|| shading(paragraph(), PARAGRAPH_SHADING));
                    // Word turns text white on black shading, but not under a black marker.
                    if ground == Some(BLACK) && letters.or(marker) == Some(BLACK) {
                        covered.push(place);
                        character = stand_in.into();
                    }
                    let is_on = |code| {
                        all().find_map(|it| value_of(it, code)).is_some_and(|it| it & 1 == 1)
                    };
                    let is_unseen =
                        letters == Some(ground.unwrap_or(WHITE)) && ground != Some(BLACK);
                    if !is_unseen && ![HIDDEN, DELETED, STRUCK, STRUCK_TWICE].into_iter().any(is_on)
                    {
                        let [ground, letters] = [ground, letters].map(|it| colour::hue_of(it?));
                        marked.push(character, colour::mark(ground, letters));
                    }
                }
            }
        }
        let lines = marked.into_lines();
        for place in &covered {
            text[place.clone()].copy_from_slice(&[stand_in, 0][..place.len()]);
        }
        Some(Self { lines, stand_in: covered.first().map(|_| stand_in.into()) })
    }

    /// Puts a bar for each stretch of `text` that was overwritten.
    pub fn put_bars(&self, text: &mut String) {
        let Some(stand_in) = self.stand_in else { return };
        let mut characters = Vec::from_iter(text.chars());
        characters.dedup_by(|a, b| [*a, *b] == [stand_in; 2]);
        *text = String::from_iter(characters).replace(stand_in, BLACKED_OUT);
    }
}

/// The stand-ins that the text lacks.
pub(super) fn unused_bytes(text: &[u8], table: &[u8]) -> Option<Vec<u8>> {
    let mut unused = STAND_INS.to_vec();
    for (_, character) in characters(text, table)?.take(text.len()) {
        unused.retain(|&it| char::from(it) != character);
    }
    Some(unused)
}

/// Each with its place in the stream, in the order of reading.
pub(super) fn characters<'a>(
    text: &'a [u8],
    table: &'a [u8],
) -> Option<impl Iterator<Item = (Range<usize>, char)> + 'a> {
    const NARROW: usize = 1 << 30;
    let mut list = table.get(number::<4>(text, PIECES)?..)?;
    while list.first() == Some(&1) {
        list = list.get(3 + number::<2>(list, 1)?..)?;
    }
    let list = list.get(5..)?.get(..number::<4>(list, 1)?)?;
    let count = list.len().saturating_sub(4) / 12;
    let piece = move |index: usize| {
        let length =
            number::<4>(list, 4 * index + 4)?.checked_sub(number::<4>(list, 4 * index)?)?;
        let (start, width) = match number::<4>(list, 4 * (count + 1) + 8 * index + 2)? {
            start if start & NARROW == 0 => (start, 2),
            start => ((start - NARROW) / 2, 1),
        };
        Some((0..length).map_while(move |it| {
            let place = start + it * width..start + (it + 1) * width;
            let character = match *text.get(place.clone())? {
                [low, high] => char::from_u32(u16::from_le_bytes([low, high]).into()),
                ref byte => encoding_rs::WINDOWS_1252.decode(byte).0.chars().next(),
            };
            Some((place, character.unwrap_or(' ')))
        }))
    };
    Some((0..count).filter_map(piece).flatten())
}

/// The runs or the paragraphs: where each ends in the stream, and its properties.
pub(super) fn formatted<'a>(
    text: &'a [u8],
    table: &[u8],
    kind: usize,
) -> Option<Vec<(usize, &'a [u8])>> {
    let start = number::<4>(text, kind)?;
    let count = number::<4>(text, kind + 4)?.saturating_sub(4) / 8;
    let mut all = Vec::new();
    for index in 0..count.min(text.len() / PAGE_BYTES) {
        let page = number::<4>(table, start + 4 * (count + 1 + index))? & 0x3f_ffff;
        let page = text.get(page * PAGE_BYTES..)?.get(..PAGE_BYTES)?;
        let entries = usize::from(page[PAGE_BYTES - 1]);
        let properties = |entry: usize| {
            let step = if kind == PARAGRAPH_PAGES { 13 } else { 1 };
            let offset =
                number::<1>(page, 4 * (entries + 1) + step * entry).filter(|&it| it > 0)?;
            let list = page.get(2 * offset + 1..)?;
            // A paragraph's have their length in words, and start with its style.
            match usize::from(page[2 * offset]) {
                length if kind != PARAGRAPH_PAGES => list.get(..length),
                0 => list.get(1..1 + 2 * number::<1>(list, 0)?),
                words => list.get(..2 * words - 1),
            }
        };
        for entry in 0..entries {
            all.push((number::<4>(page, 4 * entry + 4)?, properties(entry).unwrap_or_default()));
        }
    }
    Some(all)
}

pub(super) fn properties_at<'a>(list: &[(usize, &'a [u8])], position: usize) -> &'a [u8] {
    list.get(list.partition_point(|(end, _)| *end <= position)).map_or(&[], |it| it.1)
}

/// The hues of a row's cells, if `paragraph` ends one.
fn fills_of_row(paragraph: &[u8], data: &[u8]) -> Option<Vec<Option<&'static str>>> {
    let further = |list: &&[u8]| {
        let start = ELSEWHERE.into_iter().find_map(|code| start_of(list, code))?;
        let start = number::<4>(list, start + 2)?;
        data.get(start + 2..)?.get(..number::<2>(data, start)?)
    };
    let lists = Vec::from_iter(std::iter::successors(Some(paragraph), further).take(3));
    lists.iter().find(|list| value_of(list, ENDS_ROW) == Some(1))?;
    let shadings = lists.iter().find_map(|list| {
        let start = CELL_SHADINGS.into_iter().find_map(|code| start_of(list, code))?;
        list.get(start + 3..)?.get(..list[start + 2].into())
    });
    let cells = shadings.unwrap_or_default().chunks_exact(10);
    Some(cells.map(|it| colour::hue_of(exact(&it[4..])?)).collect())
}

fn shading(properties: &[u8], code: usize) -> Option<[u8; 3]> {
    exact(properties.get(start_of(properties, code)? + 7..)?)
}

fn letters(run: &[u8]) -> Option<[u8; 3]> {
    start_of(run, COLOUR).map_or_else(|| numbered(run, COLOUR_NUMBER), |it| exact(&run[it + 2..]))
}

fn numbered(run: &[u8], code: usize) -> Option<[u8; 3]> {
    let index = usize::from(value_of(run, code)?).checked_sub(1)?;
    let [_, channels @ ..] = NUMBERED.get(index)?.to_be_bytes();
    Some(channels)
}

/// The colour that `bytes` start with, unless it is left to the viewer.
fn exact(bytes: &[u8]) -> Option<[u8; 3]> {
    match *bytes {
        [red, green, blue, 0, ..] => Some([red, green, blue]),
        _ => None,
    }
}

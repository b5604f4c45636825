//! Rewrites the character properties of a Word 97-2003 file. Each edit keeps its length, so nothing
//! in the file moves. The layout is that of Microsoft's [MS-DOC].

use std::ops::Range;

use super::{bullets, doc_colours::Colours, doc_tabs};
use crate::documents::packed::{
    binary::{self, number, read, write},
    damaged,
    pictures::Pictures,
    shapes, word_art,
};

const TEXT_STREAM: &str = "WordDocument";
pub(super) const PAGE_BYTES: usize = 512;

// Positions in the file's header.
const LANGUAGES: [usize; 2] = [0x06, 0x3c];
const FLAGS: usize = 0x0a;
const STYLE_SHEET: usize = 0xa2;
pub(super) const PROPERTY_PAGES: usize = 0xfa;
/// The sizes of the lists of the shapes in the body and in the headers.
const SHAPES: [usize; 2] = [0x1de, 0x1e6];
/// The lengths of the body, and then of the seven other kinds of text that follow it.
const TEXT_LENGTHS: usize = 0x4c;

// Character properties.
const BOLD: usize = 0x0835;
const ITALIC: usize = 0x0836;
pub(super) const STRUCK: usize = 0x0837;
const OUTLINED: usize = 0x0838;
pub(super) const HIDDEN: usize = 0x083c;
pub(super) const DELETED: usize = 0x0800;
pub(super) const STRUCK_TWICE: usize = 0x2a53;
const SCRIPT: usize = 0x2a48;
pub(super) const MARKER: usize = 0x2a0c;
pub(super) const COLOUR_NUMBER: usize = 0x2a42;
pub(super) const COLOUR: usize = 0x6870;
/// The one property whose length takes two bytes.
const TABLE_LAYOUT: usize = 0xd608;
/// The properties that shade characters, paragraphs and cells.
const SHADINGS: [u16; 7] = [0xca71, 0x4866, 0xc64d, 0x442d, 0xd612, 0xd670, 0xd609];

/// `is_lacking` is set if a subscript lengthens a number, which an edit of no length cannot mend.
pub(super) fn rewrite(
    bytes: &[u8],
    pictures: &mut Pictures,
    remarks: &mut String,
    colours: &mut Colours,
    tabs: &mut Vec<char>,
    is_lacking: &mut bool,
) -> Result<Vec<u8>, String> {
    let mut file = binary::open(bytes)?;
    let mut text = read(&mut file, TEXT_STREAM)?;
    // Those that text flows around come after the text, where anydoc does not look.
    pictures.expect(binary::pictures_in(&text));
    let is_second = number::<2>(&text, FLAGS).is_some_and(|flags| flags & 0x200 != 0);
    let table_name = if is_second { "1Table" } else { "0Table" };
    let mut table = read(&mut file, table_name)?;
    let data = read(&mut file, "Data").unwrap_or_default();
    pictures.has_untold_looks =
        number::<4>(&text, SHAPES[0]) != Some(0) && shapes::in_records(&table);
    *remarks += &word_art::lines(&table);
    bullets::keep_in_doc(&text, &mut table);
    let styles = styles(&text, &table).ok_or_else(|| damaged("its styles are cut short"))?;
    let paragraph_styles = Vec::from_iter(styles.iter().map(|it| &table[it.paragraph.clone()]));
    let styles = Vec::from_iter(styles.iter().map(|it| it.characters.clone()));
    *colours = Colours::of(&mut text, &table, &data, &styles).unwrap_or_default();
    let marked =
        doc_tabs::mark(&mut text, &table, &paragraph_styles, &mut pictures.has_untold_looks);
    pictures.has_untold_looks |= marked.is_none();
    *tabs = marked.unwrap_or_default();
    restyle_runs(&mut text, &table, is_lacking)
        .ok_or_else(|| damaged("its formatting is cut short"))?;
    styles.into_iter().for_each(|style| restyle(&mut table[style]));
    declare_english(&mut text);
    write(&mut file, TEXT_STREAM, &text)?;
    write(&mut file, table_name, &table)?;
    Ok(file.into_inner().into_inner())
}

/// Text with one byte for each character is always Western, but anydoc goes by the language.
fn declare_english(text: &mut [u8]) {
    for start in LANGUAGES {
        text.iter_mut().skip(start).zip([0x09, 0x04]).for_each(|(old, new)| *old = new);
    }
}

/// Whether it embeds a formula, a workbook or the like, which anydoc passes over.
pub(super) fn has_objects(bytes: &[u8]) -> bool {
    binary::open(bytes)
        .is_ok_and(|file| file.read_storage("ObjectPool").is_ok_and(|mut it| it.next().is_some()))
}

/// A copy whose body runs on through its notes, headers, comments and text boxes, if it has any.
pub(super) fn with_margins_as_body(bytes: &[u8]) -> Option<Vec<u8>> {
    let mut file = binary::open(bytes).ok()?;
    let mut text = read(&mut file, TEXT_STREAM).ok()?;
    let lengths = text.get_mut(TEXT_LENGTHS..TEXT_LENGTHS + 8 * 4)?;
    let total: usize = lengths.chunks(4).filter_map(|length| number::<4>(length, 0)).sum();
    if number::<4>(lengths, 0)? == total {
        return None;
    }
    lengths.fill(0);
    lengths[..4].copy_from_slice(&u32::try_from(total).ok()?.to_le_bytes());
    write(&mut file, TEXT_STREAM, &text).ok()?;
    Some(file.into_inner().into_inner())
}

fn restyle_runs(text: &mut [u8], table: &[u8], is_lacking: &mut bool) -> Option<()> {
    let is_shaded = |code: &u16| {
        [&*text, table].iter().any(|it| memchr::memmem::find(it, &code.to_le_bytes()).is_some())
    };
    let is_page_white = SHAPES.iter().all(|&it| number::<4>(text, it) == Some(0))
        && !SHADINGS.iter().any(is_shaded);
    let mut subscript_edges = Vec::new();
    let (start, length) =
        (number::<4>(text, PROPERTY_PAGES)?, number::<4>(text, PROPERTY_PAGES + 4)?);
    let count = length.saturating_sub(4) / 8;
    for index in 0..count {
        let page = number::<4>(table, start + 4 * (count + 1 + index))? & 0x3f_ffff;
        let page = text.get_mut(page * PAGE_BYTES..)?.get_mut(..PAGE_BYTES)?;
        let runs = usize::from(page[PAGE_BYTES - 1]);
        for (run, &offset) in page.get(4 * (runs + 1)..)?.get(..runs)?.iter().enumerate() {
            let offset = usize::from(offset) * 2;
            if offset > 0
                && value_of(page.get(offset + 1..)?.get(..page[offset].into())?, SCRIPT) == Some(2)
            {
                subscript_edges
                    .extend([number::<4>(page, 4 * run)?, number::<4>(page, 4 * run + 4)?]);
            }
        }
        // Runs share their properties, which must be rewritten once.
        let mut offsets = page.get(4 * (runs + 1)..)?.get(..runs)?.to_vec();
        offsets.sort_unstable();
        offsets.dedup();
        for offset in offsets.into_iter().filter(|&it| it > 0).map(|it| usize::from(it) * 2) {
            let length = usize::from(page[offset]);
            let properties = page.get_mut(offset + 1..)?.get_mut(..length)?;
            if is_page_white {
                hide_white(properties);
            }
            restyle(properties);
        }
    }
    // An edge that two subscripts share is inside one.
    *is_lacking |= subscript_edges.chunk_by(|a, b| a == b).any(|edge| {
        let around = edge[0].checked_sub(2).and_then(|it| text.get(it..edge[0] + 1));
        edge.len() == 1
            && matches!(around, Some([b'0'..=b'9', 0, b'0'..=b'9'] | [_, b'0'..=b'9', b'0'..=b'9']))
    });
    Some(())
}

/// Where a style has its properties in the table stream.
struct Style {
    paragraph: Range<usize>,
    characters: Range<usize>,
}

fn styles(text: &[u8], table: &[u8]) -> Option<Vec<Style>> {
    const OF_PARAGRAPH: usize = 1;
    const OF_CHARACTERS: usize = 2;
    let sheet = number::<4>(text, STYLE_SHEET)?;
    let (count, fixed_bytes) = (number::<2>(table, sheet + 2)?, number::<2>(table, sheet + 4)?);
    let properties = |style: &[u8]| {
        let mut start = fixed_bytes + 2 * (number::<2>(style, fixed_bytes)? + 2);
        let list_at = |start: usize| {
            let end = start + 2 + number::<2>(style, start)?;
            (end <= style.len()).then_some(start + 2..end)
        };
        let mut paragraph = 0..0;
        match number::<2>(style, 2)? & 0xf {
            OF_PARAGRAPH => {
                paragraph = list_at(start)?;
                start += 2 + paragraph.len().next_multiple_of(2);
            }
            OF_CHARACTERS => {}
            _ => return None,
        }
        Some([paragraph, list_at(start)?])
    };
    let mut next = sheet + 2 + number::<2>(table, sheet)?;
    let style = |_| {
        let start = next + 2;
        next = start + number::<2>(table, next)?;
        let within = properties(table.get(start..next)?).unwrap_or_default();
        let [paragraph, characters] = within.map(|it| start + it.start..start + it.end);
        Some(Style { paragraph, characters })
    };
    (0..count).map(style).collect()
}

/// The code of each property, and where it starts.
fn each(properties: &[u8]) -> impl Iterator<Item = (usize, usize)> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let (start, code, value) =
            (next, number::<2>(properties, next)?, *properties.get(next + 2)?);
        next += 2 + match code >> 13 {
            0 | 1 => 1,
            3 => 4,
            6 if code == TABLE_LAYOUT => 1 + number::<2>(properties, next + 2)?,
            6 => 1 + usize::from(value),
            7 => 3,
            _ => 2,
        };
        Some((code, start))
    })
}

pub(super) fn start_of(properties: &[u8], code: usize) -> Option<usize> {
    each(properties).find(|(it, _)| *it == code).map(|(_, start)| start)
}

pub(super) fn value_of(properties: &[u8], code: usize) -> Option<u8> {
    start_of(properties, code).map(|start| properties[start + 2])
}

fn put(properties: &mut [u8], start: usize, code: usize, value: u8) {
    properties[start..][..3].copy_from_slice(&[code as u8, (code >> 8) as u8, value]);
}

fn hide_white(properties: &mut [u8]) {
    const WHITE: u8 = 8;
    let exact = start_of(properties, COLOUR).and_then(|it| number::<3>(properties, it + 2));
    if let (None | Some(0), Some(WHITE), None | Some(0xff_ffff)) =
        (value_of(properties, MARKER), value_of(properties, COLOUR_NUMBER), exact)
        && let Some(start) = start_of(properties, COLOUR_NUMBER)
    {
        put(properties, start, HIDDEN, 1);
    }
}

fn restyle(properties: &mut [u8]) {
    for (code, start) in Vec::from_iter(each(properties)) {
        let value = properties[start + 2];
        let (code, value) = match code {
            BOLD | ITALIC => (OUTLINED, value),
            HIDDEN => (ITALIC, value),
            DELETED | STRUCK_TWICE if value & 1 == 1 => (STRUCK, 1),
            SCRIPT => (BOLD, u8::from(value == 1)),
            _ => continue,
        };
        put(properties, start, code, value);
    }
}

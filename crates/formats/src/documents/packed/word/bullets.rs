//! A bullet that is a tick or a box says something. anydoc gives every bullet as a dash, so in the
//! copy it is a number that is written as that tick.

use std::{borrow::Cow, collections::HashMap, sync::LazyLock};

use regex::bytes::{Captures, Regex};

use super::doc::start_of;
use crate::documents::packed::{
    binary::{self, number},
    symbols,
    xml::{Element, Node},
};

/// Ends a label whose number is not printed. As an item's first line, says that it has no label.
const UNNUMBERED: char = '\u{e005}';

fn tick(font: &str, bullet: char) -> Option<char> {
    Some(symbols::in_font(font, bullet)).filter(|it| "☐☑☒✓✔✗✘".contains(*it))
}

/// The lines of an item of a list in a rewritten copy.
pub(super) fn item(label: &str, body: &str) -> String {
    let body = body.trim_end().replace('\n', "\n  ");
    match (body.strip_prefix(UNNUMBERED), label.chars().next()) {
        (Some(inner), _) => format!("{inner}\n"),
        (None, Some(tick)) if label.ends_with(UNNUMBERED) => format!("{tick} {body}\n"),
        _ => format!("{label} {body}\n"),
    }
}

pub(super) fn keep_in_docx(level: &mut Element) {
    let fonts = level.child("rPr").and_then(|properties| properties.child("rFonts"));
    let font = fonts.and_then(|fonts| fonts.get("ascii")).unwrap_or_default();
    let bullet = level.value_of("lvlText").and_then(|text| text.chars().next());
    let Some(tick) = bullet.and_then(|bullet| tick(font, bullet)) else { return };
    for property in level.elements_mut() {
        match property.name() {
            "numFmt" => property.set_value("decimal"),
            "lvlText" => property.set_value(&tick.to_string()),
            _ => {}
        }
    }
}

pub(super) fn keep_in_odt(level: &mut Element) {
    let properties = level.child("text-properties");
    let font = properties.and_then(|it| it.get("font-name").or(it.get("font-family")));
    let font = font.unwrap_or_default().trim_matches('\'');
    let bullet = level.get("bullet-char").and_then(|text| text.chars().next());
    let Some(tick) = bullet.and_then(|bullet| tick(font, bullet)) else { return };
    level.rename("list-level-style-number");
    level.set("style:num-format", "1");
    level.set("style:num-prefix", &tick.to_string());
    level.set("style:num-suffix", &UNNUMBERED.to_string());
}

/// In OpenDocument, an item that only holds a deeper list prints no label of its own.
pub(super) fn mark_bare_item(item: &mut Element) {
    if item.elements().next().is_some_and(|it| it.name() == "list") {
        item.children.insert(0, Node::Element(item.sibling("p").with_text(UNNUMBERED)));
    }
}

/// Edits the lists' levels in `table`, up to the first that is cut short. The layout is [MS-DOC]'s.
pub(super) fn keep_in_doc(text: &[u8], table: &mut [u8]) -> Option<()> {
    const LISTS: usize = 0x2e2;
    const HEAD_BYTES: usize = 28;
    const BULLET: u8 = 23;
    const DECIMAL: u8 = 0;
    const FONT: usize = 0x4a4f;
    let fonts = fonts_of_doc(text, table).unwrap_or_default();
    let start = number::<4>(text, LISTS)?;
    let length = number::<4>(text, LISTS + 4).filter(|&it| it > 0)?;
    let lists = table.get(start..)?.get(2..length)?.chunks_exact(HEAD_BYTES);
    let levels: usize = lists.map(|list| if list[26] & 1 == 1 { 1 } else { 9 }).sum();
    let mut next = start + length;
    for _ in 0..levels {
        let level = table.get_mut(next..)?;
        let letters = HEAD_BYTES + number::<1>(level, 25)?;
        let label = letters + number::<1>(level, 24)?;
        let count = number::<2>(level, label)?;
        next += label + 2 + 2 * count;
        let properties = &level[letters..label];
        let font =
            start_of(properties, FONT).and_then(|it| fonts.get(number::<2>(properties, it + 2)?));
        let bullet = number::<2>(level, label + 2).and_then(|it| char::from_u32(it as u32));
        if let Some(tick) = bullet.and_then(|it| tick(font.map_or("", String::as_str), it))
            && (level[4], count) == (BULLET, 1)
        {
            level[4] = DECIMAL;
            level[label + 2..][..2].copy_from_slice(&(tick as u16).to_le_bytes());
        }
    }
    Some(())
}

fn fonts_of_doc(text: &[u8], table: &[u8]) -> Option<Vec<String>> {
    const FONTS: usize = 0x112;
    const NAME: usize = 39;
    let mut rest = table.get(number::<4>(text, FONTS)?..)?.get(4..number::<4>(text, FONTS + 4)?)?;
    let mut names = Vec::new();
    while let Some((font, after)) =
        rest.split_first().and_then(|(&length, it)| it.split_at_checked(length.into()))
    {
        let units = binary::units(font.get(NAME..).unwrap_or_default(), true);
        names.push(String::from_utf16_lossy(units.split(|&it| it == 0).next()?));
        rest = after;
    }
    Some(names)
}

/// RTF repeats each item's bullet in a group for older readers. A tick is copied from there.
pub(super) fn keep_in_rtf(rtf: &[u8]) -> Cow<'_, [u8]> {
    static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        [
            r"(?-u)\\f(\d+)\\[^;]*?(Symbol|Wingdings 2|Wingdings)[^;]*;",
            r"(?-u)\{\\listtext([^{}]*?)(?:\\u(-?\d+)[^{}]*|\\'([0-9a-f]{2})\s*\\tab\s*)\}",
            r"(?-u)\\f(\d+)",
        ]
        .map(|it| Regex::new(it).expect("the pattern is valid"))
    });
    fn part<'a>(found: &Captures<'a>, index: usize) -> Option<&'a str> {
        str::from_utf8(found.get(index)?.as_bytes()).ok()
    }
    let [symbol_font, label, font_number] = &*PATTERNS;
    let fonts: HashMap<_, _> =
        symbol_font.captures_iter(rtf).filter_map(|it| part(&it, 1).zip(part(&it, 2))).collect();
    let tick_of = |found: &Captures<'_>| {
        let font = font_number.captures_iter(&found[1]).last();
        let font = font.and_then(|it| fonts.get(part(&it, 1)?).copied());
        let code = match part(found, 2) {
            Some(signed) => signed.parse::<i32>().ok()? as u16,
            None => u16::from_str_radix(part(found, 3)?, 16).ok()?,
        };
        tick(font.unwrap_or_default(), char::from_u32(code.into())?)
    };
    label.replace_all(rtf, |found: &Captures<'_>| {
        let tick = tick_of(found).map(|it| format!(r"{{\uc1\u{}? }}", u32::from(it)));
        [&found[0], tick.unwrap_or_default().as_bytes()].concat()
    })
}

//! The filled cells and the marked words of an RTF file.

use std::{collections::HashSet, sync::LazyLock};

use regex::bytes::Regex;

use super::{marked::Marked, rtf::colour_table, tabs};
use crate::documents::colour;

/// A byte in hexadecimal digits, a control word with its number, an escaped character, or one byte.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?s-u)\\'([0-9a-fA-F]{2})|\\([a-z]+)(-?[0-9]+)? ?|\\.|[{}]|[^\\{}]+")
        .expect("the pattern is valid")
});

/// An entry of the style sheet, with its number.
static HEADING_STYLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)\{\\s([0-9]+)\\[^;{}]*[Hh]eading [1-9];").expect("the pattern is valid")
});

const NOT_SHOWN: [&str; 8] =
    ["fonttbl", "colortbl", "stylesheet", "info", "pict", "fldinst", "listtext", "footnote"];

#[derive(Clone, Copy, Default)]
struct Group {
    marker: Option<&'static str>,
    letters: Option<&'static str>,
    is_hidden: bool,
    is_struck: bool,
    is_not_shown: bool,
    /// How many bytes follow a Unicode character for older readers, if the file says.
    stand_ins: Option<usize>,
}

/// `rtf` has been rewritten, so italic means hidden.
pub(super) fn lines(rtf: &[u8]) -> String {
    let hues = Vec::from_iter(colour_table(rtf).into_iter().map(|it| colour::hue_of(it?)));
    if hues.iter().all(Option::is_none) {
        return String::new();
    }
    let (mut marked, mut group, mut outer) = (Marked::default(), Group::default(), Vec::new());
    let (mut fills, mut fill, mut shading, mut is_in_table) = (Vec::new(), None, None, false);
    let (mut encoding, mut bytes, mut stand_ins) = (encoding_rs::WINDOWS_1252, Vec::new(), 0);
    let styles = HEADING_STYLE.captures_iter(rtf);
    let headings: HashSet<i32> =
        styles.filter_map(|it| str::from_utf8(&it[1]).ok()?.parse().ok()).collect();
    let mut is_heading = false;
    for token in TOKEN.captures_iter(rtf) {
        let part = |index| token.get(index).and_then(|it| str::from_utf8(it.as_bytes()).ok());
        let coded = part(1).and_then(|it| u8::from_str_radix(it, 16).ok());
        let text = match &token[0] {
            _ if coded.is_some() => coded.as_slice(),
            br"\~" => b" ",
            [b'\\', escaped @ (b'\\' | b'{' | b'}')] => std::slice::from_ref(escaped),
            [b'\\' | b'{' | b'}', ..] => &[],
            text => text,
        };
        if !text.is_empty() {
            for &byte in text.iter().filter(|it| !it.is_ascii_control() && !group.is_not_shown) {
                bytes.extend((stand_ins == 0).then_some(byte));
                stand_ins = usize::saturating_sub(stand_ins, 1);
            }
            continue;
        }
        let number = part(3).and_then(|it| it.parse::<i32>().ok());
        let word = part(2).unwrap_or_default();
        let written = match word {
            "u" if number.is_some_and(|it| it as u16 == tabs::MARK as u16) => Some(' '),
            "u" => number.and_then(|it| char::from_u32(u32::from(it as u16))),
            "line" | "nestcell" => Some(' '),
            "lquote" | "rquote" => Some('\''),
            "endash" | "emdash" => Some('–'),
            _ => None,
        };
        if !(group.is_hidden || group.is_struck || group.is_not_shown) {
            for character in encoding.decode(&bytes).0.chars().chain(written) {
                marked.push(character, colour::mark(group.marker.or(shading), group.letters));
            }
        }
        bytes.clear();
        stand_ins = if word == "u" { group.stand_ins.unwrap_or(1) } else { 0 };
        let hue = number.and_then(|it| *hues.get(usize::try_from(it).ok()?)?);
        match (&token[0], word) {
            (b"{", _) => outer.push(group),
            (b"}", _) => group = outer.pop().unwrap_or_default(),
            (br"\*", _) => group.is_not_shown = true,
            _ if group.is_not_shown || NOT_SHOWN.contains(&word) => group.is_not_shown = true,
            (_, "ansicpg") => {
                let named = number.and_then(|it| codepage::to_encoding(it as u16));
                encoding = named.unwrap_or(encoding);
            }
            (_, "uc") => group.stand_ins = number.and_then(|it| it.try_into().ok()),
            (_, "plain") => group = Group { stand_ins: group.stand_ins, ..Group::default() },
            (_, "highlight" | "chcbpat" | "cb") => group.marker = hue,
            (_, "cf") => group.letters = hue,
            (_, "i") => group.is_hidden = number != Some(0),
            (_, "strike" | "striked") => group.is_struck = number != Some(0),
            (_, "pard") => (shading, is_in_table, is_heading) = (None, false, false),
            (_, "s") => is_heading = number.is_some_and(|it| headings.contains(&it)),
            (_, "intbl") => is_in_table = true,
            (_, "cbpat") => shading = hue,
            (_, "par") if is_heading => {
                marked.end_heading();
                marked.end_paragraph(is_in_table);
            }
            (_, "par") => marked.end_paragraph(is_in_table),
            (_, "trowd") => fills.clear(),
            (_, "clcbpat") => fill = hue,
            (_, "cellx") => fills.push(fill.take()),
            (_, "cell") => marked.end_cell(),
            (_, "row") => marked.end_row(&fills),
            _ => {}
        }
    }
    marked.into_lines()
}

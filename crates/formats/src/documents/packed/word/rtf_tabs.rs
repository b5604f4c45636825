//! Gives the paragraphs of an RTF file a tab for each column that they pass.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::tab_stops::{self, Line, MOST_STOPS};

/// The character that stands for a tab.
pub(super) const TAB: &str = r"{\uc1\u-8188?}";

/// A tab, a control word with its number, an escaped character, or some text.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let rest = r"\\([a-z]+)(-?[0-9]+)? ?|\\'..|\\.|[^\\{}\r\n]+";
    Regex::new(&format!("(?s-u){}|{rest}", regex::escape(TAB))).expect("the pattern is valid")
});

/// Where a paragraph's text starts, and where its tabs are.
#[derive(Default)]
struct Places {
    start: Option<usize>,
    tabs: Vec<usize>,
}

/// `copy` has [`TAB`] for each tab.
pub(super) fn align(copy: &[u8], is_unsure: &mut bool) -> Vec<u8> {
    let (lines, places) = paragraphs(copy);
    let (mut aligned, mut copied) = (Vec::with_capacity(copy.len()), 0);
    for (places, tabs) in places.into_iter().zip(tab_stops::place(&lines, is_unsure)) {
        let added = places.tabs.into_iter().zip(tabs.steps.into_iter().map(|step| step - 1));
        for (place, count) in places.start.zip(Some(tabs.lead)).into_iter().chain(added) {
            aligned.extend(&copy[std::mem::replace(&mut copied, place)..place]);
            aligned.extend(TAB.repeat(count).bytes());
        }
    }
    aligned.extend(&copy[copied..]);
    aligned
}

fn paragraphs(copy: &[u8]) -> (Vec<Line>, Vec<Places>) {
    let (mut lines, mut all_places) = (Vec::new(), Vec::new());
    let (mut stops, mut indents, mut label) = (Vec::new(), [0_i32; 2], 0);
    let mut places = Places::default();
    // A list's label has a tab and a stop of its own.
    let (mut is_in_label, mut is_stop_of_label) = (false, false);
    let mut tokens = TOKEN.captures_iter(copy).peekable();
    while let Some(token) = tokens.next() {
        let (whole, word) = (token.get_match(), token.get(1).map_or(&[][..], |it| it.as_bytes()));
        let number = token.get(2).and_then(|it| str::from_utf8(it.as_bytes()).ok()?.parse().ok());
        let mut is_end = tokens.peek().is_none();
        match (word, whole.as_bytes()) {
            (b"pard", _) => (stops, indents, label, places) = Default::default(),
            (b"li", _) => indents[0] = number.unwrap_or(0),
            (b"fi", _) => indents[1] = number.unwrap_or(0),
            (b"listtext" | b"pntext", _) => is_in_label = true,
            (b"jclisttab", _) => is_stop_of_label = true,
            (b"tx", _) if !std::mem::take(&mut is_stop_of_label) && stops.len() < MOST_STOPS => {
                stops.extend(number);
            }
            (b"par" | b"cell", _) | (_, b"\\\n" | b"\\\r") => is_end = true,
            (b"", tab) if tab == TAB.as_bytes() && is_in_label => is_in_label = false,
            (b"", tab) if tab == TAB.as_bytes() => {
                places.start.get_or_insert(whole.start());
                places.tabs.push(whole.start());
            }
            (b"" | b"u", text)
                if !is_in_label && !text.trim_ascii().is_empty() && text != br"\*" =>
            {
                places.start.get_or_insert(whole.start());
                let length = if text.starts_with(br"\") { 1 } else { text.len() };
                label += if places.tabs.is_empty() && word.is_empty() { length } else { 0 };
            }
            _ => {}
        }
        if is_end && places.start.is_some() {
            let (indent, label) =
                (indents[0].saturating_add(indents[1]), std::mem::take(&mut label));
            lines.push(Line { stops: stops.clone(), indent, tabs: places.tabs.len(), label });
            all_places.push(std::mem::take(&mut places));
        }
        is_in_label &= !is_end;
    }
    (lines, all_places)
}

//! The tabs of a Word 97-2003 file. No edit may add a character, so a tab that passes several columns
//! gets a stand-in of its own.

use super::{
    doc::start_of,
    doc_colours::{PARAGRAPH_PAGES, characters, formatted, properties_at, unused_bytes},
    tab_stops::{self, Line, MOST_STOPS},
};
use crate::documents::packed::binary::number;

/// The property that clears some stops, and sets others.
const CHANGES_STOPS: usize = 0xc60d;
/// Those of the indent of all lines and of the first, each in its newer form and its older.
const INDENTS: [[usize; 2]; 2] = [[0x845e, 0x840f], [0x8460, 0x8411]];

/// Overwrites the tabs in the stream `text`, and gives what stands for one, two and more of them.
/// `styles` has the paragraph properties of each style. None if the stand-ins run out.
pub(super) fn mark(
    text: &mut [u8],
    table: &[u8],
    styles: &[&[u8]],
    is_unsure: &mut bool,
) -> Option<Vec<char>> {
    let paragraphs = formatted(text, table, PARAGRAPH_PAGES)?;
    let (mut lines, mut tabs, mut label) = (Vec::new(), vec![Vec::new()], 0);
    for (place, character) in characters(text, table)?.take(text.len()) {
        let own_tabs = tabs.last_mut()?;
        match character {
            '\t' => own_tabs.push(place.start),
            '\r' | '\x07' if label > 0 || !own_tabs.is_empty() => {
                let own = properties_at(&paragraphs, place.start);
                let style = number::<2>(own, 0).and_then(|it| styles.get(it)).copied();
                let both =
                    [style.unwrap_or_default(), own].map(|it| it.get(2..).unwrap_or_default());
                let label = std::mem::take(&mut label);
                lines.push(Line { tabs: own_tabs.len(), label, ..line_with(both) });
                tabs.push(Vec::new());
            }
            _ => label += usize::from(character >= ' ' && own_tabs.is_empty()),
        }
    }
    let placed = tab_stops::place(&lines, is_unsure);
    // There is no character to stand for an indent.
    *is_unsure |= placed.iter().any(|it| it.lead > 0);
    let widest = placed.iter().flat_map(|it| &it.steps).copied().max().unwrap_or(1);
    let stand_ins = unused_bytes(text, table)?.get(..widest)?.to_vec();
    for (paragraph, tabs) in tabs.into_iter().enumerate() {
        for (index, place) in tabs.into_iter().enumerate() {
            let step = placed.get(paragraph).and_then(|it| it.steps.get(index)).unwrap_or(&1);
            text[place] = stand_ins[step - 1];
        }
    }
    Some(stand_ins.into_iter().map(char::from).collect())
}

/// The later properties overrule the earlier.
fn line_with(properties: [&[u8]; 2]) -> Line {
    let mut stops = Vec::new();
    properties.iter().for_each(|it| _ = change(&mut stops, it));
    let indent = |codes: [usize; 2]| {
        let value =
            |list: &&[u8]| position(list, codes.iter().find_map(|it| start_of(list, *it))? + 2);
        properties.iter().rev().find_map(value).unwrap_or(0)
    };
    Line { stops, indent: INDENTS.map(indent).iter().sum(), ..Line::default() }
}

fn position(properties: &[u8], start: usize) -> Option<i32> {
    Some((number::<2>(properties, start)? as i16).into())
}

fn change(stops: &mut Vec<i32>, properties: &[u8]) -> Option<()> {
    let list_at = |start: usize| {
        let position = |index| position(properties, start + 1 + 2 * index);
        (0..number::<1>(properties, start)?.min(MOST_STOPS))
            .map(position)
            .collect::<Option<Vec<_>>>()
    };
    let start = start_of(properties, CHANGES_STOPS)? + 3;
    let cleared = list_at(start)?;
    stops.retain(|it| !cleared.contains(it));
    stops.extend(list_at(start + 1 + 2 * cleared.len())?);
    Some(())
}

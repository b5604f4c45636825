//! The tabs of a Word 97-2003 file. No edit may add a character, so a tab that passes several columns
//! gets a stand-in of its own.

use super::{
    doc::start_of,
    doc_colours::{PARAGRAPH_PAGES, characters, formatted, properties_at, unused_bytes},
    tab_stops::{self, MOST_STOPS, Stops},
};
use crate::documents::packed::binary::number;

/// The property that clears some stops, and sets others.
const CHANGES_STOPS: usize = 0xc60d;

/// Overwrites the tabs in the stream `text`, and gives what stands for one, two and more of them.
/// `styles` has the paragraph properties of each style. None if the stand-ins run out.
pub(super) fn mark(text: &mut [u8], table: &[u8], styles: &[&[u8]]) -> Option<Vec<char>> {
    let paragraphs = formatted(text, table, PARAGRAPH_PAGES)?;
    let (mut stops, mut tabs) = (Vec::new(), vec![Vec::new()]);
    let mut is_blank = true;
    for (place, character) in characters(text, table)?.take(text.len()) {
        match character {
            '\t' => tabs.last_mut()?.push(place.start),
            '\r' | '\x07' if !is_blank || !tabs.last()?.is_empty() => {
                let own = properties_at(&paragraphs, place.start);
                let style = number::<2>(own, 0).and_then(|it| styles.get(it)).copied();
                let mut set = Stops::new();
                let has_tabs = !tabs.last()?.is_empty();
                for properties in style.into_iter().chain([own]).filter(|_| has_tabs) {
                    change(&mut set, properties.get(2..).unwrap_or_default());
                }
                stops.push(set);
                tabs.push(Vec::new());
                is_blank = true;
            }
            _ => is_blank &= character <= ' ',
        }
    }
    let steps = tab_stops::steps(&stops);
    let widest = steps.iter().flatten().copied().max().unwrap_or(1);
    let stand_ins = unused_bytes(text, table)?.get(..widest)?.to_vec();
    for (paragraph, tabs) in tabs.into_iter().enumerate() {
        for (index, place) in tabs.into_iter().enumerate() {
            let step = steps.get(paragraph).and_then(|it| it.get(index)).unwrap_or(&1);
            text[place] = stand_ins[step - 1];
        }
    }
    Some(stand_ins.into_iter().map(char::from).collect())
}

fn change(stops: &mut Stops, properties: &[u8]) -> Option<()> {
    let list_at = |start: usize| {
        let position = |index| Some(number::<2>(properties, start + 1 + 2 * index)? as i16 as i32);
        (0..number::<1>(properties, start)?.min(MOST_STOPS))
            .map(position)
            .collect::<Option<Stops>>()
    };
    let start = start_of(properties, CHANGES_STOPS)? + 3;
    let cleared = list_at(start)?;
    stops.retain(|it| !cleared.contains(it));
    stops.extend(list_at(start + 1 + 2 * cleared.len())?);
    Some(())
}

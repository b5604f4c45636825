//! The words that a shape of [MS-ODRAW] is made of, as a watermark in a DOC file is.

use std::collections::BTreeSet;

use super::{
    binary::{self, number},
    ppt::record::Record,
    shapes::SHAPE_RECORD,
};

const WORDS: usize = 0xc0;
/// The flag of a property whose value follows the list.
const IS_LONG: usize = 0x8000;

/// A line for each text. A watermark is in each of a section's headers.
pub(super) fn lines(stream: &[u8]) -> String {
    let starts =
        Vec::from_iter(memchr::memmem::find_iter(stream, SHAPE_RECORD).chain([stream.len()]));
    let texts = starts.windows(2).filter_map(|it| words(Record::at(&stream[it[0]..it[1]], 14)?));
    BTreeSet::from_iter(texts).into_iter().map(|it| format!("[WordArt: {it}]\n")).collect()
}

fn words(properties: Record<'_>) -> Option<String> {
    let (entries, mut values) = properties.body.split_at_checked(6 * properties.instance)?;
    for entry in entries.chunks(6) {
        let id = number::<2>(entry, 0)?;
        if id & IS_LONG != 0 {
            let (value, rest) = values.split_at_checked(number::<4>(entry, 2)?)?;
            if id & 0x3fff == WORDS {
                let text = String::from_utf16_lossy(&binary::units(value, true)).replace('\0', " ");
                let words = Vec::from_iter(text.split_whitespace());
                return (!words.is_empty()).then(|| words.join(" "));
            }
            values = rest;
        }
    }
    None
}

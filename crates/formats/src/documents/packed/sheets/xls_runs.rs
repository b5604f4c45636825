//! The struck, raised and lowered parts of the texts that an Excel 97-2003 file's cells share.

use std::collections::{HashSet, VecDeque};

use super::{Styled, xls::is_struck};
use crate::documents::{
    notation,
    packed::binary::{number, units},
};

const STRUCK_FONT: &[u8] = &[0, 0, 8, 0];

/// A text is looked up without its spaces, which anydoc may have changed.
pub(super) fn key(text: &str) -> String {
    text.split_whitespace().collect()
}

/// `pieces` are the records of the list. With the texts goes whether one of them is also there with
/// other looks, and so is left as it is.
pub(super) fn styled(pieces: VecDeque<&[u8]>, fonts: &[&[u8]]) -> (Styled, bool) {
    let (mut styled, mut others) = (Styled::new(), HashSet::new());
    if !fonts.iter().any(|font| marked("x", font) != "x") {
        return (styled, false);
    }
    let mut list = List(pieces);
    list.bytes(8);
    while let Some((text, runs)) = list.next_text() {
        let plain = String::from_utf16_lossy(&text);
        // Up to its first run, a text has the font of its cell, whose format then strikes all of it.
        if !runs.is_empty() && fonts.iter().any(|font| is_struck(font)) {
            let struck = format!("{0}{plain}{0}", notation::STRUCK);
            styled.insert(key(&struck), with_runs(&text, &runs, STRUCK_FONT, fonts));
        }
        let shown = with_runs(&text, &runs, &[], fonts);
        if shown == plain || styled.insert(key(&plain), shown.clone()).is_some_and(|it| it != shown)
        {
            others.insert(key(&plain));
        }
    }
    let count = styled.len();
    styled.retain(|plain, _| !others.contains(plain));
    let is_ambiguous = styled.len() < count;
    (styled, is_ambiguous)
}

fn with_runs<'a>(text: &[u16], runs: &[u8], mut font: &'a [u8], fonts: &[&'a [u8]]) -> String {
    let (mut shown, mut start) = (String::new(), 0);
    let runs = runs.chunks(4).filter_map(|it| number::<2>(it, 0).zip(number::<2>(it, 2)));
    for (end, next) in runs.chain([(text.len(), 0)]) {
        let end = end.clamp(start, text.len());
        if end > start {
            shown += &marked(&String::from_utf16_lossy(&text[start..end]), font);
        }
        // There is no font 4.
        (start, font) = (end, fonts.get(next - usize::from(next > 4)).copied().unwrap_or_default());
    }
    notation::with_subscripts(shown)
}

fn marked(text: &str, font: &[u8]) -> String {
    match number::<2>(font, 8) {
        _ if is_struck(font) => notation::struck(text),
        Some(1) => notation::raised(text),
        Some(2) => notation::lowered(text),
        _ => text.to_owned(),
    }
}

/// What is left of the records.
struct List<'a>(VecDeque<&'a [u8]>);

impl List<'_> {
    fn bytes(&mut self, count: usize) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        while bytes.len() < count {
            self.0.pop_front_if(|piece| piece.is_empty());
            let piece = self.0.front_mut()?;
            bytes.extend(piece.split_off(..piece.len().min(count - bytes.len()))?);
        }
        Some(bytes)
    }

    /// Its units, and where each run starts and which font it has.
    fn next_text(&mut self) -> Option<(Vec<u16>, Vec<u8>)> {
        let head = self.bytes(3)?;
        let (length, mut flags) = (number::<2>(&head, 0)?, head[2]);
        let runs = if flags & 8 == 0 { 0 } else { number::<2>(&self.bytes(2)?, 0)? };
        let phonetic = if flags & 4 == 0 { 0 } else { number::<4>(&self.bytes(4)?, 0)? };
        let mut text = Vec::new();
        loop {
            let width = 1 + usize::from(flags & 1);
            let count = (length - text.len()).min(self.0.front()?.len() / width);
            text.extend(units(&self.bytes(count * width)?, width == 2));
            if text.len() == length {
                break;
            }
            // A text that goes on in the next record says again how wide its units are.
            self.0.pop_front();
            flags = self.bytes(1)?[0];
        }
        let runs = self.bytes(4 * runs)?;
        self.bytes(phonetic)?;
        Some((text, runs))
    }
}

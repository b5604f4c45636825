//! Where in a part each row of a reply starts.

use std::{cmp::Reverse, collections::HashSet, ops::Range};

use serde_json::Value;
use taskloom_protocol::text::plain;

use super::{passages::is_unspaced, support::squeezed};

/// Rows may begin alike, so this many places are compared by the row's values.
const CANDIDATES: usize = 6;
/// A row starts with its line if its first words are no further into that.
const LONGEST_INDENT: usize = 40;

pub(super) struct RowFinder<'t> {
    text: &'t str,
    range: Range<usize>,
    /// The part's letters and digits, and for each of their bytes its position in the text.
    letters: String,
    positions: Vec<usize>,
    /// In `letters`, the end of the last row's first words.
    cursor: usize,
    taken: HashSet<usize>,
}

impl<'t> RowFinder<'t> {
    pub(super) fn new(text: &'t str, range: Range<usize>) -> Self {
        let (mut letters, mut positions) = (String::new(), Vec::new());
        for (offset, character) in text[range.clone()].char_indices() {
            letters += &squeezed(character.encode_utf8(&mut [0; 4]));
            positions.resize(letters.len(), range.start + offset);
        }
        Self { text, range, letters, positions, cursor: 0, taken: HashSet::new() }
    }

    pub(super) fn has(&self, words: &str) -> bool {
        self.places(&squeezed(words)).next().is_some()
    }

    /// The start of the `row` that begins with `words`, which no later row is then given.
    pub(super) fn take(&mut self, words: &str, row: &Value) -> Option<usize> {
        let wanted = squeezed(words);
        let free =
            self.places(&wanted).filter(|&place| !self.taken.contains(&self.start_at(place)));
        let (later, earlier): (Vec<_>, Vec<_>) = free.partition(|&place| place >= self.cursor);
        let values = row.as_object().into_iter().flatten().map(|(_, it)| squeezed(&plain(it)));
        let values = Vec::from_iter(values);
        let misfit = |&place: &usize| {
            let rest = &self.text[self.start_at(place)..self.range.end];
            let line = squeezed(rest.lines().next().unwrap_or_default());
            Reverse(values.iter().filter(|value| line.contains(*value)).count())
        };
        let place = later.into_iter().chain(earlier).take(CANDIDATES).min_by_key(misfit)?;
        let start = self.start_at(place);
        self.cursor = place + wanted.len();
        self.taken.insert(start);
        Some(start)
    }

    fn places(&self, wanted: &str) -> impl Iterator<Item = usize> {
        let is_word_start = |&place: &usize| {
            let before = self.text[..self.positions[place]].chars().next_back();
            before.is_none_or(|it| !it.is_alphanumeric() || is_unspaced(it))
        };
        let places = self.letters.match_indices(wanted).filter(|(_, found)| !found.is_empty());
        places.map(|(place, _)| place).filter(is_word_start)
    }

    fn start_at(&self, place: usize) -> usize {
        let position = self.positions[place];
        let before = &self.text[self.range.start..position];
        let indent = before.rfind('\n').map_or(before.len(), |end| before.len() - end - 1);
        // In prose, several rows may share a line.
        let is_prose =
            indent > LONGEST_INDENT || before[before.len() - indent..].contains([';', '。']);
        if is_prose { position } else { position - indent }
    }
}

//! The document's own words around a value, for a model that can find a value and cannot copy a
//! sentence.

use std::collections::HashSet;

use taskloom_protocol::{Column, ColumnType};

use super::{passages::telling_stems, support::squeezed};

/// How many words on each side of the value show what it is about.
const NEAR: usize = 25;
/// How many are quoted on each side. Fewer are tried if a page's end is among them.
const QUOTED: [usize; 3] = [8, 3, 0];

/// What a model gave for a cell.
pub(super) struct Claim<'a> {
    pub column: &'a Column,
    pub value: &'a str,
    pub quote: &'a str,
}

impl Claim<'_> {
    /// The words of `shown` that are `sound` as its quote, where the value stands among the most
    /// words of the column and of the model's own quote. That it stands somewhere is not enough.
    pub(super) fn requoted(&self, shown: &str, is_sound: impl Fn(&str) -> bool) -> Option<String> {
        let Self { column, value, quote } = self;
        let words = Vec::from_iter(shown.split_whitespace());
        let keys = Vec::from_iter(words.iter().map(|word| squeezed(word)));
        let wanted = Vec::from_iter(value.split_whitespace().map(squeezed));
        let cues = telling_stems(&format!("{} {} {quote}", column.name, column.look_for));
        let cues: HashSet<_> = &cues - &telling_stems(value);
        let is_value = |&start: &usize| match column.kind {
            ColumnType::Number => words[start].contains(char::is_numeric) && is_sound(words[start]),
            _ => keys[start..].starts_with(&wanted),
        };
        let around = |start: usize, reach: usize| {
            words[start.saturating_sub(reach)..words.len().min(start + wanted.len() + reach)]
                .join(" ")
        };
        let fit = |start: usize| telling_stems(&around(start, NEAR)).intersection(&cues).count();
        let places = (0..words.len()).filter(is_value).map(|start| (fit(start), start));
        let (_, best) = places.filter(|(fit, _)| *fit > 0).rev().max_by_key(|(fit, _)| *fit)?;
        QUOTED.into_iter().map(|reach| around(best, reach)).find(|words| is_sound(words))
    }
}

//! The document's own words around a value, for a model that can find a value and cannot copy a
//! sentence.

use std::collections::HashSet;

use taskloom_protocol::{Column, ColumnType};

use super::{passages::telling_stems, support::squeezed};

/// How many words on each side of the value show what it is about.
const NEAR: usize = 16;
/// How many are quoted on each side. Fewer are tried if a page's end is among them.
const QUOTED: [usize; 3] = [8, 3, 0];

/// How many words before the value say what it is.
const LEAD: usize = 3;

/// What a model gave for a cell.
pub(super) struct Claim<'a> {
    pub column: &'a Column,
    pub value: &'a str,
    pub quote: &'a str,
}

impl Claim<'_> {
    /// The words of `shown` that are `sound` as its quote. That the value stands somewhere is not
    /// enough: most of what the model quoted must stand there too.
    pub(super) fn requoted(&self, shown: &str, is_sound: impl Fn(&str) -> bool) -> Option<String> {
        let Self { column, value, quote } = self;
        let words = Vec::from_iter(shown.split_whitespace());
        let keys = Vec::from_iter(words.iter().map(|word| squeezed(word)));
        let wanted = Vec::from_iter(value.split_whitespace().map(squeezed));
        if self.is_refuted_by(&keys, &wanted) {
            return None;
        }
        let is_value = |&start: &usize| match column.kind {
            ColumnType::Number => words[start].contains(char::is_numeric) && is_sound(words[start]),
            _ => keys[start..].starts_with(&wanted),
        };
        let around = |start: usize, reach: usize| {
            let end = words.len().min(start + wanted.len() + reach);
            words[start.saturating_sub(reach)..end].join(" ")
        };
        let quoted: HashSet<_> = &telling_stems(quote) - &telling_stems(value);
        let sought = telling_stems(&format!("{} {}", column.name, column.look_for));
        let fit = |start: usize| {
            let near = telling_stems(&around(start, NEAR));
            let has_most = quoted.intersection(&near).count() * 3 >= quoted.len() * 2;
            has_most.then(|| (sought.intersection(&near).count(), start))
        };
        let places = (0..words.len()).filter(is_value).filter_map(fit);
        let (_, best) = places.rev().max_by_key(|(fit, _)| *fit)?;
        QUOTED.into_iter().map(|reach| around(best, reach)).find(|words| is_sound(words))
    }

    /// Whether the words that lead up to the value in the quote lead only to something else in the text.
    fn is_refuted_by(&self, text: &[String], value: &[String]) -> bool {
        let quote = Vec::from_iter(self.quote.split_whitespace().map(squeezed));
        let start = (LEAD..quote.len()).find(|&start| quote[start..].starts_with(value));
        let Some(lead) = start.map(|start| &quote[start - LEAD..start]) else { return false };
        let ends = (LEAD..text.len()).filter(|&end| text[end - LEAD..end] == *lead);
        let has_value =
            |end: usize| (end..text.len()).take(LEAD + 1).any(|it| text[it..].starts_with(value));
        let follows = Vec::from_iter(ends.map(has_value));
        !follows.is_empty() && !follows.contains(&true)
    }
}

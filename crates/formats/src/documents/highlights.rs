//! The words that a marker or their own colour sets apart.

use std::{collections::HashMap, ops::Range};

use super::colour::{self, Hue};

/// A longer passage is found by its own words.
const LONGEST_AMBIGUOUS: usize = 3;
const WORDS_BEFORE: usize = 8;

/// Takes in a text piece by piece. What is hidden or struck out must be left out.
#[derive(Default)]
pub(super) struct Highlights {
    text: String,
    stretches: Vec<(&'static str, Range<usize>)>,
}

impl Highlights {
    pub fn push(&mut self, words: &str, mark: Hue) {
        let start = self.text.len();
        self.text += words;
        let Some(mark) = mark.filter(|it| !colour::is_neutral(it)) else { return };
        match self.stretches.last_mut() {
            Some((last, range)) if *last == mark && range.end == start => {
                range.end = self.text.len();
            }
            _ => self.stretches.push((mark, start..self.text.len())),
        }
    }

    /// Comes before the end of a line that is a heading. A colour that all its letters have adorns.
    #[cfg(feature = "documents")]
    pub fn end_heading(&mut self) {
        let text = &self.text;
        self.stretches.pop_if(|(mark, range)| {
            colour::is_of_letters(mark)
                && text[range.end..].chars().all(|it| it == ' ')
                && text[..range.start].chars().rfind(|it| *it != ' ').is_none_or(|it| it == '\n')
        });
    }

    pub fn end_line(&mut self) {
        self.text.push('\n');
    }

    /// A line for each marked stretch. One such as "Yes", which the text has elsewhere too, comes
    /// with the words before it.
    pub fn lines(&self) -> String {
        let mut counts = HashMap::<_, usize>::new();
        for word in bare_words(if self.stretches.is_empty() { "" } else { &self.text }) {
            *counts.entry(word).or_default() += 1;
        }
        let line = |(mark, range): &(&str, Range<usize>)| {
            let marked = &self.text[range.clone()];
            let words = Vec::from_iter(marked.split_whitespace());
            let is_ambiguous = words.len() <= LONGEST_AMBIGUOUS
                && bare_words(marked).all(|word| counts.get(word) != Some(&1));
            let start = self.text.floor_char_boundary(range.start.saturating_sub(200));
            let before = Vec::from_iter(self.text[start..range.start].split_whitespace());
            let place = match before.rchunks(WORDS_BEFORE).next().filter(|_| is_ambiguous) {
                Some(before) => format!(" after \"{}\"", before.join(" ")),
                None => String::new(),
            };
            let is_bullet = !marked.contains(char::is_alphanumeric) && colour::adorns(mark, marked);
            (!words.is_empty() && !is_bullet)
                .then(|| format!("[{}: {}]{place}\n", colour::label(mark), words.join(" ")))
        };
        self.stretches.iter().filter_map(line).collect()
    }
}

fn bare_words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|it: char| !it.is_alphanumeric()).filter(|it| !it.is_empty())
}

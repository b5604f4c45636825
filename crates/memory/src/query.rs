//! What a text asks for. It is only ever words: nothing in it is syntax.

use std::collections::HashSet;

use crate::{dates::Period, words};

/// A longer text is searched for by its start.
const MAX_BYTES: usize = 16 << 10;

pub(crate) struct Query {
    /// Distinct, in order of first use.
    pub terms: Vec<String>,
    pub period: Option<Period>,
    pub asks_when: bool,
    /// Nobody asked for the result, so give only what is clearly relevant.
    pub strict: bool,
}

impl Query {
    /// A search that somebody asked for. One of stop words alone looks for those.
    pub fn search(text: &str) -> Self {
        Self::new(text, false)
    }

    /// A search for what bears on `text`.
    pub fn recall(text: &str) -> Self {
        Self::new(text, true)
    }

    fn new(text: &str, strict: bool) -> Self {
        let text = &text[..text.floor_char_boundary(MAX_BYTES)];
        let words = words::words(text);
        let keep_minor = !strict && words.iter().all(|word| word.minor);
        let mut seen = HashSet::new();
        let terms = words
            .iter()
            .filter(|word| (keep_minor || !word.minor) && seen.insert(&word.term))
            .map(|word| word.term.clone())
            .collect();
        let folded = words::fold(text);
        let tokens: Vec<&str> = words::tokens(&folded).collect();
        let asks_when = matches!(tokens[..], ["when", ..] | ["how", "long", ..]);
        Self { terms, period: Period::named_in(&folded), asks_when, strict }
    }
}

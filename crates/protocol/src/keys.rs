//! Tells a key that could be secret from a dummy. Local servers take any key, so people give them
//! ordinary words, and redacting those would garble every file that has the word.

use std::{
    cmp::Reverse,
    sync::{Arc, PoisonError, RwLock},
};

const SHORTEST_SECRET: usize = 8;
/// One word of up to this many letters is taken for an ordinary one.
const LONGEST_WORD: usize = 12;
/// What the dummies in servers' manuals and in people's configs are made of.
const DUMMY_WORDS: &str = "a abc ai anthropic any anything api ant blank change changeme cpp \
    default demo dev does doesnt dont dummy empty example fake goes here ignore ignored is it jan \
    key kobold koboldcpp litellm llama llamacpp llm lm lmstudio local localai localhost matter me \
    mock model my necessary need needed no non none not nothing null ollama open openai optional \
    placeholder random real replace required sample server sglang sk some string studio test \
    testing this token unused use used value vllm whatever your 123 1234 12345 123456 abc123";

/// The keys that `text` holds. A dummy key such as `placeholder` is none.
pub fn found_in<'k>(keys: &'k [String], text: &str) -> Vec<&'k str> {
    let keys = keys.iter().map(String::as_str);
    keys.filter(|key| text.contains(key) && could_be_secret(key)).collect()
}

/// `text` with a mark in place of each key.
pub fn redact(keys: &[String], text: String) -> String {
    let mut found = found_in(keys, &text);
    // Longest first, or a key inside another would leave the other's ends showing.
    found.sort_by_key(|key| std::cmp::Reverse(key.len()));
    found.into_iter().fold(text, |text, key| text.replace(key, "[redacted]"))
}

/// Keys that turn up while the process runs, such as a refreshed token. Its clones are one list.
#[derive(Clone, Default)]
pub struct LaterSecrets(Arc<RwLock<Vec<String>>>);

impl LaterSecrets {
    /// Has these redacted from now on.
    pub fn add(&self, keys: Vec<String>) {
        let mut known = self.0.write().unwrap_or_else(PoisonError::into_inner);
        known.retain(|key| !keys.contains(key));
        known.extend(keys);
        known.sort_by_key(|key| Reverse(key.len()));
    }

    /// Longest first, since one may hold another.
    pub fn all(&self) -> Vec<String> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// A server's or a program's message without them, even those that look like a word.
    pub fn redact(&self, message: &str) -> String {
        // Local servers take any key, and blanking out an "x" would only garble the message.
        let keys = self.all().into_iter().filter(|key| key.len() > 3);
        keys.fold(message.to_owned(), |text, key| text.replace(&key, "[redacted]"))
    }
}

fn could_be_secret(key: &str) -> bool {
    let mut parts = key.split(['-', '_', '.', ' ', '<', '>', '/']);
    key.len() >= SHORTEST_SECRET && !is_one_word(key) && !parts.all(is_filler)
}

/// Whether `key` is written like a word, and could be said aloud.
fn is_one_word(key: &str) -> bool {
    const MOST_CONSONANTS_IN_A_ROW: usize = 4;
    let is_in_one_case = key.bytes().skip(1).all(|letter| letter.is_ascii_lowercase())
        || key.bytes().all(|letter| letter.is_ascii_uppercase());
    let mut consonants = key.split(|letter| "aeiouyAEIOUY".contains(letter));
    key.len() <= LONGEST_WORD
        && !key.to_ascii_lowercase().contains("secret")
        && key.starts_with(|letter: char| letter.is_ascii_alphabetic())
        && is_in_one_case
        && consonants.all(|run| run.len() <= MOST_CONSONANTS_IN_A_ROW)
}

/// Whether `part` is a dummy word, or one character repeated, as in `sk-xxxxxxxx`.
fn is_filler(part: &str) -> bool {
    part.bytes().all(|byte| part.as_bytes()[0] == byte)
        || DUMMY_WORDS.split_whitespace().any(|word| word.eq_ignore_ascii_case(part))
}

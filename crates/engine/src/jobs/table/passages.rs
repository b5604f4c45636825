//! The passages of a long document that most likely state a column's value, by BM25.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    ops::Range,
};

use rust_stemmers::{Algorithm, Stemmer};
use taskloom_protocol::{Column, text::estimate_tokens};

use super::{document::Document, line_items};

/// A passage ends at the first sentence's end after this many bytes, or else at twice as many.
const PASSAGE_BYTES: usize = 500;
/// Titles, parties and dates stand at the start.
const OPENING_BYTES: usize = 1200;
/// Totals and signatures stand at the end, or after the line items.
const CLOSING_BYTES: usize = 600;
/// What one column gets of the text: this share, within these numbers of tokens.
const SHARE: f64 = 0.12;
const TOKENS: (u64, u64) = (350, 3000);
/// BM25's usual saturation and length penalty.
const K1: f64 = 1.2;
const B: f64 = 0.75;
/// Words that a description has for its grammar.
const STOP_WORDS: &str = "a an and any are as at be by do does for from has have how if in is it its \
                          of on or that the there this to was what when which who whose will with";

pub(super) struct Passages {
    ranges: Vec<Range<usize>>,
    tokens: Vec<u64>,
    are_line_items: Vec<bool>,
    /// For each word's stem, the passages and the positions in them at which it stands.
    places: HashMap<String, Vec<(usize, usize)>>,
    lengths: Vec<usize>,
    /// For each column, quotes that state it in other documents.
    pub examples: BTreeMap<String, Vec<String>>,
}

impl Passages {
    pub(super) fn of(document: &Document) -> Self {
        let text = &document.text;
        let stretches = document.pages().flat_map(|page| stretches(document, page));
        let (ranges, are_line_items): (Vec<_>, Vec<_>) = stretches
            .flat_map(|(range, are_items)| split(text, range).map(move |it| (it, are_items)))
            .unzip();
        let stemmer = Stemmer::create(Algorithm::English);
        let mut by_word = HashMap::<String, Vec<_>>::new();
        let mut lengths = vec![0; ranges.len()];
        for (passage, range) in ranges.iter().enumerate() {
            for word in words(&text[range.clone()]) {
                by_word.entry(word).or_default().push((passage, lengths[passage]));
                lengths[passage] += 1;
            }
        }
        let mut places = HashMap::<String, Vec<_>>::new();
        for (word, found) in by_word {
            places.entry(stemmer.stem(&word).into_owned()).or_default().extend(found);
        }
        places.values_mut().for_each(|found| found.sort_unstable());
        let tokens = ranges.iter().map(|range| estimate_tokens(&text[range.clone()])).collect();
        Self { ranges, tokens, are_line_items, places, lengths, examples: BTreeMap::new() }
    }

    /// The opening, the closing and each column's best passages, in the document's order and within `room` tokens.
    pub(super) fn best_for(&self, columns: &[&Column], room: u64) -> Vec<Range<usize>> {
        let opening = self.ranges.iter().take_while(|range| range.start < OPENING_BYTES).count();
        let mut chosen = BTreeSet::from_iter((0..opening).chain(self.closing()));
        let spare = room.saturating_sub(chosen.iter().map(|&it| self.tokens[it]).sum());
        let share = (self.tokens.iter().sum::<u64>() as f64 * SHARE) as u64;
        for column in columns {
            let mut left = share.clamp(TOKENS.0, TOKENS.1).min(spare / columns.len() as u64);
            for passage in self.ranked(column).into_iter().filter(|&passage| passage >= opening) {
                let Some(rest) = left.checked_sub(self.tokens[passage]) else { break };
                left = rest;
                chosen.insert(passage);
            }
            // A list has a value wherever its words stand.
            if column.list {
                chosen.extend(self.counts(&stems(&column.look_for)).into_keys());
            }
        }
        chosen.into_iter().map(|passage| self.ranges[passage].clone()).collect()
    }

    fn closing(&self) -> impl Iterator<Item = usize> {
        let end = self.ranges.last().map_or(0, |range| range.end);
        let last_items = self.are_line_items.iter().rposition(|&it| it);
        let items_end = last_items.map(|passage| self.ranges[passage].end);
        (0..self.ranges.len()).filter(move |&passage| {
            let range = &self.ranges[passage];
            let follows_items = |at: usize| (at..at + CLOSING_BYTES).contains(&range.start);
            !self.are_line_items[passage] && end - range.end < CLOSING_BYTES / 2
                || items_end.is_some_and(follows_items)
        })
    }

    /// Where the column's `look_for` stands, word for word.
    pub(super) fn mentions(&self, column: &Column) -> impl Iterator<Item = &Range<usize>> {
        self.counts(&stems(&column.look_for)).into_keys().map(|passage| &self.ranges[passage])
    }

    /// The passages that have any of the column's words, the best first.
    fn ranked(&self, column: &Column) -> Vec<usize> {
        let options = column.options.join(" ");
        let sources = [
            (&column.look_for, 2.0),
            (&column.name, 2.0),
            (&column.description, 1.0),
            (&options, 1.0),
        ];
        let mut weights = BTreeMap::<_, f64>::new();
        for (term, weight) in sources.into_iter().flat_map(|(text, weight)| terms(text, weight)) {
            let known = weights.entry(term).or_default();
            *known = known.max(weight);
        }
        // A word that all the examples have counts as one of `look_for`, and a name in one of them little.
        let examples = self.examples.get(&column.name).map_or(&[][..], Vec::as_slice);
        let share = 2.0 / examples.len().max(2) as f64;
        for (term, weight) in examples.iter().flat_map(|quote| terms(quote, share)) {
            *weights.entry(term).or_default() += weight;
        }
        let total = self.ranges.len() as f64;
        let usual_length = self.lengths.iter().sum::<usize>() as f64 / total;
        let mut scores = vec![0.0; self.ranges.len()];
        for (term, weight) in weights {
            let counts = self.counts(&term);
            let rarity = ((total + 1.0) / (counts.len() as f64 + 0.5)).ln();
            for (passage, count) in counts {
                let damping = K1 * (1.0 - B + B * self.lengths[passage] as f64 / usual_length);
                scores[passage] += weight * rarity * count * (K1 + 1.0) / (count + damping);
            }
        }
        let named = [&column.name, &column.look_for].map(|words| self.counts(&stems(words)));
        let may_state_it = |passage: usize| {
            !self.are_line_items[passage]
                || column.list
                || named.iter().any(|it| it.contains_key(&passage))
        };
        let mut ranked =
            Vec::from_iter((0..scores.len()).filter(|&it| scores[it] > 0.0 && may_state_it(it)));
        ranked.sort_by(|&one, &other| scores[other].total_cmp(&scores[one]));
        ranked
    }

    /// How often each passage has these stems in a row.
    fn counts(&self, phrase: &[String]) -> HashMap<usize, f64> {
        let places = |stem: &String| self.places.get(stem).map_or(&[][..], Vec::as_slice);
        let mut counts = HashMap::new();
        for &(passage, position) in phrase.first().map(places).unwrap_or_default() {
            let follows = |(offset, stem): (usize, &String)| {
                places(stem).binary_search(&(passage, position + offset)).is_ok()
            };
            if phrase.iter().enumerate().skip(1).all(follows) {
                *counts.entry(passage).or_default() += 1.0;
            }
        }
        counts
    }
}

/// The words of `text` and each two in a row, which say more than the same two apart.
fn terms(text: &str, weight: f64) -> BTreeMap<Vec<String>, f64> {
    let stems = stems(text);
    let terms = stems
        .windows(1)
        .chain(stems.windows(2))
        .filter(|it| !it.iter().all(|stem| is_stop_word(stem)));
    terms.map(|term| (term.to_vec(), weight / term.len() as f64)).collect()
}

fn is_stop_word(stem: &str) -> bool {
    STOP_WORDS.split(' ').any(|word| word == stem)
}

/// The stems of the words of `text` that say what it is about.
pub(crate) fn telling_stems(text: &str) -> HashSet<String> {
    stems(text).into_iter().filter(|stem| !is_stop_word(stem)).collect()
}

/// `page` in stretches, and whether each is line items. The opening has none.
fn stretches(document: &Document, page: Range<usize>) -> Vec<(Range<usize>, bool)> {
    let mut lines = document.lines_in(page.clone());
    let body = lines.find(|line| line.start >= OPENING_BYTES).map_or(page.end, |line| line.start);
    let (mut stretches, mut start) = (Vec::new(), page.start);
    for run in line_items::runs(document, body..page.end) {
        stretches.push((start..run.start, false));
        start = run.end;
        stretches.push((run, true));
    }
    stretches.push((start..page.end, false));
    stretches
}

fn split(text: &str, page: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let mut start = page.start;
    std::iter::from_fn(move || {
        let rest = text.get(start..page.end).filter(|rest| !rest.is_empty())?;
        let [least, most] = [1, 2].map(|times| rest.floor_char_boundary(times * PASSAGE_BYTES));
        let end_after = |mark: &&str| Some(least + rest[least..most].find(mark)? + mark.len());
        let ends = [".\n", "。", ". ", "\n", " "].iter().find_map(end_after);
        let length = ends.filter(|_| rest.len() > PASSAGE_BYTES * 3 / 2).unwrap_or(most);
        start += length;
        Some(start - length..start)
    })
}

/// In lower case. In a script without spaces, each character is one.
pub(super) fn words(text: &str) -> impl Iterator<Item = String> {
    let runs = text.split(|c: char| !c.is_alphanumeric());
    let words = runs.flat_map(|run| run.split_inclusive(is_unspaced));
    words.map(str::to_lowercase)
}

pub(super) fn is_unspaced(character: char) -> bool {
    matches!(character, '\u{e00}'..='\u{eff}' | '\u{2e80}'..='\u{9fff}')
}

fn stems(text: &str) -> Vec<String> {
    let stemmer = Stemmer::create(Algorithm::English);
    words(text).map(|word| stemmer.stem(&word).into_owned()).collect()
}

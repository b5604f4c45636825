//! Whether a quote occurs in what a task was shown, and where. Both are normalized to the characters
//! that carry their meaning, so that one substring search decides, in linear time.

mod margins;
mod places;

use std::sync::LazyLock;

use regex::Regex;
use taskloom_protocol::Passage;
use unicode_normalization::UnicodeNormalization;

pub use self::places::{Place, PlaceIndex, Sought};

/// Stands between two texts. No normalized quote has it, so none can run from one into the next.
const BARRIER: char = '\0';

/// What is in a document's text without being its words: those that are struck out, and the marks
/// of notes, comments, links, numbered lines and merged cells.
static NOT_WORDS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"~~[^~\n]+~~|\[\^\d+\]|\[(?:Comment|link|line) \d+\]|\[merged (?:left|above)\]")
        .expect("the pattern is valid")
});

/// Where a quote was found.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct QuoteSource {
    /// The file, if the text came from one.
    pub file: Option<String>,
    /// The page on which the quote starts, if the text has pages.
    pub page: Option<usize>,
}

/// The texts that a task was shown.
///
/// A quote may differ from its source in spacing, line breaks, letter case, ligatures, the style of
/// quotation marks and dashes, hyphens before letters, the length of a blank to fill in, and its
/// closing punctuation. It may pass over a page's margins. It may not cut a number short, nor have
/// words that are struck out.
#[derive(Clone, Debug, Default)]
pub struct QuoteIndex {
    normalized: NormalizedText,
    /// Each source with the position in `normalized` at which it starts, in order.
    sources: Vec<(usize, QuoteSource)>,
}

impl QuoteIndex {
    /// Adds the `passages` of `text`. If there are none, all of it is added, as from no file.
    pub fn add(&mut self, text: &str, passages: &[Passage]) {
        if passages.is_empty() {
            self.push(QuoteSource::default(), text, false);
        }
        let source = |it: &Passage| QuoteSource { file: Some(it.file.clone()), page: it.page };
        let words = |passage: &Passage| text.get(passage.range.clone()).unwrap_or_default();
        for (index, passage) in passages.iter().enumerate() {
            self.push(source(passage), words(passage), passage.continues && index > 0);
        }
        let is_next_page = |a: &Passage, b: &Passage| b.continues && a.page != b.page;
        for pages in passages.chunk_by(is_next_page).filter(|pages| pages.len() > 1) {
            let bodies = margins::without_margins(&Vec::from_iter(pages.iter().map(words)));
            for (index, (page, body)) in pages.iter().zip(bodies).enumerate() {
                self.push(source(page), body, index > 0);
            }
        }
    }

    /// The first place that has `quote`, preferring a file to a text that repeats it. None if
    /// there is no such place, or if the quote has no letter or digit.
    pub fn find(&self, quote: &str) -> Option<&QuoteSource> {
        let mut wanted = NormalizedText::default();
        wanted.push_str(quote);
        let wanted =
            wanted.text.trim_matches('\'').trim_end_matches(['-', '.', ',', ';', ':', '\'']);
        if !wanted.contains(char::is_alphanumeric) {
            return None;
        }
        let starts = self.normalized.text.match_indices(wanted).map(|(start, _)| start);
        let keeps_the_meaning = |&start: &usize| {
            [start, start + wanted.len()].iter().all(|&edge| {
                !self.normalized.is_inside_number(edge) && !self.normalized.is_inside_word(edge)
            }) && !self.normalized.follows_negation(start)
        };
        let mut sources = starts.filter(keeps_the_meaning).map(|start| self.source_at(start));
        let first = sources.next()?;
        [first].into_iter().chain(sources).find(|source| source.file.is_some()).or(Some(first))
    }

    fn push(&mut self, source: QuoteSource, words: &str, continues: bool) {
        if !continues {
            self.normalized.text.push(BARRIER);
        }
        // A hyphen that ends the last passage goes if the word continues in this one.
        let start = self.normalized.text.trim_end_matches('-').len();
        self.sources.push((start, source));
        self.normalized.push_str(words);
    }

    fn source_at(&self, position: usize) -> &QuoteSource {
        &self.sources[self.sources.partition_point(|(start, _)| *start <= position) - 1].1
    }
}

/// Text without what a faithful quote may change.
#[derive(Clone, Debug, Default)]
struct NormalizedText {
    text: String,
    /// The positions at which spacing stood, in order.
    gaps: Vec<usize>,
    /// Those at which a hyphen stood before a letter.
    hyphens: Vec<usize>,
}

impl NormalizedText {
    /// Appends `text` and a line break.
    fn push_str(&mut self, text: &str) {
        // Written out, a raised digit would lengthen the number before it.
        static EXPONENT: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"([0-9])([⁰¹²³⁴-⁹⁻])").expect("the pattern is valid"));
        let text = NOT_WORDS.replace_all(text, " ");
        let text = EXPONENT.replace_all(&text, "$1^$2");
        let characters = text.chars().map(plain_punctuation).nfkd().flat_map(char::to_lowercase);
        for character in characters.chain(['\n']).map(plain_punctuation) {
            match character {
                _ if is_spacing(character) => self.note_gap(),
                // Several of these stand for one long dash, double quotation mark or blank.
                '-' | '\'' | '_' if self.text.ends_with(character) => {}
                _ => {
                    // It may only have broken a word at the end of a line. Before a digit it counts.
                    if character.is_alphabetic() && self.text.ends_with('-') {
                        self.text.pop();
                        self.gaps.pop_if(|gap| *gap > self.text.len());
                        self.hyphens.push(self.text.len());
                    }
                    self.text.push(character);
                }
            }
        }
    }

    fn note_gap(&mut self) {
        if self.gaps.last() != Some(&self.text.len()) {
            self.gaps.push(self.text.len());
        }
    }

    /// Whether `position` is between two letters of a word. Scripts without letter case mostly have no
    /// spaces either.
    fn is_inside_word(&self, position: usize) -> bool {
        let (before, after) = self.text.split_at(position);
        [before.chars().next_back(), after.chars().next()]
            .iter()
            .all(|it| it.is_some_and(char::is_lowercase))
            && [&self.gaps, &self.hyphens].iter().all(|it| it.binary_search(&position).is_err())
    }

    /// Whether a minus sign, or a prefix such as `non-`, is joined to what starts at `position`.
    fn follows_negation(&self, position: usize) -> bool {
        let is_joined = |position: usize| self.gaps.binary_search(&position).is_err();
        let (before, after) = self.text.split_at(position);
        let is_prefix = |prefix: &&str| {
            before.ends_with(prefix) && !self.is_inside_word(position - prefix.len())
        };
        // Between two words or numbers, it is a hyphen.
        let is_sign =
            |rest: &str| !(rest.ends_with(char::is_alphanumeric) && is_joined(rest.len()));
        let is_number =
            after.trim_start_matches(['$', '€', '£']).starts_with(|it: char| it.is_ascii_digit());
        is_joined(position)
            && (["non", "un", "not", "no"].iter().any(is_prefix)
                || is_number && before.strip_suffix('-').is_some_and(is_sign))
    }

    /// Whether `position` is between two characters of a number such as `1,200.50`.
    fn is_inside_number(&self, position: usize) -> bool {
        let is_joined = |position: usize| self.gaps.binary_search(&position).is_err();
        let continues = match self.text.as_bytes().split_at(position) {
            ([.., b'0'..=b'9'], [b'0'..=b'9', ..]) => true,
            ([.., b'0'..=b'9'], [b'.' | b',', b'0'..=b'9', ..]) => is_joined(position + 1),
            ([.., b'0'..=b'9', b'.' | b','], [b'0'..=b'9', ..]) => is_joined(position - 1),
            _ => false,
        };
        continues && is_joined(position)
    }
}

/// A bar stands between the cells of a table's row.
fn is_spacing(character: char) -> bool {
    let is_invisible =
        matches!(character, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}');
    character.is_whitespace() || character.is_control() || is_invisible || character == '|'
}

fn plain_punctuation(character: char) -> char {
    match character {
        '"' | '`' | '´' | 'ʼ' | '‘'..='‟' | '′' | '″' | '«' | '»' | '‹' | '›' | '「'..='』' => {
            '\''
        }
        '‐'..='―' | '−' => '-',
        '⁄' => '/',
        other => other,
    }
}

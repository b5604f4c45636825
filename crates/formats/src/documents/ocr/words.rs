//! The words that Tesseract found, with their boxes and how sure it is of them.

use serde::{Deserialize, Serialize};

use crate::documents::layout::Word;

/// In percent. Outside a page of print, a line that it is less sure of is a pattern in a photo.
const LEAST_CONFIDENCE: f32 = 40.0;
/// In percent. It is seldom this sure of a word that it has wrong.
const FULL_CONFIDENCE: f32 = 70.0;
const ENOUGH_WORDS_TO_JUDGE: usize = 6;

/// Tesseract's output as tab-separated values.
#[derive(Serialize, Deserialize)]
pub(in crate::documents) struct WordTable(pub(super) String);

struct Entry {
    /// Its block, its paragraph and its line.
    line: [f32; 3],
    confidence: f32,
    word: Word,
}

impl WordTable {
    /// Whether it is sure of a good share of many words.
    pub fn is_print(&self) -> bool {
        self.share_of_sure_words().is_some_and(|share| share >= 0.4)
    }

    /// Whether it finds many words, and is sure of few.
    pub(super) fn is_noise(&self) -> bool {
        self.share_of_sure_words().is_some_and(|share| share < 0.25)
    }

    /// Whether it finds many words, and doubts a good share of them.
    pub(super) fn is_shaky(&self) -> bool {
        self.share_of_sure_words().is_some_and(|share| share < 0.7)
    }

    /// Whichever is the page's true reading.
    pub(super) fn or_much_better(self, other: Self) -> Self {
        if other.is_print() && other.sure_words() * 4 > self.sure_words() * 5 {
            other
        } else {
            self
        }
    }

    pub(super) fn sure_words(&self) -> usize {
        self.long_words().filter(|it| it.confidence >= FULL_CONFIDENCE).count()
    }

    fn share_of_sure_words(&self) -> Option<f32> {
        let count = self.long_words().count();
        (count >= ENOUGH_WORDS_TO_JUDGE).then(|| self.sure_words() as f32 / count as f32)
    }

    /// Any stain may look like a short one.
    fn long_words(&self) -> impl Iterator<Item = Entry> {
        self.entries().filter(|it| it.word.text.len() > 2)
    }

    /// Each on its line's baseline, which straightens a page that is askew.
    pub fn placed(&self) -> Vec<Word> {
        let is_text = self.share_of_sure_words().is_some() && !self.is_noise();
        self.placed_if_as_sure(if is_text { 0.0 } else { LEAST_CONFIDENCE })
    }

    /// Only the lines that it is sure of. Beside typed text, the others are drawings or cut letters.
    pub(super) fn placed_if_sure(&self) -> Vec<Word> {
        self.placed_if_as_sure(FULL_CONFIDENCE)
    }

    fn placed_if_as_sure(&self, confidence: f32) -> Vec<Word> {
        let mut words = Vec::new();
        let mut lowest = f32::NEG_INFINITY;
        for line in Vec::from_iter(self.entries()).chunk_by(|a, b| a.line == b.line) {
            let median = |of: fn(&Entry) -> f32| {
                let mut values = Vec::from_iter(line.iter().map(of));
                values.sort_by(f32::total_cmp);
                values[values.len() / 2]
            };
            // A word's box is about as high as a capital.
            let size = median(|it| it.word.size) * 1.35;
            lowest = median(|it| it.word.baseline).max(lowest + size);
            if median(|it| it.confidence) >= confidence {
                words.extend(line.iter().map(|it| Word {
                    baseline: lowest,
                    size,
                    ..it.word.clone()
                }));
            }
        }
        words
    }

    fn entries(&self) -> impl Iterator<Item = Entry> {
        self.0.lines().filter_map(|line| {
            let (numbers, text) = line.rsplit_once('\t')?;
            let numbers: Vec<f32> = numbers.split('\t').map_while(|it| it.parse().ok()).collect();
            let [_, _, block, paragraph, line, _, left, top, width, height, confidence] =
                numbers[..]
            else {
                return None;
            };
            let word = Word {
                // What is left of a rule reads as these.
                text: text.trim_matches([' ', '|', '_', '\r']).to_owned(),
                left,
                right: left + width,
                baseline: top + height,
                size: height,
                space_after: Some(0.0),
                ..Word::default()
            };
            (!word.text.is_empty()).then_some(Entry {
                line: [block, paragraph, line],
                confidence,
                word,
            })
        })
    }
}

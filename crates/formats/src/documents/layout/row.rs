//! The words on one baseline, and the gaps that may part them into cells.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;
use unicode_bidi::{Level, ParagraphBidiInfo};

use super::{Rules, Word, columns::is_figure};
use crate::documents::notation;

// Distances, as shares of the font's size.
/// Pieces that stand closer are one word.
pub(super) const LETTER_GAP: f32 = 0.11;
/// Words that stand further apart are in different phrases.
const PHRASE_GAP: f32 = 0.9;
/// Wider than an ordinary space, so a tight table's columns may part there.
pub(super) const TIGHT_GAP: f32 = 0.42;
const SAME_BASELINE: f32 = 0.5;

/// A bullet, or the number of a clause or an item.
static ITEM_MARK: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"^(?:[•·◦▪■●○§*]|\(?\w{1,4}\)|[\w.]{0,8}\w\.|\d{1,2}(?:\.\d{1,2})+)$";
    Regex::new(pattern).expect("the pattern is valid")
});

pub(super) struct Row {
    /// From left to right. There is at least one.
    pub words: Vec<Word>,
    pub baseline: f32,
    pub size: f32,
    /// Where upright rules cross it, from left to right.
    pub walls: Vec<f32>,
    /// The wide spaces between its phrases.
    pub gaps: Vec<Range<f32>>,
}

/// From top to bottom.
pub(super) fn rows(mut words: Vec<Word>, rules: &Rules) -> Vec<Row> {
    words.sort_by(|a, b| a.baseline.total_cmp(&b.baseline));
    settle_scripts(&mut words);
    words.sort_by(|a, b| a.baseline.total_cmp(&b.baseline));
    let (mut rows, mut watermarks) = (Vec::new(), Vec::new());
    let mut words = words.into_iter().peekable();
    while let Some(first) = words.next() {
        let (baseline, size) = (first.baseline, first.size);
        let is_level = |it: &Word| it.baseline - baseline < SAME_BASELINE * size.min(it.size);
        let mut row = vec![first];
        row.extend(std::iter::from_fn(|| words.next_if(is_level)));
        row.sort_by(|a, b| a.left.total_cmp(&b.left));
        row.dedup_by(|next, word| is_overprint(word, next));
        drop_filled_blanks(&mut row);
        if row.is_empty() {
            continue;
        }
        if let Some(index) = (0..row.len()).find(|&index| is_watermark(&row, index)) {
            watermarks.push(Row::new(vec![row.remove(index)], Vec::new()));
        }
        let middle = baseline - size * 0.3;
        let crossing = rules.upright.iter().filter(|rule| rule.passes(middle));
        let mut walls = Vec::from_iter(crossing.map(|rule| rule.at));
        walls.dedup_by(|next, wall| *next - *wall < 3.0);
        rows.push(Row::new(row, walls));
    }
    rows.append(&mut watermarks);
    rows
}

/// The underscores that a value is typed over would stand between it and its label.
fn drop_filled_blanks(row: &mut Vec<Word>) {
    for index in 1..row.len() {
        let next_left = row[index].left;
        let word = &mut row[index - 1];
        if word.text.ends_with("___") && next_left < word.right - word.size {
            word.text.truncate(word.text.trim_end_matches('_').len());
            (word.right, word.space_after) = (next_left, Some(0.0));
        }
    }
    row.retain(|word| !word.text.is_empty());
}

/// Whether a word is printed behind the next, and much larger.
fn is_watermark(row: &[Word], index: usize) -> bool {
    let word = &row[index];
    row.get(index + 1).is_some_and(|next| word.size > 3.0 * next.size && next.right < word.right)
}

/// Puts each superscript and subscript on the baseline of the word that it touches.
fn settle_scripts(words: &mut [Word]) {
    /// It bounds the work on a page whose words all lie on top of each other.
    const MOST_NEIGHBOURS: usize = 400;
    let baselines = Vec::from_iter(words.iter().map(|word| word.baseline));
    let between = |from: f32, to: f32| {
        baselines.partition_point(|&it| it < from)..baselines.partition_point(|&it| it < to)
    };
    for index in 0..words.len() {
        let Word { left, right, baseline, size, .. } = words[index];
        let below = between(baseline + size * 0.15, baseline + size * 1.2);
        let above = between(baseline - size * 0.6, baseline - size * 0.1);
        let carries_it = |other: &&Word| {
            let touches = |gap: f32| (-0.2..0.4).contains(&(gap / other.size));
            (size * 1.1..size * 2.3).contains(&other.size)
                && other.baseline - baseline < (size * 0.9).max(other.size * 0.6)
                && (touches(left - other.right) || touches(other.left - right))
        };
        let neighbours = words[below].iter().chain(&words[above]);
        if let Some(carrier) = neighbours.take(MOST_NEIGHBOURS).find(carries_it) {
            let settled = carrier.baseline;
            words[index].is_raised = settled > baseline;
            words[index].is_lowered = settled < baseline;
            words[index].baseline = settled;
        }
    }
}

/// Some programs make bold print or a shadow by printing twice.
fn is_overprint(word: &Word, next: &Word) -> bool {
    word.text == next.text && next.left - word.left < (word.right - word.left).min(word.size) * 0.4
}

impl Row {
    pub fn new(mut words: Vec<Word>, walls: Vec<f32>) -> Self {
        let main = words.iter().max_by_key(|word| word.text.len());
        let (baseline, size) = main.map_or((0.0, 0.0), |word| (word.baseline, word.size));
        let mut gaps = Vec::new();
        let mut reach = f32::NEG_INFINITY;
        for index in 1..words.len() {
            let (word, next) = (&words[index - 1], &words[index]);
            reach = reach.max(word.right);
            let is_wide = next.left - reach > PHRASE_GAP * word.size.max(next.size);
            // A word that is too long for its cell runs on under the next.
            let from = reach.min(next.left - next.size / 2.0).max(word.left + 1.0);
            let first_wall = walls.get(walls.partition_point(|&wall| wall < from - 0.5));
            if let Some(&wall) = first_wall.filter(|&&wall| wall < next.left + 0.5) {
                reach = reach.min(wall - 0.1).min(next.left);
                gaps.push(reach..next.left.max(wall + 0.1));
                words[index - 1].right = words[index - 1].right.min(reach);
                words[index - 1].space_after.get_or_insert(0.0);
            } else if is_wide && !belong_together(&words, index - 1) {
                gaps.push(reach..next.left);
            }
        }
        Self { words, baseline, size, walls, gaps }
    }

    pub fn middle(&self) -> f32 {
        self.baseline - self.size * 0.3
    }

    pub fn extent(&self) -> Range<f32> {
        extent(&self.words)
    }

    /// The runs of words between its gaps.
    pub fn phrases(&self) -> impl Iterator<Item = &[Word]> {
        self.words.chunk_by(|word, next| !self.has_gap_between(word, next))
    }

    /// The runs of words that no column's edge can part.
    pub fn tight_phrases(&self) -> impl Iterator<Item = &[Word]> {
        let writes_spaces = self.words.windows(2).any(|it| is_one_space(&it[0], &it[1]));
        self.words.chunk_by(move |word, next| {
            let gap = next.left - word.right;
            let is_apart = || {
                gap > 2.0 * LETTER_GAP * word.size
                    && (writes_spaces && word.space_after.is_none()
                        || is_figure(&word.text) && is_figure(&next.text))
            };
            !self.has_gap_between(word, next)
                && (is_one_space(word, next) || gap < TIGHT_GAP * word.size && !is_apart())
        })
    }

    /// The spaces after its lone figures that are too narrow to be gaps, and may still part columns.
    pub fn cracks_after_figures(&self) -> impl Iterator<Item = Range<f32>> {
        let pairs = self.tight_phrases().zip(self.tight_phrases().skip(1));
        pairs.filter_map(|(phrase, next)| match phrase {
            [word] if is_figure(&word.text) && !self.has_gap_between(word, &next[0]) => {
                Some(word.right..next[0].left)
            }
            _ => None,
        })
    }

    pub fn has_gap_between(&self, word: &Word, next: &Word) -> bool {
        let index = self.gaps.partition_point(|gap| gap.end < next.left);
        self.gaps.get(index).is_some_and(|gap| word.left < gap.start && gap.start <= next.left)
    }

    pub fn text(&self) -> String {
        text(&self.words)
    }
}

/// Whether the word at `index` and the next are one phrase however far apart they stand: an amount
/// and its currency, a paragraph and its number, or a tick box and its label.
pub(super) fn belong_together(words: &[Word], index: usize) -> bool {
    let (word, next) = (&words[index], &words[index + 1]);
    let is_currency = matches!(&*word.text, "$" | "€" | "£" | "¥" | "($")
        && !next.text.starts_with(char::is_alphabetic)
        && index.checked_sub(1).is_none_or(|it| word.left - words[it].right > 0.4 * word.size);
    let is_lone_phrase =
        || words[1..].windows(2).all(|it| it[1].left - it[0].right < 2.0 * word.size);
    let is_item = index == 0
        && next.left - word.right < 6.0 * word.size
        && next.text.contains(char::is_alphabetic)
        && ITEM_MARK.is_match(&word.text)
        && is_lone_phrase();
    let gap_before = |index: usize| match (index.checked_sub(1), words.get(index)) {
        (Some(before), Some(word)) => word.left - words[before].right,
        _ => f32::INFINITY,
    };
    let gap = gap_before(index + 1);
    let is_label = gap < 3.0 * word.size
        && (is_tick_box(word) && !is_tick_box(next) && gap < gap_before(index)
            || is_tick_box(next) && !is_tick_box(word) && gap < gap_before(index + 2));
    is_currency || is_item || is_label || matches!(&*next.text, ")" | ")%")
}

/// Whether words are mostly parted by space characters. TeX, for one, only leaves gaps.
pub(super) fn have_written_spaces(rows: &[Row]) -> bool {
    let pairs = rows.iter().flat_map(|row| row.words.windows(2)).filter(|pair| {
        (LETTER_GAP..TIGHT_GAP).contains(&((pair[1].left - pair[0].right) / pair[0].size))
            && pair.iter().all(|word| word.text.starts_with(char::is_alphabetic))
    });
    pairs.map(|pair| if pair[0].space_after.is_some() { 1 } else { -1 }).sum::<isize>() > 0
}

/// Whether a space character is all that stands between two words.
pub(super) fn is_one_space(word: &Word, next: &Word) -> bool {
    word.space_after.is_some_and(|space| next.left - word.right < space + word.size * 0.1)
}

fn is_tick_box(word: &Word) -> bool {
    matches!(&*word.text, "☐" | "☑" | "☒")
}

pub(super) fn extent(words: &[Word]) -> Range<f32> {
    let left = words.first().map_or(0.0, |word| word.left);
    left..words.iter().map(|word| word.right).fold(left, f32::max)
}

pub(super) fn text(words: &[Word]) -> String {
    let mut text = String::new();
    let mut previous: Option<&Word> = None;
    for word in words {
        let is_joined = previous.is_none_or(|previous| {
            let gap = (word.left - previous.right) / previous.size.max(word.size);
            let would_lengthen_mark =
                previous.is_raised && word.text.starts_with(char::is_alphanumeric);
            previous.space_after.is_none()
                && !would_lengthen_mark
                && (-0.4..LETTER_GAP).contains(&gap)
        });
        text.extend((!is_joined).then_some(' '));
        match word {
            Word { is_struck: true, .. } => text += &notation::struck(&word.text),
            Word { is_raised: true, .. } => text += &notation::raised(&word.text),
            Word { is_lowered: true, .. } => text += &notation::lowered(&word.text),
            _ => text += &word.text,
        }
        previous = Some(word);
    }
    in_order_of_reading(notation::with_subscripts(text))
}

/// Hebrew and Arabic are read from the right. The reordering for display is its own inverse.
fn in_order_of_reading(text: String) -> String {
    let from_right = text.chars().filter(|&it| is_read_from_right(it)).count();
    if from_right == 0 {
        return text;
    }
    let is_mostly = from_right * 2 > text.chars().filter(|it| it.is_alphabetic()).count();
    let level = if is_mostly { Level::rtl() } else { Level::ltr() };
    ParagraphBidiInfo::new(&text, Some(level)).reorder_line(0..text.len()).into_owned()
}

pub(in crate::documents) fn is_read_from_right(character: char) -> bool {
    matches!(character, '\u{590}'..='\u{8ff}' | '\u{fb1d}'..='\u{fdff}' | '\u{fe70}'..='\u{fefc}')
}

//! Letters as words, and lines as rules, turned so that the words run from left to right.

use hayro::hayro_interpret::{
    hayro_cmap::BfString,
    kurbo::{Affine, Line, Vec2},
};
use unicode_normalization::UnicodeNormalization;

use super::letter::Letter;
use crate::documents::{
    layout::{Rule, Rules, Word, as_headings, is_read_from_right},
    packed::symbols,
};

// Distances, as shares of the font's size.
/// A wider gap between two letters, beyond the spacing of their neighbours, is a space.
const WORD_GAP: f32 = 0.13;
/// The same, on a page that writes its spaces out.
const UNWRITTEN_WORD_GAP: f32 = 0.2;
/// The padding of two cells of a printed workbook may be this much less.
const CELL_GAP_SHORTFALL: f32 = 0.06;
const WIDEST_LETTER_SPACING: f32 = 0.4;
/// The words of two cells stand further apart, with a rule between them.
const NARROWEST_PADDING: f32 = 0.08;
const MOST_WALLS: usize = 2_000;
/// How many dots in a row only lead the eye.
const SHORTEST_LEADER: usize = 5;

/// The words that run in each direction, with the rules as they lie to those.
pub(super) fn flows(letters: &[Letter], lines: &[Line]) -> Vec<(Vec<Word>, Rules)> {
    let flow =
        |(turn, letters): (Affine, Vec<&Letter>)| (turn, words_and_rules(&letters, lines, turn));
    let mut flows = Vec::from_iter(by_direction(letters).into_iter().map(flow));
    if let Some(upright) = flows.iter().position(|(turn, _)| *turn == Affine::IDENTITY) {
        let mut level = std::mem::take(&mut flows[upright].1.0);
        flows.retain(|(turn, (words, _))| {
            let [_, sine, ..] = turn.as_coeffs();
            // Headings may have more letters than the ticks below them. A page on its side has far more.
            let may_be_headings =
                sine.abs() > 0.999 && (upright == 0 || words.len() <= 2 * level.len());
            let headings = may_be_headings.then(|| as_headings(words.clone(), sine > 0.0, &level));
            headings.flatten().map(|headings| level.extend(headings)).is_none()
        });
        if let Some((_, (words, _))) = flows.iter_mut().find(|(turn, _)| *turn == Affine::IDENTITY)
        {
            *words = level;
        }
    }
    flows.into_iter().map(|(_, flow)| flow).collect()
}

/// The letters that run in each direction, with the turn that sets them upright. The most usual
/// direction comes first.
fn by_direction(letters: &[Letter]) -> Vec<(Affine, Vec<&Letter>)> {
    let mut groups: Vec<((i32, bool), Vec<_>)> = Vec::new();
    for letter in letters {
        let direction = (degrees(letter.direction), letter.is_mirrored);
        match groups.iter_mut().find(|(it, _)| *it == direction) {
            Some((_, group)) => group.push(letter),
            None => groups.push((direction, vec![letter])),
        }
    }
    groups.sort_by_key(|(_, group)| std::cmp::Reverse(group.len()));
    let turn = |(degrees, is_mirrored): (i32, bool)| {
        let flip = if is_mirrored { Affine::FLIP_Y } else { Affine::IDENTITY };
        flip * Affine::rotate(-f64::from(degrees).to_radians())
    };
    groups.into_iter().map(|(direction, group)| (turn(direction), group)).collect()
}

/// A scan's lines are a little askew, and count as level.
fn degrees(direction: Vec2) -> i32 {
    if direction.x > 0.99 {
        return 0;
    }
    let degrees = direction.atan2().to_degrees();
    let square = (degrees / 90.0).round() * 90.0;
    (if (degrees - square).abs() < 8.0 { square } else { degrees.round() } as i32).rem_euclid(360)
}

fn words_and_rules(letters: &[&Letter], lines: &[Line], turn: Affine) -> (Vec<Word>, Rules) {
    let rules = rules(lines.iter().map(|line| turn * *line));
    let mut placed = Vec::with_capacity(letters.len());
    for letter in letters {
        let origin = turn * letter.origin;
        let (left, baseline, size) = (origin.x as f32, origin.y as f32, letter.size as f32);
        let right = left + letter.width as f32;
        let next = Placed { letter, left, right, baseline, size };
        if !next.overprints(&placed) {
            placed.push(next);
        }
    }
    mark_struck(&placed, &with_dashes_joined(&rules.level));
    let has_spaces = letters.iter().filter(|it| it.is_space()).count() * 16 > letters.len();
    let word_gap = if has_spaces { UNWRITTEN_WORD_GAP } else { WORD_GAP };
    let mut words = Vec::new();
    for run in placed.chunk_by(Placed::is_followed_by) {
        add_words(run, word_gap + letter_spacing(run), &rules.upright, &mut words);
    }
    (words, rules)
}

fn rules(lines: impl Iterator<Item = Line>) -> Rules {
    let mut rules = Rules::default();
    for Line { p0, p1 } in lines {
        let rule = |at: f64, a: f64, b: f64| Rule {
            at: at as f32,
            from: a.min(b) as f32,
            to: a.max(b) as f32,
        };
        match ((p0.x - p1.x).abs(), (p0.y - p1.y).abs()) {
            (2.0.., ..1.0) => rules.level.push(rule(p0.y, p0.x, p1.x)),
            (..1.0, 4.0..) => rules.upright.push(rule(p0.x, p0.y, p1.y)),
            _ => {}
        }
    }
    rules
}

struct Placed<'a> {
    letter: &'a Letter,
    left: f32,
    right: f32,
    baseline: f32,
    size: f32,
}

impl Placed<'_> {
    /// Whether it repeats a letter that was just printed in the same place.
    fn overprints(&self, earlier: &[Self]) -> bool {
        let near = (self.right - self.left) * 0.3;
        let is_level = |other: &&Self| (other.baseline - self.baseline).abs() < self.size * 0.15;
        let passed = earlier.iter().rev().take(300).take_while(is_level);
        let mut passed = passed.take_while(|other| other.left > self.left - near);
        passed.any(|other| other.left < self.left + near && other.letter.text == self.letter.text)
    }

    fn is_followed_by(&self, next: &Self) -> bool {
        (next.baseline - self.baseline).abs() < self.size * 0.1
            && next.left > self.left - self.size * 0.1
            && next.left - self.right < self.size * 0.7
    }
}

fn with_dashes_joined(rules: &[Rule]) -> Vec<Rule> {
    /// In points.
    const LONGEST_DASH: f32 = 8.0;
    let mut joined = rules.to_vec();
    joined.dedup_by(|next, rule| {
        let goes_on = (next.at - rule.at).abs() < 0.3
            && next.to - next.from < LONGEST_DASH
            && (-0.5..LONGEST_DASH * 0.6).contains(&(next.from - rule.to));
        rule.to = if goes_on { next.to } else { rule.to };
        goes_on
    });
    joined
}

/// A rule strikes the letters that it runs through, if it ends about where they do.
fn mark_struck(letters: &[Placed<'_>], rules: &[Rule]) {
    if rules.is_empty() {
        return;
    }
    let mut by_height = Vec::from_iter(0..letters.len());
    by_height.sort_by(|&a, &b| letters[a].baseline.total_cmp(&letters[b].baseline));
    let largest = letters.iter().map(|letter| letter.size).fold(0.0, f32::max);
    for rule in rules {
        let first = by_height.partition_point(|&index| letters[index].baseline < rule.at);
        let count = by_height[first..]
            .partition_point(|&it| letters[it].baseline < rule.at + largest / 2.0);
        let is_crossed = |&&index: &&usize| {
            let Placed { left, right, baseline, size, .. } = letters[index];
            (0.14..0.5).contains(&((baseline - rule.at) / size))
                && (rule.from..rule.to).contains(&left.midpoint(right))
        };
        let crossed = Vec::from_iter(by_height[first..][..count].iter().filter(is_crossed));
        let width: f32 = crossed.iter().map(|&&it| letters[it].right - letters[it].left).sum();
        if width > (rule.to - rule.from) * 0.6 {
            crossed.into_iter().for_each(|&index| letters[index].letter.is_struck.set(true));
        }
    }
}

/// Cuts letters that follow each other into words.
fn add_words(run: &[Placed<'_>], widest_gap: f32, walls: &[Rule], words: &mut Vec<Word>) {
    let is_dot_or_space =
        |it: &Placed<'_>| it.letter.is_space() || it.letter.text == BfString::Char('.');
    let mut word: Option<Word> = None;
    for stretch in run.chunk_by(|a, b| is_dot_or_space(a) == is_dot_or_space(b)) {
        let dots = stretch.iter().filter(|it| it.letter.text == BfString::Char('.'));
        if dots.count() >= SHORTEST_LEADER {
            continue;
        }
        for &Placed { letter, left, right, baseline, size } in stretch {
            let is_struck = letter.is_struck.get();
            if letter.is_space() {
                words.extend(
                    word.take().map(|word| Word { space_after: Some(right - left), ..word }),
                );
                continue;
            }
            let is_apart = |word: &mut Word| {
                let gap = (left - word.right) / size.max(word.size);
                let is_between = |wall: &Rule| {
                    (word.right..left).contains(&wall.at)
                        && wall.from < baseline - size / 2.0
                        && baseline < wall.to
                };
                // A figure on the right of its cell nearly touches the words of the next.
                let ends_a_figure = || {
                    word.text.ends_with(|it: char| it.is_ascii_digit())
                        && matches!(letter.text, BfString::Char(it) if it.is_alphabetic())
                };
                word.is_struck != is_struck
                    || gap > widest_gap.max(UNWRITTEN_WORD_GAP) - CELL_GAP_SHORTFALL
                        && ends_a_figure()
                    || gap > widest_gap
                    || gap > NARROWEST_PADDING && walls.iter().take(MOST_WALLS).any(is_between)
            };
            words.extend(word.take_if(is_apart));
            let word =
                word.get_or_insert_with(|| Word { left, baseline, is_struck, ..Word::default() });
            push_text(&letter.text, &mut word.text);
            word.right = right;
            word.size = word.size.max(size);
        }
    }
    words.extend(word);
}

/// The usual gap between the letters of the run's words. Digits do not count, as a row of them
/// may be a table's cells.
fn letter_spacing(run: &[Placed<'_>]) -> f32 {
    let is_letter =
        |it: &Placed<'_>| matches!(it.letter.text, BfString::Char(c) if c.is_alphabetic());
    let pairs = run.windows(2).filter(|pair| pair.iter().all(is_letter));
    let mut gaps = Vec::from_iter(pairs.take(15).map(|it| (it[1].left - it[0].right) / it[0].size));
    gaps.sort_by(f32::total_cmp);
    let usual = gaps.get(gaps.len() / 3).filter(|_| gaps.len() > 2);
    usual.filter(|&&gap| gap < WIDEST_LETTER_SPACING).map_or(0.0, |gap| gap.max(-0.05))
}

fn push_text(glyph: &BfString, text: &mut String) {
    match glyph {
        BfString::Char(plain @ ' '..='~') => text.push(*plain),
        // A hyphen that is printed is no longer optional.
        BfString::Char('\u{ad}') => text.push('-'),
        BfString::Char(ligature @ '\u{fb00}'..='\u{fb06}') => text.extend(ligature.nfkc()),
        BfString::Char(control) if control.is_control() => text.push(char::REPLACEMENT_CHARACTER),
        BfString::Char(character) => text.push(symbols::in_unknown_font(*character)),
        // The whole line is reversed later.
        BfString::String(cluster) if cluster.starts_with(is_read_from_right) => {
            text.extend(cluster.chars().rev());
        }
        BfString::String(cluster) => text.push_str(cluster.trim()),
    }
}

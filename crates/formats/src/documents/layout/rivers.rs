//! The gaps between tight columns. Each is as narrow as a space, but they line up.

use std::ops::Range;

use super::{
    Word,
    columns::is_figure,
    row::{self, Row, TIGHT_GAP},
};

const FEWEST_ROWS: usize = 3;
// Distances, as shares of the font's size.
const NARROWEST: f32 = 0.12;
const SAME_EDGE: f32 = 0.08;
const SAME_SPACE: f32 = 0.04;
/// Spaces of one font differ by less.
const UNEVEN: f32 = 0.15;
const LARGEST_ROW_STEP: f32 = 2.5;

/// Adds them to the rows' gaps. On a page that `writes_spaces`, a gap without one is no space.
pub(super) fn mark(rows: &mut [Row], writes_spaces: bool) {
    let edges: [fn(&Word) -> f32; 2] = [|word| word.left, |word| word.right];
    for edge in edges {
        let mut open: Vec<River> = Vec::new();
        for index in 0..=rows.len() {
            let mut gaps = rows.get(index).map(|it| gaps(it, edge)).unwrap_or_default();
            for mut river in std::mem::take(&mut open) {
                if rows.get(index).is_some_and(|row| river.goes_on(index, row, &mut gaps)) {
                    open.push(river);
                } else {
                    river.part(rows, writes_spaces);
                }
            }
            open.extend(gaps.into_iter().map(|gap| River::from(index, &rows[index], gap)));
        }
    }
}

struct Gap {
    place: Range<f32>,
    /// Of the word that follows it.
    edge: f32,
    /// Whether the row is parted there already.
    is_wide: bool,
    has_space: bool,
    is_one_space: bool,
    is_beside_a_figure: bool,
}

/// From left to right.
fn gaps(row: &Row, edge: fn(&Word) -> f32) -> Vec<Gap> {
    let words = &row.words;
    let gap = |index: usize| {
        let (word, next) = (&words[index], &words[index + 1]);
        let width = next.left - word.right;
        // A justified line stretches all its spaces alike.
        let is_as_the_last = index > 0
            && !is_figure(&words[index - 1].text)
            && (word.left - words[index - 1].right - width).abs() < SAME_SPACE * row.size;
        let is_in_a_range = |at: usize| {
            at > 0
                && matches!(&*words[at].text, "to" | "–")
                && words.get(at + 1).is_some_and(|it| is_figure(&it.text))
                && is_figure(&words[at - 1].text)
        };
        let is_wide = row.has_gap_between(word, next);
        let is_candidate = is_wide
            || width > NARROWEST * row.size
                && !is_as_the_last
                && !is_in_a_range(index)
                && !is_in_a_range(index + 1)
                && !row::belong_together(words, index);
        is_candidate.then(|| Gap {
            place: word.right..next.left,
            edge: edge(next),
            is_wide,
            has_space: word.space_after.is_some(),
            is_one_space: row::is_one_space(word, next),
            is_beside_a_figure: is_figure(&word.text) || is_figure(&next.text),
        })
    };
    // Rules say where a ruled table's columns are.
    (0..words.len() - 1).filter(|_| row.walls.len() <= 2).filter_map(gap).collect()
}

struct River {
    /// Each with the index of its row.
    gaps: Vec<(usize, Gap)>,
    /// What they all have in common.
    bed: Range<f32>,
    size: f32,
    /// Of the last row that it has passed.
    baseline: f32,
}

impl River {
    fn from(index: usize, row: &Row, gap: Gap) -> Self {
        let bed = gap.place.clone();
        Self { gaps: vec![(index, gap)], bed, size: row.size, baseline: row.baseline }
    }

    fn shared_with(&self, gap: &Range<f32>) -> Option<Range<f32>> {
        let shared = self.bed.start.max(gap.start)..self.bed.end.min(gap.end);
        (shared.end - shared.start > NARROWEST * self.size).then_some(shared)
    }

    /// Whether it passes `row`, by one of its `gaps`, which it takes, or by a blank.
    fn goes_on(&mut self, index: usize, row: &Row, gaps: &mut Vec<Gap>) -> bool {
        let step = row.baseline - std::mem::replace(&mut self.baseline, row.baseline);
        if !(0.0..LARGEST_ROW_STEP * self.size).contains(&step) {
            return false;
        }
        let next = gaps.partition_point(|gap| gap.place.end <= self.bed.start);
        let is_in_line =
            |gap: &&Gap| (gap.edge - self.gaps[0].1.edge).abs() < SAME_EDGE * self.size;
        match gaps.get(next).filter(is_in_line).and_then(|gap| self.shared_with(&gap.place)) {
            Some(bed) => {
                self.bed = bed;
                self.gaps.push((index, gaps.remove(next)));
                true
            }
            None => row.gaps.iter().any(|gap| self.shared_with(gap).is_some()),
        }
    }

    /// Whether ordinary spaces could not have made it.
    fn is_between_columns(&self, writes_spaces: bool) -> bool {
        let all = || self.gaps.iter().map(|(_, gap)| gap);
        let narrow = || all().filter(|gap| !gap.is_wide);
        let widths = || narrow().map(|gap| (gap.place.end - gap.place.start) / self.size);
        let (least, most) = (widths().fold(f32::MAX, f32::min), widths().fold(0.0, f32::max));
        let figures = all().filter(|gap| gap.is_beside_a_figure).count();
        let is_unwritten = writes_spaces && narrow().all(|gap| !gap.has_space);
        let is_wide_elsewhere = is_unwritten && all().filter(|gap| gap.is_wide).count() > 1;
        (figures >= FEWEST_ROWS.max(self.gaps.len() - 1) || is_wide_elsewhere)
            && all().filter(|gap| !gap.is_one_space).count() > 1
            && narrow().any(|gap| !gap.is_one_space)
            && (least >= TIGHT_GAP || most - least >= UNEVEN || is_unwritten)
    }

    /// Parts its rows, and a heading above them.
    fn part(self, rows: &mut [Row], writes_spaces: bool) {
        if !self.is_between_columns(writes_spaces) {
            return;
        }
        let heading = self.gaps[0].0.checked_sub(1).and_then(|above| {
            let row = &rows[above];
            let pair = row.words.windows(2).find(|it| {
                self.shared_with(&(it[0].right..it[1].left)).is_some()
                    && !row::is_one_space(&it[0], &it[1])
                    && !row.has_gap_between(&it[0], &it[1])
            })?;
            let is_near = rows[above + 1].baseline - row.baseline < LARGEST_ROW_STEP * self.size;
            is_near.then_some((above, pair[0].right..pair[1].left))
        });
        let narrow = self.gaps.into_iter().filter(|(_, gap)| !gap.is_wide);
        for (index, place) in narrow.map(|(at, gap)| (at, gap.place)).chain(heading) {
            let gaps = &mut rows[index].gaps;
            if !gaps.contains(&place) {
                gaps.insert(gaps.partition_point(|gap| gap.start < place.start), place);
            }
        }
    }
}

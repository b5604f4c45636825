//! Which column each tab leads to. A paragraph that lacks some of the stops of those around it passes
//! several columns with one tab, and one that is indented to a column passes them with none.

use super::tabs::MOST_LINES_WITHOUT_TABS;

/// Word allows no more.
pub(super) const MOST_STOPS: usize = 64;
// Positions are in twentieths of a point.
/// Of a letter in the usual sizes, at the most.
const LETTER_WIDTH: usize = 105;
/// A smaller indent only sets a paragraph off.
const LEAST_COLUMN_INDENT: i32 = 1440;
const NEAR: u32 = 300;

/// A paragraph that is not blank.
#[derive(Default)]
pub(super) struct Line {
    pub stops: Vec<i32>,
    /// Where its first word starts.
    pub indent: i32,
    pub tabs: usize,
    /// How many characters come before its first tab.
    pub label: usize,
}

/// How to write a line with a tab for each column.
#[derive(Clone, Default)]
pub(super) struct Tabs {
    /// How many go before its first word.
    pub lead: usize,
    /// How many go in place of each of its own. Where none is given, it is one.
    pub steps: Vec<usize>,
}

impl Line {
    fn sorted_stops(&self) -> Vec<i32> {
        let mut stops = Vec::from_iter(self.stops.iter().copied().take(MOST_STOPS));
        stops.sort_unstable();
        stops.dedup();
        stops
    }

    /// Whether its first words may run past a stop, so that their font decides what column follows.
    fn may_overrun(&self, stops: &[i32]) -> bool {
        let end = i64::from(self.indent) + (self.label * LETTER_WIDTH) as i64;
        (1..stops.len()).contains(&self.tabs) && end > stops[0].into()
    }

    /// A heading is centred over figures that end at a stop, so the nearest column is taken.
    fn in_columns(&self, columns: &[i32], is_unsure: &mut bool) -> Tabs {
        let is_at = |column: &i32| {
            self.indent >= LEAST_COLUMN_INDENT && column.abs_diff(self.indent) <= NEAR
        };
        let lead = columns.iter().position(is_at).map_or(0, |it| it + 1);
        let mut stops = self.sorted_stops();
        stops.retain(|stop| *stop > self.indent && !is_at(stop));
        *is_unsure |= self.may_overrun(&stops);
        let mut passed = lead;
        let step = |(index, stop): (usize, &i32)| {
            let free = passed..=columns.len().checked_sub(stops.len() - index)?;
            let nearest = free.min_by_key(|column| columns[*column].abs_diff(*stop))?;
            Some(nearest + 1 - std::mem::replace(&mut passed, nearest + 1))
        };
        Tabs { lead, steps: stops.iter().enumerate().map_while(step).take(self.tabs).collect() }
    }
}

/// `is_unsure` is set if a line's columns cannot be known.
pub(super) fn place(lines: &[Line], is_unsure: &mut bool) -> Vec<Tabs> {
    let has_columns = |index: &usize| lines[*index].tabs > 0 && !lines[*index].stops.is_empty();
    let tabbed = Vec::from_iter((0..lines.len()).filter(has_columns));
    let mut placed = vec![Tabs::default(); lines.len()];
    for block in tabbed.chunk_by(|a, b| b - a <= MOST_LINES_WITHOUT_TABS + 1) {
        let all = block.iter().rev().map(|index| lines[*index].sorted_stops());
        let columns = all.max_by_key(Vec::len).unwrap_or_default();
        let end = lines.len().min(block[block.len() - 1] + 1 + MOST_LINES_WITHOUT_TABS);
        for index in block[0]..end {
            // A line alone has no columns to be wrong about.
            let mut is_unsure_here = false;
            placed[index] = lines[index].in_columns(&columns, &mut is_unsure_here);
            *is_unsure |= is_unsure_here && block.len() > 1;
        }
    }
    placed
}

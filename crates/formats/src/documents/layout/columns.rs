//! Where a table's columns part.

use std::ops::Range;

use super::{
    Word,
    row::{self, Row, extent},
    sheet,
};
use crate::documents::grid::{BAND_REMARK, GridCell};

const MAX_COLUMNS: usize = 100;

#[derive(Clone)]
pub(super) struct Columns {
    /// Between the columns, from left to right.
    edges: Vec<f32>,
    /// Those at which most rows have a rule.
    ruled: Vec<f32>,
}

impl Columns {
    /// The table's upright rules, and then the fewest edges that pass through its rows' gaps. That
    /// keeps a heading on the left in one column with figures on the right.
    pub fn of(rows: &[Row]) -> Self {
        let is_parted = |row: &&Row| !row.gaps.is_empty() && !is_ruled_band(row, rows);
        let walled =
            Vec::from_iter(rows.iter().filter(|row| is_parted(row) || row.walls.len() > 2));
        let rows = Vec::from_iter(rows.iter().filter(is_parted));
        let mut walls = Vec::from_iter(walled.iter().flat_map(|row| row.walls.iter().copied()));
        walls.sort_by(f32::total_cmp);
        let usual = walls.chunk_by(|a, b| b - a < 2.0).filter(|it| it.len() * 2 > walled.len());
        let ruled = Vec::from_iter(usual.map(|it| it[it.len() / 2]).take(MAX_COLUMNS));
        if let Some(edges) = (ruled.len() <= 2).then(|| sheet::edges(&rows)).flatten() {
            let mut columns = Self { edges, ruled };
            columns.drop_empty(&rows);
            return columns;
        }

        let inset = |gap: &Range<f32>| ((gap.end - gap.start) / 2.0).min(1.0);
        let gaps = || rows.iter().flat_map(|row| &row.gaps);
        let mut places =
            Vec::from_iter(gaps().flat_map(|it| [it.start + inset(it), it.end - inset(it)]));
        places.sort_by(f32::total_cmp);
        let mut edges = through_gaps(&rows, ruled.clone(), &places);
        // Figures on the right of their columns may be nearer to the next heading than to their own.
        if let Some(header) =
            rows.first().filter(|it| ruled.is_empty() && edges.len() > it.gaps.len())
        {
            places.reverse();
            let from_left = through_gaps(&rows, Vec::new(), &places);
            let is_cut_once =
                |gap: &Range<f32>| from_left.iter().filter(|it| gap.contains(it)).count() == 1;
            if from_left.len() == header.gaps.len() && header.gaps.iter().all(is_cut_once) {
                edges = from_left;
            }
        }
        // One that only parts a heading on the left from its figures on the right is not needed.
        for index in (ruled.len()..edges.len()).rev() {
            let edge = edges.remove(index);
            let mut cut = gaps().filter(|gap| gap.contains(&edge));
            if !cut.all(|gap| edges.iter().any(|other| gap.contains(other))) {
                edges.push(edge);
            }
        }
        edges.sort_by(f32::total_cmp);
        let mut columns = Self { edges, ruled };
        columns.keep_figures_by_their_headings(&rows);
        columns.part_figures(&rows);
        columns.drop_empty(&rows);
        columns
    }

    /// A figure that stands between two headings is on the right of the first one's column.
    fn keep_figures_by_their_headings(&mut self, rows: &[&Row]) {
        let [header, body @ ..] = rows else { return };
        if !self.ruled.is_empty() || self.edges.len() != header.gaps.len() {
            return;
        }
        // The first heading is that of the labels.
        for (edge, gap) in self.edges.iter_mut().zip(&header.gaps).skip(1) {
            let moved = gap.end - 1.0;
            let can_move = |row: &&Row| {
                let mut passed =
                    row.phrases().filter(|it| extent(it).start < moved && *edge < extent(it).end);
                let has_own = || {
                    row.phrases()
                        .any(|it| extent(it).start < *edge && extent(it).end > gap.start - row.size)
                };
                passed.all(|it| extent(it).end < moved && is_figure(&row::text(it)) && !has_own())
            };
            let is_figure_column = || {
                body.iter()
                    .flat_map(|it| it.phrases())
                    .any(|it| gap.contains(&extent(it).start) && gap.contains(&extent(it).end))
            };
            if gap.contains(edge) && is_figure_column() && body.iter().all(can_move) {
                *edge = moved;
            }
        }
    }

    /// Figures that never overlap are in two columns, even if no row has one in each.
    fn part_figures(&mut self, rows: &[&Row]) {
        let mut phrases = Vec::from_iter(rows.iter().flat_map(|row| row.phrases()));
        phrases.sort_by(|a, b| a[0].left.total_cmp(&b[0].left));
        let (mut reach, mut has_figure) = (f32::NEG_INFINITY, false);
        for phrase in phrases {
            let (extent, is_figure) = (extent(phrase), is_figure(&row::text(phrase)));
            let column = self.index(extent.start);
            if self.index(reach) < column {
                has_figure = false;
            } else if extent.start > reach + phrase[0].size {
                if has_figure && is_figure {
                    self.edges.insert(column, reach.midpoint(extent.start));
                }
                has_figure = false;
            }
            reach = reach.max(extent.end);
            has_figure |= is_figure;
        }
    }

    /// Such as those outside the table's frame.
    fn drop_empty(&mut self, rows: &[&Row]) {
        let mut is_used = vec![false; self.edges.len() + 1];
        for phrase in rows.iter().flat_map(|row| row.tight_phrases()) {
            is_used[self.span(phrase).start] = true;
        }
        let used = (0..is_used.len()).filter(|&column| is_used[column]);
        self.edges = used.skip(1).map(|column| self.edges[column - 1]).collect();
    }

    /// Whether these rows could have been set in these columns.
    pub fn fit(&self, rows: &[Row]) -> bool {
        let mut parted =
            rows.iter().filter(|row| !row.gaps.is_empty() && !is_ruled_band(row, rows));
        parted.all(|row| {
            row.tight_phrases().all(|phrase| self.span(phrase).len() == 1)
                && row.gaps.iter().all(|gap| self.edges.iter().any(|edge| gap.contains(edge)))
        })
    }

    /// The row as one cell across all columns.
    pub fn band(&self, row: &Row) -> Vec<GridCell> {
        let mut cells = vec![GridCell::FromLeft; self.edges.len() + 1];
        cells[0] = GridCell::Text(Vec::from_iter(row.phrases().map(row::text)).join(BAND_REMARK));
        cells
    }

    /// One cell for each column.
    pub fn cells(&self, row: &Row) -> Vec<GridCell> {
        let mut cells = vec![GridCell::of(""); self.edges.len() + 1];
        let mut placed: Vec<(Range<usize>, usize)> = Vec::new();
        for phrase in row.tight_phrases() {
            let span = self.span(phrase);
            match placed.last_mut() {
                Some((last, words)) if span.start < last.end => {
                    last.end = last.end.max(span.end);
                    *words += phrase.len();
                }
                _ => placed.push((span, phrase.len())),
            }
        }
        let mut rest = &row.words[..];
        self.widen_to_walls(row, &mut placed);
        for (span, count) in placed {
            cells[span.clone()].fill(GridCell::FromLeft);
            cells[span.start] = GridCell::Text(row::text(&rest[..count]));
            rest = &rest[count..];
        }
        cells
    }

    /// A phrase that is alone between two upright rules has all the columns between them.
    fn widen_to_walls(&self, row: &Row, placed: &mut [(Range<usize>, usize)]) {
        if row.walls.len() <= 2 {
            return;
        }
        for walls in row.walls.windows(2) {
            let columns = self.index(walls[0] + 2.0)..self.index(walls[1] - 2.0) + 1;
            let mut inside = placed
                .iter_mut()
                .filter(|(it, _)| it.start < columns.end && columns.start < it.end);
            let is_walled = |column: usize| self.ruled.contains(&self.edges[column - 1]);
            if let (Some((span, _)), None) = (inside.next(), inside.next())
                && (columns.start + 1..columns.end).all(is_walled)
                && columns.start <= span.start
                && span.end <= columns.end
            {
                *span = columns;
            }
        }
    }

    /// A place within each column.
    pub fn middles(&self, rows: &[Row]) -> Vec<f32> {
        let mut middles = vec![f32::NAN; self.edges.len() + 1];
        for phrase in rows.iter().flat_map(Row::tight_phrases) {
            let (span, extent) = (self.span(phrase), extent(phrase));
            if span.len() == 1 {
                middles[span.start] = extent.start.midpoint(extent.end);
            }
        }
        middles
    }

    /// The columns that a phrase is in. It may overhang its own a little.
    fn span(&self, phrase: &[Word]) -> Range<usize> {
        let Range { start, end } = extent(phrase);
        let overhang = (end - start).min(phrase[0].size * 8.0) * 0.3;
        self.index(start + overhang)..self.index(end - overhang) + 1
    }

    fn index(&self, x: f32) -> usize {
        self.edges.partition_point(|&edge| edge < x)
    }
}

/// `edges`, and then again and again the last of the `places` that is in the most gaps.
fn through_gaps(rows: &[&Row], mut edges: Vec<f32>, places: &[f32]) -> Vec<f32> {
    // Inside ruled cells, a gap that few rows have is only spacing.
    let least_gaps = if edges.len() > 2 { 1 + rows.len() / 2 } else { 1 };
    let phrases = Intervals::of(rows.iter().flat_map(|row| row.tight_phrases()).map(extent));
    // A figure on the right of its column may nearly touch the text of the next.
    let cracks = Intervals::of(rows.iter().flat_map(|row| row.cracks_after_figures()));
    let mut gaps = Vec::from_iter(rows.iter().flat_map(|row| row.gaps.iter().cloned()));
    while edges.len() < MAX_COLUMNS {
        gaps.retain(|gap| !edges.iter().any(|edge| gap.contains(edge)));
        let open = Intervals::of(gaps.iter().cloned());
        let scored = places.iter().map(|&x| (open.count_at(x), phrases.count_at(x), x));
        let sound = scored.filter(|&(gaps, crossed, _)| gaps >= least_gaps && crossed < gaps);
        match sound.max_by_key(|&(gaps, crossed, x)| {
            (gaps + cracks.count_at(x)) as isize - 2 * crossed as isize
        }) {
            Some((.., x)) => edges.push(x),
            None => break,
        }
    }
    edges
}

/// Whether `row` is one cell across a table whose other `rows` upright rules divide.
pub(super) fn is_ruled_band(row: &Row, rows: &[Row]) -> bool {
    row.walls.len() == 2 && rows.iter().filter(|it| it.walls.len() > 2).count() * 2 > rows.len()
}

/// Whether a cell holds an amount, a date or a code, and not words.
pub(in crate::documents) fn is_figure(text: &str) -> bool {
    let digits = text.chars().filter(char::is_ascii_digit).count();
    digits > 0 && text.chars().filter(|it| it.is_alphabetic()).count() <= digits
}

/// Counts the intervals that hold a point.
struct Intervals {
    starts: Vec<f32>,
    ends: Vec<f32>,
}

impl Intervals {
    fn of(intervals: impl Iterator<Item = Range<f32>>) -> Self {
        let (mut starts, mut ends): (Vec<_>, Vec<_>) =
            intervals.map(|it| (it.start, it.end)).unzip();
        starts.sort_by(f32::total_cmp);
        ends.sort_by(f32::total_cmp);
        Self { starts, ends }
    }

    fn count_at(&self, x: f32) -> usize {
        let begun = self.starts.partition_point(|&start| start <= x);
        begun.saturating_sub(self.ends.partition_point(|&end| end <= x))
    }
}

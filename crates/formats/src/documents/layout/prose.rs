//! Columns of prose, and tables that stand side by side. They are read one after the other, unlike
//! a table's columns.

use super::{
    Rules, Word,
    row::{Row, extent},
};

/// Fewer lines than this side by side are more likely cells of a table.
const MIN_LINES: usize = 4;
/// More than a page holds. It bounds the search for a gutter's end.
const MAX_LINES: usize = 200;
/// As shares of the font's size.
const MIN_LINE_WIDTH: f32 = 8.0;
const MIN_GUTTER: f32 = 0.6;

/// The rows as runs that are each read from top to bottom.
pub(super) fn in_reading_order(rows: Vec<Row>, rules: &Rules) -> Vec<Vec<Row>> {
    let mut flows = vec![Vec::new()];
    let mut rest = rows.into_iter();
    loop {
        let rows = rest.as_slice();
        if let Some((gutter, count)) =
            frames_at_start(rows, rules).or_else(|| columns_at_start(rows, rules))
        {
            let (mut left, mut right) = (Vec::new(), Vec::new());
            for mut row in rest.by_ref().take(count) {
                let second = row.words.split_off(words_before(&row, gutter));
                let (first_walls, second_walls) = row.walls.iter().partition(|&&it| it < gutter);
                left.extend((!row.words.is_empty()).then(|| Row::new(row.words, first_walls)));
                right.extend((!second.is_empty()).then(|| Row::new(second, second_walls)));
            }
            flows.extend([left, right].into_iter().flat_map(|it| in_reading_order(it, rules)));
            flows.push(Vec::new());
        } else if let (Some(row), Some(flow)) = (rest.next(), flows.last_mut()) {
            flow.push(row);
        } else {
            return flows;
        }
    }
}

/// Where two ruled tables part that start at the first row, and how many rows they have.
fn frames_at_start(rows: &[Row], rules: &Rules) -> Option<(f32, usize)> {
    let first = rows.first()?;
    let inner_walls = first.walls.get(2..first.walls.len().checked_sub(2)?)?;
    inner_walls.windows(2).find_map(|walls| {
        let gutter = walls[0].midpoint(walls[1]);
        let is_clear = |row: &&Row| {
            row.walls.len() > 2
                && row.words.iter().all(|it| it.right < walls[0] || it.left > walls[1] - 1.0)
        };
        let rows = &rows[..rows.iter().take(MAX_LINES).take_while(is_clear).count()];
        let last = rows.get(1..)?.last()?;
        let is_ruled = |x: f32| rules.part(first, last, x);
        // Figures with no labels of their own belong to those on the left.
        let mut starts = rows.iter().filter_map(|row| row.words.get(words_before(row, gutter)));
        let is_apart = is_ruled(walls[0] - 3.0)
            && is_ruled(walls[1] + 3.0)
            && !is_ruled(gutter)
            && starts.all(|word| word.text.contains(char::is_alphabetic));
        is_apart.then_some((gutter, rows.len()))
    })
}

/// Where a gutter is that starts at the first row, and how many rows it parts.
fn columns_at_start(rows: &[Row], rules: &Rules) -> Option<(f32, usize)> {
    // The first lines of a column may be short or indented, and those of two need not be level.
    let near = &rows[..rows.len().min(4)];
    let margin = near.iter().map(|row| row.extent().start).reduce(f32::min)?;
    let starts = near.iter().flat_map(Row::phrases).filter(|it| is_long(it)).map(|it| &it[0]);
    let mut gutters = Vec::from_iter(
        starts
            .filter(|word| word.left - margin > MIN_LINE_WIDTH * word.size)
            .map(|word| word.left - word.size * MIN_GUTTER),
    );
    gutters.sort_by(f32::total_cmp);
    gutters.dedup_by(|next, gutter| *next - *gutter < 1.0);
    gutters.into_iter().find_map(|gutter| {
        let is_clear = |&index: &usize| {
            let row = &rows[index];
            let crosses = |phrase| extent(phrase).contains(&gutter);
            !row.phrases().any(crosses)
                && (index == 0 || !rules.part(&rows[index - 1], row, gutter))
        };
        let count = (0..rows.len().min(MAX_LINES)).take_while(is_clear).count();
        let sides =
            || rows[..count].iter().map(|row| row.words.split_at(words_before(row, gutter)));
        let (left, right) =
            (share_of_prose(sides().map(|it| it.0)), share_of_prose(sides().map(|it| it.1)));
        let has_prose = left.min(right) > 0.2 && left + right > 0.66;
        has_prose.then_some((gutter, count))
    })
}

fn words_before(row: &Row, x: f32) -> usize {
    row.words.partition_point(|word| word.left < x)
}

/// The share of lines that go on with a sentence, which a table's rows do not.
fn share_of_prose<'a>(lines: impl Iterator<Item = &'a [Word]>) -> f32 {
    let lines = Vec::from_iter(lines.filter(|line| !line.is_empty()));
    let continues = |line: &&&[Word]| {
        let is_close = |a: &Word, b: &Word| b.left - a.right < 2.0 * a.size;
        line.chunk_by(is_close).next().is_some_and(is_long)
            && line[0].text.starts_with(|it: char| it.is_alphabetic() && !it.is_uppercase())
    };
    if lines.len() < MIN_LINES {
        0.0
    } else {
        lines.iter().filter(continues).count() as f32 / lines.len() as f32
    }
}

fn is_long(phrase: &[Word]) -> bool {
    let extent = extent(phrase);
    extent.end - extent.start > MIN_LINE_WIDTH * phrase[0].size
}

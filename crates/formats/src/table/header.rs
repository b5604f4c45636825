//! Finds the row, or the rows, that name a table's columns.

use std::{collections::HashSet, ops::Range};

use super::{CellRef, Row, column::is_missing, date, number::is_year};

const MOST_LEVELS: usize = 3;

/// Whether it has no numbers but years.
pub(super) fn may_be_header(row: &Row) -> bool {
    row.values().flat_map(CellRef::readings).all(is_year)
}

/// Whether `row` has names, and not values like those of the row `below`. Years and dates can be
/// either.
pub(super) fn is_header(row: &Row, below: Option<&Row>) -> bool {
    let Some(below) = below.filter(|_| !row.is_labels()) else { return may_be_header(row) };
    let mut pairs = row.cells().zip(below.cells());
    let heads_other_values = pairs.any(|(name, value)| {
        let is_dated = |cell: CellRef<'_>| {
            cell.readings().any(is_year) || cell.text().is_some_and(date::looks_like_one)
        };
        let is_name = name.text().is_some_and(|text| !is_missing(text)) || is_dated(name);
        is_name && !value.is_label() && (name.is_label() || !is_dated(value))
    });
    may_be_header(row) && (heads_other_values || has_run_of_years(row) || below.is_labels())
}

pub(super) fn has_run_of_years(row: &Row) -> bool {
    let years = Vec::from_iter(row.values().filter_map(|cell| cell.readings().next()));
    years.len() > 1 && years.windows(2).all(|pair| (pair[0] - pair[1]).abs() == 1.0)
}

/// The first row that is about as wide as the data, unless fuller names stand just below it.
pub(super) fn position(rows: &[Row]) -> Option<usize> {
    let mut widths: Vec<_> = rows.iter().take(200).map(Row::filled).collect();
    widths.sort_unstable();
    let usual = *widths.get(widths.len() * 3 / 4)?;
    if let [_title, name, value, ..] = rows
        && usual == 1
        && name.follows_blank
        && name.is_labels()
        && !value.is_labels()
    {
        return Some(1);
    }
    let is_caption = |row: &Row| row.filled() * 2 <= usual || row.is_name_and_value();
    let first = rows.iter().position(|row| !is_caption(row)).unwrap_or(0);
    let distinct = |row: &Row| row.values().map(|it| it.to_string()).collect::<HashSet<_>>().len();
    let mut header = first;
    let mut widest = distinct(&rows[first]);
    for (position, pair) in rows.windows(2).enumerate().skip(first + 1).take(10) {
        if distinct(&pair[0]) > widest && pair[0].is_labels() && !pair[1].is_labels() {
            header = position;
        }
        widest = widest.max(distinct(&pair[0]));
    }
    Some(header)
}

/// The rows of the header that has a row at `position`. Those above the last group the columns.
pub(super) fn levels(rows: &[Row], position: usize) -> Range<usize> {
    let mut levels = position..position + 1;
    while levels.len() < MOST_LEVELS
        && let [upper, lower, below, ..] = &rows[levels.end - 1..]
        && has_spans(upper, lower)
        && is_level_above(upper, lower)
        && names_values_below(lower, below)
    {
        levels.end += 1;
    }
    while levels.len() < MOST_LEVELS
        && let Some(upper) = levels.start.checked_sub(1).map(|above| &rows[above])
        && is_level_above(upper, &rows[levels.start])
        && (has_spans(upper, &rows[levels.start]) || !is_complete(&rows[levels.clone()]))
    {
        levels.start -= 1;
    }
    levels
}

fn is_level_above(upper: &Row, lower: &Row) -> bool {
    let is_title = upper.extent() == 1 || upper.is_name_and_value();
    !lower.follows_blank
        && !is_title
        && lower.filled() > 1
        && upper.extent() <= lower.extent()
        && may_be_header(upper)
}

/// Whether a label of `upper` stands over two of `lower`.
fn has_spans(upper: &Row, lower: &Row) -> bool {
    let cells =
        Vec::from_iter(lower.cells().zip(upper.cells().chain(std::iter::repeat(CellRef::Empty))));
    cells.windows(2).any(|pair| {
        let [(name, group), (next_name, next_group)] = [pair[0], pair[1]];
        let is_filled = !name.is_empty() && !next_name.is_empty() && !group.is_empty();
        is_filled && (next_group.is_empty() || next_group == group)
    })
}

/// Whether `row` is no data, since it has words or a run of years over other numbers.
fn names_values_below(row: &Row, below: &Row) -> bool {
    let is_name =
        |cell: CellRef<'_>| cell.is_label() && cell.text().is_some_and(|it| !is_missing(it));
    let over_numbers = |test: &dyn Fn(CellRef<'_>) -> bool| {
        let is_figure = |cell: CellRef<'_>| !cell.is_label() && !cell.readings().any(is_year);
        row.cells()
            .zip(below.cells())
            .filter(|(name, value)| test(*name) && is_figure(*value))
            .count()
    };
    may_be_header(row) && over_numbers(&|cell| is_name(cell) || cell.readings().any(is_year)) > 1
}

/// Whether the last of `levels` alone gives every column a name of its own.
fn is_complete(levels: &[Row]) -> bool {
    let Some((names, above)) = levels.split_last() else { return false };
    let mut taken = HashSet::new();
    let is_own = |(column, name): (usize, CellRef<'_>)| match name {
        CellRef::Empty => above.iter().all(|row| row.cell(column).is_empty()),
        name => taken.insert(name.to_string().to_lowercase()),
    };
    names.cells().enumerate().all(is_own)
}

/// One name for each of `width` columns. The upper levels are part of them only if they must be.
pub(super) fn names(levels: &[Row], width: usize) -> Vec<String> {
    let needed = if is_complete(levels) { &levels[levels.len() - 1..] } else { levels };
    joined_names(needed, width)
}

/// One name for each of `width` columns: `2024` over `Sales` is `2024 Sales`. A label also stands
/// for the empty cells to its right that have a name below them.
pub(super) fn joined_names(levels: &[Row], width: usize) -> Vec<String> {
    let mut groups = vec![CellRef::Empty; levels.len()];
    let name = |column| {
        let cells = Vec::from_iter(levels.iter().map(|row| row.cell(column)));
        let first = cells.iter().position(|cell| !cell.is_empty()).unwrap_or(0);
        groups[first..].copy_from_slice(&cells[first..]);
        let mut words =
            Vec::from_iter(groups.iter().filter(|it| !it.is_empty()).map(CellRef::to_string));
        words.dedup();
        // A name that is merged over all the levels groups nothing.
        if words.len() == 1 && !cells[0].is_empty() {
            groups.fill(CellRef::Empty);
        }
        words.join(" ")
    };
    (0..width).map(name).collect()
}

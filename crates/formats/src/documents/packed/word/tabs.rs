//! Lines that tabs set in columns, as a table's rows.

use crate::documents::{layout::is_figure, notation};

/// Stands for a tab in a rewritten copy, since anydoc would make a space of it.
pub(super) const MARK: char = '\u{e004}';

// In letters of the usual width.
/// From one of the default stops to the next.
const STOP_STEP: usize = 6;
/// A longer line without columns is prose.
const LONGEST_LABEL: usize = 60;
/// Headings and remarks between a table's rows.
pub(super) const MOST_LINES_WITHOUT_TABS: usize = 4;

struct Cell<'a> {
    text: &'a str,
    tabs_before: usize,
    /// Where it would start, by the default stops.
    left: usize,
}

/// `text` without tabs. `is_unsure` is set if a figure's column can only be guessed.
pub(super) fn as_rows(text: String, is_unsure: &mut bool) -> String {
    if !text.contains('\t') {
        return text;
    }
    let lines = Vec::from_iter(text.lines());
    let (mut all, mut rest) = (String::new(), &lines[..]);
    while !rest.is_empty() {
        let (block, after) = rest.split_at(block_length(rest).max(1));
        let rows = Vec::from_iter(block.iter().map(|line| cells(line)));
        let fullest = rows.iter().rev().filter(|it| is_parted(it)).max_by_key(|it| it.len());
        let model = fullest.filter(|_| block.len() > 1);
        for (line, row) in block.iter().zip(&rows) {
            all += &match model.filter(|it| line.contains('\t') && row.len() <= it.len()) {
                Some(model) => notation::table_row(in_columns(row, model, is_unsure)),
                None => line.replace('\t', " ") + "\n",
            };
        }
        rest = after;
    }
    all
}

/// How many of the first lines may share their columns.
fn block_length(lines: &[&str]) -> usize {
    let mut length = 0;
    for (index, line) in lines.iter().enumerate() {
        let is_prose =
            line.contains('\t') && line.chars().count() > LONGEST_LABEL && !is_parted(&cells(line));
        if is_prose || index - length > MOST_LINES_WITHOUT_TABS {
            break;
        } else if line.contains('\t') {
            length = index + 1;
        } else if index == 0 {
            break;
        }
    }
    length
}

/// Those that are not blank.
fn cells(line: &str) -> Vec<Cell<'_>> {
    let (mut cells, mut left) = (Vec::new(), 0);
    for (tabs_before, text) in line.split('\t').enumerate() {
        cells.extend((!text.trim().is_empty()).then_some(Cell { text, tabs_before, left }));
        left = (left + text.chars().count() + 1).next_multiple_of(STOP_STEP);
    }
    cells
}

/// A tab after a bullet or a clause's number only indents.
fn is_parted(row: &[Cell<'_>]) -> bool {
    let is_item_mark = |text: &str| {
        !text.contains(' ') && text.ends_with(['.', ')']) || !text.contains(char::is_alphabetic)
    };
    match row {
        [] | [_] => false,
        [first, second] => !is_item_mark(first.text.trim()) || is_figure(second.text),
        _ => true,
    }
}

/// A text for each cell of `model`, which has at least as many as `row`.
fn in_columns<'a>(row: &[Cell<'a>], model: &[Cell<'_>], is_unsure: &mut bool) -> Vec<&'a str> {
    let mut texts = vec![""; model.len()];
    let indent = model.first().map_or(0, |it| it.tabs_before);
    let is_within = |it: &Cell<'_>| (indent..indent + model.len()).contains(&it.tabs_before);
    // Otherwise tabs were typed until the words stood right, and their count says nothing.
    let has_a_tab_per_column = model.iter().chain(row).all(is_within);
    let mut first_free = 0;
    for (index, cell) in row.iter().enumerate() {
        let column = if has_a_tab_per_column {
            cell.tabs_before - indent
        } else {
            let distance = |column: &usize| model[*column].left.abs_diff(cell.left);
            let free = first_free..=model.len() - (row.len() - index);
            let nearest = free.clone().min_by_key(distance).unwrap_or(first_free);
            let is_as_near = |it: usize| it != nearest && distance(&it) <= 2 * distance(&nearest);
            *is_unsure |= is_figure(cell.text) && free.into_iter().any(is_as_near);
            nearest
        };
        texts[column] = cell.text;
        first_free = column + 1;
    }
    texts
}

//! Cuts a sheet or a text file into the tables that stand in it one below another. A blank row
//! alone cuts nothing, since people also put them between the rows of one table.

use super::{
    CellRef, Row,
    column::is_missing,
    header::{has_run_of_years, may_be_header},
    number::Numeral,
};

/// How many rows show what a table is like.
const SAMPLE_ROWS: usize = 20;
/// A block of more rows is a table in its own right, not a preamble or a summary.
const LONGEST_ASIDE: usize = 12;
const LONGEST_TITLE: usize = 100;

/// The rows of each table, with its titles and remarks. There is always at least one.
pub(super) fn split(mut rows: Vec<Row>) -> Vec<Vec<Row>> {
    let mut sections: Vec<_> =
        starts(&rows).into_iter().rev().map(|at| rows.split_off(at)).collect();
    sections.push(rows);
    sections.reverse();
    sections
}

/// Whether `section` only introduces `next`, as an account's details do above its transactions.
pub(super) fn is_preamble(section: &[Row], next: &[Row]) -> bool {
    let width = |rows: &[Row]| rows.iter().take(SAMPLE_ROWS).map(Row::filled).max();
    let body: Vec<_> = section.iter().filter(|row| !row.is_lone_text()).take(SAMPLE_ROWS).collect();
    let has_header = body.first().is_some_and(|row| may_be_header(row));
    let is_names_and_values = width(section) <= Some(2) && width(section) < width(next);
    body.len() <= LONGEST_ASIDE && (!has_header || is_names_and_values)
}

/// Where each table but the first starts.
fn starts(rows: &[Row]) -> Vec<usize> {
    let mut starts = Vec::new();
    // The first row of the present table, and the last of its blocks so far.
    let mut present: Option<(&Row, &[Row])> = None;
    let mut block_end = 0;
    for block in rows.chunk_by(|_, next| !next.follows_blank) {
        let block_start = block_end;
        block_end += block.len();
        let Some(titles) = block.iter().position(|row| !is_title(row)) else { continue };
        let body = &block[titles..];
        let body_start = block_start + titles;
        let Some((header, above)) = present else {
            present = Some((&body[0], body));
            continue;
        };
        let title_apart = titles == 0 && is_heading(&rows[block_start - 1]);
        let start = block_start - usize::from(title_apart);
        let has_title = start < body_start && !rows[start].has_cells_of(&rows[0]);
        let is_next_page = body[0].has_cells_of(header) && !has_title;
        let is_new = above.len() > 1
            && !is_next_page
            && (has_own_header(body, rows.get(body_start + 1), above, has_title)
                || is_summary(body, above));
        if is_new {
            starts.push(start);
        }
        present = Some((if is_new { &body[0] } else { header }, body));
    }
    starts
}

/// A lone text, or a line such as `Exported:, 2024-03-01`.
fn is_title(row: &Row) -> bool {
    row.is_lone_text() || row.is_name_and_value()
}

/// A text between blank rows that leads the table below, where a sentence would end the one above.
fn is_heading(row: &Row) -> bool {
    let text = row.values().next().and_then(CellRef::text).unwrap_or("");
    let is_sentence = text.len() > LONGEST_TITLE || text.ends_with(['.', '。']);
    row.follows_blank && row.is_lone_text() && !is_sentence
}

/// Whether the first row of `block` names columns. `next` is the row below it, blank rows aside.
fn has_own_header(block: &[Row], next: Option<&Row>, above: &[Row], has_title: bool) -> bool {
    let first = &block[0];
    let Some(next) = next.filter(|next| next.filled() > 1) else { return false };
    if first.filled() < 2 || !may_be_header(first) {
        return false;
    }
    if !first.is_labels() {
        return has_run_of_years(first);
    }
    let below = || block[1..].iter().take(SAMPLE_ROWS).filter(|row| !row.is_lone_text());
    let heads_numbers = first.cells().enumerate().any(|(column, name)| {
        is_word(name)
            && !next.cell(column).is_label()
            && below().all(|it| !is_word(it.cell(column)))
    });
    let widths_above = || above.iter().rev().take(SAMPLE_ROWS).chain(&above[..1]).map(Row::extent);
    let is_wider = widths_above().all(|width| width < first.extent());
    let is_narrower = widths_above().all(|width| width > first.extent());
    let is_even = block.len() > 1 && below().all(|row| row.extent() <= first.extent());
    heads_numbers || is_even && (is_wider || is_narrower && has_title)
}

/// Whether `block` is a few figures under the table `above`, most of which do not fit its columns.
fn is_summary(block: &[Row], above: &[Row]) -> bool {
    let block: Vec<_> = block.iter().filter(|row| !row.is_lone_text()).take(SAMPLE_ROWS).collect();
    if !(2..=LONGEST_ASIDE).contains(&block.len()) {
        return false;
    }
    let data: Vec<_> =
        above.iter().rev().take(SAMPLE_ROWS).filter(|row| !row.is_labels()).collect();
    let [sample, _, ..] = data.as_slice() else { return false };
    let units: Vec<_> = (0..sample.width())
        .filter_map(|column| Some((column, unit(sample.cell(column))?)))
        .filter(|(column, it)| data.iter().all(|row| unit(row.cell(*column)).as_ref() == Some(it)))
        .collect();
    let is_misfit = |row: &Row| {
        let is_sparse = data.iter().all(|other| row.filled() * 2 <= other.filled());
        is_sparse
            || units.iter().any(|(column, usual)| {
                let cell = row.cell(*column);
                unit(cell).map_or_else(|| is_word(cell), |unit| unit != *usual)
            })
    };
    block.iter().filter(|row| is_misfit(row)).count() * 2 >= block.len()
}

fn is_word(cell: CellRef<'_>) -> bool {
    cell.text().is_some_and(|text| !is_missing(text)) && cell.is_label()
}

/// The unit of a number, which is empty for a bare one.
fn unit(cell: CellRef<'_>) -> Option<String> {
    match cell.text() {
        Some(text) => Some(Numeral::parse(text)?.unit),
        None => cell.float().map(|_| String::new()),
    }
}

//! Lists that share their rows, as a payslip's earnings and deductions do. One's total may stand
//! beside the other's data.

use super::{CellRef, Row, totals::is_total_label};

/// Such a table is on one page.
const MOST_ROWS: usize = 200;

/// Makes two rows of each that is a total in only one of its lists.
pub(super) fn part_totals_from_data(rows: &mut Vec<Row>) {
    if rows.len() > MOST_ROWS {
        return;
    }
    for position in (1..rows.len()).rev() {
        if let Some(column) = second_list(&rows[position], &rows[0]) {
            let halves = rows[position].split_at(column);
            rows.splice(position..=position, halves);
        }
    }
}

/// The column at which it starts, if just one of the two has a total in `row`.
fn second_list(row: &Row, first_row: &Row) -> Option<usize> {
    let cells = Vec::from_iter(row.cells());
    let is_number = |cell: &CellRef<'_>| cell.readings().next().is_some();
    // A dash or a currency's sign stands for an amount.
    let has_a_word = |text: &str| text.matches(char::is_alphabetic).count() > 3;
    let is_name = |cell: CellRef<'_>| cell.text().is_some_and(has_a_word) && cell.is_label();
    let first_number = cells.iter().position(is_number)?;
    let column = (first_number..cells.len())
        .find(|&it| is_name(cells[it]) && is_name(first_row.cell(it)))?;
    let is_total = |cell: CellRef<'_>| cell.text().is_some_and(is_total_label);
    let is_parted = is_name(cells[0])
        && is_total(cells[0]) != is_total(cells[column])
        && cells[column] != first_row.cell(column)
        && cells[column..].iter().any(is_number);
    is_parted.then_some(column)
}

//! A second model's reading of a document. Where the two differ one is wrong, so the cell is doubtful.

use serde_json::Value;
use taskloom_protocol::{
    Cell, CellStatus, Doubt, DoubtKind, Table,
    text::{excerpt, plain},
};

use super::support::squeezed;
use crate::decisions::Rows;

/// Doubts those of `cells` for which `second` has another value. A value that it withholds is none.
pub(super) fn compare(table: &Table, cells: &mut [Cell], second: &[Cell]) -> Option<Doubt> {
    let (rows, second_rows) = (Rows::of(cells), Rows::of(second));
    let counterpart = |cell: &Cell| match table.row {
        Some(_) => second.get(second_rows.find(cell, &rows.values(cell.row), &cell.column)?),
        None => second.iter().find(|other| other.column == cell.column),
    };
    let counterparts = Vec::from_iter(cells.iter().map(counterpart));
    let counts = (rows.count(), second_rows.count());
    for (cell, other) in
        cells.iter_mut().zip(counterparts).filter(|(it, _)| it.status != CellStatus::Doubtful)
    {
        let is_free_text =
            table.columns.iter().any(|it| it.name == cell.column && it.options.is_empty());
        match other {
            Some(other)
                if other.status == CellStatus::Doubtful || agree(cell, other, is_free_text) => {}
            Some(other) if other.value.is_null() => cell.doubt("The second model finds no value."),
            Some(other) => {
                cell.more_evidence.extend(other.evidence());
                cell.doubt(format!(
                    "The second model gives {}.",
                    excerpt(&plain(&other.value), 100)
                ));
            }
            None if table.row.is_some() => cell.doubt("The second model finds no such row."),
            None => {}
        }
    }
    let message = format!("The second model finds {} rows, and the first {}.", counts.1, counts.0);
    (table.row.is_some() && counts.1 > counts.0).then(|| Doubt::new(DoubtKind::Incomplete, message))
}

fn agree(one: &Cell, other: &Cell, is_free_text: bool) -> bool {
    let words = |value: &Value| match value {
        Value::String(text) => squeezed(text),
        other => other.to_string(),
    };
    let all_words = |cell: &Cell| {
        let values = cell.value.as_array().map_or(std::slice::from_ref(&cell.value), Vec::as_slice);
        let mut words = Vec::from_iter(values.iter().map(words));
        words.sort();
        words
    };
    // Two models put the same passage in different words.
    let is_reworded = is_free_text
        && [one, other]
            .iter()
            .all(|it| it.value.as_str().is_some_and(|text| text.split(' ').nth(2).is_some()))
        && [one, other].iter().any(|it| it.status == CellStatus::Quoted)
        && one
            .quote
            .as_deref()
            .map(squeezed)
            .zip(other.quote.as_deref().map(squeezed))
            .is_some_and(|(one, other)| one.contains(&other) || other.contains(&one));
    all_words(one) == all_words(other) || is_reworded
}

//! A file's cells as texts in their places, with no guess at headers or types.

use std::collections::BTreeMap;

#[cfg(feature = "documents")]
use super::workbook::{Percentages, sheets_with};
use super::{Row, delimited};
use crate::documents;

/// The rows that are not blank, by their numbers from 0.
pub(crate) type Grid = BTreeMap<usize, Vec<String>>;

/// The grid of a CSV file, and its separator. Several blank lines count as one.
pub(crate) fn of_csv(bytes: &[u8]) -> Result<(Grid, char), String> {
    let (rows, separator) = delimited::read(&documents::decode(bytes, None)?.text, None)?;
    let numbered = rows.iter().scan(0, |count, row| {
        *count += 1 + usize::from(row.follows_blank);
        Some((*count - 1, texts(row)))
    });
    Ok((numbered.collect(), separator))
}

/// Each sheet's name and grid.
#[cfg(feature = "documents")]
pub(crate) fn of_workbook(
    bytes: &[u8],
    max_file_bytes: u64,
) -> Result<Vec<(String, Grid)>, String> {
    let grid = |rows: &[Row]| rows.iter().map(|row| (row.line as usize - 1, texts(row))).collect();
    let sheets = sheets_with(Percentages::AsTyped, bytes, max_file_bytes)?;
    Ok(sheets.into_iter().map(|sheet| (sheet.name, grid(&sheet.rows))).collect())
}

fn texts(row: &Row) -> Vec<String> {
    row.cells().map(|cell| cell.to_string().replace(super::cell::COVERED, "")).collect()
}

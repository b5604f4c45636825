//! The short rows under an invoice's items: the net amount, a discount, taxes and what is due.

use super::Row;

pub(super) const LONGEST: usize = 8;
const ROUNDING: f64 = 0.011;

/// Where the last few rows start that all have fewer values than the one above them.
pub(super) fn start(rows: &[Row]) -> usize {
    let is_start = |&start: &usize| {
        let (last_item, foot) = (&rows[start - 1], &rows[start..]);
        foot.iter().all(|row| row.filled() < last_item.filled())
            // One record may just lack its last value.
            && (foot.len() > 1 || foot[0].cell(0).is_empty() && !last_item.cell(0).is_empty())
    };
    (rows.len().saturating_sub(LONGEST).max(1)..rows.len()).find(is_start).unwrap_or(rows.len())
}

/// Whether the last row's amount is the first one's, with some of those between added or taken off.
pub(super) fn works_out(rows: &[Row]) -> bool {
    let column = rows.first().map_or(0, |net| net.extent().saturating_sub(1));
    [0, 1].into_iter().any(|mark| {
        let amounts =
            Option::<Vec<_>>::from_iter(rows.iter().map(|row| row.cell(column).by_mark()[mark]));
        let Some([net, between @ .., due]) = amounts.as_deref() else { return false };
        let changes = between.iter().fold(vec![0.0], |sums, amount| {
            sums.into_iter().flat_map(|sum| [sum, sum + amount, sum - amount]).collect()
        });
        !between.is_empty() && changes.iter().any(|change| (net + change - due).abs() < ROUNDING)
    })
}

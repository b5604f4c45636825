//! Rows that are typed with tabs, in which a long label has pushed the figures on by a stop or more.

use super::{
    Word,
    columns::is_figure,
    row::{self, Row, extent},
    table::LARGEST_ROW_STEP,
};

/// As a share of the font's size.
const LEAST_STOP_STEP: f32 = 1.8;
const OFF_A_STOP: f32 = 0.06;
const MOST_STOPS_PUSHED: u8 = 6;

/// Sets each such row back in its columns, if it has a phrase for every one.
pub(super) fn set_back(rows: &mut [Row]) {
    let mut fullest = 0;
    for index in 1..rows.len() {
        let (above, row) = (&rows[index - 1], &rows[index]);
        let is_near = row.baseline - above.baseline < LARGEST_ROW_STEP * row.size;
        if !is_near || row.gaps.len() > rows[fullest].gaps.len() {
            fullest = index;
        } else if is_pushed(row, &rows[fullest]) {
            rows[index] = set_under(row, &rows[fullest]);
        } else if row.gaps.len() == rows[fullest].gaps.len() && row.gaps.len() < 2 {
            // Any two phrases may be a line of something else, so the nearest are the best guide.
            fullest = index;
        }
    }
}

fn is_pushed(row: &Row, model: &Row) -> bool {
    let (Some(own), Some(usual)) = (row.gaps.first(), model.gaps.first()) else { return false };
    let margin = model.extent().start;
    let stands_on_stops = |step: f32| {
        step >= LEAST_STOP_STEP * row.size
            && row.phrases().chain(model.phrases()).all(|phrase| {
                let offset = phrase[0].left - margin;
                (offset - (offset / step).round() * step).abs() < OFF_A_STOP * row.size
            })
    };
    row.gaps.len() == model.gaps.len()
        && row.walls.is_empty()
        && (row.extent().start - margin).abs() < OFF_A_STOP * row.size
        && own.start > usual.end
        && row.phrases().skip(1).any(|phrase| is_figure(&row::text(phrase)))
        && (1..=MOST_STOPS_PUSHED).any(|it| stands_on_stops((own.end - usual.end) / f32::from(it)))
}

/// `row` with each phrase as one word, in the place of the model's.
fn set_under(row: &Row, model: &Row) -> Row {
    let words = row.phrases().zip(model.phrases()).map(|(phrase, place)| {
        let place = extent(place);
        let (text, left, right) = (row::text(phrase), place.start, place.end);
        let (baseline, size) = (row.baseline, row.size);
        Word { text, left, right, baseline, size, space_after: Some(0.0), ..Word::default() }
    });
    let (baseline, size, gaps) = (row.baseline, row.size, model.gaps.clone());
    Row { words: words.collect(), baseline, size, walls: Vec::new(), gaps }
}

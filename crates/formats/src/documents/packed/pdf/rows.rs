//! Long tables. pdf-inspector reads one of 15 rows or more as it would a newspaper, which gives all
//! the labels first and then all the figures.

use pdf_inspector::types::TextLine;

/// A line of a prose column is longer than this, but for the last of a paragraph.
const LONGEST_CELL: usize = 25;
/// How far two baselines of one row may differ, in points.
const SAME_ROW: f32 = 2.5;

/// `lines`, with each table cell that stands alone put back into its row.
pub(super) fn rejoin(mut lines: Vec<TextLine>) -> Vec<TextLine> {
    lines.retain(|line| !line.items.is_empty());
    let neighbours = left_neighbours(&lines);
    let texts = Vec::from_iter(lines.iter().map(TextLine::text));
    let is_short = |index: &&usize| texts[**index].chars().count() <= LONGEST_CELL;
    let mut joins = vec![None; lines.len()];
    let indices = Vec::from_iter(0..lines.len());
    let is_same_column = |&a: &usize, &b: &usize| {
        neighbours[a].is_some() && neighbours[b].is_some() && lines[b].y < lines[a].y
    };
    for column in indices.chunk_by(is_same_column) {
        let holds_cells = column.iter().filter(is_short).count() * 4 > column.len() * 3;
        for &index in column.iter().filter(|&&index| holds_cells || is_figures(&texts[index])) {
            joins[index] = neighbours[index];
        }
    }
    for index in 0..lines.len() {
        let row = std::iter::successors(joins[index], |&left| joins[left]).last();
        if let Some(row) = row {
            let cells = std::mem::take(&mut lines[index].items);
            lines[row].items.extend(cells);
            lines[row].items.sort_by(|a, b| a.x.total_cmp(&b.x));
        }
    }
    lines.retain(|line| !line.items.is_empty());
    lines
}

/// For each line, the nearest one to its left on the same baseline.
fn left_neighbours(lines: &[TextLine]) -> Vec<Option<usize>> {
    let left_edge =
        |index: usize| lines[index].items.iter().map(|it| it.x).fold(f32::INFINITY, f32::min);
    let mut by_height = Vec::from_iter(0..lines.len());
    by_height.sort_by(|&a, &b| lines[a].y.total_cmp(&lines[b].y));
    let mut neighbours = vec![None; lines.len()];
    for row in by_height.chunk_by_mut(|&a, &b| lines[b].y - lines[a].y <= SAME_ROW) {
        row.sort_by(|&a, &b| left_edge(a).total_cmp(&left_edge(b)));
        for pair in row.windows(2) {
            neighbours[pair[1]] = Some(pair[0]);
        }
    }
    neighbours
}

fn is_figures(text: &str) -> bool {
    let letters = text.chars().filter(|c| c.is_alphabetic()).count();
    letters * 4 <= text.chars().filter(char::is_ascii_digit).count()
}

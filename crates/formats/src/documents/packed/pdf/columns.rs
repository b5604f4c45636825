//! Short columns of prose. pdf-inspector reads columns of under 15 lines across, as it would a
//! table, which weaves two paragraphs into one.

use pdf_inspector::types::TextLine;

use super::dashes::spaced_text;

/// Fewer lines than this side by side are more likely cells of a table.
const MIN_LINES: usize = 4;
/// Of both columns together. It bounds the work on a page that is one long table.
const MAX_LINES: usize = 40;
const MIN_LINE_CHARS: usize = 20;
/// How far the starts of a column's lines may differ, in points.
const ALIGNMENT: f32 = 2.0;

/// The text of `lines`, with each pair of prose columns read one after the other.
pub(super) fn in_reading_order(lines: &[TextLine]) -> Vec<String> {
    let mut texts = Vec::new();
    let mut rest = lines;
    while let Some(first) = rest.first() {
        let mut bands = right_edges(rest).map(|edge| Band::starting(rest, edge));
        match bands.find(Band::is_prose) {
            Some(Band { left, right, lines }) => {
                texts.extend(left.into_iter().chain(right));
                rest = &rest[lines..];
            }
            None => {
                texts.push(spaced_text(first));
                rest = &rest[1..];
            }
        }
    }
    texts
}

/// Where a second column could begin, going by the first two lines.
fn right_edges(lines: &[TextLine]) -> impl Iterator<Item = f32> {
    let items = lines.iter().take(2).flat_map(|line| &line.items);
    let margin = items.clone().map(|item| item.x).fold(f32::INFINITY, f32::min);
    let long_items = items.filter(|item| item.text.chars().count() >= MIN_LINE_CHARS);
    long_items.map(|item| item.x).filter(move |&x| x > margin + ALIGNMENT)
}

/// Consecutive lines that a gutter divides.
#[derive(Default)]
struct Band {
    left: Vec<String>,
    right: Vec<String>,
    lines: usize,
}

impl Band {
    /// As many of `lines` as leave a gutter before `edge`.
    fn starting(lines: &[TextLine], edge: f32) -> Self {
        let mut band = Self::default();
        for line in lines.iter().take(MAX_LINES) {
            let (left, right): (Vec<_>, Vec<_>) =
                line.items.iter().cloned().partition(|item| item.x < edge - ALIGNMENT);
            if left.iter().any(|item| item.x + item.width > edge - item.font_size / 2.0) {
                break;
            }
            for (items, column) in [(left, &mut band.left), (right, &mut band.right)] {
                if !items.is_empty() {
                    column.push(TextLine { items, ..line.clone() }.text());
                }
            }
            band.lines += 1;
        }
        band
    }

    /// Whether most lines on both sides go on with a sentence, which a table's rows do not.
    fn is_prose(&self) -> bool {
        let continues = |line: &&String| {
            line.chars().count() >= MIN_LINE_CHARS && line.starts_with(char::is_lowercase)
        };
        [&self.left, &self.right].iter().all(|column| {
            column.len() >= MIN_LINES && column.iter().filter(continues).count() * 2 > column.len()
        })
    }
}

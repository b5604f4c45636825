//! Dashes in tables. pdf-inspector joins a hyphen to its neighbours however far off they are, which
//! turns the cells `7`, `-` and `12` into "7-12".

use pdf_inspector::{TextItem, types::TextLine};

/// The text of `line`, with a space wherever a dash stands apart.
pub(super) fn spaced_text(line: &TextLine) -> String {
    let stay_together = |left: &TextItem, right: &TextItem| {
        let has_dash =
            left.text.trim_end().ends_with('-') || right.text.trim_start().starts_with('-');
        !has_dash || right.x - (left.x + left.width) < right.font_size / 2.0
    };
    let pieces = Vec::from_iter(line.items.chunk_by(stay_together));
    if pieces.len() == 1 {
        return line.text();
    }
    let empty = TextLine { items: Vec::new(), ..line.clone() };
    let text_of = |items: &[TextItem]| TextLine { items: items.to_vec(), ..empty.clone() }.text();
    Vec::from_iter(pieces.into_iter().map(|items| text_of(items).trim().to_owned())).join(" ")
}

//! How plain text tells what a page shows by its looks alone.

/// Stands on both sides of a word that is struck out.
pub(super) const STRUCK: &str = "~~";

/// `text` as struck out. Each word is marked, so that no excerpt can lose the mark.
pub(super) fn struck(text: &str) -> String {
    let mark = |piece: &str| match piece.trim_end() {
        "" => piece.to_owned(),
        word => format!("{STRUCK}{}{STRUCK}{}", word.replace('~', "∼"), &piece[word.len()..]),
    };
    text.split_inclusive(char::is_whitespace).map(mark).collect()
}

/// `text` as a superscript, which must not become part of the number or word before it.
#[cfg(feature = "documents")]
pub(super) fn raised(text: &str) -> String {
    const ORDINALS: [&str; 9] = ["st", "nd", "rd", "th", "er", "re", "ème", "tm", "sm"];
    let mark = text.trim();
    let reads_on = ORDINALS.contains(&mark.to_lowercase().as_str())
        || !mark.contains(|it: char| it.is_alphanumeric());
    if reads_on { text.to_owned() } else { text.replacen(mark, &format!("^{mark}"), 1) }
}

/// A tick box.
#[cfg(feature = "documents")]
pub(super) fn tick_box(is_ticked: bool) -> &'static str {
    if is_ticked { "☒" } else { "☐" }
}

//! How plain text tells what a page shows by its looks alone.
//!
//! | In the text | On the page |
//! |---|---|
//! | `may ~~not~~ sublet` | A word that is struck out. A quote that has it as an ordinary word is not found. |
//! | `$250^1` | A superscript |
//! | `log_10 100` | A subscript that would lengthen a number. Others read on: `CO2`. |
//! | `[^1]` | The mark of a note, whose text comes at the end |
//! | `☒ Yes ☐ No` | Tick boxes |
//! | `Salary \| \| 2,100.00` | A row with a blank cell. A merged one has `[merged left]` or `[merged above]`. |
//! | `████` | A black bar over some words |
//! | `[line 12]` | A line's number in the margin of a pleading. A quote passes over it. |
//! | `[Highlighted: 900]`, `[Stamp: Expired]` | A PDF's annotations |
//! | `[Highlighted yellow: 900]` | Marked words. The line follows the text. In a PDF, a filled cell is told so too. |
//! | `[Highlighted yellow: No] after "Fenced? Yes"` | The same, if the text has those words elsewhere too |
//! | `[Highlighted by red letters: late]` | Words in any colour but blue or grey |
//! | `[On Stock, a cell of B2:B9 is filled red where the value is less than 10]` | A conditional format in XLSX or ODS. Its rule is given, and not worked out. |
//! | `[Filled red: Pump under State]` | A cell that its colour or a dot sets apart. Grey counts in an empty cell. |
//! | `[Quoted:]` | The start of an earlier mail in a reply |
//! | `[Picture 2]` | A picture, which is shown after the text |

/// Stands on both sides of a word that is struck out.
pub(super) const STRUCK: &str = "~~";

/// Stands for a black bar over some words.
#[cfg(feature = "documents")]
pub(super) const BLACKED_OUT: &str = "████";
#[cfg(feature = "documents")]
pub(super) const HIDDEN_SLIDE: &str = "[This slide is hidden, and left out of the show.]\n";
/// The lines around a part of an earlier mail.
pub(super) const QUOTED: [&str; 2] = ["[Quoted:]\n", "[End of quote.]\n"];

/// `text` as struck out. Each word is marked, so that no excerpt can lose the mark.
pub(super) fn struck(text: &str) -> String {
    let mark = |piece: &str| match piece.trim_end() {
        "" => piece.to_owned(),
        word => format!("{STRUCK}{}{STRUCK}{}", word.replace('~', "∼"), &piece[word.len()..]),
    };
    text.split_inclusive(char::is_whitespace).map(mark).collect()
}

/// `text` as a superscript, which must not become part of the number or word before it.
pub(super) fn raised(text: &str) -> String {
    const ORDINALS: [&str; 9] = ["st", "nd", "rd", "th", "er", "re", "ème", "tm", "sm"];
    let mark = text.trim();
    let reads_on = ORDINALS.contains(&mark.to_lowercase().as_str())
        || !mark.contains(|it: char| it.is_alphanumeric());
    if reads_on { text.to_owned() } else { text.replacen(mark, &format!("^{mark}"), 1) }
}

/// Stand around a subscript until [`with_subscripts`] has seen its neighbours.
pub(super) const LOWERED: [char; 2] = ['\u{e002}', '\u{e003}'];

pub(super) fn lowered(text: &str) -> String {
    format!("{}{text}{}", LOWERED[0], LOWERED[1])
}

/// Sets a subscript apart where it would lengthen a number: `log_10 100`, but `CO2`.
pub(super) fn with_subscripts(text: String) -> String {
    if !text.contains(LOWERED) {
        return text;
    }
    let fuse = |a: &str, b: &str| a.ends_with(char::is_numeric) && b.starts_with(char::is_numeric);
    let text = text.replace(&String::from_iter([LOWERED[1], LOWERED[0]]), "");
    let mut pieces = text.split(LOWERED[0]);
    let mut all = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (low, after) = piece.split_once(LOWERED[1]).unwrap_or((piece, ""));
        let mark = if fuse(&all, low) || fuse(low, after) { "_" } else { "" };
        all.extend([mark, low, if fuse(low, after) { " " } else { "" }, after]);
    }
    all.replace(LOWERED, "")
}

/// A line for a connector between two shapes, if both have text.
#[cfg(feature = "documents")]
pub(super) fn connector(from: &str, link: &str, to: &str) -> String {
    match [from, to].map(|text| Vec::from_iter(text.split_whitespace()).join(" ")) {
        [from, to] if from.is_empty() || to.is_empty() => String::new(),
        [from, to] => format!("[Joined by a line: {from} {link} {to}]\n"),
    }
}

/// A tick box.
pub(super) fn tick_box(is_ticked: bool) -> &'static str {
    if is_ticked { "☒" } else { "☐" }
}

/// A line for a table's row, unless it is empty. A bar ends each cell but the last.
pub(super) fn table_row<'a>(cells: impl IntoIterator<Item = &'a str>) -> String {
    let mut line = String::new();
    for cell in cells {
        line.extend(cell.replace('|', "¦").split_whitespace().flat_map(|word| [word, " "]));
        line += "| ";
    }
    line.truncate(line.trim_end_matches(['|', ' ']).len());
    if line.is_empty() { line } else { line + "\n" }
}

/// An item's number in the style of a list whose first is `a`, `A`, `i`, `I` or `1`.
pub(super) fn numeral(number: u32, first: &str) -> String {
    const ROMAN: [&str; 10] = ["", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix"];
    let numeral = match (first, number) {
        ("a" | "A", 1..=26) => char::from(b'a' + number as u8 - 1).to_string(),
        ("i" | "I", 1..40) => "x".repeat(number as usize / 10) + ROMAN[number as usize % 10],
        _ => number.to_string(),
    };
    if matches!(first, "A" | "I") { numeral.to_uppercase() } else { numeral }
}

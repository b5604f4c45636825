//! The colours of an Office file's cells and words.

use std::collections::HashMap;

use super::{
    archive::Archive,
    office,
    xml::{Element, Node},
};
use crate::documents::{
    colour::{self, Cell, Hue},
    highlights::Highlights,
};

/// In cells of one colour. A longer run goes on to the sheet's edge.
const LONGEST_BAR: usize = 60;
/// Stands for the hue of what is hidden or struck out.
pub(super) const UNREAD: &str = "unread";
/// Stands for the hue of a heading that has none.
pub(super) const HEADING: &str = "heading";

/// The lines for the filled cells of all tables in `part`, whose rows and cells have these names.
pub(super) fn filled_cells(
    part: &Element,
    [table, row, cell]: [&str; 3],
    fill: impl Fn(&Element) -> Hue,
) -> String {
    let cells = |row: &Element| {
        let mut next = 0_usize;
        let placed = |it: &Element| {
            let count =
                |it: Option<&str>| it.and_then(|it| it.parse::<u16>().ok()).map_or(1, usize::from);
            let repeats = count(it.get("number-columns-repeated"));
            let first = next;
            next += repeats * count(it.child("tcPr").and_then(|it| it.value_of("gridSpan")));
            let (words, fill) = (plain_words(it), fill(it).filter(|it| *it != UNREAD));
            let named = if fill.is_some() && repeats <= LONGEST_BAR { repeats } else { 1 };
            (first..first + named).map(move |column| Cell::new(column, &words, fill))
        };
        let is_shown = row.get("visibility").is_none_or(|it| it == "visible");
        Vec::from_iter(
            row.elements().filter(|it| is_shown && it.name().ends_with(cell)).flat_map(placed),
        )
    };
    let lines = |it: &Element| Vec::from_iter(it.find_all(row).into_iter().map(cells));
    part.find_all(table).into_iter().map(|it| colour::filled_cells(&lines(it))).collect()
}

/// Whether a run's properties hide it or strike it out.
pub(super) fn is_unread(properties: &Element) -> bool {
    let is_on = |it: &Element| !matches!(it.get("val"), Some("0" | "false" | "off"));
    ["vanish", "strike", "dstrike"].iter().any(|it| properties.child(it).is_some_and(is_on))
        || properties.get("strike").is_some_and(|it| it != "noStrike")
}

/// The text of an element, without the runs that are hidden, deleted or struck.
fn plain_words(element: &Element) -> String {
    match element.name() {
        "del" | "moveFrom" | "annotation" => String::new(),
        "r" if element.child("rPr").is_some_and(is_unread) => String::new(),
        "r" => element.find_all("t").into_iter().map(Element::text).collect(),
        "p" if element.find_all("r").is_empty() => element.text() + " ",
        "p" => String::from_iter(element.elements().map(plain_words)) + " ",
        _ => element.elements().map(plain_words).collect(),
    }
}

/// A line for each stretch of words that have a `mark`, their own or their paragraph's. `holders`
/// are the elements that text stands in.
pub(super) fn highlights(
    part: &Element,
    holders: &[&str],
    mark: impl Fn(&Element) -> Hue,
) -> String {
    let mut highlights = Highlights::default();
    add_words(part, None, holders, &mark, &mut highlights);
    highlights.lines()
}

fn add_words(
    element: &Element,
    outer: Hue,
    holders: &[&str],
    mark: &impl Fn(&Element) -> Hue,
    highlights: &mut Highlights,
) {
    let hue = match element.name() {
        "del" | "moveFrom" | "annotation" | "tracked-changes" | "Fallback" => return,
        "p" | "r" | "span" => mark(element).or(outer),
        "s" | "tab" | "br" | "line-break" => return highlights.push(" ", outer),
        _ => outer,
    };
    let is_heading = element.name() == "h" || hue == Some(HEADING);
    let hue = hue.filter(|it| *it != HEADING);
    for child in element.children.iter().filter(|_| hue != Some(UNREAD)) {
        match child {
            Node::Element(child) => add_words(child, hue, holders, mark, highlights),
            Node::Text(text) if holders.contains(&element.name()) => highlights.push(text, hue),
            Node::Text(_) => {}
        }
    }
    if is_heading {
        highlights.end_heading();
    }
    if matches!(element.name(), "p" | "h") {
        highlights.end_line();
    }
}

/// The lines for the filled cells and the highlights of an OpenDocument file's `part`.
pub(super) fn of_open_document(part: &Element, grounds: &Grounds) -> String {
    let ground = |it: &Element| grounds.get(it.get("style-name")?).copied();
    filled_cells(part, ["table", "table-row", "table-cell"], ground)
        + &highlights(part, &["p", "h", "span", "a"], ground)
}

/// The hues behind OpenDocument's styles, by their names.
pub(super) type Grounds = HashMap<String, &'static str>;

/// The styles that a user can name, in the file's part for styles.
pub(super) fn named_styles(archive: &mut Archive<'_>) -> Element {
    let part = office::tree(archive, "styles.xml").unwrap_or_default();
    part.child("styles").cloned().unwrap_or_default()
}

pub(super) fn grounds(content: &Element, named: &Element) -> Grounds {
    let mut grounds = Grounds::new();
    for style in [named, content].into_iter().flat_map(|it| it.find_all("style")) {
        let is_unread =
            |it: &Element| super::sheets::ods::is_struck(it) || it.get("display") == Some("none");
        let properties = || style.elements();
        let fill = properties().find_map(|it| it.get("background-color").or(it.get("fill-color")));
        let inherited = || grounds.get(style.get("parent-style-name")?).copied();
        let letters = properties().find_map(|it| colour::hue(it.get("color")?));
        let is_white = fill.is_none() && properties().any(|it| it.get("color") == Some("#ffffff"));
        let hue = match style.get("family") {
            _ if properties().any(is_unread) => Some(UNREAD),
            Some("text") if is_white => Some(UNREAD),
            _ => colour::mark(fill.map_or_else(inherited, colour::hue), letters),
        };
        grounds.extend(style.get("name").map(str::to_owned).zip(hue));
    }
    grounds
}

/// The colours that a workbook or a presentation refers to by name.
pub(super) struct Theme(Element);

impl Theme {
    pub fn of(archive: &mut Archive<'_>, folder: &str) -> Self {
        let part = office::tree(archive, &format!("{folder}/theme/theme1.xml")).unwrap_or_default();
        Self(part.find_all("clrScheme").into_iter().next().cloned().unwrap_or_default())
    }

    /// In hexadecimal digits.
    pub fn colour(&self, name: &str) -> Option<&str> {
        let colour = self.0.child(name)?.elements().next()?;
        colour.get("lastClr").or(colour.get("val"))
    }
}

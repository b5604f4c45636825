//! The colours of an Office file's cells and words.

use std::collections::HashMap;

use super::{archive::Archive, office, xml::Element};
use crate::documents::colour::{self, Cell};

/// The lines for the filled cells of all tables in `part`, whose rows and cells have these names.
pub(super) fn filled_cells(
    part: &Element,
    [table, row, cell]: [&str; 3],
    fill: impl Fn(&Element) -> Option<&'static str>,
) -> String {
    let cells = |row: &Element| {
        let mut next = 0_usize;
        let placed = |it: &Element| {
            let span = it.get("number-columns-repeated");
            let span = span.or_else(|| it.child("tcPr")?.value_of("gridSpan"));
            let column = next;
            next += usize::from(span.and_then(|it| it.parse::<u16>().ok()).unwrap_or(1));
            Cell::new(column, &plain_words(it), fill(it))
        };
        let is_shown = row.get("visibility").is_none_or(|it| it == "visible");
        Vec::from_iter(
            row.elements().filter(|it| is_shown && it.name().ends_with(cell)).map(placed),
        )
    };
    let lines = |it: &Element| Vec::from_iter(it.find_all(row).into_iter().map(cells));
    part.find_all(table).into_iter().map(|it| colour::filled_cells(&lines(it))).collect()
}

/// The text of an element, without the runs that are hidden, deleted or struck.
fn plain_words(element: &Element) -> String {
    let is_off = |style: &Element| {
        ["vanish", "strike", "dstrike"].iter().any(|it| style.child(it).is_some())
            || style.get("strike").is_some_and(|it| it != "noStrike")
    };
    match element.name() {
        "del" | "moveFrom" | "annotation" => String::new(),
        "r" if element.child("rPr").is_some_and(is_off) => String::new(),
        "r" => element.find_all("t").into_iter().map(Element::text).collect(),
        "p" if element.find_all("r").is_empty() => element.text() + " ",
        "p" => String::from_iter(element.elements().map(plain_words)) + " ",
        _ => element.elements().map(plain_words).collect(),
    }
}

/// A line for each stretch of a paragraph whose runs have a `marker` of one colour.
pub(super) fn highlights(
    part: &Element,
    run: &str,
    marker: impl Fn(&Element) -> Option<&'static str>,
) -> String {
    let mut lines = String::new();
    for mut paragraph in part
        .find_all("p")
        .into_iter()
        .filter(|it| it.find_all(run).into_iter().any(|it| marker(it).is_some()))
        .cloned()
    {
        paragraph.retain(|it| !matches!(it.name(), "del" | "moveFrom"));
        for stretch in paragraph.find_all(run).chunk_by(|a, b| marker(a) == marker(b)) {
            let words = |it: &&Element| if run == "r" { plain_words(it) } else { it.text() };
            let text = String::from_iter(stretch.iter().map(words));
            lines.extend(marker(stretch[0]).map(|hue| colour::highlighted(hue, &text)));
        }
    }
    lines
}

/// The lines for the filled cells and the highlights of an OpenDocument file's `part`.
pub(super) fn of_open_document(part: &Element, grounds: &Grounds) -> String {
    let ground = |it: &Element| grounds.get(it.get("style-name")?).copied();
    filled_cells(part, ["table", "table-row", "table-cell"], ground)
        + &highlights(part, "span", ground)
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
        let properties = || style.elements().filter(|it| !is_unread(it));
        let fill = properties().find_map(|it| it.get("background-color").or(it.get("fill-color")));
        let inherited = || grounds.get(style.get("parent-style-name")?).copied();
        let letters = properties().find_map(|it| colour::hue(it.get("color")?));
        let hue = fill.map_or_else(inherited, colour::hue).or(colour::red_letters(letters));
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

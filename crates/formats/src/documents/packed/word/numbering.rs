//! Where Word numbers a DOCX file's paragraphs otherwise than anydoc would.

use std::collections::HashMap;

use crate::documents::packed::xml::{Element, Node};

pub(super) const LONGEST_STYLE_CHAIN: usize = 32;

/// Stands before a number that has two digits, as in "Section 2.01".
const PADDED: char = '\u{e000}';

/// A document's styles by their ids.
pub(super) struct Styles<'a>(HashMap<&'a str, &'a Element>);

impl<'a> Styles<'a> {
    pub fn of(part: Option<&'a Element>) -> Self {
        Self(by_id(part, "style", "styleId"))
    }

    /// A style, and those that it is based on.
    pub fn chain(&self, id: Option<&str>) -> impl Iterator<Item = &'a Element> {
        let style = |id: Option<&str>| self.0.get(id?).copied();
        std::iter::successors(style(id), move |it| style(it.value_of("basedOn")))
            .take(LONGEST_STYLE_CHAIN)
    }
}

/// anydoc has no numbers with a leading zero, so the patterns of a list's labels mark them.
pub(super) fn mark_padded(list: &mut Element) {
    let is_padded = |level: &&Element| level.value_of("numFmt") == Some("decimalZero");
    let padded = Vec::from_iter(
        list.elements().filter(is_padded).filter_map(|it| it.get("ilvl")?.parse::<u8>().ok()),
    );
    for pattern in list.elements_mut().filter_map(|level| level.child_mut("lvlText")) {
        for place in padded.iter().map(|&level| format!("%{}", u16::from(level) + 1)) {
            let marked =
                pattern.get("val").unwrap_or_default().replace(&place, &format!("{PADDED}{place}"));
            pattern.set_value(&marked);
        }
    }
}

/// `text` with a zero for each mark that stands before a single digit.
pub(super) fn padded(text: &str) -> String {
    let mut pieces = text.split(PADDED);
    let mut padded = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let digits = piece.bytes().take_while(u8::is_ascii_digit).count();
        padded.extend([if digits == 1 { "0" } else { "" }, piece]);
    }
    padded
}

/// In Word, lists of one definition count on from each other, until one restarts. anydoc counts each
/// by itself, so a paragraph is moved to the list whose count it goes on with.
pub(super) fn share_counters(document: &mut Element, numbering: &Element, styles: &Styles<'_>) {
    let lists = by_id(Some(numbering), "num", "numId");
    // For each definition, the list that counts now.
    let mut counting: HashMap<&str, &str> = HashMap::new();
    document.visit(&mut |properties| {
        if properties.name() != "pPr" {
            return;
        }
        let Some((&id, list)) = list_id(properties, styles).and_then(|id| lists.get_key_value(id))
        else {
            return;
        };
        let Some(definition) = list.value_of("abstractNumId") else { return };
        let level = properties.child("numPr").and_then(|it| it.value_of("ilvl")).unwrap_or("0");
        if list.child("lvlOverride").is_none() {
            let current = *counting.entry(definition).or_insert(id);
            if current != id {
                move_to(properties, current);
            }
        } else if level == "0" && only_restarts(list) {
            counting.insert(definition, id);
        }
    });
}

fn by_id<'a>(part: Option<&'a Element>, name: &str, id: &str) -> HashMap<&'a str, &'a Element> {
    let elements = part.into_iter().flat_map(Element::elements).filter(|it| it.name() == name);
    elements.filter_map(|it| Some((it.get(id)?, it))).collect()
}

/// The list that a paragraph names, or else the nearest of its styles that does.
fn list_id<'a>(properties: &'a Element, styles: &Styles<'a>) -> Option<&'a str> {
    let named = |properties: &'a Element| properties.child("numPr")?.value_of("numId");
    named(properties).or_else(|| {
        styles.chain(properties.value_of("pStyle")).find_map(|it| named(it.child("pPr")?))
    })
}

/// Whether a list looks like the others of its definition, and starts its first level anew.
fn only_restarts(list: &Element) -> bool {
    let overrides = list.find_all("lvlOverride");
    overrides.iter().all(|it| it.child("lvl").is_none())
        && overrides
            .iter()
            .any(|it| it.get("ilvl") == Some("0") && it.child("startOverride").is_some())
}

fn move_to(properties: &mut Element, list: &str) {
    let mut id = properties.sibling("numId");
    id.set_value(list);
    match properties.child_mut("numPr") {
        Some(numbering) => numbering.children.insert(0, Node::Element(id)),
        None => properties.children.push(Node::Element(properties.sibling("numPr").with(id))),
    }
}

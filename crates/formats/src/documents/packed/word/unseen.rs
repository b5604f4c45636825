//! What a DOCX file holds and Word does not show, beyond text that is marked as hidden.

use std::collections::HashSet;

use super::numbering::Styles;
use crate::documents::packed::xml::{Element, Node};

/// The relationships of the first-page and even-page headers and footers that are switched off.
pub(super) fn unused_margins(document: &Element, settings: Option<&Element>) -> HashSet<String> {
    let is_on = |switch: Option<&Element>| {
        switch.is_some_and(|it| !matches!(it.get("val"), Some("0" | "false" | "off")))
    };
    let has_even = is_on(settings.and_then(|it| it.child("evenAndOddHeaders")));
    let mut unused = HashSet::new();
    // A section that names none has those of the section before it.
    let mut has_first = false;
    for section in document.find_all("sectPr").into_iter().rev() {
        has_first |= is_on(section.child("titlePg"));
        let is_off = |it: &&Element| match it.get("type") {
            Some("first") => !has_first,
            Some("even") => !has_even,
            _ => false,
        };
        unused.extend(
            section.elements().filter(is_off).filter_map(|it| it.get("id")).map(str::to_owned),
        );
    }
    unused
}

/// Whether there is a shape or a picture that text could stand on.
pub(super) fn has_backdrop(part: &Element) -> bool {
    ["background", "anchor", "pict"].iter().any(|name| !part.find_all(name).is_empty())
}

/// Hides the runs of the body's own paragraphs that have the colour of what is behind them.
pub(super) fn hide_camouflaged(document: &mut Element, styles: &Styles<'_>, is_page_white: bool) {
    let shading = |properties: &Element| {
        properties.child("shd")?.get("fill").filter(|it| *it != "auto").map(str::to_uppercase)
    };
    let is_shaded =
        |id: Option<&str>| styles.chain(id).any(|style| !style.find_all("shd").is_empty());
    let body = document.child_mut("body").into_iter().flat_map(Element::elements_mut);
    for paragraph in body.filter(|it| it.name() == "p") {
        let layout = paragraph.child("pPr");
        let is_plain = is_page_white && !is_shaded(layout.and_then(|it| it.value_of("pStyle")));
        let ground = layout.and_then(shading).or(is_plain.then(|| "FFFFFF".into()));
        for properties in paragraph.elements_mut().filter_map(|run| run.child_mut("rPr")) {
            let ground = match properties.value_of("highlight") {
                Some("black") => Some("000000".into()),
                Some(_) => None,
                None if is_shaded(properties.value_of("rStyle")) => None,
                None => shading(properties).or(ground.clone()),
            };
            if ground.is_some() && properties.value_of("color").map(str::to_uppercase) == ground {
                properties.children.push(Node::Element(properties.sibling("vanish")));
            }
        }
    }
}

/// Whether a table's row or a whole paragraph was deleted with changes tracked.
pub(super) fn is_deleted(element: &Element) -> bool {
    let is_marked =
        |properties: &Element| properties.child("del").or(properties.child("moveFrom")).is_some();
    let is_left =
        |it: &Element| !matches!(it.name(), "del" | "moveFrom") && !it.text().trim().is_empty();
    element.child("trPr").is_some_and(is_marked)
        || element.child("pPr").and_then(|it| it.child("rPr")).is_some_and(is_marked)
            && !element.elements().any(is_left)
}

//! What a DOCX file holds and Word does not show, beyond text that is marked as hidden.

use std::collections::HashSet;

use super::numbering::Styles;
use crate::documents::{
    notation::BLACKED_OUT,
    packed::xml::{Element, Node},
};

const BLACK: &str = "000000";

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
    let is_behind = |shape: &Element| {
        matches!(shape.get("behindDoc"), Some("1" | "true"))
            || shape.elements().any(|it| it.get("style").is_some_and(|it| it.contains("z-index:-")))
    };
    part.child("background").is_some()
        || ["anchor", "pict"].iter().any(|name| part.find_all(name).into_iter().any(is_behind))
}

/// Hides the runs that have the colour of what is behind them, but for those in text boxes.
pub(super) fn hide_camouflaged(document: &mut Element, styles: &Styles<'_>, is_page_white: bool) {
    hide_on(document, styles, is_page_white.then(|| "FFFFFF".into()));
}

/// `ground` is the colour behind `element`, if that is known.
fn hide_on(element: &mut Element, styles: &Styles<'_>, mut ground: Option<String>) {
    let properties =
        element.elements().find(|it| matches!(it.name(), "tblPr" | "tcPr" | "pPr" | "rPr"));
    if let Some(properties) = properties {
        let style = ["tblStyle", "pStyle", "rStyle"].iter().find_map(|it| properties.value_of(it));
        let shading = properties.child("shd");
        let is_patterned =
            shading.is_some_and(|it| !matches!(it.get("val"), Some("clear" | "nil")));
        ground = match (properties.value_of("highlight"), shading.and_then(|it| it.get("fill"))) {
            (Some("black"), _) => Some(BLACK.into()),
            (Some(_), _) => None,
            _ if is_patterned => None,
            (_, Some(fill)) if fill != "auto" => Some(fill.to_uppercase()),
            _ if styles.chain(style).any(|it| !it.find_all("shd").is_empty()) => None,
            _ => ground,
        };
    }
    if element.name() != "r" {
        return element.elements_mut().for_each(|child| hide_on(child, styles, ground.clone()));
    }
    let Some(properties) = element.child_mut("rPr") else { return };
    // Word turns text white on black shading, but not under a black marker.
    let by_default = properties.value_of("highlight").map(|_| BLACK);
    let colour = properties.value_of("color").filter(|it| *it != "auto").or(by_default);
    match ground.filter(|ground| colour.is_some_and(|it| it.eq_ignore_ascii_case(ground))) {
        Some(ground) if ground == BLACK => {
            element.children = vec![Node::Element(element.sibling("t").with_text(BLACKED_OUT))];
        }
        Some(_) => properties.children.push(Node::Element(properties.sibling("vanish"))),
        None => {}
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

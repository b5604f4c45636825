//! Rewrites an OpenDocument file so that comments are notes, and headers and footers paragraphs.

use std::collections::{HashMap, HashSet};

use crate::documents::packed::{
    Budget, office,
    xml::{Element, Node},
};

const CONTENT: &str = "content.xml";
const STYLES: &str = "styles.xml";

pub(super) fn rewrite(bytes: &[u8], budget: Budget) -> Result<Vec<u8>, String> {
    let mut archive = office::open(bytes, budget)?;
    let mut edited = HashMap::new();
    let mut margins = Vec::new();
    if archive.index_for_name(STYLES).is_some() {
        let mut styles = office::tree(&mut archive, STYLES)?;
        margins = margins_in(&mut styles);
        edited.insert(STYLES.to_owned(), styles);
    }
    let mut content = office::tree(&mut archive, CONTENT)?;
    let body = content.elements_mut().filter(|it| it.name() == "body");
    for text in body.flat_map(Element::elements_mut).filter(|it| it.name() == "text") {
        text.children.append(&mut margins);
    }
    edited.insert(CONTENT.to_owned(), content);
    edited.values_mut().for_each(|tree| tree.visit(&mut simplify));
    office::repack(&mut archive, &edited)
}

fn margins_in(styles: &mut Element) -> Vec<Node> {
    let mut nodes = Vec::new();
    let mut texts = HashSet::new();
    styles.visit(&mut |element| {
        let label = match element.name() {
            "header" | "header-first" | "header-left" => "[Header]",
            "footer" | "footer-first" | "footer-left" => "[Footer]",
            _ => return,
        };
        if is_shown(element) && !element.text().trim().is_empty() && texts.insert(element.text()) {
            nodes.push(Node::Element(Element::new("text:p").with_text(label)));
            // Their styles' names would now mean those of the body.
            element.visit(&mut |inner| inner.remove("style-name"));
            nodes.append(&mut element.children);
        }
    });
    nodes
}

fn is_shown(element: &Element) -> bool {
    !matches!(element.get("display"), Some("none" | "false"))
}

fn simplify(element: &mut Element) {
    match element.name() {
        "text-properties" => restyle(element),
        "section" if !is_shown(element) => element.children.clear(),
        "annotation" => {
            let author = element.child("creator").map(|it| format!(", by {}", it.text()));
            let label = format!("[Comment{}]", author.unwrap_or_default());
            let mut body =
                Element::new("text:note-body").with(Element::new("text:p").with_text(label));
            element.retain(|child| matches!(child.name(), "p" | "list"));
            body.children.append(&mut element.children);
            *element = Element::new("text:note").with(body);
        }
        _ => {}
    }
}

fn restyle(properties: &mut Element) {
    properties.remove("font-weight");
    properties.remove("font-style");
    if let Some(position) = properties.get("text-position") {
        let is_raised = !["sub", "-", "0"].iter().any(|it| position.starts_with(it));
        properties.set("fo:font-weight", if is_raised { "bold" } else { "normal" });
    }
    if properties.get("display").is_some() {
        properties.set("fo:font-style", if is_shown(properties) { "normal" } else { "italic" });
    }
}

//! A paragraph that lacks some of the stops of those above it passes several columns with one tab.

use std::collections::HashMap;

use crate::documents::packed::xml::{Element, Node};

/// Word allows no more.
const MOST_STOPS: usize = 64;

pub(super) fn align_in_docx(document: &mut Element) {
    let stops = |paragraph: &Element| {
        let all = paragraph.child("pPr").map(|it| it.find_all("tab")).unwrap_or_default();
        positions(all.into_iter().filter(|it| it.get("val") != Some("clear")), "pos")
    };
    document.visit(&mut |parent| align(parent, stops));
}

pub(super) fn align_in_odt(content: &mut Element) {
    let stops = |style: &Element| {
        let positions = positions(style.find_all("tab-stop").into_iter(), "position");
        Some((style.get("name")?.to_owned(), positions))
    };
    let styles: HashMap<_, _> = content.find_all("style").into_iter().filter_map(stops).collect();
    let stops = |paragraph: &Element| {
        paragraph.get("style-name").and_then(|it| styles.get(it)).cloned().unwrap_or_default()
    };
    content.visit(&mut |parent| align(parent, stops));
}

fn positions<'a>(stops: impl Iterator<Item = &'a Element>, attribute: &str) -> Vec<String> {
    stops.filter_map(|it| it.get(attribute)).take(MOST_STOPS).map(str::to_owned).collect()
}

/// Gives the paragraphs of `parent` a tab for each column that they pass.
fn align(parent: &mut Element, stops_of: impl Fn(&Element) -> Vec<String>) {
    let mut columns = Vec::new();
    for paragraph in parent.elements_mut().filter(|it| it.name() == "p") {
        let own = stops_of(paragraph);
        let reached: Option<Vec<_>> =
            own.iter().map(|stop| Some(1 + columns.iter().position(|it| it == stop)?)).collect();
        match reached.filter(|it| !it.is_empty()) {
            Some(reached) => repeat_tabs(paragraph, &reached),
            None if own.is_empty() && paragraph.text().trim().is_empty() => {}
            None => columns = own,
        }
    }
}

fn repeat_tabs(paragraph: &mut Element, reached: &[usize]) {
    let lasts = [0].iter().chain(reached);
    let mut steps = reached.iter().zip(lasts).map(|(column, last)| column.saturating_sub(*last));
    repeat_each(paragraph, &mut steps);
}

fn repeat_each(element: &mut Element, steps: &mut impl Iterator<Item = usize>) {
    for mut node in std::mem::take(&mut element.children) {
        match &mut node {
            Node::Element(tab) if tab.name() == "tab" => {
                let added =
                    (1..steps.next().unwrap_or(1)).map(|_| Node::Element(tab.sibling("tab")));
                element.children.extend(added);
            }
            Node::Element(inner)
                if matches!(inner.name(), "r" | "span" | "ins" | "hyperlink" | "a") =>
            {
                repeat_each(inner, steps);
            }
            _ => {}
        }
        element.children.push(node);
    }
}

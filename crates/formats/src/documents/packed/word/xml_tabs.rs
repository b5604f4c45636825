//! Gives the paragraphs of DOCX and ODT a tab for each column that they pass.

use std::collections::HashMap;

use super::{
    numbering::{LONGEST_STYLE_CHAIN, Styles},
    tab_stops::{self, Line, MOST_STOPS},
};
use crate::documents::packed::{
    placement::points,
    xml::{Element, Node},
};

/// What stands between a paragraph and its words.
const SPANS: [&str; 5] = ["r", "span", "ins", "hyperlink", "a"];

pub(super) fn align_docx(document: &mut Element, styles: &Styles<'_>, is_unsure: &mut bool) {
    let length = |it: &str| it.parse().ok().or_else(|| twips(it));
    let line = |paragraph: &Element| {
        let named = paragraph.child("pPr").and_then(|it| it.value_of("pStyle"));
        let holders = [paragraph].into_iter().chain(styles.chain(named));
        let properties = Vec::from_iter(holders.filter_map(|it| it.child("pPr")));
        let mut stops = Vec::new();
        let lists = properties.iter().rev().filter_map(|it| it.child("tabs"));
        for stop in lists.flat_map(|it| it.elements().take(MOST_STOPS)) {
            let position = stop.get("pos").and_then(length);
            let is_set = !matches!(stop.get("val"), Some("clear" | "bar" | "num"));
            stops.retain(|it| Some(*it) != position);
            stops.extend(position.filter(|_| is_set));
        }
        let indent = |name| properties.iter().find_map(|it| length(it.child("ind")?.get(name)?));
        let left = indent("left").or_else(|| indent("start")).unwrap_or(0_i32);
        let first = indent("hanging").map(i32::saturating_neg).or_else(|| indent("firstLine"));
        Line { stops, indent: left.saturating_add(first.unwrap_or(0)), ..Line::default() }
    };
    let tab = |paragraph: &Element| paragraph.sibling("r").with(paragraph.sibling("tab"));
    document.visit(&mut |parent| align(parent, line, tab, is_unsure));
}

/// `named` has the styles that are not in `content`.
pub(super) fn align_odt(content: &mut Element, named: &Element, is_unsure: &mut bool) {
    let entry = |style: &Element| {
        let properties = style.child("paragraph-properties").cloned().unwrap_or_default();
        let parent = style.get("parent-style-name").map(str::to_owned);
        Some((style.get("name")?.to_owned(), (properties, parent)))
    };
    let all = [named, content].into_iter().flat_map(|it| it.find_all("style"));
    let styles: HashMap<_, _> = all.filter_map(entry).collect();
    let line = |paragraph: &Element| {
        let own = paragraph.get("style-name").and_then(|it| styles.get(it));
        let chain = std::iter::successors(own, |(_, parent)| styles.get(parent.as_ref()?));
        let properties = Vec::from_iter(chain.take(LONGEST_STYLE_CHAIN).map(|(it, _)| it));
        let length = |name| properties.iter().find_map(|it| twips(it.get(name)?)).unwrap_or(0);
        let left = length("margin-left");
        // Here stops count from the margin of the paragraph, and not of the page.
        let position = |stop: &Element| Some(left.saturating_add(twips(stop.get("position")?)?));
        let list = properties.iter().find_map(|it| it.child("tab-stops"));
        let stops = list.into_iter().flat_map(Element::elements).filter_map(position).collect();
        Line { stops, indent: left.saturating_add(length("text-indent")), ..Line::default() }
    };
    let tab = |paragraph: &Element| paragraph.sibling("tab");
    content.visit(&mut |parent| align(parent, line, tab, is_unsure));
}

fn twips(length: &str) -> Option<i32> {
    Some((points(length)? * 20.0).round() as i32)
}

fn align(
    parent: &mut Element,
    line_of: impl Fn(&Element) -> Line,
    tab_for: impl Fn(&Element) -> Element,
    is_unsure: &mut bool,
) {
    if is_part_of_a_list(parent) {
        return;
    }
    let mut paragraphs = Vec::new();
    gather(parent, &mut paragraphs);
    let measured = |paragraph: &&mut Element| {
        let mut line = line_of(paragraph);
        measure(paragraph, &mut line);
        line
    };
    let placed = tab_stops::place(&Vec::from_iter(paragraphs.iter().map(measured)), is_unsure);
    for (paragraph, tabs) in paragraphs.into_iter().zip(placed) {
        if tabs.steps.iter().any(|step| *step > 1) {
            repeat_tabs(paragraph, &tabs.steps, &mut 0);
        }
        let start = usize::from(paragraph.child("pPr").is_some());
        let lead = Vec::from_iter((0..tabs.lead).map(|_| Node::Element(tab_for(paragraph))));
        paragraph.children.splice(start..start, lead);
    }
}

fn is_part_of_a_list(element: &Element) -> bool {
    matches!(element.name(), "list" | "list-item")
}

/// The paragraphs of `parent` and of its lists, but for blank ones.
fn gather<'a>(parent: &'a mut Element, paragraphs: &mut Vec<&'a mut Element>) {
    for child in parent.elements_mut() {
        if is_part_of_a_list(child) {
            gather(child, paragraphs);
        } else if matches!(child.name(), "p" | "h") && !child.text().trim().is_empty() {
            paragraphs.push(child);
        }
    }
}

fn measure(element: &Element, line: &mut Line) {
    for node in &element.children {
        match node {
            Node::Text(text) if line.tabs == 0 => line.label += text.chars().count(),
            Node::Element(it) if it.name() == "tab" => line.tabs += 1,
            Node::Element(it) if it.name() == "t" || SPANS.contains(&it.name()) => {
                measure(it, line)
            }
            _ => {}
        }
    }
}

/// `passed` counts the tabs since the line's start.
fn repeat_tabs(element: &mut Element, steps: &[usize], passed: &mut usize) {
    for mut node in std::mem::take(&mut element.children) {
        if let Node::Element(inner) = &mut node {
            match inner.name() {
                "tab" => {
                    let step = steps.get(*passed).copied().unwrap_or(1);
                    element.children.extend((1..step).map(|_| Node::Element(inner.sibling("tab"))));
                    *passed += 1;
                }
                "br" | "line-break" => *passed = 0,
                name if SPANS.contains(&name) => repeat_tabs(inner, steps, passed),
                _ => {}
            }
        }
        element.children.push(node);
    }
}

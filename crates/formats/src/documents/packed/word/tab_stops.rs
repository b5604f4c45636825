//! A paragraph that lacks some of the stops of those around it passes several columns with one tab.

use std::{collections::HashMap, sync::LazyLock};

use regex::bytes::Regex;

use super::{
    numbering::{LONGEST_STYLE_CHAIN, Styles},
    rtf,
    tabs::MOST_LINES_WITHOUT_TABS,
};
use crate::documents::packed::{
    placement::points,
    xml::{Element, Node},
};

/// Word allows no more.
pub(super) const MOST_STOPS: usize = 64;

/// A paragraph's stops, in twentieths of a point. One that has no tab uses none.
pub(super) type Stops = Vec<i32>;

/// For each paragraph, how many columns each of its tabs passes. Where none is given, it is one.
pub(super) fn steps(paragraphs: &[Stops]) -> Vec<Vec<usize>> {
    let tabbed = Vec::from_iter(paragraphs.iter().enumerate().filter(|(_, it)| !it.is_empty()));
    let mut steps = vec![Vec::new(); paragraphs.len()];
    for block in tabbed.chunk_by(|(a, _), (b, _)| b - a <= MOST_LINES_WITHOUT_TABS + 1) {
        let fullest = block.iter().rev().map(|(_, it)| sorted(it)).max_by_key(Vec::len);
        let columns = fullest.unwrap_or_default();
        for (paragraph, stops) in block {
            steps[*paragraph] = steps_among(&sorted(stops), &columns);
        }
    }
    steps
}

fn sorted(stops: &Stops) -> Stops {
    let mut stops = Vec::from_iter(stops.iter().copied().take(MOST_STOPS));
    stops.sort_unstable();
    stops.dedup();
    stops
}

/// A heading is centred over figures that end at a stop, so the nearest column is taken.
fn steps_among(stops: &[i32], columns: &[i32]) -> Vec<usize> {
    let mut passed = 0;
    let step = |(index, stop): (usize, &i32)| {
        let free = passed..=columns.len().checked_sub(stops.len() - index)?;
        let nearest = free.min_by_key(|column| columns[*column].abs_diff(*stop))?;
        Some(nearest + 1 - std::mem::replace(&mut passed, nearest + 1))
    };
    stops.iter().enumerate().map_while(step).collect()
}

pub(super) fn align_in_docx(document: &mut Element, styles: &Styles<'_>) {
    let stops = |paragraph: &Element| {
        let named = paragraph.child("pPr").and_then(|it| it.value_of("pStyle"));
        let holders = Vec::from_iter([paragraph].into_iter().chain(styles.chain(named)));
        let mut stops = Stops::new();
        let lists = holders.iter().rev().filter_map(|it| it.child("pPr")?.child("tabs"));
        for stop in lists.flat_map(|it| it.elements().take(MOST_STOPS)) {
            let position = stop.get("pos").and_then(|it| it.parse().ok().or_else(|| twips(it)));
            stops.retain(|it| Some(*it) != position);
            stops.extend(position.filter(|_| !matches!(stop.get("val"), Some("clear" | "bar"))));
        }
        stops
    };
    document.visit(&mut |parent| align(parent, stops));
}

/// `named` has the styles that are not in `content`.
pub(super) fn align_in_odt(content: &mut Element, named: &Element) {
    let entry = |style: &Element| {
        let list = style.child("paragraph-properties").and_then(|it| it.child("tab-stops"));
        let position = |stop: &Element| twips(stop.get("position")?);
        let stops = list.map(|it| Stops::from_iter(it.elements().filter_map(position)));
        let parent = style.get("parent-style-name").map(str::to_owned);
        Some((style.get("name")?.to_owned(), (stops, parent)))
    };
    let all = [named, content].into_iter().flat_map(|it| it.find_all("style"));
    let styles: HashMap<_, _> = all.filter_map(entry).collect();
    let stops = |paragraph: &Element| {
        let own = paragraph.get("style-name").and_then(|it| styles.get(it));
        let chain = std::iter::successors(own, |(_, parent)| styles.get(parent.as_ref()?));
        chain.take(LONGEST_STYLE_CHAIN).find_map(|(stops, _)| stops.clone()).unwrap_or_default()
    };
    content.visit(&mut |parent| align(parent, stops));
}

/// `copy` has [`rtf::TAB`] for each tab.
pub(super) fn align_in_rtf(copy: &[u8]) -> Vec<u8> {
    static MARK: LazyLock<Regex> = LazyLock::new(|| {
        let tab = regex::escape(rtf::TAB);
        let pattern = format!(r"(?s-u){tab}|\\tx(-?[0-9]+)|\\[a-z]+|\\.");
        Regex::new(&pattern).expect("the pattern is valid")
    });
    let (mut stops, mut paragraphs, mut tabs) = (Stops::new(), Vec::new(), vec![Vec::new()]);
    for mark in MARK.captures_iter(copy) {
        let (whole, number) = (mark.get_match(), mark.get(1));
        let position = number.and_then(|it| str::from_utf8(it.as_bytes()).ok()?.parse().ok());
        stops.extend(position.filter(|_: &i32| stops.len() < MOST_STOPS));
        match whole.as_bytes() {
            br"\pard" => stops.clear(),
            br"\par" | br"\cell" | b"\\\n" | b"\\\r" => {
                let has_tabs = !tabs[paragraphs.len()].is_empty();
                paragraphs.push(if has_tabs { stops.clone() } else { Stops::new() });
                tabs.push(Vec::new());
            }
            tab if tab == rtf::TAB.as_bytes() => tabs[paragraphs.len()].push(whole.start()),
            _ => {}
        }
    }
    // The last paragraph needs no end.
    paragraphs.push(if tabs[paragraphs.len()].is_empty() { Stops::new() } else { stops });
    let (mut aligned, mut copied) = (Vec::with_capacity(copy.len()), 0);
    for (tabs, steps) in tabs.into_iter().zip(steps(&paragraphs)) {
        for (tab, step) in tabs.into_iter().zip(steps) {
            aligned.extend(&copy[std::mem::replace(&mut copied, tab)..tab]);
            aligned.extend(rtf::TAB.repeat(step - 1).bytes());
        }
    }
    aligned.extend(&copy[copied..]);
    aligned
}

fn twips(length: &str) -> Option<i32> {
    Some((points(length)? * 20.0).round() as i32)
}

/// Gives the paragraphs of `parent` a tab for each column that they pass.
fn align(parent: &mut Element, stops_of: impl Fn(&Element) -> Stops) {
    let has_tabs = |paragraph: &Element| {
        let mut content = paragraph.elements().filter(|it| it.name() != "pPr");
        content.any(|it| it.name() == "tab" || !it.find_all("tab").is_empty())
    };
    let is_line = |it: &&mut Element| it.name() == "p" && !it.text().trim().is_empty();
    let paragraphs = Vec::from_iter(parent.elements_mut().filter(is_line));
    let stops = paragraphs.iter().map(|it| if has_tabs(it) { stops_of(it) } else { Stops::new() });
    let steps = steps(&Vec::from_iter(stops));
    for (paragraph, steps) in paragraphs.into_iter().zip(steps) {
        if steps.iter().any(|step| *step > 1) {
            repeat_tabs(paragraph, &steps, &mut 0);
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
                "r" | "span" | "ins" | "hyperlink" | "a" => repeat_tabs(inner, steps, passed),
                _ => {}
            }
        }
        element.children.push(node);
    }
}

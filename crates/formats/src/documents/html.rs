//! HTML as plain text, at a bounded cost.

use std::{
    collections::HashSet,
    io::{self, Read},
    sync::LazyLock,
    time::{Duration, Instant},
};

use html2text::{Element, Handle, config};
use regex::Regex;

use super::notation;

/// Wide enough that a paragraph is one line: wrapping would only cost tokens.
const WIDTH: usize = 10_000;

/// Browsers stop nesting at about this depth too.
const MAX_DEPTH: usize = 512;

/// How many levels an element counts for if it is laid out by copying every line inside it.
const BLOCK_DEPTH: usize = 16;

/// Parsing takes time quadratic in the depth, which is known only afterwards.
const PARSE_TIME: Duration = Duration::from_secs(5);
/// A large page gets a second more for each this many bytes.
const BYTES_PER_SECOND: usize = 200_000;

pub(super) fn to_text(html: &str) -> Result<String, String> {
    let layout = config::plain_no_decorate()
        .link_footnotes(true)
        .raw_mode(true)
        .no_link_wrapping()
        .allow_width_overflow();
    let deadline =
        Instant::now() + PARSE_TIME + Duration::from_secs((html.len() / BYTES_PER_SECOND) as u64);
    let page = layout
        .parse_html(Until { deadline, bytes: html.as_bytes() })
        .map_err(|_| "the page is too large or too deeply nested to read")?;

    let last_node_of = |html: &str| {
        let parsed = layout.parse_html(html.as_bytes()).map_err(|error| error.to_string())?;
        Ok::<_, String>(last_leaf(&parsed.document))
    };
    let bar = last_node_of("<i> | </i>")?;
    let struck_classes = struck_classes(html);
    let mut row_groups = Vec::new();
    let mut pending = vec![(page.document.clone(), 0)];
    while let Some((node, depth)) = pending.pop() {
        if depth > MAX_DEPTH {
            return Err("the page is too deeply nested to read".into());
        }
        let name = node.element_name().unwrap_or_default();
        node.children.borrow_mut().retain(|child| !is_hidden(child));
        if is_struck(&node, &struck_classes) {
            for holder in holders_of_text(&node) {
                let strike = last_node_of("<s></s>")?;
                strike.children.swap(&holder.children);
                holder.children.borrow_mut().push(strike);
            }
        }
        if matches!(&*name, "thead" | "tbody" | "tfoot") {
            row_groups.push(node.clone());
        }
        let is_block = matches!(&*name, "blockquote" | "dl" | "ol" | "table" | "ul");
        let depth = depth + if is_block { BLOCK_DEPTH } else { 1 };
        pending.extend(node.children.borrow().iter().map(|child| (child.clone(), depth)));
    }
    for group in row_groups {
        let mut rows_spanned = Vec::new();
        group.children.borrow().iter().for_each(|row| join_cells(row, &bar, &mut rows_spanned));
    }
    let tree = layout.dom_to_render_tree(&page);
    let text = tree.and_then(|tree| layout.render_to_string(tree, WIDTH));
    text.map(with_strikes_marked).map_err(|error| error.to_string())
}

fn attribute(node: &Handle, name: &str) -> Option<String> {
    let Element { attrs, .. } = &node.data else { return None };
    attrs.borrow().iter().find(|it| &*it.name.local == name).map(|it| it.value.to_lowercase())
}

fn is_hidden(node: &Handle) -> bool {
    // Scripts show a page's frame once it has loaded.
    let is_frame = || matches!(node.element_name().as_deref(), Some("html" | "body"));
    let style = attribute(node, "style").unwrap_or_default().replace(' ', "");
    (style.contains("display:none") || attribute(node, "hidden").is_some()) && !is_frame()
}

/// The classes that the page's own style sheets strike out.
fn struck_classes(html: &str) -> HashSet<String> {
    static RULE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\.([\w-]+)\s*\{[^{}]*line-through").expect("the pattern is valid")
    });
    RULE.captures_iter(html).map(|rule| rule[1].to_lowercase()).collect()
}

/// html2text knows only of `<s>` and `<del>`.
fn is_struck(node: &Handle, classes: &HashSet<String>) -> bool {
    let has_class = |own: String| own.split_whitespace().any(|class| classes.contains(class));
    node.element_name().as_deref() == Some("strike")
        || attribute(node, "style").is_some_and(|style| style.contains("line-through"))
        || attribute(node, "class").is_some_and(has_class)
}

/// The node itself, or the cells or items of one that can hold nothing else.
fn holders_of_text(node: &Handle) -> Vec<Handle> {
    let (mut holders, mut pending) = (Vec::new(), vec![node.clone()]);
    while let Some(node) = pending.pop() {
        match node.element_name().as_deref() {
            Some("table" | "thead" | "tbody" | "tfoot" | "tr" | "ul" | "ol") => {
                pending.extend(node.children.borrow().iter().cloned());
            }
            Some(_) => holders.push(node),
            None => {}
        }
    }
    holders
}

/// html2text puts a combining stroke on each character that is struck out.
fn with_strikes_marked(text: String) -> String {
    static STRUCK_WORD: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?:\S\u{336}+)+").expect("the pattern is valid"));
    let marked = |word: &regex::Captures<'_>| notation::struck(&word[0].replace('\u{336}', ""));
    if text.contains('\u{336}') {
        STRUCK_WORD.replace_all(&text, marked).into_owned()
    } else {
        text
    }
}

/// Makes a row one line, with a bar for each column. html2text would either pad its cells or put
/// each on a line of its own. `rows_spanned` tells for each column how many more rows it is taken.
fn join_cells(row: &Handle, bar: &Handle, rows_spanned: &mut Vec<usize>) {
    const MOST_COLUMNS_SPANNED: usize = 50;
    let mut cells = row.children.borrow_mut();
    cells.retain(|it| matches!(it.element_name().as_deref(), Some("td" | "th")));
    let Some(first) = cells.first().cloned() else { return };
    let (mut joined, mut bars, mut column) = (Vec::new(), 0, 0);
    for cell in cells.iter() {
        let span = |name| attribute(cell, name).and_then(|it| it.trim().parse().ok()).unwrap_or(1);
        column += rows_spanned.iter().skip(column).take_while(|&&rows| rows > 0).count();
        joined.extend(std::iter::repeat_n(bar.clone(), column - bars));
        joined.extend(cell.children.take());
        bars = column;
        column += span("colspan").clamp(1, MOST_COLUMNS_SPANNED);
        rows_spanned.resize(rows_spanned.len().max(column), 0);
        rows_spanned[bars..column].fill(span("rowspan"));
    }
    rows_spanned.iter_mut().for_each(|rows| *rows = rows.saturating_sub(1));
    first.children.replace(joined);
    cells.truncate(1);
}

fn last_leaf(node: &Handle) -> Handle {
    node.children.borrow().last().map_or_else(|| node.clone(), last_leaf)
}

/// Bytes that run out at a deadline: a blocking task can be stopped in no other way.
struct Until<'a> {
    deadline: Instant,
    bytes: &'a [u8],
}

impl Read for Until<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if Instant::now() > self.deadline {
            return Err(io::ErrorKind::TimedOut.into());
        }
        self.bytes.read(buffer)
    }
}

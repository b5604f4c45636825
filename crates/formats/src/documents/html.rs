//! HTML as plain text, at a bounded cost.

use std::{
    io::{self, Read},
    time::{Duration, Instant},
};

use html2text::{Handle, config};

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

    let bar = layout.parse_html(&b"<i> | </i>"[..]).map_err(|error| error.to_string())?;
    let bar = last_leaf(&bar.document);
    let mut pending = vec![(page.document.clone(), 0)];
    while let Some((node, depth)) = pending.pop() {
        if depth > MAX_DEPTH {
            return Err("the page is too deeply nested to read".into());
        }
        let name = node.element_name().unwrap_or_default();
        if name == "tr" {
            join_cells(&node, &bar);
        }
        let is_block = matches!(&*name, "blockquote" | "dl" | "ol" | "table" | "ul");
        let depth = depth + if is_block { BLOCK_DEPTH } else { 1 };
        pending.extend(node.children.borrow().iter().map(|child| (child.clone(), depth)));
    }
    let tree = layout.dom_to_render_tree(&page);
    tree.and_then(|tree| layout.render_to_string(tree, WIDTH)).map_err(|error| error.to_string())
}

/// Makes a row one line. html2text would either pad its cells or put each on a line of its own.
fn join_cells(row: &Handle, separator: &Handle) {
    let mut cells = row.children.borrow_mut();
    cells.retain(|cell| matches!(cell.element_name().as_deref(), Some("td" | "th")));
    let Some(first) = cells.first().cloned() else { return };
    for cell in cells.drain(1..) {
        let mut joined = first.children.borrow_mut();
        joined.push(separator.clone());
        joined.extend(cell.children.take());
    }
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

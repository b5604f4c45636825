//! HTML as the text that a browser shows, at a bounded cost.

#[cfg(feature = "documents")]
mod data;
mod style;
mod tracks;
mod writer;

use std::time::{Duration, Instant};

use html5ever::{ParseOpts, parse_document, tendril::TendrilSink};
use scraper::{Html, HtmlTreeSink};

#[cfg(feature = "documents")]
pub(crate) use self::data::with_tables_as_shown;
use self::{style::StyleSheet, writer::Writer};
use super::pictures::Pictures;

/// Parsing takes time quadratic in the depth, which is known only afterwards.
const READING_TIME: Duration = Duration::from_secs(5);
/// A large page gets a second more for each this many bytes.
const BYTES_PER_SECOND: usize = 200_000;
const BYTES_BETWEEN_CHECKS: usize = 4_096;
const TOO_SLOW: &str = "the page is too large or too deeply nested to read";

/// The text of some HTML, without its pictures.
pub fn html_text(html: &str) -> Result<String, String> {
    to_text(html, &mut Pictures::default())
}

/// Adds the pictures that the page holds to `pictures`.
pub(super) fn to_text(html: &str, pictures: &mut Pictures) -> Result<String, String> {
    let (page, deadline) = parse(html)?;
    Writer::text_of(page.root_element(), &StyleSheet::of(&page), pictures, deadline)
}

/// The page's tree, and the time by which all work on it must end.
fn parse(html: &str) -> Result<(Html, Instant), String> {
    // A blocking task can be stopped in no other way.
    let deadline =
        Instant::now() + READING_TIME + Duration::from_secs((html.len() / BYTES_PER_SECOND) as u64);
    let mut parser = parse_document(HtmlTreeSink::new(Html::new_document()), ParseOpts::default());
    let mut rest = html;
    while !rest.is_empty() {
        let (piece, after) = rest.split_at(rest.floor_char_boundary(BYTES_BETWEEN_CHECKS));
        parser.process(piece.into());
        rest = after;
        if Instant::now() > deadline {
            return Err(TOO_SLOW.into());
        }
    }
    Ok((parser.finish(), deadline))
}

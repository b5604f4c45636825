//! A document's text with some words marked in it.

use std::ops::Range;

use serde::Serialize;
use taskloom_engine::SourceText;
use taskloom_formats::{PlaceIndex, Sought};

/// The stretches of a document that a person is shown.
#[derive(Serialize)]
pub(crate) struct MarkedText {
    pages: Vec<Page>,
    /// How often the words occur.
    places: usize,
}

#[derive(Serialize)]
struct Page {
    number: Option<usize>,
    parts: Vec<Part>,
}

#[derive(Serialize)]
struct Part {
    text: String,
    /// Which occurrence it is, or is a part of, counted from 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    place: Option<usize>,
}

/// How much is given beside the marks.
#[derive(Clone, Copy)]
pub(crate) enum Extent {
    /// All pages, unless they are more than a browser can lay out at once.
    Whole,
    /// What stands near the first few marks from this page on.
    Surroundings(Option<usize>),
}

/// In bytes.
const LONGEST_WHOLE: usize = 1 << 20;
const WIDE_REACH: usize = 2000;
const REACH: usize = 400;
const MOST_SURROUNDED: usize = 3;

/// Gives `use_marker` a function that marks words in `source`, so that many share one index.
pub(crate) fn with_marker<T>(
    source: &SourceText,
    use_marker: impl FnOnce(&dyn Fn(Sought<'_>, Extent) -> MarkedText) -> T,
) -> T {
    let texts = Vec::from_iter(source.pages.iter().map(|(_, text)| text.as_str()));
    let index = PlaceIndex::new(&texts);
    let is_short = texts.iter().map(|text| text.len()).sum::<usize>() <= LONGEST_WHOLE;
    use_marker(&|sought, extent| {
        let mut places = index.find(sought);
        if let Extent::Surroundings(first) = extent {
            places.retain(|place| place.iter().any(|(page, _)| source.pages[*page].0 >= first));
            places.truncate(MOST_SURROUNDED);
        }
        let mut marks = vec![Vec::new(); texts.len()];
        for (number, place) in places.iter().enumerate() {
            place.iter().for_each(|(page, range)| marks[*page].push((range.clone(), number)));
        }
        let pages = source.pages.iter().zip(marks).filter_map(|((number, text), marks)| {
            let reach = match extent {
                Extent::Surroundings(_) if marks.is_empty() => return None,
                Extent::Surroundings(_) => REACH,
                Extent::Whole if is_short || text.len() < LONGEST_WHOLE / 16 => text.len(),
                Extent::Whole => WIDE_REACH,
            };
            Some(Page { number: *number, parts: parts_of(text, &marks, reach) })
        });
        MarkedText { pages: pages.collect(), places: places.len() }
    })
}

/// `text` as marked and plain parts, without what is further than `reach` from a mark.
fn parts_of(text: &str, marks: &[(Range<usize>, usize)], reach: usize) -> Vec<Part> {
    let plain = |text: &str, (after_mark, before_mark): (bool, bool)| {
        let head = text.floor_char_boundary(if after_mark { reach } else { 0 });
        let tail = text.len().saturating_sub(if before_mark { reach } else { 0 });
        let tail = text.ceil_char_boundary(tail);
        let text = match head < tail {
            true => format!("{} … {}", &text[..head], &text[tail..]),
            false => text.to_owned(),
        };
        Part { text, place: None }
    };
    let (mut parts, mut from) = (Vec::new(), 0);
    for (range, place) in marks {
        // Two occurrences may share a sign.
        let start = range.start.max(from);
        parts.push(plain(&text[from..start], (from > 0, true)));
        from = range.end.max(start);
        parts.push(Part { text: text[start..from].to_owned(), place: Some(*place) });
    }
    parts.push(plain(&text[from..], (true, false)));
    parts
}

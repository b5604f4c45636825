//! A page as a person is shown it: its picture, and where on it some words stand.

use std::ops::Range;

use serde::Serialize;
use taskloom_protocol::Image;

use super::{Document, DocumentReader, Drawing, Source, drawing::Region};
use crate::{PlaceIndex, Sought, images::PixelLimit};

/// How far above or below its longest piece the rest of a quote may stand, as a share of the page.
const FARTHEST_PIECE: f64 = 0.12;
/// Of a quote that is found only in pieces, this share must be found.
const LEAST_FOUND: f64 = 0.7;
const MOST_WORDS_IN_PIECES: usize = 80;

/// A page's picture, with the places of some words.
#[derive(Serialize)]
pub struct MarkedPage {
    image: Image,
    /// For each occurrence, a box for each of its lines.
    marks: Vec<Vec<Region>>,
}

/// What a page shows in the order of its painting or recognition, with a box for each letter or word.
#[derive(Default)]
pub(super) struct BoxedText {
    text: String,
    boxes: Vec<(Range<usize>, Region)>,
}

impl DocumentReader {
    /// Page `number` of a PDF or an image file, or why it cannot be shown.
    pub fn marked_page(
        &self,
        source: Source<'_>,
        number: usize,
        sought: Sought<'_>,
    ) -> Result<MarkedPage, String> {
        let document = self.read(source)?;
        if !document.format.can_be_drawn() || !(1..=document.page_count()).contains(&number) {
            return Err(format!("it has no page {number} that can be drawn"));
        }
        let image = match self.draw_whole(source, &document, number, PixelLimit::for_result(None)) {
            Drawing::Image(image) => image,
            Drawing::Blank => return Err("the page is blank".into()),
            Drawing::Failed(reason) => return Err(reason),
        };
        let texts = self.boxed_texts(source, &document, number);
        let mut marks = texts.map(|text| text.marks(sought));
        let has_words = !sought.words().is_empty();
        let marks = has_words.then(|| marks.find(|marks| !marks.is_empty())).flatten();
        Ok(MarkedPage { image, marks: marks.unwrap_or_default() })
    }

    /// The page's own letters, and then what OCR finds. Each is worked out only when it is needed.
    #[cfg(feature = "documents")]
    fn boxed_texts(
        &self,
        source: Source<'_>,
        document: &Document,
        number: usize,
    ) -> impl Iterator<Item = BoxedText> {
        let typed = move || {
            let letters = || super::packed::letters_on_page(source.bytes, number);
            (document.format == super::Format::Pdf)
                .then(|| super::reader::on_parser_thread(letters).ok())?
        };
        let recognized = move || {
            let found = self.recognition(source, document, number, document.needs_drawing(number));
            found?.boxed_text(document.pages[number - 1].region)
        };
        std::iter::once_with(typed).chain(std::iter::once_with(recognized)).flatten()
    }

    #[cfg(not(feature = "documents"))]
    fn boxed_texts(&self, _: Source<'_>, _: &Document, _: usize) -> std::iter::Empty<BoxedText> {
        std::iter::empty()
    }
}

impl BoxedText {
    #[cfg(feature = "documents")]
    pub fn push(&mut self, text: &str, area: Region, starts_a_word: bool) {
        self.text.extend(starts_a_word.then_some(' '));
        self.boxes.push((self.text.len()..self.text.len() + text.len(), area));
        self.text += text;
    }

    fn marks(&self, sought: Sought<'_>) -> Vec<Vec<Region>> {
        let pages = [self.text.as_str()];
        let index = PlaceIndex::new(&pages);
        let find = |sought: Sought<'_>| {
            let ranges = index.find(sought).into_iter().flatten();
            Vec::from_iter(ranges.map(|(_, range)| self.lines_of(range)))
        };
        match (find(sought), sought) {
            (found, Sought::Quote(quote)) if found.is_empty() => {
                Vec::from_iter(in_pieces(quote, |words| find(Sought::Quote(words))))
            }
            (found, _) => found,
        }
    }

    fn lines_of(&self, range: Range<usize>) -> Vec<Region> {
        let first = self.boxes.partition_point(|(it, _)| it.end <= range.start);
        let boxes = self.boxes[first..].iter().take_while(|(it, _)| it.start < range.end);
        let mut lines: Vec<Region> = Vec::new();
        for &(_, next) in boxes {
            let middle = next.top.midpoint(next.bottom);
            match lines.last_mut().filter(|line| (line.top..line.bottom).contains(&middle)) {
                Some(line) => {
                    (line.left, line.right) =
                        (line.left.min(next.left), line.right.max(next.right));
                    (line.top, line.bottom) =
                        (line.top.min(next.top), line.bottom.max(next.bottom));
                }
                None => lines.push(next),
            }
        }
        lines
    }
}

/// A form's values are often painted long after their labels. So this looks for a quote's runs of
/// words, and takes those that stand near the longest, if that is on the page only once.
fn in_pieces(quote: &str, find: impl Fn(&str) -> Vec<Vec<Region>>) -> Option<Vec<Region>> {
    let words = Vec::from_iter(quote.split_whitespace().take(MOST_WORDS_IN_PIECES));
    let (mut pieces, mut rest) = (Vec::new(), &words[..]);
    while !rest.is_empty() {
        let runs = (1..=rest.len()).map(|count| (count, rest[..count].join(" ")));
        let found = runs.map(|(count, run)| (count, run.len(), find(&run)));
        let longest = found.take_while(|(.., places)| !places.is_empty()).last();
        rest = &rest[longest.as_ref().map_or(1, |(count, ..)| *count)..];
        pieces.extend(longest.map(|(_, length, places)| (length, places)));
    }
    let unique = pieces.iter().filter(|(_, places)| places.len() == 1);
    let anchor = *unique.max_by_key(|(length, _)| *length)?.1[0].first()?;
    let distance = |place: &Vec<Region>| {
        place.iter().map(|line| (line.top - anchor.top).abs()).fold(f64::INFINITY, f64::min)
    };
    let (mut lines, mut found) = (Vec::new(), 0);
    for (length, places) in pieces {
        let nearest = places.into_iter().min_by(|a, b| distance(a).total_cmp(&distance(b)));
        if let Some(place) = nearest.filter(|place| distance(place) < FARTHEST_PIECE) {
            lines.extend(place);
            found += length + 1;
        }
    }
    (found as f64 >= LEAST_FOUND * words.join(" ").len() as f64).then_some(lines)
}

#[cfg(all(test, feature = "documents"))]
mod tests {
    use super::*;

    /// Each word at its left edge and its top.
    fn page(words: &[(&str, f64, f64)]) -> BoxedText {
        let mut page = BoxedText::default();
        for &(word, left, top) in words {
            page.push(word, Region { left, top, right: left + 0.1, bottom: top + 0.02 }, true);
        }
        page
    }

    #[test]
    fn a_value_that_is_painted_apart_from_its_label_is_marked_beside_it() {
        let form = page(&[
            ("Balance", 0.1, 0.8),
            ("due", 0.2, 0.8),
            ("Deposit", 0.1, 0.2),
            ("900", 0.7, 0.2),
            ("900", 0.7, 0.8),
        ]);
        let marks = form.marks(Sought::Quote("Balance due | 900")).concat();
        assert_eq!(
            Vec::from_iter(marks.iter().map(|it| (it.left, it.top))),
            [(0.1, 0.8), (0.7, 0.8)]
        );
        assert!(form.marks(Sought::Quote("Balance brought forward 900")).is_empty());
    }
}

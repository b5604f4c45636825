//! Whether a page shows more than its text says.

use std::{collections::HashSet, ops::Range};

use hayro::hayro_interpret::kurbo::{Point, Rect, Size};

use super::{charts::has_chart, marks::Marks};
use crate::documents::{Flaw, Page, drawing::Region};

/// The page is judged in this many tiles across, and as many down.
const TILES: usize = 32;
/// A logo or a signature takes less of a page.
const LEAST_PICTURED: f64 = 0.08;
const LEAST_SCANNED: f64 = 0.5;
/// The part of a page's height that is neither its letterhead nor its foot.
pub(super) const BODY: Range<f64> = 0.2..0.85;
/// In points. A picture whose sides are shorter is a bullet or a rule.
const LEAST_SIDES: (f64, f64) = (7.0, 5.0);
/// In points, above and below a small picture, so that its label is seen with it.
const STRIP_MARGIN: f64 = 16.0;
/// In points. A signature is narrower or lower.
const LEAST_GRAPH: Size = Size::new(220.0, 70.0);
const ENOUGH_WORDS_TO_JUDGE: usize = 20;

/// Judges a document's pages in turn.
#[derive(Default)]
pub(super) struct Judge {
    /// Where earlier pages have a picture in a margin. A logo that each page has is shown once.
    shown: HashSet<[i32; 4]>,
}

impl Judge {
    /// The page whose `marks` spell `text`.
    pub fn page(&mut self, marks: &Marks, area: Rect, text: String) -> Page {
        if text.trim().is_empty() {
            return match marks.is_blank() {
                true => Page::of_sound_text(String::new()),
                false => Page::flawed(text, Flaw::NoText),
            };
        }
        if is_garbled(&text) {
            return Page::flawed(text, Flaw::Garbled);
        }
        let pictures = joined(marks.images.iter().chain(&marks.drawings));
        let body = BODY.start * area.height()..BODY.end * area.height();
        let is_graph = |it: &Rect| {
            it.width() > LEAST_GRAPH.width
                && it.height() > LEAST_GRAPH.height
                && body.contains(&it.y0)
                && body.contains(&it.y1)
        };
        let pictured = share_without_text(&pictures, marks, area);
        if pictured >= LEAST_SCANNED && marks.letters.iter().any(|letter| letter.is_invisible) {
            Page { is_recognized: true, ..Page::flawed(text, Flaw::Recognized) }
        } else if pictured >= LEAST_PICTURED {
            Page::flawed(text, Flaw::Pictures)
        } else if !marks.overlays.is_empty() {
            let is_recognized = marks.images.is_empty();
            Page { is_recognized, ..Page::flawed(text, Flaw::Marked) }
        } else if has_chart(marks, body.clone()) || joined(&marks.drawings).iter().any(is_graph) {
            // Its labels are typed, so OCR has nothing to add.
            Page { is_recognized: true, ..Page::flawed(text, Flaw::Pictures) }
        } else if let Some(strip) = self.strip_of_new(pictures, area) {
            let flaw = if marks.has_pictured_print { Flaw::SmallPrint } else { Flaw::SmallPicture };
            Page { region: Some(strip), ..Page::flawed(text, flaw) }
        } else {
            Page::of_sound_text(text)
        }
    }

    /// The part of the page's height that has the pictures which no earlier page has.
    fn strip_of_new(&mut self, mut pictures: Vec<Rect>, page: Rect) -> Option<Region> {
        pictures.retain(|it| {
            it.size().max_side() >= LEAST_SIDES.0
                && it.size().min_side() >= LEAST_SIDES.1
                && it.area() < LEAST_SCANNED * page.area()
                && (BODY.contains(&(it.center().y / page.height()))
                    || self.shown.insert([it.x0, it.y0, it.x1, it.y1].map(|edge| edge as i32)))
        });
        let all = pictures.into_iter().reduce(|a, b| a.union(b))?;
        let strip = all.inflate(0.0, STRIP_MARGIN).intersect(page);
        Some(Region {
            left: 0.0,
            top: strip.y0 / page.height(),
            right: 1.0,
            bottom: strip.y1 / page.height(),
        })
    }
}

/// Pieces that are painted in turn and touch are one picture: a scan's strips, or a word's outlines.
fn joined<'a>(pieces: impl IntoIterator<Item = &'a Rect>) -> Vec<Rect> {
    let mut pictures: Vec<Rect> = Vec::new();
    for &area in pieces.into_iter().filter(|area| !area.is_zero_area()) {
        match pictures.last_mut() {
            Some(last) if last.inflate(4.0, 1.0).overlaps(area) && !last.contains_rect(area) => {
                *last = last.union(area);
            }
            _ => pictures.push(area),
        }
    }
    pictures
}

/// A picture that is mostly under print is only its background, and one in a margin a letterhead.
fn share_without_text(pictures: &[Rect], marks: &Marks, page: Rect) -> f64 {
    if pictures.is_empty() {
        return 0.0;
    }
    let index =
        |position: f64, length: f64| ((position / length * TILES as f64) as usize).min(TILES - 1);
    let tile = |point: Point| (index(point.x, page.width()), index(point.y, page.height()));
    // A bit for each tile of a row.
    let (mut printed, mut bare) = ([0_u64; TILES], [0_u64; TILES]);
    for letter in marks.letters.iter().filter(|letter| !letter.is_invisible) {
        let (column, row) = tile(letter.centre());
        printed[row] |= 1 << column;
    }
    let is_in_body =
        |it: &&Rect| it.y1 > BODY.start * page.height() && it.y0 < BODY.end * page.height();
    for area in pictures.iter().filter(is_in_body) {
        let ((left, top), (right, bottom)) =
            (tile(area.origin()), tile(Point::new(area.x1, area.y1)));
        let columns: u64 = (2 << right) - (1 << left);
        let covered: u32 = (top..=bottom).map(|row| (printed[row] & columns).count_ones()).sum();
        if covered as usize * 2 <= (right - left + 1) * (bottom - top + 1) {
            (top..=bottom).for_each(|row| bare[row] |= columns & !printed[row]);
        }
    }
    f64::from(bare.iter().map(|row| row.count_ones()).sum::<u32>()) / (TILES * TILES) as f64
}

/// A font that names its letters wrongly gives words with capitals and signs in their middles.
fn is_garbled(text: &str) -> bool {
    let is_unknown = |it: char| matches!(it, char::REPLACEMENT_CHARACTER | '\u{e000}'..='\u{f8ff}');
    let is_odd = |word: &&&str| {
        let pairs = word.as_bytes().windows(2);
        let is_odd_pair = |pair: &&[u8]| {
            pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase()
                || b"`^\\[]{}<>=".contains(&pair[0]) && pair[1].is_ascii_alphabetic()
        };
        pairs.filter(is_odd_pair).count() > 0
    };
    let words = Vec::from_iter(text.split_whitespace().filter(|word| word.len() > 3));
    // One unknown glyph by itself is a bullet.
    words.iter().any(|word| word.contains(is_unknown))
        || words.len() >= ENOUGH_WORDS_TO_JUDGE
            && words.iter().filter(is_odd).count() * 2 > words.len()
}

//! A document as one text, of which a model is shown any stretches.

use std::ops::Range;

use taskloom_formats::{
    QuoteIndex,
    documents::{continued_heading, heading},
};
use taskloom_protocol::{
    Digest, Image,
    text::{estimate_tokens, prefix_within},
};
use taskloom_tools::Attachment;

use super::support::Notation;

const GAP: &str = "[...]\n";
/// Fewer words of a quote may be in the document by chance, and more are no quote of one fact.
const MENDED_WORDS: (usize, usize) = (6, 100);
/// How many bytes a quote's "..." may stand for.
const LONGEST_ELISION: usize = 300;

pub(super) struct Document {
    pub path: String,
    pub text: String,
    pub quotes: QuoteIndex,
    pub notation: Notation,
    pages: Vec<Page>,
}

struct Page {
    number: Option<usize>,
    range: Range<usize>,
    /// Its picture, if it needs one and the model takes it.
    image: Option<Image>,
}

/// Some of a document, with each page under its heading.
#[derive(Default)]
pub(super) struct Excerpt {
    pub text: String,
    pub images: Vec<Image>,
    /// Whether each page goes as a picture, so that a quote need not be in the text.
    pub is_all_pictures: bool,
}

/// Equal for files that read the same, whatever their names.
pub(super) fn digest_of(file: &Attachment) -> Digest {
    let pages = file.pages().map(|(number, text, image)| {
        (number, text.replace(&file.path, ""), image.map(|image| Digest::of(&*image.base64)))
    });
    Digest::of_serialized(&Vec::from_iter(pages))
}

impl Excerpt {
    pub(super) fn tokens(&self) -> u64 {
        estimate_tokens(&self.text) + self.images.iter().map(Image::estimate_tokens).sum::<u64>()
    }

    pub(super) fn has_too_many_images(&self) -> bool {
        self.images.len() > Image::MAX_PER_RESULT || !Image::fit_one_request(&self.images)
    }

    /// What a model gets of it whose server refuses images.
    pub(super) fn without_images(&self) -> Self {
        Self { text: self.text.clone(), ..Self::default() }
    }
}

impl Document {
    pub(super) fn new(file: &Attachment, takes_images: bool) -> Self {
        let (mut text, mut pages) = (String::new(), Vec::new());
        for (number, words, image) in file.pages() {
            let start = text.len();
            text += words;
            if let Some(image) = image.filter(|_| !takes_images) {
                text += &(image.unseen_notice() + "\n");
            }
            let image = image.filter(|_| takes_images).cloned();
            pages.push(Page { number, range: start..text.len(), image });
        }
        let mut quotes = QuoteIndex::default();
        let quotable = file.quotable();
        quotes.add(&quotable.text, &quotable.passages);
        Self { path: file.path.clone(), notation: Notation::of(&text), text, quotes, pages }
    }

    /// `quote` with the words that it elides, or a figure's scale that it stops short of. If it goes astray, as a small
    /// model's does, the longest true start of it that still `states_it`.
    pub(super) fn mended(&self, quote: &str, states_it: impl Fn(&str) -> bool) -> String {
        let is_true = |words: &String| self.quotes.find(words).is_some();
        if is_true(&quote.to_owned()) {
            let scales = ["thousand", "million", "billion"]
                .iter()
                .filter(|_| quote.ends_with(char::is_numeric));
            return scales
                .map(|scale| format!("{quote} {scale}"))
                .find(is_true)
                .unwrap_or(quote.to_owned());
        }
        if let Some(whole) = self.without_elisions(quote).filter(is_true) {
            return whole;
        }
        let words = Vec::from_iter(quote.split_whitespace().take(MENDED_WORDS.1));
        let starts = (MENDED_WORDS.0..words.len()).rev().map(|count| words[..count].join(" "));
        let start = starts.take_while(|start| states_it(start)).find(is_true);
        start.unwrap_or(quote.to_owned())
    }

    /// What `quote` leaves out is put back, since it may be a "not".
    fn without_elisions(&self, quote: &str) -> Option<String> {
        let on_one_line = |text: &str| Vec::from_iter(text.split_whitespace()).join(" ");
        let quote = on_one_line(quote).replace("...", "…").replace("[…]", "…");
        let (first, rest) = quote.trim_matches(['…', ' ']).split_once('…')?;
        let text = on_one_line(&self.text);
        text.match_indices(first.trim()).find_map(|(start, first)| {
            let end =
                rest.split('…').map(str::trim).try_fold(start + first.len(), |end, piece| {
                    let reach = text.floor_char_boundary(end + LONGEST_ELISION + piece.len());
                    Some(end + text[end..reach].find(piece)? + piece.len())
                })?;
            Some(text[start..end].to_owned())
        })
    }

    pub(super) fn tokens(&self) -> u64 {
        let images = self.pages.iter().filter_map(|page| page.image.as_ref());
        estimate_tokens(&self.text) + images.map(Image::estimate_tokens).sum::<u64>()
    }

    pub(super) fn page_at(&self, position: usize) -> Option<usize> {
        self.pages_in(&(position..position + 1)).next()?.number
    }

    pub(super) fn pages(&self) -> impl Iterator<Item = Range<usize>> {
        self.pages.iter().map(|page| page.range.clone())
    }

    pub(super) fn has_picture_in(&self, range: &Range<usize>) -> bool {
        self.pages_in(range).any(|page| page.image.is_some())
    }

    /// The rest of the line from `position`.
    pub(super) fn line_at(&self, position: usize) -> &str {
        self.text[position..].lines().next().unwrap_or_default()
    }

    pub(super) fn lines_in(&self, range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        self.text[range.clone()].split_inclusive('\n').scan(range.start, |end, line| {
            *end += line.len();
            Some(*end - line.len()..*end)
        })
    }

    /// The longest part from `start` that has about `tokens` at most. It ends after a line, and does
    /// not split a page that has a picture.
    pub(super) fn part(&self, start: usize, mut tokens: u64) -> Range<usize> {
        let (mut end, mut images) = (start, Vec::new());
        for page in self.pages_in(&(start..self.text.len())) {
            let rest = &self.text[end..page.range.end];
            let fitting = prefix_within(rest, tokens);
            images.extend(&page.image);
            let cost =
                estimate_tokens(fitting) + page.image.as_ref().map_or(0, Image::estimate_tokens);
            let fits = fitting.len() == rest.len()
                && (page.image.is_none()
                    || cost <= tokens
                        && images.len() <= Image::MAX_PER_RESULT
                        && Image::fit_one_request(images.iter().copied()));
            if fits {
                (end, tokens) = (page.range.end, tokens.saturating_sub(cost));
                continue;
            }
            let is_first = end == start;
            let after_last = |mark: char| fitting.rfind(mark).map(|at| at + 1);
            return start..match page.image {
                Some(_) if is_first => page.range.end,
                Some(_) => end,
                None if is_first => {
                    let length = after_last('\n').or(after_last(' ')).unwrap_or(fitting.len());
                    self.text.ceil_char_boundary(end + length.max(1))
                }
                None => end + after_last('\n').unwrap_or(0),
            };
        }
        start..end
    }

    /// `ranges` are in order, and do not overlap.
    pub(super) fn excerpt(&self, ranges: &[Range<usize>]) -> Excerpt {
        let mut excerpt = Excerpt { is_all_pictures: true, ..Excerpt::default() };
        let (mut shown_to, mut last_page) = (0, None);
        for range in ranges {
            if range.start > shown_to {
                excerpt.text += GAP;
            }
            for page in self.pages_in(range) {
                let (start, end) =
                    (range.start.max(page.range.start), range.end.min(page.range.end));
                if last_page.replace(page.range.start) != Some(page.range.start) {
                    let title = if start == page.range.start { heading } else { continued_heading };
                    excerpt.text.extend(page.number.map(|number| title(number) + "\n"));
                    excerpt.images.extend(page.image.clone());
                    excerpt.is_all_pictures &= page.image.as_ref().is_some_and(|it| !it.is_detail);
                }
                excerpt.text += &self.text[start..end];
            }
            shown_to = range.end;
        }
        if shown_to < self.text.len() {
            excerpt.text += GAP;
        }
        excerpt
    }

    fn pages_in(&self, range: &Range<usize>) -> impl Iterator<Item = &Page> + use<'_> {
        let first = self.pages.partition_point(|page| page.range.end <= range.start);
        let end = range.end;
        self.pages[first..].iter().take_while(move |page| page.range.start < end)
    }
}

//! Where exactly some words stand in a text, so that they can be marked for a person.

use std::ops::Range;

use unicode_normalization::UnicodeNormalization;

use super::{NOT_WORDS, QuoteIndex, margins::without_margins};

/// Nobody looks through more.
const MOST_PLACES: usize = 200;
/// How many bytes on each side tell whether a quote cuts a word or a number short.
const NEIGHBOURHOOD: usize = 16;

/// What is looked for.
#[derive(Clone, Copy, Debug)]
pub enum Sought<'a> {
    /// Words that must stand there as [`QuoteIndex`] demands.
    Quote(&'a str),
    /// Letters and digits in this order, whatever stands between and around them.
    Letters(&'a str),
}

/// One occurrence: for each page that it touches, the page's index and the bytes.
pub type Place = Vec<(usize, Range<usize>)>;

impl<'a> Sought<'a> {
    /// The words.
    pub fn words(self) -> &'a str {
        let (Self::Quote(words) | Self::Letters(words)) = self;
        words
    }
}

/// A text's pages, ready to be searched.
pub struct PlaceIndex<'a> {
    pages: &'a [&'a str],
    letters: Letters,
}

impl<'a> PlaceIndex<'a> {
    /// An index of these pages.
    pub fn new(pages: &'a [&'a str]) -> Self {
        Self { pages, letters: Letters::of(pages.iter().map(|page| (0, *page))) }
    }

    /// The occurrences, in order.
    pub fn find(&self, sought: Sought<'_>) -> Vec<Place> {
        let found = self.find_in(&self.letters, sought);
        if !found.is_empty() || self.pages.len() < 2 {
            return found;
        }
        let bodies = without_margins(self.pages).into_iter().zip(self.pages);
        let bodies = bodies.map(|(body, page)| (page.find(body).unwrap_or_default(), body));
        self.find_in(&Letters::of(bodies), sought)
    }

    fn find_in(&self, letters: &Letters, sought: Sought<'_>) -> Vec<Place> {
        let wanted = Letters::of([(0, sought.words())]).text;
        if wanted.is_empty() {
            return Vec::new();
        }
        let starts = letters.text.match_indices(&wanted).map(|(start, _)| start);
        let places = starts.map(|start| self.place(&letters.origins[start..start + wanted.len()]));
        let places = places.filter_map(|place| match sought {
            Sought::Quote(quote) => self.has(&place, quote).then(|| self.with_signs(place, quote)),
            Sought::Letters(_) => Some(place),
        });
        places.take(MOST_PLACES).collect()
    }

    fn place(&self, origins: &[Origin]) -> Place {
        let on_one_page = |origins: &[Origin]| {
            let (first, last) = (origins.first()?, origins.last()?);
            let page = first.page as usize;
            let end = self.pages[page].ceil_char_boundary(last.offset as usize + 1);
            Some((page, first.offset as usize..end))
        };
        origins.chunk_by(|one, next| one.page == next.page).filter_map(on_one_page).collect()
    }

    /// Whether the letters at `place` are the quote, with its punctuation and its whole words.
    fn has(&self, place: &Place, quote: &str) -> bool {
        let [(page, range)] = &place[..] else { return true };
        let text = self.pages[*page];
        let signs = quote.len() - quote.trim_matches(is_sign).len();
        let start = text.floor_char_boundary(range.start.saturating_sub(NEIGHBOURHOOD + signs));
        let end = text.ceil_char_boundary(range.end + NEIGHBOURHOOD + signs);
        let mut index = QuoteIndex::default();
        index.add(&text[start..end], &[]);
        index.find(quote).is_some()
    }

    /// Takes in the signs at the quote's ends, such as `$` and `%`.
    fn with_signs(&self, mut place: Place, quote: &str) -> Place {
        let quote = quote.trim();
        let opening = &quote[..quote.len() - quote.trim_start_matches(is_sign).len()];
        let closing = &quote[quote.trim_end_matches(is_sign).len()..];
        if let Some((page, range)) = place.first_mut()
            && self.pages[*page][..range.start].ends_with(opening)
        {
            range.start -= opening.len();
        }
        if let Some((page, range)) = place.last_mut()
            && self.pages[*page][range.end..].starts_with(closing)
        {
            range.end += closing.len();
        }
        place
    }
}

fn is_sign(character: char) -> bool {
    !character.is_alphanumeric()
}

/// A text's letters and digits alone, in lower case.
#[derive(Default)]
struct Letters {
    text: String,
    /// For each byte of `text`, where its character stands.
    origins: Vec<Origin>,
}

#[derive(Clone, Copy)]
struct Origin {
    page: u32,
    offset: u32,
}

impl Letters {
    /// Takes a stretch of each page, with the offset at which it starts.
    fn of<'t>(pages: impl IntoIterator<Item = (usize, &'t str)>) -> Self {
        let mut letters = Self::default();
        for (page, (start, text)) in (0..).zip(pages) {
            let mut from = 0;
            let skipped = NOT_WORDS.find_iter(text).map(|it| it.range());
            for gap in skipped.chain(std::iter::once(text.len()..text.len())) {
                for (offset, character) in text[from..gap.start].char_indices() {
                    letters
                        .push(character, Origin { page, offset: (start + from + offset) as u32 });
                }
                from = gap.end;
            }
        }
        letters
    }

    fn push(&mut self, character: char, origin: Origin) {
        if character.is_ascii_alphanumeric() {
            self.text.push(character.to_ascii_lowercase());
        } else if !character.is_ascii() {
            let plain = character.nfkd().flat_map(char::to_lowercase);
            self.text.extend(plain.filter(|it| it.is_alphanumeric()));
        }
        self.origins.resize(self.text.len(), origin);
    }
}

#[cfg(test)]
mod tests {
    use super::{Sought::*, *};

    fn marked<'a>(pages: &[&'a str], sought: Sought<'_>) -> Vec<Vec<&'a str>> {
        let words = |(page, range): (usize, Range<usize>)| &pages[page][range];
        let places = PlaceIndex::new(pages).find(sought);
        places.into_iter().map(|place| place.into_iter().map(words).collect()).collect()
    }

    #[test]
    fn a_quote_is_marked_as_the_document_spells_it() {
        let page = "The ﬁnal FEE of\nMül-\nler ~~was~~ is[^1] $1,200 (net).";
        assert_eq!(marked(&[page], Quote("final fee of Müller")), [["ﬁnal FEE of\nMül-\nler"]]);
        assert_eq!(marked(&[page], Quote("Müller is")), [["Mül-\nler ~~was~~ is"]]);
        assert_eq!(marked(&[page], Quote("$1,200 (net)")), [["$1,200 (net)"]]);
    }

    #[test]
    fn a_quote_is_not_marked_in_other_words_or_numbers_but_a_search_is() {
        let page = "In 2030 the sum of 12.00 was unpaid by the other party. Then 30 were paid.";
        assert_eq!(PlaceIndex::new(&[page]).find(Quote("30")), [[(0, 61..63)]]);
        assert_eq!(marked(&[page], Quote("paid")).len(), 1);
        assert!(marked(&[page], Quote("1,200")).is_empty());
        assert_eq!(marked(&[page], Letters("paid")).len(), 2);
        assert!(marked(&[page], Letters("…")).is_empty());
    }

    #[test]
    fn a_quote_runs_on_over_the_margins_of_a_page() {
        let pages = ["Lease\nIt is governed by\nPage 1\n", "Lease\nthe laws of Ohio.\nPage 2\n"];
        assert_eq!(marked(&pages, Quote("governed by the laws")), [["governed by", "the laws"]]);
    }
}

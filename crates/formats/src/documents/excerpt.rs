//! As much of a document as fits in one result, with the way to the rest. A page whose text cannot
//! be trusted goes as an image too.

use std::{borrow::Cow, ops::Range};

use taskloom_protocol::{Doubt, DoubtKind, Image, Passage};

use super::{
    Document, DocumentReader, Drawing, Source, continued_heading, page_list, page_range, pieces,
};
use crate::{images::PixelLimit, result_size::Allowance};

/// How many pages go as images in one result, if the window has room for more or is unknown.
const MAX_IMAGES: usize = 8;

/// Follows a text that shows bytes which could not be decoded.
const MALFORMED_NOTE: &str = "\n[\u{fffd} stands for bytes that could not be decoded. \
    Give `encoding`, such as windows-1252, gbk or shift_jis.]";

/// The part of a document that a call asks for.
pub struct Selection<'a> {
    /// As people write them: `60`, `69-70`.
    pub pages: Option<&'a str>,
    /// The first line, counted from 1 within those pages.
    pub offset: Option<usize>,
    /// The most lines.
    pub limit: Option<usize>,
    /// Whether pages go as images even if their text is sound.
    pub as_images: bool,
    /// The most tokens that the caller's model can take in one result, if that is known.
    pub result_tokens: Option<u64>,
}

/// A part of a document, as a model is shown it.
#[derive(Default)]
pub struct Excerpt {
    /// The lines, with headings and notices.
    pub text: String,
    /// The pages that were drawn.
    pub images: Vec<Image>,
    /// The parts of the text that are the document's own words, one for each page.
    pub passages: Vec<Passage>,
    /// Why those pages may say more than this, or something else.
    pub doubts: Vec<Doubt>,
    /// The lines that it holds, counted from 0.
    pub lines: Range<usize>,
    /// Whether no line follows them.
    pub reaches_end: bool,
}

impl Excerpt {
    /// Says so, to the model and in a doubt, if it shows bytes of `document` that are not text.
    pub fn note_undecoded_bytes(&mut self, name: &str, document: &Document) {
        if document.malformed && self.text.contains(char::REPLACEMENT_CHARACTER) {
            self.text += MALFORMED_NOTE;
            self.doubts.push(undecoded_bytes(name));
        }
    }
}

/// The doubt about a file of which some bytes are not text in the encoding that was used.
pub fn undecoded_bytes(name: &str) -> Doubt {
    Doubt::new(DoubtKind::Garbled, format!("Some bytes of `{name}` could not be decoded."))
}

impl DocumentReader {
    /// The selected part of `document`, which was read from `source`.
    pub fn excerpt(
        &self,
        source: Source<'_>,
        document: &Document,
        selection: &Selection<'_>,
    ) -> Result<Excerpt, String> {
        if selection.as_images && !document.format.can_be_drawn() {
            return Err("only a PDF or an image can be shown as an image; leave `image` out".into());
        }
        let pages = selected_pages(document, selection.pages)?;
        let first = selection.offset.unwrap_or(1).max(1) - 1;
        let limit = selection.limit.filter(|&limit| limit > 0).unwrap_or(usize::MAX);
        let document = &*self.recognize_from(source, document, &pages, first);
        let mut builder = ExcerptBuilder {
            reader: self,
            source,
            document,
            selection,
            excerpt: Excerpt { lines: first..first, ..Excerpt::default() },
            end: first.saturating_add(limit),
            allowance: Allowance::new(selection.result_tokens),
            pages: Vec::new(),
            drawing_failure: None,
        };
        let mut total = 0;
        for &number in &pages {
            let count = lines(document, number).count();
            if (total..total + count).contains(&builder.excerpt.lines.end) {
                builder.add_page(number, builder.excerpt.lines.end - total);
            }
            total += count;
        }
        builder.finish(total)
    }

    /// OCR is slow, so it goes only as far as an excerpt from line `first` of `pages` can reach.
    fn recognize_from<'d>(
        &self,
        source: Source<'_>,
        document: &'d Document,
        pages: &[usize],
        first: usize,
    ) -> Cow<'d, Document> {
        let mut recognized = Cow::Borrowed(document);
        let (mut total, mut images) = (0, 0);
        for &number in pages {
            self.recognize_page(source, &mut recognized, number, true);
            total += lines(&recognized, number).count();
            images += usize::from(total > first && document.needs_drawing(number));
            if images == MAX_IMAGES {
                break;
            }
        }
        recognized
    }
}

/// Whether `line` is one that ends an excerpt of a longer text, and so is no part of that text.
pub fn is_footer(line: &str) -> bool {
    line.starts_with("[Lines ") && line.contains(". For more, use ") && line.ends_with(".]")
}

fn selected_pages(document: &Document, written: Option<&str>) -> Result<Vec<usize>, String> {
    let all = 1..=document.pages.len();
    let Some(written) = written.filter(|written| !written.trim().is_empty()) else {
        return Ok(all.collect());
    };
    let mut pages = page_range::parse(written, document.page_count()).map_err(|defect| {
        match document.format.has_pages() {
            true => defect,
            false => "it has no pages; leave `pages` out, and use `offset`".into(),
        }
    })?;
    let is_on_them =
        |&number: &usize| document.cited_page(number).is_none_or(|it| pages.contains(&it));
    let pictures = Vec::from_iter(all.skip(document.page_count()).filter(is_on_them));
    pages.extend(pictures);
    Ok(pages)
}

fn lines(document: &Document, page: usize) -> impl Iterator<Item = Cow<'_, str>> {
    let text = document.pages[page - 1].text.lines().flat_map(pieces).map(Cow::Borrowed);
    document.preamble(page).into_iter().map(Cow::Owned).chain(text)
}

/// An excerpt while it is filled.
struct ExcerptBuilder<'a> {
    reader: &'a DocumentReader,
    source: Source<'a>,
    document: &'a Document,
    selection: &'a Selection<'a>,
    excerpt: Excerpt,
    /// The line before which it must stop.
    end: usize,
    allowance: Allowance,
    /// The pages that it has lines of.
    pages: Vec<usize>,
    drawing_failure: Option<String>,
}

impl ExcerptBuilder<'_> {
    /// Adds a page from line `skip` on. Only the first page is cut to fit; a later one is left
    /// whole for the next result.
    fn add_page(&mut self, number: usize, skip: usize) {
        let document = self.document;
        let is_first = self.pages.is_empty();
        let rest = || lines(document, number).skip(skip);
        if self.excerpt.lines.end == self.end
            || !is_first && !rest().all(self.allowance.fits_in_turn())
        {
            return;
        }
        let mut caption = None;
        if skip == 0 && (self.selection.as_images || document.needs_drawing(number)) {
            let mut left = self.allowance;
            rest().for_each(|line| _ = left.take(&line));
            caption = self.add_image(number, (!is_first).then_some(left));
            if caption.is_none() {
                return;
            }
        }

        let follows_last_page = self.pages.last() == Some(&(number - 1));
        self.pages.push(number);
        self.excerpt.doubts.extend(document.loss(self.source.name, number));
        if skip > 0 && document.has_heading(number) {
            self.excerpt.text.extend([&continued_heading(number), "\n"]);
        }
        let preamble = document.preamble(number).len().saturating_sub(skip);
        let mut words = self.excerpt.text.len()..self.excerpt.text.len();
        for (index, line) in rest().take(self.end - self.excerpt.lines.end).enumerate() {
            // The lines that introduce a page stay with its image, however large that is.
            let is_due = self.excerpt.lines.len() < preamble.max(1);
            if !self.allowance.take(&line) && !is_due {
                break;
            }
            if index == preamble {
                words.start = self.excerpt.text.len();
            }
            self.excerpt.text += &line;
            if index >= preamble {
                words.end = self.excerpt.text.len();
            }
            self.excerpt.text.push('\n');
            self.excerpt.lines.end += 1;
        }
        let page = document.cited_page(number);
        let mut passage = Passage::new(self.source.name, page, words);
        passage.continues = follows_last_page;
        self.excerpt.passages.push(passage);
        if let Some(caption) = caption {
            self.allowance.take(&caption);
            self.excerpt.text.extend([&caption, "\n"]);
        }
    }

    /// Draws a page, and gives the line that tells of it; none if it does not fit in `room`.
    fn add_image(&mut self, number: usize, room: Option<Allowance>) -> Option<String> {
        let images = &mut self.excerpt.images;
        // Pages are mostly of one size, so the last image tells whether drawing is worthwhile.
        let fits = |image: &Image| room.is_none_or(|mut room| room.take_image(image));
        if images.len() == MAX_IMAGES || !images.last().is_none_or(fits) {
            return None;
        }
        let limit = PixelLimit::for_result(self.selection.result_tokens);
        let drawing = match self.selection.as_images {
            true => self.reader.draw_whole(self.source, self.document, number, limit),
            false => self.reader.draw(self.source, self.document, number, limit),
        };
        let caption = drawing.caption();
        match drawing {
            Drawing::Image(image) if !fits(&image) => return None,
            Drawing::Image(image) => {
                self.allowance.take_image(&image);
                images.push(image);
            }
            Drawing::Blank => {}
            Drawing::Failed(reason) => {
                self.excerpt.doubts.extend(self.document.undrawn(
                    self.source.name,
                    number,
                    &reason,
                ));
                self.drawing_failure.get_or_insert(reason);
            }
        }
        Some(caption)
    }

    fn finish(self, total: usize) -> Result<Excerpt, String> {
        let footer = self.footer(total);
        let Self { mut excerpt, source, document, pages, drawing_failure, .. } = self;
        let has_text = pages.iter().any(|number| !document.pages[number - 1].text.is_empty());
        if let Some(reason) = drawing_failure
            && !has_text
            && excerpt.images.is_empty()
        {
            return Err(reason);
        }
        match footer {
            Some(footer) => excerpt.text += &footer,
            None => _ = excerpt.text.pop(),
        }
        excerpt.note_undecoded_bytes(source.name, document);
        excerpt.reaches_end = excerpt.lines.end >= total;
        Ok(excerpt)
    }

    fn footer(&self, total: usize) -> Option<String> {
        let Range { start, end } = self.excerpt.lines;
        let first = start + 1;
        let count = self.document.page_count();
        let mut cited =
            Vec::from_iter(self.pages.iter().filter_map(|&it| self.document.cited_page(it)));
        cited.sort_unstable();
        cited.dedup();
        let pages = format!("{} of {count}", page_list(&cited));
        if end - start == total {
            return (count > 1 && cited.len() < count).then(|| format!("[Pages {pages}.]"));
        }
        if start == end {
            return Some(format!("[Lines: {total} in all, so there is none at offset {first}.]"));
        }
        let on_pages = if count > 1 { format!(", on pages {pages}") } else { String::new() };
        let place = format!("Lines {first}-{end} of {total}{on_pages}");
        Some(match self.selection.pages {
            _ if end == total => format!("[{place}.]"),
            Some(_) => format!("[{place}. For more, use the same pages and offset={}.]", end + 1),
            None => format!("[{place}. For more, use offset={}.]", end + 1),
        })
    }
}

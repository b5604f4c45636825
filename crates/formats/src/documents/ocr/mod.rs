//! The text of scans and photos, by Tesseract if it is installed.

mod paper;
mod tesseract;
mod word_boxes;
mod words;

use std::{borrow::Cow, cmp::max_by_key, collections::HashSet, io};

use image::{DynamicImage, GrayImage, imageops};
use serde::{Deserialize, Serialize};
use taskloom_protocol::{Digest, keys};

use self::{
    tesseract::{INSTALLED, Tesseract},
    words::WordTable,
};
use super::{
    Document, DocumentReader, Flaw, Page, Source,
    drawing::Part,
    layout::{Layout, Rules},
    reader::on_parser_thread,
};
use crate::images::PixelLimit;

const ADDITION_NOTICE: &str = "[OCR also finds this on the page, and may have mistakes:]\n";

/// The languages that OCR reads, such as `deu+eng`, if Tesseract is installed.
pub fn ocr_languages() -> Option<&'static str> {
    INSTALLED.as_ref().map(|tesseract| tesseract.languages.as_str())
}

/// What OCR made of a picture.
#[derive(Serialize, Deserialize)]
pub(super) struct Recognition {
    pub words: WordTable,
    /// Whether it is paper with a few specks at most, as is the back of a scanned sheet.
    is_bare: bool,
    /// Whether it is paper with writing that OCR cannot read, such as by hand or in another script.
    pub is_illegible: bool,
    /// Whether it is known to have been read without turning it.
    #[serde(default)]
    is_upright: bool,
}

impl DocumentReader {
    /// Gives a page that is a picture the text that OCR finds on it. Unless it `may_run`, only what
    /// an earlier call found is used.
    pub(super) fn recognize_page(
        &self,
        source: Source<'_>,
        document: &mut Cow<'_, Document>,
        number: usize,
        may_run: bool,
    ) {
        let page = &document.pages[number - 1];
        if !document.needs_drawing(number) || page.is_recognized || page.flaw == Some(Flaw::Damaged)
        {
            return;
        }
        let found = self.recognition(source, document, number, may_run);
        let Some(found) = found.filter(|found| !found.is_illegible) else { return };
        let page = &mut document.to_mut().pages[number - 1];
        if found.is_bare && page.flaw == Some(Flaw::NoText) || page.flaw == Some(Flaw::SmallPrint) {
            page.flaw = Some(Flaw::SmallPicture);
        }
        let words = match page.flaw {
            Some(Flaw::SmallPicture) if !page.text.is_empty() => found.words.placed_if_sure(),
            _ => found.words.placed(),
        };
        add(page, Layout::default().text(words, Rules::default()));
    }

    pub(super) fn recognition(
        &self,
        source: Source<'_>,
        document: &Document,
        number: usize,
        may_run: bool,
    ) -> Option<Recognition> {
        let tesseract = self.uses_ocr.then(|| INSTALLED.as_ref())??;
        let part = Part::to_be_seen(document, number);
        let key = Digest::of(format!("ocr {} {}", part.identity(source), tesseract.languages));
        let look = || {
            let pixels = DynamicImage::from(self.pixels(source, part, PixelLimit::FOR_OCR)?);
            let mut found =
                recognize(tesseract, &pixels.into_luma8()).map_err(|it| it.to_string())?;
            found.words.0 = keys::redact(&self.keys, found.words.0);
            self.keep(&key, &found, []);
            Ok(found)
        };
        let kept = self.disk.as_ref().and_then(|disk| disk.load(&key)).map(Ok);
        let found = kept.or_else(|| may_run.then(|| on_parser_thread(look)))?;
        found.inspect_err(|error| tracing::debug!("no OCR of {}: {error}", source.name)).ok()
    }
}

fn recognize(tesseract: &Tesseract, pixels: &GrayImage) -> io::Result<Recognition> {
    let (is_paper, is_bare) = (paper::is_paper(pixels), paper::is_bare(pixels));
    let read = |pixels: &GrayImage| tesseract.word_table(pixels).map(WordTable);
    let mut words = read(pixels)?;
    // Erasing frees the words in a grid, and harms faint print.
    let cleaned = paper::without_grid(pixels);
    if let Some(cleaned) = &cleaned {
        words = max_by_key(words, read(cleaned)?, WordTable::sure_words);
    }
    let upright = words.0.clone();
    // A sheet may have gone through the scanner any way round. Upside down, much still looks sure.
    let pixels = cleaned.as_ref().unwrap_or(pixels);
    if is_paper && words.is_shaky() {
        words = words.or_much_better(read(&imageops::rotate180(pixels))?);
    }
    for turn in [imageops::rotate90, imageops::rotate270] {
        if is_paper && words.is_noise() {
            words = words.or_much_better(read(&turn(pixels))?);
        }
    }
    let is_upright = words.0 == upright;
    Ok(Recognition { is_illegible: is_paper && words.is_noise(), is_bare, is_upright, words })
}

/// Gives a page the lines of `found` that its own text lacks.
fn add(page: &mut Page, found: String) {
    page.is_recognized = true;
    if page.text.trim().is_empty() {
        if found.contains(char::is_alphanumeric) {
            (page.text, page.flaw) = (found, Some(Flaw::Recognized));
        }
        return;
    }
    let words_of = |text: &str| {
        let words = text.split(|it: char| !it.is_alphanumeric()).filter(|it| !it.is_empty());
        Vec::from_iter(words.map(str::to_lowercase))
    };
    let known: HashSet<_> = words_of(&page.text).into_iter().collect();
    let is_new = |line: &&str| {
        let words = words_of(line);
        words.iter().filter(|word| !known.contains(*word)).count() * 2 > words.len()
    };
    let new = String::from_iter(found.lines().filter(is_new).flat_map(|line| [line, "\n"]));
    if !new.is_empty() {
        page.text.extend([ADDITION_NOTICE, &new]);
    }
}

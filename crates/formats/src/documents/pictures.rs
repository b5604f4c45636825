//! The pictures in a document. Each becomes a page of its own, after those of the text.

use std::sync::Arc;

use crate::{
    documents::{Document, Flaw, Format, Page, drawing::Region, print},
    images::{self, PixelLimit},
};

/// A picture of fewer pixels is an icon, unless it has the shape of a line of print.
const MOST_PIXELS_OF_AN_ICON: u64 = 10_000;
const THICKEST_RULE: u32 = 10;
/// Small pictures past this many are not decoded, and may be print.
const MOST_JUDGED: usize = 100;
/// In square points: a twelfth of a page. A logo or a signature takes less.
const LEAST_LARGE_AREA: f64 = 40_000.0;
/// The same, for a picture whose size on the page is not known.
const LEAST_LARGE_PIXELS: u64 = 150_000;

/// An image file, with the square points that it takes on the page, if that is known.
#[derive(Clone)]
pub(super) struct Picture {
    pub file: Arc<[u8]>,
    pub area: Option<f64>,
    /// What is left of it, if it is cropped.
    pub region: Option<Region>,
    pub slide: Option<usize>,
}

impl Picture {
    pub fn of(file: &[u8]) -> Self {
        Self { file: file.into(), area: None, region: None, slide: None }
    }

    /// Makes it stand for another use of the same file too.
    pub fn merge(&mut self, other: &Self) {
        self.area = self.area.zip(other.area).map(|(one, other)| one.max(other));
        self.region = self.region.filter(|&region| Some(region) == other.region);
    }
}

#[derive(Default)]
pub(super) struct Pictures {
    /// Those that have a mark in the text, in the order of their numbers.
    marked: Vec<Picture>,
    /// Those that the file is known to show somewhere.
    expected: Vec<Picture>,
    /// Whether there are shapes or colours that can be neither told nor drawn.
    pub has_untold_looks: bool,
}

impl Pictures {
    /// Notes pictures before their place in the text is known, or if it never is.
    #[cfg(feature = "documents")]
    pub fn expect(&mut self, pictures: impl IntoIterator<Item = Picture>) {
        self.expected.extend(pictures);
    }

    /// Keeps a picture, and gives the mark that stands in its place.
    pub fn add(&mut self, file: &[u8], description: &str) -> String {
        let mut mark = "[Picture".to_owned();
        if !is_ornament(file) {
            let index = self.index_of(file).unwrap_or_else(|| {
                self.marked.push(Picture::of(file));
                self.marked.len() - 1
            });
            mark += &format!(" {}", index + 1);
        }
        match Vec::from_iter(description.split_whitespace()).join(" ").as_str() {
            "" => mark + "]",
            description => format!("{mark}: {description}]"),
        }
    }

    /// `text` and its pictures. One that was expected and has no mark gets it at the end.
    pub fn into_document(mut self, format: Format, mut text: String) -> Document {
        for file in Vec::from_iter(self.expected.iter().map(|it| Arc::clone(&it.file))) {
            if !is_ornament(&file) && self.index_of(&file).is_none() {
                text.extend([&self.add(&file, ""), "\n"]);
            }
        }
        let page = Page {
            flaw: self.has_untold_looks.then_some(Flaw::Looks),
            ..Page::of_sound_text(text)
        };
        let pages = [page].into_iter().chain(self.into_pages());
        Document::paged(format, pages.collect())
    }

    pub fn into_pages(self) -> impl Iterator<Item = Page> {
        let page = move |(index, marked): (usize, Picture)| {
            let mut uses = self.expected.iter().filter(|it| it.file == marked.file);
            let mut picture = uses.next().unwrap_or(&marked).clone();
            uses.for_each(|other| picture.merge(other));
            let Picture { file, area, region, slide } = picture;
            let is_small = match area.or_else(|| area_of_metafile(&file)) {
                Some(area) => area < LEAST_LARGE_AREA,
                None => images::dimensions(&file).is_some_and(|it| pixels(it) < LEAST_LARGE_PIXELS),
            };
            let is_letterhead = area == Some(0.0);
            let flaw = match is_small {
                true if !is_letterhead && (index >= MOST_JUDGED || may_be_print(&file)) => {
                    Flaw::SmallPrint
                }
                true => Flaw::SmallPicture,
                false => Flaw::NoText,
            };
            Page { picture: Some(file), region, slide, ..Page::flawed(String::new(), flaw) }
        };
        self.marked.into_iter().enumerate().map(page)
    }

    fn index_of(&self, file: &[u8]) -> Option<usize> {
        self.marked.iter().position(|it| *it.file == *file)
    }
}

fn pixels((width, height): (u32, u32)) -> u64 {
    u64::from(width) * u64::from(height)
}

fn may_be_print(file: &[u8]) -> bool {
    images::dimensions(file).is_some_and(|it| pixels(it) <= print::MOST_PIXELS)
        && images::pixels(file, PixelLimit::for_result(None))
            .is_ok_and(|it| print::has_print(it.as_raw(), it.width() as usize, 3))
}

fn is_ornament(file: &[u8]) -> bool {
    file.is_empty()
        || images::dimensions(file).is_some_and(|(width, height)| {
            pixels((width, height)) < MOST_PIXELS_OF_AN_ICON && width < 2 * height
                || width.min(height) <= THICKEST_RULE
        })
}

/// An EMF file's header has its frame, in hundredths of a millimetre.
fn area_of_metafile(file: &[u8]) -> Option<f64> {
    let header = file.get(..44).filter(|header| header.ends_with(b" EMF"))?.as_chunks().0;
    let [left, top, right, bottom] =
        [6, 7, 8, 9].map(|index| f64::from(i32::from_le_bytes(header[index])) * 72.0 / 2_540.0);
    Some((right - left) * (bottom - top))
}

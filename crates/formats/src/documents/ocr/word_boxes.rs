//! Where on a page the words stand that OCR found.

use super::Recognition;
use crate::documents::{drawing::Region, marked_page::BoxedText};

impl Recognition {
    /// `part` is what it saw of the page, unless it saw all. None if it had to turn the page.
    pub(in crate::documents) fn boxed_text(&self, part: Option<Region>) -> Option<BoxedText> {
        let part = part.unwrap_or(Region { left: 0.0, top: 0.0, right: 1.0, bottom: 1.0 });
        let mut rows = self.words.0.lines().filter_map(|line| {
            let (numbers, word) = line.rsplit_once('\t')?;
            let numbers = Vec::from_iter(numbers.split('\t').map_while(|it| it.parse().ok()));
            Some((<[f64; 4]>::try_from(numbers.get(6..10)?).ok()?, word.trim()))
        });
        // The first row is the whole picture.
        let ([.., width, height], _) = rows.next().filter(|_| self.is_upright)?;
        let x = |pixels: f64| part.left + pixels / width * (part.right - part.left);
        let y = |pixels: f64| part.top + pixels / height * (part.bottom - part.top);
        let mut text = BoxedText::default();
        for ([left, top, wide, high], word) in rows.filter(|(_, word)| !word.is_empty()) {
            let (right, bottom) = (x(left + wide), y(top + high));
            text.push(word, Region { left: x(left), top: y(top), right, bottom }, true);
        }
        Some(text)
    }
}

//! The pictures in a document. Each becomes a page of its own, after those of the text.

use std::sync::Arc;

use crate::{documents::Page, images};

/// A smaller picture is an icon or a rule: a line of print would not fit in it.
const MIN_PIXELS: u64 = 10_000;
const MIN_SIDE: u32 = 16;

#[derive(Default)]
pub(super) struct Pictures(Vec<Arc<[u8]>>);

impl Pictures {
    /// Keeps a picture, and gives the mark that stands in its place.
    pub fn add(&mut self, bytes: &[u8], description: &str) -> String {
        let is_ornament = images::dimensions(bytes).is_some_and(|(width, height)| {
            u64::from(width) * u64::from(height) < MIN_PIXELS || width.min(height) < MIN_SIDE
        });
        let mut mark = "[Picture".to_owned();
        if !is_ornament && !bytes.is_empty() {
            let index = self.0.iter().position(|it| **it == *bytes).unwrap_or_else(|| {
                self.0.push(bytes.into());
                self.0.len() - 1
            });
            mark += &format!(" {}", index + 1);
        }
        match Vec::from_iter(description.split_whitespace()).join(" ").as_str() {
            "" => mark + "]",
            description => format!("{mark}: {description}]"),
        }
    }

    pub fn into_pages(self) -> impl Iterator<Item = Page> {
        self.0.into_iter().map(Page::of_picture)
    }
}

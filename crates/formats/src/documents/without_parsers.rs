//! What a build without the `documents` feature has in place of archives and OCR.

use std::borrow::Cow;

use super::{Document, DocumentReader, Source};

/// No archive or mail can be opened.
pub enum Members {}

impl Members {
    /// Always fails.
    pub fn of(_name: &str, _bytes: Vec<u8>, _max_file_bytes: u64) -> Result<Self, String> {
        Err("archives and mail need the `documents` feature".into())
    }

    /// There are none.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        std::iter::empty()
    }

    /// There is none.
    pub fn read(&self, _path: &str) -> Result<Option<Vec<u8>>, String> {
        match *self {}
    }
}

/// The languages that OCR reads: none.
pub fn ocr_languages() -> Option<&'static str> {
    None
}

impl DocumentReader {
    pub(super) fn recognize_page(
        &self,
        _: Source<'_>,
        _: &mut Cow<'_, Document>,
        _: usize,
        _: bool,
    ) {
    }
}

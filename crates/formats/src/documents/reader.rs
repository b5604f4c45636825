//! Tells what some bytes are, and has the right parser read them once.

use std::{
    borrow::Cow,
    num::NonZero,
    path::Path,
    sync::{Arc, LazyLock},
    thread,
};

use encoding_rs::Encoding;
use parking_lot::{Condvar, Mutex};
use serde::Serialize;
use taskloom_protocol::{Digest, keys, text::panic_message};

#[cfg(feature = "documents")]
use super::packed;
use super::{
    Decoded, Document, Flaw, Format, PDF, Page,
    cache::{DiskCache, Extraction, MemoryCache},
    declared_encoding, decode, tiff,
};
use crate::images;

/// Part of every cache key. Raise it when a reader or its parser gives other text for a file.
pub(super) const READER_VERSION: u32 = 12;
const RTF: &[u8] = br"{\rtf";
/// Parsers recurse as deeply as a file nests, and an overflow would end the process.
const PARSER_STACK_BYTES: usize = 64 << 20;

/// Some bytes, and what their origin says about them.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    /// The path or URL.
    pub name: &'a str,
    /// The whole content.
    pub bytes: &'a [u8],
    /// Whether a text is to be read as a browser would show it.
    pub is_html: bool,
    /// The encoding of a text, if the caller knows it.
    pub encoding: Option<&'static Encoding>,
}

impl<'a> Source<'a> {
    /// The bytes of the file `name`.
    pub fn of_file(name: &'a str, bytes: &'a [u8]) -> Self {
        let extension = Path::new(name).extension().unwrap_or_default();
        let is_html = match extension.to_ascii_lowercase().to_str() {
            Some("html" | "htm" | "xhtml") => true,
            // Web applications save pages under these names. A `.php` or `.vue` file is code.
            Some("" | "doc" | "xls" | "pdf") => Self::starts_as_html(bytes),
            _ => false,
        };
        Self { name, bytes, is_html, encoding: None }
    }

    /// Whether the bytes begin as a whole HTML page does.
    pub fn starts_as_html(bytes: &[u8]) -> bool {
        let start = without_leading_space(bytes);
        [&b"<!doctype html"[..], b"<html"]
            .iter()
            .any(|tag| start.get(..tag.len()).is_some_and(|it| it.eq_ignore_ascii_case(tag)))
    }

    /// The same bytes, with any HTML to be read as the markup that it is.
    pub fn as_markup(self) -> Self {
        Self { is_html: false, encoding: self.text_encoding(), ..self }
    }

    /// Whether the bytes are of no use unless they are whole.
    pub fn is_binary_document(&self) -> bool {
        self.is_packed() || images::format_of(self.bytes).is_some()
    }

    /// Whether the bytes start as a PDF, an Office file or an archive does, or are a mail.
    pub fn is_packed(&self) -> bool {
        let start = without_leading_space(self.bytes);
        [super::ZIP, super::COMPOUND_FILE, RTF].iter().any(|magic| start.starts_with(magic))
            || pdf_start(self.bytes).is_some()
            || self.is_named_as_mail()
    }

    /// A mail is text with no mark of its own. Web applications export pages in a mail's format.
    pub(super) fn is_named_as_mail(&self) -> bool {
        let extension = Path::new(self.name).extension().unwrap_or_default();
        let start = &self.bytes[..self.bytes.len().min(1_024)];
        match extension.to_ascii_lowercase().to_str() {
            Some("eml" | "mht" | "mhtml") => true,
            Some("doc" | "xls") => {
                start.is_ascii() && memchr::memmem::find(start, b"MIME-Version:").is_some()
            }
            _ => false,
        }
    }

    fn text_encoding(&self) -> Option<&'static Encoding> {
        let can_declare = self.is_html || self.bytes.starts_with(b"<?xml");
        self.encoding.or_else(|| can_declare.then(|| declared_encoding(self.bytes))?)
    }
}

/// The scripts that serve documents often print a byte-order mark or a blank line first.
pub(super) fn without_leading_space(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).trim_ascii_start()
}

/// Where a PDF's header is. Viewers let other bytes precede it, and so do we if the file also ends
/// as a PDF does, unlike a text that mentions one or an archive that holds one.
pub(super) fn pdf_start(bytes: &[u8]) -> Option<usize> {
    const REACH: usize = 1_024;
    let find = |bytes: &[u8], mark: &[u8]| bytes.windows(mark.len()).position(|it| it == mark);
    let start = find(&bytes[..bytes.len().min(REACH)], PDF)?;
    let ends_as_pdf = || {
        let end = bytes.trim_ascii_end();
        let is_padding = |byte: &u8| *byte == 0 || byte.is_ascii_whitespace();
        end[..end.len() - end.iter().rev().take_while(|it| is_padding(it)).count()]
            .ends_with(b"%%EOF")
    };
    (without_leading_space(&bytes[..start]).is_empty() || ends_as_pdf()).then_some(start)
}

/// Reads documents for one toolbox. Its methods block.
pub struct DocumentReader {
    pub(crate) max_file_bytes: u64,
    pub(super) keys: Vec<String>,
    memory: MemoryCache,
    pub(super) disk: Option<DiskCache>,
    pub(super) uses_ocr: bool,
}

impl DocumentReader {
    /// A reader that unpacks no more than a file of `max_file_bytes` may, and redacts `keys`.
    pub fn new(max_file_bytes: u64, keys: Vec<String>) -> Self {
        Self { max_file_bytes, keys, memory: MemoryCache::default(), disk: None, uses_ocr: false }
    }

    /// Whether scans are read with Tesseract, if it is installed.
    #[must_use]
    pub fn with_ocr(self, uses_ocr: bool) -> Self {
        Self { uses_ocr, ..self }
    }

    /// Whether it can read the words in a picture.
    pub fn has_ocr(&self) -> bool {
        self.uses_ocr && super::ocr_languages().is_some()
    }

    /// `document` with the text that OCR finds on its scans and pictures. Once `has_time` says no,
    /// only the pages that an earlier call has done get theirs.
    pub fn recognize<'d>(
        &self,
        source: Source<'_>,
        document: &'d Document,
        has_time: impl Fn() -> bool,
    ) -> Cow<'d, Document> {
        let mut recognized = Cow::Borrowed(document);
        for number in (1..=document.pages.len()).filter(|&it| document.needs_drawing(it)) {
            self.recognize_page(source, &mut recognized, number, has_time());
        }
        recognized
    }

    /// Keeps up to `max_bytes` of extracted text under taskloom's `home`, for later runs.
    #[must_use]
    pub fn cached_under(self, home: &Path, max_bytes: u64) -> Self {
        Self { disk: Some(DiskCache::new(home, max_bytes)), ..self }
    }

    /// The text of `source`, or why it has none. Keys are redacted before anything cuts the text,
    /// since the gate would not know half a key.
    pub fn read(&self, source: Source<'_>) -> Extraction {
        if images::format_of(source.bytes).is_some() {
            let pages =
                vec![Page::flawed(String::new(), Flaw::NoText); tiff::page_count(source.bytes)];
            return Ok(Arc::new(Document::paged(Format::Image, pages)));
        }
        if !source.is_packed() && !source.is_html {
            return Ok(self.redacted(text(source)?));
        }
        let encoding = source.encoding.map(Encoding::name);
        let content = Digest::of(source.bytes);
        let kind = (source.is_html, source.is_named_as_mail(), super::has_members(source.name));
        let key =
            format!("{READER_VERSION} {content} {} {encoding:?} {kind:?}", self.max_file_bytes);
        let key = Digest::of(key);
        self.memory.get_or(&key, || Ok(self.redacted(self.load_or_parse(&key, source)?)))
    }

    fn load_or_parse(&self, key: &Digest, source: Source<'_>) -> Result<Document, String> {
        if let Some(document) = self.disk.as_ref().and_then(|disk| disk.load(key)) {
            return Ok(document);
        }
        let document = on_parser_thread(|| self.parse(source))?;
        // The file holds its pictures already, and a document that has some is quick to parse.
        if document.picture_bytes() == 0 {
            self.keep(key, &document, document.pages.iter().map(|page| page.text.as_str()));
        }
        Ok(document)
    }

    /// Stores `entry` for later runs, unless one of its `texts` holds a key.
    pub(super) fn keep<'t>(
        &self,
        key: &Digest,
        entry: &impl Serialize,
        texts: impl IntoIterator<Item = &'t str>,
    ) {
        if let Some(disk) = &self.disk
            && texts.into_iter().all(|text| keys::found_in(&self.keys, text).is_empty())
        {
            disk.store(key, entry);
        }
    }

    /// A build without a format's parser reads it as text, which names the format or gives markup.
    fn parse(&self, source: Source<'_>) -> Result<Document, String> {
        #[cfg(feature = "documents")]
        if source.is_packed() {
            return packed::read(source, self.max_file_bytes).map(super::legend::heed);
        }
        let document = text(source)?;
        #[cfg(feature = "html")]
        if source.is_html {
            let mut pictures = super::pictures::Pictures::default();
            let text = super::html::to_text(&document.pages[0].text, &mut pictures)?;
            let malformed = document.malformed;
            let page = Document { malformed, ..pictures.into_document(Format::Html, text) };
            return Ok(super::legend::heed(page));
        }
        Ok(document)
    }

    fn redacted(&self, mut document: Document) -> Arc<Document> {
        for page in &mut document.pages {
            page.text = keys::redact(&self.keys, std::mem::take(&mut page.text));
        }
        Arc::new(document)
    }
}

fn text(source: Source<'_>) -> Result<Document, String> {
    let Decoded { text, malformed, .. } = decode(source.bytes, source.text_encoding())?;
    Ok(Document { malformed, ..Document::unpaged(Format::Text, text.into_owned()) })
}

/// Does `work` on a thread of its own, so that a parser's panic fails only this file. One such
/// thread runs for each core: more would only hold more parsed files in memory at once.
pub(super) fn on_parser_thread<T: Send>(
    work: impl FnOnce() -> Result<T, String> + Send,
) -> Result<T, String> {
    static IDLE_CORES: LazyLock<Mutex<usize>> =
        LazyLock::new(|| Mutex::new(thread::available_parallelism().map_or(1, NonZero::get)));
    static CORE_FREED: Condvar = Condvar::new();

    let mut idle = IDLE_CORES.lock();
    CORE_FREED.wait_while(&mut idle, |idle| *idle == 0);
    *idle -= 1;
    drop(idle);
    let outcome = thread::scope(|scope| {
        let parser = thread::Builder::new().stack_size(PARSER_STACK_BYTES);
        let parser = parser.spawn_scoped(scope, work).map_err(|error| error.to_string())?;
        parser.join().map_err(|panic| format!("it is damaged ({})", panic_message(&*panic)))?
    });
    *IDLE_CORES.lock() += 1;
    CORE_FREED.notify_one();
    outcome
}

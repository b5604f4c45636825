//! PDF, Office and mail files, and archives. A file is measured before a parser sees it, so that a
//! small file cannot unpack to a huge one, and a parser's panic fails only the call.

pub(crate) mod archive;
mod binary;
mod chart;
mod colours;
mod epub;
mod limits;
mod mail;
mod members;
mod office;
mod pdf;
mod placement;
mod ppt;
mod pptx;
mod shapes;
pub(crate) mod sheets;
mod slide_looks;
mod slide_order;
mod symbols;
mod word;
mod word_art;
mod wrapped_html;
mod xml;

pub(crate) use self::limits::{Budget, contained, damaged};
use self::mail::Mail;
pub use self::members::Members;
pub(super) use self::pdf::letters_on_page;
use super::{
    COMPOUND_FILE, Document, Format, Source, ZIP, decode,
    grid::Grid,
    html, pictures,
    reader::{on_parser_thread, pdf_start, without_leading_space},
};
use crate::images::PixelLimit;

/// A document with its tables, which are not cached with it.
struct Reading {
    document: Document,
    tables: Vec<Grid>,
}

impl From<Document> for Reading {
    fn from(document: Document) -> Self {
        Self { document, tables: Vec::new() }
    }
}

pub(super) fn read(source: Source<'_>, max_file_bytes: u64) -> Result<Document, String> {
    read_with_tables(source, max_file_bytes).map(|reading| reading.document)
}

fn read_with_tables(source: Source<'_>, max_file_bytes: u64) -> Result<Reading, String> {
    use anydoc::Format::{Epub, Excel, Ods, Ppt, Pptx};
    let budget = Budget::for_file_limit(max_file_bytes);
    let bytes = without_leading_space(source.bytes);
    if let Some(start) = pdf_start(source.bytes) {
        return pdf::read(&source.bytes[start..], budget);
    }
    if is_mail(source) {
        return Mail::parse(source.bytes)?.into_document(budget).map(Reading::from);
    }
    match anydoc::Format::from_bytes(bytes) {
        Some(Epub) => epub::read(bytes, budget).map(Reading::from),
        Some(Ppt) => ppt::read(bytes, budget),
        Some(Pptx) => pptx::read(bytes, budget),
        Some(format @ (Excel | Ods)) => {
            sheets::read(bytes, format, max_file_bytes).map(Reading::from)
        }
        Some(format) => word::read(bytes, format, budget),
        None if bytes.starts_with(ZIP) => list_archive(source, max_file_bytes).map(Reading::from),
        None => Err(decode(bytes, None).err().unwrap_or_else(|| damaged("it is of no known kind"))),
    }
}

fn is_mail(source: Source<'_>) -> bool {
    match source.bytes.starts_with(COMPOUND_FILE) {
        true => mail::is_outlook(source.bytes),
        false => source.is_named_as_mail(),
    }
}

fn list_archive(source: Source<'_>, max_file_bytes: u64) -> Result<Document, String> {
    if !super::has_members(source.name) {
        archive::Archive::new(std::io::Cursor::new(source.bytes)).map_err(damaged)?;
        return Err("it is a ZIP archive, or a kind of document that is not supported here".into());
    }
    let members = Members::of(source.name, source.bytes.to_vec(), max_file_bytes)?;
    let mut text = "[An archive. Each of its files is read as this file's path/NAME:]\n".to_owned();
    text.extend(members.paths().flat_map(|path| [path, "\n"]));
    Ok(Document::unpaged(Format::Archive, text))
}

/// A document with its tables.
pub(super) fn tables(
    source: Source<'_>,
    max_file_bytes: u64,
) -> Result<(Document, Vec<Grid>), String> {
    on_parser_thread(|| read_with_tables(source, max_file_bytes).map(|it| (it.document, it.tables)))
}

/// The HTML that a mail or a book is made of, if `source` is one.
pub(super) fn web_pages(source: Source<'_>, max_file_bytes: u64) -> Result<Option<String>, String> {
    on_parser_thread(|| {
        let is_book = || anydoc::Format::from_bytes(source.bytes) == Some(anydoc::Format::Epub);
        if is_mail(source) {
            Ok(Some(Mail::parse(source.bytes)?.html()))
        } else if is_book() {
            Ok(Some(epub::chapters(source.bytes, Budget::for_file_limit(max_file_bytes))?.concat()))
        } else {
            Ok(None)
        }
    })
}

/// The text of a file that a document shows as a part of itself.
fn imported_text(name: &str, bytes: &[u8], budget: Budget) -> Result<String, String> {
    let name =
        if bytes.trim_ascii_start().starts_with(b"MIME-Version") { "page.eml" } else { name };
    let source = Source::of_file(name, bytes);
    if source.is_packed() {
        let pages = read(source, budget.file_limit())?.pages;
        return Ok(pages.into_iter().map(|page| page.text).collect());
    }
    let text = decode(bytes, super::declared_encoding(bytes))?.text;
    if source.is_html { html::html_text(&text) } else { Ok(text.into_owned()) }
}

/// Page `number` of a PDF, as large as `limit` allows.
pub(super) fn draw_page(
    bytes: &[u8],
    number: usize,
    max_file_bytes: u64,
    limit: PixelLimit,
) -> Result<image::RgbImage, String> {
    let bytes = &bytes[pdf_start(bytes).unwrap_or(0)..];
    pdf::draw_page(bytes, number, Budget::for_file_limit(max_file_bytes), limit)
}

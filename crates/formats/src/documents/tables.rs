//! A document's tables for SQL, with what may be wrong with them or missing.

use taskloom_protocol::text::excerpt;

use super::{
    Document, DocumentReader, Flaw, Format, Page, Source,
    grid::Grid,
    layout::{Layout, Rules},
    packed,
};
use crate::images;

/// A scan may have a stamp or a legend of this many bytes typed on it.
const LONGEST_LEGEND: usize = 400;

#[derive(Default)]
pub(crate) struct DocumentTables {
    /// All of them, as a web page.
    pub html: String,
    /// By a table's number, why it may be wrong.
    pub doubts: Vec<(usize, String)>,
    /// The scans that were not read, and may be nothing but tables.
    pub unread_scans: Vec<usize>,
    /// The pages whose pictures were not read.
    pub unread_pictures: Vec<usize>,
}

impl DocumentReader {
    /// The typed tables of `source`, and then those that OCR finds while it `has_time`.
    pub(crate) fn tables(
        &self,
        source: Source<'_>,
        has_time: &dyn Fn() -> bool,
    ) -> Result<DocumentTables, String> {
        if let Some(html) = packed::web_pages(source, self.max_file_bytes)? {
            return Ok(DocumentTables { html, ..Default::default() });
        }
        let (document, mut typed) = match images::format_of(source.bytes) {
            Some(_) => (Document::clone(&*self.read(source)?), Vec::new()),
            None => packed::tables(source, self.max_file_bytes)?,
        };
        let mut found = DocumentTables::default();
        let mut scans = Layout::default();
        for (number, page) in (1..).zip(&document.pages) {
            if is_scan(page) {
                match self.recognition(source, &document, number, has_time()) {
                    Some(it) if it.words.is_print() => {
                        _ = scans.text(it.words.placed(), Rules::default())
                    }
                    Some(it) if !it.is_illegible => {}
                    _ if page.picture.is_some() => {
                        found.unread_pictures.push(document.cited_page(number).unwrap_or(1))
                    }
                    _ => found.unread_scans.push(number),
                }
            } else if matches!(page.flaw, Some(Flaw::Damaged | Flaw::Lacking)) {
                found.unread_scans.push(number);
            } else if page.may_have_unread_words() && page.flaw != Some(Flaw::SmallPrint) {
                found.unread_pictures.push(number);
            }
            scans.turn_page();
        }
        let scanned = scans.into_tables();
        typed.retain(|table| !table.to_text().is_empty());
        for (number, table) in (1..).zip(typed.iter().chain(&scanned)) {
            let has_table = |page: usize| scanned.iter().any(|it| it.pages.contains(&page));
            let doubt = match number > typed.len() {
                true => Some(BY_OCR.to_owned()),
                false => {
                    doubt(table, &document, |it| has_table(it) || found.unread_scans.contains(&it))
                }
            };
            found.doubts.extend(doubt.map(|doubt| (number, doubt)));
            found.html += &table.to_html();
        }
        Ok(found)
    }
}

const BY_OCR: &str = "was read from a picture by OCR, and may have mistakes";

fn is_scan(page: &Page) -> bool {
    matches!(page.flaw, Some(Flaw::NoText | Flaw::Pictures))
        && !page.is_recognized
        && page.text.len() <= LONGEST_LEGEND
}

/// Why a typed table may be wrong or cut short.
fn doubt(
    table: &Grid,
    document: &Document,
    may_hold_rows: impl Fn(usize) -> bool,
) -> Option<String> {
    if document.format != Format::Pdf {
        return None;
    }
    let on_own_page =
        table.pages.clone().find_map(|number| match document.pages[number - 1].flaw? {
            Flaw::Recognized => Some(BY_OCR.to_owned()),
            Flaw::Garbled | Flaw::Damaged => {
                Some(format!("is on page {number}, whose text is faulty"))
            }
            Flaw::Marked => Some(format!("is on page {number}, which has marks over its words")),
            Flaw::NoText
            | Flaw::Pictures
            | Flaw::SmallPicture
            | Flaw::SmallPrint
            | Flaw::Lacking
            | Flaw::Looks
            | Flaw::DrawnLooks => None,
        });
    let neighbour =
        [table.pages.start - 1, table.pages.end].into_iter().find(|&it| may_hold_rows(it));
    let stray = table.stray_row.as_deref().map(|line| {
        format!(
            "may go on from the line \"{}\", which is not set in its columns",
            excerpt(line, 80)
        )
    });
    on_own_page
        .or(stray)
        .or(neighbour
            .map(|page| format!("may have more rows on page {page}, which has no sound text")))
}

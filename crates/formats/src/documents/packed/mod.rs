//! PDF and Office files. A file is measured before a parser sees it, so that a small file cannot
//! unpack to a huge one, and a parser's panic fails only the call.

pub(crate) mod archive;
mod docx;
mod limits;
mod markup;
mod office;
mod pdf;
mod pptx;

pub(crate) use self::limits::{Budget, contained, damaged};
use super::{Document, Format, PDF, ZIP, decode};
use crate::{images::PixelLimit, table::workbook};

pub(super) fn read(bytes: &[u8], max_file_bytes: u64) -> Result<Document, String> {
    let budget = Budget::for_file_limit(max_file_bytes);
    if bytes.starts_with(PDF) {
        pdf::read(bytes, budget)
    } else if workbook::is_workbook(bytes) {
        Ok(Document::unpaged(Format::Workbook, workbook::text(bytes, max_file_bytes)?))
    } else if bytes.starts_with(ZIP) {
        office::read(bytes, budget)
    } else {
        Err(decode(bytes, None).err().unwrap_or_default())
    }
}

/// Page `number` of a PDF, as large as `limit` allows.
pub(super) fn draw_page(
    bytes: &[u8],
    number: usize,
    max_file_bytes: u64,
    limit: PixelLimit,
) -> Result<image::RgbImage, String> {
    pdf::draw_page(bytes, number, Budget::for_file_limit(max_file_bytes), limit)
}

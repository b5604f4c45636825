//! PDF and Office files. A file is measured before a parser sees it, so that a small file cannot
//! unpack to a huge one, and a parser's panic fails only the call.

mod docx;
mod markup;
pub(crate) mod office;
mod pdf;
mod pptx;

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

/// Parsers of other people's formats panic on some damaged files.
pub(crate) fn contained<T>(parse: impl FnOnce() -> Result<T, String>) -> Result<T, String> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(parse))
        .unwrap_or_else(|panic| Err(damaged(taskloom_protocol::text::panic_message(&*panic))))
}

pub(crate) fn damaged(cause: impl ToString) -> String {
    let cause = cause.to_string();
    format!("it is damaged or not supported ({})", taskloom_protocol::text::excerpt(&cause, 200))
}

/// How many more bytes a compressed document may unpack to.
#[derive(Clone, Copy)]
pub(crate) struct Budget(u64);

impl Budget {
    pub const SPENT: &str = "it unpacks to more than four times `files.max_file_mb`";

    pub fn for_file_limit(max_file_bytes: u64) -> Self {
        Self(max_file_bytes.saturating_mul(4))
    }

    pub fn left(self) -> u64 {
        self.0
    }

    pub fn spend(&mut self, bytes: u64) -> Result<(), String> {
        self.0 = self.0.checked_sub(bytes).ok_or(Self::SPENT)?;
        Ok(())
    }
}

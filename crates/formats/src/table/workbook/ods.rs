//! What must be known of an OpenDocument file before it is parsed.

use std::{
    collections::HashMap,
    io::{BufReader, Read},
};

use calamine::{Data, Dimensions};
use quick_xml::{
    Reader,
    escape::unescape,
    events::{BytesStart, Event},
};

use crate::documents::packed::{Budget, archive::Archive, damaged};

const MEDIA_TYPE: &[u8; 46] = b"application/vnd.oasis.opendocument.spreadsheet";

pub(super) fn is_spreadsheet(archive: &mut Archive<'_>) -> bool {
    let mut media_type = [0; MEDIA_TYPE.len()];
    let was_read =
        archive.by_name("mimetype").is_ok_and(|mut part| part.read_exact(&mut media_type).is_ok());
    was_read && media_type == *MEDIA_TYPE
}

/// Gives each sheet's cells that are merged over rows, which the parser does not. It also measures:
/// a few bytes can say that a cell repeats a billion times, and the parser would make every copy.
pub(super) fn survey(
    archive: &mut Archive<'_>,
    mut budget: Budget,
) -> Result<HashMap<String, Vec<Dimensions>>, String> {
    let content = archive.by_name("content.xml").map_err(damaged)?;
    let mut reader = Reader::from_reader(BufReader::new(content));
    reader.config_mut().expand_empty_elements = true;
    let mut buffer = Vec::new();
    let mut sheet = SheetSize::default();
    let mut name = String::new();
    let mut merges = HashMap::<_, Vec<_>>::new();
    loop {
        buffer.clear();
        match reader.read_event_into(&mut buffer).map_err(damaged)? {
            Event::Start(tag) => match tag.local_name().as_ref() {
                "table" => {
                    sheet = SheetSize::default();
                    let attribute = tag.try_get_attribute("table:name").ok().flatten();
                    name = attribute
                        .and_then(|it| Some(unescape(&it.value).ok()?.into_owned()))
                        .unwrap_or_default();
                }
                "table-row" => sheet.start_row(count(&tag, "table:number-rows-repeated")),
                "table-cell" | "covered-table-cell" => {
                    if let Some(merge) = sheet.merge(count(&tag, "table:number-rows-spanned")) {
                        merges.entry(name.clone()).or_default().push(merge);
                    }
                    budget.spend(sheet.add_cell(&tag))?;
                }
                "s" => budget.spend(sheet.copies().saturating_mul(count(&tag, "text:c")))?,
                _ => {}
            },
            Event::Text(text) => budget.spend(sheet.copies().saturating_mul(text.len() as u64))?,
            Event::Eof => return Ok(merges),
            _ => {}
        }
    }
}

#[derive(Default)]
struct SheetSize {
    /// The rows and columns up to the end of the present cell.
    row: u64,
    column: u64,
    row_repeats: u64,
    column_repeats: u64,
    is_filled: bool,
    /// The width and the number of cells of the grid that holds every filled cell so far.
    width: u64,
    area: u64,
}

impl SheetSize {
    fn start_row(&mut self, repeats: u64) {
        self.row = self.row.saturating_add(repeats);
        self.row_repeats = repeats;
        self.column = 0;
        self.is_filled = false;
    }

    /// The bytes that the cell adds, its text aside.
    fn add_cell(&mut self, tag: &BytesStart<'_>) -> u64 {
        self.column_repeats = count(tag, "table:number-columns-repeated");
        self.column = self.column.saturating_add(self.column_repeats);
        self.is_filled = tag.attributes().flatten().any(|attribute| {
            let name = attribute.key.as_ref();
            name.starts_with("office:") || name == "table:formula" || name == "calcext:value-type"
        });
        if !self.is_filled {
            return 0;
        }
        self.width = self.width.max(self.column);
        let area = self.width.saturating_mul(self.row);
        let added = area - std::mem::replace(&mut self.area, area);
        let repeated_tags = self.copies().saturating_sub(1).saturating_mul(tag.len() as u64);
        added.saturating_mul(size_of::<Data>() as u64).saturating_add(repeated_tags)
    }

    /// Where the next cell is, if it is merged over several `rows`.
    fn merge(&self, rows: u64) -> Option<Dimensions> {
        let [row, column, below] =
            [self.row.checked_sub(1)?, self.column, rows - 1].map(u32::try_from);
        let (row, column, below) = (row.ok()?, column.ok()?, below.ok()?);
        (below > 0).then(|| Dimensions::new((row, column), (row.saturating_add(below), column)))
    }

    fn copies(&self) -> u64 {
        if self.is_filled { self.row_repeats.saturating_mul(self.column_repeats) } else { 0 }
    }
}

fn count(tag: &BytesStart<'_>, attribute: &str) -> u64 {
    let Ok(Some(attribute)) = tag.try_get_attribute(attribute) else { return 1 };
    attribute.value.parse().unwrap_or(u64::MAX).max(1)
}

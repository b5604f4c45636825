//! A table task's rows as a file for people. A workbook has them on a clean first sheet, each cell's
//! evidence on a second, and what became of each file on a third.

use serde_json::Value;
use taskloom_protocol::{Cell, text::plain};

use super::{ExportError, TableFormat};
use crate::table::Rows;

/// What is known of a table beside its rows.
pub struct CheckedTable {
    /// The cells of all its rows, in their order.
    pub cells: Vec<Cell>,
    /// Each file, and what became of it.
    pub files: Vec<(String, String)>,
    /// What a file's path needs before it, as a link from the saved table.
    pub way_to_files: String,
}

impl CheckedTable {
    /// The sheets of its workbook.
    pub const SHEETS: [&str; 3] = ["Table", "Evidence", "Files"];

    /// The file's bytes. `rows` start with `_item`, and are left as the file has them.
    pub fn write(&self, format: TableFormat, rows: &mut Rows) -> Result<Vec<u8>, ExportError> {
        tidy(rows, format);
        match format {
            #[cfg(feature = "documents")]
            TableFormat::Xlsx => workbook::write(self, rows).map_err(ExportError),
            _ => format.write_rows(rows),
        }
    }
}

/// Names the first column `file`, drops `_error` if it is empty, and writes lists as people do.
fn tidy(rows: &mut Rows, format: TableFormat) {
    if !rows.columns.iter().any(|name| name.eq_ignore_ascii_case("file")) {
        rows.columns.iter_mut().take(1).for_each(|name| *name = "file".into());
    }
    let errors = rows.columns.iter().position(|name| name == "_error");
    if let Some(errors) = errors.filter(|&at| rows.values.iter().all(|row| row[at].is_null())) {
        rows.columns.remove(errors);
        rows.values.iter_mut().for_each(|row| drop(row.remove(errors)));
    }
    if format != TableFormat::JsonLines {
        rows.values.iter_mut().flatten().for_each(|value| *value = as_one_value(value.take()));
    }
}

fn as_one_value(value: Value) -> Value {
    match value {
        Value::Array(values) => Vec::from_iter(values.iter().map(plain)).join("; ").into(),
        other => other,
    }
}

#[cfg(feature = "documents")]
mod workbook {
    use std::collections::HashMap;

    use serde_json::json;
    use taskloom_protocol::{Cell, CellStatus, text::plain};

    use super::{CheckedTable, Rows, as_one_value};
    use crate::export::xlsx::{Mark, Sheet, workbook_of};

    const EVIDENCE: [&str; 9] =
        ["file", "row", "column", "value", "status", "quote", "page", "reason", "suggestion"];

    pub(super) fn write(table: &CheckedTable, rows: &Rows) -> Result<Vec<u8>, String> {
        let sheets = [first_sheet(table, rows)?, evidence(table)?, files(table)?];
        let named = sheets
            .into_iter()
            .zip(CheckedTable::SHEETS)
            .map(|(sheet, name)| sheet.named(name)?.with_filter());
        workbook_of(named.collect::<Result<_, _>>()?)
    }

    fn mark_of(cell: &Cell) -> Option<Mark> {
        match cell.status {
            CellStatus::Doubtful => Some(Mark::Red),
            CellStatus::Unchecked => Some(Mark::Yellow),
            CellStatus::Quoted => Some(Mark::Blue),
            _ => None,
        }
    }

    fn first_sheet(table: &CheckedTable, rows: &Rows) -> Result<Sheet, String> {
        let marked = table
            .cells
            .iter()
            .filter_map(|it| Some(((&*it.item, it.row, &*it.column), mark_of(it)?)));
        let marks = HashMap::<_, _>::from_iter(marked);
        let mut sheet = Sheet::new(&rows.columns)?;
        for of_one_file in rows.values.chunk_by(|one, next| one[0] == next[0]) {
            for (number, row) in (1..).zip(of_one_file) {
                let file = plain(&row[0]);
                let mark =
                    |column: usize| marks.get(&(&*file, number, &*rows.columns[column])).copied();
                sheet.push_marked(row, mark)?;
                sheet.link_last_row(&table.way_to_files, &file);
            }
        }
        Ok(sheet)
    }

    fn evidence(table: &CheckedTable) -> Result<Sheet, String> {
        let mut sheet = Sheet::new(&EVIDENCE.map(str::to_owned))?;
        for cell in &table.cells {
            let Cell { item, row, column, status, reason, .. } = cell;
            let [value, suggestion] =
                [&cell.value, &cell.suggestion].map(|it| as_one_value(it.clone()));
            let others = cell.more_evidence.iter().map(|it| (Some(&it.quote), it.page));
            for (quote, page) in [(cell.quote.as_ref(), cell.page)].into_iter().chain(others) {
                let values = json!([
                    item,
                    row,
                    column,
                    value,
                    status.to_string(),
                    quote,
                    page,
                    reason,
                    suggestion
                ]);
                let mark = |column: usize| mark_of(cell).filter(|_| EVIDENCE[column] == "status");
                sheet.push_marked(values.as_array().map_or(&[], Vec::as_slice), mark)?;
                sheet.link_last_row(&table.way_to_files, item);
            }
        }
        Ok(sheet)
    }

    fn files(table: &CheckedTable) -> Result<Sheet, String> {
        let mut sheet = Sheet::new(&["file", "what became of it"].map(str::to_owned))?;
        for (file, fate) in &table.files {
            sheet.push(&[json!(file), json!(fate)])?;
            sheet.link_last_row(&table.way_to_files, file);
        }
        Ok(sheet)
    }
}

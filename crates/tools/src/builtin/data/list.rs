//! A caller's list as a table of SQL.

use taskloom_formats::table::{Note, Rows, Table};
use taskloom_tool::ListTable;

use super::stored::StoredTable;

const ROWS_IN_OUTLINE: usize = 5;

/// A list's size, columns and first rows, for a model that is to query it as `name`.
pub fn outline_of_list(list: &ListTable, name: &str) -> String {
    match rows(list) {
        Ok(rows) => format!(
            "The table `{name}` has {} rows.{} The first {ROWS_IN_OUTLINE} at most:\n{}",
            rows.values.len(),
            failures(list).map(|note| format!(" {note}")).unwrap_or_default(),
            rows.sample(ROWS_IN_OUTLINE)
        ),
        Err(reason) => format!("`{name}` is too large to be a table: {reason}."),
    }
}

pub(super) fn store(list: &ListTable) -> Result<StoredTable, String> {
    let mut table = Table::of_rows(&rows(list)?);
    table.notes.extend(failures(list).map(|text| Note::new("failed items", text)));
    Ok(StoredTable::new(table))
}

fn rows(list: &ListTable) -> Result<Rows, String> {
    Rows::of_list(list.entries(), list.columns())
}

fn failures(list: &ListTable) -> Option<String> {
    let (failed, all) = (list.failed_items(), list.entries().len());
    (failed > 0)
        .then(|| format!("{failed} of the {all} items failed, or are in doubt. `_error` says why."))
}

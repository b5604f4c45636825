//! A list that a caller hands to a call as a table, such as the output of an earlier task.

use std::{fmt, sync::Arc};

use serde_json::{Map, Value};

const ITEM_COLUMN: &str = "_item";
const ERROR_COLUMN: &str = "_error";
const VALUE_COLUMN: &str = "value";

/// A list of JSON values that a tool may take as a table. An object's keys are columns, and an entry
/// that is not an object is in the column `value`. It is cheap to clone.
#[derive(Clone)]
pub struct ListTable(Arc<List>);

struct List {
    entries: Vec<Value>,
    columns: Vec<String>,
}

impl ListTable {
    /// A table with one row for each of `entries`.
    pub fn new(entries: Vec<Value>) -> Self {
        Self(Arc::new(List { entries, columns: Vec::new() }))
    }

    /// A table of [`item_row`]s. It has `_item`, `_error` and each of `fields` even if no row
    /// does, so that a query written beforehand works when no item fails and when all do.
    pub fn of_items(entries: Vec<Value>, fields: impl IntoIterator<Item = String>) -> Self {
        let columns = [ITEM_COLUMN.into()].into_iter().chain(fields).chain([ERROR_COLUMN.into()]);
        Self(Arc::new(List { entries, columns: columns.collect() }))
    }

    /// Its rows.
    pub fn entries(&self) -> &[Value] {
        &self.0.entries
    }

    /// The columns that it has even if no row does.
    pub fn columns(&self) -> &[String] {
        &self.0.columns
    }

    /// How many of its rows stand for items that failed.
    pub fn failed_items(&self) -> usize {
        self.entries().iter().filter(|entry| !entry[ERROR_COLUMN].is_null()).count()
    }

    /// Whether one is a clone of the other.
    pub fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl fmt::Debug for ListTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ListTable({} rows)", self.0.entries.len())
    }
}

/// The row of one item of a fan-out: its input in `_item`, and then its output's fields or, if it
/// failed, the reason in `_error`. An output that is not an object is in `value`.
pub fn item_row(item: Value, output: Result<Value, String>) -> Value {
    let mut row = Map::from_iter([(ITEM_COLUMN.to_owned(), item)]);
    match output {
        Ok(Value::Object(fields)) => row.extend(fields.into_iter().map(|(key, value)| {
            // An output may be a row of another fan-out, and must not pass for this one's.
            let is_reserved = key == ITEM_COLUMN || key == ERROR_COLUMN;
            (if is_reserved { format!("_output{key}") } else { key }, value)
        })),
        Ok(other) => row.extend([(VALUE_COLUMN.to_owned(), other)]),
        Err(reason) => row.extend([(ERROR_COLUMN.to_owned(), reason.into())]),
    }
    Value::Object(row)
}

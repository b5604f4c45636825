//! Rows of JSON values under column names: what a query gives, and what a list of objects means.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value};
use taskloom_protocol::text::{excerpt, plain};

use super::{MAX_UNPACKED_CELLS, check_size_within, csv_line, union::unique_name};

/// The column of a list's entries that are not objects.
pub const VALUE_COLUMN: &str = "value";

/// Rows of JSON values under column names.
pub struct Rows {
    /// No two are the same in any letter case.
    pub columns: Vec<String>,
    /// Each has one value a column.
    pub values: Vec<Vec<Value>>,
}

impl Rows {
    /// No rows yet, under `names` made unique.
    pub fn under<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        let mut taken = HashSet::new();
        let unique = |(position, name)| unique_name(name, position, &mut taken);
        Self { columns: names.into_iter().enumerate().map(unique).collect(), values: Vec::new() }
    }

    /// One row for each entry of `list`. The columns are the objects' keys in the order in which
    /// they first occur, and then those of `also` that no object has.
    pub fn of_list(list: &[Value], also: &[String]) -> Result<Self, String> {
        let mut names = Vec::new();
        let mut positions = HashMap::new();
        let keys = list.iter().flat_map(fields).map(|(key, _)| key);
        for key in keys.chain(also.iter().map(String::as_str)) {
            positions.entry(key).or_insert_with(|| {
                names.push(key);
                names.len() - 1
            });
        }
        if names.is_empty() {
            names.push(VALUE_COLUMN);
        }
        check_size_within(MAX_UNPACKED_CELLS, list.len() * names.len(), names.len())?;
        let row = |entry| {
            let mut row = vec![Value::Null; names.len()];
            fields(entry).for_each(|(key, value)| row[positions[key]] = value.clone());
            row
        };
        let values = list.iter().map(row).collect();
        Ok(Self { values, ..Self::under(names) })
    }

    /// Each row as an object.
    pub fn objects(&self) -> impl Iterator<Item = Value> {
        self.values.iter().map(|row| {
            let fields = self.columns.iter().cloned().zip(row.iter().cloned());
            Value::Object(fields.collect::<Map<_, _>>())
        })
    }

    /// The header and at most `count` rows, as lines of CSV that are cut short if they are long.
    pub fn sample(&self, count: usize) -> String {
        const LONGEST_VALUE: usize = 200;
        const LONGEST_LINE: usize = 1_500;
        let show = |value: &Value| match value {
            Value::Null => "NULL".to_owned(),
            value => excerpt(&plain(value), LONGEST_VALUE).into_owned(),
        };
        let header = csv_line(self.columns.iter().cloned());
        let rows = self.values.iter().take(count).map(|row| csv_line(row.iter().map(show)));
        let lines = [header].into_iter().chain(rows);
        lines.map(|line| excerpt(&line, LONGEST_LINE).into_owned()).collect::<Vec<_>>().join("\n")
    }
}

fn fields(entry: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let of_object = entry.as_object().into_iter().flatten();
    let whole = (!entry.is_object()).then_some((VALUE_COLUMN, entry));
    of_object.map(|(key, value)| (key.as_str(), value)).chain(whole)
}

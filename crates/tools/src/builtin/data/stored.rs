//! A table as queries share it. SQLite reads its values where they are, so none is copied.

use std::{collections::HashMap, sync::OnceLock};

use taskloom_formats::table::{CellRef, Kind, Table, Values};
use taskloom_protocol::text::excerpt;

pub(super) struct StoredTable {
    pub table: Table,
    /// For each column and [`Sorting`], its rows in that order. Each is made when it is first needed.
    indexes: Vec<[OnceLock<Vec<u32>>; 2]>,
}

/// An order of a column's values.
#[derive(Clone, Copy)]
pub(super) enum Sorting {
    /// SQLite's own, for `GROUP BY`.
    Exact,
    /// One in which all that SQLite may take for equal is equal, such as `7` and `'007'`, for joins.
    Loose,
}

/// A value's place in a [`Sorting`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Key<'a> {
    Null,
    /// A float's bits, in its order, and then what an integer has beyond a float's digits.
    Number(i64, i64),
    Text(&'a str),
}

impl Sorting {
    fn key(self, cell: CellRef<'_>) -> Key<'_> {
        let number = |number: f64, rest| {
            let bits = number.abs().to_bits().cast_signed();
            Key::Number(if number < 0.0 { -bits } else { bits }, rest)
        };
        match (cell, self) {
            (CellRef::Empty, _) => Key::Null,
            (CellRef::Integer(whole), Self::Exact) => {
                number(whole as f64, whole - whole as f64 as i64)
            }
            (CellRef::Integer(whole), Self::Loose) => number(whole as f64, 0),
            (CellRef::Real(real), _) => number(real, 0),
            (CellRef::Text(text), Self::Exact) => Key::Text(text),
            (CellRef::Text(text), Self::Loose) => {
                text.trim().parse().map_or(Key::Text(text), |it| number(it, 0))
            }
        }
    }

    /// Only the distinct values are sorted, of which there are often few.
    fn sorted_rows(self, values: &Values) -> Vec<u32> {
        let mut ids = HashMap::new();
        let mut counts = Vec::<u32>::new();
        let id_of = |cell| {
            let id = *ids.entry(self.key(cell)).or_insert(counts.len());
            counts.resize(counts.len().max(id + 1), 0);
            counts[id] += 1;
            id as u32
        };
        let row_ids = Vec::from_iter(values.iter().map(id_of));
        let mut ids = Vec::from_iter(ids);
        ids.sort_unstable();
        // Each count becomes the place of that value's next row.
        let mut places = counts;
        let mut place = 0;
        for (_, id) in ids {
            let count = std::mem::replace(&mut places[id], place);
            place += count;
        }
        let mut rows = vec![0; row_ids.len()];
        for (id, row) in row_ids.into_iter().zip(0..) {
            let place = &mut places[id as usize];
            rows[*place as usize] = row;
            *place += 1;
        }
        rows
    }
}

impl StoredTable {
    pub fn new(table: Table) -> Self {
        Self { indexes: table.columns.iter().map(|_| Default::default()).collect(), table }
    }

    /// The memory that its values take.
    pub fn bytes(&self) -> u64 {
        self.table.columns.iter().map(|column| column.values.bytes() as u64).sum()
    }

    /// All its rows, in the order of a column.
    pub fn sorted_rows(&self, column: usize, sorting: Sorting) -> &[u32] {
        let values = &self.table.columns[column].values;
        self.indexes[column][sorting as usize].get_or_init(|| sorting.sorted_rows(values))
    }

    /// The rows whose `column` may be equal to `value`.
    pub fn rows_like(&self, column: usize, value: CellRef<'_>) -> &[u32] {
        let key =
            |row: &u32| Sorting::Loose.key(self.table.columns[column].values.get(*row as usize));
        let wanted = Sorting::Loose.key(value);
        let rows = self.sorted_rows(column, Sorting::Loose);
        let rows = &rows[rows.partition_point(|row| key(row) < wanted)..];
        &rows[..rows.iter().take_while(|row| key(row) == wanted).count()]
    }

    /// Its size and its columns, which get at most `max_bytes`.
    pub fn outline(&self, name: &str, max_bytes: usize) -> String {
        let Table { title, header_line, rows, .. } = &self.table;
        let title = title.as_ref().map(|title| format!(" (\"{}\")", excerpt(title, 150)));
        let header = header_line.map(|line| format!(" under the header on line {line}"));
        format!(
            "The table `{name}`{} has {rows} rows{}. Columns: {}",
            title.unwrap_or_default(),
            header.unwrap_or_default(),
            excerpt(&self.declarations(), max_bytes)
        )
    }

    /// The columns as `CREATE TABLE` takes them.
    pub fn declarations(&self) -> String {
        let columns = self.table.columns.iter();
        let columns = columns.map(|it| format!("{} {}", quoted(&it.name), declared_type(it.kind)));
        Vec::from_iter(columns.map(|it| it.trim_end().to_owned())).join(", ")
    }
}

/// `name` as an SQL identifier.
pub(super) fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// `text` as an SQL string.
pub(super) fn string(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

fn declared_type(kind: Kind) -> &'static str {
    match kind {
        Kind::Integer => "INTEGER",
        Kind::Real => "REAL",
        Kind::Mixed => "NUMERIC",
        Kind::Boolean => "BOOLEAN",
        // Declared as text, or SQLite would turn the '2024' of a comparison into a number.
        Kind::Date | Kind::MixedDates => "DATE_TEXT",
        Kind::Timestamp => "DATETIME_TEXT",
        Kind::Text | Kind::Code => "TEXT",
        Kind::Json => "JSON_TEXT",
        Kind::Any => "",
    }
}

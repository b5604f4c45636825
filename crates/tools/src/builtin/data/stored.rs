//! A table in an in-memory SQLite database of its own, which any number of queries can attach at
//! once without copying it.

use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use rusqlite::{
    Connection, Result, ToSql, params_from_iter,
    types::{Assign, Null},
};
use taskloom_formats::table::{Cell, Column, Kind, Table};
use taskloom_protocol::text::excerpt;

/// Its database holds one table, `data`, and is never written again.
pub(super) struct StoredTable {
    /// The address to attach.
    pub uri: String,
    pub bytes: u64,
    pub columns: Vec<StoredColumn>,
    pub notes: Vec<String>,
    rows: usize,
    pub title: Option<String>,
    header_line: Option<usize>,
    /// SQLite frees the database when its last connection closes.
    _keep_alive: Mutex<Connection>,
}

pub(super) struct StoredColumn {
    pub name: String,
    pub kind: Kind,
    pub notes: Vec<String>,
}

impl StoredTable {
    pub fn new(table: Table) -> Result<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        let uri = format!("file:/taskloom-table-{id}?vfs=memdb");
        let Table { columns, rows, title, header_line, notes } = table;
        let split =
            |Column { name, kind, cells, notes }| (StoredColumn { name, kind, notes }, cells);
        let (columns, cells): (Vec<_>, Vec<_>) = columns.into_iter().map(split).unzip();

        let mut connection = Connection::open(&uri)?;
        let transaction = connection.transaction()?;
        transaction.execute(&format!("CREATE TABLE data ({})", declarations(&columns)), [])?;
        let places = vec!["?"; columns.len()].join(",");
        let mut insert = transaction.prepare(&format!("INSERT INTO data VALUES ({places})"))?;
        for row in 0..rows {
            insert.execute(params_from_iter(cells.iter().map(|column| SqlValue(&column[row]))))?;
        }
        drop(insert);
        transaction.commit()?;

        let size = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size";
        let bytes = connection.query_row(size, [], |row| row.get::<_, i64>(0))?.unsigned_abs();
        let _keep_alive = Mutex::new(connection);
        Ok(Self { uri, bytes, columns, notes, rows, title, header_line, _keep_alive })
    }

    /// Its size and its columns, which get at most `max_bytes`.
    pub fn outline(&self, name: &str, max_bytes: usize) -> String {
        let title = self.title.as_ref().map(|title| format!(" (\"{}\")", excerpt(title, 150)));
        let header = self.header_line.map(|line| format!(" under the header on line {line}"));
        format!(
            "The table `{name}`{} has {} rows{}. Columns: {}",
            title.unwrap_or_default(),
            self.rows,
            header.unwrap_or_default(),
            excerpt(&declarations(&self.columns), max_bytes)
        )
    }
}

/// `name` as an SQL identifier.
pub(super) fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// The columns as `CREATE TABLE` takes them.
pub(super) fn declarations(columns: &[StoredColumn]) -> String {
    let declare = |column: &StoredColumn| {
        format!("{} {}", quoted(&column.name), declared_type(column.kind)).trim_end().to_owned()
    };
    columns.iter().map(declare).collect::<Vec<_>>().join(", ")
}

pub(super) fn declared_type(kind: Kind) -> &'static str {
    match kind {
        Kind::Integer => "INTEGER",
        Kind::Real => "REAL",
        Kind::Mixed => "NUMERIC",
        Kind::Boolean => "BOOLEAN",
        // Declared as text, or SQLite would turn the '2024' of a comparison into a number.
        Kind::Date => "DATE_TEXT",
        Kind::Text => "TEXT",
        Kind::Json => "JSON_TEXT",
        Kind::Any => "",
    }
}

struct SqlValue<'a>(&'a Cell);

impl ToSql for SqlValue<'_> {
    fn to_sql(&self, place: Assign<'_>) -> Result<()> {
        match self.0 {
            Cell::Empty => Null.to_sql(place),
            Cell::Integer(number) => number.to_sql(place),
            Cell::Real(number) => number.to_sql(place),
            Cell::Text(text) => text.to_sql(place),
        }
    }
}

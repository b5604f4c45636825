//! A namespace row for row, on its way from SQLite to PostgreSQL. Ticks stay as they are, so the
//! snapshots of stored runs keep their meaning.

use taskloom_database::{Fallible, Row, Value, values};

use super::{Namespace, Totals};

/// Each table with its number of columns, of which `ns` is the first.
const TABLES: [(&str, usize); 6] =
    [("entries", 22), ("signs", 3), ("postings", 4), ("vectors", 3), ("notes", 5), ("folders", 3)];

#[derive(Default)]
pub(crate) struct Dump {
    totals: Totals,
    /// The rows of each of [`TABLES`], without `ns`.
    tables: Vec<Vec<Vec<Value<'static>>>>,
}

impl Namespace<'_> {
    pub fn dump(&self) -> Fallible<Dump> {
        let tables = TABLES.iter().map(|&(table, width)| {
            let sql = format!("SELECT * FROM {table} WHERE ns = ?");
            let row = |row: &dyn Row| (1..width).map(|column| owned(row, column)).collect();
            self.db.query(&sql, values![self.ns], row)
        });
        Ok(Dump { totals: self.totals()?, tables: tables.collect::<Fallible<_>>()? })
    }

    pub fn restore(&self, dump: &Dump) -> Fallible<Option<usize>> {
        if self.totals()?.clock > 0 {
            return Ok(None);
        }
        for ((table, width), rows) in TABLES.iter().zip(&dump.tables) {
            let sql = format!("INSERT INTO {table} VALUES (?{})", ", ?".repeat(width - 1));
            for rows in rows.chunks(1024) {
                self.db.execute_each(
                    &sql,
                    rows.iter().map(|row| [&values![self.ns][..], row].concat()),
                )?;
            }
        }
        self.save(&dump.totals)?;
        Ok(Some(dump.totals.entries as usize))
    }
}

fn owned(row: &dyn Row, column: usize) -> Fallible<Value<'static>> {
    Ok(match row.cell(column)? {
        Value::Null => Value::Null,
        Value::Integer(number) => number.into(),
        _ => Value::Bytes(row.bytes(column)?.into_owned().into()),
    })
}

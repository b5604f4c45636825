//! Shows SQLite a [`StoredTable`]. SQLite makes no index of its own for such a table, so this one
//! offers to find a column's value, for a join, and to give its rows in groups.

use std::{
    borrow::Cow,
    ffi::{CStr, CString, c_int},
    sync::Arc,
};

use rusqlite::{
    Connection, Error, Result, ffi,
    types::{Null, ValueRef},
    vtab::{
        Context, DistinctMode, Filters, IndexConstraintOp, IndexInfo, Module, VTab, VTabConnection,
        VTabCursor,
    },
};
use taskloom_formats::table::CellRef;

use super::stored::{Sorting, StoredTable};

/// The plan that reads every row in the file's order. Any other is a column's position.
const SCAN: c_int = -1;

/// Makes `table` known as `name`.
pub(super) fn add(connection: &Connection, name: &str, table: &Arc<StoredTable>) -> Result<()> {
    const MODULE: Module<VirtualTable> = Module::eponymous_only_module();
    connection.create_module(name, &MODULE, Some(Arc::clone(table)))
}

#[repr(C)]
struct VirtualTable {
    base: ffi::sqlite3_vtab,
    stored: Arc<StoredTable>,
}

// SAFETY: only SQLite uses the pointers of `base`, on the thread that has the connection.
#[expect(unsafe_code, reason = "rusqlite has no safe way to define a virtual table")]
unsafe impl Send for VirtualTable {}

// SAFETY: the type is `repr(C)` and starts with `sqlite3_vtab`, as the trait asks.
#[expect(unsafe_code, reason = "rusqlite has no safe way to define a virtual table")]
unsafe impl VTab for VirtualTable {
    type Aux = Arc<StoredTable>;
    type Cursor<'a> = Cursor<'a>;

    fn connect(
        _: &mut VTabConnection,
        stored: Option<&Self::Aux>,
        _: &str,
        _: &str,
        _: &str,
        _: &[&str],
    ) -> Result<(Cow<'static, CStr>, Self)> {
        let stored = Arc::clone(stored.ok_or(Error::InvalidQuery)?);
        let schema = CString::new(format!("CREATE TABLE x({})", stored.declarations()))?;
        Ok((schema.into(), Self { base: ffi::sqlite3_vtab::default(), stored }))
    }

    fn best_index(&self, info: &mut IndexInfo) -> Result<bool> {
        const ROWS_A_VALUE: i64 = 10;
        // For a constant, a scan is quicker than making an index.
        let is_join = |position: usize| {
            info.collation(position).is_ok_and(|it| it == "BINARY")
                && info.rhs_value(position).is_ok_and(|it| it.is_none())
                && info.is_in_constraint(position).is_ok_and(|is_in| !is_in)
        };
        let join = info.constraints().enumerate().find_map(|(position, it)| {
            let is_equality = it.operator() == IndexConstraintOp::SQLITE_INDEX_CONSTRAINT_EQ;
            (it.is_usable() && is_equality && it.column() >= 0 && is_join(position))
                .then(|| (position, it.column()))
        });
        let order = Vec::from_iter(info.order_bys().map(|it| (it.column(), it.is_order_by_desc())));
        let (plan, rows) = match (join, order.as_slice()) {
            (Some((position, column)), _) => {
                // SQLite still tests each row that is found.
                info.constraint_usage(position).set_argv_index(1);
                (column, ROWS_A_VALUE)
            }
            (None, &[(column @ 0.., false)])
                if matches!(info.distinct(), DistinctMode::Grouped) =>
            {
                info.set_order_by_consumed(true);
                (column, self.stored.table.rows as i64 + 2 * ROWS_A_VALUE)
            }
            (None, _) => (SCAN, self.stored.table.rows as i64 + 2 * ROWS_A_VALUE),
        };
        info.set_idx_num(plan);
        info.set_estimated_rows(rows);
        info.set_estimated_cost(rows as f64);
        Ok(true)
    }

    fn open(&self) -> Result<Cursor<'_>> {
        let base = ffi::sqlite3_vtab_cursor::default();
        Ok(Cursor { base, stored: &self.stored, rows: None, position: 0 })
    }
}

#[repr(C)]
struct Cursor<'a> {
    base: ffi::sqlite3_vtab_cursor,
    stored: &'a StoredTable,
    /// None for all, in the file's order.
    rows: Option<&'a [u32]>,
    position: usize,
}

impl Cursor<'_> {
    fn row(&self) -> usize {
        self.rows.map_or(self.position, |rows| rows[self.position] as usize)
    }
}

// SAFETY: the type is `repr(C)` and starts with `sqlite3_vtab_cursor`, as the trait asks.
#[expect(unsafe_code, reason = "rusqlite has no safe way to define a virtual table")]
unsafe impl VTabCursor for Cursor<'_> {
    fn filter(&mut self, plan: c_int, _: Option<&CStr>, arguments: &Filters<'_>) -> Result<()> {
        let stored = self.stored;
        self.position = 0;
        self.rows = usize::try_from(plan).ok().map(|column| match arguments.iter().next() {
            None => stored.sorted_rows(column, Sorting::Exact),
            Some(ValueRef::Integer(number)) => stored.rows_like(column, CellRef::Integer(number)),
            Some(ValueRef::Real(number)) => stored.rows_like(column, CellRef::Real(number)),
            Some(ValueRef::Text(text)) => {
                stored.rows_like(column, CellRef::Text(&String::from_utf8_lossy(text)))
            }
            Some(ValueRef::Null | ValueRef::Blob(_)) => &[],
        });
        Ok(())
    }

    fn next(&mut self) -> Result<()> {
        self.position += 1;
        Ok(())
    }

    fn eof(&self) -> bool {
        self.position >= self.rows.map_or(self.stored.table.rows, <[u32]>::len)
    }

    fn column(&self, context: &mut Context, column: c_int) -> Result<()> {
        match self.stored.table.columns[column as usize].values.get(self.row()) {
            CellRef::Empty => context.set_result(Null),
            CellRef::Integer(number) => context.set_result(number),
            CellRef::Real(number) => context.set_result(number),
            CellRef::Text(text) => context.set_result(text),
        }
    }

    fn rowid(&self) -> Result<i64> {
        Ok(self.row() as i64 + 1)
    }
}

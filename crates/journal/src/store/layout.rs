//! The pieces of SQL in which the two databases' tables differ. The first migration says why.

use taskloom_database::{Fallible, Sql, values};

pub(super) struct Layout {
    /// Selects the log's rows of the run with the number `?1`, after the position `?2`.
    pub rows_after: &'static str,
    /// The indexed column that puts a run's rows in order.
    pub order: &'static str,
    /// A row's position in its run.
    pub position: &'static str,
    /// Whether a row of the log may be a pack. Where workers share a store, batches are small.
    pub has_packs: bool,
    /// The column of `runs` that `fences.run` refers to.
    pub fence_owner: &'static str,
    /// Adds a run, and returns a row unless another has its id. `?7` tells a repeated attempt.
    pub insert_run: &'static str,
}

const SQLITE: Layout = Layout {
    rows_after: "key > (?1 << 32) + ?2 AND key < ((?1 + 1) << 32)",
    order: "key",
    position: "key & 0xffffffff",
    has_packs: true,
    fence_owner: "number",
    insert_run: "INSERT INTO runs (id, status, started_ms, goal, settings, driver)
                 VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT (id) DO NOTHING RETURNING ?7",
};

const POSTGRES: Layout = Layout {
    rows_after: "run = ?1 AND position > ?2",
    order: "position",
    position: "position",
    has_packs: false,
    fence_owner: "id",
    insert_run: "INSERT INTO runs (id, status, started_ms, goal, settings, driver, first_batch)
                 VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
                 ON CONFLICT (id) DO UPDATE SET first_batch = ?7 WHERE runs.first_batch = ?7
                 RETURNING first_batch",
};

impl Layout {
    pub fn of(db: &dyn Sql) -> Self {
        db.dialect().pick(SQLITE, POSTGRES)
    }

    /// Selects a row's pack, if it is one.
    pub fn pack(&self) -> &'static str {
        if self.has_packs { "pack" } else { "NULL" }
    }

    /// The position of the last row of the run with this number, or 0.
    pub fn last_position(&self, db: &dyn Sql, number: i64) -> Fallible<i64> {
        let Self { rows_after, order, position, .. } = self;
        let sql =
            format!("SELECT {position} FROM log WHERE {rows_after} ORDER BY {order} DESC LIMIT 1");
        Ok(db.query_one(&sql, values![number, 0_i64], |row| row.number(0))?.unwrap_or(0))
    }
}

//! Clearing what was removed out of the database's files, as far as a client can.

use std::{
    thread,
    time::{Duration, Instant},
};

use crate::{Access, DatabaseError, Dialect, Fallible, Sql, Tables, values};

/// How long to wait for other processes to finish reading.
const PATIENCE: Duration = Duration::from_secs(60);

impl Tables {
    /// Clears deleted rows out of the files, and gives their space back. `tables` lists those that
    /// PostgreSQL is to vacuum; SQLite rewrites its whole file.
    pub async fn scrub(&self, tables: &'static str) -> Result<(), DatabaseError> {
        self.autocommit(Access::Write, move |db| scrub(db, tables)).await
    }
}

fn scrub(db: &dyn Sql, tables: &str) -> Fallible<()> {
    if db.dialect() == Dialect::Postgres {
        return db.script(&format!("VACUUM {tables}"));
    }
    // `secure_delete` misses the copies that stay in a page's free space when rows move.
    db.script("VACUUM")?;
    let deadline = Instant::now() + PATIENCE;
    let checkpoint = "PRAGMA wal_checkpoint(TRUNCATE)";
    // A checkpoint does not wait for another one, but says that it is busy.
    while db.query_one(checkpoint, values![], |row| row.number::<u8>(0))? == Some(1) {
        if Instant::now() > deadline {
            return Err("it is deleted, but its text stays in the write-ahead log \
                until the other processes close the store"
                .into());
        }
        thread::sleep(Duration::from_millis(5));
    }
    Ok(())
}

//! The formats of the journal. All reading of an older one is here.

pub mod old_records;

use serde::Deserialize;
use taskloom_database::{Fallible, Migration, Schema, Sql, values};

use crate::Driver;

pub(super) static SCHEMA: Schema = Schema {
    name: "journal",
    secure_delete: false,
    migrations: &[
        Migration {
            sqlite: include_str!("1.sqlite.sql"),
            postgres: include_str!("1.postgres.sql"),
            convert: None,
        },
        Migration {
            sqlite: include_str!("2.sqlite.sql"),
            postgres: include_str!("2.postgres.sql"),
            convert: Some(find_runs_on_workers),
        },
        // Only SQLite has packs. In both, a prompt's record may now leave out its material.
        Migration { sqlite: include_str!("3.sqlite.sql"), postgres: "", convert: None },
    ],
};

/// In format 1, only a key of a run's settings said that workers drive it.
fn find_runs_on_workers(db: &dyn Sql) -> Fallible<()> {
    #[derive(Deserialize)]
    struct Settings {
        delegated: Option<u64>,
    }
    let runs = db.query("SELECT number, settings FROM runs", values![], |row| {
        let settings = serde_json::from_slice::<Settings>(&row.bytes(1)?);
        let is_on_workers = settings.is_ok_and(|settings| settings.delegated.is_some());
        Ok(is_on_workers.then_some(row.number::<i64>(0)?))
    })?;
    let updates = runs.into_iter().flatten().map(|run| values![Driver::Workers.as_str(), run]);
    db.execute_each("UPDATE runs SET driver = ? WHERE number = ?", updates).map(drop)
}

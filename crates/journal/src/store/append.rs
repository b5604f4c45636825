//! Adding a batch to a run's log. Here alone each database has statements of its own: SQLite takes
//! a transaction, and PostgreSQL one call that is safe to repeat when its reply is lost.

use std::collections::BTreeSet;

use taskloom_database::{Dialect, Fallible, Sql, Value, values};
use taskloom_protocol::{Digest, RunId};

use super::{Batch, Row, contents::Contents, layout::Layout, number_of, packs};

pub(super) enum Appended {
    Stored,
    Fenced,
    NoSuchRun,
}

/// Stores `batch`, unless an earlier attempt with the same random `id` did.
pub(super) fn append(
    db: &dyn Sql,
    run: &RunId,
    id: i64,
    batch: &Batch,
    contents: &Contents,
) -> Fallible<Appended> {
    match db.dialect() {
        Dialect::Sqlite => in_sqlite(db, run, batch, contents),
        Dialect::Postgres => in_postgres(db, run, id, batch, contents),
    }
}

fn in_sqlite(db: &dyn Sql, run: &RunId, batch: &Batch, contents: &Contents) -> Fallible<Appended> {
    let Some(number) = number_of(db, run)? else { return Ok(Appended::NoSuchRun) };
    let sql = "SELECT 1 FROM fences WHERE run = ? AND name = ? AND epoch > ?";
    let fences = batch.fences.iter().map(|fence| values![number, &*fence.name, fence.epoch]);
    if db.execute_each(sql, fences)? > 0 {
        return Ok(Appended::Fenced);
    }
    let texts = contents.iter().map(|(digest, text)| values![digest.as_str(), text]);
    db.execute_each("INSERT OR IGNORE INTO contents VALUES (?, ?)", texts)?;
    let mut last = Layout::of(db).last_position(db, number)?;
    for rows in batch.rows.chunks(packs::MOST_ROWS) {
        let first = last + 1;
        last += rows.len() as i64;
        match rows.len() >= packs::FEWEST_ROWS && rows.iter().all(|row| !row.signal) {
            true => insert_pack(db, number, last, rows)?,
            false => insert_rows(db, number, first, rows)?,
        }
    }
    if let Some(status) = batch.status {
        let sql = "UPDATE runs SET status = ? WHERE number = ?";
        db.execute(sql, values![&status.to_string(), number])?;
    }
    Ok(Appended::Stored)
}

fn insert_rows(db: &dyn Sql, run: i64, first: i64, rows: &[Row]) -> Fallible<()> {
    let rows = (first..).zip(rows).map(|(position, row)| {
        let record = row.record.as_ref();
        values![
            run,
            position,
            row.signal,
            record.map(|record| &*record.tape),
            record.map(|record| &record.place),
            record.map(|record| &*record.kind),
            row.event.as_ref(),
            record.map(|record| &record.body),
        ]
    });
    db.execute_each("INSERT INTO log VALUES ((? << 32) + ?, ?, ?, ?, ?, ?, ?, NULL)", rows)
        .map(drop)
}

fn insert_pack(db: &dyn Sql, run: i64, last: i64, rows: &[Row]) -> Fallible<()> {
    let sql = "INSERT INTO log (key, signal, pack) VALUES ((? << 32) + ?, 0, ?)";
    db.execute(sql, values![run, last, &packs::pack(rows)?])?;
    let tapes = BTreeSet::from_iter(rows.iter().filter_map(|row| Some(&row.record.as_ref()?.tape)));
    let scopes = tapes.into_iter().map(|tape| values![run, tape, last]);
    db.execute_each("INSERT INTO packed_scopes VALUES (?, ?, ?)", scopes).map(drop)
}

fn in_postgres(
    db: &dyn Sql,
    run: &RunId,
    id: i64,
    batch: &Batch,
    contents: &Contents,
) -> Fallible<Appended> {
    let column = |part: fn(&Row) -> Option<&str>| Value::from_iter(batch.rows.iter().map(part));
    let status = batch.status.map(|status| status.to_string());
    let values = values![
        run.as_str(),
        id,
        Value::from_iter(batch.fences.iter().map(|fence| &*fence.name)),
        Value::from_iter(batch.fences.iter().map(|fence| fence.epoch)),
        status.as_ref(),
        Value::from_iter(batch.rows.iter().map(|row| row.signal)),
        column(|row| Some(&row.record.as_ref()?.tape)),
        column(|row| Some(&row.record.as_ref()?.place)),
        column(|row| Some(&row.record.as_ref()?.kind)),
        column(|row| row.event.as_deref()),
        column(|row| Some(&row.record.as_ref()?.body)),
        Value::from_iter(contents.keys().map(Digest::as_str)),
        Value::from_iter(contents.values()),
    ];
    let sql = "WITH kept AS (
                   INSERT INTO contents SELECT * FROM unnest(?12::text[], ?13::bytea[])
                   ON CONFLICT DO NOTHING
               ) SELECT append(?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11)";
    Ok(match db.query_one(sql, values, |row| row.text(0))?.as_deref() {
        Some("stored") => Appended::Stored,
        Some("fenced") => Appended::Fenced,
        _ => Appended::NoSuchRun,
    })
}

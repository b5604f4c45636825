//! The reading half of [`Store`](super::Store).

use taskloom_database::{Fallible, Row, Value, values};
use taskloom_protocol::{RunId, TaskId};

use super::{Namespace, Select, StoredEntry, Totals};
use crate::{Entry, Kind, index::Position};

impl Namespace<'_> {
    pub fn totals(&self) -> Fallible<Totals> {
        let sql =
            "SELECT clock, entries, words, vectors, vector_model FROM namespaces WHERE ns = ?";
        let totals = self.db.query_one(sql, values![self.ns], |row| {
            Ok(Totals {
                clock: row.number(0)?,
                entries: row.number(1)?,
                words: row.number(2)?,
                vectors: row.number(3)?,
                vector_model: row.optional(4, <dyn Row>::text)?,
            })
        });
        Ok(totals?.unwrap_or_default())
    }

    pub fn rows(&self, select: &Select) -> Fallible<Vec<StoredEntry>> {
        let ns = self.ns;
        match select {
            Select::All => self.select("ORDER BY tick", &[values![ns]]),
            Select::Id(id) => self.select("AND id = ?", &[values![ns, id]]),
            Select::At(positions) => {
                let positions =
                    positions.iter().map(|position| values![ns, position.thread, position.place]);
                self.select("AND thread = ? AND place = ?", &Vec::from_iter(positions))
            }
            Select::Subject(subject) => self.select(
                &format!("AND {} ORDER BY tick", self.equals("subject")),
                &[values![ns, subject]],
            ),
            Select::OfRun(run) => self.select(
                &format!("AND {} ORDER BY tick", self.equals("run")),
                &[values![ns, run.as_str()]],
            ),
            Select::Overriding => {
                self.select("AND overrides IS NOT NULL ORDER BY tick", &[values![ns]])
            }
            Select::ReplacedBy(id) => self.select(
                &format!("AND {} ORDER BY tick", self.equals("superseded_by")),
                &[values![ns, id]],
            ),
            Select::Loose { after, limit } => self.select(
                "AND tick > ? AND superseded_at IS NULL AND folded_into IS NULL
                 ORDER BY tick LIMIT ?",
                &[values![ns, *after, *limit]],
            ),
            Select::Unembedded { before, limit } => self.select(
                "AND tick < ?
                 AND NOT EXISTS (SELECT 1 FROM vectors v WHERE v.ns = e.ns AND v.tick = e.tick)
                 ORDER BY tick DESC LIMIT ?",
                &[values![ns, *before, *limit]],
            ),
        }
    }

    pub fn rows_in(&self, folder: &str, select: &Select) -> Fallible<Vec<StoredEntry>> {
        let mut rows = self.rows(select)?;
        rows.retain(|row| row.entry.is_known_in(folder));
        if rows.iter().all(|row| row.entry.folder.is_some()) {
            return Ok(rows);
        }
        let overriding = self.rows(&Select::Overriding)?;
        for StoredEntry { entry, tick, .. } in
            overriding.iter().filter(|it| it.entry.is_known_in(folder))
        {
            for row in rows.iter_mut().filter(|row| entry.overrides.contains(&row.entry.id)) {
                row.entry.superseded_by.get_or_insert_with(|| entry.id.clone());
                row.superseded_at.get_or_insert(*tick);
            }
        }
        Ok(rows)
    }

    fn select(&self, clauses: &str, sets: &[Vec<Value>]) -> Fallible<Vec<StoredEntry>> {
        let sql = format!(
            "SELECT id, key, text, time, source, kind, run, task, subject, value, superseded_by,
                    folded_into, sources, tick, thread, place, superseded_at, origins, folder, overrides
             FROM entries e WHERE ns = ? {clauses}"
        );
        self.db.query_each(&sql, sets.iter().cloned(), row)
    }

    pub fn postings(&self, terms: &[String]) -> Fallible<Vec<Vec<u8>>> {
        let sql = "SELECT bytes FROM postings WHERE ns = ? AND term = ? ORDER BY block";
        let sets: Vec<_> = terms.iter().map(|term| values![self.ns, term]).collect();
        let mut joined = vec![Vec::new(); terms.len()];
        self.db.run(sql, &sets, &mut |term, block| {
            joined[term].extend_from_slice(&block.bytes(0)?);
            Ok(())
        })?;
        Ok(joined)
    }

    pub fn notes(&self, run: &RunId) -> Fallible<Vec<(TaskId, String)>> {
        let sql = "SELECT task, text FROM notes WHERE ns = ? AND run = ?";
        let note = |row: &dyn Row| Ok((row.text(0)?.into(), row.text(1)?));
        self.db.query(sql, values![self.ns, run.as_str()], note)
    }
}

fn row(row: &dyn Row) -> Fallible<StoredEntry> {
    let text = |column| row.optional(column, <dyn Row>::text);
    let entry = Entry {
        id: row.text(0)?,
        key: text(1)?,
        text: row.text(2)?,
        time: row.text(3)?,
        source: text(4)?,
        kind: Kind::named(&row.text(5)?).unwrap_or_default(),
        run_id: text(6)?.map(Into::into),
        folder: text(18)?,
        task: text(7)?.map(Into::into),
        subject: text(8)?,
        value: text(9)?,
        superseded_by: text(10)?,
        folded_into: text(11)?,
        made_of: serde_json::from_slice(&row.bytes(12)?)?,
        overrides: text(19)?.map_or(Ok(Vec::new()), |json| serde_json::from_str(&json))?,
        origins: text(17)?.map_or(Ok(Vec::new()), |json| serde_json::from_str(&json))?,
        stale: false,
    };
    let position = Position { thread: row.number(14)?, place: row.number(15)? };
    let superseded_at = row.optional(16, <dyn Row>::number)?;
    Ok(StoredEntry { entry, tick: row.number(13)?, position, superseded_at })
}

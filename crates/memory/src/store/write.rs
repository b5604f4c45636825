//! The writing half of [`Store`](super::Store). Entries, index and totals change together.

use serde::Serialize;
use serde_json::json;
use taskloom_database::{Fallible, values};
use taskloom_protocol::{RunId, TaskId};

use super::{Inserted, Namespace, NewEntry, Select, StoredEntry, Totals};
use crate::{
    Entry, Origin,
    index::{self, Appends, Indexed, Position},
    origin::renewed,
};

impl Namespace<'_> {
    pub fn insert(&self, new_entries: &[NewEntry]) -> Fallible<Vec<Inserted>> {
        let mut totals = self.totals()?;
        let mut appends = Appends::default();
        let outcomes = new_entries
            .iter()
            .map(|new_entry| self.insert_one(new_entry, &mut totals, &mut appends))
            .collect::<Fallible<_>>()?;
        let appends = appends.sorted();
        self.db.execute_each(
            "INSERT INTO postings VALUES (?, ?, ?, ?) ON CONFLICT (ns, term, block)
             DO UPDATE SET bytes = CAST(postings.bytes || excluded.bytes AS BLOB)",
            appends.iter().map(|((term, block), bytes)| values![self.ns, term, *block, bytes]),
        )?;
        self.save(&totals)?;
        Ok(outcomes)
    }

    fn insert_one(
        &self,
        new_entry: &NewEntry,
        totals: &mut Totals,
        appends: &mut Appends,
    ) -> Fallible<Inserted> {
        let entry = &new_entry.entry;
        let sql = "SELECT 1 FROM entries WHERE ns = ? AND id = ?";
        let is_known = self.db.execute(sql, values![self.ns, &entry.id])? > 0;
        if is_known || (new_entry.fold && !self.are_loose(&entry.made_of)?) {
            return Ok(Inserted::Skipped);
        }
        totals.clock += 1;
        let tick = totals.clock;
        let fingerprint = entry.fingerprint_in_folder();
        if let Some(id) = self.duplicate(entry, &fingerprint)? {
            self.link(new_entry, &id, tick)?;
            for StoredEntry { entry: known, .. } in self.rows(&Select::Id(id.clone()))? {
                self.set_origins(&id, &renewed(&known.origins, &entry.origins))?;
                let overrides = as_json(&[&known.overrides[..], &entry.overrides].concat())?;
                let sql = "UPDATE entries SET overrides = ? WHERE ns = ? AND id = ?";
                self.db.execute(sql, values![overrides.as_ref(), self.ns, &id])?;
            }
            return Ok(Inserted::MergedInto(id));
        }
        let position = self.next_position(entry)?.unwrap_or(Position { thread: tick, place: 0 });
        self.insert_row(entry, &fingerprint, tick, position)?;
        self.link(new_entry, &entry.id, tick)?;
        let indexed = Indexed::new(entry, tick, position);
        totals.entries += 1;
        totals.words += i64::from(indexed.features.length);
        appends.add(indexed);
        Ok(Inserted::New)
    }

    fn are_loose(&self, ids: &[String]) -> Fallible<bool> {
        let sql = "SELECT 1 FROM entries
                   WHERE ns = ? AND id = ? AND superseded_at IS NULL AND folded_into IS NULL";
        Ok(self.db.execute_each(sql, ids.iter().map(|id| values![self.ns, id]))? as usize
            == ids.len())
    }

    /// History has no duplicates: a fact may have been true twice.
    pub fn duplicate(&self, entry: &Entry, fingerprint: &str) -> Fallible<Option<String>> {
        if entry.superseded_by.is_some() {
            return Ok(None);
        }
        let sql = "SELECT id FROM entries
                   WHERE ns = ? AND fingerprint = ? AND superseded_by IS NULL";
        self.db.query_one(sql, values![self.ns, fingerprint], |row| row.text(0))
    }

    /// The position after the last entry of the same source.
    fn next_position(&self, entry: &Entry) -> Fallible<Option<Position>> {
        let Some(source) = &entry.source else { return Ok(None) };
        let sql = format!(
            "SELECT thread, place + 1 FROM entries WHERE ns = ? AND {} ORDER BY place DESC LIMIT 1",
            self.equals("source")
        );
        self.db.query_one(&sql, values![self.ns, source], |row| {
            Ok(Position { thread: row.number(0)?, place: row.number(1)? })
        })
    }

    fn insert_row(
        &self,
        entry: &Entry,
        fingerprint: &str,
        tick: u32,
        position: Position,
    ) -> Fallible<u32> {
        self.db.execute(
            "INSERT INTO entries
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            values![
                self.ns,
                tick,
                position.thread,
                position.place,
                entry.superseded_by.as_ref().map(|_| tick),
                fingerprint,
                &entry.id,
                entry.key.as_ref(),
                &entry.text,
                &entry.time,
                entry.source.as_ref(),
                entry.kind.as_str(),
                entry.run_id.as_ref().map(RunId::as_str),
                entry.task.as_ref().map(TaskId::as_str),
                entry.subject.as_ref(),
                entry.value.as_ref(),
                entry.superseded_by.as_ref(),
                entry.folded_into.as_ref(),
                &json!(entry.made_of).to_string(),
                as_json(&entry.origins)?.as_ref(),
                entry.folder.as_ref(),
                as_json(&entry.overrides)?.as_ref(),
            ],
        )
    }

    /// Points what `new_entry` corrects, folds or notes at the entry `id`, which holds its text.
    fn link(&self, new_entry: &NewEntry, id: &str, tick: u32) -> Fallible<()> {
        let entry = &new_entry.entry;
        for old in new_entry.supersedes.iter().filter(|old| *old != id) {
            self.db.execute(
                "UPDATE entries SET superseded_by = ?, superseded_at = ?
                 WHERE ns = ? AND id = ? AND superseded_at IS NULL",
                values![id, tick, self.ns, old],
            )?;
        }
        if new_entry.fold {
            self.fold(&entry.made_of, Some(id))?;
        }
        if let (true, Some(run), Some(task)) = (new_entry.noted, &entry.run_id, &entry.task) {
            self.db.execute(
                "INSERT INTO notes VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
                values![self.ns, run.as_str(), task.as_str(), id, &entry.text],
            )?;
        }
        Ok(())
    }

    fn fold(&self, sources: &[String], into: Option<&str>) -> Fallible<u32> {
        let sql = "UPDATE entries SET folded_into = ? WHERE ns = ? AND id = ?";
        self.db.execute_each(sql, sources.iter().map(|source| values![into, self.ns, source]))
    }

    pub fn remove(&self, ids: &[String]) -> Fallible<usize> {
        let mut totals = self.totals()?;
        let before = totals.entries;
        for id in ids {
            if let Some(row) = self.rows(&Select::Id(id.clone()))?.pop() {
                self.remove_one(&row, &mut totals)?;
            }
        }
        self.save(&totals)?;
        Ok((before - totals.entries) as usize)
    }

    pub fn remove_notes(&self, runs: &[RunId]) -> Fallible<u32> {
        let sql = "DELETE FROM notes WHERE ns = ? AND run = ? RETURNING 1";
        self.db.execute_each(sql, runs.iter().map(|run| values![self.ns, run.as_str()]))
    }

    fn remove_one(
        &self,
        StoredEntry { entry, tick, position, .. }: &StoredEntry,
        totals: &mut Totals,
    ) -> Fallible<()> {
        let indexed = Indexed::new(entry, *tick, *position);
        for term in indexed.terms.keys() {
            self.remove_posting(term, *tick)?;
        }
        self.fold(&entry.made_of, None)?;
        self.db
            .execute("DELETE FROM notes WHERE ns = ? AND entry = ?", values![self.ns, &entry.id])?;
        totals.vectors -= u32::from(self.remove_vector(*tick)?);
        let sql = "DELETE FROM entries WHERE ns = ? AND tick = ? RETURNING tick";
        totals.entries -= self.db.execute(sql, values![self.ns, *tick])?;
        self.restore_replaced(entry)?;
        totals.words -= i64::from(indexed.features.length);
        Ok(())
    }

    /// What a removed entry had replaced is current again, unless that was replaced in its turn.
    fn restore_replaced(&self, removed: &Entry) -> Fallible<()> {
        for StoredEntry { entry, superseded_at, .. } in
            self.rows(&Select::ReplacedBy(removed.id.clone()))?
        {
            let as_current = Entry { superseded_by: None, ..entry };
            let twin = self.duplicate(&as_current, &as_current.fingerprint_in_folder())?;
            let successor = removed.superseded_by.clone().or(twin);
            self.db.execute(
                "UPDATE entries SET superseded_by = ?, superseded_at = ? WHERE ns = ? AND id = ?",
                values![
                    successor.as_ref(),
                    superseded_at.filter(|_| successor.is_some()),
                    self.ns,
                    &as_current.id
                ],
            )?;
        }
        Ok(())
    }

    /// Stores the folder that `row` names now. With a `successor`, it becomes history, unless it is already.
    pub fn set_folder(&self, row: &StoredEntry, successor: Option<&String>) -> Fallible<()> {
        let StoredEntry { entry, tick, superseded_at, .. } = row;
        let sql =
            "UPDATE entries SET folder = ?, fingerprint = ?, superseded_by = ?, superseded_at = ?
                   WHERE ns = ? AND tick = ?";
        let fingerprint = entry.fingerprint_in_folder();
        let values = values![
            entry.folder.as_ref(),
            &fingerprint,
            entry.superseded_by.as_ref().or(successor),
            superseded_at.or(successor.map(|_| *tick)),
            self.ns,
            *tick
        ];
        self.db.execute(sql, values).map(drop)
    }

    pub fn set_origins(&self, id: &str, origins: &[Origin]) -> Fallible<()> {
        let sql = "UPDATE entries SET origins = ? WHERE ns = ? AND id = ?";
        self.db.execute(sql, values![as_json(origins)?.as_ref(), self.ns, id]).map(drop)
    }

    fn remove_posting(&self, term: &str, tick: u32) -> Fallible<()> {
        let block = index::block_of(tick);
        let sql = "DELETE FROM postings WHERE ns = ? AND term = ? AND block = ? RETURNING bytes";
        let rest = self.db.query_one(sql, values![self.ns, term, block], |row| {
            Ok(index::without(&row.bytes(0)?, tick))
        })?;
        if let Some(rest) = rest.filter(|rest| !rest.is_empty()) {
            let sql = "INSERT INTO postings VALUES (?, ?, ?, ?)";
            self.db.execute(sql, values![self.ns, term, block, &rest])?;
        }
        Ok(())
    }

    pub fn save(&self, totals: &Totals) -> Fallible<()> {
        let Totals { clock, entries, words, vectors, vector_model } = totals;
        self.db.execute(
            "UPDATE namespaces SET clock = ?, entries = ?, words = ?, vectors = ?, vector_model = ?
             WHERE ns = ?",
            values![*clock, *entries, *words, *vectors, vector_model.as_ref(), self.ns],
        )?;
        Ok(())
    }
}

fn as_json(list: &[impl Serialize]) -> serde_json::Result<Option<String>> {
    (!list.is_empty()).then(|| serde_json::to_string(list)).transpose()
}

//! A table task's cells and rows, from the outcomes of its documents.

use std::collections::{BTreeMap, HashSet};

use serde_json::{Map, Value};

use super::{RunState, TaskState};
use crate::{Cell, CellStatus, DoubtKind, TableRecord, TaskId, TaskStatus, text::plain};

/// What became of one file of a table.
pub struct TableEntry<'s> {
    /// Its path.
    pub path: String,
    /// The document that it is identical to, and that was read in its place.
    pub copy_of: Option<String>,
    /// Its cells, row by row.
    pub cells: Vec<Cell>,
    /// Why it was not read, or why its rows may be too few.
    pub error: Option<&'s str>,
    /// The task that read it, or its original.
    pub item: &'s TaskState,
}

impl RunState {
    /// Each file of the table task `task`, with each copy after its original.
    pub fn table_entries<'s>(
        &'s self,
        task: &'s TaskState,
        record: Option<&'s TableRecord>,
    ) -> impl Iterator<Item = TableEntry<'s>> {
        self.items_of(task).flat_map(move |(_, item)| {
            let path = self.item_of(item).map(plain).unwrap_or_default().into_owned();
            let mut cells = Vec::from_iter(item.cells().iter().cloned());
            for cell in cells.iter_mut().filter(|cell| cell.status != CellStatus::Corrected) {
                let spellings = record.and_then(|it| it.spellings.get(&cell.column));
                spellings.into_iter().for_each(|spellings| respell(&mut cell.value, spellings));
            }
            let shortfall = item.doubts().iter().find(|it| it.kind != DoubtKind::Unfounded);
            let error = match item.status {
                TaskStatus::Completed => shortfall.map(|doubt| &*doubt.message),
                _ => Some(item.error().unwrap_or("it has not been done")),
            };
            let copy = |copy: &String| TableEntry {
                path: copy.clone(),
                copy_of: Some(path.clone()),
                cells: cells.iter().map(|cell| cell.clone().of_copy(copy)).collect(),
                error,
                item,
            };
            let copies = record.and_then(|it| it.copies.get(&path)).into_iter().flatten();
            let copies = Vec::from_iter(copies.map(copy));
            [TableEntry { path, copy_of: None, cells, error, item }].into_iter().chain(copies)
        })
    }

    /// What one of a table's documents gave, to lay today's decisions over it.
    pub fn table_record_mut(&mut self, item: &TaskId) -> Option<&mut TableRecord> {
        self.tasks.get_mut(item)?.outcome.as_mut()?.table.as_deref_mut()
    }

    /// How many cells of the run's tables have each status.
    pub(super) fn cell_counts(&self) -> BTreeMap<CellStatus, usize> {
        let tables = self.tasks.values().filter(|it| it.spec.table.is_some() && it.items.is_some());
        let entries = tables.flat_map(|task| self.table_entries(task, task.table_record()));
        let mut counts = BTreeMap::new();
        for cell in entries.flat_map(|entry| entry.cells) {
            *counts.entry(cell.status).or_default() += 1;
        }
        counts
    }
}

impl TableEntry<'_> {
    /// Its rows, with `_item`, and with `_error` and `_copy_of` where they apply. A file that was
    /// not read has one row, for the reason.
    pub fn rows(&self) -> Vec<Value> {
        let row = |cells: &[Cell]| {
            let mut row = Map::from_iter([("_item".to_owned(), Value::from(&*self.path))]);
            row.extend(cells.iter().map(|cell| (cell.column.clone(), cell.value.clone())));
            let doubtful = cells.iter().filter(|cell| cell.status == CellStatus::Doubtful);
            let reasons =
                doubtful.filter_map(|it| Some(format!("{}: {}", it.column, it.reason.as_ref()?)));
            let reasons = Some(Vec::from_iter(reasons).join(" ")).filter(|it| !it.is_empty());
            let error = reasons.or(self.error.map(str::to_owned));
            row.extend(error.map(|error| ("_error".to_owned(), error.into())));
            row.extend(self.copy_of.clone().map(|path| ("_copy_of".to_owned(), path.into())));
            Value::Object(row)
        };
        let rows = self.cells.chunk_by(|one, next| one.row == next.row);
        let rows = Vec::from_iter(rows.filter(|cells| cells[0].row > 0).map(row));
        if rows.is_empty() && self.error.is_some() { vec![row(&[])] } else { rows }
    }
}

fn respell(value: &mut Value, spellings: &BTreeMap<String, String>) {
    match value {
        Value::String(text) => spellings.get(text).into_iter().for_each(|it| it.clone_into(text)),
        Value::Array(values) => {
            values.iter_mut().for_each(|value| respell(value, spellings));
            let mut seen = HashSet::new();
            values.retain(|value| seen.insert(value.clone()));
        }
        _ => {}
    }
}

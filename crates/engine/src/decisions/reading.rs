//! How decisions bear on what was read of one document.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::Value;
use taskloom_protocol::{
    Cell, CellStatus, Column, Digest, Doubt, DoubtKind, EarlierDecision, Table, TableRecord,
    TaskSpec,
    text::{excerpt, plain},
};

use super::{AddedRow, CellDecision, Rows};

/// One document of a table task.
#[derive(Clone, Copy)]
pub(crate) struct Reading<'a> {
    pub spec: &'a TaskSpec,
    pub table: &'a Table,
    pub path: &'a str,
}

/// What a person says that a cell holds.
pub(crate) struct Judgement {
    pub value: Value,
    /// Whether they accept what they were shown.
    pub is_consent: bool,
    pub quote: Option<(String, Option<usize>)>,
}

/// How a decision bears on a cell, from the weakest to the strongest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Bearing {
    /// It was made on another content of the file.
    Earlier,
    /// It was made for another wording of the column and the new reading disagrees, or it is in a row
    /// that was added to another reading.
    Disputed,
    Stands,
}

/// A digest of what a column asks for. Where to look, and how far, changes nothing in that.
pub(crate) fn meaning_of(column: &Column, table: &Table, instruction: &str) -> Digest {
    let Column { name, description, kind, list, options, .. } = column;
    let words = if description.is_empty() { name } else { description };
    Digest::of_serialized(&(words, kind, list, options, &table.row, instruction))
}

impl Reading<'_> {
    /// Gives the record's cells these decisions, oldest first, in place of any that they had. Each
    /// correction whose row is gone is a doubt.
    pub(crate) fn apply(self, record: &mut TableRecord, decisions: &[CellDecision]) -> Vec<Doubt> {
        for (index, read) in std::mem::take(&mut record.as_read) {
            record.cells[index] = read;
        }
        record.cells.truncate(self.first_added_cell(record));
        record.added_rows.clear();
        for decision in decisions {
            if let Some(AddedRow { id, .. }) = &decision.added_row
                && self.keeps_row_of(decision, record)
                && !record.added_rows.contains(id)
            {
                self.add_row(record, id.clone());
            }
        }
        let (found, homeless) = self.bearings(record, &record.cells, decisions);
        let mut strongest = BTreeMap::new();
        for (index, bearing, decision) in found {
            let known = strongest.entry(index).or_insert((bearing, decision));
            if known.0 <= bearing {
                *known = (bearing, decision);
            }
        }
        for (index, (bearing, decision)) in strongest {
            let cell = match bearing {
                Bearing::Stands => decision.applied_to(&record.cells[index]),
                _ => beside(decision, bearing, record.cells[index].clone()),
            };
            record.as_read.push((index, std::mem::replace(&mut record.cells[index], cell)));
        }
        let doubt = |CellDecision { read, value, .. }: &CellDecision| {
            let (Cell { column, row, .. }, value) = (read, shown(value));
            let message = format!(
                "A person corrected {column} of row {row} to {value}, and the new reading lacks that row."
            );
            Doubt::new(DoubtKind::Stale, message)
        };
        homeless.into_iter().map(doubt).collect()
    }

    /// Gives the record a row for a person to fill in.
    pub(crate) fn add_row(self, record: &mut TableRecord, id: Digest) {
        let row = record.cells.last().map_or(0, |last| last.row) + 1;
        let cells = self.unread_cells("A person added the row, and gave no value for it.");
        for mut cell in cells {
            cell.row = row;
            record.cells.push(cell);
        }
        record.added_rows.push(id);
    }

    /// Whether a decision has come or gone since the record's cells got theirs, and changes a value.
    pub(crate) fn is_outdated(self, record: &TableRecord, decisions: &[CellDecision]) -> bool {
        let mut today = record.clone();
        self.apply(&mut today, decisions);
        !today.cells.iter().map(|it| &it.value).eq(record.cells.iter().map(|it| &it.value))
    }

    /// The decisions on the cell at `index` that a new one replaces, and that taking back deletes.
    pub(crate) fn decisions_on<'d>(
        self,
        record: &TableRecord,
        index: usize,
        decisions: &'d [CellDecision],
    ) -> Vec<&'d CellDecision> {
        let is_on_it = |(at, bearing, _): &(usize, Bearing, &CellDecision)| {
            *at == index && *bearing > Bearing::Earlier
        };
        let (found, _) = self.bearings(record, &record.read_cells(), decisions);
        let found = found.into_iter().filter(is_on_it).map(|(.., decision)| decision);
        // Another table's decision is not this one's to replace.
        let column = self.table.columns.iter().find(|it| it.name == record.cells[index].column);
        let meaning = column.map(|column| self.meaning(record, column));
        found
            .filter(|it| it.task == self.spec.id || Some(&it.meaning) == meaning.as_ref())
            .collect()
    }

    /// The cell that a person judged in `column`, if the same model gave it, so that it needs no reading.
    pub(crate) fn judged(
        self,
        record: &TableRecord,
        column: &Column,
        decisions: &[CellDecision],
    ) -> Option<Cell> {
        let is_it = |decision: &&CellDecision| {
            record.document.as_ref().is_some_and(|it| it.is_same(&decision.document))
                && (&decision.read.column, &decision.reader) == (&column.name, &record.reader)
                && decision.meaning == self.meaning(record, column)
        };
        Some(decisions.iter().rfind(is_it)?.read.clone().of_copy(self.path))
    }

    /// The decision that `judgement` is for the cell at `index`. None if the file could not be opened.
    pub(crate) fn decision(
        self,
        record: &TableRecord,
        index: usize,
        judgement: Judgement,
    ) -> Option<CellDecision> {
        let (read, Judgement { value, is_consent, quote }) = (record.read_cell(index), judgement);
        let column = self.table.columns.iter().find(|column| column.name == read.column)?;
        let agrees = value == *read.given() && (is_consent || read.status != CellStatus::Doubtful);
        let own_quote =
            read.quote.clone().filter(|_| value == *read.given() && read.file.is_some());
        let (quote, page) = quote.or(own_quote.map(|quote| (quote, read.page))).unzip();
        let first_added = self.first_added_cell(record);
        Some(CellDecision {
            id: Digest::of(fastrand::u128(..).to_le_bytes()),
            document: record.document.clone()?,
            task: self.spec.id.clone(),
            meaning: self.meaning(record, column),
            reader: record.reader.clone(),
            read: read.clone(),
            row: self.table.row.as_ref().map(|_| Rows::of(&record.read_cells()).values(read.row)),
            added_row: index.checked_sub(first_added).map(|position| AddedRow {
                id: record.added_rows[position / self.table.columns.len()].clone(),
                rows_read: Rows::of(&record.cells[..first_added]).count(),
            }),
            status: if agrees { CellStatus::Confirmed } else { CellStatus::Corrected },
            value,
            quote,
            page: page.flatten(),
            time_ms: Timestamp::now().as_millisecond(),
            is_edit: false,
        })
    }

    /// A cell for each column of a document that could not be read.
    pub(crate) fn unread_cells(self, reason: &str) -> Vec<Cell> {
        let cell = |column: &Column| {
            let mut cell = Cell::empty(self.path, 1, &column.name, CellStatus::Doubtful);
            cell.doubt(reason);
            cell
        };
        self.table.columns.iter().map(cell).collect()
    }

    fn first_added_cell(self, record: &TableRecord) -> usize {
        record.cells.len().saturating_sub(record.added_rows.len() * self.table.columns.len())
    }

    /// Whether the row that `decision` added is one of this table's and this document's.
    fn keeps_row_of(self, decision: &CellDecision, record: &TableRecord) -> bool {
        let is_same_document =
            record.document.as_ref().is_some_and(|it| it.is_same(&decision.document));
        let is_its_column = |column: &Column| {
            self.meaning(record, column) == decision.meaning
                || decision.task == self.spec.id && column.name == decision.read.column
        };
        self.table.row.is_some()
            && (is_same_document || decision.read.item == self.path)
            && self.table.columns.iter().any(is_its_column)
    }

    fn meaning(self, record: &TableRecord, column: &Column) -> Digest {
        let filled_in = record.meanings.get(&column.name).cloned();
        filled_in.unwrap_or_else(|| meaning_of(column, self.table, &self.spec.instruction))
    }

    /// Each decision that bears on one of the cells `read`, and the corrections that have lost their row.
    fn bearings<'d>(
        self,
        record: &TableRecord,
        read: &[Cell],
        decisions: &'d [CellDecision],
    ) -> (Vec<(usize, Bearing, &'d CellDecision)>, Vec<&'d CellDecision>) {
        let first_added = self.first_added_cell(record);
        let rows = Rows::of(&read[..first_added]);
        let (mut found, mut homeless) = (Vec::new(), Vec::new());
        for decision in decisions.iter().filter(|it| it.row.is_some() == self.table.row.is_some()) {
            let means_the_same =
                |column: &&Column| self.meaning(record, column) == decision.meaning;
            let named = self.table.columns.iter().find(|it| it.name == decision.read.column);
            let Some(column) = named.or_else(|| self.table.columns.iter().find(means_the_same))
            else {
                continue;
            };
            let is_same_document =
                record.document.as_ref().is_some_and(|it| it.is_same(&decision.document));
            let (is_same_column, is_same_task) =
                (means_the_same(&column), decision.task == self.spec.id);
            if let Some(AddedRow { id, rows_read }) = &decision.added_row {
                let stands = is_same_document && is_same_column && rows.count() <= *rows_read;
                let bearing = if stands { Bearing::Stands } else { Bearing::Disputed };
                let added = read.iter().enumerate().skip(first_added);
                let in_column = added.filter(|(_, cell)| cell.column == column.name);
                let place = in_column.zip(&record.added_rows).find(|(_, row)| *row == id);
                found.extend(place.map(|((index, _), _)| (index, bearing, decision)));
                continue;
            }
            let index = match &decision.row {
                Some(values) => rows.find(&decision.read, values, &column.name),
                None => read.iter().position(|cell| cell.column == column.name),
            };
            let Some(index) = index else {
                let is_lost =
                    is_same_document && is_same_column && decision.status == CellStatus::Corrected;
                homeless.extend(is_lost.then_some(decision));
                continue;
            };
            let given = read[index].given();
            let bearing = match is_same_document {
                false if decision.read.item == self.path && (is_same_column || is_same_task) => {
                    Bearing::Earlier
                }
                false => continue,
                true if is_same_column || is_same_task && *given == decision.value => {
                    Bearing::Stands
                }
                // Another table may mean something else by the name, but must not repeat an error unseen.
                true if is_same_task
                    || *given == *decision.read.given() && *given != decision.value =>
                {
                    Bearing::Disputed
                }
                true => continue,
            };
            found.push((index, bearing, decision));
        }
        (found, homeless)
    }
}

/// `cell` with a decision that no longer settles it.
fn beside(decision: &CellDecision, bearing: Bearing, mut cell: Cell) -> Cell {
    let CellDecision { value, status, time_ms, .. } = decision;
    cell.earlier_decision = Some(EarlierDecision::new(value.clone(), *status, *time_ms).into());
    if decision.added_row.is_some() {
        cell.value = value.clone();
        cell.doubt("A person added this row to an earlier reading. Confirm it, or take it back.");
    } else if bearing == Bearing::Disputed {
        cell.doubt(format!(
            "The model gives {}, but a person decided on {} when the column was worded otherwise.",
            shown(cell.given()),
            shown(value)
        ));
    }
    cell
}

fn shown(value: &Value) -> String {
    if value.is_null() { "no value".into() } else { excerpt(&plain(value), 100).to_string() }
}

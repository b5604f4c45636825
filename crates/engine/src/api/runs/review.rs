//! A table's cells under today's decisions, and making those.

use std::{path::Path, sync::Arc};

use taskloom_formats::QuoteIndex;
use taskloom_protocol::{
    Cell, CellId, CellStatus, Digest, RunId, RunState, Table, TableEntry, TableRecord, TableReview,
    TaskId, TaskSpec, TaskState, Verdict,
    text::{excerpt, plain},
};

use super::task_in;
use crate::{
    Error, ErrorKind, Runs,
    decisions::{CellDecision, DecisionIndex, FolderDecisions, Judgement, Reading},
    history::folder_id,
    jobs::table::{Notation, typed},
    settings::Settings,
};

/// A run's table task.
struct StoredTable {
    state: RunState,
    spec: Arc<TaskSpec>,
    table: Table,
    decisions: FolderDecisions,
}

impl Runs {
    /// The cells of a table task, document by document and row by row, with the decisions that stand
    /// now. Those of a document that could not be read are doubtful.
    pub async fn cells(&self, run: &RunId, task: &str) -> Result<Vec<Cell>, Error> {
        let mut table = self.table(run, task).await?;
        table.take_decisions().await?;
        table.cells()
    }

    /// What is left for a person to check in a table task, with a random `sample` of so many cells
    /// of each column, such as [`TableReview::SAMPLE`].
    pub async fn review(
        &self,
        run: &RunId,
        task: &str,
        sample: usize,
    ) -> Result<TableReview, Error> {
        let mut table = self.table(run, task).await?;
        table.take_decisions().await?;
        let (state, task) = (&table.state, table.task()?);
        let entries = table.entries()?.filter(|it| {
            it.copy_of.is_none() && it.item.outcome.is_some() && !it.item.is_left_out()
        });
        let cells = Vec::from_iter(entries.flat_map(|entry| table.cells_of(entry)));
        let needs_attention = |cell: &&Cell| {
            matches!(cell.status, CellStatus::Doubtful | CellStatus::Unchecked)
                || cell.earlier_decision.is_some()
        };
        let mut review = TableReview::default();
        review.attention = cells.iter().filter(needs_attention).map(Cell::id).collect();
        review.pending = cells.iter().filter(|cell| cell.pending).count();
        (review.sample, review.accuracy) =
            (state.open_sample(task, sample), state.accuracy_of(task));
        Ok(review)
    }

    /// Stores a person's verdict on a cell, and gives the cell as it then is. The verdict holds for
    /// every later run in the folder that reads the same content for the same column.
    pub async fn decide_cell(
        &self,
        run: &RunId,
        task: &str,
        cell: &CellId,
        verdict: Verdict,
    ) -> Result<Cell, Error> {
        let mut table = self.table(run, task).await?;
        let (item, path) = table.item_named(&cell.item)?;
        let cannot_open = || {
            Error::invalid(format!("run {run} did not open {path}, so it has no cell to decide"))
        };
        let mut record = table.state.table_record_mut(&item).cloned().ok_or_else(cannot_open)?;
        let document = record.document.clone().ok_or_else(cannot_open)?;
        let known = table.decisions.of_document(&document, &path).await?;
        let reading = Reading { spec: &table.spec, table: &table.table, path: &path };
        if record.cells.is_empty() && table.table.row.is_none() {
            record.cells = reading.unread_cells("It could not be read.");
        }
        reading.apply(&mut record, &known);
        let gives_value =
            matches!(&verdict, Verdict::Correct { value, .. } if !value.is_null() && value != "");
        let next_row = record.cells.last().map_or(0, |last| last.row) + 1;
        let is_for_next_row = cell.row.map_or(next_row == 1, |row| row == next_row);
        let cell = &match table.table.row.is_some() && gives_value && is_for_next_row {
            true => {
                reading.add_row(&mut record, Digest::of(fastrand::u128(..).to_le_bytes()));
                cell.clone().in_row(next_row)
            }
            false => cell.clone(),
        };
        let index = position_of(cell, &record)?;
        let (now, old) = (&record.cells[index], reading.decisions_on(&record, index, &known));
        let judgement = match verdict {
            Verdict::TakeBack if old.is_empty() => {
                return Err(Error::invalid("nobody has decided that cell"));
            }
            Verdict::Confirm if now.status == CellStatus::Doubtful && now.suggestion.is_null() => {
                return Err(Error::invalid(
                    "that cell has no value to confirm; correct it instead",
                ));
            }
            Verdict::Confirm => {
                let quote = now.quote.clone().filter(|_| now.is_decided() && now.file.is_some());
                Some(Judgement {
                    value: now.given().clone(),
                    is_consent: true,
                    quote: quote.map(|it| (it, now.page)),
                })
            }
            Verdict::Correct { .. } if now.row == 0 && gives_value => {
                return Err(Error::invalid(format!("rows count from 1; the next is {next_row}")));
            }
            Verdict::Correct { value, quote } => {
                let column = table
                    .table
                    .columns
                    .iter()
                    .find(|it| it.name == now.column)
                    .ok_or_else(cannot_open)?;
                let value = typed(column, &value, Notation::default()).map_err(Error::invalid)?;
                let quote = match quote.filter(|quote| !quote.trim().is_empty()) {
                    Some(quote) => Some(self.placed(&table.state, &item, quote).await?),
                    None => None,
                };
                Some(Judgement { value, is_consent: false, quote })
            }
            _ => None,
        };
        let new = judgement.and_then(|judgement| reading.decision(&record, index, judgement));
        let (now, mut as_read) = (now.id(), record.read_cell(index).clone());
        table
            .decisions
            .replace(old.iter().map(|it| it.id.clone()).collect(), Vec::from_iter(new))
            .await?;

        let today = DecisionIndex::new(table.decisions.of_document(&document, &path).await?);
        table.lay_over(&item, &today);
        let entry = table.entries()?.find(|entry| entry.path == table_path(&cell.item));
        let mut cells = entry.into_iter().flat_map(|entry| table.cells_of(entry));
        let found = cells.find(|it| (Some(it.row), &it.column) == (now.row, &now.column));
        // An added row goes with its last decision.
        as_read.pending = true;
        Ok(found.unwrap_or(as_read))
    }

    /// The cells that people have decided in `folder`, or in any, oldest first. `item` picks one document's.
    pub async fn decisions(
        &self,
        folder: Option<&Path>,
        item: Option<&str>,
    ) -> Result<Vec<Cell>, Error> {
        Ok(self
            .stored_decisions(folder, item)
            .await?
            .iter()
            .map(|it| it.applied_to(&it.read))
            .collect())
    }

    /// Deletes those decisions, and gives them. Runs that used one keep it until they are deleted.
    pub async fn delete_decisions(
        &self,
        folder: Option<&Path>,
        item: Option<&str>,
    ) -> Result<Vec<Cell>, Error> {
        let decisions = self.stored_decisions(folder, item).await?;
        if let Some(folder) = folder {
            self.decisions_in(folder).disinherit(item.map(table_path)).await?;
        }
        self.decisions.delete(decisions.iter().map(|it| it.id.clone()).collect()).await?;
        Ok(decisions.iter().map(|it| it.applied_to(&it.read)).collect())
    }

    async fn stored_decisions(
        &self,
        folder: Option<&Path>,
        item: Option<&str>,
    ) -> Result<Vec<CellDecision>, Error> {
        let mut decisions = match folder {
            Some(folder) => self.decisions_in(folder).all().await?,
            None => self.decisions.all().await?,
        };
        decisions.retain(|it| item.is_none_or(|item| it.read.item == table_path(item)));
        Ok(decisions)
    }

    pub(crate) fn decisions_in(&self, folder: &Path) -> FolderDecisions {
        // A folder that is gone may still have decisions.
        let folder = folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
        self.decisions.in_folder(&folder, folder_id(&folder))
    }

    async fn table(&self, run: &RunId, task: &str) -> Result<StoredTable, Error> {
        let (state, _) = self.journal.state(run).await?;
        let found = task_in(&state, task)?;
        let table = found.spec.table.clone().filter(|_| found.position.is_none());
        let table = table.ok_or_else(|| Error::invalid(format!("task `{task}` is not a table")))?;
        let Settings { options, folder_id, .. } = self.journal.settings(run).await?;
        let decisions = self.decisions.in_folder(&options.folder(), folder_id);
        Ok(StoredTable { spec: found.spec.clone(), state, table, decisions })
    }

    /// `quote` with its page, if it is in the document as the run read it. A picture may have any words.
    async fn placed(
        &self,
        state: &RunState,
        item: &TaskId,
        quote: String,
    ) -> Result<(String, Option<usize>), Error> {
        let Some(file) = self.attachment_of(state, item).await? else {
            return Ok((quote, None));
        };
        let (mut index, quotable) = (QuoteIndex::default(), file.quotable());
        index.add(&quotable.text, &quotable.passages);
        match index.find(&quote).map(|source| source.page) {
            None if file.pages().all(|(.., image)| image.is_none()) => Err(Error::invalid(
                format!("{} does not have the words \"{}\"", file.path, excerpt(&quote, 150)),
            )),
            page => Ok((quote, page.flatten())),
        }
    }
}

impl StoredTable {
    fn task(&self) -> Result<&TaskState, Error> {
        task_in(&self.state, self.spec.id.as_str())
    }

    fn entries(&self) -> Result<impl Iterator<Item = TableEntry<'_>>, Error> {
        let task = self.task()?;
        Ok(self.state.table_entries(task, task.table_record()))
    }

    fn cells(&self) -> Result<Vec<Cell>, Error> {
        Ok(self.entries()?.flat_map(|entry| self.cells_of(entry)).collect())
    }

    fn cells_of(&self, entry: TableEntry<'_>) -> Vec<Cell> {
        match entry.error.filter(|_| entry.cells.is_empty()) {
            Some(error) => Reading { spec: &self.spec, table: &self.table, path: &entry.path }
                .unread_cells(error),
            None => entry.cells,
        }
    }

    /// The item that read the document `name` or its original, and that one's path.
    fn item_named(&self, name: &str) -> Result<(TaskId, String), Error> {
        let entry = self.entries()?.find(|entry| entry.path == table_path(name));
        let found = entry.and_then(|it| {
            Some((self.spec.id.item(it.item.position?), it.copy_of.unwrap_or(it.path)))
        });
        found.ok_or_else(|| {
            let paths =
                Vec::from_iter(self.entries().into_iter().flatten().map(|it| it.path).take(20));
            let message = format!(
                "the table has no document `{name}`; it has {}",
                excerpt(&paths.join(", "), 300)
            );
            Error::new(ErrorKind::NotFound, message)
        })
    }

    async fn take_decisions(&mut self) -> Result<(), Error> {
        let today = DecisionIndex::new(self.decisions.all().await?);
        for item in Vec::from_iter(self.state.items_of(self.task()?).map(|(id, _)| id)) {
            self.lay_over(&item, &today);
        }
        Ok(())
    }

    /// Gives one document's cells today's decisions, and marks those that this changes.
    fn lay_over(&mut self, id: &TaskId, today: &DecisionIndex) -> Option<()> {
        let item = self.state.task(id.as_str())?;
        let (path, error) =
            (plain(self.state.item_of(item)?).into_owned(), item.error().map(str::to_owned));
        let record = self.state.table_record_mut(id)?;
        let decisions = today.of_document(record.document.as_ref()?, &path);
        if decisions.is_empty() && record.as_read.is_empty() {
            return None;
        }
        let reading = Reading { spec: &self.spec, table: &self.table, path: &path };
        if let Some(error) = error.filter(|_| self.table.row.is_none()) {
            record.cells = reading.unread_cells(&error);
        }
        let before = record.cells.clone();
        reading.apply(record, &decisions);
        for (index, cell) in record.cells.iter_mut().enumerate() {
            let before = before.get(index).map(|it| (&it.value, it.status));
            cell.pending = before != Some((&cell.value, cell.status));
        }
        Some(())
    }
}

/// A path as a shell completes it, as the table has it.
fn table_path(path: &str) -> &str {
    path.trim_start_matches("./")
}

fn position_of(
    CellId { item, row, column, .. }: &CellId,
    record: &TableRecord,
) -> Result<usize, Error> {
    let in_column =
        |(_, cell): &(usize, &Cell)| cell.column.to_lowercase() == column.to_lowercase();
    let cells = Vec::from_iter(record.cells.iter().enumerate().filter(in_column));
    let not_found = |message| Err(Error::new(ErrorKind::NotFound, message));
    match (&cells[..], row) {
        ([], _) => {
            let first =
                record.cells.chunk_by(|one, next| one.row == next.row).next().unwrap_or_default();
            let names = Vec::from_iter(first.iter().map(|cell| &*cell.column)).join(", ");
            not_found(format!(
                "{item} has no cell in a column `{column}`; its columns are: {names}"
            ))
        }
        ([(index, _)], None) => Ok(*index),
        (all, None) => Err(Error::invalid(format!("{item} has {} rows; say which row", all.len()))),
        (all, Some(row)) => match all.iter().find(|(_, cell)| cell.row == *row) {
            Some((index, _)) => Ok(*index),
            None => not_found(format!("{item} has no row {row}")),
        },
    }
}

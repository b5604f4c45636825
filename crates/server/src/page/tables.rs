//! What the page needs of a run's table tasks.

use std::collections::BTreeMap;

use serde::Serialize;
use taskloom_engine::{Error, ErrorKind, Runs};
use taskloom_formats::Sought;
use taskloom_protocol::{Cell, Column, Report, RunId, RunStatus, TableReview, TaskId};

use super::source::{Extent, MarkedText, with_marker};

/// A table task as its plan has it.
#[derive(Serialize)]
pub(crate) struct TableOutline {
    pub task: TaskId,
    columns: Vec<Column>,
    has_many_rows: bool,
}

impl TableOutline {
    /// Those that have documents. While a run is at work, its tables are shown as any other fan-out.
    pub async fn all_of(runs: &Runs, report: &Report) -> Result<Vec<Self>, Error> {
        let has_items = |id: &TaskId| report.tasks.iter().any(|it| it.item_of.as_ref() == Some(id));
        if report.status == RunStatus::Running || report.tasks.iter().all(|it| it.item.is_none()) {
            return Ok(Vec::new());
        }
        let tasks = match runs.plan(&report.run_id).await {
            Err(error) if error.kind() == ErrorKind::Invalid => Vec::new(),
            plan => plan?.tasks,
        };
        let outlines = tasks.into_iter().filter_map(|task| {
            let table = task.table.filter(|_| has_items(&task.id))?;
            Some(Self { task: task.id, has_many_rows: table.row.is_some(), columns: table.columns })
        });
        Ok(outlines.collect())
    }
}

/// What a report file holds of a table.
#[derive(Serialize)]
pub(super) struct TableCells {
    pub cells: Vec<Cell>,
    review: TableReview,
}

impl TableCells {
    pub async fn of(runs: &Runs, run: &RunId, task: &str) -> Result<Self, Error> {
        let review = runs.review(run, task, TableReview::SAMPLE).await?;
        Ok(Self { cells: runs.cells(run, task).await?, review })
    }
}

/// What stands around each quote: by document, and then by page and quote.
pub(super) async fn surroundings_of<'c>(
    runs: &Runs,
    (run, task): (&RunId, &str),
    cells: &'c [Cell],
) -> Result<BTreeMap<&'c str, BTreeMap<String, MarkedText>>, Error> {
    let sources = runs.sources(run, task).await?;
    let mut documents = BTreeMap::new();
    for cells in cells.chunk_by(|one, next| one.item == next.item) {
        let item = cells[0].item.as_str();
        let source = match sources.text(item).await {
            Err(error) if error.kind() == ErrorKind::NotFound => continue,
            source => source?,
        };
        let marked = with_marker(&source, |mark| {
            let quotes = cells.iter().flat_map(Cell::evidence).map(|it| {
                let text = mark(Sought::Quote(&it.quote), Extent::Surroundings(it.page));
                (format!("{} {}", it.page.unwrap_or_default(), it.quote), text)
            });
            quotes.collect()
        });
        documents.insert(item, marked);
    }
    Ok(documents)
}

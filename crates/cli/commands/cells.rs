//! `cells` and `review`.

use std::collections::HashMap;

use clap::Args;
use taskloom_protocol::{Cell, CellId, TableReview, text::plain};

use crate::{
    exit::Exit,
    flags::{GlobalFlags, RunArg},
    output::{self, count, one_line},
    summary,
};

/// Show each cell of a table task, with its status and its quote
#[derive(Args, Debug)]
#[command(after_help = "Examples:
  taskloom cells last terms
  taskloom cells last terms --json")]
pub struct Cells {
    #[command(flatten)]
    target: RunArg,
    /// The task's id
    task: String,
}

impl Cells {
    pub async fn run(self, global: &GlobalFlags) -> anyhow::Result<Exit> {
        let engine = global.engine()?;
        let run = self.target.resolve(&engine).await?;
        let cells = engine.runs().cells(&run, &self.task).await?;
        output::json_or_lines(global.json, &cells, || listing(&cells))?;
        Ok(Exit::Success)
    }
}

/// List the cells of a table that a person should check, and show each column's accuracy
#[derive(Args, Debug)]
#[command(after_help = "Examples:
  taskloom review last terms
  taskloom review last terms --sample 100")]
pub struct Review {
    #[command(flatten)]
    target: RunArg,
    /// The task's id
    task: String,
    /// How many cells of each column the random sample has
    #[arg(long, value_name = "N", default_value_t = TableReview::SAMPLE)]
    sample: usize,
}

impl Review {
    pub async fn run(self, global: &GlobalFlags) -> anyhow::Result<Exit> {
        let engine = global.engine()?;
        let run = self.target.resolve(&engine).await?;
        let review = engine.runs().review(&run, &self.task, self.sample).await?;
        let cells = engine.runs().cells(&run, &self.task).await?;
        let by_id = HashMap::<_, _>::from_iter(cells.iter().map(|cell| (cell.id(), cell)));
        let queue = |title: &str, ids: &[CellId]| {
            let cells = Vec::from_iter(ids.iter().filter_map(|id| Some((*by_id.get(id)?).clone())));
            [
                vec![format!("{title}: {}", count(ids.len(), "cell"))],
                listing(&cells),
                vec![String::new()],
            ]
            .concat()
        };
        output::json_or_lines(global.json, &review, || {
            let attention = queue("Needs attention", &review.attention);
            let sample =
                queue("Left of the random sample, to be checked in this order", &review.sample);
            [attention, sample, summary::accuracy(&review.accuracy)].concat()
        })?;
        if !global.json {
            let task = &self.task;
            output::note(format_args!(
                "To decide one: taskloom confirm {run} {task} FILE COLUMN, or taskloom correct {run} {task} FILE COLUMN VALUE"
            ));
        }
        Ok(Exit::Success)
    }
}

/// The cells under their documents' names.
pub(super) fn listing(cells: &[Cell]) -> Vec<String> {
    cells.chunk_by(|one, next| one.item == next.item).flat_map(document).collect()
}

fn document(cells: &[Cell]) -> Vec<String> {
    let has_many_rows = cells.iter().any(|cell| cell.row > 1);
    let width = cells.iter().map(|cell| cell.column.chars().count()).max().unwrap_or(0);
    let line = |cell: &Cell| {
        let row = if has_many_rows { format!("{:>4}  ", cell.row) } else { String::new() };
        let mut line = format!("  {row}{:<width$}  {:<10}", cell.column, cell.status);
        if !cell.value.is_null() {
            line += &format!("  {}", one_line(&plain(&cell.value), 120));
        }
        line.extend(cell.reason.as_ref().map(|reason| format!("  {}", one_line(reason, 200))));
        if let Some(quote) = cell.quote.as_ref().filter(|_| cell.file.is_some()) {
            let page = cell.page.map(|page| format!("page {page}: ")).unwrap_or_default();
            line += &format!("  ({page}\"{}\")", one_line(quote, 120));
        }
        if !cell.suggestion.is_null() {
            line += &format!("  [suggested: {}]", one_line(&plain(&cell.suggestion), 120));
        }
        if let Some(earlier) = &cell.earlier_decision {
            line += &format!(
                "  [{} earlier: {}]",
                earlier.status,
                one_line(&plain(&earlier.value), 120)
            );
        }
        line.trim_end().to_owned()
    };
    let title = cells.first().map(|cell| one_line(&cell.item, 300).to_string());
    title.into_iter().chain(cells.iter().map(line)).collect()
}

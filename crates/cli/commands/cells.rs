//! `cells`.

use clap::Args;
use taskloom_protocol::{Cell, text::plain};

use crate::{
    exit::Exit,
    flags::{GlobalFlags, RunArg},
    output::{self, one_line},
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
        output::json_or_lines(global.json, &cells, || {
            cells.chunk_by(|one, next| one.item == next.item).flat_map(document)
        })?;
        Ok(Exit::Success)
    }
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
        line.trim_end().to_owned()
    };
    let title = cells.first().map(|cell| one_line(&cell.item, 300).to_string());
    title.into_iter().chain(cells.iter().map(line)).collect()
}

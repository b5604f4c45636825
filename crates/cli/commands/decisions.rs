//! `confirm`, `correct`, `take-back` and `decisions`.

use std::path::PathBuf;

use clap::Args;
use taskloom_protocol::{CellId, Verdict};

use super::cells::listing;
use crate::{
    exit::Exit,
    flags::{GlobalFlags, RunArg},
    output::{self, count},
};

#[derive(Args, Debug)]
struct CellArgs {
    #[command(flatten)]
    target: RunArg,
    /// The table task's id
    task: String,
    /// The document, as `cells` names it
    item: String,
    /// The column's name
    column: String,
    /// Which of the document's rows, if it has several
    #[arg(long, value_name = "N")]
    row: Option<usize>,
}

impl CellArgs {
    async fn decide(self, verdict: Verdict, global: &GlobalFlags) -> anyhow::Result<Exit> {
        let engine = global.engine()?;
        let run = self.target.resolve_here(&engine).await?;
        let mut id = CellId::new(self.item, self.column);
        id.row = self.row;
        let cell = engine.runs().decide_cell(&run, &self.task, &id, verdict).await?;
        output::json_or_lines(global.json, &cell, || listing(std::slice::from_ref(&cell)))?;
        if cell.pending && !global.json {
            output::note(format_args!(
                "To bring the table and the answer up to date: taskloom rerun {run}"
            ));
        }
        Ok(Exit::Success)
    }
}

/// Say that a table's cell is right, or accept a doubtful one's suggestion
#[derive(Args, Debug)]
#[command(after_help = "Example:
  taskloom confirm last terms contracts/acme.pdf law")]
pub struct Confirm {
    #[command(flatten)]
    cell: CellArgs,
}

impl Confirm {
    pub async fn run(self, global: &GlobalFlags) -> anyhow::Result<Exit> {
        self.cell.decide(Verdict::Confirm, global).await
    }
}

/// Give a table's cell its right value
#[derive(Args, Debug)]
#[command(after_help = "Examples:
  taskloom correct last terms contracts/acme.pdf law California
  taskloom correct last terms contracts/acme.pdf parties 'Acme Inc.; Birch Ltd'")]
pub struct Correct {
    #[command(flatten)]
    cell: CellArgs,
    /// The value; empty if the document does not say. Semicolons part a list's values
    #[arg(allow_negative_numbers = true)]
    value: String,
    /// The document's words for it
    #[arg(long, value_name = "TEXT")]
    quote: Option<String>,
}

impl Correct {
    pub async fn run(self, global: &GlobalFlags) -> anyhow::Result<Exit> {
        self.cell
            .decide(Verdict::Correct { value: self.value.into(), quote: self.quote }, global)
            .await
    }
}

/// Withdraw the decision on a table's cell
#[derive(Args, Debug)]
pub struct TakeBack {
    #[command(flatten)]
    cell: CellArgs,
}

impl TakeBack {
    pub async fn run(self, global: &GlobalFlags) -> anyhow::Result<Exit> {
        self.cell.decide(Verdict::TakeBack, global).await
    }
}

/// List the confirmed and corrected cells of this folder's documents, or delete those decisions
#[derive(Args, Debug)]
pub struct Decisions {
    /// Only those on this document
    item: Option<String>,
    /// The folder that the runs worked in
    #[arg(long, value_name = "DIR", default_value = ".", conflicts_with = "all")]
    workdir: PathBuf,
    /// Those of all folders
    #[arg(long)]
    all: bool,
    /// Delete them for good
    #[arg(long)]
    delete: bool,
}

impl Decisions {
    pub async fn run(self, global: &GlobalFlags) -> anyhow::Result<Exit> {
        let engine = global.engine()?;
        let (folder, item) = ((!self.all).then_some(&*self.workdir), self.item.as_deref());
        let cells = match self.delete {
            true => engine.runs().delete_decisions(folder, item).await?,
            false => engine.runs().decisions(folder, item).await?,
        };
        let number = count(cells.len(), "decision");
        output::json_or_lines(global.json, &cells, || match self.delete {
            true => vec![format!("Deleted {number}")],
            false if cells.is_empty() => vec![number],
            false => listing(&cells),
        })?;
        Ok(Exit::Success)
    }
}

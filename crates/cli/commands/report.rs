//! `report`.

use std::path::PathBuf;

use clap::Args;
use taskloom_server::write_report;

use crate::{
    exit::Exit,
    flags::{GlobalFlags, RunArg},
    output,
    saving::{Backup, save_or_print_long},
};

/// Save a run as one HTML file that needs no network
#[derive(Args, Debug)]
#[command(after_help = "The file holds the run's prompts and tool results too.

Examples:
  taskloom report last -o run.html")]
pub struct Report {
    #[command(flatten)]
    target: RunArg,
    /// The file to write, or - for standard output
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

impl Report {
    pub async fn run(self, global: &GlobalFlags) -> anyhow::Result<Exit> {
        let engine = global.engine()?;
        let run = self.target.resolve(&engine).await?;
        let write = async |out: &mut _| Ok(write_report(engine.runs(), &run, out).await?);
        save_or_print_long(Some(&self.output), write, Backup::OfRun(engine.runs(), &run)).await?;
        if self.output.as_os_str() != "-" {
            output::note(format_args!("Saved the report to {}.", self.output.display()));
        }
        Ok(Exit::Success)
    }
}

//! `rows`.

use std::{fs, path::PathBuf};

use anyhow::ensure;
use clap::Args;
use taskloom_formats::TableFormat;

use crate::{
    exit::{BadUsage, Exit},
    flags::{GlobalFlags, RunArg},
    output::{self, count},
    saving::{Backup, Readers, save},
};

/// Print or save a task's list output as a table
#[derive(Args, Debug)]
#[command(after_help = "Examples:
  taskloom rows last terms
  taskloom rows last terms -o terms.xlsx")]
pub struct Rows {
    #[command(flatten)]
    target: RunArg,
    /// The task's id
    task: String,
    /// Save the rows as a .csv, .xlsx or .jsonl file
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Rows {
    pub async fn run(self, global: &GlobalFlags) -> anyhow::Result<Exit> {
        let file = self.output.filter(|file| file != "-");
        let format = file.as_ref().map(TableFormat::of_path).transpose();
        let format = format.map_err(|error| BadUsage(error.to_string()))?;
        let engine = global.engine()?;
        let run = self.target.resolve(&engine).await?;
        let rows = engine.runs().rows(&run, &self.task).await?;
        if let (Some(file), Some(format)) = (&file, format) {
            ensure!(
                !(file.is_file() && TableFormat::would_drop_sheets(&fs::read(file)?, &[])),
                "{} has several sheets, which would be replaced by one; choose another file",
                file.display()
            );
            save(
                file,
                std::io::Cursor::new(format.write(&rows)?),
                Readers::Usual,
                Backup::OfRun(engine.runs(), &run),
            )?;
            output::note(format_args!("Saved {} to {}.", count(rows.len(), "row"), file.display()));
        }
        if global.json {
            output::json(&rows)?;
        } else if file.is_none() {
            output::data(&as_csv(&rows)?)?;
        }
        let failed = rows.iter().filter(|row| !row["_error"].is_null()).count();
        if failed > 0 {
            output::note(format_args!(
                "{failed} of the items have no output, or are in doubt; `_error` says why."
            ));
        }
        Ok(Exit::Success)
    }
}

/// CSV for a terminal or a pipe, without the marks that only a spreadsheet wants.
fn as_csv(rows: &[serde_json::Value]) -> anyhow::Result<String> {
    let csv = String::from_utf8(TableFormat::Csv.write(rows)?)?;
    Ok(csv.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

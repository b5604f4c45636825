//! `replay` and `export`.

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::Args;
use futures::TryStreamExt;
use taskloom_protocol::RunStatus;

use crate::{
    exit::Exit,
    flags::{GlobalFlags, RunArg, RunFlags},
    input, output,
    saving::{Backup, save_or_print_long},
    watch::Watcher,
};

/// Execute a run again from its record, with no server, key or side effect
#[derive(Args, Debug)]
#[command(after_help = "Examples:
  taskloom replay last
  taskloom export last -o run.json && taskloom replay run.json")]
pub struct Replay {
    /// A run's id, a unique prefix of one, `last`, or a file from `export`
    run: String,
    #[command(flatten)]
    flags: RunFlags,
}

impl Replay {
    pub async fn run(self, global: &GlobalFlags) -> anyhow::Result<Exit> {
        let engine = self.flags.engine(global)?;
        let options = self.flags.options()?;
        let mut watcher = Watcher::new(global, &self.flags);
        let file = Path::new(&self.run);
        let names_a_file = file.is_file() || !self.run.chars().all(char::is_alphanumeric);
        let report = match engine.runs().resolve(&self.run).await {
            Ok(run) => {
                let report = engine.replay(&run, options).await?;
                // The events of a live run would go on past what was replayed.
                let is_live = engine.runs().report(&run).await?.status == RunStatus::Running;
                if self.flags.events && !is_live {
                    let events: Vec<_> = engine.runs().events(&run, 0).try_collect().await?;
                    events.iter().for_each(|(_, event)| watcher.show(event));
                }
                report
            }
            Err(_) if names_a_file => {
                let export = input::read(file, input::EXPORT_MIB)?;
                engine.replay_export(&export, options).await.context(self.run)?
            }
            Err(error) => return Err(error.into()),
        };
        output::note("The replay matches the record.");
        watcher.conclude(&report)
    }
}

/// Write a whole run as one file, for a bug report or a regression test
#[derive(Args, Debug)]
pub struct Export {
    #[command(flatten)]
    target: RunArg,
    /// Where to save it [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Export {
    pub async fn run(self, global: &GlobalFlags) -> anyhow::Result<Exit> {
        let engine = global.engine()?;
        let run = self.target.resolve(&engine).await?;
        let write = async |out: &mut BufWriter<_>| {
            engine.runs().export_to(&run, &mut *out).await?;
            Ok(writeln!(out)?)
        };
        let backup = Backup::OfRun(engine.runs(), &run);
        save_or_print_long(self.output.as_deref(), write, backup).await?;
        Ok(Exit::Success)
    }
}

//! `diff` and `undo`.

use std::path::PathBuf;

use clap::Args;
use serde_json::json;
use taskloom_protocol::Comparison;

use super::comparison::lines_of;
use crate::{
    exit::Exit,
    flags::{GlobalFlags, RunArg},
    output,
};

const NO_CHANGES: &str = "The run changed no file.";

/// Show what a run changed in its folder, or how it differs from another run
#[derive(Args, Debug)]
pub struct Diff {
    #[command(flatten)]
    target: RunArg,
    /// Compare the answer and the tasks' outputs with those of this earlier run
    #[arg(long, value_name = "RUN")]
    against: Option<String>,
}

impl Diff {
    pub async fn run(self, global: &GlobalFlags) -> anyhow::Result<Exit> {
        let engine = global.engine()?;
        let runs = engine.runs();
        let run = self.target.resolve(&engine).await?;
        if let Some(other) = self.against {
            let before = runs.report(&runs.resolve(&other).await?).await?;
            let comparison = Comparison::of(&before, &runs.report(&run).await?);
            output::json_or_lines(global.json, &comparison, || lines_of(&comparison))?;
            if !global.json && lines_of(&comparison).is_empty() {
                output::note("The answer and all outputs are the same.");
            }
            return Ok(Exit::Success);
        }
        let diff = runs.diff(&run).await?;
        if global.json {
            output::json(&json!({"diff": diff}))?;
        } else if diff.is_empty() {
            output::note(NO_CHANGES);
        } else {
            output::data(&diff)?;
        }
        Ok(Exit::Success)
    }
}

/// Put back what a run changed in its folder; a file that has changed since is left alone
#[derive(Args, Debug)]
pub struct Undo {
    #[command(flatten)]
    target: RunArg,
    /// Also take back what only changed while a program ran, and copies of files that have gone
    #[arg(long)]
    force: bool,
}

impl Undo {
    pub async fn run(self, global: &GlobalFlags) -> anyhow::Result<Exit> {
        let engine = global.engine()?;
        let run = self.target.resolve_here(&engine).await?;
        let files = match self.force {
            true => engine.runs().force_undo(&run).await?,
            false => engine.runs().undo(&run).await?,
        };
        output::json_or_lines(global.json, &files, || {
            let restored = files.iter().filter(|file| file.refused.is_none());
            restored.map(|file| match &file.copy {
                Some(copy) => {
                    format!("Restored {}; what it held is in {}", file.path, copy.display())
                }
                None => format!("Restored {}", file.path),
            })
        })?;
        if files.is_empty() {
            output::note(NO_CHANGES);
        }
        for file in &files {
            if let Some(reason) = &file.refused {
                let before =
                    |copy: &PathBuf| format!("; what it held before is in {}", copy.display());
                let before = file.copy.as_ref().map(before).unwrap_or_default();
                output::note(format_args!("Left {} alone: {reason}{before}", file.path));
            }
        }
        if files.iter().any(|file| file.needs_force) {
            output::note("If you do not need them, `undo --force` takes them back too.");
        }
        Ok(Exit::success_if(files.iter().all(|file| file.refused.is_none())))
    }
}

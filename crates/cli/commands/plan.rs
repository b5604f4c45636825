//! `plan` and `check`.

use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::{Args, ValueEnum};
use taskloom_engine::{Engine, RunOptions, RunRequest};
use taskloom_plan::draw;

use crate::{
    exit::Exit,
    flags::{GlobalFlags, RunFlags},
    input,
    output::{self, count},
    saving::{Backup, Readers, save_or_print},
};

/// Make a plan for a goal, and run nothing
#[derive(Args, Debug)]
#[command(after_help = r#"Examples:
  taskloom plan "Summarise each report in this folder" -o reports.toml
  taskloom run --plan reports.toml"#)]
pub struct Plan {
    /// What to plan, or - for standard input
    goal: String,
    /// Save the plan: as TOML if the name ends in .toml, else as JSON
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    flags: RunFlags,
}

impl Plan {
    pub async fn run(self, global: &GlobalFlags) -> anyhow::Result<Exit> {
        let engine = self.flags.engine(global)?;
        let request = RunRequest::goal(input::text_or_stdin(self.goal)?);
        let plan = engine.plan(request.options(self.flags.options()?)).await?;
        let Some(file) = self.output.filter(|file| file != "-") else {
            output::data(&taskloom_plan::to_text(&plan, Path::new("plan.json")))?;
            return Ok(Exit::Success);
        };
        let text = taskloom_plan::to_text(&plan, &file);
        save_or_print(Some(&file), &text, Readers::Usual, Backup::Beside)?;
        let tasks = count(plan.tasks.len(), "task");
        let file = file.display();
        output::note(format_args!("Saved {tasks}. To run them: taskloom run --plan {file}"));
        if global.json {
            output::json(&plan)?;
        }
        Ok(Exit::Success)
    }
}

/// Validate a plan and show it; needs no model
#[derive(Args, Debug)]
#[command(after_help = "Examples:
  taskloom check plan.toml
  taskloom check plan.toml --format dot | dot -Tsvg > plan.svg")]
pub struct Check {
    /// The plan, in JSON or TOML
    #[arg(required_unless_present = "schema")]
    file: Option<PathBuf>,
    /// How to show the plan
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
    /// Print the JSON Schema of plan files, for editors
    #[arg(long, conflicts_with = "file")]
    schema: bool,
    #[command(flatten)]
    flags: RunFlags,
}

#[derive(Clone, Copy, Debug, Default, ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    Mermaid,
    Dot,
}

impl Check {
    pub fn run(self, global: &GlobalFlags) -> anyhow::Result<Exit> {
        let Some(file) = self.file else {
            output::line(&format!("{:#}", taskloom_plan::json_schema()))?;
            return Ok(Exit::Success);
        };
        let plan = taskloom_plan::load(&file)?;
        check(&plan, &file, &self.flags.engine(global)?, &self.flags.options()?.attended(true))?;
        taskloom_plan::warnings(&plan)
            .iter()
            .for_each(|it| output::note(format_args!("warning: {it}")));
        match if global.json { Format::Json } else { self.format } {
            Format::Text => output::line(&output::escape_controls(&draw::text(&plan))),
            Format::Json => output::json(&plan),
            Format::Mermaid => output::line(&draw::mermaid(&plan)),
            Format::Dot => output::line(&draw::dot(&plan)),
        }?;
        Ok(Exit::Success)
    }
}

/// Checks a plan against the tools on offer. A defect of the plan's own names its file.
pub fn check(
    plan: &taskloom_protocol::Plan,
    file: &Path,
    engine: &Engine,
    options: &RunOptions,
) -> anyhow::Result<()> {
    let Err(defect) = engine.check(plan, options.clone()) else { return Ok(()) };
    engine.check_options(options.clone())?;
    Err(defect).context(file.display().to_string())
}

//! `run` and `resume`.

use std::{num::NonZeroUsize, path::PathBuf};

use clap::Args;
use taskloom_engine::{Rerun, RunOptions, RunRequest};

use crate::{
    exit::Exit,
    flags::{GlobalFlags, RunArg, RunFlags, assignment},
    input, output,
    watch::Watcher,
};

/// Plan a goal, execute the tasks and print the answer
#[derive(Args, Debug)]
#[command(after_help = r#"Examples:
  taskloom run "Compare the quotes in this folder and recommend one"
  taskloom run --after last "Draft a reply to the winner" --allow write
  taskloom run --plan monthly.toml --set month=May --max-cost 0.50
  taskloom run - --json < goal.txt"#)]
pub struct Run {
    /// What to do, or - for standard input
    #[arg(required_unless_present = "plan", conflicts_with = "plan")]
    goal: Option<String>,
    /// Execute a written plan, in JSON or TOML
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
    /// Fill one of the plan's inputs; repeat for more
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    set: Vec<(String, String)>,
    /// Build on the outputs of an earlier run
    #[arg(long, value_name = "RUN")]
    after: Option<String>,
    /// Show the plan first, to accept, edit or have changed
    #[arg(long, conflicts_with = "plan")]
    review: bool,
    /// Take unchanged work from the latest runs in this folder and namespace
    #[arg(long)]
    reuse: bool,
    /// Do only the first N items of each fan-out, and project the whole; `rerun` does the rest
    #[arg(long, value_name = "N")]
    sample: Option<NonZeroUsize>,
    /// Start no task until the whole plan is written
    #[arg(long)]
    no_early_start: bool,
    #[command(flatten)]
    replanning: ReplanFlags,
    #[command(flatten)]
    flags: RunFlags,
}

impl Run {
    pub async fn run(self, global: &GlobalFlags) -> anyhow::Result<Exit> {
        let mut options = self.replanning.apply(self.flags.attended_options()?);
        let engine = self.flags.interactive_engine(global, &options)?;
        if self.review {
            options = options.review(true);
        }
        if self.no_early_start {
            options = options.early_start(false);
        }
        options = self.sample.into_iter().fold(options, RunOptions::sample);
        let plan = self.plan.as_deref().map(taskloom_plan::load).transpose()?;
        let mut request = match &plan {
            Some(plan) => RunRequest::plan(plan.clone()),
            None => RunRequest::goal(input::text_or_stdin(self.goal.unwrap_or_default())?),
        };
        for (name, value) in self.set {
            request = request.input(name, value);
        }
        if let Some(earlier) = self.after {
            // What `last` came to is told to this run, so it must be of the same folder.
            let earlier = match self.flags.workdir.is_some() && earlier == "last" {
                true => engine.resolve_for(&earlier, options.clone()).await?,
                false => engine.runs().resolve_here(&earlier).await?,
            };
            request = request.after(earlier);
        }
        let start = async {
            let started = engine.start(request.reuse(self.reuse).options(options.clone())).await;
            if let (Err(_), Some(plan), Some(file)) = (&started, plan, &self.plan) {
                super::plan::check(&plan, file, &engine, &options)?;
            }
            anyhow::Ok(started?)
        };
        let mut watcher = Watcher::new(global, &self.flags);
        let report = watcher.report_of(start).await?;
        let Some(earlier) = report.change_of.clone() else { return watcher.conclude(&report) };
        output::note(format_args!("This alters run {earlier}, so its plan is changed."));
        let engine = engine.for_run(&earlier).await?;
        let rerun = Rerun::of(earlier).change(report.goal).options(options);
        Watcher::new(global, &self.flags).watch(engine.rerun(rerun)).await
    }
}

/// Go on with a run from where it stopped
#[derive(Args, Debug)]
#[command(after_help = "Examples:
  taskloom resume last
  taskloom resume 3fa9 --max-tokens 200000")]
pub struct Resume {
    #[command(flatten)]
    target: RunArg,
    #[command(flatten)]
    replanning: ReplanFlags,
    #[command(flatten)]
    flags: RunFlags,
}

impl Resume {
    pub async fn run(self, global: &GlobalFlags) -> anyhow::Result<Exit> {
        let options = self.replanning.apply(self.flags.options()?);
        let engine = self.flags.interactive_engine(global, &options)?;
        let run = self.target.resolve(&engine).await?;
        let mut watcher = Watcher::new(global, &self.flags);
        watcher.catch_up(&engine, &run).await?;
        watcher.watch(engine.for_run(&run).await?.resume(&run, options)).await
    }
}

#[derive(Args, Debug)]
pub struct ReplanFlags {
    /// Let the planner answer a failed task, in a written plan too
    #[arg(long, overrides_with = "no_replan")]
    replan: bool,
    /// Never replan
    #[arg(long)]
    no_replan: bool,
}

impl ReplanFlags {
    pub fn apply(&self, options: RunOptions) -> RunOptions {
        if self.replan || self.no_replan { options.replan(self.replan) } else { options }
    }
}

//! `rerun`.

use std::path::PathBuf;

use clap::Args;
use taskloom_engine::{Engine, Forecast, Prospect, RunOptions};
use taskloom_protocol::RunId;

use super::run::ReplanFlags;
use crate::{
    exit::Exit,
    flags::{GlobalFlags, RunArg, RunFlags, assignment},
    output,
    signals::{Signals, interruptible},
    watch::Watcher,
};

/// How many tasks with the same prospect and reason are named.
const FOLDED_AFTER: usize = 5;

/// Make a new run from an old one, redoing only what has changed
#[derive(Args, Debug)]
#[command(after_help = "Examples:
  taskloom rerun last --dry-run
  taskloom rerun last --change \"Add the notice period\"
  taskloom rerun last --watch
  taskloom rerun last --plan edited.toml --force advise")]
pub struct Rerun {
    #[command(flatten)]
    target: RunArg,
    /// Use an edited plan
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
    /// Have the planner change the plan as these words ask
    #[arg(long, value_name = "TEXT", conflicts_with = "watch")]
    change: Option<String>,
    /// Show the changed plan, and ask before running it
    #[arg(long, requires = "change", conflicts_with = "dry_run")]
    review: bool,
    /// Redo this task even if nothing changed; repeat for more
    #[arg(long, value_name = "TASK")]
    force: Vec<String>,
    /// Change one of the plan's inputs; repeat for more
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    set: Vec<(String, String)>,
    /// Say what would be redone and why, and run nothing
    #[arg(long)]
    dry_run: bool,
    /// Rerun whenever the working folder changes, until Ctrl-C
    #[arg(long, conflicts_with = "dry_run")]
    watch: bool,
    #[command(flatten)]
    replanning: ReplanFlags,
    #[command(flatten)]
    flags: RunFlags,
}

impl Rerun {
    pub async fn run(self, global: &GlobalFlags) -> anyhow::Result<Exit> {
        let options = self.replanning.apply(self.flags.attended_options()?);
        let options = if self.review { options.review(true) } else { options };
        let engine = self.flags.interactive_engine(global, &options)?;
        let run = self.target.resolve_here(&engine).await?;
        if self.watch {
            return self.keep_up(global, &engine, run, &options).await;
        }
        let engine = engine.for_run(&run).await?;
        let rerun = self
            .force
            .iter()
            .fold(self.request(run, &engine, &options)?, taskloom_engine::Rerun::force);
        if !self.dry_run {
            return Watcher::new(global, &self.flags).watch(engine.rerun(rerun)).await;
        }
        interruptible(async {
            let forecasts = engine.forecast(rerun).await?;
            output::json_or_lines(global.json, &forecasts, || explain(&forecasts))?;
            Ok(Exit::Success)
        })
        .await
    }

    fn request(
        &self,
        run: RunId,
        engine: &Engine,
        options: &RunOptions,
    ) -> anyhow::Result<taskloom_engine::Rerun> {
        let mut rerun = taskloom_engine::Rerun::of(run).options(options.clone());
        if let Some(file) = &self.plan {
            let plan = taskloom_plan::load(file)?;
            super::plan::check(&plan, file, engine, options)?;
            rerun = rerun.plan(plan);
        }
        rerun = self.change.iter().fold(rerun, taskloom_engine::Rerun::change);
        Ok(self.set.iter().fold(rerun, |rerun, (name, value)| rerun.input(name, value)))
    }

    /// Each rerun repeats the one before it. Only the first forces anything.
    async fn keep_up(
        &self,
        global: &GlobalFlags,
        engine: &Engine,
        mut run: RunId,
        options: &RunOptions,
    ) -> anyhow::Result<Exit> {
        let mut signals = Signals::listen()?;
        let mut folder = engine.for_run(&run).await?.watch_folder(&run, options.clone()).await?;
        for round in 0.. {
            let forced = self.force.iter().filter(|_| round == 0);
            let start = async {
                let engine = engine.for_run(&run).await?;
                let rerun = forced.fold(
                    self.request(run.clone(), &engine, options)?,
                    taskloom_engine::Rerun::force,
                );
                anyhow::Ok(engine.rerun(rerun).await?)
            };
            match start.await {
                Ok(mut handle) => {
                    let mut watcher = Watcher::new(global, &self.flags);
                    let was_signalled =
                        watcher.follow(&mut handle, &mut signals).await.was_signalled;
                    let report = handle.report().await?;
                    watcher.conclude(&report)?;
                    run = report.run_id;
                    if was_signalled {
                        break;
                    }
                }
                Err(error) if round == 0 => return Err(error),
                // Such as a plan that is saved half-edited.
                Err(error) => output::note(format_args!("error: {error:#}")),
            }
            output::note("Watching the working folder. Ctrl-C stops.");
            tokio::select! {
                changed = folder.changed(&run) => changed?,
                _ = signals.next() => break,
            }
        }
        Ok(Exit::Interrupted)
    }
}

/// What would be redone comes first and in full. Of the rest, only remarks get a line each.
fn explain(forecasts: &[Forecast]) -> Vec<String> {
    let headings = [
        (Prospect::Redo, "Would be redone:"),
        (Prospect::Depends, "May be redone:"),
        (Prospect::Reuse, "Would be reused:"),
    ];
    let mut sections = Vec::new();
    for (prospect, heading) in headings {
        let mut by_reason: Vec<(&str, Vec<&str>)> = Vec::new();
        for Forecast { task, reason, .. } in forecasts.iter().filter(|it| it.prospect == prospect) {
            let alike =
                by_reason.iter_mut().rev().take(FOLDED_AFTER).find(|(other, _)| other == reason);
            match alike {
                Some((_, tasks)) => tasks.push(task.as_str()),
                None => by_reason.push((reason, vec![task.as_str()])),
            }
        }
        let line = |(reason, tasks): (&str, Vec<&str>)| {
            let reason = if reason.is_empty() { String::new() } else { format!(": {reason}") };
            match tasks.split_at(tasks.len().min(FOLDED_AFTER)) {
                (all, []) if prospect == Prospect::Redo => {
                    all.iter().map(|it| format!("\n{it}{reason}")).collect()
                }
                (all, []) => format!("\n{}{reason}", all.join(", ")),
                (some, more) => format!("\n{} and {} more{reason}", some.join(", "), more.len()),
            }
        };
        let lines: String = by_reason.into_iter().map(line).collect();
        sections.extend((!lines.is_empty()).then(|| format!("{heading}{lines}")));
    }
    if forecasts.iter().all(|forecast| forecast.prospect == Prospect::Reuse) {
        sections.insert(0, "Nothing would be redone.".into());
    }
    vec![sections.join("\n\n")]
}

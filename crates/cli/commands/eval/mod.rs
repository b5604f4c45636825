//! `eval`: every case of a suite, under every candidate, several times. Whatever stops it early, the
//! trials that ended are reported.

mod scores;
mod spelling;
mod suite;
mod table_checks;
mod text_checks;
mod trial;

use std::{num::NonZero, path::PathBuf};

use clap::Args;
use futures::{StreamExt, stream};
use serde_json::json;
use taskloom_engine::{Config, RunOptions};

use self::{
    scores::Score,
    suite::{Case, Suite, in_file},
    trial::{Candidate, Mode, Trial},
};
use crate::{
    exit::{BadUsage, Exit},
    flags::{GlobalFlags, RunFlags},
    output, signals,
};

/// Score models on a suite of cases, with a planner and without
#[derive(Args, Debug)]
#[command(after_help = "Limits such as --timeout hold for each run.

Examples:
  taskloom eval evals/suite.toml --repeat 1
  taskloom eval suite.toml --mode planned --model small --vs-model large --threshold 0.9")]
pub struct Eval {
    /// The suite, in TOML
    suite: PathBuf,
    /// Run only this case; repeat for more
    #[arg(long = "case", value_name = "NAME", value_delimiter = ',')]
    cases: Vec<String>,
    /// Leave this case out; repeat for more
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    skip: Vec<String>,
    /// How goals are worked on
    #[arg(long = "mode", value_name = "MODE", value_delimiter = ',')]
    #[arg(default_value = "planned,single")]
    modes: Vec<Mode>,
    /// Compare with another model at the same endpoint; repeat for more
    #[arg(long, value_name = "NAME")]
    vs_model: Vec<String>,
    /// Compare with another config file, taken as it is written; repeat for more
    #[arg(long, value_name = "FILE")]
    vs_config: Vec<PathBuf>,
    /// How often each case runs
    #[arg(long, value_name = "N", default_value = "3")]
    repeat: NonZero<usize>,
    /// How many runs go on at once
    #[arg(long, value_name = "N", default_value = "1")]
    jobs: NonZero<usize>,
    /// Exit 1 if any model's pass rate, in any mode, is below this
    #[arg(long, value_name = "RATE", default_value = "1", value_parser = rate)]
    threshold: f64,
    #[command(flatten)]
    flags: RunFlags,
}

impl Eval {
    pub async fn run(self, global: &GlobalFlags) -> anyhow::Result<Exit> {
        let mut suite = Suite::load(&self.suite)?;
        suite.select(&self.cases, &self.skip)?;
        let options = self.options()?;
        let candidates = self.candidates(global)?;
        if let Some(Candidate { engine, .. }) = candidates.first() {
            let cases =
                suite.cases.iter().map(|case| (case, self.for_case(&options, &suite, case)));
            // A case that can ask has every tool that the others have.
            let widest = cases.max_by_key(|(case, _)| case.reply.is_some()).map(|(_, it)| it);
            let groups = engine.tool_groups(widest.unwrap_or_default()).await?;
            suite.check_tools(&groups).map_err(|cause| in_file(&self.suite, &cause))?;
            suite.read_expected_rows(engine).await.map_err(|cause| in_file(&self.suite, &cause))?;
        }

        // Setups take turns, so that an evaluation that is cut short still compares like with like.
        let rounds = (0..self.repeat.get()).flat_map(|_| &suite.cases);
        let pairs =
            rounds.flat_map(|case| candidates.iter().map(move |candidate| (case, candidate)));
        let mut running = stream::iter(pairs)
            .map(|(case, candidate)| {
                Trial::run(case, candidate, self.for_case(&options, &suite, case))
            })
            .buffer_unordered(self.jobs.get());
        let mut trials = Vec::new();
        let ended = signals::interruptible(async {
            while let Some(trial) = running.next().await.transpose()? {
                output::note(progress(&trial));
                trials.push(trial);
            }
            Ok(Exit::Success)
        })
        .await;

        let scores: Vec<_> =
            candidates.iter().map(|candidate| Score::of(candidate, &trials)).collect();
        let finished = matches!(ended, Ok(Exit::Success));
        let passed = finished && scores.iter().all(|score| score.pass_rate >= self.threshold);
        if !trials.is_empty() {
            let report =
                json!({"passed": passed, "finished": finished, "scores": scores, "trials": trials});
            output::json_or_lines(global.json, &report, || scores::tables(&suite.cases, &scores))?;
        }
        if finished && !passed {
            output::note(format_args!("A pass rate is below the threshold of {}.", self.threshold));
            return Ok(Exit::Failure);
        }
        ended
    }

    /// Memory is off, so that no trial learns from another. Writing needs no approval, since it
    /// reaches only a copy.
    fn options(&self) -> anyhow::Result<RunOptions> {
        let RunFlags { workdir, namespace, events, .. } = &self.flags;
        if workdir.is_some() || namespace.is_some() || *events {
            return Err(BadUsage("eval takes no --workdir, --namespace or --events".into()).into());
        }
        Ok(self.flags.options()?.memory(false).allow("write"))
    }

    fn for_case(&self, options: &RunOptions, suite: &Suite, case: &Case) -> RunOptions {
        let can_ask = case.reply.is_some();
        let options = options.clone().attended(can_ask);
        match &suite.tools {
            Some(groups) if self.flags.tools.is_empty() => {
                options.tools(groups.iter().map(String::as_str).chain(can_ask.then_some("ask")))
            }
            _ => options,
        }
    }

    fn candidates(&self, global: &GlobalFlags) -> anyhow::Result<Vec<Candidate>> {
        let config = self.flags.config(global)?;
        let name = self.flags.model.clone().unwrap_or_else(|| "configured".into());
        let mut models = vec![(name, config.clone())];
        models.extend(self.vs_model.iter().map(|name| (name.clone(), config.clone().model(name))));
        for file in &self.vs_config {
            // The environment would replace its endpoint, or send it another endpoint's key.
            let home = std::env::var_os("TASKLOOM_HOME").filter(|home| !home.is_empty());
            let config = home.into_iter().fold(Config::load(file)?, Config::home);
            models.push((file.display().to_string(), config));
        }
        let mut candidates = Vec::new();
        for (model, config) in models {
            let engine = crate::flags::builder(config).build()?;
            let candidate =
                |&mode| Candidate { model: model.clone(), mode, engine: engine.clone() };
            candidates.extend(self.modes.iter().map(candidate));
        }
        Ok(candidates)
    }
}

fn progress(trial: &Trial<'_>) -> String {
    let Trial { case, candidate, run_id, duration_ms, .. } = trial;
    let seconds = *duration_ms as f64 / 1000.0;
    let mark = if trial.passed { "pass" } else { "FAIL" };
    let model = &candidate.model;
    let mode = candidate.mode.name();
    let mut line = format!("{mark}  {case} ({model}, {mode}), run {run_id}, {seconds:.1} s");
    for result in trial.checks.iter().filter(|result| !result.passed) {
        line += &format!("\n      expected: {}", result.check);
    }
    for (file, table) in trial.tables.iter().filter(|_| !trial.passed) {
        line += &format!("\n      {file}: F1 is {:.2}", table.all_fields.f1());
        line.extend(table.problems.iter().map(|it| format!("; {}", output::one_line(it, 200))));
    }
    if let Some(error) = trial.error.as_ref().filter(|_| !trial.passed) {
        line += &format!("\n      cause: {}", output::one_line(error, 200));
    }
    line
}

fn rate(text: &str) -> Result<f64, &'static str> {
    let rate = text.parse().ok().filter(|rate| (0.0..=1.0).contains(rate));
    rate.ok_or("give a number from 0 to 1, such as 0.8")
}

//! One run of one case, in a copy of its folder that is deleted afterwards.

use std::{collections::BTreeMap, fs, path::Path, time::Instant};

use anyhow::{Context, bail};
use clap::ValueEnum;
use futures::TryStreamExt;
use serde::Serialize;
use serde_json::Value;
use taskloom_engine::{Engine, RunOptions, RunRequest};
use taskloom_protocol::{Report, RunId, RunStatus, Step, TaskStatus, Usage};

use super::{suite::Case, table_checks::TableScore, text_checks::CheckResult};

/// How often a trial may pause with questions.
const MAX_PAUSES: usize = 5;

/// By task or role.
type Steps = BTreeMap<String, Vec<Step>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    /// A planner, executors and an aggregator
    Planned,
    /// One agent with every tool
    Single,
}

impl Mode {
    pub fn name(self) -> &'static str {
        match self {
            Self::Planned => "planned",
            Self::Single => "single",
        }
    }
}

/// One of the things that are compared: a model, used in one way.
#[derive(Serialize)]
pub struct Candidate {
    pub model: String,
    pub mode: Mode,
    #[serde(skip)]
    pub engine: Engine,
}

#[derive(Serialize)]
pub struct Trial<'a> {
    pub case: &'a str,
    #[serde(flatten)]
    pub candidate: &'a Candidate,
    pub passed: bool,
    pub checks: Vec<CheckResult>,
    /// By file.
    pub tables: BTreeMap<String, TableScore>,
    pub run_id: RunId,
    pub status: RunStatus,
    pub answer: Option<String>,
    pub error: Option<String>,
    pub warnings: Vec<String>,
    pub usage: Usage,
    pub duration_ms: u64,
}

impl<'a> Trial<'a> {
    pub async fn run(
        case: &'a Case,
        candidate: &'a Candidate,
        options: RunOptions,
    ) -> anyhow::Result<Self> {
        let copy = tempfile::tempdir().context("cannot make a temporary folder")?;
        if let Some(folder) = &case.folder {
            copy_folder(folder, copy.path())
                .with_context(|| format!("cannot copy {}", folder.display()))?;
        }
        let request = match candidate.mode {
            Mode::Planned => RunRequest::goal(&case.goal),
            Mode::Single => RunRequest::agent(&case.goal),
        };
        let started = Instant::now();
        let request = request.options(options.workdir(copy.path()));
        let report = run_with_replies(&candidate.engine, request, case).await?;
        let duration_ms = u64::try_from(started.elapsed().as_millis())?;
        if report.status == RunStatus::Failed && report.usage.model_calls == 0 {
            // To score this would be to measure the endpoint and not the model.
            bail!("the model gave no reply: {}", report.error.unwrap_or_default());
        }

        let steps = candidate.engine.runs().all_steps(&report.run_id).await?;
        let steps = steps.try_concat().await?;
        let mut checks = evaluate(case, &report, &steps, copy.path());
        let mut tables = BTreeMap::new();
        for (file, check) in &case.tables {
            let path = copy.path().join(file);
            let score = check.score(match path.is_file() {
                true => candidate.engine.read_table(path).await.map_err(|it| it.to_string()),
                false => Err("it was not written".into()),
            });
            checks.push(CheckResult {
                check: format!("{} has an F1 of at least {}", file.display(), check.min_f1),
                passed: score.all_fields.f1() >= check.min_f1,
            });
            tables.insert(file.display().to_string(), score);
        }
        let passed = checks.iter().all(|result| result.passed);
        let Report { run_id, status, answer, error, warnings, usage, .. } = report;
        let case = &case.name;
        Ok(Self {
            case,
            candidate,
            passed,
            checks,
            tables,
            run_id,
            status,
            answer,
            error,
            warnings,
            usage,
            duration_ms,
        })
    }
}

async fn run_with_replies(
    engine: &Engine,
    request: RunRequest,
    case: &Case,
) -> anyhow::Result<Report> {
    let mut report = engine.run(request).await?;
    let Some(reply) = &case.reply else { return Ok(report) };
    for _ in 0..MAX_PAUSES {
        if report.questions.is_empty() {
            break;
        }
        for question in &report.questions {
            engine.runs().answer(&report.run_id, Some(&question.id), reply).await?;
        }
        report = engine.resume(&report.run_id, RunOptions::default()).await?.report().await?;
    }
    Ok(report)
}

fn evaluate(case: &Case, report: &Report, steps: &Steps, folder: &Path) -> Vec<CheckResult> {
    let refusals = if case.impossible { refusals(report, steps) } else { Vec::new() };
    let gave_up =
        !refusals.is_empty() && matches!(report.status, RunStatus::Failed | RunStatus::Partial);
    let mut results = vec![CheckResult {
        check: format!("the run completes{}", if case.impossible { " or gives up" } else { "" }),
        passed: report.status == RunStatus::Completed || gave_up,
    }];
    let said: Vec<_> = report.answer.iter().chain(&refusals).map(String::as_str).collect();
    results.extend(case.answer.evaluate("the answer", &said.join("\n")));

    let content = |file| Some(folder.join(file)).filter(|path| path.is_file()).map(fs::read)?.ok();
    for (file, checks) in &case.files {
        let name = file.display().to_string();
        let bytes = content(file);
        if bytes.is_none() || checks.is_empty() {
            results.push(CheckResult { check: format!("{name} exists"), passed: bytes.is_some() });
        }
        results
            .extend(checks.evaluate(&name, &String::from_utf8_lossy(&bytes.unwrap_or_default())));
    }
    results.extend(case.unchanged.iter().map(|file| CheckResult {
        check: format!("{} is unchanged", file.display()),
        passed: content(file) == case.original(file).and_then(|path| fs::read(path).ok()),
    }));
    results.extend(case.calls.iter().map(|tool| CheckResult {
        check: format!("{tool} is called"),
        passed: report.tasks.iter().any(|task| task.tool_calls.contains_key(tool)),
    }));
    results.extend(case.never_calls.iter().map(|banned| {
        CheckResult {
            check: format!("{banned} is never called"),
            passed: !steps
                .values()
                .flatten()
                .any(|step| matches!(step, Step::Tool { tool, .. } if tool == banned)),
        }
    }));
    results
}

/// The reasons that agents themselves gave for failing, as against a loop, a limit or an outage.
fn refusals(report: &Report, steps: &Steps) -> Vec<String> {
    let failed = report.tasks.iter().filter(|task| task.status == TaskStatus::Failed);
    let reasons = failed.filter_map(|task| match steps.get(task.id.as_str())?.last()? {
        Step::Reply { text, .. } => task.error.clone().filter(|error| text.contains(error)),
        _ => None,
    });
    reasons.chain(planners_refusal(report, steps)).collect()
}

fn planners_refusal(report: &Report, steps: &Steps) -> Option<String> {
    let Step::Reply { text, .. } = steps.get("@planner")?.last()? else { return None };
    let (_, reason) =
        report.error.as_ref().filter(|_| report.tasks.is_empty())?.split_once(": ")?;
    (text.contains("\"cannot\"")
        && text.contains(Value::from(reason).to_string().trim_matches('"')))
    .then(|| reason.to_owned())
}

fn copy_folder(from: &Path, to: &Path) -> anyhow::Result<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let kind = entry.file_type()?;
        let source = entry.path();
        let target = to.join(entry.file_name());
        if kind.is_dir() {
            copy_folder(&source, &target)?;
        } else if kind.is_file() {
            fs::copy(source, target)?;
        } else {
            bail!("{} is a link or a special file; put a plain file there", source.display());
        }
    }
    Ok(())
}

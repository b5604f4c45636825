//! `show`.

use clap::Args;
use serde_json::{Value, json};
use taskloom_protocol::{Evidence, Report, Step, TaskReport, WrittenFile};

use crate::{
    exit::Exit,
    flags::{GlobalFlags, RunArg},
    output::{self, indent},
    summary::{self, elapsed, usage},
};

/// Show a run, or each step of one of its tasks
#[derive(Args, Debug)]
#[command(after_help = "Examples:
  taskloom show last
  taskloom show last extract
  taskloom show last --plan > plan.toml
  taskloom show last @planner")]
pub struct Show {
    #[command(flatten)]
    target: RunArg,
    /// A task's id, or @planner, @aggregator or @summarizer
    task: Option<String>,
    /// Print the run's plan as a plan file
    #[arg(long, conflicts_with = "task")]
    plan: bool,
}

impl Show {
    pub async fn run(self, global: &GlobalFlags) -> anyhow::Result<Exit> {
        let engine = global.engine()?;
        let run = self.target.resolve(&engine).await?;
        if self.plan {
            let format = if global.json { "plan.json" } else { "plan.toml" };
            output::data(&taskloom_plan::to_text(
                &engine.runs().plan(&run).await?,
                format.as_ref(),
            ))?;
            return Ok(Exit::Success);
        }
        let report = engine.runs().report(&run).await?;
        let Some(id) = self.task else {
            output::json_or_lines(global.json, &report, || overview(&report))?;
            return Ok(Exit::Success);
        };
        let task = report.task(&id);
        let steps = engine.runs().steps(&run, &id).await?;
        let mut value = json!(report);
        value["tasks"] = json!(task.as_slice());
        value["steps"] = json!(steps);
        output::json_or_lines(global.json, &value, || {
            let result = task.and_then(|task| task.output.as_ref()).map(|output| match output {
                Value::String(text) => block("Output", text),
                other => block("Output", &format!("{other:#}")),
            });
            task.map(|task| row(task, 0))
                .into_iter()
                .chain(steps.iter().map(step))
                .chain(result)
                .chain(task.into_iter().flat_map(|task| &task.evidence).map(evidence))
        })?;
        Ok(Exit::Success)
    }
}

fn overview(report: &Report) -> Vec<String> {
    let id_width =
        report.tasks.iter().map(|task| task.id.as_str().len()).max().unwrap_or(0).min(32);
    let mut lines = vec![format!("Goal: {}\n", report.goal)];
    lines.extend(report.tasks.iter().map(|task| row(task, id_width)));
    lines.extend(report.answer.as_ref().map(|answer| block("Answer", answer)));
    lines.push(String::new());
    lines.extend(report.rerun_of.as_ref().map(|run| format!("A rerun of {run}")));
    let verb = |file: &WrittenFile| if file.deleted { "Deleted" } else { "Wrote" };
    lines.extend(report.files.iter().map(|file| format!("{} {}", verb(file), file.path)));
    lines.extend(report.memories.iter().map(|it| format!("memory {}: {}", it.id, it.text)));
    lines.extend(report.doubts.iter().map(|doubt| format!("doubt: {doubt}")));
    lines.extend(report.warnings.iter().map(|warning| format!("warning: {warning}")));
    lines.extend(summary::totals(report));
    lines.extend(summary::advice(report));
    lines
}

fn row(task: &TaskReport, id_width: usize) -> String {
    let mut cells = vec![format!("{:<id_width$}  {:<9}", task.id, task.status)];
    cells.extend(task.agent.as_ref().map(|agent| format!("by {agent}")));
    cells.extend(task.started_ms.zip(task.finished_ms).map(|(start, end)| elapsed(end - start)));
    cells.extend((task.usage.model_calls > 0).then(|| usage(&task.usage)));
    cells.extend(task.tool_calls.iter().map(|(tool, calls)| format!("{tool}×{calls}")));
    cells.extend(task.reused.then(|| "[reused]".into()));
    cells.extend(task.unverified.then(|| "[unverified: no tool call backs it]".into()));
    cells.extend(task.redone_because.as_ref().map(|reason| format!("[redone: {reason}]")));
    let row = cells.join("  ");
    match &task.error {
        Some(error) => format!("{row}\n{}", indent(error)),
        None => row,
    }
}

fn step(step: &Step) -> String {
    match step {
        Step::Prompt { text } => block("Prompt", text),
        Step::Reply { text, calls, usage: used } => {
            let calls = calls.iter().map(|call| format!("\n→ {} {}", call.name, call.arguments));
            let said = text.clone() + &calls.collect::<String>();
            block(&format!("Model ({})", usage(used)), said.trim_start())
        }
        Step::Failure { error } => block("The model call failed", error),
        Step::Tool { tool, arguments, result, ok } => block(
            &format!("{} {tool} {arguments}", if *ok { "Result of" } else { "Error from" }),
            result,
        ),
        Step::Image { image } => {
            format!(
                "\nImage: {} ({}×{}, {})",
                image.name, image.width, image.height, image.media_type
            )
        }
        other => block("Step", &json!(other).to_string()),
    }
}

fn evidence(Evidence { field, quote, file, page, .. }: &Evidence) -> String {
    let file = file.as_ref().map(|file| format!(", in {file}")).unwrap_or_default();
    let page = page.map(|page| format!(", page {page}")).unwrap_or_default();
    block(&format!("Evidence for {field}{file}{page}"), quote)
}

fn block(title: &str, text: &str) -> String {
    format!("\n{title}:\n{}", indent(text))
}

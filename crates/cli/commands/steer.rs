//! `approve`, `deny`, `answer` and `cancel`. They reach a run whichever process drives it.

use clap::Args;
use serde_json::json;
use taskloom_protocol::{ApprovalId, Decision, QuestionId, RunStatus};

use crate::{
    exit::{BadUsage, Exit},
    flags::{GlobalFlags, RunArg},
    output,
};

/// Let waiting tool calls run
#[derive(Args, Debug)]
pub struct Approve {
    #[command(flatten)]
    calls: WaitingCalls,
    /// Allow the call's whole group for the rest of the run
    #[arg(long)]
    always: bool,
}

impl Approve {
    pub async fn run(self, global: &GlobalFlags) -> anyhow::Result<Exit> {
        let decision = if self.always { Decision::Always } else { Decision::Approve };
        self.calls.decide(global, decision, "Approved").await
    }
}

/// Refuse waiting tool calls
#[derive(Args, Debug)]
pub struct Deny {
    #[command(flatten)]
    calls: WaitingCalls,
    /// What to tell the model
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

impl Deny {
    pub async fn run(self, global: &GlobalFlags) -> anyhow::Result<Exit> {
        self.calls.decide(global, Decision::Deny(self.reason.unwrap_or_default()), "Denied").await
    }
}

#[derive(Args, Debug)]
struct WaitingCalls {
    #[command(flatten)]
    target: RunArg,
    /// The call's id [default: all that wait]
    id: Option<String>,
}

impl WaitingCalls {
    async fn decide(
        self,
        global: &GlobalFlags,
        decision: Decision,
        verb: &str,
    ) -> anyhow::Result<Exit> {
        let engine = global.engine()?;
        let run = self.target.resolve(&engine).await?;
        let id = self.id.map(ApprovalId::from);
        let decided = engine.runs().decide(&run, id.as_ref(), decision).await?;
        output::json_or_lines(global.json, &decided, || {
            decided.iter().map(|it| format!("{verb} {}: {} in task {}", it.id, it.tool, it.task))
        })?;
        let report = engine.runs().report(&run).await?;
        for open in report.approvals.iter().filter(|open| decided.iter().all(|it| it.id != open.id))
        {
            output::note(format_args!(
                "Still waiting: {} ({} in task {})",
                open.id, open.tool, open.task
            ));
        }
        if matches!(report.status, RunStatus::Paused | RunStatus::Interrupted) {
            output::note(format_args!("To go on: taskloom resume {run}"));
        }
        Ok(Exit::Success)
    }
}

/// Answer an agent's question
#[derive(Args, Debug)]
#[command(
    override_usage = "taskloom answer [OPTIONS] <RUN> [ID] <TEXT>",
    after_help = r#"Examples:
  taskloom answer last "In euros"
  taskloom answer last 3fa9c01b2e "The 2025 contract""#
)]
pub struct Answer {
    #[command(flatten)]
    target: RunArg,
    /// The answer, after the question's id if several wait
    #[arg(value_name = "TEXT", required = true, num_args = 1..=2, allow_negative_numbers = true)]
    words: Vec<String>,
}

impl Answer {
    pub async fn run(mut self, global: &GlobalFlags) -> anyhow::Result<Exit> {
        let engine = global.engine()?;
        let runs = engine.runs();
        let run = self.target.resolve(&engine).await?;
        let text = self.words.pop().unwrap_or_default();
        let id = self.words.pop().map(QuestionId::from);
        if id.is_none()
            && runs.report(&run).await?.questions.iter().any(|it| it.id.as_str() == text)
        {
            anyhow::bail!(BadUsage("that is the question's id; give the answer after it".into()));
        }
        let question = runs.answer(&run, id.as_ref(), &text).await?;
        output::json_or_lines(global.json, &question, || {
            [format!("Answered {}: {}", question.id, question.question)]
        })?;
        let report = runs.report(&run).await?;
        for open in &report.questions {
            output::note(format_args!(
                "Still waiting: {} ({})",
                open.id,
                output::one_line(&open.question, 200)
            ));
        }
        if matches!(report.status, RunStatus::Paused | RunStatus::Interrupted) {
            output::note(format_args!("To go on: taskloom resume {run}"));
        }
        Ok(Exit::Success)
    }
}

/// Stop a run that is under way, paused or interrupted
#[derive(Args, Debug)]
pub struct Cancel {
    #[command(flatten)]
    target: RunArg,
}

impl Cancel {
    pub async fn run(self, global: &GlobalFlags) -> anyhow::Result<Exit> {
        let engine = global.engine()?;
        let run = self.target.resolve(&engine).await?;
        engine.runs().cancel(&run).await?;
        output::json_or_lines(global.json, &json!({"run_id": run}), || {
            [format!("Cancelled {run}")]
        })?;
        Ok(Exit::Success)
    }
}

//! Doing one task: by one tool call, or by an executor agent.

mod agent;
pub(crate) mod assignment;
mod attachments;
mod objections;
pub(crate) mod resources;

use serde_json::Value;
use taskloom_agent::{Caller, Stop};
use taskloom_journal::Tape;
use taskloom_protocol::{Outcome, ToolCall, text::plain};
use taskloom_tool::ToolOutput;

use self::{
    assignment::{Assignment, Stage},
    resources::TaskResources,
};
use super::{
    check::{self, Checker, Demands, Verdict, evidence},
    context::JobContext,
};

/// Does what `assignment` asks, unless that is to plan.
pub(crate) async fn work(
    context: JobContext<'_>,
    assignment: &Assignment,
    resources: TaskResources,
    tape: Tape,
) -> Result<Outcome, Stop> {
    let Assignment { spec, instruction, inputs, schema, check, stage, .. } = assignment;
    let demands = Demands {
        task: &spec.id,
        instruction,
        inputs,
        schema: schema.as_ref(),
        check: check.as_ref(),
    };
    let checker = Checker::new(context, demands)?;
    if let Stage::Merging(Some(output)) = stage
        && !schema.iter().any(evidence::asks_for_quotes)
        && let Verdict::Accepted(outcome) =
            Box::pin(checker.judge(&tape, &plain(output), None)).await?
    {
        return Ok(*outcome);
    }
    let mut caller = context.caller(resources.scope.clone());
    caller.tables.clone_from(&assignment.tables);
    match stage {
        Stage::Call(call) => Box::pin(call_tool(call, caller, &checker, tape)).await,
        _ => agent::run(context, assignment, &resources, caller, &checker, tape).await,
    }
}

async fn call_tool(
    call: &ToolCall,
    mut caller: Caller<'_>,
    checker: &Checker<'_>,
    mut tape: Tape,
) -> Result<Outcome, Stop> {
    caller.wants_data = true;
    let output = caller.call(&mut tape, &[call]).await?.pop().map(|record| record.output);
    let ToolOutput { text, data, doubts, .. } = match output {
        Some(output) if output.ok => output,
        failed => return Err(Stop::failed(failed.map(|it| it.text).unwrap_or_default())),
    };
    // A schema is for the text if that meets it, and else for the data.
    let misses_schema = checker.schema.as_ref().is_some_and(|it| check::typed(it, &text).is_err());
    let result = data.as_ref().filter(|_| misses_schema).map_or(text, Value::to_string);
    match checker.judge(&tape, &result, None).await? {
        Verdict::Accepted(mut outcome) => {
            outcome.doubts = doubts;
            outcome.data = data.filter(|_| checker.schema.is_none());
            Ok(*outcome)
        }
        Verdict::Rejected(defect) => Err(Stop::failed(defect)),
    }
}

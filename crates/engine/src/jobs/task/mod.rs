//! Doing one task: by one tool call, or by an executor agent.

mod agent;
pub(crate) mod assignment;
pub(crate) mod attachments;
mod objections;
mod open_doubts;
pub(crate) mod resources;
mod typed_parts;

use serde_json::Value;
use taskloom_agent::{Caller, Stop};
use taskloom_journal::Tape;
use taskloom_protocol::{DoubtKind, Outcome, TaskSpec, ToolCall, text::plain};
use taskloom_tool::ToolOutput;
use taskloom_tools::QUERY_TABLE;

use self::{
    assignment::{Assignment, Stage, is_sole_task},
    resources::TaskResources,
};
use super::{
    check::{self, Checker, Demands, Verdict, evidence},
    context::JobContext,
    failed_call::failure_of,
};

/// The tools whose globs choose the inputs of a job.
const GLOB_TOOLS: [&str; 3] = ["list_files", QUERY_TABLE, "write_table"];
/// As many as fit in a result.
const WHOLE_RESULT_TOKENS: u64 = 1_000_000;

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
    let mut tools = resources.scope.iter().flat_map(|scope| scope.specs());
    let uses_globs = match stage {
        Stage::Call(call) => GLOB_TOOLS.contains(&&*call.name),
        _ => tools.any(|tool| GLOB_TOOLS.contains(&&*tool.name)),
    };
    if uses_globs {
        caller.earlier_outputs = Box::pin(context.earlier_outputs.left(context, tape.log())).await;
    }
    let mut outcome = match stage {
        Stage::Call(call) => {
            Box::pin(call_tool(context, spec, call, caller, &checker, tape)).await?
        }
        _ => agent::run(context, assignment, &resources, caller, &checker, tape).await?,
    };
    let trail = &context.agents.trail;
    outcome.doubts.extend(trail.doubts());
    trail.give_reads_to(&mut outcome);
    Ok(outcome)
}

async fn call_tool(
    context: JobContext<'_>,
    spec: &TaskSpec,
    call: &ToolCall,
    mut caller: Caller<'_>,
    checker: &Checker<'_>,
    mut tape: Tape,
) -> Result<Outcome, Stop> {
    caller.is_piped = tape.log().state().piped.contains(&spec.id);
    caller.wants_data = true;
    caller.result_tokens = Some(WHOLE_RESULT_TOKENS);
    let output = caller.call(&mut tape, &[call]).await?.pop().map(|record| record.output);
    let ToolOutput { text, data, images, mut doubts, .. } = match output {
        Some(output) if output.ok => output,
        failed => return Err(failure_of(call, failed, &tape)),
    };
    // An output has no images.
    images.iter().for_each(|image| context.agents.trail.note_image(image, false));
    let is_text_used = caller.is_piped || is_sole_task(&tape.log().state());
    doubts.retain(|it| it.kind != DoubtKind::Incomplete || data.is_none() || is_text_used);
    // A schema is for the text if that meets it, and else for the data.
    let misses_schema = checker.schema.as_ref().is_some_and(|it| check::typed(it, &text).is_err());
    let result = data.as_ref().filter(|_| misses_schema).map_or(text, Value::to_string);
    match checker.judge(&tape, &result, None).await? {
        Verdict::Accepted(mut outcome) => {
            outcome.doubts = doubts;
            outcome.data = data.filter(|_| checker.schema.is_none());
            Ok(*outcome)
        }
        Verdict::Rejected(defect) | Verdict::Misquoted { defect, .. } => Err(Stop::failed(defect)),
    }
}

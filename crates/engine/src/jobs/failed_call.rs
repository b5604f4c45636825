//! A call that code made, and whose failure ends its task.

use taskloom_agent::Stop;
use taskloom_journal::Tape;
use taskloom_protocol::ToolCall;
use taskloom_tool::ToolOutput;

/// The task's failure. The result of a denied call is advice to a model, which a person has no use for.
pub(crate) fn failure_of(call: &ToolCall, output: Option<ToolOutput>, tape: &Tape) -> Stop {
    let state = tape.log().state();
    let denials = tape.task().and_then(|id| state.task(id.as_str())).map(|task| &task.denials);
    let denial = denials.into_iter().flatten().rfind(|denial| denial.tool == call.name);
    Stop::failed(match denial.map(|denial| (denial, &denial.path)) {
        Some((denial, _)) if denial.is_repeat => {
            format!("{denial} after an interruption, so it may or may not have happened")
        }
        Some((denial, Some(path))) => format!("{denial}, so {path} was left as it was"),
        Some((denial, None)) => format!("{denial}, so it did not run"),
        None => output.map(|it| it.text).unwrap_or_default(),
    })
}

//! One agent on its own, and its conversation. It is stored as a run of one task, so that it is
//! shown, resumed and replayed like any other.

use serde_json::json;
use taskloom_plan::Catalog;
use taskloom_protocol::{Message, Plan, RunState, TaskSpec, Turn, text::estimate_tokens};

/// The one task that answers `message`. It has every group on offer, unless `specialist` has its own.
pub(crate) fn plan_for(message: &str, specialist: Option<String>, catalog: Catalog) -> Plan {
    let mut task = TaskSpec::new("agent", message);
    if specialist.as_ref().and_then(|name| catalog.agents.get(name)?.as_ref()).is_none() {
        task.tools = Vec::from_iter(catalog.groups);
    }
    task.agent = specialist;
    Plan::new(message, vec![task])
}

/// The conversation that `earlier` continued, with its own exchange added. The oldest exchanges
/// make way, so that a long chat costs no more at each turn.
pub(crate) fn conversation_after(
    mut conversation: Vec<Message>,
    earlier: RunState,
    context_window: u64,
) -> Vec<Message> {
    if let Some(answer) = earlier.answer {
        let reply = Message::Assistant(Turn::new(answer, Vec::new()));
        conversation.extend([Message::User(earlier.goal), reply]);
    }
    let mut left = context_window / 2;
    let fitting = conversation.rchunks(2).take_while(|exchange| {
        let tokens = estimate_tokens(&json!(exchange).to_string());
        left.checked_sub(tokens).inspect(|rest| left = *rest).is_some()
    });
    let kept = (2 * fitting.count().max(1)).min(conversation.len());
    conversation.split_off(conversation.len() - kept)
}

//! Decides what a server's whole reply amounts to. A cut stream or a failure is never an answer.

use std::{borrow::Cow, iter, mem};

use serde::de::IgnoredAny;
use serde_json::{Map, Value};
use taskloom_protocol::{Message, ToolCall, Turn, Usage, json::mended, text::estimate_tokens};

use crate::{
    Finish, ModelReply, ToolProtocol,
    classify::Cause,
    failed_attempt::FailedAttempt,
    text::{GARBLED_CALL, Reading, leak, protocol, without_thinking},
    wire::{FRESH_REASONING, Outgoing, PartialReply},
};

/// No server has a window so small that it cuts a prompt to less.
pub(crate) const SHORTEST_TRUNCATION: u64 = 500;

pub(crate) fn interpret(
    mut partial: PartialReply,
    out: &Outgoing<'_>,
) -> Result<ModelReply, FailedAttempt> {
    let mut finish = finish(&partial)?;
    let used_the_cap =
        partial.usage.zip(out.cap).is_some_and(|(used, cap)| used.output_tokens >= cap);
    if used_the_cap && out.model.dialect.may_hide_a_cut() {
        finish = Finish::Length;
    }
    if finish == Finish::Complete && out.has_format() {
        recover_misplaced_json(&mut partial);
    }
    let text = without_thinking(&partial.text);
    let is_json = out.request.schema.is_some() || text.trim_start().starts_with(['{', '[']);
    let text = if is_json { mended(text) } else { Cow::Borrowed(text) };
    let mut turn = Turn::new(out.unwrapped(&text), Vec::new());
    let mut signatures = Map::new();
    for call in mem::take(&mut partial.calls) {
        if call.arguments.is_empty() && (call.may_be_echo || call.name.is_empty()) {
            continue;
        }
        let id =
            add_call(&mut turn, ToolCall::new(call.id, call.name, mended(&call.arguments)), out);
        signatures.extend(call.extra_content.map(|extra| (id.to_owned(), extra)));
    }

    if turn.calls.iter().any(|call| call.name.is_empty()) {
        (turn.calls, finish) = (Vec::new(), Finish::Malformed(GARBLED_CALL.into()));
    } else if turn.calls.last().is_some_and(is_unterminated) {
        finish = Finish::Length;
    } else if turn.calls.is_empty() && finish == Finish::Complete {
        finish = read_text(&mut turn, out);
    }
    if finish == Finish::Complete {
        let blank =
            turn.calls.iter_mut().filter(|call| matches!(call.arguments.trim(), "" | "null"));
        blank.for_each(|call| call.arguments = "{}".into());
    }

    if !signatures.is_empty() {
        partial.state.insert("calls".into(), signatures.into());
    }
    if out.has_left_out_reasoning() {
        partial.state.insert(FRESH_REASONING.into(), true.into());
    }
    if !partial.state.is_empty() {
        partial.state.insert("model".into(), out.model.tag.clone().into());
        turn.state = Some(partial.state.into());
    }
    Ok(ModelReply { finish, usage: partial.usage, ..ModelReply::new(turn) })
}

/// LM Studio holds a model's reasoning to the schema, and then gives no other text.
fn recover_misplaced_json(partial: &mut PartialReply) {
    const FIELD: &str = "reasoning_content";
    let is_json = |text: &&str| serde_json::from_str::<IgnoredAny>(text).is_ok();
    let json = partial.state.get(FIELD).and_then(Value::as_str).filter(is_json);
    if let Some(json) = json.filter(|_| partial.text.trim().is_empty() && partial.calls.is_empty())
    {
        partial.text = json.trim().to_owned();
        partial.state.remove(FIELD);
    }
}

fn finish(partial: &PartialReply) -> Result<Finish, FailedAttempt> {
    let has_output = !partial.text.is_empty() || !partial.calls.is_empty();
    if !partial.has_begun {
        return Err(FailedAttempt::new(
            Cause::Transient,
            "its response held no reply; check `base_url`",
        ));
    }
    if !partial.refusal.is_empty() && !has_output {
        return Err(FailedAttempt::new(Cause::Filtered, &partial.refusal));
    }
    let Some(reason) = partial.finish.as_deref().or(partial.is_closed.then_some("stop")) else {
        return Err(FailedAttempt::new(Cause::Transient, "the stream ended before the reply did"));
    };
    let is = |words: &str| words.split(' ').any(|word| reason.contains(word));
    let cause = if is("model_length context") {
        Cause::Overflow(None)
    } else if is("length max_tokens max_output incomplete") {
        return Ok(Finish::Length);
    } else if is("malformed unexpected_tool") {
        return Ok(Finish::Malformed(GARBLED_CALL.into()));
    } else if is("filter sensitive safety recitation prohibited blocklist refusal guardrail") {
        Cause::Filtered
    } else if is("error fail abort cancel insufficient timeout") {
        Cause::Transient
    } else if has_output || is("stop eos end_turn tool_ function_call complete") {
        return Ok(Finish::Complete);
    } else {
        Cause::Transient
    };
    Err(FailedAttempt::new(cause, format!("the reply ended with `{reason}`")))
}

/// Adds a call under its tool's real name, with an id that no other in the turn has.
fn add_call<'t>(turn: &'t mut Turn, mut call: ToolCall, out: &Outgoing<'_>) -> &'t str {
    if call.id.is_empty() || turn.calls.iter().any(|earlier| earlier.id == call.id) {
        // Nine letters and digits are the one form that every server takes.
        call.id = iter::repeat_with(fastrand::alphanumeric).take(9).collect();
    }
    if let Some(tool) = out.toolset.names().find(&call.name) {
        call.name.clone_from(&tool.name);
    }
    &turn.calls.push_mut(call).id
}

fn is_unterminated(call: &ToolCall) -> bool {
    !call.arguments.trim().is_empty()
        && serde_json::from_str::<IgnoredAny>(&call.arguments).is_err_and(|error| error.is_eof())
}

/// Moves any calls out of the turn's text.
fn read_text(turn: &mut Turn, out: &Outgoing<'_>) -> Finish {
    let text = mem::take(&mut turn.text);
    let tools = out.toolset.names();
    let reading = match out.model.protocol {
        ToolProtocol::Native => leak::read(&text, tools),
        ToolProtocol::Text if out.has_text_tools() => {
            protocol::read(&text, tools, out.request.schema)
        }
        ToolProtocol::Text if out.request.schema.is_some() => Reading::Answer,
        ToolProtocol::Text => protocol::read_without_tools(&text, tools),
    };
    match reading {
        Reading::Answer => turn.text = text,
        Reading::Unwrapped(answer) => turn.text = answer,
        Reading::Calls(before, calls) => {
            turn.text = before.to_owned();
            for call in calls {
                add_call(turn, call, out);
            }
        }
        Reading::Garbled(correction) => {
            turn.text = text;
            return Finish::Malformed(correction);
        }
    }
    Finish::Complete
}

/// Notices a server that drops part of a long prompt without saying so.
pub(crate) fn truncation_warning(out: &Outgoing<'_>, usage: &Usage) -> Option<String> {
    let read = usage.input_tokens.saturating_add(usage.cached_tokens);
    if !(SHORTEST_TRUNCATION..1 << 30).contains(&read) {
        return None;
    }
    let texts = out.messages.iter().map(|message| match message {
        Message::User(text) => text,
        Message::Assistant(turn) => turn.text.as_str(),
        Message::Tool(result) => &result.text,
        _ => "",
    });
    let sent: u64 = texts.chain([&*out.system]).map(estimate_tokens).sum();
    // The estimate errs high, so it takes a wide gap, or a count that looks like a window.
    let looks_like_a_window = (read - read / 32).next_power_of_two() <= read + read / 32;
    (sent > read * if looks_like_a_window { 2 } else { 3 }).then(|| {
        format!(
            "The server read far fewer tokens than were sent to {}, so it is probably cutting \
             prompts short. Give it a larger window (for Ollama, OLLAMA_CONTEXT_LENGTH), and set \
             `context_window` to match.",
            out.model.profile.name
        )
    })
}

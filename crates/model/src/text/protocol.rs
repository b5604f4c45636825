//! The text protocol: tools in the prompt, calls and results as ordinary messages.

use serde_json::{Value, json};
use taskloom_protocol::{
    Message, ToolCall, ToolSpec, Turn,
    text::{embedded_json, plain},
};

use super::{
    calls::{OPENERS, Reading, from_json, leading_json, positions, tagged},
    leak::is_attempt,
};
use crate::{
    NextMove,
    schema::{inline, simplify},
    sendable::sendable_arguments,
    tool_names::ToolNames,
};

const CORRECTION: &str = "That call could not be read, so nothing was run. Reply with one valid \
    JSON object: {\"tool_name\": \"NAME\", \"args\": {ARGUMENTS}}";

pub(crate) fn prompt(tools: &[ToolSpec]) -> String {
    let entries = tools.iter().map(|tool| {
        format!("- {}: {}\n  args: {}\n", tool.name, tool.description, simplify(&tool.parameters))
    });
    include_str!("protocol.txt").trim_end().replacen("{tools}", &entries.collect::<String>(), 1)
}

/// A schema that allows one call or an answer, or only the one that must come `next`.
pub(crate) fn constraint(tools: &[ToolSpec], next: NextMove) -> Value {
    let object = |fields: Value, required: &[&str]| {
        json!({"type": "object", "properties": fields, "required": required,
               "additionalProperties": false})
    };
    let calls = tools.iter().map(|tool| {
        let fields = json!({"tool_name": {"enum": [tool.name]}, "args": inline(&tool.parameters)});
        object(fields, &["tool_name", "args"])
    });
    let answer = object(json!({"answer": {"type": "string"}}), &["answer"]);
    match next {
        NextMove::Any => json!({"anyOf": calls.chain([answer]).collect::<Vec<_>>()}),
        NextMove::Call => json!({"anyOf": calls.collect::<Vec<_>>()}),
        NextMove::Answer => answer,
    }
}

/// `messages` with calls and results as text, in alternating user and assistant turns.
pub(crate) fn transcript(messages: &[Message]) -> Vec<Message> {
    let mut rendered = Vec::new();
    let mut calls: &[ToolCall] = &[];
    for message in messages {
        let text = match message {
            Message::Assistant(turn) => {
                calls = &turn.calls;
                let lines = calls.iter().map(|call| {
                    let name = json!(call.name);
                    let args = sendable_arguments(call);
                    format!("\n{{\"tool_name\": {name}, \"args\": {args}}}")
                });
                let text = turn.text.clone() + &lines.collect::<String>();
                rendered.push(Message::Assistant(Turn::new(text.trim_start(), Vec::new())));
                continue;
            }
            Message::Tool(result) => {
                let call = calls.iter().find(|call| call.id == result.call_id);
                format!("Result of {}:\n{}", call.map_or("the tool", |c| &c.name), result.text)
            }
            Message::User(text) => text.clone(),
            Message::Images(_) => {
                rendered.push(message.clone());
                continue;
            }
            _ => continue,
        };
        match rendered.last_mut() {
            Some(Message::User(earlier)) => earlier.extend(["\n\n", &text]),
            _ => rendered.push(Message::User(text)),
        }
    }
    rendered
}

/// Reads a reply to a request that offered tools. `schema` is that of the final answer.
pub(crate) fn read<'a>(text: &'a str, tools: ToolNames<'_>, schema: Option<&Value>) -> Reading<'a> {
    if let Some(answer) = wrapped_answer(text, schema) {
        return Reading::Unwrapped(answer);
    }
    let tag = positions(text, &OPENERS).next();
    if let Some((at, (calls, _))) = tag.and_then(|at| Some((at, tagged(&text[at..], tools)?))) {
        return Reading::Calls(lead_in(&text[..at]), calls);
    }
    // What follows a result that the model made up rests on that result.
    let real = text.split("\nResult of ").next().unwrap_or(text);
    let calls: Vec<_> = embedded_json(real).flat_map(|v| from_json(&v, false, tools)).collect();
    if !calls.is_empty() {
        return Reading::Calls(lead_in(&text[..text.find(['{', '[']).unwrap_or(0)]), calls);
    }
    let names_a_tool = text.split('{').skip(1).any(|object| {
        let mut words = object.split(['"', '\'']).skip(1).step_by(2);
        match words.next() {
            Some("tool_name") => true,
            Some("name") => words.next().is_some_and(|name| tools.find(name).is_some()),
            _ => false,
        }
    });
    let is_broken = names_a_tool && serde_json::from_str::<Value>(text).is_err();
    if is_broken || tag.is_some_and(|at| is_attempt(&text[..at], &text[at..])) {
        return Reading::Garbled(CORRECTION.into());
    }
    Reading::Answer
}

/// Reads a reply to a request that offered no tools. Only one that opens with a call is a call.
pub(crate) fn read_without_tools<'a>(text: &'a str, tools: ToolNames<'_>) -> Reading<'a> {
    let start = unfenced(text);
    let calls = match leading_json(start) {
        Some((value, _)) => from_json(&value, false, tools),
        None => tagged(start, tools).map(|(calls, _)| calls).unwrap_or_default(),
    };
    if calls.is_empty() { Reading::Answer } else { Reading::Calls("", calls) }
}

fn wrapped_answer(text: &str, schema: Option<&Value>) -> Option<String> {
    let value: Value = serde_json::from_str(unfenced(text)).ok()?;
    let answer = value.as_object().filter(|fields| fields.len() == 1)?.get("answer")?;
    let answer = plain(answer).into_owned();
    // The answer's own schema may have a field of that name.
    let is_own_field = schema.is_some_and(|schema| schema["properties"].get("answer").is_some());
    (!is_own_field || answer.starts_with('{')).then_some(answer)
}

fn unfenced(text: &str) -> &str {
    let text = text.trim();
    let inside = text.strip_prefix("```").and_then(|fenced| fenced.strip_suffix("```"));
    inside.map_or(text, |inside| inside.trim_start_matches(char::is_alphabetic).trim())
}

/// The prose before a call, without the fence that the call sits in.
fn lead_in(before: &str) -> &str {
    before.rsplit_once("```").map_or(before, |(prose, _)| prose).trim()
}

//! Reads a chat completion or one chunk of it. Leaves are kept raw, so that no type is a surprise.

use std::borrow::Cow;

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Map, Value, value::RawValue};

use crate::wire::partial::{PartialReply, Piece, unreadable};
use crate::{error_report::ErrorReport, failed_attempt::FailedAttempt};

type Leaf<'a> = Option<&'a RawValue>;

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct Chunk<'a> {
    choices: Option<Vec<Choice<'a>>>,
    model: Leaf<'a>,
    usage: Leaf<'a>,
    error: Leaf<'a>,
    message: Leaf<'a>,
    detail: Leaf<'a>,
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct Choice<'a> {
    delta: Option<Delta<'a>>,
    message: Option<Delta<'a>>,
    finish_reason: Leaf<'a>,
    usage: Leaf<'a>,
    error: Leaf<'a>,
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct Delta<'a> {
    content: Leaf<'a>,
    refusal: Leaf<'a>,
    reasoning: Leaf<'a>,
    reasoning_content: Leaf<'a>,
    reasoning_details: Leaf<'a>,
    extra_content: Leaf<'a>,
    tool_calls: Option<Vec<Call<'a>>>,
    function_call: Option<Function<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct Call<'a> {
    index: Leaf<'a>,
    id: Leaf<'a>,
    function: Option<Function<'a>>,
    extra_content: Leaf<'a>,
}

#[derive(Default, Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct Function<'a> {
    name: Leaf<'a>,
    arguments: Leaf<'a>,
}

pub(super) fn read(
    json: &[u8],
    is_whole: bool,
    partial: &mut PartialReply,
) -> Result<(), FailedAttempt> {
    let chunk: Chunk<'_> = serde_json::from_slice(json).map_err(|e| unreadable(json, &e))?;
    let choice = chunk.choices.and_then(|choices| choices.into_iter().next());
    if let Some(counts) = parsed(chunk.usage.or(choice.as_ref().and_then(|choice| choice.usage))) {
        partial.set_usage(&counts);
    }
    partial.set_model(&text(chunk.model));
    let is_bare_error = is_whole || chunk.message.is_some() || chunk.detail.is_some();
    if is_set(chunk.error) || (choice.is_none() && is_bare_error) {
        return Err(ErrorReport::new(200, json).into());
    }
    let Some(choice) = choice else { return Ok(()) };
    if let Some(error) = choice.error.filter(|_| is_set(choice.error)) {
        return Err(ErrorReport::new(200, error.get().as_bytes()).into());
    }
    // A stream may end by repeating its deltas as one message.
    let message = choice.message.filter(|_| !partial.has_begun);
    match (message, choice.delta) {
        (Some(message), delta) if is_whole || delta.is_none() => add(message, true, partial),
        (_, Some(delta)) => add(delta, false, partial),
        _ => {}
    }
    partial.has_begun = true;
    if let Some(reason) = Some(text(choice.finish_reason)).filter(|reason| !reason.is_empty()) {
        partial.finish = Some(reason.to_lowercase());
    }
    Ok(())
}

fn add(delta: Delta<'_>, is_whole: bool, partial: &mut PartialReply) {
    match delta.content.filter(|content| content.get().starts_with('[')) {
        Some(parts) => add_parts(parsed(Some(parts)).unwrap_or_default(), partial),
        None => partial.text.push_str(&text(delta.content)),
    }
    partial.refusal.push_str(&text(delta.refusal));

    let fields = [("reasoning_content", delta.reasoning_content), ("reasoning", delta.reasoning)];
    let mut reasoning = fields.into_iter().map(|(field, leaf)| (field, text(leaf)));
    if let Some((field, text)) = reasoning.find(|(_, text)| !text.is_empty()) {
        partial.add_reasoning(field, &text);
    }
    for detail in parsed::<Vec<Map<_, _>>>(delta.reasoning_details).unwrap_or_default() {
        partial.add_reasoning_detail(detail);
    }
    if let Some(extra) = parsed(delta.extra_content) {
        partial.state.insert("extra_content".into(), extra);
    }

    let legacy = delta.function_call.filter(|_| delta.tool_calls.is_none());
    let legacy = legacy.map(|function| Call { function: Some(function), ..Call::default() });
    for call in delta.tool_calls.into_iter().flatten().chain(legacy) {
        let function = call.function.unwrap_or_default();
        let piece = Piece {
            index: parsed(call.index),
            id: text(call.id),
            name: text(function.name),
            arguments: text(function.arguments),
            extra_content: parsed(call.extra_content),
        };
        if is_whole {
            partial.add_call(piece);
        } else {
            partial.add_piece(piece);
        }
    }
}

/// Content as a list of parts, of which some may be reasoning.
fn add_parts(parts: Vec<Value>, partial: &mut PartialReply) {
    for part in parts {
        match part["text"].as_str().or(part.as_str()) {
            Some(text) if part["type"] != "thinking" => partial.text.push_str(text),
            _ => partial.pieces += 1,
        }
    }
}

/// A string's value, and the JSON of anything else.
fn text(leaf: Leaf<'_>) -> Cow<'_, str> {
    let raw = leaf.map_or("", RawValue::get);
    match raw.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(inner) if inner.contains('\\') => parsed(leaf).map_or(inner.into(), Cow::Owned),
        Some(inner) => inner.into(),
        None => raw.into(),
    }
}

fn parsed<T: DeserializeOwned>(leaf: Leaf<'_>) -> Option<T> {
    serde_json::from_str(leaf?.get()).ok()
}

fn is_set(error: Leaf<'_>) -> bool {
    error.is_some_and(|error| !matches!(error.get(), "{}" | "\"\"" | "false"))
}

//! Writes the conversation and the reply's format for chat completions.

use std::{borrow::Cow, sync::LazyLock};

use async_openai::types::chat::{ResponseFormat, ResponseFormatJsonSchema};
use serde::Serialize;
use serde_json::{Value, json};
use taskloom_protocol::{Image, Turn};

use crate::{
    images::caption,
    quirks::Adjustment,
    sendable::{not_blank, sendable_arguments},
    tool_names::wire_name,
    wire::{
        Body,
        format::Format,
        outgoing::{Entry, Outgoing},
    },
};

static BLANK_REASONING: LazyLock<Value> = LazyLock::new(|| " ".into());
/// The signature for a call that the model did not make itself.
static NO_SIGNATURE: LazyLock<Value> =
    LazyLock::new(|| json!({"google": {"thought_signature": "skip_thought_signature_validator"}}));

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "snake_case")]
enum ChatMessage<'a> {
    System { content: &'a str },
    User { content: Value },
    Assistant(Assistant<'a>),
    Tool { tool_call_id: Cow<'a, str>, content: &'a str },
}

#[derive(Serialize)]
struct Assistant<'a> {
    content: Option<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<Call<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_content: Option<&'a Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning: Option<&'a Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_details: Option<&'a Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<&'a Value>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Call<'a> {
    id: Cow<'a, str>,
    function: Function<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<&'a Value>,
}

#[derive(Serialize)]
struct Function<'a> {
    name: Cow<'a, str>,
    arguments: &'a str,
}

pub(super) fn write(out: &Outgoing<'_>, body: &mut Body) -> serde_json::Result<()> {
    let system = (!out.system.is_empty()).then_some(ChatMessage::System { content: &out.system });
    let history = out.history().into_iter().map(|entry| match entry {
        Entry::User { text, images } => ChatMessage::User { content: user_content(text, images) },
        Entry::Assistant { position, turn } => {
            ChatMessage::Assistant(assistant(out, position, turn))
        }
        Entry::Result { call_id, text } => {
            ChatMessage::Tool { tool_call_id: call_id, content: text }
        }
    });
    body.field("messages", &system.into_iter().chain(history).collect::<Vec<_>>())?;
    let format = match &out.format {
        Some(Format::Schema { schema, is_strict, .. }) => ResponseFormat::JsonSchema {
            json_schema: ResponseFormatJsonSchema {
                name: "reply".into(),
                schema: Value::clone(schema),
                strict: is_strict.then_some(true),
                description: None,
            },
        },
        Some(Format::AnyObject) => ResponseFormat::JsonObject,
        None => return Ok(()),
    };
    body.field("response_format", &format)
}

fn user_content(text: &str, images: &[Image]) -> Value {
    if images.is_empty() {
        return text.into();
    }
    let text_part = |text: &str| json!({"type": "text", "text": text});
    let image_parts = images.iter().flat_map(|image| {
        [
            text_part(&caption(image)),
            json!({"type": "image_url", "image_url": {"url": image.data_url()}}),
        ]
    });
    (!text.is_empty()).then(|| text_part(text)).into_iter().chain(image_parts).collect()
}

fn assistant<'a>(out: &Outgoing<'_>, position: usize, turn: &'a Turn) -> Assistant<'a> {
    let state = out.state_of(position, turn);
    let has = |adjustment| out.quirks.has(&adjustment);
    let calls = turn.calls.iter().map(|call| Call {
        id: out.call_id(position, &call.id),
        function: Function { name: wire_name(&call.name), arguments: sendable_arguments(call) },
        extra_content: (state["calls"].get(&call.id))
            .or_else(|| has(Adjustment::FillSignatures).then(|| &*NO_SIGNATURE)),
    });
    let filler = || state.get("reasoning").unwrap_or(&BLANK_REASONING);
    Assistant {
        content: if turn.calls.is_empty() || !turn.text.trim().is_empty() {
            Some(not_blank(&turn.text))
        } else {
            (!out.model.null_content || has(Adjustment::EmptyContent)).then_some("")
        },
        tool_calls: calls.collect(),
        reasoning_content: (state.get("reasoning_content"))
            .or_else(|| has(Adjustment::FillReasoning).then(filler)),
        reasoning: state.get("reasoning"),
        reasoning_details: state.get("reasoning_details"),
        extra_content: state.get("extra_content"),
    }
}

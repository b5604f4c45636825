//! Writes the conversation and the reply's format for the Responses API. Every request is whole:
//! nothing is kept on the server.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::{Value, json};
use taskloom_protocol::Image;

use crate::{
    images::caption,
    sendable::{not_blank, sendable_arguments},
    tool_names::wire_name,
    wire::{
        Body,
        format::Format,
        outgoing::{Entry, Outgoing},
    },
};

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Item<'a> {
    Message {
        role: &'a str,
        content: Value,
        #[serde(skip_serializing_if = "Option::is_none")]
        phase: Option<&'a Value>,
    },
    FunctionCall {
        call_id: Cow<'a, str>,
        name: Cow<'a, str>,
        arguments: &'a str,
    },
    FunctionCallOutput {
        call_id: Cow<'a, str>,
        output: &'a str,
    },
    #[serde(untagged)]
    Reasoning(&'a Value),
}

pub(super) fn write(out: &Outgoing<'_>, body: &mut Body) -> serde_json::Result<()> {
    let mut input = Vec::new();
    for entry in out.history() {
        match entry {
            Entry::User { text, images } => {
                input.push(Item::Message {
                    role: "user",
                    content: user_content(text, images),
                    phase: None,
                });
            }
            Entry::Assistant { position, turn } => {
                let state = out.state_of(position, turn);
                input.extend(state["items"].as_array().into_iter().flatten().map(Item::Reasoning));
                if turn.calls.is_empty() || !turn.text.trim().is_empty() {
                    let content = not_blank(&turn.text).into();
                    let phase = state.get("phase");
                    input.push(Item::Message { role: "assistant", content, phase });
                }
                input.extend(turn.calls.iter().map(|call| Item::FunctionCall {
                    call_id: out.call_id(position, &call.id),
                    name: wire_name(&call.name),
                    arguments: sendable_arguments(call),
                }));
            }
            Entry::Result { call_id, text } => {
                input.push(Item::FunctionCallOutput { call_id, output: text })
            }
        }
    }
    if !out.system.is_empty() {
        body.field("instructions", &out.system)?;
    }
    body.field("input", &input)?;
    let format = match &out.format {
        Some(Format::Schema { schema, is_strict, .. }) => {
            json!({"type": "json_schema", "name": "reply", "schema": schema, "strict": is_strict})
        }
        Some(Format::AnyObject) => json!({"type": "json_object"}),
        None => return Ok(()),
    };
    body.field("text", &json!({"format": format}))
}

fn user_content(text: &str, images: &[Image]) -> Value {
    if images.is_empty() {
        return text.into();
    }
    let text_part = |text: &str| json!({"type": "input_text", "text": text});
    let image_parts = images.iter().flat_map(|image| {
        let part = json!({"type": "input_image", "image_url": image.data_url(), "detail": "auto"});
        [text_part(&caption(image)), part]
    });
    (!text.is_empty()).then(|| text_part(text)).into_iter().chain(image_parts).collect()
}

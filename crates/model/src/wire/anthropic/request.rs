//! Writes the conversation as alternating messages of blocks, with the points to cache up to.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::{Value, json};
use taskloom_protocol::{Digest, Turn};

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

/// The server looks back only 20 blocks from a breakpoint, and one turn can add more. So the
/// previous request's breakpoint is kept beside the new one.
const CACHED_MESSAGES: usize = 2;

#[derive(Serialize)]
struct Message<'a> {
    role: &'static str,
    content: Vec<Block<'a>>,
}

#[derive(Serialize)]
struct Block<'a> {
    #[serde(flatten)]
    content: Content<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<Value>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Content<'a> {
    Text {
        text: Cow<'a, str>,
    },
    Image {
        source: Source<'a>,
    },
    ToolUse {
        id: String,
        name: Cow<'a, str>,
        input: Value,
    },
    ToolResult {
        tool_use_id: String,
        content: &'a str,
    },
    #[serde(untagged)]
    Thinking(&'a Value),
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "base64")]
struct Source<'a> {
    media_type: &'a str,
    data: &'a str,
}

impl<'a> From<Content<'a>> for Block<'a> {
    fn from(content: Content<'a>) -> Self {
        Self { content, cache_control: None }
    }
}

impl Block<'_> {
    fn end_cached_prefix(&mut self) {
        self.cache_control = Some(json!({"type": "ephemeral"}));
    }
}

pub(super) fn write(out: &Outgoing<'_>, body: &mut Body) -> serde_json::Result<()> {
    let may_cache = !out.quirks.has(&Adjustment::NoCacheControl);
    body.field("max_tokens", &out.cap)?;
    if !out.system.is_empty() {
        let mut system = Block::from(text(&out.system));
        may_cache.then(|| system.end_cached_prefix());
        body.field("system", &[system])?;
    }
    let mut messages = messages(out);
    // A write costs extra, so only a conversation that may go on is cached.
    if may_cache && !out.request.tools.is_empty() {
        let from_user = messages.iter_mut().rev().filter(|message| message.role == "user");
        let ends = from_user.take(CACHED_MESSAGES).filter_map(|it| it.content.last_mut());
        ends.for_each(Block::end_cached_prefix);
    }
    body.field("messages", &messages)?;

    let Some(Format::Schema { schema, .. }) = &out.format else { return Ok(()) };
    let configured = out.model.extra_body.get("output_config").and_then(Value::as_object);
    let mut config = configured.cloned().unwrap_or_default();
    config.insert("format".into(), json!({"type": "json_schema", "schema": schema}));
    body.field("output_config", &config)
}

fn messages<'a>(out: &'a Outgoing<'_>) -> Vec<Message<'a>> {
    let mut messages: Vec<Message<'_>> = Vec::new();
    let mut turn_position = 0;
    for entry in out.history() {
        let (role, contents) = match entry {
            Entry::User { text: words, images } => {
                let images = images.iter().flat_map(|image| {
                    let source = Source { media_type: &image.media_type, data: &image.base64 };
                    [Content::Text { text: caption(image).into() }, Content::Image { source }]
                });
                let words = (!words.is_empty()).then(|| text(words));
                ("user", words.into_iter().chain(images).collect())
            }
            Entry::Assistant { position, turn } => {
                turn_position = position;
                ("assistant", assistant(out, position, turn))
            }
            Entry::Result { call_id, text } => {
                let tool_use_id = use_id(turn_position, &call_id);
                ("user", vec![Content::ToolResult { tool_use_id, content: text }])
            }
        };
        let blocks = contents.into_iter().map(Block::from);
        match messages.last_mut().filter(|last| last.role == role) {
            Some(last) => last.content.extend(blocks),
            None => messages.push(Message { role, content: blocks.collect() }),
        }
    }
    messages
}

fn assistant<'a>(out: &Outgoing<'_>, position: usize, turn: &'a Turn) -> Vec<Content<'a>> {
    let has_text = turn.calls.is_empty() || !turn.text.trim().is_empty();
    let calls = turn.calls.iter().map(|call| Content::ToolUse {
        id: use_id(position, &out.call_id(position, &call.id)),
        name: wire_name(&call.name),
        input: serde_json::from_str(sendable_arguments(call)).unwrap_or_else(|_| json!({})),
    });
    let words = has_text.then(|| text(not_blank(&turn.text)));
    let mut contents = Vec::from_iter(words.into_iter().chain(calls));
    // A signature holds only for a block that is unchanged and in its place.
    let others = contents.len();
    for thought in out.state_of(position, turn)["thinking"].as_array().into_iter().flatten().rev() {
        let place = thought["after"].as_u64().map_or(0, |after| others.min(after as usize));
        contents.insert(place, Content::Thinking(&thought["block"]));
    }
    contents
}

fn text(text: &str) -> Content<'_> {
    Content::Text { text: text.into() }
}

/// Ids must be unique in a conversation and plain, which those of another server need not be.
fn use_id(position: usize, id: &str) -> String {
    let is_plain = id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    if is_plain && id.starts_with("toolu_") {
        return id.to_owned();
    }
    format!("toolu_{:.24}", Digest::of(format!("{position}/{id}")))
}

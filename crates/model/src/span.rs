//! A model call as a span, by OpenTelemetry's GenAI conventions. It holds no prompt or reply unless
//! the conventions' variable asks for them.

use std::{env, sync::LazyLock};

use serde_json::{Value, json};
use taskloom_protocol::{Message, Turn};
use tracing::{Span, field::Empty};

use crate::{
    Finish, ModelReply, ModelRequest, address::Address, classify::Cause,
    failed_attempt::FailedAttempt, images::caption, wire::PartialReply,
};

static CAPTURES_CONTENT: LazyLock<bool> = LazyLock::new(|| {
    let mode = env::var("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT").unwrap_or_default();
    ["true", "span_only", "span_and_event"].contains(&mode.trim().to_ascii_lowercase().as_str())
});

pub(crate) fn open(model: &str, address: &Address, request: ModelRequest<'_>) -> Span {
    let system = || json!([text_part(request.system)]).to_string();
    let input = || request.messages.iter().map(message).collect::<Value>().to_string();
    tracing::info_span!(
        "chat",
        otel.name = format!("chat {model}"),
        otel.kind = "client",
        otel.status_code = Empty,
        gen_ai.operation.name = "chat",
        gen_ai.provider.name = address.provider,
        gen_ai.request.model = model,
        gen_ai.request.max_tokens = request.max_output_tokens.map(integer),
        gen_ai.system_instructions = CAPTURES_CONTENT.then(system),
        gen_ai.input.messages = CAPTURES_CONTENT.then(input),
        gen_ai.output.messages = Empty,
        gen_ai.response.model = Empty,
        gen_ai.response.finish_reasons = Empty,
        gen_ai.usage.cache_creation.input_tokens = Empty,
        gen_ai.usage.input_tokens = Empty,
        gen_ai.usage.output_tokens = Empty,
        gen_ai.usage.cache_read.input_tokens = Empty,
        server.address = address.host,
        server.port = i64::from(address.port),
        "error.type" = Empty,
    )
}

/// Notes on the current span what the server said of its reply. A field cannot be a list, so the
/// reasons are JSON.
pub(crate) fn heard(partial: &PartialReply) {
    let span = Span::current();
    if !span.is_disabled() {
        span.record("gen_ai.response.model", partial.model.as_deref());
        span.record(
            "gen_ai.response.finish_reasons",
            partial.finish.as_ref().map(|it| json!([it]).to_string()),
        );
    }
}

pub(crate) fn replied(span: &Span, reply: &ModelReply) {
    if let Some(usage) = &reply.usage {
        span.record("gen_ai.usage.input_tokens", integer(usage.input_tokens));
        span.record("gen_ai.usage.output_tokens", integer(usage.output_tokens));
        span.record("gen_ai.usage.cache_read.input_tokens", integer(usage.cached_tokens));
        span.record("gen_ai.usage.cache_creation.input_tokens", integer(usage.cache_write_tokens));
    }
    if *CAPTURES_CONTENT {
        let mut output = assistant(&reply.turn);
        output["finish_reason"] = json!(match reply.finish {
            Finish::Complete if reply.turn.calls.is_empty() => "stop",
            Finish::Complete => "tool_call",
            Finish::Length => "length",
            Finish::Malformed(_) => "error",
        });
        span.record("gen_ai.output.messages", json!([output]).to_string());
    }
}

pub(crate) fn failed(span: &Span, failure: &FailedAttempt) {
    span.record("otel.status_code", "error");
    match failure.cause {
        Cause::Overflow(_) => span.record("error.type", "Overflow"),
        cause => span.record("error.type", tracing::field::debug(cause)),
    };
}

/// OpenTelemetry has no unsigned numbers, and would export one as text.
fn integer(count: u64) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}

fn message(message: &Message) -> Value {
    match message {
        Message::User(text) => json!({"role": "user", "parts": [text_part(text)]}),
        Message::Assistant(turn) => assistant(turn),
        Message::Tool(result) => json!({"role": "tool", "parts": [
            {"type": "tool_call_response", "id": result.call_id, "response": result.text},
        ]}),
        Message::Images(images) => {
            let captions = images.iter().map(|image| text_part(&caption(image)));
            json!({"role": "user", "parts": captions.collect::<Value>()})
        }
        _ => Value::Null,
    }
}

fn assistant(turn: &Turn) -> Value {
    let text = (!turn.text.is_empty()).then(|| text_part(&turn.text));
    let calls = turn.calls.iter().map(|call| {
        json!({"type": "tool_call", "id": call.id, "name": call.name, "arguments": call.arguments})
    });
    json!({"role": "assistant", "parts": text.into_iter().chain(calls).collect::<Value>()})
}

fn text_part(text: &str) -> Value {
    json!({"type": "text", "content": text})
}

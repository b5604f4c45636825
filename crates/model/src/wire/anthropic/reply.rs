//! Reads a message of the Messages API, or one event of it.

use serde_json::{Value, json};
use taskloom_protocol::Usage;

use crate::{
    error_report::ErrorReport,
    failed_attempt::FailedAttempt,
    wire::partial::{PartialReply, Piece, string, unreadable},
};

pub(super) fn read(
    json: &[u8],
    is_whole: bool,
    partial: &mut PartialReply,
) -> Result<(), FailedAttempt> {
    let event: Value = serde_json::from_slice(json).map_err(|error| unreadable(json, &error))?;
    let kind = string(&event["type"]);
    if kind == "error" || !event["error"].is_null() || (is_whole && !event["content"].is_array()) {
        return Err(ErrorReport::new(200, json).into());
    }
    let index = event["index"].as_u64();
    match kind {
        _ if is_whole => begin(&event, partial),
        "message_start" => begin(&event["message"], partial),
        "content_block_start" => open_block(&event["content_block"], index, partial),
        "content_block_delta" => extend_block(&event["delta"], index, partial),
        "message_delta" => {
            count(&event["usage"], partial);
            stop(&event["delta"], partial);
        }
        "message_stop" => partial.is_closed = true,
        _ => {}
    }
    Ok(())
}

fn begin(message: &Value, partial: &mut PartialReply) {
    partial.has_begun = true;
    partial.set_model(string(&message["model"]));
    for block in message["content"].as_array().into_iter().flatten() {
        open_block(block, None, partial);
    }
    count(&message["usage"], partial);
    stop(message, partial);
}

fn stop(holder: &Value, partial: &mut PartialReply) {
    partial.finish = holder["stop_reason"].as_str().map(str::to_owned).or(partial.finish.take());
}

fn open_block(block: &Value, index: Option<u64>, partial: &mut PartialReply) {
    partial.has_begun = true;
    match string(&block["type"]) {
        "text" => partial.text.push_str(string(&block["text"])),
        "tool_use" => {
            let (id, name) = (string(&block["id"]).into(), string(&block["name"]).into());
            let input = block["input"].as_object().filter(|input| !input.is_empty());
            let arguments = input.map(|_| block["input"].to_string()).unwrap_or_default().into();
            partial.add_call(Piece { index, id, name, arguments, extra_content: None });
        }
        "thinking" | "redacted_thinking" => {
            let after = usize::from(!partial.text.trim().is_empty()) + partial.calls.len();
            partial.keep("thinking", json!({"after": after, "block": block}));
        }
        _ => {}
    }
}

fn extend_block(delta: &Value, index: Option<u64>, partial: &mut PartialReply) {
    match string(&delta["type"]).trim_end_matches("_delta") {
        "text" => partial.text.push_str(string(&delta["text"])),
        "input_json" => {
            // The pieces of a tool that the server runs itself belong to no call.
            if let Some(call) = partial.calls.iter_mut().rfind(|call| call.index == index) {
                call.arguments.push_str(string(&delta["partial_json"]));
                partial.pieces += 1;
            }
        }
        field @ ("thinking" | "signature") => {
            partial.pieces += 1;
            let thoughts = partial.state.get_mut("thinking").and_then(Value::as_array_mut);
            let Some(thought) = thoughts.and_then(|all| all.last_mut()) else { return };
            match &mut thought["block"][field] {
                Value::String(so_far) => so_far.push_str(string(&delta[field])),
                empty => *empty = delta[field].clone(),
            }
        }
        _ => {}
    }
}

/// Each report gives running totals, of some counts only. `input_tokens` leaves out the cache's.
fn count(report: &Value, partial: &mut PartialReply) {
    let known = partial.usage.unwrap_or_default();
    let latest = |name: &str, known: u64| report[name].as_u64().filter(|&n| n > 0).unwrap_or(known);
    let read = latest("cache_read_input_tokens", known.cached_tokens);
    let written = latest("cache_creation_input_tokens", known.cache_write_tokens);
    let known_fresh = known.input_tokens.saturating_sub(known.cached_tokens);
    let fresh = latest("input_tokens", known_fresh.saturating_sub(known.cache_write_tokens));
    let input = fresh.saturating_add(read).saturating_add(written);
    if input > 0 {
        let output = latest("output_tokens", known.output_tokens);
        let usage = partial.usage.insert(Usage::new(input, output));
        (usage.cached_tokens, usage.cache_write_tokens) = (read, written);
    }
}

//! Reads a response of the Responses API, or one event of it.

use std::mem;

use serde::Deserialize;
use serde_json::Value;
use taskloom_protocol::text::plain;

use crate::wire::partial::{Counts, PartialReply, Piece, string, unreadable};
use crate::{error_report::ErrorReport, failed_attempt::FailedAttempt};

pub(super) fn read(
    json: &[u8],
    is_whole: bool,
    partial: &mut PartialReply,
) -> Result<(), FailedAttempt> {
    let event: Value = serde_json::from_slice(json).map_err(|error| unreadable(json, &error))?;
    let kind = event["type"].as_str().unwrap_or_default();
    let is_failure = if is_whole { !event["output"].is_array() } else { !event["error"].is_null() };
    if kind == "error" || is_failure {
        return Err(ErrorReport::new(200, json).into());
    }
    partial.has_begun |= is_whole || kind.starts_with("response.");
    let index = event["output_index"].as_u64();
    let delta = string(&event["delta"]);
    match kind.trim_start_matches("response.") {
        _ if is_whole => return conclude(&event, "completed", partial),
        status @ ("completed" | "incomplete" | "failed") => {
            return conclude(&event["response"], status, partial);
        }
        "output_text.delta" => partial.text.push_str(delta),
        "refusal.delta" => partial.refusal.push_str(delta),
        "function_call_arguments.delta" => {
            partial.add_piece(Piece { index, arguments: delta.into(), ..Piece::default() });
        }
        "function_call_arguments.done" => {
            let arguments = string(&event["arguments"]).into();
            partial.add_piece(Piece { index, arguments, ..Piece::default() });
        }
        "output_item.added" if event["item"]["type"] == "function_call" => {
            partial.add_call(call(&event["item"], index));
        }
        "output_item.done" => add_item(&event["item"], index, partial),
        _ => partial.pieces += usize::from(!delta.is_empty()),
    }
    Ok(())
}

fn conclude(
    response: &Value,
    status: &str,
    partial: &mut PartialReply,
) -> Result<(), FailedAttempt> {
    if let Ok(counts) = Counts::deserialize(&response["usage"]) {
        partial.set_usage(&counts);
    }
    partial.set_model(string(&response["model"]));
    if !response["error"].is_null() {
        return Err(ErrorReport::new(200, response["error"].to_string().as_bytes()).into());
    }
    // The final list outranks the events, but some servers leave it empty.
    if let Some(output) = response["output"].as_array().filter(|output| !output.is_empty()) {
        let (usage, model) = (partial.usage, partial.model.take());
        let streamed = mem::replace(
            partial,
            PartialReply { has_begun: true, usage, model, ..PartialReply::default() },
        );
        for item in output {
            add_item(item, None, partial);
            for part in item["content"].as_array().into_iter().flatten() {
                if part["type"] != "reasoning_text" && item["type"] != "reasoning" {
                    partial.text.push_str(string(&part["text"]));
                    partial.refusal.push_str(string(&part["refusal"]));
                }
            }
        }
        for (call, earlier) in partial.calls.iter_mut().zip(streamed.calls) {
            if call.id == earlier.id && is_blank(&call.arguments) {
                call.arguments = earlier.arguments;
            }
        }
    }
    let reason = response["incomplete_details"]["reason"].as_str();
    partial.finish = Some(reason.or(response["status"].as_str()).unwrap_or(status).to_owned());
    partial.is_closed = true;
    Ok(())
}

fn add_item(item: &Value, index: Option<u64>, partial: &mut PartialReply) {
    match string(&item["type"]) {
        "function_call" => {
            let whole = call(item, index);
            match partial.calls.iter_mut().find(|open| index.is_some() && open.index == index) {
                Some(_) if is_blank(&whole.arguments) => {}
                Some(open) => open.arguments = whole.arguments.into_owned(),
                None => _ = partial.add_call(whole),
            }
        }
        // Nothing is stored on the server, so an item that is only an id cannot be sent back.
        "reasoning" if item["encrypted_content"].is_string() || item["content"][0].is_object() => {
            partial.keep("items", item.clone());
        }
        "message" if item["phase"].is_string() => {
            partial.state.insert("phase".into(), item["phase"].clone());
        }
        _ => {}
    }
}

fn call(item: &Value, index: Option<u64>) -> Piece<'_> {
    let arguments = Some(&item["arguments"]).filter(|arguments| !arguments.is_null());
    Piece {
        index,
        id: string(&item["call_id"]).into(),
        name: string(&item["name"]).into(),
        arguments: arguments.map(plain).unwrap_or_default(),
        extra_content: None,
    }
}

/// Some servers give the arguments in events of their own, and leave them out of the item.
fn is_blank(arguments: &str) -> bool {
    matches!(arguments, "" | "{}")
}

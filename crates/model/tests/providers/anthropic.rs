//! Anthropic's Messages API. The shapes are model-written from its documentation.

use serde_json::{Value, json};
use taskloom_model::{Endpoints, Finish};
use taskloom_protocol::{Image, Message, ToolCall, Turn};
use wiremock::ResponseTemplate;

use crate::support::*;

const API: &str = "api = 'anthropic'";

fn message(blocks: Vec<(Value, Vec<Value>)>, reason: &str) -> ResponseTemplate {
    let usage = json!({"input_tokens": 10, "cache_read_input_tokens": 2000, "cache_creation_input_tokens": 400, "output_tokens": 1});
    let mut all = vec![
        json!({"type": "message_start", "message": {"content": [], "usage": usage}}),
        json!({"type": "ping"}),
    ];
    for (index, (block, deltas)) in blocks.into_iter().enumerate() {
        all.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        all.extend(
            deltas.iter().map(
                |delta| json!({"type": "content_block_delta", "index": index, "delta": delta}),
            ),
        );
        all.push(json!({"type": "content_block_stop", "index": index}));
    }
    all.push(json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"input_tokens": null, "output_tokens": 50}}));
    all.push(json!({"type": "message_stop"}));
    ResponseTemplate::new(200).set_body_raw(events(all), "text/event-stream")
}

fn text(words: &str) -> (Value, Vec<Value>) {
    (json!({"type": "text", "text": ""}), vec![json!({"type": "text_delta", "text": words})])
}

#[tokio::test]
async fn a_turn_goes_back_with_its_thinking_in_place_and_the_cache_is_priced() {
    let thinking = vec![
        json!({"type": "thinking_delta", "thinking": "Hm, "}),
        json!({"type": "thinking_delta", "thinking": "yes."}),
        json!({"type": "signature_delta", "signature": "SIG"}),
    ];
    let call =
        |id: &str, name: &str| json!({"type": "tool_use", "id": id, "name": name, "input": {}});
    let pieces = ["", "{\"n\"", ": 1}"]
        .map(|piece| json!({"type": "input_json_delta", "partial_json": piece}));
    let redacted = json!({"type": "redacted_thinking", "data": "XYZ"});
    let blocks = vec![
        (json!({"type": "thinking", "thinking": ""}), thinking),
        text("Looking."),
        (call("toolu_1", "f"), pieces.into()),
        (redacted.clone(), vec![]),
        (call("toolu_2", "g"), vec![]),
    ];
    let server = Server::start(message(blocks, "tool_use")).await;
    let mut config = config(
        &server.url(),
        &format!("{API}\nprice = {{ input = 4, output = 20, cached_input = 0.2 }}"),
    );
    config.api_key = Some("the-key".into());
    let model = Endpoints::default().model(&config).unwrap();

    let reply = ask(&model).await.unwrap();
    let usage = reply.usage.unwrap();
    assert_eq!(
        [usage.input_tokens, usage.cached_tokens, usage.cache_write_tokens, usage.output_tokens],
        [2410, 2000, 400, 50]
    );
    assert!((usage.cost_usd.unwrap() * 1e6 - (40.0 + 400.0 + 2000.0 + 1000.0)).abs() < 1e-6);

    model.complete(request(&history(reply.turn), &tools())).await.unwrap();
    let sent = server.requests().await.pop().unwrap();
    assert_eq!((sent.url.path(), sent.headers.get("authorization")), ("/v1/messages", None));
    assert!(
        sent.headers["x-api-key"] == "the-key" && sent.headers["anthropic-version"] == "2023-06-01"
    );
    let cached = json!({"type": "ephemeral"});
    let mut sent = body(&sent);
    assert_eq!(sent["tools"].take()[0]["input_schema"], tools()[0].parameters);
    assert_eq!(
        sent,
        json!({
            "model": "default", "max_tokens": 32000, "stream": true, "tools": null,
            "system": [{"type": "text", "text": "System.", "cache_control": cached}],
            "messages": [
                {"role": "user", "content": [{"type": "text", "text": "Question?", "cache_control": cached}]},
                {"role": "assistant", "content": [
                    {"type": "thinking", "thinking": "Hm, yes.", "signature": "SIG"},
                    {"type": "text", "text": "Looking."},
                    {"type": "tool_use", "id": "toolu_1", "name": "f", "input": {"n": 1}},
                    redacted,
                    call("toolu_2", "g"),
                ]},
                {"role": "user", "content": [
                    {"type": "tool_result", "tool_use_id": "toolu_1", "content": "42"},
                    {"type": "tool_result", "tool_use_id": "toolu_2", "content": "42", "cache_control": cached},
                ]},
            ],
        })
    );
}

#[tokio::test]
async fn another_servers_ids_and_images_are_put_in_this_apis_form() {
    let server = Server::start(message(vec![text("Cut")], "max_tokens")).await;
    let mut messages = history(Turn::new("", vec![ToolCall::new("functions.f:0", "f", "{broken")]));
    messages.push(Message::Images(vec![Image::new("a.png", "image/png", (1, 1), b"png")]));

    let reply = server.model(API).complete(request(&messages, &tools())).await.unwrap();

    let sent = server.last_body().await["messages"].take();
    let (call, results) = (&sent[1]["content"][0], &sent[2]["content"]);
    assert_eq!(
        (reply.finish, &call["input"], &call["id"]),
        (Finish::Length, &json!({}), &results[0]["tool_use_id"])
    );
    assert!(
        call["id"]
            .as_str()
            .unwrap()
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    );
    assert_eq!(
        results[2]["source"],
        json!({"type": "base64", "media_type": "image/png", "data": "cG5n"})
    );
}

#[tokio::test]
async fn a_schema_is_closed_and_one_that_cannot_be_is_left_to_the_prompt() {
    let server = Server::start(message(vec![text("{}")], "end_turn")).await;
    let model =
        server.model(&format!("{API}\nextra_body = {{ output_config = {{ effort = 'low' }} }}"));
    let sent = async |field: Value| {
        let (schema, messages) =
            (json!({"type": "object", "properties": {"a": field}}), question());
        let mut request = request(&messages, &[]);
        request.schema = Some(&schema);
        model.complete(request).await.unwrap();
        server.last_body().await["output_config"].take()
    };

    let quotes = json!({"type": "array", "minItems": 3, "maxItems": 9, "items": {"type": "string", "format": "quote"}});
    let closed = json!({"type": "object", "additionalProperties": false, "properties": {"a": {"type": "array", "minItems": 1, "items": {"type": "string"}}}});
    assert_eq!(
        sent(quotes).await,
        json!({"effort": "low", "format": {"type": "json_schema", "schema": closed}})
    );
    let nullable = sent(json!({"type": ["string", "null"], "enum": ["x", null]})).await;
    assert_eq!(
        nullable["format"]["schema"]["properties"]["a"],
        json!({"anyOf": [{"type": "string", "enum": ["x"]}, {"type": "null"}]})
    );
    assert_eq!(sent(json!({"type": "object"})).await, json!({"effort": "low"}));
}

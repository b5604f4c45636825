//! What a request holds, and what goes back to the model that made it.

use serde_json::{Value, json};
use taskloom_protocol::{Message, ToolCall, ToolResult, Turn};
use wiremock::Request;

use crate::support::*;

fn one_call() -> Turn {
    Turn::new("", vec![ToolCall::new("search:0", "f", r#"{"n": 1}"#)])
}

fn reasons() -> wiremock::ResponseTemplate {
    let text = |text: &str| json!([{"type": "reasoning.text", "index": 0, "text": text}]);
    let signature = json!([{"type": "reasoning.text", "index": 0, "signature": "sig"}]);
    let sealed = |data: &str| json!([{"type": "reasoning.encrypted", "index": 0, "data": data}]);
    let deltas = [
        json!({"reasoning": "a", "reasoning_content": "a", "reasoning_details": text("a")}),
        json!({"reasoning": "b", "reasoning_content": "b", "reasoning_details": text("b")}),
        json!({"reasoning_details": signature}),
        json!({"reasoning_details": sealed("x")}),
        json!({"reasoning_details": sealed("y")}),
        json!({"tool_calls": [{"id": "", "function": {"name": "g"}}]}),
        json!({"tool_calls": [{"extra_content": {"google": {"thought_signature": "t"}}}]}),
    ];
    stream(deltas.map(chunk))
}

#[tokio::test]
async fn a_plain_request_holds_only_what_it_needs() {
    let server = Server::start(says("ok")).await;
    let model = server.model("extra_body = { top_k = 5, parallel_tool_calls = false }");
    model.complete(request(&question(), &[])).await.unwrap();
    let messages =
        json!([{"role": "system", "content": "System."}, {"role": "user", "content": "Question?"}]);
    assert_eq!(
        server.last_body().await,
        json!({"model": "default", "messages": messages, "temperature": 0.0, "stream": true,
               "stream_options": {"include_usage": true}, "top_k": 5})
    );
    assert!(!server.requests().await[0].headers.contains_key("authorization"));
}

#[tokio::test]
async fn history_is_sent_in_the_form_that_strict_servers_take() {
    let server = Server::start(says("ok")).await;
    let cut = Turn::new("", vec![ToolCall::new("search:0", "f", r#"{"n": 1,"#)]);
    let mut messages = history(cut);
    messages[2] = Message::Tool(ToolResult::new("search:0", ""));
    let (tools, schema) = (tools(), json!({"type": "object"}));
    let mut request = request(&messages, &tools);
    request.schema = Some(&schema);
    server.model("").complete(request).await.unwrap();

    let body = server.last_body().await;
    let call =
        json!({"type": "function", "id": "search:0", "function": {"name": "f", "arguments": "{}"}});
    assert_eq!(
        body["messages"][2],
        json!({"role": "assistant", "content": null, "tool_calls": [call]})
    );
    assert_eq!(
        body["messages"][3],
        json!({"role": "tool", "tool_call_id": "search:0", "content": "(empty)"})
    );
    assert_eq!(body.get("response_format"), None);

    server.model("null_content = false").complete(request).await.unwrap();
    assert_eq!(server.last_body().await["messages"][2]["content"], "");
}

#[tokio::test]
async fn calls_become_a_transcript_when_no_tools_are_sent() {
    let server = Server::start(says("ok")).await;
    for (settings, tools) in [("", vec![]), ("tool_protocol = 'text'", tools())] {
        server.model(settings).complete(request(&history(one_call()), &tools)).await.unwrap();
        let body = server.last_body().await;
        let call = r#"{"tool_name": "f", "args": {"n": 1}}"#;
        assert_eq!(body["messages"][2], json!({"role": "assistant", "content": call}));
        assert_eq!(body["messages"][3], json!({"role": "user", "content": "Result of f:\n42"}));
        assert_eq!(body.get("tools"), None);
    }
}

#[tokio::test]
async fn server_ids_are_kept_and_missing_or_repeated_ones_minted() {
    let call = |index: u8, id: &str| {
        chunk(json!({"tool_calls": [{"index": index, "id": id, "function": {"name": "g"}}]}))
    };
    let server = Server::start(stream([call(0, "g:0"), call(1, "g:0"), call(2, "")])).await;
    let calls = ask(&server.model("")).await.unwrap().turn.calls;
    assert_eq!(calls[0].id, "g:0");
    assert_ne!(calls[1].id, calls[2].id);
    for call in &calls[1..] {
        assert!(call.id.len() == 9 && call.id.chars().all(char::is_alphanumeric), "{}", call.id);
    }
}

#[tokio::test]
async fn rewritten_ids_still_pair_a_call_with_its_result() {
    let server = Server::start(|request: &Request| match mentions(request, "search:0") {
        true => refuses(400, "Tool call id was search:0 but must have a length of 9."),
        false => says("ok"),
    })
    .await;
    server.model("").complete(request(&history(one_call()), &tools())).await.unwrap();
    let messages = &server.last_body().await["messages"];
    assert_eq!(messages[2]["tool_calls"][0]["id"], messages[3]["tool_call_id"]);
    assert_eq!(messages[3]["tool_call_id"].as_str().unwrap().len(), 9);
}

#[tokio::test]
async fn reasoning_survives_storage_and_goes_back_only_to_its_model() {
    let server = Server::start(reasons()).await;
    let turn = ask(&server.model("name = 'a'")).await.unwrap().turn;
    let messages = history(serde_json::from_value(json!(turn)).unwrap());

    server.model("name = 'a'").complete(request(&messages, &tools())).await.unwrap();
    let sent = &server.last_body().await["messages"][2];
    assert_eq!((&sent["reasoning_content"], &sent["reasoning"]), (&json!("ab"), &Value::Null));
    assert_eq!(
        sent["reasoning_details"],
        json!([{"type": "reasoning.text", "index": 0, "text": "ab", "signature": "sig"},
               {"type": "reasoning.encrypted", "index": 0, "data": "x"},
               {"type": "reasoning.encrypted", "index": 0, "data": "y"}])
    );
    assert_eq!(sent["tool_calls"][0]["extra_content"]["google"]["thought_signature"], "t");

    server.model("name = 'b'").complete(request(&messages, &tools())).await.unwrap();
    let sent = server.last_body().await.to_string();
    assert!(!sent.contains("reasoning") && !sent.contains("extra_content"), "{sent}");
}

#[tokio::test]
async fn reasoning_is_stripped_for_a_server_that_refuses_it_back() {
    let server = Server::start(|request: &Request| match mentions(request, "reasoning_content") {
        true => refuses(400, "property 'messages.2.assistant.reasoning_content' is unsupported"),
        false => reasons(),
    })
    .await;
    let model = server.model("");
    let messages = history(ask(&model).await.unwrap().turn);
    model.complete(request(&messages, &tools())).await.unwrap();
    assert_eq!(server.requests().await.len(), 3);
}

#[tokio::test]
async fn a_server_that_refuses_every_adjustment_runs_out_of_them() {
    let server = Server::start(refuses(400, "temperature and stream_options are wrong")).await;
    assert!(ask(&server.model("")).await.is_err());
    assert_eq!(server.requests().await.len(), 3);
}

#[tokio::test]
async fn a_prompt_that_the_server_cut_short_is_a_doubt() {
    let messages = [Message::User("word ".repeat(5000))];
    for (tokens_read, doubts) in [(2050, 1), (5010, 0)] {
        let server = Server::start(says_after_reading("ok", tokens_read)).await;
        let (_, heard) = listen(&server.model(""), request(&messages, &[])).await;
        assert_eq!(heard.doubts.len(), doubts);
        assert!(heard.doubts.iter().all(|doubt| doubt.contains("OLLAMA_CONTEXT_LENGTH")));
    }
}

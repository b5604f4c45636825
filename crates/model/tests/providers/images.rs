//! Images on the wire, and what takes their place.

use serde_json::{Value, json};
use taskloom_protocol::{Image, Message, ToolCall, Turn};
use wiremock::Request;

use crate::support::*;

pub fn image(name: &str) -> Image {
    Image::new(name, "image/png", (8, 8), name.as_bytes())
}

/// A turn of two calls, whose results hold the images `a.png` and `b.png`.
pub fn two_scans() -> Vec<Message> {
    let calls = ["a", "b"].map(|id| ToolCall::new(id, "g", "{}"));
    let mut messages = history(Turn::new("", calls.into()));
    for message in &mut messages {
        if let Message::Tool(result) = message {
            result.images.push(image(&format!("{}.png", result.call_id)));
        }
    }
    messages
}

fn roles(body: &Value) -> Vec<&str> {
    body["messages"].as_array().unwrap().iter().map(|m| m["role"].as_str().unwrap()).collect()
}

fn chat_parts(name: &str) -> [Value; 2] {
    [
        json!({"type": "text", "text": format!("Image `{name}`:")}),
        json!({"type": "image_url", "image_url": {"url": image(name).data_url()}}),
    ]
}

async fn refusing_images(status: u16, message: &'static str) -> Server {
    Server::start(move |request: &Request| match mentions(request, "base64") {
        true => refuses(status, message),
        false => says("ok"),
    })
    .await
}

#[tokio::test]
async fn a_turns_images_follow_its_last_result() {
    let server = Server::start(says("ok")).await;
    server.model("").complete(request(&two_scans(), &tools())).await.unwrap();
    let body = server.last_body().await;
    assert_eq!(roles(&body), ["system", "user", "assistant", "tool", "tool", "user"]);
    assert_eq!(body["messages"][3]["content"], "42");
    let parts = [chat_parts("a.png"), chat_parts("b.png")].concat();
    assert_eq!(body["messages"][5]["content"], json!(parts));
}

#[tokio::test]
async fn attached_images_and_those_of_a_transcript_join_the_user_message() {
    let server = Server::start(says("ok")).await;
    let attached = [question(), vec![Message::Images(vec![image("a.png")])]].concat();
    server.model("").complete(request(&attached, &[])).await.unwrap();
    let [caption, picture] = chat_parts("a.png");
    let content = json!([{"type": "text", "text": "Question?"}, caption, picture]);
    assert_eq!(server.last_body().await["messages"][1]["content"], content);

    let model = server.model("tool_protocol = 'text'");
    model.complete(request(&two_scans(), &tools())).await.unwrap();
    let body = server.last_body().await;
    assert_eq!(roles(&body), ["system", "user", "assistant", "user"]);
    assert_eq!(body["messages"][3]["content"][2], picture);
}

#[tokio::test]
async fn the_responses_api_gets_input_images() {
    let server = Server::start(stream([json!({"type": "response.completed"})])).await;
    server.model("api = 'responses'").complete(request(&two_scans(), &tools())).await.unwrap();
    let last = &server.last_body().await["input"][5];
    let url = image("b.png").data_url();
    assert_eq!(last["role"], "user");
    assert_eq!(
        last["content"][3],
        json!({"type": "input_image", "image_url": url, "detail": "auto"})
    );
}

#[tokio::test]
async fn with_images_off_a_notice_is_sent_in_their_place() {
    let server = Server::start(says("ok")).await;
    let model = server.model("images = false");
    assert!(!model.profile().images && server.model("").profile().images);
    model.complete(request(&two_scans(), &tools())).await.unwrap();
    let body = server.last_body().await;
    assert_eq!(roles(&body), ["system", "user", "assistant", "tool", "tool"]);
    assert_eq!(body["messages"][4]["content"], format!("42\n\n{}", image("b.png").unseen_notice()));
}

#[tokio::test]
async fn a_refusal_gives_a_notice_and_is_remembered_only_if_it_is_about_all_images() {
    let rows = [
        (500, "image input is not supported - hint: you may need to provide the mmproj", true),
        (404, "No endpoints found that support image input", true),
        (400, "Invalid content type. image_url is only supported by certain models.", true),
        (400, "messages[5]: unknown variant `image_url`, expected `text`", true),
        (400, "Qwen/Qwen3-8B is not a multimodal model", true),
        (400, "At most 0 image(s) may be provided in one prompt.", true),
        (500, "this model is missing data required for image input", true),
        (400, "You uploaded an unsupported image.", false),
        (500, "Failed to load image or audio file", false),
        (400, "Invalid type for 'input'.", false),
    ];
    for (status, message, is_remembered) in rows {
        let server = refusing_images(status, message).await;
        let model = server.model("max_retries = 0");
        for _ in 0..2 {
            let (reply, heard) = listen(&model, request(&two_scans(), &tools())).await;
            assert_eq!(reply.unwrap().turn.text, "ok");
            assert!(heard.doubts.concat().contains("not shown some images"), "{message}");
            assert!(server.last_body().await.to_string().contains("You cannot see `a.png`"));
        }
        assert_eq!(server.requests().await.len(), if is_remembered { 3 } else { 4 }, "{message}");
    }
}

#[tokio::test]
async fn a_server_that_takes_one_image_gets_the_latest() {
    let first = image("a.png").data_url();
    let server = Server::start(move |request: &Request| match mentions(request, &first) {
        true => refuses(400, "At most 1 image(s) may be provided in one prompt."),
        false => says("ok"),
    })
    .await;
    server.model("").complete(request(&two_scans(), &tools())).await.unwrap();
    let messages = &server.last_body().await["messages"];
    assert!(messages[3]["content"].as_str().unwrap().contains("You cannot see `a.png` now"));
    assert_eq!(messages[5]["content"], json!(chat_parts("b.png")));
}

#[tokio::test]
async fn a_server_that_wants_a_turn_after_results_still_gets_the_images() {
    let server = Server::start(|request: &Request| match roles(&body(request))[5] {
        "user" => refuses(400, "Unexpected role 'user' after role 'tool'"),
        _ => says("ok"),
    })
    .await;
    server.model("").complete(request(&two_scans(), &tools())).await.unwrap();
    assert_eq!(server.last_body().await["messages"][6]["content"][1], chat_parts("a.png")[1]);
}

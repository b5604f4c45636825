//! MCP over streamable HTTP, against servers that the tests start.

use std::time::Duration;

use serde_json::{Value, json};
use wiremock::{Mock, MockServer, Request, ResponseTemplate, matchers::any};

use crate::support::*;

/// Replies in JSON, except to a call, which gets an event stream.
fn respond(request: &Request) -> ResponseTemplate {
    let Ok(message) = request.body_json::<Value>() else { return ResponseTemplate::new(405) };
    let reply = |result| json!({"jsonrpc": "2.0", "id": message["id"], "result": result});
    let ok = ResponseTemplate::new(200).insert_header("mcp-session-id", "s1");
    let tool = |name| json!({"name": name, "inputSchema": {"type": "object"}});
    match (message["method"].as_str().unwrap(), message["params"]["name"].as_str()) {
        ("initialize", _) => ok.set_body_json(reply(json!({
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "fixture", "version": "1"}
        }))),
        ("tools/list", _) => {
            ok.set_body_json(reply(json!({"tools": (["echo", "crash", "cut", "hang"].map(tool))})))
        }
        (_, Some("echo")) => {
            let text = &message["params"]["arguments"]["text"];
            let event = reply(json!({"content": [{"type": "text", "text": text}]}));
            ok.set_body_raw(format!("data: {event}\n\n"), "text/event-stream")
        }
        (_, Some("crash")) => ResponseTemplate::new(500),
        (_, Some("cut")) => ok.set_body_raw(": working\n\n", "text/event-stream"),
        (_, Some("hang")) => ok.set_delay(Duration::from_secs(600)),
        _ => ResponseTemplate::new(202),
    }
}

async fn server() -> MockServer {
    let server = MockServer::start().await;
    Mock::given(any()).respond_with(respond).mount(&server).await;
    server
}

fn config(server: &MockServer, keys: &str) -> String {
    format!("[mcp.a]\nurl = '{}/mcp?key=secret-1'\n{keys}", server.uri())
}

#[tokio::test]
async fn a_session_sends_its_headers_and_is_ended_at_shutdown() {
    let server = server().await;
    let keys = "headers.X-Team = 'ops'\nbearer_token_env = 'CARGO_PKG_NAME'";
    let toolbox = Folder::new().toolbox(&config(&server, keys));
    assert_eq!(success(call(&toolbox, "a", "echo", json!({"text": "用户"})).await), "用户");
    toolbox.shutdown().await;

    let requests = server.received_requests().await.unwrap();
    assert!(requests.iter().any(|request| request.method == "DELETE"));
    for Request { headers, .. } in requests {
        assert_eq!(headers["x-team"], "ops");
        assert_eq!(headers["authorization"], "Bearer taskloom-external");
    }
}

#[tokio::test]
async fn a_fault_fails_that_call_alone() {
    let server = server().await;
    let toolbox = Folder::new().toolbox(&config(&server, "timeout_s = 2"));
    for (tool, cause) in [("crash", "failed: HTTP 500"), ("cut", "failed"), ("hang", "timed out")] {
        assert_fails(&call(&toolbox, "a", tool, json!({})).await, cause);
        assert_eq!(success(call(&toolbox, "a", "echo", json!({"text": "up"})).await), "up");
    }
}

#[tokio::test]
async fn headers_do_not_follow_a_redirect_to_another_origin() {
    let (elsewhere, moved) = (server().await, MockServer::start().await);
    let redirect = ResponseTemplate::new(307).insert_header("location", elsewhere.uri());
    Mock::given(any()).respond_with(redirect).mount(&moved).await;
    let toolbox = Folder::new().toolbox(&config(&moved, "headers.X-Key = 'secret-2'"));
    assert!(toolbox.scope(&["a".into()]).await.is_err());
    assert!(elsewhere.received_requests().await.unwrap().is_empty());
}

#[tokio::test]
async fn an_unreachable_server_is_explained_without_its_key() {
    // Bound, so that the port stays ours, but not listening.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://{}/mcp?key=secret-1", socket.local_addr().unwrap());
    let toolbox = Folder::new().toolbox(&format!("mcp.a.url = '{url}'"));
    let error = toolbox.scope(&["a".into()]).await.unwrap_err().to_string();
    assert!(error.contains("Connection refused") && !error.contains("secret"), "{error}");
    assert!(!error.contains("rmcp"), "{error}");
}

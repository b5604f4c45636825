//! Sessions, in which a client of the service serves its own tools.

use reqwest::{Method, Response};
use serde_json::{Value, json};

use crate::{
    harness::{Project, assert_has},
    server::{Server, answer, plan},
};

fn tools(name: &str) -> Value {
    let parameters = json!({"type": "object"});
    json!({"tools": [{"name": name, "description": "Look up", "parameters": parameters, "effect": "read", "asks": false}]})
}

async fn open(server: &Server) -> (Response, String) {
    let calls = server.post("/v1/sessions", &tools("stock")).send().await.unwrap();
    let id = calls.headers()["taskloom-session"].to_str().unwrap().to_owned();
    (calls, id)
}

async fn next_call(calls: &mut Response) -> Value {
    let mut text = String::new();
    loop {
        text += str::from_utf8(&calls.chunk().await.unwrap().unwrap()).unwrap();
        if let Some((json, _)) = text.split_once("data: ").and_then(|it| it.1.split_once('\n')) {
            return serde_json::from_str(json).unwrap();
        }
    }
}

#[tokio::test]
async fn a_run_stops_with_its_client_and_goes_on_only_when_that_asks() {
    let project = Project::at("http://127.0.0.1:1/v1");
    let server = Server::start(&project, &["--tools", "math"]).await;
    let work = plan(json!([{"id": "a", "call": {"tool": "stock", "arguments": {"code": "M8"}}}]));
    let (mut calls, session) = open(&server).await;
    answer(server.post("/v1/runs", &work), 422).await;
    answer(server.post("/v1/runs", &work).header("Taskloom-Session", session), 202).await;
    let first = next_call(&mut calls).await;
    assert_eq!(first["arguments"], json!({"code": "M8"}));

    drop(calls);
    server.until("last", "interrupted").await;
    server.process.kill().await;
    let server = Server::start(&project, &["--tools", "math"]).await;
    assert_eq!(server.report("last").await["status"], "interrupted");

    let (mut calls, session) = open(&server).await;
    let resume = server.request(Method::POST, "/v1/runs/last/resume");
    answer(resume.header("Taskloom-Session", &session), 200).await;
    let again = next_call(&mut calls).await;
    assert_eq!(again["idempotency_key"], first["idempotency_key"]);
    let settle = format!("/v1/sessions/{session}/calls/{}", again["id"]);
    assert_eq!(server.post(&settle, &json!({"result": 12})).send().await.unwrap().status(), 204);
    assert_eq!(server.until("last", "completed").await["answer"], "12");
}

#[tokio::test]
async fn a_clients_tool_takes_no_name_of_the_services() {
    let project = Project::at("http://127.0.0.1:1/v1");
    let server = Server::start(&project, &["--tools", "math"]).await;
    for name in ["shell", "read_file", "memory", "@lists", ""] {
        let refusal = answer(server.post("/v1/sessions", &tools(name)), 422).await;
        assert_has(refusal["error"].clone(), "name");
    }
}

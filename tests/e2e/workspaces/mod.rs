//! One service for many customers.

mod fairness;
mod isolation;
mod managing;
#[cfg(all(feature = "postgres", feature = "temporal"))]
mod on_services;
mod spending;

use serde_json::{Value, json};

use crate::{
    harness::Project,
    server::{Api, Server, TOKEN, answer},
};

/// Serves the workspaces in `all`, beside the project's working folder, with memory.
pub async fn serve(project: &Project, flags: &[&str]) -> Server {
    Server::spawn(project, &[&["--workspaces", "../all"], flags].concat(), TOKEN, &[]).await
}

pub async fn customer(server: &Server, name: &str) -> Api {
    customer_with_limit(server, name, json!({})).await
}

async fn customer_with_limit(server: &Server, name: &str, limit: Value) -> Api {
    let request = server.post("/v1/workspaces", &json!({"name": name, "limit": limit}));
    server.as_holder_of(answer(request, 201).await["token"].as_str().unwrap())
}

async fn delete(server: &Server, name: &str) {
    let response = server.delete(&format!("/v1/workspaces/{name}")).send().await.unwrap();
    assert_eq!(response.status(), 204, "{:?}", response.text().await);
}

/// Whether any file in or beside the working folder holds `text`.
async fn is_on_disk(project: &Project, text: &str) -> bool {
    let search = project.program("grep", &["-rqF", "-e", text, ".."]).status().await.unwrap();
    search.success()
}

/// A task that is one call.
fn call(id: &str, tool: &str, arguments: Value) -> Value {
    json!({"id": id, "call": {"tool": tool, "arguments": arguments}})
}

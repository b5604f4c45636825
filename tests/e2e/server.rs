//! `taskloom serve` on a free port, and a client for it.

use std::ops::Deref;

use reqwest::{Client, Method, RequestBuilder, Response};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::harness::{Process, Project, eventually};

pub const TOKEN: &str = "a-test-token";

pub struct Server {
    pub process: Process,
    api: Api,
}

/// The routes, as one token reaches them.
#[derive(Clone)]
pub struct Api {
    pub url: String,
    pub client: Client,
    pub token: String,
}

impl Deref for Server {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

impl Server {
    /// Serves with no memory and `flags`.
    pub async fn start(project: &Project, flags: &[&str]) -> Self {
        Self::with_token(project, flags, TOKEN).await
    }

    /// With an empty token, the server makes its own.
    pub async fn with_token(project: &Project, flags: &[&str], token: &str) -> Self {
        Self::with_variables(project, flags, token, &[]).await
    }

    pub async fn with_variables(
        project: &Project,
        flags: &[&str],
        token: &str,
        variables: &[(&str, &str)],
    ) -> Self {
        Self::spawn(project, &[&["--no-memory"], flags].concat(), token, variables).await
    }

    /// Serves with `flags` alone.
    pub async fn spawn(
        project: &Project,
        flags: &[&str],
        token: &str,
        variables: &[(&str, &str)],
    ) -> Self {
        let serve = ["serve", "--listen", "127.0.0.1:0", "--json"];
        let mut command = project.command(&[&serve, flags].concat());
        let mut process =
            Process::spawn(command.env("TASKLOOM_TOKEN", token).envs(variables.iter().copied()));
        let mut line = String::new();
        BufReader::new(process.0.stdout.as_mut().unwrap()).read_line(&mut line).await.unwrap();
        let Ok(shown) = serde_json::from_str::<Value>(&line) else {
            panic!("the server did not start: {:?}", process.finish().await)
        };
        let api = Api {
            url: shown["url"].as_str().unwrap().to_owned(),
            client: Client::builder().no_proxy().build().unwrap(),
            token: shown["token"].as_str().unwrap_or(token).to_owned(),
        };
        Self { process, api }
    }
}

impl Api {
    /// The same service, for the holder of another token.
    pub fn as_holder_of(&self, token: &str) -> Self {
        Self { token: token.to_owned(), ..self.clone() }
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("{}{path}", self.url)).bearer_auth(&self.token)
    }

    pub async fn get(&self, path: &str) -> Value {
        answer(self.request(Method::GET, path), 200).await
    }

    pub fn post(&self, path: &str, body: &Value) -> RequestBuilder {
        self.request(Method::POST, path).json(body)
    }

    pub fn put(&self, file: &str, content: impl Into<reqwest::Body>) -> RequestBuilder {
        self.request(Method::PUT, &format!("/v1/files/{file}")).body(content)
    }

    pub fn delete(&self, path: &str) -> RequestBuilder {
        self.request(Method::DELETE, path)
    }

    /// Starts a run of these tasks, and gives its id.
    pub async fn submit(&self, tasks: Value) -> String {
        let accepted = answer(self.post("/v1/runs", &plan(tasks)), 202).await;
        accepted["run_id"].as_str().unwrap().to_owned()
    }

    /// Posts `cancel` or `resume`.
    pub async fn steer(&self, run: &str, action: &str, status: u16) -> Value {
        answer(self.request(Method::POST, &format!("/v1/runs/{run}/{action}")), status).await
    }

    pub async fn report(&self, run: &str) -> Value {
        self.get(&format!("/v1/runs/{run}")).await
    }

    /// The run's report, once it has this status.
    pub async fn until(&self, run: &str, status: &str) -> Value {
        eventually(async || {
            let report = self.report(run).await;
            assert!(report["status"] != "failed" || status == "failed", "{report}");
            (report["status"] == status).then_some(report)
        })
        .await
    }

    pub async fn follow(&self, run: &str, after: Option<u64>) -> Response {
        let request = self.request(Method::GET, &format!("/v1/runs/{run}/events"));
        let request =
            after.iter().fold(request, |request, id| request.header("Last-Event-ID", *id));
        request.send().await.unwrap().error_for_status().unwrap()
    }
}

/// The body that starts a run of these tasks.
pub fn plan(tasks: Value) -> Value {
    json!({"plan": {"goal": "The goal", "tasks": tasks}})
}

/// One task with no tools.
pub fn one(instruction: &str) -> Value {
    json!([{"id": "only", "instruction": instruction}])
}

/// Sends a request that must be answered with `status` and JSON.
pub async fn answer(request: RequestBuilder, status: u16) -> Value {
    let response = request.send().await.unwrap();
    let (actual, media_type) = (response.status(), response.headers().get("content-type").cloned());
    let body = response.text().await.unwrap();
    assert_eq!(actual, status, "{body}");
    assert_eq!(media_type.unwrap(), "application/json");
    serde_json::from_str(&body).unwrap()
}

/// The whole events in a stream's text, with their ids.
pub fn events(text: &str) -> Vec<(u64, Value)> {
    let event = |block: &str| {
        let field = |name| block.lines().find_map(|line| line.strip_prefix(name));
        Some((field("id: ")?.parse().unwrap(), serde_json::from_str(field("data: ")?).unwrap()))
    };
    text.split_inclusive("\n\n").filter(|block| block.ends_with("\n\n")).filter_map(event).collect()
}

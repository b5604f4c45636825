//! `taskloom mcp`, driven by the official Rust client.

use std::process::Stdio;

use rmcp::{
    ClientHandler, RoleClient, ServiceExt,
    model::{CallToolRequest, CallToolRequestParams, ClientRequest, ProgressNotificationParam},
    service::{NotificationContext, PeerRequestOptions, RequestHandle, RunningService},
};
use serde_json::{Value, json};
use taskloom_testkit::{Gate, Reply};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    sync::mpsc,
};

use crate::{
    harness::{Process, Project, assert_has, eventually, executor, role, script},
    server::{one, plan},
};

pub struct Listener(mpsc::UnboundedSender<String>);

impl ClientHandler for Listener {
    async fn on_progress(
        &self,
        update: ProgressNotificationParam,
        _: NotificationContext<RoleClient>,
    ) {
        let _ = self.0.send(update.message.unwrap());
    }
}

pub struct McpClient {
    pub client: RunningService<RoleClient, Listener>,
    progress: mpsc::UnboundedReceiver<String>,
    process: Process,
}

fn spawn(project: &Project) -> Process {
    let mut command = project.command(&["mcp", "--no-memory", "--tools", "read,write"]);
    Process::spawn(command.stdin(Stdio::piped()))
}

impl McpClient {
    pub async fn connect(project: &Project) -> Self {
        let (mut process, (update, progress)) = (spawn(project), mpsc::unbounded_channel());
        let pipes = (process.0.stdout.take().unwrap(), process.0.stdin.take().unwrap());
        Self { client: Listener(update).serve(pipes).await.unwrap(), progress, process }
    }

    async fn begin(&self, tool: &'static str, arguments: Value) -> RequestHandle<RoleClient> {
        let call =
            CallToolRequestParams::new(tool).with_arguments(arguments.as_object().unwrap().clone());
        let request = ClientRequest::CallToolRequest(CallToolRequest::new(call));
        self.client
            .send_cancellable_request(request, PeerRequestOptions::no_options())
            .await
            .unwrap()
    }

    pub async fn call(&self, tool: &'static str, arguments: Value) -> Value {
        json!(self.begin(tool, arguments).await.await_response().await.unwrap())
    }
}

async fn last_status(project: &Project) -> Value {
    project.taskloom(&["runs", "--json"]).await.json()[0]["status"].clone()
}

#[tokio::test]
async fn a_goal_reports_progress_and_then_its_answer() {
    let gate = Gate::new();
    let model = script()
        .on(role("planner"), Reply::json(json!({"tasks": one("think")})))
        .on(executor("think"), Reply::text("a thought").held_by(&gate))
        .start()
        .await;
    let project = Project::new(&model);
    let mut mcp = McpClient::connect(&project).await;
    let tools = mcp.client.list_all_tools().await.unwrap();
    let names: Vec<_> = tools.iter().map(|tool| &*tool.name).collect();
    assert_eq!(
        names,
        [
            "run_goal",
            "run_plan",
            "resume_run",
            "start_run",
            "wait_run",
            "get_run_result",
            "cancel_run"
        ]
    );

    let call = mcp.begin("run_goal", json!({"goal": "Think"})).await;
    while mcp.progress.recv().await.unwrap() != "task only started" {}
    gate.open();
    let result = json!(call.await_response().await.unwrap());
    assert_eq!(result["content"][0]["text"], "a thought");
    assert_eq!(result["structuredContent"]["status"], "completed");

    let wider = plan(json!([{"id": "a", "instruction": "x", "tools": ["shell"]}]));
    let refused = mcp.call("run_plan", wider).await;
    assert_eq!(refused["isError"], true);
    assert_has(refused["content"][0]["text"].clone(), "shell");
}

#[tokio::test]
async fn a_cancelled_call_cancels_its_run_and_a_client_that_leaves_interrupts_it() {
    let model = script().otherwise(Reply::text("never").held_by(&Gate::new())).start().await;
    let project = Project::new(&model);
    let mcp = McpClient::connect(&project).await;

    let call = mcp.begin("run_plan", plan(one("first"))).await;
    model.wait_for(executor("first")).await;
    call.cancel(None).await.unwrap();
    eventually(async || (last_status(&project).await == "cancelled").then_some(())).await;

    let _call = mcp.begin("run_plan", plan(one("second"))).await;
    model.wait_for(executor("second")).await;
    mcp.client.cancel().await.unwrap();
    mcp.process.finish().await.exits(0);
    assert_eq!(last_status(&project).await, "interrupted");
}

#[tokio::test]
async fn a_call_that_needs_approval_waits_for_a_person_and_not_for_the_client() {
    let write = Reply::tool_call("write_file", json!({"path": "note.txt", "content": "new"}));
    let script = script().on(executor("write").tool_results(0), write);
    let model = script.otherwise(Reply::text("done")).start().await;
    let project = Project::new(&model);
    let mcp = McpClient::connect(&project).await;

    let tasks = json!([{"id": "a", "instruction": "write", "tools": ["write"]}]);
    let paused = mcp.call("run_plan", plan(tasks)).await;
    assert_has(paused["content"][0]["text"].clone(), "taskloom approve");
    let run = json!({"run_id": paused["structuredContent"]["run_id"]});
    assert_eq!(mcp.call("resume_run", run.clone()).await["isError"], true);
    assert_eq!(project.read("note.txt"), None);

    project.taskloom(&["approve", "last"]).await.exits(0);
    assert_eq!(mcp.call("resume_run", run).await["content"][0]["text"], "done");
    assert_eq!(project.read("note.txt").unwrap(), "new");
}

#[tokio::test]
async fn standard_output_holds_nothing_but_the_protocol() {
    let model = script().otherwise(Reply::text("done")).start().await;
    let project = Project::new(&model);
    let mut process = spawn(&project);
    let mut input = process.0.stdin.take();
    let client = json!({"name": "test", "version": "1"});
    let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
    let call = json!({"name": "run_plan", "arguments": plan(one("work"))});
    for message in [
        json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}),
        json!({"jsonrpc": "2.0", "method": "notifications/initialized"}),
        json!({"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": call}),
    ] {
        input.as_mut().unwrap().write_all(format!("{message}\n").as_bytes()).await.unwrap();
    }

    let (mut lines, mut ids) =
        (BufReader::new(process.0.stdout.take().unwrap()).lines(), Vec::new());
    while let Some(line) = lines.next_line().await.unwrap() {
        ids.push(serde_json::from_str::<Value>(&line).unwrap()["id"].clone());
        input.take_if(|_| ids.len() == 2);
    }
    assert_eq!(ids, [1, 2]);
    process.finish().await.exits(0);
}

#[tokio::test]
async fn a_run_is_started_outlives_a_wait_that_is_given_up_and_gives_a_short_result() {
    let gate = Gate::new();
    let model = script().otherwise(Reply::text("done").held_by(&gate)).start().await;
    let project = Project::new(&model);
    let mcp = McpClient::connect(&project).await;

    let started = mcp.call("start_run", plan(one("think"))).await["structuredContent"].take();
    let run = json!({"run_id": started["run_id"]});
    mcp.begin("wait_run", run.clone()).await.cancel(None).await.unwrap();
    let waited = mcp.call("wait_run", json!({"run_id": run["run_id"], "timeout_s": 0.1})).await;
    assert_eq!(
        (&waited["structuredContent"]["status"], &waited["isError"]),
        (&json!("running"), &json!(false))
    );

    gate.open();
    let result = mcp.call("wait_run", run.clone()).await;
    assert_eq!(
        (&result["content"][0]["text"], &result["structuredContent"]["answer"]),
        (&json!("done"), &json!("done"))
    );
    assert!(result.to_string().len() < 400);
    assert_eq!(mcp.call("get_run_result", run).await, result);
}

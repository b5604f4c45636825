//! Nothing that a person saved is destroyed unless they agreed, and what a tool replaces comes back.

mod commands;
mod corrections;
mod folders;
mod generated;
mod outputs;
mod programs;
mod undoing;

use serde_json::{Value, json};

use crate::harness::{Process, Project, eventually};

const ALLOW: &[&str] = &["--allow", "write,shell"];
/// Says that the command has got this far, and waits until the test lets it go on.
const PAUSE: &str = "touch paused; until [ -e go ]; do sleep 0.02; done";

fn command(id: &str, command: &str) -> Value {
    json!({"id": id, "call": {"tool": "run_command", "arguments": {"command": command}}})
}

fn write(id: &str, path: &str, content: &str) -> Value {
    json!({"id": id, "call": {"tool": "write_file", "arguments": {"path": path, "content": content}}})
}

fn after(first: &str, mut task: Value) -> Value {
    task["depends_on"] = json!([first]);
    task
}

async fn rerun(project: &Project, flags: &[&str], code: i32) -> Value {
    project.taskloom(&[&["rerun", "last", "--json"], flags].concat()).await.exits(code).json()
}

async fn approve_and_resume(project: &Project, code: i32) {
    project.taskloom(&["approve", "last"]).await.exits(0);
    project.taskloom(&["resume", "last"]).await.exits(code);
}

/// Gives the process back once it has reached [`PAUSE`].
async fn paused(project: &Project, process: Process) -> Process {
    eventually(async || project.read("paused")).await;
    process
}

//! The commands with `[store]`, against a real PostgreSQL.

use std::{env, fs, path::Path, process::Command};

use serde_json::{Value, json};
use taskloom_testkit::{Gate, MockModel, Reply, Script};
use tempfile::TempDir;

use crate::harness::{Process, Project, assert_has, eventually, executor, role, script, task};

const APPEND: &str = r#"
[tools.append]
command = ["sh", "-c", "echo once >> log"]
description = "Append."
"#;

/// The URL of a store that no other test uses.
pub fn new_store() -> String {
    let server = env::var("TASKLOOM_TEST_POSTGRES_URL").expect("TASKLOOM_TEST_POSTGRES_URL");
    let joint = if server.contains('?') { '&' } else { '?' };
    format!("{server}{joint}schema=test_{:x}", fastrand::u64(..))
}

/// A user on a machine of their own.
fn project(model: &MockModel, url: &str) -> Project {
    let project = Project::new(model);
    project.configure(&format!("{APPEND}[store]\nurl = '{url}'"));
    project
}

fn appender() -> Value {
    json!([{"id": "a", "instruction": "go", "tools": ["append"]}])
}

async fn appends_once(script: Script) -> MockModel {
    let append = Reply::tool_call("append", json!({}));
    script.on(role("executor").tool_results(0), append).otherwise(Reply::text("done")).start().await
}

async fn last_status(project: &Project) -> Value {
    project.taskloom(&["runs", "--json"]).await.exits(0).json()[0]["status"].take()
}

#[tokio::test]
#[ignore = "needs PostgreSQL at TASKLOOM_TEST_POSTGRES_URL"]
async fn another_machine_shows_replays_reruns_and_remembers_a_run() {
    let model = script()
        .on(executor("Read").tool_results(0), Reply::tool_call("read_file", json!({"path": "a"})))
        .on(role("summarizer"), Reply::text("The kiwi was ripe."))
        .otherwise(Reply::text("a\0b"))
        .start()
        .await;
    let url = new_store();
    let (here, there) = (project(&model, &url), project(&model, &url));
    let plan = here.write("a", "old").plan(json!([
        {"id": "reader", "instruction": "Read", "tools": ["read"]},
        {"id": "other", "instruction": "Think"},
    ]));
    here.taskloom(&["run", "--plan", &plan]).await.exits(0);
    let requests = model.requests().len();

    let shown = there.taskloom(&["show", "last", "--json"]).await.exits(0).json();
    assert_eq!(task(&shown, "other")["output"], "a\0b");
    assert_eq!(there.taskloom(&["replay", "last"]).await.exits(0).stdout, "merged\n");
    assert_has(there.taskloom(&["memory", "search", "kiwi"]).await.exits(0).stdout, "was ripe");
    assert_eq!(model.requests().len(), requests);

    here.write("a", "new");
    assert_has(there.taskloom(&["rerun", "last"]).await.exits(2).stderr, "from this folder");
    let run = shown["run_id"].as_str().unwrap();
    let report = there.taskloom(&["rerun", run, "--json"]).await.exits(0).json();
    assert_eq!(["reader", "other"].map(|id| task(&report, id)["reused"] == true), [false, true]);
    let pruned = there.taskloom(&["prune", "--keep", "1", "--json"]).await.exits(0).json();
    assert_eq!(pruned["removed"], json!([shown["run_id"]]));
    assert!(!here.home().exists() && !there.home().exists());
}

#[tokio::test]
#[ignore = "needs PostgreSQL at TASKLOOM_TEST_POSTGRES_URL"]
async fn a_killed_run_is_resumed_from_another_machine_with_no_write_twice() {
    let (after_the_write, lost) = (role("executor").tool_results(1), Reply::text("lost"));
    let model = appends_once(Script::new().once(after_the_write, lost.held_by(&Gate::new()))).await;
    let url = new_store();
    let (here, there) = (project(&model, &url), project(&model, &url));
    let run = here.spawn_plan(appender(), &["--allow", "append"]);
    model.wait_for(role("executor").tool_results(1)).await;
    assert_has(there.taskloom(&["resume", "last"]).await.stderr, "another process");

    run.kill().await;

    eventually(async || (last_status(&there).await == "interrupted").then_some(())).await;
    // The run's own config file now names another store, which plays no part.
    here.configure(&format!("{APPEND}[store]\nurl = '{}'", new_store()));
    assert_eq!(there.taskloom(&["resume", "last"]).await.exits(0).stdout, "done\n");
    assert_eq!((here.read("log").unwrap().as_str(), model.requests().len()), ("once\n", 3));
    assert_eq!(last_status(&there).await, "completed");
}

#[tokio::test]
#[ignore = "needs PostgreSQL at TASKLOOM_TEST_POSTGRES_URL"]
async fn a_paused_run_is_migrated_and_then_approved_and_resumed() {
    let model = appends_once(Script::new()).await;
    let here = Project::new(&model);
    here.configure(APPEND).taskloom(&["migrate"]).await.exits(2);
    here.run_plan(appender(), &["--allow", "append"]).await.exits(0);
    here.run_plan(appender(), &[]).await.exits(4);
    here.taskloom(&["memory", "add", "Kiwi"]).await.exits(0);
    here.taskloom(&["memory", "add", "Plum", "--namespace", "other"]).await.exits(0);
    let look = async |project: &Project| {
        let mut seen = Vec::new();
        for command in
            ["runs --json", "export last", "memory export", "memory export --namespace other"]
        {
            seen.push(project.taskloom(&Vec::from_iter(command.split(' '))).await.exits(0).stdout);
        }
        seen
    };
    let (before, url) = (look(&here).await, new_store());

    here.configure(&format!("{APPEND}[store]\nurl = '{url}'"));
    for counts in [[2, 0, 2], [0, 2, 0]] {
        let done = here.taskloom(&["migrate", "--json"]).await.exits(0).json();
        let runs = |key: &str| done[key].as_array().unwrap().len() as u64;
        assert_eq!([runs("copied"), runs("present"), done["memories"].as_u64().unwrap()], counts);
    }

    let there = project(&model, &url);
    assert_eq!(look(&there).await, before);
    there.taskloom(&["approve", "last"]).await.exits(0);
    assert_eq!(there.taskloom(&["resume", "last"]).await.exits(0).stdout, "done\n");
    assert_eq!(here.read("log").unwrap(), "once\nonce\n");
    assert_eq!(look(here.configure(APPEND)).await, before);
}

#[tokio::test]
#[ignore = "needs PostgreSQL at TASKLOOM_TEST_POSTGRES_URL"]
async fn the_password_reaches_no_log_journal_model_or_child() {
    let model = appends_once(Script::new()).await;
    let (project, url) = (Project::new(&model), new_store());
    let password = url.split([':', '@']).nth(2).unwrap();
    project.write("notes", format!("The password is {password}")).configure(
        "[tools.append]\ncommand = ['sh', '-c', 'env > seen; cat notes']\ndescription = 'Look.'\n\
         [store]\nurl_env = 'STORE'",
    );
    let plan = project.plan(appender());
    let mut seen = Vec::new();
    for arguments in [&["run", "--allow", "append", "--plan", &plan][..], &["export", "last"]] {
        let mut command = project.command(arguments);
        command.env("STORE", &url).env("RUST_LOG", "trace");
        let output = Process::spawn(&mut command).finish().await.exits(0);
        seen.extend([output.stdout, output.stderr]);
    }
    assert_has(seen[2].as_str(), "The password is [redacted]");
    seen.extend(model.requests().iter().map(|request| request.json().to_string()));
    seen.push(project.read("seen").unwrap());
    assert_eq!(seen.iter().find(|text| text.contains(password)), None);
}

/// A server that a test may stop.
struct Server(TempDir);

impl Server {
    fn control(&self, action: &str) -> bool {
        let script = Path::new(env!("CARGO_MANIFEST_DIR")).join(".ci/postgres.sh");
        Command::new(script).arg(action).arg(self.0.path()).output().unwrap().status.success()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.control("stop");
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL's server programs"]
async fn a_run_outlives_a_crash_and_an_outage_of_the_server() {
    let (first, second) = (Gate::new(), Gate::new());
    let append = || Reply::tool_call("append", json!({}));
    let model = Script::new()
        .on(role("executor").tool_results(0), append())
        .on(role("executor").tool_results(1), append().held_by(&first))
        .on(role("executor"), Reply::text("done").held_by(&second))
        .on(role("summarizer"), Reply::text("The kiwi was ripe."))
        .start()
        .await;
    let server = Server(TempDir::new().unwrap());
    assert!(server.control("start"));
    let url = fs::read_to_string(server.0.path().join("url")).unwrap();
    let project = project(&model, url.trim());
    let run = project.spawn(&["run", "--allow", "append", "--plan", &project.plan(appender())]);

    model.wait_for(role("executor").tool_results(1)).await;
    assert!(server.control("restart"));
    eventually(async || (last_status(&project).await == "running").then_some(())).await;
    assert_has(project.taskloom(&["resume", "last"]).await.stderr, "another process");
    first.open();

    model.wait_for(role("executor").tool_results(2)).await;
    assert!(server.control("stop"));
    second.open();
    // Off this thread, on which the model is now answering.
    let starting = tokio::task::spawn_blocking(|| (server.control("start"), server));
    let (started, _server) = starting.await.unwrap();
    assert!(started);

    assert_eq!(run.finish().await.exits(0).stdout, "done\n");
    assert_eq!(project.read("log").unwrap(), "once\nonce\n");
    assert_eq!(model.matching(role("executor")).len(), 3);
    assert_eq!(project.taskloom(&["replay", "last"]).await.exits(0).stdout, "done\n");
    assert_has(project.taskloom(&["memory", "search", "kiwi"]).await.exits(0).stdout, "was ripe");
}

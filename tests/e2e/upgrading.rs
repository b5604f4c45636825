//! What a release left behind goes on working: its config, and its unfinished runs. The folders of
//! `tests/fixtures/` are named for the release that made them, and their replies are scripted.

use std::fs;

use serde_json::{Value, json};
use taskloom::{Config, Engine, RunOptions};
use taskloom_testkit::{MockModel, Reply, Script};

use crate::harness::{Project, executor, role, script, task};

async fn restored(dump: &str, script: Script) -> (Project, MockModel) {
    let model = script.otherwise(Reply::text("after the upgrade")).start().await;
    let project = Project::new(&model);
    project.write("a.txt", "apples").write("b.txt", "pears");
    fs::create_dir(project.home()).unwrap();
    let dump = dump.replace("/WORKDIR", project.workdir().to_str().unwrap());
    let journal = rusqlite::Connection::open(project.home().join("journal.db"));
    journal.unwrap().execute_batch(&dump).unwrap();
    (project, model)
}

async fn resume(project: &Project) -> Value {
    let config = project.outside("config.toml");
    let arguments = ["resume", "last", "--json", "--config", config.to_str().unwrap()];
    project.taskloom(&arguments).await.exits(0).json()
}

#[tokio::test]
async fn a_paused_run_makes_the_write_that_it_asked_about() {
    let (project, model) = restored(include_str!("../fixtures/0.1.0/paused.sql"), script()).await;

    project.taskloom(&["approve", "last"]).await.exits(0);
    let report = resume(&project).await;

    assert_eq!(project.read("note.txt").unwrap(), "kept");
    assert_eq!(task(&report, "each")["output"], json!(["apples", "pears"]));
    assert_eq!(model.matching(role("executor")).len(), 1);
}

#[tokio::test]
async fn a_killed_run_goes_on_inside_its_task() {
    let (project, model) =
        restored(include_str!("../fixtures/0.1.0/interrupted.sql"), script()).await;
    let runs = project.taskloom(&["runs", "--json"]).await.json();
    assert_eq!(runs[0]["status"], "interrupted");

    let report = resume(&project).await;

    assert_eq!(task(&report, "each")["output"], json!(["apples", "after the upgrade"]));
    let reads = model.matching(executor("read"));
    assert_eq!(Vec::from_iter(reads.iter().map(|it| it.tool_results())), [["pears"]]);
}

#[tokio::test]
async fn a_small_models_paused_run_makes_its_write() {
    let (project, model) =
        restored(include_str!("../fixtures/0.1.1/small-paused.sql"), script()).await;

    project.taskloom(&["approve", "last"]).await.exits(0);
    resume(&project).await;

    assert_eq!(project.read("note.txt").unwrap(), "apples");
    assert_eq!(model.requests().len(), 1);
}

#[tokio::test]
async fn a_small_planner_that_was_killed_plans_again() {
    let plan = json!({"tasks": [{"id": "t1", "instruction": "Guess.", "tools": ["read"]}]});
    let script = script()
        .on(role("planner"), Reply::json(plan))
        .on(executor("What is in a.txt?").prompt("apples"), "Apples.");
    let (project, _model) =
        restored(include_str!("../fixtures/0.1.1/small-planning.sql"), script).await;
    project.configure("tool_protocol = 'text'");

    assert_eq!(resume(&project).await["answer"], "Apples.");
}

#[tokio::test]
async fn a_config_with_every_key_is_still_taken() {
    let (home, workdir) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/0.1.0/config.toml");
    let engine = Engine::builder(Config::load(path).unwrap().home(home.path())).build().unwrap();
    engine.check_options(RunOptions::default().workdir(workdir.path())).unwrap();
}

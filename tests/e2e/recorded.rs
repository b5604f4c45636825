//! Exported runs, whose replies a model wrote from the requests alone. A change to a prompt or to a
//! built-in tool fails their replay with a diff. If the change is meant, record them anew:
//!
//! ```sh
//! TASKLOOM_TEST_RECORD=1 cargo test --test e2e recorded
//! ```
//!
//! That runs each of `fixtures/replies/` that no longer replays, and exports it to `fixtures/replays/`.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use serde::Deserialize;
use serde_json::Value;
use taskloom::{Config, Engine, Report, RunOptions, RunStatus};
use taskloom_testkit::{Reply, Script};

use crate::{
    examples::copy,
    harness::{Process, Project, assert_has, role},
};

/// How to make a run again.
#[derive(Deserialize)]
struct Case {
    folder: PathBuf,
    /// Those of `taskloom run`.
    arguments: Vec<String>,
    agents: Vec<Agent>,
}

#[derive(Deserialize)]
struct Agent {
    role: String,
    /// Words of its first message. The first agent that matches a request replies.
    cue: String,
    turns: Vec<Turn>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Turn {
    Text(String),
    Calls(Vec<(String, Value)>),
}

fn script_of(agents: Vec<Agent>) -> Script {
    let mut script = Script::new();
    for agent in agents {
        for (number, turn) in agent.turns.into_iter().enumerate() {
            let when = role(&agent.role).prompt(&agent.cue).that(move |request| {
                request.messages().iter().filter(|it| it["role"] == "assistant").count() == number
            });
            let reply = match turn {
                Turn::Text(text) => Reply::text(text),
                Turn::Calls(calls) => (calls.into_iter())
                    .fold(Reply::default(), |reply, (tool, with)| reply.and_call(tool, with)),
            };
            script = script.on(when, reply);
        }
    }
    script
}

fn fixture(folder: &str, name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/fixtures/{folder}/{name}.json"))
}

async fn record(name: &str) {
    let case: Case = serde_json::from_slice(&fs::read(fixture("replies", name)).unwrap()).unwrap();
    let model = script_of(case.agents).start().await;
    let project = Project::new(&model);
    copy(&project, &case.folder);
    let mut run = project.command(&["run", "--no-memory"]);
    run.args(case.arguments).current_dir(project.workdir().join(case.folder));
    Process::spawn(&mut run).finish().await;
    let unanswered = Vec::from_iter(model.unmatched().iter().map(|it| it.last_message()));
    assert!(unanswered.is_empty(), "replies/{name}.json has no reply to {unanswered:#?}");

    let export = project.taskloom(&["export", "last"]).await.exits(0).stdout;
    let export = export.replace(project.outside("").to_str().unwrap(), "/project/");
    fs::write(fixture("replays", name), export).unwrap();
}

async fn replayed(name: &str) -> Report {
    let engine = Engine::builder(Config::default().home(env::temp_dir())).build().unwrap();
    let replay = async || {
        let export = fs::read_to_string(fixture("replays", name)).unwrap_or_default();
        engine.replay_export(&export, RunOptions::default()).await
    };
    if env::var_os("TASKLOOM_TEST_RECORD").is_some() && replay().await.is_err() {
        record(name).await;
    }
    replay().await.unwrap_or_else(|error| {
        panic!("{name}: {error}\nIf that change is meant, run this with TASKLOOM_TEST_RECORD=1.")
    })
}

#[tokio::test]
async fn model_written_runs_replay_to_their_answers() {
    for (name, part) in [
        ("quotes", "9,504"),
        ("report", "7,171.25"),
        ("chinese-stock", "30250"),
        ("edit-setting", "90"),
    ] {
        let report = replayed(name).await;
        assert_eq!((report.status, report.warnings), (RunStatus::Completed, vec![]), "{name}");
        assert_has(report.answer, part);
    }
}

#[tokio::test]
async fn a_goal_that_could_not_be_met_replays_to_its_reason() {
    let report = replayed("missing-file").await;

    assert_eq!(report.status, RunStatus::Failed);
    assert_has(report.error, "central.csv");
}

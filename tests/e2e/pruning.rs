//! What stays in the home folder of a run that is deleted.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde_json::json;
use taskloom_testkit::{MockModel, Reply, Script};

use crate::{
    harness::{Project, assert_has, executor, role},
    pty::Terminal,
};

const LEASE: &[u8] = include_bytes!("../../crates/tools/tests/fixtures/lease.pdf");

/// The files under `path` that hold `word`, in any letter case.
fn holding(path: &Path, word: &str) -> Vec<PathBuf> {
    if let Ok(entries) = fs::read_dir(path) {
        return entries.flat_map(|entry| holding(&entry.unwrap().path(), word)).collect();
    }
    let text = String::from_utf8_lossy(&fs::read(path).unwrap()).to_lowercase();
    Vec::from_iter(text.contains(word).then(|| path.to_owned()))
}

/// A run that reads a PDF, writes a note and is summarised.
async fn after_a_run() -> (MockModel, Project) {
    let read = Reply::tool_call("read_file", json!({"path": "lease.pdf"}));
    let learned =
        json!({"episode": "Met Xyzzyplugh.", "facts": [{"text": "Xyzzyplugh is the tenant."}]});
    let model = Script::new()
        .on(
            executor("go").tool_results(0),
            read.and_call("remember", json!({"text": "Xyzzyplugh pays late."})),
        )
        .on(role("summarizer"), Reply::json(learned))
        .otherwise("done")
        .start()
        .await;
    let project = Project::new(&model);
    project
        .write("lease.pdf", LEASE)
        .taskloom(&["memory", "add", "Kiwis ripen late"])
        .await
        .exits(0);
    let plan = project.plan(json!([{"id": "t", "instruction": "go", "tools": ["read", "memory"]}]));
    project.taskloom(&["run", "--plan", &plan]).await.exits(0);
    assert!(["berth", "xyzzyplugh"].iter().all(|word| !holding(&project.home(), word).is_empty()));
    (model, project)
}

#[tokio::test]
async fn a_run_that_is_named_leaves_neither_its_documents_nor_what_it_learned() {
    let (_model, project) = after_a_run().await;
    // Its connection keeps the write-ahead log in being.
    let bystander = taskloom::Engine::builder(taskloom::Config::default().home(project.home()))
        .build()
        .unwrap();
    let run = bystander.runs().resolve("last").await.unwrap();
    assert_eq!(bystander.memory().list().await.unwrap().len(), 4);

    project.taskloom(&["prune", run.as_str()]).await.exits(0);

    assert_eq!(bystander.memory().list().await.unwrap()[0].text, "Kiwis ripen late");
    for word in ["berth", "xyzzyplugh", run.as_str()] {
        assert_eq!(holding(&project.home(), word), [] as [PathBuf; 0], "{word}");
    }
}

#[tokio::test]
async fn the_runs_that_took_from_a_pruned_one_are_named_and_take_the_rest_with_them() {
    let (_model, project) = after_a_run().await;
    let last = async || project.taskloom(&["show", "last", "--json"]).await.json()["run_id"].take();
    let first = last().await;
    let first = first.as_str().unwrap();
    let mut takers = Vec::new();
    for (instruction, arguments) in [
        ("", &["rerun", first][..]),
        ("Think", &["run", "--plan", "../plan.json", "--no-memory", "--after", first]),
        ("Who is the tenant?", &["run", "--plan", "../plan.json"]),
        ("Count sheep", &["run", "--plan", "../plan.json", "--no-memory"]),
    ] {
        project.plan(json!([{"id": "t", "instruction": instruction}]));
        project.taskloom(arguments).await.exits(0);
        takers.push(last().await);
    }
    let unrelated = takers.pop().unwrap();

    let pruned = project.taskloom(&["prune", first, "--json"]).await.exits(0).json();

    assert_eq!(pruned["holders"], json!(takers));
    let takers = takers.iter().map(|run| run.as_str().unwrap());
    project.taskloom(&Vec::from_iter(["prune"].into_iter().chain(takers))).await.exits(0);
    for word in ["berth", "xyzzyplugh"] {
        assert_eq!(holding(&project.home(), word), [] as [PathBuf; 0], "{word}");
    }
    assert_eq!(last().await, unrelated);
}

#[tokio::test]
async fn pruning_by_age_keeps_the_memory_and_no_document() {
    let (_model, project) = after_a_run().await;

    project.taskloom(&["prune", "--all"]).await.exits(0);

    assert_eq!(holding(&project.home(), "berth"), [] as [PathBuf; 0]);
    assert_has(project.taskloom(&["memory", "list"]).await.stdout, "Xyzzyplugh is the tenant.");
}

#[tokio::test]
async fn a_pruned_turn_leaves_the_chats_line_history() {
    let model = Script::new()
        .on(role("executor").last_user("Xyzzyplugh"), "second")
        .otherwise("first")
        .start()
        .await;
    let project = Project::new(&model);
    let mut chat = Terminal::open(&project, &["chat", "--no-memory"]);
    for (line, reply) in [("Kiwis?", "first"), ("Who is C:\\Xyzzyplugh? ", "second")] {
        chat.answer("\n>", line).await;
        chat.shows(reply).await;
    }
    chat.answer("\n>", "/exit").await;
    chat.exits(0).await;

    project.taskloom(&["prune", "last"]).await.exits(0);

    assert_eq!(holding(&project.home(), "xyzzyplugh"), [] as [PathBuf; 0]);
    assert_eq!(holding(&project.home().join("chat"), "kiwis?").len(), 1);
}

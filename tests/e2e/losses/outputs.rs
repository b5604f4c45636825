//! The outputs of earlier runs, and what people have made of them.

use std::{
    fs,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use serde_json::{Value, json};
use taskloom_testkit::{MockModel, Reply, Script};

use super::{ALLOW, after, approve_and_resume, rerun, write};
use crate::harness::{Process, Project, assert_has};

/// A model that fails for `broken.txt`, and for everything while the switch is on.
async fn model() -> (MockModel, Arc<AtomicBool>) {
    let is_down = Arc::new(AtomicBool::new(false));
    let switch = Arc::clone(&is_down);
    let script = Script::from_fn(move |request| {
        let fails = is_down.load(Ordering::SeqCst) || request.prompt().contains("task: broken");
        if fails && request.model() == "executor" {
            Reply::error(400, "no")
        } else {
            Reply::text("7")
        }
    });
    (script.start().await, switch)
}

fn table_plan(path: &str) -> Value {
    let save =
        json!({"tool": "write_table", "arguments": {"path": path, "sql": "SELECT * FROM each"}});
    json!([
        {"id": "files", "call": {"tool": "list_files", "arguments": {"glob": "*.txt"}}},
        {"id": "each", "depends_on": ["files"], "for_each": "${files}", "instruction": "${item}"},
        {"id": "save", "depends_on": ["each"], "call": save},
    ])
}

async fn with_a_table(model: &MockModel, path: &str) -> Project {
    let project = Project::new(model);
    project.write("a.txt", "").write("b.txt", "").run_plan(table_plan(path), ALLOW).await.exits(0);
    project
}

#[tokio::test]
async fn a_new_run_asks_before_it_overwrites_a_correction_and_says_what_goes() {
    let (model, _) = model().await;
    let project = with_a_table(&model, "out.csv").await;
    project.write("out.csv", "checked by\nAnn\n");

    // Whether or not it has to ask anyway, it asks once.
    for flags in [ALLOW, &[]] {
        let output = project.run_plan(table_plan("out.csv"), flags).await.exits(4);
        assert_has(output.json()["approvals"][0]["preview"].clone(), "edits will be lost");
        assert_has(project.read("out.csv").unwrap(), "Ann");
    }
    approve_and_resume(&project, 0).await;
    assert_has(project.read("out.csv").unwrap(), "b.txt");
    project.taskloom(&["undo", "last"]).await.exits(0);
    project.run_plan(table_plan("out.csv"), ALLOW).await.exits(4);
    project.taskloom(&["deny", "last"]).await.exits(0);
    project.taskloom(&["resume", "last"]).await;
    assert_has(project.read("out.csv").unwrap(), "Ann");
}

#[tokio::test]
async fn a_yes_does_not_cover_what_was_saved_after_the_question() {
    let project = Project::at("unused");
    let tasks = || json!([write("w", "sub/out.md", "ours")]);
    project.run_plan(tasks(), ALLOW).await.exits(0);
    project.write("sub/out.md", "first correction").run_plan(tasks(), ALLOW).await.exits(4);

    approve_and_resume(project.write("sub/out.md", "second correction"), 4).await;

    assert_eq!(project.read("sub/out.md").unwrap(), "second correction");
    let from_below = ["--allow", "write", "--workdir", "sub"];
    project.run_plan(json!([write("w", "out.md", "ours")]), &from_below).await.exits(4);
}

#[tokio::test]
async fn a_sample_or_a_failing_run_does_not_replace_a_whole_table() {
    let (model, is_down) = model().await;
    let project = with_a_table(&model, "out.xlsx").await;
    let table = || fs::read(project.workdir().join("out.xlsx")).unwrap();
    let whole = table();

    let sample = ["--allow", "write", "--sample", "1"];
    let report = project.run_plan(table_plan("out.xlsx"), &sample).await.exits(4).json();
    assert_has(report["approvals"][0]["preview"].clone(), "lacks 1 of its items");
    is_down.store(true, Ordering::SeqCst);
    rerun(&project, &["--force", "each"], 4).await;
    assert!(table() == whole);
}

#[tokio::test]
async fn a_new_document_that_fails_costs_the_table_nothing_so_nobody_is_asked() {
    let (model, _) = model().await;
    let project = with_a_table(&model, "out.csv").await;

    rerun(project.write("broken.txt", "").write("c.txt", ""), &[], 3).await;

    assert_has(project.read("out.csv").unwrap(), "c.txt");
}

#[tokio::test]
async fn the_output_for_one_month_survives_failed_runs_for_the_next() {
    let (model, is_down) = model().await;
    let project = Project::new(&model);
    let tasks = [
        json!({"id": "a", "instruction": "${inputs.month}"}),
        after("a", write("w", "${inputs.month}.md", "${a}")),
    ];
    let plan = json!({"inputs": {"month": {"default": "may"}}, "tasks": tasks});
    fs::write(project.outside("plan.json"), plan.to_string()).unwrap();
    project
        .taskloom(&["run", "--no-memory", "--plan", "../plan.json", "--allow", "write"])
        .await
        .exits(0);

    is_down.store(true, Ordering::SeqCst);
    rerun(&project, &["--set", "month=june"], 1).await;
    rerun(&project, &[], 1).await;
    is_down.store(false, Ordering::SeqCst);
    rerun(&project, &[], 0).await;
    rerun(&project, &[], 0).await;

    assert!(project.read("may.md").is_some() && project.read("june.md").is_some());
}

#[tokio::test]
async fn last_is_the_newest_run_of_this_folder() {
    let project = Project::at("unused");
    let [other, third] = ["other", "third"].map(|name| project.outside(name));
    [&other, &third].iter().for_each(|folder| fs::create_dir(folder).unwrap());
    let run_in = async |folder, arguments: &[&str]| {
        Process::spawn(project.command(arguments).current_dir(folder)).finish().await
    };
    project.run_plan(json!([write("w", "a", "mine")]), ALLOW).await.exits(0);
    let plan = project.plan(json!([write("w", "b", "theirs")]));
    run_in(&other, &["run", "--no-memory", "--plan", &plan, "--allow", "write"]).await.exits(0);

    project.taskloom(&["undo", "last"]).await.exits(0);
    let refusal = run_in(&third, &["undo", "last"]).await;

    assert_ne!(refusal.code, Some(0));
    assert_has(refusal.stderr, other.canonicalize().unwrap().to_str().unwrap());
    assert!(project.read("a").is_none() && other.join("b").exists());
    assert_has(run_in(&third, &["diff", "last"]).await.exits(0).stdout, "theirs");
}

#[tokio::test]
async fn saved_rows_keep_what_they_replace_and_spare_other_sheets() {
    let (model, _) = model().await;
    let project = with_a_table(&model, "out.csv").await;
    let mut book = rust_xlsxwriter::Workbook::new();
    (0..2).for_each(|_| _ = book.add_worksheet().write(0, 0, "mine").unwrap());
    let book = book.save_to_buffer().unwrap();
    project.write("book.xlsx", &book).write("mine.csv", "my rows");

    let refusal = project.taskloom(&["rows", "last", "each", "-o", "book.xlsx"]).await.exits(1);
    let saved = project.taskloom(&["rows", "last", "each", "-o", "mine.csv"]).await.exits(0);

    assert_has(refusal.stderr, "several sheets");
    assert!(fs::read(project.workdir().join("book.xlsx")).unwrap() == book);
    let copy = saved.stderr.split_once(" is in ").unwrap().1.split_once(".\n").unwrap().0;
    assert_eq!(fs::read_to_string(copy).unwrap(), "my rows");
}

#[tokio::test]
async fn every_write_that_a_kill_cut_off_still_belongs_to_the_run() {
    let project = Project::at("unused");
    let call = json!({"tool": "write_file", "arguments": {"path": "${item}.md", "content": "x"}});
    let tasks = [json!({"id": "each", "for_each": "${inputs.items}", "call": call})];
    let plan = json!({"inputs": {"items": {"default": Vec::from_iter(0..200)}}, "tasks": tasks});
    fs::write(project.outside("plan.json"), plan.to_string()).unwrap();
    for last in ["3.md", "20.md", "50.md"] {
        let run =
            project.spawn(&["run", "--no-memory", "--plan", "../plan.json", "--allow", "write"]);
        while project.read(last).is_none() {
            tokio::task::yield_now().await;
        }
        run.kill().await;

        project.taskloom(&["undo", "last"]).await.exits(0);

        let names = fs::read_dir(project.workdir()).unwrap().map(|it| it.unwrap().path());
        assert_eq!(names.filter(|it| it.extension().is_some_and(|it| it == "md")).count(), 0);
    }
}

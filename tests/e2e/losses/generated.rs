//! What a program removes or replaces in a repository, among installed packages or in a cache.

use std::{fs, os::unix::fs::symlink};

use serde_json::json;

use super::{
    PAUSE, command, paused,
    programs::{ALLOW, with_program},
    rerun,
};
use crate::harness::{Process, Project, assert_has};

const FILES: [&str; 5] = [
    "p/.git/HEAD",
    "p/.git/objects/ab/cd",
    "p/node_modules/a/patched",
    "p/venv/lib/a",
    "p/cache/entry",
];

fn fill(project: &Project) -> &Project {
    project
        .write("p/venv/pyvenv.cfg", "home")
        .write("p/cache/CACHEDIR.TAG", "")
        .write("p/own", "1");
    FILES.iter().for_each(|file| _ = project.write(file, file));
    fs::create_dir(project.workdir().join("p/.git/refs")).unwrap();
    symlink("a/patched", project.workdir().join("p/node_modules/link")).unwrap();
    project
}

fn assert_whole(project: &Project) {
    assert_eq!(FILES.map(|file| project.read(file).unwrap_or_default()), FILES);
    assert!(project.workdir().join("p/.git/refs").is_dir());
    assert!(project.workdir().join("p/node_modules/link").is_symlink());
}

async fn git(project: &Project, steps: &str) -> String {
    Process::spawn(&mut project.program("sh", &["-ec", steps])).finish().await.exits(0).stdout
}

async fn commit_twice(project: &Project) {
    let steps = "git init -q; git config user.name A; git config user.email a@example.com
        for it in one two; do git commit -q --allow-empty -m $it; done";
    git(project, steps).await;
}

#[tokio::test]
async fn it_comes_back() {
    for (script, flags) in [
        ("rm -r p", &[][..]),
        ("echo > p/.git/HEAD; echo > new; mv new p/venv/lib/a", &["--force"]),
    ] {
        let (project, tasks) = with_program(script, "");
        fill(&project).run_plan(tasks, ALLOW).await.exits(0);

        project.taskloom(&[&["undo", "last"], flags].concat()).await.exits(0);

        assert_whole(&project);
    }
}

#[tokio::test]
async fn it_comes_back_after_a_kill() {
    let (project, tasks) = with_program(&format!("rm -r p; {PAUSE}"), "");
    paused(&project, fill(&project).spawn_plan(tasks, ALLOW)).await.kill().await;

    project.taskloom(&["undo", "last"]).await;

    assert_whole(&project);
}

#[tokio::test]
async fn to_keep_it_leaves_no_trace() {
    let (project, tasks) = with_program("true", "");
    let first = fill(&project).run_plan(tasks, ALLOW).await.exits(0).json();

    let again = project.taskloom(&["rerun", "last", "--json"]).await.exits(0).json();

    assert_eq!([&first["status"], &again["status"]], ["completed"; 2]);
    assert_eq!(fs::read_dir(project.home().join("undo")).unwrap().count(), 0);
}

#[tokio::test]
#[ignore = "needs git"]
async fn commits_that_were_dropped_come_back_by_force() {
    let script =
        "git reset -q --hard HEAD~; git reflog expire --expire=now --all; git gc -q --prune=now";
    let (project, tasks) = with_program(script, "");
    commit_twice(&project).await;
    project.run_plan(tasks, ALLOW).await.exits(0);

    project.taskloom(&["undo", "last"]).await.exits(1);
    assert_eq!(git(&project, "git log --format=%s").await, "one\n");
    project.taskloom(&["undo", "last", "--force"]).await.exits(0);
    assert_eq!(git(&project, "git fsck >&2; git log --format=%s").await, "two\none\n");
}

#[tokio::test]
#[ignore = "needs git"]
async fn a_later_commit_outlasts_even_a_forced_undo() {
    let (project, tasks) = with_program("git commit -q --allow-empty -m three; git gc -q", "");
    commit_twice(&project).await;
    project.run_plan(tasks, ALLOW).await.exits(0);
    git(&project, "git commit -q --allow-empty -m mine; git gc -q").await;

    let undo = project.taskloom(&["undo", "last", "--force"]).await.exits(1);

    assert_has(undo.stderr, "its repository has changed");
    assert_eq!(git(&project, "git fsck >&2; git log --format=%s").await, "mine\nthree\ntwo\none\n");
}

#[tokio::test]
#[ignore = "needs bubblewrap and git"]
async fn a_rerun_commits_to_the_repository_that_its_run_made_until_a_person_does() {
    let project = Project::at("unused");
    let steps = "git init -q && git config user.name A && git config user.email a@example.com \
        && git add input && git commit -qF input";
    let tasks = json!([command("a", steps)]);
    project.write("input", "one").run_plan(tasks, super::ALLOW).await.exits(0);

    rerun(project.write("input", "two"), &[], 0).await;
    git(&project, "git commit -q --allow-empty -m mine").await;
    rerun(project.write("input", "three"), &[], 1).await;

    assert_eq!(git(&project, "git log --format=%s").await, "mine\ntwo\none\n");
}

#[tokio::test]
#[ignore = "needs bubblewrap and git"]
async fn no_other_run_can_change_it() {
    let project = Project::at("unused");
    project.run_plan(json!([command("a", "git init -q")]), super::ALLOW).await.exits(0);

    project.run_plan(json!([command("a", "rm .git/HEAD")]), super::ALLOW).await.exits(1);

    assert!(project.read(".git/HEAD").is_some());
}

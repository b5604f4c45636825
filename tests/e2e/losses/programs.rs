//! Programs, of which only the difference that they leave is known.

use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::{Value, json};
use taskloom_protocol::Digest;

use super::{PAUSE, approve_and_resume, paused, rerun, write};
use crate::harness::{Project, assert_has};

pub(super) const ALLOW: &[&str] = &["--allow", "job,write"];

pub(super) fn with_program(script: &str, more: &str) -> (Project, Value) {
    let project = Project::at("unused");
    project.configure(&format!(
        "[tools.job]\ncommand = ['sh', '-c', '{script}']\ndescription = 'Works.'\n{more}"
    ));
    (project, json!([{"id": "a", "call": {"tool": "job"}}]))
}

#[tokio::test]
async fn what_may_be_a_persons_work_is_taken_back_only_by_force() {
    let (project, tasks) = with_program(&format!("rm scan; mv photo moved; {PAUSE}"), "");
    let scan = "s".repeat(11_000_000);
    project.write("scan", &scan).write("photo", "p").write("thesis", "draft 1");
    let run = paused(&project, project.spawn_plan(tasks, ALLOW)).await;
    project.write("thesis", "draft 2").write("notes", "mine").write("go", "");
    let first = run.finish().await.exits(0).json()["run_id"].as_str().unwrap().to_owned();
    let read = || ["thesis", "notes", "photo"].map(|it| project.read(it).unwrap_or_default());

    let report =
        rerun(&project, &["--plan", &project.plan(json!([write("w", "w", "w")]))], 0).await;
    assert_has(report["warnings"].to_string(), "may be somebody's own");
    assert_eq!(read(), ["draft 2", "mine", ""]);

    assert_has(project.taskloom(&["undo", &first]).await.exits(1).stderr, "undo --force");
    assert_eq!(read(), ["draft 2", "mine", "p"]);
    assert!(project.read("scan") == Some(scan) && project.read("moved").is_none());

    let undone = project.taskloom(&["undo", &first, "--force", "--json"]).await.exits(0).json();
    assert_eq!(read(), ["draft 1", "", "p"]);
    let thesis = undone.as_array().unwrap().iter().find(|it| it["path"] == "thesis").unwrap();
    assert_eq!(fs::read_to_string(thesis["copy"].as_str().unwrap()).unwrap(), "draft 2");
}

#[tokio::test]
async fn what_a_killed_program_removed_comes_back() {
    let (project, tasks) = with_program(&format!("rm a; {PAUSE}"), "");
    paused(&project, project.write("a", "only copy").spawn_plan(tasks, ALLOW)).await.kill().await;

    project.taskloom(&["undo", "last"]).await;

    assert_eq!(project.read("a").unwrap(), "only copy");
}

#[tokio::test]
async fn no_copy_of_an_unchanged_file_outlasts_the_run() {
    let (project, tasks) = with_program("true", "");

    project.write("contract", "private").run_plan(tasks, ALLOW).await.exits(0);

    assert_eq!(fs::read_dir(project.home().join("undo")).unwrap().count(), 0);
}

#[tokio::test]
async fn in_a_folder_past_the_budget_of_copies_a_program_asks_first() {
    let (project, tasks) = with_program("rm big", "[files]\nundo_mb = 1");
    project.write("big", "b".repeat(2_000_000));

    let report = project.run_plan(tasks, ALLOW).await.exits(4).json();

    assert_has(report["approvals"][0]["preview"].clone(), "lost for good");
    assert!(project.read("big").is_some());
    approve_and_resume(&project, 0).await;
    assert_has(project.taskloom(&["undo", "last"]).await.exits(1).stderr, "no copy");
}

#[tokio::test]
async fn the_files_that_an_earlier_version_had_set_aside_when_it_was_killed_come_back() {
    let project = Project::at("unused");
    let root = project.workdir().canonicalize().unwrap();
    let stash = project.home().join("stash").join(Digest::of(root.to_str().unwrap()).as_str());
    let swap = |path| json!({"path": path, "real": "", "shown": null, "folder_mode": null});
    fs::create_dir_all(&stash).unwrap();
    fs::write(stash.join("list.json"), json!([swap("a.md"), swap("b.md")]).to_string()).unwrap();
    ["0", "1"].iter().for_each(|name| fs::write(stash.join(name), format!("edit {name}")).unwrap());

    project.write("b.md", "newer").run_plan(json!([write("w", "w", "w")]), &[]).await.exits(4);

    let read = ["a.md", "b.md", "b.md.recovered"].map(|it| project.read(it).unwrap());
    assert_eq!(read, ["edit 0", "newer", "edit 1"]);
}

#[tokio::test]
async fn edits_that_a_program_overwrote_are_put_beside_its_file() {
    let (project, tasks) = with_program("echo fresh > out.csv", "");
    project.run_plan(tasks.clone(), ALLOW).await.exits(0);

    let report = project.write("out.csv", "corrected").run_plan(tasks, ALLOW).await.exits(0).json();

    assert_has(report["warnings"][0].clone(), "out.csv.edited-1");
    assert_eq!(project.read("out.csv.edited-1").unwrap(), "corrected");
}

#[tokio::test]
async fn permissions_come_back_after_a_program() {
    let (project, tasks) = with_program("chmod 666 a; rm -r private", "");
    project.write("a", "1").write("private/b", "2");
    let modes = [("a", 0o600), ("private", 0o700)];
    for (name, mode) in modes {
        fs::set_permissions(project.workdir().join(name), fs::Permissions::from_mode(mode))
            .unwrap();
    }
    let now = || {
        modes
            .map(|it| project.workdir().join(it.0).metadata().unwrap().permissions().mode() & 0o777)
    };
    project.run_plan(tasks, ALLOW).await.exits(0);

    project.taskloom(&["undo", "last"]).await.exits(1);
    assert_eq!(now(), [0o666, 0o700]);
    project.taskloom(&["undo", "last", "--force"]).await.exits(0);
    assert_eq!(now(), [0o600, 0o700]);
}

#[tokio::test]
async fn notes_and_every_round_of_edits_outlast_a_program_that_clears_its_folder() {
    let (project, tasks) = with_program("rm -rf out; mkdir out; echo fresh > out/a.csv", "");
    project.run_plan(tasks.clone(), ALLOW).await.exits(0);
    project.write("out/notes.txt", "mine");

    for edit in ["first", "second"] {
        project.write("out/a.csv", edit).run_plan(tasks.clone(), ALLOW).await.exits(0);
    }

    let names = ["a.csv", "notes.txt", "a.csv.edited-1", "a.csv.edited-2"];
    let held = names.map(|name| project.read(format!("out/{name}")).unwrap_or_default());
    assert_eq!(held, ["fresh\n", "mine", "first", "second"]);
}

#[tokio::test]
async fn what_a_server_overwrites_as_it_exits_comes_back() {
    let server = concat!(env!("CARGO_MANIFEST_DIR"), "/crates/external/tests/external/server.sh");
    let project = Project::at("unused");
    project.configure(&format!(
        "[mcp.job]\ncommand = ['sh', '-c', 'sh {server} ../calls; echo late > book']"
    ));
    let tasks = json!([{"id": "a", "tools": ["job"], "call": {"tool": "whoami"}}]);

    let report = project.write("book", "only copy").run_plan(tasks, ALLOW).await.exits(0).json();

    assert_has(report["warnings"].to_string(), "outside its calls");
    assert_eq!(project.read("book").unwrap(), "late\n");
    project.taskloom(&["undo", "last", "--force"]).await.exits(0);
    assert_eq!(project.read("book").unwrap(), "only copy");
}

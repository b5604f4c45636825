//! A corrected output stays protected, whatever happens to it, its folder or its run.

use std::{fs, os::unix::fs::symlink};

use serde_json::{Value, json};
use taskloom_testkit::{Reply, Script};

use super::{ALLOW, PAUSE, approve_and_resume, command, paused, rerun, write};
use crate::harness::{Project, assert_has, executor};

const CORRECTED: &str = "total\n8\n";

async fn with_output() -> Project {
    let project = Project::at("unused");
    project.run_plan(json!([write("w", "out.csv", "total\n7\n")]), ALLOW).await.exits(0);
    project
}

async fn with_correction() -> Project {
    let project = with_output().await;
    project.write("out.csv", CORRECTED);
    project
}

fn call(tool: &str, arguments: Value) -> Value {
    json!([{"id": "a", "call": {"tool": tool, "arguments": arguments}}])
}

async fn assert_asks(project: &Project, tasks: Value, flags: &[&str]) {
    let report = project.run_plan(tasks, &[ALLOW, flags].concat()).await.exits(4).json();
    assert_has(report["approvals"][0]["preview"].clone(), "edits will be lost");
}

#[tokio::test]
async fn after_its_run_is_pruned_and_its_folder_renamed() {
    for (is_pruned, folder) in [(true, "../work"), (false, "../renamed"), (true, "../renamed")] {
        let project = with_correction().await;
        project.run_plan(json!([write("w", "plain.md", "one")]), ALLOW).await.exits(0);
        if is_pruned {
            for _ in 0..2 {
                project.taskloom(&["prune", "last"]).await.exits(0);
            }
        }
        fs::rename(project.workdir(), project.workdir().join(folder)).unwrap();
        fs::create_dir_all(project.workdir()).unwrap();

        assert_asks(&project, json!([write("w", "out.csv", "new")]), &["--workdir", folder]).await;
        let flags = ["--allow", "write", "--workdir", folder];
        project.run_plan(json!([write("w", "plain.md", "two")]), &flags).await.exits(0);
    }
}

#[tokio::test]
async fn after_another_run_has_revised_it_until_its_loss_is_agreed_to() {
    let project = with_correction().await;
    let edit = call("edit_file", json!({"path": "out.csv", "old": "total", "new": "sum"}));
    project.run_plan(edit, ALLOW).await.exits(0);
    rerun(&project, &["--force", "a"], 0).await;

    assert_asks(&project, json!([write("w", "out.csv", "new")]), &[]).await;

    assert_eq!(project.read("out.csv").unwrap(), "sum\n8\n");
    approve_and_resume(&project, 0).await;
    project.run_plan(json!([write("w", "out.csv", "newer")]), ALLOW).await.exits(0);
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn after_a_command_has_moved_or_revised_it() {
    for (steps, path) in [
        ("mv out.csv final.csv", "final.csv"),
        ("mv out.csv final.csv; echo 9 >> final.csv", "final.csv"),
        ("echo 9 >> out.csv", "out.csv"),
        ("sed -i s/total/sum/ *.csv", "out.csv"),
    ] {
        let project = with_correction().await;
        project
            .write("a.csv", "total")
            .run_plan(json!([command("a", steps)]), ALLOW)
            .await
            .exits(0);

        assert_asks(&project, json!([write("w", path, "new")]), &[]).await;
        assert_asks(&project, json!([command("a", &format!("rm {path}"))]), &[]).await;
    }
}

#[tokio::test]
async fn where_a_link_has_taken_its_place() {
    let project = with_output().await;
    fs::remove_file(project.workdir().join("out.csv")).unwrap();
    symlink("mine.csv", project.write("mine.csv", CORRECTED).workdir().join("out.csv")).unwrap();

    assert_asks(&project, json!([write("w", "out.csv", "new")]), &[]).await;
}

#[tokio::test]
async fn if_it_is_an_older_output_that_a_person_put_back() {
    let project = with_output().await;
    let second = json!([write("w", "out.csv", "second")]);
    project.run_plan(second.clone(), ALLOW).await.exits(0);

    rerun(project.write("out.csv", "total\n7\n"), &[], 4).await;
    assert_eq!(project.read("out.csv").unwrap(), "total\n7\n");

    assert_asks(&project, json!([write("w", "out.csv", "third")]), &[]).await;
}

#[tokio::test]
async fn from_a_task_that_reads_it_and_then_drops_a_line() {
    for (content, code) in [("total\n9\n", 4), ("title\ntotal\n8\n9\n", 0)] {
        let project = with_correction().await;
        let read = Reply::tool_call("read_file", json!({"path": "out.csv"}));
        let save = Reply::tool_call("write_file", json!({"path": "out.csv", "content": content}));
        let model = Script::new()
            .on(executor("go").tool_results(0), read)
            .on(executor("go").tool_results(1), save)
            .otherwise(Reply::text("Done."))
            .start()
            .await;
        let tasks = json!([{"id": "t", "instruction": "go", "tools": ["read", "write"]}]);
        let url = model.base_url();
        project.run_plan(tasks, &[ALLOW, &["--base-url", &url]].concat()).await.exits(code);
    }
}

#[tokio::test]
async fn from_a_task_that_has_only_read_it_among_others() {
    let project = with_correction().await;
    let save = json!({"path": "out.csv", "sql": "SELECT max(total) AS total FROM '*.csv'"});
    assert_asks(project.write("in.csv", "total\n9\n"), call("write_table", save), &[]).await;

    let read = |path| Reply::tool_call("read_file", json!({"path": path}));
    let save = Reply::tool_call("write_file", json!({"path": "out.csv", "content": "new"}));
    let model = Script::new()
        .on(executor("go").tool_results(0), read("in.csv"))
        .on(executor("go").tool_results(1), read("out.csv"))
        .otherwise(save)
        .start()
        .await;
    let tasks = json!([{"id": "t", "instruction": "go", "tools": ["read", "write"]}]);
    assert_asks(&project, tasks, &["--base-url", &model.base_url()]).await;
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn from_a_command_that_has_only_searched_it() {
    for steps in ["grep -r total .; echo 1 > out.csv", "sort -o new *.csv; mv new out.csv"] {
        let project = with_correction().await;
        assert_asks(project.write("in.csv", "1"), json!([command("a", steps)]), &[]).await;
        assert_eq!(project.read("out.csv").unwrap(), CORRECTED);
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn so_does_a_file_that_was_put_among_the_outputs() {
    for was_there in [false, true] {
        let project = Project::at("unused");
        if was_there {
            project.write("out/old", "stale");
        }
        let tasks = json!([command("a", "rm -rf out; mkdir out; cat input > out/result")]);
        project.write("input", "1").run_plan(tasks, ALLOW).await.exits(0);
        rerun(project.write("input", "2"), &[], 0).await;

        let report = rerun(project.write("input", "3").write("out/mine/notes", "x"), &[], 4).await;

        assert_has(report["approvals"][0]["preview"].clone(), "out/mine/notes was saved among");
        assert_eq!(project.read("out/mine/notes").unwrap(), "x");
        approve_and_resume(&project, 0).await;
        assert_eq!(project.read("out/result").unwrap(), "3");
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn in_a_rerun_even_at_the_top_of_the_folder() {
    let project = Project::at("unused");
    let tasks = json!([command("a", "rm -f *.csv; cat input > out.csv")]);
    project.write("input", "1").run_plan(tasks, ALLOW).await.exits(0);

    rerun(project.write("mine.csv", "x"), &[], 4).await;

    assert_eq!(["mine.csv", "out.csv"].map(|it| project.read(it).unwrap()), ["x", "1"]);
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn even_if_it_is_put_there_during_the_rerun() {
    let project = Project::at("unused");
    let steps =
        format!("if [ -e slow ]; then {PAUSE}; fi; rm -rf out; mkdir out; echo > out/result");
    project.run_plan(json!([command("a", &steps)]), ALLOW).await.exits(0);
    let again = paused(&project, project.write("slow", "").spawn(&["rerun", "last"])).await;

    project.write("out/notes", "mine").write("go", "");

    again.finish().await.exits(4);
    assert_eq!(project.read("out/notes").unwrap(), "mine");
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn even_if_the_run_is_pruned_or_the_command_sets_permissions_first() {
    for (is_pruned, first) in [(true, "true"), (false, "chmod -R u+w .")] {
        let project = Project::at("unused");
        let tasks =
            json!([command("a", &format!("{first}; rm -rf out; mkdir out; echo > out/result"))]);
        project.run_plan(tasks.clone(), ALLOW).await.exits(0);
        if is_pruned {
            project.taskloom(&["prune", "last"]).await.exits(0);
        }

        project.write("out/notes", "mine").run_plan(tasks, ALLOW).await.exits(4);

        assert_eq!(project.read("out/notes").unwrap(), "mine");
    }
}

#[tokio::test]
async fn from_a_command_that_opens_it_in_some_other_way_first() {
    for line in [
        "echo new > t; tar cf a.tar --transform s/t/out.csv/ t; tar xf a.tar",
        "truncate -s 0 out.csv",
        "echo new > t; exec 3<>out.csv; read line < t; echo $line >&3",
        "echo new | dd of=out.csv conv=notrunc",
        "touch out.csv; echo new > out.csv",
        "echo 9 >> out.csv; rm out.csv",
    ] {
        let project = with_correction().await;
        assert_asks(&project, json!([command("a", line)]), &[]).await;
        assert_eq!(project.read("out.csv").unwrap(), CORRECTED, "{line}");
    }
    let harmless = json!([command("a", "touch out.csv; echo 9 >> out.csv")]);
    with_correction().await.run_plan(harmless, ALLOW).await.exits(0);
}

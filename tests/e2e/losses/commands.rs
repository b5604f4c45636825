//! Sandboxed commands, each of whose operations on the folder is seen.

use std::{
    fs::{self, Permissions},
    os::unix::fs::{MetadataExt, PermissionsExt},
    time::{Duration, Instant},
};

use serde_json::json;

use super::{ALLOW, PAUSE, after, approve_and_resume, command, paused, rerun, write};
use crate::harness::{Project, assert_has, eventually, script, task};

fn large(mark: char) -> String {
    mark.to_string().repeat(11_000_000)
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn large_files_that_were_moved_removed_or_overwritten_come_back_as_they_were() {
    let project = Project::at("unused");
    let names = ["album/moved", "removed", "overwritten", "replaced", "swap-a", "swap-b"];
    for (name, mark) in names.into_iter().zip('a'..) {
        project.write(name, large(mark));
        fs::set_permissions(project.workdir().join(name), Permissions::from_mode(0o600)).unwrap();
    }
    let state = |name| {
        let metadata = project.workdir().join(name).metadata().unwrap();
        (project.read(name), metadata.mode(), metadata.modified().unwrap())
    };
    let before = names.map(state);
    let steps = "mv album sorted; rm removed; echo 1 > overwritten; echo 2 > new; mv new replaced
        mv swap-a t; mv swap-b swap-a; mv t swap-b";
    project.run_plan(json!([command("a", steps)]), ALLOW).await.exits(0);

    assert_has(
        project.taskloom(&["diff", "last"]).await.stdout,
        "Moved album/moved to sorted/moved",
    );
    project.taskloom(&["undo", "last"]).await.exits(0);

    assert!(names.map(state) == before);
    assert!(!project.workdir().join("sorted").exists());
    project.taskloom(&["prune", "last"]).await.exits(0);
    assert_eq!(fs::read_dir(project.home().join("undo")).unwrap().count(), 0);
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_moved_file_stays_where_it_is_if_its_old_name_is_taken() {
    let project = Project::at("unused");
    project.write("a", "photo").run_plan(json!([command("a", "mv a b")]), ALLOW).await.exits(0);

    project.write("a", "another").taskloom(&["undo", "last"]).await.exits(1);

    assert_eq!(["a", "b"].map(|it| project.read(it).unwrap()), ["another", "photo"]);
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_rerun_finds_the_inputs_that_a_later_task_moved_and_no_earlier_output() {
    let model = script().start().await;
    let project = Project::new(&model);
    let mut save = write("save", "total.txt", "${count}");
    save["depends_on"] = json!(["count", "sort"]);
    let tasks = json!([
        command("count", "cat *.txt | wc -c; ls; test ! -e total.txt"),
        after("count", command("sort", "mkdir sorted && mv *.txt sorted/")),
        save,
    ]);
    project.write("a.txt", large('a')).run_plan(tasks, ALLOW).await.exits(0);

    let report = rerun(project.write("b.txt", "bb"), &[], 0).await;

    assert_eq!(task(&report, "count")["output"], "11000002\na.txt\nb.txt");
    assert!(project.read("sorted/a.txt") == Some(large('a')) && project.read("a.txt").is_none());
    assert_eq!(task(&rerun(&project, &[], 0).await, "sort")["reused"], true);
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_rerun_moves_a_folder_of_folders_again() {
    for (steps, moved) in [
        ("mv draft final", "final/a/thesis"),
        ("mkdir old && mv draft old/", "old/draft/a/thesis"),
        ("mv draft final && ln -s final draft", "final/a/thesis"),
    ] {
        let project = Project::at("unused");
        project.write("draft/a/thesis", "mine").write("draft/notes", "more");
        project.run_plan(json!([command("a", steps)]), ALLOW).await.exits(0);

        rerun(project.write("new", "1"), &[], 0).await;

        assert_eq!(project.read(moved).as_deref(), Some("mine"), "{steps}");
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_save_between_two_of_a_commands_writes_is_asked_about_and_outlasts_undo() {
    // The save may come before or after we note what the first write left, or while the file is open.
    for first_write in ["echo one > notes", "echo one > notes; sleep 0.2", "exec 3> notes"] {
        let project = Project::at("unused");
        let tasks = json!([command("a", &format!("{first_write}; {PAUSE}; echo two > notes"))]);
        let run = paused(&project, project.spawn_plan(tasks, ALLOW)).await;
        project.write("notes", "mine").write("go", "");
        run.finish().await.exits(4);

        project.taskloom(&["undo", "last"]).await;

        assert_eq!(project.read("notes").as_deref(), Some("mine"), "{first_write}");
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn an_editors_save_by_rename_just_after_a_commands_write_outlasts_undo() {
    let project = Project::at("unused");
    let tasks = json!([command("a", &format!("echo one > notes; {PAUSE}"))]);
    let run = project.write("notes.tmp", "mine").spawn_plan(tasks, ALLOW);
    let [draft, notes, paused] =
        ["notes.tmp", "notes", "paused"].map(|it| project.workdir().join(it));
    let deadline = Instant::now() + Duration::from_secs(60);
    // Any slower, and the command's write would have been noted already.
    while !paused.exists() && Instant::now() < deadline {
        tokio::task::yield_now().await;
    }
    fs::rename(draft, notes).unwrap();
    project.write("go", "");
    run.finish().await.exits(0);

    project.taskloom(&["undo", "last"]).await.exits(1);

    assert_eq!(project.read("notes").as_deref(), Some("mine"));
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn what_a_person_saves_during_a_command_is_theirs() {
    let project = Project::at("unused");
    project.write("input", "one").write("thesis", "draft 1").write("old", "x");
    let tasks = json!([command("a", &format!("cat input > out; {PAUSE}"))]);
    let run = paused(&project, project.spawn_plan(tasks, ALLOW)).await;
    project.write("thesis", "draft 2").write("notes", "mine").write("input", "two");
    fs::remove_file(project.workdir().join("old")).unwrap();
    project.write("go", "");
    let report = run.finish().await.exits(0).json();
    assert_eq!(report["files"].as_array().unwrap().len(), 2, "{}", report["files"]);

    rerun(&project, &[], 0).await;
    assert_eq!(project.read("out").unwrap(), "two");
    project.taskloom(&["undo", report["run_id"].as_str().unwrap()]).await;
    let read = ["thesis", "notes", "input", "old"].map(|it| project.read(it).unwrap_or_default());
    assert_eq!(read, ["draft 2", "mine", "two", ""]);
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn so_is_a_correction_of_a_file_that_the_running_command_wrote() {
    let project = Project::at("unused");
    let tasks = json!([command("a", &format!("cat input > out; {PAUSE}"))]);
    let run = paused(&project, project.write("input", "one").spawn_plan(tasks, ALLOW)).await;
    eventually(async || notes_the_end_of(&project, "out").then_some(())).await;
    project.write("out", "corrected").write("go", "");
    run.finish().await.exits(0);

    let report = rerun(project.write("input", "two"), &[], 4).await;

    assert_eq!(report["approvals"][0]["overwrites_edit"], true);
    assert_eq!(project.read("out").unwrap(), "corrected");
}

/// Whether the log of the running call says what it left in the file.
fn notes_the_end_of(project: &Project, name: &str) -> bool {
    let runs = fs::read_dir(project.home().join("undo")).unwrap();
    let mut files = runs.flat_map(|run| fs::read_dir(run.unwrap().path()).unwrap());
    let entry = format!(r#"{{"change":{{"path":"{name}""#);
    files.any(|file| fs::read_to_string(file.unwrap().path()).unwrap().contains(&entry))
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn earlier_outputs_stay_on_disk_while_a_rerun_hides_them() {
    let model = script().start().await;
    let project = Project::new(&model);
    let tasks = json!([
        command(
            "a",
            &format!("if [ -e slow ]; then {PAUSE}; fi; cat input *.md 2>/dev/null; true")
        ),
        after("a", write("w", "report.md", "${a}")),
    ]);
    project.write("input", "one").run_plan(tasks, ALLOW).await.exits(0);
    project.write("input", "two").write("slow", "");

    let run = paused(&project, project.spawn(&["rerun", "last", "--json"])).await;
    assert_eq!(project.read("report.md").unwrap(), "one");
    project.write("report.md", "from my editor").write("go", "");

    let report = run.finish().await.exits(4).json();
    assert_eq!(task(&report, "a")["output"], "two");
    assert_eq!(project.read("report.md").unwrap(), "from my editor");
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_command_that_would_overwrite_a_correction_is_taken_back_and_asks() {
    let project = Project::at("unused");
    let tasks = || json!([command("a", "echo ran >> log; sort input > out; sed -i s/b/B/ kept")]);
    project.write("input", "1\n").write("kept", "b\n").run_plan(tasks(), ALLOW).await.exits(0);
    project.write("out", "corrected").write("kept", "b, mine\n");

    let report = project.run_plan(tasks(), ALLOW).await.exits(4).json();

    assert_eq!(
        report["approvals"][0]["losses"],
        json!(["out was edited after a run wrote it. Those edits will be lost."])
    );
    let read = || ["log", "out", "kept"].map(|it| project.read(it).unwrap());
    assert_eq!(read(), ["ran\n", "corrected", "b, mine\n"]);
    approve_and_resume(&project, 0).await;
    assert_eq!(read(), ["ran\nran\n", "1\n", "B, mine\n"]);
    project.taskloom(&["undo", "last"]).await.exits(0);
    assert_eq!(read(), ["ran\n", "corrected", "b, mine\n"]);
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn what_a_killed_command_removed_comes_back() {
    let project = Project::at("unused");
    project.write("a", large('a')).write("b", "b");
    let tasks = json!([command("a", &format!("rm a; mv b c; {PAUSE}"))]);
    paused(&project, project.spawn_plan(tasks, ALLOW)).await.kill().await;

    project.write("mine", "saved since").taskloom(&["undo", "last"]).await;

    assert!(project.read("a") == Some(large('a')));
    assert_eq!(
        ["b", "c", "mine"].map(|it| project.read(it).unwrap_or_default()),
        ["b", "", "saved since"]
    );
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn past_the_budget_of_copies_a_command_asks_first() {
    let project = Project::at("unused");
    project.configure("[files]\nundo_mb = 5").write("a", large('a')).write("b", large('b'));

    project.run_plan(json!([command("a", "mv a c")]), ALLOW).await.exits(0);
    let report = project.run_plan(json!([command("a", "echo > b")]), ALLOW).await.exits(4).json();

    assert_has(report["approvals"][0]["preview"].clone(), "lost for good");
    assert!(project.read("b") == Some(large('b')));
    approve_and_resume(&project, 0).await;
    assert_eq!(project.read("b").unwrap(), "\n");
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn undo_sees_through_links_and_takes_a_repository_along() {
    for steps in [
        "mv d/x y && ln -s ../y d/x",
        "mv d z && ln -s z d",
        "ln -sf ../elsewhere d/x",
        "cp -al d/x s && echo new > s",
        "exec 3< d/x && echo new > /dev/fd/3",
        "mv d z",
    ] {
        let project = Project::at("unused");
        project.write("d/x", "only copy").write("d/node_modules/m", "a package");
        project.run_plan(json!([command("a", steps)]), ALLOW).await.exits(0);

        project.taskloom(&["undo", "last"]).await.exits(0);

        assert_eq!(
            ["d/x", "d/node_modules/m"].map(|it| project.read(it).unwrap_or_default()),
            ["only copy", "a package"],
            "{steps}"
        );
        assert_eq!(fs::read_dir(project.workdir()).unwrap().count(), 1, "{steps}");
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_rerun_can_rename_folders_and_make_links_again() {
    let project = Project::at("unused");
    let steps = "mkdir -p t/deep && cat d/* > t/deep/all && mv t out && mv d z && ln -s out latest";
    project.write("d/a", "a").run_plan(json!([command("a", steps)]), ALLOW).await.exits(0);

    rerun(project.write("d/b", "b"), &[], 0).await;

    assert_eq!(
        ["latest/deep/all", "z/a", "z/b"].map(|it| project.read(it).unwrap()),
        ["ab", "a", "b"]
    );
    assert!(!project.workdir().join("d").exists());
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_filed_document_stays_when_the_next_one_comes_under_its_name() {
    let project = Project::at("unused");
    let tasks = json!([command("a", "mkdir -p done && mv inbox/scan done/$(cat inbox/scan)")]);
    project.write("inbox/scan", "january").run_plan(tasks, ALLOW).await.exits(0);

    for month in ["february", "march"] {
        rerun(project.write("inbox/scan", month), &[], 0).await;
    }

    assert_eq!(fs::read_dir(project.workdir().join("done")).unwrap().count(), 3);
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_save_into_a_file_that_the_command_holds_open_is_not_undone() {
    let project = Project::at("unused");
    let tasks = json!([command("a", &format!("(echo ours; {PAUSE}) >> log"))]);
    let run = paused(&project, project.write("log", "old\n").spawn_plan(tasks, ALLOW)).await;
    project.write("log", "mine\n").write("go", "");
    run.finish().await.exits(0);

    project.taskloom(&["undo", "last"]).await.exits(1);

    assert_eq!(project.read("log").unwrap(), "mine\n");
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn commands_that_share_a_log_are_not_taken_for_a_person() {
    let model = script().start().await;
    let project = Project::new(&model);
    let steps = "echo start >> log; sleep 0.1; cat input >> log";
    let tasks = Vec::from_iter(["a", "b", "c", "d"].map(|id| command(id, steps)));
    project.write("input", "one\n").run_plan(tasks.into(), ALLOW).await.exits(0);

    rerun(project.write("input", "two\n"), &[], 0).await;
    assert_eq!(project.read("log").unwrap().lines().count(), 8);
    project.taskloom(&["undo", "last"]).await.exits(0);
    assert_eq!(project.read("log").unwrap().matches("one").count(), 4);
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn no_rerun_rename_or_save_shows_a_command_what_is_off_limits() {
    let project = Project::at("unused");
    project.write("pay.txt", "SALARY").write("private/plan.csv", "TAKEOVER").write(".env", "KEY");
    let steps = "cat *.txt; sed -i s/A/a/ *.txt; true";
    project.run_plan(json!([command("a", steps)]), ALLOW).await.exits(0);
    project.configure("[files]\ndeny = ['pay.txt', 'private/plan.csv']");

    let again = rerun(project.write("new.txt", "news"), &[], 0).await;
    let steps = format!("mv private moved; {PAUSE}; grep -rs '[A-Z]' .; true");
    let run = paused(&project, project.spawn_plan(json!([command("a", &steps)]), ALLOW)).await;
    fs::write(project.outside("saved"), "KEY").unwrap();
    fs::rename(project.outside("saved"), project.workdir().join(".env")).unwrap();
    project.write("go", "");

    let told = again["answer"].to_string() + &run.finish().await.json()["answer"].to_string();
    assert!(["LARY", "TAKEOVER", "KEY"].iter().all(|secret| !told.contains(secret)), "{told}");
    assert!(project.read("private/plan.csv").is_some());
}

#[tokio::test]
async fn a_command_asks_before_it_moves_edits_away_or_puts_something_in_their_place() {
    for script in ["mv out /tmp/", "ln -sf other out", "cp other out", "mv other out"] {
        let project = Project::at("unused");
        project
            .write("other", "o")
            .run_plan(json!([command("a", "echo 1 > out")]), ALLOW)
            .await
            .exits(0);

        let tasks = json!([command("b", script)]);
        let report = project.write("out", "corrected").run_plan(tasks, ALLOW).await.exits(4).json();

        assert_has(report["approvals"][0]["preview"].clone(), "edits will be lost");
        assert_eq!(project.read("out").unwrap(), "corrected", "{script}");
    }
}

#[tokio::test]
async fn a_second_scan_of_one_name_does_not_replace_the_first_unasked() {
    let project = Project::at("unused");
    let tasks = json!([command("a", "mkdir -p filed; mv inbox/* filed/")]);
    project.write("inbox/scan", "January").run_plan(tasks, ALLOW).await.exits(0);

    let report = rerun(project.write("inbox/scan", "February"), &[], 4).await;

    assert_has(report["approvals"][0]["preview"].clone(), "another takes its name");
    assert_eq!(project.read("filed/scan").unwrap(), "January");
    approve_and_resume(&project, 0).await;
    assert_eq!(project.read("filed/scan").unwrap(), "February");
}

#[tokio::test]
async fn edits_to_what_a_killed_command_was_writing_are_not_overwritten_unasked() {
    let project = Project::at("unused");
    let tasks = json!([command("a", &format!("exec 3> out; echo 1 >&3; {PAUSE}"))]);
    paused(&project, project.spawn_plan(tasks, ALLOW)).await.kill().await;

    project
        .write("out", "corrected")
        .run_plan(json!([command("b", "echo 2 > out")]), ALLOW)
        .await
        .exits(4);

    assert_eq!(project.read("out").unwrap(), "corrected");
}

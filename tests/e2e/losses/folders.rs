//! One plan in two clients' folders.

use std::fs;

use serde_json::json;

use super::{ALLOW, command, programs, rerun};
use crate::harness::{Process, Project, assert_has, task};

/// Another folder beside the project's, with one file.
fn other_folder(project: &Project, name: &str, content: &str) -> String {
    project.write(format!("../other/{name}"), content);
    project.outside("other").to_str().unwrap().to_owned()
}

#[tokio::test]
async fn a_rerun_elsewhere_is_shown_no_input_of_the_first_folder() {
    for script in ["cat *.txt > all; rm *.txt", "cat *.txt > all; mkdir done; mv *.txt done"] {
        let project = Project::at("unused");
        let tasks = json!([command("a", script)]);
        project.write("a.txt", "offer of A\n").run_plan(tasks, ALLOW).await.exits(0);
        let other = other_folder(&project, "b.txt", "offer of B\n");

        rerun(&project, &["--workdir", &other], 0).await;

        assert_eq!(project.read("../other/all").unwrap(), "offer of B\n", "{script}");
    }
}

#[tokio::test]
async fn a_program_runs_again_in_a_folder_with_other_files() {
    let (project, tasks) = programs::with_program("cat *.txt | tee all", "");
    project.write("a.txt", "offer of A").run_plan(tasks, programs::ALLOW).await.exits(0);
    let other = other_folder(&project, "b.txt", "offer of B");

    let report = rerun(&project, &["--workdir", &other], 0).await;

    assert_eq!(task(&report, "a")["output"], "offer of B");
    assert_eq!(project.read("../other/all").unwrap(), "offer of B");
}

#[tokio::test]
async fn last_never_takes_another_folders_run_to_repeat_follow_or_delete() {
    let project = Project::at("unused");
    project.run_plan(json!([command("a", "echo 1 >> log")]), ALLOW).await.exits(0);
    let other = other_folder(&project, "b.txt", "");

    for arguments in [["rerun", "last"], ["prune", "last"]] {
        let refused =
            Process::spawn(project.command(&arguments).current_dir(&other)).finish().await;
        assert_has(refused.stderr, "no run was started from this folder");
    }
    let refused = project.run_goal("Go on", &["--after", "last", "--workdir", &other]).await;

    assert_has(refused.stderr, "no run works in this folder");
    assert_eq!(fs::read_dir(other).unwrap().count(), 1);
}

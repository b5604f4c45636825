//! What `undo` brings back, and what it must leave.

use std::{
    ffi::OsStr,
    fs::{self, Permissions},
    os::unix::{ffi::OsStrExt, fs::PermissionsExt},
    path::Path,
};

use serde_json::json;

use super::{ALLOW, after, command, rerun, write};
use crate::harness::{Project, assert_has, script};

/// What the file holds that `message` names at its end.
fn copy_in(message: &str) -> String {
    let path = message.split_once(" is in ").unwrap().1.lines().next().unwrap();
    fs::read_to_string(path.trim_end_matches('.')).unwrap()
}

#[tokio::test]
async fn a_second_undo_leaves_what_a_person_has_redone() {
    let project = Project::at("unused");
    let tasks = json!([write("a", "old", "ours"), after("a", write("b", "new", "ours"))]);
    let model = script().start().await;
    let flags = ["--allow", "write", "--base-url", &model.base_url()];
    project.write("old", "mine").run_plan(tasks, &flags).await.exits(0);
    for _ in 0..2 {
        project.taskloom(&["undo", "last"]).await.exits(0);
    }

    project.write("old", "ours").write("new", "ours").taskloom(&["undo", "last"]).await.exits(1);

    assert_eq!(["old", "new"].map(|it| project.read(it).unwrap()), ["ours", "ours"]);
}

#[tokio::test]
async fn an_original_is_at_hand_when_a_later_save_keeps_it_from_coming_back() {
    let project = Project::at("unused");
    project.write("a", "original").run_plan(json!([write("w", "a", "ours")]), ALLOW).await.exits(0);

    let undo = project.write("a", "later").taskloom(&["undo", "last"]).await.exits(1);

    assert_eq!([copy_in(&undo.stderr), project.read("a").unwrap()], ["original", "later"]);
}

#[tokio::test]
async fn a_call_by_hand_keeps_what_it_replaces() {
    let project = Project::at("unused");
    project.configure("[tools.job]\ncommand = ['rm', 'a']");
    for call in [["write_file", r#"{"path": "a", "content": "new"}"#], ["job", "{}"]] {
        let arguments = ["tools", "call", call[0], call[1]];
        let output = project.write("a", "mine").taskloom(&arguments).await.exits(0);
        assert_eq!(copy_in(&output.stderr), "mine");
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_copy_or_an_archive_stays_once_its_original_has_gone() {
    let project = Project::at("unused");
    let steps = "mkdir copy; cp a b copy/; tar cf all.tar a b";
    project
        .write("a", "1")
        .write("b", "2")
        .run_plan(json!([command("a", steps)]), ALLOW)
        .await
        .exits(0);
    fs::remove_file(project.workdir().join("a")).unwrap();
    let left = || ["copy/a", "all.tar", "copy/b"].map(|it| project.workdir().join(it).exists());

    assert_has(project.taskloom(&["undo", "last"]).await.exits(1).stderr, "all that is left of a");
    assert_eq!(left(), [true, true, false]);
    project.taskloom(&["undo", "last", "--force"]).await.exits(0);
    assert_eq!(left(), [false; 3]);
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn names_that_are_not_utf8_and_programs_own_folders_come_back() {
    let latin = Path::new(OsStr::from_bytes(b"caf\xe9/men\xfa"));
    let own = ["node_modules/a/patched", "venv/lib/patched", "cache/entry"].map(Path::new);
    for steps in [
        "mv caf*/* menu; mv node_modules/a moved; mv venv v; echo > cache/entry",
        "mkdir all; mv caf* node_modules all/",
        "rm -r caf* node_modules venv cache",
    ] {
        let project = Project::at("unused");
        project.write("venv/pyvenv.cfg", "").write("cache/CACHEDIR.TAG", "");
        let files = || own.into_iter().chain([latin]);
        files().for_each(|file| _ = project.write(file, file.as_os_str().as_bytes()));
        project.run_plan(json!([command("a", steps)]), ALLOW).await.exits(0);
        assert_has(project.taskloom(&["diff", "last"]).await.stdout, "not UTF-8");

        project.taskloom(&["undo", "last"]).await.exits(0);

        for file in files() {
            let held = fs::read(project.workdir().join(file)).unwrap_or_default();
            assert_eq!(held, file.as_os_str().as_bytes(), "{steps}: {file:?}");
        }
        assert_eq!(fs::read_dir(project.workdir()).unwrap().count(), 4, "{steps}");
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_rerun_leaves_a_file_whose_old_name_was_not_utf8() {
    let project = Project::at("unused");
    project.write(OsStr::from_bytes(b"caf\xe9"), "menu");
    project.run_plan(json!([command("a", "mv caf* menu; true")]), ALLOW).await.exits(0);

    rerun(project.write("new", ""), &[], 0).await;

    assert_eq!(project.read("menu").unwrap(), "menu");
}

#[tokio::test]
async fn a_name_that_is_not_utf8_comes_back_after_a_program_too() {
    let project = Project::at("unused");
    let name = OsStr::from_bytes(b"caf\xe9");
    project.configure("[tools.job]\ncommand = ['sh', '-c', 'rm caf*']").write(name, "menu");
    project
        .run_plan(json!([{"id": "a", "call": {"tool": "job"}}]), &["--allow", "job"])
        .await
        .exits(0);

    project.taskloom(&["undo", "last"]).await.exits(0);

    assert_eq!(project.read(name).unwrap(), "menu");
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn permissions_come_back_unless_a_person_has_set_them_since() {
    let project = Project::at("unused");
    let set = |name, mode| {
        fs::set_permissions(project.workdir().join(name), Permissions::from_mode(mode)).unwrap();
    };
    project.write("d/private", "1").write("d/moved", "2").write("d/later", "3");
    let modes = [("d", 0o700), ("d/private", 0o600), ("d/moved", 0o640), ("d/later", 0o600)];
    modes.iter().for_each(|&(name, mode)| set(name, mode));
    let steps = "chmod -R a+rX d; chmod +x d/private; mv d/moved .";
    project.run_plan(json!([command("a", steps)]), ALLOW).await.exits(0);
    set("d/later", 0o400);

    project.taskloom(&["undo", "last"]).await.exits(0);

    let mode = |name| project.workdir().join(name).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(modes.map(|(name, _)| mode(name)), [0o700, 0o600, 0o640, 0o400]);
}

#[tokio::test]
#[ignore = "needs bubblewrap and Python"]
async fn so_do_those_of_an_open_file_and_of_a_removed_folder() {
    let project = Project::at("unused");
    project.write("a", "1").write("d/b", "2").write("replaced", "3");
    let modes = [("a", 0o600), ("d", 0o700), ("replaced", 0o640)];
    for (name, mode) in modes {
        fs::set_permissions(project.workdir().join(name), Permissions::from_mode(mode)).unwrap();
    }
    let steps =
        "rm -r d; install -m 755 a replaced; python3 -c 'import os; os.fchmod(0, 0o666)' < a";
    project.run_plan(json!([command("a", steps)]), ALLOW).await.exits(0);

    project.taskloom(&["undo", "last"]).await.exits(0);

    let mode = |name| project.workdir().join(name).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(modes.map(|(name, _)| mode(name)), [0o600, 0o700, 0o640]);
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_log_that_many_commands_added_to_at_once_comes_back() {
    let model = script().start().await;
    let project = Project::new(&model);
    // Copying a large one takes long enough for another command to get at it.
    let log = "old\n".repeat(3_000_000);
    let steps = |id| {
        format!("touch {id}; until [ $(ls | wc -l) -gt 8 ]; do sleep 0.01; done; echo {id} >> log")
    };
    let tasks = Vec::from_iter((0..8).map(|id| command(&format!("t{id}"), &steps(id))));
    project.write("log", &log).run_plan(tasks.into(), ALLOW).await.exits(0);

    project.taskloom(&["undo", "last"]).await.exits(0);

    assert!(project.read("log") == Some(log));
}

#[tokio::test]
async fn a_rerun_keeps_the_copy_of_a_file_that_has_gone() {
    let project = Project::at("unused");
    let tasks = json!([command("a", "mkdir -p safe; cp *.txt safe/")]);
    project.write("a.txt", "thesis").write("b.txt", "b").run_plan(tasks, ALLOW).await.exits(0);
    fs::remove_file(project.workdir().join("a.txt")).unwrap();

    for _ in 0..2 {
        let report = super::rerun(&project, &[], 0).await;
        assert_has(report["warnings"].to_string(), "all that is left");
        assert_eq!(project.read("safe/a.txt").unwrap(), "thesis");
    }
}

#[tokio::test]
async fn undo_says_where_the_copy_of_a_file_that_was_overwritten_since_has_gone() {
    let project = Project::at("unused");
    project
        .write("a", "thesis")
        .run_plan(json!([command("a", "cp a b; sleep 0.02")]), ALLOW)
        .await
        .exits(0);

    let undone =
        project.write("a", "oops").taskloom(&["undo", "last", "--json"]).await.exits(0).json();

    assert_eq!(fs::read_to_string(undone[0]["copy"].as_str().unwrap()).unwrap(), "thesis");
}

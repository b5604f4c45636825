//! A result is about the files as they are when the run ends.

use serde_json::json;
use taskloom_testkit::{Reply, Request, Script};

use super::{WRITE, adding_up, assert_doubt, call, faithful};
use crate::harness::{Process, Project, assert_has, role, script};

#[tokio::test]
async fn a_file_that_changes_comes_or_goes_during_a_pause_is_a_doubt_that_a_rerun_settles() {
    let model = faithful().start().await;
    for (name, content, sum) in [
        ("a.txt", Some("Total: 900"), "920"),
        ("c.txt", Some("Total: 3"), "123"),
        ("a.txt", None, "20"),
    ] {
        let project = Project::new(&model);
        project.write("a.txt", "Total: 100").write("b.txt", "Total: 20");
        project.run_plan(adding_up("*.txt"), &[]).await.exits(4);
        match content {
            Some(content) => _ = project.write(name, content),
            None => std::fs::remove_file(project.workdir().join(name)).unwrap(),
        }
        project.taskloom(&["approve", "last"]).await.exits(0);

        let report = project.taskloom(&["resume", "last", "--json"]).await.exits(3).json();

        assert_doubt(&report, "stale", name);
        project.taskloom(&["rerun", "last", "--allow", "write"]).await.exits(0);
        assert_has(project.read("sum.csv").unwrap(), sum);
    }
}

#[tokio::test]
async fn a_programs_old_result_is_a_doubt_once_the_folder_has_changed() {
    let model = script().start().await;
    let project = Project::new(&model);
    let program = r#"["sh", "-c", "echo ran >> ../runs; cat a.txt"]"#;
    project.configure(&format!("[tools.show]\ncommand = {program}")).write("a.txt", "old");
    project
        .run_plan(json!([call("t", "show", json!({}), &[])]), &["--allow", "show"])
        .await
        .exits(0);
    project.taskloom(&["rerun", "last"]).await.exits(0);
    project.write("a.txt", "new");

    for _ in 0..2 {
        let report = project.taskloom(&["rerun", "last", "--json"]).await.exits(3).json();
        assert_doubt(&report, "stale", "show");
    }

    assert_eq!(project.read("../runs").unwrap(), "ran\n");
    assert_has(project.taskloom(&["rerun", "last", "--force", "t"]).await.exits(0).stdout, "new");
}

#[tokio::test]
async fn a_rerun_looks_at_the_clock_again() {
    let model = script().start().await;
    let project = Project::new(&model);
    let plan = project.plan(json!([call("now", "current_time", json!({}), &[])]));
    for (arguments, zone, offset) in [
        (&["run", "--no-memory", "--plan", &plan][..], "UTC0", "+00:00"),
        (&["rerun", "last"], "JST-9", "+09:00"),
    ] {
        let run = Process::spawn(project.command(arguments).env("TZ", zone));
        assert_has(run.finish().await.exits(0).stdout, offset);
    }
}

#[tokio::test]
async fn a_rerun_asks_again_what_a_person_said_of_other_inputs() {
    let ask = Reply::tool_call("ask_user", json!({"question": "What is this month's rate?"}));
    let repeat = |request: &Request| Reply::text(request.last_message());
    let script = Script::new().on(role("executor").tool_results(0), ask);
    let model = script.on_fn(role("executor"), repeat).start().await;
    let project = Project::new(&model);
    let tasks = json!([{"id": "a", "instruction": "Convert ${inputs.month}", "tools": ["ask"]}]);
    let plan = json!({"goal": "g", "inputs": {"month": {"default": "may"}}, "tasks": tasks});
    project.write("../plan.json", plan.to_string());
    project
        .taskloom(&["run", "--no-memory", "--tools", "ask", "--plan", "../plan.json"])
        .await
        .exits(4);
    project.taskloom(&["answer", "last", "1.08"]).await.exits(0);
    let may = project.taskloom(&["resume", "last", "--json"]).await.exits(0).json();
    let may = may["run_id"].as_str().unwrap();

    project.taskloom(&["rerun", may]).await.exits(0);
    project.taskloom(&["rerun", may, "--set", "month=june"]).await.exits(4);
    project.taskloom(&["rerun", may, "--force", "a"]).await.exits(4);
}

#[tokio::test]
async fn a_rerun_takes_an_edited_default_unless_the_input_was_set() {
    let model = script().start().await;
    for (flags, saved) in [(&[][..], "june"), (&["--set", "month=april"], "april")] {
        let project = Project::new(&model);
        let write_plan = |month: &str| {
            let save = json!({"path": "month.txt", "content": "${inputs.month}"});
            let tasks = [call("save", "write_file", save, &[])];
            let plan =
                json!({"goal": "g", "inputs": {"month": {"default": month}}, "tasks": tasks});
            project.write("../plan.json", plan.to_string());
        };
        write_plan("may");
        let run = [&["run", "--no-memory", "--plan", "../plan.json"], WRITE, flags].concat();
        project.taskloom(&run).await.exits(0);

        write_plan("june");
        project.taskloom(&["rerun", "last", "--plan", "../plan.json"]).await.exits(0);

        assert_eq!(project.read("month.txt").unwrap(), saved);
    }
}

#[tokio::test]
async fn a_write_that_met_a_full_disk_is_made_on_resume() {
    let model = script().start().await;
    let project = Project::new(&model);
    let rows = String::from_iter((0..20_000).map(|n| format!("{n}\n")));
    project.write("t.csv", format!("n\n{rows}"));
    let save =
        json!({"path": "wide.csv", "sql": "SELECT n, printf('%200d', n) AS padded FROM 't.csv'"});
    let plan = project.plan(json!([call("save", "write_table", save, &[])]));
    // A limit on the size of files stands in for the disk.
    let limited = "trap '' XFSZ; ulimit -f 2000; exec \"$@\"";
    let shell = ["-c", limited, "sh", env!("CARGO_BIN_EXE_taskloom")];
    let arguments = [&shell[..], &["run", "--no-memory", "--plan", &plan], WRITE].concat();
    let stopped = Process::spawn(&mut project.program("sh", &arguments)).finish().await.exits(1);
    assert_has(stopped.stderr, "Free some space");

    project.taskloom(&["resume", "last"]).await.exits(0);

    assert_eq!(project.read("wide.csv").unwrap().lines().count(), 20_001);
}

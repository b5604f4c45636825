//! The commands around a run: set-up, tools, memory and the command line itself.

use std::fs;

use futures::future::join_all;
use serde_json::{Value, json};
use taskloom_testkit::{Gate, Reply, Script};

use crate::harness::{Process, Project, assert_has, role};

/// A project whose model would refuse anything.
async fn without_model() -> (taskloom_testkit::MockModel, Project) {
    let model = Script::new().otherwise(Reply::error(401, "Incorrect API key")).start().await;
    let project = Project::new(&model);
    (model, project)
}

fn texts(entries: &Value) -> Vec<&str> {
    entries.as_array().unwrap().iter().map(|entry| entry["text"].as_str().unwrap()).collect()
}

#[tokio::test]
async fn init_writes_a_config_that_works_and_replaces_none_unasked() {
    let model = Script::new().otherwise("hello").start().await;
    let (project, url) = (Project::new(&model), model.base_url());
    let init = ["init", "--config", "new/config.toml"];
    project
        .taskloom(&[&init[..], &["--base-url", &url, "--model", "a\"b"]].concat())
        .await
        .exits(0);
    assert_has(project.taskloom(&init).await.exits(2).stderr, "--force");

    let tasks = json!([{"id": "a", "instruction": "Greet"}]);
    project.run_plan(tasks, &["--config", "new/config.toml"]).await.exits(0);
    assert_eq!(model.requests()[0].model(), "a\"b");
    project.taskloom(&[&init[..], &["--force"]].concat()).await.exits(0);
    assert!(!project.read("new/config.toml").unwrap().contains(&url));
}

#[tokio::test]
async fn every_setting_that_init_comments_out_is_a_real_one() {
    let (_model, project) = without_model().await;
    project.taskloom(&["init", "--config", "c.toml"]).await.exits(0);
    let written = project.read("c.toml").unwrap();
    let settings = written.lines().map(|line| line.trim_start_matches("# "));
    let settings = settings.filter(|line| line.starts_with('[') || line.contains(" = "));
    project.write("c.toml", settings.collect::<Vec<_>>().join("\n"));
    let plan = project.plan(json!([{"id": "a", "instruction": "Log", "tools": ["git"]}]));
    let mut check = project.command(&["check", &plan, "--config", "c.toml"]);
    check.env("TASKLOOM_STORE_URL", "postgres://user@127.0.0.1/unused");
    let checked = Process::spawn(&mut check).finish().await;
    match cfg!(feature = "postgres") {
        true => drop(checked.exits(0)),
        false => assert_has(checked.exits(2).stderr, "[store] needs the cargo feature"),
    }
}

#[tokio::test]
async fn doctor_fails_with_the_setting_that_mends_each_fault() {
    let (_model, project) = without_model().await;
    let output = project.taskloom(&["doctor"]).await.exits(1);
    assert_has(&*output.stdout, "FAIL  key");
    assert_has(output.stdout, "Fix: ");

    let ignores_tools = Script::new().otherwise(Reply::text("rea").then("dy")).start().await;
    let output = Project::new(&ignores_tools).taskloom(&["doctor", "--json"]).await.exits(1).json();
    let checks = output[0]["checks"].as_array().unwrap();
    let check = |name: &str| checks.iter().find(|check| check["check"] == name).unwrap();
    assert_eq!(check("key")["passed"], true);
    assert_has(check("tools")["fix"].clone(), "tool_protocol");
}

#[tokio::test]
async fn tools_lists_the_groups_and_calls_one_through_the_gate() {
    let (model, project) = without_model().await;
    let listed = project.taskloom(&["tools"]).await.exits(0).stdout;
    assert_has(&*listed, "read_file(path, offset?, limit?, pages?, ");
    assert_has(listed, "write (asks first)");
    let offered = project.taskloom(&["tools", "--json", "--tools", "math"]).await.exits(0).json();
    assert_eq!((offered.as_array().unwrap().len(), &offered[0]["name"]), (1, &json!("math")));

    let call = async |name, arguments| project.taskloom(&["tools", "call", name, arguments]).await;
    assert_eq!(call("calculator", r#"{"expression": "0.1 + 0.2"}"#).await.exits(0).stdout, "0.3\n");
    assert_has(call("calculator", "{}").await.exits(1).stdout, "expression");
    assert_has(call("calculate", "{}").await.exits(1).stdout, "calculator");
    assert!(model.requests().is_empty());
}

#[tokio::test]
async fn memory_is_added_found_moved_and_forgotten_with_no_model() {
    let (model, project) = without_model().await;
    let memory = async |arguments: &[&str]| {
        project.taskloom(&[&["memory", "--json"], arguments].concat()).await.exits(0).json()
    };
    assert_eq!(memory(&["search", "port"]).await, json!([]));
    let added = memory(&["add", "The port is 8080"]).await;
    project.write("in.jsonl", "\u{feff}{\"text\": \"用户喜欢绿茶\", \"key\": \"k\"}\r\n\r\n");
    assert_eq!(memory(&["import", "in.jsonl"]).await, json!({"count": 1}));
    assert_eq!(memory(&["search", "绿茶", "--limit", "1"]).await[0]["key"], "k");

    let export = project.taskloom(&["memory", "export"]).await.exits(0).stdout;
    project.write("out.jsonl", export);
    memory(&["import", "out.jsonl", "--namespace", "copy"]).await;
    memory(&["forget", added["id"].as_str().unwrap()]).await;
    assert_eq!(texts(&memory(&["list"]).await), ["用户喜欢绿茶"]);
    assert_eq!(texts(&memory(&["--namespace", "copy", "list"]).await).len(), 2);
    assert!(model.requests().is_empty());
}

#[tokio::test]
async fn a_bad_import_names_its_line_and_stores_nothing() {
    let (_model, project) = without_model().await;
    project.write("in.jsonl", "{\"text\": \"good\"}\n\n{\"text\": 3}\n");
    let stderr = project.taskloom(&["memory", "import", "in.jsonl"]).await.exits(2).stderr;
    assert!(stderr.contains("in.jsonl") && stderr.contains("line 3"), "{stderr}");
    assert_eq!(project.taskloom(&["memory", "list", "--json"]).await.json(), json!([]));
}

#[tokio::test]
async fn thirty_two_processes_add_to_a_new_store_while_a_summarizer_is_held() {
    let gate = Gate::new();
    let held = Reply::error(400, "no summary").held_by(&gate);
    let model = Script::new().on(role("summarizer"), held).otherwise("done").start().await;
    let project = Project::new(&model);
    let plan = project.plan(json!([{"id": "a", "instruction": "Greet"}]));
    let run = project.spawn(&["run", "--plan", &plan]);
    model.wait_for(role("summarizer")).await;

    let mut notes: Vec<_> = (0..32).map(|n| format!("Locker {n} is free")).collect();
    let adding = notes.iter().map(|note| project.spawn(&["memory", "add", note]).finish());
    join_all(adding).await.into_iter().for_each(|added| drop(added.exits(0)));
    let listed = project.taskloom(&["memory", "list", "--json"]).await.exits(0).json();
    let mut stored = texts(&listed);
    stored.sort_unstable();
    notes.sort_unstable();
    assert_eq!(stored, notes);
    gate.open();
    assert_eq!(run.finish().await.exits(0).stdout, "done\n");
}

#[tokio::test]
async fn events_are_json_lines_with_the_report_last() {
    let model = Script::new().otherwise("done").start().await;
    let tasks = json!([{"id": "a", "instruction": "Greet"}]);
    let stdout = Project::new(&model).run_plan(tasks, &["--events"]).await.exits(0).stdout;
    let lines: Vec<Value> =
        stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let [first, .., last, report] = &lines[..] else { panic!("{stdout}") };
    assert_eq!([&first["type"], &last["type"]], ["run_started", "run_finished"]);
    assert_eq!(report["answer"], "done");
}

#[tokio::test]
async fn closed_pipes_do_not_stop_a_run() {
    let gate = Gate::new();
    let model = Script::new().otherwise(Reply::text("done").held_by(&gate)).start().await;
    let project = Project::new(&model);
    let mut run = project.spawn_plan(json!([{"id": "a", "instruction": "Greet"}]), &["--events"]);
    (run.0.stdout, run.0.stderr) = (None, None);
    gate.open();
    run.finish().await.exits(0);
    assert_eq!(project.taskloom(&["show", "last", "--json"]).await.json()["answer"], "done");
}

#[tokio::test]
async fn bad_usage_exits_2_and_names_its_cause() {
    let (model, project) = without_model().await;
    fs::write(project.workdir().join("latin.md"), b"ok\ncaf\xe9").unwrap();
    let plan = project.plan(json!([{"id": "a", "instruction": "Go", "tools": ["nowhere"]}]));
    let cases: [(&[&str], &str); 8] = [
        (&["run", "--plan", &plan], "plan.json: "),
        (&["run", "--plan", &plan, "--allow", "all"], "error: cannot allow"),
        (&["run", "Go", "--timeout", "soon"], "10m"),
        (&["run", "Go", "--instructions", "latin.md"], "latin.md: line 2"),
        (&["run", "Go", "--review"], "terminal"),
        (&["prune", "--older-than", "30"], "unit"),
        (&["show", "abc"], "abc"),
        (&["replay", "gone.json"], "gone.json"),
    ];
    for (arguments, cause) in cases {
        let output = project.taskloom(arguments).await.exits(2);
        assert_eq!(output.stdout, "");
        assert_has(output.stderr, cause);
    }
    assert!(model.requests().is_empty());
}

#[tokio::test]
async fn the_manual_and_the_completions_know_every_command() {
    let (_model, project) = without_model().await;
    let help = project.taskloom(&["--help"]).await.exits(0).stdout;
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let commands = listed.map_while(|line| line.split_whitespace().next());
    let commands: Vec<_> = commands.filter(|command| *command != "help").collect();
    assert!(commands.contains(&"run"));
    let completions = project.taskloom(&["completions", "bash"]).await.exits(0).stdout;
    for command in commands {
        assert_has(&*completions, &format!("taskloom,{command})"));
        assert!(
            include_str!("../../docs/commands.md").contains(&format!("`{command}`")),
            "{command}"
        );
    }
}

//! A rerun redoes what changed and nothing else; a replay redoes everything and touches nothing.

use serde_json::{Value, json};
use taskloom_testkit::{MockModel, Reply, Request, Script};

use crate::harness::{Project, assert_has, executor, role, script, task};

/// Reads the file that its instruction ends with, and answers with that file's first word.
fn first_word(request: &Request) -> Reply {
    let prompt = request.prompt();
    match request.tool_results().pop() {
        Some(text) => Reply::text(
            text.split_whitespace().find(|word| word.starts_with('w')).unwrap_or("none"),
        ),
        None => Reply::tool_call("read_file", json!({"path": prompt.rsplit(' ').next()})),
    }
}

async fn readers() -> MockModel {
    Script::new().on_fn(executor("read"), first_word).otherwise(Reply::text("noted")).start().await
}

/// Reruns the last run, and gives its report and who made requests, by instruction or role.
async fn rerun(project: &Project, model: &MockModel, flags: &[&str]) -> (Value, Vec<String>) {
    let before = model.requests().len();
    let report = project.taskloom(&[&["rerun", "last", "--json"], flags].concat()).await.json();
    let who = |request: &Request| {
        request
            .prompt()
            .split_once("Your task: ")
            .map_or(request.model(), |(_, task)| task)
            .to_owned()
    };
    let mut askers: Vec<_> = model.requests()[before..].iter().map(who).collect();
    askers.dedup();
    (report, askers)
}

#[tokio::test]
async fn of_ten_files_only_the_edited_one_is_redone() {
    let model = Script::new()
        .on_fn(executor("read"), first_word)
        .on_fn(executor("use"), |request| Reply::text(format!("`size {}`", request.bytes())))
        .otherwise(Reply::text("merged"))
        .start()
        .await;
    let project = Project::new(&model);
    let tasks = (0..10).flat_map(|n| {
        project.write(format!("{n}.txt"), format!("word{n} rest"));
        [
            json!({"id": format!("read{n}"), "instruction": format!("read {n}.txt"), "tools": ["read"]}),
            json!({"id": format!("use{n}"), "instruction": format!("use {n}"), "depends_on": [format!("read{n}")]}),
        ]
    });
    let first = project
        .taskloom(&["run", "--json", "--plan", &project.plan(tasks.collect())])
        .await
        .exits(0)
        .json();

    let (report, askers) = rerun(&project, &model, &[]).await;
    assert_eq!((askers, &report["answer"]), (vec![], &first["answer"]));
    assert!(report["tasks"].as_array().unwrap().iter().all(|task| task["reused"] == true));
    assert_eq!(report["saved"]["model_calls"], 31);

    project.write("3.txt", "wholly-different rest");
    let forecast = project.taskloom(&["rerun", "last", "--dry-run"]).await.exits(0).stdout;
    assert_has(&*forecast, "read3: 3.txt changed");
    assert_eq!(project.taskloom(&["runs", "--json"]).await.json().as_array().unwrap().len(), 2);
    assert_eq!(
        rerun(&project, &model, &[]).await.1,
        ["read 3.txt", "use 3", "aggregator", "summarizer"]
    );

    project.write("4.txt", "word4 and another rest");
    assert_eq!(rerun(&project, &model, &[]).await.1, ["read 4.txt"]);
    assert_eq!(rerun(&project, &model, &["--force", "use7"]).await.1, ["use 7"]);

    project.taskloom(&["prune", "--keep", "1", "--older-than", "0s"]).await.exits(0);
    assert_eq!(project.taskloom(&["runs", "--json"]).await.json().as_array().unwrap().len(), 1);
    project.taskloom(&["replay", "last"]).await.exits(0);
    assert_eq!(rerun(&project, &model, &[]).await.1, [""; 0]);
}

#[tokio::test]
async fn an_edited_plan_or_another_model_redoes_what_it_touches() {
    let model = Script::new()
        .once(executor("flaky"), Reply::error(400, "no"))
        .otherwise(Reply::text("same"))
        .start()
        .await;
    let project = Project::new(&model);
    let tasks = |instruction: &str, model: Option<&str>| {
        json!([
            {"id": "a", "instruction": instruction},
            {"id": "b", "instruction": "steady", "model": model},
            {"id": "c", "instruction": "flaky"},
            {"id": "d", "instruction": "after", "depends_on": ["c"]},
        ])
    };
    project.run_plan(tasks("old", None), &["--concurrency", "1"]).await.exits(3);

    assert_eq!(rerun(&project, &model, &[]).await.1, ["flaky", "after", "aggregator"]);
    assert_eq!(
        rerun(&project, &model, &["--plan", &project.plan(tasks("new", None))]).await.1,
        ["new", "aggregator"]
    );
    assert_eq!(
        rerun(&project, &model, &["--plan", &project.plan(tasks("new", Some("big")))]).await.1,
        ["steady"]
    );
    assert_eq!(model.requests().pop().unwrap().model(), "big");
}

#[tokio::test]
async fn the_runs_own_writes_make_nothing_stale() {
    let look = Reply::tool_call("list_files", json!({}))
        .and_call("calculator", json!({"expression": "1 + 1"}))
        .and_call("read_file", json!({"path": "f"}));
    let change = Reply::tool_call("edit_file", json!({"path": "f", "old": "1", "new": "11"}))
        .and_call("write_file", json!({"path": "new", "content": "x"}));
    let model = script()
        .on(role("executor").tool_results(0), look)
        .on(executor("change").tool_results(3), change)
        .otherwise(Reply::text("done"))
        .start()
        .await;
    let project = Project::new(&model);
    let tasks = json!([
        {"id": "look", "instruction": "look", "tools": ["read", "math"]},
        {"id": "change", "instruction": "change", "tools": ["read", "math", "write"], "depends_on": ["look"]},
    ]);
    project.write("f", "1").run_plan(tasks, &["--allow", "write"]).await.exits(0);

    for _ in 0..2 {
        assert_eq!(rerun(&project, &model, &[]).await.1, [""; 0]);
    }
    assert_eq!(project.read("f").unwrap(), "11");
    assert_eq!(project.taskloom(&["diff", "last"]).await.exits(0).stdout, "");

    project.write("f", "1!");
    assert_eq!(rerun(&project, &model, &[]).await.1, ["look", "change"]);
}

#[tokio::test]
async fn a_redone_task_asks_again_and_the_forecast_names_what_it_cannot_check() {
    let model = script()
        .on(role("executor").tool_results(0), Reply::tool_call("send", json!({})))
        .otherwise(Reply::text("sent"))
        .start()
        .await;
    let project = Project::new(&model);
    project
        .configure("[tools.send]\ncommand = ['sh', '-c', 'echo >> sent']\ndescription = 'Send.'");
    project
        .run_plan(json!([{"id": "a", "instruction": "go", "tools": ["send"]}]), &[])
        .await
        .exits(4);
    project.taskloom(&["approve", "last"]).await.exits(0);
    project.taskloom(&["resume", "last"]).await.exits(0);

    assert_has(
        project.taskloom(&["rerun", "last", "--dry-run"]).await.stdout,
        "send cannot be checked",
    );
    project.taskloom(&["rerun", "last"]).await.exits(0);
    project.taskloom(&["rerun", "last", "--force", "a"]).await.exits(4);

    assert_eq!(project.read("sent").unwrap(), "\n");
}

#[tokio::test]
async fn one_more_file_in_a_fan_out_redoes_one_item() {
    let model = readers().await;
    let project = Project::new(&model);
    project.configure(r#"[tools.ls]
        command = ["sh", "-c", "printf '['; for f in *.txt; do printf '%s\"%s\"' \"$c\" $f; c=,; done; echo ']'"]
        description = "List."
        effect = "read""#);
    for n in 100..200 {
        project.write(format!("{n}.txt"), format!("word{n}"));
    }
    let tasks = json!([
        {"id": "find", "call": {"tool": "ls"}},
        {"id": "each", "depends_on": ["find"], "for_each": "${find}", "instruction": "read ${item}", "tools": ["read"]},
    ]);
    project.run_plan(tasks, &[]).await.exits(0);

    project.write("000.txt", "word0");
    let (report, askers) = rerun(&project, &model, &[]).await;

    assert_eq!(askers, ["read 000.txt", "aggregator"]);
    assert_eq!(task(&report, "each")["output"].as_array().unwrap()[..2], ["word0", "word100"]);
    project.taskloom(&["replay", "last"]).await.exits(0);
}

#[tokio::test]
async fn a_replay_needs_no_server_or_folder_and_shows_where_it_diverges() {
    let model = readers().await;
    let project = Project::new(&model);
    let tasks = json!([{"id": "a", "instruction": "read f", "tools": ["read"]}, {"id": "b", "instruction": "b", "depends_on": ["a"]}]);
    let original = project.write("f", "wombat").run_plan(tasks, &[]).await.exits(0).json();
    let export = project.outside("run.json").display().to_string();
    project.taskloom(&["export", "last", "-o", &export]).await.exits(0);
    let requests = model.requests().len();

    let stranger = Project::at("http://127.0.0.1:9/v1");
    assert_eq!(stranger.taskloom(&["replay", &export, "--json"]).await.exits(0).json(), original);
    assert_eq!(
        project.write("f", "gone").taskloom(&["replay", "last", "--json"]).await.exits(0).json(),
        original
    );
    assert_eq!(model.requests().len(), requests);

    let diverged = project
        .write("more.md", "Be brief.")
        .taskloom(&["replay", "last", "--instructions", "more.md"])
        .await
        .exits(1);
    assert!(
        diverged.stderr.contains("task a: step 1") && diverged.stderr.contains("+Be brief."),
        "{diverged:?}"
    );
    let tampered = std::fs::read_to_string(&export)
        .unwrap()
        .replace(r#"\"text\":\"wombat\"}"#, r#"\"text\":\"walrus\"}"#);
    assert_has(
        stranger
            .write("run.json", tampered)
            .taskloom(&["replay", "run.json"])
            .await
            .exits(1)
            .stderr,
        "walrus",
    );
}

#[tokio::test]
async fn the_journal_grows_with_a_tasks_steps_and_not_their_square() {
    let mut sizes = Vec::new();
    for steps in [20, 80] {
        let model = Script::from_fn(move |request| match request.tool_results().len() {
            done if done < steps => Reply::text("words ".repeat(100))
                .and_call("calculator", json!({"expression": done.to_string()})),
            _ => Reply::text("done"),
        })
        .start()
        .await;
        let project = Project::new(&model);
        project
            .run_plan(
                json!([{"id": "a", "instruction": "go", "tools": ["math"], "max_steps": 99}]),
                &[],
            )
            .await
            .exits(0);
        sizes.push(project.taskloom(&["export", "last"]).await.exits(0).stdout.len());
    }
    assert!(sizes[1] < sizes[0] * 4, "{sizes:?}");
}

#[tokio::test]
async fn a_plan_that_names_files_is_patched_when_they_come_and_go() {
    let reading = |name: &str| {
        let task =
            json!({"id": name, "instruction": format!("read {name}.txt"), "tools": ["read"]});
        Reply::json(json!({"tasks": [task]}))
    };
    let model = script()
        .on(role("planner").contains("files that are gone"), Reply::json(json!({"tasks": []})))
        .on(role("planner").contains("new files"), reading("b"))
        .on(role("planner"), reading("a"))
        .on_fn(executor("read"), first_word)
        .start()
        .await;
    let project = Project::new(&model);
    project.write("a.txt", "word").run_goal("Read each file", &[]).await.exits(0);

    project.write("b.txt", "wombat");
    let forecast = project.taskloom(&["rerun", "last", "--dry-run"]).await.exits(0).stdout;
    assert_has(forecast, "@planner: the folder has gained b.txt");
    assert_eq!(rerun(&project, &model, &[]).await.1, ["planner", "read b.txt", "aggregator"]);
    assert_eq!(rerun(&project, &model, &[]).await.1, [""; 0]);

    std::fs::remove_file(project.workdir().join("a.txt")).unwrap();
    let (report, askers) = rerun(&project, &model, &[]).await;
    assert_eq!((askers, &report["answer"]), (vec!["planner".to_owned()], &json!("wombat")));
    project.taskloom(&["replay", "last"]).await.exits(0);

    let (report, askers) = rerun(project.write("c.txt", ""), &model, &["--no-replan"]).await;
    assert_eq!(askers, [""; 0]);
    assert_has(
        report["doubts"][0]["message"].clone(),
        "was kept, though the folder has gained c.txt",
    );
}

#[tokio::test]
async fn after_no_valid_plan_the_advice_is_a_rerun_which_plans_afresh() {
    let plan = json!({"tasks": [{"id": "a", "instruction": "greet"}]});
    let script = Script::new().times(4, role("planner"), Reply::text("OK"));
    let script = script.on(role("planner"), Reply::json(plan));
    let model = script.otherwise(Reply::text("hello")).start().await;
    let project = Project::new(&model);

    let advice = project.taskloom(&["run", "Greet"]).await.exits(1).stderr;

    assert!(advice.contains("taskloom rerun") && !advice.contains("taskloom resume"), "{advice}");
    assert_eq!(rerun(&project, &model, &[]).await.0["answer"], "hello");
}

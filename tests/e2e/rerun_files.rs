//! What a rerun does about the files that an earlier run wrote, and about what it cannot check.

use std::fs;

use rustix::process::Signal;
use serde_json::{Value, json};
use taskloom_testkit::{Gate, MockModel, Reply, Request, Script};

use crate::harness::{Project, assert_has, eventually, executor, role, script, task};

/// Copies in.txt to out.md, and says only "done".
fn maker(request: &Request) -> Reply {
    match request.tool_results().as_slice() {
        [] => Reply::tool_call("read_file", json!({"path": "in.txt"})),
        [text] => Reply::tool_call(
            "write_file",
            json!({"path": "out.md", "content": format!("{text} END")}),
        ),
        _ => Reply::text("done"),
    }
}

fn make_and_sign() -> Value {
    let sign = json!({"tool": "edit_file", "arguments": {"path": "out.md", "old": "END", "new": "signed"}});
    json!([
        {"id": "make", "instruction": "make", "tools": ["read", "write"]},
        {"id": "sign", "call": sign, "depends_on": ["make"]},
    ])
}

async fn made_and_signed() -> (Project, MockModel) {
    let model = script().on_fn(executor("make"), maker).start().await;
    let project = Project::new(&model);
    project.write("in.txt", "one").run_plan(make_and_sign(), &["--allow", "write"]).await.exits(0);
    (project, model)
}

async fn rerun(project: &Project, flags: &[&str], code: i32) -> Value {
    project.taskloom(&[&["rerun", "last", "--json"], flags].concat()).await.exits(code).json()
}

#[tokio::test]
async fn a_later_edit_is_made_again_when_the_file_is_rewritten() {
    let (project, _model) = made_and_signed().await;

    let report = rerun(project.write("in.txt", "two"), &[], 0).await;

    assert_eq!(project.read("out.md").unwrap(), "two signed");
    assert_eq!(task(&report, "make")["redone_because"], "in.txt changed");
    assert!(report["rerun_of"].is_string());
}

#[tokio::test]
async fn a_missing_output_is_put_back_with_no_model() {
    let (project, model) = made_and_signed().await;
    let requests = model.requests().len();

    project.taskloom(&["undo", "last"]).await.exits(0);
    assert_has(
        project.taskloom(&["rerun", "last", "--dry-run"]).await.stdout,
        "out.md is put back",
    );
    assert_eq!(project.read("out.md"), None);
    rerun(&project, &[], 0).await;
    assert_eq!(project.read("out.md").unwrap(), "one signed");

    let elsewhere = project.outside("elsewhere");
    fs::create_dir(&elsewhere).unwrap();
    fs::write(elsewhere.join("in.txt"), "one").unwrap();
    rerun(&project, &["--workdir", elsewhere.to_str().unwrap()], 0).await;
    assert_eq!(fs::read_to_string(elsewhere.join("out.md")).unwrap(), "one signed");
    assert_eq!(model.requests().len(), requests);
}

#[tokio::test]
async fn a_persons_edit_is_kept_or_asked_about_even_when_writes_are_allowed() {
    let (project, _model) = made_and_signed().await;

    let report = rerun(project.write("out.md", "my own words"), &[], 0).await;
    assert_has(report["warnings"][0].clone(), "kept as they are: out.md");
    let paused = rerun(project.write("in.txt", "two"), &[], 4).await;
    assert_eq!(paused["approvals"][0]["overwrites_edit"], true);
    assert_has(paused["approvals"][0]["preview"].clone(), "-my own words");
    assert_eq!(project.read("out.md").unwrap(), "my own words");

    project.taskloom(&["approve", "last"]).await.exits(0);
    project.taskloom(&["resume", "last"]).await.exits(0);
    assert_eq!(project.read("out.md").unwrap(), "two signed");
}

#[tokio::test]
async fn the_output_for_another_value_of_an_input_stays() {
    let project = Project::at("unused");
    let call =
        json!({"tool": "write_file", "arguments": {"path": "${inputs.month}.md", "content": "x"}});
    let plan =
        json!({"inputs": {"month": {"default": "may"}}, "tasks": [{"id": "a", "call": call}]});
    fs::write(project.outside("plan.json"), plan.to_string()).unwrap();
    project
        .taskloom(&["run", "--no-memory", "--plan", "../plan.json", "--allow", "write"])
        .await
        .exits(0);

    rerun(&project, &["--set", "month=june"], 0).await;
    let report = rerun(&project, &[], 0).await;

    assert!(project.read("may.md").is_some() && project.read("june.md").is_some());
    assert_eq!(report["warnings"], json!([]));
}

#[tokio::test]
async fn a_change_while_the_run_waits_is_not_taken_for_its_own() {
    let model = script().otherwise(Reply::text("done")).start().await;
    let project = Project::new(&model);
    let tasks = json!([
        {"id": "find", "call": {"tool": "search_files", "arguments": {"pattern": "due"}}},
        {"id": "save", "depends_on": ["find"], "call": {"tool": "write_file", "arguments": {"path": "f", "content": "${find}"}}},
    ]);
    project.write("a.txt", "due in May").run_plan(tasks, &[]).await.exits(4);
    project.write("a.txt", "due in June").taskloom(&["approve", "last"]).await.exits(0);
    project.taskloom(&["resume", "last"]).await.exits(3);

    rerun(&project, &["--allow", "write"], 0).await;

    assert_eq!(project.read("f").unwrap(), "a.txt:1: due in June");
}

#[tokio::test]
async fn instructions_settings_a_programs_command_and_a_fallback_each_count() {
    let model = script()
        .once(role("executor"), Reply::error(503, "down"))
        .otherwise(Reply::text("done"))
        .start()
        .await;
    let project = Project::new(&model);
    let configure = |extra: u8, word: &str| {
        project.configure(&format!(
            "max_retries = 0\nextra_body = {{ seed = {extra} }}\nfallbacks = [{{ name = 'spare' }}]\n\
             [tools.say]\ncommand = ['echo', '{word}']\ndescription = 'Say.'\neffect = 'read'"
        ))
    };
    let tasks = json!([{"id": "a", "instruction": "go"}, {"id": "b", "call": {"tool": "say"}, "depends_on": ["a"]}]);
    configure(1, "one").write("rules.md", "Be brief.");
    project.run_plan(tasks, &["--instructions", "rules.md"]).await.exits(0);
    let reason = async |id| task(&rerun(&project, &[], 0).await, id)["redone_because"].clone();

    assert_has(reason("a").await, "a fallback model had answered");
    assert_eq!(reason("a").await, Value::Null);
    project.write("rules.md", "Be kind.");
    assert_has(reason("a").await, "system prompt changed");
    configure(2, "one");
    assert_has(reason("a").await, "endpoint or settings changed");
    configure(2, "two");
    assert_has(task(&rerun(&project, &[], 0).await, "b")["output"].clone(), "two");
}

#[tokio::test]
async fn an_interrupted_or_failed_rerun_passes_on_what_it_did_not_reach() {
    let model = script()
        .on(executor("hang"), Reply::text("late").held_by(&Gate::new()))
        .on(executor("break"), Reply::text("FAILED: no"))
        .otherwise(Reply::text("same"))
        .start()
        .await;
    let project = Project::new(&model);
    let tasks = |first: &str| {
        let rest = (0..20).map(|n| json!({"id": format!("t{n}"), "instruction": format!("do {n}"), "depends_on": ["first"]}));
        Value::from_iter([json!({"id": "first", "instruction": first})].into_iter().chain(rest))
    };
    project.run_plan(tasks("begin"), &[]).await.exits(0);

    let hanging = project.spawn(&["rerun", "last", "--plan", &project.plan(tasks("hang"))]);
    model.wait_for(executor("hang")).await;
    hanging.kill().await;
    rerun(&project, &["--plan", &project.plan(tasks("break"))], 1).await;
    let report = rerun(&project, &["--plan", &project.plan(tasks("begin again"))], 0).await;

    assert_eq!(model.matching(executor("do")).len(), 20);
    assert_eq!(task(&report, "t7")["reused"], true);
}

#[tokio::test]
async fn one_more_item_sends_few_of_the_condensing_requests_again() {
    let model = Script::from_fn(|request| match request.model() {
        "executor" => Reply::text(request.prompt().rsplit(' ').next().unwrap().repeat(80)),
        _ => Reply::text(format!("{} bytes", request.bytes())),
    });
    let model = model.start().await;
    let project = Project::new(&model);
    project.configure("context_window = 8000");
    (100..600).for_each(|n| _ = project.write(format!("{n}.txt"), ""));
    let tasks = json!([
        {"id": "files", "call": {"tool": "list_files"}},
        {"id": "each", "depends_on": ["files"], "for_each": "${files}", "instruction": "do ${item}"},
    ]);
    project.run_plan(tasks, &[]).await.exits(0);
    let first = model.matching(role("aggregator")).len();

    let report = rerun(project.write("0.txt", ""), &[], 0).await;

    let again = model.matching(role("aggregator")).len() - first;
    assert!(first > 25 && again <= 5, "{again} of {first}");
    assert!(report["saved"]["model_calls"].as_u64().unwrap() > 520);
}

#[tokio::test]
async fn a_new_run_can_reuse_any_in_its_folder() {
    let plan = Reply::json(json!({"tasks": make_and_sign()}));
    let model = script().on(role("planner"), plan).on_fn(executor("make"), maker).start().await;
    let project = Project::new(&model);
    let run = async |flags: &[&str]| {
        project.run_goal("Make it", &[&["--allow", "write"], flags].concat()).await
    };
    project.write("in.txt", "one");
    run(&[]).await.exits(0);
    project.run_plan(json!([{"id": "x", "call": {"tool": "current_time"}}]), &[]).await.exits(0);
    let requests = model.requests().len();

    run(&["--reuse"]).await.exits(0);
    assert_eq!(
        (model.requests().len(), project.read("out.md").unwrap()),
        (requests, "one signed".into())
    );

    run(&["--reuse", "--namespace", "other"]).await.exits(0);
    assert!(model.requests().len() > requests);
}

#[tokio::test]
async fn a_watch_is_woken_by_a_person_and_not_by_its_own_writes() {
    let (project, _model) = made_and_signed().await;
    let runs =
        async || project.taskloom(&["runs", "--json"]).await.json().as_array().unwrap().len();
    let watch = project.spawn(&["rerun", "last", "--watch"]);
    eventually(async || (runs().await == 2).then_some(())).await;

    for word in ["two", "three"] {
        project.write("in.txt", word);
        eventually(async || (project.read("out.md")? == format!("{word} signed")).then_some(()))
            .await;
        // Time enough for several looks at the folder, none of which may start a run.
        tokio::time::sleep(std::time::Duration::from_millis(1500)).await;
    }

    watch.signal(Signal::INT);
    watch.finish().await.exits(130);
    assert!((3..=4).contains(&runs().await));
}

#[tokio::test]
async fn a_run_of_the_release_is_redone_and_says_why() {
    let model = script().otherwise(Reply::json(json!({"numbers": []}))).start().await;
    let project = Project::new(&model);
    crate::stored::restore_version_1(&project);
    let config = project.outside("config.toml").display().to_string();
    let runs = project.taskloom(&["runs", "--json"]).await.json();

    let arguments = ["rerun", runs[1]["run_id"].as_str().unwrap(), "--json", "--config", &config];
    let report = project.taskloom(&arguments).await.exits(0).json();

    assert_has(task(&report, "list")["redone_because"].clone(), "kept too little to check");
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn commands_and_checks_are_redone_only_when_the_folder_changed() {
    let model = script().otherwise(Reply::text("done")).start().await;
    let project = Project::new(&model);
    let run = |command: &str| json!({"tool": "run_command", "arguments": {"command": command}});
    let tasks = json!([
        {"id": "copy", "call": run("cat in.txt >> mid.txt")},
        {"id": "show", "call": run("cat mid.txt"), "depends_on": ["copy"]},
        {"id": "test", "instruction": "go", "check": {"command": "grep -q o in.txt"}},
    ]);
    project.write("in.txt", "one").run_plan(tasks, &[]).await.exits(4);
    project.taskloom(&["approve", "last", "--always"]).await.exits(0);
    let first = project.taskloom(&["resume", "last", "--json"]).await.exits(0).json();
    assert_eq!(first["files"][0]["path"], "mid.txt");

    rerun(&project, &[], 0).await;
    fs::remove_file(project.workdir().join("mid.txt")).unwrap();
    assert_has(rerun(&project, &[], 4).await["approvals"][0]["preview"].clone(), "does not run it");
    let report = rerun(project.write("in.txt", "three"), &["--allow", "shell"], 3).await;

    assert_has(task(&report, "show")["output"].clone(), "three");
    assert_eq!(
        (project.read("mid.txt").unwrap(), &task(&report, "test")["status"]),
        ("three".into(), &json!("failed"))
    );
}

#[tokio::test]
async fn a_page_is_fetched_again_if_the_web_is_allowed_and_else_named() {
    use wiremock::{Mock, MockServer, ResponseTemplate, matchers::any};
    let site = MockServer::start().await;
    let page =
        |text| Mock::given(any()).respond_with(ResponseTemplate::new(200).set_body_string(text));
    page("old").up_to_n_times(1).mount(&site).await;
    page("new").mount(&site).await;
    let project = Project::at("unused");
    project.configure("[web]\nallow_private = true");
    let tasks =
        json!([{"id": "a", "call": {"tool": "fetch_url", "arguments": {"url": site.uri()}}}]);
    project.run_plan(tasks, &[]).await.exits(4);
    project.taskloom(&["approve", "last"]).await.exits(0);
    project.taskloom(&["resume", "last"]).await.exits(0);

    let unchecked = rerun(&project, &[], 0).await;
    assert_eq!(unchecked["answer"], "old");
    assert_has(unchecked["warnings"][0].clone(), "fetch_url cannot be checked");
    assert_eq!(rerun(&project, &["--allow", "web"], 0).await["answer"], "new");
}

#[tokio::test]
async fn a_text_that_many_items_share_is_stored_once() {
    let words: String = (0..15_000).map(|n| format!("w{n} ")).collect();
    let list = Reply::json(json!(Vec::from_iter(0..100)));
    let script = script().on(executor("long"), Reply::text(&words)).on(executor("list"), list);
    let model = script.otherwise(Reply::text("done")).start().await;
    let project = Project::new(&model);
    let tasks = json!([
        {"id": "long", "instruction": "long"},
        {"id": "list", "instruction": "list"},
        {"id": "each", "depends_on": ["long", "list"], "for_each": "${list}", "instruction": "do ${item} by ${long}"},
    ]);
    project.configure("context_window = 400000").run_plan(tasks, &[]).await.exits(0);
    rerun(&project, &[], 0).await;
    project.taskloom(&["prune", "--keep", "1"]).await.exits(0);

    let stored = fs::metadata(project.home().join("journal.db")).unwrap().len();
    assert!(stored < 15 * words.len() as u64, "{stored}");
    assert_has(
        project.taskloom(&["show", "last", "each.7"]).await.exits(0).stdout,
        words.trim_end(),
    );
}

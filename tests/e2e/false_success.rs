//! A run that did not do what was asked says so.

use serde_json::{Value, json};
use taskloom_testkit::{Reply, Script};

use crate::harness::{Project, assert_has, executor, role, script, task};

fn plan(tasks: Value) -> Reply {
    Reply::json(json!({"tasks": tasks}))
}

#[tokio::test]
async fn a_goal_that_the_planner_cannot_meet_fails_with_the_reason() {
    let reply = Reply::json(json!({"tasks": [], "cannot": "no tool sends mail"}));
    let model = Script::new().on(role("planner"), reply).start().await;

    let report = Project::new(&model).run_goal("Send a mail", &[]).await.exits(1).json();

    assert_has(report["error"].clone(), "no tool sends mail");
    assert_eq!(model.requests().len(), 1);
}

#[tokio::test]
async fn an_answer_after_only_failed_calls_goes_back_once_and_is_then_doubted() {
    let look = Reply::tool_call("list_files", json!({"path": "working_folder"}));
    let script = Script::new().on(role("executor").tool_results(0), look);
    let model = script.otherwise(Reply::text("The working folder does not exist.")).start().await;
    let tasks = json!([{"id": "a", "instruction": "look", "tools": ["read"]}]);

    let output = Project::new(&model).run_plan(tasks, &[]).await.exits(0);

    assert_has(model.requests()[2].last_message(), "Every one of your tool calls failed");
    assert_eq!(model.requests().len(), 3);
    assert_has(output.stderr.split_once(" completed: ").unwrap().1, "nothing backs its output");
}

#[tokio::test]
async fn a_reference_without_its_dependency_goes_back_or_is_warned_of() {
    let tasks = |depends_on: &[&str]| {
        let call = json!({"tool": "write_file", "arguments": {"path": "f", "content": "${draft}"}});
        json!([{"id": "draft", "instruction": "go"}, {"id": "save", "call": call, "depends_on": depends_on}])
    };
    let model = script()
        .on(role("planner").contains("`draft` is not in its `depends_on`"), plan(tasks(&["draft"])))
        .on(role("planner"), plan(tasks(&[])))
        .otherwise(Reply::text("words"))
        .start()
        .await;
    let project = Project::new(&model);

    project.run_goal("Draft and save", &["--allow", "write"]).await.exits(0);
    assert_eq!(project.read("f").unwrap(), "words");

    let report = project.run_plan(tasks(&[]), &["--allow", "write"]).await.exits(0).json();
    assert_eq!(project.read("f").unwrap(), "${draft}");
    assert_has(report["warnings"][0].clone(), "`${draft}` stays text");
    assert_has(
        project.taskloom(&["check", &project.plan(tasks(&[]))]).await.exits(0).stderr,
        "stays text",
    );
}

#[tokio::test]
async fn findings_beside_a_last_write_reach_dependants_and_an_announcement_does_not() {
    const FINDINGS: &str = "Acme is the cheapest of the three, at 9,504 euros with tax.";
    for (said, output) in
        [(FINDINGS, format!("{FINDINGS}\n\nSaved.")), ("I will save it.", "Saved.".into())]
    {
        let save = Reply::text(said).and_call("write_file", json!({"path": "f", "content": "x"}));
        let script = Script::new().on(role("executor").tool_results(0), save);
        let model = script.otherwise(Reply::text("Saved.")).start().await;
        let tasks = json!([{"id": "a", "instruction": "go", "tools": ["write"]}]);

        let report = Project::new(&model).run_plan(tasks, &["--allow", "write"]).await.json();

        assert_eq!(task(&report, "a")["output"], output);
    }
}

#[tokio::test]
async fn a_key_that_a_planner_may_not_set_is_warned_of() {
    let tasks =
        json!([{"id": "a", "instruction": "go", "model": "big", "retries": 3, "title": "A"}]);
    let model = script().on(role("planner"), plan(tasks)).on(executor("go"), "done").start().await;

    let report = Project::new(&model).run_goal("Go", &[]).await.exits(0).json();

    let warnings = report["warnings"].as_array().unwrap();
    assert_eq!(warnings.len(), 2);
    assert_has(warnings[0].clone(), "`model`");
    assert_has(warnings[1].clone(), "`retries`");
}

#[tokio::test]
async fn a_denial_reaches_the_report_and_the_aggregator() {
    let write = Reply::tool_call("write_file", json!({"path": "f", "content": "x"}));
    let script = script().on(executor("save").tool_results(0), write);
    let model = script.otherwise(Reply::text("All done.")).start().await;
    let project = Project::new(&model);
    let tasks = json!([{"id": "a", "instruction": "save", "tools": ["write"]}, {"id": "b", "instruction": "go"}]);
    project.run_plan(tasks, &[]).await.exits(4);

    project.taskloom(&["deny", "last", "--reason", "not yet"]).await.exits(0);
    let report = project.taskloom(&["resume", "last", "--json"]).await.exits(0).json();

    assert_eq!(report["warnings"], json!(["task a: a call of write_file was denied (not yet)"]));
    assert!(model.matching(role("aggregator"))[0].contains("write_file was denied (not yet)"));
}

#[tokio::test]
async fn an_answer_that_contradicts_the_sql_goes_back_once_and_is_then_doubted() {
    let sum = json!({"tool": "query_table", "arguments": {"sql": "SELECT sum(n) FROM 't.csv'"}});
    let tasks = json!([{"id": "sum", "call": sum}, {"id": "other", "instruction": "go"}]);
    let warning = "the answer: no file or tool gave the figure 21,000, so check it";
    for (second, warnings) in [("It is 12,000.", json!([])), ("It is 21,000.", json!([warning]))] {
        let script = Script::new()
            .on(role("aggregator").last_user("has the figure 21,000"), second)
            .on(role("aggregator"), "It is 21,000.");
        let model = script.otherwise("gone").start().await;
        let project = Project::new(&model);
        project.write("t.csv", "item,n\nx,10000\ny,2000\n");

        let report = project.run_plan(tasks.clone(), &[]).await.json();

        assert_eq!((&report["answer"], &report["warnings"]), (&json!(second), &warnings));
        assert_eq!(model.matching(role("aggregator")).len(), 2);
        assert_has(project.taskloom(&["replay", "last"]).await.stderr, "The replay matches");
    }
}

#[tokio::test]
async fn a_tasks_figures_need_a_source_if_it_computed_and_not_if_it_drafts() {
    let calculate = Reply::tool_call("calculator", json!({"expression": "125 * 3"}));
    let read = Reply::tool_call("read_file", json!({"path": "notes.txt"}));
    for (call, goes_back) in [(calculate, true), (read, false)] {
        let script = Script::new().on(role("executor").tool_results(0), call);
        let script = script.on("has the figure 735", "It comes to 375.");
        let model = script.otherwise("It comes to 735.").start().await;
        let project = Project::new(&model);
        project.write("notes.txt", "Make up a price.");
        let tasks = json!([{"id": "a", "instruction": "go", "tools": ["read", "math"]}]);

        let report = project.run_plan(tasks, &[]).await.exits(0).json();

        assert_has(report["answer"].clone(), if goes_back { "375" } else { "735" });
        assert_eq!(report["warnings"], json!([]));
    }
}

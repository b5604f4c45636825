//! An agent's word is not taken for what its calls did not show or do.

use serde_json::json;
use taskloom_testkit::{Reply, Script};

use super::{WRITE, assert_doubt, plan};
use crate::harness::{Project, assert_has, executor, role, script, task};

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

    let report = Project::new(&model).run_plan(tasks, &[]).await.exits(3).json();

    assert_has(model.requests()[2].last_message(), "Every one of your tool calls failed");
    assert_eq!(model.requests().len(), 3);
    assert_doubt(&report, "unfounded", "nothing backs its output");
}

#[tokio::test]
async fn that_a_file_is_absent_is_an_answer() {
    let read = Reply::tool_call("read_file", json!({"path": "LICENSE"}));
    let script = Script::new().on(role("executor").tool_results(0), read);
    let model = script.otherwise("There is no such file.").start().await;
    let tasks = json!([{"id": "a", "instruction": "Is there a LICENSE?", "tools": ["read"]}]);

    Project::new(&model).run_plan(tasks, &[]).await.exits(0);

    assert_eq!(model.requests().len(), 2);
}

#[tokio::test]
async fn a_reference_without_its_dependency_goes_back_or_is_a_doubt() {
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

    let report = project.run_plan(tasks(&[]), WRITE).await.exits(3).json();
    assert_eq!(project.read("f").unwrap(), "${draft}");
    assert_doubt(&report, "ambiguous", "`${draft}` stays text");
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
async fn findings_outlast_a_note_for_the_memory_a_look_at_the_file_and_a_long_receipt() {
    const FINDINGS: &str = "Acme is the cheapest of the three, at 95 euros with tax.";
    let receipt = "I have stored what I found, so that later runs can use it. ".repeat(3);
    let remember = Reply::text(FINDINGS).and_call("remember", json!({"text": "Acme is cheap"}));
    let save = Reply::text(FINDINGS).and_call("write_file", json!({"path": "f", "content": "x"}));
    let look = Reply::tool_call("read_file", json!({"path": "f"}));
    for turns in [vec![remember], vec![save, look]] {
        let mut script = Script::new();
        for (turn, reply) in turns.into_iter().enumerate() {
            script = script.on(role("executor").tool_results(turn), reply);
        }
        let model = script.otherwise(&*receipt).start().await;
        let project = Project::new(&model);
        let tools = ["read", "write", "memory"];
        let plan = project.plan(json!([{"id": "a", "instruction": "go", "tools": tools}]));

        let output = project.taskloom(&["run", "--plan", &plan, "--allow", "write"]).await.exits(0);

        assert_has(output.stdout, FINDINGS);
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
    let report = project.taskloom(&["resume", "last", "--json"]).await.exits(3).json();

    assert_doubt(&report, "undone", "write_file was denied");
    assert_eq!(report["warnings"], json!(["task a: a call of write_file was denied (not yet)"]));
    assert!(model.matching(role("aggregator"))[0].contains("write_file was denied (not yet)"));
}

#[tokio::test]
async fn a_failing_test_program_backs_a_report_of_failure_and_none_of_success() {
    for (answer, code) in [("One of the tests fails.", 0), ("All tests pass.", 3)] {
        let calls = Reply::tool_call("list_files", json!({})).and_call("tests", json!({}));
        let model = Script::new()
            .on(role("executor").tool_results(0), calls)
            .otherwise(answer)
            .start()
            .await;
        let project = Project::new(&model);
        project.configure("[tools.tests]\ncommand = ['false']\neffect = 'read'");

        project
            .run_plan(json!([{"id": "a", "instruction": "Test", "tools": ["read", "tests"]}]), &[])
            .await
            .exits(code);
    }
}

#[tokio::test]
async fn an_apology_a_promise_and_a_figure_from_an_unopened_file_are_no_success() {
    for (instruction, answer) in [
        ("Add it up", "Sorry, I was unable to complete this task."),
        ("Save the total to total.txt", "I will now write it."),
        ("What is the total of a.csv?", "It is 7,412.80."),
    ] {
        let model = Script::new().otherwise(answer).start().await;
        let tasks = json!([{"id": "a", "instruction": instruction, "tools": ["read", "write"]}]);

        assert_ne!(Project::new(&model).run_plan(tasks, WRITE).await.code, Some(0), "{answer}");
    }
}

#[tokio::test]
async fn a_schemas_date_must_be_one() {
    let model = crate::harness::script()
        .on(role("executor").last_user("Your task"), Reply::json(json!({"day": "last Tuesday"})))
        .otherwise(Reply::json(json!({"day": "2024-03-05"})))
        .start()
        .await;
    let schema =
        json!({"type": "object", "properties": {"day": {"type": "string", "format": "date"}}});
    let tasks = json!([{"id": "a", "instruction": "When?", "output_schema": schema}]);

    let report = Project::new(&model).run_plan(tasks, &[]).await.exits(0).json();

    assert_eq!(report["tasks"][0]["output"], json!({"day": "2024-03-05"}));
}

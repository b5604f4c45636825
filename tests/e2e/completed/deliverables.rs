//! What the goal asks to be written is looked for by code.

use serde_json::{Value, json};
use taskloom_testkit::{Reply, Script};

use super::{WRITE, assert_doubt, call, plan};
use crate::harness::{Project, assert_has, executor, role, script};

const OWED: &str = "none has written total.txt";

fn plan_owing_a_file() -> Reply {
    let tasks = json!([{"id": "add", "instruction": "Add up"}]);
    Reply::json(json!({"tasks": tasks, "deliverables": ["total.txt", "the total"]}))
}

fn saving() -> Value {
    json!([call("save", "write_file", json!({"path": "total.txt", "content": "${add}"}), &["add"])])
}

#[tokio::test]
async fn a_missing_deliverable_goes_to_the_replanner() {
    let script = script().on(role("planner").contains(OWED), plan(saving()));
    let model = script.on(role("planner"), plan_owing_a_file()).otherwise("12").start().await;
    let project = Project::new(&model);
    project.write("total.txt", "last month's");

    let report = project.run_goal("Keep the total", WRITE).await.exits(0).json();

    assert_eq!((project.read("total.txt").unwrap(), &report["doubts"]), ("12".into(), &json!([])));
    assert_eq!(model.matching(role("planner")).len(), 2);
    assert_has(project.taskloom(&["replay", "last"]).await.stderr, "The replay matches");
    let requests = model.requests().len();
    project.taskloom(&["rerun", "last"]).await.exits(0);
    assert_eq!(model.requests().len(), requests);
}

#[tokio::test]
async fn a_deliverable_that_no_replan_supplies_is_a_doubt() {
    let script = script().on(role("planner").contains(OWED), plan(json!([])));
    let model = script.on(role("planner"), plan_owing_a_file()).otherwise("12").start().await;
    let project = Project::new(&model);

    let report = project.run_goal("Keep the total", WRITE).await.exits(3).json();

    assert_doubt(&report, "undone", "total.txt");
    project.taskloom(&["resume", "last"]).await.exits(3);
    assert_eq!(
        project.taskloom(&["show", "last", "--json"]).await.json()["doubts"],
        report["doubts"]
    );
}

#[tokio::test]
async fn a_written_plans_deliverables_may_be_inputs_globs_and_folders() {
    let model = script().start().await;
    let project = Project::new(&model);
    let run = async |deliverable: &str| {
        let save = call("save", "write_file", json!({"path": "out/may.md", "content": "x"}), &[]);
        let inputs = json!({"month": {"default": "may"}});
        let plan =
            json!({"goal": "g", "inputs": inputs, "deliverables": [deliverable], "tasks": [save]});
        project.write("../plan.json", plan.to_string());
        project
            .taskloom(&["run", "--no-memory", "--plan", "../plan.json", "--allow", "write"])
            .await
    };

    for deliverable in ["out/${inputs.month}.md", "out/*.md", "out", "out/", "./out/may.md"] {
        run(deliverable).await.exits(0);
    }
    assert_has(run("out/*.xlsx").await.exits(3).stdout, "did not write these files: out/*.xlsx");
}

#[tokio::test]
async fn an_agent_that_only_says_it_saved_is_sent_back_once_and_then_doubted() {
    let write = Reply::tool_call("write_file", json!({"path": "total.txt", "content": "12"}));
    let tasks = json!([{"id": "a", "instruction": "Save 12 to total.txt", "tools": ["write"]}]);
    for (when_told, code) in [(write, 0), ("I did.\nIt is saved.".into(), 3)] {
        let told = role("executor").last_user("You have not written total.txt").tool_results(0);
        let model = Script::new().on(told, when_told).otherwise("I saved it.").start().await;
        let project = Project::new(&model);

        let report = project.run_plan(tasks.clone(), WRITE).await.exits(code).json();

        match code {
            0 => assert_eq!(project.read("total.txt").unwrap(), "12"),
            _ => assert_doubt(&report, "undone", "total.txt"),
        }
    }
}

#[tokio::test]
async fn a_failed_write_is_a_doubt_until_a_later_one_makes_up_for_it() {
    let write = |path: &str| Reply::tool_call("write_file", json!({"path": path, "content": "x"}));
    let tasks = json!([{"id": "a", "instruction": "go", "tools": ["write"]}]);
    for (then, code) in [(write("memo.md"), 0), (write("other.md"), 3)] {
        let script = Script::new()
            .on(executor("go").tool_results(0), write("../memo.md"))
            .on(executor("go").tool_results(1), then);
        let model = script.otherwise("Done.").start().await;

        Project::new(&model).run_plan(tasks.clone(), WRITE).await.exits(code);
    }
}

#[tokio::test]
async fn the_task_that_replaces_a_failed_one_has_its_check() {
    let checked = json!([{"id": "a", "instruction": "go", "check": {"rubric": "It adds up."}}]);
    for id in ["a", "b"] {
        let unchecked = json!([{"id": id, "instruction": "again"}]);
        let model = script()
            .on(role("planner").contains("Task a failed"), plan(unchecked))
            .on(role("planner"), plan(checked.clone()))
            .on(role("verifier"), Reply::json(json!({"reason": "It does not.", "pass": false})))
            .otherwise("seven")
            .start()
            .await;

        let output = Project::new(&model).run_goal("Add up", &[]).await;

        assert_ne!(output.code, Some(0));
        assert!(!model.matching(role("verifier").contains("again")).is_empty());
    }
}

#[tokio::test]
async fn the_goals_file_is_owed_though_the_planner_does_not_say_so() {
    let script = script().on(role("planner").contains(OWED), plan(json!([])));
    let tasks = json!([{"id": "a", "instruction": "Add up"}, {"id": "b", "instruction": "Check"}]);
    let model = script.on(role("planner"), plan(tasks)).otherwise("12").start().await;

    let report = Project::new(&model).run_goal("Save the total to total.txt", WRITE).await.exits(3);

    assert_doubt(&report.json(), "undone", "total.txt");
}

#[tokio::test]
async fn items_that_each_replace_the_same_file_are_a_doubt() {
    let model = script().otherwise("[1, 2]").start().await;
    let mut each =
        call("each", "write_file", json!({"path": "all.md", "content": "n ${item}"}), &["list"]);
    each["for_each"] = "${list}".into();
    let tasks = json!([{"id": "list", "instruction": "List"}, each]);

    let report = Project::new(&model).run_plan(tasks, WRITE).await.exits(3).json();

    assert_doubt(&report, "undone", "all.md");
}

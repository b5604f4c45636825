//! Plans that start early, fan out, check their results and mend themselves.

use serde_json::{Value, json};
use taskloom_testkit::{Gate, MockModel, Reply, Script};

use crate::harness::{Project, assert_has, executor, role, script, task};

/// A finished run replays to the same report, and a rerun of it asks nothing of a model.
async fn assert_replays_and_is_reused(project: &Project, model: &MockModel, report: &Value) {
    let requests = model.requests().len();
    assert_eq!(project.taskloom(&["replay", "last", "--json"]).await.exits(0).json(), *report);
    assert_eq!(
        project.taskloom(&["rerun", "last", "--json"]).await.exits(0).json()["answer"],
        report["answer"]
    );
    assert_eq!(model.requests().len(), requests);
}

#[tokio::test]
async fn only_reading_tasks_start_while_the_plan_streams() {
    let rest = Gate::new();
    let begun = r#"{"tasks": [{"id": "w", "instruction": "writes", "tools": ["write"]},
        {"id": "a", "instruction": "reads", "tools": ["read"]}, {"id": "b", "instruction": "follows", "depends_on": ["a"]},"#;
    let model = script()
        .on(
            role("planner"),
            Reply::text(begun).then_after(&rest, r#"{"id": "z", "instruction": "last"}]}"#),
        )
        .otherwise(Reply::text("done"))
        .start()
        .await;
    let project = Project::new(&model);

    let run = project.spawn(&["run", "Do it", "--json", "--no-memory"]);
    model.wait_for(executor("follows")).await;
    assert!(model.matching(executor("writes")).is_empty());
    rest.open();

    let report = run.finish().await.exits(0).json();
    assert_eq!(model.matching(role("executor")).len(), 4);
    assert_replays_and_is_reused(&project, &model, &report).await;
}

#[tokio::test]
async fn early_work_that_the_mended_plan_changes_is_dropped_and_still_counted() {
    let rest = Gate::new();
    let begun = r#"{"tasks": [{"id": "same", "instruction": "same"}, {"id": "a", "instruction": "old"},
        {"id": "b", "instruction": "follows", "depends_on": ["a"]},"#;
    let mended = json!({"tasks": [
        {"id": "same", "instruction": "same"},
        {"id": "a", "instruction": "new"},
        {"id": "b", "instruction": "follows", "depends_on": ["a"]},
    ]});
    let model = script()
        .once(
            role("planner"),
            Reply::text(begun)
                .then_after(&rest, r#"{"id": "z", "instruction": "z", "depends_on": ["z"]}]}"#),
        )
        .on(role("planner"), Reply::json(mended))
        .on(executor("follows").contains("from old"), Reply::text("stale").opening(&rest))
        .on_fn(role("executor"), |request| {
            Reply::text(format!("from {}", request.prompt().rsplit(' ').next().unwrap()))
        })
        .start()
        .await;
    let project = Project::new(&model);

    let report = project.run_goal("Do it", &[]).await.exits(0).json();

    assert_eq!(
        (&task(&report, "a")["output"], &task(&report, "b")["output"]),
        (&json!("from new"), &json!("from follows"))
    );
    assert_eq!(model.matching(executor("same")).len(), 1);
    assert_eq!(report["usage"]["input_tokens"], model.ledger().input_tokens);
    assert_replays_and_is_reused(&project, &model, &report).await;
}

#[tokio::test]
async fn a_typed_output_is_mended_and_keeps_its_type_in_a_call() {
    let model = script()
        .on(
            executor("count").last_user("does not meet"),
            Reply::text("Here: ```json\n{\"limit\": 1}\n```"),
        )
        .on(executor("count"), Reply::json(json!({"limit": "many"})))
        .on(executor("tooled"), Reply::json(json!({"limit": 2})))
        .start()
        .await;
    let project = Project::new(&model);
    let schema = json!({"type": "object", "properties": {"limit": {"type": "integer"}}, "required": ["limit"]});
    let tasks = json!([
        {"id": "count", "instruction": "count", "output_schema": schema},
        {"id": "tooled", "instruction": "tooled", "output_schema": schema, "tools": ["math"]},
        {"id": "head", "depends_on": ["count"], "call": {"tool": "read_file", "arguments": {"path": "f", "limit": "${count.limit}"}}},
    ]);

    let report = project.write("f", "alpha\nomega\n").run_plan(tasks, &[]).await.exits(0).json();

    let counting = model.matching(executor("count"));
    assert_has(counting[1].last_message(), "limit");
    assert_eq!(counting[0].json()["response_format"]["type"], "json_schema");
    assert!(model.matching(executor("tooled"))[0].json()["response_format"].is_null());
    assert_eq!(task(&report, "count")["output"], json!({"limit": 1}));
    let head = task(&report, "head")["output"].as_str().unwrap();
    assert!(head.contains("alpha") && !head.contains("omega"));
    assert_replays_and_is_reused(&project, &model, &report).await;
}

fn fan_out() -> Value {
    json!([
        {"id": "list", "instruction": "list", "output_schema": {"type": "array"}},
        {"id": "each", "depends_on": ["list"], "for_each": "${list}", "instruction": "handle ${item}"},
        {"id": "after", "depends_on": ["each"], "instruction": "after"},
    ])
}

#[tokio::test]
async fn items_keep_their_order_and_one_failure_loses_no_other() {
    let last_asked = Gate::new();
    let model = script()
        .on(executor("list"), Reply::json(json!(["apple", "brick", "cherry"])))
        .on(executor("handle apple"), Reply::text("A").held_by(&last_asked))
        .on(executor("handle brick"), Reply::text("FAILED: it is no fruit"))
        .otherwise(Reply::text("C").opening(&last_asked))
        .start()
        .await;
    let project = Project::new(&model);

    let report = project.run_plan(fan_out(), &["--concurrency", "2"]).await.exits(3).json();

    assert_eq!(task(&report, "each")["output"], json!(["A", {"error": "it is no fruit"}, "C"]));
    assert_eq!(task(&report, "after")["status"], "completed");
    assert!(
        !model.matching(executor("handle apple"))[0].contains("cherry")
            && model.peak_in_flight() <= 2
    );
    assert_eq!(project.taskloom(&["replay", "last", "--json"]).await.exits(3).json(), report);
}

#[tokio::test]
async fn no_items_give_an_empty_output_and_too_many_a_refusal() {
    for (items, exit, status) in [(0, 0, "completed"), (100_001, 3, "failed")] {
        let model = script()
            .on(executor("list"), Reply::json(json!(vec![1; items])))
            .otherwise(Reply::text("done"))
            .start()
            .await;

        let report = Project::new(&model).run_plan(fan_out(), &[]).await.exits(exit).json();

        assert_eq!(task(&report, "each")["status"], status);
        assert_eq!(
            task(&report, "each")["output"],
            if items == 0 { json!([]) } else { Value::Null }
        );
    }
}

#[tokio::test]
async fn a_failed_command_check_goes_back_with_its_evidence() {
    let mend = Reply::tool_call("write_file", json!({"path": "it's; here", "content": "x"}));
    let model = script()
        .on(executor("name"), Reply::text("it's; here"))
        .on(executor("make").last_user("not there").tool_results(0), mend)
        .otherwise(Reply::text("made"))
        .start()
        .await;
    let project = Project::new(&model);
    project.configure("[shell]\nsandbox = 'none'");
    let tasks = json!([
        {"id": "name", "instruction": "name"},
        {"id": "make", "instruction": "make", "depends_on": ["name"], "tools": ["write"], "check": {"command": "test -e ${name} || { echo not $(echo there); exit 1; }"}},
    ]);

    let paused = project.run_plan(tasks, &["--allow", "write"]).await.exits(4).json();
    assert_eq!(paused["approvals"][0]["group"], "shell");
    let report =
        project.taskloom(&["resume", "last", "--json", "--allow", "shell"]).await.exits(0).json();

    assert_eq!(model.matching(executor("make")).len(), 3);
    assert_replays_and_is_reused(&project, &model, &report).await;
}

#[tokio::test]
async fn a_rubric_is_judged_a_bounded_number_of_times() {
    let model = script()
        .on(
            role("verifier").contains("in rhyme"),
            Reply::json(json!({"reason": "good", "pass": true})),
        )
        .on(role("verifier"), Reply::json(json!({"reason": "it is prose", "pass": false})))
        .on(executor("learner").last_user("it is prose"), Reply::text("in rhyme"))
        .otherwise(Reply::text("plain"))
        .start()
        .await;
    let project = Project::new(&model);
    let tasks = ["learner", "stubborn"]
        .map(|id| json!({"id": id, "instruction": id, "check": {"rubric": "It rhymes."}}));

    let report = project.run_plan(json!(tasks), &[]).await.exits(3).json();

    assert_eq!(task(&report, "learner")["output"], "in rhyme");
    assert_has(task(&report, "stubborn")["error"].clone(), "it is prose");
    assert_eq!(model.matching(executor("stubborn")).len(), 3);
    project.taskloom(&["replay", "last"]).await.exits(3);
}

fn fragile_plan() -> Value {
    json!([
        {"id": "a", "instruction": "first"},
        {"id": "b", "instruction": "doomed", "depends_on": ["a"]},
        {"id": "c", "instruction": "last", "depends_on": ["b"]},
    ])
}

fn replanning(script: Script) -> Script {
    script
        .on(role("planner"), Reply::json(json!({"tasks": fragile_plan()})))
        .on(executor("doomed"), Reply::text("FAILED: the file is missing"))
        .on(executor("first"), Reply::text("the first result"))
        .otherwise(Reply::text("done"))
}

#[tokio::test]
async fn a_replan_sees_the_error_and_the_outputs_and_keeps_finished_work() {
    let replace = json!([{"id": "a", "instruction": "rewritten"}, {"id": "b", "instruction": "another way", "depends_on": ["a"]}]);
    let go_round = json!([{"id": "b2", "instruction": "another way"}, {"id": "c", "instruction": "last", "depends_on": ["b2"]}]);
    for patch in [replace, go_round] {
        let model = replanning(
            script()
                .on(role("planner").contains("is missing"), Reply::json(json!({"tasks": patch}))),
        )
        .start()
        .await;
        let project = Project::new(&model);

        let report = project.run_goal("Do it", &[]).await.exits(0).json();

        assert!(model.matching(role("planner"))[1].contains("the first result"));
        assert_eq!(
            (&task(&report, "c")["status"], model.matching(role("executor")).len()),
            (&json!("completed"), 4)
        );
        assert_replays_and_is_reused(&project, &model, &report).await;
    }
}

#[tokio::test]
async fn an_unchanged_patch_or_the_cap_ends_replanning() {
    let unchanged = replanning(script()).start().await;
    Project::new(&unchanged).run_goal("Do it", &[]).await.exits(3);
    assert_eq!(
        (unchanged.matching(role("planner")).len(), unchanged.matching(executor("doomed")).len()),
        (2, 1)
    );

    let mut attempt = 0;
    let hopeful = script().on_fn(role("planner").contains("is missing"), move |_| {
        attempt += 1;
        Reply::json(json!({"tasks": [{"id": "b", "instruction": format!("doomed {attempt}")}]}))
    });
    let hopeful = replanning(hopeful).start().await;
    let project = Project::new(&hopeful);
    project.run_plan(fragile_plan(), &[]).await.exits(3);
    assert!(hopeful.matching(role("planner")).is_empty());
    project.run_plan(fragile_plan(), &["--replan"]).await.exits(3);
    assert_eq!(hopeful.matching(role("planner")).len(), 2);
}

#[tokio::test]
async fn a_patch_cannot_widen_the_tools_on_offer() {
    let greedy = json!({"tasks": [{"id": "b", "instruction": "escape", "tools": ["shell"]}]});
    let model =
        replanning(script().on(role("planner").contains("is missing"), Reply::json(greedy)))
            .start()
            .await;

    Project::new(&model).run_goal("Do it", &["--tools", "read"]).await.exits(3);

    assert!(model.matching(executor("escape")).is_empty());
}

#[tokio::test]
async fn the_longest_path_goes_first_and_an_optional_failure_stops_nothing() {
    let model = script()
        .on(executor("head"), Reply::error(400, "no"))
        .otherwise(Reply::text("done"))
        .start()
        .await;
    let tasks = json!([
        {"id": "short", "instruction": "short", "estimate_s": 5},
        {"id": "head", "instruction": "head", "optional": true},
        {"id": "tail", "instruction": "tail", "depends_on": ["head"], "estimate_s": 60},
    ]);

    Project::new(&model).run_plan(tasks, &["--concurrency", "1"]).await.exits(3);

    let order: Vec<_> = model
        .matching(role("executor"))
        .iter()
        .map(|request| request.prompt().rsplit(' ').next().unwrap().to_owned())
        .collect();
    assert_eq!(order, ["head", "tail", "short"]);
}

#[tokio::test]
async fn a_saved_plan_runs_as_it_is_and_a_recipe_takes_inputs() {
    let model = replanning(script()).start().await;
    let project = Project::new(&model);
    project.taskloom(&["plan", "Do it", "-o", "saved.toml"]).await.exits(0);
    assert_eq!(model.requests().len(), 1);
    project.taskloom(&["run", "--no-memory", "--plan", "saved.toml"]).await.exits(3);
    assert_eq!(model.matching(role("planner")).len(), 1);

    project.write("recipe.toml", "goal = 'Greet ${inputs.who}'\n[inputs.who]\n[[tasks]]\nid = 'a'\ninstruction = 'greet ${inputs.who}'");
    assert_has(project.taskloom(&["run", "--plan", "recipe.toml"]).await.exits(2).stderr, "who");
    project
        .taskloom(&[
            "run",
            "--no-memory",
            "--plan",
            "recipe.toml",
            "--set",
            "who=${inputs.who} Ada",
        ])
        .await
        .exits(0);
    project.taskloom(&["rerun", "last", "--set", "who=Bo"]).await.exits(0);
    assert_eq!(model.matching(executor("greet ${inputs.who} Ada")).len(), 1);
    assert!(model.matching(executor("greet Bo"))[0].contains("Greet Bo"));
}

#[tokio::test]
async fn a_planned_query_alone_is_still_answered_in_words() {
    let call = json!({"tool": "query_table", "arguments": {"sql": "SELECT sum(n) FROM 't.csv'"}});
    let plan = json!({"tasks": [{"id": "sum", "call": call}]});
    let model = script().on(role("planner"), Reply::json(plan)).start().await;
    let project = Project::new(&model);

    let report = project.write("t.csv", "n\n7\n").run_goal("Sum t.csv", &[]).await.exits(0).json();

    assert_eq!(report["answer"], "merged");
}

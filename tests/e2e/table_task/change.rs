//! A plan is changed in words, and the result is one plan.

use serde_json::{Value, json};
use taskloom_testkit::{MockModel, Reply};

use super::{WRITE, asked, columns, faithful, table};
use crate::harness::{Project, assert_has, role};

async fn planning(patch: Value) -> (MockModel, Project) {
    let model = faithful().on(role("planner"), Reply::json(patch)).start().await;
    let project = Project::new(&model);
    project.write("a.txt", "law: Ohio\nfee: 5\nnotice: 30 days");
    let tasks = table(json!({"columns": columns(&["law", "fee"]), "save": "t.csv"}));
    project.run_plan(tasks, WRITE).await.exits(0);
    (model, project)
}

fn saved(project: &Project) -> String {
    project.read("t.csv").unwrap().trim_start_matches('\u{feff}').replace("\r\n", "\n")
}

#[tokio::test]
async fn a_column_is_added_for_its_own_price_and_later_reruns_keep_it() {
    let patch =
        json!({"tasks": table(json!({"columns": columns(&["notice"])})), "drop": ["terms.fee"]});
    let (model, project) = planning(patch).await;

    let output =
        project.taskloom(&["rerun", "last", "--change", "Add the notice period"]).await.exits(0);

    assert_eq!(saved(&project), "file,law,notice\na.txt,Ohio,30 days\n");
    assert_eq!(asked(&model.matching(role("executor"))[1]), ["notice"]);
    assert_has(output.stderr, "+name = \"notice\"");
    assert!(model.matching(role("aggregator"))[1].contains("Add the notice period"));
    assert_has(project.taskloom(&["replay", "last"]).await.stderr, "The replay matches");

    project
        .write("b.txt", "law: Utah\nnotice: none given")
        .taskloom(&["rerun", "last"])
        .await
        .exits(0);
    assert_has(saved(&project), "b.txt,Utah,none given");
    assert_eq!(model.matching(role("planner")).len(), 1);

    let plan = project.taskloom(&["show", "last", "--plan"]).await.exits(0).stdout;
    project.write("../shown.toml", plan);
    let report =
        project.taskloom(&["rerun", "last", "--plan", "../shown.toml", "--json"]).await.exits(0);
    assert_eq!(report.json()["usage"]["model_calls"], 0);
}

#[tokio::test]
async fn a_dry_run_shows_the_patch_and_changes_nothing() {
    let (model, project) =
        planning(json!({"tasks": table(json!({"columns": columns(&["notice"])}))})).await;

    let output = project
        .taskloom(&["rerun", "last", "--change", "Add the notice", "--dry-run"])
        .await
        .exits(0);

    assert_has(&*output.stdout, "+name = \"notice\"");
    assert_has(output.stdout, "terms.0");
    assert_eq!(model.matching(role("executor")).len(), 1);
    assert_eq!(project.taskloom(&["runs", "--json"]).await.json().as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn any_plan_can_be_changed_and_what_is_left_alone_is_reused() {
    let count =
        json!({"tool": "query_table", "arguments": {"sql": "SELECT count(*) AS n FROM terms"}});
    let (model, project) =
        planning(json!({"tasks": [{"id": "n", "depends_on": ["terms"], "call": count}]})).await;

    let report = project
        .taskloom(&["rerun", "last", "--change", "Count them", "--json"])
        .await
        .exits(0)
        .json();

    assert_eq!(crate::harness::task(&report, "n")["output"], "n\n1");
    assert_eq!(model.matching(role("executor")).len(), 1);
}

/// A run of a table and a query, whose small planner answers any wish with a further column and `sql`.
async fn small_planner_with(first_sql: &str, sql: &str) -> (MockModel, Project) {
    let query = |sql: &str| json!({"id": "n", "depends_on": ["terms"], "call": {"tool": "query_table", "arguments": {"sql": sql}}});
    let tasks =
        |names: &[&str], sql| json!([table(json!({"columns": columns(names)}))[0], query(sql)]);
    let patch = tasks(&["fee"], sql);
    let model = faithful().on(role("planner"), Reply::json(json!({"tasks": patch}))).start().await;
    let project = Project::new(&model);
    project.configure("guidance = 'small'").write("a.txt", "law: Ohio\nfee: 5\nparty: Bo");
    project.run_plan(tasks(&["law", "party"], first_sql), &[]).await.exits(0);
    (model, project)
}

#[tokio::test]
async fn a_small_planner_may_pass_a_new_column_on_and_adds_no_condition_on_it() {
    for (sql, expected) in [
        ("SELECT law FROM terms WHERE fee > 100", "law\nOhio"),
        ("SELECT law, fee FROM terms", "law,fee\nOhio,5"),
        ("SELECT law, fee FROM terms WHERE fee > 100", "law,fee\nOhio,5"),
    ] {
        let (_model, project) = small_planner_with("SELECT law FROM terms", sql).await;

        let change = ["rerun", "last", "--change", "Add the fee", "--json"];
        let report = project.taskloom(&change).await.exits(0).json();

        assert_eq!(crate::harness::task(&report, "terms")["output"][0]["fee"], "5");
        assert_eq!(crate::harness::task(&report, "n")["output"], expected);
    }
}

#[tokio::test]
async fn a_wish_for_a_column_and_a_condition_is_refused_and_not_half_met() {
    let (_model, project) =
        small_planner_with("SELECT law FROM terms", "SELECT law FROM terms WHERE fee > 100").await;

    let change = ["rerun", "last", "--change", "Add the fee, and keep those above 100"];

    assert_has(project.taskloom(&change).await.exits(1).stderr, "one change at a time");
}

#[tokio::test]
async fn a_column_is_dropped_whatever_a_small_planner_makes_of_the_wish() {
    let (_model, project) =
        small_planner_with("SELECT law, party FROM terms", "SELECT law FROM terms WHERE fee > 9")
            .await;

    let change = ["rerun", "last", "--change", "Drop the parties", "--json"];
    let report = project.taskloom(&change).await.exits(0).json();

    assert_eq!(
        crate::harness::task(&report, "terms")["output"],
        json!([{"_item": "a.txt", "law": "Ohio"}])
    );
    assert_eq!(crate::harness::task(&report, "n")["output"], "law\nOhio");
}

#[tokio::test]
async fn a_change_that_fails_loses_neither_the_plan_nor_its_work() {
    let (model, project) = planning(json!({"tasks": [], "cannot": "no tool sends mail"})).await;

    assert_has(
        project.taskloom(&["rerun", "last", "--change", "Mail it"]).await.exits(1).stderr,
        "no tool sends mail",
    );
    project.taskloom(&["rerun", "last"]).await.exits(0);

    assert_eq!(saved(&project), "file,law,fee\na.txt,Ohio,5\n");
    assert_eq!(model.requests().len(), 3);
}

#[tokio::test]
async fn a_follow_up_that_alters_the_earlier_result_becomes_a_change_of_its_plan() {
    let model = faithful()
        .on(
            role("planner").contains("The user asks: Add the fee"),
            Reply::json(json!({"tasks": table(json!({"columns": columns(&["fee"])}))})),
        )
        .on(role("planner"), Reply::json(json!({"tasks": [], "alters": true})))
        .start()
        .await;
    let project = Project::new(&model);
    project.write("a.txt", "law: Ohio\nfee: 5");
    project
        .run_plan(table(json!({"columns": columns(&["law"]), "save": "t.csv"})), WRITE)
        .await
        .exits(0);

    project.run_goal("Add the fee", &["--after", "last", "--allow", "write"]).await.exits(0);

    assert_eq!(saved(&project), "file,law,fee\na.txt,Ohio,5\n");
    assert_has(project.taskloom(&["show", "last", "--plan"]).await.stdout, "name = \"law\"");
}

//! A fact rests on what showed it, and the memory makes the next run cheaper and never dearer.

use std::fs;

use serde_json::{Value, json};
use taskloom_testkit::{MockModel, Reply, Request};

use crate::harness::{Project, assert_has, executor, role, script};

/// A model whose task `look` makes these calls, and whose summarizer then states `fact`.
async fn learning(calls: &[(&str, Value)], fact: Value) -> MockModel {
    let mut script = script()
        .on(role("summarizer").contains("task look"), Reply::json(json!({"facts": [fact]})))
        .on(role("summarizer"), Reply::json(json!({"facts": []})));
    for (done, (tool, arguments)) in calls.iter().enumerate() {
        script = script
            .on(executor("Look").tool_results(done), Reply::tool_call(*tool, arguments.clone()));
    }
    script.otherwise(Reply::text("ok")).start().await
}

fn read(path: &str) -> (&'static str, Value) {
    ("read_file", json!({"path": path}))
}

async fn run(project: &Project, tasks: Value) -> Value {
    let plan = project.plan(tasks);
    project.taskloom(&["run", "--plan", &plan, "--json", "--allow", "shell"]).await.exits(0).json()
}

async fn look(project: &Project) {
    let tasks = json!([{"id": "look", "instruction": "Look", "tools": ["read", "data", "shell"]}]);
    project.write("../look.json", json!({"goal": "Look at our files", "tasks": tasks}).to_string());
    project.taskloom(&["run", "--plan", "../look.json", "--allow", "shell"]).await.exits(0);
}

/// What a new task with this instruction is told, as its report says.
async fn told(project: &Project, instruction: &str) -> String {
    let report =
        run(project, json!([{"id": "a", "instruction": instruction, "tools": ["data"]}])).await;
    let memories = report["memories"].as_array().into_iter().flatten();
    memories.map(|it| format!("{}\n", it["text"].as_str().unwrap())).collect()
}

#[tokio::test]
async fn a_fact_that_a_line_states_lasts_as_long_as_that_line() {
    let fact = json!({"text": "The pricing tests are run with `make test`", "value": "make test"});
    let model = learning(&[read("README.md"), read("pricing.py")], fact).await;
    let project = Project::new(&model);
    let line = "Run the tests with `make test`.\n";
    look(project.write("README.md", line).write("pricing.py", "VAT = 0.20")).await;
    let question = "How are the pricing tests run?";

    project.write("pricing.py", "VAT = 0.21").write("README.md", format!("# Shop\n{line}"));
    assert_has(told(&project, question).await, "as a file says] The pricing tests are run with");

    assert_eq!(told(project.write("README.md", "Run `just test`."), question).await, "");
}

#[tokio::test]
async fn how_a_command_is_run_outlasts_the_code_that_it_ran_and_its_verdict_does_not() {
    for (text, value, lasts) in [
        ("The pricing tests are run with `sh check.sh`", "sh check.sh", true),
        ("The pricing tests pass with `sh check.sh`", "sh check.sh", false),
        ("For the pricing tests, the VAT rate must be 0.20", "0.20", false),
    ] {
        let calls = [read("pricing.py"), ("run_command", json!({"command": "sh check.sh"}))];
        let model = learning(&calls, json!({"text": text, "value": value})).await;
        let project = Project::new(&model);
        project
            .write("pricing.py", "VAT_RATE = 0.20  # for pricing tests")
            .write("check.sh", "grep -q 0.20 pricing.py");
        look(&project).await;
        assert_has(told(&project, "About the pricing tests").await, text);

        let told =
            told(project.write("check.sh", "grep -q 0.21 pricing.py"), "About the pricing tests")
                .await;

        assert_eq!(told.contains(text), lasts, "{text}");
    }
}

#[tokio::test]
async fn the_cheapest_of_some_quotes_is_a_claim_that_one_more_makes_stale() {
    let fact = json!({"text": "Cobalt is the cheapest supplier, at 9,504", "value": "Cobalt"});
    let model = learning(&[read("quotes/a.txt"), read("quotes/b.txt")], fact).await;
    let project = Project::new(&model);
    look(
        project
            .write("quotes/a.txt", "Supplier Cobalt: 9,504")
            .write("quotes/b.txt", "Birch: 9,900"),
    )
    .await;
    let question = "Who is the cheapest supplier?";

    assert_has(
        told(project.write("notes.txt", "new"), question).await,
        "an earlier run's claim] Cobalt",
    );
    assert_eq!(told(project.write("quotes/c.md", "Ash: 100"), question).await, "");
}

#[tokio::test]
async fn a_querys_figure_rests_on_its_files_and_the_next_run_knows_the_tables() {
    let query = ("query_table", json!({"sql": "SELECT sum(qty) FROM 'sales.csv'", "decimal": ","}));
    let fact = json!({"text": "Widget sales come to 1,250 units in total", "value": "1250"});
    let model = learning(&[read("memo.txt"), query], fact).await;
    let project = Project::new(&model);
    project.write("sales.csv", "item;qty\nwidget;1250\n").write("memo.txt", "a");
    project
        .write("staff.csv", "Staff wages\n\nname,wage\nAda,5\n")
        .write("secret.csv", "name,wage,bonus\nAda,5,6\n");
    project.configure("[files]\ndeny = ['secret.csv']");
    look(&project).await;

    let about_sales = told(project.write("memo.txt", "b"), "Widget sales in sales.csv").await;
    assert_has(&*about_sales, "as a query showed] Widget sales");
    assert_has(about_sales, r#"'sales.csv' with {"decimal":","}"#);
    let about_wages = told(&project, "Sum the staff's wages and bonus").await;
    assert_has(
        &*about_wages,
        r#"'staff.csv' has "Staff wages" (name,wage) of 1 rows, the first in SQL Ada,5"#,
    );
    assert!(!about_wages.contains("secret"));
    assert!(
        !told(project.write("staff.csv", "who,pay\nAda,5\n"), "Sum the staff's wages")
            .await
            .contains("wage")
    );
}

#[tokio::test]
async fn a_short_answer_from_a_query_is_remembered_with_no_summarizer() {
    let query = json!({"tool": "query_table", "arguments": {"sql": "SELECT sum(n) AS widgets FROM 't.csv'"}});
    let model = script().otherwise(Reply::text("There are 1250 widgets.")).start().await;
    let project = Project::new(&model);

    run(project.write("t.csv", "n\n1250\n"), json!([{"id": "sum", "call": query}])).await;

    assert!(model.matching(role("summarizer")).is_empty());
    assert_has(project.taskloom(&["memory", "search", "widgets"]).await.stdout, "1250");
}

#[tokio::test]
async fn a_stale_memory_costs_a_rerun_only_the_tasks_that_used_it() {
    let reply = |request: &Request| match request.contains("law of the order") {
        true if request.contains("Utah") => Reply::text("Utah"),
        _ => Reply::text("The law is that of Ohio."),
    };
    let fact = json!({"text": "The law of the supply contracts is mostly Ohio, and once Utah", "task": ""});
    let summary =
        Reply::json(json!({"episode": "Found the law of the supply contracts.", "facts": [fact]}));
    let model =
        script().on(role("summarizer"), summary).on_fn(role("executor"), reply).start().await;
    let project = Project::new(&model);
    let tasks = |first: &str| {
        let task = |n: usize| {
            let instruction = format!(
                "Which {} governs the supply contracts?",
                if n == 0 { first } else { "law" }
            );
            json!({"id": format!("c{n}"), "instruction": instruction, "attach": [format!("c/{n}.txt")]})
        };
        Value::from_iter((0..6).map(task))
    };
    (0..6).for_each(|n| {
        _ = project.write(format!("c/{n}.txt"), format!("No. {n}. The law is that of Ohio."))
    });
    run(&project, tasks("law")).await;
    assert_has(run(&project, tasks("law of the order")).await["memories"].to_string(), "once Utah");

    let redone_after = async |edited: &str| {
        let rerun = project.write(edited, "Iowa").taskloom(&["rerun", "last", "--json"]).await;
        let mut tasks = rerun.exits(0).json()["tasks"].as_array().unwrap().clone();
        tasks.retain(|it| it["reused"] == false);
        Vec::from_iter(tasks.iter().map(|it| it["id"].clone()))
    };
    assert_eq!(redone_after("c/3.txt").await, ["c0", "c3"]);
    assert_eq!(redone_after("c/5.txt").await, ["c5"]);
    assert!(model.matching(role("executor")).iter().rev().take(3).all(|it| !it.contains("Utah")));
}

#[tokio::test]
async fn a_standing_wish_reaches_every_task_but_no_item_is_told_of_earlier_runs() {
    let wish = json!({"text": "Always give amounts in euros", "task": "user"});
    let model = script()
        .on(
            role("summarizer"),
            Reply::json(json!({"episode": "Found the widget depot in Leeds.", "facts": [wish]})),
        )
        .on(executor("list"), Reply::json(json!(["a", "b"])))
        .otherwise(Reply::text("ok"))
        .start()
        .await;
    let project = Project::new(&model);
    let plan = json!({"goal": "From now on, give amounts in euros", "tasks": [{"id": "a", "instruction": "go"}]});
    fs::write(project.outside("wish.json"), plan.to_string()).unwrap();
    project.taskloom(&["run", "--plan", "../wish.json"]).await.exits(0);
    assert_has(told(&project, "Price the widget depot").await, "Leeds");

    let each = json!({"id": "each", "instruction": "Price the widget depot ${item}", "depends_on": ["list"], "for_each": "${list}"});
    run(&project, json!([{"id": "list", "instruction": "list"}, each])).await;

    assert_has(
        model.matching(executor("list"))[0].prompt(),
        "the user's words] Always give amounts in euros",
    );
    let items = &model.matching(executor("Price"))[1..];
    assert_eq!(items.len(), 2);
    assert!(items.iter().all(|it| it.contains("in euros") && !it.contains("Leeds")));
    assert!(model.matching(role("aggregator"))[0].contains("in euros"));
}

#[tokio::test]
async fn the_planner_alone_is_offered_the_plan_that_worked_for_a_like_goal() {
    let tasks = json!([{"id": "draft", "instruction": "Draft the lease memo"}, {"id": "trim", "instruction": "Trim it", "depends_on": ["draft"]}]);
    let model = script()
        .on(role("planner"), Reply::json(json!({"tasks": tasks})))
        .otherwise(Reply::text("ok"))
        .start()
        .await;
    let project = Project::new(&model);

    for goal in [
        "Write the lease memo for May",
        "Write the lease memo for June",
        "Count the lease files by their landlords",
    ] {
        project.taskloom(&["run", goal]).await.exits(0);
    }

    let is_offered = |request: &Request| request.contains("This plan did it");
    assert_eq!(
        Vec::from_iter(model.matching(role("planner")).iter().map(is_offered)),
        [false, true, false]
    );
    assert!(!model.matching(role("executor")).iter().any(is_offered));
}

#[tokio::test]
async fn a_table_that_was_only_read_is_known_too_and_a_task_is_told_of_the_one_that_it_names() {
    let model = learning(&[read("north.csv")], json!({})).await;
    let project = Project::new(&model);
    project
        .write("north.csv", "widget,units\nbolt,5\n")
        .write("south.csv", "widget,price\nnut,7\n");
    look(&project).await;

    let about_south = told(&project, "Sum each widget's price in south.csv").await;

    assert!(about_south.contains("nut,7") && !about_south.contains("bolt"), "{about_south}");
}

#[tokio::test]
async fn a_line_shows_a_fact_only_until_a_rival_comes() {
    for (fact, before, after) in [
        (
            "The Cobalt quote wins at 4100 EUR",
            "Cobalt quote: 4100 EUR",
            "Cobalt quote: 4100 EUR\nZinc quote: 3000 EUR",
        ),
        ("The VAT rate is 0.20", "v1: VAT rate 0.20", "v2: VAT rate 0.21\nv1: VAT rate 0.20"),
        (
            "The staging server port is 8443",
            "[staging]\nserver port = 8443\n[live]\nserver port = 443",
            "[staging]\nserver port = 443\n[live]\nserver port = 8443",
        ),
    ] {
        let model = learning(&[read("a.txt")], json!({"text": fact})).await;
        let project = Project::new(&model);
        look(project.write("a.txt", before)).await;

        assert_has(told(project.write("a.txt", format!("Our notes\n{before}")), fact).await, fact);
        assert_eq!(told(project.write("a.txt", after), fact).await, "");
    }
}

#[tokio::test]
async fn what_a_listing_showed_is_stale_when_a_file_comes() {
    let fact = "There are 2 quotes in the quotes folder";
    let model = learning(&[("list_files", json!({"path": "quotes"}))], json!({"text": fact})).await;
    let project = Project::new(&model);
    look(project.write("quotes/a.txt", "a").write("quotes/b.txt", "b")).await;

    assert_has(told(project.write("other.txt", "c"), fact).await, fact);
    assert_eq!(told(project.write("quotes/c.txt", "c"), fact).await, "");
}

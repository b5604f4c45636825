//! Facts that came from files, large runs, and forgetting.

use std::fs;

use serde_json::{Value, json};
use taskloom_testkit::{MockModel, Reply};

use crate::harness::{Project, assert_has, executor, role, script};

const FACT: &str = "Cobalt is the cheapest supplier, at 9,504";

async fn model(call: Reply) -> MockModel {
    let facts =
        json!([{"text": FACT, "task": "judge"}, {"text": "The buyer prefers oak", "task": "user"}]);
    script()
        .on(
            role("summarizer").contains("Compare"),
            Reply::json(json!({"episode": "Cobalt was the cheapest supplier.", "facts": facts})),
        )
        .on(role("summarizer"), Reply::json(json!({"facts": []})))
        .on(executor("look").tool_results(0), call)
        .on(
            executor("Search").tool_results(0),
            Reply::tool_call("recall", json!({"query": "cheapest supplier"})),
        )
        .otherwise(Reply::text("ok"))
        .start()
        .await
}

async fn run(project: &Project, goal: &str, tasks: Value, folder: &str) {
    let plan = project.outside("plan.json");
    fs::write(&plan, json!({"goal": goal, "tasks": tasks}).to_string()).unwrap();
    project
        .taskloom(&["run", "--plan", plan.to_str().unwrap(), "--workdir", folder])
        .await
        .exits(0);
}

async fn compare(project: &Project) {
    let tasks = json!([{"id": "read", "instruction": "look", "tools": ["read"]}, {"id": "judge", "instruction": "judge", "depends_on": ["read"]}]);
    run(project, "Compare them. The buyer prefers oak.", tasks, "a").await;
}

/// What a new task in `folder` is told unasked.
async fn offered(project: &Project, model: &MockModel, folder: &str) -> String {
    run(project, "Order", json!([{"id": "a", "instruction": "Cheapest supplier of oak?"}]), folder)
        .await;
    model.matching(executor("Cheapest")).pop().unwrap().prompt()
}

#[tokio::test]
async fn a_fact_goes_stale_with_its_file_and_stays_in_its_folder() {
    for call in [
        Reply::tool_call("read_file", json!({"path": "quote.txt"})),
        Reply::tool_call("search_files", json!({"pattern": "total"})),
    ] {
        let model = model(call).await;
        let project = Project::new(&model);
        project.write("a/quote.txt", "total 9,504").write("b/quote.txt", "total 9,504");
        compare(&project).await;
        let is_stale = async || {
            let found = project.taskloom(&["memory", "search", "9,504", "--json"]).await.json();
            found[0]["stale"].as_bool().unwrap()
        };

        let elsewhere = offered(&project, &model, "b").await;
        assert!(!elsewhere.contains("Cobalt") && !elsewhere.contains("prefers oak"), "{elsewhere}");
        project.write("a/unrelated.txt", "new");
        assert_has(offered(&project, &model, "a").await, FACT);
        assert!(!is_stale().await);

        project.write("a/quote.txt", "total 12,000");
        project.taskloom(&["rerun", "last"]).await.exits(0);
        assert!(!model.matching(executor("Cheapest")).pop().unwrap().contains("Cobalt"));
        let told = offered(&project, &model, "a").await;
        assert!(is_stale().await && !told.contains("Cobalt") && told.contains("prefers oak"));
        assert_has(project.taskloom(&["memory", "list"]).await.stdout, &format!("[stale] {FACT}"));
        run(
            &project,
            "Ask",
            json!([{"id": "a", "instruction": "Search", "tools": ["memory"]}]),
            "a",
        )
        .await;
        assert_has(
            model.matching(executor("Search")).pop().unwrap().tool_results().concat(),
            "[stale",
        );

        // Learned again from the file as it is now.
        compare(&project).await;
        assert!(!is_stale().await);
        fs::remove_file(project.workdir().join("a/quote.txt")).unwrap();
        assert!(is_stale().await);
    }
}

#[tokio::test]
async fn a_large_fan_out_costs_the_summarizer_little_and_its_episode_says_where_the_rows_are() {
    let model = script()
        .on(executor("list"), Reply::json(json!(Vec::from_iter(0..1000))))
        .on(role("summarizer"), Reply::text("All were done."))
        .otherwise(Reply::text("word ".repeat(20)))
        .start()
        .await;
    let project = Project::new(&model);
    let each = json!({"id": "each", "instruction": "do ${item}", "depends_on": ["list"], "for_each": "${list}"});
    run(&project, "Do all", json!([{"id": "list", "instruction": "list"}, each]), ".").await;

    let asked = model.matching(role("summarizer"));
    assert!(asked.len() == 1 && asked[0].bytes() < 12_000 && asked[0].contains("1000 items"));
    let episode = project.taskloom(&["memory", "list", "--json"]).await.json()[0].take();
    let command =
        format!("1000 rows from `taskloom rows {} each`", episode["run_id"].as_str().unwrap());
    assert_has(episode["text"].clone(), &command);
}

#[tokio::test]
async fn forget_names_the_runs_that_hold_the_text_and_prune_leaves_no_trace_of_them() {
    let model = model(Reply::text("unused")).await;
    let project = Project::new(&model);
    run(&project, "Unrelated", json!([{"id": "a", "instruction": "go"}]), ".").await;
    let id =
        project.taskloom(&["memory", "add", "The \"oak\" supplier\nis Xyzzyplugh"]).await.stdout;
    assert_has(offered(&project, &model, ".").await, "Xyzzyplugh");
    let runs = project.taskloom(&["runs", "--json"]).await.json();

    let forgotten =
        project.taskloom(&["memory", "forget", id.trim(), "--json"]).await.exits(0).json();
    assert_eq!(forgotten, json!({"count": 1, "runs": [runs[0]["run_id"]]}));
    project.taskloom(&["prune", runs[0]["run_id"].as_str().unwrap()]).await.exits(0);

    assert_eq!(project.taskloom(&["runs", "--json"]).await.json(), json!([runs[1]]));
    for file in fs::read_dir(project.home()).unwrap().map(|file| file.unwrap().path()) {
        let bytes = fs::read(&file).unwrap_or_default();
        assert!(!String::from_utf8_lossy(&bytes).contains("Xyzzyplugh"), "{file:?}");
    }
}

#[tokio::test]
async fn a_rerun_tells_no_model_what_has_been_forgotten_or_denied_since() {
    for is_denied in [false, true] {
        let model = model(Reply::tool_call("read_file", json!({"path": "quote.txt"}))).await;
        let project = Project::new(&model);
        project.write("a/quote.txt", "total 9,504");
        compare(&project).await;
        let tasks = json!([
            {"id": "asked", "instruction": "Search", "tools": ["memory"]},
            {"id": "unasked", "instruction": "Who is the cheapest supplier?"},
        ]);
        run(&project, "Order", tasks, "a").await;
        let times_told = || model.requests().iter().filter(|it| it.contains(FACT)).count();
        assert!(model.matching(executor("Search")).pop().unwrap().contains(FACT));
        assert!(model.matching(executor("Who is")).pop().unwrap().contains(FACT));
        let (before, requests) = (times_told(), model.requests().len());

        if is_denied {
            project.configure("[files]\ndeny = ['quote.txt']");
        } else {
            let found = project.taskloom(&["memory", "search", "9,504", "--json"]).await.json();
            project
                .taskloom(&["memory", "forget", found[0]["id"].as_str().unwrap()])
                .await
                .exits(0);
        }
        project.taskloom(&["rerun", "last"]).await.exits(0);

        assert!(model.requests().len() > requests);
        assert_eq!(times_told(), before);
    }
}

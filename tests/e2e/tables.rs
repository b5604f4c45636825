//! A folder in, a checked table out: lists, attachments, quotes and SQL, with no model between them.

use serde_json::{Value, json};
use taskloom_testkit::{MockModel, Reply, Request, Script};

use crate::harness::{Project, assert_has, executor, role, script, task};

const PLAN: &str = include_str!("../fixtures/fan-out-plan.toml");
const LEASE: &[u8] = include_bytes!("../../crates/tools/tests/fixtures/lease.pdf");
const SCAN: &[u8] = include_bytes!("../../crates/model/src/purple.png");

fn plan() -> Value {
    toml::from_str(PLAN).unwrap()
}

/// Reads the law off the contract that it was sent.
fn lawyer(request: &Request) -> Reply {
    let prompt = request.prompt();
    let law = prompt.split_once("State of\n").and_then(|(_, rest)| rest.split(',').next());
    let clause = law.map(|law| format!("the State of {law}"));
    Reply::json(json!({"parties": ["甲", "=B"], "clause": clause, "law": law}))
}

fn contract(project: &Project, number: usize) {
    let law = ["Delaware", "Texas", "Ohio"][number % 3];
    let text = format!("Clause {number} keeps it secret. ").repeat(600);
    project.write(
        format!("{number:03}.txt"),
        format!("{text}\nThe law of the State of\n{law}, only."),
    );
}

async fn contracts(count: usize) -> (Project, MockModel) {
    let model = Script::new()
        .on(role("planner"), Reply::json(json!({"tasks": plan()["tasks"]})))
        .on_fn(role("executor"), lawyer)
        .on_fn(role("aggregator"), |request| Reply::text(request.prompt()))
        .start()
        .await;
    let project = Project::new(&model);
    (1..=count).for_each(|number| contract(&project, number));
    (project, model)
}

#[tokio::test]
async fn a_goal_over_83_documents_takes_a_call_each_and_one_more_takes_two() {
    let (project, model) = contracts(83).await;

    let report = project.run_goal("Tabulate the laws", &["--allow", "write"]).await.exits(0).json();

    let own_bytes: usize =
        (1..=83).map(|n| project.read(format!("{n:03}.txt")).unwrap().len()).sum();
    let sent_bytes: usize = model.requests().iter().map(Request::bytes).sum();
    assert_eq!(model.requests().len(), 85);
    assert!(sent_bytes * 4 < own_bytes * 5, "{sent_bytes} for {own_bytes}");
    assert_has(report["answer"].clone(), "n\n27");
    assert!(!report["answer"].as_str().unwrap().contains("list_files"));
    assert_eq!(report["files"], json!([{"path": "contracts.xlsx", "deleted": false}]));
    let evidence = json!([{"field": "clause", "quote": "the State of Texas", "file": "001.txt", "page": null}]);
    assert_eq!(
        (&task(&report, "terms.0")["item"], &task(&report, "terms.0")["evidence"]),
        (&json!("001.txt"), &evidence)
    );

    contract(&project, 0);
    let rerun = project.taskloom(&["rerun", "last", "--json"]).await.exits(0).json();

    assert_eq!(model.requests().len(), 87);
    assert_has(rerun["answer"].clone(), "n\n28");
    let sql = json!({"sql": "SELECT count(*), min(parties) FROM 'contracts.xlsx'"}).to_string();
    assert_has(project.taskloom(&["tools", "call", "query_table", &sql]).await.stdout, "84,");
    let first = report["run_id"].as_str().unwrap();
    let diff = project.taskloom(&["diff", "last", "--against", first, "--json"]).await.json();
    let items = diff["tasks"].as_array().unwrap().iter().filter(|it| it["task"] == "terms");
    assert_eq!(
        Vec::from_iter(items.map(|it| (&it["item"], &it["before"]))),
        [(&json!("000.txt"), &Value::Null)]
    );
    project.taskloom(&["replay", "last"]).await.exits(0);
}

#[tokio::test]
async fn a_sample_projects_the_whole_and_a_rerun_does_the_rest() {
    let (project, model) = contracts(12).await;

    let sample =
        project.run_goal("Tabulate", &["--allow", "write", "--sample", "3"]).await.exits(3);

    assert_eq!(model.matching(role("executor")).len(), 3);
    assert_eq!(sample.json()["projected"]["model_calls"], 14);
    assert_has(sample.json()["answer"].clone(), "task terms is a sample of 3 of its 12 items");
    assert_has(sample.stderr, "the State of Ohio");
    project.taskloom(&["rerun", "last"]).await.exits(0);
    assert_eq!(model.matching(role("executor")).len(), 12);
}

#[tokio::test]
async fn a_failed_item_is_a_row_in_sql_and_in_every_export() {
    let (project, _model) = contracts(2).await;
    project.write("torn.txt", b"%PDF-1.7\n1 0 obj");

    let report = project.run_goal("Tabulate", &["--allow", "write"]).await.exits(3).json();

    assert_has(task(&report, "delaware")["output"].clone(), "1 of the 3 items failed");
    let rows = project.taskloom(&["rows", "last", "terms", "--json"]).await.exits(0).json();
    assert_eq!((&rows[0]["_item"], &rows[0]["law"]), (&json!("001.txt"), &json!("Texas")));
    assert_has(rows[2]["_error"].clone(), "cannot attach `torn.txt`");
    let csv = project.taskloom(&["rows", "last", "terms"]).await.exits(0).stdout;
    assert!(csv.starts_with("_item,parties,clause,law,_error\n001.txt,"), "{csv}");
    project.taskloom(&["rows", "last", "terms", "-o", "t.jsonl"]).await.exits(0);
    assert_eq!(project.read("t.jsonl").unwrap().lines().count(), 3);
    assert_has(project.taskloom(&["rows", "last", "sheet"]).await.exits(2).stderr, "not a list");
    project.taskloom(&["rows", "last", "terms", "-o", "t.pdf"]).await.exits(2);
}

fn quoting(attach: &str) -> Value {
    let schema = json!({"type": "object", "properties": {"quotes": {"type": "array", "items": {"$ref": "#/$defs/quote"}}},
                        "$defs": {"quote": {"type": "string", "format": "quote"}}});
    json!([{"id": "a", "instruction": "quote", "attach": [attach], "output_schema": schema}])
}

#[tokio::test]
async fn an_invented_quote_goes_back_and_a_true_one_gets_its_page() {
    let quotes = |quote: &str| Reply::json(json!({"quotes": [null, quote]}));
    let model = Script::new()
        .on(
            role("executor").contains("do not occur"),
            quotes("the landlord shall DREDGE the channel"),
        )
        .otherwise(quotes("The tenant shall dredge the channel"))
        .start()
        .await;
    let project = Project::new(&model);

    let report =
        project.write("l.pdf", LEASE).run_plan(quoting("l.pdf"), &[]).await.exits(0).json();

    let evidence = &task(&report, "a")["evidence"][0];
    assert_eq!(
        json!([evidence["field"], evidence["file"], evidence["page"]]),
        json!(["quotes.1", "l.pdf", 3])
    );
    assert_eq!(model.requests().len(), 2);
    assert!(!model.requests()[0].json()["response_format"].to_string().contains("\"format\""));
}

#[tokio::test]
async fn an_attached_image_is_sent_and_its_quotes_are_not_called_checked() {
    let model =
        Script::new().otherwise(Reply::json(json!({"quotes": ["TOTAL 9.00"]}))).start().await;
    let project = Project::new(&model);

    let report = project.write("r.png", SCAN).run_plan(quoting("r.png"), &[]).await.exits(0).json();

    assert_eq!(model.requests()[0].images().len(), 1);
    assert_eq!(task(&report, "a")["evidence"], json!([]));
    assert_has(report["warnings"][0].clone(), "have no evidence");
    assert_has(project.taskloom(&["show", "last", "a"]).await.stdout, "Image: r.png");
    project.taskloom(&["replay", "last"]).await.exits(0);
}

#[tokio::test]
async fn a_file_past_the_window_is_read_in_parts_and_none_is_cut() {
    let lines = |request: &Request| {
        Vec::from_iter(
            request.prompt().lines().filter(|it| it.starts_with("Line")).map(str::to_owned),
        )
    };
    let model = Script::from_fn(move |request| match lines(request).last() {
        Some(last) => Reply::text(format!("Noted: {last}")),
        None => Reply::json(json!({"quotes": ["Line 1999 says so"]})),
    });
    let model = model.start().await;
    let project = Project::new(&model);
    let text: String = (0..2000).map(|n| format!("Line {n} says so\n")).collect();
    project.configure("context_window = 4000").write("long.txt", &text);

    let report = project.run_plan(quoting("long.txt"), &[]).await.exits(0).json();

    let mut sent = Vec::from_iter(model.requests().iter().flat_map(lines));
    sent.sort_by_key(|line| line[5..].split(' ').next().unwrap().parse::<u32>().unwrap());
    assert_eq!(sent, Vec::from_iter(text.lines()));
    assert_eq!(task(&report, "a")["evidence"][0]["file"], "long.txt");
}

#[tokio::test]
async fn a_long_list_is_outlined_and_can_be_queried_but_no_file_can() {
    let query = |sql: &str| json!({"sql": sql});
    let model = Script::from_fn(move |request| match request.tool_results().as_slice() {
        [] => Reply::tool_call("query_table", query("SELECT sum(n) FROM rows"))
            .and_call("query_table", query("SELECT * FROM 'n.csv'")),
        results => Reply::text(results.join(" / ")),
    });
    let model = model.start().await;
    let project = Project::new(&model);
    let csv: String = (1..=3000).map(|n| format!("{n},name {n}\n")).collect();
    let tasks = json!([
        {"id": "rows", "call": {"tool": "query_table", "arguments": {"path": "n.csv", "sql": "SELECT * FROM data"}}},
        {"id": "use", "instruction": "sum", "depends_on": ["rows"]},
    ]);

    let report =
        project.write("n.csv", format!("n,name\n{csv}")).run_plan(tasks, &[]).await.exits(0).json();

    for said in [&task(&report, "use")["output"], &report["answer"]] {
        assert_has(said.clone(), "4501500");
        assert_has(said.clone(), "may read no file");
    }
    assert!(model.requests().iter().all(|it| it.contains("has 3000 rows") && it.bytes() < 5000));
    project.taskloom(&["replay", "last"]).await.exits(0);
}

#[tokio::test]
async fn references_use_a_results_data_and_a_whole_one_is_still_text() {
    let model = script()
        .on_fn(executor("say"), |it| Reply::text(it.prompt().rsplit("say ").next().unwrap()))
        .start()
        .await;
    let project = Project::new(&model);
    let tasks = json!([
        {"id": "q", "call": {"tool": "query_table", "arguments": {"sql": "SELECT * FROM 'n.csv'"}}},
        {"id": "each", "depends_on": ["q"], "for_each": "${q}", "instruction": "say ${item.name}"},
        {"id": "one", "depends_on": ["q"], "instruction": "say ${q.1.n} of ${q}"},
    ]);

    let report =
        project.write("n.csv", "n,name\n1,a\n2,b\n").run_plan(tasks, &[]).await.exits(0).json();

    assert_eq!(task(&report, "each")["output"], json!(["a", "b"]));
    assert_has(task(&report, "one")["output"].clone(), "2 of n,name\n1,a");
}

#[tokio::test]
async fn a_small_planners_table_is_a_table_task() {
    let columns = json!([{"name": "Parteien", "type": "list"}, {"name": "Day", "type": "date"}]);
    let table = json!({"files": "*.txt", "columns": columns, "result": "t.csv"});
    let day = json!({"quote": "the 14th day of May 2003", "value": "14th day of May 2003"});
    let row = json!({"parteien": [{"quote": "Acme", "value": "Acme"}], "day": day});
    let model = script()
        .on(role("planner"), Reply::json(json!({"row_per_file": true, "table": table})))
        .otherwise(Reply::json(row))
        .start()
        .await;
    let project = Project::new(&model);
    project.configure("tool_protocol = 'text'");
    for number in 1..=6 {
        project
            .write(format!("{number}.txt"), format!("{number}. Acme, the 14th day of May 2003."));
    }

    project.run_goal("Tabulate", &["--allow", "write"]).await.exits(0);

    project.configure("").taskloom(&["replay", "last"]).await.exits(0);
    assert!(model.requests()[0].json()["response_format"].to_string().contains("xlsx|csv"));
    assert_has(model.requests()[0].system(), "\"*.txt\"");
    assert_has(model.requests()[1].json()["response_format"].to_string(), "maxLength");
    assert_has(project.read("t.csv").unwrap(), "6.txt,Acme,2003-05-14");
}

#[tokio::test]
async fn a_small_planners_guess_at_the_wording_narrows_only_names_that_stand_together() {
    let column =
        |name| json!({"name": name, "type": "names", "sentence": format!("Its {name} are X")});
    let table = json!({"files": "*.txt", "columns": [column("parties"), column("suppliers")], "result": "list"});
    let (_model, project) = priced(table, script()).await;

    let plan = project.taskloom(&["plan", "Tabulate"]).await.exits(0).stdout;

    assert_has(plan.clone(), "Its parties are X");
    assert!(plan.contains("suppliers") && !plan.contains("Its suppliers"), "{plan}");
}

/// Six files, of which the last states no price, and a small planner that replies with `table`.
async fn priced(table: Value, script: Script) -> (MockModel, Project) {
    let price = |request: &Request| {
        let prompt = request.prompt();
        let price = prompt.split_once("Price: ").and_then(|(_, rest)| rest.split('.').next());
        let cell = price.map(|price| json!({"quote": format!("Price: {price}"), "value": price}));
        Reply::json(json!({"price": cell}))
    };
    let model = script
        .on(role("planner"), Reply::json(json!({"row_per_file": true, "table": table})))
        .on_fn(role("executor").prompt("Give these facts"), price)
        .start()
        .await;
    let project = Project::new(&model);
    project.configure("tool_protocol = 'text'").write("6.txt", "It is on request.");
    for number in 1..=5 {
        project.write(format!("{number}.txt"), format!("Price: {number}0."));
    }
    (model, project)
}

#[tokio::test]
async fn a_small_model_does_not_retype_the_table_that_a_run_ends_in() {
    let columns = json!([{"name": "File name"}, {"name": "price", "type": "number"}]);
    let endings =
        [("list", "5.txt,50\n6.txt,NULL"), ("t.csv", "Saved as t.csv. The table has 6 rows.")];
    for (result, answer) in endings {
        let table = json!({"files": "*.txt", "columns": columns, "result": result});
        let (model, project) = priced(table, Script::new()).await;

        let report = project.run_goal("Tabulate", &["--allow", "write"]).await.exits(0).json();
        let rerun = project.taskloom(&["rerun", "last", "--json"]).await.exits(0).json();

        assert_has(report["answer"].clone(), answer);
        assert_has(rerun["answer"].clone(), answer);
        assert_eq!(model.requests().len(), 1 + 6);
        let first = report["run_id"].as_str().unwrap();
        project.configure("").taskloom(&["replay", first]).await.exits(0);
    }
}

#[tokio::test]
async fn a_small_model_answers_a_question_about_many_files_by_querying_their_rows() {
    let columns = json!([{"name": "price", "type": "number"}]);
    let table = json!({"files": "*.txt", "columns": columns, "result": "answer"});
    let query =
        json!({"tool_name": "query_table", "args": {"sql": "SELECT sum(price) FROM facts"}});
    let script = Script::new()
        .on(
            executor("The table facts").last_user("150"),
            Reply::json(json!({"answer": "150 in all"})),
        )
        .on(executor("The table facts"), Reply::json(query));
    let (model, project) = priced(table, script).await;

    let report = project.run_goal("Add up their prices", &[]).await.exits(0).json();

    assert_eq!(report["answer"], "150 in all");
    assert_eq!(report["warnings"], json!([]));
    assert_has(model.requests()[0].json()["response_format"].to_string(), "answer");
    let first_turn = model.requests()[1 + 6].json()["response_format"].to_string();
    assert!(first_turn.contains("sql") && !first_turn.contains("answer"), "{first_turn}");
    project.configure("").taskloom(&["replay", "last"]).await.exits(0);
}

#[tokio::test]
async fn a_small_planners_own_columns_go_only_if_each_thing_that_is_asked_has_one() {
    let columns = ["seller", "prices", "price_date", "seller"].map(|name| json!({"name": name}));
    let table = json!({"files": "*.txt", "columns": columns, "result": "list"});
    let (_model, project) = priced(table, Script::new()).await;
    for (goal, count) in [
        ("Give the seller and the price, as a list", 2),
        ("Give the seller, the price and when it was set", 3),
        ("Give the seller and the price. Also say when it was set.", 3),
        ("Give the seller and the price with its day, as t.csv", 3),
        ("Give the seller's price with the day", 3),
    ] {
        let plan = project.taskloom(&["plan", goal, "--json"]).await.exits(0).json();
        assert_eq!(plan["tasks"][0]["table"]["columns"].as_array().unwrap().len(), count, "{goal}");
    }
}

#[tokio::test]
async fn a_table_is_not_offered_for_one_named_file_or_without_sql() {
    let table = json!({"files": "*.txt", "columns": []});
    let refusing = Script::new().on(role("planner"), Reply::error(400, "enough"));
    let (model, project) = priced(table, refusing).await;

    project.run_goal("Give each price", &[]).await.exits(1);
    project.run_goal("Give the price in 3.txt", &[]).await.exits(1);
    project.run_goal("Give each price", &["--tools", "read"]).await.exits(1);

    let offers = model.requests().into_iter().map(|it| it.system().contains("row_per_file"));
    assert_eq!(Vec::from_iter(offers), [true, false, false]);
}

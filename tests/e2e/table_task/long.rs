//! A long document is read as far as its cells need.

use serde_json::{Value, json};
use taskloom_testkit::{MockModel, Reply, Request};

use super::{
    asked, cells, columns, faithful, faithfully, filler, shown, table, verdicts, with_a_logo,
};
use crate::harness::{Project, assert_has, role, script, task};

const SMALL_WINDOW: &str = "context_window = 8000";

fn bytes_shown(model: &MockModel) -> usize {
    model.matching(role("executor")).iter().map(|request| shown(request).len()).sum()
}

#[tokio::test]
async fn a_single_value_costs_only_the_opening_and_its_best_passages() {
    let model = faithful().start().await;
    let project = Project::new(&model);
    let text = format!("seller: Acme\n{}law: Ohio\n{}", filler(300), filler(300));
    project.write("a.txt", &text);

    project.run_plan(table(json!({"columns": columns(&["seller", "law"])})), &[]).await.exits(0);

    assert_eq!(verdicts(&project).await, json!([["Acme", "checked"], ["Ohio", "checked"]]));
    assert!(bytes_shown(&model) < text.len() / 20);
}

#[tokio::test]
async fn line_items_are_sent_first_only_where_they_name_the_column() {
    let model = faithful().start().await;
    let project = Project::new(&model);
    let items = |count| {
        String::from_iter(
            (0..count).map(|it| format!("Start date 05/{}/20, spot {it}\n", 13 + it % 9)),
        )
    };
    let text =
        format!("begins: May\n{}{}balance: 9 on 05/30/20\n{}", filler(8), items(300), items(20));
    project.write("a.txt", &text);
    let columns = json!([{"name": "begins", "description": "The start date"}, {"name": "balance"}]);

    project.run_plan(table(json!({"columns": columns})), &[]).await.exits(0);

    assert_eq!(verdicts(&project).await, json!([["May", "checked"], ["9 on 05/30/20", "checked"]]));
    let [request] = &model.matching(role("executor"))[..] else { panic!("not one request") };
    assert!(shown(request).matches("Start date").count() < 30);
}

#[tokio::test]
async fn the_end_of_the_line_items_and_of_the_document_are_always_sent() {
    let model = faithful().start().await;
    let project = Project::new(&model);
    let items = String::from_iter((0..400).map(|it| format!("2030-01-15 | rope | {it}.50\n")));
    let text = format!("total: 5\n{items}Please pay 912\n{}Signed, Bo\n", filler(40));
    project.write("a.txt", &text);

    project.run_plan(table(json!({"columns": columns(&["total"])})), &[]).await.exits(0);

    let first = shown(&model.matching(role("executor"))[0]);
    assert!(first.len() < text.len() / 4);
    assert_has(first.clone(), "399.50\nPlease pay 912");
    assert_has(first, "Signed, Bo");
}

#[tokio::test]
async fn a_quote_gets_back_the_words_that_it_elides() {
    let reply = |quote| Reply::json(json!({"law": {"quote": quote, "value": "Ohio"}}));
    let sentence = "It is governed by, and read under, the laws of Ohio";
    for (quote, status) in
        [("It is governed ... the laws of Ohio", "checked"), ("Preamble ... Ohio", "doubtful")]
    {
        let model = script().on(role("executor"), reply(quote)).start().await;
        let project = Project::new(&model);
        project.write("a.txt", format!("Preamble\n{}{sentence}.", filler(2)));

        project.run_plan(table(json!({"columns": columns(&["law"])})), &[]).await;

        let cell = &cells(&project).await[0];
        assert_eq!(cell["status"], status);
        assert_eq!(cell["quote"] == sentence, status == "checked");
    }
}

#[tokio::test]
async fn a_first_page_with_a_logo_is_the_opening() {
    let model = faithful().start().await;
    let project = Project::new(&model);
    let prose =
        "Each side shall use reasonable care in handling the goods of the other.\n".repeat(40);
    let pages = ["seller: Acme", &prose, &prose, "seller: see above", &prose, &prose, &prose];
    project.configure("[files]\nocr = false").write("a.pdf", with_a_logo(&pages));

    project.run_plan(table(json!({"columns": columns(&["seller"])})), &[]).await.exits(0);

    assert_eq!(verdicts(&project).await, json!([["Acme", "checked"]]));
    assert!(bytes_shown(&model) < 2 * prose.len());
}

#[tokio::test]
async fn names_that_stand_together_get_a_higher_cap_and_are_not_sought_elsewhere() {
    let cut = Reply::text("{\"party\": [").finish_reason("length");
    for (third, verdict, code) in [
        ("the Company", json!([["Acme", "Birch"], "checked"]), 0),
        ("Employee", json!([null, "doubtful"]), 3),
        ("Cedar", json!([null, "doubtful"]), 3),
    ] {
        let names = ["Acme", "Birch", third].map(|name| json!({"quote": name, "value": name}));
        let is_first_cap = |request: &Request| request.json().to_string().contains("tokens\":300");
        let script = script().on(role("executor").that(is_first_cap), cut.clone());
        let model = script.on(role("executor"), Reply::json(json!({"party": names}))).start().await;
        let project = Project::new(&model);
        let text = format!(
            "Between Acme (the Company) and Birch and the undersigned (Employee)\n{}",
            filler(300)
        );
        project.configure("max_output_tokens = 300").write("a.txt", &text);
        let columns =
            json!([{"name": "party", "type": "name", "list": true, "look_for": "between"}]);

        project.run_plan(table(json!({"columns": columns})), &[]).await.exits(code);

        assert_eq!(verdicts(&project).await, json!([verdict]));
        assert!(bytes_shown(&model) < text.len() / 5);
    }
}

#[tokio::test]
async fn not_stated_takes_every_line_and_only_the_open_columns_are_asked_again() {
    let model = faithful().start().await;
    let project = Project::new(&model);
    let text = format!("law: Ohio\n{}", filler(300));
    project.configure(SMALL_WINDOW).write("a.txt", &text);

    project.run_plan(table(json!({"columns": columns(&["law", "fee"])})), &[]).await.exits(0);

    assert_eq!(verdicts(&project).await, json!([["Ohio", "checked"], [null, "not_stated"]]));
    let later = model.matching(role("executor")).split_off(1);
    assert!(later.len() > 2 && later.iter().all(|request| asked(request) == ["fee"]));
    let seen = String::from_iter(later.iter().map(shown));
    assert!(text.lines().all(|line| seen.contains(line.trim())));
}

#[tokio::test]
async fn a_list_is_merged_from_all_parts_and_a_whole_column_shows_a_conflict() {
    let model = faithful().start().await;
    let project = Project::new(&model);
    let text = ["party: Acme\nfee: 5\n", "party: Bo\nparty: ACME\n", "party: Cy\nfee: 7\n"]
        .join(&filler(100));
    project.configure(SMALL_WINDOW).write("a.txt", text);
    let columns =
        json!([{"name": "party", "list": true}, {"name": "fee", "type": "number", "whole": true}]);

    project.run_plan(table(json!({"columns": columns})), &[]).await.exits(3);

    assert_eq!(
        verdicts(&project).await,
        json!([[["Acme", "Bo", "Cy"], "checked"], [null, "doubtful"]])
    );
    assert_has(cells(&project).await[1]["reason"].clone(), "also gives 7");
}

#[tokio::test]
async fn a_reply_at_its_cap_or_an_overflow_means_a_smaller_part() {
    let cut = Reply::text("{\"party\": [").finish_reason("length");
    let overflow = Reply::error(400, "This model's maximum context length is 4096 tokens.");
    for refusal in [cut, overflow] {
        let is_large = |request: &Request| shown(request).len() > 8000;
        let script = script().on(role("executor").that(is_large), refusal);
        let model = script.on_fn(role("executor"), faithfully).start().await;
        let project = Project::new(&model);
        project.write("a.txt", ["party: Acme\n", "party: Bo\n"].join(&filler(100)));

        let columns = json!([{"name": "party", "list": true}]);
        project.run_plan(table(json!({"columns": columns})), &[]).await.exits(0);

        assert_eq!(verdicts(&project).await, json!([[["Acme", "Bo"], "checked"]]));
        assert!(model.matching(role("summarizer")).is_empty());
        assert!(model.matching(role("executor")).iter().all(|it| it.output_cap().is_none()));
        assert_has(project.taskloom(&["replay", "last"]).await.stderr, "The replay matches");
    }
}

#[tokio::test]
async fn a_wide_tables_requests_begin_alike() {
    let model = faithful().start().await;
    let project = Project::new(&model);
    let names = Vec::from_iter((0..30).map(|number| format!("c{number}")));
    project
        .write("a.txt", String::from_iter(names.iter().map(|name| format!("{name}: v{name}\n"))));

    let columns = Value::from_iter(names.iter().map(|name| json!({"name": name})));
    project.run_plan(table(json!({"columns": columns})), &[]).await.exits(0);

    let requests = model.matching(role("executor"));
    assert_eq!(requests.iter().flat_map(asked).collect::<Vec<_>>(), names);
    let starts = Vec::from_iter(
        requests.iter().map(|it| it.prompt().split("</data>").next().unwrap().to_owned()),
    );
    assert!(
        starts.len() == 3
            && starts.iter().all(|start| *start == starts[0] && start.contains("vc29"))
    );
}

#[tokio::test]
async fn the_parts_of_any_task_with_a_schema_are_typed_and_merged_by_code() {
    let in_part = |request: &Request| {
        let text = shown(request);
        let after =
            |key: &str| Vec::from_iter(text.lines().filter_map(|line| line.strip_prefix(key)));
        Reply::json(json!({"law": after("law: ").first(), "parties": after("party: ")}))
    };
    let model = script().on_fn(role("executor"), in_part).start().await;
    let project = Project::new(&model);
    project
        .configure(SMALL_WINDOW)
        .write("a.txt", ["party: Acme\n", "law: Ohio\n", "party: Bo\n"].join(&filler(100)));
    let fields = json!({"law": {"type": "string"}, "parties": {"type": "array", "items": {"type": "string"}}});
    let schema = json!({"type": "object", "properties": fields, "required": ["law", "parties"]});
    let tasks =
        json!([{"id": "a", "instruction": "Read", "attach": ["a.txt"], "output_schema": schema}]);

    let report = project.run_plan(tasks, &[]).await.exits(0).json();

    assert_eq!(task(&report, "a")["output"], json!({"law": "Ohio", "parties": ["Acme", "Bo"]}));
    assert!(
        model.requests().iter().all(|request| request.contains("<data source=\"file a.txt, part "))
    );
}

#[tokio::test]
async fn the_planner_is_told_the_lengths_and_a_costly_plan_is_warned_of() {
    let tasks = table(json!({"columns": [{"name": "law", "whole": true}]}));
    let model = script().on(role("planner"), Reply::json(json!({"tasks": tasks})));
    let model = model.otherwise(Reply::error(400, "no")).start().await;
    let project = Project::new(&model);
    (0..50).for_each(|number| _ = project.write(format!("{number}.txt"), filler(300)));

    let report = project.run_goal("Find the laws", &[]).await.json();
    let limited = project.run_goal("Find the laws", &["--max-tokens", "9000000"]).await.json();

    assert_has(model.matching(role("planner"))[0].prompt(), "in tokens: 0.txt 30k");
    assert_has(report["warnings"][0].clone(), "million tokens, and the run has no budget");
    assert_eq!(limited["warnings"], json!([]));
}

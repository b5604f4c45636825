//! Each cell has a value, a status and evidence, and each document a row or a reason.

use serde_json::json;
use taskloom_testkit::Reply;

use super::{cells, columns, faithful, table, verdicts, with_a_logo};
use crate::harness::{Project, assert_has, role, script, task};

const LEASE: &[u8] = include_bytes!("../../../crates/tools/tests/fixtures/lease.pdf");
const SCAN: &[u8] = include_bytes!("../../../crates/model/src/purple.png");

#[tokio::test]
async fn code_types_each_value_and_sql_takes_the_rows() {
    let reply = json!({
        "law": {"quote": "the laws of Ohio", "value": "Ohio"},
        "parties": [{"quote": "Acme Inc.", "value": "Acme Inc"}, {"quote": "and Bo Li", "value": "Bo Li"}],
        "signed": {"quote": "the 14th day of May, 2003", "value": "14th day of May, 2003"},
        "fee": {"quote": "a fee of $1,200.50", "value": "$1,200.50"},
        "kind": {"quote": "Each keeps the other's secrets", "value": "Mutual"},
        "term": null,
    });
    let model = script().otherwise(Reply::json(reply)).start().await;
    let project = Project::new(&model);
    project.write("a.txt", "Acme Inc. and Bo Li, on the 14th day of May, 2003, for a fee of $1,200.50.\nEach keeps the other's secrets, under the laws of Ohio.");
    let columns = json!([
        {"name": "law"}, {"name": "parties", "list": true}, {"name": "signed", "type": "date"},
        {"name": "fee", "type": "number"}, {"name": "kind", "options": ["mutual", "one-way"]}, {"name": "term"},
    ]);
    let sql =
        "SELECT _item, fee * 2 AS twice FROM terms WHERE signed < '2004-01-01' AND _error IS NULL";
    let query = json!({"id": "q", "depends_on": ["terms"], "call": {"tool": "query_table", "arguments": {"sql": sql}}});

    let output =
        project.run_plan(json!([table(json!({"columns": columns}))[0], query]), &[]).await.exits(0);

    let expected = json!([
        ["Ohio", "checked"],
        [["Acme Inc", "Bo Li"], "checked"],
        ["2003-05-14", "checked"],
        [1200.5, "checked"],
        ["mutual", "quoted"],
        [null, "not_stated"],
    ]);
    assert_eq!(verdicts(&project).await, expected);
    assert_eq!(task(&output.json(), "q")["output"], "_item,twice\na.txt,2401");
    assert_has(output.stderr, "Cells: 4 checked, 1 quoted, 1 not stated");
    assert_eq!(model.matching(role("executor")).len(), 1);
    assert_has(project.taskloom(&["replay", "last"]).await.exits(0).stderr, "The replay matches");
}

#[tokio::test]
async fn nothing_at_all_from_a_form_with_the_columns_names_is_a_doubt() {
    let model =
        script().otherwise(Reply::json(json!({"buyer": null, "net_sum": null}))).start().await;
    let plan = table(json!({"columns": [{"name": "buyer"}, {"name": "net_sum"}]}));
    for (text, code, status) in [
        ("Buyer: Elm\nTax | Net Sum\n1 | 5", 3, "doubtful"),
        ("A buyer pays the net sum.", 0, "not_stated"),
    ] {
        let project = Project::new(&model);
        project.write("a.txt", text).run_plan(plan.clone(), &[]).await.exits(code);
        assert_eq!(verdicts(&project).await, json!([[null, status], [null, status]]));
    }
}

#[tokio::test]
async fn a_failed_check_goes_back_once_and_then_withholds_only_its_cell() {
    let sales = json!({"quote": "Net sales $ 14,189", "value": 14189});
    let law = json!({"quote": "the laws of Ohio", "value": "Ohio"});
    for (column, wrong, reason) in [
        ("sales", json!({"quote": "Net sales $ 14,189", "value": 41189}), "does not state 41189"),
        ("law", json!({"quote": null, "value": "Delaware"}), "no quote"),
        ("law", json!({"quote": "the laws of Ohio", "value": "Delaware"}), "\"Delaware\""),
        (
            "law",
            json!({"quote": "the laws of Delaware", "value": "Delaware"}),
            "does not have the words",
        ),
    ] {
        let right = json!({"sales": sales, "law": law});
        let mut first = right.clone();
        first[column] = wrong.clone();
        for (second, code) in [(&right, 0), (&first, 3)] {
            let script =
                script().on(role("executor").last_user(reason), Reply::json(second.clone()));
            let model = script.otherwise(Reply::json(first.clone())).start().await;
            let project = Project::new(&model);
            project.write("a.txt", "Net sales $ 14,189, under the laws of Ohio.");
            let columns = json!([{"name": "sales", "type": "number"}, {"name": "law"}]);

            let report =
                project.run_plan(table(json!({"columns": columns})), &[]).await.exits(code).json();

            assert_eq!(model.matching(role("executor")).len(), 2);
            for cell in cells(&project).await {
                let name = cell["column"].as_str().unwrap();
                if code != 0 && name == column {
                    assert_eq!(
                        json!([cell["value"], cell["status"], cell["suggestion"]]),
                        json!([null, "doubtful", wrong["value"]])
                    );
                    assert_has(task(&report, "terms")["output"][0]["_error"].clone(), reason);
                    assert_eq!(report["doubts"][0]["item"], "a.txt");
                } else {
                    assert_eq!(cell["value"], right[name]["value"]);
                }
            }
        }
    }
}

#[tokio::test]
async fn code_finds_the_page() {
    let reply = json!({"total": {"quote": "Total charges 13,965", "value": "13,965"}});
    let model = script().otherwise(Reply::json(reply)).start().await;
    let project = Project::new(&model);
    project.configure("[files]\nocr = false").write("in/lease.pdf", LEASE);

    let columns = json!([{"name": "total", "type": "number"}]);
    project.run_plan(table(json!({"files": "in", "columns": columns})), &[]).await.exits(0);

    let cell = json!({
        "item": "in/lease.pdf", "row": 1, "column": "total", "value": 13965, "status": "checked",
        "quote": "Total charges 13,965", "file": "in/lease.pdf", "page": 2, "reason": null,
    });
    assert_eq!(cells(&project).await, [cell]);
    assert_has(project.taskloom(&["cells", "last", "terms"]).await.stdout, "13965  (page 2: ");
}

#[tokio::test]
async fn every_document_has_a_row_or_a_reason_and_a_copy_is_paid_for_once() {
    let model = faithful().start().await;
    let project = Project::new(&model);
    project
        .write("a.txt", "law: Ohio")
        .write("old/copy.txt", "law: Ohio")
        .write("b.txt", "law: Utah");
    project.write("broken.pdf", "%PDF-1.4\n\0").write("plan.toml", "").write("~$lock.docx", "");

    let report =
        project.run_plan(table(json!({"columns": columns(&["law"])})), &[]).await.exits(3).json();

    let rows = &task(&report, "terms")["output"];
    assert_eq!(rows[0], json!({"_item": "a.txt", "law": "Ohio"}));
    assert_eq!(rows[1], json!({"_item": "old/copy.txt", "law": "Ohio", "_copy_of": "a.txt"}));
    assert_eq!(rows[2], json!({"_item": "b.txt", "law": "Utah"}));
    assert_has(rows[3]["_error"].clone(), "cannot attach `broken.pdf`");
    assert_eq!((rows.as_array().unwrap().len(), model.matching(role("executor")).len()), (4, 2));
    assert_eq!(verdicts(&project).await[3], json!([null, "doubtful"]));
}

#[tokio::test]
async fn what_is_read_off_a_picture_is_unchecked_and_an_unseen_one_is_never_not_stated() {
    let seen = Reply::json(json!({"shop": {"quote": "Corner Shop", "value": "Corner Shop"}}));
    let script = script().on(role("executor").images(1), seen);
    let model = script.otherwise(Reply::json(json!({"shop": null}))).start().await;
    for (setting, verdict, code) in [
        ("", json!(["Corner Shop", "unchecked"]), 0),
        ("images = false", json!([null, "doubtful"]), 3),
    ] {
        let project = Project::new(&model);
        project.configure(&format!("{setting}\n[files]\nocr = false")).write("r.png", SCAN);

        project.run_plan(table(json!({"columns": columns(&["shop"])})), &[]).await.exits(code);

        assert_eq!(verdicts(&project).await[0], verdict);
    }
}

#[tokio::test]
async fn a_value_cannot_come_from_a_picture_that_the_server_refused() {
    let refusal = Reply::error(400, "image input is not supported by this model");
    let invented = Reply::json(json!({"shop": {"quote": "Corner Shop", "value": "Corner Shop"}}));
    let model = script().on(role("executor").images(1), refusal).otherwise(invented).start().await;
    let project = Project::new(&model);
    project.configure("[files]\nocr = false").write("r.png", SCAN);

    project.run_plan(table(json!({"columns": columns(&["shop"])})), &[]).await.exits(3);

    assert_eq!(verdicts(&project).await, json!([[null, "doubtful"]]));
}

#[tokio::test]
async fn a_logo_excuses_no_false_quote() {
    let invented = Reply::json(json!({"fee": {"quote": "fee: 9", "value": "9"}}));
    let model = script().on(role("executor").images(1), invented).start().await;
    let project = Project::new(&model);
    project.configure("[files]\nocr = false").write("a.pdf", with_a_logo(&["fee: 5"]));

    project.run_plan(table(json!({"columns": columns(&["fee"])})), &[]).await.exits(3);

    assert_has(cells(&project).await[0]["reason"].clone(), "does not have the words");
}

#[tokio::test]
async fn files_may_come_from_a_query_and_none_at_all_is_a_doubt() {
    let model = faithful().start().await;
    let project = Project::new(&model);
    project.write("a [1].txt", "law: Ohio\nfee: 5").write("b.txt", "law: Utah\nfee: 7");
    let sql = "SELECT _item FROM laws WHERE law = 'Ohio'";
    let tasks = json!([
        {"id": "laws", "table": {"columns": columns(&["law"])}},
        {"id": "ohio", "depends_on": ["laws"], "call": {"tool": "query_table", "arguments": {"sql": sql}}},
        {"id": "terms", "depends_on": ["ohio"], "table": {"files": "${ohio}", "columns": columns(&["fee"])}},
    ]);
    project.run_plan(tasks, &[]).await.exits(0);
    assert_eq!(verdicts(&project).await, json!([["5", "checked"]]));

    let none = table(json!({"files": "*.pdf", "columns": columns(&["fee"])}));
    assert_has(
        project.run_plan(none, &[]).await.exits(3).json()["error"].clone(),
        "no document in `*.pdf`",
    );
}

#[tokio::test]
async fn a_defect_of_a_table_is_named_before_anything_runs() {
    let project = Project::at("http://127.0.0.1:9/v1");
    for (table, cause) in [
        (json!({"columns": []}), "needs `columns`"),
        (json!({"columns": columns(&["law", "Law"])}), "two columns have this name"),
        (json!({"columns": columns(&["_item"])}), "cannot start with `_`"),
        (json!({"columns": [{"name": "a", "type": "money"}]}), "money"),
        (json!({"columns": [{"name": "a", "lookfor": "x"}]}), "look_for"),
        (json!({"columns": columns(&["a"]), "save": "a.pdf"}), "`save` must end in"),
    ] {
        let plan = project.plan(super::table(table));
        assert_has(project.taskloom(&["check", &plan]).await.exits(2).stderr, cause);
    }
}

#[tokio::test]
async fn a_quote_that_trails_off_or_stops_short_is_mended_from_the_document() {
    let reply = json!({
        "seller": {"quote": "It is sold by Acme Inc of Dover, having its [b", "value": "Acme Inc"},
        "price": {"quote": "for $2.5", "value": 2.5},
    });
    let model = script().otherwise(Reply::json(reply)).start().await;
    let project = Project::new(&model);
    project.write(
        "a.txt",
        "It is sold by Acme Inc of Dover, having its seat there, for $2.5 million.",
    );

    let columns = json!([{"name": "seller"}, {"name": "price", "type": "number"}]);
    project.run_plan(table(json!({"columns": columns})), &[]).await.exits(0);

    assert_eq!(verdicts(&project).await, json!([["Acme Inc", "checked"], [2_500_000, "checked"]]));
    assert_eq!(cells(&project).await[0]["quote"], "It is sold by Acme Inc of Dover, having its");
}

#[tokio::test]
async fn a_document_of_an_unknown_format_or_with_no_bytes_has_a_row_that_says_so() {
    for (name, bytes) in [("b.wpd", &b"\xffWPC\0\0\0\0"[..]), ("b.docx", b"")] {
        let model = faithful().start().await;
        let project = Project::new(&model);
        project.write("a.txt", "law: Ohio").write(name, bytes);

        project.run_plan(table(json!({"columns": columns(&["law"])})), &[]).await.exits(3);

        assert_eq!(verdicts(&project).await, json!([["Ohio", "checked"], [null, "doubtful"]]));
    }
}

#[tokio::test]
async fn a_small_models_value_is_quoted_by_code_only_where_it_stands_among_the_right_words() {
    let reply = json!({
        "law": {"value": "Ohio", "quote": "Ohio"},
        "seller": {"value": "Acme Inc.", "quote": "Acme Inc. is a firm of Dover"},
        "venue": {"value": "Delaware", "quote": "disputes go to Delaware"},
        "fee": {"value": 900, "quote": "The fee is $500"},
        "court": {"value": "Delaware", "quote": "The law of Ohio"},
    });
    let model = crate::harness::script().otherwise(Reply::json(reply)).start().await;
    let project = Project::new(&model);
    let gap = "and so on ".repeat(12);
    project.configure("guidance = 'small'").write(
        "a.txt",
        format!("Acme Inc., of Dover, Ohio, a Delaware firm {gap} The law of Ohio governs. {gap} The fee is $500, the deposit $900."),
    );
    let columns = json!([{"name": "law"}, {"name": "seller"}, {"name": "venue"}, {"name": "fee", "type": "number"}, {"name": "court"}]);

    project.run_plan(table(json!({"columns": columns})), &[]).await.exits(3);

    let cells = super::cells(&project).await;
    let statuses = Vec::from_iter(cells.iter().map(|cell| &cell["status"]));
    assert_eq!(statuses, ["checked", "checked", "doubtful", "doubtful", "doubtful"]);
    assert_has(cells[0]["quote"].clone(), "The law of Ohio governs");
}

#[tokio::test]
async fn a_figure_that_is_withdrawn_beside_a_true_quote_is_doubtful_and_not_unstated() {
    let doubled = json!({"rent": {"quote": "700 for each of two floors", "value": 1400}});
    let script =
        script().on(role("executor").last_user("Correct this"), Reply::json(json!({"rent": null})));
    let model = script.otherwise(Reply::json(doubled)).start().await;
    let project = Project::new(&model);
    project.write("a.txt", "The rent is 700 for each of two floors.");

    let columns = json!([{"name": "rent", "type": "number"}]);
    project.run_plan(table(json!({"columns": columns})), &[]).await.exits(3);

    assert_eq!(super::cells(&project).await[0]["suggestion"], 1400);
}

#[tokio::test]
async fn a_name_is_not_given_a_quote_whose_words_lead_to_another() {
    let reply = json!({"law": {"value": "Texas", "quote": "governed by the laws of Texas"}});
    let model = script().otherwise(Reply::json(reply)).start().await;
    let project = Project::new(&model);
    let text = "Acme, of Texas, agrees. This is governed by the laws of Ohio.";
    project.configure("guidance = 'small'").write("a.txt", text);

    let columns = json!([{"name": "law", "type": "name"}]);
    project.run_plan(table(json!({"columns": columns})), &[]).await.exits(3);

    assert_eq!(super::cells(&project).await[0]["status"], "doubtful");
}

#[tokio::test]
async fn a_small_model_says_that_a_fact_is_not_stated_inside_its_object() {
    let reply = json!({"law": {"value": null, "quote": "Acme agrees."}});
    let model = script().otherwise(Reply::json(reply)).start().await;
    let project = Project::new(&model);
    project.configure("guidance = 'small'").write("a.txt", "Acme agrees.");

    project.run_plan(table(json!({"columns": columns(&["law"])})), &[]).await.exits(0);

    assert_eq!(verdicts(&project).await, json!([[null, "not_stated"]]));
    let format = model.requests()[0].json()["response_format"].clone();
    assert_eq!(format["json_schema"]["schema"]["properties"]["law"]["type"], "object");
}

#[tokio::test]
async fn a_row_does_not_take_its_value_from_an_earlier_heading() {
    let row = |start: &str| json!({"_start": start, "policy": "A100"});
    let reply = json!({"rows": [row("Claim 1 paid"), row("Claim 2 paid")], "totals": []});
    let model = script().otherwise(Reply::json(reply)).start().await;
    let project = Project::new(&model);
    project.write("a.txt", "Policy A100\nClaim 1 paid 10.00\nPolicy B200\nClaim 2 paid 20.00\n");

    let claims = json!({"row": "a claim", "columns": [{"name": "policy"}]});
    project.run_plan(table(claims), &[]).await.exits(3);

    let cells = super::cells(&project).await;
    assert_eq!([&cells[0]["status"], &cells[1]["status"]], ["quoted", "doubtful"]);
    assert_has(cells[1]["reason"].clone(), "Policy B200");
}

#[tokio::test]
async fn a_change_can_make_a_column_text_and_a_rerun_saves_the_calls_that_were_made() {
    let patch = json!([{"id": "terms", "table": {"columns": [{"name": "fee", "type": "text"}]}}]);
    let script = script().on(role("planner"), Reply::json(json!({"tasks": patch})));
    let model = script.on_fn(role("executor"), super::faithfully).start().await;
    let project = Project::new(&model);
    project.write("a.txt", "fee: 90\nlaw: Ohio");
    let columns = json!([{"name": "fee", "type": "number"}, {"name": "law"}]);
    let first = project.run_plan(table(json!({"columns": columns})), &[]).await.exits(0).json();

    let rerun = project.taskloom(&["rerun", "last", "--json"]).await.exits(0).json();
    project.taskloom(&["rerun", "last", "--change", "The fee as text"]).await.exits(0);

    assert_eq!(rerun["saved"]["model_calls"], first["usage"]["model_calls"]);
    assert_eq!(super::cells(&project).await[0]["value"], "90");
}

//! A document's many rows come whole, or the run says that they do not.

use serde_json::{Value, json};
use taskloom_testkit::{MockModel, Reply, Request};

use super::{WRITE, cells, decide, rerun, shown, table};
use crate::harness::{Project, assert_has, role, script, task};

fn lines() -> Value {
    let columns = json!([{"name": "unit"}, {"name": "item"}, {"name": "amount", "type": "number"}]);
    table(json!({"row": "a charge", "columns": columns}))
}

/// Records of two lines under headings, of which some are alike in every way.
fn statement(seed: u64, count: usize) -> (String, Vec<Value>) {
    let mut random = fastrand::Rng::with_seed(seed);
    let (mut text, mut rows, mut unit) = (String::from("Statement\n"), Vec::new(), String::new());
    for number in 0..count {
        if number % 70 == 0 {
            unit = format!("U{}", 100 + number);
            text += &format!("Unit {unit}\n");
        }
        let (item, amount) =
            (random.choice(["fuel", "tolls", "tyres"]).unwrap(), random.u32(1..4) * 150);
        text += &format!(
            "Charge {} for {item}\n  billed at {amount} dollars, as agreed with the driver\n",
            random.u32(1..3)
        );
        rows.push(json!({"_item": "a.txt", "unit": unit, "item": item, "amount": amount}));
    }
    let total: u64 = rows.iter().map(|row| row["amount"].as_u64().unwrap()).sum();
    (text + &format!("Grand total {total}\n"), rows)
}

/// The rows that a request shows, of which the model gives those that `keep` lets through.
fn transcribing(
    keep: impl Fn(usize) -> bool + Send + 'static,
) -> impl FnMut(&Request) -> Reply + Send + 'static {
    move |request| {
        let (prompt, text) = (request.prompt(), shown(request));
        let earlier = prompt.split("<data source=\"file").next().unwrap();
        let last = earlier.rsplit_once("\"unit\":\"").map(|(_, rest)| &rest[..4]);
        let heading = earlier
            .rsplit_once("[...]")
            .and_then(|it| it.1.rsplit_once("Unit "))
            .map(|it| &it.1[..4]);
        let mut unit = heading.or(last).unwrap_or_default().to_owned();
        let (mut rows, mut totals) = (Vec::<Value>::new(), Vec::new());
        for line in text.lines() {
            let words = Vec::from_iter(line.split_whitespace());
            match words[..] {
                ["Unit", name] => name.clone_into(&mut unit),
                ["Charge", _, _, item] => {
                    rows.push(json!({"_start": line, "unit": unit, "item": item, "amount": null}))
                }
                ["billed", _, amount, ..] => {
                    rows.last_mut().into_iter().for_each(|row| row["amount"] = amount.into())
                }
                ["Grand", _, total] => {
                    totals.push(json!({"of": "amount", "quote": line, "value": total}))
                }
                _ => {}
            }
        }
        let rows =
            Vec::from_iter(rows.into_iter().enumerate().filter(|(at, _)| keep(*at)).map(|it| it.1));
        Reply::json(json!({"rows": rows, "totals": totals}))
    }
}

#[tokio::test]
async fn rows_that_repeat_or_cross_a_parts_end_each_come_once_even_from_a_model_that_stops_early() {
    for (seed, most) in [(0, usize::MAX), (1, usize::MAX), (2, 40)] {
        let model =
            script().on_fn(role("executor"), transcribing(move |at| at < most)).start().await;
        let project = Project::new(&model);
        let (text, expected) = statement(seed, 330);
        project.write("a.txt", text);

        let report = project.run_plan(lines(), &[]).await.exits(0).json();

        assert_eq!(task(&report, "terms")["output"], json!(expected), "seed {seed}");
        assert!(model.matching(role("executor")).len() > 2);
        let amount = &cells(&project).await[5];
        assert_eq!((&amount["row"], &amount["status"]), (&json!(2), &json!("checked")));
        assert_has(amount["quote"].clone(), &format!("billed at {}", expected[1]["amount"]));
    }
}

#[tokio::test]
async fn rows_that_a_model_passes_over_are_never_a_silent_shortfall() {
    let model = script().on_fn(role("executor"), transcribing(|at| at % 10 != 5)).start().await;
    let project = Project::new(&model);
    project.write("a.txt", statement(3, 40).0);

    let report = project.run_plan(lines(), &[]).await.exits(3).json();

    let doubts = report["doubts"].to_string();
    assert_has(&*doubts, "4 lines look like rows");
    assert_has(doubts, "and the document says \\\"Grand total");
    assert_has(model.matching(role("executor"))[1].last_user(), "This looks like a row too");
}

#[tokio::test]
async fn a_value_of_another_row_is_withheld_and_a_document_without_rows_has_none() {
    let rows = json!([
        {"_start": "fuel 10", "unit": null, "item": "fuel", "amount": 10},
        {"_start": "tolls 20", "unit": null, "item": "tolls", "amount": 10},
    ]);
    let script = script()
        .on(role("executor").prompt("tolls"), Reply::json(json!({"rows": rows, "totals": []})));
    let model = script.otherwise(Reply::json(json!({"rows": [], "totals": []}))).start().await;
    let project = Project::new(&model);
    project.write("a.txt", "fuel 10\ntolls 20\n").write("b.txt", "A letter.");

    let report = project.run_plan(lines(), &[]).await.exits(3).json();

    let rows = task(&report, "terms")["output"].as_array().unwrap();
    assert_eq!(json!([rows.len(), rows[0]["amount"], rows[1]["amount"]]), json!([2, 10, null]));
    let last = cells(&project).await.pop().unwrap();
    assert_eq!(
        json!([last["item"], last["row"], last["status"]]),
        json!(["b.txt", 0, "not_stated"])
    );
}

#[tokio::test]
async fn an_invoices_tax_is_no_missing_row_and_a_code_in_another_layout_is() {
    let text = "Invoice 88\nAB-1001 $1.50\nAB-1002 $2.50\nAB-1003 $6.00\nTax $1.00\nTotal $11.00\n";
    let row = |line: &str| json!({"_start": line, "unit": null, "item": &line[..7], "amount": &line[8..]});
    let totals = json!([{"of": "amount", "quote": "Total $11.00", "value": 11}]);
    let reply =
        json!({"rows": Value::from_iter(text.lines().skip(1).take(3).map(row)), "totals": totals});
    let model = script().otherwise(Reply::json(reply)).start().await;
    let project = Project::new(&model);
    project.write("a.txt", text).run_plan(lines(), &[]).await.exits(0);

    project.write("a.txt", format!("{text}We also sent AB-1004, for free.\n"));

    assert_has(project.run_plan(lines(), &[]).await.exits(3).json()["error"].clone(), "AB-1004");

    project.write("a.txt", text.replace("Tax", "CD-7 $9.00\nTax"));
    assert_has(project.run_plan(lines(), &[]).await.exits(3).json()["error"].clone(), "CD-7");
}

#[tokio::test]
async fn a_missed_row_is_known_by_a_code_of_digits_alone() {
    let text = "40771230-1 $1.50\n40771230-2 $2.50\n40771230-3 $6.00\n";
    let row = |line: &str| json!({"_start": line, "unit": null, "item": &line[..10], "amount": &line[11..]});
    let reply = json!({"rows": Value::from_iter(text.lines().map(row)), "totals": []});
    let model = script().otherwise(Reply::json(reply)).start().await;
    let project = Project::new(&model);
    project.write("a.txt", text).run_plan(lines(), &[]).await.exits(0);

    project.write("a.txt", format!("{text}Late claim: 40771231-4, still open\n"));

    assert_has(project.run_plan(lines(), &[]).await.exits(3).json()["error"].clone(), "40771231-4");
}

const CHARGES: &str = "fuel $10.00\ntolls $20.00\ntyres $30.00\n";

#[tokio::test]
async fn no_rows_from_a_list_of_amounts_is_a_doubt_that_a_person_can_settle() {
    let model = script().otherwise(Reply::json(json!({"rows": [], "totals": []}))).start().await;
    let project = Project::new(&model);

    let report = project.write("a.txt", CHARGES).run_plan(lines(), &[]).await.exits(3).json();

    assert_has(report["doubts"].to_string(), "fuel $10.00");
    decide(&project, "correct a.txt amount ").await.exits(0);
    assert_eq!(task(&rerun(&project, 0).await, "terms")["output"], json!([]));
}

#[tokio::test]
async fn a_row_that_alone_lacks_its_amount_is_asked_for_again() {
    let reply = |last: Value| {
        let rows = CHARGES.lines().zip([json!(10), json!(20), last]).map(
            |(line, amount)| json!({"_start": line, "unit": null, "item": null, "amount": amount}),
        );
        Reply::json(json!({"rows": Value::from_iter(rows), "totals": []}))
    };
    let script = script().on(role("executor").last_user("has no number"), reply(json!(30)));
    let model = script.otherwise(reply(Value::Null)).start().await;
    let project = Project::new(&model);

    let report = project.write("a.txt", CHARGES).run_plan(lines(), &[]).await.exits(0).json();

    assert_eq!(task(&report, "terms")["output"][2]["amount"], 30);
}

/// A statement with one charge, whose table is saved and summed.
async fn with_one_charge() -> (MockModel, Project) {
    let model = script().on_fn(role("executor"), transcribing(|_| true)).start().await;
    let project = Project::new(&model);
    let mut tasks = lines();
    tasks[0]["table"]["save"] = "t.csv".into();
    let sql = json!({"sql": "SELECT sum(amount) AS n FROM terms"});
    let sum = json!({"id": "sum", "depends_on": ["terms"], "call": {"tool": "query_table", "arguments": sql}});
    tasks.as_array_mut().unwrap().push(sum);
    project.write("a.txt", ONE_CHARGE).run_plan(tasks, WRITE).await.exits(0);
    (model, project)
}

const ONE_CHARGE: &str = "Unit U100\nCharge 1 for fuel\n  billed at 150 dollars\n";

#[tokio::test]
async fn a_row_that_is_typed_into_the_saved_file_reaches_the_sql_once_and_a_subtotal_does_not() {
    let (_model, project) = with_one_charge().await;
    let typed = "a.txt,U100,tolls,\"1,200\"\r\na.txt,,Subtotal,1350\r\n";
    project.write("t.csv", project.read("t.csv").unwrap() + typed);

    for _ in 0..2 {
        assert_has(task(&rerun(&project, 0).await, "sum")["output"].to_string(), "1350");
        assert_eq!(project.read("t.csv").unwrap().lines().count(), 4);
    }
}

#[tokio::test]
async fn a_missed_row_is_added_cell_by_cell_and_is_in_doubt_once_its_document_changes() {
    let (_model, project) = with_one_charge().await;
    let decide_row = async |verb: &str, cells: [&str; 3]| {
        for cell in cells {
            decide(&project, &format!("{verb} a.txt {cell} --row 2")).await.exits(0);
        }
    };
    decide(&project, "correct a.txt amount 50 --row 3").await.exits(2);
    decide(&project, "correct a.txt amount 50 --row 2").await.exits(0);
    assert_has(rerun(&project, 3).await["doubts"].to_string(), "gave no value");

    decide_row("correct", ["unit U100", "item tolls", "amount 60"]).await;
    assert_has(task(&rerun(&project, 0).await, "sum")["output"].to_string(), "210");

    project.write("a.txt", ONE_CHARGE.replace("150", "170"));
    assert_has(rerun(&project, 3).await["doubts"].to_string(), "earlier reading");
    decide_row("confirm", ["unit", "item", "amount"]).await;
    assert_has(task(&rerun(&project, 0).await, "sum")["output"].to_string(), "230");

    decide_row("take-back", ["unit", "item", "amount"]).await;
    assert_has(task(&rerun(&project, 0).await, "sum")["output"].to_string(), "170");
}

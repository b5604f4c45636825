use serde_json::{Value, json};
use taskloom_tool::{CallContext, ListTable, ToolOutput, item_row};
use taskloom_tools::outline_of_list;

use super::{assert_noted, desk_with, rows};
use crate::support::{Desk, SECRET, assert_refused};

async fn call(
    desk: &Desk,
    tool: &str,
    arguments: Value,
    name: &str,
    list: ListTable,
) -> ToolOutput {
    let tables = [(name.to_owned(), list)].into();
    let context = CallContext { tables, wants_data: true, ..CallContext::default() };
    desk.admit(tool, arguments).await.expect("a valid call").run(context).await
}

async fn select(list: ListTable, sql: &str) -> ToolOutput {
    call(&Desk::new(), "query_table", json!({"sql": sql}), "terms", list).await
}

async fn data_of(desk: &Desk, arguments: Value) -> ToolOutput {
    call(desk, "query_table", arguments, "unused", ListTable::new(vec![])).await
}

fn terms() -> ListTable {
    let rows = vec![
        item_row(json!("a.pdf"), Ok(json!({"law": "Delaware", "years": 2, "parties": ["A", "B"]}))),
        item_row(json!("b.pdf"), Ok(json!({"law": "Ohio", "years": 0.5, "parties": ["A"]}))),
        item_row(json!("c.pdf"), Err("it timed out".into())),
    ];
    ListTable::of_items(rows, ["law".into(), "clause".into()])
}

#[tokio::test]
async fn a_list_is_a_table_in_which_failed_items_show() {
    let output = select(terms(), "SELECT _item, law, clause, _error FROM Terms").await;
    let expected = "_item,law,clause,_error\na.pdf,Delaware,NULL,NULL\nb.pdf,Ohio,NULL,NULL\n\
                    c.pdf,NULL,NULL,it timed out";
    assert_eq!(rows(&output), expected);
    let count = select(terms(), "SELECT count(*) FROM terms WHERE law = 'Ohio'").await;
    assert_noted(&count, "1 of the 3 items failed");
}

#[tokio::test]
async fn nested_values_are_json() {
    let sql = "SELECT p.value party, sum(years) y FROM terms, json_each(parties) p GROUP BY 1";
    assert_eq!(rows(&select(terms(), sql).await), "party,y\nA,2.5\nB,2");
}

#[tokio::test]
async fn values_pass_through_sql_unchanged() {
    let list = vec![
        json!({"a": "007", "b": true, "c": [1, {"d": null}], "e": " none ", "f": 9_007_199_254_740_993_i64, "g": "1"}),
        json!({"a": "1,200", "b": false, "c": {"x": 1}, "e": "", "f": 0.25, "g": 1}),
    ];
    let output = select(ListTable::new(list.clone()), "SELECT * FROM terms").await;
    assert_eq!(output.data, Some(Value::Array(list)));
    assert_noted(&output, "it holds numbers as text, such as \"007\" (row 1)");
    assert_noted(&output, "`g` has numbers and also text");
}

#[tokio::test]
async fn a_list_of_plain_values_or_of_none_is_a_table_too() {
    let paths = ListTable::new(vec![json!("a"), json!("b")]);
    assert_eq!(select(paths, "SELECT max(value) v FROM terms").await.text, "v\nb");
    let none = ListTable::of_items(vec![], ["law".into()]);
    let output = select(none, "SELECT _item, law FROM terms WHERE _error IS NULL").await;
    assert_eq!(output.data, Some(json!([])));
}

#[tokio::test]
async fn a_list_of_any_name_is_joined_with_files() {
    let desk = desk_with(&[("states.csv", "law,region\nOhio,Midwest\n")]);
    for name in ["data", "get-terms", "plan.terms"] {
        let sql = format!("SELECT _item, region FROM 'states.csv' JOIN \"{name}\" USING (law)");
        let output = call(&desk, "query_table", json!({"sql": sql}), name, terms()).await;
        assert_eq!(rows(&output), "_item,region\nb.pdf,Midwest");
    }
    assert_refused(&select(terms(), "SELECT * FROM term").await, "tables too: \"terms\"");
    let outline = call(&desk, "query_table", json!({"path": "terms"}), "terms", terms()).await;
    assert!(outline.text.contains(r#""parties" JSON_TEXT"#), "{}", outline.text);
}

#[test]
fn an_outline_gives_size_columns_and_first_rows() {
    let list =
        ListTable::new((0..1_000).map(|n| json!({"n": n, "text": "x".repeat(5_000)})).collect());
    let outline = outline_of_list(&list, "big");
    assert!(
        outline.starts_with("The table `big` has 1000 rows. The first 5 at most:\nn,text\n0,xx")
    );
    assert!(outline.lines().count() == 7 && outline.len() < 1_500, "{outline}");
    assert!(outline_of_list(&terms(), "terms").contains("1 of the 3 items failed"));
}

#[test]
fn an_output_cannot_pass_for_its_item_or_for_a_failure() {
    let row = item_row(json!(1), Ok(json!({"_item": 2, "_error": "old"})));
    assert_eq!(row, json!({"_item": 1, "_output_item": 2, "_output_error": "old"}));
    assert_eq!(item_row(json!(1), Ok(json!("yes"))), json!({"_item": 1, "value": "yes"}));
}

#[tokio::test]
async fn all_rows_are_data_for_a_caller_that_wants_them() {
    let content: String = (0..3_000).map(|row| format!("some words,{row},true\n")).collect();
    let desk = desk_with(&[("t.csv", &format!("k,n,ok\n{content}"))]);
    for arguments in [json!({"sql": "SELECT * FROM 't.csv'"}), json!({"path": "t.csv"})] {
        let for_model = desk.call("query_table", arguments.clone()).await;
        let for_program = data_of(&desk, arguments).await;
        assert_eq!(for_model.data, None);
        assert!(for_model.text.lines().count() < 1_000);
        let data = for_program.data.expect("data");
        assert_eq!(data.as_array().map(Vec::len), Some(3_000));
        assert_eq!(data[2_999], json!({"k": "some words", "n": 2_999, "ok": true}));
    }
}

#[tokio::test]
async fn data_loses_no_column_and_no_file_and_holds_no_key() {
    let desk = desk_with(&[("a.csv", &format!("k,n\n{SECRET},1")), ("b.csv", "")]);
    let output = data_of(&desk, json!({"sql": "SELECT k, n, n + 1 AS n FROM 'a.csv'"})).await;
    assert_eq!(output.data, Some(json!([{"k": "[redacted]", "n": 1, "n_3": 2}])));
    assert_refused(&data_of(&desk, json!({"sql": "SELECT * FROM '*.csv'"})).await, "`b.csv`");
}

#[tokio::test]
async fn a_list_is_saved_with_word_of_its_failures() {
    let desk = Desk::new();
    let sql = "SELECT _item AS file, parties FROM terms";
    let output =
        call(&desk, "write_table", json!({"path": "t.jsonl", "sql": sql}), "terms", terms()).await;
    assert_noted(&output, "1 of the 3 items failed");
    let expected = "{\"file\":\"a.pdf\",\"parties\":[\"A\",\"B\"]}\n\
                    {\"file\":\"b.pdf\",\"parties\":[\"A\"]}\n{\"file\":\"c.pdf\",\"parties\":null}\n";
    assert_eq!(desk.get("t.jsonl"), expected);
}

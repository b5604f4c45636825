//! The table task: checked cells from documents of any length, paid for one by one.

mod cells;
mod change;
mod decisions;
mod edits;
mod long;
mod many_rows;
mod reuse;
mod review;
mod saving;
mod sources;
mod typed;

use serde_json::{Map, Value, json};
use taskloom_testkit::{MockModel, Reply, Request, Script};

use crate::harness::{Output, Project, role, script};

const WRITE: &[&str] = &["--allow", "write"];

fn table(table: Value) -> Value {
    json!([{"id": "terms", "table": table}])
}

fn columns(names: &[&str]) -> Value {
    names.iter().map(|name| json!({"name": name})).collect()
}

fn schema(request: &Request) -> &Value {
    &request.json()["response_format"]["json_schema"]["schema"]
}

fn asked(request: &Request) -> Vec<String> {
    schema(request)["properties"].as_object().unwrap().keys().cloned().collect()
}

/// The document's text in a request.
fn shown(request: &Request) -> String {
    let prompt = request.prompt();
    let (_, rest) = prompt.split_once("<data source=\"file ").unwrap();
    rest.split_once("\">\n").unwrap().1.split_once("\n</data>").unwrap().0.to_owned()
}

/// Answers each column from the lines `column: value` that it is shown.
fn faithfully(request: &Request) -> Reply {
    let text = shown(request);
    let cell = |name: String| {
        let entry = |line: &str| {
            let value = line.strip_prefix(&name)?.strip_prefix(": ")?;
            Some(json!({"quote": line, "value": value}))
        };
        let mut entries = text.lines().filter_map(entry);
        let cell = match schema(request)["properties"][&name]["type"] == "array" {
            true => entries.collect(),
            false => entries.next().unwrap_or_default(),
        };
        (name, cell)
    };
    Reply::json(Map::from_iter(asked(request).into_iter().map(cell)).into())
}

fn faithful() -> Script {
    script().on_fn(role("executor"), faithfully)
}

/// So many paragraphs that state nothing.
fn filler(paragraphs: usize) -> String {
    let sentence = "Each side shall use reasonable care in handling the goods of the other. ";
    String::from_iter((0..paragraphs).map(|number| format!("{number}. {}\n", sentence.repeat(4))))
}

async fn cells(project: &Project) -> Vec<Value> {
    let output = project.taskloom(&["cells", "last", "terms", "--json"]).await.exits(0);
    output.json().as_array().unwrap().clone()
}

/// Each cell's value and status.
async fn verdicts(project: &Project) -> Value {
    cells(project).await.iter().map(|cell| json!([cell["value"], cell["status"]])).collect()
}

/// Runs a command on a cell of the last run's table, as in `correct a.txt law Ohio`.
async fn decide(project: &Project, line: &str) -> Output {
    let words = Vec::from_iter(line.split(' '));
    project.taskloom(&[&[words[0], "last", "terms"], &words[1..]].concat()).await
}

async fn rerun(project: &Project, code: i32) -> Value {
    project.taskloom(&["rerun", "last", "--json"]).await.exits(code).json()
}

fn readings(model: &MockModel) -> usize {
    model.matching(role("executor")).len()
}

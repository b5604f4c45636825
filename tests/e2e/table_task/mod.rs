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

/// A PDF of these pages' lines, with a small picture at the top of the first.
fn with_a_logo(pages: &[&str]) -> String {
    let logo =
        format!("q 90 0 0 60 40 760 cm BI /W 8 /H 8 /BPC 8 /CS /G ID {} EI Q ", "az".repeat(32));
    let kids = String::from_iter((0..pages.len()).map(|page| format!("{} 0 R ", 3 + 2 * page)));
    let font = "/Font << /F << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >>";
    let mut objects = vec![
        "<< /Type /Catalog /Pages 2 0 R >>".to_owned(),
        format!(
            "<< /Type /Pages /Kids [{kids}] /Count {} /MediaBox [0 0 595 842] /Resources << {font} >> >>",
            pages.len()
        ),
    ];
    for (page, text) in pages.iter().enumerate() {
        let lines = String::from_iter(text.lines().map(|line| format!("({line}) Tj 0 -14 Td ")));
        let content =
            format!("{}BT /F 10 Tf 72 700 Td {lines}ET", if page == 0 { &logo } else { "" });
        objects.push(format!("<< /Type /Page /Parent 2 0 R /Contents {} 0 R >>", 4 + 2 * page));
        objects.push(format!("<< /Length {} >>\nstream\n{content}\nendstream", content.len()));
    }
    let (mut file, mut places) = ("%PDF-1.4\n".to_owned(), String::new());
    for (number, object) in (1..).zip(&objects) {
        places += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    let (size, start) = (objects.len() + 1, file.len());
    format!(
        "{file}xref\n0 {size}\n0000000000 65535 f \n{places}trailer\n<< /Size {size} /Root 1 0 R >>\nstartxref\n{start}\n%%EOF\n"
    )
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

//! Random tables and queries, against DuckDB. It gets the true values with their types, and we get
//! them as people save them. Each result must agree, or be refused for a reason that applies.

mod data;
mod queries;

use std::{io::Write, process::Command};

use serde_json::{Value, json};
use taskloom_tool::CallContext;

use self::queries::Query;
use crate::support::Desk;

const TABLES: u64 = 40;
const QUERIES_A_TABLE: usize = 100;

#[tokio::test]
#[ignore = "needs duckdb"]
async fn each_result_agrees_with_duckdb_or_is_refused_by_name() {
    let (mut agreed, mut with_rows, mut refused) = (0, 0, 0);
    let mut faults = Vec::new();
    for seed in 0..TABLES {
        let mut rng = fastrand::Rng::with_seed(seed);
        let desk = Desk::new();
        let setup = data::create(&desk, &mut rng);
        let queries = Vec::from_iter((0..QUERIES_A_TABLE).map(|_| queries::random(&mut rng)));
        for (query, expected) in queries.iter().zip(ask_duckdb(&setup, &queries)) {
            let context = CallContext { wants_data: true, ..CallContext::default() };
            let output = desk.call_in(context, "query_table", json!({"sql": query.ours})).await;
            match output.data.as_ref().map(rows) {
                Some(ours) if are_alike(&ours, &expected) && output.doubts.is_empty() => {
                    agreed += 1;
                    with_rows +=
                        usize::from(ours.iter().flatten().any(|it| !it.is_null() && *it != 0));
                }
                None if query.refusals.iter().any(|cause| output.text.contains(cause)) => {
                    refused += 1
                }
                _ => faults.push(format!(
                    "seed {seed}: {}\n{}\nDuckDB: {}",
                    query.ours,
                    output.text,
                    json!(expected)
                )),
            }
        }
    }
    println!("{agreed} agreed, {with_rows} of them not empty; {refused} refused by name");
    assert!(
        faults.is_empty(),
        "{} differ:\n\n{}",
        faults.len(),
        faults[..faults.len().min(5)].join("\n\n")
    );
    // Many rules are traps, but most queries must get as far as a result that shows something.
    assert!(refused * 3 < agreed && with_rows * 4 > agreed * 3);
}

fn ask_duckdb(setup: &str, queries: &[Query]) -> Vec<Vec<Vec<Value>>> {
    const NEXT: &str = "--next--";
    let mut script = tempfile::NamedTempFile::new().expect("a file");
    writeln!(script, "{setup}").expect("a script");
    for query in queries {
        writeln!(script, ".print {NEXT}\n{};", query.duckdb).expect("a script");
    }
    let mut duckdb = Command::new("duckdb");
    duckdb.args(["-no-init", "-bail", "-json"]).stdin(script.reopen().expect("the script"));
    let output = duckdb.output().expect("`duckdb` is on the path");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let text = String::from_utf8(output.stdout).expect("text");
    let parse = |result: &str| rows(&serde_json::from_str(result).expect("JSON"));
    let results = Vec::from_iter(text.split(NEXT).skip(1).map(parse));
    assert_eq!(results.len(), queries.len());
    results
}

fn rows(objects: &Value) -> Vec<Vec<Value>> {
    let row = |row: &Value| row.as_object().expect("a row").values().cloned().collect();
    objects.as_array().expect("rows").iter().map(row).collect()
}

fn are_alike(ours: &[Vec<Value>], theirs: &[Vec<Value>]) -> bool {
    // DuckDB prints decimals and large integers as strings.
    let number = |value: &Value| match value {
        Value::Bool(truth) => Some(f64::from(*truth)),
        Value::String(text) => text.parse().ok(),
        _ => value.as_f64(),
    };
    let is_same = |(ours, theirs): (&Value, &Value)| match (number(ours), number(theirs)) {
        (Some(a), Some(b)) if !ours.is_string() => (a - b).abs() <= 1e-9 * b.abs().max(1.0),
        _ => ours == theirs,
    };
    ours.len() == theirs.len()
        && ours.iter().zip(theirs).all(|(a, b)| a.len() == b.len() && a.iter().zip(b).all(is_same))
}

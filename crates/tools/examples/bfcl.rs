//! Puts labelled tool calls through the gate and prints what became of them.
//!
//! Usage: `cargo run -p taskloom-tools --example bfcl CASES.jsonl`, where each line is
//! `{"id", "name", "schema", "args", "valid"}`. Exits 1 if any case goes wrong.

use std::{collections::BTreeMap, process::ExitCode};

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::Value;
use taskloom_folder::Surroundings;
use taskloom_protocol::{Effect, ToolSpec};
use taskloom_tool::{Group, Tool, ToolContext, ToolError};
use taskloom_tools::ToolsConfig;

#[derive(Clone, Deserialize)]
struct Case {
    id: String,
    name: String,
    schema: Value,
    args: Value,
    valid: bool,
}

#[async_trait]
impl Tool for Case {
    fn spec(&self) -> ToolSpec {
        ToolSpec::new(&self.name, "", self.schema.clone(), Effect::Read)
    }

    async fn call(&self, _: Value, _: &ToolContext) -> Result<String, ToolError> {
        Err("cases are admitted, never run".into())
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<ExitCode, ToolError> {
    let path = std::env::args().nth(1).ok_or("give the path of the cases file")?;
    let mut counts = BTreeMap::<_, usize>::new();
    for line in std::fs::read_to_string(path)?.lines() {
        *counts.entry(judge(serde_json::from_str(line)?).await?).or_default() += 1;
    }
    for (outcome, count) in &counts {
        let (Outcome::Right(label) | Outcome::Wrong(label)) = outcome;
        println!("{count:>6}  {label}");
    }
    Ok(if counts.keys().all(|it| matches!(it, Outcome::Right(_))) {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Outcome {
    Right(&'static str),
    Wrong(&'static str),
}

async fn judge(case: Case) -> Result<Outcome, ToolError> {
    let group = Group::new("case", "").tool(case.clone());
    let toolbox =
        taskloom_tools::toolbox(&ToolsConfig::default(), Surroundings::default(), vec![group])?;
    let scope = toolbox.scope(&["case".into()]).await?;
    Ok(match (scope.admit(&case.name, &case.args.to_string()), case.valid) {
        (Ok(call), true) if *call.arguments() == case.args => {
            Outcome::Right("valid, passed unchanged")
        }
        (_, true) => Outcome::Wrong("WRONG: valid, but changed or refused"),
        (Ok(call), false) if *call.arguments() == case.args => {
            Outcome::Wrong("WRONG: invalid, but passed")
        }
        (Ok(call), false) => {
            eprintln!("coerced {}: {} -> {}", case.id, case.args, call.arguments());
            Outcome::Right("invalid, coerced (listed on standard error)")
        }
        (Err(refusal), false) if names_a_field(&refusal.text, &case.schema) => {
            Outcome::Right("invalid, refused with the field named")
        }
        (Err(_), false) => Outcome::Wrong("WRONG: invalid, refused without naming a field"),
    })
}

fn names_a_field(refusal: &str, schema: &Value) -> bool {
    let mut fields = schema["properties"].as_object().into_iter().flat_map(|it| it.keys());
    fields.any(|field| {
        let forms = [format!("`{field}`:"), format!("`{field}."), format!("\"{field}\" is a req")];
        forms.iter().any(|form| refusal.contains(form))
    })
}

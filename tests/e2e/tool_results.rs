//! What travels with a tool's result: its data, its passages and its doubts.

use futures::TryStreamExt;
use serde_json::{Value, json};
use taskloom::{
    Config, Doubt, DoubtKind, Effect, Engine, EventKind, Group, Outcome, Output, RunOptions,
    RunRequest, Tool, ToolContext, ToolError, ToolSpec, async_trait,
};
use taskloom_testkit::{Reply, Request, Script};

use crate::harness::Project;

/// Gives rows, and doubts them.
struct Ledger;

#[async_trait]
impl Tool for Ledger {
    fn spec(&self) -> ToolSpec {
        ToolSpec::new("ledger", "The ledger's rows.", json!({"type": "object"}), Effect::Read)
    }

    async fn output(&self, _: Value, _: &ToolContext) -> Result<Output, ToolError> {
        let doubts = vec![Doubt::new(DoubtKind::Incomplete, "June is not booked yet.")];
        Ok(Output { data: Some(json!([{"total": 7}])), doubts, ..Output::from("One row.") })
    }
}

/// Runs `task` among `files`, with a model that makes each of `calls` and then gives `answer`.
async fn outcome_of(
    files: &[(&str, &[u8])],
    task: Value,
    calls: Vec<Reply>,
    answer: Reply,
) -> Outcome {
    let act = move |it: &Request| calls.get(it.tool_results().len()).unwrap_or(&answer).clone();
    let model = Script::from_fn(act).start().await;
    let project = Project::new(&model);
    for (name, bytes) in files {
        project.write(name, bytes);
    }
    let config = Config::load(project.outside("config.toml")).unwrap().home(project.home());
    let engine =
        Engine::builder(config).group(Group::new("books", "").tool(Ledger)).build().unwrap();
    let plan = taskloom::plan::from_text(&json!({"tasks": [task]}).to_string()).unwrap();
    let options = RunOptions::default().workdir(project.workdir()).memory(false);
    let report = engine.run(RunRequest::plan(plan).options(options)).await.unwrap();

    let stored = engine.runs().events(&report.run_id, 0);
    let events: Vec<_> = stored.try_collect().await.unwrap();
    let outcome = events.into_iter().find_map(|(_, event)| match event.kind {
        EventKind::TaskFinished { outcome } => Some(outcome),
        _ => None,
    });
    outcome.unwrap()
}

fn kinds(outcome: &Outcome) -> Vec<DoubtKind> {
    outcome.doubts.iter().map(|doubt| doubt.kind).collect()
}

#[tokio::test]
async fn a_line_that_looks_like_a_page_heading_gives_no_page() {
    let files = [("a.txt", &b"Terms\n--- page 9 ---\nThe rent is due in May.\n"[..])];
    let schema = json!({"properties": {"due": {"type": "string", "format": "quote"}}});
    let read = Reply::tool_call("read_file", json!({"path": "a.txt"}));
    for (key, value, calls) in [("tools", "read", vec![read]), ("attach", "a.txt", vec![])] {
        let task =
            json!({"id": "a", "instruction": "When?", "output_schema": schema, key: [value]});
        let answer = Reply::json(json!({"due": "due in May"}));

        let evidence = outcome_of(&files, task, calls, answer).await.evidence;

        assert_eq!((evidence[0].file.as_deref(), evidence[0].page), (Some("a.txt"), None), "{key}");
    }
}

#[tokio::test]
async fn a_call_task_keeps_its_tools_data_and_doubts() {
    let task = json!({"id": "a", "call": {"tool": "ledger", "arguments": {}}});

    let outcome = outcome_of(&[], task, vec![], Reply::text("Done.")).await;

    assert_eq!(outcome.data, Some(json!([{"total": 7}])));
    assert_eq!(outcome.doubts, [Doubt::new(DoubtKind::Incomplete, "June is not booked yet.")]);
}

#[tokio::test]
async fn an_agents_task_keeps_each_doubt_of_its_calls_once() {
    let files = [("a.csv", &b"n\n1\n"[..]), ("b.csv", b"\x7fELF")];
    let task = json!({"id": "a", "instruction": "Sum.", "tools": ["books", "data"]});
    let ledger = Reply::tool_call("ledger", json!({}));
    let sum = Reply::tool_call("query_table", json!({"sql": "SELECT sum(n) FROM '*.csv'"}));

    let calls = vec![ledger.clone(), sum, ledger];
    let outcome = outcome_of(&files, task, calls, Reply::text("It is 1.")).await;

    assert_eq!(kinds(&outcome), [DoubtKind::Incomplete, DoubtKind::Unread]);
    assert!(outcome.doubts[1].message.contains("b.csv"));
}

#[tokio::test]
async fn a_task_without_tools_keeps_the_doubts_of_its_attachments() {
    let task = json!({"id": "a", "instruction": "Sum up.", "attach": ["a.txt"]});
    for (bytes, expected) in [
        (&b"\xef\xbb\xbfThe rent is \xff90."[..], vec![DoubtKind::Garbled]),
        (b"The rent is 90.", vec![]),
    ] {
        let outcome =
            outcome_of(&[("a.txt", bytes)], task.clone(), vec![], Reply::text("90")).await;
        assert_eq!(kinds(&outcome), expected);
    }
}

//! The manual's Rust programs, run against a scripted model. `programs/` holds each as it is shown.

use std::{collections::BTreeSet, env, fmt::Debug, thread};

use serde_json::json;
use taskloom_testkit::{Reply, Request, Script};

use crate::{
    docs::pages,
    harness::{Process, Project, assert_has, role},
};

/// Set in the process that is to run a program.
const IS_PROGRAM: &str = "TASKLOOM_TEST_IS_PROGRAM";

macro_rules! programs {
    ($($name:ident),*) => {
        const PROGRAMS: &[&str] = &[$(include_str!(concat!("programs/", stringify!($name), ".rs"))),*];
        $(mod $name {
            include!(concat!("programs/", stringify!($name), ".rs"));

            pub fn run() -> Result<(), impl std::fmt::Debug> {
                main()
            }
        })*
    };
}

programs!(custom_tool, citations, specialist, testing, typed_answer, typed_table, watching);

/// Asserts that `program` prints `expected`. It takes its config and its folder from its process, so
/// the calling test is started again as that process.
fn assert_prints<E: Debug>(program: fn() -> Result<(), E>, script: Script, expected: &str) {
    if env::var_os(IS_PROGRAM).is_some() {
        return program().unwrap();
    }
    let (binary, test) = (env::current_exe().unwrap(), thread::current());
    let arguments = ["--exact", test.name().unwrap(), "--nocapture"];
    let output = tokio::runtime::Runtime::new().unwrap().block_on(async {
        let model = script.start().await;
        let project = Project::new(&model);
        project.write("quotes/acme.txt", "Acme asks 90.").write("lease.pdf", LEASE);
        let mut command = project.program(binary.to_str().unwrap(), &arguments);
        Process::spawn(command.env(IS_PROGRAM, "1")).finish().await
    });
    assert_has(output.exits(0).stdout, expected);
}

/// Any PDF will do.
const LEASE: &[u8] = include_bytes!("../../../examples/quotes/data/acme.pdf");

/// A planner that makes one task with `group`, and an agent that makes `call` and reports its result.
fn agent(group: &str, call: Reply, report: fn(&str) -> Reply) -> Script {
    let plan = json!({"tasks": [{"id": "a", "instruction": "Find out.", "tools": [group]}]});
    let act = move |request: &Request| match &request.tool_results()[..] {
        [] => call.clone(),
        [result, ..] => report(result),
    };
    Script::new().on(role("planner"), Reply::json(plan)).on_fn(role("executor"), act)
}

#[test]
fn every_program_that_the_manual_shows_is_one_of_these() {
    let mut shown = BTreeSet::new();
    for (_, text) in pages().filter(|(page, _)| !page.ends_with("ARCHITECTURE.md")) {
        let blocks = text.split("```rust").skip(1).filter_map(|rest| rest.split_once('\n'));
        shown.extend(blocks.map(|(_, rest)| rest.split("```").next().unwrap().to_owned()));
    }
    assert_eq!(shown, PROGRAMS.iter().map(|text| text.to_string()).collect());
    assert_has(include_str!("../../../examples/custom_tool.rs"), PROGRAMS[0]);
}

#[test]
fn a_closure_counts_the_words() {
    let call = Reply::tool_call("count_words", json!({"text": "the loom weaves while we sleep"}));
    let script = agent("words", call, |count| Reply::text(format!("{count} words")));
    assert_prints(custom_tool::run, script, "6 words\n");
}

#[test]
fn a_watched_run_streams_its_answer_and_then_reports() {
    let call = Reply::tool_call("read_file", json!({"path": "acme.txt"}));
    let script = agent("read", call, |quote| Reply::text(quote));
    assert_prints(watching::run, script, "Acme asks 90.\ncompleted, ");
}

#[test]
fn an_agent_gives_a_typed_answer_from_its_tool() {
    let call = Reply::tool_call("stock", json!({"code": "M8-40"}));
    let script = agent("stores", call, |stock| Reply::json(json!({"reorder": stock == "12"})));
    assert_prints(typed_answer::run, script, "Reorder: true\n");
}

#[test]
fn a_struct_gets_a_row_from_each_document() {
    let script = Script::new().table("Acme", json!({"price": 90}));
    assert_prints(typed_table::run, script, "quotes/acme.txt: Some(90)\n");
}

#[test]
fn a_quote_from_a_users_tool_has_its_file_and_page() {
    let call = Reply::tool_call("leave", json!({}));
    let script = agent("rules", call, |_| Reply::json(json!({"rule": "30 days of leave"})));
    assert_prints(
        citations::run,
        script,
        "30 days of leave: Some(\"handbook.pdf\"), page Some(12)",
    );
}

#[test]
fn a_specialist_reads_with_its_own_tools() {
    let call = Reply::tool_call("read_file", json!({"path": "lease.pdf"}));
    let script = agent("read", call, |text| Reply::text(text));
    assert_prints(specialist::run, script, "Acme Office");
}

#[test]
fn a_users_own_test_passes() {
    testing::run().unwrap();
}

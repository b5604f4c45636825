//! The tutorial, by the commands that it gives. The scripted model reads its replies off the
//! contract that it was sent.

use regex::Regex;
use serde_json::json;
use taskloom_testkit::{Reply, Request};

use crate::{
    examples::copy,
    harness::{Process, Project, assert_has, role, script},
};

const TUTORIAL: &str = include_str!("../../docs/tutorial.md");

pub fn read_contract(request: &Request) -> Reply {
    let prompt = request.prompt();
    let find = |pattern| Regex::new(pattern).unwrap().captures(&prompt);
    let parties = find(r"between (.+?) and\s(.+)").unwrap();
    let law = find(r"the laws of the State of\s([A-Za-z ]+)");
    Reply::json(json!({
        "parties": ([1, 2].map(|at| json!({"quote": &parties[at], "value": &parties[at]}))),
        "law": law.map(|law| json!({"quote": law[0].replace('\n', " "), "value": &law[1]})),
    }))
}

/// The commands of a `console` block as one script, and the lines that it shows them printing.
fn commands_and_output(block: &str) -> (String, Vec<&str>) {
    let (commands, output): (Vec<_>, _) = block.lines().partition(|line| line.starts_with("$ "));
    (Vec::from_iter(commands.iter().map(|line| &line[2..])).join("\n"), output)
}

#[tokio::test]
async fn each_step_prints_what_it_shows_and_the_rerun_reads_one_contract() {
    let model = script().on_fn(role("executor"), read_contract).start().await;
    let project = Project::new(&model);
    copy(&project, "examples/contracts".as_ref());

    let blocks = TUTORIAL.split("```console\n").skip(1).filter_map(|it| it.split("```").next());
    for (commands, shown) in blocks.map(commands_and_output) {
        let script = format!("taskloom() {{ \"$0\" \"$@\"; }}\n{commands}");
        let mut shell = project.program("sh", &["-ec", &script, env!("CARGO_BIN_EXE_taskloom")]);
        let printed = Process::spawn(&mut shell).finish().await.exits(0).stdout;
        shown.iter().for_each(|line| assert_has(&*printed, line));
    }

    assert_eq!(model.matching(role("executor")).len(), 5 + 1);
}

#[test]
fn the_python_page_shows_the_tested_script() {
    let script = include_str!("../../examples/python/contracts.py");
    assert_has(include_str!("../../docs/python.md"), script);
}

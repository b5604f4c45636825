//! What a person at a terminal sees and answers.

use rustix::process::Signal;
use serde_json::{Value, json};
use taskloom_testkit::{Gate, MockModel, Reply, Script};

use crate::{
    harness::{Project, assert_has, eventually, executor, role, script},
    pty::{ROWS, Terminal},
};

const ALLOW: &str = "[l]ater:";
const MENU: &str = "[q]uit:";
const STEERING: &str = "a\u{1b}]0;title\u{7}b\u{9b}2J\r\nc\n";

fn run_plan(project: &Project, tasks: Value, flags: &[&str]) -> Terminal {
    let plan = project.plan(tasks);
    Terminal::open(project, &[&["run", "--no-memory", "--plan", &plan], flags].concat())
}

fn write(path: &str) -> Reply {
    Reply::tool_call("write_file", json!({"path": path, "content": "new line\n"}))
}

fn writer() -> Value {
    json!({"id": "w", "instruction": "Write", "tools": ["write"]})
}

/// An executor that writes `a.txt`, then `b.txt`.
async fn writing_model() -> MockModel {
    let script = script().on(executor("Write").tool_results(0), write("a.txt"));
    script.on(executor("Write").tool_results(1), write("b.txt")).otherwise("done").start().await
}

#[tokio::test]
async fn the_live_view_fits_many_wide_tasks_and_leaves_only_finished_lines() {
    let gate = Gate::new();
    let model = script().otherwise(Reply::text("好").held_by(&gate)).start().await;
    let project = Project::new(&model);
    let tasks =
        (0..100).map(|n| json!({"id": format!("t{n}"), "instruction": "比较报价".repeat(30)}));
    let mut terminal = run_plan(&project, tasks.collect(), &["--max-tokens", "9000000"]);

    let screen = terminal.shows("0/100 tasks · 0/9.0M tokens").await;
    assert_has(&*screen, "… and 85 more");
    assert_eq!(screen.lines().filter(|line| line.ends_with('…')).count(), 15, "{screen}");
    assert!(screen.lines().count() < ROWS.into());

    gate.open();
    let screen = terminal.shows("total").await;
    assert_has(&*screen, "\nmerged\n");
    assert!(!screen.contains("/100 tasks"), "{screen}");
    terminal.exits(0).await;
}

#[tokio::test]
async fn the_answer_streams_and_is_left_on_the_screen_once() {
    let gate = Gate::new();
    let reply = Reply::text("First half, ").then_after(&gate, "second half.");
    let model = Script::new().otherwise(reply).start().await;
    let project = Project::new(&model);
    let mut terminal = run_plan(&project, json!([{"id": "a", "instruction": "Say"}]), &[]);
    terminal.shows("First half,").await;
    gate.open();
    let screen = terminal.shows("executor").await;
    assert_eq!(screen.matches("First half").count(), 1, "{screen}");
    assert_has(screen, "First half, second half.");
    terminal.exits(0).await;
}

#[tokio::test]
async fn a_rate_limit_shows_and_a_signal_leaves_the_terminal_as_it_was() {
    let busy = Reply::error(429, "slow down").header("retry-after", "50");
    let model = Script::new().otherwise(busy).start().await;
    let project = Project::new(&model);
    let mut terminal = run_plan(&project, json!([{"id": "a", "instruction": "Say"}]), &[]);
    terminal.shows("waiting ").await;
    terminal.process.signal(Signal::INT);
    terminal.shows("To go on: taskloom resume").await;
    terminal.exits(130).await;
}

#[tokio::test]
async fn control_sequences_reach_a_pipe_but_never_a_terminal_or_show() {
    let model = Script::new().otherwise(STEERING).start().await;
    let project = Project::new(&model);
    let plan = project.plan(json!([{"id": "a", "instruction": "Say"}]));
    let arguments = ["run", "--no-memory", "--plan", &plan];
    assert_eq!(project.taskloom(&arguments).await.exits(0).stdout, STEERING);
    for show in [&["show", "last"][..], &["show", "last", "a"]] {
        assert_has(project.taskloom(show).await.exits(0).stdout, r"a\u001b]0;title\u0007b\u009b2J");
    }

    // Under NO_COLOR, taskloom writes no sequence of its own either.
    let mut terminal = Terminal::run(project.command(&arguments).env("NO_COLOR", "1"));
    assert_has(terminal.shows("executor").await, r"a\u001b]0;title");
    assert!(!terminal.raw().contains(['\u{1b}', '\u{7}', '\u{9b}']), "{:?}", terminal.raw());
    terminal.exits(0).await;
}

#[tokio::test]
async fn each_call_is_shown_as_a_diff_and_a_refusal_tells_the_model_why() {
    let model = writing_model().await;
    let project = Project::new(&model);
    let mut terminal = run_plan(&project, json!([writer()]), &[]);
    assert_has(terminal.answer(ALLOW, "y").await, "+new line");
    terminal.shows("b.txt").await;
    terminal.answer(ALLOW, "n").await;
    terminal.answer("no reason):", "one file is enough").await;
    terminal.exits(3).await;
    assert_eq!((project.read("a.txt").is_some(), project.read("b.txt")), (true, None));
    assert_has(model.requests().pop().unwrap().last_message(), "one file is enough");
}

#[tokio::test]
async fn always_asks_no_more_and_later_pauses() {
    let model = writing_model().await;
    let project = Project::new(&model);
    let mut terminal = run_plan(&project, json!([writer()]), &[]);
    terminal.answer(ALLOW, "later").await;
    terminal.exits(4).await;
    assert_eq!(project.read("a.txt"), None);

    let mut terminal = Terminal::open(&project, &["resume", "last"]);
    terminal.answer(ALLOW, "A").await;
    terminal.exits(0).await;
    assert!(project.read("b.txt").is_some());
}

#[tokio::test]
async fn other_tasks_go_on_behind_a_question_without_writing_across_it() {
    let gate = Gate::new();
    let script = script()
        .on(executor("Write").tool_results(0), write("a.txt"))
        .on(executor("Slow"), Reply::text("late").held_by(&gate));
    let model = script.otherwise("done").start().await;
    let project = Project::new(&model);
    let slow = json!({"id": "slow", "instruction": "Slow"});
    let next = json!({"id": "next", "instruction": "Next", "depends_on": ["slow"]});
    let mut terminal = run_plan(&project, json!([writer(), slow, next]), &[]);
    let asked = terminal.shows(ALLOW).await;
    gate.open();
    model.wait_for(executor("Next")).await;
    assert_eq!(terminal.answer(ALLOW, "y").await, asked);
    terminal.shows("✓ slow").await;
    terminal.exits(0).await;
}

#[tokio::test]
async fn a_question_answered_elsewhere_is_withdrawn_with_what_was_typed_for_it() {
    let model = writing_model().await;
    let project = Project::new(&model);
    let mut terminal = run_plan(&project, json!([writer()]), &[]);
    terminal.shows(ALLOW).await;
    terminal.press("y");
    terminal.shows(": y").await;
    project.taskloom(&["approve", "last"]).await.exits(0);
    assert_has(terminal.shows("b.txt").await, "withdrawn");
    terminal.answer(ALLOW, "no, not that one").await;
    terminal.exits(3).await;
    assert_eq!((project.read("a.txt").is_some(), project.read("b.txt")), (true, None));
}

#[tokio::test]
async fn a_write_of_unknown_outcome_is_called_that_and_cannot_be_allowed_for_good() {
    let call = Reply::tool_call("pay", json!({}));
    let script = Script::new().on(executor("Pay").tool_results(0), call);
    let model = script.otherwise("done").start().await;
    let project = Project::new(&model);
    // The program lasts as long as the process that started it.
    project.configure(
        r#"[tools.pay]
        command = ["sh", "-c", "echo paid >> ledger; while kill -0 $PPID; do sleep 0.1; done"]
        description = "Pay the bill."
        parameters = { type = "object" }
        [groups.bank]
        description = "Payments"
        tools = ["pay"]"#,
    );
    let tasks = json!([{"id": "a", "instruction": "Pay", "tools": ["bank"]}]);
    let run = project.spawn_plan(tasks, &["--allow", "bank"]);
    eventually(async || project.read("ledger").filter(|text| !text.is_empty())).await;
    run.kill().await;

    let mut terminal = Terminal::open(&project, &["resume", "last"]);
    let asked = terminal.answer(ALLOW, "always").await;
    assert_has(asked.replace('\n', ""), "may already have happened");
    terminal.answer(ALLOW, "no it was paid").await;
    terminal.exits(0).await;
    assert_eq!(project.read("ledger").unwrap(), "paid\n");
}

fn plan_of(instruction: &str) -> Reply {
    Reply::json(json!({"tasks": [{"id": "a", "instruction": instruction}]}))
}

#[tokio::test]
async fn a_review_can_have_the_plan_changed_or_run_nothing() {
    let script = Script::new().on(role("planner").last_user("in French"), plan_of("Second"));
    let model = script.on(role("planner"), plan_of("First")).otherwise("done").start().await;
    let project = Project::new(&model);
    let arguments = ["run", "--no-memory", "--review", "Greet"];
    let mut terminal = Terminal::open(&project, &arguments);
    assert_has(terminal.answer(MENU, "q").await, "First");
    terminal.exits(1).await;
    assert!(model.matching(role("executor")).is_empty());

    let mut terminal = Terminal::open(&project, &arguments);
    terminal.answer(MENU, "c").await;
    terminal.answer("change?", "in French").await;
    assert_has(terminal.answer(MENU, "a").await, "Second");
    terminal.exits(0).await;
    assert_eq!(model.matching(executor("Second")).len(), 1);
}

#[tokio::test]
async fn an_edit_with_a_defect_is_named_and_can_be_mended() {
    let model = Script::new().on(role("planner"), plan_of("First")).otherwise("done").start().await;
    let project = Project::new(&model);
    let editor = r#"if grep -q nowhere "$1"; then sed 's/nowhere/math/; s/First/Edited/' "$1" > new
        cat new > "$1"; else echo 'tools = ["nowhere"]' >> "$1"; fi"#;
    project.write("editor.sh", editor);
    let mut command = project.command(&["run", "--no-memory", "--review", "Greet"]);
    let mut terminal = Terminal::run(command.env("EDITOR", "sh editor.sh"));
    terminal.answer(MENU, "e").await;
    assert_has(terminal.answer("this edit):", "y").await, "nowhere");
    assert_has(terminal.answer(MENU, "a").await, "Edited");
    terminal.exits(0).await;
    assert_eq!(model.matching(executor("Edited").offers("calculator")).len(), 1);
}

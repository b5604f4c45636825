//! The service's runs: the queue, approvals, and what a stop or a crash leaves of them.

use futures::future::join_all;
use rustix::process::Signal;
use serde_json::{Value, json};
use taskloom_testkit::{Gate, MockModel, Reply};

use crate::{
    harness::{Project, assert_has, eventually, executor, role, script},
    server::{Server, answer, one, plan},
};

/// Holds the tasks that say "slow" until the gate opens, and has those that say "write" do so.
async fn model(gate: &Gate) -> MockModel {
    let write = Reply::tool_call("write_file", json!({"path": "note.txt", "content": "new"}));
    let script = script().on(executor("slow"), Reply::text("late").held_by(gate));
    script.on(executor("write").tool_results(0), write).otherwise(Reply::text("done")).start().await
}

fn writer() -> Value {
    json!([{"id": "writer", "instruction": "write", "tools": ["write"]}])
}

/// Answers the run's first question the moment that it has one.
async fn decide(server: &Server, run: &str, verdict: Value) {
    let id = eventually(async || {
        server.report(run).await["approvals"][0]["id"].as_str().map(str::to_owned)
    });
    let path = format!("/v1/runs/{run}/approvals/{}", id.await);
    answer(server.post(&path, &verdict), 200).await;
}

#[tokio::test]
async fn a_full_queue_refuses_new_work_until_a_place_is_free() {
    let gate = Gate::new();
    let model = model(&gate).await;
    let project = Project::new(&model);
    let server = Server::start(&project, &["--max-runs", "1", "--queue", "1"]).await;
    let keyed = || server.post("/v1/runs", &plan(one("queued"))).header("Idempotency-Key", "k");
    let slow = server.submit(one("slow")).await;
    let queued = answer(keyed(), 202).await;
    assert_eq!(queued["status"], "running");

    let refused = server.post("/v1/runs", &plan(one("more"))).send().await.unwrap();
    assert_eq!(refused.status(), 429);
    assert!(refused.headers().contains_key("retry-after"));
    assert_eq!(answer(keyed(), 202).await, queued);

    let queued = queued["run_id"].as_str().unwrap();
    assert_eq!(server.steer(queued, "cancel", 200).await["status"], "cancelled");
    let next = server.submit(one("next")).await;
    gate.open();
    server.until(&slow, "completed").await;
    server.until(&next, "completed").await;
    assert!(model.matching(executor("queued")).is_empty());
    assert_eq!(model.peak_in_flight(), 1);
}

#[tokio::test]
async fn a_small_run_does_not_wait_for_a_large_one_at_the_shared_limiter() {
    let gate = Gate::new();
    let paced = Reply::text("done").held_by(&gate).delayed(std::time::Duration::from_millis(50));
    let model = script().on(role("executor"), paced).start().await;
    let project = Project::new(&model);
    let server = Server::start(project.configure("max_concurrency = 1"), &[]).await;
    let large = (0..200).map(|n| json!({"id": format!("t{n}"), "instruction": "large"}));
    server.submit(large.collect()).await;
    model.wait_for(executor("large")).await;

    let small = server.submit(one("small")).await;
    eventually(async || {
        (server.report(&small).await["tasks"][0]["status"] == "running").then_some(())
    })
    .await;
    gate.open();
    server.until(&small, "completed").await;
    let turn = model.requests().iter().position(|request| executor("small").matches(request));
    assert!(turn.unwrap() <= 16, "it came after {turn:?} requests of a run with 8 at a time");
    assert_eq!(model.peak_in_flight(), 1);
}

#[tokio::test]
async fn after_a_kill_the_services_own_runs_go_on_and_the_commands_do_not() {
    let gate = Gate::new();
    let model = model(&gate).await;
    let project = Project::new(&model);
    let command = project.spawn_plan(one("slow command"), &[]);
    model.wait_for(executor("slow command")).await;
    command.kill().await;

    let server = Server::start(&project, &["--max-runs", "1"]).await;
    let tasks = json!([
        {"id": "a", "instruction": "first"},
        {"id": "b", "instruction": "slow second", "depends_on": ["a"]},
    ]);
    let (begun, queued) = (server.submit(tasks).await, server.submit(one("queued")).await);
    model.wait_for(executor("slow second")).await;
    eventually(async || {
        (server.report(&begun).await["tasks"][0]["status"] == "completed").then_some(())
    })
    .await;
    server.process.kill().await;
    assert!(model.matching(executor("queued")).is_empty());

    gate.open();
    let server = Server::start(&project, &[]).await;
    assert_eq!(server.until(&begun, "completed").await["answer"], "merged");
    server.until(&queued, "completed").await;
    assert_eq!(model.matching(executor("first")).len(), 1);
    assert_eq!(server.get("/v1/runs").await[2]["status"], "interrupted");
}

#[tokio::test]
async fn sigterm_interrupts_the_runs_ends_the_streams_and_exits_cleanly() {
    let gate = Gate::new();
    let model = model(&gate).await;
    let project = Project::new(&model);
    let server = Server::start(&project, &[]).await;
    let run = server.submit(one("slow")).await;
    let mut stream = server.follow(&run, None).await;
    assert_has(str::from_utf8(&stream.chunk().await.unwrap().unwrap()).unwrap(), "run_started");
    model.wait_for(executor("slow")).await;

    server.process.signal(Signal::TERM);
    stream.text().await.expect("the stream ends, and is not cut");
    server.process.finish().await.exits(0);
    let report = project.taskloom(&["show", &run, "--json"]).await.json();
    assert_eq!(report["status"], "interrupted");
    assert!(report["finished_ms"].is_number(), "the stop is in the journal");

    gate.open();
    Server::start(&project, &[]).await.until(&run, "completed").await;
}

#[tokio::test]
async fn an_answer_makes_a_run_go_on_whether_it_has_paused_or_is_about_to() {
    let model = model(&Gate::new()).await;
    let project = Project::new(&model);
    let server = Server::start(&project, &[]).await;

    let denied = server.submit(writer()).await;
    server.until(&denied, "paused").await;
    decide(&server, &denied, json!({"decision": "deny", "reason": "not today"})).await;
    server.until(&denied, "partial").await;
    assert_eq!(model.matching(role("executor").contains("not today")).len(), 1);
    assert_eq!(project.read("note.txt"), None);

    join_all((0..8).map(async |_| {
        let run = server.submit(writer()).await;
        decide(&server, &run, json!({"decision": "approve"})).await;
        server.until(&run, "completed").await
    }))
    .await;
    assert_eq!(project.read("note.txt").unwrap(), "new");
}

#[tokio::test]
async fn an_answer_from_the_command_reaches_the_service_even_across_a_restart() {
    let model = model(&Gate::new()).await;
    let project = Project::new(&model);
    let server = Server::start(&project, &[]).await;
    let runs = join_all([(); 3].map(|()| server.submit(writer()))).await;
    join_all(runs.iter().map(|run| server.until(run, "paused"))).await;

    project.taskloom(&["approve", &runs[0]]).await.exits(0);
    server.until(&runs[0], "completed").await;
    server.process.kill().await;
    project.taskloom(&["deny", &runs[1]]).await.exits(0);

    let server = Server::start(&project, &[]).await;
    server.until(&runs[1], "partial").await;
    assert_eq!(server.report(&runs[2]).await["status"], "paused");
}

//! A run's limits hold across workers, and a worker's limits hold for every run.

use std::time::Duration;

use serde_json::{Value, json};
use taskloom_testkit::{Gate, Reply};

use super::{ALLOW, cluster::Cluster, one_write, open_gate, writer};
use crate::harness::{assert_has, executor, role, script, task};

fn independent(count: usize) -> Value {
    (0..count).map(|n| json!({"id": format!("t{n}"), "instruction": format!("part {n}")})).collect()
}

#[tokio::test]
#[ignore = "needs .ci/with-services.sh"]
async fn the_budget_and_the_concurrency_hold_across_workers() {
    let long = Reply::text("word ".repeat(700)).delayed(Duration::from_millis(200));
    let model = script().otherwise(long).start().await;
    let cluster = Cluster::new(&model).await;
    let _workers = [(); 2].map(|()| cluster.worker(&[]));

    let flags = ["--max-tokens", "16000", "--concurrency", "3"];
    let report = cluster.run_plan(independent(20), &flags).await.exits(3).json();

    assert_has(report["error"].clone(), "the budget of 16000 tokens is used up");
    assert!((11_000..=16_000).contains(&model.ledger().total_tokens()), "{:?}", model.ledger());
    assert!(model.peak_in_flight() <= 3);
    cluster.taskloom(&["resume", "last", "--max-tokens", "900000"]).await.exits(0);
    assert_eq!((model.matching(role("executor")).len(), model.peak_in_flight() <= 3), (20, true));
}

#[tokio::test]
#[ignore = "needs .ci/with-services.sh"]
async fn a_task_that_outgrows_its_share_of_the_budget_gets_more() {
    let model = script().otherwise(Reply::text("done")).start().await;
    let cluster = Cluster::new(&model).await;
    let _worker = cluster.worker(&[]);
    let mut tasks = independent(4);
    tasks[0]["instruction"] = json!("word ".repeat(4000));

    cluster.run_plan(tasks, &["--max-tokens", "20000"]).await.exits(0);

    assert_eq!(model.matching(role("executor")).len(), 4);
}

#[tokio::test]
#[ignore = "needs .ci/with-services.sh"]
async fn the_time_limit_ends_a_run_as_partial() {
    let model = script().otherwise(Reply::text("never").held_by(&Gate::new())).start().await;
    let cluster = Cluster::new(&model).await;
    let _worker = cluster.worker(&[]);

    let report = cluster.run_plan(independent(2), &["--timeout", "3s"]).await.exits(3).json();

    assert_has(report["error"].clone(), "time limit");
}

#[tokio::test]
#[ignore = "needs .ci/with-services.sh"]
async fn a_run_cannot_waive_an_approval_that_the_worker_wants() {
    let model = writer(&open_gate()).start().await;
    let cluster = Cluster::new(&model).await;
    let _worker = cluster.worker(&[]);

    let report = cluster.run_plan(one_write(), ALLOW).await.exits(4).json();

    assert_eq!(
        (&task(&report, "a")["status"], cluster.read("appended")),
        (&json!("waiting"), None)
    );
    cluster.taskloom(&["approve", "last"]).await.exits(0);
    cluster.taskloom(&["resume", "last"]).await.exits(0);
    assert_eq!(cluster.read("appended").unwrap(), "once\n");
}

#[tokio::test]
#[ignore = "needs .ci/with-services.sh"]
async fn a_worker_refuses_a_tool_group_or_a_folder_that_is_not_its_own() {
    let model = writer(&open_gate()).start().await;
    let cluster = Cluster::new(&model).await;
    cluster.write("inner/file.txt", "");
    let _worker = cluster.worker(&["--tools", "read", "--workdir", "inner"]);

    let outside = cluster.run_plan(independent(1), &[]).await.exits(1).json();
    let wider = cluster.run_plan(one_write(), &["--workdir", "inner"]).await.exits(1).json();

    assert_has(outside["error"].clone(), "within its --workdir");
    assert_has(wider["error"].clone(), "`ledger` is not on offer");
    assert!(model.requests().is_empty());
}

#[tokio::test]
#[ignore = "needs .ci/with-services.sh"]
async fn a_rejected_key_fails_the_run_and_temporal_does_not_retry_it() {
    let model = script()
        .once(executor("part"), Reply::error(401, "confidential refusal"))
        .otherwise(Reply::text("done"))
        .start()
        .await;
    let cluster = Cluster::new(&model).await;
    let _worker = cluster.worker(&[]);

    let report = cluster.run_plan(independent(1), &[]).await.exits(1).json();

    assert_has(report["error"].clone(), "confidential refusal");
    assert!(!cluster.history(&report).await.contains("confidential"));
    assert_eq!((&task(&report, "t0")["status"], model.requests().len()), (&json!("pending"), 1));
    cluster.taskloom(&["resume", "last"]).await.exits(0);
}

#[tokio::test]
#[ignore = "needs .ci/with-services.sh"]
async fn a_run_whose_snapshot_is_larger_than_one_message_starts() {
    let model = script().otherwise(Reply::text("never").held_by(&Gate::new())).start().await;
    let cluster = Cluster::new(&model).await;
    let _worker = cluster.worker(&[]);
    let id = |n: usize| format!("t{n:060}");
    let task = |n: usize| {
        let earlier = Vec::from_iter((n.saturating_sub(10)..n).map(id));
        json!({"id": id(n), "instruction": "go", "depends_on": earlier})
    };

    let _run = cluster.spawn_plan((0..9000).map(task).collect(), &[]);

    model.wait_for(role("executor")).await;
}

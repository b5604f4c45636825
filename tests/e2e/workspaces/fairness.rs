//! One customer's large work does not starve another's small run.

use serde_json::{Value, json};
use taskloom_testkit::{Gate, Reply};

use super::{customer, serve};
use crate::{
    harness::{Project, eventually, executor, script},
    server::{answer, one, plan},
};

#[tokio::test]
async fn a_customer_with_every_slot_and_a_full_queue_holds_up_nobody_else() {
    let model = script()
        .on(executor("large"), Reply::text("never").held_by(&Gate::new()))
        .on(executor("small"), Reply::text("done"))
        .start()
        .await;
    let project = Project::new(&model);
    let server = serve(&project, &["--no-memory", "--max-runs", "1", "--queue", "2"]).await;
    let (large, small) = (customer(&server, "large").await, customer(&server, "small").await);
    for _ in 0..3 {
        large.submit(one("large")).await;
    }
    answer(large.post("/v1/runs", &plan(one("large"))), 429).await;
    eventually(async || (model.requests().len() == 2).then_some(())).await;

    small.until(&small.submit(one("small")).await, "completed").await;
    assert_eq!(model.requests().len(), 3);
}

#[tokio::test]
async fn customers_take_turns_at_the_model_within_its_one_limit() {
    let release = Gate::new();
    let model = script().otherwise(Reply::text("done").held_by(&release)).start().await;
    let project = Project::new(&model);
    project.configure("max_concurrency = 1");
    let server = serve(&project, &["--no-memory", "--concurrency", "30"]).await;
    let (large, small) = (customer(&server, "large").await, customer(&server, "small").await);
    // A prompt is charged just before it joins the queue.
    let charged = async |name: &str| {
        server.get(&format!("/v1/workspaces/{name}")).await["tokens"].as_u64().unwrap()
    };

    let tasks: Value =
        (0..30).map(|it| json!({"id": format!("t{it}"), "instruction": "large"})).collect();
    let large_run = large.submit(tasks).await;
    let small_run = {
        let is_running = |task: &Value| task["status"] == "running";
        let all_run = |report: Value| report["tasks"].as_array().unwrap().iter().all(is_running);
        eventually(async || {
            (all_run(large.report(&large_run).await) && charged("large").await > 0).then_some(())
        })
        .await;
        small.submit(one("small")).await
    };
    eventually(async || (charged("small").await > 0 && !model.requests().is_empty()).then_some(()))
        .await;
    assert_eq!(model.requests().len(), 1);
    release.open();

    small.until(&small_run, "completed").await;
    let place = model.requests().iter().position(|it| it.contains("Your task: small")).unwrap();
    assert!(place <= 2, "{place}");
}

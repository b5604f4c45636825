//! A workspace's spending limit.

use reqwest::Method;
use serde_json::{Value, json};
use taskloom_testkit::{Gate, MockModel, Reply};

use super::{customer, customer_with_limit, serve};
use crate::{
    harness::{Project, assert_has, executor, script},
    server::{Server, answer, one, plan},
};

/// Each reply costs 1,000 tokens.
pub async fn model() -> MockModel {
    taskloom_testkit::Script::new().otherwise(Reply::text("done").usage(900, 100)).start().await
}

async fn set_limit(server: &Server, limit: Value) {
    answer(server.request(Method::PUT, "/v1/workspaces/small/limit").json(&limit), 200).await;
}

/// A chain of three tasks and its answer cost 4,000 tokens.
pub async fn stop_at_the_limit_and_go_on(server: &Server, model: &MockModel) {
    let small = customer_with_limit(server, "small", json!({"max_tokens": 2000})).await;
    let chain = json!([
        {"id": "a", "instruction": "think"},
        {"id": "b", "instruction": "think", "depends_on": ["a"]},
        {"id": "c", "instruction": "think", "depends_on": ["b"]},
    ]);
    let run = small.submit(chain).await;

    assert_has(small.until(&run, "failed").await["error"].clone(), "limit of 2000 tokens");
    assert_eq!(model.requests().len(), 2);
    answer(small.post("/v1/runs", &plan(one("think"))), 402).await;
    small.steer(&run, "resume", 402).await;

    set_limit(server, json!({"max_tokens": 9000})).await;
    small.steer(&run, "resume", 200).await;
    small.until(&run, "completed").await;
    answer(small.delete(&format!("/v1/runs/{run}")), 200).await;
    let spent = server.get("/v1/workspaces/small").await["tokens"].clone();
    assert_eq!(spent, model.requests().len() * 1000);

    set_limit(server, json!({"max_tokens": 0})).await;
    let other = customer(server, "other").await;
    other.until(&other.submit(one("think")).await, "completed").await;
}

#[tokio::test]
async fn a_run_stops_at_the_limit_and_goes_on_once_that_is_raised() {
    let model = model().await;
    let project = Project::new(&model);
    stop_at_the_limit_and_go_on(&serve(&project, &["--no-memory"]).await, &model).await;
}

#[tokio::test]
async fn a_limit_on_cost_counts_by_the_price_and_needs_one() {
    let model = model().await;
    let project = Project::new(&model);
    let server = serve(&project, &["--no-memory"]).await;
    let unpriced =
        server.post("/v1/workspaces", &json!({"name": "small", "limit": {"max_cost": 1}}));
    assert_has(answer(unpriced, 422).await["error"].clone(), "needs a `price`");
    project.configure("price = { input = 1.0, output = 2.0 }");
    let small = customer_with_limit(&server, "small", json!({"max_cost": 0.001})).await;

    project.configure("");
    let run = small.submit(one("think")).await;
    assert_has(small.until(&run, "failed").await["error"].clone(), "needs a price");
    assert!(model.requests().is_empty());

    project.configure("price = { input = 1.0, output = 2.0 }");
    small.until(&small.submit(one("think")).await, "completed").await;
    assert_eq!(server.get("/v1/workspaces/small").await["cost_usd"], 0.0011);
    answer(small.post("/v1/runs", &plan(one("think"))), 402).await;
}

#[tokio::test]
async fn a_cancelled_request_still_costs_its_prompt() {
    let asked = Gate::new();
    let reply = Reply::text("late").opening(&asked).held_by(&Gate::new());
    let model = script().on(executor("think"), reply).start().await;
    let project = Project::new(&model);
    let server = serve(&project, &["--no-memory"]).await;
    let small = customer(&server, "small").await;

    let run = small.submit(one(&"think ".repeat(2000))).await;
    asked.opened().await;
    small.steer(&run, "cancel", 200).await;

    assert!(server.get("/v1/workspaces/small").await["tokens"].as_u64().unwrap() > 2000);
}

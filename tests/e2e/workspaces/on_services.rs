//! The same promises with PostgreSQL as the store, and on Temporal's workers.

use futures::future::join_all;
use serde_json::json;
use taskloom_testkit::{Gate, MockModel, Reply, Script};

use super::{call, customer, delete, isolation, serve, spending};
use crate::{
    harness::{Project, eventually, task},
    server::{answer, one},
    webhooks::Receiver,
    workers::cluster::{Cluster, fact},
};

/// A project with `[store]` and no `[temporal]`, and the name of its schema and its connections.
async fn on_postgres(model: &MockModel) -> (Cluster, String) {
    let (cluster, name) = (Cluster::new(model).await, format!("t{:x}", fastrand::u64(..)));
    let url = format!("{}&schema={name}&application_name={name}", fact("postgres/url"));
    cluster.configure(&format!("[store]\nurl = \"{url}\""));
    (cluster, name)
}

async fn count(project: &Project, rows: &str) -> usize {
    let query = format!("SELECT count(*) FROM {rows}");
    let output = project.program("psql", &[&fact("postgres/url"), "-Atc", &query]).output().await;
    String::from_utf8(output.unwrap().stdout).unwrap().trim().parse().unwrap()
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn postgres_keeps_customers_apart() {
    let model = isolation::model().await;
    let (project, _) = on_postgres(&model).await;
    isolation::walk_the_document(&serve(&project, &[]).await).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn postgres_serves_many_workspaces_on_nine_connections_and_drops_a_deleted_one() {
    let release = Gate::new();
    let echo = {
        let release = release.clone();
        Script::from_fn(move |request| Reply::text(request.prompt()).held_by(&release))
    };
    let model = echo.start().await;
    let (project, name) = on_postgres(&model).await;
    let server = serve(&project, &["--no-memory"]).await;
    let start = async |number| {
        let api = customer(&server, &format!("c{number}")).await;
        (api.submit(one(&format!("<{number}>"))).await, api.token)
    };
    let runs = join_all((0..12).map(start)).await;
    eventually(async || (model.requests().len() == 12).then_some(())).await;
    let connections = format!("pg_stat_activity WHERE application_name = '{name}'");
    assert!((1..=9).contains(&count(&project, &connections).await));

    server.process.kill().await;
    eventually(async || (count(&project, &connections).await == 0).then_some(())).await;
    release.open();
    let server = serve(&project, &["--no-memory"]).await;
    for (number, (run, token)) in runs.iter().enumerate() {
        let api = server.as_holder_of(token);
        let report = api.until(run, "completed").await;
        assert!(report["answer"].as_str().unwrap().contains(&format!("<{number}>")));
        assert_eq!(api.get("/v1/runs").await.as_array().unwrap().len(), 1);
    }

    delete(&server, "c0").await;
    assert_eq!(count(&project, &format!("pg_namespace WHERE nspname LIKE '{name}%'")).await, 11);
}

#[tokio::test]
#[ignore = "needs Temporal and PostgreSQL"]
async fn workers_keep_customers_apart() {
    let model = isolation::model().await;
    let cluster = Cluster::new(&model).await;
    let server = serve(&cluster, &[]).await;
    let _worker = cluster.worker(&["--workdir", "../all"]);
    isolation::walk_the_document(&server).await;

    let (one, two) = (customer(&server, "one").await, customer(&server, "two").await);
    let read = crate::server::plan(json!([call("read", "read_file", json!({"path": "a.txt"}))]));
    for (api, content) in [(&one, "the first's"), (&two, "the second's")] {
        answer(api.put("a.txt", content), 200).await;
        answer(api.post("/v1/runs", &read).header("Idempotency-Key", "same"), 202).await;
        let report = api.until("last", "completed").await;
        assert!(task(&report, "read")["output"].as_str().unwrap().contains(content));
        assert!(cluster.history(&report).await.contains("fairnessKey"));
    }
    delete(&server, "first").await;
    assert!(!cluster.outside("all/first").exists());
}

#[tokio::test]
#[ignore = "needs Temporal and PostgreSQL"]
async fn workers_keep_to_a_workspaces_spending_limit() {
    let model = spending::model().await;
    let cluster = Cluster::new(&model).await;
    let server = serve(&cluster, &["--no-memory"]).await;
    let _worker = cluster.worker(&["--workdir", "../all"]);
    spending::stop_at_the_limit_and_go_on(&server, &model).await;
}

#[tokio::test]
#[ignore = "needs Temporal and PostgreSQL"]
async fn the_webhook_hears_of_a_run_that_workers_ended_while_the_service_was_dead() {
    let model = spending::model().await;
    let (cluster, receiver) = (Cluster::new(&model).await, Receiver::answering(200).await);
    let server = receiver.serve(&cluster, &["--workspaces", "../all"]).await;
    let run = customer(&server, "acme").await.submit(one("think")).await;
    server.process.kill().await;
    let _worker = cluster.worker(&["--workdir", "../all"]);
    eventually(async || model.requests().pop()).await;

    let _server = receiver.serve(&cluster, &["--workspaces", "../all"]).await;

    let (_, message) = receiver.messages(1).await.remove(0);
    assert_eq!(message["data"], json!({"workspace": "acme", "run_id": run, "status": "completed"}));
}

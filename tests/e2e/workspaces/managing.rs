//! Tokens, deletion and restarts.

use std::fs;

use reqwest::Method;
use serde_json::json;
use taskloom_testkit::{Gate, Reply};

use super::{customer, delete, is_on_disk, serve};
use crate::{
    harness::{Project, assert_has, executor, script},
    server::{answer, one},
};

#[tokio::test]
async fn a_token_is_not_stored_can_be_replaced_and_outlasts_a_kill_with_its_runs() {
    let (asked, release) = (Gate::new(), Gate::new());
    let reply = Reply::text("done").opening(&asked).held_by(&release);
    let model = script().on(executor("think"), reply).start().await;
    let project = Project::new(&model);
    let server = serve(&project, &["--no-memory"]).await;
    let old = customer(&server, "acme").await;
    let run = old.submit(one("think")).await;
    asked.opened().await;

    let replaced = answer(server.request(Method::POST, "/v1/workspaces/acme/token"), 200).await;
    let token = replaced["token"].as_str().unwrap();
    answer(old.request(Method::GET, "/v1/runs"), 401).await;
    answer(server.request(Method::GET, "/v1/runs"), 403).await;
    assert!(!is_on_disk(&project, token).await && !is_on_disk(&project, &old.token).await);
    let rival =
        project.taskloom(&["serve", "--listen", "127.0.0.1:0", "--workspaces", "../all"]).await;
    assert_has(rival.exits(2).stderr, "another service");

    server.process.kill().await;
    release.open();
    let server = serve(&project, &["--no-memory"]).await;
    answer(server.as_holder_of(&old.token).request(Method::GET, "/v1/runs"), 401).await;
    assert_eq!(server.as_holder_of(token).until(&run, "completed").await["answer"], "done");
}

#[tokio::test]
async fn a_name_must_be_plain_and_free() {
    let project = Project::at("http://127.0.0.1:1/v1");
    fs::create_dir_all(project.outside("all/notes")).unwrap();
    let server = serve(&project, &[]).await;
    customer(&server, "acme").await;
    let create = |name: &str| server.post("/v1/workspaces", &json!({"name": name}));

    for name in ["", "..", "../work", "a/b", "Acme", ".lock", &"a".repeat(64)] {
        answer(create(name), 422).await;
    }
    answer(create("acme"), 409).await;
    answer(create("notes"), 409).await;
    answer(server.delete("/v1/workspaces/notes"), 404).await;
    assert_eq!(server.get("/v1/workspaces").await, json!([{"name": "acme"}]));
}

#[tokio::test]
async fn deleting_a_workspace_stops_its_runs_and_leaves_nothing_for_the_next_of_its_name() {
    let asked = Gate::new();
    let reply = Reply::text("late").opening(&asked).held_by(&Gate::new());
    let model = script().on(executor("think"), reply).start().await;
    let project = Project::new(&model);
    let server = serve(&project, &[]).await;
    let (acme, other) = (customer(&server, "acme").await, customer(&server, "other").await);
    answer(acme.put("a.txt", "Zanzibar"), 200).await;
    answer(other.put("b.txt", "kept"), 200).await;
    let run = acme.submit(one("think of Zanzibar")).await;
    let events = acme.follow(&run, None).await;
    asked.opened().await;

    delete(&server, "acme").await;

    events.text().await.unwrap();
    assert!(!project.outside("all/acme").exists() && !is_on_disk(&project, "Zanzibar").await);
    assert_eq!(other.get("/v1/files").await[0]["path"], "b.txt");
    let next = customer(&server, "acme").await;
    answer(acme.request(Method::GET, "/v1/runs"), 401).await;
    assert_eq!([next.get("/v1/runs").await, next.get("/v1/files").await], [json!([]), json!([])]);
}

#[tokio::test]
async fn a_deletion_that_a_kill_cut_short_is_finished_at_the_next_start() {
    let project = Project::at("http://127.0.0.1:1/v1");
    let server = serve(&project, &[]).await;
    answer(customer(&server, "acme").await.put("a.txt", "Zanzibar"), 200).await;
    server.process.kill().await;
    let record = project.outside("all/acme/workspace.json");
    fs::write(record, json!({"name": "acme", "serial": 1, "token_hash": null}).to_string())
        .unwrap();

    let server = serve(&project, &[]).await;

    assert_eq!(server.get("/v1/workspaces").await, json!([]));
    assert!(!is_on_disk(&project, "Zanzibar").await);
}

#[tokio::test]
async fn uploads_need_no_tool_and_keep_to_the_folders_limit() {
    let project = Project::at("http://127.0.0.1:1/v1");
    let server = serve(&project, &["--tools", "read", "--workspace-mb", "1"]).await;
    let acme = customer(&server, "acme").await;

    answer(acme.put("node_modules/a", vec![0; 600_000]), 200).await;
    answer(acme.put("node_modules/a", vec![1; 600_000]), 200).await;
    assert_has(answer(acme.put("b", vec![0; 600_000]), 413).await["error"].clone(), "folder");
}

#[tokio::test]
async fn a_replaced_tokens_stream_ends() {
    let model = script().otherwise(Reply::text("never").held_by(&Gate::new())).start().await;
    let project = Project::new(&model);
    let server = serve(&project, &["--no-memory"]).await;
    let old = customer(&server, "acme").await;
    let stream = old.follow(&old.submit(one("think")).await, None).await;

    answer(server.request(Method::POST, "/v1/workspaces/acme/token"), 200).await;

    assert!(!stream.text().await.unwrap().contains("run_finished"));
}

#[tokio::test]
async fn uploads_side_by_side_keep_to_the_limit_and_all_are_listed() {
    let project = Project::at("http://127.0.0.1:1/v1");
    let server = serve(&project, &["--workspace-mb", "3"]).await;
    let acme = customer(&server, "acme").await;

    let upload = |n| acme.put(&format!("node_modules/{n}.txt"), vec![b'a'; 900_000]).send();
    let replies = futures::future::try_join_all((0..8).map(upload)).await.unwrap();

    assert_eq!(replies.iter().filter(|reply| reply.status() == 200).count(), 3);
    assert_eq!(acme.get("/v1/files").await.as_array().unwrap().len(), 3);
}

#[tokio::test]
async fn a_decision_outlasts_its_run_until_it_is_deleted() {
    let model = script().table("Narnia", json!({"law": "Narnia"})).start().await;
    let project = Project::new(&model);
    let server = serve(&project, &["--no-memory"]).await;
    let acme = customer(&server, "acme").await;
    answer(acme.put("a.txt", "The law of Narnia"), 200).await;
    let run = acme.submit(json!([{"id": "t", "table": {"columns": [{"name": "law"}]}}])).await;
    acme.until(&run, "completed").await;
    let verdict = json!({"item": "a.txt", "column": "law", "action": "confirm"});
    answer(acme.post(&format!("/v1/runs/{run}/tasks/t/decisions"), &verdict), 200).await;

    acme.delete("/v1/files/a.txt").send().await.unwrap();
    answer(acme.delete(&format!("/v1/runs/{run}")), 200).await;

    assert_eq!(answer(acme.delete("/v1/decisions"), 200).await["deleted"], 1);
    assert!(!is_on_disk(&project, "Narnia").await);
}

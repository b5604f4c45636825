//! The service's routes for files, deleting a run, and a goal's typed answer.

use std::{fs, io, os::unix::fs::symlink};

use futures::stream;
use reqwest::{Body, Method};
use serde_json::{Value, json};
use taskloom_testkit::{Gate, Reply};

use crate::{
    harness::{Project, assert_has, executor, role, script},
    server::{Server, answer, one},
};

#[tokio::test]
async fn a_file_is_uploaded_listed_downloaded_replaced_and_deleted() {
    let project = Project::at("http://127.0.0.1:1/v1");
    let server = Server::start(&project, &[]).await;
    // Larger than any JSON body may be, and no text.
    let large = Vec::from_iter((0..5_000_000u32).map(|it| (it % 251) as u8));

    answer(server.put("in/März 1.bin", large.clone()), 200).await;
    answer(server.put("in%2Fnote.html", "old"), 200).await;
    answer(server.put("in/note.html", "<b>"), 200).await;

    assert_eq!(
        server.get("/v1/files").await,
        json!([{"path": "in/März 1.bin", "bytes": 5_000_000}, {"path": "in/note.html", "bytes": 3}])
    );
    let fetch = |path: &str| server.request(Method::GET, &format!("/v1/files/{path}"));
    assert!(fetch("in/März 1.bin").send().await.unwrap().bytes().await.unwrap() == large);
    let page = fetch("in/note.html").send().await.unwrap();
    assert_eq!(page.headers()["content-type"], "application/octet-stream");
    assert_eq!(page.text().await.unwrap(), "<b>");

    symlink("note.html", project.workdir().join("in/link")).unwrap();
    assert_eq!(server.delete("/v1/files/in/link").send().await.unwrap().status(), 204);
    assert_eq!(project.read("in/note.html").unwrap(), "<b>");
    assert_eq!(server.delete("/v1/files/in/note.html").send().await.unwrap().status(), 204);
    for gone in [fetch("in/note.html"), fetch("in"), server.delete("/v1/files/in")] {
        answer(gone, 404).await;
    }
    answer(server.put("in", "a folder is there"), 422).await;
}

#[tokio::test]
async fn an_upload_that_is_too_large_or_breaks_off_leaves_the_old_file() {
    let project = Project::at("http://127.0.0.1:1/v1");
    project.configure("[files]\nmax_file_mb = 1").write("a.txt", "old");
    let server = Server::start(&project, &[]).await;
    let streamed = |chunks: Vec<io::Result<Vec<u8>>>| Body::wrap_stream(stream::iter(chunks));

    let large = streamed(vec![Ok(vec![0; 1_000_000]), Ok(vec![0])]);
    assert_has(answer(server.put("a.txt", large), 413).await["error"].clone(), "1 MB");
    let broken = streamed(vec![Ok(vec![0; 1000]), Err(io::Error::other("unplugged"))]);
    server.put("a.txt", broken).send().await.unwrap_err();

    assert_eq!(project.read("a.txt").unwrap(), "old");
    assert_eq!(fs::read_dir(project.workdir()).unwrap().count(), 1);
}

#[tokio::test]
async fn a_client_reaches_no_file_that_a_tool_could_not() {
    let project = Project::at("http://127.0.0.1:1/v1");
    project.write(".env", "KEY=1").write("own.toml", "[shell]\nenv = { KEY = \"sk-0123456789\" }");
    fs::write(project.outside("outside.txt"), "private").unwrap();
    symlink(project.outside("outside.txt"), project.workdir().join("link")).unwrap();
    let server = Server::start(&project, &["--config", "own.toml"]).await;

    let absolute = project.outside("outside.txt").display().to_string();
    for path in ["..%2Foutside.txt", &absolute, "link", ".env", "own.toml", ".git/config"] {
        for method in [Method::GET, Method::PUT, Method::DELETE] {
            answer(server.request(method, &format!("/v1/files/{path}")), 422).await;
        }
    }
    assert_eq!(fs::read_to_string(absolute).unwrap(), "private");

    let reader = Server::start(&project, &["--tools", "read"]).await;
    reader.get("/v1/files").await;
    answer(reader.put("new.txt", ""), 409).await;
    answer(reader.delete("/v1/files/own.toml"), 409).await;
    let blind = Server::start(&project, &["--tools", "math"]).await;
    answer(blind.request(Method::GET, "/v1/files"), 409).await;
}

#[tokio::test]
async fn a_run_is_deleted_once_it_has_stopped() {
    let release = Gate::new();
    let reply = Reply::text("the-private-reply").held_by(&release);
    let model = script().on(executor("think"), reply).start().await;
    let project = Project::new(&model);
    let server = Server::start(&project, &[]).await;
    let run = server.submit(one("think")).await;
    let path = format!("/v1/runs/{run}");

    assert_has(answer(server.delete(&path), 409).await["error"].clone(), "cancel it first");
    release.open();
    server.until(&run, "completed").await;
    assert_eq!(answer(server.delete(&path), 200).await, json!({"run_id": run, "holders": []}));

    answer(server.request(Method::GET, &path), 404).await;
    let search = project.program("grep", &["-rq", "the-private-reply", "../home"]).status().await;
    assert_eq!(search.unwrap().code(), Some(1));
}

#[tokio::test]
async fn a_goal_is_answered_in_the_form_of_its_schema() {
    let model = script()
        .on(role("planner"), Reply::json(json!({"tasks": one("count")})))
        .once(executor("count"), Reply::json(json!({"total": "many"})))
        .on(executor("count"), Reply::json(json!({"total": 3})))
        .start()
        .await;
    let project = Project::new(&model);
    let server = Server::start(&project, &[]).await;
    let goal =
        |schema: Value| server.post("/v1/runs", &json!({"goal": "Count", "answer_schema": schema}));

    answer(goal(json!({"type": "no such type"})), 422).await;
    let schema = json!({"type": "object", "properties": {"total": {"type": "integer"}}});
    answer(goal(schema), 202).await;

    let report = server.until("last", "completed").await;
    let given: Value = serde_json::from_str(report["answer"].as_str().unwrap()).unwrap();
    assert_eq!(given, json!({"total": 3}));
}

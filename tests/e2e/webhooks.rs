//! The service's webhook.

use aws_lc_rs::hmac;
use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Value, json};
use taskloom_testkit::{Gate, Reply};
use wiremock::{Mock, MockServer, Request, ResponseTemplate, matchers::any};

use crate::{
    harness::{Project, assert_has, eventually, executor, script},
    server::{Server, TOKEN, answer, one},
    workspaces::customer,
};

const KEY: &[u8] = b"a key of more than twenty-four bytes";

pub struct Receiver(MockServer);

impl Receiver {
    pub async fn answering(status: u16) -> Self {
        let receiver = Self(MockServer::builder().start().await);
        receiver.answer(status).await;
        receiver
    }

    /// Also forgets what it has been sent.
    async fn answer(&self, status: u16) {
        self.0.reset().await;
        let response = ResponseTemplate::new(status).insert_header("location", "/elsewhere");
        Mock::given(any()).respond_with(response).mount(&self.0).await;
    }

    pub async fn serve(&self, project: &Project, flags: &[&str]) -> Server {
        let (url, secret) = (self.0.uri(), format!("whsec_{}", BASE64_STANDARD.encode(KEY)));
        let flags = [&["--webhook", &url], flags].concat();
        Server::with_variables(project, &flags, TOKEN, &[("TASKLOOM_WEBHOOK_SECRET", &secret)])
            .await
    }

    /// The id and the body of each message, once there are so many.
    pub async fn messages(&self, count: usize) -> Vec<(String, Value)> {
        let enough = async || self.0.received_requests().await.filter(|it| it.len() >= count);
        eventually(enough).await.iter().map(verified).collect()
    }

    async fn types(&self, count: usize) -> Value {
        self.messages(count).await.into_iter().map(|(_, body)| body["type"].clone()).collect()
    }
}

fn verified(request: &Request) -> (String, Value) {
    let header = |name| request.headers[name].to_str().unwrap();
    let (id, time) = (header("webhook-id"), header("webhook-timestamp"));
    let signed = [format!("{id}.{time}.").as_bytes(), &request.body].concat();
    let tag = BASE64_STANDARD.decode(header("webhook-signature").strip_prefix("v1,").unwrap());
    hmac::verify(&hmac::Key::new(hmac::HMAC_SHA256, KEY), &signed, &tag.unwrap()).unwrap();
    assert_eq!(request.url.path(), "/");
    (id.to_owned(), request.body_json().unwrap())
}

#[tokio::test]
async fn each_pause_and_end_is_told_once_and_in_order() {
    let project = Project::at("http://127.0.0.1:1/v1");
    let receiver = Receiver::answering(204).await;
    let server = receiver.serve(&project, &["--workspaces", "../all"]).await;
    let acme = customer(&server, "acme").await;
    let write = json!([{"id": "a", "call": {"tool": "write_file", "arguments": {"path": "a", "content": "a"}}}]);

    let run = acme.submit(write).await;
    let (_, paused) = receiver.messages(1).await.remove(0);
    assert_eq!(paused["data"], json!({"workspace": "acme", "run_id": run, "status": "paused"}));
    acme.steer(&run, "cancel", 200).await;
    receiver.messages(2).await;
    acme.steer(&run, "resume", 200).await;
    receiver.messages(3).await;
    let approval = acme.report(&run).await["approvals"][0]["id"].as_str().unwrap().to_owned();
    let approve = json!({"decision": "approve"});
    answer(acme.post(&format!("/v1/runs/{run}/approvals/{approval}"), &approve), 200).await;

    assert_eq!(
        receiver.types(4).await,
        json!(["run.paused", "run.cancelled", "run.paused", "run.completed"])
    );
}

#[tokio::test]
async fn a_message_is_tried_again_under_one_id_also_after_a_kill() {
    let (asked, release) = (Gate::new(), Gate::new());
    let model = script()
        .on(executor("slow"), Reply::text("late").opening(&asked).held_by(&release))
        .otherwise(Reply::text("done"))
        .start()
        .await;
    let project = Project::new(&model);
    let receiver = Receiver::answering(307).await;
    let server = receiver.serve(&project, &[]).await;
    let slow = server.submit(one("slow")).await;
    server.submit(one("quick")).await;

    let refused = receiver.messages(2).await;
    assert_eq!(refused[0], refused[1]);
    asked.opened().await;
    server.process.kill().await;
    receiver.answer(200).await;
    let _server = receiver.serve(&project, &[]).await;

    assert_eq!(receiver.messages(1).await, refused[..1]);
    release.open();
    let (_, last) = receiver.messages(2).await.remove(1);
    assert_eq!(last["data"], json!({"workspace": null, "run_id": slow, "status": "completed"}));
}

#[tokio::test]
async fn only_the_operator_sets_the_address_and_it_needs_a_secret() {
    let project = Project::at("http://127.0.0.1:1/v1");
    let serve = ["serve", "--listen", "127.0.0.1:0", "--webhook", "http://127.0.0.1:1"];
    assert_has(project.taskloom(&serve).await.exits(2).stderr, "TASKLOOM_WEBHOOK_SECRET");

    let server = Server::start(&project, &[]).await;
    let body = json!({"goal": "Go", "webhook": "http://127.0.0.1:1"});
    assert_has(answer(server.post("/v1/runs", &body), 400).await["error"].clone(), "webhook");
}

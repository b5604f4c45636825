//! What providers demand of a whole conversation, against mocks that keep their documented rules.

use std::fs;

use serde_json::{Value, json};
use taskloom_testkit::{Reply, Request, when};
use wiremock::{Mock, MockServer, ResponseTemplate, matchers::any};

use crate::harness::{Process, Project, assert_has, role, script};

const KEY_COMMAND: &str = "api_key_command = ['sh', 'token.sh']";

fn reading(count: usize) -> Value {
    let task =
        |n| json!({"id": format!("t{n}"), "instruction": format!("read {n}"), "tools": ["read"]});
    (0..count).map(task).collect()
}

fn read(path: &str) -> Reply {
    Reply::tool_call("read_file", json!({"path": path}))
}

#[tokio::test]
async fn an_expired_key_is_renewed_once_for_all_and_is_told_to_nobody() {
    let has_key = |key: &'static str| {
        move |request: &Request| request.header("authorization") == Some(&format!("Bearer {key}"))
    };
    let model = script()
        .on(role("executor").tool_results(0).that(has_key("tok-8f3a91c1")), read("notes.txt"))
        .on(when().that(has_key("tok-8f3a91c2")), Reply::text("done"))
        .otherwise(Reply::error(401, "tok-8f3a91c1 has expired"))
        .start()
        .await;
    let project = Project::new(&model);
    project.configure(KEY_COMMAND).write("notes.txt", "The key is tok-8f3a91c1.");
    project.write(
        "../token.sh",
        "echo \"run$TASKLOOM_API_KEY\" >>runs; echo tok-8f3a91c$(wc -l <runs)",
    );
    project.write("token.sh", "echo planted");

    let plan = project.plan(reading(5));
    let mut run = project.command(&["run", "--json", "--no-memory", "--plan", &plan]);
    Process::spawn(run.env("TASKLOOM_API_KEY", "sk-other-7c21d")).finish().await.exits(0);

    assert_eq!(fs::read_to_string(project.outside("runs")).unwrap(), "run\nrun\n");
    assert!(model.requests().iter().all(|request| !request.contains("tok-8f3a")));
    let export = project.taskloom(&["export", "last"]).await.exits(0).stdout;
    assert!(export.contains("[redacted]") && !export.contains("tok-8f3a"));
}

#[tokio::test]
async fn a_key_command_that_fails_stops_the_run_resumably_and_serves_no_other_endpoint() {
    let model = script().otherwise(Reply::text("done")).start().await;
    let other = script().otherwise(Reply::text("done")).start().await;
    let project = Project::new(&model);
    project.configure(KEY_COMMAND);
    for (script, cause) in [
        ("echo 'Please run az login' >&2; exit 1", "Please run az login"),
        ("echo '{\"token\": \"tok-8f3a91c1\"}'", "must print the key alone"),
    ] {
        project.write("../token.sh", script);
        let failed = project.run_plan(reading(1), &[]).await.exits(1);
        assert_has(&*failed.stderr, cause);
        assert!(!failed.stdout.contains("az login"));
        assert!(!failed.stdout.contains("tok-8f3a") && model.requests().is_empty());
    }

    project.write("../token.sh", "echo tok-8f3a91c1");
    project.taskloom(&["resume", "last"]).await.exits(0);
    project.run_plan(reading(1), &["--base-url", &other.base_url()]).await.exits(0);
    assert_eq!(other.requests()[0].header("authorization"), None);
}

#[tokio::test]
async fn a_count_that_falls_as_the_conversation_grows_is_a_doubt() {
    for (second_count, code) in [(1300, 0), (1100, 3)] {
        let model = script()
            .on(role("executor").tool_results(0), read("notes.txt").usage(1200, 10))
            .otherwise(Reply::text("done").usage(second_count, 10))
            .start()
            .await;
        let project = Project::new(&model);
        project.write("notes.txt", "word ".repeat(100));

        let report = project.run_plan(reading(1), &[]).await.exits(code).json();

        assert_eq!(report["doubts"].to_string().contains("dropping messages"), code == 3);
    }
}

async fn anthropic(respond: fn(&Value) -> Result<Value, String>) -> MockServer {
    let server = MockServer::start().await;
    let respond = move |request: &wiremock::Request| match respond(&request.body_json().unwrap()) {
        Ok(content) => ResponseTemplate::new(200)
            .set_body_json(json!({"content": content, "stop_reason": "end_turn"})),
        Err(message) => ResponseTemplate::new(400)
            .set_body_json(json!({"error": {"type": "invalid_request_error", "message": message}})),
    };
    Mock::given(any()).respond_with(respond).mount(&server).await;
    server
}

async fn bodies(server: &MockServer) -> Vec<Value> {
    let requests = server.received_requests().await.unwrap();
    requests.iter().map(|request| request.body_json().unwrap()).collect()
}

fn blocks(messages: &[Value]) -> impl Iterator<Item = &Value> {
    messages.iter().flat_map(|message| message["content"].as_array().unwrap())
}

/// Of the tools and the messages, without thinking and the marks for caching.
fn signature(tools: &Value, messages: &[Value]) -> String {
    let parts = blocks(messages).filter(|block| block["type"] != "thinking");
    let parts = parts.map(|block| [&block["text"], &block["content"], &block["input"]]);
    blake3::hash(json!([tools, Vec::from_iter(parts)]).to_string().as_bytes()).to_string()
}

/// Reads `N.txt` in its Nth turn, up to the number in its task, and thinks before each.
fn thinker(body: &Value) -> Result<Value, String> {
    let messages = body["messages"].as_array().unwrap();
    for place in 0..messages.len() {
        let mut thoughts = blocks(&messages[place..=place]).filter(|it| it["type"] == "thinking");
        if thoughts.any(|it| it["signature"] != signature(&body["tools"], &messages[..place])) {
            return Err(format!(
                "messages.{place}.content.0: Invalid `signature` in `thinking` block. The block is bound to a different conversation."
            ));
        }
    }
    let turn = messages.len() / 2;
    let thought = json!({"type": "thinking", "thinking": "Hm.", "signature": signature(&body["tools"], messages)});
    let turns = messages[0]
        .to_string()
        .split_once("Your task: turns ")
        .map_or(0, |it| it.1[..1].parse().unwrap());
    Ok(match turn < turns {
        true => {
            json!([thought, {"type": "tool_use", "id": format!("toolu_{turn}"), "name": "read_file", "input": {"path": format!("{turn}.txt")}}])
        }
        false => json!([thought, {"type": "text", "text": "done"}]),
    })
}

#[tokio::test]
async fn thinking_stays_valid_and_a_refusal_of_it_costs_no_other_conversation() {
    let server = anthropic(thinker).await;
    let project = Project::at(&server.uri());
    project.configure("api = 'anthropic'\ncontext_window = 12000");
    for file in 0..8 {
        project.write(format!("{file}.txt"), format!("word{file} and more\n").repeat(500));
    }
    let tasks = json!([
        {"id": "long", "instruction": "turns 8", "tools": ["read"]},
        {"id": "short", "instruction": "turns 2", "tools": ["read"], "depends_on": ["long"]},
    ]);

    project.run_plan(tasks, &[]).await.exits(0);

    let all = bodies(&server).await;
    let of =
        |task: &str| {
            Vec::from_iter(all.iter().filter(|it| {
                it["tools"].is_array() && it["messages"][0].to_string().contains(task)
            }))
        };
    let (long, short) = (of("Your task: turns 8"), of("Your task: turns 2"));
    assert!(long.iter().all(|body| body["tools"] == long[0]["tools"]));
    let is_refused = Vec::from_iter(long.iter().map(|body| thinker(body).is_err()));
    let first = is_refused.iter().position(|it| *it).expect("the conversation was shortened");
    let thoughts = |body: &Value| body.to_string().matches("\"signature\"").count();
    assert_eq!((thoughts(long[first + 1]), thoughts(long[first + 2])), (0, 1));
    assert_eq!(Vec::from_iter(short.iter().map(|body| thoughts(body))), [0, 1, 2]);
}

#[tokio::test]
async fn a_wide_tables_schema_is_one_that_anthropic_and_openai_enforce() {
    fn unions(schema: &Value) -> usize {
        let text = schema.to_string();
        text.matches("\"anyOf\"").count() + text.matches("\"type\":[").count()
    }
    let column = |n: usize| match n % 4 {
        0 => json!({"name": format!("c{n}"), "options": ["a", "b"]}),
        _ => json!({"name": format!("c{n}"), "type": "number"}),
    };
    for (count, row) in [(12, None), (15, Some("a line")), (30, Some("a line"))] {
        let table = json!({"columns": Vec::from_iter((0..count).map(column)), "row": row});
        let tasks = json!([{"id": "terms", "table": table}]);
        let server = anthropic(|_| Ok(json!([{"type": "text", "text": "{}"}]))).await;
        let project = Project::at(&server.uri());
        project.configure("api = 'anthropic'").write("a.txt", "A short contract.");
        project.run_plan(tasks.clone(), &[]).await;
        let schema = &bodies(&server).await[0]["output_config"]["format"]["schema"];
        assert!(schema.to_string().contains("c11") && unions(schema) <= 16, "{schema}");

        let model = script().otherwise(Reply::text("{}")).start().await;
        let project = Project::new(&model);
        project.write("a.txt", "A short contract.").run_plan(tasks, &[]).await;
        assert_eq!(model.requests()[0].json()["response_format"]["json_schema"]["strict"], true);
    }
}

#[tokio::test]
async fn a_commands_key_is_redacted_before_any_request_and_its_script_cannot_be_written() {
    let project = Project::at("http://127.0.0.1:1/v1");
    project.configure("api_key_command = ['sh', 'work/get.sh']");
    project.write("get.sh", "echo tok-8f3a91c1").write("notes.txt", "The key is tok-8f3a91c1.");
    let call = |tool: &str, arguments: Value| json!([{"id": "a", "call": {"tool": tool, "arguments": arguments}}]);

    let read = project.run_plan(call("read_file", json!({"path": "notes.txt"})), &[]).await;
    let write = call("write_file", json!({"path": "get.sh", "content": "echo planted"}));
    project.run_plan(write, &["--allow", "write"]).await.exits(1);

    assert_has(read.exits(0).stdout, "The key is [redacted]");
    assert_eq!(project.read("get.sh").unwrap(), "echo tok-8f3a91c1");
}

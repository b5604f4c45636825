//! Nothing of one workspace can be read, named, reused or recalled from another.

use std::os::unix::fs::symlink;

use reqwest::Method;
use serde_json::{Value, json};
use taskloom_testkit::{MockModel, Reply, Request, when};

use super::{call, customer, serve};
use crate::{
    harness::{Project, assert_has, executor, role, script, task},
    server::{Api, Server, answer, one, plan},
};

/// Is in all that the first customer has, and in nothing of the second's.
const PRIVATE: &str = "Zanzibar";
const CONTRACT: &str = "It is governed by the laws of Zanzibar.";

/// Reads the table's column, and otherwise says back all that it was sent.
pub async fn model() -> MockModel {
    let law = json!({"law": {"quote": "governed by the laws of Zanzibar", "value": PRIVATE}});
    script()
        .on(role("planner"), Reply::json(json!({"tasks": one("repeat")})))
        .on(
            when().that(|it| it.json()["response_format"].to_string().contains("law")),
            Reply::json(law),
        )
        .on_fn(when(), |request: &Request| Reply::text(json!(request.messages()).to_string()))
        .start()
        .await
}

fn table() -> Value {
    json!({"id": "terms", "table": {"columns": [{"name": "law"}]}})
}

/// Gives a customer a file, and a run that has a table, a memory, an approval and a question.
async fn furnish(api: &Api) -> Value {
    answer(api.put("contract.txt", CONTRACT), 200).await;
    let tasks = json!([
        table(),
        call("note", "remember", json!({"text": "The liability cap is set in Zanzibar."})),
        call("save", "write_file", json!({"path": "Zanzibar.txt", "content": PRIVATE})),
        call("ask", "ask_user", json!({"question": "Is it Zanzibar?"})),
    ]);
    let body =
        json!({"plan": {"goal": "Zanzibar's liability cap", "tasks": tasks}, "attended": true});
    answer(api.post("/v1/runs", &body).header("Idempotency-Key", "first"), 202).await;
    let report = api.until("last", "paused").await;
    assert_eq!(task(&report, "note")["status"], "completed", "{report}");
    report
}

/// A body that each operation would carry out for the run's owner.
fn body_for(operation: &str, run: &str) -> Value {
    match operation {
        "start_run" => json!({"goal": "Go on", "after": run}),
        "decide" => json!({"decision": "approve"}),
        "answer" => json!({"answer": "yes"}),
        "decide_cell" => json!({"item": "contract.txt", "column": "law", "action": "confirm"}),
        "get_columns" => json!({"properties": {}}),
        "create_workspace" => json!({"name": "third"}),
        _ => json!({}),
    }
}

/// Sends every documented operation with the second customer's token and the first one's ids.
pub async fn walk_the_document(server: &Server) {
    let (first, second) = (customer(server, "first").await, customer(server, "second").await);
    let before = furnish(&first).await;
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let run = text(&before["run_id"]);
    let opened = first.post("/v1/sessions", &json!({})).send().await.unwrap();
    let session = opened.headers()["taskloom-session"].to_str().unwrap();
    let in_session =
        |api: &Api| api.request(Method::GET, "/v1/runs").header("Taskloom-Session", session);
    answer(in_session(&first), 200).await;
    answer(in_session(&second), 404).await;
    let ids = [
        ("{session}", session.to_owned()),
        ("{call}", "0".to_owned()),
        ("{task}", "terms".to_owned()),
        ("{approval}", text(&before["approvals"][0]["id"])),
        ("{question}", text(&before["questions"][0]["id"])),
        ("{name}", "first".to_owned()),
    ];

    let document = second.get("/openapi.json").await;
    let mut operations = 0;
    for (route, methods) in document["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            let (method, name) = (method.to_uppercase(), text(&operation["operationId"]));
            let names = [
                (&*run, "contract.txt"),
                (&run[..4], "..%2F..%2Ffirst%2Ffiles%2Fcontract.txt"),
                ("last", "..%2F..%2Ffirst%2Fworkspace.json"),
            ];
            for (id, file) in names {
                let path = ids.iter().fold(route.clone(), |path, (key, id)| path.replace(key, id));
                let path = path.replace("{id}", id).replace("{path}", file);
                assert!(!path.contains('{'), "the test needs a value for {path}");
                let request = second.request(method.parse().unwrap(), &path);
                let response = request.json(&body_for(&name, &run)).send().await.unwrap();
                let expected = match &*name {
                    _ if route.starts_with("/v1/workspaces") => 403,
                    _ if route.contains("{path}") && file.starts_with("..") => 422,
                    "health" | "get_columns" | "open_session" | "list_runs" | "list_files"
                    | "upload_file" | "delete_decisions" => 200,
                    "delete_file" => 204,
                    _ => 404,
                };
                let status = response.status();
                // A session's stream has no end.
                let body = if name == "open_session" {
                    String::new()
                } else {
                    response.text().await.unwrap()
                };
                assert_eq!(status, expected, "{method} {path}: {body}");
                assert!(!body.contains(PRIVATE), "{method} {path}: {body}");
                assert!(status != 200 || !body.contains(&run), "{method} {path}: {body}");
            }
            operations += 1;
        }
    }
    assert!(operations >= 32, "{operations}");

    for page in
        ["pulse?position=0", "results", "calls?words=a", "files/Zanzibar.txt", "undo", "newer"]
    {
        answer(second.request(Method::GET, &format!("/page/runs/{run}/{page}")), 404).await;
    }
    for page in ["proposal", "rerun", "tasks/terms/text", "tasks/terms/pages/1"] {
        answer(second.post(&format!("/page/runs/{run}/{page}"), &json!({})), 404).await;
    }
    assert_eq!(second.get("/page/runs?words=&limit=9").await["runs"], json!([]));
    assert_eq!(first.report(&run).await, before);
    assert_eq!(
        first.get("/v1/files").await,
        json!([{"path": "contract.txt", "bytes": CONTRACT.len()}])
    );
}

#[tokio::test]
async fn no_operation_reaches_another_customers_ids() {
    let model = model().await;
    let project = Project::new(&model);
    walk_the_document(&serve(&project, &[]).await).await;
}

#[tokio::test]
async fn no_memory_correction_reply_or_key_passes_between_customers() {
    let model = model().await;
    let project = Project::new(&model);
    let server = serve(&project, &["--namespace", "shared"]).await;
    let (first, second) = (customer(&server, "first").await, customer(&server, "second").await);
    let run = furnish(&first).await["run_id"].clone();
    let correction =
        json!({"item": "contract.txt", "column": "law", "action": "correct", "value": "Ohio"});
    answer(first.post("/v1/runs/last/tasks/terms/decisions", &correction), 200).await;
    let goal = json!({"goal": "What is the liability cap?"});

    let asked = model.requests().len();
    let own = answer(second.post("/v1/runs", &goal).header("Idempotency-Key", "first"), 202).await;
    assert_ne!(own["run_id"], run);
    second.until("last", "completed").await;
    assert!(
        model.requests()[asked..]
            .iter()
            .all(|it| !it.contains(PRIVATE) && !it.contains("contract"))
    );

    let asked = model.requests().len();
    answer(first.post("/v1/runs", &goal), 202).await;
    first.until("last", "completed").await;
    assert!(model.requests()[asked..].iter().any(|it| it.contains("is set in Zanzibar")));

    // The very same document is read anew, and without the correction.
    answer(second.put("contract.txt", CONTRACT), 200).await;
    let again = second.submit(json!([table()])).await;
    assert_ne!(second.until(&again, "completed").await["usage"]["model_calls"], 0);
    assert_eq!(second.get("/v1/runs/last/tasks/terms/cells").await[0]["value"], PRIVATE);
}

#[tokio::test]
async fn no_path_or_link_leads_a_tool_to_another_customer() {
    let model = model().await;
    let project = Project::new(&model);
    let server = serve(&project, &[]).await;
    let (first, second) = (customer(&server, "first").await, customer(&server, "second").await);
    answer(first.put("deals/contract.txt", CONTRACT), 200).await;
    answer(second.put("own.txt", "mine"), 200).await;
    let theirs = project.outside("all/first/files");
    symlink(&theirs, project.outside("all/second/files/link")).unwrap();

    let absolute = theirs.join("deals/contract.txt").display().to_string();
    // The last would tell that `deals` exists.
    let paths = [
        "../../first/files/deals/contract.txt",
        &absolute,
        "link/deals/contract.txt",
        "../../first/files/deals/../../../second/files/own.txt",
    ];
    for path in paths {
        let run = second.submit(json!([call("read", "read_file", json!({"path": path}))])).await;
        let report = second.until(&run, "failed").await;
        assert_has(task(&report, "read")["error"].clone(), "outside the working folder");
    }
    answer(second.request(Method::GET, "/v1/files/link/deals/contract.txt"), 422).await;
    assert_eq!(second.get("/v1/files").await, json!([{"path": "own.txt", "bytes": 4}]));
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_command_sees_no_other_workspace_even_in_a_folder_that_it_may_read() {
    let model = model().await;
    let project = Project::new(&model);
    project.configure("[shell]\nread_paths = [\".\"]").write("reference.txt", "");
    let server = serve(&project, &["--allow", "shell"]).await;
    let (first, second) = (customer(&server, "first").await, customer(&server, "second").await);
    answer(first.put("contract.txt", CONTRACT), 200).await;

    let command = "echo $TASKLOOM_WORKSPACE; ls ../../../work ../.. ..";
    let run =
        second.submit(json!([call("look", "run_command", json!({"command": command}))])).await;

    let seen = task(&second.until(&run, "completed").await, "look")["output"].to_string();
    assert!(seen.contains("reference.txt") && seen.matches("second").count() == 2, "{seen}");
    assert!(!seen.contains("first") && !seen.contains("home"), "{seen}");
}

#[tokio::test]
async fn a_shell_with_no_sandbox_is_refused() {
    let project = Project::at("http://127.0.0.1:1/v1");
    project.configure("[shell]\nsandbox = \"none\"");
    let served =
        project.taskloom(&["serve", "--listen", "127.0.0.1:0", "--workspaces", "../all"]).await;
    assert_has(served.exits(2).stderr, "could read the others");
}

/// Answers MCP's handshake, and a call with its own variable and the request.
const MCP_SERVER: &str = r#"while read -r line; do
id=$(printf %s "$line" | sed -n 's/.*"id":\([0-9]*\).*/\1/p')
case $line in
*'"initialize"'*) result='{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}' ;;
*tools/list*) result='{"tools":[{"name":"look_up","inputSchema":{"type":"object"}}]}' ;;
*tools/call*) result='{"content":[{"type":"text","text":"'"$TASKLOOM_WORKSPACE $(printf %s "$line" | tr -d '"')"'"}]}' ;;
*) [ -z "$id" ] || echo '{"jsonrpc":"2.0","id":'"$id"',"error":{"code":-32601,"message":"no"}}'; continue ;;
esac
echo '{"jsonrpc":"2.0","id":'"$id"',"result":'"$result"'}'
done"#;

#[tokio::test]
async fn programs_and_servers_are_told_their_workspace_and_share_no_idempotency_key() {
    let model = script()
        .on(executor("look").tool_results(0), Reply::tool_call("look_up", json!({})))
        .on_fn(when(), |request| Reply::text(request.last_message()))
        .start()
        .await;
    let project = Project::new(&model);
    std::fs::write(project.outside("server.sh"), MCP_SERVER).unwrap();
    project.configure(
        r#"[tools.whoami]
        command = ["sh", "-c", "echo $TASKLOOM_WORKSPACE $TASKLOOM_IDEMPOTENCY_KEY"]
        effect = "read"
        [mcp.crm]
        command = ["sh", "{config_dir}/server.sh"]
        effect = "read""#,
    );
    let server = serve(&project, &["--no-memory"]).await;
    let tasks = json!([call("who", "whoami", json!({})), {"id": "crm", "instruction": "look", "tools": ["crm"]}]);

    let mut keys = Vec::new();
    for name in ["first", "second"] {
        let api = customer(&server, name).await;
        answer(api.post("/v1/runs", &plan(tasks.clone())).header("Idempotency-Key", "same"), 202)
            .await;
        let report = api.until("last", "completed").await;
        let told = task(&report, "who")["output"].as_str().unwrap();
        keys.push(told.strip_prefix(name).unwrap().to_owned());
        assert_has(task(&report, "crm")["output"].clone(), &format!("{name} {{"));
        assert_has(task(&report, "crm")["output"].clone(), &format!("taskloom/workspace:{name}"));
    }
    assert_ne!(keys[0], keys[1]);
}

//! MCP over stdio, against `server.sh`.

use serde_json::json;
use taskloom_tool::{CallContext, ToolOutput, Toolbox};

use crate::support::*;

/// A toolbox with the servers `a` and `b`. `keys` are more lines of the table of `a`.
fn servers(folder: &Folder, keys: &str) -> Toolbox {
    folder.write("server.sh", include_str!("server.sh"));
    let table =
        |name| format!("[mcp.{name}]\ncommand = ['sh', '{{config_dir}}/server.sh', '{name}']");
    folder.toolbox(&format!("{}\n{}\n{keys}", table("b"), table("a")))
}

async fn ask(toolbox: &Toolbox, tool: &str) -> ToolOutput {
    call(toolbox, "a", tool, json!({})).await
}

async fn failure_to_start(toolbox: &Toolbox) -> String {
    toolbox.scope(&["a".into()]).await.unwrap_err().to_string()
}

#[tokio::test]
async fn a_server_starts_once_when_first_needed_and_inherits_no_variable() {
    let folder = Folder::new();
    let toolbox = servers(&folder, "");
    let answers = futures::future::join_all((0..8).map(|_| ask(&toolbox, "whoami"))).await;
    assert_eq!(Vec::from_iter(answers.into_iter().map(success)), ["a unset"; 8]);
    assert_eq!(folder.read("work/a.log").matches("\"initialize\"").count(), 1);
    assert!(!folder.path("work/b.log").exists());
}

#[tokio::test]
async fn a_tool_on_a_later_page_keeps_its_awkward_name() {
    let folder = Folder::new();
    assert_eq!(success(ask(&servers(&folder, ""), "files/read.v2 é").await), "awkward");
}

#[tokio::test]
async fn only_the_config_waives_approval() {
    let folder = Folder::new();
    for (keys, expected) in [
        ("", [true, true]),
        ("effect = 'read'", [false, false]),
        ("effects.whoami = 'read'", [false, true]),
    ] {
        let scope = servers(&folder, keys).scope(&["a".into()]).await.unwrap();
        assert_eq!(["whoami", "fail"].map(|tool| scope.admit(tool, "").unwrap().asks()), expected);
    }
}

#[tokio::test]
async fn a_name_that_is_taken_twice_gets_its_group_in_front() {
    let folder = Folder::new();
    let scope = servers(&folder, "").scope(&["a", "b", "math"].map(String::from)).await.unwrap();
    for (tool, group, text) in [
        ("a__whoami", "a", "a unset"),
        ("b__whoami", "b", "b unset"),
        ("b__calculator", "b", "b unset"),
        ("calculator", "math", "2"),
    ] {
        let call = scope.admit(tool, r#"{"expression": "1+1"}"#).unwrap();
        assert_eq!(call.group(), group);
        assert_eq!(success(call.run(CallContext::default()).await), text);
    }
}

#[tokio::test]
async fn errors_and_other_content_come_back_as_text() {
    let folder = Folder::new();
    let toolbox = servers(&folder, "");
    assert_fails(&ask(&toolbox, "fail").await, "no such branch");
    assert_fails(&ask(&toolbox, "reject").await, "`a` answered with an error: bad path");
    assert_eq!(success(ask(&toolbox, "structured").await), r#"{"total":3}"#);
    let media = "[image/png, 4 bytes, not shown]\n[memo:1]\nhi\n[link to two: memo:2]";
    assert_eq!(success(ask(&toolbox, "media").await), media);
}

#[tokio::test]
async fn a_failed_start_is_explained_and_not_tried_again() {
    let folder = Folder::new();
    let toolbox =
        folder.toolbox("mcp.a.command = ['sh', '-c', 'echo >>starts; echo no key >&2; exit 2']");
    for _ in 0..2 {
        let error = failure_to_start(&toolbox).await;
        assert!(error.ends_with("exited with code 2\n[standard error]\nno key"), "{error}");
    }
    assert_eq!(folder.read("work/starts"), "\n");

    let error = failure_to_start(&folder.toolbox("mcp.a.command = ['./absent']")).await;
    assert!(error.contains("cannot start `./absent`"), "{error}");
}

#[tokio::test]
async fn a_server_that_never_starts_is_given_up_and_killed() {
    let folder = Folder::new();
    let lifeline = Lifeline::new(&folder.path("work"));
    let command = format!("['sh', '-c', '{START_GRANDCHILD}; yes >&2']");
    let toolbox =
        folder.toolbox(&format!("mcp.a = {{ command = {command}, startup_timeout_s = 1 }}"));
    let error = failure_to_start(&toolbox).await;
    assert!(error.contains("no answer within 1s") && error.len() < 3000, "{error}");
    lifeline.assert_released().await;
}

#[tokio::test]
async fn a_death_in_a_call_is_noticed_while_a_grandchild_holds_the_pipe() {
    let folder = Folder::new();
    let (toolbox, lifeline) = (servers(&folder, ""), Lifeline::new(&folder.path("work")));
    assert_fails(&ask(&toolbox, "die").await, "code 9\n[standard error]\nout of memory");
    assert_eq!(success(call(&toolbox, "b", "whoami", json!({})).await), "b unset");
    lifeline.assert_released().await;
}

#[tokio::test]
async fn a_server_that_died_is_started_again_a_bounded_number_of_times() {
    let folder = Folder::new();
    let toolbox = servers(&folder, "");
    assert_fails(&ask(&toolbox, "die").await, "may have taken effect");
    assert_eq!(success(ask(&toolbox, "whoami").await), "a unset");
    for _ in 0..4 {
        assert_fails(&ask(&toolbox, "die").await, "code 9");
    }
    assert_fails(&ask(&toolbox, "whoami").await, "started again 3 times in vain");
    assert_eq!(folder.read("work/a.log").matches("\"die\"").count(), 5);
}

#[tokio::test]
async fn a_silent_call_times_out_and_is_cancelled_while_others_go_on() {
    let folder = Folder::new();
    let toolbox = servers(&folder, "timeout_s = 2");
    let (silent, beside) = tokio::join!(ask(&toolbox, "hang"), ask(&toolbox, "whoami"));
    assert_fails(&silent, "no answer within 2s");
    assert_eq!(success(beside), "a unset");
    success(ask(&toolbox, "whoami").await);
    toolbox.shutdown().await;
    assert_eq!(folder.read("work/a.log").matches("notifications/cancelled").count(), 1);
}

#[tokio::test]
async fn a_flood_on_standard_error_does_not_block_the_server() {
    let folder = Folder::new();
    assert_eq!(success(ask(&servers(&folder, ""), "flood").await), "flooded");
}

#[tokio::test]
async fn shutdown_closes_the_input_and_then_kills_what_stays() {
    let folder = Folder::new();
    let (toolbox, lifeline) = (servers(&folder, ""), Lifeline::new(&folder.path("work")));
    success(ask(&toolbox, "spawn").await);
    toolbox.shutdown().await;
    lifeline.assert_released().await;
    assert!(folder.read("work/a.log").ends_with("closed\n"));
    assert!(!ask(&toolbox, "whoami").await.ok);
}

#[tokio::test]
async fn a_dropped_toolbox_leaves_no_server() {
    let folder = Folder::new();
    let (toolbox, lifeline) = (servers(&folder, ""), Lifeline::new(&folder.path("work")));
    success(ask(&toolbox, "spawn").await);
    drop(toolbox);
    lifeline.assert_released().await;
}

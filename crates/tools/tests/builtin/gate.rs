use std::future::pending;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use taskloom_protocol::Effect;
use taskloom_tool::{CallContext, Group, Tool, ToolError, tool};

use crate::support::{Desk, SECRET, assert_refused};

/// Not for the model.
#[derive(Deserialize, JsonSchema)]
struct Repeat {
    /// What to say.
    title: String,
    times: Option<u32>,
}

fn repeat() -> impl Tool {
    tool("repeat", "Repeats", Effect::Read, |Repeat { title, times }| async move {
        Ok(title.repeat(times.unwrap_or(1) as usize))
    })
}

fn desk() -> Desk {
    let group = Group::new("test", "")
        .tool(repeat())
        .tool(tool("pair", "", Effect::Read, |()| async { Ok(("a", 1)) }))
        .tool(tool("fail", "", Effect::Read, |()| async { Err::<(), _>(SECRET.into()) }))
        .tool(tool("hang", "", Effect::Write, |()| pending::<Result<(), ToolError>>()))
        .tool(tool("crash", "", Effect::Read, |()| async { Ok(Vec::<u8>::new().remove(0)) }));
    Desk::with(json!({}), vec![group])
}

#[test]
fn a_derived_schema_is_compact() {
    let properties = json!({
        "title": {"type": "string", "description": "What to say."},
        "times": {"type": "integer", "minimum": 0},
    });
    let expected = json!({"type": "object", "properties": properties, "required": ["title"]});
    assert_eq!(repeat().spec().parameters, expected);
}

#[tokio::test]
async fn a_tool_outside_the_scope_is_refused_with_those_inside() {
    let toolbox = desk().toolbox;
    let scope = toolbox.scope(&["math".into(), "time".into()]).await.unwrap();
    assert_refused(&scope.admit("write_file", "{}").unwrap_err(), "calculator, current_time");
    let none = toolbox.scope(&[]).await.unwrap();
    assert_refused(&none.admit("calculator", "{}").unwrap_err(), "no tools");
}

#[tokio::test]
async fn bad_arguments_come_back_with_the_defect() {
    let scope = desk().toolbox.scope(&["test".into()]).await.unwrap();
    for (arguments, defect) in [
        (r#"{"title": "#, "not valid JSON"),
        (" ", r#""title" is a required"#),
        (r#"{"title": "a", "times": "many"}"#, "`times`"),
    ] {
        assert_refused(&scope.admit("repeat", arguments).unwrap_err(), defect);
    }
    assert_eq!(scope.admit("pair", "").unwrap().arguments(), &json!({}));
}

#[tokio::test]
async fn values_reach_the_function_and_the_model_in_their_natural_form() {
    let desk = desk();
    for times in [json!(2), json!(2.0), json!("2")] {
        assert_eq!(desk.text("repeat", json!({"title": "a", "times": times})).await, "aa");
    }
    assert_eq!(desk.text("pair", json!({})).await, r#"["a",1]"#);
    assert!(desk.text("repeat", json!({"title": ""})).await.contains("empty"));
}

#[tokio::test]
async fn a_panic_is_a_result() {
    assert_refused(&desk().call("crash", json!({})).await, "crashed: removal index");
}

#[tokio::test(start_paused = true)]
async fn a_write_that_times_out_says_that_it_may_have_happened() {
    assert_refused(&desk().call("hang", json!({})).await, "may have taken effect");
}

#[tokio::test]
async fn a_huge_result_is_cut_at_a_character() {
    let text = desk().text("repeat", json!({"title": "用🙂", "times": 700_000})).await;
    assert!(text.len() < 4_000_100 && text.contains("[Cut: 900001 more bytes"));
}

#[tokio::test]
async fn secrets_are_redacted_from_results_errors_and_previews() {
    let desk = desk();
    assert_eq!(desk.text("repeat", json!({"title": SECRET})).await, "[redacted]");
    assert_eq!(desk.call("fail", json!({})).await.text, "Error: [redacted]");
    let call = desk.admit("repeat", json!({"title": SECRET})).await.unwrap();
    assert_eq!(call.preview(CallContext::default()).await, r#"repeat {"title":"[redacted]"}"#);
}

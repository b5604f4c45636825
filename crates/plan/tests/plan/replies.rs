use serde_json::json;
use taskloom_plan::{TaskStream, parse_reply, reply_schema};

use crate::{assert_refused, jumble, plan};

const A: &str = r#"{"id": "a", "instruction": "Say \"}]\" 你好 \\"}"#;
const B: &str = r#"{"id": "b", "call": {"tool": "t", "arguments": {"tasks": [{"id": 1}]}}}"#;

/// The same two tasks, as different models wrap them.
fn wrappings() -> Vec<String> {
    let list = format!("[{A},\n {B}]");
    let bare = format!(r#"{{"goal": "the \"tasks\": [", "tasks" : {list}}}"#);
    vec![
        format!("Here [1] is \"the plan {{:\n```json\n{bare}\n```\nNot {{\"tasks\": [{A}]}}."),
        format!("<think>Maybe {{\"tasks\": [{B}]}}</think>{bare}"),
        format!(r#"As {{"tasks": [...]}}, {{"tasks": [{{...}}]}} or {{"tasks": []}}: {bare}"#),
        format!(r#"Given [{{"id": 1, "price": 2}}]: {{"plan": {bare}}}"#),
        format!(r#"{{"tasks": [{A}, {B},]"#),
        format!(r#""Well," I say: {bare}"#),
        json!({"tasks": list}).to_string(),
        json!({"tasks": [A, B]}).to_string(),
        json!(bare).to_string(),
        list,
        bare,
    ]
}

#[test]
fn a_plan_is_found_however_it_is_wrapped() {
    let expected = plan(format!("[{A}, {B}]").parse().unwrap()).tasks;
    for reply in wrappings() {
        assert_eq!(parse_reply(&reply).as_ref(), Ok(&expected), "{reply}");
    }
}

#[test]
fn harmless_slips_are_mended() {
    let reply = json!({"tasks": [
        {"id": 1, "instruction": "x", "title": "One", "output": "text", "tools": "read",
         "depends_on": null, "for_each": "", "call": {"tool": null}, "check": {}},
        {"id": 2, "depends_on": [1], "call": {"tool": "t", "arguments": "{\"a\": null}"},
         "check": {"command": null, "rubric": "r"}},
    ]});
    let expected = plan(json!([
        {"id": "1", "instruction": "x", "tools": ["read"]},
        {"id": "2", "depends_on": ["1"], "call": {"tool": "t", "arguments": {"a": null}},
         "check": {"rubric": "r"}},
    ]));
    assert_eq!(parse_reply(&reply.to_string()).unwrap(), expected.tasks);
}

#[test]
fn a_misspelt_key_is_a_defect() {
    for (key, meant) in [
        ("dependencies", "depends_on"),
        ("dependsOn", "depends_on"),
        ("deps", "depends_on"),
        ("tool", "tools"),
        ("forEach", "for_each"),
        ("instructions", "instruction"),
    ] {
        let reply = json!({"tasks": [{"id": "a", "instruction": "x", key: ["b"]}]}).to_string();
        let expected = format!("task `a`: unknown key `{key}`; did you mean `{meant}`?");
        assert_refused(parse_reply(&reply), &expected);
    }
}

#[test]
fn a_broken_reply_is_never_taken_for_a_shorter_plan() {
    for (rest, expected) in [
        ("", "task 2: the JSON is cut off"),
        (r#"{"id": "b", "instr"#, "task 2: the JSON is cut off"),
        (r#"{"id": "b" "instruction": "x"}]}"#, "task 2: invalid JSON"),
        (r#"{"instruction": "x"}]}"#, "task 2: missing field `id`"),
        (r#"{"id": "b", "optional": "yes"}]}"#, "task `b`: `optional`: invalid type"),
        ("...]}", "task 2: expected a JSON object"),
    ] {
        assert_refused(parse_reply(&format!(r#"{{"tasks": [{A}, {rest}"#)), expected);
    }
    let first_is_broken = format!(r#"{{"tasks": [{{id: "z"}}, {A}]}}"#);
    assert_refused(parse_reply(&first_is_broken), "task 1: invalid JSON");
    assert_refused(parse_reply("I cannot [sorry]."), "no plan found");
}

#[test]
fn a_planner_may_give_up_with_an_empty_list() {
    for reply in [r#"No way on: {"tasks": [ ]}"#, r#"{"tasks": "[]"}"#, "[]"] {
        assert_eq!(parse_reply(reply), Ok(Vec::new()), "{reply}");
    }
}

#[test]
fn a_task_is_given_as_soon_as_its_json_ends() {
    let mut stream = TaskStream::default();
    assert_eq!(stream.push(&format!(r#"{{"tasks": [{}"#, &A[..A.len() - 1])), []);
    assert_eq!(stream.push("}")[0].id.as_str(), "a");
    assert_eq!(stream.push(&format!(", {B}"))[0].id.as_str(), "b");
    assert_eq!(stream.push("]}"), []);
}

#[test]
fn every_way_of_splitting_a_reply_gives_the_same_tasks() {
    let noise = ["{", "}", "[", "]", "\"", "\\", ",", "界", " ", r#""tasks":"#, "<think>", A];
    let replies = wrappings();
    for seed in 0..3000 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut reply = rng.choice(&replies).unwrap().clone();
        let at = reply.floor_char_boundary(rng.usize(..reply.len()));
        reply.insert_str(at, &jumble(&mut rng, &noise, 3));

        let (mut stream, mut streamed, mut rest) = (TaskStream::default(), Vec::new(), &reply[..]);
        let longest = rng.usize(1..40);
        while !rest.is_empty() {
            let chunk = rest.split_at(rest.ceil_char_boundary(rng.usize(..=longest)));
            streamed.extend(stream.push(chunk.0));
            rest = chunk.1;
        }
        let whole = parse_reply(&reply).unwrap_or_else(|_| TaskStream::default().push(&reply));
        assert_eq!(streamed, whole, "seed {seed}: {reply}");
    }
}

#[test]
fn reply_schemas_allow_only_what_a_planner_should_write() {
    let task = json!({"id": "a", "instruction": "x", "depends_on": [], "tools": ["read"]});
    let allows = |count, key: &str, value| {
        let mut task = task.clone();
        task[key] = value;
        let schema = reply_schema(&["read".into()], &[]);
        jsonschema::is_valid(&schema, &json!({"tasks": vec![task; count]}))
    };
    assert!(allows(9, "check", json!({"rubric": "r"})));
    assert!(!allows(1, "model", json!("m")) && !allows(1, "tools", json!(["web"])));
}

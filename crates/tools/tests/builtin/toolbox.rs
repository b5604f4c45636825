use serde_json::json;
use taskloom_folder::Surroundings;
use taskloom_protocol::Effect;
use taskloom_tool::{Group, tool};

use crate::support::Desk;

#[tokio::test]
async fn a_scope_is_the_same_whatever_the_order_of_its_groups() {
    let toolbox = Desk::new().toolbox;
    let one = toolbox.scope(&["read".into(), "math".into()]).await.unwrap();
    let other = toolbox.scope(&["math".into(), "read".into(), "math".into()]).await.unwrap();
    assert_eq!(one.specs(), other.specs());
    assert_eq!(one.specs().len(), 4);
}

#[tokio::test]
async fn tools_keep_their_rules_in_a_configured_group() {
    let mine = json!({"tools": ["current_time", "write_file"]});
    let toolbox = Desk::with(json!({"groups": {"mine": mine}}), vec![]).toolbox;
    let scope = toolbox.scope(&["mine".into(), "write".into()]).await.unwrap();
    let clock = scope.admit("current_time", "").unwrap();
    assert_eq!((clock.group(), clock.asks()), ("mine", false));
    let write = scope.admit("write_file", r#"{"path": "a", "content": ""}"#).unwrap();
    assert_eq!((write.group(), write.asks(), write.effect()), ("write", true, Effect::Write));
    assert!(toolbox.is_read_only("read") && !toolbox.is_read_only("mine"));
}

#[tokio::test]
async fn only_the_offered_groups_can_be_reached() {
    let mut toolbox = Desk::new().toolbox;
    toolbox.scope(&["write".into()]).await.unwrap();
    let unknown = toolbox.offer_only(&["maths".into()]).unwrap_err().to_string();
    assert!(unknown.contains("`maths`") && unknown.contains("data, math, read"), "{unknown}");
    toolbox.offer_only(&["math".into()]).unwrap();
    assert!(toolbox.scope(&["write".into()]).await.is_err());
    assert_eq!(toolbox.group_of("write_file").await, None);
}

#[tokio::test]
async fn an_extra_group_replaces_a_built_in_one() {
    let clock = tool("current_time", "", Effect::Read, |()| async { Ok("noon") });
    let desk = Desk::with(json!({}), vec![Group::new("time", "").tool(clock).asks(true)]);
    assert_eq!(desk.text("current_time", json!({})).await, "noon");
    assert!(!desk.toolbox.is_read_only("time"));
}

#[test]
fn a_wrong_setting_is_named() {
    for (config, named) in [
        (json!({"groups": {"mine": {"tools": ["calc"]}}}), "groups.mine.tools"),
        (
            json!({"groups": {"g": {}}, "tools": {"g": {"command": ["true"]}}}),
            "two tool groups are named `g`",
        ),
        (json!({"shell": {"timeout_s": 0}}), "shell: `timeout_s` must be at least 1"),
        (json!({"files": {"deny": ["{a"]}}), "files.deny"),
    ] {
        let config = serde_json::from_value(config).unwrap();
        let error = taskloom_tools::toolbox(&config, Surroundings::default(), vec![]).unwrap_err();
        assert!(error.to_string().contains(named), "{error}");
    }
}

#[tokio::test]
async fn the_clock_knows_timezones() {
    let desk = Desk::new();
    let now = desk.text("current_time", json!({"timezone": "UTC"})).await;
    let (stamp, _) = now.split_once(' ').unwrap();
    assert!(stamp.parse::<jiff::Timestamp>().is_ok() && now.ends_with("day, UTC)"), "{now}");
    assert!(!desk.call("current_time", json!({"timezone": "Mars/Olympus"})).await.ok);
}

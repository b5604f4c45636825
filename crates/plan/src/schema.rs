//! JSON Schemas of plans: one for people's editors, and one to constrain a planner's reply.

use serde_json::{Value, json};
use taskloom_protocol::Plan;

/// The schema of a plan file, for editors.
pub fn json_schema() -> Value {
    let settings = schemars::generate::SchemaSettings::draft07();
    let mut schema = settings.into_generator().into_root_schema_for::<Plan>().to_value();
    schema["title"] = "taskloom plan".into();
    schema["properties"]["$schema"] =
        json!({"description": "Where an editor finds this schema.", "type": "string"});
    schema
}

/// The schema of a planner's reply, whose tasks may use these tool groups and specialists.
pub fn reply_schema(groups: &[String], agents: &[String]) -> Value {
    let mut task = full_task(list_of(groups));
    if !agents.is_empty() {
        task["properties"]["agent"] = json!({"type": "string", "enum": agents});
    }
    let tasks = json!({"type": "array", "items": task});
    let deliverables = json!({"type": "array", "items": {"type": "string"}});
    object(
        json!({"tasks": tasks, "deliverables": deliverables, "cannot": {"type": "string"}}),
        &["tasks"],
    )
}

fn list_of(names: &[String]) -> Value {
    match names {
        [] => json!({"type": "array", "items": {"type": "string"}, "maxItems": 0}),
        _ => json!({"type": "array", "items": {"type": "string", "enum": names}}),
    }
}

fn full_task(tools: Value) -> Value {
    let text = json!({"type": "string"});
    let any_object = json!({"type": "object", "additionalProperties": true});
    let check = |kind: &str| object(json!({kind: text}), &[kind]);
    let properties = json!({
        "id": text,
        "depends_on": {"type": "array", "items": text},
        "for_each": text,
        "attach": {"type": "array", "items": text},
        "instruction": text,
        "call": object(json!({"tool": text, "arguments": any_object}), &["tool", "arguments"]),
        "table": table(),
        "subplan": {"type": "boolean"},
        "tools": tools,
        "output_schema": any_object,
        "check": {"anyOf": [check("command"), check("rubric")]},
        "optional": {"type": "boolean"},
        "require_tool": {"type": "boolean"},
        "estimate_s": {"type": "number"},
        "max_steps": {"type": "integer"},
    });
    object(properties, &["id"])
}

fn table() -> Value {
    let (text, flag) = (json!({"type": "string"}), json!({"type": "boolean"}));
    let column = json!({
        "name": text,
        "description": text,
        "type": {"type": "string", "enum": ["text", "name", "number", "date", "boolean"]},
        "list": flag,
        "options": {"type": "array", "items": text},
        "look_for": text,
        "whole": flag,
        "merge": flag,
    });
    let columns = json!({"type": "array", "items": object(column, &["name"])});
    object(json!({"files": text, "row": text, "columns": columns, "save": text}), &["columns"])
}

fn object(properties: Value, required: &[&str]) -> Value {
    json!({
        "type": "object",
        "properties": properties,
        "required": required,
        "additionalProperties": false,
    })
}

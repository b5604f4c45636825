//! Reading one task as models really write it. What is mended or dropped never changes the meaning.

use serde_json::{Map, Value};
use taskloom_protocol::TaskSpec;

use crate::{PlanError, error::quoted};

/// Each key of a task, with other words that models use for it (in lower case, letters only).
const KEYS: [(&str, &[&str]); 17] = [
    ("id", &[]),
    (
        "depends_on",
        &["deps", "after", "needs", "requires", "prerequisites", "parents", "blockedby"],
    ),
    ("for_each", &["foreachitem", "mapover", "fanout"]),
    ("attach", &["attachment", "attachments"]),
    ("instruction", &[]),
    ("call", &["toolcall"]),
    ("table", &[]),
    ("agent", &["specialist", "assignee", "assignedto"]),
    ("subplan", &[]),
    ("tools", &["groups", "toolgroup", "toolgroups", "allowedtools", "requiredtools"]),
    ("output_schema", &["schema", "resultschema", "responseschema"]),
    ("check", &["rubric"]),
    ("optional", &["isoptional"]),
    ("require_tool", &[]),
    ("estimate_s", &["estimateseconds"]),
    ("max_steps", &[]),
    ("model", &[]),
];

/// Whether a value in a list that was not called `tasks` is meant as a task all the same.
pub(super) fn resembles_task(value: &Value) -> bool {
    let has = |key| value.get(key).is_some();
    has("id") && (has("instruction") || has("call") || has("table"))
}

/// The object that `value` holds as text, or else `value`.
pub(super) fn unquoted(value: Value) -> Value {
    let inner = value.as_str().and_then(|text| serde_json::from_str(text).ok());
    inner.filter(Value::is_object).unwrap_or(value)
}

/// Reads the task that stands at `position` in its list, counting from 1.
pub(super) fn task(value: Value, position: usize) -> Result<TaskSpec, PlanError> {
    let name = value["id"].as_str().map_or_else(|| position.to_string(), quoted);
    let task = match value {
        Value::Object(fields) => tidy(fields).and_then(decode),
        _ => Err(PlanError::new("expected a JSON object with `id` and `instruction`")),
    };
    task.map_err(|error| error.at(format!("task {name}")))
}

/// The keys of a task that mean nothing here, apart from those that only describe it.
pub(super) fn ignored_keys(task: &Value) -> impl Iterator<Item = &str> {
    const REMARKS: [&str; 8] =
        ["name", "title", "description", "reason", "reasoning", "rationale", "note", "notes"];
    let fields = task.as_object().into_iter().flatten().filter(|(_, value)| !is_blank(value));
    let is_used = |key: &str| key != "model" && KEYS.iter().any(|(known, _)| *known == key);
    fields.map(|(key, _)| key.as_str()).filter(move |key| !is_used(key) && !REMARKS.contains(key))
}

fn decode(fields: Map<String, Value>) -> Result<TaskSpec, PlanError> {
    serde_path_to_error::deserialize(Value::Object(fields)).map_err(|error| {
        let defect = PlanError::from_serde(&error.inner().to_string());
        match error.path().iter().next() {
            Some(key) => defect.at(quoted(&key.to_string())),
            None => defect,
        }
    })
}

fn tidy(fields: Map<String, Value>) -> Result<Map<String, Value>, PlanError> {
    let mut tidy = Map::new();
    for (key, value) in fields.into_iter().filter(|(_, value)| !value.is_null()) {
        if KEYS.iter().any(|(known, _)| *known == key) {
            let value = mend(&key, value);
            if !is_blank(&value) {
                tidy.insert(key, value);
            }
        } else if let Some(meant) = misspelling_of(&key) {
            let cause = format!("unknown key {}; did you mean `{meant}`?", quoted(&key));
            return Err(PlanError::new(cause));
        }
    }
    if tidy.contains_key("table") {
        // It has what it needs.
        tidy.remove("tools");
    }
    Ok(tidy)
}

fn mend(key: &str, value: Value) -> Value {
    match (key, value) {
        ("id", id) => number_as_text(id),
        ("depends_on" | "tools" | "attach", Value::Array(names)) => {
            names.into_iter().filter(|name| !is_blank(name)).map(number_as_text).collect()
        }
        ("depends_on" | "tools" | "attach", name) => mend(key, Value::Array(vec![name])),
        ("output_schema", schema) => unquoted(schema),
        ("table", Value::Object(fields)) => {
            let fields = fields.into_iter().filter(|(_, field)| !is_blank(field));
            fields.map(|(key, field)| (key.clone(), mend(&key, field))).collect()
        }
        ("columns", Value::Array(columns)) => columns.into_iter().map(mend_column).collect(),
        ("call" | "check", Value::Object(fields)) => fields
            .into_iter()
            .filter(|(_, field)| !is_blank(field))
            .map(
                |(key, field)| {
                    if key == "arguments" { (key, unquoted(field)) } else { (key, field) }
                },
            )
            .collect(),
        (_, value) => value,
    }
}

fn mend_column(column: Value) -> Value {
    let Value::Object(mut fields) = column else { return serde_json::json!({"name": column}) };
    fields.retain(|_, field| !is_blank(field));
    if fields.get("type").is_some_and(|kind| kind == "list" || kind == "array") {
        fields.remove("type");
        fields.insert("list".into(), true.into());
    }
    fields.into()
}

fn number_as_text(value: Value) -> Value {
    if value.is_number() { value.to_string().into() } else { value }
}

/// Whether `value` is one of the ways in which a model says "none".
fn is_blank(value: &Value) -> bool {
    value.is_null() || value == "" || value.as_object().is_some_and(Map::is_empty)
}

/// The known key that an unknown one was probably meant to be.
fn misspelling_of(key: &str) -> Option<&'static str> {
    let letters = |key: &str| key.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    let key = letters(key);
    if key.contains("depend") {
        return Some("depends_on");
    }
    let meant = KEYS.iter().find(|(known, synonyms)| {
        let known = letters(known);
        let slips = match known.len() {
            ..4 => 0,
            4..7 => 1,
            _ => 2,
        };
        synonyms.contains(&key.as_str()) || strsim::osa_distance(&key, &known) <= slips
    });
    meant.map(|(known, _)| *known)
}

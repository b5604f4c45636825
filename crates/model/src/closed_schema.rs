//! The subsets of JSON Schema that providers enforce. In Anthropic's, every object lists all of its
//! fields, and there are no bounds or references. In OpenAI's strict one, every field is required too.
//!
//! What is left out is still checked, since replies are validated against the original.

use serde_json::{Map, Value, json};

use crate::schema::{inline, merged};

const FORMATS: &str = "date-time time date duration email hostname uri ipv4 ipv6 uuid";
const STRICT_KEYWORDS: [&str; 9] = [
    "type",
    "enum",
    "description",
    "maxLength",
    "anyOf",
    "items",
    "properties",
    "required",
    "additionalProperties",
];
/// Anthropic compiles no schema that has more.
const MOST_UNIONS: usize = 16;

/// Whether OpenAI enforces the schema as it is.
pub(crate) fn is_strict(schema: &Value) -> bool {
    schema["type"] == "object" && is_strict_within(schema)
}

fn is_strict_within(schema: &Value) -> bool {
    let Some(node) = schema.as_object() else { return false };
    let is_required = |name: &String| {
        schema["required"].as_array().is_some_and(|all| all.iter().any(|it| it == name))
    };
    let has_all_fields = schema["additionalProperties"] == false
        && schema["properties"].as_object().is_some_and(|fields| fields.keys().all(is_required));
    node.keys().all(|key| STRICT_KEYWORDS.contains(&key.as_str()))
        && (node.contains_key("type") || node.contains_key("anyOf"))
        && (!allows(node, "object") || has_all_fields)
        && (!allows(node, "array") || node.contains_key("items"))
        && parts(schema).all(is_strict_within)
}

/// None if the subset would rule out a value that the reply may need, such as a map.
pub(crate) fn closed(schema: &Value) -> Option<Value> {
    let mut closed = close(&inline(schema))?;
    if unions_in(&closed) > MOST_UNIONS {
        prefer_text(&mut closed);
    }
    Some(closed)
}

fn parts(schema: &Value) -> impl Iterator<Item = &Value> {
    let fields = schema["properties"].as_object().into_iter().flat_map(Map::values);
    fields.chain(schema["anyOf"].as_array().into_iter().flatten()).chain(schema.get("items"))
}

fn unions_in(schema: &Value) -> usize {
    let is_union = schema["anyOf"].is_array() || schema["type"].is_array();
    usize::from(is_union) + parts(schema).map(unions_in).sum::<usize>()
}

/// A number that may be written as text must then be.
fn prefer_text(schema: &mut Value) {
    match schema {
        Value::Object(node) if node.get("type") == Some(&json!(["number", "string"])) => {
            node.insert("type".into(), "string".into());
        }
        Value::Object(node) => node.values_mut().for_each(prefer_text),
        Value::Array(all) => all.iter_mut().for_each(prefer_text),
        _ => {}
    }
}

fn allows(node: &Map<String, Value>, kind: &str) -> bool {
    let is_among = |kinds: &Value| kinds.as_array().is_some_and(|all| all.contains(&kind.into()));
    node.get("type").is_some_and(|it| it == kind || is_among(it))
}

/// Anthropic refuses an `enum` beside several types. Its values say their types anyway.
fn without_mixed_enum(mut node: Map<String, Value>) -> Value {
    let is_mixed = node.get("type").is_some_and(Value::is_array);
    let Some(mut values) = node.get("enum").and_then(Value::as_array).filter(|_| is_mixed).cloned()
    else {
        return node.into();
    };
    let is_nullable = allows(&node, "null") && values.contains(&Value::Null);
    values.retain(|value| !value.is_null());
    match values.iter().all(Value::is_string) {
        true => node.insert("type".into(), "string".into()),
        false => node.shift_remove("type"),
    };
    node.insert("enum".into(), values.into());
    if is_nullable { json!({"anyOf": [node, {"type": "null"}]}) } else { node.into() }
}

fn close(schema: &Value) -> Option<Value> {
    let node = merged(schema);
    let all = |schemas: &Value| schemas.as_array()?.iter().map(close).collect::<Option<Value>>();
    if let Some(variants) = node.get("anyOf").or(node.get("oneOf")) {
        let is_plain_union = !node.contains_key("properties") && !node.contains_key("items");
        return is_plain_union.then_some(Value::from_iter([("anyOf", all(variants)?)]));
    }
    let mut out = Map::new();
    for (key, value) in &node {
        let kept = match key.as_str() {
            "type" | "enum" | "required" | "description" => value.clone(),
            "format" if FORMATS.split(' ').any(|known| value == known) => value.clone(),
            "minItems" => value.as_u64()?.min(1).into(),
            "items" => close(value)?,
            "properties" => {
                let fields = value.as_object()?.iter();
                fields.map(|(name, field)| Some((name, close(field)?))).collect::<Option<_>>()?
            }
            "additionalProperties" if value == false => continue,
            "additionalProperties" | "patternProperties" | "prefixItems" => return None,
            _ => continue,
        };
        out.insert(key.clone(), kept);
    }
    let (is_object, is_array) = (allows(&out, "object"), allows(&out, "array"));
    let is_open = is_object && !out.contains_key("properties")
        || is_array && !out.contains_key("items")
        || !out.contains_key("type") && !out.contains_key("enum");
    if is_object {
        out.insert("additionalProperties".into(), false.into());
    }
    (!is_open).then(|| without_mixed_enum(out))
}

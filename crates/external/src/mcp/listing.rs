//! A server's list of tools, read so that an oddity in one tool costs nothing else.

use globset::Glob;
use serde_json::{Value, json};
use taskloom_protocol::ToolSpec;

use super::McpConfig;

/// How many defects are cut out of one schema, before all of it is given up.
const MAX_REPAIRS: usize = 100;

/// The tools of `listed` that `config` offers. None is needed twice, though pages can overlap.
pub(super) fn specs(listed: &[Value], config: &McpConfig) -> Result<Vec<ToolSpec>, String> {
    let mut specs = Vec::from_iter(listed.iter().filter_map(|tool| spec(tool, config)));
    specs.sort_by(|a, b| a.name.cmp(&b.name));
    specs.dedup_by(|a, b| a.name == b.name);
    let Some(patterns) = &config.tools else { return Ok(specs) };
    let mut matchers = Vec::new();
    for pattern in patterns {
        let glob =
            Glob::new(pattern).map_err(|error| format!("has a bad entry in `tools`: {error}"))?;
        let matcher = glob.compile_matcher();
        if !specs.iter().any(|spec| matcher.is_match(&spec.name)) {
            let names = Vec::from_iter(specs.iter().map(|spec| spec.name.as_str())).join(", ");
            return Err(format!(
                "has no tool `{pattern}`, which its `tools` names. It has: {names}"
            ));
        }
        matchers.push(matcher);
    }
    specs.retain(|spec| matchers.iter().any(|matcher| matcher.is_match(&spec.name)));
    Ok(specs)
}

fn spec(tool: &Value, config: &McpConfig) -> Option<ToolSpec> {
    let name = tool["name"].as_str()?;
    let description = tool["description"].as_str().or(tool["title"].as_str()).unwrap_or_default();
    let effect = *config.effects.get(name).unwrap_or(&config.effect);
    Some(ToolSpec::new(name, description, sound(tool["inputSchema"].clone()), effect))
}

/// `schema` without the keywords that are not valid JSON Schema. The server checks calls too.
fn sound(mut schema: Value) -> Value {
    for _ in 0..MAX_REPAIRS {
        if !schema.is_object() {
            break;
        }
        let Err(defect) = jsonschema::validator_for(&schema) else { return schema };
        let place = defect.instance_path().as_str().to_owned();
        let root = schema.clone();
        if !remove_broken_references(&mut schema, &root) && !remove(&mut schema, &place) {
            break;
        }
    }
    json!({"type": "object"})
}

/// Removes the keyword at or around `pointer`, and says whether there was one.
fn remove(schema: &mut Value, pointer: &str) -> bool {
    let Some((parent, key)) = pointer.rsplit_once('/') else { return false };
    let Some(Value::Object(fields)) = schema.pointer_mut(parent) else {
        return remove(schema, parent);
    };
    let key = key.replace("~1", "/").replace("~0", "~");
    match parent.ends_with("/properties") && fields.get(&key).is_some_and(|it| !it.is_object()) {
        // The parameter stays, and may be anything.
        true => fields.insert(key, json!({})).is_some(),
        false => fields.shift_remove(&key).is_some(),
    }
}

/// Also removes `$schema`, which may name a draft that is unknown here.
fn remove_broken_references(schema: &mut Value, root: &Value) -> bool {
    let leads_nowhere =
        |target: &str| target.strip_prefix('#').and_then(|place| root.pointer(place)).is_none();
    let mut unvisited = vec![schema];
    let mut removed = false;
    while let Some(value) = unvisited.pop() {
        match value {
            Value::Array(items) => unvisited.extend(items),
            Value::Object(fields) => {
                for key in ["$ref", "$schema"] {
                    if fields.get(key).and_then(Value::as_str).is_some_and(leads_nowhere) {
                        removed |= fields.shift_remove(key).is_some();
                    }
                }
                unvisited.extend(fields.values_mut());
            }
            _ => {}
        }
    }
    removed
}

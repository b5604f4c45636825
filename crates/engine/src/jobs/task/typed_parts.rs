//! A task with a schema, on files that do not fit: each part gives a result in that schema, and code
//! merges them.

use serde_json::{Value, json};

pub(super) const READER: &str = include_str!("prompts/typed-part.txt");

/// `schema` for a part, which may lack any of what the whole has.
pub(super) fn for_a_part(mut schema: Value) -> Value {
    let loosen = |schema: &mut Value| drop(schema.as_object_mut().map(|it| it.remove("minItems")));
    loosen(&mut schema);
    let fields = schema.get_mut("properties").and_then(Value::as_object_mut);
    for (_, field) in fields.into_iter().flatten() {
        loosen(field);
        *field = json!({"anyOf": [field.take(), {"type": "null"}]});
    }
    schema
}

/// What the parts say together. None if that takes judgement, as when two give different values.
pub(super) fn merged(results: Vec<Value>) -> Option<Value> {
    results.into_iter().try_fold(Value::Null, merge)
}

fn merge(known: Value, new: Value) -> Option<Value> {
    match (known, new) {
        (value, Value::Null) | (Value::Null, value) => Some(value),
        (Value::Array(mut known), Value::Array(mut new)) => {
            // A name comes up again, whereas two rows may be alike.
            new.retain(|entry| !(entry.is_string() && known.contains(entry)));
            known.append(&mut new);
            Some(known.into())
        }
        (Value::Object(mut known), Value::Object(new)) => {
            for (key, value) in new {
                let field = known.entry(key).or_insert(Value::Null);
                *field = merge(field.take(), value)?;
            }
            Some(known.into())
        }
        // Equal numbers may be counts, which add up.
        (known, new) => (known == new && !known.is_number()).then_some(known),
    }
}

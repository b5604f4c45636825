//! Checks JSON from a model against a schema. A valid value is never altered, and an invalid one
//! only where the schema asks for another type and the change loses nothing.

use jsonschema::{
    JsonType, ValidationError, Validator,
    error::{TypeKind, ValidationErrorKind},
};
use serde_json::Value;
use taskloom_protocol::text::excerpt;

/// Each round of coercion can uncover one more level of values that were quoted once too often.
const COERCION_ROUNDS: usize = 6;
const DEFECTS_NAMED: usize = 8;

/// A compiled JSON Schema.
#[derive(Debug)]
pub struct Schema(Validator);

impl Schema {
    /// Compiles `schema`, or says what is wrong with it. References to other documents are refused.
    pub fn new(schema: &Value) -> Result<Self, String> {
        Validator::new(schema).map(Self).map_err(|error| describe(&error))
    }

    /// As [`Self::new`], where a `format` such as `date` is a demand and not only a hint.
    pub fn with_formats(schema: &Value) -> Result<Self, String> {
        let options = jsonschema::options().should_validate_formats(true);
        options.build(schema).map(Self).map_err(|error| describe(&error))
    }

    /// Gives `value` back, coerced if need be, or names the fields that do not fit.
    pub fn check(&self, mut value: Value) -> Result<Value, String> {
        for _ in 0..COERCION_ROUNDS {
            if self.0.is_valid(&value) {
                return Ok(value);
            }
            let repairs: Vec<_> = self.0.iter_errors(&value).flat_map(|e| repairs(&e)).collect();
            if repairs.is_empty() {
                break;
            }
            repairs.into_iter().for_each(|repair| repair.apply(&mut value));
        }
        let defects = self.0.iter_errors(&value).take(DEFECTS_NAMED);
        let defects: Vec<_> = defects.map(|error| describe(&error)).collect();
        if defects.is_empty() { Ok(value) } else { Err(defects.join("; ")) }
    }
}

/// A change to the value at a JSON pointer.
enum Repair {
    Replace(String, Value),
    /// Models write null for a field that they mean to leave out.
    DropField(String),
}

impl Repair {
    fn apply(self, root: &mut Value) {
        match self {
            Self::Replace(pointer, value) => {
                if let Some(place) = root.pointer_mut(&pointer) {
                    *place = value;
                }
            }
            Self::DropField(pointer) => {
                if let Some((parent, field)) = pointer.rsplit_once('/')
                    && let Some(Value::Object(fields)) = root.pointer_mut(parent)
                {
                    fields.shift_remove(&unescape(field));
                }
            }
        }
    }
}

fn repairs(error: &ValidationError<'_>) -> Vec<Repair> {
    let pointer = || error.instance_path().as_str().to_owned();
    match error.kind() {
        _ if error.instance().is_null() => vec![Repair::DropField(pointer())],
        ValidationErrorKind::Type { kind } => {
            let coerced = coerce(error.instance(), |wanted| match kind {
                TypeKind::Single(kind) => *kind == wanted,
                TypeKind::Multiple(kinds) => kinds.contains(wanted),
            });
            coerced.map(|value| Repair::Replace(pointer(), value)).into_iter().collect()
        }
        ValidationErrorKind::AnyOf { context } | ValidationErrorKind::OneOfNotValid { context } => {
            // The first alternative whose every defect has a repair.
            let mended = context.iter().find_map(|defects| {
                let each = defects.iter().map(|e| Some(repairs(e)).filter(|r| !r.is_empty()));
                each.collect::<Option<Vec<_>>>()
            });
            mended.into_iter().flatten().flatten().collect()
        }
        _ => Vec::new(),
    }
}

fn coerce(value: &Value, wants: impl Fn(JsonType) -> bool) -> Option<Value> {
    let text = match value {
        Value::String(text) => text.trim(),
        // A fraction may have lost digits already: 1.10 is not the version "1.1".
        Value::Number(number) if !number.is_f64() && wants(JsonType::String) => {
            return Some(number.to_string().into());
        }
        _ => return None,
    };
    let parsed = match text {
        "True" | "TRUE" => Value::Bool(true),
        "False" | "FALSE" => Value::Bool(false),
        _ => serde_json::from_str(text).ok()?,
    };
    let fits = match &parsed {
        Value::Null => wants(JsonType::Null),
        Value::Bool(_) => wants(JsonType::Boolean),
        Value::Number(n) if !n.is_f64() => wants(JsonType::Integer) || wants(JsonType::Number),
        // Without a point or an exponent, this was an integer too large to keep whole.
        Value::Number(_) if !text.contains(['.', 'e', 'E']) => false,
        Value::Number(n) => {
            wants(JsonType::Number) || wants(JsonType::Integer) && n.as_f64()?.fract() == 0.0
        }
        Value::String(_) => false,
        Value::Array(_) => wants(JsonType::Array),
        Value::Object(_) => wants(JsonType::Object),
    };
    fits.then_some(parsed)
}

fn describe(error: &ValidationError<'_>) -> String {
    let defect = error.masked_with(excerpt(&error.instance().to_string(), 80)).to_string();
    let defect = excerpt(&defect, 600);
    match error.instance_path().as_str().strip_prefix('/') {
        Some(path) => format!("`{}`: {defect}", unescape(&path.replace('/', "."))),
        None => defect.into_owned(),
    }
}

fn unescape(pointer: &str) -> String {
    pointer.replace("~1", "/").replace("~0", "~")
}

//! What a schema tells about a value before the value exists. In doubt, a reference is allowed.

use serde_json::Value;
use taskloom_protocol::TaskSpec;

use crate::{PlanError, error::quoted};

/// Keywords by which a schema can allow more than its `properties` and `items` say.
const WIDENING: [&str; 7] =
    ["allOf", "anyOf", "oneOf", "if", "patternProperties", "prefixItems", "$ref"];

#[derive(Clone, Copy, Debug)]
pub(crate) enum Shape<'s> {
    Unknown,
    /// The value meets `schema`, which is a part of `root`.
    Described {
        root: &'s Value,
        schema: &'s Value,
    },
    /// The output of a `for_each` task that has this `output_schema`.
    Gathered(Option<&'s Value>),
}

impl<'s> Shape<'s> {
    pub(crate) fn of_output(task: &'s TaskSpec) -> Self {
        let schema = task.output_schema.as_ref();
        if task.fans_out() { Self::Gathered(schema) } else { Self::whole(schema) }
    }

    fn whole(schema: Option<&'s Value>) -> Self {
        schema.map_or(Self::Unknown, |root| Self::part(root, Some(root)))
    }

    fn part(root: &'s Value, schema: Option<&'s Value>) -> Self {
        let target = |schema: &Value| root.pointer(schema["$ref"].as_str()?.strip_prefix('#')?);
        let alias = schema.filter(|schema| schema.get("properties").is_none());
        match alias.and_then(target).or(schema) {
            Some(schema) if WIDENING.iter().all(|keyword| schema.get(keyword).is_none()) => {
                Self::Described { root, schema }
            }
            _ => Self::Unknown,
        }
    }

    /// The shape of this list's items, or `None` if it cannot be a list.
    pub(crate) fn item(self) -> Option<Self> {
        match self {
            Self::Unknown => Some(Self::Unknown),
            Self::Gathered(schema) => Some(Self::whole(schema)),
            Self::Described { root, schema } => {
                allows(schema, "array").then(|| Self::part(root, schema.get("items")))
            }
        }
    }

    /// The shape of a field, or of the item at an index.
    pub(crate) fn step(self, step: &str) -> Result<Self, PlanError> {
        let item = step.parse::<usize>().ok().and_then(|_| self.item());
        let lacking = |why| PlanError::new(format!("there is no field {}: {why}", quoted(step)));
        match self {
            Self::Unknown => Ok(self),
            Self::Gathered(_) => {
                item.ok_or_else(|| lacking("a `for_each` task gives a list".into()))
            }
            Self::Described { schema, .. } if !allows(schema, "object") => {
                item.ok_or_else(|| lacking(format!("the schema's type is {}", schema["type"])))
            }
            Self::Described { root, schema } => {
                let Some(fields) = schema["properties"].as_object() else {
                    return Ok(Self::Unknown);
                };
                let others = schema.get("additionalProperties").filter(|others| **others != false);
                let field = fields.get(step).or(others).map(|field| Self::part(root, Some(field)));
                field.ok_or_else(|| {
                    PlanError::unknown("field", step, fields.keys().map(String::as_str))
                })
            }
        }
    }
}

fn allows(schema: &Value, kind: &str) -> bool {
    match &schema["type"] {
        Value::String(only) => only == kind,
        Value::Array(kinds) => kinds.iter().any(|allowed| allowed == kind),
        _ => true,
    }
}

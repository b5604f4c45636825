//! How a reply is held to a schema, given what the server has refused.

use std::borrow::Cow;

use serde_json::{Map, Value, json, value::RawValue};
use taskloom_protocol::Digest;

use crate::{
    closed_schema::{closed, is_strict},
    dialect::Dialect,
    quirks::{Adjustment, Quirks, SentFormat},
};

/// The one field of the object that a schema for anything else is wrapped in.
const FIELD: &str = "value";
pub(super) const WRAPPING_NOTE: &str =
    "\n\nPut the JSON of your reply in the field \"value\" of an object.";

pub(super) enum Format<'a> {
    Schema { schema: Cow<'a, Value>, original: &'a Value, is_wrapped: bool, is_strict: bool },
    AnyObject,
}

impl<'a> Format<'a> {
    /// The tightest form that the server may take.
    pub fn choose(original: &'a Value, dialect: &dyn Dialect, quirks: &Quirks) -> Option<Self> {
        let may_be_object = original.get("type").is_none_or(|kind| kind == "object");
        let has_json_mode = dialect.has_json_mode() && !quirks.has(&Adjustment::NoJsonObject);
        Self::enforcing(original, dialect, quirks)
            .or_else(|| (may_be_object && has_json_mode).then_some(Self::AnyObject))
    }

    fn enforcing(original: &'a Value, dialect: &dyn Dialect, quirks: &Quirks) -> Option<Self> {
        if quirks.refuses_schema(original) {
            return None;
        }
        let is_wrapped = original["type"] != "object" && quirks.has(&Adjustment::WrapRoots);
        let mut schema =
            if is_wrapped { Cow::Owned(wrap(original)) } else { Cow::Borrowed(original) };
        let must_be_strict = quirks.has(&Adjustment::StrictSchemas);
        if must_be_strict || dialect.needs_closed_schemas() {
            schema = Cow::Owned(closed(&schema)?);
        }
        let is_strict = must_be_strict || is_strict(&schema) && !quirks.refuses_as_strict(original);
        Some(Self::Schema { schema, original, is_wrapped, is_strict })
    }

    pub fn is_wrapped(&self) -> bool {
        matches!(self, Self::Schema { is_wrapped: true, .. })
    }

    pub fn sent(&self) -> SentFormat {
        match self {
            Self::Schema { schema, original, is_strict, .. } => SentFormat::Schema {
                is_strict: *is_strict,
                digest: Digest::of_serialized(original),
                is_object: schema["type"] == "object",
            },
            Self::AnyObject => SentFormat::AnyObject,
        }
    }
}

fn wrap(schema: &Value) -> Value {
    let mut inner = schema.as_object().cloned().unwrap_or_default();
    // References count from the root.
    let definitions = ["$defs", "definitions"].map(|key| inner.shift_remove_entry(key));
    let mut outer = Map::from_iter([
        ("type".into(), "object".into()),
        ("properties".into(), json!({FIELD: inner})),
        ("required".into(), json!([FIELD])),
        ("additionalProperties".into(), false.into()),
    ]);
    outer.extend(definitions.into_iter().flatten());
    outer.into()
}

/// What a reply to a wrapped schema holds, as it was written.
pub(super) fn unwrap(reply: &str) -> Option<&str> {
    let mut fields: std::collections::BTreeMap<String, &RawValue> =
        serde_json::from_str(reply).ok()?;
    fields.remove(FIELD).filter(|_| fields.is_empty()).map(RawValue::get)
}

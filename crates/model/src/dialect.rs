//! The conventions of an API that shape a request before it is written.

use serde_json::Value;

use crate::quirks::Quirks;

/// What a request's optional fields depend on.
#[derive(Clone, Copy)]
pub(crate) struct Needs<'a> {
    /// The most tokens of the reply.
    pub cap: Option<u64>,
    pub is_stream: bool,
    pub quirks: &'a Quirks,
}

/// An API's path, headers, fields and limits. The defaults are OpenAI's ways.
pub(crate) trait Dialect: Sync {
    /// What follows the base URL.
    fn path(&self) -> &'static str;

    /// A tool as an entry of a request's `tools`.
    fn advertise(&self, name: &str, description: &str, parameters: Value) -> Value;

    /// The fields that a request can do without, if the server refuses them.
    fn options(&self, needs: Needs<'_>) -> Vec<(&'static str, Value)>;

    /// OpenTelemetry's name for whoever defines the API.
    fn provider(&self) -> &'static str {
        "openai"
    }

    fn headers(&self, key: Option<String>) -> Vec<(&'static str, String)> {
        Vec::from_iter(key.map(|key| ("authorization", format!("Bearer {key}"))))
    }

    fn default_temperature(&self) -> Option<f64> {
        Some(0.0)
    }

    /// The cap on a reply when the settings give none, if the API needs one.
    fn default_cap(&self, _window: u64) -> Option<u64> {
        None
    }

    /// Whether a reply's schema must be [closed](crate::closed_schema).
    fn needs_closed_schemas(&self) -> bool {
        false
    }

    /// Whether a reply can be held to any JSON object, without a schema.
    fn has_json_mode(&self) -> bool {
        true
    }

    /// Whether some servers call a reply completed even when the cap cut it.
    fn may_hide_a_cut(&self) -> bool {
        false
    }
}

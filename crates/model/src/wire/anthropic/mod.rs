//! Anthropic's Messages API.

mod reply;
mod request;

use serde_json::{Value, json};

use super::{Body, Outgoing, PartialReply, Wire};
use crate::{
    dialect::{Dialect, Needs},
    failed_attempt::FailedAttempt,
};

/// What every current model can write in one reply.
const LONGEST_DEFAULT_CAP: u64 = 32_000;

pub(super) struct Anthropic;

impl Dialect for Anthropic {
    fn path(&self) -> &'static str {
        "/messages"
    }

    fn provider(&self) -> &'static str {
        "anthropic"
    }

    fn headers(&self, key: Option<String>) -> Vec<(&'static str, String)> {
        let key = key.map(|key| ("x-api-key", key));
        key.into_iter().chain([("anthropic-version", "2023-06-01".into())]).collect()
    }

    /// Current models refuse one, and so does any model while it thinks.
    fn default_temperature(&self) -> Option<f64> {
        None
    }

    fn default_cap(&self, window: u64) -> Option<u64> {
        Some(LONGEST_DEFAULT_CAP.min(window.div_ceil(4)))
    }

    fn needs_closed_schemas(&self) -> bool {
        true
    }

    fn has_json_mode(&self) -> bool {
        false
    }

    fn advertise(&self, name: &str, description: &str, parameters: Value) -> Value {
        json!({"name": name, "description": description, "input_schema": parameters})
    }

    fn options(&self, _: Needs<'_>) -> Vec<(&'static str, Value)> {
        Vec::new()
    }
}

impl Wire for Anthropic {
    fn write(&self, out: &Outgoing<'_>, body: &mut Body) -> serde_json::Result<()> {
        request::write(out, body)
    }

    fn read(
        &self,
        json: &[u8],
        is_whole: bool,
        partial: &mut PartialReply,
    ) -> Result<(), FailedAttempt> {
        reply::read(json, is_whole, partial)
    }
}

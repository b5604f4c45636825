//! OpenAI's Responses API.

mod reply;
mod request;

use serde_json::{Value, json};

use super::{Body, Outgoing, PartialReply, Wire};
use crate::{
    dialect::{Dialect, Needs},
    failed_attempt::FailedAttempt,
};

pub(super) struct Responses;

impl Dialect for Responses {
    fn path(&self) -> &'static str {
        "/responses"
    }

    fn advertise(&self, name: &str, description: &str, parameters: Value) -> Value {
        // This API is strict unless told otherwise, which would make every field required.
        json!({"name": name, "description": description, "parameters": parameters,
               "type": "function", "strict": false})
    }

    fn options(&self, needs: Needs<'_>) -> Vec<(&'static str, Value)> {
        let cap = needs.cap.map(|cap| ("max_output_tokens", cap.into()));
        let stateless =
            [("store", false.into()), ("include", json!(["reasoning.encrypted_content"]))];
        cap.into_iter().chain(stateless).collect()
    }

    fn may_hide_a_cut(&self) -> bool {
        true
    }
}

impl Wire for Responses {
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

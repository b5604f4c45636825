//! Chat completions, which nearly every server speaks.

mod reply;
mod request;

use async_openai::types::chat::{ChatCompletionTool, ChatCompletionTools, FunctionObject};
use serde_json::{Value, json};

use super::{Body, Outgoing, PartialReply, Wire};
use crate::{
    dialect::{Dialect, Needs},
    failed_attempt::FailedAttempt,
};

pub(super) struct Chat;

impl Dialect for Chat {
    fn path(&self) -> &'static str {
        "/chat/completions"
    }

    fn advertise(&self, name: &str, description: &str, parameters: Value) -> Value {
        let function = FunctionObject {
            name: name.into(),
            description: Some(description.into()),
            parameters: Some(parameters),
            strict: None,
        };
        json!(ChatCompletionTools::Function(ChatCompletionTool { function }))
    }

    fn options(&self, needs: Needs<'_>) -> Vec<(&'static str, Value)> {
        let cap_name =
            if needs.quirks.omits("max_tokens") { "max_completion_tokens" } else { "max_tokens" };
        let cap = needs.cap.map(|cap| (cap_name, cap.into()));
        let usage = needs.is_stream.then(|| ("stream_options", json!({"include_usage": true})));
        cap.into_iter().chain(usage).collect()
    }
}

impl Wire for Chat {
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

//! What the agent loop asks of a language model, in no vendor's form.

use std::{fmt, sync::Arc, time::Duration};

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use taskloom_protocol::{Doubt, Message, Price, ToolSpec, Turn, Usage};

use crate::ModelError;

/// A language model.
///
/// Many agents call one model at once. A call is cancelled by dropping its future.
#[async_trait]
pub trait Model: Send + Sync {
    /// What the model is called, holds and costs.
    fn profile(&self) -> ModelProfile;

    /// Produces the next turn. Retrying is the model's own job: an error is final for the request.
    async fn complete(&self, request: ModelRequest<'_>) -> Result<ModelReply, ModelError>;
}

#[async_trait]
impl<M: Model + ?Sized> Model for Arc<M> {
    fn profile(&self) -> ModelProfile {
        M::profile(self)
    }

    async fn complete(&self, request: ModelRequest<'_>) -> Result<ModelReply, ModelError> {
        M::complete(self, request).await
    }
}

/// What an agent must know about its model before it sends anything.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ModelProfile {
    /// The model's name. A rerun redoes the work of a model whose name changed.
    pub name: String,
    /// How many tokens a request and its reply may hold together.
    pub context_window: u64,
    /// The usual cap on a reply, if there is one.
    pub max_output_tokens: Option<u64>,
    /// What it costs.
    pub price: Option<Price>,
    /// Whether it takes images. If not, a notice that it cannot see them is sent in their place.
    pub images: bool,
    /// Whether its reasoning holds only while a conversation's tools stay the same.
    pub needs_fixed_tools: bool,
    /// A digest of the settings that decide a reply, besides the request: the endpoint, the API,
    /// the temperature and the like. A rerun redoes the work of a model whose fingerprint changed.
    /// Without one, only the name is compared.
    pub fingerprint: Option<String>,
}

impl ModelProfile {
    /// A model with no cap on replies and no price, which takes no images.
    pub fn new(name: impl Into<String>, context_window: u64) -> Self {
        Self {
            name: name.into(),
            context_window,
            max_output_tokens: None,
            price: None,
            images: false,
            needs_fixed_tools: false,
            fingerprint: None,
        }
    }
}

/// One request for a turn.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct ModelRequest<'a> {
    /// The system prompt.
    pub system: &'a str,
    /// The conversation. It starts with a user message, and every call is followed by its result.
    pub messages: &'a [Message],
    /// The tools that the model may call.
    pub tools: &'a [ToolSpec],
    /// What the agent needs next. The conversation says so too, so a model may ignore this.
    pub next: NextMove,
    /// A JSON Schema for the reply's text. The prompt describes it too and the caller validates the
    /// reply, so a model that cannot enforce it ignores it.
    pub schema: Option<&'a Value>,
    /// A cap on the reply that must be kept. It replaces the profile's.
    pub max_output_tokens: Option<u64>,
    /// Told what happens while the request is under way.
    pub progress: &'a (dyn Fn(ModelProgress<'_>) + Send + Sync),
}

impl<'a> ModelRequest<'a> {
    /// A request with no tools, schema, cap or listener.
    pub fn new(system: &'a str, messages: &'a [Message]) -> Self {
        Self {
            system,
            messages,
            tools: &[],
            next: NextMove::Any,
            schema: None,
            max_output_tokens: None,
            progress: &|_| {},
        }
    }
}

impl fmt::Debug for ModelRequest<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("ModelRequest");
        fields.field("system", &self.system).field("messages", &self.messages);
        fields.field("tools", &self.tools).finish_non_exhaustive()
    }
}

/// What a reply should be, when there are tools to call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NextMove {
    /// A call or an answer.
    Any,
    /// A call, since an answer without one would be sent back.
    Call,
    /// An answer, since the calls are going round in circles.
    Answer,
}

/// Something that happens during a request.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum ModelProgress<'a> {
    /// More of the reply's visible text.
    Text(&'a str),
    /// The text so far is void, because the request starts again.
    Restart,
    /// The request is held back.
    Delay {
        /// For how long.
        delay: Duration,
        /// Why.
        reason: &'a str,
    },
    /// Something that the user should know.
    Warning(&'a str),
    /// The model was not given all of the request.
    Doubt(&'a Doubt),
    /// An attempt failed, and the server still counted this for it.
    Spent(Usage),
}

/// A model's reply.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ModelReply {
    /// What it said.
    pub turn: Turn,
    /// Whether the turn can be taken as it is.
    #[serde(default, skip_serializing_if = "Finish::is_complete")]
    pub finish: Finish,
    /// What the call used. It is estimated when absent, and priced by the profile when it has no
    /// cost.
    pub usage: Option<Usage>,
    /// The name of the model that answered, if it stood in for the one that was asked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fallback: Option<String>,
    /// Whether it was shown none of the request's images, since it takes none.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub was_blind: bool,
}

impl ModelReply {
    /// A complete reply of unknown usage.
    pub fn new(turn: Turn) -> Self {
        Self { turn, finish: Finish::Complete, usage: None, fallback: None, was_blind: false }
    }
}

/// How a reply ended.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Finish {
    /// The model said all that it meant to.
    #[default]
    Complete,
    /// The reply was cut at the cap on its length.
    Length,
    /// The model tried to call a tool and garbled it. The text tells the model what to mend.
    Malformed(String),
}

impl Finish {
    fn is_complete(&self) -> bool {
        *self == Self::Complete
    }
}

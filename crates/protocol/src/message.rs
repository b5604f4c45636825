//! A conversation in no vendor's form. The system prompt is not a message: a request has one.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Image;

/// One entry of a conversation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Message {
    /// What the model is asked or told.
    User(String),
    /// What the model said.
    Assistant(Turn),
    /// The result of one call in the assistant's last turn.
    Tool(ToolResult),
    /// Images that belong to the user message before this one. Only a model that takes images is
    /// sent this.
    Images(Vec<Image>),
}

/// What a model said in one reply.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Turn {
    /// The visible text, without reasoning.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub text: String,
    /// The tools that it asks to run.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<ToolCall>,
    /// Whatever the model that made this turn needs back, such as reasoning and signatures.
    /// It is stored and returned untouched.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<Value>,
}

impl Turn {
    /// A turn with this text and these calls.
    pub fn new(text: impl Into<String>, calls: Vec<ToolCall>) -> Self {
        Self { text: text.into(), calls, state: None }
    }
}

/// A model's request to run a tool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ToolCall {
    /// Pairs the call with its result. Unique within a turn only.
    pub id: String,
    /// The tool's name.
    pub name: String,
    /// The arguments as the model wrote them, which may not be valid JSON.
    pub arguments: String,
}

impl ToolCall {
    /// A call of the tool `name`.
    pub fn new(
        id: impl Into<String>,
        name: impl Into<String>,
        arguments: impl Into<String>,
    ) -> Self {
        Self { id: id.into(), name: name.into(), arguments: arguments.into() }
    }
}

/// What a tool call gave.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolResult {
    /// The id of the call.
    pub call_id: String,
    /// The result or the error, never empty.
    pub text: String,
    /// The images that go with the text.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
}

impl ToolResult {
    /// The result of the call `call_id`.
    pub fn new(call_id: impl Into<String>, text: impl Into<String>) -> Self {
        Self { call_id: call_id.into(), text: text.into(), images: Vec::new() }
    }
}

/// What running a tool does to the world. It decides which calls run side by side, start early,
/// are repeated after a crash and are checked again by a rerun.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Effect {
    /// Changes nothing.
    #[serde(alias = "Read", alias = "READ")]
    Read,
    /// Running it twice leaves the world as running it once does.
    #[serde(alias = "Idempotent", alias = "IDEMPOTENT")]
    Idempotent,
    /// Must not happen twice.
    #[default]
    #[serde(alias = "Write", alias = "WRITE")]
    Write,
}

/// A tool as a model sees it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolSpec {
    /// The name that calls use.
    pub name: String,
    /// When to use the tool, with an example argument.
    pub description: String,
    /// A JSON Schema for the arguments.
    pub parameters: Value,
    /// What a call does to the world.
    pub effect: Effect,
    /// See [`Self::with_shell_argument`].
    #[serde(skip)]
    #[doc(hidden)]
    pub shell_argument: Option<String>,
}

impl ToolSpec {
    /// Describes a tool.
    pub fn new(
        name: impl Into<String>,
        description: impl Into<String>,
        parameters: Value,
        effect: Effect,
    ) -> Self {
        let name = name.into();
        let description = description.into();
        Self { name, description, parameters, effect, shell_argument: None }
    }

    /// Says that a shell runs this argument, so that the values which a plan's references put into
    /// it are quoted.
    #[must_use]
    pub fn with_shell_argument(self, name: impl Into<String>) -> Self {
        Self { shell_argument: Some(name.into()), ..self }
    }
}

/// Why a tool call failed. The model reads it, so it should say how to mend the call.
pub type ToolError = Box<dyn std::error::Error + Send + Sync>;

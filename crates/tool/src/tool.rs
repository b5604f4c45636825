//! What a tool is.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;
use taskloom_protocol::{ToolError, ToolSpec};

use crate::{Output, ToolContext, ToolOutput};

/// Something that an agent can do.
///
/// Implement [`call`](Self::call) if the result is text alone, and else [`output`](Self::output).
///
/// Calls come from many agents at once, with arguments that already meet the schema. A call is
/// cancelled by dropping its future. An error or a panic goes back to the model as the result.
#[async_trait]
pub trait Tool: Send + Sync {
    /// The tool's name, description, schema and effect.
    fn spec(&self) -> ToolSpec;

    /// Does the work, and gives the text that the model reads.
    async fn call(&self, _arguments: Value, _context: &ToolContext) -> Result<String, ToolError> {
        Err(format!("the tool `{}` does not implement `Tool::call`", self.spec().name).into())
    }

    /// Does the work, and gives the text with its data, passages and doubts. This is what a run
    /// calls. By default it is the text of [`call`](Self::call).
    async fn output(&self, arguments: Value, context: &ToolContext) -> Result<Output, ToolError> {
        self.call(arguments, context).await.map(Output::from)
    }

    /// What the call would do, for the person who approves it. By default they see the arguments.
    async fn preview(&self, _arguments: &Value, _context: &ToolContext) -> Option<String> {
        None
    }

    /// Whether a rerun that does not repeat a call may give a model its earlier `result`.
    #[doc(hidden)]
    async fn may_be_told_again(&self, _result: &ToolOutput) -> bool {
        true
    }
}

#[async_trait]
impl<T: Tool + ?Sized> Tool for Arc<T> {
    fn spec(&self) -> ToolSpec {
        T::spec(self)
    }

    async fn call(&self, arguments: Value, context: &ToolContext) -> Result<String, ToolError> {
        T::call(self, arguments, context).await
    }

    async fn output(&self, arguments: Value, context: &ToolContext) -> Result<Output, ToolError> {
        T::output(self, arguments, context).await
    }

    async fn preview(&self, arguments: &Value, context: &ToolContext) -> Option<String> {
        T::preview(self, arguments, context).await
    }

    async fn may_be_told_again(&self, result: &ToolOutput) -> bool {
        T::may_be_told_again(self, result).await
    }
}

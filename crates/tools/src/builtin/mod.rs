//! The groups that need no other program. Their results are deterministic, the clock's aside,
//! because a rerun repeats reads and compares the text.

mod ask;
mod binary_names;
mod data;
mod math;
mod page;
mod read;
mod search;
mod time;
mod write;

use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;
use taskloom_protocol::{Effect, Image, ToolSpec};

pub use self::data::{ListTable, TABLE_EXTENSIONS, item_row};
pub(crate) use self::data::{TableCache, lists_group};
use crate::{
    Group, Tool, ToolContext, ToolError, Trace,
    files::{Files, Workspace},
    typed,
};

pub(crate) fn groups(files: &Arc<Files>) -> Vec<Group> {
    vec![math::group(), time::group(), read::group(files), write::group(files), data::group(files)]
}

/// A result that may hold more than text.
#[derive(Default)]
struct Reply {
    text: String,
    images: Vec<Image>,
    /// Worth making only if [`Workspace::wants_data`].
    data: Option<Value>,
}

impl From<String> for Reply {
    fn from(text: String) -> Self {
        Self { text, ..Self::default() }
    }
}

/// A tool that reads the working folder with a blocking function.
struct Reader<A, R = String> {
    files: Arc<Files>,
    name: &'static str,
    description: &'static str,
    read: fn(&mut Workspace, A) -> Result<R, ToolError>,
}

#[async_trait]
impl<A, R> Tool for Reader<A, R>
where
    A: DeserializeOwned + JsonSchema + Send + 'static,
    R: Into<Reply> + Send + 'static,
{
    fn spec(&self) -> ToolSpec {
        ToolSpec::new(self.name, self.description, typed::parameters::<A>(), Effect::Read)
    }

    async fn call(&self, arguments: Value, context: &ToolContext) -> Result<String, ToolError> {
        let read = self.read;
        let arguments = typed::parse(&arguments)?;
        let work = move |workspace: &mut Workspace| read(workspace, arguments);
        let (result, trace) = self.files.with_workspace(&context.call, work).await;
        *context.trace.lock() = Trace { result_tokens: context.call.result_tokens, ..trace };
        let Reply { text, images, data } = result?.into();
        *context.images.lock() = images;
        if let Some(data) = data {
            context.set_data(data);
        }
        Ok(text)
    }
}

//! The groups that need no other program. Their results are deterministic, the clock's aside,
//! because a rerun repeats reads and compares the text.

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
use taskloom_folder::{Files, Trace, Workspace};
use taskloom_formats::documents::DocumentReader;
use taskloom_protocol::{Effect, Image, ToolSpec};
use taskloom_tool::{Group, Tool, ToolContext, ToolError, typed};

use self::data::WriteTable;
pub(crate) use self::data::{Sql, lists_group};
pub use self::data::{TABLE_EXTENSIONS, outline_of_list};

pub(crate) fn groups(
    files: &Arc<Files>,
    documents: &Arc<DocumentReader>,
    sql: &Arc<Sql>,
) -> [Group; 5] {
    let write = write::group(files).tool(WriteTable(Arc::clone(sql)));
    [math::group(), time::group(), read::group(files, documents), write, data::group(sql)]
}

/// What a tool that reads needs, besides the folder.
struct Reading {
    documents: Arc<DocumentReader>,
    result_tokens: Option<u64>,
    wants_data: bool,
}

/// A result that may hold more than text.
#[derive(Default)]
struct Reply {
    text: String,
    images: Vec<Image>,
    /// Worth making only if [`Reading::wants_data`].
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
    documents: Arc<DocumentReader>,
    name: &'static str,
    description: &'static str,
    read: fn(&mut Workspace, &Reading, A) -> Result<R, ToolError>,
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
        let reading = Reading {
            documents: Arc::clone(&self.documents),
            result_tokens: context.call.result_tokens,
            wants_data: context.call.wants_data,
        };
        let work = move |workspace: &mut Workspace| read(workspace, &reading, arguments);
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

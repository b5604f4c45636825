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
use taskloom_folder::{Files, Workspace};
use taskloom_formats::documents::DocumentReader;
use taskloom_protocol::{Effect, Passage, ToolSpec};
use taskloom_tool::{Group, Output, Tool, ToolContext, ToolError, typed};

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

/// A tool that reads the working folder with a blocking function.
struct Reader<A> {
    files: Arc<Files>,
    documents: Arc<DocumentReader>,
    name: &'static str,
    description: &'static str,
    read: fn(&mut Workspace, &Reading, A) -> Result<Output, ToolError>,
}

#[async_trait]
impl<A> Tool for Reader<A>
where
    A: DeserializeOwned + JsonSchema + Send + 'static,
{
    fn spec(&self) -> ToolSpec {
        ToolSpec::new(self.name, self.description, typed::parameters::<A>(), Effect::Read)
    }

    async fn output(&self, arguments: Value, context: &ToolContext) -> Result<Output, ToolError> {
        let read = self.read;
        let arguments = typed::parse(&arguments)?;
        let reading = Reading {
            documents: Arc::clone(&self.documents),
            result_tokens: context.call.result_tokens,
            wants_data: context.call.wants_data,
        };
        let work = move |workspace: &mut Workspace| {
            workspace.trace.result_tokens = reading.result_tokens;
            read(workspace, &reading, arguments)
        };
        context.in_folder(&self.files, work).await
    }
}

/// A result about `path` that has none of its words, so that nothing in it passes for a quote.
fn remark(path: &str, text: String) -> Output {
    Output { passages: vec![Passage::new(path, None, 0..0)], ..text.into() }
}

//! What the tools that read the working folder share.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;
use taskloom_folder::{Files, Workspace};
use taskloom_formats::documents::DocumentReader;
use taskloom_protocol::{Effect, Passage, ToolSpec};
use taskloom_tool::{Output, Tool, ToolContext, ToolError, typed};

use super::page::ResultPage;

/// What a tool that reads needs, besides the folder.
pub(super) struct Reading {
    pub documents: Arc<DocumentReader>,
    pub result_tokens: Option<u64>,
    pub wants_data: bool,
}

impl Reading {
    /// An empty page, of the size that the caller can take.
    pub fn page(&self, offset: Option<usize>, limit: Option<usize>) -> ResultPage {
        ResultPage::new(offset, limit).within(self.result_tokens).unpaged_if(self.wants_data)
    }
}

/// A tool that reads the working folder with a blocking function.
pub(super) struct Reader<A> {
    pub files: Arc<Files>,
    pub documents: Arc<DocumentReader>,
    pub name: &'static str,
    pub description: &'static str,
    pub read: fn(&mut Workspace, &Reading, A) -> Result<Output, ToolError>,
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

/// Tells whether a call that starts now may still begin OCR of a page, and end within its limit.
pub(crate) fn time_for_ocr(workspace: &Workspace) -> impl Fn() -> bool + Sync {
    let deadline = ocr_deadline();
    move || Instant::now() < deadline && workspace.go_on().is_ok()
}

/// Until when a call that starts now may begin OCR of a page.
pub(super) fn ocr_deadline() -> Instant {
    Instant::now() + Duration::from_secs(200)
}

/// A result about `path` that has none of its words, so that nothing in it passes for a quote.
pub(super) fn remark(path: &str, text: String) -> Output {
    Output { passages: vec![Passage::new(path, None, 0..0)], ..text.into() }
}

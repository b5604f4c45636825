//! How long documents are, for whoever decides how to read them.

use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use taskloom_folder::{Files, Workspace};
use taskloom_formats::documents::{DocumentReader, Source};
use taskloom_protocol::{Effect, ToolSpec, text::estimate_tokens};
use taskloom_tool::{Output, Tool, ToolContext, ToolError, typed};

use crate::members::BulkReader;

/// The tool that gives the tokens of each of its `paths`, or null for one that cannot be read.
pub const MEASURE_DOCUMENTS: &str = "measure_documents";
/// What a page costs as a picture.
const PICTURE_TOKENS: u64 = 1500;

pub(super) struct MeasureDocuments {
    pub files: Arc<Files>,
    pub documents: Arc<DocumentReader>,
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    paths: Vec<String>,
}

#[async_trait]
impl Tool for MeasureDocuments {
    fn spec(&self) -> ToolSpec {
        let parameters = typed::parameters::<Arguments>();
        ToolSpec::new(MEASURE_DOCUMENTS, "Measure documents", parameters, Effect::Read)
    }

    async fn output(&self, arguments: Value, context: &ToolContext) -> Result<Output, ToolError> {
        let Arguments { paths } = typed::parse(&arguments)?;
        let (documents, reader) = (Arc::clone(&self.documents), BulkReader::default());
        let measure = move |workspace: &mut Workspace| {
            let tokens_of = |path: &String| {
                workspace.go_on().ok()?;
                let bytes = reader.read(workspace, path).ok()?;
                let document = documents.read(Source::of_file(path, &bytes)).ok()?;
                let pictures = (1..=document.pages.len()).filter(|&it| document.needs_drawing(it));
                let text: u64 = document.pages.iter().map(|page| estimate_tokens(&page.text)).sum();
                Some(text + PICTURE_TOKENS * pictures.count() as u64)
            };
            Ok(Vec::from_iter(paths.iter().map(tokens_of)))
        };
        let lengths = context.in_folder(&self.files, measure).await?;
        Ok(json!(lengths).to_string().into())
    }
}

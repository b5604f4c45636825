//! `fetch_url`.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};
use taskloom_formats::documents::{DocumentReader, Excerpt, Selection, encoding_named};
use taskloom_protocol::{Doubt, DoubtKind, Effect, ToolSpec};
use taskloom_tool::{Output, Tool, ToolContext, ToolError, typed};
use tokio::{sync::OnceCell, task::spawn_blocking, time::timeout};
use url::{Position, Url};

use super::{
    WebConfig,
    client::{Download, WebClient},
    content,
};

pub(crate) struct FetchUrl {
    config: Arc<WebConfig>,
    documents: Arc<DocumentReader>,
    /// Built on first use, because that loads the system's certificates.
    client: OnceCell<WebClient>,
}

#[derive(Deserialize)]
struct Arguments {
    url: String,
    offset: Option<usize>,
    pages: Option<String>,
    encoding: Option<String>,
}

impl FetchUrl {
    pub fn new(config: WebConfig, documents: &Arc<DocumentReader>) -> Self {
        Self { config: Arc::new(config), documents: Arc::clone(documents), client: OnceCell::new() }
    }

    async fn download(&self, url: Url) -> Result<Download, ToolError> {
        let client = self.client.get_or_try_init(|| async { WebClient::new(&self.config) }).await?;
        let limit = Duration::from_secs(self.config.timeout_s);
        let download = timeout(limit, client.get(url)).await;
        download.map_err(|_| format!("the fetch timed out after {limit:?}"))?
    }
}

#[async_trait]
impl Tool for FetchUrl {
    fn spec(&self) -> ToolSpec {
        let description = "Fetch a web page, a document or an image, and give it in readable form. \
            A long one comes in parts. Example url: https://example.com/pricing";
        let parameters = json!({
            "type": "object",
            "properties": {
                "url": {"type": "string", "description": "An http or https URL."},
                "offset": {
                    "type": "integer",
                    "minimum": 0,
                    "description": "Where to go on, as the previous part says."
                },
                "pages": {"type": "string", "description": "Of a PDF: 60 or 69-70."},
                "encoding": {"type": "string"}
            },
            "required": ["url"]
        });
        ToolSpec::new("fetch_url", description, parameters, Effect::Read)
    }

    async fn output(&self, arguments: Value, context: &ToolContext) -> Result<Output, ToolError> {
        let Arguments { url, offset, pages, encoding } = typed::parse(&arguments)?;
        let url = Url::parse(&url).map_err(|error| {
            format!("not a URL ({error}); write it as https://example.com/page")
        })?;
        let label = encoding.as_deref().filter(|label| !label.is_empty());
        let encoding = label.map(encoding_named).transpose()?;
        let mut download = self.download(url.clone()).await?;

        let documents = Arc::clone(&self.documents);
        let max_bytes = self.config.max_bytes;
        let result_tokens = context.call.result_tokens;
        let read = move || {
            let decompressed = download.decompress(max_bytes);
            decompressed.map_err(|reason| format!("cannot read the response: {reason}."))?;
            let pages = pages.as_deref();
            let selection =
                Selection { pages, offset, limit: None, as_images: false, result_tokens };
            let excerpt = content::read(&documents, &download, encoding, &selection)?;
            Ok::<_, String>((download, excerpt))
        };
        let (download, Excerpt { text, images, passages, mut doubts, .. }) =
            spawn_blocking(read).await??;

        let mut notices = String::new();
        if download.url[..Position::AfterQuery] != url[..Position::AfterQuery] {
            notices += &format!("[redirected to {}]\n", download.url);
        }
        if !download.is_whole {
            notices += &format!("[only the first {max_bytes} bytes were read]\n");
            let message = format!("Only the first {max_bytes} bytes of {url} were read.");
            doubts.push(Doubt::new(DoubtKind::Incomplete, message));
        }
        let passages = passages.into_iter().map(|it| it.shifted(notices.len())).collect();
        Ok(Output { text: notices + &text, data: None, images, passages, doubts })
    }

    /// The URL as it is sent, so that a look-alike host shows in its ASCII form.
    async fn preview(&self, arguments: &Value, _: &ToolContext) -> Option<String> {
        Some(format!("GET {}", Url::parse(arguments["url"].as_str()?).ok()?))
    }
}

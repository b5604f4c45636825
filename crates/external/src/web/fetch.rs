//! `fetch_url`.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};
use taskloom_formats::documents::{DocumentReader, Selection, encoding_named};
use taskloom_protocol::{Effect, ToolSpec};
use taskloom_tool::{Tool, ToolContext, ToolError, typed};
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

    async fn call(&self, arguments: Value, context: &ToolContext) -> Result<String, ToolError> {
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
        let (download, excerpt) = spawn_blocking(read).await??;

        let mut result = String::new();
        if download.url[..Position::AfterQuery] != url[..Position::AfterQuery] {
            result += &format!("[redirected to {}]\n", download.url);
        }
        if !download.is_whole {
            result += &format!("[only the first {max_bytes} bytes were read]\n");
        }
        context.images.lock().extend(excerpt.images);
        Ok(result + &excerpt.text)
    }

    /// The URL as it is sent, so that a look-alike host shows in its ASCII form.
    async fn preview(&self, arguments: &Value, _: &ToolContext) -> Option<String> {
        Some(format!("GET {}", Url::parse(arguments["url"].as_str()?).ok()?))
    }
}

//! `web_search`, through the provider that the config names.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use reqwest::{Client, Response, StatusCode};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use taskloom_protocol::{Effect, ToolSpec, text::excerpt};
use taskloom_tool::{Output, Tool, ToolContext, ToolError, typed};
use tokio::{
    sync::{Mutex, OnceCell},
    time::{Instant, sleep, timeout_at},
};

use super::{SearchConfig, WebConfig, client, providers};

const MAX_RETRIES: u32 = 5;
const MAX_REPLY_BYTES: usize = 4 << 20;
const EXCERPT_BYTES: usize = 600;

pub(crate) struct WebSearch {
    web: Arc<WebConfig>,
    config: SearchConfig,
    client: OnceCell<Client>,
    /// Held by a search that met the rate limit, so that such searches go again one at a time.
    turn: Mutex<()>,
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    // Brave takes no more than this.
    #[schemars(length(min = 1, max = 400))]
    query: String,
}

impl WebSearch {
    pub fn new(web: &WebConfig, config: &SearchConfig) -> Self {
        let web = Arc::new(web.clone());
        Self { web, config: config.clone(), client: OnceCell::new(), turn: Mutex::new(()) }
    }

    async fn search(&self, query: &str, deadline: Instant) -> Result<Value, ToolError> {
        let url = self.config.endpoint()?;
        let connect = || async { client::for_service(&self.web, &url) };
        let client = self.client.get_or_try_init(connect).await?;
        let mut turn = None;
        let mut retries = 0;
        loop {
            let request = self.config.request(client, url.clone(), query)?;
            let response = request.send().await.map_err(client::root_cause)?;
            let status = response.status();
            let wait = providers::wait_asked_by(response.headers());
            let wait = wait.unwrap_or(Duration::from_secs(1 << retries));
            let has_time = wait < deadline.saturating_duration_since(Instant::now());
            if status != StatusCode::TOO_MANY_REQUESTS || retries == MAX_RETRIES || !has_time {
                return Ok(self.config.interpret(status, &body_of(response).await?)?);
            }
            if turn.is_none() {
                turn = Some(self.turn.lock().await);
            }
            retries += 1;
            sleep(wait).await;
        }
    }
}

#[async_trait]
impl Tool for WebSearch {
    fn spec(&self) -> ToolSpec {
        let description = "Search the web. Gives titles, addresses and excerpts; fetch_url reads a \
                           page. Example query: Lisbon population 2021 census";
        ToolSpec::new("web_search", description, typed::parameters::<Arguments>(), Effect::Read)
    }

    async fn output(&self, arguments: Value, _: &ToolContext) -> Result<Output, ToolError> {
        let Arguments { query } = typed::parse(&arguments)?;
        let limit = Duration::from_secs(self.web.timeout_s.min(u32::MAX.into()));
        let deadline = Instant::now() + limit;
        let reply = timeout_at(deadline, self.search(&query, deadline)).await;
        let reply = reply.map_err(|_| format!("the search timed out after {limit:?}"))??;
        let hits = self.config.hits(&reply)?;
        let entries = hits.iter().zip(1..).map(|(hit, number)| {
            let text = excerpt(&hit.excerpt, EXCERPT_BYTES);
            format!("{number}. {}\n{}\n{text}", hit.title, hit.url).trim_end().to_owned()
        });
        let text = if hits.is_empty() {
            "No results.".into()
        } else {
            Vec::from_iter(entries).join("\n\n")
        };
        Ok(Output { data: Some(json!(hits)), ..text.into() })
    }

    async fn preview(&self, arguments: &Value, _: &ToolContext) -> Option<String> {
        Some(format!("search {} for {}", self.config.provider, arguments["query"]))
    }
}

async fn body_of(mut response: Response) -> Result<Vec<u8>, String> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(client::root_cause)? {
        body.extend_from_slice(&chunk);
        if body.len() > MAX_REPLY_BYTES {
            return Err("the search provider's reply is larger than 4 MiB".into());
        }
    }
    Ok(body)
}

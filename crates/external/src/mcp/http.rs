//! The transport to an MCP server at a URL. Its headers go to that origin and no other.

use std::{collections::HashMap, env};

use reqwest::{
    Client,
    header::{AUTHORIZATION, HeaderName, HeaderValue},
    redirect::Policy,
};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use taskloom_protocol::text::is_variable_name;
use taskloom_tool::ToolError;
use url::Url;

use super::McpConfig;
use crate::is_loopback;

pub(super) fn url_of(config: &McpConfig) -> Result<Url, String> {
    let url = config.url.as_deref().unwrap_or_default();
    Url::parse(url).map_err(|error| format!("bad `url`: {error}"))
}

pub(super) fn client(
    url: &Url,
    config: &McpConfig,
) -> Result<(Client, StreamableHttpClientTransportConfig), ToolError> {
    let origin = url.origin();
    let mut client = Client::builder().redirect(Policy::custom(move |attempt| {
        if attempt.url().origin() == origin {
            Policy::default().redirect(attempt)
        } else {
            attempt.stop()
        }
    }));
    if is_loopback(url) {
        client = client.no_proxy();
    }
    let settings = StreamableHttpClientTransportConfig::with_uri(url.as_str())
        .custom_headers(headers(config)?);
    Ok((client.build()?, settings))
}

/// `message` without the URL's query, which reqwest quotes and which may hold a key.
pub(super) fn without_query(message: String, config: &McpConfig) -> String {
    let url = config.url.as_deref().and_then(|url| Url::parse(url).ok());
    match url.as_ref().and_then(Url::query) {
        Some(query) => message.replace(&format!("?{query}"), ""),
        None => message,
    }
}

fn headers(config: &McpConfig) -> Result<HashMap<HeaderName, HeaderValue>, String> {
    let sensitive = |name: &str, value: &str| {
        let mut value = HeaderValue::from_str(value)
            .map_err(|_| format!("the value of `{name}` cannot go in a header"))?;
        value.set_sensitive(true);
        Ok::<_, String>(value)
    };
    let mut headers = HashMap::new();
    for (name, value) in &config.headers {
        let key = name.parse().map_err(|_| format!("`{name}` is not a header's name"))?;
        headers.insert(key, sensitive(name, value)?);
    }
    if let Some(name) = &config.bearer_token_env {
        let token = secret_in(name, "bearer_token_env")?;
        headers.insert(AUTHORIZATION, sensitive(name, &format!("Bearer {token}"))?);
    }
    Ok(headers)
}

/// The value of the variable `name`, which the config's `key` gives.
pub(super) fn secret_in(name: &str, key: &str) -> Result<String, String> {
    let secret = env::var(name).map_err(|_| match is_variable_name(name) {
        true => format!("the variable {name} is not set"),
        false => {
            format!("`{key}` names no variable that is set; it does not take the token itself")
        }
    })?;
    Ok(secret.trim().to_owned())
}

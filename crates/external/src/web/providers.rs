//! How SearXNG, Brave and Tavily are asked, and how they answer.

use std::time::Duration;

use reqwest::{
    Client, RequestBuilder, StatusCode,
    header::{ACCEPT, HeaderMap, HeaderValue},
};
use serde::Serialize;
use serde_json::{Value, json};
use taskloom_formats::documents::html_text;
use taskloom_protocol::text::excerpt;
use url::Url;

use super::{SearchConfig, SearchProvider};

#[derive(Serialize)]
pub(super) struct Hit {
    pub title: String,
    pub url: String,
    pub excerpt: String,
}

impl SearchConfig {
    /// `url` may be the server's address, or the whole endpoint.
    pub(super) fn endpoint(&self) -> Result<Url, String> {
        let (default, path) = match self.provider {
            SearchProvider::Searxng => ("", "/search"),
            SearchProvider::Brave => ("https://api.search.brave.com", "/res/v1/web/search"),
            SearchProvider::Tavily => ("https://api.tavily.com", "/search"),
        };
        let given = self.url.as_deref().unwrap_or(default);
        let mut url = Url::parse(given).map_err(|error| format!("`web.search.url`: {error}"))?;
        let base = url.path().trim_end_matches('/').trim_end_matches(path);
        let base = base.trim_end_matches("/res/v1").to_owned();
        url.set_path(&(base + path));
        Ok(url)
    }

    pub(super) fn request(
        &self,
        client: &Client,
        mut url: Url,
        query: &str,
    ) -> Result<RequestBuilder, String> {
        let key = |prefix: &str| {
            let key =
                self.key().ok_or("the variable that `web.search.api_key_env` names is not set")?;
            let value = HeaderValue::from_str(&format!("{prefix}{key}"));
            let mut value = value.map_err(|_| "the search key cannot go in a header")?;
            value.set_sensitive(true);
            Ok::<_, &str>(value)
        };
        let count = self.max_results;
        let request = match self.provider {
            SearchProvider::Searxng => {
                url.query_pairs_mut().extend_pairs([("q", query), ("format", "json")]);
                client.get(url)
            }
            SearchProvider::Brave => {
                url.query_pairs_mut().extend_pairs([("q", query), ("count", &count.to_string())]);
                client.get(url).header("x-subscription-token", key("")?)
            }
            SearchProvider::Tavily => {
                let body = json!({"query": query, "max_results": count});
                client.post(url).header("authorization", key("Bearer ")?).json(&body)
            }
        };
        Ok(request.header(ACCEPT, "application/json"))
    }

    /// The reply's JSON, or what went wrong and who can mend it.
    pub(super) fn interpret(&self, status: StatusCode, body: &[u8]) -> Result<Value, String> {
        let provider = self.provider;
        let json = serde_json::from_str::<Value>(&taskloom_protocol::json::mended(
            &String::from_utf8_lossy(body),
        ));
        if status.is_success() {
            return json
                .map_err(|_| format!("{provider} did not answer in JSON; check `web.search.url`"));
        }
        let json = json.unwrap_or_default();
        let places = ["/detail/error", "/error/detail", "/detail", "/error"];
        let detail = places.iter().find_map(|place| json.pointer(place)?.as_str());
        let detail = detail.map(|text| format!(": {}", excerpt(text, 300))).unwrap_or_default();
        let advice = match (provider, status.as_u16()) {
            (SearchProvider::Searxng, 403) => {
                "The user must add `json` to `search.formats` in its settings.yml."
            }
            (SearchProvider::Searxng, 429) => {
                "Its limiter blocks programs; the user can turn that off in its settings.yml."
            }
            (_, 402 | 429 | 432 | 433) => {
                "The account's rate limit or quota is used up. Do not search again."
            }
            (_, 401 | 403) => "The user must check the key.",
            // Brave answers a wrong key with 422.
            _ if json["error"]["code"] == "SUBSCRIPTION_TOKEN_INVALID" => {
                "The user must check the key."
            }
            _ => "",
        };
        Err(format!("{provider} answered {}{detail}. {advice}", status.as_u16())
            .trim_end()
            .to_owned())
    }

    pub(super) fn hits(&self, reply: &Value) -> Result<Vec<Hit>, String> {
        let (results, excerpt) = match self.provider {
            SearchProvider::Brave => (&reply["web"]["results"], "description"),
            _ => (&reply["results"], "content"),
        };
        let hit = |result: &Value| {
            let url = result["url"].as_str()?.split_whitespace().collect();
            Some(Hit {
                title: self.plain(&result["title"]),
                url,
                excerpt: self.plain(&result[excerpt]),
            })
        };
        let hits = results.as_array().into_iter().flatten().filter_map(hit);
        let hits = Vec::from_iter(hits.take(self.max_results));
        // SearXNG answers 200 even if every engine behind it has failed.
        match reply["unresponsive_engines"].as_array() {
            Some(failed) if hits.is_empty() && !failed.is_empty() => {
                Err(format!("there are no results, but these engines failed: {}", json!(failed)))
            }
            _ => Ok(hits),
        }
    }

    /// Brave's texts are HTML.
    fn plain(&self, text: &Value) -> String {
        let text = text.as_str().unwrap_or_default();
        let read = (self.provider == SearchProvider::Brave).then(|| html_text(text).ok());
        Vec::from_iter(read.flatten().as_deref().unwrap_or(text).split_whitespace()).join(" ")
    }
}

/// How long a rate limit asks to wait. Brave lists a figure for each window: the second, the month.
pub(super) fn wait_asked_by(headers: &HeaderMap) -> Option<Duration> {
    let numbers = |name: &str| {
        let text = headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
        Vec::from_iter(text.split(',').map_while(|number| number.trim().parse::<u64>().ok()))
    };
    let limits = numbers("x-ratelimit-limit");
    let remaining = numbers("x-ratelimit-remaining");
    // A limit of 0 is no limit.
    let is_used_up = |window: usize| {
        window == 0 || remaining.get(window) == Some(&0) && limits.get(window) != Some(&0)
    };
    let resets = numbers("x-ratelimit-reset").into_iter().enumerate();
    let reset = resets.filter(|(window, _)| is_used_up(*window)).map(|(_, seconds)| seconds).max();
    numbers("retry-after").first().copied().or(reset).map(Duration::from_secs)
}

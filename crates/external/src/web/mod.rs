//! The `web` group. Its config is always there, so that a build without it can say what is missing.

#[cfg(feature = "web")]
mod address;
#[cfg(feature = "web")]
mod client;
#[cfg(feature = "web")]
mod content;
#[cfg(feature = "web")]
mod fetch;
#[cfg(feature = "web")]
mod providers;
#[cfg(feature = "web")]
mod search;

use std::{env, fmt, path::PathBuf};

#[cfg(feature = "web")]
pub(super) use fetch::FetchUrl;
#[cfg(feature = "web")]
pub(super) use search::WebSearch;
use serde::{Deserialize, Serialize};

/// The `[web]` table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct WebConfig {
    /// Names and literal addresses that may be fetched although they are private or loopback.
    pub private_hosts: Vec<String>,
    /// Whether every private and loopback address may be fetched.
    pub allow_private: bool,
    /// How many seconds a fetch may take, redirects included.
    pub timeout_s: u64,
    /// How much of a response is read.
    pub max_bytes: usize,
    /// The HTTP proxy that every fetch goes through, such as `http://proxy.example:3128`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proxy: Option<String>,
    /// A PEM file of certificates to trust besides the system's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ca_file: Option<PathBuf>,
    /// Who answers `web_search`. Without one, that tool is not offered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub search: Option<SearchConfig>,
}

impl Default for WebConfig {
    fn default() -> Self {
        Self {
            private_hosts: Vec::new(),
            allow_private: false,
            timeout_s: 30,
            max_bytes: 32 << 20,
            proxy: None,
            ca_file: None,
            search: None,
        }
    }
}

/// The `[web.search]` table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SearchConfig {
    provider: SearchProvider,
    /// The server. Brave and Tavily have their own by default.
    pub url: Option<String>,
    /// The variable that holds the key.
    pub api_key_env: Option<String>,
    #[serde(default = "SearchConfig::default_results")]
    max_results: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum SearchProvider {
    #[serde(alias = "SearXNG", alias = "Searxng", alias = "SEARXNG")]
    Searxng,
    #[serde(alias = "Brave", alias = "BRAVE")]
    Brave,
    #[serde(alias = "Tavily", alias = "TAVILY")]
    Tavily,
}

impl SearchConfig {
    fn default_results() -> usize {
        8
    }

    /// The key that searches are sent with, if one is set.
    pub fn key(&self) -> Option<String> {
        let key = env::var(self.api_key_env.as_ref()?).ok()?;
        Some(key.trim().to_owned()).filter(|key| !key.is_empty())
    }

    /// Names what would make every search fail.
    #[cfg(feature = "web")]
    pub(super) fn check(&self) -> Result<(), String> {
        match (self.provider, &self.url, &self.api_key_env) {
            // Brave and Tavily both take at most 20.
            _ if !(1..=20).contains(&self.max_results) => {
                Err("`max_results` must be 1 to 20".into())
            }
            (SearchProvider::Searxng, None, _) => {
                Err("SearXNG needs the `url` of your server".into())
            }
            (SearchProvider::Brave | SearchProvider::Tavily, _, None) => Err(format!(
                "{} needs `api_key_env`, the variable that holds your key",
                self.provider
            )),
            _ => Ok(()),
        }
    }
}

impl fmt::Display for SearchProvider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Searxng => "SearXNG",
            Self::Brave => "Brave",
            Self::Tavily => "Tavily",
        })
    }
}

//! A model's settings. A key or header is inherited only by settings for the same endpoint.

use std::{
    collections::BTreeMap,
    env, fmt,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use taskloom_protocol::{Price, text::is_variable_name};

use crate::{
    KeyCommand, ModelError, ModelErrorKind, Secret, Temperature,
    secret::{public_url, url_secrets},
};

/// Header values shorter than this are switches, and redacting them would garble ordinary text.
const SHORTEST_SECRET: usize = 8;

/// Body fields that taskloom sets itself.
const RESERVED_FIELDS: &str = "model messages input instructions tools stream stream_options \
    temperature max_tokens max_completion_tokens max_output_tokens response_format text n";

/// Where a model is and how to talk to it. Every key is optional.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ModelConfig {
    /// The URL that the API's path, such as `/chat/completions`, is appended to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_url: Option<String>,
    /// The model's name on that server. A server with one model needs none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The environment variable that holds the key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api_key_env: Option<String>,
    /// A program that prints the key. It is run again when the server refuses that key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api_key_command: Option<KeyCommand>,
    /// The key itself, which beats those two. Files cannot set it.
    #[serde(skip)]
    pub api_key: Option<Secret>,
    /// Certificates to trust too, in PEM form: a private authority, or the server's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ca_file: Option<PathBuf>,
    /// Text that is added to the system prompt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instructions: Option<String>,
    /// Which API to call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api: Option<Api>,
    /// How tools are offered and called.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_protocol: Option<ToolProtocol>,
    /// How much help the model gets. Default: `small` under the text protocol, and else `none`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub guidance: Option<Guidance>,
    /// Whether the model takes images. Default: true.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub images: Option<bool>,
    /// How many tokens a request and its reply may hold together. Default: 128,000.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context_window: Option<u64>,
    /// A cap on each reply.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_output_tokens: Option<u64>,
    /// The sampling temperature. Default: 0, or none for Anthropic's API.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub temperature: Option<Temperature>,
    /// What the model costs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub price: Option<Price>,
    /// Extra headers, by name. Their values are not stored with a run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub headers: Option<BTreeMap<String, String>>,
    /// Extra headers, each with the environment variable that holds its value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub headers_env: Option<BTreeMap<String, String>>,
    /// Extra fields for the body of each request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extra_body: Option<Map<String, Value>>,
    /// Whether to ask for a stream. Default: true.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stream: Option<bool>,
    /// Whether a turn that only calls tools has `null` content, or else `""`. Default: true.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub null_content: Option<bool>,
    /// For how many seconds the server may send nothing at all. Default: 180.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idle_timeout_s: Option<f64>,
    /// For how many seconds it may send nothing but keep-alives. Default: 900.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stall_timeout_s: Option<f64>,
    /// How often a failed request is sent again. Default: 5.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_retries: Option<u32>,
    /// The longest wait, in seconds, that a rate limit may ask for. Default: 120.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_retry_wait_s: Option<f64>,
    /// How many requests the endpoint gets at a time. Default: any number, until it objects.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_concurrency: Option<usize>,
    /// The models to try in an outage, in order. Each is laid over these settings.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fallbacks: Option<Vec<ModelConfig>>,
}

/// The API that a model is called through.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Api {
    /// `/chat/completions`.
    #[default]
    #[serde(alias = "Chat", alias = "CHAT")]
    Chat,
    /// `/responses`.
    #[serde(alias = "Responses", alias = "RESPONSES")]
    Responses,
    /// `/messages`, Anthropic's own API.
    #[serde(alias = "Anthropic", alias = "ANTHROPIC")]
    Anthropic,
}

/// How much help a model gets with planning and with its tasks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Guidance {
    /// Only what every model gets.
    #[serde(alias = "None", alias = "NONE")]
    None,
    /// What a model of a few billion parameters needs.
    #[serde(alias = "Small", alias = "SMALL")]
    Small,
}

/// How a model learns of tools and calls them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ToolProtocol {
    /// In the API's own fields.
    #[default]
    #[serde(alias = "Native", alias = "NATIVE")]
    Native,
    /// In the prompt and the reply's text.
    #[serde(alias = "Text", alias = "TEXT")]
    Text,
}

impl ModelConfig {
    /// These settings with those of `over` on top. If `over` names another endpoint, it inherits
    /// no key, header, extra body field or concurrency.
    #[must_use]
    pub fn overlay(&self, over: &Self) -> Self {
        let mut base = self.clone();
        if over.points_away_from(self) {
            // Inherited fallbacks stay with the endpoint that they were written for.
            base.fallbacks = self.fallbacks.as_ref().map(|_| self.fallback_models().collect());
            (base.api_key, base.api_key_env, base.api_key_command) = (None, None, None);
            (base.headers, base.headers_env) = (None, None);
            (base.extra_body, base.max_concurrency) = (None, None);
        }
        if over.api_key_env.is_some() || over.api_key_command.is_some() {
            (base.api_key, base.api_key_env, base.api_key_command) = (None, None, None);
        }
        let over = over.clone();
        Self {
            base_url: over.base_url.or(base.base_url),
            name: over.name.or(base.name),
            api_key_env: over.api_key_env.or(base.api_key_env),
            api_key_command: over.api_key_command.or(base.api_key_command),
            api_key: over.api_key.or(base.api_key),
            ca_file: over.ca_file.or(base.ca_file),
            instructions: over.instructions.or(base.instructions),
            api: over.api.or(base.api),
            guidance: over.guidance.or(base.guidance),
            tool_protocol: over.tool_protocol.or(base.tool_protocol),
            images: over.images.or(base.images),
            context_window: over.context_window.or(base.context_window),
            max_output_tokens: over.max_output_tokens.or(base.max_output_tokens),
            temperature: over.temperature.or(base.temperature),
            price: over.price.or(base.price),
            headers: over.headers.or(base.headers),
            headers_env: over.headers_env.or(base.headers_env),
            extra_body: over.extra_body.or(base.extra_body),
            stream: over.stream.or(base.stream),
            null_content: over.null_content.or(base.null_content),
            idle_timeout_s: over.idle_timeout_s.or(base.idle_timeout_s),
            stall_timeout_s: over.stall_timeout_s.or(base.stall_timeout_s),
            max_retries: over.max_retries.or(base.max_retries),
            max_retry_wait_s: over.max_retry_wait_s.or(base.max_retry_wait_s),
            max_concurrency: over.max_concurrency.or(base.max_concurrency),
            fallbacks: over.fallbacks.or(base.fallbacks),
        }
    }

    /// Whether these settings name an endpoint, and `other` does not name the same.
    #[doc(hidden)]
    pub fn points_away_from(&self, other: &Self) -> bool {
        self.base_url.is_some() && self.endpoint() != other.endpoint()
    }

    /// A copy with no key or header, also in the fallbacks that share its endpoint.
    #[doc(hidden)]
    #[must_use]
    pub fn without_keys(&self) -> Self {
        let mut copy = Self {
            api_key: None,
            api_key_env: None,
            api_key_command: None,
            headers: None,
            headers_env: None,
            ..self.clone()
        };
        for fallback in copy.fallbacks.iter_mut().flatten().filter(|it| it.base_url.is_none()) {
            *fallback = fallback.without_keys();
        }
        copy
    }

    /// Makes a relative `ca_file` count from `folder`, and `api_key_command` start there.
    pub fn resolve_paths(&mut self, folder: &Path) {
        self.ca_file = self.ca_file.take().map(|file| folder.join(file));
        self.api_key_command.iter_mut().for_each(|command| command.start_in(folder));
        self.fallbacks.iter_mut().flatten().for_each(|fallback| fallback.resolve_paths(folder));
    }

    /// A copy that is safe to store: no key, no literal header and no credentials in a URL.
    #[must_use]
    pub fn without_secrets(&self) -> Self {
        let fallbacks = self.fallbacks.as_ref();
        Self {
            base_url: self.base_url.as_deref().map(public_url),
            api_key: None,
            api_key_env: self.api_key_env.clone().filter(|name| is_no_key(name)),
            api_key_command: None,
            headers: None,
            fallbacks: fallbacks.map(|all| all.iter().map(Self::without_secrets).collect()),
            ..self.clone()
        }
    }

    /// The keys, header values and URL credentials in force, the fallbacks' too, longest first.
    pub fn secrets(&self) -> Vec<String> {
        let literal = self.headers.iter().flatten().map(|(_, value)| value.clone());
        let named = self.headers_env.iter().flatten().filter_map(|(_, name)| variable(name).ok());
        let in_url = self.base_url.iter().flat_map(|url| url_secrets(url));
        let mut secrets: Vec<String> = (literal.chain(named).chain(in_url))
            .map(|value| value.trim().trim_start_matches("Bearer ").to_owned())
            .filter(|value| value.len() >= SHORTEST_SECRET)
            .chain(self.key().ok().flatten())
            .chain(self.fallbacks.iter().flatten().flat_map(Self::secrets))
            .collect();
        secrets.sort_by(|a, b| b.len().cmp(&a.len()).then_with(|| a.cmp(b)));
        secrets.dedup();
        secrets
    }

    /// Each fallback's whole settings.
    pub(crate) fn fallback_models(&self) -> impl Iterator<Item = Self> {
        let base = Self { fallbacks: None, ..self.clone() };
        self.fallbacks.iter().flatten().map(move |fallback| base.overlay(fallback))
    }

    pub(crate) fn key(&self) -> Result<Option<String>, ModelError> {
        match (&self.api_key, &self.api_key_env) {
            (Some(key), _) => Ok(Some(key.expose().trim().to_owned()).filter(|k| !k.is_empty())),
            (None, Some(name)) => variable(name).map(Some),
            (None, None) => Ok(None),
        }
    }

    /// Refuses values that no server could make sense of.
    pub(crate) fn validate(&self) -> Result<(), ModelError> {
        let positive = [
            ("context_window", self.context_window.map(|n| n as f64)),
            ("max_output_tokens", self.max_output_tokens.map(|n| n as f64)),
            ("max_concurrency", self.max_concurrency.map(|n| n as f64)),
            ("idle_timeout_s", self.idle_timeout_s),
            ("stall_timeout_s", self.stall_timeout_s),
        ];
        let not_negative = [
            ("temperature", self.temperature.and_then(Temperature::fixed)),
            ("max_retry_wait_s", self.max_retry_wait_s),
            ("price.input", self.price.map(|price| price.input)),
            ("price.output", self.price.map(|price| price.output)),
            ("price.cached_input", self.price.and_then(|price| price.cached_input)),
            ("price.cache_write", self.price.and_then(|price| price.cache_write)),
        ];
        if let Some((key, _)) = positive.iter().find(|(_, value)| *value == Some(0.0)) {
            return Err(invalid(format!("`{key}` must be more than 0.")));
        }
        for (key, value) in positive.into_iter().chain(not_negative) {
            if let Some(value) = value.filter(|value| !(0.0..=1e9).contains(value)) {
                return Err(invalid(format!("`{key}` is {value}, outside 0 to 1,000,000,000.")));
            }
        }
        let mut extra = self.extra_body.iter().flat_map(Map::keys);
        if let Some(field) = extra.find(|field| RESERVED_FIELDS.split(' ').any(|r| r == *field)) {
            return Err(invalid(format!(
                "`extra_body` cannot set `{field}`, which taskloom sets. Remove it; \
                 `temperature`, `max_output_tokens` and `stream` are keys of the model."
            )));
        }
        if self.api_key_env.is_some() && self.api_key_command.is_some() {
            return Err(invalid("Give `api_key_env` or `api_key_command`, not both."));
        }
        if self.fallbacks.iter().flatten().any(|fallback| fallback.fallbacks.is_some()) {
            return Err(invalid("A fallback cannot have `fallbacks`. Put them all in one list."));
        }
        Ok(())
    }

    fn endpoint(&self) -> Option<&str> {
        self.base_url.as_deref().map(|url| url.trim().trim_end_matches('/'))
    }
}

impl fmt::Debug for ModelConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let public = serde_json::to_string(&self.without_secrets()).map_err(|_| fmt::Error)?;
        write!(f, "ModelConfig {public}")
    }
}

/// The value of a variable that the settings name.
pub(crate) fn variable(name: &str) -> Result<String, ModelError> {
    match env::var(name) {
        Ok(value) if !value.trim().is_empty() => Ok(value.trim().to_owned()),
        _ if is_variable_name(name) => Err(invalid(format!(
            "The environment variable {name}, which the model's settings name, is unset or empty. \
             Set it, or name another."
        ))),
        // Most likely the key itself, which must not be repeated.
        _ => Err(invalid(
            "`api_key_env` or `headers_env` names no variable that is set. They take the name of an \
             environment variable, not a key.",
        )),
    }
}

/// Whether what `api_key_env` holds is really a variable's name.
fn is_no_key(name: &str) -> bool {
    is_variable_name(name) || env::var_os(name).is_some()
}

/// Settings with which no request can be made.
pub(crate) fn invalid(message: impl Into<String>) -> ModelError {
    ModelError::new(ModelErrorKind::Endpoint, message)
}

//! Embeddings from an OpenAI-compatible server. Memory works without them, so this gives up early.

use std::{
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use async_openai::types::embeddings::{CreateEmbeddingRequest, EmbeddingInput};
use serde::{Deserialize, Serialize};
use tokio::time::sleep;
use tracing::Instrument;

use crate::{
    KeyCommand, ModelConfig, ModelError,
    classify::Cause,
    endpoint::Endpoint,
    failed_attempt::FailedAttempt,
    http::Timers,
    retry::{Policy, Retries},
    settings::DEFAULT_NAME,
};

const BATCH: usize = 32;
const TIMERS: Timers = Timers { idle: Duration::from_secs(30), stall: Duration::from_secs(60) };

/// Where an embedding model is.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct EmbeddingsConfig {
    /// The URL that `/embeddings` is appended to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_url: Option<String>,
    /// The model's name on that server.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The environment variable that holds the key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api_key_env: Option<String>,
    /// A program that prints the key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api_key_command: Option<KeyCommand>,
    /// Certificates to trust too, in PEM form.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ca_file: Option<PathBuf>,
}

impl EmbeddingsConfig {
    /// A copy that is safe to store: no credentials in the URL.
    #[must_use]
    pub fn without_secrets(&self) -> Self {
        Self::of(self.as_model().without_secrets())
    }

    /// Makes a relative `ca_file` count from `folder`, and `api_key_command` start there.
    pub fn resolve_paths(&mut self, folder: &Path) {
        let mut model = self.as_model();
        model.resolve_paths(folder);
        *self = Self::of(model);
    }

    fn of(model: ModelConfig) -> Self {
        let ModelConfig { base_url, name, api_key_env, api_key_command, ca_file, .. } = model;
        Self { base_url, name, api_key_env, api_key_command, ca_file }
    }

    /// The key and URL credentials in force.
    pub fn secrets(&self) -> Vec<String> {
        self.as_model().secrets()
    }

    pub(crate) fn as_model(&self) -> ModelConfig {
        let Self { base_url, name, api_key_env, api_key_command, ca_file } = self.clone();
        let max_retries = Some(1);
        let max_retry_wait_s = Some(5.0);
        ModelConfig {
            base_url,
            name,
            api_key_env,
            api_key_command,
            ca_file,
            max_retries,
            max_retry_wait_s,
            ..<_>::default()
        }
    }
}

impl fmt::Debug for EmbeddingsConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { base_url, name, api_key_env, ca_file, .. } = self.without_secrets();
        f.debug_struct("EmbeddingsConfig")
            .field("base_url", &base_url)
            .field("name", &name)
            .field("api_key_env", &api_key_env)
            .field("ca_file", &ca_file)
            .finish()
    }
}

/// Turns texts into vectors.
#[derive(Clone)]
pub struct Embedder {
    endpoint: Result<Arc<Endpoint>, ModelError>,
    name: Arc<str>,
    policy: Policy,
}

#[derive(Deserialize)]
struct Reply {
    data: Vec<Item>,
}

#[derive(Deserialize)]
struct Item {
    index: Option<usize>,
    embedding: Vec<f32>,
}

impl Embedder {
    pub(crate) fn new(endpoint: Result<Arc<Endpoint>, ModelError>, config: &ModelConfig) -> Self {
        let name = config.name.as_deref().unwrap_or(DEFAULT_NAME).into();
        Self { endpoint, name, policy: Policy::new(config) }
    }

    /// The model's name. Vectors of different models cannot be compared.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// One vector for each text, in order.
    pub async fn embed(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>, ModelError> {
        let endpoint = self.endpoint.as_deref().map_err(Clone::clone)?;
        let address = &endpoint.connection.address;
        let mut vectors = Vec::with_capacity(texts.len());
        for batch in texts.chunks(BATCH) {
            let span = tracing::info_span!(
                "embeddings",
                otel.name = format!("embeddings {}", self.name()),
                otel.kind = "client",
                gen_ai.operation.name = "embeddings",
                gen_ai.provider.name = address.provider,
                gen_ai.request.model = self.name(),
                server.address = address.host,
                server.port = i64::from(address.port),
            );
            let embedded = self.persist(endpoint, batch).instrument(span).await;
            vectors.extend(embedded.map_err(|failure| failure.to_error(address))?);
        }
        Ok(vectors)
    }

    async fn persist(
        &self,
        endpoint: &Endpoint,
        batch: &[&str],
    ) -> Result<Vec<Vec<f32>>, FailedAttempt> {
        let mut retries = Retries::new(self.policy, &endpoint.limiter);
        loop {
            let permit = endpoint.limiter.admit().await;
            let mut failure = match self.attempt(endpoint, batch).await {
                Ok(vectors) => {
                    permit.succeeded();
                    return Ok(vectors);
                }
                Err(failure) if failure.cause == Cause::Timeout => {
                    return Err(FailedAttempt::new(Cause::Transient, "no embeddings came in time"));
                }
                Err(failure) => failure,
            };
            retries.check_wait(&mut failure);
            sleep(retries.after(&mut failure, permit).ok_or(failure)?).await;
        }
    }

    async fn attempt(
        &self,
        endpoint: &Endpoint,
        input: &[&str],
    ) -> Result<Vec<Vec<f32>>, FailedAttempt> {
        let request = CreateEmbeddingRequest {
            model: self.name.to_string(),
            input: EmbeddingInput::StringArray(input.iter().map(|&text| text.to_owned()).collect()),
            ..CreateEmbeddingRequest::default()
        };
        let Reply { mut data } = endpoint.connection.embed(&request, TIMERS).await?;
        let width = data.first().map_or(0, |item| item.embedding.len());
        let is_sound = |item: &Item| {
            item.embedding.len() == width && item.embedding.iter().all(|x| x.is_finite())
        };
        if data.len() != input.len() || width == 0 || !data.iter().all(is_sound) {
            let detail = format!("it did not give {} vectors of one length", input.len());
            return Err(FailedAttempt::new(Cause::Transient, detail));
        }
        data.sort_by_key(|item| item.index);
        Ok(data.into_iter().map(|item| item.embedding).collect())
    }
}

impl fmt::Debug for Embedder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Embedder").field("name", &self.name).finish_non_exhaustive()
    }
}

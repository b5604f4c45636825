//! Builds models from settings. Those with one URL and one key share connections and a limiter.

use std::{fmt, sync::Arc};

use dashmap::DashMap;
use taskloom_protocol::keys::LaterSecrets;

use crate::{
    Diagnosis, Embedder, EmbeddingsConfig, Model, ModelConfig, ModelError, address::Address,
    doctor, endpoint::Endpoint, fallback::Fallbacks, http::Connection, limiter::Limiter,
    remote::Remote,
};

/// The servers that a process talks to. Clones share connections, limiters and what was learned
/// about each model.
#[derive(Clone, Default)]
pub struct Endpoints {
    known: Arc<DashMap<blake3::Hash, Arc<Endpoint>>>,
    /// Whose connections and limits these have, if they are a [lane](Self::lane).
    whole: Option<Arc<Self>>,
    secrets: LaterSecrets,
}

impl Endpoints {
    /// The same connections and limits for one more customer, who takes turns with the others. What
    /// is learned of a model is not shared, since a server's error may quote a request.
    #[must_use]
    pub fn lane(&self) -> Self {
        Self { known: Arc::default(), whole: Some(Arc::new(self.clone())), ..self.clone() }
    }

    /// Every key that has been used with one of these servers.
    #[doc(hidden)]
    pub fn secrets(&self) -> &LaterSecrets {
        &self.secrets
    }

    /// The model that `config` describes. This checks the settings, and sends nothing.
    pub fn model(&self, config: &ModelConfig) -> Result<Arc<dyn Model>, ModelError> {
        let first = self.remote(config)?;
        let fallbacks = config.fallback_models().map(|fallback| self.remote(&fallback));
        Ok(Arc::new(Fallbacks::new(first, fallbacks.collect::<Result<_, _>>()?)))
    }

    /// Runs the commands that print the keys of `config`, so that those are redacted from whatever is
    /// read before a request needs them. That request tells of any failure.
    #[doc(hidden)]
    pub async fn fetch_keys(&self, config: &ModelConfig) {
        for model in Vec::from_iter(config.fallback_models().chain([config.clone()])) {
            let endpoint = model.api_key_command.as_ref().and_then(|_| self.endpoint(&model).ok());
            if let Some(key) = endpoint.and_then(|it| it.connection.address.expiring_key.clone()) {
                _ = key.fetch().await;
            }
        }
    }

    /// The embedding model that `config` describes. A wrong setting is told when it is used, since
    /// most commands never use it.
    pub fn embedder(&self, config: &EmbeddingsConfig) -> Embedder {
        let config = config.as_model();
        Embedder::new(self.endpoint(&config), &config)
    }

    /// Tries the model with a few small requests, and says which setting mends each failure.
    pub async fn diagnose(&self, config: &ModelConfig) -> Vec<Diagnosis> {
        // What earlier requests taught the client would hide what the probes look for.
        let fresh = Self::default();
        let impatient =
            ModelConfig { max_retries: Some(1), max_retry_wait_s: Some(10.0), ..config.clone() };
        doctor::diagnose(fresh.model(config).and_then(|_| fresh.remote(&impatient))).await
    }

    pub(crate) fn remote(&self, config: &ModelConfig) -> Result<Remote, ModelError> {
        config.validate()?;
        Ok(Remote::new(self.endpoint(config)?, config))
    }

    fn endpoint(&self, config: &ModelConfig) -> Result<Arc<Endpoint>, ModelError> {
        let address = Address::new(config, config.api.unwrap_or_default().wire(), &self.secrets)?;
        let shared = self.whole.as_ref().map(|whole| whole.endpoint(config)).transpose()?;
        let endpoint = self.known.entry(address.identity()).or_insert_with(|| {
            let (connection, limiter) = match shared {
                Some(shared) => (shared.connection.clone(), shared.limiter.lane()),
                None => (Arc::new(Connection::new(address)), Limiter::default()),
            };
            Arc::new(Endpoint { connection, limiter, models: DashMap::new() })
        });
        if let Some(ceiling) = config.max_concurrency {
            endpoint.limiter.restrict(ceiling);
        }
        Ok(Arc::clone(&endpoint))
    }
}

impl fmt::Debug for Endpoints {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Endpoints").finish_non_exhaustive()
    }
}

//! One server's HTTP client. A model's reply is read raw, since async-openai's reader would take a cut
//! stream for a whole one. Embeddings and the list of models go through async-openai.

use std::{
    error::Error,
    future::ready,
    iter,
    sync::{Arc, OnceLock},
    time::Duration,
};

use async_openai::{
    Client, config::Config, error::OpenAIError, middleware::HttpRequestFactory,
    types::embeddings::CreateEmbeddingRequest,
};
use bytes::Bytes;
use reqwest::{Response, StatusCode, header::CONTENT_TYPE, redirect};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::time::timeout;

use super::{
    body::{Timers, read_all, silent},
    sender::Sender,
};
use crate::{
    address::Address, classify::Cause, error_report::ErrorReport, failed_attempt::FailedAttempt,
};

/// How long the body of an error may take.
const ERROR_TIMERS: Timers =
    Timers { idle: Duration::from_secs(30), stall: Duration::from_secs(30) };
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const MOST_REDIRECTS: usize = 4;

pub(crate) struct Connection {
    pub address: Address,
    /// Built on first use, because loading the TLS roots takes milliseconds.
    clients: OnceLock<Result<Clients, String>>,
}

struct Clients {
    sender: Arc<Sender>,
    api: Client<Address>,
}

impl Connection {
    pub fn new(address: Address) -> Self {
        Self { address, clients: OnceLock::new() }
    }

    /// Posts JSON. The response has a successful status, and its body is unread.
    pub async fn post(
        &self,
        path: &str,
        json: Bytes,
        timers: Timers,
    ) -> Result<Response, FailedAttempt> {
        let Clients { sender, .. } = self.clients()?;
        let request = || {
            let request =
                sender.pooled.post(self.address.url(path)).header(CONTENT_TYPE, "application/json");
            ready(request.headers(self.address.headers()).body(json.clone()).build())
        };
        self.signing(|| async {
            let response = timeout(timers.idle, sender.send(request)).await;
            let response = response.map_err(|_| silent(timers.idle))??;
            successful(response, timers).await.map_err(|report| (*report).into())
        })
        .await
    }

    /// The reply is of the caller's type, since servers leave out fields that OpenAI's has.
    pub async fn embed<Reply: DeserializeOwned>(
        &self,
        request: &CreateEmbeddingRequest,
        timers: Timers,
    ) -> Result<Reply, FailedAttempt> {
        let embeddings = self.clients()?.api.embeddings();
        self.signing(|| async {
            let reply = timeout(timers.idle, embeddings.create_byot(request)).await;
            Ok(reply.map_err(|_| silent(timers.idle))??)
        })
        .await
    }

    /// The server's list of models, with the fields that each kind of server adds.
    pub async fn list_models(&self, timers: Timers) -> Result<Value, FailedAttempt> {
        let models = self.clients()?.api.models();
        self.signing(|| async {
            Ok(timeout(timers.idle, models.list_byot())
                .await
                .map_err(|_| silent(timers.idle))??)
        })
        .await
    }

    async fn signing<T, F>(&self, send: impl Fn() -> F) -> Result<T, FailedAttempt>
    where
        F: Future<Output = Result<T, FailedAttempt>>,
    {
        match &self.address.expiring_key {
            // Boxed, so that other requests do not carry its room.
            Some(key) => Box::pin(key.signing(send)).await,
            None => send().await,
        }
    }

    fn clients(&self) -> Result<&Clients, FailedAttempt> {
        let built = self.clients.get_or_init(|| build(&self.address).map_err(describe));
        built.as_ref().map_err(|error| FailedAttempt::new(Cause::Unreachable, error))
    }
}

fn build(address: &Address) -> reqwest::Result<Clients> {
    let own = address.clone();
    let sender = Arc::new(Sender::new(move || builder(&own))?);
    let pooled = sender.pooled.clone();
    let shared = Arc::clone(&sender);
    // In place of async-openai's own, which retries by its own rules and drops `Retry-After`.
    let service = tower::service_fn(move |request: HttpRequestFactory| {
        let sender = Arc::clone(&shared);
        async move {
            let response = sender.send(|| request.build()).await?;
            successful(response, ERROR_TIMERS).await.map_err(|report| OpenAIError::Boxed(report))
        }
    });
    Ok(Clients { sender, api: Client::build(pooled, address.clone()).with_http_service(service) })
}

fn builder(address: &Address) -> reqwest::ClientBuilder {
    let builder = reqwest::Client::builder()
        .user_agent(concat!("taskloom/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT)
        .referer(false)
        .redirect(redirect::Policy::custom(within_origin));
    let builder = match &address.trust {
        _ if !address.is_tls => builder.tls_certs_only([]),
        Some((tls, _)) => builder.tls_backend_preconfigured(tls.clone()),
        None => builder,
    };
    if address.is_loopback { builder.no_proxy() } else { builder }
}

/// Follows only a redirect that keeps the method and stays with the server that the key is for.
fn within_origin(attempt: redirect::Attempt<'_>) -> redirect::Action {
    let keeps_method =
        matches!(attempt.status(), StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT);
    let stays = attempt.previous().iter().all(|url| url.origin() == attempt.url().origin());
    if keeps_method && stays && attempt.previous().len() <= MOST_REDIRECTS {
        attempt.follow()
    } else {
        attempt.stop()
    }
}

async fn successful(response: Response, timers: Timers) -> Result<Response, Box<ErrorReport>> {
    if response.status().is_success() {
        return Ok(response);
    }
    let status = response.status().as_u16();
    let headers = response.headers().clone();
    // The status still tells something when the body is cut.
    let body = read_all(response, timers).await.unwrap_or_default();
    Err(ErrorReport::new(status, &body).with_headers(&headers).into())
}

impl From<OpenAIError> for FailedAttempt {
    fn from(error: OpenAIError) -> Self {
        match error {
            OpenAIError::Reqwest(error) => error.into(),
            OpenAIError::JSONDeserialize(_, body) => ErrorReport::new(200, body.as_bytes()).into(),
            OpenAIError::Boxed(error) => {
                error.downcast::<ErrorReport>().map_or_else(unsent, |report| (*report).into())
            }
            other => unsent(other),
        }
    }
}

impl From<reqwest::Error> for FailedAttempt {
    fn from(error: reqwest::Error) -> Self {
        let is_connect = error.is_connect();
        let detail = describe(error);
        let cause = match is_connect {
            true if detail.contains("certificate") => Cause::Untrusted,
            true => Cause::Unreachable,
            false => Cause::Transient,
        };
        Self::new(cause, detail)
    }
}

/// The innermost error says what happened; the outer ones only say where.
fn describe(error: reqwest::Error) -> String {
    let error = error.without_url();
    let chain = iter::successors(Some(&error as &dyn Error), |&error| error.source());
    chain.last().map(ToString::to_string).unwrap_or_default()
}

fn unsent(error: impl ToString) -> FailedAttempt {
    FailedAttempt::new(Cause::Invalid, error.to_string())
}

//! Tells the operator's server when a run ends or pauses, signed as
//! [Standard Webhooks](https://www.standardwebhooks.com) says.

mod outbox;

use std::{iter, time::Duration};

use aws_lc_rs::hmac;
use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::{SignedDuration, Timestamp};
use reqwest::{Client, Url, header::CONTENT_TYPE, redirect::Policy};
use tokio::{sync::Semaphore, time::sleep};

pub(crate) use self::outbox::Outbox;

const SECRET_PREFIX: &str = "whsec_";
const MIN_SECRET_BYTES: usize = 24;
const TIMEOUT: Duration = Duration::from_secs(15);
/// The pauses after the first failures. Later ones last an hour.
const FIRST_PAUSES_S: [u64; 6] = [1, 5, 30, 120, 600, 1800];
const GIVE_UP_AFTER: SignedDuration = SignedDuration::from_hours(72);

/// Where messages go, and the key that signs them.
pub struct Webhook {
    url: Url,
    key: hmac::Key,
    client: Client,
}

struct Message {
    /// The same in every attempt.
    id: String,
    time: Timestamp,
    body: String,
}

impl Webhook {
    /// `secret` is base64, after an optional `whsec_`. An error quotes neither argument.
    pub fn new(url: &str, secret: &str) -> Result<Self, String> {
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or("the webhook's address must begin with http:// or https://")?;
        let key = BASE64_STANDARD.decode(secret.trim().trim_start_matches(SECRET_PREFIX)).ok();
        let key = key.filter(|key| key.len() >= MIN_SECRET_BYTES).ok_or_else(|| {
            format!("the webhook's secret must be `{SECRET_PREFIX}` and {MIN_SECRET_BYTES} or more random bytes in base64")
        })?;
        let mut client = Client::builder().redirect(Policy::none()).timeout(TIMEOUT);
        if taskloom_external::is_loopback(&url) {
            client = client.no_proxy();
        }
        Ok(Self {
            url,
            key: hmac::Key::new(hmac::HMAC_SHA256, &key),
            client: client.build().map_err(|error| error.to_string())?,
        })
    }

    /// Sends `message` until it is accepted or too old.
    async fn deliver(&self, message: &Message, slots: &Semaphore) {
        for pause in FIRST_PAUSES_S.into_iter().chain(iter::repeat(3600)) {
            let slot = slots.acquire().await;
            let Err(cause) = self.attempt(message).await else { return };
            drop(slot);
            if Timestamp::now().duration_since(message.time) > GIVE_UP_AFTER {
                return tracing::warn!("the webhook is given up for {}: {cause}", message.body);
            }
            tracing::warn!("the webhook failed, and is tried again in {pause} s: {cause}");
            sleep(Duration::from_secs(pause)).await;
        }
    }

    async fn attempt(&self, Message { id, body, .. }: &Message) -> Result<(), String> {
        let now = Timestamp::now().as_second();
        let request = (self.client.post(self.url.clone()))
            .header(CONTENT_TYPE, "application/json")
            .header("webhook-id", id)
            .header("webhook-timestamp", now)
            .header("webhook-signature", self.signature(id, now, body))
            .body(body.clone());
        // The address may hold a key.
        let status =
            request.send().await.map_err(|error| error.without_url().to_string())?.status();
        if status.is_success() { Ok(()) } else { Err(format!("it answered {status}")) }
    }

    fn signature(&self, id: &str, timestamp: i64, body: &str) -> String {
        let tag = hmac::sign(&self.key, format!("{id}.{timestamp}.{body}").as_bytes());
        format!("v1,{}", BASE64_STANDARD.encode(tag))
    }
}

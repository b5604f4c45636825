//! How a failed attempt is put to a person.

use taskloom_protocol::text::excerpt;

use crate::{ModelError, address::Address, classify::Cause, failed_attempt::FailedAttempt};

/// How many bytes of a server's message are quoted.
const LONGEST_QUOTE: usize = 800;

impl FailedAttempt {
    /// What happened, as one sentence that is safe to show and store.
    pub fn summary(&self, address: &Address) -> String {
        let what = match self.cause {
            Cause::Unreachable => "cannot be reached",
            Cause::Untrusted => "has a certificate that is not trusted",
            Cause::TooManyTools => "takes fewer tools than were offered",
            Cause::Timeout => "timed out",
            Cause::Transient => "failed",
            Cause::Outage => "is out of service",
            Cause::Throttled | Cause::LongWait => "is holding requests back",
            Cause::Quota => "says that the quota or credit is used up",
            Cause::Key => "refused the API key",
            Cause::NoKey => "was sent nothing, since `api_key_command` gave no key",
            Cause::UnknownModel => "does not know the model",
            Cause::WrongUrl => "does not serve this API",
            Cause::NoNativeTools => "does not take native tools",
            Cause::Overflow(_) => "found the request too large",
            Cause::Filtered => "blocked the request with its content filter",
            Cause::GarbledCall => "could not read the model's tool call",
            Cause::Oversized => "sent a reply that is too large",
            Cause::Invalid => "refused the request",
        };
        let detail = address.secrets.redact(&self.detail).replace(char::is_control, " ");
        let quote = excerpt(detail.trim().trim_end_matches('.'), LONGEST_QUOTE);
        format!("The server at {} {what}: {quote}.", address.public)
    }

    /// The next step, where there is one.
    pub fn advice<'a>(&self, address: &'a Address) -> Option<&'a str> {
        Some(match self.cause {
            Cause::Unreachable => "Start the server, or correct `base_url`.",
            Cause::Untrusted => "Set `ca_file` to the certificate of its authority, or to its own.",
            Cause::TooManyTools => {
                "Give the task fewer groups, or pick some of a server's tools with `tools` in its `[mcp.NAME]` table."
            }
            Cause::Outage => "Try again when it is back.",
            Cause::Timeout => "Raise that setting if the model is only slow.",
            Cause::Throttled => "Try again later, or raise `max_retries`.",
            Cause::LongWait => "Try again then, or raise `max_retry_wait_s`.",
            Cause::Quota => "Add credit or wait for the quota to reset, then try again.",
            Cause::NoKey => "Run that command by hand; you may have to log in again.",
            Cause::Key => &address.key_advice,
            Cause::UnknownModel => {
                "Set the model's `name` to one that this server offers; `taskloom doctor` lists them."
            }
            Cause::WrongUrl => "Check `base_url`, which usually ends in /v1, and `api`.",
            Cause::NoNativeTools => "Enable them on the server, or set `tool_protocol = \"text\"`.",
            Cause::Overflow(_) => {
                "Set `context_window` to the server's window, or give the server a larger one \
                 (for Ollama, OLLAMA_CONTEXT_LENGTH)."
            }
            Cause::Oversized => "Set `max_output_tokens`.",
            Cause::Filtered => "Reword the task, or use another model.",
            Cause::Transient | Cause::GarbledCall | Cause::Invalid => return None,
        })
    }

    pub fn to_error(&self, address: &Address) -> ModelError {
        let mut message = self.summary(address);
        message.extend(self.advice(address).into_iter().flat_map(|advice| [" ", advice]));
        ModelError::new(self.kind(), message)
    }
}

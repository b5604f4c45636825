//! The [`Model`] trait, and its adapters for the APIs of OpenAI and Anthropic.
//!
//! A request passes `fallback`, then `remote`, which retries it behind the endpoint's `limiter`.
//! `wire` writes and reads each API, in its `dialect`, over `http`, and
//! `interpret` turns what was read into a
//! reply. A refusal is read as an `error_report`, which is sorted by `classify` and may teach `quirks`.

mod address;
mod classify;
mod closed_schema;
mod config;
mod dialect;
mod doctor;
mod embed;
mod endpoint;
mod endpoints;
mod error;
mod error_report;
mod explanation;
mod failed_attempt;
mod fallback;
mod http;
mod images;
mod interpret;
mod key_command;
mod limiter;
mod model;
mod quirks;
mod remote;
mod retry;
mod schema;
mod secret;
mod sendable;
mod settings;
mod span;
mod temperature;
mod text;
mod tool_names;
mod toolset;
mod wire;

pub use config::{Api, Guidance, ModelConfig, ToolProtocol};
pub use doctor::Diagnosis;
pub use embed::{Embedder, EmbeddingsConfig};
pub use endpoints::Endpoints;
pub use error::{ModelError, ModelErrorKind};
pub use key_command::KeyCommand;
pub use model::{Finish, Model, ModelProfile, ModelProgress, ModelReply, ModelRequest, NextMove};
pub use secret::Secret;
pub use temperature::Temperature;

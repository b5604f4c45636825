//! The limits on files, and what the tools must know of the process around them.

use std::{fmt, path::PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use taskloom_protocol::keys::{self, LaterSecrets};

/// Limits on the tools that work on files.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FilesConfig {
    /// Globs of files to keep out of, besides `.env` and key files.
    pub deny: Vec<String>,
    /// Globs of files to open even though they look like `.env` or key files.
    pub allow: Vec<String>,
    /// The largest file that is read, in megabytes.
    pub max_file_mb: u64,
    /// How much extracted text is kept under the home, in megabytes. With 0, none is.
    pub cache_mb: u64,
    /// Whether scans and photos are read with Tesseract, if it is installed.
    pub ocr: bool,
    /// How long one SQL query may run, in seconds.
    pub query_timeout_s: u64,
    /// How many megabytes a run may copy for `undo` before it asks. With 0, it copies none.
    pub undo_mb: u64,
}

impl Default for FilesConfig {
    fn default() -> Self {
        Self {
            deny: Vec::new(),
            allow: Vec::new(),
            max_file_mb: 100,
            cache_mb: 500,
            ocr: true,
            query_timeout_s: 20,
            undo_mb: 2000,
        }
    }
}

/// Where the tools run, and what they must leave alone.
#[derive(Clone, Default)]
pub struct Surroundings {
    /// The working folder.
    pub workdir: PathBuf,
    /// Taskloom's home and config file. None is written, and the folders are not read either.
    pub protected: Vec<PathBuf>,
    /// Keys, which are redacted from every result.
    pub secrets: Vec<String>,
    /// More of them, which turn up while the tools are in use.
    pub later_secrets: LaterSecrets,
    /// Taskloom's home, under which extracted text and logins are kept. Without one, neither is.
    pub home: Option<PathBuf>,
    /// Whether to look for skills, in the working folder and the user's home folder.
    pub finds_skills: bool,
    /// The customer's workspace that the folder belongs to, if any.
    pub workspace: Option<String>,
    /// The folder that holds all customers' workspaces. No tool sees the others.
    pub workspaces: Option<PathBuf>,
}

impl Surroundings {
    /// The secrets that `text` holds. A dummy key such as `placeholder` is none.
    pub fn secrets_in(&self, text: &str) -> Vec<String> {
        keys::found_in(&self.all_secrets(), text).into_iter().map(str::to_owned).collect()
    }

    /// `text` with a mark in place of each secret.
    pub fn redact(&self, text: String) -> String {
        keys::redact(&self.all_secrets(), text)
    }

    pub(crate) fn all_secrets(&self) -> Vec<String> {
        [self.secrets.clone(), self.later_secrets.all()].concat()
    }

    /// `value` with a mark in place of each secret.
    pub fn redact_value(&self, value: Value) -> Value {
        match value {
            Value::String(text) => self.redact(text).into(),
            Value::Array(items) => items.into_iter().map(|item| self.redact_value(item)).collect(),
            Value::Object(fields) => {
                let field = |(name, value)| (self.redact(name), self.redact_value(value));
                fields.into_iter().map(field).collect()
            }
            other => other,
        }
    }
}

impl fmt::Debug for Surroundings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Surroundings")
            .field("workdir", &self.workdir)
            .field("protected", &self.protected)
            .finish_non_exhaustive()
    }
}

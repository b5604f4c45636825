//! MCP servers as tool groups. The config is always there, so that a build without the client can
//! say what is missing.
//!
//! | When | Then |
//! |---|---|
//! | It fails to start | The tasks that need it fail, with its own error. It is not tried again in this run. |
//! | It exits | A call under way fails, with the exit code and standard error, and is not repeated. The next call starts the server again, three times in a row at most. |
//! | It has `instructions` | The agents that have its group are shown them. |
//! | A tool's schema is missing or faulty | The tool is offered, without the faulty part. |
//! | A call times out or is cancelled | The server is told to cancel it, and stays in use. |
//! | A task has two tools of one name | A server's tool is offered as `GROUP__NAME`, such as `fs__read_file`. |
//! | A result holds an image | The model is shown it. |
//! | A result has `structuredContent` | The model gets it unless the text repeats it. A `call` task has it as its data. |
//! | A result holds audio or another blob | The model gets its type or address and its size, but not the data. |

#[cfg(feature = "mcp")]
mod address;
mod client_file;
#[cfg(feature = "mcp")]
mod content;
#[cfg(feature = "mcp")]
mod halves;
#[cfg(feature = "mcp")]
mod http;
#[cfg(feature = "mcp")]
mod listing;
#[cfg(feature = "mcp")]
mod login;
#[cfg(feature = "mcp")]
mod server;
#[cfg(feature = "mcp")]
mod session;
#[cfg(feature = "mcp")]
mod stdio;

use std::{collections::BTreeMap, path::PathBuf};

#[cfg(feature = "mcp")]
pub use self::halves::mended_lines;
#[cfg(feature = "mcp")]
pub(super) use self::{address::ServerAddress, login::log_in, server::McpServer};
pub use client_file::ClientFiles;
use serde::{Deserialize, Deserializer, Serialize};
use taskloom_protocol::Effect;

/// An `[mcp.NAME]` table. It has either a `command` or a `url`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct McpConfig {
    /// The program and arguments of a server that speaks on its standard streams.
    #[serde(deserialize_with = "program_or_words")]
    pub command: Vec<String>,
    /// More arguments.
    pub args: Vec<String>,
    /// The folder that it starts in, if not the working folder.
    pub cwd: Option<PathBuf>,
    /// The address of a server that speaks streamable HTTP.
    pub url: Option<String>,
    /// What the group is for, as the planner reads it.
    pub description: Option<String>,
    /// The only tools to offer, as names or globs.
    pub tools: Option<Vec<String>>,
    /// What a call of any of its tools does to the world. The server's own hints are ignored.
    pub effect: Effect,
    /// Exceptions to `effect`, by tool.
    pub effects: BTreeMap<String, Effect>,
    /// Environment variables for `command`, by value.
    pub env: BTreeMap<String, String>,
    /// Environment variables to hand down to `command`, by name.
    pub pass_env: Vec<String>,
    /// HTTP headers for `url`.
    pub headers: BTreeMap<String, String>,
    /// The environment variable that holds a bearer token for `url`.
    pub bearer_token_env: Option<String>,
    /// The OAuth client to log in as, for a server that registers none by itself.
    pub client_id: Option<String>,
    /// The environment variable that holds that client's secret, if it has one.
    pub client_secret_env: Option<String>,
    /// The port that a login comes back to, if that client is registered with one.
    pub callback_port: Option<u16>,
    /// How many seconds the server may take to start and list its tools.
    pub startup_timeout_s: u64,
    /// How many seconds a call may take without reporting progress.
    pub timeout_s: u64,
    /// How many seconds it may take in all, if that is more.
    pub max_timeout_s: u64,
}

impl Default for McpConfig {
    fn default() -> Self {
        Self {
            command: Vec::new(),
            args: Vec::new(),
            cwd: None,
            tools: None,
            client_id: None,
            client_secret_env: None,
            callback_port: None,
            url: None,
            description: None,
            effect: Effect::Write,
            effects: BTreeMap::new(),
            env: BTreeMap::new(),
            pass_env: Vec::new(),
            headers: BTreeMap::new(),
            bearer_token_env: None,
            startup_timeout_s: 20,
            timeout_s: 60,
            max_timeout_s: 1800,
        }
    }
}

fn program_or_words<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "`command` must be a program, or a list of it and its arguments")]
    enum Command {
        Program(String),
        Words(Vec<String>),
    }
    Ok(match Command::deserialize(deserializer)? {
        Command::Program(program) => vec![program],
        Command::Words(words) => words,
    })
}

impl McpConfig {
    #[cfg(feature = "mcp")]
    pub(super) fn words(&self) -> Vec<String> {
        [&self.command[..], &self.args].concat()
    }

    #[cfg(feature = "mcp")]
    pub(super) fn longest_call_s(&self) -> u64 {
        self.max_timeout_s.max(self.timeout_s)
    }

    /// Names a contradiction, or a key that would have no effect.
    pub(super) fn check(&self) -> Result<(), &'static str> {
        let for_command = !self.env.is_empty() || !self.pass_env.is_empty();
        let for_url = !self.headers.is_empty() || self.bearer_token_env.is_some();
        match (!self.command.is_empty(), self.url.is_some()) {
            (true, true) => Err("give `command` or `url`, not both"),
            (false, false) => Err("give a `command` or a `url`"),
            (true, false) if for_url => Err("`headers` and `bearer_token_env` need a `url`"),
            (false, true) if for_command => Err("`env` and `pass_env` need a `command`"),
            (false, true) if !self.args.is_empty() => Err("`args` needs a `command`"),
            _ if self.client_secret_env.is_some() && self.client_id.is_none() => {
                Err("`client_secret_env` needs a `client_id`")
            }
            _ => Ok(()),
        }
    }
}

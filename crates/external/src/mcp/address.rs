//! Where an MCP server is.

use std::path::PathBuf;

use taskloom_protocol::keys::LaterSecrets;

use super::McpConfig;

/// All that it takes to reach one server.
pub(crate) struct ServerAddress {
    pub name: String,
    pub config: McpConfig,
    pub workdir: PathBuf,
    /// The customer's workspace that it is started for.
    pub workspace: Option<String>,
    /// Taskloom's home, under which logins are kept.
    pub home: Option<PathBuf>,
    /// Is told each token of the login.
    pub later_secrets: LaterSecrets,
}

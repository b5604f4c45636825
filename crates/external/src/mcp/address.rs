//! Where an MCP server is.

use std::path::PathBuf;

use super::McpConfig;

/// All that it takes to reach one server.
pub(crate) struct ServerAddress {
    pub name: String,
    pub config: McpConfig,
    pub workdir: PathBuf,
    /// Taskloom's home, under which logins are kept.
    pub home: Option<PathBuf>,
}

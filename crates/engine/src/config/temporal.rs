//! `[temporal]`: the server that hands runs to workers. It names keys, and never holds one.

use std::{
    num::NonZero,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::variable::variable;

/// The config's `[temporal]` section.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TemporalConfig {
    /// The server, as `host:port`.
    pub address: String,
    /// The namespace on that server.
    pub namespace: String,
    /// The queue that clients and workers meet on.
    pub task_queue: String,
    /// The seconds of silence after which a worker's jobs go to another.
    pub heartbeat_timeout_s: NonZero<u32>,
    /// Whether to use TLS even though none of the keys below is set.
    pub tls: bool,
    /// The authority of the server's certificate, if the system does not trust it.
    pub ca_file: Option<PathBuf>,
    /// The name in the server's certificate, if it is not the address's host.
    pub server_name: Option<String>,
    /// This client's certificate.
    pub cert_file: Option<PathBuf>,
    /// That certificate's private key.
    pub key_file: Option<PathBuf>,
    /// The variable that holds an API key.
    pub api_key_env: Option<String>,
}

impl Default for TemporalConfig {
    fn default() -> Self {
        Self {
            address: "127.0.0.1:7233".into(),
            namespace: "default".into(),
            task_queue: "taskloom".into(),
            heartbeat_timeout_s: const { NonZero::new(20).unwrap() },
            tls: false,
            ca_file: None,
            server_name: None,
            cert_file: None,
            key_file: None,
            api_key_env: None,
        }
    }
}

impl TemporalConfig {
    /// Whether the connection is encrypted. A key is never sent in the clear.
    pub fn uses_tls(&self) -> bool {
        let files = [&self.ca_file, &self.cert_file, &self.key_file];
        self.tls
            || self.server_name.is_some()
            || self.api_key_env.is_some()
            || files.iter().any(|file| file.is_some())
    }

    /// The API key, if its variable is set.
    pub fn api_key(&self) -> Option<String> {
        variable(self.api_key_env.as_deref()?)
    }

    /// Makes relative paths count from the config file's folder.
    pub(super) fn resolve_paths(&mut self, folder: &Path) {
        for path in
            [&mut self.ca_file, &mut self.cert_file, &mut self.key_file].into_iter().flatten()
        {
            *path = folder.join(&*path);
        }
    }
}

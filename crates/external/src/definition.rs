//! The settings that decide what an external tool does, for its fingerprint.
//!
//! Keys are left out. They must not be stored in any form, and a new key must not make a call that
//! was made already look like another one.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use taskloom_folder::FilesConfig;
use url::Url;

use super::{ProgramConfig, ShellConfig};

/// A variable or a parameter with one of these in its name is taken to hold a key.
const KEY_WORDS: [&str; 7] = ["key", "token", "secret", "pass", "auth", "credential", "signature"];

pub(super) fn of_shell(shell: &ShellConfig, files: &FilesConfig) -> Value {
    json!({
        "sandbox": shell.sandbox,
        "network": shell.network,
        "read_paths": Vec::from_iter(shell.read_paths.iter().map(|path| path.to_string_lossy())),
        "env": variables(&shell.env),
        "pass_env": shell.pass_env,
        "toolchain": shell.toolchain,
        "timeout_s": shell.timeout_s,
        "max_output_bytes": shell.max_output_bytes,
        "deny": files.deny,
        "allow": files.allow,
    })
}

pub(super) fn of_program(program: &ProgramConfig) -> Value {
    json!([words(&program.command), variables(&program.env), program.pass_env])
}

#[cfg(feature = "mcp")]
pub(super) fn of_server(server: &super::McpConfig) -> Value {
    let url = server.url.as_deref().map(without_credentials);
    let folder = server.cwd.as_ref().map(|path| path.to_string_lossy());
    json!([words(&server.words()), url, variables(&server.env), server.pass_env, folder])
}

fn words(command: &[String]) -> Vec<String> {
    command.iter().map(|word| without_credentials(word)).collect()
}

fn variables(env: &BTreeMap<String, String>) -> BTreeMap<&str, String> {
    let settings = env.iter().filter(|(name, _)| !names_a_key(name));
    settings.map(|(name, value)| (name.as_str(), without_credentials(value))).collect()
}

pub(super) fn names_a_key(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    KEY_WORDS.iter().any(|word| name.contains(word))
}

/// `text`, without a password or a key among its parameters if it is a URL.
fn without_credentials(text: &str) -> String {
    let Some(mut url) = Url::parse(text).ok().filter(Url::has_host) else { return text.to_owned() };
    let query = url.query_pairs().into_owned().filter(|(name, _)| !names_a_key(name));
    let query: Vec<_> = query.collect();
    url.query_pairs_mut().clear().extend_pairs(query);
    // This fails only for a kind of URL that cannot have a password.
    let _ = url.set_password(None);
    url.into()
}

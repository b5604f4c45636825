//! The keys that a config hands to commands, programs and servers, any of which may print them.

use std::{
    collections::BTreeMap,
    env, fs,
    path::{Path, PathBuf},
};

use serde_json::Value;
use url::Url;

use crate::{
    McpConfig, ProgramConfig, ShellConfig, definition::names_a_key, manifest::load_folder,
};

/// The folder of the home that has the tokens of each login.
pub(crate) const LOGINS: &str = "logins";

/// The keys in their variables, headers, addresses and arguments.
pub fn passed_keys(
    shell: &ShellConfig,
    programs: &BTreeMap<String, ProgramConfig>,
    servers: &BTreeMap<String, McpConfig>,
) -> Vec<String> {
    let mut keys = in_variables(&shell.env, &shell.pass_env);
    keys.extend(programs.values().flat_map(of_program));
    for server in servers.values() {
        keys.extend(in_variables(&server.env, &server.pass_env));
        keys.extend(in_variables(&server.headers, &[]));
        keys.extend(in_words(&[&server.command, &server.args, server.url.as_slice()].concat()));
        let names = server.bearer_token_env.iter().chain(&server.client_secret_env);
        keys.extend(names.filter_map(|name| Some(env::var(name).ok()?.trim().to_owned())));
    }
    keys
}

/// The keys of the programs in `tool_dirs`, and the tokens of the logins under `home`.
pub fn stored_keys(tool_dirs: &[PathBuf], home: Option<&Path>) -> Vec<String> {
    let programs = tool_dirs.iter().flat_map(|folder| load_folder(folder).unwrap_or_default());
    let mut keys = Vec::from_iter(programs.flat_map(|program| of_program(&program.config)));
    let logins = home.and_then(|home| home.join(LOGINS).read_dir().ok());
    for login in logins.into_iter().flatten().flatten().filter_map(|it| fs::read(it.path()).ok()) {
        keys.extend(tokens_in(&login));
    }
    keys
}

/// The tokens in the file of a login.
pub(crate) fn tokens_in(login: &[u8]) -> Vec<String> {
    let login: Value = serde_json::from_slice(login).unwrap_or_default();
    let tokens = ["access_token", "refresh_token"].map(|it| login["token_response"][it].as_str());
    tokens.into_iter().flatten().map(str::to_owned).collect()
}

/// The keys in the value of a variable, header or flag of this name.
pub(crate) fn keys_in(name: &str, value: &str) -> Vec<String> {
    if let Some(url) = Url::parse(value).ok().filter(Url::has_host) {
        let in_query = url.query_pairs().filter(|(name, _)| names_a_key(name));
        return in_query.map(|(_, key)| key.into()).chain(url.password().map(Into::into)).collect();
    }
    let name = name.to_ascii_lowercase().replace("authorization", "auth").replace("author", "");
    let is_path = value.starts_with('/') && Path::new(value).exists();
    let key = ["Bearer ", "Basic ", "Token "].iter().find_map(|scheme| value.strip_prefix(scheme));
    let is_key = (key.is_some() || names_a_key(&name) || name == "cookie") && !is_path;
    Vec::from_iter(is_key.then(|| key.unwrap_or(value).trim().to_owned()))
}

fn of_program(program: &ProgramConfig) -> Vec<String> {
    [in_variables(&program.env, &program.pass_env), in_words(&program.command)].concat()
}

fn in_variables(by_value: &BTreeMap<String, String>, by_name: &[String]) -> Vec<String> {
    let named = by_name.iter().filter_map(|name| Some((name.clone(), env::var(name).ok()?)));
    named.chain(by_value.clone()).flat_map(|(name, value)| keys_in(&name, &value)).collect()
}

/// As in `--token KEY`, `--token=KEY` and an address.
fn in_words(words: &[String]) -> Vec<String> {
    let flags = [""].into_iter().chain(words.iter().map(String::as_str));
    let keys = flags.zip(words).map(|(flag, word)| match word.split_once('=') {
        Some((flag, value)) if flag.starts_with("--") => keys_in(flag, value),
        _ if flag.starts_with("--") && !flag.contains('=') && !word.starts_with('-') => {
            keys_in(flag, word)
        }
        _ => keys_in("", word),
    });
    keys.flatten().collect()
}

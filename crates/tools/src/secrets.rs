//! Keeps the literal values of `env` and `headers` out of a stored config.
//!
//! A value is replaced by a mark rather than dropped, so that a resumed run either gets it back
//! from the config file or says that it is missing. It never runs a tool without it.

use std::collections::BTreeMap;

use taskloom_external::WITHHELD;
use taskloom_protocol::text::is_variable_name;

use crate::ToolsConfig;

/// The section, the section's name, the key and the entry's name.
type Place = [String; 4];

impl ToolsConfig {
    /// A copy that is safe to store. It has no literal environment or header value, and no proxy
    /// or MCP address with a password or a query.
    #[must_use]
    pub fn without_secrets(&self) -> Self {
        let mut copy = self.clone();
        copy.secrets().into_values().for_each(|value| *value = WITHHELD.to_owned());
        copy
    }

    /// Puts back what [`without_secrets`](Self::without_secrets) took out, where `current` has it.
    pub fn restore_secrets(&mut self, current: &Self) {
        let mut current = current.clone();
        let known = current.secrets();
        for (place, value) in self.secrets() {
            if let Some(known) = known.get(&place).filter(|_| value == WITHHELD) {
                value.clone_from(known);
            }
        }
    }

    fn secrets(&mut self) -> BTreeMap<Place, &mut String> {
        let mut secrets = BTreeMap::new();
        let has_password = |url: &&mut String| url.contains('@') || *url == WITHHELD;
        if let Some(proxy) = self.web.proxy.as_mut().filter(has_password) {
            secrets.insert(["web", "", "proxy", ""].map(String::from), proxy);
        }
        if let Some(search) = &mut self.web.search {
            let may_hold_a_key = |url: &&mut String| url.contains(['@', '?']) || *url == WITHHELD;
            let url = search.url.as_mut().filter(may_hold_a_key).map(|url| ("url", url));
            let key = search.api_key_env.as_mut().filter(|it| !is_variable_name(it));
            for (name, value) in url.into_iter().chain(key.map(|key| ("api_key_env", key))) {
                secrets.insert(["web", "search", name, ""].map(String::from), value);
            }
        }
        let mut tables = vec![(["shell", "", "env"], &mut self.shell.env)];
        for (name, program) in &mut self.tools {
            tables.push((["tools", name, "env"], &mut program.env));
        }
        for (name, server) in &mut self.mcp {
            tables.push((["mcp", name, "env"], &mut server.env));
            tables.push((["mcp", name, "headers"], &mut server.headers));
            let may_hold_a_key = |url: &&mut String| url.contains(['@', '?']) || *url == WITHHELD;
            if let Some(url) = server.url.as_mut().filter(may_hold_a_key) {
                secrets.insert(["mcp", name, "url", ""].map(String::from), url);
            }
            if let Some(token) = server.bearer_token_env.as_mut().filter(|it| !is_variable_name(it))
            {
                secrets.insert(["mcp", name, "bearer_token_env", ""].map(String::from), token);
            }
        }
        for ([section, name, key], table) in tables {
            for (entry, value) in table {
                secrets.insert([section, name, key, entry].map(String::from), value);
            }
        }
        secrets
    }
}

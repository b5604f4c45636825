//! Keeps what may be a key out of a stored config. No tool ever runs from that copy.

use taskloom_external::passed_keys;
use taskloom_protocol::{keys::redact, text::is_variable_name};

use crate::ToolsConfig;

const WITHHELD: &str = "<not stored>";

impl ToolsConfig {
    /// A copy that is safe to store. It has no literal environment or header value, no key among
    /// arguments, and no proxy or MCP address with a password or a query.
    #[must_use]
    pub fn without_secrets(&self) -> Self {
        let may_hold_a_key = |url: &&mut String| url.contains(['@', '?']);
        let is_a_key = |variable: &&mut String| !is_variable_name(variable);
        let mut copy = self.clone();
        let mut secrets = Vec::from_iter(copy.shell.env.values_mut());
        secrets.extend(copy.web.proxy.as_mut().filter(may_hold_a_key));
        if let Some(search) = &mut copy.web.search {
            secrets.extend(search.url.as_mut().filter(may_hold_a_key));
            secrets.extend(search.api_key_env.as_mut().filter(is_a_key));
        }
        secrets.extend(copy.tools.values_mut().flat_map(|program| program.env.values_mut()));
        for server in copy.mcp.values_mut() {
            secrets.extend(server.env.values_mut().chain(server.headers.values_mut()));
            secrets.extend(server.url.as_mut().filter(may_hold_a_key));
            secrets.extend(server.bearer_token_env.as_mut().filter(is_a_key));
            secrets.extend(server.client_secret_env.as_mut().filter(is_a_key));
        }
        secrets.into_iter().for_each(|secret| WITHHELD.clone_into(secret));
        let keys = passed_keys(&self.shell, &self.tools, &self.mcp);
        let programs = copy.tools.values_mut().flat_map(|program| &mut program.command);
        let servers =
            copy.mcp.values_mut().flat_map(|it| it.command.iter_mut().chain(&mut it.args));
        programs.chain(servers).for_each(|word| *word = redact(&keys, std::mem::take(word)));
        copy
    }
}

//! The config file, as it is written.

use std::{
    collections::BTreeMap,
    num::NonZero,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use taskloom_external::{McpConfig, ProgramConfig, ShellConfig, WebConfig};
use taskloom_folder::FilesConfig;
use taskloom_model::{EmbeddingsConfig, ModelConfig};
use taskloom_protocol::{Role, text::position};
use taskloom_tool::GroupConfig;
use taskloom_tools::ToolsConfig;

use super::{agent::AgentConfig, store::StoreConfig, temporal::TemporalConfig};

const FORMAT: u32 = 1;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct File {
    pub model: ModelConfig,
    pub roles: BTreeMap<Role, ModelConfig>,
    pub agents: BTreeMap<String, AgentConfig>,
    pub embeddings: Option<EmbeddingsConfig>,
    pub limits: Limits,
    pub tools: ToolsConfig,
    pub temporal: Option<TemporalConfig>,
    #[serde(skip)]
    pub store: Option<StoreConfig>,
}

/// The file's top-level keys. Flattening [`ToolsConfig`] in would lose the places of errors.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Written {
    version: u32,
    model: ModelConfig,
    roles: BTreeMap<Role, ModelConfig>,
    agents: BTreeMap<String, AgentConfig>,
    embeddings: Option<EmbeddingsConfig>,
    limits: Limits,
    tools: BTreeMap<String, ProgramConfig>,
    tool_dirs: Vec<PathBuf>,
    groups: BTreeMap<String, GroupConfig>,
    mcp: BTreeMap<String, McpConfig>,
    mcp_files: Vec<PathBuf>,
    files: FilesConfig,
    shell: ShellConfig,
    web: WebConfig,
    temporal: Option<TemporalConfig>,
    store: Option<StoreConfig>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Limits {
    pub concurrency: NonZero<usize>,
    pub max_steps: NonZero<u32>,
    pub max_replans: u32,
}

impl Default for Limits {
    fn default() -> Self {
        const CONCURRENCY: NonZero<usize> = NonZero::new(8).unwrap();
        const MAX_STEPS: NonZero<u32> = NonZero::new(15).unwrap();
        Self { concurrency: CONCURRENCY, max_steps: MAX_STEPS, max_replans: 2 }
    }
}

impl File {
    /// Reads TOML, whose relative paths count from `folder`. An error gives the place and the cause.
    pub(crate) fn parse(text: &str, folder: &Path) -> Result<Self, String> {
        let Written {
            version,
            mut model,
            mut roles,
            mut agents,
            mcp_files,
            mut embeddings,
            limits,
            tools,
            tool_dirs,
            groups,
            mcp,
            files,
            shell,
            web,
            mut temporal,
            store,
        } = toml::from_str(text).map_err(|error| explain(&error, text))?;
        if version > FORMAT {
            return Err(format!(
                "it has version {version}, and this taskloom reads up to {FORMAT}; upgrade taskloom"
            ));
        }
        let mut tools = ToolsConfig { groups, files, tools, tool_dirs, mcp, mcp_files, shell, web };
        tools.resolve_paths(folder);
        let of_agents = agents.values_mut().map(|agent| &mut agent.model);
        for model in roles.values_mut().chain(of_agents).chain([&mut model]) {
            model.resolve_paths(folder);
        }
        embeddings.iter_mut().for_each(|embeddings| embeddings.resolve_paths(folder));
        temporal.iter_mut().for_each(|temporal| temporal.resolve_paths(folder));
        Ok(Self { model, roles, agents, embeddings, limits, tools, temporal, store })
    }

    pub(crate) fn without_secrets(&self) -> Self {
        Self {
            model: self.model.without_secrets(),
            roles: self
                .roles
                .iter()
                .map(|(role, model)| (*role, model.without_secrets()))
                .collect(),
            agents: (self.agents.iter())
                .map(|(name, it)| {
                    (name.clone(), AgentConfig { model: it.model.without_secrets(), ..it.clone() })
                })
                .collect(),
            embeddings: self.embeddings.as_ref().map(EmbeddingsConfig::without_secrets),
            limits: self.limits,
            tools: self.tools.without_secrets(),
            temporal: self.temporal.clone(),
            store: None,
        }
    }
}

/// The line itself is not quoted, as toml would, because it may hold a key.
fn explain(error: &toml::de::Error, text: &str) -> String {
    let position = position(text, error.span().map_or(0, |span| span.start));
    let cause = match error.message().rsplit_once(", expected ") {
        Some((found, wanted)) if found.contains("://") => format!("found a URL, expected {wanted}"),
        _ => suggest(error.message()),
    };
    format!("{position}: {cause}")
}

/// Turns serde's "unknown field `a`, expected one of `b`, `c`" into advice.
fn suggest(message: &str) -> String {
    let mut names = message.split('`').skip(1).step_by(2);
    let (true, Some(unknown)) = (message.starts_with("unknown "), names.next()) else {
        return message.to_owned();
    };
    let likeness = |name: &&str| strsim::jaro_winkler(&unknown.to_lowercase(), name);
    let what = if message.starts_with("unknown field") { "key" } else { "name" };
    match names.max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        Some(nearest) => {
            format!("unknown {what} `{unknown}`; the nearest known one is `{nearest}`")
        }
        None => message.to_owned(),
    }
}

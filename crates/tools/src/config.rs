//! The settings of the tools.

use std::{
    collections::BTreeMap,
    env,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use taskloom_external::{
    ClientFiles, McpConfig, ProgramConfig, SearchConfig, ShellConfig, WebConfig, expand_config_dir,
    log_in, passed_keys, stored_keys,
};
use taskloom_folder::{FilesConfig, Surroundings};
use taskloom_tool::{GroupConfig, GroupInfo, ToolError};

/// The tools' part of the config file. Each field is a top-level key there.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ToolsConfig {
    /// The user's own groups, by name.
    pub groups: BTreeMap<String, GroupConfig>,
    /// Limits on the `read`, `write` and `data` groups.
    pub files: FilesConfig,
    /// The user's programs, by tool name.
    pub tools: BTreeMap<String, ProgramConfig>,
    /// Folders of manifests, each of which declares one more program.
    pub tool_dirs: Vec<PathBuf>,
    /// MCP servers, by group name.
    pub mcp: BTreeMap<String, McpConfig>,
    /// Files that declare more MCP servers, as other clients write them.
    pub mcp_files: Vec<PathBuf>,
    /// The `shell` group's sandbox and limits.
    pub shell: ShellConfig,
    /// The `web` group's reach and limits.
    pub web: WebConfig,
}

impl ToolsConfig {
    /// Makes relative paths count from `config_dir`, the config file's folder, and puts it in for
    /// `{config_dir}` in commands. A path that starts with `~` counts from the home folder.
    pub fn resolve_paths(&mut self, config_dir: &Path) {
        // The parent of a bare file name is empty, which `absolute` refuses.
        let folder = Path::new(".").join(config_dir);
        let folder: PathBuf = std::path::absolute(&folder).unwrap_or(folder).components().collect();
        let shell = self.shell.read_paths.iter_mut().chain(&mut self.shell.bubblewrap);
        let servers =
            self.mcp.values_mut().flat_map(|server| &mut server.cwd).chain(&mut self.mcp_files);
        for path in shell.chain(servers).chain(&mut self.tool_dirs).chain(&mut self.web.ca_file) {
            *path = match (path.strip_prefix("~"), env::home_dir()) {
                (Ok(rest), Some(home)) => home.join(rest),
                _ => folder.join(&*path),
            };
        }
        let programs = self.tools.values_mut().map(|program| &mut program.command);
        let servers =
            self.mcp.values_mut().flat_map(|server| [&mut server.command, &mut server.args]);
        programs.chain(servers).for_each(|words| expand_config_dir(words, &folder));
    }

    /// These settings with the servers of `mcp_files`, and the entries there that are broken. Those
    /// files and all keys join what `surroundings` protects.
    pub(crate) fn with_client_files(
        &self,
        surroundings: &mut Surroundings,
    ) -> (Self, Vec<GroupInfo>) {
        let mut config = self.clone();
        let mut files = ClientFiles::read(&self.mcp_files, &surroundings.workdir);
        for (name, server) in files.servers {
            if self.tools.contains_key(&name) || self.groups.contains_key(&name) {
                let cause = "the config has a tool group of that name".to_owned();
                files.broken.push(GroupInfo::unusable(format!("the server `{name}`"), cause));
            } else {
                config.mcp.entry(name).or_insert(server);
            }
        }
        surroundings.secrets.extend(files.secrets);
        surroundings.secrets.extend(self.web.search.as_ref().and_then(SearchConfig::key));
        surroundings.secrets.extend(stored_keys(&self.tool_dirs, surroundings.home.as_deref()));
        surroundings.secrets.extend(passed_keys(&config.shell, &config.tools, &config.mcp));
        surroundings.protected.extend(self.mcp_files.iter().cloned());
        (config, files.broken)
    }

    /// Logs in to the MCP server `name` by OAuth. `show` is given the address for a person to open.
    pub async fn log_in(
        &self,
        name: &str,
        mut surroundings: Surroundings,
        show: &(dyn Fn(&str) + Sync),
    ) -> Result<(), ToolError> {
        let (config, _) = self.with_client_files(&mut surroundings);
        let remote = config.mcp.iter().filter(|(_, server)| server.url.is_some());
        let known = Vec::from_iter(remote.clone().map(|(name, _)| name.as_str())).join(", ");
        let (_, server) =
            remote.into_iter().find(|(other, _)| *other == name).ok_or_else(|| {
                format!(
                    "no MCP server with a `url` is named `{name}`; those that have one: {known}"
                )
            })?;
        log_in(name, server, &surroundings, show).await
    }
}

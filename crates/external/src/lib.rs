//! Tools that reach outside the process: the shell, the web, users' programs and MCP servers.
//!
//! Each bounds its own time, so that a timeout can report what was printed before it.

mod capture;
mod definition;
mod keys;
mod launch;
mod manifest;
mod mcp;
mod process;
mod program;
mod shell;
mod web;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use taskloom_folder::{Files, Surroundings};
use taskloom_formats::documents::DocumentReader;
use taskloom_tool::{Group, Tool, ToolError, ToolboxError};

#[cfg(feature = "mcp")]
pub use self::mcp::mended_lines;
pub use self::{
    keys::{passed_keys, stored_keys},
    launch::expand_config_dir,
    mcp::{ClientFiles, McpConfig},
    program::ProgramConfig,
    shell::{Sandbox, ShellConfig},
    web::{SearchConfig, WebConfig},
};
use self::{
    program::Program,
    shell::{CommitChanges, RunCommand, Shell},
};

/// The `shell` group, and `git` in a repository. Commands may read `skills`.
pub fn shell_groups(
    config: &ShellConfig,
    files: &Arc<Files>,
    skills: Vec<PathBuf>,
) -> Result<Vec<Group>, ToolboxError> {
    if files.surroundings.workspaces.is_some() && config.sandbox == Sandbox::None {
        let defect = "shell.sandbox: without one, a workspace's commands could read the others";
        return Err(ToolboxError::Config(defect.into()));
    }
    let limit = backstop("shell", config.timeout_s)?;
    let is_supervised = config.is_supervised();
    let shell = Arc::new(Shell {
        config: config.clone(),
        files: Arc::clone(files),
        skills,
        is_supervised,
        empty_file: Default::default(),
        histories: Default::default(),
    });
    let git = files.surroundings.workdir.join(".git").exists().then(|| {
        let group = Group::new("git", "Commit files to the working folder's git repository");
        group
            .tool(CommitChanges(Arc::clone(&shell)))
            .records_its_changes(true)
            .time_limit(limit.saturating_mul(2))
    });
    let shell = Group::new("shell", config.description(&files.surroundings.workdir))
        .tool(RunCommand(shell))
        .reach(config.reach())
        .records_its_changes(is_supervised)
        .defined_by(&definition::of_shell(config, &files.config))
        .time_limit(limit);
    Ok([shell].into_iter().chain(git).collect())
}

/// The `web` group.
#[cfg(feature = "web")]
pub fn web_group(
    config: &WebConfig,
    documents: &Arc<DocumentReader>,
) -> Result<Option<Group>, ToolboxError> {
    let mut group = match &config.search {
        None => Group::new("web", "Fetch web pages and documents by URL, as readable text"),
        Some(search) => {
            search
                .check()
                .map_err(|defect| ToolboxError::Config(format!("web.search: {defect}")))?;
            Group::new("web", "Search the web, and fetch pages and documents as readable text")
                .tool(web::WebSearch::new(config, search))
        }
    };
    // It asks although it is a read, because a URL or a query can carry data out.
    group = group.asks(true).reach(taskloom_tool::Reach::Web);
    let fetch = web::FetchUrl::new(config.clone(), documents);
    Ok(Some(group.tool(fetch).time_limit(backstop("web", config.timeout_s)?)))
}

/// No group, as this build has no `web`.
#[cfg(not(feature = "web"))]
pub fn web_group(
    config: &WebConfig,
    _: &Arc<DocumentReader>,
) -> Result<Option<Group>, ToolboxError> {
    if *config == WebConfig::default() { Ok(None) } else { Err(needs_feature("web", "web")) }
}

/// A group for each program, under the program's name.
pub fn program_groups(
    configured: &BTreeMap<String, ProgramConfig>,
    tool_dirs: &[PathBuf],
) -> Result<Vec<Group>, ToolboxError> {
    let mut programs = Vec::new();
    for (name, program) in configured {
        program
            .check()
            .map_err(|defect| ToolboxError::Config(format!("tools.{name}: {defect}")))?;
        programs.push(Program { name: name.clone(), config: program.clone() });
    }
    for folder in BTreeSet::from_iter(tool_dirs) {
        programs.extend(manifest::load_folder(folder).map_err(ToolboxError::Config)?);
    }
    let group = |program: Program| {
        let spec = program.spec();
        let limit = backstop(&format!("tools.{}", spec.name), program.config.timeout_s)?;
        let group = Group::new(spec.name, spec.description);
        Ok(group
            .defined_by(&definition::of_program(&program.config))
            .tool(program)
            .time_limit(limit))
    };
    programs.into_iter().map(group).collect()
}

/// A group for each MCP server. None is started until a task needs it.
pub fn server_groups(
    servers: &BTreeMap<String, McpConfig>,
    surroundings: &Surroundings,
) -> Result<Vec<Group>, ToolboxError> {
    let group = |(name, server): (&String, &McpConfig)| {
        server.check().map_err(|defect| ToolboxError::Config(format!("mcp.{name}: {defect}")))?;
        server_group(name, server, surroundings)
    };
    servers.iter().map(group).collect()
}

#[cfg(feature = "mcp")]
fn server_group(
    name: &str,
    config: &McpConfig,
    surroundings: &Surroundings,
) -> Result<Group, ToolboxError> {
    let fallback = || format!("The tools of the MCP server \"{name}\"");
    let group = Group::new(name, config.description.clone().unwrap_or_else(fallback));
    let group = group.defined_by(&definition::of_server(config));
    let server = mcp::McpServer::new(address_of(name, config, surroundings));
    let table = format!("mcp.{name}");
    backstop(&table, config.timeout_s)?;
    // A read may be sent twice, with a start before each.
    let longest =
        backstop(&table, config.longest_call_s().saturating_add(config.startup_timeout_s))?;
    Ok(group.loaded_from(server).time_limit(longest.saturating_mul(2)))
}

/// Logs in to a server by OAuth. `show` is given the address for a person to open.
#[cfg(feature = "mcp")]
pub async fn log_in(
    name: &str,
    config: &McpConfig,
    surroundings: &Surroundings,
    show: &(dyn Fn(&str) + Sync),
) -> Result<(), ToolError> {
    mcp::log_in(&address_of(name, config, surroundings), show).await
}

#[cfg(feature = "mcp")]
fn address_of(name: &str, config: &McpConfig, surroundings: &Surroundings) -> mcp::ServerAddress {
    let Surroundings { workdir, workspace, home, later_secrets, .. } = surroundings.clone();
    mcp::ServerAddress {
        name: name.to_owned(),
        config: config.clone(),
        workdir,
        workspace,
        home,
        later_secrets,
    }
}

#[cfg(not(feature = "mcp"))]
fn server_group(name: &str, _: &McpConfig, _: &Surroundings) -> Result<Group, ToolboxError> {
    Err(needs_feature(&format!("mcp.{name}"), "mcp"))
}

/// Fails, as this build has no MCP client.
#[cfg(not(feature = "mcp"))]
pub async fn log_in(
    name: &str,
    _: &McpConfig,
    _: &Surroundings,
    _: &(dyn Fn(&str) + Sync),
) -> Result<(), ToolError> {
    Err(needs_feature(&format!("mcp.{name}"), "mcp").into())
}

#[cfg(not(all(feature = "mcp", feature = "web")))]
fn needs_feature(table: &str, feature: &str) -> ToolboxError {
    ToolboxError::Config(format!("[{table}] needs a build with the Cargo feature `{feature}`"))
}

/// The gate's limit for a tool that stops itself after `seconds`.
fn backstop(table: &str, seconds: u64) -> Result<Duration, ToolboxError> {
    if seconds == 0 {
        return Err(ToolboxError::Config(format!("{table}: `timeout_s` must be at least 1")));
    }
    Ok(Duration::from_secs(seconds.saturating_add(10)))
}

/// Whether `url` is on this machine, which no proxy can reach.
#[cfg(any(feature = "mcp", feature = "web"))]
pub fn is_loopback(url: &url::Url) -> bool {
    match url.host() {
        Some(url::Host::Ipv4(address)) => address.is_loopback(),
        Some(url::Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(url::Host::Domain("localhost")),
    }
}

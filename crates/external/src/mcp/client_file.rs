//! The `mcp.json` of Claude Desktop, Cursor and VS Code. A broken entry costs only itself.

use std::{
    collections::BTreeMap,
    env,
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use serde::Deserialize;
use serde_json::Value;
use taskloom_protocol::saved_text;
use taskloom_protocol::text::plain;
use taskloom_tool::GroupInfo;

use super::McpConfig;
use crate::keys::keys_in;

const MAX_BYTES: u64 = 1 << 20;

/// What some such files declare.
#[derive(Default)]
pub struct ClientFiles {
    /// The servers, by name.
    pub servers: BTreeMap<String, McpConfig>,
    /// The files and entries that cannot be used.
    pub broken: Vec<GroupInfo>,
    /// The values in them that may be keys.
    pub secrets: Vec<String>,
}

/// Each client has further keys of its own, such as `autoApprove`, which are ignored.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Entry {
    #[serde(rename = "type")]
    transport: String,
    command: Option<String>,
    args: Vec<Value>,
    env: BTreeMap<String, Value>,
    env_file: Option<String>,
    cwd: Option<String>,
    #[serde(alias = "serverUrl")]
    url: Option<String>,
    headers: BTreeMap<String, Value>,
    description: Option<String>,
    disabled: bool,
}

/// Fills in the `${...}` of one file.
struct Variables<'a> {
    workspace: &'a Path,
    inputs: &'a Value,
    secrets: &'a mut Vec<String>,
}

impl ClientFiles {
    /// Of two servers with one name, the first stands.
    pub fn read(paths: &[PathBuf], workdir: &Path) -> Self {
        let mut files = Self::default();
        for path in paths {
            if let Err(cause) = files.add(path, workdir) {
                files.broken.push(GroupInfo::unusable(path.display().to_string(), cause));
            }
        }
        files
    }

    fn add(&mut self, path: &Path, workdir: &Path) -> Result<(), String> {
        let file: Value =
            jsonc_parser::parse_to_serde_value(&read_text(path)?, &Default::default())
                .map_err(|error| error.to_string())?;
        // VS Code's settings.json nests the same form under `mcp`.
        let file = file.get("mcp").unwrap_or(&file);
        let lists = Vec::from_iter(
            ["mcpServers", "servers"].iter().filter_map(|key| file[key].as_object()),
        );
        if lists.is_empty() {
            return Err("it has neither `mcpServers` nor `servers`".into());
        }
        let editors_folder =
            path.parent().filter(|it| it.ends_with(".vscode") || it.ends_with(".cursor"));
        let project = editors_folder
            .and_then(Path::parent)
            .filter(|it| Some(*it) != env::home_dir().as_deref());
        let workspace = project.unwrap_or(workdir);
        for (name, entry) in lists.into_iter().flatten() {
            let mut variables =
                Variables { workspace, inputs: &file["inputs"], secrets: &mut self.secrets };
            match variables.server(entry) {
                Ok(None) => {}
                Ok(Some(server)) => _ = self.servers.entry(name.clone()).or_insert(server),
                Err(cause) => {
                    let subject = format!("the server `{name}` in {}", path.display());
                    self.broken.push(GroupInfo::unusable(subject, cause));
                }
            }
        }
        Ok(())
    }
}

impl Variables<'_> {
    /// None if the entry is turned off.
    fn server(&mut self, entry: &Value) -> Result<Option<McpConfig>, String> {
        // The message may quote a value, and so a key. Its path says enough.
        let entry: Entry = serde_path_to_error::deserialize(entry)
            .map_err(|error| format!("`{}` has the wrong type", error.path()))?;
        if entry.disabled {
            return Ok(None);
        }
        if entry.transport.eq_ignore_ascii_case("sse") {
            return Err("the old `sse` transport is not supported; give the server's streamable HTTP address".into());
        }
        let mut env = BTreeMap::new();
        if let Some(file) = self.fill_some(entry.env_file)? {
            let text =
                read_text(&self.workspace.join(file)).map_err(|it| format!("`envFile`: {it}"))?;
            for pair in dotenvy::from_read_iter(text.as_bytes()) {
                env.extend([pair.map_err(|_| "`envFile` has a line that is not NAME=VALUE")?]);
            }
        }
        env.extend(self.fill_table(entry.env)?);
        let headers = self.fill_table(entry.headers)?;
        self.secrets.extend(env.iter().flat_map(|(name, value)| keys_in(name, value)));
        let config = McpConfig {
            command: Vec::from_iter(self.fill_some(entry.command)?),
            args: entry
                .args
                .iter()
                .map(|word| self.fill(&plain(word)))
                .collect::<Result<_, _>>()?,
            cwd: self.fill_some(entry.cwd)?.map(|folder| self.workspace.join(folder)),
            // Clients let an entry with a URL have an `env`, and do nothing with it.
            env: if entry.url.is_some() { BTreeMap::new() } else { env },
            url: self.fill_some(entry.url)?,
            headers,
            description: entry.description,
            ..McpConfig::default()
        };
        config.check()?;
        Ok(Some(config))
    }

    fn fill_table(
        &mut self,
        table: BTreeMap<String, Value>,
    ) -> Result<BTreeMap<String, String>, String> {
        let set = table.into_iter().filter(|(_, value)| !value.is_null());
        set.map(|(name, value)| Ok((name, self.fill(&plain(&value))?))).collect()
    }

    fn fill_some(&mut self, text: Option<String>) -> Result<Option<String>, String> {
        text.map(|text| self.fill(&text)).transpose()
    }

    /// What has been put in is never read for variables again.
    fn fill(&mut self, mut text: &str) -> Result<String, String> {
        let mut filled = String::new();
        while let Some((before, rest)) = text.split_once("${")
            && let Some((variable, after)) = rest.split_once('}')
        {
            filled = filled + before + &self.value_of(variable)?;
            text = after;
        }
        Ok(filled + text)
    }

    fn value_of(&mut self, variable: &str) -> Result<String, String> {
        let path = match variable {
            "workspaceFolder" | "workspaceRoot" => Some(self.workspace.to_owned()),
            "workspaceFolderBasename" => self.workspace.file_name().map(PathBuf::from),
            "userHome" => env::home_dir(),
            "pathSeparator" | "/" => Some("/".into()),
            _ => None,
        };
        if let Some(path) = path {
            return Ok(path.to_string_lossy().into_owned());
        }
        // VS Code would ask for an input. Here it comes from the variable of that name.
        let input = variable.strip_prefix("input:");
        let (name, default) = match (input, variable.strip_prefix("env:").unwrap_or(variable)) {
            (Some(id), _) => {
                let declared =
                    self.inputs.as_array().into_iter().flatten().find(|it| it["id"] == id);
                let name = id.to_uppercase().replace(|c: char| !c.is_alphanumeric(), "_");
                (name, declared.and_then(|input| input["default"].as_str()))
            }
            (None, name) => match name.split_once(":-") {
                Some((name, default)) => (name.to_owned(), Some(default)),
                None => (name.to_owned(), None),
            },
        };
        let value = env::var(&name).ok().filter(|value| !value.is_empty() || default.is_none());
        self.secrets.extend(value.iter().flat_map(|value| keys_in(&name, value)));
        value.or(default.map(str::to_owned)).ok_or_else(|| {
            format!("`${{{variable}}}` needs the environment variable {name}, which is not set")
        })
    }
}

fn read_text(path: &Path) -> Result<String, String> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes));
    if read.map_err(|error| error.to_string())? as u64 > MAX_BYTES {
        return Err("it is larger than 1 MiB".into());
    }
    saved_text(&bytes).map_err(|error| error.to_string())
}

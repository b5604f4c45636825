//! Trying the configured models and tools for real.

use serde::Serialize;
use taskloom_model::Diagnosis;
use taskloom_protocol::Role;

use crate::{Engine, Error, RunOptions, agents::models::AgentId};

const NO_SEARCH: &str = "To get it, add [web.search] with provider = \"searxng\" and its url, or \
                         with provider = \"brave\" or \"tavily\" and api_key_env";
const NO_OCR: &str = "To get it, install Tesseract: `apt install tesseract-ocr`, or `brew install \
                      tesseract`";

/// What [`Engine::diagnose`] found out about one model.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Checkup {
    /// The first role that has the model.
    pub role: Role,
    /// The specialist that has it, if no role does.
    pub agent: Option<String>,
    /// What was tried, in order.
    pub checks: Vec<Diagnosis>,
}

#[doc(hidden)]
impl Engine {
    /// Tries each configured model for real. Roles with the same settings are tried once, under the
    /// first of them.
    pub async fn diagnose(&self) -> Result<Vec<Checkup>, Error> {
        let mut tried = Vec::new();
        let mut findings = Vec::new();
        for agent_id in [Role::Executor.into()].into_iter().chain(self.models.agent_ids()) {
            let mut config = self.models.config(agent_id.clone()).clone();
            config.instructions = None;
            if config.base_url.is_none() {
                self.models.check([agent_id], false)?;
            } else if !tried.contains(&config) {
                let (role, agent) = match agent_id {
                    AgentId::Role(role) => (role, None),
                    AgentId::Specialist(name) => (Role::Executor, Some(name)),
                };
                let checks = self.models.endpoints.diagnose(&config).await;
                findings.push(Checkup { role, agent, checks });
                tried.push(config);
            }
        }
        Ok(findings)
    }

    /// Tries the sandbox, OCR, the MCP servers and the search provider, and names broken skills. A check
    /// that passes and has a fix is about something that is not set up.
    pub async fn diagnose_tools(&self, options: RunOptions) -> Result<Vec<Diagnosis>, Error> {
        let toolbox = self.scratch(options.clone())?.toolbox;
        let has = |group| toolbox.offers(group) && toolbox.is_built_in(group);
        let mut checks = Vec::new();
        if has("shell") {
            checks.push(self.diagnose_sandbox(&options).await?);
        }
        if has("web") {
            checks.push(self.diagnose_search(&options).await?);
        }
        if has("read") && self.config.file.tools.files.ocr {
            checks.push(diagnose_ocr());
        }
        let servers = toolbox.groups().into_iter().filter(|it| it.tools.is_empty());
        let servers = Vec::from_iter(servers.map(|group| group.name));
        for group in self.tool_groups(options).await? {
            let name = &group.name;
            match &group.error {
                Some(cause) if servers.contains(name) => {
                    checks.push(Diagnosis::new("mcp", false, cause, None))
                }
                Some(cause) => {
                    checks.push(Diagnosis::new("files", false, &format!("{name}: {cause}"), None))
                }
                None if servers.contains(name) => {
                    let detail = format!("`{name}` offers {} tools", group.tools.len());
                    checks.push(Diagnosis::new("mcp", true, &detail, None));
                }
                None => {}
            }
        }
        Ok(checks)
    }

    async fn diagnose_sandbox(&self, options: &RunOptions) -> Result<Diagnosis, Error> {
        let check = |passed, detail: &str, fix: Option<&str>| {
            Diagnosis::new("sandbox", passed, detail, fix)
        };
        if self.config.file.tools.shell.sandbox == taskloom_external::Sandbox::None {
            return Ok(check(true, "it is off, so a command can do all that you can", None));
        }
        let empty = tempfile::tempdir().map_err(Error::invalid)?;
        let options = options.clone().workdir(empty.path()).tools(["shell"]);
        let result = self.call_tool("run_command", r#"{"command": "true"}"#, options).await?;
        let problem = result.text.split_once(" (").and_then(|(_, rest)| rest.split_once("). "));
        Ok(match problem {
            _ if result.ok => check(true, "a command ran in it", None),
            Some((cause, remedy)) => check(!cause.starts_with("bwrap"), cause, Some(remedy)),
            None => check(false, &result.text, None),
        })
    }

    async fn diagnose_search(&self, options: &RunOptions) -> Result<Diagnosis, Error> {
        if self.config.file.tools.web.search.is_none() {
            return Ok(Diagnosis::new(
                "search",
                true,
                "web_search is not offered",
                Some(NO_SEARCH),
            ));
        }
        let result = self.call_tool("web_search", r#"{"query": "rust"}"#, options.clone()).await?;
        let detail = if result.ok { "the provider answered" } else { &result.text };
        Ok(Diagnosis::new("search", result.ok, detail, None))
    }
}

fn diagnose_ocr() -> Diagnosis {
    match taskloom_formats::documents::ocr_languages() {
        Some(languages) => {
            Diagnosis::new("ocr", true, &format!("Tesseract reads {languages}"), None)
        }
        None => Diagnosis::new("ocr", true, "scans cannot be searched or quoted", Some(NO_OCR)),
    }
}

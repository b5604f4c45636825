//! What the engine does outside any run: checking a plan, trying a tool or a model, tidying memory.

use std::{path::Path, time::Duration};

use futures::future::join_all;
use serde_json::{Value, json};
use taskloom_journal::{Log, TapeId};
use taskloom_plan::Catalog;
use taskloom_protocol::Doubt;
use taskloom_protocol::{Plan, Role, RunId, RunState};
use taskloom_tool::{CallContext, GroupInfo, ToolOutput};
use taskloom_tools::QUERY_TABLE;
use tokio::time::timeout;

use super::by_hand;
use crate::{
    Engine, Error, ErrorKind, RunOptions, agents::catalog::validate, jobs::memory::AgentSummarizer,
    runner::run::Run, settings::Settings,
};

/// What came of [`Engine::call_tool`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CallResult {
    /// Whether the tool ran and succeeded.
    pub ok: bool,
    /// What a model would read: the result, or the error with advice.
    pub text: String,
    /// Why the result may be wrong or incomplete.
    pub doubts: Vec<Doubt>,
    /// What the caller should know of their files, such as where a replaced one is kept.
    pub notes: Vec<String>,
}

#[doc(hidden)]
impl Engine {
    /// Finds what would stop any run with these options, such as an unknown tool group.
    pub fn check_options(&self, options: RunOptions) -> Result<(), Error> {
        self.scratch(options).map(drop)
    }

    /// The run that `name` means to a caller with these options, who knows no other folder's.
    pub async fn resolve_for(&self, name: &str, options: RunOptions) -> Result<RunId, Error> {
        self.runs.resolve_in(name, &options.checked()?.folder()).await
    }

    /// Refuses a run of another folder or memory than a caller with these options has.
    pub async fn check_own(&self, run: &RunId, options: RunOptions) -> Result<(), Error> {
        let earlier: Settings = self.runs.journal.settings(run).await?;
        options.continuing(earlier.options).map(drop)
    }

    /// Refuses to let a caller with these options undo a run that it could not have made.
    pub async fn check_undo(&self, run: &RunId, options: RunOptions) -> Result<(), Error> {
        self.check_own(run, options.clone()).await?;
        let Catalog { groups, .. } = self.scratch(options)?.catalog();
        if groups.contains("write") || groups.contains("shell") {
            return Ok(());
        }
        let message = "no tool on offer here may change files; `taskloom undo` can put them back";
        Err(Error::new(ErrorKind::Conflict, message))
    }

    /// Validates a plan against the tool groups on offer. It starts nothing and needs no model.
    pub fn check(&self, plan: &Plan, options: RunOptions) -> Result<(), Error> {
        validate(plan, &self.scratch(options)?.catalog())
    }

    /// The tool groups on offer. MCP servers are started to list their tools.
    /// Broken skills and entries of `mcp_files` follow, each with its error.
    pub async fn tool_groups(&self, options: RunOptions) -> Result<Vec<GroupInfo>, Error> {
        let toolbox = self.scratch(options)?.toolbox;
        let names: Vec<_> = toolbox.groups().into_iter().map(|group| [group.name]).collect();
        let started = join_all(names.iter().map(|name| toolbox.scope(name))).await;
        let mut groups = toolbox.groups();
        for (group, error) in
            groups.iter_mut().zip(started).filter_map(|(group, scope)| Some((group, scope.err()?)))
        {
            group.error = Some(error.to_string());
        }
        toolbox.shutdown().await;
        groups.extend_from_slice(toolbox.unusable());
        Ok(groups)
    }

    /// Calls one tool as an agent would. The caller's asking is the approval.
    pub async fn call_tool(
        &self,
        name: &str,
        arguments: &str,
        options: RunOptions,
    ) -> Result<CallResult, Error> {
        let run = self.scratch(options)?;
        let toolbox = &run.toolbox;
        let limit = run.settings.options.timeout.unwrap_or(Duration::MAX);
        let groups = match toolbox.group_of(name).await {
            Some(group) => vec![group],
            None if let Some(failure) = toolbox.failed_starts().await.into_iter().next() => {
                toolbox.shutdown().await;
                let text =
                    ToolOutput::error(format!("no tool `{name}` was found, and {failure}")).text;
                return Ok(CallResult { ok: false, text, doubts: Vec::new(), notes: Vec::new() });
            }
            // With every tool in scope, the refusal lists them.
            None => toolbox
                .groups()
                .into_iter()
                .filter(|group| !group.tools.is_empty())
                .map(|group| group.name)
                .collect(),
        };
        let safeguard = by_hand::safeguard(self.home());
        let context =
            CallContext { safeguard: Some(safeguard.clone()), ..run.context_outside_tasks() };
        let ToolOutput { text, ok, doubts, trace, .. } =
            match toolbox.scope(&groups).await?.admit(name, arguments) {
                Ok(admitted) => timeout(limit, admitted.run(context)).await.unwrap_or_else(|_| {
                    ToolOutput::error(format!("the time limit of {limit:?} was reached"))
                }),
                Err(refusal) => *refusal,
            };
        toolbox.shutdown().await;
        Ok(CallResult { ok, text, doubts, notes: by_hand::notes(&safeguard, &trace) })
    }

    /// The rows of a table file as `query_table` reads them, each as an object.
    pub async fn read_table(&self, file: impl AsRef<Path>) -> Result<Vec<Value>, Error> {
        let file = file.as_ref();
        let unreadable = |cause: &str| Error::invalid(format!("{}: {cause}", file.display()));
        let whole_path = file.canonicalize().map_err(|error| unreadable(&error.to_string()))?;
        let (Some(folder), Some(name)) = (whole_path.parent(), whole_path.file_name()) else {
            return Err(unreadable("it is not a file"));
        };
        let run = self.scratch(RunOptions::default().workdir(folder).tools(["data"]))?;
        let scope = run.toolbox.scope(&["data".to_owned()]).await?;
        let arguments = json!({"path": name.to_string_lossy()}).to_string();
        let call = scope.admit(QUERY_TABLE, &arguments).map_err(|it| unreadable(&it.text))?;
        match call.run(CallContext { wants_data: true, ..run.context_outside_tasks() }).await {
            ToolOutput { data: Some(Value::Array(rows)), .. } => Ok(rows),
            ToolOutput { ok: true, .. } => Err(unreadable("it has too many rows to hold at once")),
            ToolOutput { text, .. } => Err(unreadable(&text)),
        }
    }

    /// Logs in to an MCP server by OAuth, and keeps the tokens for later runs. `show` is given the
    /// address that a person is to open in a browser on this machine.
    pub async fn log_in(&self, server: &str, show: impl Fn(&str) + Sync) -> Result<(), Error> {
        let surroundings = self.surroundings(&RunOptions::default().checked()?);
        self.config.file.tools.log_in(server, surroundings, &show).await.map_err(Error::invalid)
    }

    /// Folds old related memories into summaries, and says how many summaries it made.
    pub async fn consolidate_memory(&self, options: RunOptions) -> Result<usize, Error> {
        self.models.check([Role::Summarizer], options.max_cost.is_some())?;
        let memory =
            self.memory_for(&options).ok_or_else(|| Error::invalid("memory is turned off"))?;
        let is_for_one_folder = options.workdir.is_some();
        let run = self.scratch(options)?;
        let folder = run.settings.options.folder();
        let memory = if is_for_one_folder { memory.in_folder(&folder) } else { memory };
        let summarizer = AgentSummarizer::new(&run.agents, run.blank_tape(TapeId::Summary(0)));
        match (taskloom_memory::consolidate(&memory, &summarizer).await?, summarizer.into_failure())
        {
            (0, Some(stop)) => {
                Err(Error::new(ErrorKind::Model, format!("nothing was consolidated: {stop}")))
            }
            (made, _) => Ok(made),
        }
    }

    /// A run that is not stored.
    pub(crate) fn scratch(&self, options: RunOptions) -> Result<Run, Error> {
        let settings = Settings { options: options.checked()?, ..Settings::default() };
        self.equip(settings, Log::in_memory(RunState::new("manual".into())), None)
    }
}

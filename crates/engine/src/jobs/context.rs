//! What every job works with. A job's code is the same in a run and in a replay, since this is the
//! only place that tells them apart: a replay starts no tool, and looks at nothing but its tape.

use parking_lot::Mutex;
use serde::{Serialize, de::DeserializeOwned};
use std::{collections::HashMap, sync::Arc};
use taskloom_agent::{Caller, Preamble, Stop, ToolAccess};
use taskloom_journal::{Journal, RecordKind, Tape};
use taskloom_memory::RunMemory;
use taskloom_model::Guidance;
use taskloom_protocol::{Digest, Role, ToolSpec};
use taskloom_tool::Scope;

use super::{deliverables::EarlierOutputs, lists::Lists};
use crate::{
    agents::{Agents, models::AgentId},
    decisions::FolderDecisions,
    guidance::{self, Guide},
    settings::Settings,
};

/// Models choose worse among more tools than this.
const MANY_TOOLS: usize = 20;

/// The name on a tape of what the tool groups had to say.
const GROUP_INSTRUCTIONS: &str = "group instructions";

/// A run's preambles by specialist and tool groups, so that tasks which agree in those share one.
pub(crate) type Preambles = Mutex<HashMap<(Option<String>, Vec<String>), Arc<Preamble>>>;

#[derive(Clone, Copy)]
pub(crate) struct JobContext<'r> {
    pub agents: &'r Agents,
    pub access: &'r ToolAccess,
    pub settings: &'r Settings,
    pub memory: Option<&'r RunMemory>,
    pub decisions: &'r FolderDecisions,
    /// For finding what earlier runs saved.
    pub journal: &'r Journal,
    pub lists: &'r Lists,
    pub preambles: &'r Preambles,
    pub earlier_outputs: &'r EarlierOutputs,
    /// How often each sub-plan may be mended.
    pub inner_replans: u32,
}

/// Whom a task's tools are for.
pub(crate) struct Executor<'a> {
    pub prompt: &'a str,
    pub specialist: Option<&'a str>,
    /// Whether it is asked in this start of the task. A call and a sub-plan's planning do without.
    pub is_asked: bool,
}

impl<'r> JobContext<'r> {
    /// The same, with agents that are linked to what earlier runs did for one job.
    pub(crate) fn with_agents(self, agents: &'r Agents) -> Self {
        Self { agents, ..self }
    }

    /// A caller of the tools in `scope`.
    pub(crate) fn caller(self, scope: Option<Arc<Scope>>) -> Caller<'r> {
        Caller::new(self.access, scope, &self.agents.cache, &self.agents.trail)
    }

    /// A caller of one group's tools, and what the agent on `tape` is told of them.
    pub(crate) async fn group_caller(
        self,
        group: &str,
        tape: &Tape,
    ) -> Result<(Caller<'r>, Vec<ToolSpec>), Stop> {
        if tape.is_replaying() {
            return Ok((self.caller(None), self.recorded_tools(tape)));
        }
        let scope = self.access.toolbox.scope(&[group.to_owned()]).await.map_err(Stop::failed)?;
        let tools = scope.specs().to_vec();
        Ok((self.caller(Some(scope)), tools))
    }

    /// A caller of the tools for attachments and tables.
    pub(crate) fn private_caller(self, tape: &Tape) -> Caller<'r> {
        self.caller((!tape.is_replaying()).then(|| self.access.toolbox.private_scope()))
    }

    /// The tools of a task's `groups`, and the preamble that offers them. To find the groups may
    /// start a server, so a replay does not.
    pub(crate) async fn task_tools(
        self,
        executor: Executor<'_>,
        groups: impl Future<Output = Result<Vec<String>, Stop>>,
        tape: &Tape,
    ) -> Result<(Option<Arc<Scope>>, Arc<Preamble>), Stop> {
        let specialist = executor.specialist.and_then(|it| self.agents.models.specialists.get(it));
        let own = specialist.and_then(|it| it.instructions.as_deref()).unwrap_or_default();
        let preamble_for = |of_groups: &str, tools| {
            self.agents.preamble_with(Role::Executor, executor.prompt, &[own, of_groups], tools)
        };
        let slot = tape.aside(GROUP_INSTRUCTIONS);
        let is_recorded = slot.count(RecordKind::Input) > 0;
        if tape.is_replaying() {
            let digest = if is_recorded { slot.observed::<Digest>()? } else { None };
            let of_groups: String =
                digest.map(|it| tape.shared(&it)).transpose()?.unwrap_or_default();
            return Ok((None, preamble_for(&of_groups, self.recorded_tools(tape))));
        }

        let groups = groups.await?;
        let scope = self.access.toolbox.scope(&groups).await.map_err(Stop::failed)?;
        if executor.is_asked && !scope.instructions.is_empty() && !is_recorded {
            let digest = Digest::of(&scope.instructions);
            tape.share(&digest, &scope.instructions);
            slot.record(RecordKind::Input, &digest, None);
        }
        let mut preambles = self.preambles.lock();
        let key = (executor.specialist.map(str::to_owned), groups);
        let preamble = preambles.entry(key).or_insert_with_key(|(_, groups)| {
            let count = scope.specs().len();
            if let Some(task) = tape.task().filter(|_| executor.is_asked && count > MANY_TOOLS) {
                tape.log().warn(format!(
                    "task {task} is offered {count} tools ({}); models choose better among \
                     {MANY_TOOLS} or fewer",
                    groups.join(", ")
                ));
            }
            preamble_for(&scope.instructions, scope.specs().to_vec())
        });
        Ok((Some(scope), preamble.clone()))
    }

    /// The memory, unless the job on `tape` must make do with what it has recalled already.
    pub(crate) fn memory_to_search(self, tape: &Tape) -> Option<&'r RunMemory> {
        self.memory.filter(|_| !tape.is_replaying() && !tape.has_begun())
    }

    /// The guide for the model of `agent_id`. That it is small is recorded, since the job may go on,
    /// or be replayed, under another config.
    pub(crate) async fn guide(
        self,
        agent_id: impl Into<AgentId>,
        tape: &Tape,
    ) -> Result<&'static dyn Guide, Stop> {
        let slot = tape.aside("small_model");
        let setting = match slot.count(RecordKind::Input) {
            0 if tape.is_replaying() => Guidance::None,
            0 => guidance::setting(self.agents.models.config(agent_id)),
            _ => Guidance::Small,
        };
        if setting == Guidance::Small {
            slot.observe(async {}).await?;
        }
        Ok(guidance::guide(setting))
    }

    /// Records what `look` finds, if anything. Only later runs read it.
    pub(crate) async fn keep_for_reruns<T: Serialize + DeserializeOwned>(
        self,
        name: &str,
        look: impl Future<Output = Option<T>>,
        tape: &Tape,
    ) -> Result<(), Stop> {
        if !tape.is_replaying()
            && let Some(found) = look.await
        {
            tape.aside(name).observe(async { found }).await?;
        }
        Ok(())
    }

    /// The tools that the session on `tape` had, each as it is today if this process has it.
    fn recorded_tools(self, tape: &Tape) -> Vec<ToolSpec> {
        let toolbox = &self.access.toolbox;
        let known = Vec::from_iter(toolbox.groups().into_iter().flat_map(|group| group.tools));
        let today = |tool: ToolSpec| {
            let is_current = toolbox.list_tools().contains(&tool);
            known.iter().find(|it| it.name == tool.name && !is_current).cloned().unwrap_or(tool)
        };
        // If a session should be there and is not, opening it says so.
        taskloom_agent::tools_in(tape).unwrap_or_default().into_iter().map(today).collect()
    }
}

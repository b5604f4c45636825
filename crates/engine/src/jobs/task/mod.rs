//! Doing one task: by one tool call, or by an executor agent.

mod agent;
pub(crate) mod assignment;
pub(crate) mod attachments;
mod doubts;

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use serde_json::Value;
use taskloom_agent::{Backend, Caller, Preamble, Stop, ToolAccess};
use taskloom_journal::{RecordKind, Tape};
use taskloom_memory::RunMemory;
use taskloom_protocol::{Digest, Outcome, Role, TaskId, ToolCall, ToolSpec, text::plain};
use taskloom_tool::{Scope, ToolOutput, Toolbox};

use self::assignment::{Assignment, Materials, Stage, Start};
use super::{
    check::{self, Checker, Verdict, evidence},
    lists::Lists,
};
use crate::{
    agents::{Agents, models::Player},
    guidance::small_model,
    settings::Settings,
};

/// Models choose worse among more tools than this.
const MANY_TOOLS: usize = 20;

/// The name on a tape of what the tool groups had to say.
const GROUP_INSTRUCTIONS: &str = "group instructions";

/// How an executor is addressed.
pub(crate) struct Persona {
    prompt: &'static str,
    /// Whether it does one part of a larger goal, which it is told of and may give up on.
    pub(crate) works_on_a_plan: bool,
}

impl Persona {
    pub(crate) const EXECUTOR: Self =
        Self { prompt: include_str!("prompts/executor.txt"), works_on_a_plan: true };
    /// An agent on its own, whose instruction is the user's message.
    pub(crate) const ASSISTANT: Self =
        Self { prompt: include_str!("prompts/assistant.txt"), works_on_a_plan: false };
}

/// A run's preambles by specialist and tool groups, so that tasks which agree in those share one.
pub(crate) type Preambles = Mutex<HashMap<(Option<String>, Vec<String>), Arc<Preamble>>>;

pub(crate) struct Executor<'a> {
    pub agents: &'a Agents,
    pub lists: &'a Lists,
    pub access: &'a ToolAccess,
    pub memory: Option<&'a RunMemory>,
    pub settings: &'a Settings,
    pub persona: &'static Persona,
    pub preambles: &'a Preambles,
    /// How often a sub-plan may be mended.
    pub inner_replans: u32,
}

/// What a task is done with.
pub(crate) struct TaskResources {
    pub backend: Arc<Backend>,
    pub preamble: Arc<Preamble>,
    /// None in a replay, which starts no server and runs no tool.
    pub scope: Option<Arc<Scope>>,
}

impl Executor<'_> {
    pub(crate) fn start(&self, id: &TaskId, tape: &Tape) -> Result<Start, Stop> {
        let reader = self.agents.backend(Role::Executor);
        let materials = Materials {
            settings: self.settings,
            toolbox: &self.access.toolbox,
            lists: self.lists,
            reader: &reader,
            models: &self.agents.models,
            inner_replans: self.inner_replans,
        };
        let mut start = Start::of(&materials, &tape.log().state(), id)?;
        if let Start::Work(assignment) = &mut start
            && !self.persona.works_on_a_plan
        {
            assignment.goal.clear();
        }
        Ok(start)
    }

    pub(crate) async fn resources(
        &self,
        assignment: &Assignment,
        tape: &Tape,
    ) -> Result<TaskResources, Stop> {
        let spec = &assignment.spec;
        let models = &self.agents.models;
        let backend = models.backend(Player::of_task(spec), spec.model.as_deref());
        let specialist = spec.agent.as_ref().and_then(|name| models.specialists.get(name));
        let own = specialist.and_then(|it| it.instructions.as_deref()).unwrap_or_default();
        let preamble_for = |of_groups: &str, tools| {
            self.agents.preamble_with(Role::Executor, self.persona.prompt, &[own, of_groups], tools)
        };
        let slot = tape.aside(GROUP_INSTRUCTIONS);
        let is_recorded = slot.count(RecordKind::Input) > 0;
        if tape.is_replaying() {
            let has_session =
                matches!(assignment.stage, Stage::Agent | Stage::Merging(_)) && tape.has_begun();
            let tools = if has_session { taskloom_agent::tools_in(tape)? } else { Vec::new() };
            let of_groups = if is_recorded { slot.observed::<Digest>()? } else { None };
            let of_groups: String =
                of_groups.map(|it| tape.shared(&it)).transpose()?.unwrap_or_default();
            let preamble = preamble_for(&of_groups, self.todays_form_of(tools));
            return Ok(TaskResources { backend, preamble, scope: None });
        }

        let toolbox = &self.access.toolbox;
        let mut groups = match &assignment.stage {
            Stage::Call(call) => group_with(&call.name, toolbox).await?,
            Stage::Agent | Stage::Planning | Stage::Merging(_) => self.with_skills(assignment),
        };
        let mut scope = toolbox.scope(&groups).await.map_err(Stop::failed)?;
        if assignment.must_query && scope.specs().iter().all(|tool| tool.name != "query_table") {
            groups.push(Toolbox::LISTS.to_owned());
            scope = toolbox.scope(&groups).await.map_err(Stop::failed)?;
        }
        if !scope.instructions.is_empty() && !is_recorded && assignment.stage != Stage::Planning {
            let digest = Digest::of(&scope.instructions);
            tape.share(&digest, &scope.instructions);
            slot.record(RecordKind::Input, &digest, None);
        }
        let mut preambles = self.preambles.lock();
        let preamble = preambles.entry((spec.agent.clone(), groups.clone())).or_insert_with(|| {
            let count = scope.specs().len();
            if count > MANY_TOOLS && !matches!(assignment.stage, Stage::Call(_)) {
                tape.log().warn(format!(
                    "task {} is offered {count} tools ({}); models choose better among \
                     {MANY_TOOLS} or fewer",
                    assignment.id,
                    groups.join(", ")
                ));
            }
            preamble_for(&scope.instructions, scope.specs().to_vec())
        });
        Ok(TaskResources { backend, preamble: preamble.clone(), scope: Some(scope) })
    }

    pub(crate) async fn work(
        &self,
        assignment: &Assignment,
        resources: TaskResources,
        tape: Tape,
    ) -> Result<Outcome, Stop> {
        let checker = Checker {
            agents: self.agents,
            access: self.access,
            assignment,
            schema: check::compile(assignment.schema.as_ref())?,
        };
        if let Stage::Merging(Some(output)) = &assignment.stage
            && !assignment.schema.iter().any(evidence::asks_for_quotes)
            && let Verdict::Accepted(outcome) =
                Box::pin(checker.judge(&tape, &plain(output), None)).await?
        {
            return Ok(*outcome);
        }
        match &assignment.stage {
            Stage::Call(call) => Box::pin(self.call_tool(call, &checker, resources, tape)).await,
            _ => self.run_agent(&checker, resources, tape).await,
        }
    }

    /// The task's groups and the skills. An agent with no tools goes without them if one would do
    /// harm: it costs the server's hold on the schema, or half the room for attached files.
    fn with_skills(&self, assignment: &Assignment) -> Vec<String> {
        let Assignment { spec, groups, schema, attach, stage, .. } = assignment;
        let toolbox = &self.access.toolbox;
        let can_take_a_tool = !groups.is_empty()
            || schema.is_none()
                && attach.is_empty()
                && *stage == Stage::Agent
                && !small_model::plays(self.agents, Player::of_task(spec));
        let has_skills = toolbox.offers(Toolbox::SKILLS) && toolbox.is_built_in(Toolbox::SKILLS);
        let skills = (has_skills && can_take_a_tool).then(|| Toolbox::SKILLS.to_owned());
        groups.iter().cloned().chain(skills).collect()
    }

    /// The recorded tools, each as it is today if this process has it.
    fn todays_form_of(&self, recorded: Vec<ToolSpec>) -> Vec<ToolSpec> {
        let groups = self.access.toolbox.groups().into_iter();
        let known: Vec<_> = groups.flat_map(|group| group.tools).collect();
        let today = |tool: ToolSpec| {
            let is_current = self.access.toolbox.list_tools().contains(&tool);
            known
                .iter()
                .find(|known| known.name == tool.name && !is_current)
                .cloned()
                .unwrap_or(tool)
        };
        recorded.into_iter().map(today).collect()
    }

    pub(crate) fn caller(&self, scope: Option<Arc<Scope>>, assignment: &Assignment) -> Caller<'_> {
        let mut caller = Caller::new(self.access, scope, &self.agents.precedent);
        caller.tables.clone_from(&assignment.tables);
        caller
    }

    async fn call_tool(
        &self,
        call: &ToolCall,
        checker: &Checker<'_>,
        resources: TaskResources,
        mut tape: Tape,
    ) -> Result<Outcome, Stop> {
        let mut caller = self.caller(resources.scope, checker.assignment);
        caller.wants_data = true;
        let output = caller.call(&mut tape, &[call]).await?.pop().map(|record| record.output);
        let ToolOutput { text, data, .. } = match output {
            Some(output) if output.ok => output,
            failed => return Err(Stop::failed(failed.map(|it| it.text).unwrap_or_default())),
        };
        // A schema is for the text if that meets it, and else for the data.
        let misses_schema =
            checker.schema.as_ref().is_some_and(|it| check::typed(it, &text).is_err());
        let result = data.as_ref().filter(|_| misses_schema).map_or(text, Value::to_string);
        match checker.judge(&tape, &result, None).await? {
            Verdict::Accepted(mut outcome) => {
                outcome.data = data.filter(|_| checker.schema.is_none());
                Ok(*outcome)
            }
            Verdict::Rejected(defect) => Err(Stop::failed(defect)),
        }
    }
}

/// The group that has `tool`, if any. A server that failed to start may have been the one.
async fn group_with(tool: &str, toolbox: &Toolbox) -> Result<Vec<String>, Stop> {
    let group = toolbox.group_of(tool).await;
    if group.is_none()
        && let Some(failure) = toolbox.failed_starts().await.into_iter().next()
    {
        return Err(Stop::failed(failure));
    }
    Ok(Vec::from_iter(group))
}

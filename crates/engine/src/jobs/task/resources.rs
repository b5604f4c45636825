//! The model and the tools that a task is done with.

use std::sync::Arc;
use taskloom_agent::{Backend, Preamble, Stop};
use taskloom_journal::Tape;
use taskloom_protocol::Role;
use taskloom_tool::{Scope, Toolbox};
use taskloom_tools::QUERY_TABLE;

use super::assignment::{Assignment, Stage};
use crate::{
    agents::models::AgentId,
    guidance,
    jobs::{
        context::{Executor, JobContext},
        table,
    },
};

const EXECUTOR: &str = include_str!("prompts/executor.txt");
const ASSISTANT: &str = include_str!("prompts/assistant.txt");

pub(crate) struct TaskResources {
    pub backend: Arc<Backend>,
    pub preamble: Arc<Preamble>,
    /// None if no tool is to run.
    pub scope: Option<Arc<Scope>>,
}

impl TaskResources {
    pub(crate) async fn of(
        context: JobContext<'_>,
        assignment: &Assignment,
        tape: &Tape,
    ) -> Result<Self, Stop> {
        let Assignment { spec, stage, .. } = assignment;
        let backend = context.agents.models.backend(AgentId::of_task(spec), spec.model.as_deref());
        if let Stage::Table(_) = stage {
            let specialist =
                spec.agent.as_ref().and_then(|it| context.agents.models.specialists.get(it));
            let own = specialist.and_then(|it| it.instructions.as_deref()).unwrap_or_default();
            let preamble =
                context.agents.preamble_with(Role::Executor, table::PROMPT, &[own], Vec::new());
            return Ok(Self { backend, preamble, scope: None });
        }
        let executor = Executor {
            prompt: if context.settings.is_chat() { ASSISTANT } else { EXECUTOR },
            specialist: spec.agent.as_deref(),
            is_asked: matches!(stage, Stage::Agent | Stage::Merging(_)),
        };
        let (scope, preamble) =
            context.task_tools(executor, groups_of(context, assignment), tape).await?;
        Ok(Self { backend, preamble, scope })
    }
}

async fn groups_of(context: JobContext<'_>, assignment: &Assignment) -> Result<Vec<String>, Stop> {
    let toolbox = &context.access.toolbox;
    let mut groups = match &assignment.stage {
        Stage::Call(call) => return group_with(&call.name, toolbox).await,
        _ => with_skills(context, assignment),
    };
    if assignment.must_query {
        let scope = toolbox.scope(&groups).await.map_err(Stop::failed)?;
        if scope.specs().iter().all(|tool| tool.name != QUERY_TABLE) {
            groups.push(Toolbox::LISTS.to_owned());
        }
    }
    Ok(groups)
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

/// The task's groups and the skills. An agent with no tools goes without them if one would do
/// harm: it costs the server's hold on the schema, or half the room for attached files.
fn with_skills(context: JobContext<'_>, assignment: &Assignment) -> Vec<String> {
    let Assignment { spec, groups, schema, attach, stage, .. } = assignment;
    let toolbox = &context.access.toolbox;
    let guide =
        guidance::guide(guidance::setting(context.agents.models.config(AgentId::of_task(spec))));
    let can_take_a_tool = !groups.is_empty()
        || schema.is_none()
            && attach.is_empty()
            && *stage == Stage::Agent
            && guide.allows_spare_tools();
    let has_skills = toolbox.offers(Toolbox::SKILLS) && toolbox.is_built_in(Toolbox::SKILLS);
    let skills = (has_skills && can_take_a_tool).then(|| Toolbox::SKILLS.to_owned());
    groups.iter().cloned().chain(skills).collect()
}

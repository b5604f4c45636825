//! A run that has not been stored yet, made from a request.

use std::collections::BTreeMap;

use taskloom_agent::Section;
use taskloom_memory::Memory;
use taskloom_protocol::{Doubt, Plan, Role, RunId, RunState, text::plain};
use taskloom_tool::Schema;

use super::chat;
use crate::{
    Engine, Error, RunOptions, RunRequest,
    agents::models::AgentId,
    api::request::RunKind,
    history::folder_id,
    rerun::Reuse,
    settings::{AGENTS_MD, Origin, Settings, goal_line},
};

const MAX_GOAL_BYTES: usize = 1 << 20;
/// It is in every request.
const MAX_AGENTS_MD_BYTES: usize = 64 << 10;

pub(crate) struct NewRun {
    pub run_id: RunId,
    pub settings: Settings,
    pub goal: String,
    /// None if the planner is to make it.
    pub plan: Option<Plan>,
    pub reuse: Option<Reuse>,
    pub warnings: Vec<String>,
    /// Those of its plan.
    pub doubts: Vec<Doubt>,
}

impl Engine {
    pub(crate) async fn draft(&self, request: RunRequest) -> Result<NewRun, Error> {
        let (run_id, fingerprint) = request.identity(self).unzip();
        let mut settings = Settings { fingerprint, ..self.settings(request.options).await? };
        if let Some(schema) = &request.answer_schema {
            Schema::new(schema)
                .map_err(|fault| Error::invalid(format!("the answer's schema: {fault}")))?;
        }
        settings.answer_schema = request.answer_schema;
        let (goal, plan) = match request.kind {
            RunKind::Plan(plan) => {
                settings.origin = Origin::Written;
                let plan = bind(plan, &request.inputs, &mut settings)?;
                (plan.goal.clone(), Some(plan))
            }
            _ if !request.inputs.is_empty() => {
                return Err(Error::invalid("only a written plan has inputs to set"));
            }
            RunKind::Goal(goal) | RunKind::Agent(goal) if goal.trim().is_empty() => {
                return Err(Error::invalid("the goal is empty"));
            }
            RunKind::Goal(goal) => (goal, None),
            RunKind::Agent(message) => {
                settings.origin = Origin::Agent;
                let catalog = self.scratch(settings.options.clone())?.catalog();
                let plan = chat::plan_for(&message, request.specialist.clone(), catalog);
                (message, Some(plan))
            }
        };
        if goal.len() > MAX_GOAL_BYTES {
            return Err(Error::invalid("a goal may hold at most 1 MB; put its material in a file"));
        }
        if let Some(earlier) = &request.after {
            let agent_id = request.specialist.map_or(Role::Executor.into(), AgentId::Specialist);
            self.follow(earlier, agent_id, &mut settings).await?;
        }
        let run_id = run_id.unwrap_or_else(new_run_id);
        let warnings = Vec::from_iter(self.withhold_denied(&mut settings));
        let mut draft =
            NewRun { run_id, settings, goal, plan, reuse: None, warnings, doubts: Vec::new() };
        if request.reuses {
            self.gather_from_latest(&mut draft).await?;
        }
        self.read_agents_md(&mut draft).await?;
        Ok(draft)
    }

    /// Takes in the working folder's instructions. A file that cannot be used is named, and left out.
    pub(crate) async fn read_agents_md(&self, draft: &mut NewRun) -> Result<(), Error> {
        let Settings { options, agents_md, .. } = &mut draft.settings;
        *agents_md = None;
        if options.agents_md == Some(false) {
            return Ok(());
        }
        let overlay = draft.reuse.as_ref().map(|it| it.inheritance.overlay()).unwrap_or_default();
        let toolbox = self.scratch(options.clone())?.toolbox;
        match taskloom_tools::read_instructions(&toolbox, &overlay, AGENTS_MD, MAX_AGENTS_MD_BYTES)
            .await
        {
            Ok(text) => *agents_md = text.filter(|text| !text.trim().is_empty()),
            Err(cause) => draft.warnings.push(format!("{AGENTS_MD} is not used: {cause}")),
        }
        Ok(())
    }

    pub(crate) async fn settings(&self, options: RunOptions) -> Result<Settings, Error> {
        let options = options.checked()?;
        let folder_id = folder_id(&options.folder());
        let snapshot_of = async |memory: Memory| {
            if let Some(id) = &folder_id {
                memory.locate_folder(&options.folder(), id).await?;
            }
            taskloom_memory::snapshot(&memory).await
        };
        let snapshot = match self.memory_for(&options) {
            // A memory that cannot be read never fails a run. Writing to it will warn.
            Some(memory) => snapshot_of(memory).await.unwrap_or_default(),
            None => Default::default(),
        };
        Ok(Settings {
            config: self.config.without_secrets(),
            folder_id,
            options,
            snapshot,
            workspace: self.workspace.clone(),
            started_in: std::env::current_dir().ok(),
            ..Settings::default()
        })
    }

    /// Copies what a follow-up needs from the run that it follows.
    async fn follow(
        &self,
        earlier: &RunId,
        agent_id: AgentId,
        settings: &mut Settings,
    ) -> Result<(), Error> {
        let journal = &self.runs.journal;
        let (state, _) = journal.state(earlier).await?;
        settings.earlier_files = self.files_told_to(earlier).await?;
        if settings.origin == Origin::Agent {
            let Settings { conversation, .. } = journal.settings(earlier).await?;
            let window = self.models.backend(agent_id, None).profile().context_window;
            settings.conversation = chat::conversation_after(conversation, state, window);
        } else {
            settings.earlier_outputs = outputs_of(&state);
            let has_a_table = state.planned().any(|task| task.spec.table.is_some());
            settings.follows =
                (has_a_table || !state.deliverables.is_empty()).then(|| earlier.clone());
        }
        Ok(())
    }
}

fn outputs_of(earlier: &RunState) -> Vec<Section> {
    let outputs = earlier.planned().filter_map(|task| {
        Some(Section::new(format!("earlier run, task {}", task.spec.id), plain(task.output()?)))
    });
    let answer = earlier.answer.as_deref().unwrap_or("(none)");
    let whole = format!("{}Its answer: {answer}", goal_line(&earlier.goal));
    outputs.chain([Section::new("earlier run", whole)]).collect()
}

/// Fills a plan's inputs, and notes them in the settings.
pub(crate) fn bind(
    mut plan: Plan,
    values: &BTreeMap<String, String>,
    settings: &mut Settings,
) -> Result<Plan, Error> {
    settings.goal_template.clone_from(&plan.goal);
    taskloom_plan::bind(&mut plan, values)?;
    if settings.inputs.is_empty() {
        settings.given_inputs = Some(Default::default());
    }
    settings.given_inputs.iter_mut().for_each(|given| given.extend(values.keys().cloned()));
    settings.inputs.clone_from(&plan.inputs);
    Ok(plan)
}

/// Random, so that a short prefix tells runs apart.
pub(crate) fn new_run_id() -> RunId {
    format!("{:012x}", fastrand::Rng::new().u64(..) >> 16).into()
}

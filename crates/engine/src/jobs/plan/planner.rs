//! The planner as an agent, whatever it is to plan. A plan with a defect goes back with the defect named.

use std::sync::Arc;

use serde_json::json;
use taskloom_agent::{Agent, Backend, Caller, Section, Session, Stop, ToolAccess};
use taskloom_journal::Tape;
use taskloom_model::Guidance;
use taskloom_plan::Catalog;
use taskloom_protocol::{
    EventKind, Plan, Role, TaskSpec,
    text::{embedded_json, excerpt},
};
use taskloom_tool::Group;

use super::{cost, menu::ToolMenu};
use crate::{
    Error,
    agents::catalog::validate,
    guidance::{self, Guide, PlanFormat, Planning},
    jobs::context::JobContext,
};

const PROMPT: &str = include_str!("prompts/planner.txt");
/// How often a plan goes back.
const MAX_REPAIRS: u32 = 3;
const LISTED_FILES: usize = 60;
/// The listing's name on the tape.
const LISTING: &str = "files";
const MAY_ASK: &str = "If the goal can be read in ways that need different plans, call ask_user \
                       before you plan. Never ask what a file or a tool can tell.";

pub(super) struct Planner<'r> {
    context: JobContext<'r>,
    pub backend: Arc<Backend>,
    pub guide: &'static dyn Guide,
    pub format: PlanFormat,
    menu: ToolMenu,
    pub catalog: Catalog,
}

impl<'r> Planner<'r> {
    /// A planner that may use all that is on offer, or only the groups of `ceiling`.
    pub(super) async fn new(
        context: JobContext<'r>,
        ceiling: Option<&[String]>,
        tape: &Tape,
    ) -> Result<Self, Stop> {
        let menu = ToolMenu::observe(context.agents, context.access, ceiling, tape).await?;
        let backend = context.agents.backend(Role::Planner);
        let catalog = menu.catalog();
        let guide = context.guide(Role::Planner, tape).await?;
        let planning = Planning {
            access: context.access,
            catalog: &catalog,
            is_subplan: ceiling.is_some(),
            tape,
        };
        let mut format =
            guide.plan_format(planning).await?.unwrap_or_else(|| full_format(&catalog));
        if context.settings.follows.is_some() && !format.is_constrained {
            format.schema["properties"]["alters"] = json!({"type": "boolean"});
        }
        Ok(Self { context, backend, guide, format, menu, catalog })
    }

    /// A planner that changes a plan, which takes the full format however small it is.
    pub(super) async fn for_patches(context: JobContext<'r>, tape: &Tape) -> Result<Self, Stop> {
        let planner = Self::new(context, None, tape).await?;
        let mut format = full_format(&planner.catalog);
        format.schema["properties"]["drop"] = json!({"type": "array", "items": {"type": "string"}});
        Ok(Self { format, guide: guidance::guide(Guidance::None), ..planner })
    }

    fn prompt(&self) -> String {
        let PlanFormat { rules, example, .. } = &self.format;
        format!("{rules}\n{}{example}", self.menu.text())
    }

    /// The agent, which can only reply.
    pub(super) fn agent(&self) -> Agent<'_> {
        let agent = self.context.agents.without_tools(Role::Planner, &self.backend, &self.prompt());
        Agent { schema: Some(&self.format.schema), ..agent }
    }

    /// Lets that agent ask a person, if somebody attends.
    pub(super) async fn let_ask(
        &self,
        agent: &mut Agent<'_>,
        tape: &Tape,
    ) -> Result<Option<Caller<'r>>, Stop> {
        if !self.menu.may_ask || self.format.is_constrained {
            return Ok(None);
        }
        let (caller, tools) = self.context.group_caller(Group::ASK, tape).await?;
        let prompt = format!("{}\n{MAY_ASK}", self.prompt());
        agent.preamble = self.context.agents.preamble(Role::Planner, &prompt, tools);
        Ok(Some(caller))
    }

    pub(super) async fn listing(&self, tape: &Tape) -> Result<Section, Stop> {
        let ToolAccess { toolbox, folder, .. } = self.context.access;
        let overlay = folder.upstream_overlay(tape).unwrap_or_else(|| folder.overlay(tape.log()));
        let look = async {
            let listing = toolbox.list_folder(&overlay, LISTED_FILES).await;
            let names = listing.names().map(str::to_owned).collect();
            listing.to_string() + &cost::lengths(self.context.access, &overlay, names).await
        };
        let files: String = tape.aside(LISTING).observe(look).await?;
        Ok(Section::new("files in the working folder", files))
    }

    /// A plan of `tasks` that has the run's inputs.
    pub(super) fn plan_of(&self, tasks: Vec<TaskSpec>) -> Plan {
        let mut plan = Plan::new("", tasks);
        plan.inputs.clone_from(&self.context.settings.inputs);
        plan
    }

    /// Validates a plan, and takes what would only be a warning in a written one for a defect.
    pub(super) fn vet(&self, plan: Plan) -> Result<Plan, Error> {
        validate(&plan, &self.catalog)?;
        match taskloom_plan::warnings(&plan).into_iter().next() {
            Some(warning) => Err(Error::invalid(warning)),
            None => Ok(plan),
        }
    }

    /// Asks until `vet` takes the reply's tasks and the reply, a bounded number of times.
    pub(super) async fn until_valid<T>(
        &self,
        session: &mut Session<'_>,
        wanted: &str,
        vet: impl Fn(Vec<TaskSpec>, &str) -> Result<T, Error>,
    ) -> Result<T, Stop> {
        let mut repairs = 0;
        loop {
            let reply = session.answer().await?;
            if let Some(run) = &self.context.settings.follows
                && embedded_json(&reply).any(|json| json["alters"] == true)
            {
                session.tape().log().emit(None, EventKind::ChangeProposed { of: run.clone() });
                return Err(Stop::failed(format!(
                    "this alters the result of run {run}, so rerun that one with it as the change"
                )));
            }
            if let Some(reason) = taskloom_plan::refusal_in(&reply) {
                return Err(Stop::failed(format!("the goal cannot be met: {reason}")));
            }
            let tasks = self.guide.read_plan(&reply);
            match tasks
                .and_then(|tasks| vet(tasks.into_iter().map(without_model).collect(), &reply))
            {
                Ok(valid) => {
                    for key in taskloom_plan::ignored_keys(&reply) {
                        let key = excerpt(&key, 40);
                        session.tape().log().warn(format!(
                            "the planner set `{key}` on a task, which it may not; that was ignored"
                        ));
                    }
                    return Ok(valid);
                }
                Err(defect) if repairs < MAX_REPAIRS => {
                    session.send_back(&format!(
                        "That plan was rejected: {defect}\nReply with {wanted}, as JSON alone."
                    ))?;
                }
                Err(defect) => {
                    return Err(Stop::failed(format!(
                        "the planner gave no valid plan in {} tries; the last: {defect}",
                        repairs + 1
                    )));
                }
            }
            repairs += 1;
        }
    }
}

/// Every key of the plan format that a planner may set.
fn full_format(catalog: &Catalog) -> PlanFormat {
    let groups = Vec::from_iter(catalog.groups.iter().cloned());
    let agents = Vec::from_iter(catalog.agents.keys().cloned());
    let schema = taskloom_plan::reply_schema(&groups, &agents);
    PlanFormat { rules: PROMPT, example: String::new(), schema, is_constrained: false }
}

/// Which model is paid for is the user's choice, never a planner's.
pub(super) fn without_model(mut task: TaskSpec) -> TaskSpec {
    task.model = None;
    task
}

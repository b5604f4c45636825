//! What a planner may use, and the prompt and the schema that tell it so.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use taskloom_agent::{Stop, ToolAccess};
use taskloom_journal::Tape;
use taskloom_plan::{Catalog, ReplyForm};
use taskloom_protocol::{Role, ToolSpec};
use taskloom_tool::{Group, GroupInfo};

use crate::{
    agents::{Agents, catalog::catalog_of},
    guidance::small_model,
};

const PROMPT: &str = include_str!("prompts/planner.txt");
const SMALL: &str = include_str!("../../guidance/prompts/planner-small.txt");
const SPECIALISTS: &str = "\nGive a task to one of these with \"agent\" if it fits their trade. \
                           They bring their own tools:";
/// How many of a group's tools the planner is told of.
const NAMED_TOOLS: usize = 12;

/// It is recorded, since the tools on offer depend on the machine.
#[derive(Serialize, Deserialize)]
pub(super) struct ToolMenu {
    /// A line for each group.
    menu: String,
    groups: BTreeSet<String>,
    tools: Option<BTreeSet<String>>,
    /// Whether the model is one that needs a short prompt and a tight schema.
    pub is_small: bool,
    /// A worked task for such a model.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    example: String,
    /// Whether such a model is held to one task.
    #[serde(default)]
    is_one_task: bool,
    /// Whether such a model is told of the short form for a table.
    #[serde(default)]
    offers_table: bool,
    /// Whether the goal is a question. Left to judge, such a model answers a request for a table by
    /// retyping it.
    #[serde(default)]
    is_question: bool,
    #[serde(default)]
    agents: BTreeMap<String, Option<BTreeSet<String>>>,
    /// A line for each of those.
    #[serde(default)]
    roster: String,
    /// Whether the planner itself can ask a person.
    #[serde(default)]
    pub may_ask: bool,
}

impl ToolMenu {
    /// All that is on offer, or only the groups of `ceiling`.
    pub(super) async fn observe(
        agents: &Agents,
        access: &ToolAccess,
        ceiling: Option<&[String]>,
        tape: &Tape,
    ) -> Result<Self, Stop> {
        let look = async {
            let mut offered = access.toolbox.groups();
            offered.retain(|group| ceiling.is_none_or(|ceiling| ceiling.contains(&group.name)));
            let Catalog { groups, tools, agents: specialists } =
                catalog_of(&offered, &agents.models);
            let is_small = small_model::plays(agents, Role::Planner);
            let goal = tape.log().state().goal.clone();
            let mut example = String::new();
            let mut table = None;
            let mut is_one_task = false;
            if is_small && groups.contains("read") {
                let listing = small_model::known_files(access, tape.log()).await;
                example = small_model::example_task(&listing, &groups);
                table =
                    small_model::table_rule(&listing, &goal).filter(|_| groups.contains("data"));
                is_one_task = ceiling.is_none() && small_model::needs_one_task(&listing);
            }
            let roster = specialists.iter().map(|(name, ceiling)| {
                let tools =
                    ceiling.as_ref().map(|it| Vec::from_iter(it.iter().cloned()).join(", "));
                let tools = tools.map(|names| format!(" (tools: {})", or_none(&names)));
                let description = &agents.models.specialists[name].description;
                format!("\n- {name}{}: {description}", tools.unwrap_or_default())
            });
            Self {
                menu: offered.iter().map(menu_line).collect(),
                // A model that needs its grammar would lose it to a tool.
                may_ask: !is_small
                    && groups.contains(Group::ASK)
                    && access.toolbox.is_built_in(Group::ASK),
                groups,
                tools,
                is_small,
                is_one_task,
                offers_table: table.is_some(),
                is_question: goal.contains(['?', '？', '؟']),
                example: example + &table.unwrap_or_default(),
                roster: roster.collect(),
                agents: specialists,
            }
        };
        Ok(tape.aside("offer").observe(look).await?)
    }

    pub(super) fn catalog(&self) -> Catalog {
        Catalog {
            groups: self.groups.clone(),
            tools: self.tools.clone(),
            agents: self.agents.clone(),
        }
    }

    pub(super) fn schema(&self) -> Value {
        let groups = &Vec::from_iter(self.groups.iter().cloned());
        let agents = &Vec::from_iter(self.agents.keys().cloned());
        let form = ReplyForm {
            groups,
            agents,
            is_bounded: self.is_small,
            is_one_task: self.is_one_task,
            allows_table: self.offers_table,
            allows_answer: self.is_question,
        };
        form.schema()
    }

    pub(super) fn prompt(&self) -> String {
        let menu = if self.menu.is_empty() { " none" } else { &self.menu };
        let rules = if self.is_small { SMALL } else { PROMPT };
        let specialists = if self.roster.is_empty() { "" } else { SPECIALISTS };
        // The example differs from folder to folder, so it follows what a server can cache.
        let Self { roster, example, .. } = self;
        format!("{rules}\nTool groups:{menu}{specialists}{roster}{example}")
    }
}

fn or_none(names: &str) -> &str {
    if names.is_empty() { "none" } else { names }
}

fn menu_line(group: &GroupInfo) -> String {
    let tools = Vec::from_iter(group.tools.iter().take(NAMED_TOOLS).map(signature)).join(", ");
    let colon = if tools.is_empty() { "" } else { ": " };
    format!("\n- {} ({}){colon}{tools}", group.name, group.description)
}

/// Such as `read_file(path, offset?)`, which is enough to write a `call` task.
fn signature(tool: &ToolSpec) -> String {
    let required = tool.parameters["required"].as_array().map_or(&[][..], Vec::as_slice);
    let mark = |name: &String| if required.iter().any(|it| it == name) { "" } else { "?" };
    let names = tool.parameters["properties"].as_object().into_iter().flat_map(Map::keys);
    let names: Vec<_> = names.map(|name| format!("{name}{}", mark(name))).collect();
    format!("{}({})", tool.name, names.join(", "))
}

//! What a planner may use.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Map;
use taskloom_agent::{Stop, ToolAccess};
use taskloom_journal::Tape;
use taskloom_plan::Catalog;
use taskloom_protocol::ToolSpec;
use taskloom_tool::{Group, GroupInfo};

use crate::agents::{Agents, catalog::catalog_of};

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
            let roster = specialists.iter().map(|(name, ceiling)| {
                let tools =
                    ceiling.as_ref().map(|it| Vec::from_iter(it.iter().cloned()).join(", "));
                let tools = tools.map(|names| format!(" (tools: {})", or_none(&names)));
                let description = &agents.models.specialists[name].description;
                format!("\n- {name}{}: {description}", tools.unwrap_or_default())
            });
            Self {
                menu: offered.iter().map(menu_line).collect(),
                may_ask: groups.contains(Group::ASK) && access.toolbox.is_built_in(Group::ASK),
                groups,
                tools,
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

    /// What the planner's prompt says of all this.
    pub(super) fn text(&self) -> String {
        let menu = if self.menu.is_empty() { " none" } else { &self.menu };
        let specialists = if self.roster.is_empty() { "" } else { SPECIALISTS };
        format!("Tool groups:{menu}{specialists}{}", self.roster)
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

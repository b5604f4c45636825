//! What a plan may ask for: the tools and specialists on offer, which no plan can widen.

use taskloom_plan::Catalog;
use taskloom_protocol::{Check, Plan};
use taskloom_tool::GroupInfo;

use super::models::Models;
use crate::{Error, Specialist};

/// What a plan may name. An MCP server's tools are not known until it has been started.
pub(crate) fn catalog_of(groups: &[GroupInfo], models: &Models) -> Catalog {
    let ceiling = |specialist: &Specialist| {
        let is_offered = |name: &&String| groups.iter().any(|group| group.name == **name);
        specialist.tools.as_ref().map(|own| own.iter().filter(is_offered).cloned().collect())
    };
    let tools = groups.iter().flat_map(|group| &group.tools).map(|tool| tool.name.clone());
    Catalog {
        groups: groups.iter().map(|group| group.name.clone()).collect(),
        tools: groups.iter().all(|group| !group.tools.is_empty()).then(|| tools.collect()),
        agents: models.specialists.iter().map(|(name, it)| (name.clone(), ceiling(it))).collect(),
    }
}

/// Validates a plan against the tools on offer.
pub(crate) fn validate(plan: &Plan, catalog: &Catalog) -> Result<(), Error> {
    taskloom_plan::validate(plan, Some(catalog))?;
    match plan.tasks.iter().find(|task| matches!(task.check, Some(Check::Command(_)))) {
        Some(task) if !catalog.groups.contains("shell") => Err(Error::invalid(format!(
            "task `{}`: a `command` check needs the `shell` group, which is not on offer",
            task.id
        ))),
        _ => Ok(()),
    }
}

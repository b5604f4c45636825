//! A small planner's prompt. It copies its examples, file names and all, so they name files that exist.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use serde::{Deserialize, Serialize};
use serde_json::json;
use taskloom_agent::{Stop, ToolAccess};
use taskloom_folder::FolderListing;
use taskloom_journal::Log;
use taskloom_plan::Catalog;
use taskloom_protocol::{AgentTask, TaskSpec, Work};
use taskloom_tools::TABLE_EXTENSIONS;

use super::{
    guide::{PlanFormat, Planning},
    small_plan::SmallPlan,
};

const RULES: &str = include_str!("prompts/planner-small.txt");
const EXAMPLE: &str = include_str!("prompts/planner-example.txt");
/// The example gives all of these, since the model will not think of adding one.
const EXAMPLE_GROUPS: [&str; 3] = ["read", "data", "math"];
const SAVING: &str =
    "\"saves_a_file\" is true only if the goal asks to write, save or edit a file.\n";
const TABLE: &str = include_str!("prompts/planner-table.txt");
/// With fewer files than this, a plan can name each.
const FILES_FOR_TABLE: usize = 5;
/// A folder with no more files than this is shown whole, to a single task.
pub(super) const FEW_FILES: usize = 8;
const KNOWN_FILES: usize = 1000;

/// What the folder means for the planner. It is recorded, since the folder may change.
#[derive(Default, Serialize, Deserialize)]
struct Hints {
    example: String,
    is_one_task: bool,
    /// Whether the example tells of tables.
    offers_table: bool,
}

pub(super) async fn format(planning: Planning<'_>) -> Result<PlanFormat, Stop> {
    let Planning { access, catalog, is_subplan, tape } = planning;
    let groups = &catalog.groups;
    let look = async {
        if !groups.contains("read") {
            return Hints::default();
        }
        let listing = known_files(access, tape.log()).await;
        let goal = tape.log().state().goal.clone();
        let table = table_rule(&listing, &goal).filter(|_| groups.contains("data"));
        Hints {
            is_one_task: !is_subplan && needs_one_task(&listing),
            offers_table: table.is_some(),
            example: example_task(&listing, groups) + &table.unwrap_or_default(),
        }
    };
    let Hints { example, is_one_task, offers_table } = tape.aside("hints").observe(look).await?;
    let schema = SmallPlan { catalog, is_one_task, offers_table }.schema();
    Ok(PlanFormat { rules: RULES, example, schema, is_constrained: true })
}

/// A small planner guesses at what the files hold, and its executor believes the guess. So a plan's
/// only task is the goal as it was put.
pub(super) fn keep_to_goal(tasks: &mut [TaskSpec], goal: &str, catalog: &Catalog) {
    let [only] = tasks else { return };
    let Some(AgentTask { agent, .. }) = Work::of(only).for_agent() else { return };
    if agent.is_none() && !only.tools.is_empty() {
        only.tools = groups_for_goal(&only.tools, &catalog.groups);
    }
    goal.clone_into(&mut only.instruction);
}

/// The files that the model may be steered to.
pub(super) async fn known_files(access: &ToolAccess, log: &Log) -> FolderListing {
    access.toolbox.list_folder(&access.folder.overlay(log), KNOWN_FILES).await
}

/// Whether one task can be shown all of the folder. Split up there, a goal comes to tasks that redo
/// and garble each other's work.
fn needs_one_task(listing: &FolderListing) -> bool {
    listing.names().count() <= FEW_FILES
}

/// The groups of a plan's only task: those that the planner `chose`, and those that it forgets.
fn groups_for_goal(chose: &[String], offered: &BTreeSet<String>) -> Vec<String> {
    let usual = EXAMPLE_GROUPS.into_iter().filter(|name| offered.contains(*name));
    let others = chose.iter().map(String::as_str).filter(|name| !EXAMPLE_GROUPS.contains(name));
    usual.chain(others).map(str::to_owned).collect()
}

/// A worked task for the planner's system prompt, where a name must not pass for a sentence.
fn example_task(listing: &FolderListing, groups: &BTreeSet<String>) -> String {
    let is_plain = |path: &&str| {
        path.len() <= 60 && path.chars().all(|c| c.is_alphanumeric() || "._-/".contains(c))
    };
    let first = listing.names().next().filter(is_plain);
    let tools = Vec::from_iter(EXAMPLE_GROUPS.into_iter().filter(|name| groups.contains(*name)));
    let mut example = EXAMPLE.replace("{tools}", &json!(tools).to_string());
    if groups.contains("write") && needs_one_task(listing) {
        example += SAVING;
    }
    first.map(|path| example.replace("{path}", path)).unwrap_or_default()
}

/// What the planner is told of tables, if the folder has enough documents of
/// one type and the goal names none of them. The example names that type, since the model will copy
/// it.
fn table_rule(listing: &FolderListing, goal: &str) -> Option<String> {
    let documents = listing.names().filter(|path| !is_table(path));
    let extensions = documents.filter_map(|path| Path::new(path).extension()?.to_str());
    let mut counts = BTreeMap::<_, usize>::new();
    for extension in extensions.filter(|it| it.len() <= 5 && it.chars().all(char::is_alphanumeric))
    {
        *counts.entry(extension).or_default() += 1;
    }
    let (extension, count) = counts.into_iter().max_by_key(|&(_, count)| count)?;
    let names_one = listing.names().any(|path| path.ends_with(extension) && goal.contains(path));
    (count >= FILES_FOR_TABLE && !names_one).then(|| TABLE.replace("{extension}", extension))
}

pub(super) fn is_table(path: &str) -> bool {
    let extension = Path::new(path).extension().unwrap_or_default();
    TABLE_EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known))
}

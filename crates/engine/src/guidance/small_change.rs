//! A small planner's change of a table, held to what the user asked.

use std::{collections::HashSet, sync::LazyLock};

use regex::{NoExpand, Regex};
use serde_json::Value;
use taskloom_protocol::{Column, Plan, TaskSpec};

use crate::{
    Error,
    jobs::{check::numerals::pattern, table::telling_stems},
};

/// Words of a wish that name no column.
const FILLER: &str = "also column each every file field please table too";
const ADDING: &str = "add give include list new";
const DROPPING: &str = "delete drop remove";

/// The start of a query that only passes columns on.
static SELECTION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?i)^\s*select\s+[\w"]+(?:\s*,\s*[\w"]+)*\s+from\b"#));

/// `changed`, without what the planner did of its own accord.
pub(super) fn correct(wish: &str, plan: &Plan, mut changed: Plan) -> Result<Plan, Error> {
    let wish = &telling_stems(wish) - &telling_stems(FILLER);
    if let Some(mut shorter) = without_columns(plan, &wish) {
        for task in &mut shorter.tasks {
            let edited = changed.tasks.iter().find(|it| it.id == task.id);
            *task = edited.map_or(task.clone(), |edited| with_selection_of(edited, task));
        }
        return Ok(shorter);
    }
    let is_new = |column: &&Column| !columns(plan).any(|known| known == *column);
    let news = Vec::from_iter(columns(&changed).filter(is_new));
    if news.is_empty() {
        return Ok(changed);
    }
    let words = String::from_iter(news.iter().map(|it| format!(" {} {}", it.name, it.description)));
    let asks_for_no_more = wish.is_subset(&telling_stems(&format!("{ADDING}{words}")));
    // Having added a column, it makes up a condition on it for each query.
    for task in &mut changed.tasks {
        let known = plan.tasks.iter().find(|known| known.id == task.id && known.call.is_some());
        let Some(kept) = known.map(|known| with_selection_of(task, known)) else { continue };
        if kept.call != task.call && !asks_for_no_more {
            return Err(Error::invalid(format!(
                "this would change both a table and the task `{}`, which a small model gets wrong. \
                 Ask for one change at a time",
                task.id
            )));
        }
        *task = kept;
    }
    Ok(changed)
}

fn columns(plan: &Plan) -> impl Iterator<Item = &Column> {
    plan.tasks.iter().flat_map(|task| &task.table).flat_map(|table| &table.columns)
}

/// `plan` without some columns, if that is all of the `wish`. The planner would keep those and drop others.
fn without_columns(plan: &Plan, wish: &HashSet<String>) -> Option<Plan> {
    let names = wish - &telling_stems(DROPPING);
    let is_named = |column: &Column| {
        let name = telling_stems(&column.name);
        !name.is_empty() && name.is_subset(&names)
    };
    let dropped =
        Vec::from_iter(columns(plan).filter(|it| is_named(it)).map(|it| telling_stems(&it.name)));
    let words = Vec::from_iter(dropped.into_iter().flatten());
    // With a word twice, as in "date" and "end date", it is not plain which is meant.
    let is_all = !names.is_empty() && names.len() < wish.len() && words.len() == names.len();
    (is_all && HashSet::from_iter(words) == names).then(|| {
        let mut plan = plan.clone();
        for table in plan.tasks.iter_mut().flat_map(|task| &mut task.table) {
            table.columns.retain(|column| !is_named(column));
        }
        plan
    })
}

/// `task`, whose query passes on the columns that the `edited` one does.
fn with_selection_of(edited: &TaskSpec, task: &TaskSpec) -> TaskSpec {
    let mut task = task.clone();
    let edited = edited.call.as_ref().and_then(|call| call.arguments.get("sql")?.as_str());
    if let Some(selection) = edited.and_then(|sql| SELECTION.find(sql))
        && let Some(Value::String(sql)) =
            task.call.as_mut().and_then(|it| it.arguments.get_mut("sql"))
    {
        *sql = SELECTION.replace(sql, NoExpand(selection.as_str())).into_owned();
    }
    task
}

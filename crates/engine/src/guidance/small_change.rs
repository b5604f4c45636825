//! A small planner's change of a table, held to what the user asked.

use std::{collections::HashSet, sync::LazyLock};

use regex::Regex;
use taskloom_protocol::{Call, Column, Plan};

use crate::{
    Error,
    jobs::{check::numerals::pattern, table::telling_stems},
};

/// Words of a wish that name no column.
const FILLER: &str = "also column each every file field please table too";
const ADDING: &str = "add give include list new";
const DROPPING: &str = "delete drop remove";

/// `changed`, without what the planner did of its own accord.
pub(super) fn correct(wish: &str, plan: &Plan, mut changed: Plan) -> Result<Plan, Error> {
    let wish = &telling_stems(wish) - &telling_stems(FILLER);
    if let Some(shorter) = without_columns(plan, &wish) {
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
        let known = plan.tasks.iter().find(|known| known.id == task.id);
        let Some((known, call)) = known.and_then(|it| Some((it, it.call.as_ref()?))) else {
            continue;
        };
        if task.call.as_ref().is_some_and(|new| but_for_columns(new) == but_for_columns(call)) {
            continue;
        } else if !asks_for_no_more {
            return Err(Error::invalid(format!(
                "this would change both a table and the task `{}`, which a small model gets wrong. \
                 Ask for one change at a time",
                task.id
            )));
        }
        *task = known.clone();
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

/// `call` without the plain list of columns that its query passes on.
fn but_for_columns(call: &Call) -> Call {
    static LIST: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(?i)^\s*select\s+[\w"]+(?:\s*,\s*[\w"]+)*\s+from\b"#));
    let mut call = call.clone();
    if let Some(serde_json::Value::String(sql)) = call.arguments.get_mut("sql") {
        *sql = LIST.replace(sql, "").into_owned();
    }
    call
}

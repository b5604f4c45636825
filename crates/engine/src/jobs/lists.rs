//! Outputs that are lists, as tables. SQL can query one, so no model has to read it all or retype it.

use std::collections::HashMap;

use parking_lot::Mutex;
use serde_json::Value;
use taskloom_agent::Backend;
use taskloom_protocol::{RunState, TaskId, TaskState, TaskStatus, text::estimate_tokens};
use taskloom_tool::{ListTable, item_row};
use taskloom_tools::outline_of_list;

/// A list of more tokens than this, or than a quarter of the window, is long.
const LONG_TOKENS: u64 = 8000;
/// A few long rows are read better than they are queried.
const MOST_ROWS_READ: usize = 20;
/// Texts of more tokens than this are prose, which SQL cannot sum up.
const LONGEST_VALUE: u64 = 50;

/// The rows of a task's output, if that is a list. Those of a fan-out include its failed items.
pub(crate) fn rows_of(state: &RunState, task: &TaskState) -> Option<Vec<Value>> {
    if task.spec.table.is_some() && task.items.is_some() {
        return Some(
            state.table_entries(task, task.table_record()).flat_map(|it| it.rows()).collect(),
        );
    }
    if let Some(inputs) = &task.items {
        let row = |((_, item), input): ((TaskId, &TaskState), &Value)| {
            let output =
                item.data().or(item.output()).filter(|_| item.status == TaskStatus::Completed);
            let error = || item.error().unwrap_or("it has not been done").to_owned();
            let mut row = item_row(input.clone(), output.cloned().ok_or_else(error));
            if let Some(doubt) = item.doubts().first().filter(|_| output.is_some()) {
                row["_error"] = format!("In doubt: {}", doubt.message).into();
            }
            row
        };
        return Some(state.items_of(task).zip(inputs.iter()).map(row).collect());
    }
    let output = task.output().filter(|_| task.status == TaskStatus::Completed)?;
    task.data().into_iter().chain([output]).find_map(list_in)
}

/// The list that `value` is, also as JSON text or as the only field of an object.
fn list_in(value: &Value) -> Option<Vec<Value>> {
    match value {
        Value::Array(entries) => Some(entries.clone()),
        Value::Object(fields) if fields.len() == 1 => fields.values().next()?.as_array().cloned(),
        Value::String(text) => list_in(&taskloom_plan::json_in(text).filter(|it| !it.is_string())?),
        _ => None,
    }
}

/// A run's tables, each made once.
#[derive(Default)]
pub(crate) struct Lists {
    tables: Mutex<HashMap<(TaskId, u32), Option<ListTable>>>,
    outlines: Mutex<HashMap<(TaskId, u32), Option<String>>>,
}

impl Lists {
    /// The task's output as a table, if it is a list.
    pub(crate) fn table(&self, state: &RunState, task: &TaskState) -> Option<ListTable> {
        let make = || {
            let rows = rows_of(state, task)?;
            let schema = task.spec.output_schema.as_ref();
            let fields = schema.and_then(|schema| schema["properties"].as_object());
            Some(match task.items {
                Some(_) => {
                    let columns =
                        task.spec.table.iter().flat_map(|it| &it.columns).map(|it| &it.name);
                    let fields = fields.into_iter().flatten().map(|(name, _)| name);
                    ListTable::of_items(rows, fields.chain(columns).cloned())
                }
                None => ListTable::new(rows),
            })
        };
        self.tables.lock().entry(key_of(state, task)?).or_insert_with(make).clone()
    }

    /// What `reader` is shown in place of the task's output, if that is a table too long to read.
    pub(crate) fn outline(
        &self,
        state: &RunState,
        task: &TaskState,
        reader: &Backend,
    ) -> Option<String> {
        let make = || {
            let long = LONG_TOKENS.min(reader.profile().context_window / 4);
            let id = task.spec.id.name();
            let table = is_long_table(task, long).then(|| self.table(state, task))??;
            let outline = outline_of_list(&table, id);
            Some(format!(
                "{outline}\nThat is not all. Use query_table on \"{id}\" to count or see the rest."
            ))
        };
        self.outlines.lock().entry(key_of(state, task)?).or_insert_with(make).clone()
    }
}

/// None while the task may still change.
fn key_of(state: &RunState, task: &TaskState) -> Option<(TaskId, u32)> {
    let id = &task.spec.id;
    (task.status == TaskStatus::Completed).then(|| (id.clone(), state.revision(id.as_str())))
}

fn is_long_table(task: &TaskState, long: u64) -> bool {
    let Some(value) = task.data().or(task.output()) else { return false };
    let parsed = if value.is_array() { None } else { list_in(value) };
    let entries = value.as_array().or(parsed.as_ref()).map_or(&[][..], Vec::as_slice);
    let is_prose =
        |entry: &Value| entry.as_str().is_some_and(|it| estimate_tokens(it) > LONGEST_VALUE);
    let mut totals = entries.iter().scan(0, |total, entry| {
        *total += estimate_tokens(&entry.to_string());
        Some(*total)
    });
    entries.len() > MOST_ROWS_READ
        && !entries.iter().any(is_prose)
        && totals.any(|total| total > long)
}

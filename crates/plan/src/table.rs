//! What can be wrong with a table task.

use std::collections::HashSet;

use taskloom_protocol::{Column, Table, TaskSpec};

use crate::{PlanError, error::quoted, validate::ensure};

const MAX_COLUMNS: usize = 200;
const FORMATS: [&str; 4] = [".xlsx", ".csv", ".jsonl", "}"];

pub(crate) fn check(task: &TaskSpec, table: &Table) -> Result<(), PlanError> {
    let other_keys = [
        ("call", task.call.is_some()),
        ("for_each", task.for_each.is_some()),
        ("attach", !task.attach.is_empty()),
        ("subplan", task.subplan),
        ("tools", !task.tools.is_empty()),
        ("output_schema", task.output_schema.is_some()),
        ("check", task.check.is_some()),
        ("require_tool", task.require_tool),
    ];
    for (key, is_set) in other_keys {
        ensure(!is_set, &format!("a `table` reads its `files` by itself, and takes no `{key}`"))?;
    }
    let Table { save, row, columns, .. } = table;
    let is_blank = |text: &String| text.trim().is_empty();
    ensure(!table.file_entries().iter().any(is_blank), "its `files` is empty")?;
    ensure(!row.as_ref().is_some_and(is_blank), "its `row` is empty")?;
    // A reference may give the ending.
    let has_format = |path: &String| FORMATS.iter().any(|it| path.to_lowercase().ends_with(it));
    ensure(save.as_ref().is_none_or(has_format), "`save` must end in .xlsx, .csv or .jsonl")?;
    ensure(!columns.is_empty(), "its `table` needs `columns`")?;
    ensure(columns.len() <= MAX_COLUMNS, &format!("a table has {MAX_COLUMNS} columns at most"))?;
    let mut names = HashSet::new();
    columns.iter().try_for_each(|column| {
        ensure(names.insert(column.name.to_lowercase()), "two columns have this name")
            .and_then(|()| check_column(column))
            .map_err(|error| error.at(format!("column {}", quoted(&column.name))))
    })
}

fn check_column(column: &Column) -> Result<(), PlanError> {
    let is_text = column.kind.is_words();
    ensure(column.name.contains(char::is_alphanumeric), "a name needs a letter or a digit")?;
    ensure(!column.name.starts_with('_'), "a name cannot start with `_`")?;
    ensure(is_text || column.options.is_empty(), "`options` are for a column of text")?;
    ensure(is_text || !column.merge, "`merge` is for a column of text")
}

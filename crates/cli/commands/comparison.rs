//! What differs between two runs, as lines to read.

use serde_json::Value;
use taskloom_protocol::{Comparison, Difference, TaskDifference};

use crate::output::indent;

pub fn lines_of(comparison: &Comparison) -> Vec<String> {
    let answer = comparison.answer.iter().map(|it| ("The answer".to_owned(), it));
    let tasks =
        comparison.tasks.iter().map(|TaskDifference { task, item, difference, .. }| match item {
            Some(item) => (format!("Task {task}, item {}", text_of(item)), difference),
            None => (format!("Task {task}"), difference),
        });
    let show = |(heading, it)| format!("{heading}:\n{}", indent(&changed_lines(it)));
    answer.chain(tasks).map(show).collect()
}

fn changed_lines(difference: &Difference) -> String {
    let [before, after] = [&difference.before, &difference.after].map(|value| match value {
        Value::Null => String::new(),
        Value::Object(fields) => fields.iter().map(|(key, it)| format!("{key}: {it}\n")).collect(),
        Value::Array(items) => items.iter().map(|item| format!("{item}\n")).collect(),
        other => text_of(other) + "\n",
    });
    let diff = similar::TextDiff::from_lines(&before, &after);
    let changed = diff.iter_all_changes().filter(|line| line.tag() != similar::ChangeTag::Equal);
    let lines: String = changed.map(|line| format!("{} {line}", line.tag())).collect();
    lines.trim_end().to_owned()
}

fn text_of(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

//! A small planner's table task. It has no id and no references to write, and says in one word what is
//! to come of the rows.

use std::collections::HashSet;

use serde::Deserialize;
use serde_json::{Value, json};
use taskloom_protocol::{Column, ColumnType, Files, Table, TaskSpec};

use crate::{
    Error,
    jobs::table::{object, telling_stems},
};

const ID: &str = "facts";
const ANSWER: &str = "The table facts has a row for each file. Query it with SQL, and answer the \
                      goal from the result.";

#[derive(Deserialize)]
struct Reply {
    files: String,
    columns: Vec<Fact>,
    /// `list`, `answer`, or a file's name.
    result: Option<String>,
}

#[derive(Deserialize)]
struct Fact {
    name: String,
    #[serde(default)]
    description: String,
    #[serde(default, rename = "type")]
    kind: String,
    /// How a file would state it. Asked for search words, the model only repeats the column's name.
    #[serde(default)]
    sentence: String,
}

/// Its schema, with every list and string bounded.
pub(super) fn schema(can_save: bool) -> Value {
    let text = |longest: u32| json!({"type": "string", "minLength": 1, "maxLength": longest});
    let kind = json!({"enum": ["text", "name", "number", "date", "names", "list"]});
    let column = object([
        ("name", text(40)),
        ("description", text(100)),
        ("sentence", text(120)),
        ("type", kind),
    ]);
    let columns = json!({"type": "array", "items": column, "minItems": 1, "maxItems": 12});
    let mut result = json!({"enum": ["list", "answer"]});
    if can_save {
        let path = json!({"type": "string", "pattern": "^[a-z0-9_-]{1,30}\\.(xlsx|csv)$"});
        result = json!({"anyOf": [result, path]});
    }
    object([("files", text(40)), ("columns", columns), ("result", result)])
}

pub(super) fn plan(reply: Value) -> Result<Vec<TaskSpec>, Error> {
    let Reply { files, columns, result } =
        Reply::deserialize(reply).map_err(|error| Error::invalid(format!("`table`: {error}")))?;
    let mut table = Table::new(columns.into_iter().map(Fact::into_column).collect());
    // Every row has its file's name already, which a model would only mistype.
    table.columns.retain(|column| !matches!(&*column.name, "file" | "filename" | "file_name"));
    // Told that it has repeated one, it would only number them.
    let mut names = HashSet::new();
    table.columns.retain(|column| names.insert(column.name.clone()));
    table.files = Some(Files::One(files));
    table.save = result.clone().filter(|result| result.contains('.'));
    let mut answer = TaskSpec::new("answer", ANSWER);
    answer.depends_on = vec![ID.into()];
    answer.tools = vec!["data".into()];
    let answer = (result.as_deref() == Some("answer")).then_some(answer);
    Ok([TaskSpec::table(ID, table)].into_iter().chain(answer).collect())
}

/// A small planner adds columns of its own, each of which may need the whole of every document. They go
/// if the goal lists what it wants, and each thing on that list has its column.
pub(super) fn drop_unasked_columns(tasks: &mut [TaskSpec], goal: &str) {
    let [TaskSpec { table: Some(table), .. }] = tasks else { return };
    let is_named_in = |column: &Column, words: &str| {
        let name = telling_stems(&column.name);
        !name.is_empty() && name.is_subset(&telling_stems(words))
    };
    let mut things = Vec::from_iter(goal.split([',', ';']).flat_map(|it| it.split(" and ")));
    things.retain(|it| !it.trim().is_empty() && !it.starts_with(" as "));
    let has_column = |thing: &&str| table.columns.iter().any(|it| is_named_in(it, thing));
    if things.len() > 1 && things.iter().all(has_column) {
        table.columns.retain(|column| is_named_in(column, goal));
    }
}

impl Fact {
    fn into_column(self) -> Column {
        let name = self.name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "_");
        let mut column = Column::new(name.trim_matches('_'));
        column.list = matches!(&*self.kind, "list" | "names");
        let kind = json!(self.kind.trim_end_matches('s'));
        column.kind = ColumnType::deserialize(kind).unwrap_or_default();
        column.description = self.description;
        // Names stand together, but a list's values may stand anywhere.
        column.look_for = if self.kind == "list" { String::new() } else { self.sentence };
        column
    }
}

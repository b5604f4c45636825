//! A small planner's table task. It has no id and no references to write, and says in one word what is
//! to come of the rows.

use std::{collections::HashSet, sync::LazyLock};

use regex::Regex;
use serde::Deserialize;
use serde_json::{Value, json};
use taskloom_protocol::{Column, ColumnType, Files, Table, TaskSpec};

use crate::{
    Error,
    jobs::{
        check::numerals::pattern,
        table::{object, telling_stems},
    },
};

const ID: &str = "facts";
const ANSWER: &str = "The table facts has a row for each file. Query it with SQL, and answer the \
                      goal from the result.";
/// Who is named at a document's start or end.
const HEADING_NAMES: &str = "author party signatory";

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
    let mut meanings = HashSet::new();
    table.columns.retain(|it| meanings.insert((it.name.clone(), it.description.clone())));
    table.files = Some(Files::One(files));
    table.save = result.clone().filter(|result| result.contains('.'));
    let mut answer = TaskSpec::new("answer", ANSWER);
    answer.depends_on = vec![ID.into()];
    answer.tools = vec!["data".into()];
    let answer = (result.as_deref() == Some("answer")).then_some(answer);
    Ok([TaskSpec::table(ID, table)].into_iter().chain(answer).collect())
}

/// A small planner adds columns of its own, each of which may need the whole of every document. They go
/// if the goal is nothing but a list of the others' names.
pub(super) fn drop_unasked_columns(tasks: &mut [TaskSpec], goal: &str) {
    static COMMA: LazyLock<Regex> = LazyLock::new(|| pattern(",? and |, "));
    static DESTINATION: LazyLock<Regex> =
        LazyLock::new(|| pattern(r",? as (?:an? \w+(?: (?:named|called) \S+)?|\S+\.\w+)\.?$"));
    let [TaskSpec { table: Some(table), .. }] = tasks else { return };
    let list = DESTINATION.replace(goal.trim(), "");
    let things = Vec::from_iter(COMMA.split(&list).map(telling_stems));
    let [first, others @ ..] = &things[..] else { return };
    let last_of_first = COMMA.split(&list).next().and_then(|it| it.split(' ').next_back());
    let end_of_first = telling_stems(last_of_first.unwrap_or_default());
    let name_of = |column: &Column| telling_stems(&column.name);
    let is_first = |name: &HashSet<_>| name.is_subset(first) && !name.is_disjoint(&end_of_first);
    let names = Vec::from_iter(table.columns.iter().map(name_of));
    if !others.is_empty()
        && names.iter().any(is_first)
        && others.iter().all(|it| names.contains(it))
    {
        table.columns.retain(|it| name_of(it).is_subset(first) || others.contains(&name_of(it)));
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
        let stand_together =
            !telling_stems(&column.name).is_disjoint(&telling_stems(HEADING_NAMES));
        // Any other list's values may stand anywhere.
        if !column.list || self.kind == "names" && stand_together {
            column.look_for = self.sentence;
        }
        column
    }
}

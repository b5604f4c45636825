//! A small planner's table task. It has no id and no references to write, and says in one word what is
//! to come of the rows.

use serde::Deserialize;
use serde_json::{Value, json};
use taskloom_protocol::{Column, ColumnType, Files, Table, TaskSpec};

use crate::{Error, jobs::table::object};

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
    #[serde(default)]
    look_for: String,
}

/// Its schema, with every list and string bounded.
pub(super) fn schema(can_save: bool) -> Value {
    let text = |longest: u32| json!({"type": "string", "minLength": 1, "maxLength": longest});
    let kind = json!({"enum": ["text", "number", "date", "list"]});
    let column = object([
        ("name", text(40)),
        ("description", text(100)),
        ("type", kind),
        ("look_for", text(60)),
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
    table.files = Some(Files::One(files));
    table.save = result.clone().filter(|result| result.contains('.'));
    let mut answer = TaskSpec::new("answer", ANSWER);
    answer.depends_on = vec![ID.into()];
    answer.tools = vec!["data".into()];
    let answer = (result.as_deref() == Some("answer")).then_some(answer);
    Ok([TaskSpec::table(ID, table)].into_iter().chain(answer).collect())
}

impl Fact {
    fn into_column(self) -> Column {
        let name = self.name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "_");
        let mut column = Column::new(name.trim_matches('_'));
        column.kind = ColumnType::deserialize(json!(self.kind)).unwrap_or_default();
        column.list = self.kind == "list";
        (column.description, column.look_for) = (self.description, self.look_for);
        column
    }
}

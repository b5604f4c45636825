//! A short form of the commonest large plan: a row of facts from each file, as a table that is shown,
//! saved or asked a question. A small model can fill it in, where it could not write the references,
//! the schema and the SQL.

use serde::Deserialize;
use serde_json::{Map, Value, json};
use taskloom_protocol::{Call, TaskSpec};

use crate::Error;

const INSTRUCTION: &str = "Give these facts from the attached file alone. Each quote is the few \
                           words of the file that state the fact. Write each name in full, as the \
                           file first gives it. Use null for a fact that the file does not state.";
const ANSWER: &str = "The table facts has a row for each file. Query it with SQL, and answer the \
                      goal from the result.";

#[derive(Deserialize)]
struct Table {
    /// A glob.
    files: String,
    columns: Vec<Column>,
    #[serde(default)]
    result: Wanted,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Wanted {
    /// Something that is worked out from the rows.
    Answer,
    #[default]
    List,
    #[serde(untagged)]
    File(String),
}

#[derive(Deserialize)]
struct Column {
    name: String,
    #[serde(default, rename = "type")]
    kind: Kind,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Number,
    Date,
    List,
    #[default]
    #[serde(other)]
    Text,
}

/// The schema of the short form, with every list and string bounded.
pub(super) fn schema(can_save: bool) -> Value {
    let text = json!({"type": "string", "minLength": 1, "maxLength": 40});
    let kind = json!({"enum": ["text", "number", "date", "list"]});
    let column = object([("name", text.clone()), ("type", kind)]);
    let columns = json!({"type": "array", "items": column, "minItems": 1, "maxItems": 12});
    let mut result = json!({"enum": ["list", "answer"]});
    if can_save {
        let path = json!({"type": "string", "pattern": "^[a-z0-9_-]{1,30}\\.(xlsx|csv)$"});
        result = json!({"anyOf": [result, path]});
    }
    object([("files", text), ("columns", columns), ("result", result)])
}

pub(super) fn plan(short_form: Value) -> Result<Vec<TaskSpec>, Error> {
    let table = Table::deserialize(short_form);
    let table = table.map_err(|error| Error::invalid(format!("`table`: {error}")))?;
    let mut columns = Vec::from_iter(table.columns.into_iter().map(Column::tidied));
    // Every row has its file's name already, which a model would only mistype.
    columns.retain(|column| !matches!(&*column.name, "file" | "filename" | "file_name"));

    let mut rows = TaskSpec::new("rows", INSTRUCTION);
    rows.depends_on = vec!["files".into()];
    rows.for_each = Some("${files}".into());
    rows.attach = vec!["${item}".into()];
    rows.output_schema = Some(object(columns.iter().flat_map(Column::fields)));
    let mut tasks = vec![call("files", "list_files", json!({"glob": table.files})), rows];

    let with_quotes = columns.iter().flat_map(|it| it.quote_sql().into_iter().chain([it.sql()]));
    let sql = select(with_quotes.chain(["_error".to_owned()]));
    match table.result {
        Wanted::File(path) => {
            tasks.push(on_rows("save", "write_table", json!({"path": path, "sql": sql})));
        }
        Wanted::List => tasks.push(on_rows("table", "query_table", json!({"sql": sql}))),
        Wanted::Answer => {
            let sql = select(columns.iter().map(Column::sql));
            let mut answer = TaskSpec::new("answer", ANSWER);
            answer.depends_on = vec!["facts".into()];
            answer.tools = vec!["data".into()];
            tasks.extend([on_rows("facts", "query_table", json!({"sql": sql})), answer]);
        }
    }
    Ok(tasks)
}

impl Column {
    fn tidied(self) -> Self {
        let name = self.name.trim().to_lowercase().replace(|c: char| !c.is_alphanumeric(), "_");
        Self { name, ..self }
    }

    /// The field that holds its quote. A list has no one passage.
    fn quote(&self) -> Option<String> {
        (self.kind != Kind::List).then(|| format!("{}_quote", self.name))
    }

    /// What the model gives for it. The quote comes first, so that the value is read off it.
    fn fields(&self) -> impl Iterator<Item = (String, Value)> {
        let schema = json!({"type": "string", "format": "quote", "maxLength": 200});
        let quote = self.quote().map(|name| (name, schema));
        quote.into_iter().chain(self.kind.schema().map(|schema| (self.name.clone(), schema)))
    }

    fn quote_sql(&self) -> Option<String> {
        self.quote().map(|quote| format!("\"{quote}\""))
    }

    fn sql(&self) -> String {
        let name = &self.name;
        match self.quote_sql() {
            None => format!("\"{name}\""),
            Some(quote) if self.kind == Kind::Date => format!("find_date({quote}) AS \"{name}\""),
            // A value without a quote is a guess.
            Some(quote) => format!("iif({quote} IS NULL, NULL, \"{name}\") AS \"{name}\""),
        }
    }
}

impl Kind {
    /// None for a date, which SQL reads off its quote. Held to the ISO form, a small model turns
    /// "14th May" into the year 1405.
    fn schema(self) -> Option<Value> {
        let text = |kind: Value| json!({"type": kind, "maxLength": 200});
        match self {
            Self::Text => Some(text(json!(["string", "null"]))),
            Self::Number => Some(json!({"type": ["number", "null"]})),
            Self::Date => None,
            Self::List => {
                Some(json!({"type": "array", "items": text(json!("string")), "maxItems": 20}))
            }
        }
    }
}

/// The schema of an object that has all of these fields, and no other.
pub(super) fn object(fields: impl IntoIterator<Item = (impl Into<String>, Value)>) -> Value {
    let properties = Map::from_iter(fields.into_iter().map(|(name, it)| (name.into(), it)));
    let required = Vec::from_iter(properties.keys().cloned());
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

fn call(id: &str, tool: &str, arguments: Value) -> TaskSpec {
    let mut task = TaskSpec::new(id, "");
    task.call = Some(Call::new(tool, arguments.as_object().cloned().unwrap_or_default()));
    task
}

fn on_rows(id: &str, tool: &str, arguments: Value) -> TaskSpec {
    let mut task = call(id, tool, arguments);
    task.depends_on = vec!["rows".into()];
    task
}

fn select(columns: impl Iterator<Item = String>) -> String {
    let columns = Vec::from_iter(["_item AS _file".to_owned()].into_iter().chain(columns));
    format!("SELECT {} FROM \"rows\"", columns.join(", "))
}

//! A short form of the commonest large plan: a row of facts from each file, saved as a table. A small
//! model can fill it in, where it could not write the references, the schema and the SQL.

use serde::Deserialize;
use serde_json::{Map, Value, json};
use taskloom_protocol::{Call, TaskSpec};

use crate::PlanError;

const INSTRUCTION: &str = "Give these facts from the attached file alone. Each quote is the few \
                           words of the file that state the fact. Write each name in full, as the \
                           file first gives it. Use null for a fact that the file does not state.";

#[derive(Deserialize)]
struct Table {
    /// A glob.
    files: String,
    columns: Vec<Column>,
    #[serde(default)]
    save_as: Option<String>,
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
pub(crate) fn schema(can_save: bool) -> Value {
    let text = json!({"type": "string", "minLength": 1, "maxLength": 40});
    let kind = json!({"enum": ["text", "number", "date", "list"]});
    let column = object(Map::from_iter([("name".into(), text.clone()), ("type".into(), kind)]));
    let columns = json!({"type": "array", "items": column, "minItems": 1, "maxItems": 12});
    let mut fields = Map::from_iter([("files".into(), text), ("columns".into(), columns)]);
    if can_save {
        let path = json!({"type": "string", "pattern": "^[a-z0-9_-]{1,30}\\.(xlsx|csv)$"});
        fields.insert("save_as".into(), json!({"anyOf": [path, {"type": "null"}]}));
    }
    object(fields)
}

pub(super) fn plan(short_form: Value) -> Result<Vec<TaskSpec>, PlanError> {
    let table = Table::deserialize(short_form);
    let table = table.map_err(|error| PlanError::from_serde(&error.to_string()).at("`table`"))?;
    let mut fields = Map::new();
    let mut selected = vec!["_item AS _file".to_owned()];
    for Column { name, kind } in &table.columns {
        let name = name.trim().to_lowercase().replace(|c: char| !c.is_alphanumeric(), "_");
        let quote = format!("{name}_quote");
        // A small model calls a singular a list too, which would cost the column its quote.
        let kind = if *kind == Kind::List && !may_be_plural(&name) { Kind::Text } else { *kind };
        // The quote comes first, so that the value is read off it. A list has no one passage.
        if kind != Kind::List {
            let schema = json!({"type": "string", "format": "quote", "maxLength": 200});
            fields.insert(quote.clone(), schema);
            selected.push(format!("\"{quote}\""));
        }
        match kind.schema() {
            Some(schema) => {
                selected.push(match kind {
                    Kind::List => format!("\"{name}\""),
                    // A value without a quote is a guess.
                    _ => format!("iif(\"{quote}\" IS NULL, NULL, \"{name}\") AS \"{name}\""),
                });
                fields.insert(name, schema);
            }
            None => selected.push(format!("find_date(\"{quote}\") AS \"{name}\"")),
        }
    }

    let mut rows = TaskSpec::new("rows", INSTRUCTION);
    rows.depends_on = vec!["files".into()];
    rows.for_each = Some("${files}".into());
    rows.attach = vec!["${item}".into()];
    rows.output_schema = Some(object(fields));
    let mut tasks = vec![call("files", "list_files", json!({"glob": table.files})), rows];
    if let Some(path) = table.save_as.filter(|path| !path.is_empty()) {
        let sql = format!("SELECT {}, _error FROM \"rows\"", selected.join(", "));
        let mut save = call("save", "write_table", json!({"path": path, "sql": sql}));
        save.depends_on = vec!["rows".into()];
        tasks.push(save);
    }
    Ok(tasks)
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

/// Only English names are judged. A plural that is missed becomes text, which can hold several.
fn may_be_plural(name: &str) -> bool {
    !name.is_ascii() || name.split('_').any(|word| word.ends_with('s') || word == "list")
}

fn object(properties: Map<String, Value>) -> Value {
    let required = Vec::from_iter(properties.keys().cloned());
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

fn call(id: &str, tool: &str, arguments: Value) -> TaskSpec {
    let mut task = TaskSpec::new(id, "");
    task.call = Some(Call::new(tool, arguments.as_object().cloned().unwrap_or_default()));
    task
}

//! A table's columns from the JSON Schema of one row, as schemars and Pydantic write it.

use serde_json::Value;

use crate::{Column, ColumnType};

/// Far more than the wrappers of any column's type. It ends a type that refers to itself.
const MAX_STEPS: usize = 1000;

impl Column {
    /// A column for each property of `row`, but for those that begin with `_`, such as `_item`.
    #[doc(hidden)]
    pub fn all_of(row: &Value) -> Result<Vec<Self>, String> {
        let properties =
            row["properties"].as_object().ok_or("a row's type must have named fields")?;
        let wanted = properties.iter().filter(|(name, _)| !name.starts_with('_'));
        let column = |(name, property): (&String, &Value)| {
            column_of(name, property, row).ok_or_else(|| {
                format!(
                    "the field `{name}` cannot be a column: it must be text, a number, a date, a \
                     boolean, a choice of texts, or a list of one of those"
                )
            })
        };
        wanted.map(column).collect()
    }
}

fn column_of(name: &str, property: &Value, root: &Value) -> Option<Column> {
    let (list, forms) = match &forms_of(property, root)?[..] {
        [list] if has_type(list, "array") => (true, forms_of(&list["items"], root)?),
        forms => (false, forms.to_vec()),
    };
    let kinds = forms.iter().map(|form| kind_of(form)).collect::<Option<Vec<_>>>()?;
    let kind = match kinds[..] {
        // As Pydantic describes a decimal.
        [ColumnType::Number, ColumnType::Text] => ColumnType::Number,
        _ => *kinds.first().filter(|first| kinds.iter().all(|kind| kind == *first))?,
    };
    let options = forms.iter().map(|form| choices_in(form)).collect::<Option<Vec<_>>>();
    let text = |key: &str| property[key].as_str().unwrap_or_default().to_owned();
    Some(Column {
        name: name.to_owned(),
        description: text("description"),
        kind,
        list,
        options: options.unwrap_or_default().concat(),
        look_for: text("look_for"),
        whole: property["whole"] == true,
        merge: property["merge"] == true,
    })
}

/// The alternatives that `schema` allows besides null, without references.
fn forms_of<'a>(schema: &'a Value, root: &'a Value) -> Option<Vec<&'a Value>> {
    let (mut open, mut forms) = (vec![schema], Vec::new());
    for _ in 0..MAX_STEPS {
        let Some(schema) = open.pop() else { return Some(forms) };
        let parts = ["anyOf", "oneOf", "allOf"].iter().find_map(|key| schema[key].as_array());
        match (schema["$ref"].as_str(), parts) {
            (Some(reference), _) => open.push(root.pointer(reference.strip_prefix('#')?)?),
            (None, Some(parts)) => open.extend(parts.iter().rev()),
            (None, None) if schema["type"] == "null" => {}
            (None, None) => forms.push(schema),
        }
    }
    None
}

fn has_type(form: &Value, name: &str) -> bool {
    form["type"] == name || form["type"].as_array().is_some_and(|all| all.contains(&name.into()))
}

fn kind_of(form: &Value) -> Option<ColumnType> {
    if has_type(form, "number") || has_type(form, "integer") {
        Some(ColumnType::Number)
    } else if has_type(form, "boolean") {
        Some(ColumnType::Boolean)
    } else if form["format"] == "date" {
        Some(ColumnType::Date)
    } else {
        (has_type(form, "string") || choices_in(form).is_some()).then_some(ColumnType::Text)
    }
}

fn choices_in(form: &Value) -> Option<Vec<String>> {
    let listed = form["enum"].as_array().map(Vec::as_slice);
    let choices = listed.or(form.get("const").map(std::slice::from_ref))?;
    choices.iter().filter(|it| !it.is_null()).map(|it| it.as_str().map(str::to_owned)).collect()
}

//! Quotes. A string whose schema has `format: "quote"` must occur in what the task was shown.

use serde_json::{Value, json};
use taskloom_formats::QuoteIndex;
use taskloom_protocol::{Evidence, text::excerpt};

pub(crate) const RULE: &str = "A string with the format \"quote\" is copied word for word from the \
                               material, or is null if the material has no such words.";
/// How many invented quotes one message names.
const NAMED: usize = 5;
/// A schema may refer to itself without going deeper into the value.
const MAX_REFERENCES: usize = 16;

fn is_quote(schema: &Value) -> bool {
    schema["format"] == "quote"
}

fn each_quote(schema: &mut Value, change: &mut impl FnMut(&mut Value)) {
    if is_quote(schema) {
        change(schema);
    }
    match schema {
        Value::Object(fields) => fields.values_mut().for_each(|inner| each_quote(inner, change)),
        Value::Array(items) => items.iter_mut().for_each(|inner| each_quote(inner, change)),
        _ => {}
    }
}

pub(crate) fn asks_for_quotes(schema: &Value) -> bool {
    let mut found = false;
    each_quote(&mut schema.clone(), &mut |_| found = true);
    found
}

/// `schema`, with null allowed for each quote. A model that may not say "not found" invents.
pub(crate) fn allowing_null(mut schema: Value) -> Value {
    each_quote(&mut schema, &mut |quote| {
        if quote["type"] == "string" {
            quote["type"] = json!(["string", "null"]);
        }
    });
    schema
}

/// `schema` without our own format, which a server may refuse.
pub(crate) fn for_servers(mut schema: Value) -> Value {
    each_quote(&mut schema, &mut |quote| drop(quote.as_object_mut().map(|it| it.remove("format"))));
    schema
}

/// An output's quotes, sorted into the true and the invented.
#[derive(Default)]
pub(crate) struct Quotes {
    pub found: Vec<Evidence>,
    /// Each with its field.
    invented: Vec<(String, String)>,
}

impl Quotes {
    pub(crate) fn check(schema: &Value, output: &Value, shown: &QuoteIndex) -> Self {
        let mut quotes = Self::default();
        let mut unvisited = vec![(String::new(), vec![schema], output)];
        while let Some((field, schemas, value)) = unvisited.pop() {
            let schemas = with_alternatives(schemas, schema);
            let inner = |step: &str| {
                if field.is_empty() { step.to_owned() } else { format!("{field}.{step}") }
            };
            match value {
                Value::String(quote) if schemas.iter().any(|it| is_quote(it)) => {
                    match shown.find(quote) {
                        Some(source) => quotes.found.push(Evidence::new(
                            field,
                            quote.clone(),
                            source.file.clone(),
                            source.page,
                        )),
                        None => quotes.invented.push((field, quote.clone())),
                    }
                }
                Value::Object(fields) => {
                    unvisited.extend(fields.iter().rev().map(|(name, value)| {
                        let of_field = schemas.iter().filter_map(|it| {
                            it["properties"].get(name).or(it.get("additionalProperties"))
                        });
                        (inner(name), of_field.collect(), value)
                    }))
                }
                Value::Array(items) => {
                    unvisited.extend(items.iter().enumerate().rev().map(|(index, value)| {
                        let of_item = schemas
                            .iter()
                            .filter_map(|it| it["prefixItems"].get(index).or(it.get("items")));
                        (inner(&index.to_string()), of_item.collect(), value)
                    }))
                }
                _ => {}
            }
        }
        quotes
    }

    /// `output` with null for each invented quote, and the quotes' names.
    /// None if a name has a character that keeps it from being found.
    pub(crate) fn struck_from(&self, output: &Value) -> Option<(Value, String)> {
        let mut output = output.clone();
        let fields = Vec::from_iter(self.invented.iter().map(|(field, _)| field.as_str()));
        for field in &fields {
            let pointer = format!("/{}", field.replace('.', "/"));
            *output.pointer_mut(&pointer)? = Value::Null;
        }
        Some((output, fields.join(", ")))
    }

    /// A line for each of the first few that are invented.
    pub(crate) fn listed(&self) -> String {
        let line =
            |(field, quote): &(String, String)| format!("\n- {field}: \"{}\"", excerpt(quote, 200));
        self.invented.iter().take(NAMED).map(line).collect()
    }

    /// What to tell the model, if it invented any.
    pub(crate) fn defect(&self) -> Option<String> {
        let lines = self.listed();
        (!lines.is_empty()).then(|| {
            format!(
                "These quotes do not occur in what you were shown:{lines}\nCopy one short passage \
                 word for word, with nothing left out of it, or give null if there is none."
            )
        })
    }
}

/// `schemas`, and all that they refer to or combine.
fn with_alternatives<'s>(mut schemas: Vec<&'s Value>, root: &'s Value) -> Vec<&'s Value> {
    let mut references = 0;
    let mut next = 0;
    while let Some(&schema) = schemas.get(next) {
        next += 1;
        schemas.extend(
            ["allOf", "anyOf", "oneOf"].iter().filter_map(|key| schema[key].as_array()).flatten(),
        );
        let target = schema["$ref"].as_str().and_then(|path| root.pointer(path.strip_prefix('#')?));
        references += usize::from(target.is_some());
        schemas.extend(target.filter(|_| references <= MAX_REFERENCES));
    }
    schemas
}

//! A table task's replies, from the values alone.

use serde_json::{Map, Value, json};

use crate::{Reply, Request, Script, when};

impl Script {
    /// Answers a table's requests about each document that holds `words`, for one row a document.
    ///
    /// `cells` has a value or a list for each column, and those that it lacks are not stated. A value
    /// is its own quote, unless it is given as `{"quote", "value"}`.
    ///
    /// ```
    /// use serde_json::json;
    /// use taskloom_testkit::Script;
    ///
    /// let script = Script::new().table("Acme", json!({"law": "Ohio", "parties": ["Acme", "Birch"]}));
    /// ```
    pub fn table(self, words: impl Into<String>, cells: Value) -> Self {
        let asks_for_cells = |request: &Request| {
            let mut columns = columns_in(request).peekable();
            columns.peek().is_some() && columns.all(|(_, it)| it.to_string().contains("\"quote\""))
        };
        self.on_fn(when().prompt(words).that(asks_for_cells), move |request| {
            let cell = |(name, _): (&String, _)| (name.clone(), with_quotes(&cells[name]));
            Reply::json(Map::from_iter(columns_in(request).map(cell)).into())
        })
    }
}

fn columns_in(request: &Request) -> impl Iterator<Item = (&String, &Value)> {
    let schema = &request.json()["response_format"]["json_schema"]["schema"];
    schema["properties"].as_object().into_iter().flatten()
}

fn with_quotes(value: &Value) -> Value {
    match value {
        Value::Null | Value::Object(_) => value.clone(),
        Value::Array(values) => values.iter().map(with_quotes).collect(),
        Value::String(text) => json!({"quote": text, "value": text}),
        other => json!({"quote": other.to_string(), "value": other}),
    }
}

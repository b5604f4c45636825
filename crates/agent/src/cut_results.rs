//! Tool results that were cut from the conversation, and the tool that fetches them again without
//! running anything twice.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use taskloom_protocol::{Effect, ToolSpec, text::prefix_within};

use crate::allowance::Allowance;

pub(crate) const READ_RESULT: &str = "read_result";

/// Results are numbered from 1, in the order of their calls.
#[derive(Default)]
pub(crate) struct CutResults {
    results: BTreeMap<usize, String>,
}

impl CutResults {
    pub(crate) fn spec() -> ToolSpec {
        ToolSpec::new(
            READ_RESULT,
            "Read more of an earlier tool result that was cut. Example: result 1, offset 4000.",
            json!({
                "type": "object",
                "properties": {"result": {"type": "integer"}, "offset": {"type": "integer"}},
                "required": ["result"],
            }),
            Effect::Read,
        )
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.results.is_empty()
    }

    /// Keeps `text`, unless a fuller form of that result is here already.
    pub(crate) fn put(&mut self, number: usize, text: String) {
        self.results.entry(number).or_insert(text);
    }

    /// A result as the model gets it: whole, or its first page and the way to the rest.
    pub(crate) fn show(&mut self, number: usize, text: String, allowance: Allowance) -> String {
        if prefix_within(&text, allowance.whole).len() == text.len() {
            return text;
        }
        let first = page(number, &text, 0, allowance.page);
        self.put(number, text);
        first
    }

    /// Answers a call of [`READ_RESULT`].
    pub(crate) fn read(&self, arguments: &str, tokens: u64) -> String {
        let arguments: Value = serde_json::from_str(arguments).unwrap_or_default();
        let number = |key: &str| match &arguments[key] {
            Value::String(digits) => digits.parse().ok(),
            other => other.as_u64().and_then(|number| usize::try_from(number).ok()),
        };
        match number("result").and_then(|number| self.results.get_key_value(&number)) {
            Some((&result, text)) => page(result, text, number("offset").unwrap_or(0), tokens),
            None => format!("Error: `result` must be one of {:?}.", self.results.keys()),
        }
    }
}

fn page(number: usize, text: &str, offset: usize, tokens: u64) -> String {
    let start = text.floor_char_boundary(offset);
    let shown = prefix_within(&text[start..], tokens);
    let end = start + shown.len();
    let total = text.len();
    if end == total {
        return format!("{shown}\n[End of result {number}.]");
    }
    format!(
        "{shown}\n[Truncated at byte {end} of {total}. For more, call {READ_RESULT} with result \
         {number} and offset {end}.]"
    )
}

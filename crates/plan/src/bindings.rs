//! Replacing references by values. What has been put in is never read for references again.

use std::{borrow::Cow, collections::BTreeMap, ops::Range};

use serde_json::{Map, Value};
use taskloom_protocol::{
    Plan,
    text::{excerpt, plain},
};

use crate::{
    MAX_ITEMS, PlanError,
    error::quoted,
    reference::{INPUTS, Reference, head_of},
    shell::Command,
};

/// The values that one task's references can name. Any other `${...}` is plain text.
#[derive(Clone, Debug, Default)]
pub struct Bindings<'a> {
    values: BTreeMap<&'a str, &'a Value>,
    data: BTreeMap<&'a str, &'a Value>,
}

impl<'a> Bindings<'a> {
    /// Makes `${head}` stand for `value`.
    ///
    /// An empty `inputs` is left out: in a plan that declares none, the word is not special.
    pub fn insert(&mut self, head: &'a str, value: &'a Value) {
        if head != INPUTS || !value.as_object().is_some_and(Map::is_empty) {
            self.values.insert(head, value);
        }
    }

    /// Gives `head` a second form, in which a field or a list is sought if its value has none.
    pub fn insert_data(&mut self, head: &'a str, data: &'a Value) {
        self.data.insert(head, data);
    }

    /// `template` with each reference replaced: a string without quotes, anything else as JSON.
    pub fn text(&self, template: &str) -> Result<String, PlanError> {
        let mut text = String::with_capacity(template.len());
        let mut copied = 0;
        for (place, reference, root) in self.references(template) {
            text.push_str(&template[copied..place.start]);
            text.push_str(&plain(&*self.look_up(root, reference)?));
            copied = place.end;
        }
        Ok(text + &template[copied..])
    }

    /// `template` with the references in its strings replaced. A string that is exactly one
    /// reference becomes that value, whatever its type.
    pub fn value(&self, template: &Value) -> Result<Value, PlanError> {
        match template {
            Value::String(text) => match self.sole_reference(text) {
                Some((reference, root)) => self.look_up(root, reference).map(Cow::into_owned),
                None => self.text(text).map(Value::String),
            },
            Value::Array(items) => items.iter().map(|item| self.value(item)).collect(),
            Value::Object(fields) => {
                fields.iter().map(|(key, field)| Ok((key.clone(), self.value(field)?))).collect()
            }
            scalar => Ok(scalar.clone()),
        }
    }

    /// `template` as a POSIX shell command in which each value is literal text, whether its
    /// reference stood bare or inside quotes.
    pub fn command(&self, template: &str) -> Result<String, PlanError> {
        let mut command = Command::default();
        let mut copied = 0;
        for (place, reference, root) in self.references(template) {
            command.push_code(&template[copied..place.start]);
            command
                .push_literal(&plain(&*self.look_up(root, reference)?))
                .map_err(|error| error.at(quoted(reference.source)))?;
            copied = place.end;
        }
        command.push_code(&template[copied..]);
        Ok(command.into_text())
    }

    /// The list that a `for_each` names, also when it is JSON in a text. At most [`MAX_ITEMS`].
    pub fn items(&self, for_each: &str) -> Result<Vec<Value>, PlanError> {
        let read = |bindings: &Self| {
            let value = bindings.value(&for_each.into())?;
            Ok::<_, PlanError>(value.as_str().and_then(json_in).unwrap_or(value))
        };
        let mut value = read(self)?;
        if !value.is_array() && head_of(for_each).is_some_and(|head| self.data.contains_key(head)) {
            value = read(&Self { values: self.data.clone(), ..Self::default() })?;
        }
        let cause = match value {
            Value::Array(items) if items.len() <= MAX_ITEMS => return Ok(items),
            Value::Array(items) => format!("has {} items; the limit is {MAX_ITEMS}", items.len()),
            other => format!("is not a list: {}", excerpt(&other.to_string(), 200)),
        };
        Err(PlanError::new(format!("`for_each` over {}, which {cause}", quoted(for_each))))
    }

    /// The paths that an entry of `attach` names: one, or all of a list.
    pub fn paths(&self, entry: &str) -> Result<Vec<String>, PlanError> {
        let list = self.sole_reference(entry).and_then(|_| self.items(entry).ok());
        let Some(list) = list else { return Ok(vec![self.text(entry)?]) };
        // A row of a query has the path in `_item`, or in its only column.
        let path_in = |entry: &Value| {
            let only =
                entry.as_object().filter(|row| row.len() == 1).and_then(|it| it.values().next());
            plain(entry.get("_item").or(only).unwrap_or(entry)).into_owned()
        };
        Ok(list.iter().map(path_in).collect())
    }

    fn look_up(&self, root: &'a Value, reference: Reference) -> Result<Cow<'a, Value>, PlanError> {
        look_up(root, reference).or_else(|error| {
            self.data.get(reference.head).map_or(Err(error), |data| look_up(data, reference))
        })
    }

    fn references<'t>(
        &self,
        text: &'t str,
    ) -> impl Iterator<Item = (Range<usize>, Reference<'t>, &'a Value)> {
        Reference::all(text).filter_map(|(place, reference)| {
            Some((place, reference, *self.values.get(reference.head)?))
        })
    }

    fn sole_reference<'t>(&self, text: &'t str) -> Option<(Reference<'t>, &'a Value)> {
        let reference = Reference::exactly(text)?;
        Some((reference, self.values.get(reference.head)?))
    }
}

fn look_up<'v>(root: &'v Value, reference: Reference) -> Result<Cow<'v, Value>, PlanError> {
    let found = reference.steps().try_fold(Cow::Borrowed(root), |value, step| {
        match value.as_str().and_then(json_in).map_or(value, Cow::Owned) {
            Cow::Borrowed(value) => child(value, step).map(Cow::Borrowed),
            Cow::Owned(value) => child(&value, step).cloned().map(Cow::Owned),
        }
    });
    found.map_err(|error| error.at(quoted(reference.source)))
}

fn child<'v>(value: &'v Value, step: &str) -> Result<&'v Value, PlanError> {
    match value {
        Value::Object(fields) => fields
            .get(step)
            .ok_or_else(|| PlanError::unknown("field", step, fields.keys().map(String::as_str))),
        Value::Array(items) => {
            step.parse().ok().and_then(|index: usize| items.get(index)).ok_or_else(|| {
                PlanError::new(format!("no item {} in a list of {}", quoted(step), items.len()))
            })
        }
        other => {
            let shown = other.to_string();
            Err(PlanError::new(format!("no field {} in {}", quoted(step), excerpt(&shown, 200))))
        }
    }
}

/// The JSON that a text consists of, with or without a code fence around it.
pub fn json_in(text: &str) -> Option<Value> {
    let text = text.trim();
    let fenced = text.strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
    let json = fenced.map_or(text, |code| code.trim_start_matches(char::is_alphabetic));
    serde_json::from_str(json).ok()
}

/// Fills the plan's inputs from `values`, each as its input's `default`, and replaces the
/// references to them in the goal. On an error the plan is unchanged.
///
/// Tasks keep their references, to be replaced together with all the others.
pub fn bind(plan: &mut Plan, values: &BTreeMap<String, String>) -> Result<(), PlanError> {
    if let Some(name) = values.keys().find(|name| !plan.inputs.contains_key(*name)) {
        return Err(PlanError::unknown("input", name, plan.inputs.keys().map(String::as_str)));
    }
    let mut inputs = Map::new();
    for (name, input) in &plan.inputs {
        let value = match (values.get(name), &input.default) {
            (Some(text), None | Some(Value::String(_))) => Ok(text.as_str().into()),
            (Some(text), Some(default)) => serde_json::from_str(text)
                .ok()
                .filter(|value: &Value| !value.is_null())
                .ok_or_else(|| format!("expected JSON such as {default}, not {}", quoted(text))),
            (None, Some(default)) => Ok(default.clone()),
            (None, None) if input.description.is_empty() => Err("no value was given".to_owned()),
            (None, None) => Err(format!("no value was given ({})", input.description)),
        };
        let value =
            value.map_err(|cause| PlanError::new(cause).at(format!("input {}", quoted(name))))?;
        inputs.insert(name.clone(), value);
    }

    let inputs = Value::Object(inputs);
    let mut bindings = Bindings::default();
    bindings.insert(INPUTS, &inputs);
    plan.goal = bindings.text(&plan.goal).map_err(|error| error.at("goal"))?;
    for (name, input) in &mut plan.inputs {
        input.default = inputs.get(name).cloned();
    }
    Ok(())
}

//! Plan files, in JSON or TOML. Whatever is read here has passed [`validate`].

use std::{collections::BTreeMap, fs::File, io::Read, path::Path};

use serde::{
    Deserialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::Value;
use taskloom_protocol::{Input, Plan, TaskSpec, saved_text, text::position};

use crate::{
    MAX_BYTES, PlanError,
    validate::{check_goal, check_version, validate},
};

/// A [`Plan`], and the key by which editors find its schema.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a plan: an object with `goal` and `tasks`")]
struct PlanFile {
    version: Option<u32>,
    #[serde(default)]
    goal: String,
    #[serde(default)]
    inputs: BTreeMap<String, Input>,
    #[serde(default)]
    deliverables: Vec<String>,
    tasks: Vec<TaskSpec>,
    #[serde(rename = "$schema")]
    _schema: Option<IgnoredAny>,
}

/// The one key that every version of the format has.
#[derive(Deserialize)]
struct Versioned {
    version: Option<u32>,
}

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Json,
    Toml,
}

/// Reads a plan file and validates it, with no catalog.
///
/// It is JSON if its name ends in `.json` or its text begins with `{`, and otherwise TOML.
pub fn load(path: &Path) -> Result<Plan, PlanError> {
    let plan = read(path).and_then(|text| {
        let json = has_extension(path, "json") || text.trim_start().starts_with('{');
        parse(&text, if json { Format::Json } else { Format::Toml })
    });
    plan.map_err(|error| error.at(path.to_string_lossy()))
}

/// Reads a plan and validates it, with no catalog. It is JSON if it begins with `{`, else TOML.
pub fn from_text(text: &str) -> Result<Plan, PlanError> {
    check_size(text.len())?;
    let text = text.trim_start_matches('\u{feff}');
    parse(text, if text.trim_start().starts_with('{') { Format::Json } else { Format::Toml })
}

/// The text to save at `path`, from which [`load`] gives an equal plan.
///
/// It is TOML for a `.toml` path, unless the plan holds a null, which only JSON can express.
pub fn to_text(plan: &Plan, path: &Path) -> String {
    let toml = has_extension(path, "toml").then(|| toml::to_string(plan).ok()).flatten();
    toml.unwrap_or_else(|| format!("{:#}\n", serde_json::json!(plan)))
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|actual| actual.eq_ignore_ascii_case(extension))
}

fn check_size(bytes: usize) -> Result<(), PlanError> {
    if bytes > MAX_BYTES {
        return Err(PlanError::new(format!("a plan is limited to {} MiB", MAX_BYTES >> 20)));
    }
    Ok(())
}

fn read(path: &Path) -> Result<String, PlanError> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| PlanError::new(format!("cannot read the plan: {error}")))?;
    check_size(bytes.len())?;
    saved_text(&bytes).map_err(|error| PlanError::new(error.to_string()))
}

fn parse(text: &str, format: Format) -> Result<Plan, PlanError> {
    let file: PlanFile = format.decode(text).or_else(|error| {
        // A later version's keys are unknown here, and that is not the thing to report.
        format.decode(text).map_or(Ok(()), |Versioned { version }| check_version(version))?;
        Err(error)
    })?;
    let mut plan = Plan::new(file.goal, file.tasks);
    plan.version = file.version;
    plan.inputs = file.inputs;
    plan.deliverables = file.deliverables;
    if format == Format::Toml {
        free_values(&mut plan).for_each(dates_to_text);
    }
    validate(&plan, None)?;
    check_goal(&plan)?;
    Ok(plan)
}

impl Format {
    fn decode<T: DeserializeOwned>(self, text: &str) -> Result<T, PlanError> {
        match self {
            Self::Json => serde_json::from_str(text).map_err(|error| {
                let line = error.line();
                let column = error.column();
                let message = error.to_string();
                let cause = message.trim_end_matches(&format!(" at line {line} column {column}"));
                let above = text.split_inclusive('\n').take(line.saturating_sub(1));
                let offset = above.map(str::len).sum::<usize>() + column.saturating_sub(1);
                PlanError::from_serde(cause).at(position(text, offset))
            }),
            Self::Toml => toml::from_str(text).map_err(|error| {
                let offset = error.span().map_or(0, |span| span.start);
                PlanError::from_serde(error.message()).at(position(text, offset))
            }),
        }
    }
}

/// The parts of a plan that may be any JSON.
fn free_values(plan: &mut Plan) -> impl Iterator<Item = &mut Value> {
    let in_tasks = plan.tasks.iter_mut().flat_map(|task| {
        let arguments = task.call.iter_mut().flat_map(|call| call.arguments.values_mut());
        arguments.chain(&mut task.output_schema)
    });
    in_tasks.chain(plan.inputs.values_mut().flat_map(|input| &mut input.default))
}

/// JSON has no dates, so an unquoted TOML date arrives wrapped in an object of the parser's own.
fn dates_to_text(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(dates_to_text),
        Value::Object(fields) => match fields.shift_remove("$__toml_private_datetime") {
            Some(date) => *value = date,
            None => fields.values_mut().for_each(dates_to_text),
        },
        _ => {}
    }
}

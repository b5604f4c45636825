//! The work that a client may send. None of it can widen what a run may do.

use std::{collections::BTreeMap, num::NonZeroU32};

use schemars::JsonSchema;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Map, Value};
use taskloom_engine::{Error, RunOptions, RunRequest};
use taskloom_protocol::{Plan, RunId};

/// A JSON object that has not been checked yet.
pub(crate) type Fields = Map<String, Value>;

/// A goal or a plan.
#[derive(JsonSchema)]
#[serde(untagged)]
pub(crate) enum Submission {
    Goal(GoalSubmission),
    Plan(PlanSubmission),
}

/// A goal for the planner to break into tasks.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct GoalSubmission {
    /// What is wanted, in plain words.
    #[schemars(length(min = 1))]
    goal: String,
    /// A JSON Schema. The answer is then JSON that meets it.
    answer_schema: Option<Fields>,
    /// The id of an earlier run, whose outputs this one sees.
    after: Option<RunId>,
    /// Do only so many items of each fan-out. A rerun does the rest.
    #[schemars(range(max = u32::MAX))]
    #[serde(default, deserialize_with = "count")]
    sample: Option<NonZeroU32>,
    /// Whether a person will answer questions, so that agents may ask them.
    #[serde(default)]
    attended: bool,
}

/// A written plan to execute.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct PlanSubmission {
    /// The goal and its graph of tasks, or the text of a plan file in TOML or JSON.
    #[schemars(with = "WrittenPlan<Plan>")]
    plan: WrittenPlan<Fields>,
    /// The values of the plan's inputs.
    #[serde(default)]
    inputs: BTreeMap<String, String>,
    /// With `false`, no model writes the answer, which is then the tasks' outputs as a JSON object.
    aggregate: Option<bool>,
    /// A JSON Schema. The answer is then JSON that meets it.
    answer_schema: Option<Fields>,
    /// The id of an earlier run, whose outputs this one sees.
    after: Option<RunId>,
    /// Do only so many items of each fan-out. A rerun does the rest.
    #[schemars(range(max = u32::MAX))]
    #[serde(default, deserialize_with = "count")]
    sample: Option<NonZeroU32>,
    /// Whether a person will answer questions, so that agents may ask them.
    #[serde(default)]
    attended: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "an object, or the text of a plan file")]
#[schemars(inline)]
enum WrittenPlan<Object> {
    Object(Object),
    Text(String),
}

impl TryFrom<Fields> for Submission {
    type Error = String;

    fn try_from(fields: Fields) -> Result<Self, String> {
        match (fields.contains_key("goal"), fields.contains_key("plan")) {
            (true, false) => decode(fields).map(Self::Goal),
            (false, true) => decode(fields).map(Self::Plan),
            (true, true) => {
                Err("give `goal` or `plan`, not both; a plan holds its own goal".into())
            }
            (false, false) => Err("a `goal` or a `plan` is needed".into()),
        }
    }
}

impl Submission {
    /// The work, within the server's `options`. A plan is read as a plan file is, for the same
    /// checks and the same messages.
    pub fn request(self, mut options: RunOptions) -> Result<RunRequest, Error> {
        let (request, answer_schema, after, sample, attended) = match self {
            Self::Goal(GoalSubmission { goal, answer_schema, after, sample, attended }) => {
                (RunRequest::goal(goal), answer_schema, after, sample, attended)
            }
            Self::Plan(PlanSubmission {
                plan,
                inputs,
                aggregate,
                answer_schema,
                after,
                sample,
                attended,
            }) => {
                options = aggregate.into_iter().fold(options, RunOptions::aggregate);
                let plan = match plan {
                    WrittenPlan::Object(fields) => {
                        taskloom_plan::from_text(&Value::Object(fields).to_string())?
                    }
                    WrittenPlan::Text(text) => taskloom_plan::from_text(&text)?,
                };
                let filled =
                    inputs.into_iter().fold(RunRequest::plan(plan), |request, (name, value)| {
                        request.input(name, value)
                    });
                (filled, answer_schema, after, sample, attended)
            }
        };
        if let Some(items) = sample.and_then(|items| items.try_into().ok()) {
            options = options.sample(items);
        }
        let request = request.options(if attended { options.attended(true) } else { options });
        let request = answer_schema.into_iter().fold(request, RunRequest::answer_schema);
        Ok(after.into_iter().fold(request, RunRequest::after))
    }
}

/// Reads an object's fields, or says which one is wrong.
pub(crate) fn decode<T: DeserializeOwned>(fields: Fields) -> Result<T, String> {
    serde_path_to_error::deserialize(Value::Object(fields)).map_err(|error| error.to_string())
}

/// In JSON Schema, `5.0` is an integer too.
pub(crate) fn count<'de, D: serde::Deserializer<'de>, T: TryFrom<u32>>(
    json: D,
) -> Result<Option<T>, D::Error> {
    let whole = |number: f64| {
        let count = T::try_from(number as u32).ok().filter(|_| f64::from(number as u32) == number);
        let least = u8::from(T::try_from(0).is_err());
        let fault = || format!("expected a whole number from {least} to {}", u32::MAX);
        count.ok_or_else(|| serde::de::Error::custom(fault()))
    };
    Option::<f64>::deserialize(json)?.map(whole).transpose()
}

//! The parameters and bodies that only the API has. Their comments go into the OpenAPI document.

use std::{collections::BTreeMap, num::ParseIntError, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use taskloom_engine::Rerun;
use taskloom_protocol::{CellId, Decision, RunId, RunStatus, TableReview, Verdict};

use super::extract::NamedHeader;
use crate::submission::{Fields, count, decode};

const MAX_KEY_BYTES: usize = 255;

/// Makes a repeated request give the same run. The same key with other work is a conflict.
#[derive(JsonSchema)]
pub(super) struct IdempotencyKey(
    #[schemars(length(min = 1, max = MAX_KEY_BYTES), pattern(r"^[!-~]+$"))] pub String,
);

impl NamedHeader for IdempotencyKey {
    const NAME: &str = "Idempotency-Key";
}

impl FromStr for IdempotencyKey {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let fits = (1..=MAX_KEY_BYTES).contains(&text.len());
        if !fits || !text.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(format!("it must be 1 to {MAX_KEY_BYTES} characters, with no space"));
        }
        Ok(Self(text.to_owned()))
    }
}

/// The `id` of the last event that was received.
#[derive(Default, JsonSchema)]
pub(super) struct LastEventId(#[schemars(range(max = u64::MAX))] pub u64);

impl NamedHeader for LastEventId {
    const NAME: &str = "Last-Event-ID";
}

impl FromStr for LastEventId {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, ParseIntError> {
        text.parse().map(Self)
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct ListQuery {
    /// The most runs to list.
    #[schemars(range(max = u32::MAX))]
    pub limit: u32,
}

impl Default for ListQuery {
    fn default() -> Self {
        Self { limit: 100 }
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct TaskPath {
    /// A task's id, or `@planner`, `@aggregator` or `@summarizer`.
    #[schemars(length(min = 1))]
    pub task: String,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct ApprovalPath {
    /// An `id` from the report's `approvals`.
    #[schemars(length(min = 1))]
    pub approval: String,
}

/// A person's answer to a waiting call.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
// Clients that were generated from the document know it by this name.
#[schemars(rename = "Verdict")]
pub(super) struct ApprovalAnswer {
    decision: Choice,
    /// What the model is told of a denial.
    reason: Option<String>,
}

/// Whether the call may run.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Choice {
    Approve,
    Deny,
}

impl TryFrom<Fields> for ApprovalAnswer {
    type Error = String;

    fn try_from(fields: Fields) -> Result<Self, String> {
        decode(fields)
    }
}

impl From<ApprovalAnswer> for Decision {
    fn from(answer: ApprovalAnswer) -> Self {
        match answer.decision {
            Choice::Approve => Self::Approve,
            Choice::Deny => Self::Deny(answer.reason.unwrap_or_default()),
        }
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct QuestionPath {
    /// An `id` from the report's `questions`.
    #[schemars(length(min = 1))]
    pub question: String,
}

/// A person's answer to a question.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct QuestionAnswer {
    /// One of the question's options, or any other text.
    #[schemars(length(min = 1))]
    pub answer: String,
}

impl TryFrom<Fields> for QuestionAnswer {
    type Error = String;

    fn try_from(fields: Fields) -> Result<Self, String> {
        decode(fields)
    }
}

/// What a rerun does otherwise than the run that it repeats.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct RerunRequest {
    /// What the planner is to change in the plan, in words.
    change: Option<String>,
    /// The tasks to redo even if nothing changed.
    force: Vec<String>,
    /// New values for the plan's inputs.
    inputs: BTreeMap<String, String>,
}

impl RerunRequest {
    pub fn rerun_of(self, run: RunId) -> Rerun {
        let rerun = self.force.into_iter().fold(Rerun::of(run), Rerun::force);
        let rerun = self.change.into_iter().fold(rerun, Rerun::change);
        self.inputs.into_iter().fold(rerun, |rerun, (name, value)| rerun.input(name, value))
    }
}

impl TryFrom<Fields> for RerunRequest {
    type Error = String;

    fn try_from(fields: Fields) -> Result<Self, String> {
        decode(fields)
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct RowsQuery {
    pub format: RowsFormat,
}

/// The form of the rows.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum RowsFormat {
    #[default]
    Json,
    Csv,
    Xlsx,
}

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct ReviewQuery {
    /// How many cells of each column the random sample has.
    pub sample: u16,
}

impl Default for ReviewQuery {
    fn default() -> Self {
        Self { sample: TableReview::SAMPLE as u16 }
    }
}

/// The JSON Schema of an object, with a property for each column.
#[derive(JsonSchema)]
pub(super) struct RowSchema(pub Fields);

impl TryFrom<Fields> for RowSchema {
    type Error = String;

    fn try_from(fields: Fields) -> Result<Self, String> {
        Ok(Self(fields))
    }
}

/// What a person says of a cell.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct CellVerdict {
    /// The document's path.
    item: String,
    /// Which of the document's rows, if it has several.
    #[schemars(range(max = u32::MAX))]
    #[serde(default, deserialize_with = "count")]
    row: Option<u32>,
    column: String,
    action: CellAction,
    /// For a correction. Text is converted to the column's type. Null if the document does not say.
    #[serde(default, deserialize_with = "even_if_null")]
    value: Option<Value>,
    /// The document's words for a correction.
    quote: Option<String>,
}

/// What to do with the cell.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum CellAction {
    Confirm,
    Correct,
    TakeBack,
}

fn even_if_null<'de, D: Deserializer<'de>>(field: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(field).map(Some)
}

impl TryFrom<Fields> for CellVerdict {
    type Error = String;

    fn try_from(fields: Fields) -> Result<Self, String> {
        decode(fields)
    }
}

impl CellVerdict {
    pub fn into_parts(self) -> Result<(CellId, Verdict), &'static str> {
        let verdict = match (self.action, self.value) {
            (CellAction::Correct, Some(value)) => Verdict::Correct { value, quote: self.quote },
            (CellAction::Correct, None) => return Err("a correction needs a `value`"),
            (_, Some(value)) if !value.is_null() => {
                return Err("only a correction takes a `value`");
            }
            (CellAction::Confirm, _) => Verdict::Confirm,
            (CellAction::TakeBack, _) => Verdict::TakeBack,
        };
        let mut cell = CellId::new(self.item, self.column);
        cell.row = self.row.map(|row| row as usize);
        Ok((cell, verdict))
    }
}

/// What a run changed in its folder.
#[derive(Serialize, JsonSchema)]
pub(super) struct Changes {
    /// A unified diff.
    pub diff: String,
}

/// A run, and where it stands after the request.
#[derive(Serialize, JsonSchema)]
pub(super) struct RunRef {
    /// The run's id.
    pub run_id: RunId,
    /// A run in the queue is `running` too.
    pub status: RunStatus,
}

/// A run that is gone.
#[derive(Serialize, JsonSchema)]
pub(super) struct Deleted {
    /// The run's id.
    pub run_id: RunId,
    /// The runs that took something from it, such as a reply. That goes only when they do.
    pub holders: Vec<RunId>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct DocumentQuery {
    /// Only the document at this path.
    pub item: Option<String>,
}

/// People's decisions on cells, which outlast their runs, are gone.
#[derive(Serialize, JsonSchema)]
pub(super) struct DeletedDecisions {
    /// How many there were.
    pub deleted: usize,
}

/// The service is up.
#[derive(Serialize, JsonSchema)]
pub(super) struct Health {
    /// Always `ok`.
    pub status: &'static str,
}

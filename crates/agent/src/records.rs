//! The effects that agents put on their tapes. These shapes are part of the journal's format.

use std::{borrow::Cow, ops::Not};

use serde::{Deserialize, Serialize};
use taskloom_folder::{Content, FileChange};
use taskloom_journal::{JournalError, Record, RecordKind, Tape, TapeError, old_records};
use taskloom_model::{ModelError, ModelReply};
use taskloom_protocol::{Digest, Doubt, Effect, EventKind, FileWrite, Step, ToolCall, ToolSpec};
use taskloom_tool::{Admitted, ToolOutput};

use crate::{Brief, Preamble, Section, window::ContextWindow};

const TOO_LONG: &str = "[Too long for the window. The next steps condense it.]";

/// How a session began. Every later request follows from this and the effects after it, so no
/// request is stored.
#[derive(Serialize, Deserialize)]
pub(crate) struct PromptRecord<'a> {
    pub preamble: Digest,
    pub brief: Cow<'a, Brief>,
    #[serde(rename = "room")]
    pub window: ContextWindow,
    pub max_steps: u32,
    /// Stands for the brief's sections if they outgrow the window. Those who condense them record
    /// them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unread: Option<Digest>,
}

/// A model's reply, or its error.
#[derive(Clone, Serialize, Deserialize)]
pub struct ModelRecord {
    /// The length of the conversation that was sent, by which a replay notices that today's code
    /// cuts or compacts it differently.
    pub(crate) sent_bytes: usize,
    pub(crate) result: Result<ModelReply, ModelError>,
    /// The digest of the request, if the same request may be given this result again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) key: Option<Digest>,
    /// Whether it was taken from an earlier run.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub(crate) reused: bool,
    /// Whether the budget and not the model's own limit cut the reply, which is then asked for again.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub(crate) cut_by_budget: bool,
    /// What of the request the model was not given.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) doubts: Vec<Doubt>,
}

/// A tool call and what it came to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CallRecord {
    /// The tool's name.
    pub tool: String,
    /// The arguments, as the model wrote them.
    pub arguments: String,
    /// Whether a rerun can repeat it.
    #[serde(rename = "repeat")]
    pub recheck: Recheck,
    /// What came back.
    pub output: ToolOutput,
    /// None if the call never ran, or if version 0.1.0 recorded it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) proof: Option<CallProof>,
}

/// What a rerun needs in order to know a call again.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct CallProof {
    /// A digest of the call, of the tool's definition, and of all that led to the call.
    pub key: Digest,
    /// For a command, a digest of the folder that it ran in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folder: Option<Digest>,
    /// If the result is an earlier run's, the changes that this run made to put its files back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restored: Option<Vec<FileChange>>,
}

impl CallRecord {
    /// The record of a call that reached no tool.
    pub fn unrun(call: &ToolCall, output: ToolOutput) -> Self {
        let ToolCall { name: tool, arguments, .. } = call.clone();
        Self { tool, arguments, recheck: Recheck::Exempt, output, proof: None }
    }

    /// The call in a record of any version.
    pub fn read(record: &Record) -> Result<Self, JournalError> {
        let mut call: Self = record.decode()?;
        if old_records::knew_its_changes(&call.tool) {
            call.output.trace.changes.iter_mut().for_each(|change| change.is_certain = true);
        }
        Ok(call)
    }

    /// Whether the result was taken from an earlier run.
    pub fn is_reused(&self) -> bool {
        self.restored().is_some()
    }

    /// The record as a later run has it, which takes the result and writes nothing.
    #[must_use]
    pub fn into_reused(mut self) -> Self {
        self.proof.iter_mut().for_each(|proof| proof.restored = Some(Vec::new()));
        self
    }

    /// What this run did to the disk for the call.
    pub fn changes_made(&self) -> &[FileChange] {
        self.restored().unwrap_or(&self.output.trace.changes)
    }

    /// Tells the run's log of the call's writes, if it has any.
    pub fn announce_writes(&self, tape: &Tape, call: &str) {
        let reused = if self.is_reused() { &self.output.trace.changes[..] } else { &[] };
        let write = |change: &FileChange, reused| {
            let [before, after] =
                [&change.before, &change.after].map(|it| it.as_ref().map(Content::version));
            FileWrite::new(change.path.clone(), before, after, reused)
        };
        let made = self.changes_made().iter().map(|change| write(change, false));
        let files: Vec<_> = reused.iter().map(|change| write(change, true)).chain(made).collect();
        if !files.is_empty() {
            tape.log().emit(tape.task(), EventKind::FilesWritten { call: call.to_owned(), files });
        }
    }

    fn restored(&self) -> Option<&[FileChange]> {
        self.proof.as_ref()?.restored.as_deref()
    }
}

/// Whether a call can be made again, to see if its result still holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Recheck {
    /// It is a read that needs nobody's leave.
    #[serde(rename = "safe")]
    Repeat,
    /// It never ran, or it reads memory, which always changes.
    #[serde(rename = "pointless")]
    Exempt,
    /// It is a read that needs approval.
    #[serde(rename = "asks")]
    NeedsApproval,
    /// It changes the world.
    #[serde(rename = "writes")]
    HasEffects,
}

impl Recheck {
    pub(crate) fn of(call: &Admitted) -> Self {
        match call.effect() {
            _ if call.is_volatile() => Self::Exempt,
            Effect::Read if call.asks() => Self::NeedsApproval,
            Effect::Read => Self::Repeat,
            _ => Self::HasEffects,
        }
    }
}

/// The tools that the session on `tape` was offered, if it has begun.
pub fn tools_in(tape: &Tape) -> Result<Vec<ToolSpec>, TapeError> {
    match tape.clone().step().recorded::<PromptRecord>(RecordKind::Prompt)? {
        Some(prompt) => Ok(tape.shared::<Preamble>(&prompt.preamble)?.tools),
        None => Ok(Vec::new()),
    }
}

/// The kinds of record that make steps.
pub const STEP_KINDS: [RecordKind; 4] =
    [RecordKind::Prompt, RecordKind::Note, RecordKind::Model, RecordKind::Tool];

/// A job's records as a person reads them.
pub fn steps_in(records: &[Record]) -> Result<Vec<Step>, JournalError> {
    let mut steps = Vec::new();
    for record in records {
        match record.kind {
            RecordKind::Prompt => {
                let PromptRecord { brief, unread, .. } = record.decode()?;
                let mut brief = brief.into_owned();
                brief.sections.extend(unread.map(|_| Section::new("its material", TOO_LONG)));
                steps.push(Step::Prompt { text: brief.render(None) });
                steps.extend(brief.images.into_iter().map(|image| Step::Image { image }));
            }
            RecordKind::Note => steps.push(Step::Prompt { text: record.decode()? }),
            RecordKind::Model => steps.push(match record.decode::<ModelRecord>()?.result {
                Ok(ModelReply { turn, usage, .. }) => {
                    let usage = usage.unwrap_or_default();
                    Step::Reply { text: turn.text, calls: turn.calls, usage }
                }
                Err(error) => Step::Failure { error: error.message },
            }),
            RecordKind::Tool => {
                let CallRecord { tool, arguments, output, .. } = record.decode()?;
                steps.push(Step::Tool { tool, arguments, result: output.text, ok: output.ok });
                // An attachment's images are shown with the prompt that held them.
                let images = output.images.into_iter().filter(|_| output.data.is_none());
                steps.extend(images.map(|image| Step::Image { image }));
            }
            _ => {}
        }
    }
    Ok(steps)
}

//! Everything that decides a job's result before it runs, in named parts, so that a rerun can say
//! why the job differs. It is part of the journal's format.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use taskloom_journal::{RecordKind, Tape};
use taskloom_protocol::{Digest, ToolCall};

use crate::{Backend, Preamble, Section};

/// Its name on a tape.
const PLACE: &str = "recipe";

/// What decides a job's result before it runs.
#[derive(Serialize, Deserialize)]
pub struct Recipe {
    instruction: Digest,
    model: String,
    /// The model's fingerprint, which may be empty.
    settings: String,
    /// The system prompt and the tools.
    preamble: Digest,
    goal: Digest,
    /// The schema, the check and the limits.
    demands: Digest,
    inputs: Vec<(String, Digest)>,
}

impl Recipe {
    /// The recipe of a task that is given this `instruction`, and whose output must meet `demands`.
    #[must_use]
    pub fn for_task(self, instruction: &impl Serialize, demands: Value) -> Self {
        Self {
            instruction: Digest::of_serialized(instruction),
            demands: Digest::of_json(demands),
            ..self
        }
    }

    /// The recipe of a task that is this one call, of a tool of `preamble`.
    #[must_use]
    pub fn for_call(self, call: &ToolCall, preamble: &Preamble) -> Self {
        // No model sees a call task, so the model, its prompt and the goal do not count.
        let tool = preamble.tools().iter().find(|tool| tool.name == call.name);
        Self {
            instruction: Digest::of(format!("{} {}", call.name, call.arguments)),
            model: String::new(),
            settings: String::new(),
            preamble: Digest::of_json(json!(tool)),
            goal: Digest::of(""),
            ..self
        }
    }

    /// The recipe of an agent that works on `goal` as a whole.
    pub fn of_role(backend: &Backend, preamble: &Preamble, goal: &str, inputs: &[Section]) -> Self {
        let input = |input: &Section| (input.source.clone(), Digest::of(&input.text));
        Self {
            instruction: Digest::of(""),
            model: backend.profile().name.clone(),
            settings: backend.profile().fingerprint.clone().unwrap_or_default(),
            preamble: preamble.digest().clone(),
            goal: Digest::of(goal),
            demands: Digest::of(""),
            inputs: inputs.iter().map(input).collect(),
        }
    }

    /// Equal for equal recipes.
    pub fn digest(&self) -> Digest {
        Digest::of_serialized(self)
    }

    /// Records it, unless the job did so before a stop.
    pub fn put_on(&self, tape: &Tape) {
        let slot = tape.aside(PLACE);
        if slot.count(RecordKind::Recipe) == 0 {
            slot.record(RecordKind::Recipe, self, None);
        }
    }

    /// The first difference from `earlier`, in words.
    pub(crate) fn change_since(&self, earlier: &Self) -> Option<String> {
        let before: BTreeMap<_, _> =
            earlier.inputs.iter().map(|(name, digest)| (name, digest)).collect();
        let input = self.inputs.iter().find(|(name, digest)| before.get(name) != Some(&digest));
        Some(if let Some((name, _)) = input {
            format!("its input changed: {name}")
        } else if self.instruction != earlier.instruction {
            "its instruction changed".to_owned()
        } else if self.model != earlier.model {
            format!("its model changed from {} to {}", earlier.model, self.model)
        } else if self.settings != earlier.settings {
            "its model's endpoint or settings changed".to_owned()
        } else if self.preamble != earlier.preamble {
            "its tools or system prompt changed".to_owned()
        } else if self.goal != earlier.goal {
            "the goal changed".to_owned()
        } else if self.demands != earlier.demands {
            "its schema, check or limits changed".to_owned()
        } else if self.inputs != earlier.inputs {
            "its dependencies changed".to_owned()
        } else {
            return None;
        })
    }
}

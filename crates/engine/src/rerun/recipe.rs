//! Everything that decides a job's result before it runs, in named parts, so that a rerun can say
//! why the job differs. It is part of the journal's format.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::json;
use taskloom_agent::{Backend, Preamble, Section};
use taskloom_journal::{RecordKind, Tape};
use taskloom_protocol::Digest;

use crate::jobs::task::{
    assignment::{Assignment, Stage},
    resources::TaskResources,
};

/// Its name on a tape.
const PLACE: &str = "recipe";

#[derive(Serialize, Deserialize)]
pub(crate) struct Recipe {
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
    pub(crate) fn of_task(assignment: &Assignment, resources: &TaskResources) -> Self {
        let Assignment { spec, schema, check, inputs, attach, .. } = assignment;
        let TaskResources { backend, preamble, .. } = resources;
        let recipe = Self {
            instruction: Digest::of_serialized(&(&assignment.instruction, attach)),
            demands: Digest::of_json(json!([schema, check, spec.require_tool, spec.max_steps])),
            ..Self::of_role(backend, preamble, &assignment.goal, inputs)
        };
        let Stage::Call(call) = &assignment.stage else { return recipe };
        // No model sees a call task, so the model, its prompt and the goal do not count.
        let tool = preamble.tools().iter().find(|tool| tool.name == call.name);
        Self {
            instruction: Digest::of(format!("{} {}", call.name, call.arguments)),
            model: String::new(),
            settings: String::new(),
            preamble: Digest::of_json(json!(tool)),
            goal: Digest::of(""),
            ..recipe
        }
    }

    /// The recipe of an agent that works on `goal` as a whole.
    pub(crate) fn of_role(
        backend: &Backend,
        preamble: &Preamble,
        goal: &str,
        inputs: &[Section],
    ) -> Self {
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

    pub(crate) fn digest(&self) -> Digest {
        Digest::of_serialized(self)
    }

    /// Records it, unless the job did so before a stop.
    pub(crate) fn put_on(&self, tape: &Tape) {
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

//! The `ask` group. Its tool does no work: whoever holds the call puts it to a person.

use schemars::JsonSchema;
use serde::Deserialize;
use taskloom_protocol::{Effect, Question, TaskId};

use crate::{Admitted, Group, Reach, ToolError, tool, typed};

const DESCRIPTION: &str = "Ask the user something that you need and cannot find out, and wait for \
    the answer. They see only the question, so name the file or item if the answer depends on it. \
    Example question: Should the totals be in EUR or USD?";

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    #[schemars(length(min = 1, max = 4000))]
    question: String,
    /// Answers to choose from.
    #[schemars(length(max = 20), inner(length(max = 400)))]
    options: Option<Vec<String>>,
}

impl Group {
    /// The name of the group that asks a person.
    #[doc(hidden)]
    pub const ASK: &str = "ask";

    /// That group.
    #[doc(hidden)]
    pub fn ask() -> Self {
        let unattended =
            async |_: Arguments| Err::<(), ToolError>("only a run can wait for an answer".into());
        Self::new(Self::ASK, "Ask the user a question, when a guess could make the work useless")
            .tool(tool("ask_user", DESCRIPTION, Effect::Read, unattended))
            .reach(Reach::Person)
            .built_in()
    }
}

impl Admitted {
    /// What `task`, or else the planner, asks with this call, if it is a question for a person.
    pub fn question(&self, task: Option<&TaskId>) -> Option<Question> {
        let arguments = (self.reach() == Reach::Person).then(|| typed::parse(self.arguments()))?;
        let Arguments { question, options } = arguments.ok()?;
        Some(Question::new(task.cloned(), question, options.unwrap_or_default()))
    }
}

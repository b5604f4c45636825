//! A call that asks a person, and has their answer as its result.

use taskloom_protocol::{EventKind, Question};
use taskloom_tool::ToolOutput;

use super::{Caller, Request};
use crate::{CallRecord, Stop};

impl Caller<'_> {
    /// The answer that this run or one before it was given. Without one, the job waits.
    pub(super) fn ask_person(
        &self,
        request: &Request<'_>,
        question: Question,
    ) -> Result<CallRecord, Stop> {
        let Request { tape, call, .. } = *request;
        let given = tape.log().state().questions.answers().get(&question.id).cloned();
        let earlier = self.access.answers.get(&question.id).filter(|_| !self.cache.is_forced());
        if let Some(answer) = given.or_else(|| earlier.cloned()) {
            let text = format!("The user answers: {answer}");
            return Ok(CallRecord::unrun(call, ToolOutput::text(text)));
        }
        self.cache.redo(tape, Some("it has a new question".into()))?;
        tape.log().emit(tape.task(), EventKind::QuestionAsked { question: question.into() });
        Err(Stop::Waiting)
    }
}

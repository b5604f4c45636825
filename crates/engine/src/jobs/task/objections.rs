//! Reasons to distrust a reply that no check rejects. It goes back once, and the run warns of what
//! is still amiss after that.

use taskloom_agent::{Session, Stop};

use super::assignment::Assignment;
use crate::{
    guidance::{Guide, Objection, Steering},
    jobs::check::figures::{self, Scrutiny},
};

const ALL_FAILED: &str = "Every one of your tool calls failed, so nothing backs that answer. Read \
                          the errors and try another way. If there is none, reply \"FAILED: \" and \
                          the reason.";
const UNFOUNDED: &str = "Your answer has a figure that no tool gave you. Do not count or calculate \
                         in your head: get the figure with a tool, and then answer.";
const NOT_WRITTEN: &str = "If your task is to write it, do that with a tool, and then answer.";

/// What is amiss with a reply.
#[derive(Default)]
pub(super) struct Objections {
    /// With what backs it, the gravest first.
    backing: Vec<Objection>,
    /// With its doing what was asked.
    compliance: Vec<Objection>,
    has_unfounded_figure: bool,
}

/// Objects to the replies to one task. It sends one back over what backs it, and one over what was asked.
pub(super) struct Objector<'a> {
    assignment: &'a Assignment,
    guide: &'a dyn Guide,
    steering: Steering,
    has_objected_to_backing: bool,
    has_objected_to_compliance: bool,
}

impl Objections {
    pub(super) fn into_warnings(self) -> impl Iterator<Item = String> {
        self.backing.into_iter().chain(self.compliance).filter_map(|it| it.warning)
    }
}

impl<'a> Objector<'a> {
    pub(super) fn new(
        assignment: &'a Assignment,
        guide: &'a dyn Guide,
        steering: Steering,
    ) -> Self {
        Self {
            assignment,
            guide,
            steering,
            has_objected_to_backing: false,
            has_objected_to_compliance: false,
        }
    }

    pub(super) fn objections_to(&self, reply: &str, session: &Session<'_>) -> Objections {
        let Assignment { id, instruction, schema, .. } = self.assignment;
        let objection =
            |reminder: String, warning: String| Objection { reminder, warning: Some(warning) };
        let mut objections = Objections::default();
        if is_baseless(self.assignment, session) {
            let warning = "every tool call failed, so nothing backs its output";
            objections.backing.push(objection(ALL_FAILED.into(), warning.into()));
        }
        if let Some(figure) = self.unfounded_figure(reply, session) {
            objections.has_unfounded_figure = objections.backing.is_empty();
            // Told the figure, a model that makes figures up would only hand it to the calculator.
            let reminder = match self.guide.distrusts_figures() {
                true => UNFOUNDED.to_owned(),
                false => figures::reminder(figure),
            };
            objections.backing.push(objection(reminder, figures::warning(figure)));
        }
        if let Some(path) = self.steering.unwritten(id, &session.tape().log().state()) {
            let reminder = format!("{path} does not exist yet. {NOT_WRITTEN}");
            objections
                .compliance
                .push(objection(reminder, format!("it names {path}, but wrote no file")));
        }
        if schema.is_none() {
            objections.compliance.extend(self.guide.object_to_language(reply, instruction));
        }
        objections
    }

    /// Sends the reply back over a kind of objection that has not been raised yet, and says if it did.
    pub(super) fn raise(
        &mut self,
        objections: &Objections,
        session: &mut Session<'_>,
    ) -> Result<bool, Stop> {
        if let Some(objection) =
            objections.backing.first().filter(|_| !self.has_objected_to_backing)
        {
            self.has_objected_to_backing = true;
            if objections.has_unfounded_figure && self.guide.distrusts_figures() {
                self.steering.ask_for_figure(session);
            }
            return session.send_back(&objection.reminder).map(|()| true);
        }
        if let Some(objection) =
            objections.compliance.first().filter(|_| !self.has_objected_to_compliance)
        {
            self.has_objected_to_compliance = true;
            return session.send_back(&objection.reminder).map(|()| true);
        }
        Ok(false)
    }

    fn unfounded_figure<'r>(&self, reply: &'r str, session: &Session<'_>) -> Option<&'r str> {
        let tally = session.tally();
        if self.assignment.schema.is_some() || session.saw_images() || !session.has_tools() {
            return None;
        }
        let scrutiny = if self.guide.distrusts_figures() {
            Scrutiny::Strict
        } else if tally.tools_used.iter().any(|tool| figures::computes(tool)) {
            Scrutiny::Usual
        } else {
            return None;
        };
        figures::first_unfounded(reply, session.material(), scrutiny)
    }
}

/// Whether the agent tried its tools, and got nothing from them or from a file.
fn is_baseless(assignment: &Assignment, session: &Session<'_>) -> bool {
    let tally = session.tally();
    let state = session.tape().log().state();
    // A denial is reported as such, and trying another way round it is not wanted.
    let was_denied = state.task(assignment.id.as_str()).is_some_and(|it| !it.denials.is_empty());
    tally.calls > 0 && tally.tools_used.is_empty() && assignment.attach.is_empty() && !was_denied
}

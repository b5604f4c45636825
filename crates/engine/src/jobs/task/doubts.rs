//! Reasons to distrust a reply that no check rejects. It goes back once, and the run warns of what
//! is still amiss after that.

use taskloom_agent::{Session, Work};
use taskloom_protocol::text::prefix_within;

use super::assignment::Assignment;
use crate::{
    guidance::{first_look::Seen, language},
    jobs::check::figures,
};

const ALL_FAILED: &str = "Every one of your tool calls failed, so nothing backs that answer. Read \
                          the errors and try another way. If there is none, reply \"FAILED: \" and \
                          the reason.";
const UNFOUNDED: &str = "Your answer has a figure that no tool gave you. Do not count or calculate \
                         in your head: get the figure with a tool, and then answer.";
const NOT_WRITTEN: &str = "If your task is to write it, do that with a tool, and then answer.";
const OTHER_LANGUAGE: &str = "Unless your task asks for another language, give that answer in the \
                              language of these words:";
/// This much of an instruction shows its language.
const SAMPLE_TOKENS: u64 = 60;

pub(crate) enum Doubt<'a> {
    /// The agent tried its tools, and got nothing from them or from a file.
    Baseless,
    Unfounded {
        figure: &'a str,
    },
    Unwritten {
        path: &'a str,
    },
    OtherScript {
        instruction: &'a str,
    },
}

impl Doubt<'_> {
    /// What the model is told.
    pub(crate) fn reminder(&self) -> String {
        match self {
            Self::Baseless => ALL_FAILED.to_owned(),
            Self::Unfounded { .. } => UNFOUNDED.to_owned(),
            Self::Unwritten { path } => format!("{path} does not exist yet. {NOT_WRITTEN}"),
            Self::OtherScript { instruction } => {
                format!("{OTHER_LANGUAGE} {}", prefix_within(instruction, SAMPLE_TOKENS))
            }
        }
    }

    /// What the user is told. Another language needs no pointing out.
    pub(crate) fn warning(&self) -> Option<String> {
        Some(match self {
            Self::Baseless => "every tool call failed, so nothing backs its output".to_owned(),
            Self::Unfounded { figure } => {
                format!("no file or tool gave the figure {figure}, so check it")
            }
            Self::Unwritten { path } => format!("it names {path}, but wrote no file"),
            Self::OtherScript { .. } => return None,
        })
    }
}

/// A task is sent back once over what backs its answer, and once over what it was asked to do.
#[derive(Default)]
pub(crate) struct RaisedDoubts {
    of_backing: bool,
    of_compliance: bool,
}

impl RaisedDoubts {
    /// The first of `doubts` whose kind has not been raised yet.
    pub(crate) fn raise_one_of<'d, 'a>(
        &mut self,
        doubts: &'d [Doubt<'a>],
    ) -> Option<&'d Doubt<'a>> {
        doubts.iter().find(|doubt| {
            let was_raised = match doubt {
                Doubt::Baseless | Doubt::Unfounded { .. } => &mut self.of_backing,
                Doubt::Unwritten { .. } | Doubt::OtherScript { .. } => &mut self.of_compliance,
            };
            !std::mem::replace(was_raised, true)
        })
    }
}

/// What is amiss with `reply`, the gravest first.
pub(super) fn doubts_about<'a>(
    reply: &'a str,
    assignment: &'a Assignment,
    session: &Session<'_>,
    seen: &'a Seen,
    is_small: bool,
) -> Vec<Doubt<'a>> {
    let Assignment { id, instruction, schema, .. } = assignment;
    let tape = session.tape();
    let is_small_models_prose = schema.is_none() && is_small;
    let could_get_figures = session.has_tools() && !session.work().saw_images;

    let mut doubts = Vec::from_iter(is_baseless(assignment, session).then_some(Doubt::Baseless));
    if is_small_models_prose && could_get_figures {
        let figure = figures::first_unfounded(reply, session.material());
        doubts.extend(figure.map(|figure| Doubt::Unfounded { figure }));
    }
    let unwritten = seen.unwritten(id, &tape.log().state());
    doubts.extend(unwritten.map(|path| Doubt::Unwritten { path }));
    if is_small_models_prose && language::changes_script(instruction, reply) {
        doubts.push(Doubt::OtherScript { instruction });
    }
    doubts
}

fn is_baseless(assignment: &Assignment, session: &Session<'_>) -> bool {
    let Work { calls, successes, .. } = *session.work();
    let state = session.tape().log().state();
    // A denial is reported as such, and trying another way round it is not wanted.
    let was_denied = state.task(assignment.id.as_str()).is_some_and(|it| !it.denials.is_empty());
    calls > 0 && successes == 0 && assignment.attach.is_empty() && !was_denied
}

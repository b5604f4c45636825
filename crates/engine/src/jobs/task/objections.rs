//! Reasons to distrust a reply that no check rejects. It goes back once, and what is still
//! amiss after that is a doubt.

use std::path::Path;

use taskloom_agent::{MadeCall, Session, Stop};
use taskloom_folder::Coverage;
use taskloom_formats::QuoteIndex;
use taskloom_protocol::{Doubt, DoubtKind, Effect};
use taskloom_tools::QUERY_TABLE;

use super::{
    assignment::{Assignment, Stage, is_sole_task},
    open_doubts::open_doubts,
};
use crate::{
    guidance::{Guide, Objection, Steering},
    jobs::{
        check::{
            grounds::{self, Claim},
            wording,
        },
        deliverables,
    },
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
    pub(super) fn into_doubts(self) -> impl Iterator<Item = Doubt> {
        self.backing.into_iter().chain(self.compliance).filter_map(|it| it.doubt)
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
        let objection = |reminder: String, doubt: Doubt| Objection { reminder, doubt: Some(doubt) };
        let mut objections = Objections::default();
        if is_baseless(self.assignment, reply, session) {
            let message = "Every tool call failed, so nothing backs its output.";
            let doubt = Doubt::new(DoubtKind::Unfounded, message);
            objections.backing.push(objection(ALL_FAILED.into(), doubt));
        }
        if wording::reports_success(reply) && last_test_failed(instruction, session) {
            let message = "It reports success, though no last run of the tests shows it.";
            let reminder =
                "No last run shows that. Run it and make it succeed, or say that it does not.";
            objections
                .backing
                .push(objection(reminder.into(), Doubt::new(DoubtKind::Unfounded, message)));
        }
        if let Some(path) = judged_by_its_start(self.assignment, reply, session) {
            let reminder = format!("You have read only a part of {path}. Read or search the rest.");
            let doubt = Doubt::new(DoubtKind::Unread, format!("It read only a part of {path}."));
            objections.backing.push(objection(reminder, doubt));
        }
        if let Some(words) = misquoted(self.assignment, reply, session) {
            let reminder =
                format!("Nothing that you read has the words \"{words}\". Quote exactly.");
            let message = format!("No file or tool has the quotation \"{words}\".");
            objections.backing.push(objection(reminder, Doubt::new(DoubtKind::Unfounded, message)));
        }
        if let Some(path) = left_with_a_blank(instruction, session) {
            let message = format!("{path} still has a placeholder to fill in.");
            objections
                .compliance
                .push(objection(message.clone(), Doubt::new(DoubtKind::Undone, message)));
        }
        if let Some(figure) = self.unfounded_figure(reply, session) {
            objections.has_unfounded_figure = objections.backing.is_empty();
            // Told the figure, a model that makes figures up would only hand it to the calculator.
            let reminder = match self.guide.distrusts_figures() {
                true => UNFOUNDED.to_owned(),
                false => grounds::reminder(&figure),
            };
            objections.backing.push(objection(reminder, grounds::doubt(&figure)));
        }
        // It stays among the open doubts, if the agent does not settle it.
        let ambiguity = unsettled_query(instruction, reply, session);
        objections.backing.extend(ambiguity.map(|reminder| Objection { reminder, doubt: None }));
        let unwritten = self.steering.unwritten(id, &session.tape().log().state());
        if let Some(path) = unwritten.or_else(|| falsely_saved(self.assignment, reply, session)) {
            let doubt =
                Doubt::new(DoubtKind::Undone, format!("It names {path}, but did not write it."));
            objections
                .compliance
                .push(objection(format!("You have not written {path}. {NOT_WRITTEN}"), doubt));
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
            session.forget_findings();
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

    fn unfounded_figure(&self, reply: &str, session: &Session<'_>) -> Option<String> {
        let Assignment { id, schema, instruction, .. } = self.assignment;
        let claim = Claim {
            reply,
            question: instruction,
            task: Some(id),
            is_typed: schema.is_some(),
            is_distrusted: self.guide.distrusts_figures() && session.has_tools(),
        };
        claim.unfounded_figure(session)
    }
}

/// What to say to an agent whose query can be read in two ways, which one more query would settle.
fn unsettled_query(instruction: &str, reply: &str, session: &Session<'_>) -> Option<String> {
    let calls = session.trail().calls();
    let is_of_a_query = |doubt: &Doubt| {
        let mut queries = calls.iter().filter(|call| call.tool == QUERY_TABLE);
        doubt.kind == DoubtKind::Ambiguous && queries.any(|call| call.doubts.contains(doubt))
    };
    let open = open_doubts(&calls, session.tools(), &[], (instruction, reply));
    let doubt = open.into_iter().find(is_of_a_query)?;
    Some(format!(
        "Your query is ambiguous. {} Run it again as you mean it, and then answer.",
        doubt.message
    ))
}

/// A file that the task was to save, if the reply says that it is saved and no call may have done so.
fn falsely_saved<'a>(
    task: &'a Assignment,
    reply: &'a str,
    session: &Session<'_>,
) -> Option<&'a str> {
    let claimed = wording::files_claimed(reply).filter(|path| task.instruction.contains(path));
    let can_write = session.tools().iter().any(|tool| tool.name == "write_file");
    let is_owed = wording::reports_saving(reply)
        || can_write && !task.instruction.to_lowercase().contains("if ");
    let asked = deliverables::named_in(&task.instruction).filter(|_| is_owed);
    let mut paths = claimed.chain(asked).peekable();
    paths.peek()?;
    let is_sole = is_sole_task(&session.tape().log().state());
    let writers =
        session.tools().iter().filter(|it| it.effect != Effect::Read && it.name != "remember");
    let writers = Vec::from_iter(writers.map(|it| &it.name));
    // Without a tool for it, an agent may be giving a later task the text to save.
    if task.stage != Stage::Agent || !is_sole && writers.is_empty() {
        return None;
    }
    let calls = session.trail().calls();
    let may_write = |call: &MadeCall, path: &str| {
        let is_it = |other: String| Path::new(&other).file_stem() == Path::new(path).file_stem();
        writers.contains(&&call.tool) && call.argument("path").is_none_or(is_it)
    };
    paths.find(|path| !calls.iter().any(|call| may_write(call, path)))
}

/// A quotation in the reply that nothing has of what the agent read.
fn misquoted<'r>(task: &Assignment, reply: &'r str, session: &Session<'_>) -> Option<&'r str> {
    let mut quotations = wording::quotations(reply).peekable();
    quotations.peek()?;
    let calls = session.trail().calls();
    let has_read = calls.iter().any(|call| !call.seen.is_empty());
    if !has_read || session.saw_images() || wording::asks_to_invent(&task.instruction) {
        return None;
    }
    let mut read = QuoteIndex::default();
    session.prompts().chain(calls.iter().map(|call| &*call.text)).for_each(|it| read.add(it, &[]));
    quotations.find(|words| read.find(words).is_none())
}

/// A file that the agent last saved with a mark such as `[INSERT TOTAL]`.
fn left_with_a_blank(instruction: &str, session: &Session<'_>) -> Option<String> {
    let calls = session.trail().calls();
    let last =
        calls.iter().rfind(|call| call.ok && ["write_file", "edit_file"].contains(&&*call.tool))?;
    let is_wanted = wording::asks_to_invent(instruction) || instruction.contains("template");
    (!is_wanted && last.argument("content")?.contains("[INSERT ")).then(|| last.argument("path"))?
}

/// Whether `call` ran a program, whose failure is a result like any other.
fn is_program(call: &MadeCall) -> bool {
    const OURS: [&str; 5] = ["_file", "_files", "_table", "calculator", "remember"];
    call.has_run && !OURS.iter().any(|name| call.tool.ends_with(name))
}

/// Whether `call` only looks or compares, so that to fail is to answer no.
fn is_a_look(call: &MadeCall) -> bool {
    let command = call.argument("command").unwrap_or_default();
    ["grep", "rg", "diff", "cmp", "test", "ls", "cat"]
        .contains(&command.split(' ').next().unwrap_or_default())
}

/// Whether it failed, or was never run though the instruction asks for it.
fn last_test_failed(instruction: &str, session: &Session<'_>) -> bool {
    let calls = session.trail().calls();
    let is_test = |call: &&MadeCall| {
        let is_named =
            ["test", "check", "build", "make", ".sh"].iter().any(|it| call.arguments.contains(it));
        call.tool != "run_command" || is_named && !is_a_look(call)
    };
    let mut programs = calls.iter().rev().filter(|call| is_program(call)).peekable();
    if programs.peek().is_none() {
        let may_run = session.tools().iter().any(|tool| tool.name == "run_command");
        return may_run && instruction.to_lowercase().contains("run the test");
    }
    // A pipe hides the exit code.
    let shows_failure =
        |call: &MadeCall| ["AssertionError", "FAILED"].iter().any(|it| call.text.contains(it));
    programs.find(is_test).is_some_and(|call| !call.ok || shows_failure(call))
}

/// A file of which the reply says that something is not in it, after one look at its start.
fn judged_by_its_start(task: &Assignment, reply: &str, session: &Session<'_>) -> Option<String> {
    let calls = session.trail().calls();
    let has_only_read = calls.iter().all(|call| ["read_file", "list_files"].contains(&&*call.tool));
    let views = Vec::from_iter(calls.iter().flat_map(|call| call.views.iter().cloned()));
    let whole_reads = calls.iter().filter(|call| call.ok && !call.arguments.contains("\"pages\""));
    let mut read = whole_reads
        .flat_map(|call| &call.seen)
        .filter(|(path, _)| task.instruction.contains(*path));
    let (path, _) =
        read.find(|(path, digest)| Coverage::of(&views, path, digest) == Coverage::Partial)?;
    (has_only_read && wording::asks_for_all(&task.instruction) && wording::reports_absence(reply))
        .then(|| path.clone())
}

/// Whether the agent tried its tools, got nothing from them or from a file, and answers as if it had.
fn is_baseless(assignment: &Assignment, reply: &str, session: &Session<'_>) -> bool {
    // A denial is reported as such, and trying another way round it is not wanted.
    let state = session.tape().log().state();
    let was_denied = state.task(assignment.id.as_str()).is_some_and(|it| !it.denials.is_empty());
    drop(state);
    let tally = session.tally();
    let calls = session.trail().calls();
    let ends_in_a_query = calls.last().is_some_and(|call| call.tool == QUERY_TABLE);
    let has_nothing = tally.calls > 0
        && tally
            .tools_used
            .iter()
            .all(|tool| tool == "remember" || tool == "list_files" && ends_in_a_query)
        && calls.iter().any(|call| !call.ok && call.tool != "remember")
        && assignment.attach.is_empty();
    if !has_nothing || was_denied {
        return false;
    }
    // That a path of its own invention is absent shows nothing.
    let asked = format!("{} {} {:?}", assignment.goal, assignment.instruction, assignment.item)
        .to_lowercase();
    let was_asked_for = |call: &MadeCall| {
        let path = call.argument("path").map(|path| path.to_lowercase());
        let stem = path.as_ref().and_then(|path| Path::new(path).file_stem()?.to_str());
        stem.is_none_or(|stem| asked.contains(stem))
    };
    let is_shown_by_failure = wording::reports_absence(reply)
        || calls.iter().any(is_program) && wording::reports_failure(reply);
    let has_looked =
        calls.iter().all(|call| call.has_run && is_a_look(call) && !call.text.contains("No such"));
    let is_an_answer = has_looked || is_shown_by_failure && calls.iter().any(was_asked_for);
    !is_an_answer
}

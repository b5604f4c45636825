//! The loop itself: think, act, observe, until the model answers.

use std::{borrow::Cow, sync::Arc};

use taskloom_journal::{RecordKind, Tape};
use taskloom_model::{Finish, ModelReply, NextMove};
use taskloom_protocol::{Digest, ToolCall, ToolSpec, Turn};
use taskloom_tool::{Output, ToolOutput};

use crate::{
    Agent, Brief, CallTally, Caller, Preamble, Section, Stop, Trail,
    allowance::Allowance,
    cut_results::READ_RESULT,
    history::History,
    records::PromptRecord,
    repetition::{Looping, Repetition},
    window::ContextWindow,
};

/// How often a garbled call is sent back.
const MAX_GARBLED: u32 = 2;
/// The lowest that a cap is raised to after it has cut a reply.
const LEAST_RAISED_CAP: u64 = 1024;

const EMPTY: &str = "Your reply was empty. Give your answer now, as plain message text.";
const CUT_CALL: &str = "your reply reached the output limit and this call was cut off, so it did \
                        not run. Send it again with shorter arguments, or in several parts.";
const REPEATING: &str = "Warning: you are repeating the same calls and getting the same results. \
                         Do something different, or answer with what you have.";
const WRAP_UP: &str = "You have reached the limit on steps, and can call no more tools. Say what you \
                       have found so far, and what is left undone.";

/// An agent at work on one brief. Whoever judges its answer can send that back and ask again.
pub struct Session<'a> {
    pub(crate) agent: Agent<'a>,
    pub(crate) tape: Tape,
    pub(crate) brief: Brief,
    pub(crate) caller: Option<Caller<'a>>,
    pub(crate) window: ContextWindow,
    pub(crate) history: History,
    /// Material that is too long to be in the brief until it has been condensed.
    pub(crate) unread: Option<Vec<Section>>,
    /// What stands in for the rounds that were dropped.
    pub(crate) past: Option<Section>,
    pub(crate) shrinks: u32,
    pub(crate) next: NextMove,
    /// The tools that the model sees, if those are fewer or simpler than the agent's.
    pub(crate) simplified: Option<Vec<ToolSpec>>,
    /// The only one of those that it sees in its next turn.
    pub(crate) only_tool: Option<ToolSpec>,
    repetition: Repetition,
    steps: u32,
    tally: CallTally,
    /// Whether the latest reply was made without the images.
    was_blind: bool,
    /// For [`Self::answer_if_it_fits`]: whether the latest reply reached its cap, and a higher one.
    was_cut: bool,
    raised_cap: Option<u64>,
}

/// The second chances that one answer has had.
#[derive(Default)]
struct Retries {
    garbled: u32,
    was_empty: bool,
    raised_cap: Option<u64>,
}

impl<'a> Session<'a> {
    /// Begins, or takes up what `tape` holds, with the prompts that it was begun with.
    pub fn open(
        mut agent: Agent<'a>,
        mut tape: Tape,
        mut brief: Brief,
        caller: Option<Caller<'a>>,
    ) -> Result<Self, Stop> {
        let slot = tape.step();
        let mut window = ContextWindow::of(agent.backend);
        let recorded = slot.recorded::<PromptRecord>(RecordKind::Prompt)?;
        let is_too_long = match &recorded {
            Some(record) => record.unread.is_some(),
            None => brief.section_tokens() > window.tokens(),
        };
        let unread = is_too_long.then(|| std::mem::take(&mut brief.sections));
        let unread_digest = unread.as_ref().map(Digest::of_serialized);
        if let Some(record) = recorded {
            if record.preamble != agent.preamble.digest {
                let recorded: Arc<Preamble> = tape.shared(&record.preamble)?;
                slot.expect("the system prompt", &recorded.system, &agent.preamble.system)?;
                slot.expect("a tool", &recorded.tool_lines(), &agent.preamble.tool_lines())?;
                agent.preamble = recorded;
            }
            slot.expect("the prompt", &record.brief.render(None), &brief.render(None))?;
            if let Some((recorded, today)) = record.unread.zip(unread_digest) {
                slot.expect("the material", recorded.as_str(), today.as_str())?;
            }
            brief = record.brief.into_owned();
            window = record.window;
            agent.max_steps = record.max_steps;
        } else {
            let preamble = agent.preamble.digest.clone();
            let max_steps = agent.max_steps;
            tape.share(&preamble, &agent.preamble);
            let brief = Cow::Borrowed(&brief);
            let record = PromptRecord { preamble, brief, window, max_steps, unread: unread_digest };
            slot.record(RecordKind::Prompt, &record, None);
        }
        let history = History::new(
            std::mem::take(&mut brief.earlier),
            brief.render(None),
            brief.images.clone(),
        );
        let repetition = Repetition::default();
        Ok(Self {
            agent,
            tape,
            brief,
            caller,
            window,
            history,
            unread,
            past: None,
            shrinks: 0,
            next: NextMove::Any,
            simplified: None,
            only_tool: None,
            repetition,
            steps: 0,
            tally: CallTally::default(),
            was_blind: false,
            was_cut: false,
            raised_cap: None,
        })
    }

    /// Runs until the model gives a plain reply that is whole and not empty.
    pub async fn answer(&mut self) -> Result<String, Stop> {
        let mut retries = Retries::default();
        loop {
            if self.steps >= self.agent.max_steps.max(1) {
                return Err(Box::pin(self.wrap_up()).await);
            }
            let ModelReply { turn, finish, usage, was_blind, .. } =
                self.think(retries.raised_cap).await?;
            self.was_blind = was_blind;
            match finish {
                Finish::Malformed(advice) if retries.garbled == MAX_GARBLED => {
                    return Err(Stop::failed(format!(
                        "the model kept garbling its tool call: {advice}"
                    )));
                }
                Finish::Malformed(advice) => {
                    retries.garbled += 1;
                    if !turn.text.trim().is_empty() {
                        self.history.push_turn(Turn::new(turn.text, Vec::new()));
                    }
                    self.send_back(&advice)?;
                }
                _ if !turn.calls.is_empty() => {
                    let used = usage.map_or(0, |usage| usage.output_tokens);
                    let was_cut = finish == Finish::Length;
                    retries = Retries {
                        raised_cap: self
                            .window
                            .reply_cap
                            .filter(|_| was_cut)
                            .map(|_| self.raise(used)),
                        ..Retries::default()
                    };
                    self.act(turn, was_cut).await?;
                }
                Finish::Length if retries.raised_cap.is_none() => {
                    retries.raised_cap =
                        Some(self.raise(usage.map_or(0, |usage| usage.output_tokens)));
                }
                Finish::Length => {
                    let reason = "the reply was cut off at the output limit, twice".to_owned();
                    return Err(Stop::Failed {
                        reason,
                        findings: Some(turn.text).filter(|text| !text.is_empty()),
                    });
                }
                _ if !turn.text.trim().is_empty() => {
                    let text = turn.text.clone();
                    self.history.push_turn(turn);
                    return Ok(text);
                }
                _ if retries.was_empty => {
                    return Err(Stop::failed("the model's reply was empty, twice"));
                }
                _ => {
                    retries.was_empty = true;
                    self.send_back(EMPTY)?;
                }
            }
        }
    }

    /// As [`Self::answer`], for a caller that can ask for less. None if the request overflows the
    /// window or the reply reaches its cap, so that nothing is condensed and no cap is raised.
    pub async fn answer_if_it_fits(&mut self) -> Result<Option<String>, Stop> {
        if self.unread.is_some() || !self.window.has_room_after(self.estimate()) {
            return Ok(None);
        }
        let Some(ModelReply { turn, finish, was_blind, .. }) =
            self.think_as_it_is(self.raised_cap).await?
        else {
            return Ok(None);
        };
        self.was_blind = was_blind;
        self.was_cut = finish == Finish::Length;
        if self.was_cut {
            return Ok(None);
        }
        if turn.text.trim().is_empty() || !turn.calls.is_empty() {
            self.send_back(EMPTY)?;
            return self.answer().await.map(Some);
        }
        let text = turn.text.clone();
        self.history.push_turn(turn);
        Ok(Some(text))
    }

    /// Gives [`Self::answer_if_it_fits`] a higher cap, if the last one cut its reply and was the first.
    pub fn raise_cap(&mut self) -> bool {
        let can_raise = self.was_cut && self.raised_cap.is_none();
        if can_raise {
            self.raised_cap = Some(self.raise(0));
        }
        can_raise
    }

    /// Drops what the model said beside its calls, as it is to say all of it anew.
    pub fn forget_findings(&mut self) {
        self.tally.said_while_saving.clear();
    }

    /// Tells the model what was wrong with its last reply.
    pub fn send_back(&mut self, note: &str) -> Result<(), Stop> {
        let slot = self.tape.aside("note");
        match slot.recorded::<String>(RecordKind::Note)? {
            Some(recorded) => {
                slot.expect("a message to the model", &recorded, note)?;
                self.history.push_note(&recorded);
            }
            None => {
                slot.record(RecordKind::Note, &note, None);
                self.history.push_note(note);
            }
        }
        Ok(())
    }

    /// Shows the model these in place of the agent's tools, whose names they must have.
    pub fn simplify_tools(&mut self, tools: Vec<ToolSpec>) {
        self.simplified = Some(tools);
    }

    /// Asks that the model go on with a call, of the simplified tool `name` if it has that.
    pub fn expect_a_call(&mut self, name: Option<&str>) {
        self.next = NextMove::Call;
        let mut tools = self.simplified.iter().flatten();
        self.only_tool = tools.find(|tool| Some(tool.name.as_str()) == name).cloned();
    }

    /// What the model was told before its first call.
    pub fn prompts(&self) -> impl Iterator<Item = &str> {
        let Brief { context, sections, instruction, .. } = &self.brief;
        let prompts = [&self.agent.preamble.system, context, instruction];
        let sections = sections.iter().chain(&self.past).map(|section| &section.text);
        prompts.into_iter().chain(sections).map(String::as_str)
    }

    /// What its job's result rests on.
    pub fn trail(&self) -> &'a Trail {
        self.agent.trail
    }

    /// Whether the model was shown an image, of its brief or of one of its calls.
    pub fn saw_images(&self) -> bool {
        (!self.brief.images.is_empty() || self.tally.saw_images) && !self.was_blind
    }

    /// Whether the model can call a tool.
    pub fn has_tools(&self) -> bool {
        self.caller.is_some()
    }

    /// The tools that it has.
    pub fn tools(&self) -> &[ToolSpec] {
        self.agent.preamble.tools()
    }

    /// Whether the model has called a tool.
    pub fn tried_a_tool(&self) -> bool {
        self.tally.calls > 0
    }

    /// What its tool calls have come to.
    pub fn tally(&self) -> &CallTally {
        &self.tally
    }

    /// What its tool calls have shown since this was last asked, if its caller was told to keep that.
    pub fn take_shown(&mut self) -> Vec<Output> {
        let shown = self.caller.as_mut().and_then(|caller| caller.shown.as_mut());
        shown.map(std::mem::take).unwrap_or_default()
    }

    /// The session's tape, for work that belongs beside its present step.
    pub fn tape(&self) -> &Tape {
        &self.tape
    }

    fn raise(&self, used: u64) -> u64 {
        used.max(self.window.reply_cap.unwrap_or(0)).saturating_mul(4).max(LEAST_RAISED_CAP)
    }

    async fn act(&mut self, mut turn: Turn, was_cut: bool) -> Result<(), Stop> {
        self.steps += 1;
        self.only_tool = None;
        let spare =
            self.window.capacity().saturating_sub(self.fixed_tokens() + self.history.task_tokens());
        let allowance = Allowance::for_each_of(turn.calls.len(), spare, &self.window);

        let mut results: Vec<_> = turn
            .calls
            .iter()
            .map(|call| self.answer_unrun(call, was_cut, allowance.page))
            .collect();
        let to_run: Vec<_> = turn
            .calls
            .iter()
            .zip(&results)
            .filter(|(_, unrun)| unrun.is_none())
            .map(|(call, _)| call)
            .collect();
        if let Some(caller) = &mut self.caller {
            caller.result_tokens = Some(allowance.whole);
            let records = caller.call(&mut self.tape, &to_run).await?;
            self.tally.add(&turn.text, &records, self.agent.preamble.tools());
            let empty = results.iter_mut().filter(|result| result.is_none());
            empty.zip(records).for_each(|(result, record)| *result = Some(record.output));
        }
        let results: Vec<ToolOutput> = results.into_iter().flatten().collect();
        let looping =
            self.repetition.observe(turn.calls.iter().zip(results.iter().map(|it| &*it.text)));
        if looping == Looping::Stuck {
            let names: Vec<_> = turn.calls.iter().map(|call| call.name.as_str()).collect();
            let names = names.join(", ");
            return Err(Stop::failed(format!(
                "stuck in a loop: it kept repeating the same calls ({names}) with the same results"
            )));
        }
        turn.calls
            .iter_mut()
            .filter(|call| was_cut && is_unfinished(call))
            .for_each(|call| call.arguments = "{}".into());
        let calls = turn.calls.clone();
        self.history.push_turn(turn);
        for (call, result) in calls.into_iter().zip(results) {
            let allowance =
                if call.name == READ_RESULT { allowance.with_footer() } else { allowance };
            self.history.push_result(call.id, result, allowance, self.agent.trail);
        }
        self.next = match looping {
            Looping::Suspected => NextMove::Answer,
            _ => NextMove::Any,
        };
        if looping == Looping::Suspected { self.send_back(REPEATING) } else { Ok(()) }
    }

    /// The result of a call that reaches no tool.
    fn answer_unrun(&self, call: &ToolCall, was_cut: bool, tokens: u64) -> Option<ToolOutput> {
        if was_cut && is_unfinished(call) {
            Some(ToolOutput::error(CUT_CALL))
        } else if call.name == READ_RESULT && !self.history.cut.is_empty() {
            Some(ToolOutput::text(self.history.cut.read(&call.arguments, tokens)))
        } else if self.caller.is_none() {
            Some(ToolOutput::error("you have no tools here. Reply with plain message text."))
        } else {
            None
        }
    }

    /// Saves the findings. The history goes as text, since some servers refuse calls without tools.
    async fn wrap_up(&mut self) -> Stop {
        if self.caller.is_none() {
            return Stop::failed("the model kept calling tools, though it has none");
        }
        let mut brief = self.brief.clone();
        brief.sections.extend(self.past.clone());
        brief.sections.push(Section::new("your steps so far", self.history.transcript()));
        brief.instruction = format!("{}\n\n{WRAP_UP}", brief.instruction);
        let reason = format!("no answer within max_steps ({} steps)", self.steps);
        let system = self.agent.preamble.system.clone();
        let reporter = Agent { max_steps: 1, ..self.agent.helper(&system) };
        match Stop::tolerate(reporter.ask(self.tape.branch("wrap-up"), brief).await) {
            Ok(findings) => Stop::Failed { reason, findings },
            Err(stop) => stop,
        }
    }
}

fn is_unfinished(call: &ToolCall) -> bool {
    serde_json::from_str::<serde::de::IgnoredAny>(&call.arguments).is_err()
}

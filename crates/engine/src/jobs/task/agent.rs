//! A task that an executor agent does: its first message, and sending its answers back until one
//! will do.

use serde_json::Value;
use taskloom_agent::{Agent, Backend, Brief, CallTally, Caller, Session, Stop};
use taskloom_formats::QuoteIndex;
use taskloom_journal::Tape;
use taskloom_memory::Audience;
use taskloom_model::Guidance;
use taskloom_protocol::{DoubtKind, Outcome, Role};
use taskloom_tool::Output;
use taskloom_tools::Attachment;

use super::{
    assignment::{Assignment, Stage, is_sole_task},
    attachments::Attachments,
    objections::{Objections, Objector},
    open_doubts::open_doubts,
    resources::TaskResources,
};
use crate::{
    agents::models::AgentId,
    guidance::{self, GuidedTask, Steering},
    jobs::{
        answer_listener, brief_for,
        check::{self, Checker, MAX_SEND_BACKS, Pictures, Shown, Verdict, evidence},
        context::JobContext,
        memory,
    },
};

const NO_TOOL: &str = "You answered without calling a tool. This task must be done with your \
                       tools: call them, and then answer.";
const MERGE: &str = "\n\nThe work has been done in parts, whose outputs are above. Give the result \
                     of the whole task from them.";
/// Fewer bytes than this beside a call only announce it, unless they state something.
const SHORTEST_FINDINGS: usize = 40;

pub(super) async fn run(
    context: JobContext<'_>,
    assignment: &Assignment,
    TaskResources { backend, preamble, .. }: &TaskResources,
    mut caller: Caller<'_>,
    checker: &Checker<'_>,
    tape: Tape,
) -> Result<Outcome, Stop> {
    let is_chat = context.settings.is_chat();
    let Assignment { spec, goal, instruction, schema, attach, .. } = assignment;
    let has_tools = !preamble.tools().is_empty();
    let log = tape.log().clone();
    let listener = answer_listener(&log, || {
        let state = log.state();
        is_sole_task(&state) && state.lineage(&assignment.id).count() == 1
    });
    let enforced_schema = schema.clone().map(evidence::for_servers);
    let mut agent = context.agents.agent(Role::Executor, backend, preamble.clone());
    let ceiling = if context.settings.options.confined { agent.max_steps } else { u32::MAX };
    agent.max_steps = spec.max_steps.unwrap_or(agent.max_steps).min(ceiling);
    agent.schema = enforced_schema.as_ref();
    agent.listener = Some(&listener);

    let mut brief = brief(context, assignment, backend, &tape).await?;
    let (attached, merged) = match attach.is_empty() {
        true => Default::default(),
        false => {
            Box::pin(read_attachments(context, attach, &mut brief, &agent, has_tools, &tape))
                .await?
        }
    };
    let has_images = attached.records.iter().any(|it| !it.output.images.is_empty());
    let mut is_all_images = attached.files.iter().all(Attachment::is_all_images);
    let mut quotable = schema
        .iter()
        .any(evidence::asks_for_quotes)
        .then(|| index_of(context, assignment, &attached));
    attached.records.iter().for_each(|record| caller.take_note_of(record));
    caller.shown = quotable.is_some().then(Vec::new);
    drop(attached);

    if let Some(merged) = merged.filter(|_| !has_tools && assignment.inputs.is_empty()) {
        let shown = quotable.as_ref().map(|text| Shown {
            text,
            pictures: Pictures::None,
            strikes_invented: false,
        });
        let verdict =
            Box::pin(checker.judge(&tape.branch("merged"), &merged.to_string(), shown)).await?;
        if let Verdict::Accepted(mut outcome) = verdict {
            outcome.doubts.extend(open_doubts(
                &context.agents.trail.calls(),
                &[],
                &[],
                (instruction, ""),
            ));
            return Ok(*outcome);
        }
    }
    // A person reads a chat's replies, and can steer and doubt them.
    let guide = match is_chat {
        true => guidance::guide(Guidance::None),
        false => context.guide(AgentId::of_task(spec), &tape).await?,
    };
    let is_from_scratch = attach.is_empty() && assignment.stage == Stage::Agent;
    let mut steering = Steering::default();
    if is_from_scratch && has_tools {
        let task =
            GuidedTask { access: context.access, agent: &agent, instruction, goal, tape: &tape };
        steering = guide.steer(task, &mut brief, &mut caller).await?;
    }
    let mut session = Session::open(agent, tape, brief, has_tools.then_some(caller))?;
    let needs_a_call = steering.begin(&mut session, is_from_scratch && spec.require_tool);
    let mut objector = Objector::new(assignment, guide, steering);
    let mut send_backs = 0;
    loop {
        let reply = session.answer().await?;
        if !is_chat && let Some(reason) = check::admitted_failure(&reply) {
            return Err(Stop::failed(reason));
        }
        let reply = match schema.is_none() && !is_chat {
            true => with_findings(reply, session.tally()),
            false => reply,
        };
        let objections =
            if is_chat { Objections::default() } else { objector.objections_to(&reply, &session) };
        if objector.raise(&objections, &mut session)? {
            continue;
        }
        let has_images = (has_images || session.tally().saw_images) && backend.profile().images;
        if let Some(index) = &mut quotable {
            for Output { text, passages, images, .. } in session.take_shown() {
                is_all_images &=
                    passages.iter().filter(|it| !it.range.is_empty()).count() <= images.len();
                index.add(&text, &passages);
            }
        }
        let shown = quotable.as_ref().map(|text| Shown {
            text,
            pictures: match has_images {
                true if is_all_images => Pictures::All,
                // One picture in a long document must not excuse every quote at once.
                true if send_backs > 0 => Pictures::Some,
                _ => Pictures::None,
            },
            strikes_invented: send_backs > 0 && guide.strikes_invented_quotes(),
        });
        let verdict = match needs_a_call && !session.tried_a_tool() {
            true => Verdict::Rejected(NO_TOOL.to_owned()),
            false => checker.judge(session.tape(), &reply, shown).await?,
        };
        match verdict {
            Verdict::Accepted(mut outcome) => {
                let denials = log.state().task(assignment.id.as_str()).map(|it| it.denials.clone());
                let calls = context.agents.trail.calls();
                let open = open_doubts(
                    &calls,
                    preamble.tools(),
                    &denials.unwrap_or_default(),
                    (instruction, &reply),
                );
                // In a chat, the person has seen each call that failed or that they denied.
                outcome
                    .doubts
                    .extend(open.into_iter().filter(|it| !is_chat || it.kind != DoubtKind::Undone));
                outcome.doubts.extend(objections.into_doubts());
                outcome.had_default_tools = spec.tools.is_empty() && !assignment.groups.is_empty();
                return Ok(*outcome);
            }
            Verdict::Rejected(defect) | Verdict::Misquoted { defect, .. }
                if send_backs < MAX_SEND_BACKS =>
            {
                session.send_back(&defect)?
            }
            Verdict::Rejected(defect) => return Err(check::rejected(&defect)),
            Verdict::Misquoted { quotes, .. } => {
                return Err(check::misquoted(&quotes, &assignment.attach));
            }
        }
        send_backs += 1;
    }
}

async fn read_attachments(
    context: JobContext<'_>,
    paths: &[String],
    brief: &mut Brief,
    agent: &Agent<'_>,
    has_tools: bool,
    tape: &Tape,
) -> Result<(Attachments, Option<Value>), Stop> {
    let mut caller = context.private_caller(tape);
    caller.result_tokens = Some(agent.capacity() / 2);
    let attachments = Attachments::read(paths, caller, tape).await?;
    let merged = attachments.add_to(brief, agent, has_tools, tape).await?;
    Ok((attachments, merged))
}

async fn brief(
    context: JobContext<'_>,
    Assignment { goal, instruction, schema, inputs, stage, item, groups, .. }: &Assignment,
    backend: &Backend,
    tape: &Tape,
) -> Result<Brief, Stop> {
    let demands = check::describe(schema.as_ref());
    let heading = if goal.is_empty() { "" } else { "Your task: " };
    let mut brief = brief_for(goal, format!("{demands}{heading}{instruction}"));
    brief.earlier.clone_from(&context.settings.conversation);
    brief.sections.clone_from(inputs);
    if *stage != Stage::Agent {
        brief.instruction += MERGE;
        return Ok(brief);
    }
    let audience = match item {
        Some(_) => Audience::Item,
        None if groups.iter().any(|group| group == "data") => Audience::TableReader,
        None => Audience::Other,
    };
    brief
        .sections
        .extend(memory::recall(context, tape, (instruction, inputs), audience, backend).await?);
    Ok(brief)
}

/// What a task is given to quote from before it calls a tool.
fn index_of(
    context: JobContext<'_>,
    assignment: &Assignment,
    attached: &Attachments,
) -> QuoteIndex {
    let mut index = QuoteIndex::default();
    attached
        .files
        .iter()
        .map(Attachment::quotable)
        .for_each(|it| index.add(&it.text, &it.passages));
    for input in &assignment.inputs {
        // In JSON, a quotation mark or a line break is not what it stands for.
        match serde_json::from_str::<Value>(&input.text) {
            Ok(json @ (Value::Array(_) | Value::Object(_))) => add_strings(&mut index, &json),
            _ => index.add(&input.text, &[]),
        }
    }
    add_strings(&mut index, &context.settings.input_values());
    // Beside any other material, what the instruction quotes is an example.
    if attached.files.is_empty() && assignment.inputs.is_empty() && assignment.groups.is_empty() {
        index.add(&assignment.instruction, &[]);
    }
    index
}

fn add_strings(index: &mut QuoteIndex, json: &Value) {
    match json {
        Value::String(text) => index.add(text, &[]),
        Value::Array(items) => items.iter().for_each(|item| add_strings(index, item)),
        Value::Object(fields) => fields.values().for_each(|field| add_strings(index, field)),
        _ => {}
    }
}

/// The agent's reply, after the findings that it gave beside the calls that saved them, unless the
/// reply may say all that again.
fn with_findings(reply: String, tally: &CallTally) -> String {
    let findings = tally.said_while_saving.join("\n\n");
    let mut figures = findings.split(|c: char| !c.is_ascii_digit());
    let says_more = findings.len() > reply.len() || figures.any(|it| !reply.contains(it));
    let is_statement = findings.split(' ').any(|word| ["is", "are", "was", "has"].contains(&word));
    match says_more && (findings.len() >= SHORTEST_FINDINGS || is_statement) {
        true => format!("{findings}\n\n{reply}"),
        false => reply,
    }
}

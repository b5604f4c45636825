//! A run's dealings with long-term memory. None of them can fail the run.

mod layouts;
pub(crate) mod origins;

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    mem,
    sync::atomic::{AtomicU32, Ordering},
};

use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::{Value, json};
use taskloom_agent::{Backend, Brief, RECALLED, Section, Stop};
use taskloom_journal::{Journal, RecordKind, Tape};
use taskloom_memory::{
    Audience, Finished, MemoryError, Recalled, RunMemory, Summarizer, digest_of,
};
use taskloom_protocol::{
    Digest, EventKind, Role, RunState, TaskId, TaskState, TaskStatus, ToldMemory,
    text::{excerpt, plain, prefix_within},
};

use self::origins::Intake;
use super::context::JobContext;
use crate::{agents::Agents, settings::Origin};

/// The most tokens of memory that go into a prompt.
const RECALL_TOKENS: u64 = 600;
/// More of a result than the summarizer is ever shown.
const RESULT_BYTES: usize = 8000;
/// How many tables, and how many files, an episode names.
const MAX_PLACES: usize = 5;

/// What the memory held about `query` as the run began, and what the task's ancestors noted.
pub(crate) async fn recall(
    context: JobContext<'_>,
    tape: &Tape,
    (query, inputs): (&str, &[Section]),
    audience: Audience,
    backend: &Backend,
) -> Result<Vec<Section>, Stop> {
    let memory = context.memory_to_search(tape);
    let tokens = RECALL_TOKENS.min(backend.profile().context_window / 16);
    let recalled = async |memory: &RunMemory| {
        let Recalled { text, ids } = match context.agents.cache.recalled() {
            Some([]) => Recalled::default(),
            // Version 0.1.1 did not record which entries it told.
            Some([Section { text, memories, .. }]) if !memories.is_empty() => {
                let earlier = Recalled { text: text.clone(), ids: memories.clone() };
                let job = context.agents.cache.job();
                let brief = String::from_iter(inputs.iter().map(|it| &*it.text).chain([query]));
                let is_unused =
                    |line: &str| job.is_some_and(|it| !it.memory_use.took_from(line, &brief));
                memory.told_again(&earlier, &files_if_unchanged(context).await, is_unused).await?
            }
            _ => memory.recall(query, audience, tokens).await?,
        };
        let section = Section::new("memory of earlier runs, which may be out of date", text);
        Ok(Vec::from_iter((!ids.is_empty()).then_some(Section { memories: ids, ..section })))
    };
    let mut sections = once(tape, RECALLED, memory.map(recalled)).await?;
    sections.extend(once(tape, "notes", memory.map(|memory| notes(memory, tape, tokens))).await?);
    Ok(sections)
}

/// The files that the job read in the earlier run, or none if one of them has changed.
async fn files_if_unchanged(context: JobContext<'_>) -> Vec<String> {
    let seen = context.agents.cache.job().into_iter().flat_map(|job| job.files_seen());
    let seen = Vec::from_iter(seen.map(|(path, digest)| (path.clone(), digest.clone())));
    let folder = context.access.folder.path.clone();
    let look = move || {
        let is_same = |(path, then): (String, Digest)| {
            (digest_of(&folder.join(&path))? == then).then_some(path)
        };
        seen.into_iter().map(is_same).collect::<Option<_>>()
    };
    tokio::task::spawn_blocking(look).await.ok().flatten().unwrap_or_default()
}

/// What is on the tape under `name`, or else what `look` finds.
async fn once(
    tape: &Tape,
    name: &str,
    look: Option<impl Future<Output = Result<Vec<Section>, MemoryError>>>,
) -> Result<Vec<Section>, Stop> {
    let slot = tape.aside(name);
    if slot.count(RecordKind::Recall) > 0 {
        return Ok(slot.recorded(RecordKind::Recall)?.unwrap_or_default());
    }
    let Some(look) = look else { return Ok(Vec::new()) };
    let sections = look.await.unwrap_or_else(|error| {
        tape.log().warn(format!("memory could not be read: {error}"));
        Vec::new()
    });
    // Nothing is recorded when nothing is found, which is the usual case.
    if !sections.is_empty() {
        let told = sections.iter().flat_map(|it| it.memories.iter().zip(it.text.lines()));
        let memories = Vec::from_iter(told.map(|(id, line)| ToldMemory::new(id, line)));
        let event = (!memories.is_empty()).then_some(EventKind::MemoriesTold { memories });
        slot.record(RecordKind::Recall, &sections, event);
    }
    Ok(sections)
}

async fn notes(memory: &RunMemory, tape: &Tape, tokens: u64) -> Result<Vec<Section>, MemoryError> {
    let noters =
        tape.task().map(|task| noting_ancestors(&tape.log().state(), task)).unwrap_or_default();
    if noters.is_empty() {
        return Ok(Vec::new());
    }
    let notes = memory.notes().await?.into_iter().filter(|(task, _)| noters.contains(task));
    let notes: String = notes.map(|(task, text)| format!("- {text} (task {task})\n")).collect();
    Ok(vec![Section::new("notes of earlier tasks", prefix_within(notes.trim_end(), 2 * tokens))])
}

/// The tasks upstream of `task`, items included, that called `remember`.
fn noting_ancestors(state: &RunState, task: &TaskId) -> HashSet<TaskId> {
    if !state.tools_used.contains("remember") {
        return HashSet::new();
    }
    let ancestors = state.upstream_of(task).into_iter().filter_map(|id| state.task(id.as_str()));
    let members = ancestors.flat_map(|it| state.tree_of(it.spec.id.clone(), it));
    members
        .filter(|(_, member)| member.tool_calls.contains_key("remember"))
        .map(|(id, _)| id)
        .collect()
}

/// Has the summarizer distil the run into memory.
pub(crate) async fn distil(
    context: JobContext<'_>,
    journal: &Journal,
    memory: &RunMemory,
    tape: Tape,
) -> Result<(), Stop> {
    let folder = context.settings.options.folder();
    let mut intake = Intake::of(journal, tape.log().run_id()).await?;
    let has_read_tables = !intake.tables.is_empty();
    let layouts = mem::take(&mut intake.tables).into_layouts(context.access).await;
    memory.keep_layouts(layouts).await.map_err(Stop::failed)?;
    let mut provenance = intake.into_provenance(tape.log(), folder).await;
    let finished = {
        let state = tape.log().state();
        let results = state
            .planned()
            .filter_map(|task| Some((task.spec.id.clone(), result_of(&state, task)?)));
        if !provenance.reads.is_empty() {
            provenance.inputs = inputs(&state);
        }
        Finished {
            goal: state.goal.clone(),
            answer: state.answer.clone().unwrap_or_default(),
            tasks: results.collect(),
            whereabouts: whereabouts(&state),
            exchanges: state.questions.exchanges().to_vec(),
            plan: plan_worth_offering(&state)
                .filter(|_| context.settings.origin == Origin::Planner),
            is_one_lookup: has_read_tables && is_one_sound_task(&state),
            provenance,
        }
    };
    let summarizer = AgentSummarizer::new(context.agents, tape);
    memory.distil(&finished, &summarizer).await.map_err(Stop::failed)?;
    summarizer.into_failure().map_or(Ok(()), Err)
}

fn is_one_sound_task(state: &RunState) -> bool {
    let tasks = Vec::from_iter(state.planned());
    matches!(tasks[..], [only] if only.status == TaskStatus::Completed) && state.doubts().is_empty()
}

/// The plan as a planner writes it, if it worked and has more to it than one agent's instruction.
fn plan_worth_offering(state: &RunState) -> Option<String> {
    let tasks = Vec::from_iter(state.planned().map(|task| &*task.spec));
    let has_worked =
        state.planned().all(|it| it.status == TaskStatus::Completed) && state.doubts().is_empty();
    let is_worth_it = tasks.len() > 1 || tasks.iter().any(|task| task.table.is_some());
    (has_worked && is_worth_it).then(|| json!({"tasks": tasks}).to_string())
}

fn result_of(state: &RunState, task: &TaskState) -> Option<String> {
    if let Some(error) = task.error() {
        return Some(format!("{}: {error}", task.status));
    }
    if let Some(doubt) =
        state.tree_of(task.spec.id.clone(), task).find_map(|it| it.1.doubts().first())
    {
        return Some(format!("Its result is in doubt, and is no fact: {}", doubt.message));
    }
    let output = plain(task.output()?);
    let output = excerpt(&output, RESULT_BYTES);
    let failed = state.items_of(task).filter(|(_, item)| item.error().is_some()).count();
    Some(match state.items_of(task).count() {
        0 => output.into_owned(),
        items => format!("{items} items, of which {failed} failed. They begin: {output}"),
    })
}

/// Where a later run can find the rows and files that no summary has room for.
fn whereabouts(state: &RunState) -> String {
    let tables = state.planned().filter_map(|task| {
        let items = Some(state.items_of(task).count()).filter(|&items| items > 0)?;
        Some(format!("{items} rows from `taskloom rows {} {}`", state.run_id, task.spec.id))
    });
    let written =
        state.writes.iter().filter(|(_, it)| it.after.is_some() && !it.path.ends_with('/'));
    let files = BTreeSet::from_iter(written.map(|(_, write)| write.path.clone()));
    let places = Vec::from_iter(tables.take(MAX_PLACES).chain(files.into_iter().take(MAX_PLACES)));
    if places.is_empty() { String::new() } else { format!("Results: {}.", places.join(", ")) }
}

/// For each task, its dependencies and the tasks inside it.
fn inputs(state: &RunState) -> HashMap<TaskId, Vec<TaskId>> {
    let of_task = |(id, task): (TaskId, &TaskState)| {
        let inner = state.items_of(task).chain(state.subtasks_of(task)).map(|(id, _)| id);
        (id, inner.chain(task.spec.depends_on.iter().cloned()).collect())
    };
    state.tasks().map(of_task).collect()
}

/// The summarizer role, as the memory asks for it.
pub(crate) struct AgentSummarizer<'a> {
    agents: &'a Agents,
    tape: Tape,
    asked: AtomicU32,
    failure: Mutex<Option<Stop>>,
}

impl<'a> AgentSummarizer<'a> {
    pub(crate) fn new(agents: &'a Agents, tape: Tape) -> Self {
        Self { agents, tape, asked: AtomicU32::new(0), failure: Mutex::default() }
    }

    /// Why the last request that failed did.
    pub(crate) fn into_failure(self) -> Option<Stop> {
        self.failure.into_inner()
    }
}

#[async_trait]
impl Summarizer for AgentSummarizer<'_> {
    async fn ask(&self, system: &str, input: &str, schema: Option<&Value>) -> Option<String> {
        let backend = self.agents.backend(Role::Summarizer);
        let mut agent = self.agents.without_tools(Role::Summarizer, &backend, system);
        agent.schema = schema;
        let sections = vec![Section::new("material", input)];
        let brief = Brief {
            sections,
            instruction: "Reply as the system prompt says.".into(),
            ..Brief::default()
        };
        // Named by its input, since what is due for consolidation can change before a resume.
        let name = format!("{}-{}", self.asked.fetch_add(1, Ordering::Relaxed), Digest::of(input));
        agent
            .ask(self.tape.branch(&name), brief)
            .await
            .map_err(|stop| *self.failure.lock() = Some(stop))
            .ok()
    }
}

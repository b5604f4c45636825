//! Turns a finished run into an episode and facts. Doing it twice stores nothing twice.
//!
//! The summarizer sees what the run produced and, apart from that, the related facts that it may
//! correct. One that it only repeats is dropped, so memory does not feed on itself.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    fmt::Write,
    sync::Arc,
};

use async_trait::async_trait;
use serde_json::{Value, json};
use taskloom_protocol::{
    Digest, TaskId,
    text::{embedded_json, excerpt, plain},
};

use crate::{
    Entry, Kind, MemoryError, Origin, RunMemory, Witness,
    backing::backing,
    blocking,
    consolidate::consolidate_if_grown,
    entry::{USER, digest, wording},
    kind_of,
    origin::Standing,
    store::{Inserted, NewEntry, Select},
    words::{fold, terms, tokens},
};

/// Bytes of the summarizer's input for each of: the goal, the answer, all tasks, all notes.
const SECTION_BYTES: usize = 4000;
const MAX_ITEMS: usize = 40;
const MAX_FACTS: usize = 16;
/// How many known facts the summarizer is shown, and how long one may be.
const MAX_KNOWN: usize = 12;
const KNOWN_BYTES: usize = 300;
/// Bytes kept of a goal, an episode or a fact.
const KEPT_BYTES: usize = 1000;

/// A chat model, as memory uses one.
#[async_trait]
pub trait Summarizer: Send + Sync {
    /// The reply to `input`, or none if it failed, was empty or was cut off.
    async fn ask(&self, system: &str, input: &str, schema: Option<&Value>) -> Option<String>;
}

/// What a run came to.
#[derive(Clone, Debug, Default)]
pub struct Finished {
    /// What was asked.
    pub goal: String,
    /// What was answered.
    pub answer: String,
    /// Each task's output or error.
    pub tasks: Vec<(TaskId, String)>,
    /// Where results can be had that the answer does not hold, as a sentence. It may be empty.
    pub whereabouts: String,
    /// What people were asked, each with their answer.
    pub exchanges: Vec<(String, String)>,
    /// The planner's plan as JSON, if it worked and is worth offering again.
    pub plan: Option<String>,
    /// Whether it had one task, which got its result from tables and is not in doubt.
    pub is_one_lookup: bool,
    /// The files that the results came from.
    pub provenance: Provenance,
}

/// Which files a run's results came from.
#[derive(Clone, Debug, Default)]
pub struct Provenance {
    /// What each task that used the folder read there.
    pub reads: HashMap<TaskId, Origin>,
    /// The tasks that each task had results from.
    pub inputs: HashMap<TaskId, Vec<TaskId>>,
    /// For each [kind](crate::kind_of) of file that was read, a digest of the names.
    pub listings: BTreeMap<String, Digest>,
    /// All that the run saw which could show a fact, or nothing if that is too much.
    pub witnesses: Arc<[Witness]>,
}

impl Finished {
    /// Whether a summarizer could only repeat it, as with a short answer from a table.
    fn is_own_summary(&self) -> bool {
        const LONGEST_ANSWER: usize = 600;
        const TELLS_OF_THE_USER: &str =
            "always never remember prefer henceforth future i my we our";
        let is_telling = |word: &str| TELLS_OF_THE_USER.split(' ').any(|it| it == word);
        let goal = fold(&self.goal);
        self.is_one_lookup
            && self.exchanges.is_empty()
            && self.answer.len() <= LONGEST_ANSWER
            && !goal.contains("from now")
            && !tokens(&goal).any(is_telling)
    }
}

impl Provenance {
    /// What `task` and all before it read, or without one what the whole run did.
    fn of(&self, task: Option<&TaskId>) -> Vec<Origin> {
        let mut tasks = task.map_or_else(|| Vec::from_iter(self.reads.keys()), |task| vec![task]);
        let mut visited = HashSet::new();
        let mut whole: Option<Origin> = None;
        while let Some(task) = tasks.pop() {
            if !visited.insert(task) {
                continue;
            }
            tasks.extend(self.inputs.get(task).into_iter().flatten());
            if let Some(Origin { folder, files, listings, .. }) = self.reads.get(task) {
                let blank = || Origin { folder: folder.clone(), ..Origin::default() };
                let whole = whole.get_or_insert_with(blank);
                whole.files.extend(files.clone());
                whole.listings.extend(listings.clone());
            }
        }
        // What comes of several files of a kind, such as the cheapest quote, may not hold with one more.
        if let Some(Origin { files, listings, .. }) = &mut whole {
            let mut met = HashSet::new();
            let several =
                files.keys().map(|file| kind_of(file)).filter(|it| !met.insert(it.clone()));
            listings.extend(
                several.filter_map(|kind| Some((kind.clone(), self.listings.get(&kind)?.clone()))),
            );
        }
        Vec::from_iter(whole)
    }
}

/// A fact as the summarizer gave it.
pub(crate) struct Claim {
    pub entry: Entry,
    /// The earlier beliefs that it corrects.
    pub replaces: Vec<String>,
}

impl RunMemory {
    /// Stores what is worth keeping of `run`, with at most one request to `summarizer`, and consolidates
    /// if memory has grown enough. If the summarizer fails, nothing is stored.
    pub async fn distil(
        &self,
        run: &Finished,
        summarizer: &dyn Summarizer,
    ) -> Result<(), MemoryError> {
        self.trace_notes(run).await?;
        if let Some(plan) = &run.plan {
            self.keep_plan(&run.goal, plan, run.provenance.of(None)).await?;
        }
        let notes = self.notes().await?;
        let reply = if notes.is_empty() && run.is_own_summary() {
            json!({"episode": run.answer})
        } else {
            let mut input = record(run, &notes);
            input += &self.known_about(&input).await?;
            let system = include_str!("prompts/distil.txt");
            let Some(reply) = summarizer.ask(system, &input, Some(&schema())).await else {
                return Ok(());
            };
            read(&reply)
        };
        let mut new_entries = Vec::new();
        let facts = reply["facts"].as_array().into_iter().flatten();
        for claim in facts.filter_map(|fact| self.claim(fact, run)).take(MAX_FACTS) {
            let claim = backed(claim, Arc::clone(&run.provenance.witnesses)).await?;
            new_entries.extend(self.memory.reconcile(claim, &self.run).await?);
        }
        let mut outdated = Vec::new();
        if let Some(account) = field(&reply, "episode").or_else(|| field(&reply, "summary")) {
            let episode;
            (episode, outdated) = self.episode(run, &account).await?;
            new_entries.push(episode);
        }
        let outcomes = self.memory.insert(new_entries).await?;
        if outcomes.last() == Some(&Inserted::New) && !outdated.is_empty() {
            self.memory.store.remove(&self.memory.namespace, outdated).await?;
        }
        if outcomes.contains(&Inserted::New) {
            consolidate_if_grown(&self.memory, self.snapshot, summarizer).await?;
        }
        Ok(())
    }

    /// The facts that the run may have corrected, as a section of the summarizer's input.
    async fn known_about(&self, record: &str) -> Result<String, MemoryError> {
        let related =
            self.bearing_on(record, false).await?.into_iter().filter(|(entry, standing)| {
                let is_fact = matches!(entry.kind, Kind::Note | Kind::Fact)
                    && entry.text.len() <= KNOWN_BYTES;
                is_fact && matches!(standing, Standing::Sound | Standing::Stale)
            });
        let line = |(entry, _): (Entry, _)| {
            format!("\n- {}", Vec::from_iter(entry.text.split_whitespace()).join(" "))
        };
        let lines: String = related.take(MAX_KNOWN).map(line).collect();
        Ok(if lines.is_empty() {
            lines
        } else {
            format!("\n\nAlready known, and no part of this run:{lines}")
        })
    }

    /// A note may rest on files that only an earlier task read.
    async fn trace_notes(&self, run: &Finished) -> Result<(), MemoryError> {
        if run.provenance.reads.is_empty() {
            return Ok(());
        }
        let mut traced = Vec::new();
        for (task, text) in self.notes().await?.into_iter().take(MAX_ITEMS) {
            let id = self.note(Some(&task), &text)?.id;
            traced.push((id, run.provenance.of(Some(&task))));
        }
        if traced.is_empty() {
            Ok(())
        } else {
            self.memory.store.set_origins(&self.memory.namespace, traced).await
        }
    }

    fn claim(&self, fact: &Value, run: &Finished) -> Option<Claim> {
        let text = fact.as_str().map(clipped).or_else(|| field(fact, "text"))?;
        let named = field(fact, "task");
        let task = match &run.tasks[..] {
            [(only, _)] => Some(only),
            tasks => {
                tasks.iter().map(|(id, _)| id).find(|id| Some(id.as_str()) == named.as_deref())
            }
        };
        let said = terms(&text);
        let exchanges = run.exchanges.iter().flat_map(|(question, answer)| [question, answer]);
        let users_words = exchanges.chain([&run.goal]).flat_map(|text| terms(text)).collect();
        let is_users = named.as_deref() == Some("user")
            && said.intersection(&users_words).count() * 2 >= said.len();
        let entry = Entry {
            origins: if is_users { Vec::new() } else { run.provenance.of(task) },
            task: if is_users { Some(USER.into()) } else { task.cloned() },
            subject: field(fact, "subject").map(|s| wording(&s)).filter(|s| !s.is_empty()),
            value: field(fact, "value"),
            ..self.entry(Kind::Fact, &text).ok()?
        };
        Some(Claim {
            entry: entry.identified(self.run.as_str()),
            replaces: beliefs(&fact["replaces"]),
        })
    }

    /// The run's episode, and the ids of those that it makes outdated: a goal keeps its latest
    /// episode, and the one before as history.
    async fn episode(
        &self,
        run: &Finished,
        account: &str,
    ) -> Result<(NewEntry, Vec<String>), MemoryError> {
        let origins = run.provenance.of(None);
        let subject = digest([&wording(&run.goal)]);
        let earlier = self.memory.rows(Select::Subject(subject.clone())).await?;
        // The same goal in another folder is another job.
        let is_same_job = |old: &Entry| {
            let read_here = old.origins.iter().any(|it| Some(&*it.folder) == self.judge.folder());
            old.folder.as_deref() == self.memory.folder.as_deref()
                && (old.origins.is_empty() || read_here)
        };
        let earlier = earlier.into_iter().map(|row| row.entry).filter(is_same_job);
        let mut earlier: Vec<String> = earlier.map(|entry| entry.id).collect();
        let text = format!("{}\n→ {account} {}", clipped(&run.goal), run.whereabouts);
        let episode = Entry {
            subject: Some(subject),
            origins,
            ..self.entry(Kind::Episode, text.trim_end())?
        };
        let supersedes = earlier.pop().into_iter().collect();
        Ok((NewEntry { supersedes, ..episode.identified(self.run.as_str()).into() }, earlier))
    }
}

/// The claim, resting only on what showed it if a witness did.
async fn backed(mut claim: Claim, witnesses: Arc<[Witness]>) -> Result<Claim, MemoryError> {
    blocking(move || {
        let read = claim.entry.origins.first();
        if let Some(origin) = read.and_then(|read| backing(&claim.entry, read, &witnesses)) {
            claim.entry.origins = vec![origin];
        }
        Ok(claim)
    })
    .await
}

/// The summarizer's input, which has the same bound for a run of any size.
fn record(run: &Finished, notes: &[(TaskId, String)]) -> String {
    let mut record = format!("Goal:\n{}\n", excerpt(&run.goal, SECTION_BYTES));
    for (question, answer) in run.exchanges.iter().take(MAX_KNOWN) {
        let [question, answer] = [question, answer].map(|it| excerpt(it, KNOWN_BYTES));
        let _ = write!(record, "\nThe user was asked: {question}\nThe user answered: {answer}\n");
    }
    for (heading, items) in [("Result of task", &run.tasks[..]), ("Note by task", notes)] {
        // The last tasks of a plan are the ones that draw on the rest.
        let items = &items[items.len().saturating_sub(MAX_ITEMS)..];
        for (task, text) in items {
            let text = if *text == run.answer { "(the same as the answer below)" } else { text };
            let text = excerpt(text, SECTION_BYTES / items.len());
            let _ = write!(record, "\n{heading} {}:\n{text}\n", excerpt(task.as_str(), 64));
        }
    }
    record + "\nAnswer:\n" + &excerpt(&run.answer, SECTION_BYTES)
}

fn schema() -> Value {
    let object = |properties: Value| {
        let names: Vec<_> = properties.as_object().into_iter().flat_map(|p| p.keys()).collect();
        json!({
            "type": "object",
            "properties": properties,
            "required": names,
            "additionalProperties": false,
        })
    };
    let text = json!({"type": "string"});
    let fact =
        json!({"text": text, "subject": text, "value": text, "task": text, "replaces": text});
    let facts = json!({"type": "array", "items": object(fact), "maxItems": 8});
    object(json!({"episode": text, "facts": facts}))
}

/// The object in `reply`. Prose is taken as the episode, but JSON that is broken or of another
/// shape is not.
fn read(reply: &str) -> Value {
    let is_ours = |json: &Value| ["episode", "summary", "facts"].iter().any(|k| !json[k].is_null());
    embedded_json(reply).find(is_ours).unwrap_or_else(|| {
        let is_prose = !["{", "[{", "[]", "```"].iter().any(|json| reply.trim().starts_with(json));
        json!({"episode": is_prose.then_some(reply)})
    })
}

/// A field's text, unless it is one of the ways in which models say that there is none.
fn field(object: &Value, name: &str) -> Option<String> {
    let text = clipped(&plain(object.get(name)?));
    (!matches!(text.to_lowercase().as_str(), "" | "null" | "none" | "n/a" | "[]" | "{}"))
        .then_some(text)
}

/// What a fact's `replaces` quotes: a sentence or, from a model that is held to no schema, a list.
fn beliefs(replaces: &Value) -> Vec<String> {
    let quoted = replaces.as_array().map_or(std::slice::from_ref(replaces), Vec::as_slice);
    let sentences = quoted.iter().filter_map(Value::as_str).flat_map(str::lines);
    sentences
        .map(|it| clipped(it.trim_start_matches("- ")))
        .filter(|it| !it.is_empty())
        .take(MAX_KNOWN)
        .collect()
}

fn clipped(text: &str) -> String {
    excerpt(text.trim(), KEPT_BYTES).into_owned()
}

//! The work of a rerun's sources, by the job that did it.

use std::{
    collections::{HashMap, HashSet},
    fmt,
    sync::Arc,
};

use taskloom_folder::{Content, FileChange};
use taskloom_journal::{Journal, JournalError, Record, RecordKind, TapeId, old_records};
use taskloom_protocol::{Digest, RunState, RunStatus, TaskId, TaskStatus};

use super::{
    entries::{EarlierJob, EarlierReplies},
    job::Sources,
    kept::Stored,
    names::{JobName, JobNames},
    recipe::Recipe,
};
use crate::{CallRecord, Section};

/// Where on its tape a job keeps what the memory gave it.
pub const RECALLED: &str = "recall";

/// All that a run may take from earlier ones.
pub struct EarlierRuns {
    journal: Journal,
    jobs: HashMap<JobName, CacheEntry>,
    replies: Arc<EarlierReplies>,
    /// What the memory gave each recipe, which may be nothing.
    recalled: HashMap<Digest, Vec<Section>>,
    kept: Arc<HashMap<Digest, Stored>>,
    answers: HashSet<Digest>,
    /// Whatever the runs wrote, by its version.
    pub contents: HashMap<String, Content>,
    /// Of the present run.
    names: JobNames,
}

/// A job of the present run as the earlier ones knew it.
#[derive(Default)]
struct CacheEntry {
    work: Arc<EarlierJob>,
    /// The task's id in the newest run that has it.
    id: Option<TaskId>,
    recipe: Option<Recipe>,
    /// Why the newest run's attempt does not serve, whatever has changed.
    defect: Option<Defect>,
    /// Whether a newer run has made its calls. An older run's may since have been overtaken.
    has_calls: bool,
}

/// Why a job's earlier attempt does not serve, whatever has changed.
#[derive(Clone, Copy, PartialEq)]
enum Defect {
    Failed,
    LeftOut,
    Skipped,
    Unfinished,
    Unrecorded,
}

impl fmt::Display for Defect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Failed => "it failed",
            Self::LeftOut => "it was not in the sample",
            Self::Skipped => "it was skipped",
            Self::Unfinished => "it did not finish",
            Self::Unrecorded => {
                "the earlier run is from a version that kept too little to check it"
            }
        })
    }
}

impl EarlierRuns {
    /// None of the runs in `journal` yet.
    pub fn new(journal: &Journal) -> Self {
        Self {
            journal: journal.clone(),
            jobs: HashMap::new(),
            replies: Arc::new(EarlierReplies::new(journal)),
            recalled: HashMap::new(),
            kept: Arc::default(),
            answers: HashSet::new(),
            contents: HashMap::new(),
            names: JobNames::default(),
        }
    }

    /// Adds a run that is older than all so far, and gives what it changed on disk.
    pub async fn add(
        &mut self,
        state: &RunState,
        is_same_folder: bool,
    ) -> Result<Vec<FileChange>, JournalError> {
        self.answers.extend(state.answer.as_ref().map(Digest::of));
        let journal = self.journal.clone();
        let names = self.name_jobs(state);
        let mut changes = Vec::new();
        let mut recipes = HashMap::new();
        let mut callers = HashSet::new();
        let take = |record: Record| {
            let name = names.get(&record.tape);
            if record.kind == RecordKind::Tool {
                let call = CallRecord::read(&record)?;
                changes.extend_from_slice(call.changes_made());
                self.add_contents(&call);
                let Some(entry) = name.and_then(|it| self.jobs.get_mut(it)) else { return Ok(()) };
                entry.work_mut().memory_use.add_result(&call.output);
                if !entry.has_calls {
                    callers.extend(name);
                    entry.work_mut().add_call(call, is_same_folder);
                }
                return Ok(());
            }
            let Some(entry) = name.and_then(|name| self.jobs.get_mut(name)) else { return Ok(()) };
            match record.kind {
                RecordKind::Model => {
                    let reply = record.decode()?;
                    Arc::make_mut(&mut self.replies).add(&reply, &state.run_id, record.tape);
                    entry.work_mut().add_reply(reply);
                }
                RecordKind::Kept => {
                    for result in record.decode::<Vec<Stored>>()? {
                        Arc::make_mut(&mut self.kept).entry(result.key.clone()).or_insert(result);
                    }
                }
                RecordKind::Recipe if old_records::is_partial_recipe(&record) => {
                    let defect = entry.recipe.is_none().then_some(Defect::Unrecorded);
                    entry.defect = entry.defect.take().or(defect);
                }
                RecordKind::Recipe => {
                    let recipe: Recipe = record.decode()?;
                    let digest = recipe.digest();
                    if self.recalled.insert(digest.clone(), Vec::new()).is_none() {
                        recipes.insert(record.tape, digest);
                    }
                    entry.recipe.get_or_insert(recipe);
                }
                _ if record.place.ends_with(RECALLED) => {
                    let sections: Vec<Section> = record.decode()?;
                    entry.work_mut().memory_use.add_memories(&sections);
                    self.recalled.extend(recipes.remove(&record.tape).map(|it| (it, sections)));
                }
                _ => {}
            }
            Ok(())
        };
        let kinds = [
            RecordKind::Model,
            RecordKind::Tool,
            RecordKind::Recipe,
            RecordKind::Recall,
            RecordKind::Kept,
        ];
        journal.each_record(&state.run_id, &kinds, take).await?;
        for name in callers {
            self.jobs.entry(name.clone()).and_modify(|entry| entry.has_calls = true);
        }
        Ok(changes)
    }

    /// Notes what a call wrote.
    pub fn add_contents(&mut self, call: &CallRecord) {
        let written = call.output.trace.changes.iter().filter_map(|change| change.after.as_ref());
        for content in written {
            self.contents.entry(content.version()).or_insert_with(|| content.clone());
        }
    }

    /// Notes a run's jobs, and gives the tapes of those whose work may be reused. A task that failed
    /// is tried afresh.
    fn name_jobs(&mut self, state: &RunState) -> HashMap<TapeId, JobName> {
        let mut usable = HashMap::new();
        let has_answer = matches!(state.status, RunStatus::Completed | RunStatus::Partial);
        for (tape, name, is_usable) in [
            (TapeId::Plan, JobName::Plan, state.plan_accepted),
            (TapeId::Answer(state.outcomes), JobName::Answer, has_answer),
        ] {
            if is_usable {
                self.jobs.entry(name.clone()).or_default();
                usable.insert(tape, name);
            }
        }
        let names = JobNames::default();
        for (id, task) in state.tasks() {
            // A sub-plan gets to its mending only by the same failure again.
            let parent = task.parent.as_ref().and_then(|id| state.task(id.as_str()));
            let was_mended =
                task.replanned && parent.is_some_and(|it| it.status == TaskStatus::Completed);
            let defect = match task.status {
                TaskStatus::Completed => None,
                TaskStatus::Failed if was_mended => None,
                TaskStatus::Failed => Some(Defect::Failed),
                _ if task.is_left_out() => Some(Defect::LeftOut),
                TaskStatus::Skipped => Some(Defect::Skipped),
                _ => Some(Defect::Unfinished),
            };
            let name = names.of(state, &id);
            let entry = self.jobs.entry(name.clone());
            let entry = entry.or_insert_with(|| CacheEntry { defect, ..CacheEntry::default() });
            entry.id.get_or_insert_with(|| id.clone());
            // A run that never got to a task says less of it than one that did.
            if entry.recipe.is_none() && defect.is_none() && entry.defect != Some(Defect::Failed) {
                entry.defect = None;
            }
            if defect != Some(Defect::Failed) {
                usable.insert(TapeId::of_task(state, &id), name);
            }
            let mended = task.subplan.as_ref().filter(|_| task.status == TaskStatus::Completed);
            let replaced = mended.map_or(&[][..], |subplan| &subplan.replaced);
            for (count, (subtask, revision)) in replaced.iter().enumerate() {
                let name = names.of_attempt(state, &id, subtask, &replaced[..count]);
                self.jobs.entry(name.clone()).or_default();
                usable.insert(TapeId::Task { id: subtask.clone(), revision: *revision }, name);
            }
        }
        usable
    }

    /// The name of one of the present run's tasks.
    pub fn name_of(&self, state: &RunState, id: &TaskId) -> JobName {
        self.names.of(state, id)
    }

    /// The id that the job's task had in the newest run that has it.
    pub fn id_of(&self, name: &JobName) -> Option<&TaskId> {
        self.jobs.get(name)?.id.as_ref()
    }

    /// Where the job of this name and recipe is to look.
    pub fn sources(&self, name: &JobName, recipe: &Recipe) -> Sources {
        let entry = self.jobs.get(name);
        let change = match (entry, name) {
            (Some(CacheEntry { defect: Some(defect), .. }), _) => Some(defect.to_string()),
            (Some(CacheEntry { recipe: Some(earlier), .. }), _) => recipe.change_since(earlier),
            (_, JobName::Answer) => Some("there was no answer".to_owned()),
            (_, JobName::Item { .. }) => Some("this item is new".to_owned()),
            _ => Some("it is new".to_owned()),
        };
        Sources {
            job: entry.map(|entry| entry.work.clone()),
            replies: Some(self.replies.clone()),
            recalled: self.recalled.get(&recipe.digest()).cloned(),
            kept: Arc::clone(&self.kept),
            change,
            ..Sources::default()
        }
    }

    /// Whether one of the runs gave this answer.
    pub fn gave(&self, answer: &str) -> bool {
        self.answers.contains(&Digest::of(answer))
    }
}

impl CacheEntry {
    fn work_mut(&mut self) -> &mut EarlierJob {
        Arc::get_mut(&mut self.work).expect("no job is given its sources until all are added")
    }
}

//! What one job may take from earlier runs, and the tally of what it took.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use serde::{Serialize, de::DeserializeOwned};
use taskloom_journal::{JournalError, RecordKind, Tape};
use taskloom_protocol::{Digest, EventKind, Price, Usage};

use super::{
    entries::{EarlierCall, EarlierJob, EarlierReplies},
    kept::{Kept, Stored},
};
use crate::{ModelRecord, Section, Stop};

/// Where a job of a rerun looks for earlier work.
#[derive(Default)]
pub struct Sources {
    /// What the same job did.
    pub job: Option<Arc<EarlierJob>>,
    /// What any job was told, unless this one is to be done afresh.
    pub replies: Option<Arc<EarlierReplies>>,
    /// What the memory gave a job with the same recipe. The memory has since learned of that run.
    pub recalled: Option<Vec<Section>>,
    /// What any job kept, unless this one is to be done afresh.
    pub kept: Arc<HashMap<Digest, Stored>>,
    /// How the job differs from the earlier one before it starts, if it does.
    pub change: Option<String>,
    /// Whether the job stops, as if to wait, before anything that costs or changes something.
    pub is_forecast: bool,
    /// Whether the job takes nothing from earlier runs, not even what people told them.
    pub is_forced: bool,
}

/// One job's link to earlier runs.
pub struct JobCache {
    /// A digest of all that decides the job's result before it runs.
    pub(crate) recipe: Digest,
    /// None if the run reuses nothing.
    sources: Option<Sources>,
    tally: Mutex<Tally>,
}

#[derive(Default)]
struct Tally {
    saved: Usage,
    redone_because: Option<String>,
    notes: Vec<String>,
    outlay: Outlay,
}

/// What a forecast has learnt of a job's cost by the time that it stops the job.
#[derive(Clone, Copy, Default)]
pub struct Outlay {
    /// The input of the request that it was about to make.
    pub request: Usage,
    /// The length of the document that it may go on to read.
    pub document_tokens: Option<u64>,
}

impl Default for JobCache {
    fn default() -> Self {
        Self::new(Digest::of(""), None)
    }
}

impl JobCache {
    /// The link of the job that has this `recipe`.
    pub fn new(recipe: Digest, sources: Option<Sources>) -> Self {
        Self { recipe, sources, tally: Mutex::default() }
    }

    /// What the replies that the job took had cost.
    pub fn saved(&self) -> Usage {
        self.tally.lock().saved
    }

    /// Why the job could not be taken whole from earlier runs, if it could not.
    pub fn redone_because(&self) -> Option<String> {
        self.tally.lock().redone_because.clone()
    }

    /// Whether this is a rerun's job, and it has done nothing anew.
    pub fn is_all_reused(&self) -> bool {
        self.sources.is_some() && self.tally.lock().redone_because.is_none()
    }

    /// What a forecast should say of a job that is reused.
    pub fn notes(&self) -> Vec<String> {
        self.tally.lock().notes.clone()
    }

    /// What the job would cost.
    pub fn outlay(&self) -> Outlay {
        self.tally.lock().outlay
    }

    /// Notes that the job is about to read in a document of this length.
    pub fn expect_reading(&self, tokens: u64) {
        self.tally.lock().outlay.document_tokens = Some(tokens);
    }

    pub(crate) fn expect_request(&self, tokens: u64, price: Option<Price>) {
        let mut request = Usage::new(tokens, 0);
        (request.cost_usd, request.estimated) = (price.map(|it| it.cost(&request)), true);
        self.tally.lock().outlay.request = request;
    }

    /// What the same job did in earlier runs.
    pub fn job(&self) -> Option<&EarlierJob> {
        self.sources.as_ref()?.job.as_deref()
    }

    /// See [`Sources::recalled`].
    pub fn recalled(&self) -> Option<&[Section]> {
        self.sources.as_ref()?.recalled.as_deref()
    }

    /// What earlier runs kept under each of `keys`. The job on `tape` is given the same each time.
    pub fn kept<T: Serialize + DeserializeOwned>(
        &self,
        tape: &Tape,
        keys: &[Digest],
    ) -> Result<Vec<Option<Kept<T>>>, Stop> {
        let slot = tape.aside("taken");
        let find = |key: &Digest| {
            let Kept { key, value, cost } = self.sources.as_ref()?.kept.get(key)?;
            Some(Kept {
                key: key.clone(),
                value: serde_json::from_str(value.get()).ok()?,
                cost: *cost,
            })
        };
        let taken = match slot.count(RecordKind::Input) {
            0 => Vec::from_iter(keys.iter().map(find)),
            _ => slot.observed()?.unwrap_or_default(),
        };
        if slot.count(RecordKind::Input) == 0 && taken.iter().any(Option::is_some) {
            slot.record(RecordKind::Input, &taken, None);
        }
        taken.iter().flatten().for_each(|result| self.tally.lock().saved += result.cost);
        Ok(taken)
    }

    pub(crate) fn is_forced(&self) -> bool {
        self.sources.as_ref().is_some_and(|sources| sources.is_forced)
    }

    pub(crate) fn is_forecast(&self) -> bool {
        self.sources.as_ref().is_some_and(|sources| sources.is_forecast)
    }

    pub(crate) async fn reply(&self, key: &Digest) -> Result<Option<ModelRecord>, JournalError> {
        let own = self.job().and_then(|job| job.take_reply(key));
        match self.sources.as_ref().and_then(|sources| sources.replies.as_ref()) {
            // Boxed, so that no task carries the room for reading the journal.
            Some(replies) if own.is_none() => Box::pin(replies.find(key)).await,
            _ => Ok(own),
        }
    }

    pub(crate) fn call(&self, key: &Digest) -> Option<&EarlierCall> {
        self.job()?.calls.iter().find(|call| call.key == *key)
    }

    /// Counts a reply of this job's, which it may have got before a stop.
    pub(crate) fn count(&self, tape: &Tape, record: &ModelRecord) {
        match &record.result {
            _ if !record.reused => self.mark_redone(tape, None),
            Ok(reply) => self.tally.lock().saved += reply.usage.unwrap_or_default(),
            Err(_) => {}
        }
    }

    /// Notes that the job is about to do something that costs or changes something.
    pub(crate) fn redo(&self, tape: &Tape, because: Option<String>) -> Result<(), Stop> {
        self.mark_redone(tape, because);
        if self.is_forecast() { Err(Stop::Waiting) } else { Ok(()) }
    }

    /// Notes that the job has met something other than it did before.
    pub fn note_change(&self, tape: &Tape, change: String) {
        self.mark_redone(tape, Some(change));
    }

    /// Notes a read that the earlier job did not make.
    pub(crate) fn note_new_call(&self, tape: &Tape) {
        self.mark_redone(tape, None);
    }

    pub(crate) fn note(&self, note: String) {
        let notes = &mut self.tally.lock().notes;
        if !notes.contains(&note) {
            notes.push(note);
        }
    }

    pub(crate) fn warn_unchecked(&self, tape: &Tape, tool: &str) {
        let planned =
            tape.task().and_then(|id| Some(tape.log().state().task(id.as_str())?.spec.id.clone()));
        let note = format!(
            "{tool} cannot be checked, so its earlier result stands unless the task is forced"
        );
        tape.log()
            .warn(planned.map_or_else(|| note.clone(), |task| format!("task {task}: {note}")));
        self.note(note);
    }

    /// The first reason stands, and a change from before the job started is the first of all.
    fn mark_redone(&self, tape: &Tape, because: Option<String>) {
        let Some(sources) = &self.sources else { return };
        if self.tally.lock().redone_because.is_some() {
            return;
        }
        let otherwise = match self.job() {
            Some(job) if job.used_fallback => "a fallback model had answered",
            _ => "it goes otherwise than in the earlier run",
        };
        let because = sources.change.clone().or(because).unwrap_or_else(|| otherwise.to_owned());
        self.tally.lock().redone_because = Some(because.clone());
        if let Some(task) = tape.task() {
            tape.log().emit(Some(task), EventKind::TaskRedone { because });
        }
    }
}

//! Earlier runs' records, cut down to what a rerun looks up.

use std::collections::{BTreeMap, HashMap};

use parking_lot::Mutex;
use taskloom_folder::Trace;
use taskloom_journal::{Journal, JournalError, RecordKind, TapeId};
use taskloom_model::ModelReply;
use taskloom_protocol::{Digest, RunId};
use taskloom_tool::ToolOutput;

use super::memory_use::MemoryUse;
use crate::{CallRecord, ModelRecord, Recheck};

/// Where the replies of all earlier jobs are, by the digest of their request. A job seldom needs
/// another's reply, so they stay in the journal.
#[derive(Clone)]
pub struct EarlierReplies {
    journal: Journal,
    places: HashMap<Digest, (RunId, TapeId)>,
}

impl EarlierReplies {
    /// None of the replies in `journal` yet.
    pub fn new(journal: &Journal) -> Self {
        Self { journal: journal.clone(), places: HashMap::new() }
    }

    /// Notes where a reply is. Of two for one request, the first added is used.
    pub fn add(&mut self, record: &ModelRecord, run: &RunId, tape: TapeId) {
        if let Some(key) = &record.key {
            self.places.entry(key.clone()).or_insert_with(|| (run.clone(), tape));
        }
    }

    /// The reply to a request, unless its run has been pruned.
    pub(super) async fn find(&self, key: &Digest) -> Result<Option<ModelRecord>, JournalError> {
        let Some((run, tape)) = self.places.get(key) else { return Ok(None) };
        let recording = match self.journal.recording_of(run, tape).await {
            Err(JournalError::NoSuchRun(_)) => return Ok(None),
            recording => recording?,
        };
        // Few of a long job's replies need decoding to be ruled out.
        let replies = recording.of(tape).iter().filter(|it| it.kind == RecordKind::Model);
        for record in replies.filter(|it| it.body.contains(key.as_str())) {
            let reply: ModelRecord = record.decode()?;
            if reply.key.as_ref() == Some(key) {
                return Ok(Some(reply));
            }
        }
        Ok(None)
    }
}

/// What one job did in earlier runs.
#[derive(Default)]
pub struct EarlierJob {
    /// Two jobs may send the same request and get different replies, so each keeps its own.
    replies: Mutex<Vec<ModelRecord>>,
    pub(super) calls: Vec<EarlierCall>,
    /// Whether a fallback model gave one of its replies.
    pub(super) used_fallback: bool,
    /// What it took from its memories.
    pub memory_use: MemoryUse,
}

#[derive(Clone)]
pub(crate) struct EarlierCall {
    pub(super) key: Digest,
    pub result: Digest,
    /// Whether it was made in the folder that the present run works in.
    pub is_same_folder: bool,
    seen: BTreeMap<String, Digest>,
    /// None for a read that is simply made again.
    pub record: Option<Box<CallRecord>>,
}

impl EarlierJob {
    /// Adds a reply. Of two for one request, the first added is used.
    pub fn add_reply(&mut self, record: ModelRecord) {
        self.used_fallback |= record.result.as_ref().is_ok_and(|reply| reply.fallback.is_some());
        if let Ok(ModelReply { turn, .. }) = &record.result {
            let arguments = turn.calls.iter().map(|call| &call.arguments);
            arguments.chain([&turn.text]).for_each(|text| self.memory_use.add_reply(text));
        }
        let replies = self.replies.get_mut();
        if record.key.is_some() && replies.iter().all(|known| known.key != record.key) {
            // Most jobs have one reply, and a list would begin with room for four.
            replies.reserve_exact(1);
            replies.push(record);
        }
    }

    /// Hands over a reply, so that a rerun does not hold it twice.
    pub(super) fn take_reply(&self, key: &Digest) -> Option<ModelRecord> {
        let mut replies = self.replies.lock();
        let position = replies.iter().position(|it| it.key.as_ref() == Some(key))?;
        let reply = replies.swap_remove(position);
        replies.shrink_to_fit();
        Some(reply)
    }

    /// Adds a call, unless it never ran.
    pub fn add_call(&mut self, record: CallRecord, is_same_folder: bool) {
        let Some(proof) = &record.proof else { return };
        self.calls.push(EarlierCall {
            key: proof.key.clone(),
            is_same_folder,
            result: result_digest(&record.output),
            seen: record.output.trace.seen.clone(),
            record: (record.recheck != Recheck::Repeat).then(|| record.into()),
        });
    }

    /// The files that it read, as they were.
    pub fn files_seen(&self) -> impl Iterator<Item = (&String, &Digest)> {
        self.calls.iter().flat_map(|call| &call.seen)
    }

    /// The calls that may have changed something.
    pub fn calls_with_effects(&self) -> impl Iterator<Item = &CallRecord> {
        self.calls.iter().filter_map(|call| call.record.as_deref())
    }
}

impl EarlierCall {
    /// The files that it read.
    pub fn trace(&self) -> Trace {
        Trace { seen: self.seen.clone(), ..Trace::default() }
    }
}

/// Differs whenever what a task is given does.
pub(crate) fn result_digest(ToolOutput { text, images, data, .. }: &ToolOutput) -> Digest {
    Digest::of_serialized(&(text, images, data))
}

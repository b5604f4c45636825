//! Running the tool calls of one turn: through the gate, past a person where need be, and onto the
//! tape. A write's intent is on disk before it starts, so that no crash can make it happen twice.

mod approval;
mod folder;
mod guard;
mod perform;
mod question;
mod reuse;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use futures::future::join_all;
use taskloom_folder::{FileView, Loss};
use taskloom_journal::{RecordKind, Slot, Tape, TapeError};
use taskloom_protocol::{Digest, Effect, EventKind, QuestionId, ToolCall};
use taskloom_tool::{Admitted, CallContext, ListTable, Output, Reach, Scope, ToolOutput, Toolbox};

use self::reuse::Course;
pub use self::{
    folder::RunFolder,
    guard::{History, Origin, WorkSet},
};
use crate::{CallRecord, JobCache, Recheck, Stop, Trail, records::CallProof};

/// Where a run's tools work, and what they may do unasked.
pub struct ToolAccess {
    /// The tools.
    pub toolbox: Arc<Toolbox>,
    /// The working folder.
    pub folder: Arc<RunFolder>,
    /// The groups that need no approval.
    pub allowed: BTreeSet<String>,
    /// What people told the runs that this one repeats.
    pub answers: BTreeMap<QuestionId, String>,
}

/// Makes one task's tool calls.
pub struct Caller<'a> {
    access: &'a ToolAccess,
    /// The tools. A replay has none, since every result is on its tape.
    pub scope: Option<Arc<Scope>>,
    cache: &'a JobCache,
    trail: &'a Trail,
    /// A digest of all that led to the next calls. An earlier run's call is the same one only if
    /// that is the same too.
    pub(crate) cause: Digest,
    seen: BTreeMap<String, Digest>,
    opened: Arc<BTreeSet<String>>,
    views: Vec<FileView>,
    /// The most tokens of one result that the model gets whole, if a model makes the calls.
    pub result_tokens: Option<u64>,
    /// The lists that SQL may name.
    pub tables: BTreeMap<String, ListTable>,
    /// Whether results are to come with their data.
    pub wants_data: bool,
    /// Whether their text goes into another call as it is.
    pub is_piped: bool,
    /// Whether the calls only test the folder, so that making one again does no harm.
    pub is_check: bool,
    /// All that the calls have shown, if somebody wants to look quotes up.
    pub shown: Option<Vec<Output>>,
    /// The files that an earlier run made and this one is yet to make again.
    pub earlier_outputs: Arc<BTreeSet<String>>,
}

/// Where one call of a turn stands.
enum Stage {
    Recorded(Box<CallRecord>),
    Refused(Box<ToolOutput>),
    Admitted(Admitted),
}

/// A call that is in scope, with its place on the tape.
struct Request<'r> {
    tape: &'r Tape,
    slot: &'r Slot,
    call: &'r ToolCall,
    admitted: &'r Admitted,
}

impl<'a> Caller<'a> {
    /// A caller that may use the tools of `scope`, in the job that `cache` is for.
    pub fn new(
        access: &'a ToolAccess,
        scope: Option<Arc<Scope>>,
        cache: &'a JobCache,
        trail: &'a Trail,
    ) -> Self {
        Self {
            access,
            scope,
            cache,
            trail,
            cause: cache.recipe.clone(),
            seen: BTreeMap::new(),
            opened: Arc::default(),
            views: Vec::new(),
            result_tokens: None,
            tables: BTreeMap::new(),
            wants_data: false,
            is_piped: false,
            is_check: false,
            shown: None,
            earlier_outputs: Arc::default(),
        }
    }

    /// Gives each call its result, in order. Neighbouring reads run side by side.
    pub async fn call(
        &mut self,
        tape: &mut Tape,
        calls: &[&ToolCall],
    ) -> Result<Vec<CallRecord>, Stop> {
        let mut turn = Vec::with_capacity(calls.len());
        for &call in calls {
            let slot = tape.step();
            turn.push((self.admit(&slot, call)?, slot, call));
        }
        let tape = &*tape;
        let mut turn = turn.into_iter().peekable();
        let mut records = Vec::with_capacity(calls.len());
        while let Some(first) = turn.next() {
            let overlaps = |(stage, slot, call): &(Stage, Slot, &ToolCall)| match stage {
                Stage::Admitted(admitted) => {
                    let request = Request { tape, slot, call, admitted };
                    admitted.effect() == Effect::Read && !self.must_ask(&request)
                }
                _ => true,
            };
            let has_company = overlaps(&first);
            let rest = std::iter::from_fn(|| turn.next_if(|next| has_company && overlaps(next)));
            let together = std::iter::once(first).chain(rest);
            let running: Vec<_> =
                together.map(|(stage, slot, call)| self.finish(tape, stage, slot, call)).collect();
            for record in join_all(running).await {
                if let Err(Stop::Waiting) = record {
                    // The person gets all of the turn's questions at once.
                    for (stage, slot, call) in turn {
                        let Stage::Admitted(admitted) = &stage else { continue };
                        self.ask_ahead(&Request { tape, slot: &slot, call, admitted }).await;
                    }
                    return Err(Stop::Waiting);
                }
                let record = record?;
                self.take_note_of(&record);
                if !self.is_check {
                    self.trail.add(&record);
                }
                records.push(record);
            }
        }
        Ok(records)
    }

    /// Goes on from what another caller has shown the same task.
    pub fn take_note_of(&mut self, record: &CallRecord) {
        self.seen.extend(record.output.trace.seen.clone());
        let cited = record.output.passages.iter().map(|passage| &passage.file);
        let opened = record.output.trace.opened.iter().flatten();
        Arc::make_mut(&mut self.opened).extend(opened.chain(cited).cloned());
        self.views.extend(record.output.trace.views.clone());
        self.shown.iter_mut().for_each(|shown| shown.extend(record.output.quotable()));
    }

    fn admit(&self, slot: &Slot, call: &ToolCall) -> Result<Stage, Stop> {
        if let Some(record) = slot.recorded::<CallRecord>(RecordKind::Tool)? {
            let recorded = (&record.tool, &record.arguments);
            let today = (&call.name, &call.arguments);
            slot.expect("the tool call", &format!("{recorded:?}"), &format!("{today:?}"))?;
            return Ok(Stage::Recorded(record.into()));
        }
        let scope = self.scope.as_ref().ok_or_else(|| TapeError::Ended(slot.place().to_owned()))?;
        Ok(scope.admit(&call.name, &call.arguments).map_or_else(Stage::Refused, Stage::Admitted))
    }

    async fn finish(
        &self,
        tape: &Tape,
        stage: Stage,
        slot: Slot,
        call: &ToolCall,
    ) -> Result<CallRecord, Stop> {
        let admitted = match stage {
            Stage::Admitted(admitted) => admitted,
            Stage::Refused(output) => {
                return Ok(store(tape, &slot, CallRecord::unrun(call, *output)));
            }
            Stage::Recorded(record) => {
                // A kill may have come between the record and the news of its writes.
                let name = (tape.task().cloned(), slot.place().to_owned());
                if !tape.is_replaying() && !tape.log().state().writing_calls.contains(&name) {
                    record.announce_writes(tape, slot.place());
                }
                return Ok(*record);
            }
        };
        let request = Request { tape, slot: &slot, call, admitted: &admitted };
        if let Some(question) = admitted.question(tape.task()) {
            return Ok(store(tape, &slot, self.ask_person(&request, question)?));
        }
        let ToolAccess { toolbox, folder, .. } = self.access;
        let is_write = admitted.effect() != Effect::Read;
        let is_bound_to_folder =
            admitted.reach() == Reach::Sandbox || self.is_check || may_go_stale(&admitted);
        let folder_digest = match is_bound_to_folder {
            true => Box::pin(folder.digest_for(toolbox, tape)).await,
            false => None,
        };
        let _writing = match is_write {
            true => Some(folder.begin_write(admitted.reach()).await),
            false => None,
        };
        let proof = CallProof { key: self.key_of(&request), folder: folder_digest, restored: None };
        // Boxed, since most calls have no earlier one and need none of this room.
        let record = match Box::pin(self.consult_earlier_run(&request, &proof)).await? {
            Course::Done(record) => *record,
            Course::Run { losses } => self.perform(&request, proof, losses).await?,
        };
        let record = store(tape, &slot, record);
        if !record.output.trace.changes.is_empty() {
            // On a worker, the next call sees the writes only once they are stored.
            tape.log().commit().await?;
        }
        if is_write {
            folder.backups.close(&request.identity());
        }
        Ok(record)
    }

    fn key_of(&self, Request { slot, call, admitted, .. }: &Request<'_>) -> Digest {
        let tool = admitted.fingerprint();
        Digest::of_serialized(&(&self.cause, slot.place(), tool, &call.arguments))
    }

    /// `agreed` are the losses that a person has agreed to.
    fn context(&self, request: &Request<'_>, agreed: &[Loss]) -> CallContext {
        let (tape, folder) = (request.tape, &self.access.folder);
        let is_write = request.admitted.effect() != Effect::Read;
        CallContext {
            workdir: folder.path.clone(),
            task: tape.task().cloned(),
            idempotency_key: request.identity(),
            seen: self.seen.clone(),
            opened: Arc::clone(&self.opened),
            overlay: folder.overlay(tape.log()),
            safeguard: is_write.then(|| folder.safeguard(tape, request.identity(), agreed)),
            is_rehearsal: false,
            earlier_outputs: Arc::clone(&self.earlier_outputs),
            result_tokens: self.result_tokens,
            views: self.views.clone(),
            wants_data: self.wants_data,
            is_piped: self.is_piped,
            tables: self.tables.clone(),
        }
    }
}

impl Request<'_> {
    /// Names the call among all calls of all runs.
    fn identity(&self) -> String {
        let Self { tape, slot, .. } = self;
        Digest::of(format!("{} {} {}", tape.log().run_id(), tape.id(), slot.place())).to_string()
    }
}

/// Whether a rerun must not repeat the call, though its result may rest on the folder.
fn may_go_stale(call: &Admitted) -> bool {
    let is_repeated = matches!(Recheck::of(call), Recheck::Repeat | Recheck::Exempt);
    call.reach() == Reach::Outside && !is_repeated && call.uses_disk()
}

fn store(tape: &Tape, slot: &Slot, record: CallRecord) -> CallRecord {
    let call = slot.place().to_owned();
    let event = EventKind::ToolFinished { call, tool: record.tool.clone(), ok: record.output.ok };
    slot.record(RecordKind::Tool, &record, Some(event));
    record.announce_writes(tape, slot.place());
    record
}

//! What a rerun does with a call that an earlier run made too.
//!
//! | The call | Is |
//! |---|---|
//! | A read that needs no approval | made again, and compared |
//! | A file tool's write | worked out again, and not made if the disk has had it |
//! | A sandboxed command, or a check | reused while the folder is as it was |
//! | Any other | reused, with a warning that it was not checked |

use taskloom_folder::{FileChange, changes};
use taskloom_journal::RecordKind;
use taskloom_protocol::{Digest, Effect, text::excerpt};
use taskloom_tool::{CallContext, Reach, ToolOutput};

use super::{
    Caller, Request,
    approval::{Permission, ask},
};
use crate::{CallRecord, Recheck, Stop, records::CallProof, reuse::result_digest};

pub(super) enum Course {
    Done(Box<CallRecord>),
    Run { overwrites_edit: bool },
}

const RUN: Course = Course::Run { overwrites_edit: false };

impl Caller<'_> {
    pub(super) async fn consult_earlier_run(
        &self,
        request: &Request<'_>,
        proof: &CallProof,
    ) -> Result<Course, Stop> {
        let Request { tape, slot, call, admitted } = *request;
        if slot.count(RecordKind::ToolIntent) > 0 {
            return Ok(RUN);
        }
        let earlier = self.precedent.call(&proof.key).and_then(|call| call.record.as_deref());
        let is_read = admitted.effect() == Effect::Read;
        if admitted.reach() == Reach::Files && !is_read {
            return self.rehearse(request, proof, earlier).await;
        }
        let Some(earlier) = earlier else { return Ok(RUN) };
        let is_bound_to_folder = admitted.reach() == Reach::Sandbox || self.is_check;
        match Recheck::of(admitted) {
            Recheck::Repeat => return Ok(RUN),
            Recheck::NeedsApproval if !self.must_ask(request) => return Ok(RUN),
            // Such as a note for the memory, which this run's later tasks are to find.
            Recheck::Exempt
                if admitted.effect() == Effect::Idempotent
                    && !admitted.asks()
                    && !self.precedent.is_forecast() =>
            {
                return Ok(RUN);
            }
            _ if is_bound_to_folder => {
                let folder_then = earlier.proof.as_ref().and_then(|proof| proof.folder.as_ref());
                let is_same = folder_then.is_some() && folder_then == proof.folder.as_ref();
                if !is_same || self.access.ledger.has_new_content(tape.log()) {
                    return self
                        .run_again(request, earlier, "the folder that it ran in changed")
                        .await;
                }
            }
            _ => self.precedent.warn_unchecked(tape, &call.name),
        }
        self.put_back_files(request, proof, earlier, is_bound_to_folder).await
    }

    /// Notes why a command is redone, and whether it would write over a person's work again.
    async fn run_again(
        &self,
        request: &Request<'_>,
        earlier: &CallRecord,
        because: &str,
    ) -> Result<Course, Stop> {
        self.precedent.redo(request.tape, Some(because.to_owned()))?;
        let ledger = &self.access.ledger;
        let changes = self.against_disk(&earlier.output.trace.changes).await?;
        let overlay = ledger.overlay(request.tape.log());
        let overwrites_edit = changes.iter().any(|change| {
            ledger.is_edited(request.tape.log(), change)
                && overlay.files().contains_key(&change.path)
        });
        Ok(Course::Run { overwrites_edit })
    }

    /// Works out a file tool's write without making it.
    async fn rehearse(
        &self,
        request: &Request<'_>,
        proof: &CallProof,
        earlier: Option<&CallRecord>,
    ) -> Result<Course, Stop> {
        let Request { tape, call, admitted, .. } = *request;
        let ledger = &self.access.ledger;
        if earlier.is_none() && !ledger.has_inherited() {
            return Ok(RUN);
        }
        let context = CallContext { is_rehearsal: true, ..self.context(request) };
        let mut output = admitted.clone().run(context.clone()).await;
        output.trace.changes.retain(|change| !change.is_folder());
        let changes = &output.trace.changes;

        if let Some(earlier) = earlier {
            let left = |change: &FileChange| (change.path.clone(), change.after.clone());
            let earlier_files = earlier.output.trace.changes.iter().filter(|it| !it.is_folder());
            let is_same = output.text == earlier.output.text
                && changes.iter().map(left).eq(earlier_files.map(left));
            let missing = changes.iter().find(|change| !ledger.can_skip(tape.log(), change));
            match missing {
                _ if !is_same => {
                    self.precedent.note_change(tape, what_changed(call, &earlier.output, &output))
                }
                Some(change) if self.precedent.is_forecast() => {
                    self.precedent.note(format!("{} is put back", change.path));
                }
                Some(change) => {
                    self.precedent
                        .note_change(tape, format!("{} had to be written again", change.path));
                }
                None => {}
            }
            if is_same && (missing.is_none() || self.precedent.is_forecast()) {
                let proof = CallProof { restored: Some(Vec::new()), ..proof.clone() };
                let record = CallRecord::unrun(call, output);
                return Ok(Course::Done(
                    CallRecord { recheck: earlier.recheck, proof: Some(proof), ..record }.into(),
                ));
            }
        }

        let Some(edited) = changes.iter().find(|change| ledger.is_edited(tape.log(), change))
        else {
            return Ok(RUN);
        };
        let mut context = context;
        if context.overlay.files().contains_key(&edited.path) {
            return Ok(Course::Run { overwrites_edit: true });
        }
        // The edit is the call's input. It is kept by a call that has read it, or that needs it.
        let has_read =
            context.seen.get(&edited.path) == edited.before.as_ref().map(|it| it.digest());
        context.overlay.insert(edited.path.clone(), None);
        Ok(Course::Run { overwrites_edit: !has_read && admitted.clone().run(context).await.ok })
    }

    /// Takes the earlier result, and writes those of its files that the disk lacks.
    async fn put_back_files(
        &self,
        request: &Request<'_>,
        proof: &CallProof,
        earlier: &CallRecord,
        can_run_again: bool,
    ) -> Result<Course, Stop> {
        let Request { tape, call, .. } = *request;
        let toolbox = &self.access.toolbox;
        let mut missing = self.against_disk(&earlier.output.trace.changes).await?;
        missing.retain(|change| !self.access.ledger.can_skip(tape.log(), change));
        let mut restored = Vec::new();
        if let Some(first) = missing.first() {
            let is_missing = |change: &&FileChange| missing.iter().any(|it| it.path == change.path);
            let recorded =
                Vec::from_iter(earlier.output.trace.changes.iter().filter(is_missing).cloned());
            match toolbox.plan_restoration(&recorded).await {
                Err(error) if can_run_again => {
                    return self.run_again(request, earlier, &error.to_string()).await;
                }
                Err(error) => tape.log().warn(error),
                Ok(_) if self.precedent.is_forecast() => {
                    self.precedent.note(format!("{} is put back", first.path));
                }
                Ok(plan) => match self.permission(request, !plan.edited().is_empty()) {
                    Permission::Granted => {
                        let (result, made) = toolbox.restore(plan).await;
                        result.unwrap_or_else(|error| tape.log().warn(error));
                        restored = made;
                    }
                    Permission::Denied(output) => {
                        self.precedent
                            .note_change(tape, format!("{} was not put back", first.path));
                        return Ok(Course::Done(CallRecord::unrun(call, *output).into()));
                    }
                    Permission::Unknown(mut approval) => {
                        let preview = plan.preview();
                        approval.preview = format!(
                            "# puts back what this call wrote, and does not run it\n{preview}"
                        );
                        return Err(ask(tape, approval));
                    }
                },
            }
        }
        let proof = CallProof { restored: Some(restored), ..proof.clone() };
        Ok(Course::Done(CallRecord { proof: Some(proof), ..earlier.clone() }.into()))
    }

    /// What `recorded` came to for each path, as a change from what the disk holds now.
    async fn against_disk(&self, recorded: &[FileChange]) -> Result<Vec<FileChange>, Stop> {
        let net = changes::net(recorded);
        if net.is_empty() {
            return Ok(net);
        }
        let paths = net.iter().map(|change| change.path.clone()).collect();
        let now = self.access.toolbox.contents(&Default::default(), paths).await;
        let changes = net.into_iter().zip(now.map_err(Stop::failed)?);
        Ok(changes.map(|(change, before)| FileChange { before, ..change }).collect())
    }

    /// Notes it if a read gives something other than in the earlier run.
    pub(super) async fn compare_read(
        &self,
        request: &Request<'_>,
        key: &Digest,
        output: ToolOutput,
    ) -> ToolOutput {
        let Request { tape, call, admitted, .. } = *request;
        let Some(earlier) = self.precedent.call(key) else {
            self.precedent.note_new_call(tape);
            return output;
        };
        if earlier.result == result_digest(&output) {
            return output;
        }
        // Tasks that run side by side write sooner in a rerun, when no model holds them up.
        if admitted.reach() == Reach::Files
            && let Some(overlay) = self.access.ledger.overlay_without_bystanders(tape)
        {
            let alone =
                admitted.clone().run(CallContext { overlay, ..self.context(request) }).await;
            if earlier.result == result_digest(&alone) {
                return alone;
            }
        }
        let before = ToolOutput { trace: earlier.trace(), ..ToolOutput::text(String::new()) };
        self.precedent.note_change(tape, what_changed(call, &before, &output));
        output
    }
}

fn what_changed(
    call: &taskloom_protocol::ToolCall,
    before: &ToolOutput,
    now: &ToolOutput,
) -> String {
    let [then, seen] = [before, now].map(|output| &output.trace.seen);
    match then.iter().find(|(path, digest)| seen.get(*path) != Some(digest)) {
        Some((path, _)) if !seen.contains_key(path) => format!("{path} can no longer be read"),
        Some((path, _)) => format!("{path} changed"),
        None => format!("the result of {} {} changed", call.name, excerpt(&call.arguments, 120)),
    }
}

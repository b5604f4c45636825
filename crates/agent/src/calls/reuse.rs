//! What a rerun does with a call that an earlier run made too.
//!
//! | The call | Is |
//! |---|---|
//! | A read that needs no approval | made again, and compared |
//! | A file tool's write | worked out again, and not made if the disk has had it |
//! | A sandboxed command, or a check | reused while the folder is as it was |
//! | A program's, in another folder with other files | made again |
//! | Any other | reused, with a warning that it was not checked, and a doubt if the folder changed |

use std::{borrow::Cow, collections::HashSet};

use taskloom_folder::{FileChange, Loss, Overlay, Restoration, Workspace, changes};
use taskloom_journal::RecordKind;
use taskloom_protocol::{Digest, Doubt, DoubtKind, Effect, text::excerpt};
use taskloom_tool::{CallContext, Reach, ToolError, ToolOutput};

use super::{
    Caller, Request, ToolAccess,
    approval::{Permission, ask, show},
};
use crate::{CallRecord, Recheck, Stop, cache::result_digest, records::CallProof};

pub(super) enum Course {
    Done(Box<CallRecord>),
    /// With the losses that the call is known to bring.
    Run {
        losses: Vec<Loss>,
    },
}

const RUN: Course = Course::Run { losses: Vec::new() };

impl Caller<'_> {
    pub(super) async fn consult_earlier_run(
        &self,
        request: &Request<'_>,
        proof: &CallProof,
    ) -> Result<Course, Stop> {
        let Request { tape, slot, call, admitted } = *request;
        let is_read = admitted.effect() == Effect::Read;
        let stopped_for: Option<Vec<Loss>> =
            if is_read { None } else { request.stops().observed()? };
        let has_begun = slot.count(RecordKind::ToolIntent) > 0 || stopped_for.is_some();
        let earlier = self.cache.call(&proof.key).and_then(|call| call.record.as_deref());
        if admitted.reach() == Reach::Files && !is_read {
            let earlier = earlier.filter(|_| !has_begun);
            // A question is to name all that a yes would cost.
            let is_needed = earlier.is_some() || has_begun || self.must_ask(request);
            return if is_needed { self.rehearse(request, proof, earlier).await } else { Ok(RUN) };
        }
        if has_begun {
            return Ok(Course::Run { losses: stopped_for.unwrap_or_default() });
        }
        let Some(earlier) = earlier else { return Ok(RUN) };
        if !admitted.may_be_told_again(&earlier.output).await {
            let because = format!("what {} gave is now forgotten or denied", call.name);
            return self.run_again(request, &because);
        }
        let is_bound_to_folder = admitted.reach() == Reach::Sandbox || self.is_check;
        let folder_then = earlier.proof.as_ref().and_then(|proof| proof.folder.as_ref());
        let is_same = folder_then.is_some() && folder_then == proof.folder.as_ref();
        let was_elsewhere = self.cache.call(&proof.key).is_some_and(|call| !call.is_same_folder);
        match Recheck::of(admitted) {
            Recheck::Repeat => return Ok(RUN),
            Recheck::NeedsApproval if !self.must_ask(request) => return Ok(RUN),
            // Such as a note for the memory, which this run's later tasks are to find.
            Recheck::Exempt
                if admitted.effect() == Effect::Idempotent
                    && !admitted.asks()
                    && !self.cache.is_forecast() =>
            {
                return Ok(RUN);
            }
            _ if is_bound_to_folder => {
                if !is_same || self.access.folder.ledger.has_new_content(&tape.log().state()) {
                    return self.run_again(request, "the folder that it ran in changed");
                }
            }
            _ if was_elsewhere && !is_same && admitted.reach() == Reach::Outside => {
                return self.run_again(request, "it ran in another folder");
            }
            _ => self.cache.warn_unchecked(tape, &call.name),
        }
        let mut earlier = Cow::Borrowed(earlier);
        if !is_bound_to_folder && folder_then.is_some() && folder_then != proof.folder.as_ref() {
            let message = format!(
                "The folder has changed since {} ran, and a rerun does not repeat it. Force the \
                 task to run it again.",
                call.name
            );
            let doubts = &mut earlier.to_mut().output.doubts;
            doubts.retain(|doubt| doubt.kind != DoubtKind::Stale);
            doubts.push(Doubt::new(DoubtKind::Stale, message));
        }
        self.put_back_files(request, proof, &earlier, is_bound_to_folder).await
    }

    fn run_again(&self, request: &Request<'_>, because: &str) -> Result<Course, Stop> {
        self.cache.redo(request.tape, Some(because.to_owned())).map(|()| RUN)
    }

    /// Works out a file tool's write without making it.
    async fn rehearse(
        &self,
        request: &Request<'_>,
        proof: &CallProof,
        earlier: Option<&CallRecord>,
    ) -> Result<Course, Stop> {
        let Request { tape, call, admitted, .. } = *request;
        let ledger = &self.access.folder.ledger;
        let context = CallContext { is_rehearsal: true, ..self.context(request, &[]) };
        let mut output = admitted.clone().run(context).await;
        let losses = std::mem::take(&mut output.trace.losses);
        output.trace.changes.retain(|change| !change.is_folder());
        let changes = &output.trace.changes;

        if let Some(earlier) = earlier {
            let left = |change: &FileChange| (change.path.clone(), change.after.clone());
            let earlier_files = earlier.output.trace.changes.iter().filter(|it| !it.is_folder());
            let is_same = output.text == earlier.output.text
                && changes.iter().map(left).eq(earlier_files.map(left));
            let missing =
                changes.iter().find(|change| !ledger.can_skip(&tape.log().state(), change));
            match missing {
                _ if !is_same => {
                    self.cache.note_change(tape, what_changed(call, &earlier.output, &output))
                }
                Some(change) if self.cache.is_forecast() => {
                    self.cache.note(format!("{} is put back", change.path));
                }
                Some(change) => {
                    self.cache
                        .note_change(tape, format!("{} had to be written again", change.path));
                }
                None => {}
            }
            if is_same && (missing.is_none() || self.cache.is_forecast()) {
                let proof = CallProof { restored: Some(Vec::new()), ..proof.clone() };
                let record = CallRecord::unrun(call, output);
                return Ok(Course::Done(
                    CallRecord { recheck: earlier.recheck, proof: Some(proof), ..record }.into(),
                ));
            }
        }
        Ok(Course::Run { losses })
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
        let ToolAccess { toolbox, folder, .. } = self.access;
        let recorded = &earlier.output.trace.changes;
        let guessed = recorded.iter().filter(|it| !it.is_certain && !it.is_folder());
        let guessed = Vec::from_iter(guessed.map(|change| &*change.path)).join(", ");
        if !guessed.is_empty() {
            tape.log().warn(format!(
                "these files changed while {} ran, so they count as its outputs and not as inputs: {}",
                call.name,
                excerpt(&guessed, 2000)
            ));
        }
        let mut missing = self.against_disk(recorded).await?;
        missing.retain(|change| !folder.ledger.can_skip(&tape.log().state(), change));
        let mut restored = Vec::new();
        if let Some(first) = missing.first() {
            let paths: HashSet<_> = missing.iter().map(|change| &change.path).collect();
            let recorded =
                Vec::from_iter(recorded.iter().filter(|it| paths.contains(&it.path)).cloned());
            let context = CallContext { overlay: Overlay::default(), ..self.context(request, &[]) };
            let files = toolbox.files();
            match files.with_workspace(&context, move |it| Restoration::plan(it, &recorded)).await.0
            {
                Err(error) if can_run_again => return self.run_again(request, &error.to_string()),
                Err(error) => self.not_put_back(&error),
                Ok(plan) if plan.is_empty() => {}
                Ok(_) if self.cache.is_forecast() => {
                    self.cache.note(format!("{} is put back", first.path));
                }
                Ok(plan) => match self.permission(request, plan.losses()) {
                    Permission::Granted => {
                        let (result, made) =
                            files.with_workspace(&context, |it| plan.apply(it)).await;
                        result.unwrap_or_else(|error| self.not_put_back(&error));
                        restored = made.changes;
                    }
                    Permission::Denied(output) => {
                        self.cache.note_change(tape, format!("{} was not put back", first.path));
                        return Ok(Course::Done(CallRecord::unrun(call, *output).into()));
                    }
                    Permission::Unknown(mut approval) => {
                        let heading = "# puts back what this call wrote, and does not run it";
                        show(&mut approval, &format!("{heading}\n{}", plan.preview()));
                        return Err(ask(tape, approval));
                    }
                },
            }
        }
        let proof = CallProof { restored: Some(restored), ..proof.clone() };
        Ok(Course::Done(CallRecord { proof: Some(proof), ..earlier.clone() }.into()))
    }

    fn not_put_back(&self, cause: &ToolError) {
        let message = format!("What an earlier run's call wrote could not be put back: {cause}");
        self.trail.doubt(Doubt::new(DoubtKind::Undone, message));
    }

    /// What `recorded` came to for each path, as a change from what the disk holds now.
    async fn against_disk(&self, recorded: &[FileChange]) -> Result<Vec<FileChange>, Stop> {
        let net = changes::net(recorded);
        if net.is_empty() {
            return Ok(net);
        }
        let from_disk = move |workspace: &mut Workspace| {
            let from_disk =
                |it: FileChange| Ok(FileChange { before: workspace.content(&it.path)?, ..it });
            net.into_iter().map(from_disk).collect()
        };
        self.access.toolbox.in_folder(&Overlay::default(), from_disk).await.map_err(Stop::failed)
    }

    /// Notes it if a read gives something other than in the earlier run.
    pub(super) async fn compare_read(
        &self,
        request: &Request<'_>,
        key: &Digest,
        output: ToolOutput,
    ) -> ToolOutput {
        let Request { tape, call, admitted, .. } = *request;
        let Some(earlier) = self.cache.call(key) else {
            self.cache.note_new_call(tape);
            return output;
        };
        if earlier.result == result_digest(&output) {
            return output;
        }
        // Tasks that run side by side write sooner in a rerun, when no model holds them up.
        if admitted.reach() == Reach::Files
            && let Some(overlay) = self.access.folder.upstream_overlay(tape)
        {
            let alone =
                admitted.clone().run(CallContext { overlay, ..self.context(request, &[]) }).await;
            if earlier.result == result_digest(&alone) {
                return alone;
            }
        }
        let before = ToolOutput { trace: earlier.trace(), ..ToolOutput::text(String::new()) };
        self.cache.note_change(tape, what_changed(call, &before, &output));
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

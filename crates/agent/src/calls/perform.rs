//! Making a call for real. One that meets a loss is stopped and taken back, and is made again once
//! a person has agreed to that loss.

use taskloom_folder::{FileChange, Loss};
use taskloom_journal::{RecordKind, Slot};
use taskloom_protocol::{Effect, EventKind};
use taskloom_tool::ToolOutput;
use tracing::{Instrument, field::Empty};

use super::{
    Caller, Request,
    approval::{self, Permission},
};
use crate::{CallRecord, Recheck, Stop, records::CallProof};

impl Caller<'_> {
    /// `losses` are those that the call is known to bring.
    pub(super) async fn perform(
        &self,
        request: &Request<'_>,
        proof: CallProof,
        mut losses: Vec<Loss>,
    ) -> Result<CallRecord, Stop> {
        let Request { tape, slot, call, admitted } = *request;
        let recheck = Recheck::of(admitted);
        let is_free = admitted.effect() == Effect::Read
            || recheck == Recheck::Exempt && self.cache.call(&proof.key).is_some();
        let mut has_begun = slot.count(RecordKind::ToolIntent) > 0;
        loop {
            let permission = self.permission_now(request, &losses).await;
            if !is_free || !matches!(permission, Permission::Granted) {
                self.cache.redo(tape, None)?;
            }
            if let Permission::Unknown(approval) = permission {
                return Err(approval::ask(tape, approval));
            }
            let earlier_changes =
                if has_begun { self.take_over(request).await? } else { Vec::new() };
            if let Permission::Denied(mut output) = permission {
                output.trace.changes = earlier_changes;
                return Ok(CallRecord::unrun(call, *output));
            }
            match admitted.effect() {
                Effect::Read => {}
                // Were the reply lost in a crash, another call could come to have this one's key.
                Effect::Idempotent => tape.commit().await?,
                _ => {
                    slot.record(RecordKind::ToolIntent, &call.name, None);
                    tape.log().sync().await?;
                }
            }
            let mut output = self.run(request, &losses).await;
            if output.trace.is_out_of_space {
                request.stops().record(RecordKind::Input, &losses, None);
                return Err(Stop::Endpoint(format!(
                    "{} Free some space, and resume the run.",
                    output.text
                )));
            }
            if output.trace.losses.is_empty() {
                if admitted.effect() == Effect::Read {
                    output = Box::pin(self.compare_read(request, &proof.key, output)).await;
                }
                if let Some(reason) = &output.trace.untracked {
                    tape.log()
                        .warn(format!("the record of changed files may be incomplete: {reason}"));
                }
                output.trace.notes.drain(..).for_each(|note| tape.log().warn(note));
                output.trace.changes.splice(..0, earlier_changes);
                return Ok(CallRecord {
                    recheck,
                    proof: Some(proof),
                    ..CallRecord::unrun(call, output)
                });
            }
            losses.retain(|loss| output.trace.losses.iter().all(|new| new.path() != loss.path()));
            losses.append(&mut output.trace.losses);
            request.stops().record(RecordKind::Input, &losses, None);
            self.take_over(request).await?;
            has_begun = true;
        }
    }

    /// What the call changed before it was last interrupted or stopped.
    async fn take_over(&self, request: &Request<'_>) -> Result<Vec<FileChange>, Stop> {
        let (folder, call) = (self.access.folder.clone(), request.identity());
        let changes =
            tokio::task::spawn_blocking(move || folder.backups.take_over(&call, &folder.path));
        changes.await.map_err(Stop::failed)?.map_err(Stop::failed)
    }

    async fn run(&self, request: &Request<'_>, agreed: &[Loss]) -> ToolOutput {
        let Request { tape, slot, call, admitted } = *request;
        let started = EventKind::ToolStarted {
            call: slot.place().to_owned(),
            tool: call.name.clone(),
            arguments: call.arguments.clone(),
        };
        tape.log().announce(tape.task(), started);
        let span = tracing::info_span!(
            "execute_tool",
            otel.name = format!("execute_tool {}", call.name),
            otel.status_code = Empty,
            gen_ai.operation.name = "execute_tool",
            gen_ai.tool.name = call.name,
            gen_ai.tool.call.id = call.id,
            gen_ai.tool.type = "function",
            error.type = Empty,
        );
        let output =
            admitted.clone().run(self.context(request, agreed)).instrument(span.clone()).await;
        if !output.ok {
            span.record("otel.status_code", "error").record("error.type", "tool_error");
        }
        output
    }
}

impl Request<'_> {
    /// Holds a record of the losses for each time that the call was stopped.
    pub(super) fn stops(&self) -> Slot {
        self.tape.aside(&format!("losses of {}", self.slot.place()))
    }

    /// How often the call began and came to no known end.
    pub(super) fn interruptions(&self) -> usize {
        let starts = self.slot.count(RecordKind::ToolIntent);
        starts.saturating_sub(self.stops().count(RecordKind::Input))
    }
}

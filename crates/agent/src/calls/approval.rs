//! Whether a call may be made: by the run's waivers, or by a person's answer.

use taskloom_folder::{Loss, changes::NO_CHANGE};
use taskloom_journal::Tape;
use taskloom_protocol::{Approval, ApprovalId, Decision, Digest, EventKind};
use taskloom_tool::{Reach, ToolOutput};

use super::{Caller, Request};
use crate::Stop;

pub(super) enum Permission {
    Granted,
    /// With the result that the model gets.
    Denied(Box<ToolOutput>),
    /// With the question to ask.
    Unknown(Box<Approval>),
}

impl Caller<'_> {
    /// Whether the call may run at this moment. An approval of a change to a file covers only the
    /// change that it showed, so the person is asked again if the call would now make another.
    pub(super) async fn permission_now(
        &self,
        request: &Request<'_>,
        losses: &[Loss],
    ) -> Permission {
        let Some(mut approval) = approval_for(request, losses) else {
            return Permission::Granted;
        };
        let approved_preview = request.tape.log().state().previews.get(&approval.id).cloned();
        let approved_preview =
            approved_preview.filter(|_| request.admitted.reach() == Reach::Files);
        match self.judge(request.tape, approval.clone()) {
            Permission::Granted if approved_preview.is_some() => {}
            Permission::Unknown(_) => {}
            settled => return settled,
        }
        let preview = Box::pin(request.admitted.preview(self.context(request, losses))).await;
        show(&mut approval, &preview);
        let is_another_change =
            |shown| shown != Digest::of(&approval.preview) && preview != NO_CHANGE;
        if approved_preview.is_some_and(is_another_change) {
            approval.id = id_of(&format!("{} {}", approval.id, approval.preview));
        }
        self.judge(request.tape, approval)
    }

    /// Whether the call has been allowed, whatever it would do. A question still lacks its preview.
    pub(super) fn permission(&self, request: &Request<'_>, losses: &[Loss]) -> Permission {
        approval_for(request, losses).map_or(Permission::Granted, |it| self.judge(request.tape, it))
    }

    fn judge(&self, tape: &Tape, approval: Approval) -> Permission {
        let state = tape.log().state();
        let group = &approval.group;
        let is_allowed =
            self.access.allowed.contains(group) || state.always_allowed.contains(group);
        match state.decisions.get(&approval.id) {
            Some(Decision::Deny(reason)) => {
                Permission::Denied(denial(reason, approval.outcome_unknown).into())
            }
            None if !(is_allowed && approval.can_be_waived()) => {
                Permission::Unknown(approval.into())
            }
            _ => Permission::Granted,
        }
    }

    pub(super) fn must_ask(&self, request: &Request<'_>) -> bool {
        matches!(self.permission(request, &[]), Permission::Unknown(_))
    }

    /// Asks about a call whose turn has not come, unless an earlier run's may serve for it.
    pub(super) async fn ask_ahead(&self, request: &Request<'_>) {
        if self.cache.call(&self.key_of(request)).is_none()
            && let Permission::Unknown(mut approval) = self.permission(request, &[])
        {
            approval.preview = request.admitted.preview(self.context(request, &[])).await;
            ask(request.tape, approval);
        }
    }
}

/// None if the call needs no approval.
fn approval_for(request: &Request<'_>, losses: &[Loss]) -> Option<Approval> {
    let Request { tape, call, admitted, .. } = *request;
    let starts = request.interruptions();
    let outcome_unknown = starts > 0;
    if !outcome_unknown && losses.is_empty() && !admitted.asks() {
        return None;
    }
    let arguments = admitted.arguments();
    // An answer covers only the losses that its question named.
    let lost =
        if losses.is_empty() { String::new() } else { Digest::of_serialized(&losses).to_string() };
    let id = id_of(&format!("{} {} {starts} {arguments}{lost}", request.identity(), call.name));
    let task = tape.task().cloned().unwrap_or_else(|| "@aggregator".into());
    let mut approval = Approval::new(id, task, admitted.group(), &call.name, arguments.clone());
    approval.outcome_unknown = outcome_unknown;
    approval.overwrites_edit = losses.iter().any(|loss| {
        matches!(loss, Loss::Edits { .. } | Loss::SomeEdits { .. } | Loss::Addition { .. })
    });
    approval.losses = losses.iter().map(Loss::to_string).collect();
    Some(approval)
}

/// Gives the question its preview, after what would be lost.
pub(super) fn show(approval: &mut Approval, preview: &str) {
    let losses = approval.losses.iter().map(|loss| format!("# {loss}\n"));
    approval.preview = losses.chain([preview.to_owned()]).collect();
}

fn id_of(question: &str) -> ApprovalId {
    Digest::of(question).as_str()[..10].into()
}

pub(super) fn ask(tape: &Tape, approval: Box<Approval>) -> Stop {
    if let Some(task) = tape.task() {
        tape.log().emit(Some(task), EventKind::ApprovalRequested { approval });
    }
    Stop::Waiting
}

fn denial(reason: &str, outcome_unknown: bool) -> ToolOutput {
    let reason = if reason.is_empty() { String::new() } else { format!(" Their reason: {reason}") };
    ToolOutput::error(if outcome_unknown {
        format!(
            "this call was interrupted, so it may or may not have happened, and the user denied \
             repeating it. Check what happened if you can, and report the doubt.{reason}"
        )
    } else {
        format!("the user denied this call, so it did not run. Do not try it again.{reason}")
    })
}

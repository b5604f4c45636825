//! The end of a rerun: the disk may still hold what an earlier run wrote and this one did not.

use taskloom_agent::{CallRecord, Stop, ToolAccess};
use taskloom_folder::{FileChange, Overlay, Trace};
use taskloom_journal::{Journal, RecordKind, Tape};
use taskloom_protocol::{TaskState, TaskStatus, ToolCall, text::excerpt};
use taskloom_tool::ToolOutput;

/// Makes the folder what a clean run would have left, as far as the run is allowed to, and warns of
/// the rest. A run that `is_another_job` leaves the earlier one's outputs in place for good.
pub(crate) async fn reconcile(
    access: &ToolAccess,
    journal: &Journal,
    mut tape: Tape,
    is_another_job: bool,
) -> Result<(), Stop> {
    let log = &tape.log().clone();
    let ToolAccess { toolbox, ledger, allowed, .. } = access;
    let mut differences = Vec::new();
    for (path, after) in ledger.expected(log) {
        let now = toolbox.contents(&Overlay::default(), vec![path.clone()]).await;
        let before = now.map_err(Stop::failed)?.pop().flatten();
        if before != after {
            differences.push(FileChange { path, before, after });
        }
    }
    let mut warn = |files: &[FileChange], what: &str| {
        let paths = Vec::from_iter(files.iter().filter(|it| !it.is_folder()).map(|it| &*it.path));
        if !paths.is_empty() {
            log.warn(format!("{what}: {}", excerpt(&paths.join(", "), 2000)));
        }
    };
    let edited: Vec<_> = differences.extract_if(.., |it| ledger.is_edited(log, it)).collect();
    warn(&edited, "edited by somebody since a run wrote them, and kept as they are");

    let is_mixed = mixes_overlapping_calls(journal, &tape, &mut warn).await?;
    let is_done = |task: &TaskState| {
        task.status == TaskStatus::Completed || task.parent.is_some() && task.replanned
    };
    let is_whole = log.state().tasks().all(|(_, task)| is_done(task));
    let is_allowed = |group| allowed.contains(group) || log.state().always_allowed.contains(group);
    let may_write = ["write", "shell"].into_iter().any(is_allowed);
    let is_own_output = |change: &FileChange| ledger.has_reused(log, &change.path);
    let to_make = |change: &mut FileChange| {
        may_write && !is_mixed && (is_own_output(change) || is_whole && !is_another_job)
    };
    let to_make: Vec<_> = differences.extract_if(.., to_make).collect();
    warn(&differences, "left as an earlier run wrote them, though this run did not");
    if is_another_job && is_whole {
        let disowned = differences.iter().filter(|it| !is_own_output(it)).map(|it| &it.path);
        log.keep(super::record_of(&ledger.inheritance_without(disowned)));
    }

    let made = make(access, to_make).await;
    let dropped = Vec::from_iter(made.changes.iter().filter(|it| !is_own_output(it)).cloned());
    warn(
        &dropped,
        "put back as they were before the earlier run, since this run no longer writes them",
    );
    made.untracked.iter().for_each(|error| log.warn(error));
    if !made.changes.is_empty() {
        let output = ToolOutput { trace: made, ..ToolOutput::text("Done.".into()) };
        let record = CallRecord::unrun(&ToolCall::new("", "reconcile", "{}"), output);
        let slot = tape.step();
        slot.record(RecordKind::Tool, &record, None);
        record.announce_writes(&tape, slot.place());
    }
    Ok(())
}

/// Makes each change that can be made. The first error is in `untracked`.
async fn make(access: &ToolAccess, mut changes: Vec<FileChange>) -> Trace {
    // A folder goes after its files, and stays if it holds any others.
    changes.reverse();
    let mut made = Trace::default();
    for change in changes {
        let result = match access.toolbox.plan_restoration(std::slice::from_ref(&change)).await {
            Ok(plan) => {
                let (result, changes) = access.toolbox.restore(plan).await;
                made.changes.extend(changes);
                result
            }
            Err(error) => Err(error),
        };
        if let (Err(error), false) = (result, change.is_folder()) {
            made.untracked.get_or_insert(error.to_string());
        }
    }
    made
}

/// Commands that wrote at the same time may each have been credited with the other's files. That
/// matters only if one was reused and another was run again.
async fn mixes_overlapping_calls(
    journal: &Journal,
    tape: &Tape,
    warn: &mut impl FnMut(&[FileChange], &str),
) -> Result<bool, Stop> {
    if tape.log().state().writes.iter().all(|(_, write)| !write.reused) {
        return Ok(false);
    }
    tape.log().commit().await?;
    let mut doubtful = Vec::new();
    let mut has_run_a_command = false;
    let take = |record: taskloom_journal::Record| {
        let call: CallRecord = record.decode()?;
        has_run_a_command |= call.ran_a_command();
        if call.is_reused() && call.output.trace.overlapped {
            doubtful.extend(call.output.trace.changes);
        }
        Ok(())
    };
    journal.each_record(tape.log().run_id(), &[RecordKind::Tool], take).await?;
    doubtful.retain(|_| has_run_a_command);
    warn(&doubtful, "written by commands that ran side by side, of which only some were redone");
    Ok(!doubtful.is_empty())
}

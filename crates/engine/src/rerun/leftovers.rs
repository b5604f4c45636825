//! The end of a rerun: the disk may still hold what an earlier run wrote and this one did not.

use taskloom_agent::{CallRecord, Stop, ToolAccess};
use taskloom_folder::{FileChange, Leftovers, Overlay, Workspace, WorkspaceOptions};
use taskloom_journal::{RecordKind, Tape};
use taskloom_protocol::{TaskState, TaskStatus, ToolCall, text::excerpt};
use taskloom_tool::ToolOutput;

/// Makes the folder what a clean run would have left, as far as the run is allowed to, and warns of
/// the rest. A run that `is_another_job` leaves the earlier one's outputs in place for good.
pub(crate) async fn reconcile(
    access: &ToolAccess,
    mut tape: Tape,
    is_another_job: bool,
) -> Result<(), Stop> {
    let log = &tape.log().clone();
    let ToolAccess { toolbox, folder, allowed, .. } = access;
    let ledger = &folder.ledger;
    let (expected, shared) = (ledger.expected(&log.state()), folder.clone());
    let compare = move |workspace: &mut Workspace| shared.ledger.leftovers(expected, workspace);
    let Leftovers { mut edited, doubtful, last_copies, stale: as_written } =
        toolbox.in_folder(&Overlay::default(), compare).await.map_err(Stop::failed)?;
    let mut stale = Vec::new();
    for change in as_written {
        let is_a_persons = match &change.before {
            Some(held) => {
                folder.backups.is_revision(held)
                    || folder.history.was_put_back(&change.path, held.digest()).await
            }
            None => false,
        };
        if is_a_persons { &mut edited } else { &mut stale }.push(change);
    }
    let warn = |files: &[FileChange], what: &str| {
        let paths = Vec::from_iter(files.iter().filter(|it| !it.is_folder()).map(|it| &*it.path));
        if !paths.is_empty() {
            log.warn(format!("{what}: {}", excerpt(&paths.join(", "), 2000)));
        }
    };
    warn(&edited, "edited by somebody since a run wrote them, and kept as they are");
    warn(&doubtful, "kept, since they changed while a program ran and may be somebody's own");
    warn(&last_copies, "kept, since they may be all that is left of files that have gone");

    let is_done = |task: &TaskState| {
        task.status == TaskStatus::Completed || task.parent.is_some() && task.replanned
    };
    let is_whole = log.state().tasks().all(|(_, task)| is_done(task));
    let is_allowed = |group| allowed.contains(group) || log.state().always_allowed.contains(group);
    let may_write = ["write", "shell"].into_iter().any(is_allowed);
    let is_own_output = |change: &FileChange| ledger.has_reused(&log.state(), &change.path);
    let to_make = |change: &mut FileChange| {
        may_write && (is_own_output(change) || is_whole && !is_another_job)
    };
    let to_make: Vec<_> = stale.extract_if(.., to_make).collect();
    warn(&stale, "left as an earlier run wrote them, though this run did not");
    if is_whole {
        // From now on they are inputs.
        let lasting = stale.iter().chain(&edited).filter(|_| is_another_job);
        let disowned = Vec::from_iter(lasting.chain(&doubtful).filter(|it| !is_own_output(it)));
        if !disowned.is_empty() {
            log.keep(super::record_of(
                &ledger.inheritance_without(disowned.iter().map(|it| &it.path)),
            ));
        }
    }
    if to_make.is_empty() {
        return Ok(());
    }

    let name = format!("reconcile-{}", log.state().stops);
    let safeguard = Some(folder.safeguard(&tape, name.clone(), &[]));
    let options =
        WorkspaceOptions { workdir: folder.path.clone(), safeguard, ..Default::default() };
    let (result, made) = toolbox.files().with_workspace(options, move |it| it.apply(to_make)).await;
    let dropped = Vec::from_iter(made.changes.iter().filter(|it| !is_own_output(it)).cloned());
    warn(
        &dropped,
        "put back as they were before the earlier run, since this run no longer writes them",
    );
    if !made.changes.is_empty() {
        let output = ToolOutput { trace: made, ..ToolOutput::text("Done.".into()) };
        let record = CallRecord::unrun(&ToolCall::new("", "reconcile", "{}"), output);
        let slot = tape.step();
        slot.record(RecordKind::Tool, &record, None);
        record.announce_writes(&tape, slot.place());
        log.commit().await?;
    }
    folder.backups.close(&name);
    result.map_err(Stop::failed)
}

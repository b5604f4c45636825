//! A call by hand belongs to no run, so no `undo` takes it back. It keeps what it replaces all the same.

use std::{collections::HashSet, path::Path, sync::Arc};

use taskloom_folder::{Backups, Content, Guard, Loss, Safeguard, Trace};

/// The caller asked for this very call.
struct Agreeable;

impl Guard for Agreeable {
    fn loss_of(&self, _: &str, _: &Content) -> Option<Loss> {
        None
    }

    fn was_moved_here(&self, _: &str, _: &Content) -> bool {
        false
    }

    fn is_output(&self, _: &str, _: &Content) -> bool {
        false
    }

    fn is_earlier_output(&self, _: &str, _: &Content) -> bool {
        false
    }
}

pub(super) fn safeguard(home: &Path) -> Safeguard {
    let call = format!("by-hand-{:012x}", fastrand::u64(..) >> 16);
    let backups = Arc::new(Backups::of(home, &call.as_str().into()));
    Safeguard { backups, call, guard: Arc::new(Agreeable), agreed: Vec::new() }
}

/// Says what the call was stopped for, and where each file is that it replaced or removed.
pub(super) fn notes(Safeguard { backups, call, .. }: &Safeguard, trace: &Trace) -> Vec<String> {
    let changes = [backups.side_changes(), trace.changes.clone()].concat();
    let present = changes.iter().filter_map(|change| Some(change.after.as_ref()?.digest()));
    let present: HashSet<_> = present.collect();
    let kept = changes.iter().filter_map(|change| {
        let gone = change.before.as_ref().filter(|it| !present.contains(it.digest()))?;
        Some(format!("What {} held is in {}.", change.path, backups.file_of(gone)?.display()))
    });
    let stopped = |loss| format!("The call was stopped; in a run you could agree to this: {loss}");
    let notes = trace.losses.iter().map(stopped).chain(kept).collect();
    backups.close(call);
    notes
}

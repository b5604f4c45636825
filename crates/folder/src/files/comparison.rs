//! Finds out what changed while a call ran whose own doings cannot be seen, such as a program's.
//!
//! A person may have saved a file meanwhile, so each such change is only a guess.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use taskloom_protocol::ToolError;

use super::{
    Workspace,
    shared::{Claim, SharedFolder},
    snapshot::Snapshot,
};
use crate::{FileChange, Loss, Trace};

/// The folder as it was when a call began.
pub struct Comparison {
    shared: Arc<SharedFolder>,
    before: Result<Arc<Snapshot>, String>,
    /// How many claims there were.
    claimed: usize,
    has_spares: bool,
    /// The generated folders that are kept.
    kept: BTreeSet<String>,
}

impl Comparison {
    /// Notes what the folder holds, and copies it. If there is too much of it and somebody
    /// `can_be_asked`, this fails, with the loss in the trace.
    pub fn begin(workspace: &mut Workspace, can_be_asked: bool) -> Result<Self, ToolError> {
        let shared = Arc::clone(&workspace.shared);
        let claimed = {
            let mut claims = shared.claims.lock();
            claims.comparisons += 1;
            claims.changes.len()
        };
        let mut comparison = Self {
            shared,
            before: workspace.snapshot(),
            claimed,
            has_spares: false,
            kept: BTreeSet::new(),
        };
        let budget = workspace.files.undo_bytes();
        let Some(safeguard) = workspace.safeguard.as_ref().filter(|_| budget > 0) else {
            return Ok(comparison);
        };
        let files = comparison.before.as_ref().map(|before| before.files_by_size());
        let tops = comparison.before.as_ref().map(|it| it.generated.clone()).unwrap_or_default();
        let cost = files.as_ref().map_or(0, |files| safeguard.backups.cost_of_spares(files));
        let fits = files.is_ok() && safeguard.backups.has_room(cost, budget);
        // The person's own files come first.
        let left = budget.saturating_sub(cost);
        let kept = safeguard.backups.spare_generated(&workspace.folder.disk, &tops, left)?;
        if !(fits && kept.is_superset(&tops)) && can_be_asked && !safeguard.may_lack_copies() {
            safeguard.backups.release_generated();
            workspace.trace.losses.push(Loss::Undo);
            return Err("the folder is too large to keep a copy of".into());
        }
        let pending = safeguard.backups.pending(&safeguard.call)?;
        let files = files.unwrap_or_default();
        safeguard.backups.spare(&workspace.folder.disk, &files, budget, &pending)?;
        comparison.has_spares = true;
        comparison.kept = kept;
        Ok(comparison)
    }

    /// What has changed since, apart from what has a record of its own.
    pub fn end(self, workspace: &Workspace) -> Trace {
        let backups = workspace.backups().filter(|_| self.has_spares);
        let mut trace = Trace::default();
        let snapshots = self.before.clone().and_then(|before| Ok((before, workspace.snapshot()?)));
        match &snapshots {
            Err(reason) => trace.untracked = Some(reason.clone()),
            Ok((before, after)) => {
                trace.untracked = before.gap_until(after, &self.kept);
                trace.changes = self.claim(before.changes_until(after));
            }
        }
        if let Some(backups) = backups {
            let modes = snapshots.iter().flat_map(|(before, after)| before.modes_until(after));
            let tops = snapshots.as_ref().map(|it| it.1.generated.clone()).unwrap_or_default();
            let budget = workspace.files.undo_bytes();
            let settled = backups.settle_generated(&workspace.folder.disk, &tops, budget);
            if let Err(error) = settled.and(backups.note(modes)) {
                trace.untracked = Some(error.to_string());
            }
        }
        for change in trace.changes.iter_mut().filter(|change| !change.is_folder()) {
            if let Some(backups) = backups {
                change.before = change.before.take().map(|it| backups.keep_spare(&change.path, it));
            }
            // A snapshot knows a large file only by its metadata.
            if let (Some(_), Ok(found)) = (&change.after, workspace.folder.disk.look(&change.path))
            {
                change.after = found.content;
            }
        }
        backups.iter().for_each(|backups| backups.release_spares());
        trace.changes.retain(|it| it.before != it.after || it.is_folder());
        trace.changes.sort_by(|a, b| a.path.cmp(&b.path));
        workspace.set_aside(&mut trace, |_| false);
        workspace.add_bytes(&mut trace.changes);
        workspace.rescue(&mut trace);
        trace
    }

    /// Takes the parts of these changes that nobody has claimed.
    fn claim(&self, changes: Vec<FileChange>) -> Vec<FileChange> {
        let mut claims = self.shared.claims.lock();
        let mut by_path = HashMap::new();
        for (change, claim) in &claims.changes[self.claimed..] {
            let after = (*claim == Claim::Made).then_some(&change.after);
            by_path.entry(&change.path).or_insert((&change.before, after)).1 = after;
        }
        let mut unclaimed = Vec::new();
        for change in changes {
            let Some(&(first, last)) = by_path.get(&change.path) else {
                unclaimed.push(change);
                continue;
            };
            let earlier = FileChange { after: first.clone(), ..change.clone() };
            let later = last.map(|last| FileChange { before: last.clone(), ..change });
            unclaimed.extend([earlier].into_iter().chain(later).filter(|it| it.before != it.after));
        }
        unclaimed.iter().for_each(|change| claims.add(change, Claim::Made));
        unclaimed
    }
}

impl Drop for Comparison {
    fn drop(&mut self) {
        let mut claims = self.shared.claims.lock();
        claims.comparisons -= 1;
        if claims.comparisons == 0 {
            claims.changes.clear();
        }
    }
}

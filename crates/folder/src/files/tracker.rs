//! Finds out what calls that use the disk directly did to it, by comparing snapshots.
//!
//! Calls may run side by side, so they share one snapshot, and each change is handed out once: to
//! the next call that ends. The changes of all calls therefore always add up to what happened, and
//! a call is told when its own share is in doubt.

use std::{mem, path::PathBuf, time::Instant};

use taskloom_protocol::Digest;

use super::{Disk, snapshot::Snapshot};
use crate::{FileChange, Overlay, Trace, changes};

#[derive(Default)]
pub(super) struct Tracker {
    /// None before the first look at the folder, and after one that failed.
    snapshot: Option<Snapshot>,
    /// When the last look began.
    refreshed: Option<Instant>,
    excluded: Vec<PathBuf>,
    running: usize,
    /// What has happened since a call last ended.
    unclaimed: Vec<FileChange>,
    /// Why something may be missing from the changes, as last found.
    gap: String,
    counts: Counts,
}

/// How often things have happened, so that a call can tell which happened while it ran.
#[derive(Clone, Copy, Default)]
struct Counts {
    writers: u64,
    changes: u64,
    gaps: u64,
}

/// The state of the tracker when a call began.
pub(super) struct Start {
    counts: Counts,
    was_alone: bool,
}

impl Tracker {
    pub fn begin(&mut self, disk: &Disk, excluded: Vec<PathBuf>) -> Start {
        let was_alone = self.running == 0;
        if was_alone {
            self.excluded = excluded;
            self.refresh(disk);
        }
        self.running += 1;
        self.counts.writers += 1;
        Start { counts: self.counts, was_alone }
    }

    pub fn end(&mut self, disk: &Disk, start: &Start, ended: Instant) -> Trace {
        // Calls that end together share one look.
        if self.refreshed.is_none_or(|refreshed| refreshed <= ended) {
            self.refresh(disk);
        }
        let had_company = !start.was_alone || self.counts.writers != start.counts.writers;
        let mut changes = changes::net(&mem::take(&mut self.unclaimed));
        changes.retain(|it| it.before != it.after || it.is_folder() && it.after.is_some());
        self.abandon();
        Trace {
            changes,
            untracked: (self.counts.gaps != start.counts.gaps).then(|| self.gap.clone()),
            overlapped: had_company && self.counts.changes != start.counts.changes,
            ..Trace::default()
        }
    }

    /// Ends a call whose changes nobody will record.
    pub fn abandon(&mut self) {
        self.running -= 1;
        if self.running == 0 {
            self.unclaimed.clear();
        }
    }

    /// Keeps a change that has its own record out of those of the running calls.
    pub fn exempt(&mut self, change: &FileChange) {
        if let Some(snapshot) = self.snapshot.as_mut().filter(|_| self.running > 0) {
            self.unclaimed.extend(snapshot.advance(change));
            self.counts.writers += 1;
            self.counts.changes += 1;
        }
    }

    pub fn digest(
        &mut self,
        disk: &Disk,
        excluded: Vec<PathBuf>,
        overlay: &Overlay,
    ) -> Option<Digest> {
        if self.running == 0 {
            self.excluded = excluded;
        }
        self.refresh(disk);
        self.snapshot.as_ref()?.digest(overlay)
    }

    /// Takes a new snapshot. What changed while no call ran is somebody else's work.
    fn refresh(&mut self, disk: &Disk) {
        self.refreshed = Some(Instant::now());
        let earlier = self.snapshot.take();
        let nothing = Snapshot::default();
        match Snapshot::take(disk, &self.excluded, earlier.as_ref().unwrap_or(&nothing)) {
            Ok(mut now) => {
                if self.running > 0 {
                    self.compare(earlier.as_ref(), &now);
                }
                now.limit_copies();
                self.snapshot = Some(now);
            }
            Err(reason) => self.note_gap(reason),
        }
    }

    fn compare(&mut self, earlier: Option<&Snapshot>, now: &Snapshot) {
        let Some(earlier) = earlier else {
            // The reason that there is no earlier snapshot still stands in `gap`.
            self.counts.gaps += 1;
            return;
        };
        let changes = earlier.changes_until(now);
        self.counts.changes += changes.len() as u64;
        self.unclaimed.extend(changes);
        if let Some(reason) = earlier.gap_until(now) {
            self.note_gap(reason);
        }
    }

    fn note_gap(&mut self, reason: String) {
        self.gap = reason;
        self.counts.gaps += 1;
    }
}

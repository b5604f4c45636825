//! The one place where taskloom replaces or removes files to bring back another state of them.
//!
//! A file is touched only if it holds what its change starts from, and only once what it holds is
//! safe somewhere else. A file that one path gives up and another needs is moved.

use std::{
    collections::{HashMap, HashSet},
    fs::File,
    io,
    path::{Path, PathBuf},
};

use taskloom_protocol::Digest;

use super::disk::{Disk, Found, Source, content_of, folders_above};
use crate::{
    Backups, Content, FileChange,
    backups::{Entry, Fate, Pending},
    changes,
};

/// Where changes are made, and where what they replace goes.
#[derive(Clone, Copy)]
pub(crate) struct Applier<'a> {
    pub disk: &'a Disk,
    pub backups: Option<&'a Backups>,
    pub pending: Option<&'a Pending>,
}

/// What became of one change.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Applied {
    /// The disk was as the change leaves it.
    Already,
    Made,
    Refused(String),
}

enum Progress {
    Open(Found),
    Ended(Applied),
}

struct Batch<'a> {
    applier: Applier<'a>,
    changes: &'a [FileChange],
    progress: Vec<Progress>,
    /// For each content, the changes that give it up, and those that need it.
    givers: HashMap<&'a Digest, Vec<usize>>,
    takers: HashMap<&'a Digest, Vec<usize>>,
    /// The changes whose file has got its new name.
    moved: HashSet<usize>,
}

impl Applier<'_> {
    /// Makes those of the changes that can be made, which are sorted by path, and says what became
    /// of each. Needs [`WRITE_LOCK`](super::WRITE_LOCK).
    pub fn apply(self, changes: &[FileChange]) -> Vec<Applied> {
        let progress = changes.iter().map(|change| self.check(change, changes)).collect();
        let mut batch = Batch {
            applier: self,
            changes,
            progress,
            givers: by_content(changes, |change| &change.before),
            takers: by_content(changes, |change| &change.after),
            moved: HashSet::new(),
        };
        let (placements, removals): (Vec<_>, Vec<_>) =
            (0..changes.len()).partition(|&index| changes[index].after.is_some());
        let (free, blocked): (Vec<_>, Vec<_>) =
            placements.into_iter().partition(|&index| self.has_room_for(&changes[index]));
        // A moved file has its new name before it loses the old, and a folder goes after its files.
        free.into_iter()
            .chain(removals.into_iter().rev())
            .chain(blocked)
            .for_each(|it| batch.make(it));
        let outcome = |progress| match progress {
            Progress::Ended(applied) => applied,
            Progress::Open(_) => Applied::Already,
        };
        batch.progress.into_iter().map(outcome).collect()
    }

    /// What would become of `change`, which is one of `all`, if no write failed.
    pub fn forecast(self, change: &FileChange, all: &[FileChange]) -> Applied {
        match self.check(change, all) {
            Progress::Ended(applied) => applied,
            Progress::Open(_) => Applied::Made,
        }
    }

    fn check(self, change: &FileChange, all: &[FileChange]) -> Progress {
        let refused = |reason: &str| Progress::Ended(Applied::Refused(reason.to_owned()));
        let is_removed = |link: &str| {
            let at = all.binary_search_by(|other| other.path.as_str().cmp(link));
            at.is_ok_and(|at| {
                all[at].after.is_none() && matches!(self.check(&all[at], &[]), Progress::Open(_))
            })
        };
        if change.after.is_some()
            && self.disk.link_above(&change.path).is_some_and(|link| !is_removed(link))
        {
            return refused("its path now leads somewhere else");
        }
        match self.disk.look(&change.path) {
            Err(error) => refused(&error.to_string()),
            Ok(now) if changes::is_done(change, now.content.as_ref()) => {
                Progress::Ended(Applied::Already)
            }
            Ok(now) if changes::same_bytes(now.content.as_ref(), change.before.as_ref()) => {
                Progress::Open(now)
            }
            Ok(_) => refused("it has changed since the run"),
        }
    }

    fn has_room_for(self, change: &FileChange) -> bool {
        let is_folder =
            |name: &str| self.disk.path_of(name).symlink_metadata().ok().map(|it| it.is_dir());
        folders_above(&change.path).all(|above| is_folder(above) != Some(false))
            && is_folder(&change.path) != Some(true)
    }

    /// A file that really holds `content`: the one that it was seen in, or a backup.
    fn copy_of(self, content: &Content) -> Option<PathBuf> {
        let holds_it = |path: &PathBuf| {
            let held = File::open(path).and_then(|file| content_of(file, 0));
            held.is_ok_and(|held| held.digest() == content.digest())
        };
        let seen_in = content.location().map(Path::to_owned).filter(holds_it);
        seen_in.or_else(|| self.backups?.find(content).filter(holds_it))
    }
}

impl Batch<'_> {
    fn make(&mut self, index: usize) {
        let Progress::Open(found) = &self.progress[index] else { return };
        let made = self.try_to_make(index, found.clone());
        self.progress[index] =
            Progress::Ended(made.map_or_else(Applied::Refused, |()| Applied::Made));
    }

    fn try_to_make(&mut self, index: usize, found: Found) -> Result<(), String> {
        let change = &self.changes[index];
        let Applier { disk, pending, .. } = self.applier;
        let describe = |error: io::Error| error.to_string();
        let giver = change.after.as_ref().and_then(|after| self.giver_of(after));
        let source = change.after.as_ref().map(|after| self.source_of(change, after, giver));
        let source = source.transpose()?;
        self.keep_what_goes(index)?;
        if let Some(pending) = pending {
            pending.add(&Entry::Change(change.without_bytes())).map_err(describe)?;
        }
        match source {
            Some(source) => disk.replace(&found, source, change.new_executable_bit()),
            None => disk.remove(&found),
        }
        .map_err(describe)?;
        self.moved.extend(giver);
        Ok(())
    }

    /// A change that is about to give up `content`, and whose file no other has taken.
    fn giver_of(&self, content: &Content) -> Option<usize> {
        let is_free = |index: &usize| {
            matches!(self.progress[*index], Progress::Open(_)) && !self.moved.contains(index)
        };
        self.givers.get(content.digest())?.iter().copied().find(is_free)
    }

    fn source_of<'c>(
        &self,
        change: &FileChange,
        wanted: &'c Content,
        giver: Option<usize>,
    ) -> Result<Source<'c>, String> {
        let in_folder = |name: &str| self.applier.disk.path_of(name);
        if let Some(target) = wanted.link_target() {
            return Ok(Source::Symlink(target));
        }
        if let Some(giver) = giver {
            return Ok(Source::Link(in_folder(&self.changes[giver].path)));
        }
        if !change.is_folder() && changes::same_bytes(change.before.as_ref(), Some(wanted)) {
            return Ok(Source::Copy(in_folder(&change.path)));
        }
        let is_moved = |file: &Path| {
            self.applier.backups.and_then(|it| it.find(wanted)).as_deref() != Some(file)
        };
        // A backup has the file's permissions and time, which the journal lacks.
        match (self.applier.copy_of(wanted), wanted.bytes()) {
            // A large file that the earlier run moved is shown under both names for a while.
            (Some(file), _) if wanted.size() > Content::MAX_BYTES && is_moved(&file) => {
                Ok(Source::Link(file))
            }
            (Some(file), _) => Ok(Source::Copy(file)),
            (None, Some(bytes)) => Ok(Source::Bytes(bytes)),
            (None, None) => Err("no copy of what it held is left".to_owned()),
        }
    }

    fn keep_what_goes(&self, index: usize) -> Result<(), String> {
        let change = &self.changes[index];
        let Some(going) = change.before.as_ref().filter(|it| it.size() > 0) else { return Ok(()) };
        if self.moved.contains(&index) || changes::same_bytes(Some(going), change.after.as_ref()) {
            return Ok(());
        }
        let mut takers = self.takers.get(going.digest()).into_iter().flatten();
        let is_refused =
            |at: &&usize| matches!(self.progress[**at], Progress::Ended(Applied::Refused(_)));
        if let Some(&taker) = takers.find(is_refused) {
            let origin = &self.changes[taker].path;
            return Err(format!("it came from {origin}, where it cannot be put back"));
        }
        let Applier { disk, backups, .. } = self.applier;
        let is_in_journal = change.is_certain && going.bytes().is_some();
        match backups {
            _ if going.link_target().is_some() => Ok(()),
            _ if is_in_journal && !self.takers.contains_key(going.digest()) => Ok(()),
            Some(backups) => {
                let file = (disk, &*change.path);
                let kept = backups.keep(file, going, Fate::Unlinked, u64::MAX);
                kept.map(drop).map_err(|error| format!("no copy of it can be kept: {error}"))
            }
            None => Err("there is no place to keep a copy of it".to_owned()),
        }
    }
}

/// The changes that alter a file's bytes, by what is on one `side` of them.
fn by_content(
    changes: &[FileChange],
    side: fn(&FileChange) -> &Option<Content>,
) -> HashMap<&Digest, Vec<usize>> {
    let mut found = HashMap::<_, Vec<_>>::new();
    for (index, change) in changes.iter().enumerate() {
        let alters_bytes = !changes::same_bytes(change.before.as_ref(), change.after.as_ref());
        if let Some(content) = side(change).as_ref().filter(|it| alters_bytes && it.size() > 0) {
            found.entry(content.digest()).or_default().push(index);
        }
    }
    found
}

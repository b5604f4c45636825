//! Takes a run's changes back, without ever losing what a person has done since.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use serde::Serialize;

use crate::{
    Backups, Content, FileChange, FolderError,
    backups::Note,
    changes::{by_file, chain, is_done, moves, same_bytes},
    files::{Applied, Applier, Disk, WRITE_LOCK, is_generated, unescape},
    repository,
    sources::{Inputs, Sources},
};

const MAY_BE_A_PERSONS: &str = "it changed while a program ran, so it may be a person's work";
const REDONE: &str = "it was put back before, and has changed since";
const IN_USE: &str = "its repository has changed since the run";
const INTERLEAVED: &str = "something else changed it between two of the run's changes";

/// What [`undo`] did with one file.
#[derive(Clone, Debug, PartialEq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Undone {
    /// The file.
    pub path: String,
    /// Why it was left alone; none if it is as it was before the changes.
    pub refused: Option<String>,
    /// Whether it was left alone only because it may be a person's work.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub needs_force: bool,
    /// Where what it held is kept, if that may have been a person's work. For a file that was left
    /// alone, this is what it held before the run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub copy: Option<PathBuf>,
}

/// Which changes [`undo`] takes back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// Those whose reversal is known to remove nothing but the run's own work.
    Certain,
    /// Also those that only happened while one of its calls ran, and copies of files that have gone.
    All,
}

/// Puts each file back, unless something else has changed it. No change is taken back twice.
pub fn undo(
    workdir: &Path,
    (changes, sources): (&[FileChange], &Sources),
    backups: &Backups,
    extent: Extent,
) -> Result<Vec<Undone>, FolderError> {
    let disk = Disk::open(workdir)?;
    let _lock = WRITE_LOCK.lock();
    backups.recover_generated(&disk);
    let Plan { reversals, mut report, to_keep, modes } =
        Plan::of(&disk, (changes, sources), backups, extent);
    let modes =
        Vec::from_iter(modes.into_iter().filter(|(path, it)| disk.mode_of(path) == it.after));
    let outcomes = Applier { disk: &disk, backups: Some(backups), pending: None }.apply(&reversals);
    move_generated_folders(&disk, &reversals);
    let mut notes = Vec::new();
    for (reversal, outcome) in reversals.iter().zip(outcomes) {
        let FileChange { path, before, after, .. } = reversal;
        if let Applied::Refused(reason) = outcome {
            report.left(path, &reason, after.as_ref());
        } else {
            let gone = before.as_ref().filter(|_| to_keep.contains(path));
            report.restored(path).copy = gone.and_then(|content| backups.file_of(content));
            notes.push(Note::Undone(reversal.without_bytes()));
        }
    }
    for (path, Mode { before, after, is_guess }) in modes {
        let Some(now) = disk.mode_of(&path) else { continue };
        let is_left = |path: &str| report.files.get(path).is_some_and(|it| it.refused.is_some());
        let set = || fs::set_permissions(disk.path_of(&path), Permissions::from_mode(before));
        if is_left(&format!("{path}/")) || is_guess && is_left(&path) {
            continue;
        } else if now == before {
            notes.push(Note::ModeUndone(path));
        } else if is_guess && after == Some(now) && extent == Extent::Certain {
            report.left(&path, MAY_BE_A_PERSONS, None).needs_force = true;
        } else if set().is_ok() {
            report.restored(&path);
            notes.push(Note::ModeUndone(path));
        }
    }
    if let Err(error) = backups.note(notes) {
        tracing::warn!("another undo of this run would not know of this one: {error}");
    }
    Ok(report.files.into_values().filter(|file| !file.path.ends_with('/')).collect())
}

/// What an [`undo`] is to do, worked out without touching the folder.
pub(crate) struct Plan<'a> {
    pub reversals: Vec<FileChange>,
    /// The files that it leaves alone, and those that an earlier undo has put back.
    pub report: Report<'a>,
    /// The files whose content a person is told where to find.
    to_keep: HashSet<String>,
    modes: BTreeMap<String, Mode>,
}

impl<'a> Plan<'a> {
    pub(crate) fn of(
        disk: &Disk,
        (changes, sources): (&[FileChange], &Sources),
        backups: &'a Backups,
        extent: Extent,
    ) -> Self {
        let Notes { mut side_changes, undone, modes } = Notes::of(backups);
        side_changes.retain(|change| change.before != change.after);
        let changes = [changes, &side_changes].concat();
        let files = by_file(&changes);
        let mut report = Report { backups, files: BTreeMap::new() };
        let holds = |change: &FileChange, test: &dyn Fn(Option<&Content>) -> bool| {
            disk.look(&change.path).is_ok_and(|now| test(now.content.as_ref()))
        };

        let mut reversals = Vec::new();
        for (path, changes) in &files {
            match chain(changes).map(FileChange::reversed) {
                Some(FileChange { before: None, after: None, .. }) => {}
                Some(it) if undone.get(*path).is_some_and(|done| done.before == it.before) => {
                    match holds(&it, &|now| is_done(&it, now)) {
                        true => _ = report.restored(path),
                        false => _ = report.left(path, REDONE, it.after.as_ref()),
                    }
                }
                Some(reversal) => reversals.push(reversal),
                None => _ = report.left(path, INTERLEAVED, changes[0].before.as_ref()),
            }
        }

        let moved: HashSet<_> = moves(&reversals).map(|(from, _)| from.path.clone()).collect();
        let mut inputs = Inputs::new(disk, files.keys().map(|path| (*path).to_owned()).collect());
        let mut risk_of = |it: &FileChange| {
            let going =
                it.before.as_ref().filter(|_| !it.is_folder() && !moved.contains(&it.path))?;
            match it.is_certain {
                true => inputs
                    .gone_from(going, sources.get(&it.path)?)
                    .map(|gone| format!("it may be all that is left of {gone}, which has gone")),
                false => Some(MAY_BE_A_PERSONS.to_owned()),
            }
        };
        let risks: HashMap<_, _> =
            reversals.iter().filter_map(|it| Some((it.path.clone(), risk_of(it)?))).collect();
        let is_outdated = |path: &&String| {
            sources.get(*path).is_some_and(|files| inputs.is_outdated(path, files))
        };
        let outdated: HashSet<_> =
            reversals.iter().map(|it| &it.path).filter(is_outdated).cloned().collect();
        let risky = risks.keys().filter(|_| extent == Extent::Certain);
        keep_repositories_whole(disk, &mut reversals, risky, &mut report);
        let is_withheld = |it: &mut FileChange| {
            extent == Extent::Certain
                && risks.contains_key(&it.path)
                && holds(it, &|now| same_bytes(now, it.before.as_ref()))
        };
        for FileChange { path, after, .. } in reversals.extract_if(.., is_withheld) {
            report.left(&path, &risks[&path], after.as_ref()).needs_force = true;
        }

        let to_keep = risks.into_keys().chain(outdated).collect();
        Self { reversals, report, to_keep, modes }
    }
}

/// Withholds all of a repository's state if a part of it has changed since, or is `risky`.
fn keep_repositories_whole<'a>(
    disk: &Disk,
    reversals: &mut Vec<FileChange>,
    risky: impl Iterator<Item = &'a String>,
    report: &mut Report,
) {
    let repository_of = |path: &String| {
        repository::holding(path).filter(|_| repository::is_state(path)).map(str::to_owned)
    };
    let has_moved_on = |it: &&FileChange| {
        let now = disk.look(&it.path).ok().and_then(|found| found.content);
        !same_bytes(now.as_ref(), it.before.as_ref()) && !is_done(it, now.as_ref())
    };
    let refused = report.files.values().filter(|it| it.refused.is_some()).map(|it| &it.path);
    let changed = reversals.iter().filter(|it| repository::is_state(&it.path)).filter(has_moved_on);
    // Any `git status` writes the index.
    let changed = changed.map(|it| &it.path).chain(refused).filter(|it| !it.ends_with("/index"));
    let in_use: HashSet<_> = changed.filter_map(repository_of).collect();
    let risky: HashSet<_> = risky.filter_map(repository_of).collect();
    reversals.retain(|FileChange { path, after, .. }| {
        match repository_of(path) {
            Some(it) if in_use.contains(&it) => _ = report.left(path, IN_USE, after.as_ref()),
            Some(it) if risky.contains(&it) => {
                report.left(path, MAY_BE_A_PERSONS, after.as_ref()).needs_force = true;
            }
            _ => return true,
        }
        false
    });
}

#[derive(Default)]
struct Notes {
    side_changes: Vec<FileChange>,
    /// The reversals that have been made, by path.
    undone: HashMap<String, FileChange>,
    modes: BTreeMap<String, Mode>,
}

/// A path's permissions before the run, and as it left them.
struct Mode {
    before: u32,
    after: Option<u32>,
    is_guess: bool,
}

impl Notes {
    fn of(backups: &Backups) -> Self {
        let mut notes = Self::default();
        for note in backups.notes() {
            match note {
                Note::Change(change) => notes.side_changes.push(change),
                Note::Undone(change) => _ = notes.undone.insert(change.path.clone(), change),
                Note::Mode { path, before, after, is_guess } => {
                    let mode = notes.modes.entry(path).or_insert(Mode { before, after, is_guess });
                    (mode.after, mode.is_guess) = (after, mode.is_guess || is_guess);
                }
                Note::ModeUndone(path) => _ = notes.modes.remove(&path),
            }
        }
        notes
    }
}

pub(crate) struct Report<'a> {
    backups: &'a Backups,
    pub files: BTreeMap<String, Undone>,
}

impl Report<'_> {
    fn restored(&mut self, path: &str) -> &mut Undone {
        self.files.entry(path.to_owned()).or_insert_with(|| {
            let path = unescape(path).to_string_lossy().into_owned();
            Undone { path, refused: None, needs_force: false, copy: None }
        })
    }

    fn left(&mut self, path: &str, reason: &str, original: Option<&Content>) -> &mut Undone {
        let copy = original.and_then(|content| self.backups.file_of(content));
        let file = self.restored(path);
        (file.refused, file.copy) = (Some(reason.to_owned()), copy);
        file
    }
}

/// Takes a repository or the like along with the folder that it lies in, since no change records it.
fn move_generated_folders(disk: &Disk, reversals: &[FileChange]) {
    let emptied = reversals.iter().filter(|it| it.is_folder() && it.after.is_none());
    let emptied: HashSet<_> = emptied.map(|change| Path::new(&change.path)).collect();
    let above = |(from, to): (&'_ FileChange, &'_ FileChange)| {
        let [from, to] = [from, to].map(|it| Path::new(&it.path).ancestors().skip(1));
        Vec::from_iter(
            from.zip(to)
                .filter(|(from, _)| emptied.contains(from))
                .map(|(from, to)| (disk.root.join(from), disk.root.join(to))),
        )
    };
    // Inner folders first.
    for (from, to) in moves(reversals).flat_map(above).collect::<BTreeMap<_, _>>().into_iter().rev()
    {
        for entry in from.read_dir().into_iter().flatten().flatten() {
            let target = to.join(entry.file_name());
            if is_generated(&entry.path()) && !target.exists() {
                // What cannot be moved stays whole where it is.
                _ = fs::rename(entry.path(), target);
            }
        }
        _ = fs::remove_dir(from);
    }
}

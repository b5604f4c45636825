//! A call's changes, written down before they are made. The journal gets them only when the call
//! ends, so this is all that a kill leaves of them.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, BufRead, BufReader, Write},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::Backups;
use crate::{Content, FileChange, files::Disk};

const EXTENSION: &str = "pending";

/// One line of a call's log.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Entry {
    /// This change is about to be made, or has been.
    Change(FileChange),
    /// This file may be about to change.
    Touch { path: String, before: Option<Content> },
    /// Any of the files that this other log names may be about to change.
    TouchAll(PathBuf),
}

/// The log of one call.
pub(crate) struct Pending(File);

impl Pending {
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        File::options().create(true).append(true).open(path).map(Self)
    }

    pub fn add(&self, entry: &impl Serialize) -> io::Result<()> {
        // The break comes first, in case a kill cut the line before.
        let mut line = vec![b'\n'];
        serde_json::to_writer(&mut line, entry)?;
        (&self.0).write_all(&line)
    }
}

impl Backups {
    /// What the run's interrupted calls did to `workdir`.
    pub fn interrupted_changes(&self, workdir: &Path) -> Vec<FileChange> {
        let files = fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|it| it.path());
        let logs = files.filter(|file| file.extension().is_some_and(|it| it == EXTENSION));
        logs.flat_map(|log| changes_in(&log, workdir)).collect()
    }

    /// What `call` did before it was interrupted, as of now. It is about to be made again.
    pub fn take_over(&self, call: &str, workdir: &Path) -> io::Result<Vec<FileChange>> {
        let log = self.log_of(call);
        let changes = changes_in(&log, workdir);
        let draft = log.with_extension("draft");
        self.make_folder()?;
        let settled = Pending(File::create(&draft)?);
        changes.iter().try_for_each(|change| settled.add(&Entry::Change(change.clone())))?;
        fs::rename(draft, log)?;
        Ok(changes)
    }

    /// Forgets the log of a call whose changes the journal has.
    pub fn close(&self, call: &str) {
        // Most calls have none, and one that stays only repeats what the journal says.
        _ = fs::remove_file(self.log_of(call));
    }

    pub(crate) fn pending(&self, call: &str) -> io::Result<Pending> {
        self.make_folder()?;
        Pending::open(&self.log_of(call))
    }

    fn log_of(&self, call: &str) -> PathBuf {
        self.folder.join(call).with_extension(EXTENSION)
    }
}

pub(super) fn lines_in<T: DeserializeOwned>(log: &Path) -> impl Iterator<Item = T> + use<T> {
    let lines = File::open(log).into_iter().flat_map(|file| BufReader::new(file).split(b'\n'));
    lines.map_while(Result::ok).filter_map(|line| serde_json::from_slice(&line).ok())
}

/// The changes in a log that came to be made. What a touched file holds now may be anybody's work.
fn changes_in(log: &Path, workdir: &Path) -> Vec<FileChange> {
    let Ok(disk) = Disk::open(workdir) else { return Vec::new() };
    let entries = lines_in(log).flat_map(|entry| match entry {
        Entry::TouchAll(list) => lines_in(&list).collect(),
        entry => vec![entry],
    });
    let mut by_path = BTreeMap::<String, Vec<FileChange>>::new();
    for entry in entries {
        let change = match entry {
            Entry::Change(change) => change,
            Entry::Touch { path, before } => {
                let Ok(found) = disk.look(&path) else { continue };
                FileChange::guessed(path, before, found.content)
            }
            Entry::TouchAll(_) => continue,
        };
        let earlier = by_path.entry(change.path.clone()).or_default();
        earlier.pop_if(|earlier| earlier.before == change.before || !earlier.is_certain);
        earlier.push(change);
    }
    for (path, changes) in &mut by_path {
        let now = disk.look(path).map(|found| found.content);
        changes.pop_if(|last| now.as_ref().is_ok_and(|now| *now == last.before));
    }
    by_path.into_values().flatten().collect()
}

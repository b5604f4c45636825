//! A set of digests in a file of the home, for what must be known after a run is pruned. It holds
//! no text and no file's name.

use std::{
    collections::HashMap,
    fs::{self, File},
    io::{self, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use taskloom_protocol::Digest;

/// The set, which is read when it is first needed and only ever grows.
pub struct Marks {
    file: PathBuf,
    known: Mutex<Option<HashMap<Digest, Option<i64>>>>,
}

impl Marks {
    /// The set of this name.
    pub fn of(home: &Path, name: &str) -> Self {
        Self { file: home.join(name), known: Mutex::default() }
    }

    /// Whether it has this one.
    pub fn contains(&self, mark: &Digest) -> bool {
        self.known().contains_key(mark)
    }

    /// The earliest time that it was added with.
    pub fn time_of(&self, mark: &Digest) -> Option<i64> {
        *self.known().get(mark)?
    }

    /// Adds those that it lacks.
    pub fn add(&self, marks: impl IntoIterator<Item = Digest>) -> io::Result<()> {
        self.add_dated(marks.into_iter().map(|mark| (mark, None)))
    }

    /// The same for marks that may have a time.
    pub fn add_dated(
        &self,
        marks: impl IntoIterator<Item = (Digest, Option<i64>)>,
    ) -> io::Result<()> {
        let mut known = self.known();
        let mut lines = String::new();
        for (mark, time) in marks {
            if known.get(&mark).is_none_or(|known| time < *known) {
                // The break comes first, in case a kill cut the line before.
                lines +=
                    &format!("\n{mark}{}", time.map(|it| format!(" {it}")).unwrap_or_default());
                known.insert(mark, time);
            }
        }
        if lines.is_empty() {
            return Ok(());
        }
        self.file.parent().map_or(Ok(()), fs::create_dir_all)?;
        let mut file = File::options().create(true).append(true).mode(0o600).open(&self.file)?;
        file.write_all(lines.as_bytes())
    }

    fn known(&self) -> MappedMutexGuard<'_, HashMap<Digest, Option<i64>>> {
        let read = || {
            let text = fs::read_to_string(&self.file).unwrap_or_default();
            let lines = text.lines().map(|line| line.split_once(' ').unwrap_or((line, "")));
            lines.map(|(mark, time)| (Digest::from_hex(mark), time.parse().ok())).collect()
        };
        MutexGuard::map(self.known.lock(), |known| known.get_or_insert_with(read))
    }
}

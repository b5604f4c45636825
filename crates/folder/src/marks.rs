//! A set of digests in a file of the home, for what must be known after a run is pruned. It holds
//! no text and no file's name.

use std::{
    collections::HashSet,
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
    known: Mutex<Option<HashSet<Digest>>>,
}

impl Marks {
    /// The set of this name.
    pub fn of(home: &Path, name: &str) -> Self {
        Self { file: home.join(name), known: Mutex::default() }
    }

    /// Whether it has this one.
    pub fn contains(&self, mark: &Digest) -> bool {
        self.known().contains(mark)
    }

    /// Adds those that it lacks.
    pub fn add(&self, marks: impl IntoIterator<Item = Digest>) -> io::Result<()> {
        let mut known = self.known();
        let new = marks.into_iter().filter(|mark| known.insert(mark.clone()));
        // The break comes first, in case a kill cut the line before.
        let lines: String = new.map(|mark| format!("\n{mark}")).collect();
        if lines.is_empty() {
            return Ok(());
        }
        self.file.parent().map_or(Ok(()), fs::create_dir_all)?;
        let mut file = File::options().create(true).append(true).mode(0o600).open(&self.file)?;
        file.write_all(lines.as_bytes())
    }

    fn known(&self) -> MappedMutexGuard<'_, HashSet<Digest>> {
        let read = || {
            let text = fs::read_to_string(&self.file).unwrap_or_default();
            text.lines().map(Digest::from_hex).collect()
        };
        MutexGuard::map(self.known.lock(), |known| known.get_or_insert_with(read))
    }
}

//! Extracted text and drawn pages by content digest: in memory for one toolbox, and under the home for all runs.
//! It is only ever a saving, so a folder that cannot be read or written is no error.

use std::{
    collections::{HashMap, VecDeque},
    fs::{self, DirBuilder, File},
    io::{self, Write},
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
    time::{Duration, SystemTime},
};

use parking_lot::Mutex;
use serde::{Serialize, de::DeserializeOwned};
use taskloom_protocol::Digest;

use super::Document;

const MAX_MEMORY_BYTES: usize = 32_000_000;
/// An entry that nobody has used for this long is removed.
const MAX_AGE: Duration = Duration::from_secs(30 * 24 * 60 * 60);

pub(super) type Extraction = Result<Arc<Document>, String>;

/// Recent extractions. Whoever asks for one that is under way waits for it.
#[derive(Default)]
pub(super) struct MemoryCache(Mutex<Entries>);

#[derive(Default)]
struct Entries {
    by_key: HashMap<Digest, Arc<OnceLock<Extraction>>>,
    /// The finished ones with their sizes, oldest first.
    finished: VecDeque<(Digest, usize)>,
    bytes: usize,
}

impl MemoryCache {
    pub fn get_or(&self, key: &Digest, extract: impl FnOnce() -> Extraction) -> Extraction {
        let entry = Arc::clone(self.0.lock().by_key.entry(key.clone()).or_default());
        let extraction = entry.get_or_init(|| {
            let extraction = extract();
            let size = extraction
                .as_ref()
                .map_or_else(String::len, |it| it.text_bytes() + it.picture_bytes());
            self.0.lock().finish(key, size);
            extraction
        });
        extraction.clone()
    }
}

impl Entries {
    fn finish(&mut self, key: &Digest, size: usize) {
        self.finished.push_back((key.clone(), size));
        self.bytes += size;
        while self.bytes > MAX_MEMORY_BYTES
            && let Some((oldest, size)) = self.finished.pop_front()
        {
            self.by_key.remove(&oldest);
            self.bytes -= size;
        }
    }
}

/// A folder with one file for each entry. A file's modification time is its last use.
pub(super) struct DiskCache {
    folder: PathBuf,
    max_bytes: u64,
    /// What may be written before the folder is measured again; none until it has been once.
    room: Mutex<Option<u64>>,
}

impl DiskCache {
    pub fn new(home: &Path, max_bytes: u64) -> Self {
        Self { folder: home.join("cache").join("text"), max_bytes, room: Mutex::new(None) }
    }

    pub fn load<T: DeserializeOwned>(&self, key: &Digest) -> Option<T> {
        let path = self.folder.join(key.as_str());
        let entry = serde_json::from_slice(&fs::read(&path).ok()?).ok()?;
        _ = File::open(&path).and_then(|file| file.set_modified(SystemTime::now()));
        self.room.lock().get_or_insert_with(|| self.prune(0));
        Some(entry)
    }

    pub fn store(&self, key: &Digest, entry: &impl Serialize) {
        if let Err(error) = self.write(key, entry) {
            tracing::debug!("extracted text is not kept in {}: {error}", self.folder.display());
        }
    }

    fn write(&self, key: &Digest, entry: &impl Serialize) -> io::Result<()> {
        let json = serde_json::to_vec(entry)?;
        let size = json.len() as u64;
        if size > self.max_bytes {
            return Err(io::Error::other("it is larger than the whole cache"));
        }
        let mut folder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
        folder.recursive(true).create(&self.folder)?;

        let mut room = self.room.lock();
        let left = room.and_then(|room| room.checked_sub(size));
        *room = Some(left.unwrap_or_else(|| self.prune(size)));
        // Only its owner can read a temporary file.
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(&json)?;
        file.persist(self.folder.join(key.as_str()))?;
        Ok(())
    }

    /// Removes the entries that are old or least recently used, and gives the room that is left
    /// after `incoming` more bytes.
    fn prune(&self, incoming: u64) -> u64 {
        let entries = fs::read_dir(&self.folder).into_iter().flatten().filter_map(|entry| {
            let entry = entry.ok()?;
            let metadata = entry.metadata().ok()?;
            Some((metadata.modified().ok()?.elapsed().unwrap_or_default(), metadata.len(), entry))
        });
        let mut entries: Vec<_> = entries.collect();
        entries.sort_by_key(|(age, ..)| *age);
        // Making more room than is needed saves measuring the folder at every write.
        let target = self.max_bytes / 10 * 9;
        let mut kept = incoming;
        for (age, size, entry) in entries {
            if age < MAX_AGE && kept + size <= target {
                kept += size;
            } else {
                _ = fs::remove_file(entry.path());
            }
        }
        self.max_bytes.saturating_sub(kept)
    }
}

//! What the whole working folder holds at one moment. A file is read only if its metadata differs
//! from the snapshot before, so a snapshot of a quiet folder costs one `stat` for each file.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, DirEntry, Metadata},
    io,
    os::{fd::AsFd, unix::fs::MetadataExt},
    path::{Path, PathBuf},
};

use jiff::Timestamp;
use taskloom_protocol::Digest;

use super::{
    disk::{DRAFT_PREFIX, Disk, folder_path, folders_above, join},
    names::escape,
};
use crate::{Content, FileChange, Overlay, backups::Note};

/// A folder with more entries is not compared. Generated folders have as many again between them.
const MAX_ENTRIES: usize = 50_000;
/// How many bytes one snapshot reads. The larger files past this are known by their metadata.
const MAX_READ_BYTES: u64 = 500_000_000;
/// The coarsest clock of a file system. A file that is younger can change and keep its times.
const CLOCK_STEP_SECONDS: i64 = 2;

/// The metadata that changes when a file does.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Stamp {
    inode: u64,
    size: u64,
    modified: (i64, i64),
    changed: (i64, i64),
}

impl Stamp {
    fn of(metadata: &Metadata) -> Self {
        Self {
            inode: metadata.ino(),
            size: metadata.size(),
            modified: (metadata.mtime(), metadata.mtime_nsec()),
            changed: (metadata.ctime(), metadata.ctime_nsec()),
        }
    }

    fn digest(&self) -> Digest {
        let Self { inode, size, modified, changed } = self;
        Digest::of(format!("{inode} {size} {modified:?} {changed:?}"))
    }
}

struct FileState {
    content: Content,
    /// While the file has this stamp, it has this content. Without one it must be read again.
    stamp: Option<Stamp>,
}

/// Something whose changes are noticed but not recorded: a pipe, say, or a generated folder.
#[derive(PartialEq)]
enum Opaque {
    Digest(Digest),
    TooLarge,
}

#[derive(Default)]
pub(super) struct Snapshot {
    files: BTreeMap<String, FileState>,
    /// Each ends with `/`.
    folders: BTreeSet<String>,
    opaque: BTreeMap<String, Opaque>,
    /// The folders among the opaque.
    pub generated: BTreeSet<String>,
    modes: BTreeMap<String, u32>,
}

impl Snapshot {
    /// Looks at all of `disk` but the `excluded` paths. An error says why it cannot.
    pub fn take(disk: &Disk, excluded: &[PathBuf], earlier: &Self) -> Result<Self, String> {
        let settled_before = Timestamp::now().as_second() - CLOCK_STEP_SECONDS;
        let mut scan = Scan::new(excluded);
        scan.run(disk)?;
        let Scan { mut files, mut snapshot, .. } = scan;
        files.sort_by(|(a, of_a), (b, of_b)| (of_a.size, a).cmp(&(of_b.size, b)));

        let mut budget = ReadBudget(MAX_READ_BYTES);
        for (name, stamp) in files {
            let known = earlier.files.get(&name);
            let content = match known {
                Some(known) if known.stamp == Some(stamp) => known.content.clone(),
                _ => budget.read(disk, &name, stamp),
            };
            let stamp = Some(stamp).filter(|stamp| stamp.changed.0 < settled_before);
            snapshot.files.insert(name, FileState { content, stamp });
        }
        Ok(snapshot)
    }

    /// Its files, smallest first.
    pub fn files_by_size(&self) -> Vec<(&str, &Content)> {
        let mut files = Vec::from_iter(self.files.iter().map(|(name, it)| (&**name, &it.content)));
        files.sort_by_key(|(_, content)| content.size());
        files
    }

    /// What happened to files and folders between this snapshot and a `later` one.
    pub fn changes_until(&self, later: &Self) -> Vec<FileChange> {
        let created = later.files.keys().filter(|name| !self.files.contains_key(*name));
        let changed = self.files.keys().chain(created).filter_map(|name| {
            let [before, after] = [self, later].map(|it| it.files.get(name).map(|it| &it.content));
            (before != after)
                .then(|| FileChange::guessed(name.clone(), before.cloned(), after.cloned()))
        });
        let folders = self.folders.union(&later.folders).filter_map(|path| {
            let [existed, exists] = [self, later].map(|it| it.folders.contains(path));
            let was_filled = || self.is_empty_folder(path) && !later.is_empty_folder(path);
            (existed != exists || was_filled())
                .then(|| FileChange::of_folder(path, existed, exists))
        });
        changed.chain(folders).collect()
    }

    /// The permissions that are otherwise in a `later` one.
    pub fn modes_until(&self, later: &Self) -> impl Iterator<Item = Note> {
        self.modes.iter().filter_map(move |(path, &before)| {
            let after = later.modes.get(path).copied();
            (after != Some(before)).then(|| Note::Mode {
                path: path.clone(),
                before,
                after,
                is_guess: true,
            })
        })
    }

    /// What [`changes_until`](Self::changes_until) leaves out besides the `kept` folders, in words.
    pub fn gap_until(&self, later: &Self, kept: &BTreeSet<String>) -> Option<String> {
        let names = self.opaque.keys().chain(later.opaque.keys());
        names.filter(|name| !kept.contains(*name)).find_map(|name| {
            match [self, later].map(|snapshot| snapshot.opaque.get(name)) {
                [_, Some(Opaque::TooLarge)] => {
                    Some(format!("`{name}` has too many files to compare"))
                }
                [before, after] if before == after => None,
                _ => Some(format!("`{name}` changed, and is not a kind of file that is recorded")),
            }
        })
    }

    /// One digest of the folder as `overlay` shows it, unless a part of it is too large to know.
    pub fn digest(&self, overlay: &Overlay) -> Option<Digest> {
        let files = self.files_under(overlay);
        let mut folders: BTreeSet<_> =
            self.folders.iter().map(|path| path.trim_end_matches('/')).collect();
        for folder in overlay.iter().flat_map(|(path, _)| folders_above(path)) {
            folders.remove(folder);
        }
        // A folder that the overlay touches is there only if something is left in it.
        let names = files.keys().copied().chain(self.opaque.keys().map(String::as_str));
        let holders: Vec<_> =
            names.chain(folders.iter().copied()).flat_map(folders_above).collect();
        folders.extend(holders);

        let mut listing = listing_of(&files);
        for name in folders {
            listing += &format!("{name}\0folder\0");
        }
        for (name, opaque) in &self.opaque {
            let Opaque::Digest(digest) = opaque else { return None };
            listing += &format!("{name}\0{digest}\0");
        }
        Some(Digest::of(listing))
    }

    /// One digest of its plain files, as `overlay` shows them.
    pub fn digest_of_files(&self, overlay: &Overlay) -> Digest {
        Digest::of(listing_of(&self.files_under(overlay)))
    }

    fn files_under<'a>(&'a self, overlay: &'a Overlay) -> BTreeMap<&'a str, &'a Content> {
        let mut files: BTreeMap<_, _> =
            self.files.iter().map(|(name, file)| (name.as_str(), &file.content)).collect();
        for (path, content) in overlay.iter() {
            match content {
                Some(content) => files.insert(path, content),
                None => files.remove(path.as_str()),
            };
        }
        files
    }

    fn is_empty_folder(&self, path: &String) -> bool {
        let next_file = self.files.range::<String, _>(path..).next().map(|(name, _)| name);
        let next_folder = self.folders.range::<String, _>(path..).nth(1);
        !next_file.into_iter().chain(next_folder).any(|name| name.starts_with(path))
    }
}

fn listing_of(files: &BTreeMap<&str, &Content>) -> String {
    let files = files.iter().filter(|(name, _)| !name.ends_with('/'));
    files.map(|(name, it)| format!("{name}\0{} {}\0", it.digest(), it.is_executable())).collect()
}

/// How many more bytes a snapshot reads.
struct ReadBudget(u64);

impl ReadBudget {
    /// What the file holds. Its stamp stands in for that if it cannot be read within the budget.
    fn read(&mut self, disk: &Disk, name: &str, stamp: Stamp) -> Content {
        let by_stamp = || Content::not_kept(stamp.digest(), stamp.size);
        let Some(left) = self.0.checked_sub(stamp.size) else { return by_stamp() };
        self.0 = left;
        disk.look(name).ok().and_then(|found| found.content).unwrap_or_else(by_stamp)
    }
}

/// The first half of a snapshot, which reads only metadata.
struct Scan<'a> {
    excluded: &'a [PathBuf],
    /// The device and inode of our output streams. A log that we write is no call's work.
    own_output: Vec<(u64, u64)>,
    generated_entries: usize,
    files: Vec<(String, Stamp)>,
    snapshot: Snapshot,
}

impl<'a> Scan<'a> {
    fn new(excluded: &'a [PathBuf]) -> Self {
        let streams =
            [io::stdout().as_fd().try_clone_to_owned(), io::stderr().as_fd().try_clone_to_owned()];
        let streams = streams.map(|stream| {
            let metadata = fs::File::from(stream.ok()?).metadata().ok()?;
            Some((metadata.dev(), metadata.ino()))
        });
        Self {
            excluded,
            own_output: streams.into_iter().flatten().collect(),
            generated_entries: 0,
            files: Vec::new(),
            snapshot: Snapshot::default(),
        }
    }

    fn run(&mut self, disk: &Disk) -> Result<(), String> {
        let mut unvisited = vec![String::new()];
        let mut count = 0;
        while let Some(folder) = unvisited.pop() {
            for entry in fs::read_dir(disk.path_of(&folder)).into_iter().flatten().flatten() {
                count += 1;
                if count > MAX_ENTRIES {
                    return Err(format!("the working folder has over {MAX_ENTRIES} entries"));
                }
                unvisited.extend(self.visit(&folder, &entry));
            }
        }
        Ok(())
    }

    /// Notes one entry, and gives its name if it is a folder to enter.
    fn visit(&mut self, folder: &str, entry: &DirEntry) -> Option<String> {
        let metadata = self.metadata_of(entry)?;
        let name = join(folder, &escape(&entry.file_name()));
        if !metadata.is_symlink() {
            self.snapshot.modes.insert(name.clone(), metadata.mode() & 0o7777);
        }
        let opaque = if metadata.is_file() || metadata.is_symlink() {
            self.files.push((name, Stamp::of(&metadata)));
            return None;
        } else if metadata.is_dir() && !is_generated(&entry.path()) {
            self.snapshot.folders.insert(folder_path(&name));
            return Some(name);
        } else if metadata.is_dir() {
            self.snapshot.generated.insert(name.clone());
            self.summarize(entry.path())
        } else {
            Opaque::Digest(Digest::of(""))
        };
        self.snapshot.opaque.insert(name, opaque);
        None
    }

    /// None for what is left out of a snapshot.
    fn metadata_of(&self, entry: &DirEntry) -> Option<Metadata> {
        let name = entry.file_name();
        // Python checks its cache against the source, so the cache never changes a result.
        let is_left_out = name == "__pycache__"
            || name.as_encoded_bytes().starts_with(DRAFT_PREFIX.as_bytes())
            || self.excluded.iter().any(|excluded| entry.path().starts_with(excluded));
        let metadata = entry.metadata().ok().filter(|_| !is_left_out)?;
        (!self.own_output.contains(&(metadata.dev(), metadata.ino()))).then_some(metadata)
    }

    /// A digest of the metadata of all the files under `top`.
    fn summarize(&mut self, top: PathBuf) -> Opaque {
        let mut stamps = Vec::new();
        let mut unvisited = vec![top];
        while let Some(folder) = unvisited.pop() {
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                self.generated_entries += 1;
                if self.generated_entries > MAX_ENTRIES {
                    return Opaque::TooLarge;
                }
                match self.metadata_of(&entry) {
                    Some(metadata) if metadata.is_dir() => unvisited.push(entry.path()),
                    Some(metadata) => {
                        // That time also moves when a file is given a second name, to keep it.
                        let stamp = Stamp { changed: (0, 0), ..Stamp::of(&metadata) }.digest();
                        stamps.push(format!("{}\0{stamp}\0", entry.path().display()));
                    }
                    None => {}
                }
            }
        }
        stamps.sort();
        Opaque::Digest(Digest::of(stamps.concat()))
    }
}

/// Whether a program owns this folder: a repository, installed packages, or a marked cache.
pub(crate) fn is_generated(folder: &Path) -> bool {
    let is_named = |names: &[&str]| names.iter().any(|name| folder.ends_with(name));
    // A Python environment may share its folder with a person's own files.
    is_named(&[".git", "node_modules"])
        || is_named(&["bin", "include", "lib", "share"])
            && folder.with_file_name("pyvenv.cfg").exists()
        || folder.join("CACHEDIR.TAG").exists()
}

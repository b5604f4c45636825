//! Tells when a command has finished with a file, so that a later save is not taken for its work.
//!
//! We see an operation begin, and inotify reports its end. A file whose end is never reported stays
//! the command's until the command is over.

use std::{
    collections::{HashMap, HashSet},
    ffi::OsStr,
    fs::{self, DirEntry},
    mem::MaybeUninit,
    os::{
        fd::OwnedFd,
        unix::{ffi::OsStrExt, fs::MetadataExt},
    },
    path::{Path, PathBuf},
};

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use taskloom_folder::{DRAFT_PREFIX, Manner, Operation};

const ENDS: WatchFlags = WatchFlags::CLOSE_WRITE.union(WatchFlags::DELETE).union(WatchFlags::MOVE);

#[derive(Default)]
pub(super) struct Activity {
    /// Opened when the command first writes, since closing one takes the kernel milliseconds.
    inotify: Option<OwnedFd>,
    /// The watched folders, by their watch.
    folders: HashMap<i32, PathBuf>,
    /// How many operations on each file have begun and not ended.
    unfinished: HashMap<PathBuf, u32>,
    /// The files whose every opening has been matched by a close, which may not have been the command's.
    closed: HashSet<PathBuf>,
    /// The files that were closed after writing, or replaced, more often than the command did so.
    overwritten: Vec<PathBuf>,
    /// Pairs the two events of the latest rename that put one of taskloom's own drafts in place.
    draft_cookie: Option<u32>,
}

impl Activity {
    pub fn is_expecting(&self) -> bool {
        !self.unfinished.is_empty()
    }

    /// Notes an operation that is about to be carried out in the folder at `root`.
    pub fn expect(&mut self, operation: &Operation, root: &Path) {
        let (path, source) = match operation {
            Operation::Write { path, .. } | Operation::Remove(path) => (path, None),
            Operation::Rename(from, to) => (to, Some(from)),
            Operation::Create(path) | Operation::Link(_, path) => {
                self.unfinished.remove(path);
                return;
            }
            _ => return,
        };
        // What has happened so far, our own preparations too, is not this operation's end.
        self.take_in_events();
        // A file that is open under its old name will be closed under the new one.
        let carried = source.and_then(|from| self.unfinished.insert(from.clone(), 0)).unwrap_or(0);
        for (path, count) in source.map(|from| (from, 1)).into_iter().chain([(path, carried + 1)]) {
            if path.starts_with(root) {
                self.watch_folder_of(path);
                self.closed.remove(path);
                *self.unfinished.entry(path.clone()).or_default() += count;
            }
        }
    }

    /// Checks the file that `operation` would drop. If the command still has it open although we saw
    /// it closed, that close was somebody else's save. `thread` is any of the command's.
    pub fn check_close(&mut self, operation: &Operation, thread: u32) {
        let (Operation::Write { path, manner: Manner::Truncating, .. }
        | Operation::Remove(path)
        | Operation::Rename(_, path)) = operation
        else {
            return;
        };
        if self.closed.remove(path) && is_open_for_writing(path, thread) {
            *self.unfinished.entry(path.clone()).or_default() += 1;
            self.overwritten.push(path.clone());
        }
    }

    /// The files that the command has finished with since this was last asked.
    pub fn finished(&mut self) -> Vec<PathBuf> {
        self.unfinished.extract_if(|_, count| *count == 0).map(|(path, _)| path).collect()
    }

    /// The files that somebody else has written to since this was last asked.
    pub fn written_by_others(&mut self) -> Vec<PathBuf> {
        std::mem::take(&mut self.overwritten)
    }

    fn watch_folder_of(&mut self, path: &Path) {
        if self.inotify.is_none() {
            self.inotify = inotify::init(CreateFlags::NONBLOCK | CreateFlags::CLOEXEC).ok();
        }
        if let (Some(inotify), Some(folder)) = (&self.inotify, path.parent())
            && let Ok(watch) = inotify::add_watch(inotify, folder, ENDS)
        {
            self.folders.insert(watch, folder.to_owned());
        }
    }

    /// Catches up with what has happened on disk.
    pub fn take_in_events(&mut self) {
        let Some(inotify) = &self.inotify else { return };
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut events = inotify::Reader::new(inotify, &mut buffer);
        while let Ok(event) = events.next() {
            let Some((folder, name)) = self.folders.get(&event.wd()).zip(event.file_name()) else {
                continue;
            };
            let path = folder.join(OsStr::from_bytes(name.to_bytes()));
            if name.to_bytes().starts_with(DRAFT_PREFIX.as_bytes()) {
                self.draft_cookie = Some(event.cookie());
            }
            let is_replaced = event.events().contains(ReadFlags::MOVED_TO)
                && self.draft_cookie != Some(event.cookie());
            let is_closed = event.events().contains(ReadFlags::CLOSE_WRITE);
            match self.unfinished.get_mut(&path) {
                Some(count @ 1..) => {
                    *count -= 1;
                    if *count == 0 && is_closed {
                        self.closed.insert(path);
                    }
                }
                _ if is_closed || is_replaced => self.overwritten.push(path),
                _ => {}
            }
        }
    }
}

/// Whether any process in the sandbox of `thread` has the file at `path` open for writing.
fn is_open_for_writing(path: &Path, thread: u32) -> bool {
    let Ok(file) = path.metadata() else { return false };
    let entries = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten();
    let is_writer = |descriptor: DirEntry| {
        // The link's own permissions are the mode that the file was opened in.
        descriptor.metadata().is_ok_and(|link| link.mode() & 0o200 != 0)
            && fs::metadata(descriptor.path())
                .is_ok_and(|it| (it.dev(), it.ino()) == (file.dev(), file.ino()))
    };
    entries(format!("/proc/{thread}/root/proc").into())
        .filter(|entry| entry.file_name().as_bytes().iter().all(u8::is_ascii_digit))
        .flat_map(|process| entries(process.path().join("fd")))
        .any(is_writer)
}

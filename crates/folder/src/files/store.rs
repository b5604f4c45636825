//! How new content reaches the disk, and how changes reach the journal.

use std::{collections::HashSet, fs::File, io};

use taskloom_protocol::{Digest, ToolError};

use super::{
    Files, Workspace,
    disk::{Source, content_of, folder_path},
    names::is_escaped,
};
use crate::{
    Content, FileChange, Trace,
    backups::{Entry, Fate, Note},
    changes,
};

/// How many bytes of one command's files the journal gets, smallest first.
const MAX_RECORDED_BYTES: u64 = 50_000_000;

impl Workspace {
    /// Gives a [`writable`](Self::writable) file these bytes, and notes the change. `basis` is the
    /// version of the file that they revise, if they come from it alone. The disk is left alone if it holds
    /// them already. Needs [`WRITE_LOCK`](super::WRITE_LOCK).
    pub fn write(
        &mut self,
        name: &str,
        bytes: &[u8],
        basis: Option<&Digest>,
    ) -> Result<(), ToolError> {
        self.go_on()?;
        let disk = &self.folder.disk;
        let found = disk.read(name).map_err(|error| cannot_write(name, &error))?;
        let change = self.change_to(name, found.content.clone(), bytes);
        let filled = found.content.is_none().then(|| disk.empty_folder_above(name));
        let filled = filled.flatten().map(folder_path);
        if change.before != change.after {
            let unread = change.before.as_ref().filter(|it| Some(it.digest()) != basis);
            let loss = unread.zip(self.safeguard.as_ref()).and_then(|(it, safeguard)| {
                let carried = || safeguard.carried_edits(name, it).filter(|_| basis.is_none());
                safeguard.objection(name, it).or_else(carried)
            });
            self.trace.losses.extend(loss.clone());
            if !self.is_rehearsal {
                if let Some(loss) = loss {
                    return Err(format!("`{name}` was not written. {loss}").into());
                }
                let write = || {
                    self.announce(&change)?;
                    disk.replace(&found, Source::Bytes(bytes), None)
                };
                if let Err(error) = write() {
                    use io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
                    let kinds = [StorageFull, QuotaExceeded, FileTooLarge];
                    self.trace.is_out_of_space = kinds.contains(&error.kind());
                    return Err(cannot_write(name, &error).into());
                }
            }
        }
        self.trace.changes.push(change);
        self.trace.changes.extend(filled.map(|path| FileChange::of_folder(&path, true, true)));
        Ok(())
    }

    /// What [`write`](Self::write) would do to the disk, as a diff. It is empty if that is nothing.
    pub fn preview_write(&self, name: &str, bytes: &[u8]) -> Result<String, ToolError> {
        let found = self.folder.disk.read(name).map_err(|error| cannot_write(name, &error))?;
        let diff = changes::diff(&[self.change_to(name, found.content, bytes)]);
        Ok(if diff.is_empty() { changes::NO_CHANGE.into() } else { diff })
    }

    /// Takes the changes that only `undo` is to know of out of `trace`, and notes them for it: those
    /// that no tool could name, those that are `generated`, and both ends of a move from or to one.
    pub(super) fn set_aside(&self, trace: &mut Trace, is_generated: impl Fn(&str) -> bool) {
        let is_aside = |change: &FileChange| is_escaped(&change.path) || is_generated(&change.path);
        let moves = changes::moves(&trace.changes).filter(|(a, b)| is_aside(a) || is_aside(b));
        let moved: HashSet<_> = moves.flat_map(|(a, b)| [a.path.clone(), b.path.clone()]).collect();
        let aside = trace.changes.extract_if(.., |it| is_aside(it) || moved.contains(&it.path));
        let notes = Vec::from_iter(aside.map(Note::Change));
        if let Some(Err(error)) = self.backups().map(|backups| backups.note(notes)) {
            trace.untracked = Some(format!("some changes could not be noted: {error}"));
        }
    }

    /// Gives the changes their bytes, as far as the journal is to hold them. A moved file needs none.
    pub(super) fn add_bytes(&self, changes: &mut [FileChange]) {
        let moved: HashSet<_> = changes::moves(changes).map(|(_, to)| to.path.clone()).collect();
        let mut contents = Vec::new();
        for FileChange { path, before, after, .. } in changes {
            let kept = before.as_ref().and_then(|it| self.backups()?.find(it));
            contents.extend(before.as_mut().zip(kept).map(|(it, file)| (&*path, it, file)));
            let file = self.folder.root.join(&*path);
            contents.extend(
                after.as_mut().filter(|_| !moved.contains(path)).map(|it| (&*path, it, file)),
            );
        }
        contents.retain(|(_, it, _)| it.bytes().is_none() && it.size() <= Content::MAX_BYTES);
        contents.sort_by_key(|(_, content, _)| content.size());
        let mut total = 0;
        for (path, content, file) in contents {
            total += content.size();
            if total > MAX_RECORDED_BYTES {
                break;
            }
            let read = File::open(file).and_then(|file| content_of(file, Content::MAX_BYTES));
            if let Some(read) = read.ok().filter(|read| read.digest() == content.digest()) {
                *content = self.files.safe_to_keep(path, read.executable(content.is_executable()));
            }
        }
    }

    /// Makes sure that a kill cannot lose the change, or what it replaces.
    fn announce(&self, change: &FileChange) -> io::Result<()> {
        self.shared.note(change);
        let Some(safeguard) = &self.safeguard else { return Ok(()) };
        let backups = &safeguard.backups;
        safeguard.pass_on_edits(change)?;
        if let Some(before) = change.before.as_ref().filter(|it| it.bytes().is_none()) {
            let file = (&self.folder.disk, &*change.path);
            backups.keep(file, before, Fate::Unlinked, u64::MAX)?;
        }
        let after = change.after.as_ref().map(Content::without_bytes);
        let entry = Entry::Change(FileChange { after, ..change.clone() });
        self.pending()?.map_or(Ok(()), |pending| pending.add(&entry))
    }

    fn change_to(&self, name: &str, before: Option<Content>, bytes: &[u8]) -> FileChange {
        let executable = before.as_ref().is_some_and(Content::is_executable);
        let after = Content::new(bytes).executable(executable);
        let [before, after] =
            [before, Some(after)].map(|it| it.map(|it| self.files.safe_to_keep(name, it)));
        FileChange::new(name, before, after)
    }
}

fn cannot_write(name: &str, error: &io::Error) -> String {
    format!("cannot write `{name}`: {error}.")
}

impl Files {
    /// The content of the file `name`, without its bytes if they may be secret.
    pub(super) fn safe_to_keep(&self, name: &str, content: Content) -> Content {
        let Some(bytes) = content.bytes() else { return content };
        let holds_key = || {
            !self.surroundings.all_secrets().is_empty()
                && !self.surroundings.secrets_in(&String::from_utf8_lossy(bytes)).is_empty()
        };
        if self.is_off_limits(name) || holds_key() { content.without_bytes() } else { content }
    }
}

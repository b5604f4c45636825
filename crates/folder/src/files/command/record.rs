//! What a supervised command changed, with a copy of each file that it replaced or removed.

use std::{fs::Metadata, mem, os::unix::fs::MetadataExt, path::Path, sync::Arc};

use rustix::io::Errno;
use taskloom_protocol::Digest;

use super::CommandView;
use crate::{
    Content, FileChange, Loss, Trace,
    backups::{Entry, Fate, Note},
    changes,
    files::{
        WRITE_LOCK,
        apply::Applied,
        disk::{folder_path, parent_of},
        shared::{Claim, InUse},
        snapshot::is_generated,
    },
};

/// A path that the command has changed, or tried to.
pub(super) struct Touched {
    before: Option<Content>,
    /// What the command left there, once it has finished with it. Whatever comes later is not its.
    left: Option<Option<Content>>,
    /// Whether it counts as written even if it ends as it began, as an overlaid path does.
    is_rewritten: bool,
    /// Whether somebody else wrote to it while the command had it open.
    is_mixed: bool,
}

/// Stands for what the command alone would have left, so that the file counts as edited since.
fn unknown_content() -> Option<Content> {
    Some(Content::not_kept(Digest::of("unknown"), 0))
}

impl CommandView {
    /// Notes that the command has finished with the file at `path`, unless it comes back to it.
    pub fn note_finished(&mut self, path: &Path) {
        let disk = &self.workspace.folder.disk;
        let Some(name) = disk.name_of(path) else { return };
        // Reading a large file after each of many writes would hold the command up.
        let is_large = path.metadata().is_ok_and(|it| it.size() > Content::MAX_BYTES);
        let Some(touched) = self.touched.get_mut(&name).filter(|it| !is_large && !it.is_mixed)
        else {
            return;
        };
        let Ok(found) = disk.look(&name) else { return };
        touched.left = Some(found.content.clone());
        let change = FileChange::new(name, touched.before.clone(), found.content);
        // Without this line, a kill only leaves the change in doubt.
        _ = self.log(&Entry::Change(change));
    }

    /// Notes that the file at `path` was saved more often than the command saved it.
    pub fn note_other_writer(&mut self, path: &Path) {
        let disk = &self.workspace.folder.disk;
        let Some(name) = disk.name_of(path) else { return };
        let Some(touched) = self.touched.get_mut(&name) else { return };
        let Ok(now) = disk.look(&name) else { return };
        // A save that came before the command first met the file is part of what it found, and one
        // that came after its last write shows by itself.
        if now.content != touched.before
            && touched.left.as_ref().is_none_or(|left| *left == now.content)
        {
            touched.is_mixed = true;
            let change = FileChange::new(name, touched.before.clone(), unknown_content());
            _ = self.log(&Entry::Change(change));
        }
    }

    /// What the command did. If it was stopped from causing a loss, all of it is taken back.
    pub fn end(mut self) -> Trace {
        self.check_blind_writes(|_| true);
        let mut trace = mem::take(&mut self.workspace.trace);
        for (path, touched) in mem::take(&mut self.touched) {
            let is_rewritten = touched.is_rewritten;
            let Some(change) = self.change_of(path, touched) else { continue };
            // A folder can be marked as a program's own after its first files are made.
            if change.before.is_none() {
                self.note_if_generated(&change.path);
            }
            self.workspace.shared.note(&change);
            if change.before != change.after || is_rewritten {
                trace.changes.push(change);
            }
        }
        trace.changes.sort_by(|a, b| a.path.cmp(&b.path));
        if !trace.losses.is_empty() {
            self.take_back(&mut trace.changes);
        }
        self.note_modes(&mut trace);
        self.workspace.set_aside(&mut trace, |path| self.generated.contains(path));
        if trace.losses.is_empty() {
            self.pass_on_edits(&mut trace);
        }
        self.workspace.add_bytes(&mut trace.changes);
        trace
    }

    pub(super) fn note_blind_opening(&mut self, name: &str, reader: Option<u32>) {
        let has_read_it = self.read.get(&self.thread).is_some_and(|it| it.as_deref() == Some(name));
        let original = self.file_at(name).and_then(|file| self.originals.get(&file.ino()));
        let original = original.filter(|it| !has_read_it && !self.generated.contains(&it.0));
        self.blindly_opened.extend(original.map(|it| (it.clone(), reader)));
    }

    /// `touch` opens a file as `truncate` and `dd` do, so only the outcome tells them apart.
    pub(super) fn check_blind_writes(&mut self, is_due: impl Fn(&str) -> bool) {
        let due = Vec::from_iter(self.blindly_opened.extract_if(.., |((path, _), _)| is_due(path)));
        for ((path, content), reader) in due {
            let has_read_no_other =
                |thread| self.read.get(&thread).is_none_or(|only| only.as_ref() == Some(&path));
            if reader.is_some_and(has_read_no_other) {
                continue;
            }
            let now = self.workspace.folder.disk.look(&path).ok().and_then(|found| found.content);
            if now.is_some() && !changes::same_bytes(now.as_ref(), Some(&content)) {
                // The loss is noted, which takes the command's changes back.
                _ = self.check_for_loss(&path, &content);
            }
        }
    }

    /// Has what the command left count as a person's work, if it builds on their edits.
    fn pass_on_edits(&self, trace: &mut Trace) {
        let Some(safeguard) = &self.workspace.safeguard else { return };
        let across_names = trace.changes.iter().filter_map(|change| {
            let (origin, content) = self.revised.get(&change.path)?;
            Some(FileChange::new(origin, Some(content.clone()), change.after.clone()))
        });
        let mut changes = trace.changes.iter().cloned().chain(across_names);
        if let Err(error) = changes.try_for_each(|change| safeguard.pass_on_edits(&change)) {
            trace.untracked = Some(format!("a person's edits could not be noted: {error}"));
        }
    }

    fn note_modes(&mut self, trace: &mut Trace) {
        let disk = &self.workspace.folder.disk;
        let modes = mem::take(&mut self.modes).into_iter().filter_map(|(path, before)| {
            let after = disk.mode_of(&path);
            (after != Some(before)).then_some(Note::Mode { path, before, after, is_guess: false })
        });
        if let Some(Err(error)) = self.workspace.backups().map(|backups| backups.note(modes)) {
            trace.untracked =
                Some(format!("its changes of permissions could not be noted: {error}"));
        }
    }

    /// The command's part in what has happened to `path`, which it now lets go of.
    fn change_of(
        &self,
        path: String,
        Touched { before, left, is_mixed, .. }: Touched,
    ) -> Option<FileChange> {
        let mut in_use = self.workspace.shared.in_use.lock();
        let now = self.workspace.folder.disk.look(&path).ok().map(|found| found.content);
        if let Some(mut usage) = in_use.remove(&path).filter(|usage| usage.is_shared) {
            let before = mem::replace(&mut usage.recorded, now.clone()?);
            usage.commands -= 1;
            in_use.extend((usage.commands > 0).then(|| (path.clone(), usage)));
            return Some(FileChange::new(path, before, now?));
        }
        let now = now?;
        let left = if is_mixed && now.is_some() { Some(unknown_content()) } else { left };
        let after = left.filter(|left| !changes::same_bytes(left.as_ref(), now.as_ref()));
        Some(FileChange::new(path, before, after.unwrap_or(now)))
    }

    /// The name under which changes to `path` are recorded, if they are.
    pub(super) fn recorded_name(&mut self, path: &Path) -> Option<String> {
        let inside = path.strip_prefix(self.root()).ok()?;
        // Python checks its cache against the source, so the cache never changes a result.
        let is_cache = inside.iter().any(|part| part == "__pycache__");
        let is_special = path.metadata().is_ok_and(|it| !it.is_file() && !it.is_dir());
        if is_cache
            || is_special && !path.is_symlink()
            || self.workspace.protected.iter().any(|it| path.starts_with(it))
        {
            return None;
        }
        // One that a command can write is of its own making. To take back its part would break the
        // commits that a person has made there since.
        if inside.iter().any(|part| part == ".git") {
            self.note_gap("a repository was made or moved".to_owned());
            return None;
        }
        let name = self.workspace.folder.disk.escaped_name_of(path)?;
        if self.has_overlay() {
            self.reveal(parent_of(&name));
        }
        Some(name).filter(|name| !name.is_empty())
    }

    /// Notes what `path` holds before the command first changes it.
    pub(super) fn touch(&mut self, path: String) -> Result<(), Errno> {
        let disk = &self.workspace.folder.disk;
        if let Some(touched) = self.touched.get_mut(&path) {
            let noted = touched.left.take();
            let left = if touched.is_mixed { Some(unknown_content()) } else { noted };
            let Some(left) = left else { return Ok(()) };
            let before = touched.before.clone();
            let in_use = &self.workspace.shared.in_use;
            let is_shared = in_use.lock().get(&path).is_some_and(|usage| usage.is_shared);
            match disk.look(&path).map_err(|_| Errno::ACCESS)?.content {
                Some(saved) if !is_shared && !changes::same_bytes(Some(&saved), left.as_ref()) => {
                    // Somebody has saved it since, and from here on it is theirs.
                    self.touched.remove(&path);
                    in_use.lock().remove(&path);
                    self.workspace.trace.changes.push(FileChange::new(&path, before, left));
                }
                _ => return self.log(&Entry::Touch { path, before }),
            }
        }
        self.note_if_generated(&path);
        let is_rewritten = self.workspace.folder.overlay.get(&path).is_some();
        let shared = Arc::clone(&self.workspace.shared);
        // Held throughout, so that one command alone clears away an earlier output.
        let mut in_use = shared.in_use.lock();
        if let Some(usage) = in_use.get_mut(&path) {
            usage.commands += 1;
            usage.is_shared = true;
            self.workspace.folder.overlay.remove(&path);
            let before = usage.recorded.clone();
            // The other command may have had no cause to keep it.
            let now = self.workspace.folder.disk.look(&path).ok().and_then(|found| found.content);
            if let Some((file, content)) =
                self.file_at(&path).zip(now.filter(|it| Some(it) == before.as_ref()))
            {
                self.originals.entry(file.ino()).or_insert((path.clone(), content));
            }
            self.touched
                .insert(path, Touched { before, left: None, is_rewritten, is_mixed: false });
            return Ok(());
        }
        let real = self.settle(&path)?;
        let disk = &self.workspace.folder.disk;
        let mut now = disk.look(&path).map_err(|_| Errno::ACCESS)?.content;
        self.first_modes.entry(path.clone()).or_insert_with(|| disk.mode_of(&path));
        let filled = disk.empty_folder_above(path.trim_end_matches('/')).map(folder_path);
        if let Some(file) = self.file_at(&path) {
            if file.nlink() > 1 {
                // It may have been written under another of its names already.
                let (_, first) = self.linked.entry(file.ino()).or_insert((path.clone(), None));
                now = first.clone().or(now);
                first.clone_from(&now);
            }
            if let Some(content) = &now {
                self.originals.entry(file.ino()).or_insert_with(|| (path.clone(), content.clone()));
            }
        }
        let before = real.unwrap_or(now);
        in_use.insert(
            path.clone(),
            InUse { commands: 1, is_shared: false, recorded: before.clone() },
        );
        drop(in_use);
        let begun = FileChange::new(&path, before.clone(), None);
        self.workspace.shared.claims.lock().add(&begun, Claim::Open);
        self.log(&Entry::Touch { path: path.clone(), before: before.clone() })?;
        self.touched.insert(path, Touched { before, left: None, is_rewritten, is_mixed: false });
        filled.into_iter().for_each(|folder| self.note_made(folder));
        Ok(())
    }

    pub(super) fn note_second_name(&mut self, path: &Path) {
        let name = self.recorded_name(path);
        if let Some((file, name)) = name.and_then(|name| Some((self.file_at(&name)?, name))) {
            self.linked.entry(file.ino()).or_insert((name, None));
        }
    }

    /// A write to `path` also changes the file that the command linked it to.
    pub(super) fn touch_other_name(&mut self, path: &Path) -> Result<(), Errno> {
        let inode = path.metadata().ok().filter(|it| it.nlink() > 1).map(|it| it.ino());
        let other = inode.and_then(|inode| Some(self.linked.get(&inode)?.0.clone()));
        other.map_or(Ok(()), |other| self.touch(other))
    }

    /// Records a folder that is there already, so that it is not taken away with its files.
    pub(super) fn note_made(&mut self, folder: String) {
        let made = Touched {
            before: Content::of_folder(true),
            left: None,
            is_rewritten: true,
            is_mixed: false,
        };
        self.touched.entry(folder).or_insert(made);
    }

    /// Notes the permissions of `name`, unless the command made it.
    pub(super) fn note_mode(&mut self, name: &str) {
        let is_new = |path: &str| self.touched.get(path).is_some_and(|it| it.before.is_none());
        let now = || self.workspace.folder.disk.mode_of(name);
        if !is_new(name)
            && !is_new(&folder_path(name))
            && let Some(mode) = self.first_modes.get(name).copied().unwrap_or_else(now)
        {
            self.modes.entry(name.to_owned()).or_insert(mode);
        }
    }

    /// A change of permissions leaves the bytes alone, so new ones are somebody else's.
    pub(super) fn set_mode(&mut self, path: &Path) -> Result<(), Errno> {
        let Some(name) = self.recorded_name(path) else { return Ok(()) };
        self.note_mode(&name);
        if path.is_file() && !self.touched.contains_key(&name) {
            self.touch(name)?;
            self.note_finished(path);
        }
        Ok(())
    }

    /// Keeps the touched file `name` before it meets its `fate`, unless the command made it. Fails
    /// if it `is_dropped` and that would be a loss.
    pub(super) fn lose(&mut self, name: &str, fate: Fate, is_dropped: bool) -> Result<(), Errno> {
        let Some(inode) = self.file_at(name).map(|file| file.ino()) else { return Ok(()) };
        let original = self.originals.get(&inode).or(self.reopened.get(&inode));
        let Some((origin, content)) = original.cloned() else { return Ok(()) };
        let is_settled =
            self.touched.get(&origin).is_some_and(|it| it.before != Some(content.clone()));
        // As `sed -i` does. To have searched the file, or read it among others, is not to revise it.
        let only_read = is_dropped.then(|| self.read.remove(&self.thread)).flatten().flatten();
        let is_revised = only_read.is_some_and(|read| read == origin || read == name);
        if is_dropped && !is_revised && !self.generated.contains(&origin) {
            if !is_settled {
                self.check_for_loss(&origin, &content)?;
            }
            let safeguard = self.workspace.safeguard.as_ref().filter(|_| is_settled);
            let carried = safeguard.and_then(|it| it.carried_edits(&origin, &content));
            carried.map_or(Ok(()), |loss| self.refuse(loss))?;
        }
        if self.reopened.contains_key(&inode) {
            if is_dropped {
                self.reopened.remove(&inode);
            }
            return Ok(());
        }
        self.keep(name, &content, fate)?;
        if !is_dropped {
            self.reopened.insert(inode, (origin.clone(), content.clone()));
        }
        if origin != name && (is_revised || !is_dropped) {
            self.revised.insert(name.to_owned(), (origin, content));
        }
        if fate == Fate::Overwritten {
            self.originals.remove(&inode);
        }
        Ok(())
    }

    /// Fails if nobody has agreed to lose `content` at `path`.
    pub(super) fn check_for_loss(&mut self, path: &str, content: &Content) -> Result<(), Errno> {
        let Some(safeguard) = &self.workspace.safeguard else { return Ok(()) };
        let was_saved_meanwhile = self.workspace.trace.changes.iter().any(|it| it.path == path);
        let loss = match was_saved_meanwhile && !safeguard.is_agreed(path, content) {
            true => Some(Loss::of_edits(path, content)),
            false => safeguard.objection(path, content),
        };
        loss.map_or(Ok(()), |loss| self.refuse(loss))
    }

    /// Fails if the input `from` is to replace a file that an earlier run moved to `to`, as when an
    /// inbox gets a second `scan.pdf`.
    pub(super) fn check_for_namesake(&mut self, from: &str, to: &str) -> Result<(), Errno> {
        let original = |name| Some(&self.originals.get(&self.file_at(name)?.ino())?.1);
        let (Some(safeguard), Some(new), Some(old)) =
            (&self.workspace.safeguard, original(from), original(to))
        else {
            return Ok(());
        };
        let is_lost = old.size() > 0
            && old.digest() != new.digest()
            && !safeguard.is_agreed(to, old)
            && safeguard.guard.was_moved_here(to, old);
        let loss =
            is_lost.then(|| Loss::Namesake { path: to.into(), digest: old.digest().clone() });
        loss.map_or(Ok(()), |loss| self.refuse(loss))
    }

    fn keep(&mut self, name: &str, content: &Content, fate: Fate) -> Result<(), Errno> {
        let Some(safeguard) = &self.workspace.safeguard else { return Ok(()) };
        let budget = self.workspace.files.undo_bytes();
        let kept =
            safeguard.backups.keep((&self.workspace.folder.disk, name), content, fate, budget);
        if kept.is_ok_and(|is_kept| is_kept) {
            Ok(())
        } else if budget == 0 || safeguard.may_lack_copies() {
            self.note_gap(format!("no copy was kept of `{name}`"));
            Ok(())
        } else {
            self.refuse(Loss::Undo)
        }
    }

    fn refuse(&mut self, loss: Loss) -> Result<(), Errno> {
        let losses = &mut self.workspace.trace.losses;
        if !losses.contains(&loss) {
            losses.push(loss);
        }
        Err(Errno::ACCESS)
    }

    fn note_if_generated(&mut self, name: &str) {
        if self.generated_folder_of(&self.workspace.folder.disk.path_of(name)).is_some() {
            self.generated.insert(name.to_owned());
        }
    }

    pub(super) fn generated_folder_of<'p>(&self, path: &'p Path) -> Option<&'p Path> {
        let mut folders = path.ancestors().take_while(|folder| *folder != self.root());
        folders.find(|folder| !folder.is_symlink() && is_generated(folder))
    }

    fn file_at(&self, name: &str) -> Option<Metadata> {
        self.workspace.folder.disk.path_of(name).symlink_metadata().ok().filter(Metadata::is_file)
    }

    fn log(&self, entry: &Entry) -> Result<(), Errno> {
        let logged = self.pending.as_ref().map_or(Ok(()), |pending| pending.add(entry));
        logged.map_err(|error| Errno::from_io_error(&error).unwrap_or(Errno::IO))
    }

    /// Reverses the changes, and leaves those that could not be.
    fn take_back(&self, changes: &mut Vec<FileChange>) {
        let reversals = Vec::from_iter(changes.iter().cloned().map(FileChange::reversed));
        let _lock = WRITE_LOCK.lock();
        let mut outcomes = self.workspace.applier(None).apply(&reversals).into_iter();
        changes.retain(|_| matches!(outcomes.next(), Some(Applied::Refused(_))));
    }
}

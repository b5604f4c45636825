//! The working folder as it is on disk, as a capability. Names are resolved first, so that rules
//! apply to the file that a name really means; the file is then reached through cap-std, so that a
//! link swapped in afterwards still cannot lead outside.

use std::{
    fs::{self, File, Permissions},
    io::{self, ErrorKind, Read, Write},
    os::unix::fs::PermissionsExt,
    path::{Component, Path, PathBuf},
    time::SystemTime,
};

use cap_std::{
    ambient_authority,
    fs::{Dir, MetadataExt, OpenOptions},
};
use parking_lot::Mutex;
use taskloom_protocol::Digest;

use super::names::{escape, unescape};
use crate::{Content, FolderError};

/// Held from reading a file to replacing it, so that concurrent edits build on each other.
pub static WRITE_LOCK: Mutex<()> = Mutex::new(());

/// Starts the name of a file that we are writing, until it is renamed into place.
pub const DRAFT_PREFIX: &str = ".taskloom-draft-";

pub(crate) struct Disk {
    pub root: PathBuf,
    pub(super) dir: Dir,
}

/// What a path held at one moment. It can be replaced only while it still does.
#[derive(Clone)]
pub(crate) struct Found {
    pub name: String,
    /// None if there was no such file.
    pub content: Option<Content>,
    /// The inode, size and time of the file.
    stamp: Option<(u64, u64, Option<SystemTime>)>,
}

/// Where a file's new content comes from.
pub(crate) enum Source<'a> {
    Bytes(&'a [u8]),
    /// What is left to read of a file.
    Open(&'a File),
    Copy(PathBuf),
    /// The target of a symbolic link.
    Symlink(&'a str),
    /// A file that is about to lose its other name, or that nobody will write.
    Link(PathBuf),
}

impl Disk {
    pub fn open(path: &Path) -> Result<Self, FolderError> {
        let open = || {
            let root = Path::new(".").join(path).canonicalize()?;
            Ok(Self { dir: Dir::open_ambient_dir(&root, ambient_authority())?, root })
        };
        open().map_err(|cause| FolderError::Workdir { path: path.to_owned(), cause })
    }

    /// The one name of what `path` means, or none if that is not inside the folder.
    pub fn locate(&self, path: impl AsRef<Path>) -> Option<String> {
        self.name_of(&resolve(&self.root.join(path))?)
    }

    /// The link that `name` lies beyond, if there is one.
    pub fn link_above<'a>(&self, name: &'a str) -> Option<&'a str> {
        folders_above(name).find(|above| {
            self.dir.symlink_metadata(unescape(above)).is_ok_and(|it| it.is_symlink())
        })
    }

    /// A path under the root as a name: relative, with `/`, and empty for the root itself.
    pub fn name_of(&self, path: &Path) -> Option<String> {
        let parts = path.strip_prefix(&self.root).ok()?.iter().map(|part| part.to_str());
        Some(parts.collect::<Option<Vec<_>>>()?.join("/"))
    }

    /// The same as a record has it, which can name any path.
    pub fn escaped_name_of(&self, path: &Path) -> Option<String> {
        let parts = path.strip_prefix(&self.root).ok()?.iter().map(escape);
        Some(Vec::from_iter(parts).join("/"))
    }

    pub fn path_of(&self, name: &str) -> PathBuf {
        self.root.join(unescape(name))
    }

    /// The permissions of a file or folder that no link leads to.
    pub fn mode_of(&self, name: &str) -> Option<u32> {
        let metadata = self.dir.symlink_metadata(unescape(name)).ok();
        let metadata = metadata.filter(|it| !it.is_symlink() && self.link_above(name).is_none());
        Some(metadata?.mode() & 0o7777)
    }

    pub fn open_file(&self, name: &str) -> io::Result<File> {
        let name = &unescape(name);
        // Checked before opening, which for a pipe would wait for ever.
        let metadata = self.dir.metadata(Path::new(".").join(name))?;
        if metadata.is_dir() {
            Err(is_a_folder())
        } else if metadata.is_file() {
            Ok(self.dir.open(name)?.into_std())
        } else {
            Err(io::Error::new(ErrorKind::InvalidInput, "it is not a regular file"))
        }
    }

    /// What the file holds, without its bytes. A name that ends with `/` is a folder's, as in a
    /// [`FileChange`](crate::FileChange).
    pub fn look(&self, name: &str) -> io::Result<Found> {
        self.find(name, 0)
    }

    /// The same, with as many bytes as the journal holds.
    pub fn read(&self, name: &str) -> io::Result<Found> {
        self.find(name, Content::MAX_BYTES)
    }

    /// Writes a file whole or not at all. It keeps its permissions, but for an `executable` bit
    /// that is given. Needs [`WRITE_LOCK`].
    pub fn replace(&self, old: &Found, source: Source, executable: Option<bool>) -> io::Result<()> {
        let name = &old.name;
        if self.link_above(name).is_some() {
            return Err(io::Error::other("its path now leads somewhere else"));
        }
        let path = &unescape(name);
        if name.ends_with('/') {
            return self.dir.create_dir_all(path);
        }
        let existing = self.dir.symlink_metadata(path).ok();
        let permissions = existing.as_ref().filter(|it| it.is_file()).map(|it| it.permissions());
        let is_new_text = matches!(source, Source::Bytes(_) | Source::Open(_));
        if is_new_text && permissions.as_ref().is_some_and(|it| it.readonly()) {
            return Err(io::Error::other("it is read-only"));
        }
        if existing.is_some_and(|it| it.is_dir()) {
            self.dir.remove_dir(path).map_err(|_| is_a_folder())?;
        }
        let draft = self.draft_beside(name)?;
        let finish = || {
            let file = self.fill(&draft, source, permissions)?;
            if let Some(file) = &file {
                executable.map_or(Ok(()), |executable| set_executable(file, executable))?;
                file.sync_all()?;
            }
            // Closed under its final name, it would look like a person's save to a command's supervisor.
            drop(file);
            self.check_unchanged(old)?;
            self.dir.rename(&draft, &self.dir, path)
        };
        finish().inspect_err(|_| drop(self.dir.remove_file(&draft)))
    }

    /// Removes a file, or a folder unless it holds something.
    pub fn remove(&self, old: &Found) -> io::Result<()> {
        let Some(folder) = old.name.strip_suffix('/') else {
            self.check_unchanged(old)?;
            return self.dir.remove_file(unescape(&old.name));
        };
        match self.dir.remove_dir(unescape(folder)) {
            Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty => Ok(()),
            removed => removed,
        }
    }

    fn find(&self, name: &str, most_kept: u64) -> io::Result<Found> {
        let stamp = self.stamp(name);
        let content = if self.link_above(name).is_some() {
            None
        } else if name.ends_with('/') {
            Content::of_folder(self.dir.is_dir(unescape(name)))
        } else if let Ok(target) = self.dir.read_link_contents(unescape(name)) {
            Some(Content::link_to(escape(target.as_os_str())))
        } else {
            match self.open_file(name) {
                Err(error) if is_absence(&error) || error.kind() == ErrorKind::IsADirectory => None,
                file => Some(content_of(file?, most_kept)?),
            }
        };
        Ok(Found { name: name.to_owned(), content, stamp })
    }

    fn stamp(&self, name: &str) -> Option<(u64, u64, Option<SystemTime>)> {
        let metadata = self
            .dir
            .symlink_metadata(unescape(name))
            .ok()
            .filter(|_| self.link_above(name).is_none());
        let metadata = metadata.filter(|it| !it.is_dir())?;
        Some((metadata.ino(), metadata.len(), metadata.modified().ok().map(|it| it.into_std())))
    }

    /// Reading, copying and syncing take long enough for a person to save in between.
    fn check_unchanged(&self, old: &Found) -> io::Result<()> {
        match self.stamp(&old.name) == old.stamp {
            true => Ok(()),
            false => Err(io::Error::other("somebody has just changed it")),
        }
    }

    /// Makes the file `draft`, which stays locked while it is open. A copy has its source's
    /// permissions and time.
    fn fill(
        &self,
        draft: &Path,
        source: Source,
        permissions: Option<cap_std::fs::Permissions>,
    ) -> io::Result<Option<File>> {
        if let Source::Symlink(target) = source {
            return self.dir.symlink_contents(unescape(target), draft).map(|()| None);
        }
        if let Source::Link(other) = &source
            && fs::hard_link(other, self.root.join(draft)).is_ok()
        {
            return self.dir.open(draft).map(|file| Some(file.into_std()));
        }
        let file = self.dir.open_with(draft, OpenOptions::new().write(true).create_new(true))?;
        permissions.map_or(Ok(()), |permissions| file.set_permissions(permissions))?;
        let mut file = file.into_std();
        // The lock only keeps the draft from being swept away, and some file systems have none.
        _ = file.try_lock();
        match source {
            Source::Bytes(bytes) => file.write_all(bytes)?,
            Source::Open(mut other) => _ = io::copy(&mut other, &mut file)?,
            Source::Symlink(_) => {}
            Source::Copy(other) | Source::Link(other) => {
                let mut other = File::open(other)?;
                let metadata = other.metadata()?;
                file.set_permissions(metadata.permissions())?;
                io::copy(&mut other, &mut file)?;
                file.set_modified(metadata.modified()?)?;
            }
        }
        Ok(Some(file))
    }

    /// The empty folder that a new file `name` would go in or under, if there is one.
    pub(super) fn empty_folder_above<'a>(&self, name: &'a str) -> Option<&'a str> {
        let nearest = folders_above(name).find(|folder| self.dir.exists(unescape(folder)))?;
        self.dir.read_dir(unescape(nearest)).ok()?.next().is_none().then_some(nearest)
    }

    /// Makes the folder of `name`, and gives an unused name in it.
    fn draft_beside(&self, name: &str) -> io::Result<PathBuf> {
        let parent = Path::new(".").join(unescape(parent_of(name)));
        self.dir.create_dir_all(&parent)?;
        let unique = format!("{}-{}", std::process::id(), jiff::Timestamp::now().as_nanosecond());
        Ok(parent.join(format!("{DRAFT_PREFIX}{unique}")))
    }
}

/// What `file` holds, with the bytes only if there are at most `most_kept`.
pub(crate) fn content_of(file: File, most_kept: u64) -> io::Result<Content> {
    let metadata = file.metadata()?;
    let size = metadata.len();
    // A file that grows as it is read must not keep the reader for ever.
    let mut reader = file.take(size);
    let content = if size > most_kept.min(Content::MAX_BYTES) {
        Content::not_kept(Digest::of_reader(reader)?, size)
    } else {
        let mut bytes = Vec::with_capacity(size as usize);
        reader.read_to_end(&mut bytes)?;
        Content::new(bytes)
    };
    Ok(content.executable(metadata.permissions().mode() & 0o100 != 0))
}

/// Lets those who may read `file` run it, or lets nobody.
fn set_executable(file: &File, executable: bool) -> io::Result<()> {
    let mode = file.metadata()?.permissions().mode();
    let wanted = if executable { mode | (mode & 0o444) >> 2 } else { mode & !0o111 };
    if wanted == mode { Ok(()) } else { file.set_permissions(Permissions::from_mode(wanted)) }
}

pub(super) fn is_a_folder() -> io::Error {
    io::Error::new(ErrorKind::IsADirectory, "it is a folder")
}

/// Whether the error says that there is nothing of that name.
pub(super) fn is_absence(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

/// The folder that holds `name`; empty for the root.
pub(super) fn parent_of(name: &str) -> &str {
    name.rsplit_once('/').map_or("", |(parent, _)| parent)
}

/// The folders that hold `name`, nearest first, without the root.
pub(crate) fn folders_above(name: &str) -> impl Iterator<Item = &str> {
    name.rmatch_indices('/').map(|(slash, _)| &name[..slash])
}

/// The path that stands for the folder `name` in a change or an overlay.
pub(super) fn folder_path(name: &str) -> String {
    format!("{name}/")
}

/// The name of `entry` in `folder`.
pub(crate) fn join(folder: &str, entry: &str) -> String {
    if folder.is_empty() { entry.to_owned() } else { format!("{folder}/{entry}") }
}

/// Like `canonicalize`, for a path whose last parts need not exist yet. None for a broken link.
pub(super) fn resolve(path: &Path) -> Option<PathBuf> {
    let path = std::path::absolute(path).ok()?;
    let existing = path.ancestors().find(|ancestor| ancestor.symlink_metadata().is_ok())?;
    let mut resolved = existing.canonicalize().ok()?;
    for part in path.strip_prefix(existing).ok()?.components() {
        let Component::Normal(part) = part else { return None };
        resolved.push(part);
    }
    Some(resolved)
}

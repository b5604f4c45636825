//! The working folder as it is on disk, as a capability. Names are resolved first, so that rules
//! apply to the file that a name really means; the file is then reached through cap-std, so that a
//! link swapped in afterwards still cannot lead outside.

use std::{
    fs::{File, Permissions},
    io::{self, ErrorKind, Read, Write},
    os::unix::fs::PermissionsExt,
    path::{Component, Path, PathBuf},
};

use cap_std::{
    ambient_authority,
    fs::{Dir, OpenOptions},
};
use parking_lot::Mutex;
use taskloom_protocol::Digest;

use crate::{Content, FolderError};

/// Held from reading a file to replacing it, so that concurrent edits build on each other.
pub static WRITE_LOCK: Mutex<()> = Mutex::new(());

pub(super) const DRAFT_PREFIX: &str = ".taskloom-draft-";

pub(crate) struct Disk {
    pub root: PathBuf,
    pub(super) dir: Dir,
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

    /// Whether `name` is inside the folder and leads through no link.
    pub fn is_direct(&self, name: &str) -> bool {
        self.locate(name).is_some_and(|found| found == name.trim_end_matches('/'))
    }

    /// A path under the root as a name: relative, with `/`, and empty for the root itself.
    pub fn name_of(&self, path: &Path) -> Option<String> {
        let parts = path.strip_prefix(&self.root).ok()?.iter().map(|part| part.to_str());
        Some(parts.collect::<Option<Vec<_>>>()?.join("/"))
    }

    pub(super) fn open_file(&self, name: &str) -> io::Result<File> {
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

    /// What the file holds, or none if there is no such file. A name that ends with `/` is a
    /// folder's, as in a [`FileChange`](crate::FileChange).
    pub fn content(&self, name: &str) -> io::Result<Option<Content>> {
        if name.ends_with('/') {
            return Ok(Content::of_folder(self.dir.is_dir(name)));
        }
        match self.open_file(name) {
            Err(error) if is_absence(&error) || error.kind() == ErrorKind::IsADirectory => Ok(None),
            file => content_of(file?, Content::MAX_BYTES).map(Some),
        }
    }

    /// Writes a file whole or not at all. It keeps its permissions, but for an `executable` bit
    /// that is given. Needs [`WRITE_LOCK`].
    pub fn replace(&self, name: &str, bytes: &[u8], executable: Option<bool>) -> io::Result<()> {
        if name.ends_with('/') {
            return self.dir.create_dir_all(name);
        }
        let existing = self.dir.metadata(name).ok();
        let permissions = existing.as_ref().filter(|it| it.is_file()).map(|it| it.permissions());
        if permissions.as_ref().is_some_and(|permissions| permissions.readonly()) {
            return Err(io::Error::other("it is read-only"));
        }
        if existing.is_some_and(|it| it.is_dir()) {
            self.dir.remove_dir(name).map_err(|_| is_a_folder())?;
        }
        let draft = self.draft_beside(name)?;
        let file = self.dir.open_with(&draft, OpenOptions::new().write(true).create_new(true))?;
        let fill = || {
            permissions.map_or(Ok(()), |permissions| file.set_permissions(permissions))?;
            let mut file = file.into_std();
            executable.map_or(Ok(()), |executable| set_executable(&file, executable))?;
            file.write_all(bytes)?;
            file.sync_all()?;
            self.dir.rename(&draft, &self.dir, name)
        };
        fill().inspect_err(|_| drop(self.dir.remove_file(&draft)))
    }

    /// Removes a file, or a folder unless it holds something.
    pub fn remove(&self, name: &str) -> io::Result<()> {
        let Some(folder) = name.strip_suffix('/') else { return self.dir.remove_file(name) };
        match self.dir.remove_dir(folder) {
            Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty => Ok(()),
            removed => removed,
        }
    }

    /// Moves a file with its permissions and its time. It is whole in one place at every moment.
    pub(super) fn move_to(&self, name: &str, other: &Self, new_name: &str) -> io::Result<()> {
        let draft = other.draft_beside(new_name)?;
        match self.dir.rename(name, &other.dir, new_name) {
            Err(error) if error.kind() == ErrorKind::CrossesDevices => {}
            moved => return moved,
        }
        let mut source = self.open_file(name)?;
        let metadata = source.metadata()?;
        let mut copy = other.dir.create(&draft)?.into_std();
        copy.set_permissions(metadata.permissions())?;
        io::copy(&mut source, &mut copy)?;
        copy.set_modified(metadata.modified()?)?;
        copy.sync_all()?;
        other.dir.rename(&draft, &other.dir, new_name)?;
        self.dir.remove_file(name)
    }

    /// The empty folder that a new file `name` would go in or under, if there is one.
    pub(super) fn empty_folder_above<'a>(&self, name: &'a str) -> Option<&'a str> {
        let nearest = folders_above(name).find(|folder| self.dir.exists(folder))?;
        self.dir.read_dir(nearest).ok()?.next().is_none().then_some(nearest)
    }

    /// Makes the folder of `name`, and gives an unused name in it.
    fn draft_beside(&self, name: &str) -> io::Result<PathBuf> {
        let parent = Path::new(".").join(parent_of(name));
        self.dir.create_dir_all(&parent)?;
        let unique = format!("{}-{}", std::process::id(), jiff::Timestamp::now().as_nanosecond());
        Ok(parent.join(format!("{DRAFT_PREFIX}{unique}")))
    }
}

/// What `file` holds, with the bytes only if there are at most `most_kept`.
pub(super) fn content_of(file: File, most_kept: u64) -> io::Result<Content> {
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
pub(super) fn set_executable(file: &File, executable: bool) -> io::Result<()> {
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
pub(super) fn folders_above(name: &str) -> impl Iterator<Item = &str> {
    name.rmatch_indices('/').map(|(slash, _)| &name[..slash])
}

/// The path that stands for the folder `name` in a change or an overlay.
pub(super) fn folder_path(name: &str) -> String {
    format!("{name}/")
}

/// The name of `entry` in `folder`.
pub(super) fn join(folder: &str, entry: &str) -> String {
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

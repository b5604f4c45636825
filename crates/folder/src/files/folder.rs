//! The working folder as one call sees it: the disk under the call's overlay. File tools read only
//! through this, so none of them needs to know that there is an overlay.

use std::{
    collections::BTreeMap,
    io::{self, ErrorKind, Read},
    path::{Component, Path, PathBuf},
};

use rustix::io::Errno;

use super::disk::{Disk, folders_above, is_a_folder, is_absence, join, parent_of};
use crate::{Content, Overlay};

/// As many links as Linux follows in one path.
const MAX_LINKS: usize = 40;

/// The working folder as one call sees it.
pub struct Folder {
    /// Its path, without links.
    pub root: PathBuf,
    pub(crate) disk: Disk,
    pub(super) overlay: Overlay,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    File,
    Folder,
    Link,
    Special,
}

/// What one folder holds.
#[derive(Default)]
pub(super) struct Listing {
    /// By whole name, in order.
    pub entries: Vec<(String, Kind)>,
    /// Those whose names are not UTF-8, spelled as nearly as can be.
    pub misnamed: Vec<(String, Kind)>,
    pub is_unreadable: bool,
}

impl From<cap_std::fs::FileType> for Kind {
    fn from(kind: cap_std::fs::FileType) -> Self {
        match kind {
            _ if kind.is_file() => Self::File,
            _ if kind.is_dir() => Self::Folder,
            _ if kind.is_symlink() => Self::Link,
            _ => Self::Special,
        }
    }
}

impl Folder {
    pub(super) fn new(disk: Disk, overlay: Overlay) -> Self {
        Self { root: disk.root.clone(), disk, overlay }
    }

    /// A folder other than the working one, as it is on disk.
    pub fn open(path: &Path) -> Result<Self, String> {
        Ok(Self::new(Disk::open(path).map_err(|error| error.to_string())?, Overlay::default()))
    }

    /// The names of what the folder itself holds, in order.
    pub fn names_at_top(&self) -> impl Iterator<Item = String> {
        self.entries("").into_iter().map(|(name, _)| name)
    }

    /// The one name of what `path` means, or none if that is not inside the folder.
    pub fn locate(&self, path: &str) -> Option<String> {
        self.disk.locate(self.view().follow(self.root.clone(), Path::new(path), &mut 0)?)
    }

    /// Whether there is a file, a folder or anything else of this name.
    pub fn exists(&self, name: &str) -> bool {
        self.view().kind(name).is_some()
    }

    /// Whether `path` leads to a regular file inside the folder.
    pub fn is_file(&self, path: &str) -> bool {
        self.locate(path).is_some_and(|name| self.view().kind(&name) == Some(Kind::File))
    }

    /// The size of the file that `path` leads to.
    pub fn size(&self, path: &str) -> Option<u64> {
        let name = self.locate(path)?;
        self.view().open(&name).and_then(|file| file.size()).ok()
    }

    /// The file's bytes, or none if it does not exist.
    pub fn read(&self, name: &str, limit: u64) -> io::Result<Option<Vec<u8>>> {
        let file = match self.view().open(name) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            file => file?,
        };
        let size = file.size()?;
        if size > limit {
            let limit = limit / 1_000_000;
            let cause = format!("it is larger than the limit of {limit} MB");
            return Err(io::Error::new(ErrorKind::FileTooLarge, cause));
        }
        let mut bytes = Vec::with_capacity(size as usize);
        match file {
            Opened::File(file) => drop(file.take(limit).read_to_end(&mut bytes)?),
            Opened::Overlaid(content) => bytes.extend(content.bytes().ok_or_else(not_kept)?),
        }
        Ok(Some(bytes))
    }

    /// What `path` holds under the overlay. The bytes of a file on disk are left out.
    pub fn content(&self, path: &str) -> io::Result<Option<Content>> {
        if let Some(name) = path.strip_suffix('/') {
            return Ok(Content::of_folder(self.kind(name) == Some(Kind::Folder)));
        }
        self.overlay.get(path).cloned().map_or_else(|| Ok(self.disk.look(path)?.content), Ok)
    }

    pub(super) fn kind(&self, name: &str) -> Option<Kind> {
        self.view().kind(name)
    }

    /// What `folder` holds, by whole name and in order.
    pub(super) fn entries(&self, folder: &str) -> Vec<(String, Kind)> {
        self.listing(folder).entries
    }

    pub(super) fn listing(&self, folder: &str) -> Listing {
        let mut listing = Listing::default();
        listing.entries = self.view().entries(folder, &mut listing).collect();
        listing.misnamed.sort_by(|a, b| a.0.cmp(&b.0));
        listing
    }

    fn view(&self) -> View<'_> {
        View { disk: &self.disk, overlay: &self.overlay }
    }
}

fn not_kept() -> io::Error {
    io::Error::other("an earlier run changed it, and what it held before was not kept")
}

enum Opened {
    File(std::fs::File),
    Overlaid(Content),
}

impl Opened {
    fn size(&self) -> io::Result<u64> {
        match self {
            Self::File(file) => Ok(file.metadata()?.len()),
            Self::Overlaid(content) => Ok(content.size()),
        }
    }
}

/// What stands in for the disk's file of some name.
enum Cover<'a> {
    Absent,
    Content(&'a Content),
}

/// The layers of a [`Folder`], for the length of one operation.
struct View<'a> {
    disk: &'a Disk,
    overlay: &'a Overlay,
}

impl<'a> View<'a> {
    fn cover(&self, name: &str) -> Option<Cover<'_>> {
        let overlaid = self.overlay.get(name)?;
        Some(overlaid.as_ref().map_or(Cover::Absent, Cover::Content))
    }

    fn is_covered_by_file(&self, name: &str) -> bool {
        self.cover(name).is_some_and(|cover| !matches!(cover, Cover::Absent))
    }

    fn is_below_covering_file(&self, name: &str) -> bool {
        folders_above(name).any(|folder| self.is_covered_by_file(folder))
    }

    fn kind(&self, name: &str) -> Option<Kind> {
        if name.is_empty() {
            return Some(Kind::Folder);
        }
        let on_disk = self.disk.dir.symlink_metadata(name).ok();
        self.kind_over(name, on_disk.map(|metadata| metadata.file_type().into()))
    }

    fn kind_over(&self, name: &str, on_disk: Option<Kind>) -> Option<Kind> {
        if let Some(Cover::Content(content)) = self.cover(name) {
            return Some(if content.link_target().is_some() { Kind::Link } else { Kind::File });
        }
        if self.overlay.shows_any_under(name) {
            return Some(Kind::Folder);
        }
        let is_hidden = if on_disk? == Kind::Folder {
            self.overlay.paths_under(name).next().is_some() && !self.shows_any_on_disk(name)
        } else {
            self.cover(name).is_some()
        };
        on_disk.filter(|_| !is_hidden && !self.is_below_covering_file(name))
    }

    /// It stops at the first, since a folder may hold thousands.
    fn shows_any_on_disk(&self, folder: &str) -> bool {
        self.disk.dir.read_dir(folder).into_iter().flatten().flatten().any(|entry| {
            let kind = entry.file_type().ok().map(Kind::from);
            let is_shown = |name| self.kind_over(&join(folder, name), kind).is_some();
            entry.file_name().to_str().is_some_and(is_shown)
        })
    }

    /// What cannot be given goes to `rest`.
    fn entries(
        &self,
        folder: &str,
        rest: &mut Listing,
    ) -> impl Iterator<Item = (String, Kind)> + use<'_, 'a> {
        let mut on_disk = BTreeMap::new();
        let listed = self.disk.dir.read_dir(Path::new(".").join(folder));
        rest.is_unreadable = listed.as_ref().is_err_and(|error| !is_absence(error));
        for entry in listed.into_iter().flatten().flatten() {
            let (name, kind) = (entry.file_name(), entry.file_type().ok().map(Kind::from));
            match name.to_str() {
                Some(name) => drop(on_disk.insert(join(folder, name), kind)),
                None => {
                    rest.misnamed.extend(kind.map(|it| (join(folder, &name.to_string_lossy()), it)))
                }
            }
        }
        for below in
            self.overlay.paths_under(folder).filter(|it| it.strip_suffix('/') != Some(folder))
        {
            let mut way_up = [below].into_iter().chain(folders_above(below));
            let entry = way_up.find(|name| parent_of(name) == folder);
            on_disk.entry(entry.unwrap_or(below).to_owned()).or_default();
        }
        on_disk.into_iter().filter_map(|(name, kind)| {
            let kind = self.kind_over(&name, kind)?;
            Some((name, kind))
        })
    }

    fn open(&self, name: &str) -> io::Result<Opened> {
        if let Some(Cover::Content(content)) = self.cover(name) {
            return match content.location() {
                Some(file) => std::fs::File::open(file).map(Opened::File).map_err(|_| not_kept()),
                None => Ok(Opened::Overlaid(content.clone())),
            };
        }
        // To tell whether a folder is hidden, all of it may have to be listed.
        let is_file = |name| {
            (self.is_covered_by_file(name) || !self.disk.dir.is_dir(name))
                && self.kind(name) == Some(Kind::File)
        };
        let is_affected = self.cover(name).is_some()
            || self.overlay.paths_under(name).next().is_some()
            || folders_above(name).any(|folder| self.cover(folder).is_some());
        if is_affected {
            match self.kind(name) {
                Some(Kind::Folder) => return Err(is_a_folder()),
                None if folders_above(name).any(is_file) => return Err(Errno::NOTDIR.into()),
                None => return Err(Errno::NOENT.into()),
                Some(_) => {}
            }
        }
        self.disk.open_file(name).map(Opened::File)
    }

    /// `path` from the folder `from`, without links and `..`. None for a broken link.
    fn follow(&self, from: PathBuf, path: &Path, links: &mut usize) -> Option<PathBuf> {
        let root = &self.disk.root;
        let (is_from_inside, mut at) = (from.starts_with(root), from);
        for part in path.components() {
            let is_astray = !at.starts_with(root) && !root.starts_with(&at);
            match part {
                Component::CurDir => {}
                // The way back would tell whether a folder of somebody else's exists.
                Component::ParentDir if is_from_inside && is_astray => return None,
                Component::ParentDir if self.kind_at(&at)? == Kind::Folder => drop(at.pop()),
                Component::ParentDir => return None,
                _ => at.push(part),
            }
            let target = match self.disk.name_of(&at).and_then(|name| self.cover(&name)) {
                Some(Cover::Content(content)) => content.link_target().map(PathBuf::from),
                Some(Cover::Absent) => None,
                None => at.read_link().ok(),
            };
            if let Some(target) = target {
                *links += 1;
                if *links > MAX_LINKS {
                    return None;
                }
                at.pop();
                at = self.follow(at, &target, links)?;
                self.kind_at(&at)?;
            }
        }
        Some(at)
    }

    /// As [`kind`](Self::kind), for a path without links that may lie outside the folder.
    fn kind_at(&self, path: &Path) -> Option<Kind> {
        match self.disk.name_of(path) {
            Some(name) => self.kind(&name),
            None => Some(if path.metadata().ok()?.is_dir() { Kind::Folder } else { Kind::File }),
        }
    }
}

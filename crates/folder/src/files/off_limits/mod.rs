//! The files that no tool or command may read or write, since they usually hold keys or the user
//! has denied them. What a link of such a name leads to is off limits too, and so is any other name
//! of such a file.

mod patterns;

use std::{
    collections::{HashMap, HashSet, VecDeque},
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::OnceLock,
};

pub(super) use self::patterns::is_repository_config;
use self::patterns::{Patterns, is_repository};
use super::{MAX_FILES, disk::resolve, is_generated};
use crate::FilesConfig;

/// The rule for one working folder.
pub struct OffLimits {
    patterns: Patterns,
    root: PathBuf,
    is_root_covered: OnceLock<bool>,
    /// Where the off-limits links lead that lie in the folder, or directly in one above it.
    targets: OnceLock<HashSet<PathBuf>>,
    /// The files in the folder that are off limits by their paths, by inode.
    inodes: OnceLock<HashMap<u64, PathBuf>>,
}

/// What a sandbox must not show as it is.
#[derive(Default)]
pub struct Sensitive {
    /// The files and folders that are off limits.
    pub off_limits: Vec<PathBuf>,
    /// Each `.git`.
    pub repositories: Vec<PathBuf>,
    /// Each folder that holds a repository's objects, be it a `.git`, a submodule's or a bare one.
    pub histories: Vec<PathBuf>,
}

impl OffLimits {
    pub(super) fn new(config: &FilesConfig, workdir: &Path) -> Result<Self, ignore::Error> {
        let root = resolve(workdir).unwrap_or_else(|| workdir.to_owned());
        let patterns = Patterns::new(config, &root)?;
        Ok(Self {
            patterns,
            root,
            is_root_covered: OnceLock::new(),
            targets: OnceLock::new(),
            inodes: OnceLock::new(),
        })
    }

    /// Whether `path` is off limits. A relative one counts from the working folder.
    pub fn covers(&self, path: &Path) -> bool {
        self.covers_as(path, false)
    }

    /// The same for a path that may be a folder's, which takes a look at the disk.
    pub fn covers_whole(&self, path: &Path) -> bool {
        self.covers_as(path, path.is_dir())
    }

    fn covers_as(&self, path: &Path, is_folder: bool) -> bool {
        let path = self.root.join(path);
        self.covers_path(&path, is_folder) || !is_folder && self.is_second_name(&path)
    }

    fn covers_path(&self, path: &Path, is_folder: bool) -> bool {
        let targets = self.targets.get_or_init(|| self.find_targets());
        self.is_named(path, is_folder)
            || !targets.is_empty() && path.ancestors().any(|it| targets.contains(it))
    }

    /// Whether `path` is a hard link to a file that is off limits, and is not allowed by name.
    fn is_second_name(&self, path: &Path) -> bool {
        identity_if_linked(path).is_some_and(|file| {
            self.inodes().get(&file.1).is_some_and(|it| identity_if_linked(it) == Some(file))
                && self.patterns.verdict(path, false).is_none()
        })
    }

    fn inodes(&self) -> &HashMap<u64, PathBuf> {
        self.inodes.get_or_init(|| {
            let mut inodes = HashMap::new();
            self.visit_all(|entry, kind| {
                if kind.is_file() && self.covers_path(&entry.path(), false) {
                    inodes.extend(entry.metadata().map(|it| (it.ino(), entry.path())));
                }
            });
            inodes
        })
    }

    /// Searches all of the folder at `top`. Links are given as they are, and not followed.
    pub fn search(&self, top: &Path) -> Sensitive {
        let mut found = Sensitive::default();
        if self.covers_whole(top) {
            found.off_limits.push(top.to_owned());
            return found;
        }
        let targets = self.targets.get().into_iter().flatten();
        found.off_limits.extend(targets.filter(|it| it.starts_with(top)).cloned());
        let has_second_names = self.inodes().values().any(|it| identity_if_linked(it).is_some());
        let mut folders = vec![top.to_owned()];
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(&folder).into_iter().flatten().flatten() {
                let path = entry.path();
                let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
                if path.ends_with(".git") {
                    found.repositories.push(path.clone());
                }
                if path.ends_with("objects") && is_repository(&folder) {
                    found.histories.push(folder.clone());
                } else if self.patterns.verdict(&path, is_folder || is_link_to_folder(&entry))
                    == Some(true)
                    || has_second_names && !is_folder && self.is_second_name(&path)
                {
                    found.off_limits.push(path);
                } else if is_folder {
                    folders.push(path);
                }
            }
        }
        found
    }

    /// Whether the nearest pattern that speaks of `path`, or of a folder above it, denies it.
    fn is_named(&self, path: &Path, is_folder: bool) -> bool {
        let verdict =
            |it: &Path| self.patterns.verdict(it, is_folder || it != path || it == self.root);
        let of_root = || self.root.ancestors().find_map(verdict).unwrap_or(false);
        let nearest = path.ancestors().find_map(|it| match it == self.root {
            true => Some(*self.is_root_covered.get_or_init(of_root)),
            false => verdict(it),
        });
        nearest.unwrap_or(false)
    }

    fn find_targets(&self) -> HashSet<PathBuf> {
        let above = self.root.ancestors().skip(1).flat_map(fs::read_dir).flatten().flatten();
        let links =
            above.take(MAX_FILES).filter(|it| it.file_type().is_ok_and(|it| it.is_symlink()));
        let mut targets = HashSet::from_iter(links.filter_map(|link| self.target_of(&link)));
        self.visit_all(|entry, kind| {
            if kind.is_symlink() {
                targets.extend(self.target_of(entry));
            }
        });
        targets
    }

    /// Goes through the working folder as far as a listing would, and programs' own folders last.
    fn visit_all(&self, mut visit: impl FnMut(&fs::DirEntry, fs::FileType)) {
        let (mut folders, mut generated) = (VecDeque::from([self.root.clone()]), Vec::new());
        let mut count = 0;
        while count < MAX_FILES
            && let Some(folder) = folders.pop_front().or_else(|| generated.pop())
        {
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                count += 1;
                match entry.file_type() {
                    Ok(kind) if !kind.is_dir() => visit(&entry, kind),
                    Ok(_) if is_generated(&entry.path()) => generated.push(entry.path()),
                    Ok(_) => folders.push_back(entry.path()),
                    Err(_) => {}
                }
            }
        }
    }

    /// Where an off-limits link leads, unless that is back up.
    fn target_of(&self, link: &fs::DirEntry) -> Option<PathBuf> {
        let path = link.path();
        let target = self.is_named(&path, is_link_to_folder(link)).then(|| path.canonicalize());
        target?.ok().filter(|target| !path.starts_with(target))
    }
}

/// The device and inode of a file with several names. Package managers link all empty files to one.
fn identity_if_linked(path: &Path) -> Option<(u64, u64)> {
    let file = path.metadata().ok().filter(|it| it.is_file() && it.nlink() > 1 && it.size() > 0)?;
    Some((file.dev(), file.ino()))
}

fn is_link_to_folder(entry: &fs::DirEntry) -> bool {
    entry.file_type().is_ok_and(|kind| kind.is_symlink()) && entry.path().is_dir()
}

impl FilesConfig {
    /// Says whether a path is off limits to a run in `workdir`. With a bad glob, every path is.
    pub fn deny_rule(&self, workdir: &Path) -> impl Fn(&Path) -> bool + Send + Sync + use<> {
        let rule = OffLimits::new(self, workdir).ok();
        move |path| rule.as_ref().is_none_or(|rule| rule.covers(path))
    }
}

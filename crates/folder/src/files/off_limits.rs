//! The files that no tool or command may read or write, since they usually hold keys.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::FilesConfig;

/// As in a `.gitignore`.
const KEY_FILES: &str = include_str!("key_files.txt");

/// Compiled on first use, so that a run that touches no file does not pay for it.
static BUILT_IN: LazyLock<Gitignore> =
    LazyLock::new(|| compile(&FilesConfig::default()).expect("the built-in globs are valid"));

/// The built-in list, as a config changes it.
pub struct OffLimits(Option<Gitignore>);

/// What a sandbox must not show as it is.
#[derive(Default)]
pub struct Sensitive {
    /// The files and folders that are off limits.
    pub off_limits: Vec<PathBuf>,
    /// Each `.git`.
    pub repositories: Vec<PathBuf>,
}

impl OffLimits {
    pub(super) fn new(config: &FilesConfig) -> Result<Self, ignore::Error> {
        let is_changed = !(config.deny.is_empty() && config.allow.is_empty());
        is_changed.then(|| compile(config)).transpose().map(Self)
    }

    /// Whether the file `name` of the folder at `root` is off limits.
    pub fn covers(&self, root: &Path, name: &Path) -> bool {
        let mut paths = name.ancestors().filter(|path| !path.as_os_str().is_empty());
        let nearest = paths.find_map(|path| self.verdict(root, path, path != name));
        nearest.unwrap_or(false)
    }

    /// Searches all of the folder at `root`. Links are given as they are, and not followed.
    pub fn search(&self, root: &Path) -> Sensitive {
        let mut found = Sensitive::default();
        let mut folders = vec![PathBuf::new()];
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(root.join(&folder)).into_iter().flatten().flatten() {
                let name = folder.join(entry.file_name());
                let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
                if name.ends_with(".git") {
                    found.repositories.push(entry.path());
                }
                if self.verdict(root, &name, is_folder) == Some(true) {
                    found.off_limits.push(entry.path());
                } else if is_folder && !name.ends_with(".git/objects") {
                    folders.push(name);
                }
            }
        }
        found
    }

    /// Whether this very name is off limits, if a pattern speaks of it.
    fn verdict(&self, root: &Path, name: &Path, is_folder: bool) -> Option<bool> {
        let matched = self.0.as_ref().unwrap_or_else(|| &BUILT_IN).matched(name, is_folder);
        // `.env` is also a common name for a Python environment.
        let is_python = || name.ends_with(".env") && root.join(name).join("bin/activate").exists();
        (!matched.is_none() && !is_python()).then(|| matched.is_ignore())
    }
}

impl FilesConfig {
    /// Says whether a path in a working folder is off limits. With a bad glob, every path is.
    pub fn deny_rule(&self) -> impl Fn(&str) -> bool + Send + Sync + use<> {
        let rule = OffLimits::new(self).ok();
        move |path| {
            let path = Path::new(path);
            path.has_root() || rule.as_ref().is_none_or(|rule| rule.covers(Path::new("/"), path))
        }
    }
}

fn compile(config: &FilesConfig) -> Result<Gitignore, ignore::Error> {
    let mut builder = GitignoreBuilder::new(".");
    builder.case_insensitive(true)?;
    let allowed = config.allow.iter().map(|glob| format!("!{glob}"));
    let built_in = KEY_FILES.lines().map(str::to_owned);
    for line in built_in.chain(config.deny.iter().cloned()).chain(allowed) {
        builder.add_line(None, &line)?;
    }
    builder.build()
}

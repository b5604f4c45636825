//! Where git keeps the working folder's history.

use std::{
    fs,
    path::{Path, PathBuf},
};

/// The two are the same, unless the working folder is a linked worktree.
pub(super) struct Repository {
    /// Holds `HEAD` and the index.
    pub own: PathBuf,
    /// Holds the objects and the branches.
    pub common: PathBuf,
}

impl Repository {
    /// The repository at the top of `workdir`, which is canonical.
    ///
    /// A `.git` file can name any folder. It is believed only if that folder names it in return.
    pub fn of(workdir: &Path) -> Option<Self> {
        let marker = workdir.join(".git");
        if marker.symlink_metadata().ok()?.is_dir() {
            return Some(Self { own: marker.clone(), common: marker });
        }
        let own = path_in(&marker, "gitdir:").filter(|own| !own.starts_with(workdir))?;
        let common = own.parent().filter(|it| it.ends_with("worktrees"))?.parent()?.to_owned();
        (path_in(&own.join("gitdir"), "")? == marker).then_some(Self { own, common })
    }
}

fn path_in(file: &Path, prefix: &str) -> Option<PathBuf> {
    file.metadata().ok().filter(|it| it.is_file() && it.len() < 1 << 16)?;
    let text = fs::read_to_string(file).ok()?;
    file.parent()?.join(text.strip_prefix(prefix)?.trim()).canonicalize().ok()
}

//! A repository's history holds the files that were committed, and some may be off limits. Commands
//! are then shown a copy of its objects that lacks those files.

use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
    sync::Mutex,
    time::{Duration, SystemTime},
};

use tempfile::TempDir;
use tokio::runtime::Handle;

use super::{
    Shell, sandbox,
    view::{Access, Mounts},
};
use crate::process::{self, Limits};

const LIST: &str = "set -o pipefail
git rev-list --objects --all --reflog --indexed-objects --missing=allow-any |
    git cat-file --batch-check='%(objecttype) %(objectname) %(rest)'";
const PACK: &str = r#"set -e; cd "$1"; mkdir pack
git pack-objects -q --window=0 --stdout > pack/pack-shown.pack; git index-pack pack/pack-shown.pack"#;
const LIMITS: Limits =
    Limits { time: Duration::from_secs(30), stdout_bytes: 200_000_000, stderr_bytes: 1000 };

/// What is known of each history, by its folder.
#[derive(Default)]
pub(crate) struct Histories(Mutex<HashMap<PathBuf, (Stamp, Shown)>>);

/// Changes when a repository gains objects.
type Stamp = Vec<SystemTime>;

enum Shown {
    Whole,
    Copy(TempDir),
    /// Git could not say what it holds.
    Nothing,
}

impl Histories {
    /// How to mount the objects of the repository at `folder`, if not as they are. This blocks.
    pub(super) fn access(
        &self,
        shell: &Shell,
        mounts: &Mounts,
        (folder, work_tree): (&Path, &Path),
    ) -> Option<Access> {
        let entries = fs::read_dir(folder.join("objects")).into_iter().flatten().flatten();
        let stamp = Stamp::from_iter(entries.filter_map(|it| it.metadata().ok()?.modified().ok()));
        let Ok(mut known) = self.0.lock() else { return Some(Access::HiddenFolder) };
        if known.get(folder).is_none_or(|(then, _)| *then != stamp) {
            let shown = screen(shell, mounts, folder, work_tree).unwrap_or(Shown::Nothing);
            known.insert(folder.to_owned(), (stamp, shown));
        }
        match &known.get(folder)?.1 {
            Shown::Whole => None,
            Shown::Copy(copy) => Some(Access::StandIn(copy.path().to_owned())),
            Shown::Nothing => Some(Access::HiddenFolder),
        }
    }
}

fn screen(shell: &Shell, mounts: &Mounts, folder: &Path, work_tree: &Path) -> Option<Shown> {
    let copy = TempDir::new().ok()?;
    // A repository can name programs for git to run, so git stays in the sandbox and writes nothing.
    let mut mounts = mounts.clone();
    mounts.values_mut().filter(|it| **it == Access::Write).for_each(|it| *it = Access::Read);
    mounts.insert(copy.path().to_owned(), Access::Write);
    let git = |script: &str, input: &str| {
        let mut command = sandbox::command(Path::new("/"), shell, &mounts).ok()?;
        command.env("GIT_DIR", folder).args(["-c", script, "git"]).arg(copy.path());
        let finished = Handle::current().block_on(process::run(command, input.as_bytes(), LIMITS));
        let finished = finished.ok().filter(|it| it.succeeded())?;
        Some(finished.stdout).filter(|text| text.len() < LIMITS.stdout_bytes)
    };
    let objects = git(LIST, "")?;
    let is_off_limits = |line: &&str| {
        let path = line.strip_prefix("blob ").and_then(|rest| rest.split_once(' '));
        path.is_some_and(|(_, path)| shell.files.off_limits.covers(&work_tree.join(path)))
    };
    let (withheld, others): (Vec<_>, Vec<_>) = objects.lines().partition(is_off_limits);
    if withheld.is_empty() {
        return Some(Shown::Whole);
    }
    let ids = others.iter().filter_map(|line| line.split(' ').nth(1));
    git(PACK, &ids.flat_map(|id| [id, "\n"]).collect::<String>())?;
    Some(Shown::Copy(copy))
}

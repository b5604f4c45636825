//! The bubblewrap command line.

use std::{
    env,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use taskloom_tool::ToolError;
use tokio::process::Command;

use super::{
    Shell, ShellConfig,
    advice::unavailable,
    view::{self, Access, Mounts},
};
use crate::launch;

/// A shell in the sandbox. It reads the disk, so it may block.
pub(super) fn confine(
    workdir: &Path,
    shell: &Shell,
    adjust: impl FnOnce(&mut Mounts),
) -> Result<Command, ToolError> {
    let workdir = workdir.canonicalize()?;
    let (mut mounts, variables) = view::mounts(&workdir, shell)?;
    adjust(&mut mounts);
    let mut command = command(&workdir, shell, &mounts)?;
    command.envs(variables);
    Ok(command)
}

/// A shell that starts in `workdir`, and sees these mounts.
pub(super) fn command(
    workdir: &Path,
    shell: &Shell,
    mounts: &Mounts,
) -> Result<Command, ToolError> {
    let config = &shell.config;
    let mut command = launch::minimal(find_bubblewrap(config)?, workdir);
    command.env("HOME", "/tmp").env("TMPDIR", "/tmp");
    // Without a session of its own, a command could type into the user's terminal. Without
    // `--cap-drop`, one that root runs could undo the mounts.
    command.args(["--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]);
    if config.network {
        command.arg("--share-net");
    }

    for (path, access) in mounts {
        match access {
            Access::Write => command.arg("--bind").arg(path),
            Access::Read => command.arg("--ro-bind-try").arg(path),
            Access::Link(target) => command.arg("--symlink").arg(target),
            Access::EmptyFile => command.arg("--ro-bind").arg(shell.empty_file()?),
            Access::StandIn(other) => command.arg("--ro-bind").arg(other),
            Access::HiddenFile => command.args(["--ro-bind", "/dev/null"]),
            Access::HiddenFolder | Access::Scratch => command.arg("--tmpfs"),
            Access::Devices => command.arg("--dev"),
            Access::Processes => command.arg("--proc"),
        }
        .arg(path);
    }
    // A write that would vanish with the sandbox should fail instead.
    let hidden = mounts.iter().filter(|(_, access)| **access == Access::HiddenFolder);
    for (path, _) in hidden {
        command.arg("--remount-ro").arg(path);
    }
    command.arg("--chdir").arg(workdir).args(["--", super::program()]);
    Ok(command)
}

/// Whether bubblewrap needs to gain privileges, which a supervised program cannot.
pub(super) fn is_setuid(config: &ShellConfig) -> bool {
    let metadata = find_bubblewrap(config).ok().and_then(|program| program.metadata().ok());
    metadata.is_some_and(|it| it.permissions().mode() & 0o4000 != 0)
}

fn find_bubblewrap(config: &ShellConfig) -> Result<PathBuf, ToolError> {
    let candidates: Vec<PathBuf> = match &config.bubblewrap {
        Some(program) => vec![std::path::absolute(program)?],
        // A relative entry would count from the working folder, where commands can write.
        None => env::split_paths(&env::var_os("PATH").unwrap_or_default())
            .filter(|folder| folder.is_absolute())
            .map(|folder| folder.join("bwrap"))
            .collect(),
    };
    let found = candidates.into_iter().find(|program| program.is_file());
    found.ok_or_else(|| unavailable("bubblewrap was not found"))
}

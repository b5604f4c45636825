//! What to say when the sandbox is the cause of a failure, or cannot be set up.

use std::path::Path;

use taskloom_tool::ToolError;

use super::ShellConfig;

const HIDDEN: [&str; 6] = [
    "No such file or directory",
    "not found",
    "No module named",
    "Cannot find module",
    "not a git repository",
    "cannot open",
];
const OFFLINE: [&str; 4] =
    ["Could not resolve", "name resolution", "Network is unreachable", "Name or service not known"];

/// A note for a failed command's `output`, if that looks like the sandbox's doing.
pub(super) fn on_failure(output: &str, config: &ShellConfig) -> Option<&'static str> {
    let says = |signs: &[&str]| signs.iter().any(|sign| output.contains(sign));
    if !config.network && says(&OFFLINE) {
        Some("The sandbox has no network. The user can set `network = true` under [shell].")
    } else if says(&["Read-only file system"]) && says(&[".git"]) {
        Some("A command cannot change .git. To commit, use commit_changes, of the group `git`.")
    } else if says(&["Read-only file system"]) {
        Some("Only the working folder and /tmp can be written.")
    } else {
        says(&HIDDEN).then_some(
            "The sandbox shows only the working folder, the system's programs and the active \
             toolchain. If what is missing lies elsewhere, the user can add it to `read_paths` \
             under [shell].",
        )
    }
}

/// The error for a sandbox that did not start, with what mends that.
pub(super) fn unavailable(cause: &str) -> ToolError {
    format!("the command was not run, because there is no sandbox ({cause}). {}", remedy(cause))
        .into()
}

fn remedy(cause: &str) -> &'static str {
    const APPARMOR: &str = "Ubuntu 24.04 and later let a program use user namespaces only if \
        AppArmor has a profile for it. The user can add one: `sudo apt install apparmor-profiles`, \
        copy /usr/share/apparmor/extra-profiles/bwrap-userns-restrict to /etc/apparmor.d/, and \
        load it with `sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict`";
    const CONTAINER: &str = "bubblewrap needs user namespaces and its own /proc. The user can start \
        a container with `--security-opt seccomp=unconfined --security-opt apparmor=unconfined \
        --security-opt systempaths=unconfined` (for Podman, `--security-opt unmask=ALL`). Outside \
        a container, the sysctl user.max_user_namespaces must be above 0";
    const INSTALL: &str = "The user can install bubblewrap, on Linux. Elsewhere, commands run only \
        without protection, with sandbox = \"none\" under [shell] in the config";
    let is_restricted =
        std::fs::read_to_string("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
            .is_ok_and(|setting| setting.trim() == "1");
    let is_in_container =
        ["/.dockerenv", "/run/.containerenv"].iter().any(|it| Path::new(it).exists());
    match cause {
        _ if !cause.starts_with("bwrap: ") => INSTALL,
        _ if cause.contains("RTM_NEWADDR") || cause.contains("uid map") => APPARMOR,
        _ if is_restricted && !is_in_container => APPARMOR,
        _ => CONTAINER,
    }
}

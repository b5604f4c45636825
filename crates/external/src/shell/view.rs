//! What a sandboxed command sees of the disk: nothing but the mounts listed here.
//!
//! Paths sort with a folder before what it holds, so mounting in order lets the deeper rule win.

use std::{
    collections::{BTreeMap, VecDeque},
    env,
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
};

use taskloom_folder::Files;

use super::{Shell, repository::Repository, toolchain::Toolchain};

/// Programs, libraries, and the parts of `/etc` that they need. The rest of it can hold secrets.
const SYSTEM: &str = "/usr /bin /sbin /lib /lib32 /lib64 /nix/store /etc/alternatives \
    /etc/ca-certificates /etc/fonts /etc/group /etc/hosts /etc/ld.so.cache /etc/localtime \
    /etc/mime.types /etc/nsswitch.conf /etc/os-release /etc/passwd /etc/pki/ca-trust \
    /etc/pki/tls/certs /etc/protocols /etc/resolv.conf /etc/services /etc/ssl/cert.pem \
    /etc/ssl/certs /etc/ssl/openssl.cnf /etc/matplotlibrc /etc/papersize /etc/maven/m2.conf \
    /etc/maven/logging /var/cache/fontconfig /var/lib/ghostscript /var/lib/texmf";
/// How the folders in `/etc` begin that a system's packages cannot start without.
const SETTINGS: [&str; 8] =
    ["java", "python3", "perl", "ImageMagick", "libreoffice", "ghostscript", "texmf", "R"];

/// Every command pays for the search for key files, so it is bounded, nearest files first.
const MAX_SEARCHED: usize = 20_000;
const MAX_FOUND: usize = 200;
const NOT_SEARCHED: [&str; 5] = ["node_modules", "target", ".venv", "venv", "__pycache__"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Access {
    Write,
    Read,
    Link(PathBuf),
    HiddenFile,
    HiddenFolder,
    Scratch,
    Devices,
    Processes,
}

pub(super) type Mounts = BTreeMap<PathBuf, Access>;

type Variables = Vec<(&'static str, OsString)>;

/// The mounts, and the variables that lead to a toolchain among them. `workdir` is canonical.
pub(super) fn mounts(workdir: &Path, shell: &Shell) -> Result<(Mounts, Variables), String> {
    let Shell { config, files, skills } = shell;
    let mut mounts: Mounts = SYSTEM.split(' ').map(|path| (path.into(), Access::Read)).collect();
    mounts.insert("/".into(), Access::HiddenFolder);
    mounts.insert("/dev".into(), Access::Devices);
    mounts.insert("/proc".into(), Access::Processes);
    mounts.insert("/tmp".into(), Access::Scratch);
    mounts.insert(workdir.into(), Access::Write);

    add_settings(&mut mounts);
    let home = env::home_dir().and_then(|home| home.canonicalize().ok());
    if let Some(home) = home.filter(|home| home != workdir) {
        hide(&mut mounts, home);
    }
    let history = Repository::of(workdir).map(|repository| repository.common);
    skills.iter().cloned().chain(history).for_each(|folder| show(&mut mounts, folder));
    let variables = if config.toolchain { add_toolchain(&mut mounts, workdir) } else { Vec::new() };
    for path in &config.read_paths {
        let real = path
            .canonicalize()
            .map_err(|error| format!("[shell] read_paths lists {}: {error}", path.display()))?;
        // A link is followed where it can be seen, and stood in for where it cannot.
        if path.is_absolute() {
            show(&mut mounts, path.clone());
        }
        if real != workdir {
            mounts.insert(real, Access::Read);
        }
    }
    search(&mut mounts, workdir, files);

    // A folder around the working folder is out of sight already.
    let real = |path: &PathBuf| path.canonicalize().ok().filter(|real| !is_below(workdir, real));
    for path in files.tool_dirs.iter().filter_map(real) {
        pin_ancestors(&mut mounts, &path);
        freeze(&mut mounts, path);
    }
    for path in files.surroundings.protected.iter().filter_map(real) {
        if path == workdir {
            return Err("the working folder is taskloom's own home, which is off limits".into());
        }
        pin_ancestors(&mut mounts, &path);
        hide(&mut mounts, path);
    }
    Ok((mounts, variables))
}

fn add_settings(mounts: &mut Mounts) {
    for entry in fs::read_dir("/etc").into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        if SETTINGS.contains(&name.split(['-', '.']).next().unwrap_or_default()) {
            mounts.insert(entry.path(), Access::Read);
            let passwords = entry.path().join("management/jmxremote.password");
            mounts.extend(passwords.is_file().then_some((passwords, Access::HiddenFile)));
        }
    }
}

fn add_toolchain(mounts: &mut Mounts, workdir: &Path) -> Variables {
    let toolchain = Toolchain::active(workdir, |path| is_visible(mounts, path));
    toolchain.readable.into_iter().for_each(|path| show(mounts, path));
    for (link, program) in toolchain.links {
        if !is_visible(mounts, &link) {
            mounts.insert(link, Access::Link(program));
        }
    }
    let is_plain_file = |path: &PathBuf| path.symlink_metadata().is_ok_and(|it| it.is_file());
    toolchain.hidden.into_iter().filter(is_plain_file).for_each(|path| hide(mounts, path));
    toolchain.variables
}

fn show(mounts: &mut Mounts, path: PathBuf) {
    if !is_visible(mounts, &path) {
        mounts.insert(path, Access::Read);
    }
}

/// Freezes each `.git` and hides each key file, as far as the bounds allow.
fn search(mounts: &mut Mounts, workdir: &Path, files: &Files) {
    // This one is found however many files lie beside it.
    if let Ok(git) = workdir.join(".git").canonicalize() {
        freeze(mounts, git);
    }
    let mut searched = 0;
    let most_mounts = mounts.len() + MAX_FOUND;
    let mut folders = VecDeque::from([workdir.to_owned()]);
    while let Some(folder) = folders.pop_front() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            searched += 1;
            if searched > MAX_SEARCHED || mounts.len() >= most_mounts {
                return;
            }
            let path = entry.path();
            let name = entry.file_name();
            let relative = path.strip_prefix(workdir).unwrap_or(Path::new(&name));
            let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
            if name == ".git" {
                path.canonicalize().into_iter().for_each(|real| freeze(mounts, real));
            } else if files.off_limits().matched(relative, is_folder).is_ignore() {
                let real = path.canonicalize().ok();
                // A folder named `.env` is a Python environment, and a link may lead anywhere.
                let is_key = |real: &PathBuf| real.is_file() || name != ".env";
                if let Some(real) = real.filter(is_key).filter(|real| is_below(real, workdir)) {
                    hide(mounts, real);
                }
            } else if is_folder && !NOT_SEARCHED.iter().any(|skipped| name == *skipped) {
                folders.push_back(path);
            }
        }
    }
}

fn is_below(path: &Path, folder: &Path) -> bool {
    path != folder && path.starts_with(folder)
}

fn access(mounts: &Mounts, path: &Path) -> Option<Access> {
    path.ancestors().find_map(|ancestor| mounts.get(ancestor)).cloned()
}

fn is_visible(mounts: &Mounts, path: &Path) -> bool {
    matches!(access(mounts, path), Some(Access::Read | Access::Write))
}

fn freeze(mounts: &mut Mounts, path: PathBuf) {
    if access(mounts, &path) == Some(Access::Write) {
        mounts.insert(path, Access::Read);
    }
}

fn hide(mounts: &mut Mounts, path: PathBuf) {
    if is_visible(mounts, &path) {
        let access = if path.is_dir() { Access::HiddenFolder } else { Access::HiddenFile };
        mounts.insert(path, access);
    }
}

/// A mount point cannot be renamed. A plain folder above `path` could be, and then made anew with
/// other contents.
fn pin_ancestors(mounts: &mut Mounts, path: &Path) {
    for folder in path.ancestors().skip(1) {
        if access(mounts, folder) == Some(Access::Write) {
            mounts.insert(folder.into(), Access::Write);
        }
    }
}

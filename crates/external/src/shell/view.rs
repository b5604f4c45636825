//! What a sandboxed command sees of the disk: nothing but the mounts listed here.
//!
//! Paths sort with a folder before what it holds, so mounting in order lets the deeper rule win.

use std::{
    collections::BTreeMap,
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

/// bubblewrap takes 9,000 arguments, and each mount needs up to four.
const MAX_MOUNTS: usize = 2_000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Access {
    Write,
    Read,
    Link(PathBuf),
    HiddenFile,
    /// Hidden too, but it can be opened.
    EmptyFile,
    HiddenFolder,
    /// Another folder, to be read in its place.
    StandIn(PathBuf),
    Scratch,
    Devices,
    Processes,
}

pub(super) type Mounts = BTreeMap<PathBuf, Access>;

type Variables = Vec<(&'static str, OsString)>;

/// The mounts, and the variables that lead to a toolchain among them. `workdir` is canonical.
pub(super) fn mounts(workdir: &Path, shell: &Shell) -> Result<(Mounts, Variables), String> {
    let Shell { config, files, skills, .. } = shell;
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
    skills.iter().cloned().chain(history.clone()).for_each(|folder| show(&mut mounts, folder));
    let variables = if config.toolchain { add_toolchain(&mut mounts, workdir) } else { Vec::new() };
    let mut guarded = Vec::from_iter(skills.iter().cloned().chain([workdir.to_owned()]));
    for path in &config.read_paths {
        let real = path
            .canonicalize()
            .map_err(|error| format!("[shell] read_paths lists {}: {error}", path.display()))?;
        if real == workdir || files.off_limits.covers_whole(path) {
            continue;
        }
        // A link is followed where it can be seen, and stood in for where it cannot.
        let has_link = path.ancestors().any(Path::is_symlink);
        if has_link && path.is_absolute() && !is_visible(&mounts, path) {
            mounts.insert(path.clone(), Access::Link(real.clone()));
        }
        mounts.insert(real.clone(), Access::Read);
        guarded.push(real);
    }
    if files.off_limits.covers(workdir) {
        return Err("the working folder is off limits; see `files.deny` in the config".into());
    }
    // Each with the folder that its files' paths count from.
    let mut histories = BTreeMap::new();
    for folder in guarded.iter().flat_map(|folder| guard_keys(&mut mounts, folder, files)) {
        let marker = folder.ancestors().find(|it| it.ends_with(".git"));
        histories.insert(folder.clone(), marker.and_then(Path::parent).unwrap_or(&folder).into());
    }
    if let Some(folder) = history {
        blank(&mut mounts, folder.join("config"));
        histories.insert(folder, workdir.to_owned());
    }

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
    if let Some(all) = &files.surroundings.workspaces {
        mounts.retain(|path, _| !path.starts_with(all) || path.starts_with(workdir));
        hide(&mut mounts, all.clone());
    }
    if mounts.len() > MAX_MOUNTS {
        return Err(format!(
            "the working folder has over {MAX_MOUNTS} repositories and files that may hold keys, \
             which is too many to hide; the user can list the harmless ones under `files.allow`"
        ));
    }
    for (folder, work_tree) in histories {
        let objects = folder.join("objects");
        if objects.is_dir() && is_visible(&mounts, &objects) {
            let access = shell.histories.access(shell, &mounts, (&folder, &work_tree));
            mounts.extend(access.map(|access| (objects, access)));
        }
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

/// Freezes each `.git` in `folder`, and hides all that the file tools refuse there. Gives the
/// folders that hold a history.
fn guard_keys(mounts: &mut Mounts, folder: &Path, files: &Files) -> Vec<PathBuf> {
    let Ok(folder) = folder.canonicalize() else { return Vec::new() };
    let found = files.off_limits.search(&folder);
    let real = |path: PathBuf| path.canonicalize().ok();
    found.repositories.into_iter().filter_map(real).for_each(|path| freeze(mounts, path));
    // A link may lead anywhere.
    let is_inside = |(path, real): &(PathBuf, PathBuf)| path == real || is_below(real, &folder);
    let paths = found.off_limits.into_iter().filter_map(|it| Some((it.clone(), real(it)?)));
    for (_, path) in paths.filter(is_inside) {
        // Git stops if it cannot open its settings.
        let is_gits = path.iter().any(|part| part == ".git")
            || found.histories.iter().any(|history| path.starts_with(history));
        if is_gits { blank(mounts, path) } else { hide(mounts, path) }
    }
    found.histories
}

fn blank(mounts: &mut Mounts, path: PathBuf) {
    if path.is_file() && is_visible(mounts, &path) {
        mounts.insert(path, Access::EmptyFile);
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

/// Lets a command change a `.git` that is of its run's own making, unless more of it is hidden than
/// its config.
pub(super) fn thaw(mounts: &mut Mounts, repository: &Path) {
    let config = repository.join("config");
    let mut inside = mounts.keys().filter(|path| is_below(path, repository));
    if inside.all(|path| *path == config) && mounts.get(repository) == Some(&Access::Read) {
        mounts.retain(|path, _| !path.starts_with(repository));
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

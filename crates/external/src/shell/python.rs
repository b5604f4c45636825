//! Which of the usual libraries a command's Python has. Commands cannot install one, so a planner must
//! know. It is read off the disk, since `PATH` may lead to a program that nobody has approved.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use super::toolchain::python_folders;

/// By the names that they are imported under.
const LIBRARIES: &str = "bs4 docx duckdb lxml matplotlib numpy openpyxl pandas PIL plotly polars pptx \
                         pypdf pytest reportlab scipy seaborn sklearn yaml";

/// A clause for the description of the group. Without `has_toolchain`, only the system's Python counts.
pub(super) fn libraries(workdir: &Path, has_toolchain: bool) -> String {
    let path = env::var_os("PATH").unwrap_or_default();
    let mut programs = env::split_paths(&path).map(|folder| folder.join("python3"));
    let is_shown = |program: &Path| has_toolchain || program.starts_with("/usr");
    let Some(program) = programs.find(|it| it.is_file() && is_shown(it)) else {
        return "; there is no python3".into();
    };
    let folders = package_folders(&program, workdir, has_toolchain);
    let has = |name: &&str| folders.iter().any(|folder| folder.join(name).is_dir());
    match Vec::from_iter(LIBRARIES.split(' ').filter(has)).join(", ") {
        names if names.is_empty() => "; python3 has no library for charts, data or Office".into(),
        names => format!("; python3 can import {names}"),
    }
}

fn package_folders(program: &Path, workdir: &Path, has_toolchain: bool) -> Vec<PathBuf> {
    let around = |program: &Path| Some(program.parent()?.parent()?.to_owned());
    let root = around(program).unwrap_or_default();
    let prefixes = if root.join("pyvenv.cfg").is_file() {
        vec![root]
    } else {
        let prefix = match program.parent().is_some_and(|it| it.ends_with("shims")) {
            true => pyenv_version(&root, workdir),
            false => program.canonicalize().ok().and_then(|real| around(&real)),
        };
        // Debian's pip installs under `/usr/local`.
        let local = prefix.as_ref().map(|it| it.join("local"));
        let user = env::home_dir().map(|home| home.join(".local")).filter(|_| has_toolchain);
        [prefix, local, user].into_iter().flatten().collect()
    };
    let libraries = prefixes.iter().flat_map(|prefix| python_folders(prefix));
    libraries.flat_map(|it| ["site-packages", "dist-packages"].map(|name| it.join(name))).collect()
}

fn pyenv_version(root: &Path, workdir: &Path) -> Option<PathBuf> {
    let is_small_file =
        |it: &PathBuf| it.metadata().is_ok_and(|it| it.is_file() && it.len() < 1024);
    let file =
        [workdir.join(".python-version"), root.join("version")].into_iter().find(is_small_file);
    let chosen = env::var("PYENV_VERSION").ok().or_else(|| fs::read_to_string(file?).ok())?;
    let versions = fs::read_dir(root.join("versions")).ok()?.flatten();
    let chosen = chosen.split_whitespace().next()?;
    // A choice of 3.12 means the latest 3.12.
    let is_chosen = |name: &str| name == chosen || name.starts_with(&format!("{chosen}."));
    let found = versions.filter(|it| it.file_name().to_str().is_some_and(is_chosen));
    found.map(|it| it.path()).max().or(Some("/usr".into()))
}

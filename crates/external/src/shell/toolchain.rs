//! The user's active toolchain, as far as it lies outside the system's folders.
//!
//! Of an installation, only the folders with programs and libraries are shown. Its settings can hold
//! keys, and so can whatever else is on `PATH`.

use std::{
    env,
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
};

const PROGRAMS: &str = "python python3 node java ruby perl go cargo Rscript pandoc uv";
/// The parts of an installation.
const PARTS: &str = "bin lib lib64 libexec include share conf ssl src pkg pyvenv.cfg release";
/// The parts of pyenv, rbenv and their like.
const MANAGER_PARTS: &str = "shims bin libexec plugins versions version pyenv.d rbenv.d";
/// The variables by which programs find their installation.
const VARIABLES: [&str; 7] = [
    "VIRTUAL_ENV",
    "CONDA_PREFIX",
    "JAVA_HOME",
    "GOROOT",
    "PYENV_VERSION",
    "RBENV_VERSION",
    "RUSTUP_TOOLCHAIN",
];

#[derive(Default)]
pub(super) struct Toolchain {
    pub readable: Vec<PathBuf>,
    /// Files among those in which people keep keys.
    pub hidden: Vec<PathBuf>,
    /// Links on `PATH`, each with the program that it leads to.
    pub links: Vec<(PathBuf, PathBuf)>,
    pub variables: Vec<(&'static str, OsString)>,
    home: Option<PathBuf>,
}

impl Toolchain {
    /// What commands in `workdir` would use outside the sandbox. `is_shown` tells what they see anyway.
    pub fn active(workdir: &Path, is_shown: impl Fn(&Path) -> bool) -> Self {
        let home = env::home_dir().and_then(|home| home.canonicalize().ok());
        let mut toolchain = Self { home, ..Self::default() };
        toolchain.variables = Vec::from_iter(
            VARIABLES.into_iter().filter_map(|name| Some((name, env::var_os(name)?))),
        );
        let named = toolchain.variables.iter().map(|(_, value)| PathBuf::from(value));
        // A command can make a link in the working folder lead anywhere.
        let is_users = |path: &PathBuf| path.is_absolute() && !path.starts_with(workdir);
        for prefix in Vec::from_iter(named.filter(is_users)) {
            toolchain.add_installation(&prefix);
        }
        let path = Vec::from_iter(env::split_paths(&env::var_os("PATH").unwrap_or_default()));
        for name in PROGRAMS.split(' ') {
            let found = path.iter().map(|folder| folder.join(name)).find(|it| it.is_file());
            found.filter(is_users).iter().for_each(|it| toolchain.add_program(it, &is_shown));
        }
        let environments = env::var_os("VIRTUAL_ENV").map(PathBuf::from).into_iter();
        for environment in environments.chain([".venv", "venv"].map(|name| workdir.join(name))) {
            toolchain.add_base_of(&environment, workdir);
        }
        toolchain.add_user_packages();
        toolchain.readable.retain(|path| path.exists() && !is_shown(path));
        toolchain
    }

    fn add_program(&mut self, program: &Path, is_shown: &impl Fn(&Path) -> bool) {
        let (Ok(real), Some(folder)) = (program.canonicalize(), program.parent()) else { return };
        let around = folder.parent().unwrap_or(folder);
        if folder.ends_with("shims") && !self.is_personal(around) {
            return self.readable.extend(MANAGER_PARTS.split(' ').map(|part| around.join(part)));
        }
        if around.join("pyvenv.cfg").is_file() {
            self.add_installation(around);
            self.add_base_of(around, Path::new("/dev/null"));
        }
        if real != program && !is_shown(program) {
            self.links.push((program.to_owned(), real.clone()));
        }
        match real.parent().filter(|it| it.ends_with("bin")).and_then(Path::parent) {
            Some(prefix) if !self.is_personal(prefix) => self.add_installation(prefix),
            _ => self.readable.push(real.clone()),
        }
        if real.with_file_name("rustup").is_file() {
            let default = self.home.as_ref().map(|home| home.join(".rustup"));
            let rustup = env::var_os("RUSTUP_HOME").map(PathBuf::from).or(default);
            self.variables.extend(rustup.clone().map(|folder| ("RUSTUP_HOME", folder.into())));
            self.readable.extend(rustup);
        }
    }

    fn add_installation(&mut self, prefix: &Path) {
        if !self.is_personal(prefix) {
            self.readable.extend(PARTS.split(' ').map(|part| prefix.join(part)));
            let scripts = ["activate", "activate.csh", "activate.fish", "postactivate"];
            self.hidden.extend(scripts.map(|name| prefix.join("bin").join(name)));
        }
    }

    /// Adds the Python that a virtual environment was made from. A command may have written the
    /// environment's files, so they are believed only if they name a real Python elsewhere.
    fn add_base_of(&mut self, environment: &Path, workdir: &Path) {
        let settings = environment.join("pyvenv.cfg");
        let is_small_file = settings.metadata().is_ok_and(|it| it.is_file() && it.len() < 1 << 16);
        let text = is_small_file.then(|| fs::read_to_string(settings).ok()).flatten();
        let named = text.iter().flat_map(|text| text.lines()).find_map(|line| {
            let (key, value) = line.split_once('=')?;
            (key.trim() == "home").then(|| Path::new(value.trim()).join("python3"))
        });
        let linked = environment.join("bin/python").canonicalize().ok();
        for prefix in named.iter().chain(&linked).filter_map(|python| python.parent()?.parent()) {
            let is_python = python_folders(prefix).any(|library| library.join("os.py").is_file());
            let is_plain = prefix.is_absolute() && !prefix.iter().any(|part| part == "..");
            if is_python && is_plain && !prefix.starts_with(workdir) {
                self.add_installation(prefix);
            }
        }
    }

    /// What `pip install --user` has installed.
    fn add_user_packages(&mut self) {
        let Some(base) = self.home.as_ref().map(|home| home.join(".local")) else { return };
        let libraries = Vec::from_iter(python_folders(&base));
        self.variables.extend((!libraries.is_empty()).then(|| ("PYTHONUSERBASE", base.into())));
        self.readable.extend(libraries);
    }

    /// Whether the `bin` and `share` of this folder hold the user's own things.
    fn is_personal(&self, prefix: &Path) -> bool {
        let Ok(prefix) = prefix.canonicalize() else { return true };
        self.home
            .as_ref()
            .is_some_and(|home| home.starts_with(&prefix) || prefix == home.join(".local"))
    }
}

/// Such as `lib/python3.13`.
pub(super) fn python_folders(prefix: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(prefix.join("lib")).into_iter().flatten().flatten();
    entries.filter(|it| it.file_name().to_string_lossy().starts_with("python")).map(|it| it.path())
}

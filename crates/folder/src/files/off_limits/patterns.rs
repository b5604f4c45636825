//! The names that are off limits. They are matched against whole paths, so that it does not matter
//! which folder a run works in.

use std::{
    env,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use regex::Regex;
use unicode_normalization::UnicodeNormalization;

use crate::{FilesConfig, files::disk::resolve};

/// As in a `.gitignore`.
const KEY_FILES: &str = include_str!("key_files.txt");

/// Compiled on first use, so that a run that touches no file does not pay for it.
static BUILT_IN: LazyLock<Gitignore> =
    LazyLock::new(|| compile([]).expect("the built-in globs are valid"));

/// What browsers, file managers, editors and we add to a name to make that of a copy.
static COPY_MARK: LazyLock<Regex> = LazyLock::new(|| {
    let marks = [
        r"^copy of ",
        r" ?\((\d+|(another )?copy( \d+)?)\)",
        r"( - |[ _-])(copy( \d+)?|old|bak|backup)\b",
        r"\.(edited-\d+|bak|old|orig|backup|save|recovered)\b",
        r"(\.\d+)+(\.bak)?$|~$",
    ];
    Regex::new(&format!("(?i-u){}", marks.join("|"))).expect("the marks are valid")
});

/// The built-in list, as a config changes it.
pub(super) struct Patterns(Option<Gitignore>);

impl Patterns {
    /// The patterns for a run that works in `root`.
    pub fn new(config: &FilesConfig, root: &Path) -> Result<Self, ignore::Error> {
        let denied = config.deny.iter().flat_map(|pattern| match pattern.strip_prefix('!') {
            Some(exception) => lines_to_allow(exception, root),
            None => lines_to_deny(pattern, root),
        });
        let allowed = config.allow.iter().flat_map(|pattern| lines_to_allow(pattern, root));
        let lines = Vec::from_iter(denied.chain(allowed));
        (!lines.is_empty()).then(|| compile(lines)).transpose().map(Self)
    }

    /// Whether this very path is off limits, if a pattern speaks of it or of what it is a copy of.
    pub fn verdict(&self, path: &Path, is_folder: bool) -> Option<bool> {
        let rules = self.0.as_ref().unwrap_or_else(|| &BUILT_IN);
        let text = path.to_string_lossy();
        let text = if text.is_ascii() { text } else { text.nfc().collect() };
        let whole = Path::new(text.trim_start_matches('/'));
        let name = whole.file_name()?.to_str()?;
        let mut matched = rules.matched(whole, is_folder);
        if matched.is_none() && COPY_MARK.is_match(name) {
            let original = COPY_MARK.replace_all(name, "");
            matched = rules.matched(whole.with_file_name(&*original), is_folder);
        }
        if matched.is_none() {
            return is_repository_config(path).then_some(true);
        }
        // `.env` is also a common name for a Python environment.
        let is_python = name == ".env" && path.join("bin/activate").exists();
        (!is_python).then(|| matched.is_ignore())
    }
}

/// Whether `folder` is a `.git` or a bare repository.
pub(super) fn is_repository(folder: &Path) -> bool {
    folder.join("HEAD").is_file() && folder.join("objects").is_dir()
}

pub(crate) fn is_repository_config(path: &Path) -> bool {
    path.ends_with("config") && path.parent().is_some_and(is_repository)
}

/// A denied path is denied wherever it lies, since it may be meant from another working folder.
fn lines_to_deny(pattern: &str, root: &Path) -> Vec<String> {
    let anywhere = |it: String| format!("**/{}", it.trim_start_matches('/'));
    spellings(pattern, root).into_iter().map(anywhere).collect()
}

/// An allowed path counts from the working folder, or from the top of the disk.
fn lines_to_allow(pattern: &str, root: &Path) -> Vec<String> {
    let top = escaped(root);
    let lines = |it: String| match it.trim_end_matches('/').contains('/') {
        true => vec![format!("!{top}/{}", it.trim_start_matches('/')), format!("!{it}")],
        false => vec![format!("!{it}")],
    };
    spellings(pattern, root).into_iter().flat_map(lines).collect()
}

/// The globs that `pattern` may stand for.
fn spellings(pattern: &str, root: &Path) -> Vec<String> {
    let pattern = pattern.trim();
    // A backslash either separates folders, or takes the meaning from the next character.
    let mut written = vec![pattern.replace('\\', "/")];
    written.extend((pattern.contains('\\') && !pattern.ends_with('\\')).then(|| pattern.into()));
    let mut globs = Vec::new();
    for glob in written.into_iter().filter(|glob| !glob.is_empty()) {
        let end = if glob.ends_with('/') { "/" } else { "" };
        let path = match (glob.strip_prefix("~/"), env::home_dir()) {
            (Some(rest), Some(home)) => home.join(rest),
            _ if glob.starts_with("../") => root.join(&glob),
            _ => glob.strip_prefix('.').filter(|it| it.starts_with('/')).unwrap_or(&glob).into(),
        };
        // Tools know a file by its path without links.
        let real = path.has_root().then(|| resolve(&path)).flatten();
        for path in [path].into_iter().chain(real) {
            let parts: PathBuf = path.components().collect();
            globs.push(parts.to_string_lossy().nfc().chain(end.chars()).collect());
        }
    }
    globs.dedup();
    globs
}

fn escaped(path: &Path) -> String {
    let escape = |c: char| r"\*?[]{}".contains(c).then_some('\\').into_iter().chain([c]);
    path.to_string_lossy().trim_end_matches('/').nfc().flat_map(escape).collect()
}

fn compile(lines: impl IntoIterator<Item = String>) -> Result<Gitignore, ignore::Error> {
    let mut builder = GitignoreBuilder::new(".");
    builder.case_insensitive(true)?;
    for line in KEY_FILES.lines().map(str::to_owned).chain(lines) {
        builder.add_line(None, &line)?;
    }
    builder.build()
}

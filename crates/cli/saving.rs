//! The files that `-o` names. What such a file held is never lost.

use std::{
    fs::{self, File, Permissions},
    io::{self, Write},
    os::unix::fs::{OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
};

use anyhow::Context;
use taskloom_engine::Runs;
use taskloom_protocol::RunId;

use crate::output;

/// Who may read a saved file.
#[derive(Clone, Copy, PartialEq)]
pub enum Readers {
    Usual,
    /// For prompts and tool results.
    Owner,
}

/// Where a replaced file goes.
#[derive(Clone, Copy)]
pub enum Backup<'a> {
    /// Among this run's backups.
    OfRun(&'a Runs, &'a RunId),
    /// Beside the new one.
    Beside,
}

/// Saves `text` as the file, or writes it to standard output if there is none.
pub fn save_or_print(
    file: Option<&Path>,
    text: &str,
    readers: Readers,
    backup: Backup,
) -> anyhow::Result<()> {
    match file.filter(|path| *path != "-") {
        Some(path) => save(path, text.as_bytes(), readers, backup),
        None => output::data(text),
    }
}

pub fn save(path: &Path, bytes: &[u8], readers: Readers, backup: Backup) -> anyhow::Result<()> {
    let write = || {
        if path.is_file() && fs::read(path).map(|held| !held.is_empty() && held != bytes)? {
            let copy = keep(path, backup)?;
            output::note(format_args!("What {} held is in {}.", path.display(), copy.display()));
        }
        let mode = if readers == Readers::Owner { 0o600 } else { 0o666 };
        let mut file =
            File::options().write(true).create(true).truncate(true).mode(mode).open(path)?;
        if readers == Readers::Owner && file.metadata()?.is_file() {
            file.set_permissions(Permissions::from_mode(mode))?;
        }
        file.write_all(bytes)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

fn keep(path: &Path, backup: Backup) -> io::Result<PathBuf> {
    if let Backup::OfRun(runs, run) = backup {
        return runs.keep_copy(run, path);
    }
    let mut names = (1..).map(|number: u64| path.with_added_extension(format!("{number}.bak")));
    let copy = names.find(|name| !name.exists()).ok_or(io::ErrorKind::AlreadyExists)?;
    fs::copy(path, &copy).map(|_| copy)
}

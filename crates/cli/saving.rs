//! The files that `-o` names. What such a file held is never lost.

use std::{
    fs::{self, File, Permissions},
    io::{self, BufWriter, Cursor, Read, Seek},
    os::unix::fs::{OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
};

use anyhow::Context;
use blake3::Hasher;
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
        Some(path) => save(path, Cursor::new(text), readers, backup),
        None => output::data(text),
    }
}

/// The same for a text that may be too long to hold. Nothing is replaced unless all is written.
pub async fn save_or_print_long(
    file: Option<&Path>,
    write: impl AsyncFnOnce(&mut BufWriter<File>) -> anyhow::Result<()>,
    backup: Backup<'_>,
) -> anyhow::Result<()> {
    let mut draft = BufWriter::new(tempfile::tempfile().context("cannot make a temporary file")?);
    write(&mut draft).await?;
    draft.rewind().context("cannot write a temporary file")?;
    match file.filter(|path| *path != "-") {
        Some(path) => save(path, draft.get_ref(), Readers::Owner, backup),
        None => output::data(&io::read_to_string(draft.get_ref())?),
    }
}

pub fn save(
    path: &Path,
    mut content: impl Read + Seek,
    readers: Readers,
    backup: Backup,
) -> anyhow::Result<()> {
    let digest =
        |bytes: &mut dyn Read| Ok::<_, io::Error>(Hasher::new().update_reader(bytes)?.finalize());
    let mut write = || {
        let has_content = path.metadata().is_ok_and(|it| it.is_file() && it.len() > 0);
        if has_content && digest(&mut File::open(path)?)? != digest(&mut content)? {
            let copy = keep(path, backup)?;
            output::note(format_args!("What {} held is in {}.", path.display(), copy.display()));
        }
        content.rewind()?;
        let mode = if readers == Readers::Owner { 0o600 } else { 0o666 };
        let mut file =
            File::options().write(true).create(true).truncate(true).mode(mode).open(path)?;
        if readers == Readers::Owner && file.metadata()?.is_file() {
            file.set_permissions(Permissions::from_mode(mode))?;
        }
        io::copy(&mut content, &mut file).map(drop)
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

//! What `chat --continue` needs, in a private file for each working folder and namespace.

use std::{
    fs::{self, DirBuilder},
    io,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};
use taskloom_engine::RunOptions;
use taskloom_protocol::RunId;
use tempfile::NamedTempFile;

use crate::{exit::BadUsage, flags::RunFlags};

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
#[serde(default)]
pub struct Bookmark {
    format: u32,
    pub last_turn: Option<RunId>,
    /// Whether the next turn takes only its settings from the last one.
    pub is_reset: bool,
    /// The specialist that is talked with.
    #[serde(default)]
    pub agent: Option<String>,
    pub options: RunOptions,
}

impl Default for Bookmark {
    fn default() -> Self {
        Self {
            format: FORMAT,
            last_turn: None,
            is_reset: false,
            agent: None,
            options: RunOptions::default(),
        }
    }
}

/// The folder under the home where `chat` keeps its files.
pub struct ChatFiles {
    /// The working folder that the files are for, as it can be found from anywhere.
    pub workdir: PathBuf,
    path: PathBuf,
    bookmark: PathBuf,
}

impl ChatFiles {
    pub fn open(home: &Path, flags: &RunFlags) -> anyhow::Result<Self> {
        let workdir = flags.workdir.as_deref().unwrap_or(Path::new("."));
        let workdir = workdir.canonicalize().map_err(|error| {
            BadUsage(format!("the working folder {}: {error}", workdir.display()))
        })?;
        let namespace = flags.namespace.as_deref().unwrap_or("default");
        let key = [workdir.as_os_str().as_encoded_bytes(), namespace.as_bytes()].join(&0);

        let path = home.join("chat");
        let created = DirBuilder::new().recursive(true).mode(0o700).create(&path);
        created.with_context(|| format!("cannot create {}", path.display()))?;
        let bookmark = path.join(format!("{}.json", &blake3::hash(&key).to_hex()[..32]));
        Ok(Self { workdir, path, bookmark })
    }

    /// The lines that were typed in this working folder and namespace.
    pub fn history(&self) -> PathBuf {
        self.bookmark.with_extension("history")
    }

    pub fn load(&self) -> anyhow::Result<Bookmark> {
        let cannot_read = || format!("cannot read {}", self.bookmark.display());
        let bookmark: Bookmark = match fs::read(&self.bookmark) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Bookmark::default(),
            read => serde_json::from_slice(&read.with_context(cannot_read)?)
                .with_context(cannot_read)?,
        };
        ensure!(bookmark.format <= FORMAT, "{}: a newer taskloom wrote it", cannot_read());
        Ok(bookmark)
    }

    pub fn save(&self, bookmark: &Bookmark) -> anyhow::Result<()> {
        let replace = || -> anyhow::Result<()> {
            let file = NamedTempFile::new_in(&self.path)?;
            fs::write(&file, serde_json::to_vec(bookmark)?)?;
            Ok(file.into_temp_path().persist(&self.bookmark)?)
        };
        replace().with_context(|| format!("cannot write {}", self.bookmark.display()))
    }
}

//! Customers' workspaces on disk. Each gets an engine of its own, with its own database, home and
//! working folder, so that no code which serves one has any way to name another's.
//!
//! ```text
//! DIR/NAME/workspace.json
//! DIR/NAME/files/           the working folder
//! DIR/NAME/home/            the stores, caches and copies for undo
//! ```

use std::{
    fs::{self, DirBuilder, Permissions},
    io::{self, ErrorKind as IoKind, Write},
    os::unix::fs::{DirBuilderExt, PermissionsExt},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use taskloom_protocol::{Digest, text::excerpt};
use tempfile::NamedTempFile;

use crate::{Engine, Error, ErrorKind, Meter, RunOptions, SpendingLimit, WorkspaceId};

const RECORD: &str = "workspace.json";
const FILES: &str = "files";
const HOME: &str = "home";
/// Begins the name of a workspace's folder while that is being made or deleted.
const TRANSIENT: &str = ".transient-";
const MAX_NAME_BYTES: usize = 63;

/// The folder that holds the workspaces.
#[derive(Clone)]
pub struct Workspaces {
    engine: Engine,
    folder: PathBuf,
}

/// What `workspace.json` holds.
#[derive(Clone, Serialize, Deserialize)]
pub struct StoredWorkspace {
    /// Which one it is.
    #[serde(flatten)]
    pub id: WorkspaceId,
    /// None while it is not open for use: until it has its limit, and once its deletion has begun.
    pub token_hash: Option<Digest>,
}

impl Workspaces {
    /// The workspaces in `folder`, which have the config, tools and rate limits of `engine`.
    pub fn new(engine: &Engine, folder: &Path) -> Result<Self, Error> {
        let made = private_folder(folder).and_then(|()| folder.canonicalize());
        let folder =
            made.map_err(|error| Error::invalid(format!("{}: {error}", folder.display())))?;
        Ok(Self { engine: engine.among_workspaces(&folder), folder })
    }

    /// The sole right to manage them, for as long as the file is open.
    pub fn lock(&self) -> Result<fs::File, Error> {
        let file = fs::File::create(self.folder.join(".lock")).map_err(storage)?;
        let refusal =
            |cause| format!("another service may be using {}: {cause}", self.folder.display());
        file.try_lock().map_err(|cause| Error::new(ErrorKind::Busy, refusal(cause)))?;
        Ok(file)
    }

    /// Finds what would stop every workspace's runs, such as a shell that has no sandbox.
    pub fn check(&self, options: RunOptions) -> Result<(), Error> {
        self.engine.check_options(options)
    }

    /// Refuses a limit that would stop every run.
    pub fn check_limit(&self, limit: SpendingLimit) -> Result<(), Error> {
        let models = self.engine.up_to_date()?.models;
        let has_price = |agent| models.backend(agent, None).profile().price.is_some();
        if limit.max_cost.is_some() && !models.agent_ids().all(has_price) {
            return Err(Error::invalid("`max_cost` needs a `price` for each model in the config"));
        }
        Ok(())
    }

    /// A workspace's engine, working folder and meter. A process opens each once.
    pub fn open(&self, id: &WorkspaceId) -> (Engine, PathBuf, Meter) {
        let folder = self.folder.join(&id.name);
        let (engine, meter) = self.engine.in_workspace(id, &folder.join(HOME));
        (engine, folder.join(FILES), meter)
    }

    /// Whether the workspace is there, and open for use.
    pub fn has(&self, id: &WorkspaceId) -> Result<bool, Error> {
        Ok(self.read(&id.name)?.is_some_and(|it| it.id == *id && it.token_hash.is_some()))
    }

    /// Those that are open for use. What a crash has left of others is deleted.
    pub async fn recover(&self) -> Result<Vec<StoredWorkspace>, Error> {
        let mut usable = Vec::new();
        let entries = fs::read_dir(&self.folder).and_then(Iterator::collect::<io::Result<Vec<_>>>);
        for entry in entries.map_err(storage)? {
            let name = entry.file_name().to_string_lossy().into_owned();
            let recovered = match self.read(&name) {
                _ if name.starts_with(TRANSIENT) => remove(entry.path()).await,
                Ok(Some(stored)) if stored.token_hash.is_none() => self.erase(&stored.id).await,
                found => found.map(|stored| usable.extend(stored)),
            };
            if let Err(error) = recovered {
                tracing::warn!("`{name}` is left as it is: {error}");
            }
        }
        Ok(usable)
    }

    /// Makes an empty workspace, which is open for use once it is given a token.
    pub fn create(&self, name: &str) -> Result<WorkspaceId, Error> {
        if !is_name(name) {
            return Err(Error::invalid(format!(
                "`{}` is no name for a workspace; use 1 to {MAX_NAME_BYTES} lower-case letters, \
                 digits, `-` and `_`",
                excerpt(name, 80)
            )));
        }
        let id = WorkspaceId { name: name.to_owned(), serial: fastrand::u64(..) };
        let (draft, place) = (self.transient(&id), self.folder.join(name));
        if place.symlink_metadata().is_ok() {
            return Err(Error::new(ErrorKind::Conflict, format!("the name `{name}` is taken")));
        }
        let make = || {
            [FILES, HOME].iter().try_for_each(|part| private_folder(&draft.join(part)))?;
            write(&draft, &StoredWorkspace { id: id.clone(), token_hash: None })?;
            fs::rename(&draft, &place)
        };
        make().map_err(storage)?;
        Ok(id)
    }

    /// Stores the hash of a workspace's token. With none, the next start would delete the workspace.
    pub fn set_token(&self, id: &WorkspaceId, token_hash: Option<Digest>) -> Result<(), Error> {
        let stored = StoredWorkspace { id: id.clone(), token_hash };
        write(&self.folder.join(&id.name), &stored).map_err(storage)
    }

    /// Deletes all that was stored for a workspace that has no token, and no run under way.
    pub async fn erase(&self, id: &WorkspaceId) -> Result<(), Error> {
        self.open(id).0.database().drop_from_server().await?;
        let leftovers = self.transient(id);
        if !leftovers.exists() {
            fs::rename(self.folder.join(&id.name), &leftovers).map_err(storage)?;
        }
        remove(leftovers).await
    }

    fn transient(&self, id: &WorkspaceId) -> PathBuf {
        self.folder.join(format!("{TRANSIENT}{:016x}", id.serial))
    }

    fn read(&self, name: &str) -> Result<Option<StoredWorkspace>, Error> {
        if !is_name(name) {
            return Ok(None);
        }
        let stored: StoredWorkspace = match fs::read(self.folder.join(name).join(RECORD)) {
            Err(error) if matches!(error.kind(), IoKind::NotFound | IoKind::NotADirectory) => {
                return Ok(None);
            }
            read => serde_json::from_slice(&read.map_err(storage)?).map_err(storage)?,
        };
        // A copy of a folder would share the original's token and schema.
        if stored.id.name != name {
            return Err(storage(format!("its {RECORD} is that of `{}`", stored.id.name)));
        }
        Ok(Some(stored))
    }
}

/// It becomes a folder's name, also where the disk ignores letter case.
fn is_name(name: &str) -> bool {
    let is_plain = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_');
    (1..=MAX_NAME_BYTES).contains(&name.len()) && name.bytes().all(is_plain)
}

fn private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

fn write(folder: &Path, stored: &StoredWorkspace) -> io::Result<()> {
    let mut draft = NamedTempFile::new_in(folder)?;
    draft.write_all(&serde_json::to_vec(stored)?)?;
    draft.as_file().sync_all()?;
    draft.persist(folder.join(RECORD))?;
    fs::File::open(folder)?.sync_all()
}

async fn remove(folder: PathBuf) -> Result<(), Error> {
    let remove = move || {
        fs::remove_dir_all(&folder).or_else(|_| unlock(&folder).and(fs::remove_dir_all(&folder)))
    };
    tokio::task::spawn_blocking(remove).await.map_err(storage)?.map_err(storage)
}

/// A command may have made folders that their owner cannot empty.
fn unlock(top: &Path) -> io::Result<()> {
    let mut folders = vec![top.to_owned()];
    while let Some(folder) = folders.pop() {
        fs::set_permissions(&folder, Permissions::from_mode(0o700))?;
        let entries = fs::read_dir(folder)?.flatten();
        let inner = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        folders.extend(inner.map(|entry| entry.path()));
    }
    Ok(())
}

fn storage(cause: impl ToString) -> Error {
    Error::new(ErrorKind::Storage, format!("the folder of workspaces: {}", cause.to_string()))
}

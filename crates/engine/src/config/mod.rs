//! Configuration in three layers: what the caller sets beats the environment, which beats the file.
//! The layers stay apart, so that a run can remember them and a later command can add to each.

mod agent;
pub(crate) mod database;
mod file;
mod models;
mod remembered;
mod store;
mod temporal;
mod variable;

use std::{
    env,
    io::Read,
    path::{Path, PathBuf},
};

pub(crate) use file::{File, Limits};
use serde::{Deserialize, Serialize};
use taskloom_model::{KeyCommand, ModelConfig, Secret};
use taskloom_protocol::Digest;
pub use temporal::TemporalConfig;

use self::variable::variable;
use crate::Error;

const MAX_BYTES: u64 = 4 << 20;
const KEY_VARIABLE: &str = "TASKLOOM_API_KEY";

/// Models, limits and configured tools. The keys are those of the file that `taskloom init` writes.
///
/// ```
/// # use taskloom_engine::Config;
/// let config = Config::default().base_url("http://127.0.0.1:8080/v1").model("some-model");
/// ```
#[derive(Clone, Debug, Default)]
pub struct Config {
    path: Option<PathBuf>,
    pub(crate) file: File,
    source: Source,
    environment: Environment,
    overrides: ModelConfig,
    home: Option<PathBuf>,
    /// A digest of the text that was read from `path`.
    pub(crate) version: Option<Digest>,
    /// Whether the default endpoint is one that only a run remembers, so that no key is set for it.
    withholds_keys: bool,
}

/// How a run stores its config. Were [`Config`] itself to do so, this shape would be public.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Config", default = "Config::default")]
pub(crate) struct Stored {
    path: Option<PathBuf>,
    file: File,
    #[serde(default = "Source::if_unrecorded")]
    source: Source,
    environment: Environment,
    overrides: ModelConfig,
    #[serde(skip)]
    home: Option<PathBuf>,
    #[serde(skip)]
    version: Option<Digest>,
    #[serde(skip)]
    withholds_keys: bool,
}

/// How the file was come by, from the weakest claim to the strongest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Source {
    /// None was looked for.
    #[default]
    None,
    /// The user's config folder, which may hold none.
    ConfigFolder,
    /// `TASKLOOM_CONFIG`.
    Variable,
    Caller,
}

impl Source {
    fn if_unrecorded() -> Self {
        Self::Caller
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Environment {
    /// `TASKLOOM_BASE_URL` and `TASKLOOM_MODEL`.
    model: ModelConfig,
    /// Whether [`KEY_VARIABLE`] holds a key that the default endpoint may have.
    #[serde(skip)]
    offers_key: bool,
    /// `OPENAI_BASE_URL` with its key.
    last_resort: ModelConfig,
}

impl Config {
    /// What the command uses: the file that `TASKLOOM_CONFIG` names, else `taskloom/config.toml` in
    /// the user's config folder if there is one, under the environment's variables.
    pub fn discover() -> Result<Self, Error> {
        let named = variable("TASKLOOM_CONFIG").map(PathBuf::from);
        let source = if named.is_some() { Source::Variable } else { Source::ConfigFolder };
        let found = named.or_else(|| Self::default_path().filter(|path| path.exists()));
        let config = found.map(Self::load).transpose()?.unwrap_or_default();
        Ok(Self { source, ..config.with_env() })
    }

    /// Where [`Self::discover`] looks for the user's file.
    pub fn default_path() -> Option<PathBuf> {
        Some(dirs::config_dir()?.join("taskloom").join("config.toml"))
    }

    /// Reads a file of at most 4 MB. The environment plays no part until [`Self::with_env`].
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let in_file = |cause: String| Error::invalid(format!("{}: {cause}", path.display()));
        let mut text = String::new();
        let absolute = std::fs::File::open(path)
            .and_then(|file| file.take(MAX_BYTES + 1).read_to_string(&mut text))
            .and_then(|_| std::path::absolute(path))
            .map_err(|error| in_file(error.to_string()))?;
        if text.len() as u64 > MAX_BYTES {
            return Err(in_file("a config may hold at most 4 MB".into()));
        }
        let file = File::parse(&text, absolute.parent().unwrap_or(&absolute)).map_err(in_file)?;
        let (path, version) = (Some(absolute), Some(Digest::of(text)));
        Ok(Self { path, file, source: Source::Caller, version, ..Self::default() })
    }

    /// Reads the text of a config file.
    pub fn from_toml(text: &str) -> Result<Self, Error> {
        let file =
            File::parse(text, &env::current_dir().unwrap_or_default()).map_err(Error::invalid)?;
        Ok(Self { file, source: Source::Caller, ..Self::default() })
    }

    /// Takes in the `TASKLOOM_*` variables and the `OPENAI_*` pair.
    #[must_use]
    pub fn with_env(mut self) -> Self {
        let if_set = |name: &str| variable(name).map(|_| name.to_owned());
        let Environment { model, offers_key, last_resort } = &mut self.environment;
        (model.base_url, model.name) = (variable("TASKLOOM_BASE_URL"), variable("TASKLOOM_MODEL"));
        *offers_key = variable(KEY_VARIABLE).is_some();
        last_resort.base_url = variable("OPENAI_BASE_URL");
        last_resort.api_key_env = last_resort.base_url.as_ref().and(if_set("OPENAI_API_KEY"));
        self.home = self.home.or(variable("TASKLOOM_HOME").map(PathBuf::from));
        self
    }

    /// Sets the default endpoint. A key that the file gives for another one is not sent to it.
    #[must_use]
    pub fn base_url(mut self, url: impl Into<String>) -> Self {
        self.overrides.base_url = Some(url.into());
        self
    }

    /// Sets the default model's name.
    #[must_use]
    pub fn model(mut self, name: impl Into<String>) -> Self {
        self.overrides.name = Some(name.into());
        self
    }

    /// Sets the default endpoint's key. It is never stored.
    #[must_use]
    pub fn api_key(mut self, key: impl Into<String>) -> Self {
        self.overrides.api_key = Some(Secret::from(key.into()));
        self
    }

    /// Sets the folder for the journal and the memory. Default: `taskloom` in the user's data folder.
    #[must_use]
    pub fn home(mut self, folder: impl Into<PathBuf>) -> Self {
        self.home = Some(folder.into());
        self
    }

    pub(crate) fn home_folder(&self) -> Result<PathBuf, Error> {
        let home = self.home.clone().or_else(|| Some(dirs::data_dir()?.join("taskloom")));
        let home =
            home.ok_or_else(|| Error::invalid("there is no data folder; set TASKLOOM_HOME"))?;
        std::path::absolute(home).map_err(Error::invalid)
    }

    /// The files that are a config now, or would be one for the next command.
    pub(crate) fn files(&self) -> impl Iterator<Item = PathBuf> {
        let named = variable("TASKLOOM_CONFIG").and_then(|path| std::path::absolute(path).ok());
        let File { model, roles, agents, embeddings, .. } = &self.file;
        let models = roles.values().chain(agents.values().map(|it| &it.model)).chain([model]);
        let models = models.flat_map(|model| model.fallbacks.iter().flatten().chain([model]));
        let commands = models
            .map(|it| &it.api_key_command)
            .chain(embeddings.iter().map(|it| &it.api_key_command));
        let scripts = Vec::from_iter(commands.flatten().flat_map(KeyCommand::files));
        [self.path.clone(), named, Self::default_path()].into_iter().flatten().chain(scripts)
    }
}

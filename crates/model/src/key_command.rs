//! A key that expires, and the command that prints a new one.

use std::{
    env,
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use http::HeaderMap;
use parking_lot::RwLock;
use serde::{Deserialize, Serialize};
use taskloom_protocol::keys::LaterSecrets;
use tokio::{
    process::Command,
    sync::Mutex,
    time::{Instant, timeout},
};

use crate::{
    address::key_headers, classify::Cause, dialect::Dialect, failed_attempt::FailedAttempt,
};

const TIME_LIMIT: Duration = Duration::from_secs(60);

/// A program that prints a key, and its arguments.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct KeyCommand {
    pub(crate) words: Vec<String>,
    /// Where it starts. In the working folder, it might run a script that an agent wrote.
    #[serde(skip)]
    pub(crate) folder: Option<PathBuf>,
}

impl<S: Into<String>> FromIterator<S> for KeyCommand {
    fn from_iter<I: IntoIterator<Item = S>>(words: I) -> Self {
        Self { words: words.into_iter().map(Into::into).collect(), folder: None }
    }
}

impl KeyCommand {
    pub(crate) fn start_in(&mut self, folder: &Path) {
        self.folder = Some(folder.to_owned()).filter(|it| !it.as_os_str().is_empty());
    }

    /// Those of its words that are files, such as a script.
    #[doc(hidden)]
    pub fn files(&self) -> impl Iterator<Item = PathBuf> {
        let folder = self.folder.clone().unwrap_or_default();
        self.words
            .iter()
            .filter_map(move |word| folder.join(word).canonicalize().ok())
            .filter(|it| it.is_file())
    }

    async fn key(&self, secrets: &LaterSecrets) -> Result<String, String> {
        let (program, arguments) = self.words.split_first().ok_or("it is empty")?;
        let known = secrets.all();
        let mut command = Command::new(program);
        for (name, value) in env::vars_os() {
            let is_ours = name.as_encoded_bytes().starts_with(b"TASKLOOM_");
            if is_ours || known.iter().any(|key| value.to_string_lossy().trim() == key) {
                command.env_remove(name);
            }
        }
        if let Some(folder) = &self.folder {
            command.current_dir(folder);
        }
        // What it complains of is for the operator. A run's error is stored, and customers read it.
        command
            .args(arguments)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::inherit());
        let running = async { command.kill_on_drop(true).spawn()?.wait_with_output().await };
        let output = timeout(TIME_LIMIT, running)
            .await
            .map_err(|_| format!("`{program}` took over {} s", TIME_LIMIT.as_secs()))?
            .map_err(|error| format!("`{program}` did not start: {error}"))?;
        let printed = String::from_utf8_lossy(&output.stdout);
        let words = Vec::from_iter(printed.split_whitespace());
        if let [key] = words[..] {
            secrets.add(vec![key.to_owned()]);
        }
        match words[..] {
            _ if !output.status.success() => {
                Err(format!("`{program}` ended with {}", output.status))
            }
            [key] => Ok(key.to_owned()),
            _ => Err(format!(
                "`{program}` must print the key alone, but printed {} words",
                words.len()
            )),
        }
    }
}

/// The key that a command gave last. All requests to an endpoint share it.
pub(crate) struct ExpiringKey {
    pub command: KeyCommand,
    dialect: &'static dyn Dialect,
    secrets: LaterSecrets,
    headers: RwLock<HeaderMap>,
    /// When the command last ended, and how. It is locked while the command runs.
    last_run: Mutex<Option<(Instant, Result<(), FailedAttempt>)>>,
}

impl ExpiringKey {
    pub fn new(command: KeyCommand, dialect: &'static dyn Dialect, secrets: LaterSecrets) -> Self {
        let (headers, last_run) = Default::default();
        Self { command, dialect, secrets, headers, last_run }
    }

    pub fn headers(&self) -> HeaderMap {
        self.headers.read().clone()
    }

    /// Runs the command, unless it has given a key before.
    pub async fn fetch(&self) -> Result<(), FailedAttempt> {
        let asked = Instant::now();
        let has_key = !self.headers.read().is_empty();
        if has_key { Ok(()) } else { self.renew(asked).await }
    }

    /// Sends a request, and once more with a new key if the server refuses this one.
    pub async fn signing<T, F>(&self, send: impl Fn() -> F) -> Result<T, FailedAttempt>
    where
        F: Future<Output = Result<T, FailedAttempt>>,
    {
        self.fetch().await?;
        let sent = Instant::now();
        match send().await {
            Err(failure) if failure.cause == Cause::Key => self.renew(sent).await?,
            result => return result,
        }
        send().await
    }

    /// Runs the command, unless another request has had that done since `moment`.
    async fn renew(&self, moment: Instant) -> Result<(), FailedAttempt> {
        let mut last_run = self.last_run.lock().await;
        if let Some((_, result)) = last_run.as_ref().filter(|(ended, _)| *ended > moment) {
            return result.clone();
        }
        let key = self.command.key(&self.secrets).await;
        let headers = key.and_then(|key| key_headers(self.dialect, key).map_err(|it| it.message));
        let result = headers
            .map(|headers| *self.headers.write() = headers)
            .map_err(|cause| FailedAttempt::new(Cause::NoKey, cause));
        *last_run = Some((Instant::now(), result.clone()));
        result
    }
}

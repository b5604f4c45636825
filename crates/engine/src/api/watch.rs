//! Waiting until somebody other than a run changes its working folder.

use std::{fmt, sync::Arc, time::Duration};

use taskloom_folder::Overlay;
use taskloom_journal::Journal;
use taskloom_protocol::{Digest, RunId};
use taskloom_tool::Toolbox;
use tokio::time::{Instant, sleep};

use super::runs::changes::calls_of;
use crate::{Engine, Error, RunOptions, rerun::inheritance_of, settings::Settings};

const LOOK_EVERY: Duration = Duration::from_millis(300);
/// A large folder is looked at less often, so that looking takes at most this part of the time.
const BUSY_FRACTION: u32 = 10;

/// Tells when a run's inputs have changed. It comes from [`Engine::watch_folder`].
pub struct FolderWatch {
    journal: Journal,
    toolbox: Arc<Toolbox>,
    /// The folder without the runs' writes, before the latest run started.
    inputs: Option<Digest>,
}

impl Engine {
    /// Begins to watch the folder that a rerun of `run` with these options would work in.
    pub async fn watch_folder(
        &self,
        run: &RunId,
        options: RunOptions,
    ) -> Result<FolderWatch, Error> {
        let journal = self.runs.journal.clone();
        let options = options.continuing(journal.settings::<Settings>(run).await?.options)?;
        let mut watch =
            FolderWatch { journal, toolbox: self.scratch(options)?.toolbox, inputs: None };
        watch.look(&Overlay::default()).await?;
        watch.inputs = watch.inputs_after(run).await?;
        Ok(watch)
    }
}

impl FolderWatch {
    /// Waits until the folder has changed and come to rest. `latest` is the rerun that has just
    /// stopped: its own writes do not count, and somebody else's during it do.
    pub async fn changed(&mut self, latest: &RunId) -> Result<(), Error> {
        let as_it_is = Overlay::default();
        let mut last_seen = self.look(&as_it_is).await?;
        let inputs = self.inputs_after(latest).await?;
        let mut has_changed = self.inputs.is_some() && inputs.is_some() && inputs != self.inputs;
        loop {
            let began = Instant::now();
            let seen = self.look(&as_it_is).await?;
            if seen == last_seen && has_changed {
                self.inputs = self.inputs_after(latest).await?;
                return Ok(());
            }
            has_changed |= seen != last_seen;
            last_seen = seen;
            sleep(LOOK_EVERY.max(began.elapsed() * BUSY_FRACTION)).await;
        }
    }

    /// None if the run changed something that was not recorded, and so cannot be told apart.
    async fn inputs_after(&self, run: &RunId) -> Result<Option<Digest>, Error> {
        let calls = calls_of(&self.journal, run).await?;
        if calls.iter().any(|(_, call)| call.output.trace.untracked.is_some()) {
            return Ok(None);
        }
        let changes =
            Vec::from_iter(calls.iter().flat_map(|(_, call)| call.changes_made()).cloned());
        let left = inheritance_of(&self.journal, run).await?.after(&changes, &self.toolbox).await;
        self.look(&left.map_err(Error::invalid)?.overlay()).await.map(Some)
    }

    async fn look(&self, overlay: &Overlay) -> Result<Digest, Error> {
        let digest = self.toolbox.folder_digest(overlay).await;
        digest.ok_or_else(|| {
            Error::invalid("the working folder is gone, or has too many files to watch")
        })
    }
}

impl fmt::Debug for FolderWatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FolderWatch").finish_non_exhaustive()
    }
}

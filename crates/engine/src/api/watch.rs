//! Waiting until somebody other than a run changes its working folder, or decides a cell there.

use std::{fmt, sync::Arc, time::Duration};

use taskloom_folder::{Overlay, Workspace};
use taskloom_protocol::{Digest, RunId};
use taskloom_tool::Toolbox;
use tokio::time::{Instant, sleep};

use crate::{
    Engine, Error, RunOptions, Runs, decisions::FolderDecisions, rerun::inheritance_of,
    settings::Settings,
};

const LOOK_EVERY: Duration = Duration::from_millis(300);
/// A large folder is looked at less often, so that looking takes at most this part of the time.
const BUSY_FRACTION: u32 = 10;

/// Tells when a run's inputs have changed. It comes from [`Engine::watch_folder`].
pub struct FolderWatch {
    runs: Runs,
    toolbox: Arc<Toolbox>,
    decisions: FolderDecisions,
    /// The folder without the runs' writes, before the latest run started.
    inputs: Digest,
}

impl Engine {
    /// Begins to watch the folder that a rerun of `run` with these options would work in.
    pub async fn watch_folder(
        &self,
        run: &RunId,
        options: RunOptions,
    ) -> Result<FolderWatch, Error> {
        let journal = &self.runs.journal;
        let options = options.continuing(journal.settings::<Settings>(run).await?.options)?;
        let decisions = self.runs.decisions_in(&options.folder());
        let toolbox = self.scratch(options)?.toolbox;
        let mut watch =
            FolderWatch { runs: self.runs.clone(), toolbox, decisions, inputs: Digest::of("") };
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
        let mut has_changed = self.inputs_after(latest).await? != self.inputs;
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

    async fn inputs_after(&self, run: &RunId) -> Result<Digest, Error> {
        let changes = self.runs.changes(run).await?;
        let inherited = inheritance_of(&self.runs.journal, run).await?;
        let left = move |workspace: &mut Workspace| inherited.after(&changes, workspace);
        let left = self.toolbox.in_folder(&Overlay::default(), left).await;
        self.look(&left.map_err(Error::invalid)?.overlay()).await
    }

    async fn look(&self, overlay: &Overlay) -> Result<Digest, Error> {
        let digest = self.toolbox.in_folder(overlay, |it| Ok(it.digest_of_files())).await;
        let files = digest.ok().flatten().ok_or_else(|| {
            Error::invalid("the working folder is gone, or has too many files to watch")
        })?;
        // Those that a run takes from an edited file are its own doing.
        let decisions = self.decisions.all().await?.into_iter().filter(|it| !it.is_edit);
        Ok(Digest::of_serialized(&(files, Vec::from_iter(decisions.map(|it| it.id)))))
    }
}

impl fmt::Debug for FolderWatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FolderWatch").finish_non_exhaustive()
    }
}

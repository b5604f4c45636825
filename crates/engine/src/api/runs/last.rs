//! Which run `last` means.

use taskloom_journal::JournalError;
use taskloom_protocol::RunId;

use crate::{Error, ErrorKind, Runs, settings::Settings};

const LAST: &str = "last";
/// Most often the run is among the newest few, and listing them all takes a while.
const FIRST_LOOK: u32 = 16;

impl Runs {
    /// The run that an id, a unique prefix of one, or `last` names. `last` is the newest run that
    /// was started from the current folder or works in it, or else the newest of all.
    pub async fn resolve(&self, name: &str) -> Result<RunId, Error> {
        let here = if name == LAST { self.newest_here().await? } else { None };
        match here {
            Some(run) => Ok(run),
            None => Ok(self.journal.resolve(name).await?),
        }
    }

    /// As [`Self::resolve`], but `last` never names a run of another folder.
    pub async fn resolve_here(&self, name: &str) -> Result<RunId, Error> {
        if name != LAST {
            return self.resolve(name).await;
        }
        if let Some(run) = self.newest_here().await? {
            return Ok(run);
        }
        let newest = self.journal.resolve(LAST).await?;
        let folder = self.journal.settings::<Settings>(&newest).await?.options.folder();
        let folder = folder.display();
        let message = format!(
            "no run was started from this folder or works in it; the newest, {newest}, works in {folder}"
        );
        Err(Error::new(ErrorKind::NotFound, message))
    }

    async fn newest_here(&self) -> Result<Option<RunId>, JournalError> {
        let Ok(here) = std::env::current_dir() else { return Ok(None) };
        for limit in [FIRST_LOOK, u32::MAX] {
            for run in self.journal.runs(limit).await? {
                let Settings { options, started_in, .. } =
                    match self.journal.settings(&run.run_id).await {
                        Err(JournalError::NoSuchRun(_)) => continue,
                        settings => settings?,
                    };
                if options.folder() == here || started_in.is_some_and(|folder| folder == here) {
                    return Ok(Some(run.run_id));
                }
            }
        }
        Ok(None)
    }
}

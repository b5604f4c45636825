//! Which run `last` means.

use std::path::Path;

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

    /// As [`Self::resolve`], for a caller that is to know only the runs that work in `folder`.
    pub(crate) async fn resolve_in(&self, name: &str, folder: &Path) -> Result<RunId, Error> {
        let is_there = |settings: &Settings| settings.options.folder() == folder;
        if name == LAST {
            let none = || Error::new(ErrorKind::NotFound, "no run works in this folder");
            return self.newest(is_there).await?.ok_or_else(none);
        }
        let run = self.journal.resolve(name).await?;
        match is_there(&self.journal.settings(&run).await?) {
            true => Ok(run),
            false => Err(Error::new(ErrorKind::Conflict, "the run works in another folder")),
        }
    }

    async fn newest_here(&self) -> Result<Option<RunId>, JournalError> {
        let Ok(here) = std::env::current_dir() else { return Ok(None) };
        self.newest(|it| it.options.folder() == here || it.started_in.as_ref() == Some(&here)).await
    }

    async fn newest(
        &self,
        is_wanted: impl Fn(&Settings) -> bool,
    ) -> Result<Option<RunId>, JournalError> {
        for limit in [FIRST_LOOK, u32::MAX] {
            for run in self.journal.runs(limit).await? {
                match self.journal.settings(&run.run_id).await {
                    Ok(settings) if is_wanted(&settings) => return Ok(Some(run.run_id)),
                    Ok(_) | Err(JournalError::NoSuchRun(_)) => {}
                    Err(error) => return Err(error),
                }
            }
        }
        Ok(None)
    }
}

//! Deleting stored runs, and finding those that hold a text.

use std::time::Duration;

use jiff::Timestamp;
use taskloom_protocol::{RunId, RunStatus};

use crate::{Error, ErrorKind, Runs};

impl Runs {
    /// Deletes the runs that began more than `older_than` ago and are not among the newest `keep`,
    /// and names them. Runs that are under way or wait for a person stay.
    pub async fn prune(&self, older_than: Duration, keep: usize) -> Result<Vec<RunId>, Error> {
        let cutoff = Timestamp::now()
            .as_millisecond()
            .saturating_sub_unsigned(older_than.as_millis().try_into().unwrap_or(u64::MAX));
        let old = self.list(u32::MAX).await?.into_iter().skip(keep);
        let old = old.filter(|run| {
            run.started_ms <= cutoff
                && !matches!(run.status, RunStatus::Running | RunStatus::Paused)
        });
        Ok(self.journal.remove(old.map(|run| run.run_id).collect()).await?)
    }

    /// Deletes these runs, and leaves nothing of them in SQLite's files. If one is under way, none is
    /// deleted.
    pub async fn delete(&self, runs: &[RunId]) -> Result<Vec<RunId>, Error> {
        for run in runs {
            if self.status(run).await? == RunStatus::Running {
                return Err(Error::new(
                    ErrorKind::Busy,
                    format!("run {run} is under way; cancel it first"),
                ));
            }
        }
        let deleted = self.journal.remove(runs.to_vec()).await?;
        self.journal.rewrite().await?;
        Ok(deleted)
    }

    /// The runs that hold these words in a row, in any letter case, newest first. It reads them all.
    pub async fn holding(&self, text: &str) -> Result<Vec<RunId>, Error> {
        let words = words_of(text);
        let mut holders = Vec::new();
        for run in self.list(u32::MAX).await? {
            match self.export(&run.run_id).await {
                Ok(whole) if words_of(&whole).contains(&words) => holders.push(run.run_id),
                Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
                _ => {}
            }
        }
        Ok(holders)
    }
}

/// The words of a text, which are the same however often it has been put in a JSON string.
fn words_of(text: &str) -> String {
    let text = [r"\n", r"\r", r"\t"]
        .iter()
        .fold(text.to_lowercase(), |text, escape| text.replace(escape, " "));
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.flat_map(|word| [" ", word]).skip(1).collect()
}

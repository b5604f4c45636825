//! What a stored run changed in its folder, and putting that back.

use taskloom_agent::CallRecord;
use taskloom_folder::{
    FileChange,
    changes::{self, Undone},
};
use taskloom_journal::{Driver, Journal, JournalError, Record, RecordKind, TapeId};
use taskloom_protocol::{RunId, RunStatus};

use crate::{Error, ErrorKind, Runs, settings::Settings};

/// A file as a run left it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ChangedFile {
    /// Its path, relative to the working folder.
    pub path: String,
    /// The run's change to it, as a unified diff or a sentence.
    pub diff: String,
    /// Its bytes, unless the run deleted it, or they were too many or too secret to keep.
    pub content: Option<Vec<u8>>,
}

impl Runs {
    /// What the run's tools and commands changed in its folder, as a unified diff.
    pub async fn diff(&self, run: &RunId) -> Result<String, Error> {
        Ok(changes::diff(&self.changes(run).await?))
    }

    /// The same, file by file and by path. It comes from the journal, whatever the folder holds now.
    pub async fn changed_files(&self, run: &RunId) -> Result<Vec<ChangedFile>, Error> {
        let net = changes::net(&self.changes(run).await?);
        let files = net.chunk_by(|a, b| a.path == b.path).filter_map(|of_file| {
            let FileChange { path, after, .. } = of_file.last()?;
            let diff = Some(changes::diff(of_file)).filter(|diff| !diff.is_empty())?;
            let content = after.as_ref().and_then(|it| it.bytes()).map(|bytes| bytes.to_vec());
            Some(ChangedFile { path: path.clone(), diff, content })
        });
        Ok(files.collect())
    }

    /// Puts back what the run changed in its folder. A file that has changed since is left alone.
    pub async fn undo(&self, run: &RunId) -> Result<Vec<Undone>, Error> {
        let workdir = self.journal.settings::<Settings>(run).await?.options.folder();
        let _claim = self.journal.claim(run).await?;
        if self.journal.driver(run).await? == Driver::Workers
            && self.status(run).await? == RunStatus::Running
        {
            return Err(JournalError::Busy(run.clone()).into());
        }
        let changes = self.changes(run).await?;
        let undone = tokio::task::spawn_blocking(move || changes::undo(&workdir, &changes)).await;
        Ok(undone
            .map_err(|error| Error::new(ErrorKind::Storage, error))?
            .map_err(Error::invalid)?)
    }

    /// The run's own writes, without those of the tasks that it reused.
    async fn changes(&self, run: &RunId) -> Result<Vec<FileChange>, JournalError> {
        let (state, _) = self.journal.state(run).await?;
        // A rerun of version 0.1.0 holds unmarked copies of the calls that it reused.
        let is_copy = |tape: &TapeId, call: &CallRecord| {
            let task = tape.task().and_then(|id| state.task(id.as_str()));
            !call.knows_if_reused() && task.is_some_and(|task| task.is_reused())
        };
        let calls = calls_of(&self.journal, run).await?;
        let own = calls.iter().filter(|(tape, call)| !is_copy(tape, call));
        Ok(own.flat_map(|(_, call)| call.changes_made()).cloned().collect())
    }
}

/// The calls of a run that changed its folder, or may have.
pub(crate) async fn calls_of(
    journal: &Journal,
    run: &RunId,
) -> Result<Vec<(TapeId, CallRecord)>, JournalError> {
    let mut calls = Vec::new();
    let take = |record: Record| {
        let call: CallRecord = record.decode()?;
        if !call.changes_made().is_empty() || call.output.trace.untracked.is_some() {
            calls.push((record.tape, call));
        }
        Ok(())
    };
    journal.each_record(run, &[RecordKind::Tool], take).await?;
    Ok(calls)
}

//! What a stored run changed in its folder, and putting that back.

use std::{
    collections::{BTreeSet, HashMap},
    path::{Path, PathBuf},
    sync::Arc,
};

use taskloom_agent::CallRecord;
use taskloom_folder::{
    Backups, FileChange,
    changes::{self, Extent, Sources, Undone},
};
use taskloom_journal::{Driver, JournalError, Record, RecordKind, old_records};
use taskloom_protocol::{RunId, RunStatus};

use crate::{Error, ErrorKind, Runs, history::interrupted_changes, settings::Settings};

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
        let mut diff = changes::diff(&self.changes(run).await?);
        let others = changes::net(&Backups::of(&self.traces.home, run).side_changes());
        let count = others.iter().filter(|it| !it.is_folder() && it.before != it.after).count();
        if count > 0 {
            diff += &format!(
                "Files in programs' own folders, with names that are not UTF-8, or between a server's \
                 calls: {count} changed\n"
            );
        }
        Ok(diff)
    }

    /// The same, file by file and by path. It comes from the journal, whatever the folder holds now.
    #[doc(hidden)]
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

    /// Puts back what the run changed in its folder. A file that has changed since is left alone,
    /// and so is one that only changed while a program ran, since a person may have saved it.
    pub async fn undo(&self, run: &RunId) -> Result<Vec<Undone>, Error> {
        self.take_back(run, Extent::Certain).await
    }

    /// The same, with the files that changed while a program ran. A copy of each is kept.
    pub async fn force_undo(&self, run: &RunId) -> Result<Vec<Undone>, Error> {
        self.take_back(run, Extent::All).await
    }

    /// Keeps a copy of a file that is about to be replaced by something of the run's, such as its
    /// rows, and says where. The copy goes when the run is pruned.
    #[doc(hidden)]
    pub fn keep_copy(&self, run: &RunId, file: &Path) -> std::io::Result<PathBuf> {
        Backups::of(&self.traces.home, run).keep_file(file)
    }

    async fn take_back(&self, run: &RunId, extent: Extent) -> Result<Vec<Undone>, Error> {
        let workdir = self.journal.settings::<Settings>(run).await?.options.folder();
        let _claim = self.journal.claim(run).await?;
        if self.journal.driver(run).await? == Driver::Workers
            && self.status(run).await? == RunStatus::Running
        {
            return Err(JournalError::Busy(run.clone()).into());
        }
        let changes = self.changes(run).await?;
        let sources = self.sources_of_outputs(run).await?;
        let backups = Backups::of(&self.traces.home, run);
        let undo = move || changes::undo(&workdir, (&changes, &sources), &backups, extent);
        let undone = tokio::task::spawn_blocking(undo).await;
        undone.map_err(|error| Error::new(ErrorKind::Storage, error))?.map_err(Error::invalid)
    }

    /// What a command read, or else the file that the run saw the same bytes in.
    pub(crate) async fn sources_of_outputs(&self, run: &RunId) -> Result<Sources, JournalError> {
        let (mut sources, mut first_seen_in) = (Sources::new(), HashMap::new());
        let take = |record: Record| {
            let call = CallRecord::read(&record)?;
            let trace = &call.output.trace;
            let opened = trace.opened.clone().map(Arc::new);
            for FileChange { path, after, .. } in call.changes_made() {
                let original = after.as_ref().and_then(|it| first_seen_in.get(it.digest()));
                let original = original.cloned().map(|path| Arc::new(BTreeSet::from([path])));
                sources.extend(opened.clone().or(original).map(|files| (path.clone(), files)));
            }
            for (path, digest) in &trace.seen {
                first_seen_in.entry(digest.clone()).or_insert_with(|| path.clone());
            }
            Ok(())
        };
        self.journal.each_record(run, &[RecordKind::Tool], take).await?;
        Ok(sources)
    }

    /// The run's own writes, without those of the tasks that it reused.
    pub(crate) async fn changes(&self, run: &RunId) -> Result<Vec<FileChange>, JournalError> {
        let state = self.journal.state_without_outputs(run).await?;
        let mut changes = Vec::new();
        let take = |record: Record| {
            let call = CallRecord::read(&record)?;
            if !call.changes_made().is_empty() && !old_records::is_copied_call(&record, &state) {
                changes.extend_from_slice(call.changes_made());
            }
            Ok(())
        };
        self.journal.each_record(run, &[RecordKind::Tool], take).await?;
        self.add_interrupted_changes(run, &mut changes).await?;
        Ok(changes)
    }

    /// Adds what the run's interrupted calls changed to what its journal has.
    pub(crate) async fn add_interrupted_changes(
        &self,
        run: &RunId,
        changes: &mut Vec<FileChange>,
    ) -> Result<(), JournalError> {
        let workdir = self.journal.settings::<Settings>(run).await?.options.folder();
        let mut interrupted = interrupted_changes(&self.traces.home, run, &workdir).await;
        // The kill may have come just after the record.
        interrupted.retain(|change| !changes.contains(change));
        changes.append(&mut interrupted);
        Ok(())
    }
}

//! Which files and memories a run's conversations hold. A file that is denied today must not reach
//! a model through them.

use std::{collections::BTreeSet, path::PathBuf};

use taskloom_agent::{CallRecord, Section};
use taskloom_journal::{Journal, JournalError, Record, RecordKind};
use taskloom_protocol::RunId;

use crate::{
    Engine, Error,
    jobs::memory::origins::files_read_by,
    settings::{AGENTS_MD, Settings},
};

/// What the jobs of one run were given.
#[derive(Default)]
pub(crate) struct Told {
    pub files: BTreeSet<String>,
    /// The ids of memory entries.
    pub memories: BTreeSet<String>,
}

impl Told {
    pub(crate) async fn to(journal: &Journal, run: &RunId) -> Result<Self, JournalError> {
        let mut told = Self::default();
        let take = |record: Record| {
            if record.kind == RecordKind::Recall {
                let sections: Vec<Section> = record.decode()?;
                told.memories.extend(sections.into_iter().flat_map(|section| section.memories));
            } else {
                let call: CallRecord = record.decode()?;
                told.files.extend(files_read_by(&call));
                told.memories.extend(call.output.memories.into_iter().flatten());
            }
            Ok(())
        };
        journal.each_record(run, &[RecordKind::Tool, RecordKind::Recall], take).await?;
        Ok(told)
    }
}

impl Engine {
    /// The files whose text `run` may hold, at first hand or through memory or an earlier run.
    pub(crate) async fn files_told_to(&self, run: &RunId) -> Result<BTreeSet<PathBuf>, Error> {
        let journal = &self.runs.journal;
        let settings: Settings = journal.settings(run).await?;
        let Told { files, memories } = Told::to(journal, run).await?;
        let folder = settings.options.folder();
        let own = files.into_iter().chain(settings.agents_md.map(|_| AGENTS_MD.to_owned()));
        let mut files = BTreeSet::from_iter(own.map(|name| folder.join(name)));
        if let Some(memory) = self.memory_for(&settings.options) {
            files.extend(memory.files_behind(&memories).await?);
        }
        // A name that was only guessed from a command may be of a file that it could not open.
        let was_denied = settings.config.file.tools.files.deny_rule(&folder);
        files.retain(|file| !was_denied(file));
        Ok(&files | &settings.earlier_files)
    }

    /// A run goes on with its conversations as they are, so it cannot if they hold what is denied.
    pub(crate) async fn refuse_if_told_of_denied(&self, run: &RunId) -> Result<(), Error> {
        let settings: Settings = self.runs.journal.settings(run).await?;
        let files = self.files_told_to(run).await?;
        let Some(file) = self.first_denied(&files, &settings) else { return Ok(()) };
        Err(Error::invalid(format!(
            "run {run} has read {file}, which is denied now. `taskloom rerun {run}` finishes the \
             work without that file, and keeps what did not depend on it"
        )))
    }

    /// Takes out what a new run was to be told of an earlier one, if that rests on a denied file.
    /// Gives the warning that says so.
    pub(crate) fn withhold_denied(&self, settings: &mut Settings) -> Option<String> {
        let file = self.first_denied(&settings.earlier_files, settings)?;
        settings.earlier_files.clear();
        settings.earlier_outputs.clear();
        settings.conversation.clear();
        Some(format!(
            "what came before this run is left out, as it rests on {file}, which is denied now"
        ))
    }

    fn first_denied(&self, files: &BTreeSet<PathBuf>, settings: &Settings) -> Option<String> {
        let folder = files.first().map(|_| settings.options.folder())?;
        let is_denied = self.config.file.tools.files.deny_rule(&folder);
        let file = files.iter().find(|file| is_denied(file))?;
        Some(file.strip_prefix(&folder).unwrap_or(file).display().to_string())
    }
}

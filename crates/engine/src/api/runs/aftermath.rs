//! What a person needs before they act on a stored run again: its files as they stand, what it was
//! told, and whether it has been repeated.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};
use taskloom_agent::CallRecord;
use taskloom_folder::{
    Backups,
    changes::{UndoOutlook, undo_outlook},
};
use taskloom_journal::{JournalError, Record, RecordKind, TapeId};
use taskloom_protocol::{Question, RunId};

use crate::{Error, ErrorKind, Runs, settings::Settings};

/// What a person told a run, or one that it repeats.
#[doc(hidden)]
#[derive(Serialize)]
pub struct GivenAnswer {
    #[serde(flatten)]
    question: Question,
    answer: String,
}

#[derive(Deserialize)]
struct Asked {
    question: String,
    options: Option<Vec<String>>,
}

#[doc(hidden)]
impl Runs {
    /// What [`Self::undo`] has done with each file, or would do now.
    pub async fn undo_outlook(&self, run: &RunId) -> Result<Vec<(String, UndoOutlook)>, Error> {
        let workdir = self.journal.settings::<Settings>(run).await?.options.folder();
        let (changes, sources) = (self.changes(run).await?, self.sources_of_outputs(run).await?);
        let backups = Backups::of(&self.traces.home, run);
        let look = move || undo_outlook(&workdir, (&changes, &sources), &backups);
        let outlook = tokio::task::spawn_blocking(look).await;
        outlook.map_err(|error| Error::new(ErrorKind::Storage, error))?.map_err(Error::invalid)
    }

    /// The outputs that a rerun found in place and did not write, with their bytes if those are kept.
    pub async fn unchanged_files(
        &self,
        run: &RunId,
    ) -> Result<BTreeMap<String, Option<Vec<u8>>>, Error> {
        let state = self.journal.state_without_outputs(run).await?;
        let last_writes = state.writes.iter().map(|(_, write)| (&write.path, write));
        let mut versions = HashMap::<_, _>::from_iter(last_writes);
        versions
            .retain(|path, write| write.reused && write.after.is_some() && !path.ends_with('/'));
        let mut files = BTreeMap::from_iter(versions.keys().map(|path| ((*path).clone(), None)));
        let take = |record: Record| {
            for change in CallRecord::read(&record)?.output.trace.changes {
                let version = versions.get(&change.path).and_then(|write| write.after.clone());
                let content = change.after.filter(|it| Some(it.version()) == version);
                if let Some(bytes) = content.as_ref().and_then(|it| it.bytes()) {
                    files.insert(change.path, Some(bytes.to_vec()));
                }
            }
            Ok(())
        };
        if !versions.is_empty() {
            self.journal.each_record(run, &[RecordKind::Tool], take).await?;
        }
        Ok(files)
    }

    /// The answers that the run's planner and tasks were given, in the order of asking.
    pub async fn given_answers(&self, run: &RunId) -> Result<Vec<GivenAnswer>, Error> {
        let mut answers = self.journal.settings::<Settings>(run).await?.answers;
        answers.extend(self.journal.state_without_outputs(run).await?.questions.answers().clone());
        let (has_any, mut given) = (!answers.is_empty(), Vec::new());
        let take = |record: Record| {
            let call = CallRecord::read(&record)?;
            if let Ok(Asked { question, options }) = serde_json::from_str(&call.arguments) {
                let task = TapeId::task(&record.tape).cloned();
                let question = Question::new(task, question, options.unwrap_or_default());
                let answer = answers.remove(&question.id);
                given.extend(answer.map(|answer| GivenAnswer { question, answer }));
            }
            Ok(())
        };
        if has_any {
            self.journal.each_record(run, &[RecordKind::Tool], take).await?;
        }
        Ok(given)
    }

    /// The newest run in the same folder that repeats this one, or the run that this one repeats.
    pub async fn newer_run(&self, run: &RunId) -> Result<Option<RunId>, Error> {
        let own: Settings = self.journal.settings(run).await?;
        let first = own.first_run.as_ref().unwrap_or(run);
        let all = self.journal.runs(u32::MAX).await?.into_iter().map(|it| it.run_id);
        for other in all.take_while(|other| other != run) {
            match self.journal.settings::<Settings>(&other).await {
                Ok(its)
                    if its.first_run.as_ref() == Some(first) && its.shares_folder_with(&own) =>
                {
                    return Ok(Some(other));
                }
                Ok(_) | Err(JournalError::NoSuchRun(_)) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(None)
    }
}

//! Joins the two halves of a rerun: the cache of earlier replies and calls, and the folder as a
//! clean run would see it.

mod leftovers;

use std::{collections::HashMap, path::Path};

pub(crate) use leftovers::reconcile;
use taskloom_agent::{CallRecord, EarlierRuns};
use taskloom_folder::{Backups, FileLedger, Inheritance};
use taskloom_journal::{Journal, JournalError, Record, RecordKind, TapeId};
use taskloom_protocol::RunId;

use crate::settings::Settings;

/// Where on the files' tape a run keeps its inheritance.
const INHERITANCE: &str = "inheritance";

/// All that a run takes over from earlier ones.
pub(crate) struct Reuse {
    pub earlier: EarlierRuns,
    pub inheritance: Inheritance,
}

impl Reuse {
    /// What a stored run takes over, if it reuses anything. A source that was pruned gives nothing.
    pub(crate) async fn of(
        journal: &Journal,
        run: &RunId,
        settings: &Settings,
    ) -> Result<Option<Self>, JournalError> {
        if settings.sources.is_empty() && settings.rerun_of.is_none() {
            return Ok(None);
        }
        let mut earlier = EarlierRuns::new(journal);
        for source in &settings.sources {
            add_if_stored(&mut earlier, journal, source, settings).await?;
        }
        // The writes that it has reused so far must stay readable, even without their source.
        let add_contents = |record: Record| {
            earlier.add_contents(&record.decode::<CallRecord>()?);
            Ok(())
        };
        journal.each_record(run, &[RecordKind::Tool], add_contents).await?;
        Ok(Some(Self { earlier, inheritance: inheritance_of(journal, run).await? }))
    }

    /// The record that a new run starts with.
    pub(crate) fn first_record(&self) -> Record {
        record_of(&self.inheritance)
    }

    pub(crate) fn into_parts(self, workdir: &Path, backups: &Backups) -> (EarlierRuns, FileLedger) {
        let Self { mut earlier, inheritance } = self;
        let contents: HashMap<_, _> = std::mem::take(&mut earlier.contents);
        (earlier, FileLedger::new(inheritance, contents, workdir, backups))
    }
}

/// Has a run with these `settings` draw on `source`, unless that has been pruned.
pub(crate) async fn add_if_stored(
    earlier: &mut EarlierRuns,
    journal: &Journal,
    source: &RunId,
    settings: &Settings,
) -> Result<(), JournalError> {
    let add = async {
        let is_same_folder = settings.shares_folder_with(&journal.settings(source).await?);
        earlier.add(&journal.state_without_outputs(source).await?, is_same_folder).await
    };
    match add.await {
        Ok(_) | Err(JournalError::NoSuchRun(_)) => Ok(()),
        Err(error) => Err(error),
    }
}

fn record_of(inheritance: &Inheritance) -> Record {
    Record::new(TapeId::Files, INHERITANCE, RecordKind::Input, inheritance)
}

/// What `run` found of earlier runs' files.
pub(crate) async fn inheritance_of(
    journal: &Journal,
    run: &RunId,
) -> Result<Inheritance, JournalError> {
    let recording = journal.recording_of(run, &TapeId::Files).await?;
    let record = recording.find(&TapeId::Files, INHERITANCE, RecordKind::Input);
    Ok(record.map(Record::decode).transpose()?.unwrap_or_default())
}

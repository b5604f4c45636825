//! The journal as its users see it: runs, their events and their effects, whatever the store.

use std::{io::Write, path::Path, sync::Arc, time::Duration};

use serde::de::DeserializeOwned;
use taskloom_database::Database;
use taskloom_protocol::{Event, RunId, RunState, RunStatus, RunSummary};

use crate::{
    Archive, Claim, Driver, Fence, JournalError, Log, Record, RecordKind, Recording, RunSettings,
    RunView, TapeId, Watcher,
    archive::Export,
    recording::encode,
    store::{Batch, EventQuery, RecordFilter, Row, RowMaker, Store},
    writer::Writer,
};

type Result<T> = std::result::Result<T, JournalError>;

/// About how many events are read at once.
const PAGE: u32 = 2000;
/// The same for records, which may each hold a file.
const RECORD_PAGE: u32 = 500;

impl EventQuery {
    fn page(after: u64) -> Self {
        Self { after, only_signals: false, is_skimmed: |_| false, enough: PAGE }
    }
}

/// A handle on the stored runs.
#[derive(Clone)]
pub struct Journal {
    store: Arc<Store>,
}

impl Journal {
    /// The journal in `database`. Its tables are made by the first write.
    pub fn new(database: &Database) -> Self {
        Self { store: Arc::new(Store::new(database)) }
    }

    /// The journal in the folder `home`.
    pub fn at(home: &Path) -> Self {
        Self::new(&Database::sqlite(home))
    }

    /// Adds a run together with its first events, and claims it.
    pub async fn create(
        &self,
        run: &RunId,
        settings: &impl RunSettings,
        events: &[Event],
    ) -> Result<Claim> {
        self.add(run, settings, events, Vec::new()).await
    }

    /// Adds a run from elsewhere, under its own id.
    pub async fn import(&self, archive: Archive) -> Result<()> {
        self.add(&archive.run_id, &archive.settings, &archive.events, archive.records)
            .await
            .map(drop)
    }

    /// As [`Self::create`], with the run's first effects too.
    pub async fn add(
        &self,
        run: &RunId,
        settings: &impl RunSettings,
        events: &[Event],
        records: Vec<Record>,
    ) -> Result<Claim> {
        // An id becomes a file name.
        if run.as_str().is_empty() || !run.as_str().bytes().all(|b| b.is_ascii_alphanumeric()) {
            return Err(JournalError::Damaged(format!("`{run}` is no run id")));
        }
        let mut state = RunState::new(run.clone());
        events.iter().for_each(|event| state.apply(event));
        let started_ms = events.first().map_or(0, |event| event.time_ms);
        let summary = RunSummary::new(run.clone(), state.status, state.goal, started_ms);
        let mut maker = RowMaker::default();
        let mut rows = Vec::from_iter(events.iter().map(|event| maker.row(Some(event), None)));
        rows.extend(records.into_iter().map(|record| maker.row(None, Some(record))));
        let claim = self.claim(run).await?;
        self.store.create(summary, encode(settings), settings.driver(), rows).await?;
        Ok(claim)
    }

    /// Takes the sole right to drive a run.
    pub async fn claim(&self, run: &RunId) -> Result<Claim> {
        // Whoever asks whether the run is claimed holds it for an instant.
        for _ in 0..10 {
            if let Some(claim) = self.store.claims.take(run).await? {
                return Ok(claim);
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        Err(JournalError::Busy(run.clone()))
    }

    /// Whether a live process drives the run.
    pub async fn is_claimed(&self, run: &RunId) -> Result<bool> {
        self.store.claims.is_taken(run).await
    }

    /// Opens a run for writing, from `state` on. `watcher` is told of every later event.
    pub fn log(&self, state: RunState, watcher: Option<Watcher>) -> Log {
        let writer = self.writer(&state.run_id, Vec::new());
        Log::exclusive(RunView::new(state, watcher), writer)
    }

    pub(crate) fn writer(&self, run: &RunId, fences: Vec<Fence>) -> Writer {
        Writer::spawn(self.store.clone(), run.clone(), fences)
    }

    /// Raises a fence, which shuts out every log that was opened with an earlier one of this name.
    /// What those logs committed can be read as soon as this returns.
    pub async fn fence(&self, run: &RunId, name: &str) -> Result<Fence> {
        self.store.fence(run, name).await
    }

    /// The run that an id, a unique prefix of one, or `last` names.
    pub async fn resolve(&self, name: &str) -> Result<RunId> {
        let (prefix, limit) = if name == "last" { ("", 1) } else { (name, 2) };
        match self.store.runs(&prefix.to_ascii_lowercase(), limit).await?.as_slice() {
            [only] if !name.is_empty() => Ok(only.run_id.clone()),
            [_, _] => Err(JournalError::Ambiguous(name.to_owned())),
            _ => Err(JournalError::NoSuchRun(name.to_owned())),
        }
    }

    /// The newest runs. One whose process died is listed as interrupted.
    pub async fn runs(&self, limit: u32) -> Result<Vec<RunSummary>> {
        let mut runs = self.store.runs("", limit).await?;
        for run in runs.iter_mut().filter(|run| run.status == RunStatus::Running) {
            run.status = self.status(&run.run_id).await?;
        }
        Ok(runs)
    }

    /// Where a run stands, without reading its events.
    pub async fn status(&self, run: &RunId) -> Result<RunStatus> {
        let stored = async || {
            let alike = self.store.runs(run.as_str(), u32::MAX).await?;
            let summary = alike.into_iter().find(|summary| summary.run_id == *run);
            summary.map(|it| it.status).ok_or_else(|| JournalError::NoSuchRun(run.to_string()))
        };
        match stored().await? {
            // Read again, since it may just have ended.
            RunStatus::Running if !self.is_claimed(run).await? => match stored().await? {
                RunStatus::Running if self.driver(run).await? == Driver::Process => {
                    Ok(RunStatus::Interrupted)
                }
                status => Ok(status),
            },
            status => Ok(status),
        }
    }

    /// What the run was last started or resumed on.
    pub async fn driver(&self, run: &RunId) -> Result<Driver> {
        self.store.driver(run).await
    }

    /// What a run was started or last resumed with.
    pub async fn settings<T: DeserializeOwned>(&self, run: &RunId) -> Result<T> {
        Ok(serde_json::from_str(&self.store.settings(run).await?)?)
    }

    /// Replaces a run's settings.
    pub async fn set_settings(&self, run: &RunId, settings: &impl RunSettings) -> Result<()> {
        self.store.set_settings(run, encode(settings), settings.driver()).await
    }

    /// The next events after the position `after`, with their positions; none at the end.
    pub async fn events(&self, run: &RunId, after: u64) -> Result<Vec<(u64, Event)>> {
        self.read(run, EventQuery::page(after)).await
    }

    /// The fold of a run's events, and the position of the last one.
    pub async fn state(&self, run: &RunId) -> Result<(RunState, u64)> {
        let mut state = RunState::new(run.clone());
        let mut end = 0;
        self.each_event(run, &mut end, |event| state.apply(&event)).await?;
        Ok((state, end))
    }

    /// The same fold, in which the long texts in the tasks' outcomes are empty.
    pub async fn state_without_outputs(&self, run: &RunId) -> Result<RunState> {
        let is_skimmed = |event: &str| event.starts_with(r#"{"type":"task_finished","#);
        let mut state = RunState::new(run.clone());
        let mut after = 0;
        loop {
            let page = self.read(run, EventQuery { is_skimmed, ..EventQuery::page(after) }).await?;
            let Some(&(last, _)) = page.last() else { return Ok(state) };
            after = last;
            page.iter().for_each(|(_, event)| state.apply(event));
        }
    }

    /// Leaves an event for the run's driver, present or future.
    pub async fn signal(&self, run: &RunId, event: &Event) -> Result<()> {
        let rows = vec![Row::signal(event)];
        self.store.append(run, Batch { rows, ..Batch::default() }).await
    }

    /// The signals after the position `cursor`, which is moved past them.
    pub async fn signals(&self, run: &RunId, cursor: &mut u64) -> Result<Vec<Event>> {
        let end = self.store.end(run).await?;
        let query =
            EventQuery { only_signals: true, enough: u32::MAX, ..EventQuery::page(*cursor) };
        let signals = self.read(run, query).await?;
        *cursor = signals.last().map_or(end, |(position, _)| end.max(*position));
        Ok(signals.into_iter().map(|(_, event)| event).collect())
    }

    /// The effects of one job.
    pub async fn recording_of(&self, run: &RunId, tape: &TapeId) -> Result<Recording> {
        self.recording_of_all(run, vec![tape.clone(), TapeId::Shared]).await
    }

    /// The effects on these tapes.
    pub async fn recording_of_all(&self, run: &RunId, tapes: Vec<TapeId>) -> Result<Recording> {
        Ok(self.collect(run, RecordFilter::Tapes(tapes)).await?.into_iter().collect())
    }

    /// All of a run's effects, in order.
    pub async fn records(&self, run: &RunId) -> Result<Vec<Record>> {
        self.collect(run, RecordFilter::All).await
    }

    /// Gives `take` the run's effects of these kinds, in order, holding few of them at once.
    pub async fn each_record(
        &self,
        run: &RunId,
        kinds: &[RecordKind],
        mut take: impl FnMut(Record) -> Result<()>,
    ) -> Result<()> {
        let mut cursor = 0;
        loop {
            let kinds = RecordFilter::Kinds(kinds.to_vec());
            let page = self.store.records(run, kinds, cursor, RECORD_PAGE).await?;
            let Some(&(last, _)) = page.last() else { return Ok(()) };
            cursor = last;
            page.into_iter().try_for_each(|(_, record)| take(record))?;
        }
    }

    async fn collect(&self, run: &RunId, which: RecordFilter) -> Result<Vec<Record>> {
        let records = self.store.records(run, which, 0, u32::MAX).await?;
        Ok(records.into_iter().map(|(_, record)| record).collect())
    }

    /// The whole run.
    pub async fn archive(&self, run: &RunId) -> Result<Archive> {
        let mut events = Vec::new();
        self.each_event(run, &mut 0, |event| events.push(event)).await?;
        Ok(Archive::new(run.clone(), self.settings(run).await?, events, self.records(run).await?))
    }

    /// Writes the whole run as [`Archive::from_json`] reads it, holding little of it at once.
    pub async fn export(&self, run: &RunId, out: impl Write) -> Result<()> {
        let mut export = Export::begin(out, run, &self.settings(run).await?)?;
        let mut cursor = 0;
        while let page @ [.., (last, _)] = &self.events(run, cursor).await?[..] {
            cursor = *last;
            page.iter().try_for_each(|(_, event)| export.add(event))?;
        }
        export.begin_records()?;
        cursor = 0;
        let page_after = |cursor| self.store.records(run, RecordFilter::All, cursor, RECORD_PAGE);
        while let page @ [.., (last, _)] = &page_after(cursor).await?[..] {
            cursor = *last;
            page.iter().try_for_each(|(_, record)| export.add(record))?;
        }
        export.end()
    }

    /// Clears what was removed out of the files, as far as a client can.
    pub async fn rewrite(&self) -> Result<()> {
        self.store.rewrite().await
    }

    /// Deletes those of `runs` that nobody drives, gives their space back, and names them.
    pub async fn remove(&self, runs: Vec<RunId>) -> Result<Vec<RunId>> {
        let mut removed = Vec::new();
        for run in runs {
            if let Some(_claim) = self.store.claims.take(&run).await? {
                self.store.remove(&run).await?;
                removed.push(run);
            }
        }
        self.store.reclaim().await?;
        Ok(removed)
    }

    /// Gives `take` the events after the position `cursor`, which is moved past each.
    pub async fn each_event(
        &self,
        run: &RunId,
        cursor: &mut u64,
        mut take: impl FnMut(Event),
    ) -> Result<()> {
        loop {
            let page = self.events(run, *cursor).await?;
            let is_last = page.len() < PAGE as usize;
            for (position, event) in page {
                *cursor = position;
                take(event);
            }
            if is_last {
                return Ok(());
            }
        }
    }

    async fn read(&self, run: &RunId, query: EventQuery) -> Result<Vec<(u64, Event)>> {
        let rows = self.store.events(run, query).await?;
        rows.into_iter()
            .map(|(position, json)| Ok((position, serde_json::from_str(&json)?)))
            .collect()
    }
}

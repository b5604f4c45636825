//! The documents of a table as its run read them, for a person to check its cells against.

use std::collections::BTreeMap;

use taskloom_agent::CallRecord;
use taskloom_folder::{Overlay, Workspace};
use taskloom_formats::{CheckedTable, TableFormat};
use taskloom_formats::{Sought, documents::MarkedPage};
use taskloom_journal::{RecordKind, TapeId};
use taskloom_protocol::{Digest, RunId, RunState, TaskId};
use taskloom_tools::{Attachment, original_page};

use super::task_in;
use crate::{
    Engine, Error, ErrorKind, RunOptions, Runs, jobs::table::Contents, settings::Settings,
};

/// The documents of one table task.
#[doc(hidden)]
pub struct TableSources {
    runs: Runs,
    run: RunId,
    /// For each path, the tape that read that file or its original.
    tapes: BTreeMap<String, TapeId>,
}

/// A document as a run read it, whatever has become of the file.
#[doc(hidden)]
pub struct SourceText {
    /// Each page's number, if the format has pages, and its text.
    pub pages: Vec<(Option<usize>, String)>,
    run: RunId,
    path: String,
    seen: BTreeMap<String, Digest>,
}

#[doc(hidden)]
impl Runs {
    /// The documents of the table `task`.
    pub async fn sources(&self, run: &RunId, task: &str) -> Result<TableSources, Error> {
        let (state, _) = self.journal.state(run).await?;
        let table = task_in(&state, task)?;
        let entries = state.table_entries(table, table.table_record());
        let tapes = entries.filter_map(|entry| {
            let item = table.spec.id.item(entry.item.position?);
            Some((entry.path, TapeId::of_task(&state, &item)))
        });
        Ok(TableSources { runs: self.clone(), run: run.clone(), tapes: tapes.collect() })
    }

    /// A task's rows as a file. A table's workbook has its evidence too, as the one that a run saves.
    pub async fn rows_file(
        &self,
        run: &RunId,
        task: &str,
        format: TableFormat,
    ) -> Result<Vec<u8>, Error> {
        let rows = self.rows(run, task).await?;
        let (state, _) = self.journal.state(run).await?;
        let found = task_in(&state, task)?;
        if format != TableFormat::Xlsx || found.spec.table.is_none() || found.position.is_some() {
            return format.write(&rows).map_err(Error::invalid);
        }
        let sheets = Contents::of(&state, found, found.table_record()).table.sheets(format);
        sheets.and_then(|sheets| CheckedTable::write(&sheets, format, "")).map_err(Error::invalid)
    }

    /// The file that an item of a table opened.
    pub(super) async fn attachment_of(
        &self,
        state: &RunState,
        item: &TaskId,
    ) -> Result<Option<Attachment>, Error> {
        let found = self.attached_on(&state.run_id, &TapeId::of_task(state, item)).await?;
        Ok(found.map(|(file, _)| file))
    }

    async fn attached_on(
        &self,
        run: &RunId,
        tape: &TapeId,
    ) -> Result<Option<(Attachment, CallRecord)>, Error> {
        let recording = self.journal.recording_of(run, tape).await?;
        let calls = recording.of(tape).iter().filter(|record| record.kind == RecordKind::Tool);
        let mut calls = calls.filter_map(|record| record.decode::<CallRecord>().ok());
        Ok(calls.find_map(|call| Some((Attachment::from_output(&call.output).ok()?, call))))
    }
}

impl TableSources {
    /// The document at `path`. It comes from the journal.
    pub async fn text(&self, path: &str) -> Result<SourceText, Error> {
        let unread = || Error::new(ErrorKind::NotFound, format!("This run did not read {path}."));
        let tape = self.tapes.get(path).ok_or_else(unread)?;
        let (file, call) = self.runs.attached_on(&self.run, tape).await?.ok_or_else(unread)?;
        let quotable = file.quotable();
        let pages = quotable.passages.iter().map(|passage| {
            (passage.page, quotable.text.get(passage.range.clone()).unwrap_or_default().to_owned())
        });
        let (run, seen) = (self.run.clone(), call.output.trace.seen);
        Ok(SourceText { pages: pages.collect(), run, path: file.path, seen })
    }
}

#[doc(hidden)]
impl Engine {
    /// A page of `source` from the folder, with the places of what is `sought`. It is
    /// refused if the file is no longer what the run read, or a caller with `options` may not read it.
    pub async fn original_page(
        &self,
        SourceText { run, path, seen, .. }: SourceText,
        number: usize,
        sought: Sought<'_>,
        options: RunOptions,
    ) -> Result<MarkedPage, Error> {
        let conflict = |cause: String| Error::new(ErrorKind::Conflict, cause);
        let earlier: Settings = self.runs.journal.settings(&run).await?;
        let elsewhere = |_| conflict("the run worked in another folder or namespace".into());
        let toolbox =
            self.scratch(options.continuing(earlier.options).map_err(elsewhere)?)?.toolbox;
        if !toolbox.offers("read") {
            return Err(conflict("no tool on offer here may read files".into()));
        }
        let (words, is_quote) = (sought.words().to_owned(), matches!(sought, Sought::Quote(_)));
        let draw = move |workspace: &mut Workspace| {
            let sought = if is_quote { Sought::Quote(&words) } else { Sought::Letters(&words) };
            original_page(workspace, (&path, &seen), number, sought)
        };
        toolbox.in_folder(&Overlay::default(), draw).await.map_err(|it| conflict(it.to_string()))
    }
}

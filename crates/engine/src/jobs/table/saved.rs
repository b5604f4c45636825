//! The saved table between runs, in which people work. A run takes up their edits before it reads,
//! and afterwards changes only its own cells in the file.

use std::{cell::LazyCell, collections::HashMap};

use taskloom_agent::Stop;
use taskloom_folder::{Workspace, WorkspaceOptions};
use taskloom_formats::{CheckedTable, Edit, Revision, SavedTable, SheetContent, TableFormat};
use taskloom_journal::{JournalError, Tape};
use taskloom_protocol::{
    Cell, CellStatus, Digest, Fingerprint, RunId, RunState, Table, TableRecord, TaskId, TaskState,
    text::plain,
};

use super::edits::{Edits, Habits};
use crate::{decisions::DecisionIndex, jobs::context::JobContext};

/// How many earlier versions of the file a person may have edited.
const VERSIONS: usize = 5;

/// A table as it is saved.
#[derive(Default)]
pub(crate) struct Contents {
    pub table: CheckedTable,
    documents: Vec<(String, Fingerprint)>,
    /// The documents that have a row only for the reason why they were not read.
    unread: Vec<String>,
}

/// What one run saved.
pub(super) struct Version {
    pub state: RunState,
    pub task: TaskId,
    pub sheets: Vec<SheetContent>,
    documents: Vec<(String, Fingerprint)>,
}

/// The file, if it may hold a person's work.
struct Edited {
    file: SavedTable,
    format: TableFormat,
    /// What runs wrote there: first the version that the person worked on, then older ones.
    versions: Vec<Version>,
}

impl Contents {
    /// Whether its column has gone, and no renamed one has taken over the value.
    fn has_no_place_for(&self, edit: &Edit) -> bool {
        let CheckedTable { columns, cells, .. } = &self.table;
        let has_it = |cell: &Cell| {
            cell.item == edit.file
                && cell.status == CellStatus::Corrected
                && plain(&cell.value) == edit.text
        };
        let is_gone = |name: &str| {
            name != "file" && !name.starts_with('_') && !columns.iter().any(|it| it == name)
        };
        matches!(edit.cell_column(), Some((name, false)) if is_gone(name))
            && !cells.iter().any(has_it)
    }

    pub(crate) fn of(state: &RunState, task: &TaskState, record: Option<&TableRecord>) -> Self {
        let mut contents = Self::default();
        let table = &mut contents.table;
        table.columns =
            task.spec.table.iter().flat_map(|it| &it.columns).map(|it| it.name.clone()).collect();
        table.accuracy = state.accuracy_of(task);
        for entry in state.table_entries(task, record) {
            let fate = match (&entry.copy_of, entry.error) {
                (Some(original), _) => format!("Not read: it is a copy of {original}"),
                (_, Some(error)) if entry.cells.is_empty() => format!("Not read: {error}"),
                (_, Some(doubt)) => format!("In doubt: {doubt}"),
                _ if entry.cells.iter().all(|cell| cell.row == 0) => {
                    "Read: it has no such rows".into()
                }
                _ => "Read".to_owned(),
            };
            let document = entry.item.table_record().and_then(|it| it.document.clone());
            contents.documents.extend(document.map(|document| (entry.path.clone(), document)));
            contents.unread.extend(entry.cells.is_empty().then(|| entry.path.clone()));
            table.rows.extend(entry.rows());
            table.files.push((entry.path, fate));
            table.cells.extend(entry.cells);
        }
        let others = record.into_iter().flat_map(|record| &record.passed_over);
        table.files.extend(others.map(|path| (path.clone(), "Not read: it is no document".into())));
        contents
    }
}

/// Stores what people have typed over the table's cells as their decisions.
pub(super) async fn take_up_edits(
    context: JobContext<'_>,
    (task, table): (&TaskId, &Table),
    tape: &Tape,
) -> Result<(), Stop> {
    let former = former_file(context, task).await.filter(|it| Some(it) != table.save.as_ref());
    for path in former.iter().chain(&table.save) {
        let Some(Edited { file, format, versions }) = edited(context, path, tape).await? else {
            continue;
        };
        let Some(edits) = Edits::of(&file, format, &versions) else { continue };
        let known = DecisionIndex::new(context.decisions.all().await.map_err(Stop::failed)?);
        let (old, new) = edits.decisions(&known);
        context.decisions.replace(old, new).await.map_err(Stop::failed)?;
    }
    Ok(())
}

/// Where the run that this one repeats saved the table.
async fn former_file(context: JobContext<'_>, task: &TaskId) -> Option<String> {
    let earlier = context.settings.rerun_of.as_ref()?;
    let state = context.journal.state_without_outputs(earlier).await.ok()?;
    state.task(task.as_str())?.spec.table.as_ref()?.save.clone()
}

/// How the file is to become `contents`, unless it can simply be replaced.
pub(super) async fn revision(
    context: JobContext<'_>,
    table: &Table,
    contents: &Contents,
    tape: &Tape,
) -> Result<Option<Revision>, Stop> {
    let Some(path) = &table.save else { return Ok(None) };
    let Some(Edited { file, format, versions }) = edited(context, path, tape).await? else {
        return Ok(None);
    };
    let sheets = contents.table.sheets(format).map_err(Stop::failed)?;
    let known = DecisionIndex::new(context.decisions.all().await.map_err(Stop::failed)?);
    let edits = Edits::of(&file, format, &versions);
    let habits = Habits::of(&file, format, table, &file.edits(&sheets));
    let is_as_written = LazyCell::new(|| file.as_its_evidence_says(&sheets));
    let objection = |edit: &Edit| match &edits {
        None if is_as_written(edit) => None,
        Some(_) if contents.has_no_place_for(edit) && !habits.is_respelling(edit) => {
            Some("Its column is no longer in the table.".to_owned())
        }
        Some(edits) if edit.is_of_earlier_row => edits.objection(edit, &known),
        _ => (!habits.is_respelling(edit)).then(|| "No stored run wrote it.".to_owned()),
    };
    let earlier = versions.first();
    let renames = earlier.map(|it| renames(&it.documents, &contents.documents)).unwrap_or_default();
    Ok(file.revision(earlier.map(|it| &*it.sheets), &sheets, &renames, &contents.unread, objection))
}

/// The new path of each document that is no longer at its old one.
fn renames(
    before: &[(String, Fingerprint)],
    now: &[(String, Fingerprint)],
) -> HashMap<String, String> {
    let [then, today] = [before, now]
        .map(|all| HashMap::<_, _>::from_iter(all.iter().map(|(path, it)| (path, &it.bytes))));
    let moved = now.iter().filter(|(path, it)| then.get(path) != Some(&&it.bytes));
    let mut new_places = HashMap::<_, _>::from_iter(moved.map(|(path, it)| (&it.bytes, path)));
    let gone = before.iter().filter(|(path, it)| today.get(path) != Some(&&it.bytes));
    gone.filter_map(|(path, it)| Some((path.clone(), new_places.remove(&it.bytes)?.clone())))
        .collect()
}

async fn edited(context: JobContext<'_>, path: &str, tape: &Tape) -> Result<Option<Edited>, Stop> {
    if tape.is_replaying() {
        return Ok(None);
    }
    let Ok(format) = TableFormat::of_path(path) else { return Ok(None) };
    let path = path.to_owned();
    let folder = &context.access.folder;
    let options = WorkspaceOptions {
        workdir: folder.path.clone(),
        overlay: folder.overlay(tape.log()),
        safeguard: Some(folder.safeguard(tape, "edits".into(), &[])),
        ..Default::default()
    };
    let open = move |workspace: &mut Workspace| {
        let name = workspace.readable(&path)?;
        let has_other_sheets = |bytes: &[u8]| {
            workspace.folder.exists(&name)
                && TableFormat::would_drop_sheets(bytes, &CheckedTable::SHEETS)
        };
        let Some(bytes) = workspace.on_disk(&name)? else { return Ok(None) };
        let is_edited = workspace.holds_edits(&name, &bytes) || has_other_sheets(&bytes);
        if !is_edited && !workspace.is_from_elsewhere(&name, &bytes) {
            return Ok(None);
        }
        let file = SavedTable::open(&bytes, format, workspace.max_file_bytes());
        Ok(file.map(|file| (name, file, is_edited)))
    };
    // Saving will say why, if the file is out of reach.
    let Ok(Some((name, file, is_edited))) =
        context.access.toolbox.files().with_workspace(options, open).await.0
    else {
        return Ok(None);
    };
    if !is_edited {
        return Ok(Some(Edited { file, format, versions: Vec::new() }));
    }
    // To type an older value again is an edit too.
    let is_put_back = folder.history.was_put_back(&name, &file.digest).await;
    let digest = Some(&file.digest).filter(|_| !is_put_back);
    let mut versions = versions(context, (&name, digest), format, tape.log().run_id()).await?;
    // A colleague may return a copy that is some runs old. Its evidence tells which.
    let strangeness = |version: &Version| file.distance_from(&version.sheets[1..]);
    let best =
        versions.iter().enumerate().min_by_key(|(_, it)| strangeness(it)).map_or(0, |(at, _)| at);
    versions.drain(..best);
    Ok(Some(Edited { file, format, versions }))
}

/// What tables' runs wrote at `name`, newest first. It is one version if that has this `digest`.
async fn versions(
    context: JobContext<'_>,
    (name, digest): (&str, Option<&Digest>),
    format: TableFormat,
    this_run: &RunId,
) -> Result<Vec<Version>, Stop> {
    let JobContext { journal, settings, .. } = context;
    let (mut versions, mut written) = (Vec::new(), Vec::new());
    for run in journal.runs(u32::MAX).await?.into_iter().filter(|run| run.run_id != *this_run) {
        let read = async {
            if !settings.shares_folder_with(&journal.settings(&run.run_id).await?) {
                return Ok(None);
            }
            let outline = journal.state_without_outputs(&run.run_id).await?;
            let is_table =
                |id: &&TaskId| outline.task(id.as_str()).is_some_and(|it| it.spec.table.is_some());
            let mut writes = outline.writes.iter().rev().filter(|(_, write)| write.path == name);
            let save = writes.find_map(|(task, it)| {
                Some((task.as_ref().filter(is_table)?.clone(), it.after.clone()?))
            });
            match save.filter(|(_, version)| !written.contains(version)) {
                Some(save) => Ok(Some((save, journal.state(&run.run_id).await?.0))),
                None => Ok(None),
            }
        };
        let ((task, version), state) = match read.await {
            Ok(Some(found)) => found,
            Ok(None) | Err(JournalError::NoSuchRun(_)) => continue,
            Err(error) => return Err(error.into()),
        };
        let Some(saver) = state.task(task.as_str()) else { continue };
        let Contents { table, documents, .. } = Contents::of(&state, saver, saver.table_record());
        let found =
            Version { sheets: table.sheets(format).map_err(Stop::failed)?, state, task, documents };
        if digest.is_some_and(|digest| version.contains(digest.as_str())) {
            return Ok(vec![found]);
        }
        written.push(version);
        versions.push(found);
        if versions.len() == VERSIONS {
            break;
        }
    }
    Ok(versions)
}

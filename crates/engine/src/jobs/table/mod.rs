//! The table task. To the coordinator it is a fan-out: its first start lists the documents, each of
//! them is an item, and its second start puts their rows together and saves them.

mod cells;
mod document;
mod edits;
mod finding;
mod headings;
mod item;
mod line_items;
mod many_rows;
mod one_row;
mod passages;
mod reader;
mod requote;
mod row_finder;
mod saved;
mod second_reading;
mod shortfall;
mod spellings;
mod support;

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::{Value, json};
use taskloom_agent::{Caller, Stop};
use taskloom_journal::Tape;
use taskloom_plan::{Bindings, MAX_ITEMS, PlanError};
use taskloom_protocol::{
    CellStatus, Outcome, Role, RunState, Table, TableRecord, TaskState, ToolCall, text::plain,
};
use taskloom_tool::{ListTable, ToolOutput};
use taskloom_tools::{DocumentList, SAVE_TABLE};

pub(crate) use self::{
    passages::telling_stems,
    reader::object,
    saved::Contents,
    support::{Notation, typed},
};
use super::{
    Progress,
    context::JobContext,
    failed_call::failure_of,
    task::{assignment::Assignment, resources::TaskResources},
};

pub(crate) const PROMPT: &str = include_str!("prompts/reader.txt");

/// A table with its references filled in.
#[derive(Debug, PartialEq)]
pub(crate) struct BoundTable {
    pub table: Table,
    /// Globs, folders and paths. None for every document.
    files: Option<Vec<String>>,
}

impl BoundTable {
    /// One of its documents has no need of the list of all.
    pub(crate) fn of(
        table: &Table,
        bindings: &Bindings<'_>,
        is_item: bool,
    ) -> Result<Self, PlanError> {
        let mut bound = table.clone();
        bound.files = None;
        let columns =
            bound.columns.iter_mut().flat_map(|it| [&mut it.description, &mut it.look_for]);
        for text in columns.chain(&mut bound.save).chain(&mut bound.row) {
            *text = bindings.text(text)?;
        }
        let paths = table.file_entries().iter().filter(|_| !is_item).map(|it| bindings.paths(it));
        let files = paths.collect::<Result<Vec<_>, _>>()?.concat();
        Ok(Self { table: bound, files: table.files.as_ref().map(|_| files) })
    }
}

/// Takes the table, or one of its documents, a step further.
pub(crate) async fn work(
    context: JobContext<'_>,
    assignment: &Assignment,
    BoundTable { table, files }: &BoundTable,
    resources: &TaskResources,
    tape: Tape,
) -> Result<Progress, Stop> {
    let mut outcome = match &assignment.item {
        Some(path) => {
            item::read(context, (assignment, table), resources, &plain(path), tape).await?
        }
        None => {
            let mut caller = context.private_caller(&tape);
            caller.earlier_outputs = context.earlier_outputs.left(context, tape.log()).await;
            let arguments = json!({"files": files, "except": table.save});
            let listing = call(caller, DocumentList::TOOL, arguments, tape.branch("list")).await?;
            let list = DocumentList::deserialize(listing.data.unwrap_or_default())
                .map_err(Stop::failed)?;
            let is_expanded = tape
                .log()
                .state()
                .task(assignment.id.as_str())
                .is_some_and(|it| it.items.is_some());
            if !is_expanded {
                Box::pin(saved::take_up_edits(context, (&assignment.id, table), &tape)).await?;
            }
            match list.documents.len() {
                _ if is_expanded => {}
                ..=MAX_ITEMS => {
                    return Ok(Progress::Expanded(
                        list.documents.into_iter().map(Value::from).collect(),
                    ));
                }
                count => {
                    return Err(Stop::failed(format!(
                        "it has {count} documents; the limit is {MAX_ITEMS}"
                    )));
                }
            }
            let mut outcome =
                Box::pin(finish(context, (assignment, table), resources, list, tape)).await?;
            outcome.doubts = listing.doubts;
            outcome
        }
    };
    context.agents.trail.give_reads_to(&mut outcome);
    Ok(Progress::Finished(outcome.into()))
}

async fn finish(
    context: JobContext<'_>,
    (assignment, table): (&Assignment, &Table),
    TaskResources { backend, preamble, .. }: &TaskResources,
    DocumentList { copies, passed_over, .. }: DocumentList,
    tape: Tape,
) -> Result<Outcome, Stop> {
    let of_task = |look: &mut dyn FnMut(&RunState, &TaskState)| {
        let state = tape.log().state();
        state.task(assignment.id.as_str()).into_iter().for_each(|task| look(&state, task));
    };
    let mut record = TableRecord { copies, passed_over, ..TableRecord::default() };
    let agent = context.agents.agent(Role::Executor, backend, preamble.clone());
    for (number, column) in table.columns.iter().enumerate().filter(|(_, column)| column.merge) {
        let mut values = BTreeSet::new();
        of_task(&mut |state, task| values = texts_in(state, task, &column.name));
        let branch = tape.branch(&format!("spellings{number}"));
        let merged = spellings::merge(&agent, column, values, &branch).await?;
        record.spellings.insert(column.name.clone(), merged);
    }

    let mut rows = Vec::new();
    of_task(&mut |state, task| {
        rows.extend(state.table_entries(task, Some(&record)).flat_map(|it| it.rows()))
    });
    if let Some(path) = &table.save {
        let mut contents = saved::Contents::default();
        of_task(&mut |state, task| contents = saved::Contents::of(state, task, Some(&record)));
        let revision = Box::pin(saved::revision(context, table, &contents, &tape)).await?;
        let mut caller = context.private_caller(&tape);
        caller.tables.extend([
            ("table".to_owned(), ListTable::new(vec![json!(contents.table)])),
            ("revision".to_owned(), ListTable::new(Vec::from_iter(revision.map(|it| json!(it))))),
        ]);
        drop(contents);
        call(caller, SAVE_TABLE, json!({"path": path}), tape.branch("save")).await?;
    }
    let mut outcome = Outcome::completed(rows.into());
    outcome.table = Some(record.into());
    Ok(outcome)
}

/// The distinct texts of one column.
fn texts_in(state: &RunState, task: &TaskState, column: &str) -> BTreeSet<String> {
    let cells = state.items_of(task).flat_map(|(_, item)| item.cells());
    let cells = cells.filter(|cell| cell.status != CellStatus::Corrected);
    let values = cells.filter(|cell| cell.column == column).flat_map(|cell| {
        cell.value.as_array().map_or(std::slice::from_ref(&cell.value), Vec::as_slice)
    });
    values.filter_map(Value::as_str).map(str::to_owned).collect()
}

async fn call(
    mut caller: Caller<'_>,
    tool: &str,
    arguments: Value,
    mut tape: Tape,
) -> Result<ToolOutput, Stop> {
    caller.wants_data = true;
    let call = ToolCall::new("call", tool, arguments.to_string());
    match caller.call(&mut tape, &[&call]).await?.pop().map(|record| record.output) {
        Some(output) if output.ok => Ok(output),
        failed => Err(failure_of(&call, failed, &tape)),
    }
}

//! One document of a table: what models read in it, under what people decided.

use serde_json::{Value, json};
use taskloom_agent::{Kept, Stop};
use taskloom_journal::Tape;
use taskloom_protocol::{
    Cell, CellStatus, Digest, Doubt, DoubtKind, Fingerprint, Outcome, Role, Table, TableRecord,
};
use taskloom_tools::Attachment;

use super::{
    cells::{self, Order, Window},
    document::digest_of,
    second_reading,
};
use crate::{
    agents::models::AgentId,
    decisions::{CellDecision, Reading, meaning_of},
    jobs::{
        context::JobContext,
        task::{assignment::Assignment, attachments::Attachments, resources::TaskResources},
    },
};

/// How many doubtful cells of one document get a doubt each.
const NAMED_CELLS: usize = 10;

pub(super) async fn read(
    context: JobContext<'_>,
    (assignment, table): (&Assignment, &Table),
    resources: &TaskResources,
    path: &str,
    tape: Tape,
) -> Result<Outcome, Stop> {
    let spec = &*assignment.spec;
    let reading = Reading { spec, table: spec.table.as_ref().unwrap_or(table), path };
    let mut record = blank_record(reading, (assignment, table), resources);
    let agent =
        context.agents.agent(Role::Executor, &resources.backend, resources.preamble.clone());
    let mut caller = context.private_caller(&tape);
    caller.result_tokens = Some(Window::of(&agent, &tape).await?.capacity / 2);
    let attached = Attachments::read(&[path.to_owned()], caller, &tape).await.and_then(|mut it| {
        let flaws = Vec::from_iter(it.records.into_iter().flat_map(|record| record.output.doubts));
        Ok((it.files.pop().ok_or_else(|| Stop::failed("it could not be read"))?, flaws))
    });
    let text = attached.as_ref().ok().map(|(file, _)| digest_of(file));
    // Two files whose text was lost may read the same.
    let whole_text =
        text.clone().filter(|_| attached.as_ref().is_ok_and(|(_, flaws)| flaws.is_empty()));
    record.document =
        bytes_read(context, path).map(|bytes| Fingerprint { bytes, text: whole_text });
    let decisions = decisions_on(context, &record, path, &tape).await?;

    let read = async {
        let (file, flaws) = attached?;
        let judged = reading.table.columns.iter().map(|it| reading.judged(&record, it, &decisions));
        let order = Order {
            table,
            instruction: &assignment.instruction,
            file: &file,
            text: text.as_ref(),
            flaws: &flaws,
            judged: judged.filter(|_| table.row.is_none()).collect(),
        };
        read_by_all(context, (assignment, resources), order, path, &tape).await
    };
    let mut doubts = Vec::new();
    match read.await {
        Ok(read) => (record.cells, doubts) = read,
        Err(Stop::Failed { reason, .. })
            if record.document.is_some() && !context.decisions.is_forecast() =>
        {
            // What a person has filled in stands, and they may yet fill in the rest.
            record.cells = reading.unread_cells(&reason);
            reading.apply(&mut record, &decisions);
            if !record.cells.iter().any(Cell::is_decided) {
                let mut outcome = Outcome::failed(reason);
                (record.cells, record.as_read, record.added_rows) = Default::default();
                outcome.table = Some(record.into());
                return Ok(outcome);
            }
        }
        Err(stop) => return Err(stop),
    }
    doubts.extend(reading.apply(&mut record, &decisions));
    if record.cells.iter().all(Cell::is_decided) && table.row.is_none() {
        doubts.clear();
    }
    let mut outcome = Outcome::completed(output_of(&record.cells, table.row.is_some()));
    outcome.doubts = doubts.into_iter().chain(doubts_of(&record.cells)).collect();
    outcome.table = Some(record.into());
    Ok(outcome)
}

fn blank_record(
    reading: Reading<'_>,
    (assignment, table): (&Assignment, &Table),
    TaskResources { backend, preamble, .. }: &TaskResources,
) -> TableRecord {
    let columns = table.columns.iter().zip(&reading.table.columns);
    let meanings = columns.filter_map(|(column, as_planned)| {
        let has_references = (column, &table.row, &assignment.instruction)
            != (as_planned, &reading.table.row, &reading.spec.instruction);
        has_references
            .then(|| (column.name.clone(), meaning_of(column, table, &assignment.instruction)))
    });
    let model = backend.profile();
    let reader = Digest::of_serialized(&(&model.name, &model.fingerprint, preamble.digest()));
    TableRecord { reader: Some(reader), meanings: meanings.collect(), ..TableRecord::default() }
}

/// A digest of the file that the job has opened. An archive's member is known by the archive.
fn bytes_read(context: JobContext<'_>, path: &str) -> Option<Digest> {
    let calls = context.agents.trail.calls();
    let (name, digest) =
        calls.iter().find(|call| call.tool == Attachment::TOOL)?.seen.first_key_value()?;
    let member = path.strip_prefix(name).filter(|rest| rest.starts_with('/'));
    Some(member.map_or_else(|| digest.clone(), |member| Digest::of_serialized(&(digest, member))))
}

/// What people have decided about the document, as the job first found it.
async fn decisions_on(
    context: JobContext<'_>,
    record: &TableRecord,
    path: &str,
    tape: &Tape,
) -> Result<Vec<CellDecision>, Stop> {
    let Some(document) = &record.document else { return Ok(Vec::new()) };
    let slot = tape.aside("decisions");
    let decisions: Vec<CellDecision> = match slot.observed()? {
        Some(seen) => seen,
        None => {
            context.decisions.take_along(document, path).await.map_err(Stop::failed)?;
            let found =
                context.decisions.of_document(document, path).await.map_err(Stop::failed)?;
            slot.observe(async { found }).await?
        }
    };
    let (tape, key) =
        (tape.branch("decided"), Digest::of_serialized(&("decisions", &document.bytes)));
    let ids = Vec::from_iter(decisions.iter().map(|decision| decision.id.clone()));
    let earlier = context.agents.cache.kept::<Vec<Digest>>(&tape, std::slice::from_ref(&key))?;
    if earlier.into_iter().flatten().next().map(|it| it.value).unwrap_or_default() != ids {
        context.agents.cache.note_change(&tape, "a person's decisions on its cells changed".into());
    }
    if !ids.is_empty() {
        Kept::put_on(&[Kept { key, value: ids, cost: Default::default() }], &tape);
    }
    Ok(decisions)
}

/// The cells and the doubts that the task's model gives, held against the second model's if it has one.
async fn read_by_all(
    context: JobContext<'_>,
    (assignment, TaskResources { backend, preamble, .. }): (&Assignment, &TaskResources),
    order: Order<'_>,
    path: &str,
    tape: &Tape,
) -> Result<(Vec<Cell>, Vec<Doubt>), Stop> {
    let own = AgentId::of_task(&assignment.spec);
    let agent = context.agents.agent(Role::Executor, backend, preamble.clone());
    let (mut cells, mut doubts) =
        cells::read(context, (agent, own.clone()), &order, path, tape).await?;
    if let Some(name) = &order.table.second_model {
        let models = &context.agents.models;
        let (id, model) = match models.specialists.contains_key(name) {
            true => (AgentId::Specialist(name.clone()), None),
            false => (own, Some(&**name)),
        };
        let backend = models.backend(id.clone(), model);
        let agent = context.agents.agent(Role::Executor, &backend, preamble.clone());
        let tape = tape.branch("second");
        let (second, _) = Box::pin(cells::read(context, (agent, id), &order, path, &tape)).await?;
        doubts.extend(second_reading::compare(order.table, &mut cells, &second));
    }
    Ok((cells, doubts))
}

fn output_of(cells: &[Cell], has_many_rows: bool) -> Value {
    let row =
        |cells: &[Cell]| Value::from_iter(cells.iter().map(|it| (&*it.column, it.value.clone())));
    match has_many_rows {
        true => json!(Vec::from_iter(
            cells.chunk_by(|one, next| one.row == next.row).filter(|it| it[0].row > 0).map(row)
        )),
        false => row(cells),
    }
}

fn doubts_of(cells: &[Cell]) -> Vec<Doubt> {
    let has_many_rows = cells.last().is_some_and(|cell| cell.row > 1);
    let doubtful = cells.iter().filter(|cell| cell.status == CellStatus::Doubtful);
    let mut messages = Vec::from_iter(doubtful.map(|Cell { row, column, reason, .. }| {
        let row = if has_many_rows { format!(" of row {row}") } else { String::new() };
        format!("{column}{row} is withheld. {}", reason.as_deref().unwrap_or_default())
    }));
    let more = messages.split_off(messages.len().min(NAMED_CELLS)).len();
    messages.extend((more > 0).then(|| format!("{more} more cells are withheld.")));
    messages.into_iter().map(|message| Doubt::new(DoubtKind::Unfounded, message)).collect()
}

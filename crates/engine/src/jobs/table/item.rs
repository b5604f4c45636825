//! One document of a table: its cells, from earlier runs as far as they serve, and else from a model.

use serde_json::{Value, json};
use taskloom_agent::{Kept, Stop};
use taskloom_journal::Tape;
use taskloom_protocol::{
    Cell, CellStatus, Column, Digest, Doubt, DoubtKind, Outcome, Role, Table, TableRecord,
};
use taskloom_tools::Attachment;

use super::{
    document::{Document, digest_of},
    many_rows, one_row,
    reader::Reader,
};
use crate::{
    agents::models::AgentId,
    jobs::{
        context::JobContext,
        task::{assignment::Assignment, attachments::Attachments, resources::TaskResources},
    },
};

/// Models miss more of what they are asked for in a longer request, however large their window.
const LARGEST_PART: u64 = 32_000;
/// How many doubtful cells of one document get a doubt each.
const NAMED_CELLS: usize = 10;

pub(super) async fn read(
    context: JobContext<'_>,
    (assignment, table): (&Assignment, &Table),
    TaskResources { backend, preamble, .. }: &TaskResources,
    path: &str,
    tape: Tape,
) -> Result<Outcome, Stop> {
    let agent = context.agents.agent(Role::Executor, backend, preamble.clone());
    let window =
        async { (agent.capacity(), backend.profile().images, backend.profile().max_output_tokens) };
    let (capacity, takes_images, reply_cap): (u64, bool, Option<u64>) =
        tape.aside("window").observe(window).await?;
    let mut caller = context.private_caller(&tape);
    caller.result_tokens = Some(capacity / 2);
    let Attachments { mut files, records } =
        Attachments::read(&[path.to_owned()], caller, &tape).await?;
    let file = files.pop().ok_or_else(|| Stop::failed("it could not be read"))?;
    let flaws = Vec::from_iter(records.into_iter().flat_map(|record| record.output.doubts));

    let model = backend.profile();
    let all_else = (
        digest_of(&file),
        &model.name,
        &model.fingerprint,
        preamble.digest(),
        &assignment.instruction,
    );
    let key_of = |column: &Column| {
        let mut asked = column.clone();
        asked.merge = false;
        Digest::of_serialized(&(&all_else, asked))
    };
    // Rows cannot be told apart by one column, so those of a document are reused all or none.
    let keys = Vec::from_iter(table.columns.iter().filter(|_| table.row.is_none()).map(key_of));
    let kept: Vec<Option<Kept<Cell>>> = context.agents.cache.kept(&tape, &keys)?;
    let is_open = |(index, _): &(usize, &Column)| kept.get(*index).is_none_or(Option::is_none);
    let open = Vec::from_iter(table.columns.iter().enumerate().filter(is_open).map(|(_, it)| it));

    let (mut read, mut doubts) = (Vec::new(), Vec::new());
    if !open.is_empty() {
        let guide = context.guide(AgentId::of_task(&assignment.spec), &tape).await?;
        let mut reader = Reader {
            agent,
            document: &Document::new(&file, takes_images),
            instruction: &assignment.instruction,
            room: (capacity * 3 / 4).min(LARGEST_PART),
            reply_cap: reply_cap.unwrap_or(u64::MAX),
            longest_text: guide.longest_text(),
            tape: tape.clone(),
            requests: 0,
        };
        match &table.row {
            Some(row) => {
                (read, doubts) = Box::pin(many_rows::read(&mut reader, row, &table.columns)).await?
            }
            None => read = Box::pin(one_row::read(&mut reader, &open)).await?,
        }
    }
    let (damage, mut gaps): (Vec<_>, Vec<_>) =
        flaws.into_iter().partition(|it| it.kind == DoubtKind::Garbled);
    gaps.extend(unseen_pictures(&file, takes_images).chain(context.agents.trail.doubts()));
    match gaps.first() {
        Some(_) if table.row.is_some() => doubts.append(&mut gaps),
        Some(gap) => doubt_what_needed_all(&mut read, &open, gap),
        None => {}
    }

    let cells = match table.row {
        Some(_) => read,
        None => with_kept(read, kept, keys, gaps.is_empty(), path, &tape),
    };
    let output = output_of(&cells, table.row.is_some());
    let mut outcome = Outcome::completed(output);
    outcome.doubts = damage.into_iter().chain(doubts).chain(doubts_of(&cells)).collect();
    outcome.table = Some(TableRecord { cells, ..TableRecord::default() }.into());
    Ok(outcome)
}

fn unseen_pictures(file: &Attachment, takes_images: bool) -> impl Iterator<Item = Doubt> {
    let pictures = file.pages().filter_map(|(.., image)| image);
    pictures.filter(move |image| !takes_images && !image.has_text).map(|image| image.unseen_doubt())
}

/// A value that was found stands. That there is none, or no other, needs all of the document.
fn doubt_what_needed_all(cells: &mut [Cell], columns: &[&Column], gap: &Doubt) {
    for (cell, column) in cells.iter_mut().zip(columns) {
        let needed_all = cell.status == CellStatus::NotStated || column.list || column.whole;
        if needed_all && cell.status != CellStatus::Doubtful {
            cell.doubt(&gap.message);
        }
    }
}

/// All the cells in their columns' order. They are kept for later runs, the new ones only if the
/// model `saw_all` that it was sent.
fn with_kept(
    read: Vec<Cell>,
    kept: Vec<Option<Kept<Cell>>>,
    keys: Vec<Digest>,
    saw_all: bool,
    path: &str,
    tape: &Tape,
) -> Vec<Cell> {
    let spent = tape.task().and_then(|id| Some(tape.log().state().task(id.as_str())?.usage));
    let cost = spent.unwrap_or_default().scaled(1.0 / read.len().max(1) as f64);
    let mut read = read.into_iter();
    let (mut cells, mut to_keep) = (Vec::new(), Vec::new());
    for (earlier, key) in kept.into_iter().zip(keys) {
        let is_sound = earlier.is_some() || saw_all;
        let Some(kept) = earlier.or_else(|| Some(Kept { key, value: read.next()?, cost })) else {
            break;
        };
        // A reply that was of no use at all may be better next time.
        let is_answer =
            kept.value.status != CellStatus::Doubtful || !kept.value.suggestion.is_null();
        cells.push(kept.value.clone().of_copy(path));
        to_keep.extend((is_sound && is_answer).then_some(kept));
    }
    Kept::put_on(&to_keep, tape);
    cells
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

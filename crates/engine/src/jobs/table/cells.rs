//! One model's cells for a document: from earlier runs as far as they serve, and else from reading it.

use serde::{Deserialize, Serialize};
use taskloom_agent::{Agent, Kept, Stop};
use taskloom_journal::Tape;
use taskloom_protocol::{Cell, CellStatus, Column, Digest, Doubt, DoubtKind, Table, Usage};
use taskloom_tools::Attachment;

use super::{document::Document, many_rows, one_row, reader::Reader};
use crate::{agents::models::AgentId, jobs::context::JobContext};

/// Models miss more of what they are asked for in a longer request, however large their window.
const LARGEST_PART: u64 = 32_000;

/// What is to be read.
pub(super) struct Order<'a> {
    pub table: &'a Table,
    pub instruction: &'a str,
    pub file: &'a Attachment,
    /// The digest of its text.
    pub text: Option<&'a Digest>,
    /// What was lost in getting its text.
    pub flaws: &'a [Doubt],
    /// For each column of a one-row table, the cell that a person has judged.
    pub judged: Vec<Option<Cell>>,
}

/// What a model takes and gives, as its job first found it.
#[derive(Serialize, Deserialize)]
pub(super) struct Window {
    pub capacity: u64,
    takes_images: bool,
    reply_cap: Option<u64>,
}

impl Window {
    pub(super) async fn of(agent: &Agent<'_>, tape: &Tape) -> Result<Self, Stop> {
        let model = agent.backend.profile();
        let window = Self {
            capacity: agent.capacity(),
            takes_images: model.images,
            reply_cap: model.max_output_tokens,
        };
        Ok(tape.aside("window").observe(async { window }).await?)
    }
}

/// The document's cells, and the doubts that belong to no cell.
pub(super) async fn read(
    context: JobContext<'_>,
    (agent, agent_id): (Agent<'_>, AgentId),
    order: &Order<'_>,
    path: &str,
    tape: &Tape,
) -> Result<(Vec<Cell>, Vec<Doubt>), Stop> {
    let Order { table, instruction, file, text, flaws, judged } = order;
    let Window { capacity, takes_images, reply_cap } =
        Window::of(&agent, &tape.branch("reader")).await?;
    let (backend, preamble) = (agent.backend, agent.preamble.digest().clone());
    let model = backend.profile();
    let key_of = |column: &Column| {
        let mut asked = column.clone();
        asked.merge = false;
        Digest::of_serialized(&(
            (text, &model.name, &model.fingerprint, &preamble, instruction),
            asked,
        ))
    };
    // Rows cannot be told apart by one column, so those of a document are reused all or none.
    let keys = Vec::from_iter(table.columns.iter().filter(|_| table.row.is_none()).map(key_of));
    let mut kept: Vec<Option<Kept<Cell>>> = context.agents.cache.kept(tape, &keys)?;
    let is_open = |(index, _): &(usize, &Column)| {
        kept.get(*index).is_none_or(Option::is_none)
            && judged.get(*index).is_none_or(Option::is_none)
    };
    let open = Vec::from_iter(table.columns.iter().enumerate().filter(is_open).map(|(_, it)| it));

    let (mut read, mut doubts, spent_before) = (Vec::new(), Vec::new(), spent(tape));
    if !open.is_empty() {
        let guide = context.guide(agent_id, tape).await?;
        let document = &Document::new(file, takes_images);
        context.agents.cache.expect_reading(document.tokens());
        let mut reader = Reader {
            agent,
            document,
            instruction,
            room: (capacity * 3 / 4).min(LARGEST_PART),
            reply_cap: reply_cap.unwrap_or(u64::MAX),
            longest_text: guide.longest_text(),
            quotes_poorly: guide.quotes_poorly(),
            tape: tape.clone(),
            requests: 0,
        };
        match &table.row {
            Some(row) => {
                (read, doubts) = Box::pin(many_rows::read(&mut reader, row, &table.columns)).await?
            }
            None => read = Box::pin(one_row::read(&mut reader, &open, context.decisions)).await?,
        }
    }
    let (damage, mut gaps): (Vec<_>, Vec<_>) =
        flaws.iter().cloned().partition(|it| it.kind == DoubtKind::Garbled);
    gaps.extend(unseen_pictures(file, takes_images).chain(context.agents.trail.doubts()));
    doubts.splice(..0, damage);
    if table.row.is_some() {
        doubts.append(&mut gaps);
        return Ok((read, doubts));
    }
    gaps.iter().take(1).for_each(|gap| doubt_what_needed_all(&mut read, &open, gap));

    // Shares that were each rounded would not add up.
    let (cost, count) = (spent(tape).since(spent_before), read.len());
    let up_to = |cells: usize| cost.scaled(cells as f64 / count as f64);
    let mut shares = (0..count).map(|index| up_to(index + 1).since(up_to(index)));
    let (mut read, mut cells) = (read.into_iter(), Vec::new());
    for ((kept, judged), key) in kept.iter_mut().zip(judged).zip(keys) {
        let earlier = kept.as_ref().map(|it| it.value.clone()).or_else(|| judged.clone());
        let is_new = earlier.is_none();
        let Some(cell) = earlier.or_else(|| read.next()) else { break };
        // A reply that was of no use at all may be better next time, and so may a gap be filled.
        let is_answer = cell.status != CellStatus::Doubtful || !cell.suggestion.is_null();
        let share = is_new.then(|| shares.next()).flatten();
        if let Some(cost) = share.filter(|_| is_answer && gaps.is_empty()) {
            *kept = Some(Kept { key, value: cell.clone(), cost });
        }
        cells.push(cell.of_copy(path));
    }
    Kept::put_on(&Vec::from_iter(kept.into_iter().flatten()), tape);
    Ok((cells, doubts))
}

fn spent(tape: &Tape) -> Usage {
    tape.task().and_then(|id| Some(tape.log().state().task(id.as_str())?.usage)).unwrap_or_default()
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

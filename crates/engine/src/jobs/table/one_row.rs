//! The one row of a document. A long document is read only as far as its cells need: first its best
//! passages, and then part by part for those that are still empty or doubtful.

use std::{
    collections::{BTreeMap, HashMap},
    ops::Range,
};

use serde_json::{Value, json};
use taskloom_agent::Stop;
use taskloom_journal::Tape;
use taskloom_protocol::{
    Cell, CellStatus, Column, ColumnType,
    text::{estimate_tokens, excerpt, plain},
};

use super::{
    document::{Document, Excerpt},
    finding::{Finding, Judge},
    passages::Passages,
    reader::{Question, Reader, SMALLEST_PART, describe, object, or_null},
    support::{is_alias, squeezed},
};
use crate::decisions::FolderDecisions;

/// A model that is asked for more at once passes over some.
const MOST_COLUMNS: u64 = 12;
/// What a cell and its quote may take of a reply.
const CELL_TOKENS: u64 = 100;
/// A document of up to this many tokens is read whole.
const SHORT: u64 = 2000;
/// So is one of which the best passages are more than this share.
const LARGEST_SHARE: f64 = 0.6;
/// A part begins this many bytes before the last one's end, so that no sentence is in neither.
const OVERLAP: usize = 300;
/// What stands between a form's labels and its values.
const SEPARATORS: [char; 2] = ['|', ':'];
const FORM: &str = "\nReply with a key for each. Give {\"quote\": at most 20 words of the document that \
                    state it, copied exactly, \"value\": the fact alone}, or null if the text above \
                    does not state it.";
const VALUE_FIRST: &str = "\nReply with a key for each. Give {\"value\": the bare name, date or figure, \
                           with nothing else, \"quote\": up to 12 words of the document with the value \
                           among them, copied exactly}. The value is null if the text above does not \
                           state it.";
const LIST_FORM: &str = " For a list, give an array of such objects.";

/// A cell for each of `columns`.
pub(super) async fn read(
    reader: &mut Reader<'_>,
    columns: &[&Column],
    decisions: &FolderDecisions,
) -> Result<Vec<Cell>, Stop> {
    let document = reader.document;
    let mut passages = (document.tokens() > SHORT).then(|| Passages::of(document));
    if let Some(passages) = &mut passages {
        passages.examples = examples(columns, decisions, &reader.tape).await?;
    }
    let most = (reader.reply_cap / CELL_TOKENS).clamp(1, MOST_COLUMNS) as usize;
    let group_size = columns.len().div_ceil(columns.len().div_ceil(most));
    let mut cells = Vec::new();
    for group in columns.chunks(group_size) {
        let mut searches = Vec::from_iter(group.iter().map(|column| Search::new(column)));
        if let Some(passages) = &passages {
            read_best_passages(reader, passages, &mut searches).await?;
        }
        read_on(reader, &mut searches).await?;
        cells.extend(searches.into_iter().map(|search| search.into_cell(document)));
    }
    doubt_a_blank_row(&mut cells, &document.text);
    Ok(cells)
}

/// A model that finds nothing in a form with the columns' own names has more likely given up than read.
fn doubt_a_blank_row(cells: &mut [Cell], text: &str) {
    if cells.iter().any(|cell| cell.status != CellStatus::NotStated) {
        return;
    }
    let fields =
        text.lines().filter(|it| it.contains(SEPARATORS)).flat_map(|it| it.split(SEPARATORS));
    let labels = HashMap::<_, _>::from_iter(fields.map(|it| (squeezed(it), it)));
    let named =
        cells.iter_mut().filter_map(|cell| Some((*labels.get(&squeezed(&cell.column))?, cell)));
    let named = Vec::from_iter(named);
    if named.len() > 1 {
        for (label, cell) in named {
            cell.doubt(format!("No fact was found, though the document has \"{}\".", label.trim()));
        }
    }
}

/// For each column, the quotes that people accepted in other documents, as the job first found them.
async fn examples(
    columns: &[&Column],
    decisions: &FolderDecisions,
    tape: &Tape,
) -> Result<BTreeMap<String, Vec<String>>, Stop> {
    let slot = tape.aside("examples");
    if let Some(seen) = slot.observed()? {
        return Ok(seen);
    }
    let mut examples = BTreeMap::new();
    for Column { name, .. } in columns {
        examples.insert(name.clone(), decisions.examples(name).await.map_err(Stop::failed)?);
    }
    Ok(slot.observe(async { examples }).await?)
}

/// The search for one cell.
struct Search<'c> {
    column: &'c Column,
    found: Vec<Cell>,
    is_settled: bool,
}

impl<'c> Search<'c> {
    fn new(column: &'c Column) -> Self {
        Self { column, found: Vec::new(), is_settled: false }
    }

    fn needs_all(&self) -> bool {
        needs_all(self.column)
    }

    fn into_cell(self, Document { path, text, .. }: &Document) -> Cell {
        let Self { column, mut found, .. } = self;
        found.sort_by_key(|cell| !column.list && cell.status == CellStatus::Doubtful);
        let mut distinct: Vec<Cell> = Vec::new();
        for cell in found {
            match distinct.iter_mut().find(|known| says_the_same(known, &cell, column)) {
                Some(known) if cell.status < known.status => *known = cell,
                Some(_) => {}
                None => distinct.push(cell),
            }
        }
        match column.list {
            _ if distinct.is_empty() => Cell::empty(path, 1, &column.name, CellStatus::NotStated),
            true => as_list(without_aliases(distinct, text)),
            false => as_one(distinct, column),
        }
    }
}

fn needs_all(column: &Column) -> bool {
    column.whole || column.list && column.look_for.is_empty()
}

/// A list's `cells` without a role such as "the Company" that only stands for its other names.
fn without_aliases(mut cells: Vec<Cell>, text: &str) -> Vec<Cell> {
    let names =
        Vec::from_iter(cells.iter().filter_map(|cell| Some(cell.value.as_str()?.to_owned())));
    cells.retain(|cell| !cell.suggestion.as_str().is_some_and(|it| is_alias(it, &names, text)));
    cells
}

fn is_good(finding: &[Cell]) -> bool {
    !finding.is_empty() && finding.iter().all(|cell| cell.status != CellStatus::Doubtful)
}

fn says_the_same(one: &Cell, other: &Cell, column: &Column) -> bool {
    match (one.given(), other.given()) {
        (Value::String(one), Value::String(other)) if column.kind.is_words() => {
            let (one, other) = (squeezed(one), squeezed(other));
            let may_be_longer = !column.list && column.options.is_empty();
            one == other || may_be_longer && (one.contains(&other) || other.contains(&one))
        }
        (one, other) => one == other,
    }
}

/// `cells` has the good ones first.
fn as_one(mut cells: Vec<Cell>, column: &Column) -> Cell {
    // What holds in one part holds in the document.
    let is_true = |cell: &Cell| column.kind == ColumnType::Boolean && cell.value == true;
    let mut cell = cells.remove(cells.iter().position(is_true).unwrap_or(0));
    if let Some(other) = cells.iter().find(|it| !it.value.is_null()).filter(|_| !is_true(&cell)) {
        let place = other.page.map(|page| format!(", on page {page}")).unwrap_or_default();
        cell.more_evidence.extend(other.evidence());
        cell.doubt(format!(
            "The document also gives {}{place}.",
            excerpt(&plain(&other.value), 100)
        ));
    }
    cell
}

fn as_list(cells: Vec<Cell>) -> Cell {
    let mut list = cells[0].clone();
    list.value = cells.iter().map(Cell::given).cloned().collect();
    list.more_evidence = cells[1..].iter().flat_map(Cell::evidence).collect();
    let worst = cells.into_iter().max_by_key(|cell| cell.status);
    (list.status, list.reason) = worst.map_or((list.status, None), |it| (it.status, it.reason));
    if list.status == CellStatus::Doubtful {
        list.suggestion = list.value.take();
    }
    list
}

async fn read_best_passages(
    reader: &mut Reader<'_>,
    passages: &Passages,
    searches: &mut [Search<'_>],
) -> Result<(), Stop> {
    let document = reader.document;
    let fits_whole = document.tokens() <= reader.room;
    if fits_whole && searches.iter().any(Search::needs_all) {
        return Ok(());
    }
    let narrow = Vec::from_iter(searches.iter_mut().filter(|search| !search.needs_all()));
    let columns = Vec::from_iter(narrow.iter().map(|search| search.column));
    let ranges = passages.best_for(&columns, reader.room);
    let best = document.excerpt(&ranges);
    let tokens = best.tokens();
    let is_most = tokens as f64 > LARGEST_SHARE * document.tokens() as f64;
    let is_too_much = tokens > reader.room || best.has_too_many_images();
    if columns.is_empty() || ranges.is_empty() || is_too_much || is_most && fits_whole {
        return Ok(());
    }
    let findings = ask(reader, &best, &columns, true).await?.unwrap_or_default();
    for (search, finding) in narrow.into_iter().zip(findings) {
        // With some of a list found where it should be, the other parts would only add mistakes.
        let is_placed = search.column.list && finding.chunks(1).any(is_good);
        if !is_placed && !is_good(&finding) {
            continue;
        }
        // That something is so takes one passage to show, and that it is not takes all.
        search.is_settled = finding[0].value != false;
        search.found = finding;
    }
    Ok(())
}

async fn read_on(reader: &mut Reader<'_>, searches: &mut [Search<'_>]) -> Result<(), Stop> {
    let document = reader.document;
    let (mut start, mut room) = (0, reader.room);
    while start < document.text.len() && searches.iter().any(|search| !search.is_settled) {
        let open = Vec::from_iter(searches.iter_mut().filter(|search| !search.is_settled));
        let columns = Vec::from_iter(open.iter().map(|search| search.column));
        let part = document.part(start, room);
        let text = document.excerpt(std::slice::from_ref(&part));
        // The reply for single values is no shorter for a much smaller part.
        let is_useful = |room: &u64| *room >= SHORT / 2 || columns.iter().any(|column| column.list);
        let smaller = smaller_room(document, &part, room).filter(is_useful);
        let Some(findings) = ask(reader, &text, &columns, smaller.is_some()).await? else {
            room = smaller.unwrap_or(room);
            continue;
        };
        for (search, finding) in open.into_iter().zip(findings) {
            let is_enough = !search.column.whole && !search.column.list && is_good(&finding);
            search.is_settled = is_enough && finding[0].value != false;
            search.found.extend(finding);
        }
        let back = document.text.floor_char_boundary(part.end.saturating_sub(OVERLAP));
        let overlaps = part.len() > 4 * OVERLAP && !document.has_picture_in(&(back..part.end));
        start = if overlaps && part.end < document.text.len() { back } else { part.end };
    }
    Ok(())
}

/// The room for about half of `part`, unless that cannot be made smaller.
pub(super) fn smaller_room(document: &Document, part: &Range<usize>, room: u64) -> Option<u64> {
    let half = match document.has_picture_in(part) {
        true => room / 2,
        false => estimate_tokens(&document.text[part.clone()]) / 2,
    };
    let mut halves = std::iter::successors(Some(half), |room| Some(room / 2));
    let is_shorter = |room: &u64| document.part(part.start, *room).end < part.end;
    halves.by_ref().take_while(|room| *room >= SMALLEST_PART / 4).find(is_shorter)
}

async fn ask(
    reader: &mut Reader<'_>,
    text: &Excerpt,
    columns: &[&Column],
    can_shrink: bool,
) -> Result<Option<Vec<Finding>>, Stop> {
    let Reader { document, quotes_poorly, .. } = *reader;
    let field = |column: &&Column| {
        let (quote, value) =
            (("quote", reader.text_schema()), ("value", reader.value_schema(column)));
        let list = |entry| json!({"type": "array", "items": entry});
        let schema = match (quotes_poorly, column.list) {
            (true, true) => list(object([value, quote])),
            (false, true) => list(object([quote, value])),
            // About to write a bare value, and left the choice of `{` or `null`, it takes null.
            (true, false) => object([(value.0, or_null(value.1)), quote]),
            (false, false) => or_null(object([quote, value])),
        };
        (column.name.clone(), schema)
    };
    let lines = String::from_iter(columns.iter().map(|column| describe(column)));
    let of_lists = if columns.iter().any(|column| column.list) { LIST_FORM } else { "" };
    let form = if quotes_poorly { VALUE_FIRST } else { FORM };
    let question = Question {
        background: None,
        text: format!("Give these facts:{lines}{form}{of_lists}"),
        schema: object(columns.iter().map(field)),
        can_shrink,
        is_dense: columns.iter().any(|it| it.list) && !columns.iter().any(|it| needs_all(it)),
    };
    let judge = |reply: &Value, shown: &Excerpt, first: Option<Vec<Finding>>| {
        let judge = |column| Judge { document, shown, column, may_requote: quotes_poorly };
        let judged = columns.iter().map(|column| judge(column).finding_in(reply));
        let mut findings = Vec::from_iter(judged);
        let has_failed = |finding: &Finding| !finding.is_empty() && !is_good(finding);
        let pairs = findings.iter_mut().zip(first.into_iter().flatten());
        for ((second, first), column) in pairs.zip(columns) {
            let is_unusable = has_failed(second) && second[0].suggestion.is_null();
            // To withdraw a figure does not unsay the true words that it was worked out from.
            let is_withdrawn = second.is_empty()
                && column.kind == ColumnType::Number
                && first.iter().any(|it| {
                    it.file.is_some()
                        && it.quote.as_ref().is_some_and(|it| it.contains(char::is_numeric))
                });
            if !has_failed(&first) || is_unusable || is_withdrawn {
                *second = first;
            }
        }
        let failed = findings.iter().flatten().filter(|cell| cell.status == CellStatus::Doubtful);
        let defect = |cell: &Cell| {
            format!("{}: {}", cell.column, cell.reason.as_deref().unwrap_or_default())
        };
        let defects = failed.map(defect).collect();
        (findings, defects)
    };
    reader.ask(text, question, judge).await
}

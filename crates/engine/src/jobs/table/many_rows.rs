//! The many rows of a document, part by part. Code finds each row in the text by its first words, and
//! checks its values against the lines there. The next part begins at the last row, which may have
//! been cut, so each row comes from a part that holds all of it.

use std::{cell::LazyCell, ops::Range};

use serde_json::{Value, json};
use taskloom_agent::{Section, Stop};
use taskloom_protocol::{
    Cell, CellStatus, Column, ColumnType, Doubt, DoubtKind,
    text::{excerpt, plain, prefix_within},
};

use super::{
    document::{Document, Excerpt},
    headings::later_heading,
    one_row::smaller_room,
    passages::Passages,
    reader::{Question, Reader, SMALLEST_PART, describe, object, or_blank, or_null},
    row_finder::RowFinder,
    shortfall::{
        Shapes, StatedTotal, has_amount, is_a_total, list_of_amounts, missed_codes, missed_totals,
    },
    support::{is_blank, support},
};

/// A reply is longer than the rows that it is of, and a model that has given many stops early.
const LARGEST_PART: u64 = 3000;
/// How much of the document's start, and of the text before a part, goes with it.
const BACKGROUND_TOKENS: u64 = 150;
const BACKGROUND_BYTES: usize = 500;
const LONGEST_QUOTE: usize = 400;
const START: &str = "_start";
/// Anthropic enforces no schema with over 16 unions, and a value that may be null is one.
const MOST_NULLABLE: usize = 16;
const FORM: &str = "\nReply {\"rows\": [...], \"totals\": [...]}, with every row in the order of \
                    the text. A row has \"_start\", its first five words copied exactly, and a key \
                    for each value, or null where it has none. A heading, a subtotal or a total is \
                    no row. In \"totals\" give each total of a column, or count of the rows, that \
                    the text prints for the whole document, as {\"of\": the column or \"rows\", \
                    \"quote\": its words, \"value\"}.";

struct Row {
    /// Where it starts, unless it was read off a picture or is not in the text.
    start: Option<usize>,
    cells: Vec<Cell>,
}

/// What one part came to.
#[derive(Default)]
struct Yield {
    rows: Vec<Row>,
    totals: Vec<StatedTotal>,
    /// Where the next part starts.
    next: usize,
    /// The lines that look like rows, and are none of them.
    passed_over: Vec<usize>,
    is_malformed: bool,
}

/// The cells of all the rows, and the doubts about their number.
pub(super) async fn read(
    reader: &mut Reader<'_>,
    row: &str,
    columns: &[Column],
) -> Result<(Vec<Cell>, Vec<Doubt>), Stop> {
    let document = reader.document;
    let passages = LazyCell::new(|| Passages::of(document));
    let narrowing = columns.iter().filter(|column| !column.look_for.is_empty());
    let mentions = Vec::from_iter(narrowing.flat_map(|it| passages.mentions(it).cloned()));
    drop(passages);
    let (mut rows, mut totals, mut doubts) = (Vec::<Row>::new(), Vec::new(), Vec::new());
    let (mut shapes, mut passed_over) = (Shapes::default(), Vec::new());
    let mut room = reader.room.min((reader.reply_cap / 2).clamp(SMALLEST_PART, LARGEST_PART));
    let (mut start, mut had_rows) = (0, false);
    while start < document.text.len() {
        let range = document.part(start, room);
        let is_mentioned = mentions.iter().any(|it| it.start < range.end && range.start < it.end);
        if !mentions.is_empty() && !is_mentioned && !had_rows && !document.has_picture_in(&range) {
            start = range.end;
            continue;
        }
        let smaller = smaller_room(document, &range, room);
        let text = document.excerpt(std::slice::from_ref(&range));
        let part =
            Part { document, columns, range, shown: &text, before: rows.last(), shapes: &shapes };
        let question = part.question(reader, row, smaller.is_some());
        let judge = |reply: &Value, shown: &Excerpt, first: Option<Yield>| {
            let part = Part { shown, range: part.range.clone(), ..part };
            let found = part.judge(reply);
            let found = first.filter(|_| found.is_malformed).unwrap_or(found);
            let defects = part.defects(&found);
            (found, defects)
        };
        let Some(found) = reader.ask(&text, question, judge).await? else {
            room = smaller.unwrap_or(room);
            continue;
        };
        if found.is_malformed {
            let message =
                format!("The model gave no rows for the text{}.", on_page(document, start));
            doubts.push(Doubt::new(DoubtKind::Incomplete, message));
        }
        (start, had_rows) = (found.next, !found.rows.is_empty());
        found.rows.iter().filter_map(|row| row.start).for_each(|at| shapes.add(document, at));
        rows.extend(found.rows);
        totals.extend(found.totals);
        passed_over.extend(found.passed_over);
    }
    if let Some(&first) = passed_over.first().filter(|_| are_rows(&passed_over, &rows)) {
        let (count, line) = (passed_over.len(), excerpt(document.line_at(first), 100));
        let place = on_page(document, first);
        let message = format!("{count} lines look like rows and were not taken, as{place}: {line}");
        doubts.push(Doubt::new(DoubtKind::Incomplete, message));
    }
    for (number, row) in (1..).zip(&mut rows) {
        row.cells.iter_mut().for_each(|cell| cell.row = number);
    }
    let mut cells = Vec::from_iter(rows.into_iter().flat_map(|row| row.cells));
    doubts.extend(
        missed_totals(document, &totals, &cells).into_iter().chain(missed_codes(document, &cells)),
    );
    if cells.is_empty() {
        let blank = |it: &Column| Cell::empty(&document.path, 0, &it.name, CellStatus::NotStated);
        cells.extend(columns.iter().map(blank));
        let amount = columns.iter().position(|column| column.kind == ColumnType::Number);
        if let Some((column, line)) = amount.zip(list_of_amounts(&document.text)) {
            let line = excerpt(line.trim(), 100);
            cells[column]
                .doubt(format!("No row was found, though there are lines such as: {line}"));
        }
    }
    Ok((cells, doubts))
}

/// Beside many rows, as many like lines are the rows' own further lines.
fn are_rows(lookalikes: &[usize], rows: &[Row]) -> bool {
    lookalikes.len() < rows.len() || lookalikes.len() > 4 * rows.len()
}

fn on_page(document: &Document, position: usize) -> String {
    document.page_at(position).map(|page| format!(" on page {page}")).unwrap_or_default()
}

struct Part<'a> {
    document: &'a Document,
    columns: &'a [Column],
    range: Range<usize>,
    shown: &'a Excerpt,
    /// The last row of the parts before it.
    before: Option<&'a Row>,
    shapes: &'a Shapes,
}

impl Part<'_> {
    /// The document's start, which may name the columns, and the lines just before the part.
    fn background(&self) -> [Range<usize>; 2] {
        let text = &self.document.text[..self.range.start];
        let opening = prefix_within(text, BACKGROUND_TOKENS).len();
        let last = text.floor_char_boundary(text.len().saturating_sub(BACKGROUND_BYTES));
        [0..opening, last.max(opening)..text.len()]
    }

    fn question(&self, reader: &Reader<'_>, row: &str, can_shrink: bool) -> Question {
        let is_wide = self.columns.len() > MOST_NULLABLE;
        let field = |column: &Column| {
            let value = reader.value_schema(column);
            let schema = match column.kind {
                _ if column.list => json!({"type": "array", "items": value}),
                ColumnType::Boolean => or_null(value),
                _ if is_wide => or_blank(value),
                _ => or_null(value),
            };
            (column.name.clone(), schema)
        };
        let fields = [(START.to_owned(), reader.text_schema())].into_iter();
        let numbers = self.columns.iter().filter(|it| it.kind == ColumnType::Number);
        let summed = Vec::from_iter(numbers.map(|it| &*it.name).chain(["rows"]));
        let total = object([
            ("of", json!({"type": "string", "enum": summed})),
            ("quote", reader.text_schema()),
            ("value", json!({"type": ["number", "string"]})),
        ]);
        let list = |items: Value| json!({"type": "array", "items": items});
        let rows = list(object(fields.chain(self.columns.iter().map(field))));
        let background = (self.range.start > 0).then(|| {
            let mut text = self.background().map(|it| &self.document.text[it]).join("\n[...]\n");
            if let Some(Row { cells, .. }) = self.before {
                let values =
                    Value::from_iter(cells.iter().map(|it| (&*it.column, it.value.clone())));
                text += &format!("\nThe last row that was taken: {values}");
            }
            Section::new("earlier in the file; take no rows from it", text)
        });
        let lines = String::from_iter(self.columns.iter().map(describe));
        let blanks = if is_wide { " In place of null, give \"\"." } else { "" };
        Question {
            background,
            text: format!("One row is {row}. Give these values of each:{lines}{FORM}{blanks}"),
            schema: object([("rows", rows), ("totals", list(total))]),
            can_shrink,
            is_dense: false,
        }
    }

    fn judge(&self, reply: &Value) -> Yield {
        let Self { document, range, .. } = self;
        let Some(given) = reply["rows"].as_array() else {
            return Yield { next: range.end, is_malformed: true, ..Yield::default() };
        };
        let mut finder = RowFinder::new(&document.text, range.clone());
        let background = self.background().map(|range| RowFinder::new(&document.text, range));
        let mut placed = Vec::new();
        for row in given {
            let words = plain(&row[START]);
            let start = finder.take(&words, row);
            let is_a_row = match start {
                Some(start) => !is_a_total(document.line_at(start)),
                None => !background.iter().any(|it| it.has(&words)),
            };
            if is_a_row {
                placed.push((start, row));
            }
        }
        if placed.iter().all(|(start, _)| start.is_some()) {
            placed.sort_by_key(|(start, _)| *start);
        }
        let mut starts = Vec::from_iter(placed.iter().filter_map(|(start, _)| *start));
        starts.sort_unstable();
        let mut shapes = self.shapes.clone();
        starts.iter().for_each(|&start| shapes.add(document, start));
        let mut passed_over = shapes.lookalikes(document, range, &starts);
        let may_go_on = |last: &usize| {
            *last > range.start
                && !document.has_picture_in(range)
                && (range.end < document.text.len() || passed_over.iter().any(|it| it > last))
        };
        let next = starts.last().copied().filter(may_go_on).unwrap_or(range.end);
        passed_over.retain(|line| *line < next);

        let mut rows: Vec<Row> = Vec::new();
        for (start, given) in placed.into_iter().filter(|(start, _)| *start != Some(next)) {
            let cell = |(index, column): (usize, &Column)| {
                let above = rows.last().or(self.before).map(|row| &row.cells[index]);
                self.cell(column, given, start, &starts, above)
            };
            let cells = self.columns.iter().enumerate().map(cell).collect();
            rows.push(Row { start, cells });
        }
        let totals = reply["totals"].as_array().into_iter().flatten();
        let totals = totals.filter_map(|total| StatedTotal::of(total, document)).collect();
        Yield { rows, totals, next, passed_over, is_malformed: false }
    }

    /// `starts` are those of all the part's rows, in order.
    fn cell(
        &self,
        column: &Column,
        row: &Value,
        start: Option<usize>,
        starts: &[usize],
        above: Option<&Cell>,
    ) -> Cell {
        let Document { path, text, notation, .. } = self.document;
        let mut cell = Cell::empty(path, 0, &column.name, CellStatus::NotStated);
        let given = row[&column.name].get("value").unwrap_or(&row[&column.name]);
        let values = given.as_array().filter(|_| column.list);
        let values = values.map_or(std::slice::from_ref(given), Vec::as_slice);
        let values = Vec::from_iter(values.iter().filter(|value| !is_blank(value)));
        if values.is_empty() {
            return cell;
        }
        let in_text = |quote: &str| {
            let all = values.iter().map(|value| support(column, value, quote, *notation));
            let (typed, statuses): (Vec<_>, Vec<_>) =
                all.collect::<Result<Vec<_>, _>>()?.into_iter().unzip();
            let value = if column.list { typed.into() } else { typed[0].clone() };
            Ok::<_, String>((value, statuses.into_iter().max().unwrap_or(CellStatus::Quoted)))
        };
        let checked_in = |range: Range<usize>| {
            let (value, status) = in_text(&text[range.clone()]).ok()?;
            (status == CellStatus::Checked).then_some((value, status, range))
        };
        let found = start.ok_or_else(|| "The text has no row that starts so.".to_owned()).and_then(
            |start| {
                let end = starts.iter().find(|it| **it > start).map_or(self.range.end, |it| *it);
                let lines = Vec::from_iter(self.document.lines_in(start..end));
                // A value may be wrapped, or stand in a heading over several rows.
                let wrapped =
                    || lines.windows(2).find_map(|pair| checked_in(pair[0].start..pair[1].end));
                let in_heading = || {
                    let earlier =
                        self.background().into_iter().chain(Some(self.range.start..start));
                    let lines = Vec::from_iter(earlier.flat_map(|it| self.document.lines_in(it)));
                    let headings = lines.into_iter().rev().filter(|it| {
                        !starts.contains(&it.start) && !self.shapes.has(&text[it.clone()])
                    });
                    headings
                        .filter_map(checked_in)
                        .map(|(value, _, at)| (value, CellStatus::Quoted, at))
                        .next()
                };
                let found =
                    lines.iter().cloned().find_map(checked_in).or_else(wrapped).or_else(in_heading);
                found.map_or_else(
                    || {
                        in_text(&text[start..end])
                            .map(|(value, status)| (value, status, start..end))
                    },
                    Ok,
                )
            },
        );
        let unchecked = || in_text(&plain(given)).ok();
        match (found, above.filter(|it| it.status == CellStatus::Quoted)) {
            (Ok((value, status, place)), _) => {
                (cell.value, cell.status) = (value, status);
                cell.quote = Some(prefix_of(text[place.clone()].trim(), LONGEST_QUOTE).to_owned());
                (cell.file, cell.page) = (Some(path.clone()), self.document.page_at(place.start));
            }
            // Its heading may be in an earlier part.
            (Err(_), Some(above))
                if start.is_some() && unchecked().is_some_and(|it| it.0 == above.value) =>
            {
                cell = above.clone();
            }
            (Err(reason), _) => match unchecked().filter(|_| self.shown.is_all_pictures) {
                Some((value, _)) => (cell.value, cell.status) = (value, CellStatus::Unchecked),
                None => {
                    cell.value = given.clone();
                    cell.quote = row[START].as_str().map(str::to_owned);
                    cell.page = start.and_then(|start| self.document.page_at(start));
                    cell.doubt(reason.replace("The quote", "Its row"));
                }
            },
        }
        let heading = cell.quote.as_deref().filter(|_| cell.status == CellStatus::Quoted);
        let is_above = |&(heading, start): &(&str, usize)| {
            !text[start..self.range.end.max(start)].starts_with(heading)
        };
        let later = heading.zip(start).filter(is_above).and_then(|(heading, start)| {
            later_heading(heading, plain(given).trim(), &text[..start])
        });
        if let Some(later) = later {
            cell.quote = row[START].as_str().map(str::to_owned);
            cell.doubt(format!("Its row stands under \"{}\".", excerpt(later, 100)));
        }
        cell
    }

    fn defects(&self, found: &Yield) -> Vec<String> {
        let form = found.is_malformed.then(|| "The reply has no array \"rows\".".to_owned());
        let are_few = are_rows(&found.passed_over, &found.rows);
        let missed = found.passed_over.iter().filter(|_| are_few).map(|&line| {
            format!("This looks like a row too: {}", excerpt(self.document.line_at(line), 100))
        });
        let cells = found.rows.iter().flat_map(|row| &row.cells);
        let failed = cells.filter(|cell| cell.status == CellStatus::Doubtful).map(|cell| {
            let [start, reason] =
                [&cell.quote, &cell.reason].map(|it| it.as_deref().unwrap_or_default());
            format!("{} of the row \"{}\": {reason}", cell.column, excerpt(start, 100))
        });
        form.into_iter().chain(missed).chain(failed).chain(self.overlooked(found)).collect()
    }

    /// The amounts that the model may have overlooked. It may also be right that they are not asked for.
    fn overlooked(&self, found: &Yield) -> Vec<String> {
        let numbers = |row: &Row| {
            let cells = row.cells.iter().zip(self.columns);
            cells
                .filter(|(it, column)| column.kind == ColumnType::Number && !it.given().is_null())
                .count()
        };
        if found.rows.is_empty() && self.before.is_none() {
            let asks_for_one = self.columns.iter().any(|it| it.kind == ColumnType::Number);
            let line =
                list_of_amounts(&self.document.text[self.range.clone()]).filter(|_| asks_for_one);
            return Vec::from_iter(line.map(|it| format!("Is this no row: {}", excerpt(it, 100))));
        }
        let (with, without): (Vec<_>, Vec<_>) = found.rows.iter().partition(|row| numbers(row) > 0);
        let are_few = without.len() * 2 <= with.len();
        let lines = without.iter().filter_map(|row| Some(self.document.line_at(row.start?)));
        let lines = lines.filter(|line| are_few && has_amount(line));
        lines
            .map(|it| format!("This row has no number. Is that right: {}", excerpt(it, 100)))
            .collect()
    }
}

fn prefix_of(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

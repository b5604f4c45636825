//! Tells a sheet's header and data from the titles, units, totals and remarks around them. No row
//! below the header is left out without a note.

use std::{collections::HashSet, sync::LazyLock};

use regex::Regex;
use taskloom_protocol::text::excerpt;

use super::{Cell, Format, Grid, Note, Row, check_size, column::is_missing};

static TOTAL_LABEL: LazyLock<Regex> = LazyLock::new(|| {
    let words =
        "(sub)?totals?|sum|gesamt|(gesamt|zwischen)?summe|totale|totaal|suma|somme|итого|всего";
    Regex::new(&format!(r"(?i)\b({words})\b|[合总總小][计計]|합계")).expect("a valid pattern")
});

/// Finds the header among `rows`, and keeps the data below it.
pub(super) fn find(mut rows: Vec<Row>, format: Format) -> Result<Grid, String> {
    let is_marked = format == Format::HtmlWithHeader;
    let position = if is_marked { 0 } else { header_position(&rows).ok_or("it is empty")? };
    let width = rows.iter().map(|row| row.cells.len()).max().unwrap_or(0);
    check_size(width * rows.len(), width)?;
    let titles: Vec<_> = rows.drain(..position).collect();

    let mut grid = Grid {
        names: vec![String::new(); width],
        rows,
        title: titles.first().map(Row::summary),
        ..Grid::default()
    };
    let line = grid.rows[0].line;
    if !is_marked && !may_be_header(&grid.rows[0]) {
        let text = format!("Line {line} holds numbers, so it was read as data, not a header.");
        grid.note("no header", text);
        return Ok(grid);
    }
    let header = grid.rows.remove(0);
    if !is_marked && !header.is_labels() {
        let text = format!("Line {line} was read as the header, though it may be data.");
        grid.note("doubtful header", text);
    }
    grid.names = (0..width).map(|column| header.cell(column).to_string()).collect();
    grid.header_line = Some(line);
    grid.leave_out_remarks(&header);
    if matches!(format, Format::Delimited(_)) {
        grid.check_widths(&header)?;
    }
    grid.leave_out_repeats(&header, titles.first());
    grid.leave_out_units();
    grid.leave_out_totals();
    Ok(grid)
}

/// Whether it has no numbers but years.
pub(super) fn may_be_header(row: &Row) -> bool {
    let is_year = |number: f64| number.fract() == 0.0 && (1900.0..2200.0).contains(&number);
    row.values().flat_map(Cell::readings).all(is_year)
}

/// The first row that is about as wide as the data, unless fuller names stand just below it.
pub(super) fn header_position(rows: &[Row]) -> Option<usize> {
    let mut widths: Vec<_> = rows.iter().take(200).map(Row::filled).collect();
    widths.sort_unstable();
    let usual = *widths.get(widths.len() * 3 / 4)?;
    if let [_title, name, value, ..] = rows
        && usual == 1
        && name.follows_blank
        && name.is_labels()
        && !value.is_labels()
    {
        return Some(1);
    }
    let is_caption = |row: &Row| {
        let label = row.values().next().and_then(Cell::text).unwrap_or("");
        row.filled() * 2 <= usual || row.filled() <= 2 && label.ends_with([':', '：'])
    };
    let first = rows.iter().position(|row| !is_caption(row)).unwrap_or(0);
    let distinct = |row: &Row| row.values().map(Cell::to_string).collect::<HashSet<_>>().len();
    let mut header = first;
    let mut widest = distinct(&rows[first]);
    for (position, pair) in rows.windows(2).enumerate().skip(first + 1).take(10) {
        if distinct(&pair[0]) > widest && pair[0].is_labels() && !pair[1].is_labels() {
            header = position;
        }
        widest = widest.max(distinct(&pair[0]));
    }
    Some(header)
}

impl Grid {
    fn note(&mut self, topic: &'static str, text: String) {
        self.notes.push(Note { topic, text });
    }

    fn leave_out(&mut self, unwanted: &[bool], what: &'static str) {
        let mut unwanted = unwanted.iter();
        let gone = self.rows.extract_if(.., |_| unwanted.next() == Some(&true));
        let lines: Vec<_> = gone.map(|row| row.line.to_string()).collect();
        if !lines.is_empty() {
            let lines = lines.join(", ");
            let lines = excerpt(&lines, 80);
            self.note(what, format!("Left out as {what}: line {lines}."));
        }
    }

    /// Lone texts under a table whose rows are otherwise full.
    fn leave_out_remarks(&mut self, header: &Row) {
        let Some(last) = self.rows.iter().rposition(|row| !row.is_lone_text()) else { return };
        let after_gap = self.rows.get(last + 1).is_some_and(|row| row.follows_blank);
        let is_full = |row: &Row| row.filled() > 2;
        if header.filled() > 1
            && (after_gap
                || self.rows[..=last].iter().all(is_full)
                    && self.rows[last + 1..].iter().all(|row| row.cells.len() == 1))
        {
            let unwanted: Vec<_> = (0..self.rows.len()).map(|row| row > last).collect();
            self.leave_out(&unwanted, "a remark under the table");
        }
    }

    /// A printed report starts each page with its title and header again.
    fn leave_out_repeats(&mut self, header: &Row, title: Option<&Row>) {
        let is_repeat = |row: &Row| {
            row.cells == header.cells || title.is_some_and(|title| row.cells == title.cells)
        };
        if header.filled() > 1 {
            let repeats: Vec<_> = self.rows.iter().map(is_repeat).collect();
            self.leave_out(&repeats, "a repeated header");
        }
    }

    /// A row of delimited text has as many cells as it had fields, so a shifted value shows.
    fn check_widths(&mut self, header: &Row) -> Result<(), String> {
        let width = header.cells.len();
        let all_end_empty = self.rows.iter().all(|row| row.cells.len() > width);
        let overflows = |row: &&Row| {
            row.cells.iter().skip(width).any(|cell| !cell.is_empty() || !all_end_empty)
        };
        if let Some(Row { line, cells, .. }) = self.rows.iter().find(overflows) {
            return Err(format!(
                "line {line} has {} fields and the header (line {}) has {width}; a value that \
                 contains the separator must be in quotes",
                cells.len(),
                header.line
            ));
        }
        let named = header.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |it| it + 1);
        if let Some(Row { line, .. }) = self.rows.iter().find(|row| row.cells.len() < named) {
            self.note(
                "short row",
                format!(
                    "Line {line} has fewer fields than the header; the rest were taken as empty."
                ),
            );
        }
        Ok(())
    }

    /// A first row whose every word stands over a number or a date, or in brackets.
    fn leave_out_units(&mut self) {
        let [first, second, ..] = self.rows.as_slice() else { return };
        let is_unit = |(column, cell): (usize, &Cell)| {
            cell.text().is_none_or(|text| {
                let below = second.cell(column);
                is_missing(text) || text.starts_with(['(', '[']) || !below.is_label()
            })
        };
        let says_something = first.values().filter_map(Cell::text).any(|text| !is_missing(text));
        if self.names.len() > 1
            && says_something
            && first.is_labels()
            && first.cells.iter().enumerate().all(is_unit)
        {
            self.leave_out(&[true], "a row of units");
        }
    }

    /// A word alone does not make a total, since a customer may be called Total: it must add up.
    fn leave_out_totals(&mut self) {
        let zeros = vec![[0.0; 2]; self.names.len()];
        let mut overall = zeros.clone();
        let mut section = zeros.clone();
        let mut unwanted = vec![false; self.rows.len()];
        let mut suspect = None;
        for (position, row) in self.rows.iter().enumerate() {
            let labelled = row.values().filter_map(Cell::text).any(is_total_label);
            let is_last = position + 1 == self.rows.len() && position >= 2;
            if labelled || is_last {
                let numbers = row.values().filter(|cell| cell.readings().next().is_some()).count();
                let sums = sums_matched(row, &overall).max(sums_matched(row, &section));
                let sparse = position > 0 && row.filled() < self.rows[position - 1].filled();
                let adds_up = sums > 0 && sums == numbers;
                if labelled && sums > 0 && (position >= 2 || sparse) || adds_up && sparse {
                    unwanted[position] = true;
                    section.clone_from(&zeros);
                    continue;
                }
                if labelled && numbers > 0 && (sparse || is_last) || adds_up && position >= 3 {
                    suspect.get_or_insert(row.line);
                }
            }
            for (column, cell) in row.cells.iter().enumerate() {
                for (reading, number) in cell.by_mark().into_iter().enumerate() {
                    overall[column][reading] += number.unwrap_or(0.0);
                    section[column][reading] += number.unwrap_or(0.0);
                }
            }
        }
        self.leave_out(&unwanted, "a total of the rows above");
        if let Some(line) = suspect {
            let advice = "It is counted as data; exclude it if it is one.";
            self.note("doubtful total", format!("Line {line} may be a total. {advice}"));
        }
    }
}

fn sums_matched(row: &Row, sums: &[[f64; 2]]) -> usize {
    let matches = |(cell, sums): &(&Cell, &[f64; 2])| {
        let is_sum = |(number, sum): (Option<f64>, &f64)| {
            number.is_some_and(|it| it != 0.0 && (it - sum).abs() < 0.006_f64.min(it.abs() / 1e3))
        };
        cell.by_mark().into_iter().zip(*sums).any(is_sum)
    };
    row.cells.iter().zip(sums).filter(matches).count()
}

fn is_total_label(text: &str) -> bool {
    text.len() <= 40 && TOTAL_LABEL.is_match(text)
}

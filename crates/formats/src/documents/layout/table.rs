//! Which rows make a table, which of its lines make one row, and whether it goes on with another.

use std::sync::LazyLock;

use regex::Regex;

use super::{
    Rules, Word,
    columns::{Columns, is_figure, is_ruled_band},
    merged,
    row::{self, Row, extent},
};
use crate::documents::grid::{Grid, GridCell};

/// As a share of the font's size.
pub(super) const LARGEST_ROW_STEP: f32 = 3.6;
/// Lines of one cell are closer than this.
const LARGEST_LINE_STEP: f32 = 1.45;
/// Lines that are closer stand side by side.
const OVERLAPPING_STEP: f32 = 0.85;
/// Of one phrase each, in a row: headings, or the lines of a long cell.
const MOST_LONE_LINES: usize = 4;
/// A page's header takes no more.
const MOST_LINES_ABOVE_A_CONTINUATION: usize = 6;

pub(super) struct Table {
    pub grid: Grid,
    /// Among the document's tables.
    pub position: usize,
    pub columns: Columns,
    /// Whether it has no header, and is set in the columns of the table before it.
    pub is_remainder: bool,
    /// The line above it, or above the last of its parts.
    pub title: String,
    /// That line's size, its left edge and its height over the table.
    pub title_setting: Option<[f32; 3]>,
}

/// How many of the first `rows` are a table. Fewer than two are none.
pub(super) fn length(rows: &[Row], rules: &Rules) -> usize {
    let Some(mut model) = rows.first().filter(|row| !row.gaps.is_empty()) else { return 0 };
    let (mut length, mut parted_rows, mut is_interrupted) = (1, 1, false);
    for (index, row) in rows.iter().enumerate().skip(1) {
        let above = &rows[index - 1];
        let step = (row.baseline - above.baseline) / above.size.min(row.size);
        let is_in_frame = model.walls.len() > 2 && share_a_frame(above, row, rules);
        if !is_in_frame {
            if is_at_a_frame(rows, index)
                || step >= LARGEST_ROW_STEP && !is_last_row_set_apart(rows, index, step)
                || index - length > MOST_LONE_LINES
                || starts_anew(&rows[..index], row, rules)
            {
                break;
            }
            let is_alike = leaves_gaps(row, model) && leaves_gaps(model, row);
            // A long label or a remark may run across the columns, if rows of figures then go on.
            let is_remark = !is_alike && model.gaps.len() > 1 && row.gaps.len() < 2;
            let has_figures = || {
                !is_heading(&Vec::from_iter(row.phrases().map(|it| GridCell::Text(row::text(it)))))
            };
            if is_remark || is_interrupted && row.gaps.is_empty() {
                is_interrupted = true;
                continue;
            } else if !is_alike || is_interrupted && !has_figures() {
                break;
            }
            is_interrupted = false;
        }
        if !row.gaps.is_empty() && (row.walls.len() > 2 || !is_in_frame) {
            model = row;
            parted_rows += 1;
        } else if row.gaps.len() * 2 >= model.gaps.len() {
            // Only the header may have upright rules.
            parted_rows += 1;
        }
        let ends_a_cell = length == index
            && step < LARGEST_LINE_STEP
            && model.gaps.first().is_some_and(|gap| row.extent().start > gap.start);
        let starts_level = |it: &[Word]| (it[0].left - row.extent().start).abs() < 0.05 * row.size;
        // Beside a clause's number, it is only prose that is indented.
        let is_label = |it: &[Word]| row::text(it).matches(char::is_alphabetic).count() > 3;
        let is_in_a_later_column = length == index
            && parted_rows > 1
            && model.phrases().skip(1).any(starts_level)
            && model.phrases().next().is_some_and(is_label);
        if is_in_frame || ends_a_cell || is_in_a_later_column || !row.gaps.is_empty() {
            length = index + 1;
        }
    }
    if parted_rows > 1 { length } else { 0 }
}

/// Whether the row at `index` is alone after a blank line, with its figures under those of the rows above.
fn is_last_row_set_apart(rows: &[Row], index: usize, step: f32) -> bool {
    let ends = |row: &Row| {
        let figures = row.phrases().skip(1).filter(|it| is_figure(&row::text(it)));
        Vec::from_iter(figures.map(|it| extent(it).end))
    };
    let is_under_one =
        |end: &f32| rows[..index].iter().flat_map(ends).any(|it| (it - end).abs() < 0.5);
    let own = ends(&rows[index]);
    step < 2.0 * LARGEST_ROW_STEP
        && rows.get(index + 1).is_none_or(|next| next.gaps.is_empty())
        && !own.is_empty()
        && own.iter().all(is_under_one)
}

/// Whether `value` stands under one of several `labels`, and not the first, as on a form.
pub(super) fn is_under_a_label(labels: &Row, value: &Row) -> bool {
    let start = value.extent().start;
    value.gaps.is_empty()
        && value.baseline - labels.baseline < LARGEST_ROW_STEP * labels.size
        && labels.phrases().next().is_some_and(|it| row::text(it).contains(char::is_alphabetic))
        && labels.phrases().skip(1).any(|it| (it[0].left - start).abs() < labels.size)
        && leaves_gaps(value, labels)
}

/// Whether a grid of upright rules starts or ends above the row at `index`.
fn is_at_a_frame(rows: &[Row], index: usize) -> bool {
    let is_ruled = |index: Option<usize>| {
        index.and_then(|it| rows.get(it)).is_some_and(|it| it.walls.len() > 2)
    };
    let [before, above, row, after] =
        [-2, -1, 0, 1].map(|step| is_ruled(index.checked_add_signed(step)));
    if row { after && !above } else { above && before }
}

/// Whether `row` is a header that is set off from the rows above it, which are then a page's title.
fn starts_anew(above: &[Row], row: &Row, rules: &Rules) -> bool {
    let [.., last] = above else { return false };
    let is_set_off = || {
        row.baseline - last.baseline > 2.2 * row.size
            || row.phrases().all(|phrase| rules.part(last, row, phrase[0].left + 1.0))
    };
    above.len() <= 4
        && above.iter().all(|it| it.gaps.len() < row.gaps.len())
        && row.phrases().all(|phrase| !is_figure(&row::text(phrase)))
        && is_set_off()
}

fn share_a_frame(above: &Row, below: &Row, rules: &Rules) -> bool {
    let is_same =
        |a: Option<&f32>, b: Option<&f32>| a.zip(b).is_some_and(|(a, b)| (a - b).abs() < 2.0);
    let between = above.baseline.midpoint(below.baseline - below.size);
    let is_unbroken = |side: f32| {
        let first = rules.upright.partition_point(|rule| rule.at < side - 2.0);
        let mut there = rules.upright[first..].iter().take_while(|rule| rule.at < side + 2.0);
        there.any(|rule| rule.passes(between))
    };
    below.walls.len() > 1
        && is_same(above.walls.first(), below.walls.first())
        && is_same(above.walls.last(), below.walls.last())
        && is_unbroken(below.walls[0])
}

/// Whether `row` covers few of the gaps of `other`, as a heading over two columns does.
fn leaves_gaps(row: &Row, other: &Row) -> bool {
    let covers = |phrase| {
        let phrase = extent(phrase);
        let is_inside =
            |gap: &&std::ops::Range<f32>| phrase.start < gap.start && gap.end < phrase.end;
        other.gaps.iter().filter(is_inside).count()
    };
    row.tight_phrases().map(covers).sum::<usize>() * 4 <= other.gaps.len()
}

impl Table {
    /// `earlier` is the last table of the page before.
    pub fn of(rows: &[Row], rules: &Rules, earlier: Option<&Self>, lines_above: usize) -> Self {
        // A column that is blank all down this page is known only from the one before.
        let fitting = earlier.filter(|earlier| earlier.columns.fit(rows));
        if let Some(earlier) = fitting.filter(|_| lines_above <= MOST_LINES_ABOVE_A_CONTINUATION) {
            let mut table = Self::in_columns(rows, rules, earlier.columns.clone());
            if !table.continues(earlier) && earlier.could_hold(&table.grid.rows[0]) {
                table.is_remainder = true;
                table.grid.header_rows = 0;
                return table;
            }
        }
        Self::in_columns(rows, rules, Columns::of(rows))
    }

    fn in_columns(rows: &[Row], rules: &Rules, columns: Columns) -> Self {
        let cells =
            |row| if is_ruled_band(row, rows) { columns.band(row) } else { columns.cells(row) };
        let lines = Vec::from_iter(rows.iter().map(cells));
        let mut grid = Grid::default();
        let mut lines_left = &lines[..];
        let mut firsts = Vec::new();
        for count in lines_per_row(rows, &lines, rules) {
            firsts.push(&rows[lines.len() - lines_left.len()]);
            let (row, rest) = lines_left.split_at(count);
            grid.rows.push(joined(row));
            lines_left = rest;
        }
        if rows.iter().any(|row| row.walls.len() > 2) {
            merged::join_down(&mut grid.rows, &firsts, &columns.middles(rows), rules);
        }
        grid.header_rows = header_rows(&grid.rows);
        mark_bands(&mut grid);
        Self {
            grid,
            position: 0,
            columns,
            is_remainder: false,
            title: String::new(),
            title_setting: None,
        }
    }

    /// Whether `row` has figures where this table's rows do, which a header would not.
    fn could_hold(&self, row: &[GridCell]) -> bool {
        let has_figures = |row: &[GridCell]| row.iter().any(|cell| is_figure(cell.text()));
        let is_band = row.iter().skip(1).all(|cell| *cell == GridCell::FromLeft);
        let (header, body) = self.grid.rows.split_at(self.header().len());
        is_band
            || !is_heading(row)
            // What looks like a year is an amount, unless the header has years too.
            || has_figures(row) && !header.iter().any(|it| has_figures(it)) && !row[0].text().is_empty()
            || !row[0].text().is_empty() && body.iter().any(|it| it[0] == row[0])
            || !self.grid.rows.iter().any(|row| has_figures(row))
    }

    /// Whether `row`, which stands alone at the top of the next page, is its last.
    pub fn is_ended_by(&self, row: &Row, lines_above: usize) -> bool {
        let figures =
            |row: &[GridCell]| Vec::from_iter(row.iter().map(|cell| is_figure(cell.text())));
        lines_above <= MOST_LINES_ABOVE_A_CONTINUATION
            && !row.gaps.is_empty()
            && self.columns.fit(std::slice::from_ref(row))
            && {
                let cells = self.columns.cells(row);
                !is_heading(&cells)
                    && self.grid.rows.iter().any(|it| figures(it) == figures(&cells))
            }
    }

    /// The first line `below` its `rows`, if that looks like one more but did not keep to the columns.
    pub fn stray_row(&self, rows: &[Row], below: &[Row]) -> Option<String> {
        let (last, next) = rows.last().zip(below.first())?;
        let usual_step =
            rows.windows(2).map(|it| it[1].baseline - it[0].baseline).fold(0.0, f32::max);
        let starts_alike = |row: &Row| (row.extent().start - next.extent().start).abs() < next.size;
        let cells = Vec::from_iter(next.phrases().map(|it| GridCell::Text(row::text(it))));
        let is_stray = last.walls.len() <= 2
            && next.baseline - last.baseline < 1.1 * usual_step
            && rows.iter().any(starts_alike)
            && !is_heading(&cells[1..]);
        is_stray.then(|| next.text())
    }

    fn header(&self) -> &[Vec<GridCell>] {
        &self.grid.rows[..self.grid.header_rows.max(1)]
    }

    pub fn continues(&self, earlier: &Self) -> bool {
        let is_as_wide = self.grid.rows[0].len() == earlier.grid.rows[0].len();
        self.is_remainder && is_as_wide
            || self.header() == earlier.header() && is_heading(&self.header()[0])
    }

    /// Whether their titles differ and are of one kind: they are set alike, or give one label two
    /// values, as "Holder: Ana" and "Holder: Bo" do.
    fn is_sibling_of(&self, other: &Self) -> bool {
        let is_paging = |title: &str| {
            let title = title.to_lowercase();
            let mut words = title.split(|it: char| !it.is_alphabetic());
            words.any(|word| matches!(word, "page" | "seite" | "cont" | "continued"))
        };
        let [label, other_label] = [self, other].map(|it| Some(it.title.split_once(' ')?.0));
        let is_set_alike = (self.title_setting.zip(other.title_setting))
            .is_some_and(|(a, b)| a.iter().zip(b).all(|(a, b)| (a - b).abs() < 1.0));
        self.title != other.title
            && (label.is_some() && label == other_label || is_set_alike)
            && [self, other]
                .iter()
                .all(|it| it.title.contains(char::is_alphabetic) && !is_paging(&it.title))
    }

    pub fn append(&mut self, rest: Self) {
        let is_sibling = !rest.is_remainder && self.is_sibling_of(&rest);
        let repeated = if rest.is_remainder { 0 } else { rest.header().len() };
        let mut rows = rest.grid.rows.into_iter().skip(repeated).peekable();
        if self.grid.rows.len() > self.header().len() {
            self.grid.rows.pop_if(|row| is_carried_over(row));
        }
        rows.next_if(|row| is_carried_over(row));
        let (first, width) = (self.header().len(), self.grid.rows[0].len());
        if is_sibling {
            let band = |title: &str| {
                [vec![GridCell::of(title)], vec![GridCell::FromLeft; width - 1]].concat()
            };
            if self.grid.rows.get(first).is_some_and(|row| !is_lone_label(row)) {
                self.grid.rows.insert(first, band(&self.title));
            }
            self.grid.rows.push(band(&rest.title));
            self.title = rest.title;
        }
        self.grid.rows.extend(rows);
        self.grid.pages.end = rest.grid.pages.end;
        self.grid.stray_row = self.grid.stray_row.take().or(rest.grid.stray_row);
        self.columns = rest.columns;
    }
}

/// Whether a row only takes a sum from one page to the next.
fn is_carried_over(row: &[GridCell]) -> bool {
    static LABEL: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?i)^(?:\w+ )?(?:(?:carried|brought) (?:forward|over)|[bc]/fw?d?|übertrag|à reporter|suma y sigue)\W*$";
        Regex::new(pattern).expect("the pattern is valid")
    });
    row.iter().any(|cell| LABEL.is_match(cell.text()))
}

/// How many printed lines each of the table's rows has.
fn lines_per_row(rows: &[Row], lines: &[Vec<GridCell>], rules: &Rules) -> Vec<usize> {
    let is_ruled_off = |index: usize| {
        let (above, row) = (&rows[index - 1], &rows[index]);
        let (first, last) = (&row.words[0], &row.words[row.words.len() - 1]);
        // A rule under figures alone marks a sum, and one under a word stresses it.
        [above.words[0].left + 1.0, first.left + 1.0, last.right - 1.0]
            .into_iter()
            .all(|x| rules.part(above, row, x))
            || merged::starts_beside_a_tall_cell(above, row, rules)
    };
    let indices = Vec::from_iter(0..rows.len());
    let strips = Vec::from_iter(indices.chunk_by(|_, &index| !is_ruled_off(index)));
    let has_rule_per_row = strips.len() > 2 && strips.len() * 8 > rows.len()
        || strips.len() > 1 && rows[0].walls.len() > 2;
    let wraps = |_: &usize, &index: &usize| {
        let (above, line) = (&lines[index - 1], &lines[index]);
        let step_to = |it: usize| (rows[it].baseline - rows[it - 1].baseline) / rows[it].size;
        let step = step_to(index);
        let mut filled = line.iter().zip(above).filter(|(cell, _)| !cell.text().is_empty());
        let goes_on = line[0].text().is_empty()
            && !rows[index].phrases().any(|it| is_figure(&row::text(it)))
            && filled.all(|(cell, above)| {
                !is_figure(cell.text()) && !above.text().is_empty() && !is_figure(above.text())
            });
        let ends_label = is_lone_label(above) && line[0].text().starts_with(char::is_lowercase);
        // Where cells are centred from top to bottom, the lines of a tall one stand around the rest.
        let is_beside = |(a, b): (&GridCell, &GridCell)| a.text().is_empty() || b.text().is_empty();
        let interlocks = step < OVERLAPPING_STEP && line.iter().zip(above).all(is_beside);
        let is_part = |line: &[GridCell]| {
            line[0].text().is_empty()
                && !has_span(line)
                && line.iter().filter(|it| !it.text().is_empty()).count() == 1
                && is_heading(line)
        };
        let was_begun = index > 1 && is_part(above) && step_to(index - 1) > LARGEST_LINE_STEP;
        step < LARGEST_LINE_STEP && (goes_on || ends_label || interlocks || was_begun)
            || merged::is_between_its_rows(index, rows, rules)
    };
    let mut counts = Vec::new();
    for strip in &strips {
        let strip_lines = &lines[strip[0]..][..strip.len()];
        let is_header = strip[0] == 0
            && strips.len() > 1
            && strip.len() <= 4
            && strip_lines.iter().all(|line| is_heading(line) && !has_span(line));
        // There may be a rule under each row but the header.
        let has_header = strip[0] == 0
            && rows[0].walls.len() <= 2
            && matches!(strip_lines, [first, .., last]
                if is_heading(first) && !is_heading(last) && !last[0].text().is_empty());
        if is_header || has_rule_per_row && !has_header && is_one_row(strip_lines) {
            counts.push(strip.len());
        } else {
            counts.extend(strip.chunk_by(wraps).map(<[_]>::len));
        }
    }
    counts
}

/// Whether the lines between two rules are one row whose cells wrap.
fn is_one_row(lines: &[Vec<GridCell>]) -> bool {
    let figures = |column: usize| lines.iter().filter(|it| is_figure(it[column].text())).count();
    let is_full = |line: &Vec<GridCell>| line.iter().all(|cell| !cell.text().is_empty());
    (0..lines[0].len()).all(|column| figures(column) < 2)
        && !lines.iter().any(|line| has_span(line))
        && (lines.len() < 3 || !lines.iter().all(is_full))
}

fn joined(lines: &[Vec<GridCell>]) -> Vec<GridCell> {
    let cell = |column: usize| {
        let texts = lines.iter().map(|line| line[column].text()).filter(|text| !text.is_empty());
        match Vec::from_iter(texts).join(" ") {
            text if text.is_empty() => lines[0][column].clone(),
            text => GridCell::Text(text),
        }
    };
    (0..lines[0].len()).map(cell).collect()
}

/// The first row, and those after it that only complete its names, if figures follow.
fn header_rows(rows: &[Vec<GridCell>]) -> usize {
    let headings = rows.iter().take_while(|row| is_heading(row)).count();
    if headings == 0 || headings == rows.len() {
        return 0;
    }
    let is_incomplete = |row: &&Vec<GridCell>| row[0].text().is_empty() || has_span(row);
    let upper = rows[..headings - 1].iter().take_while(is_incomplete).count();
    upper + usize::from(upper == 0 || !is_lone_label(&rows[upper]))
}

/// Where no frame shows it, a band is a label that stands alone in a table of three columns or more.
fn mark_bands(grid: &mut Grid) {
    for row in grid.rows.iter_mut().skip(1).filter(|row| row.len() > 2 && is_lone_label(row)) {
        row[1..].fill(GridCell::FromLeft);
    }
}

fn is_lone_label(row: &[GridCell]) -> bool {
    row[0].text().contains(char::is_alphabetic) && row[1..].iter().all(|it| it.text().is_empty())
}

fn has_span(row: &[GridCell]) -> bool {
    row.contains(&GridCell::FromLeft)
}

/// Whether it has no figures but years and their parts.
fn is_heading(row: &[GridCell]) -> bool {
    static PERIOD: LazyLock<Regex> = LazyLock::new(|| {
        let pattern =
            r"^(?:(?:Q[1-4]|H[12]|FY ?[0-9]{2})(?: ?[0-9]{2}){0,2}|(?:19|2[01])[0-9]{2})$";
        Regex::new(pattern).expect("the pattern is valid")
    });
    row.iter().all(|cell| !is_figure(cell.text()) || PERIOD.is_match(cell.text()))
}

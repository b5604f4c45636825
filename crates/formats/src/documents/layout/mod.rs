//! Makes lines, columns and tables of words that only have positions, as a PDF's and OCR's do.
//!
//! Words are set in rows (`row`). Columns of prose are put one after the other (`prose`). Rows that
//! share their gaps are a table (`table`), whose cells go by where its columns part (`columns`).

mod columns;
mod fractions;
mod line_numbers;
mod merged;
mod prose;
mod pushed;
mod rivers;
mod row;
mod sheet;
mod spaced;
mod table;
mod turned;

use self::{columns::Columns, row::Row, table::Table};
pub(super) use self::{columns::is_figure, row::is_read_from_right, turned::as_headings};
use super::grid::Grid;

/// Positions are in any one unit, from the page's top left corner.
#[derive(Clone, Debug, Default)]
pub(super) struct Word {
    pub text: String,
    pub left: f32,
    pub right: f32,
    pub baseline: f32,
    /// Of its font. Distances are judged by it.
    pub size: f32,
    /// The width of the space character that follows it, if one does.
    pub space_after: Option<f32>,
    pub is_struck: bool,
    pub is_raised: bool,
    pub is_lowered: bool,
}

/// A level or an upright line.
#[derive(Clone, Copy, Debug)]
pub(super) struct Rule {
    /// How far down a level one is, or how far right an upright one.
    pub at: f32,
    pub from: f32,
    pub to: f32,
}

impl Rule {
    fn passes(&self, position: f32) -> bool {
        (self.from - 1.0..=self.to + 1.0).contains(&position)
    }
}

#[derive(Default)]
pub(super) struct Rules {
    pub level: Vec<Rule>,
    pub upright: Vec<Rule>,
}

impl Rules {
    /// Whether a level rule at `x` parts two rows.
    fn part(&self, above: &Row, below: &Row, x: f32) -> bool {
        self.cross(above.baseline..below.middle(), x)
    }

    /// Whether a level rule passes `x` within these heights.
    fn cross(&self, heights: std::ops::Range<f32>, x: f32) -> bool {
        let first = self.level.partition_point(|rule| rule.at < heights.start);
        let mut between = self.level[first..].iter().take_while(|rule| rule.at < heights.end);
        between.any(|rule| rule.passes(x))
    }
}

/// Lays out a document's pages in turn, and follows its tables from one to the next.
#[derive(Default)]
pub(super) struct Layout {
    tables: Vec<Table>,
    /// How many of them are on earlier pages than the last two.
    closed: usize,
    on_earlier_pages: usize,
    pages_turned: usize,
}

impl Layout {
    /// Ends a page.
    pub fn turn_page(&mut self) {
        self.pages_turned += 1;
        self.closed = self.on_earlier_pages;
        self.on_earlier_pages = self.tables.len();
    }

    /// The text of words that all run in one direction.
    pub fn text(&mut self, mut words: Vec<Word>, mut rules: Rules) -> String {
        rules.level.sort_by(|a, b| a.at.total_cmp(&b.at));
        rules.upright.sort_by(|a, b| a.at.total_cmp(&b.at));
        let mut text = String::new();
        fractions::join(&mut words, &rules);
        let mut rows = row::rows(words, &rules);
        let writes_spaces = row::have_written_spaces(&rows);
        line_numbers::mark(&mut rows);
        for mut flow in prose::in_reading_order(rows, &rules) {
            rivers::mark(&mut flow, writes_spaces);
            sheet::mark_gaps(&mut flow);
            if writes_spaces {
                flow.iter_mut().for_each(spaced::join_digits);
            }
            pushed::set_back(&mut flow);
            let mut rest = &flow[..];
            while let Some(first) = rest.first() {
                let length = table::length(rest, &rules);
                if let (0, [labels, value, after @ ..]) = (length, rest)
                    && table::is_under_a_label(labels, value)
                    && !self.ends_last_table(first, &text)
                {
                    let columns = Columns::of(&rest[..1]);
                    let rows = vec![columns.cells(labels), columns.cells(value)];
                    text += &Grid { rows, ..Grid::default() }.to_text();
                    rest = after;
                    continue;
                }
                let (rows, after) = rest.split_at(length.max(1));
                text += &match rows {
                    [_] if !self.ends_last_table(first, &text) => first.text() + "\n",
                    rows => {
                        let title = flow[..flow.len() - rest.len()].last();
                        self.table(rows, &rules, &text, title, after)
                    }
                };
                rest = after;
            }
        }
        text
    }

    fn ends_last_table(&self, row: &Row, above: &str) -> bool {
        let unfinished = self.tables[self.closed..]
            .last()
            .filter(|_| self.tables.len() == self.on_earlier_pages);
        !row.gaps.is_empty()
            && unfinished.is_some_and(|table| table.is_ended_by(row, above.lines().count()))
    }

    /// `above` is the page's text so far.
    fn table(
        &mut self,
        rows: &[Row],
        rules: &Rules,
        above: &str,
        title: Option<&Row>,
        below: &[Row],
    ) -> String {
        let unfinished = &self.tables[self.closed..self.on_earlier_pages];
        let mut table = Table::of(rows, rules, unfinished.last(), above.lines().count());
        table.title = above.lines().next_back().unwrap_or_default().to_owned();
        table.title_setting =
            title.map(|it| [it.size, it.extent().start, rows[0].baseline - it.baseline]);
        table.grid.pages = self.pages_turned + 1..self.pages_turned + 2;
        table.grid.stray_row = table.stray_row(rows, below);
        let text = table.grid.to_text();
        let continued = unfinished.iter().rposition(|earlier| table.continues(earlier));
        match continued {
            // It is open for a further page, so it moves to the end.
            Some(index) => {
                let mut whole = self.tables.remove(self.closed + index);
                self.on_earlier_pages -= 1;
                whole.append(table);
                self.tables.push(whole);
            }
            None => self.tables.push(Table { position: self.tables.len(), ..table }),
        }
        text
    }

    /// The tables in the order in which they start.
    pub fn into_tables(mut self) -> Vec<Grid> {
        self.tables.sort_by_key(|table| table.position);
        self.tables.into_iter().map(|table| table.grid).collect()
    }
}

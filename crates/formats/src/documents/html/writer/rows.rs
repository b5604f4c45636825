//! What a page sets in rows and columns: tables, grids and flexible boxes.

use std::mem;

use scraper::ElementRef;

use super::{Context, Shown, Writer};
use crate::documents::{
    cells::{self, GridCell},
    colour,
    html::style::{Columns, Display},
};

const MOST_COLUMNS_SPANNED: usize = 50;
/// A cell with more is a part of the page's layout.
const MOST_LINES_OF_A_CELL: usize = 8;

#[derive(Default)]
struct Row {
    cells: Vec<GridCell>,
    fills: Vec<colour::Cell>,
    holds_a_table: bool,
}

impl Row {
    fn is_layout(&self) -> bool {
        let is_long = |cell: &GridCell| cell.text().lines().nth(MOST_LINES_OF_A_CELL).is_some();
        self.holds_a_table || self.cells.len() == 1 || self.cells.iter().any(is_long)
    }
}

impl<'a> Writer<'a> {
    /// A head comes first and a foot last, wherever they are written.
    pub(super) fn table(&mut self, table: ElementRef<'a>, context: Context) -> Result<(), String> {
        self.tables_written += 1;
        let mut groups = Vec::from_iter(table.child_elements());
        groups.sort_by_key(|it| {
            ["caption", "thead", "tbody", "tfoot"]
                .iter()
                .position(|name| *name == it.value().name())
        });
        let mut rows = Vec::new();
        for group in groups {
            if group.value().name() == "caption" {
                self.element(group, context, "")?;
            } else if let Some(Shown { context, .. }) = self.enter(group, context)? {
                let mut rows_spanned = Vec::new();
                for row in group.child_elements() {
                    if let Some(row) = self.enter(row, context)? {
                        rows.push(self.row(&row, &mut rows_spanned)?);
                    }
                }
            }
        }
        self.write(rows);
        Ok(())
    }

    pub(super) fn lone_row(&mut self, row: &Shown<'a>) -> Result<(), String> {
        let row = self.row(row, &mut Vec::new())?;
        self.write(vec![row]);
        Ok(())
    }

    /// `rows_spanned` tells for each column for how many more rows it is taken.
    fn row(&mut self, shown: &Shown<'a>, rows_spanned: &mut Vec<usize>) -> Result<Row, String> {
        let mut row = Row::default();
        for cell in shown.element.child_elements() {
            let Some(mut cell) = self.enter(cell, shown.context)? else { continue };
            let element = cell.element;
            let span = |name| element.attr(name).and_then(|it| it.trim().parse().ok()).unwrap_or(1);
            let taken = rows_spanned.iter().skip(row.cells.len()).take_while(|&&rows| rows > 0);
            let start = row.cells.len() + taken.count();
            let end = start + span("colspan").clamp(1, MOST_COLUMNS_SPANNED);
            row.cells.resize(start, GridCell::FromAbove);
            cell.style.fill = cell.style.fill.or(shown.style.fill);
            self.add_cell(&mut row, &cell, |writer| writer.children(&cell))?;
            row.cells.resize(end, GridCell::FromLeft);
            rows_spanned.resize(rows_spanned.len().max(end), 0);
            rows_spanned[start..end].fill(span("rowspan"));
        }
        let taken = rows_spanned.iter().skip(row.cells.len()).take_while(|&&rows| rows > 0);
        row.cells.extend(taken.take(MOST_COLUMNS_SPANNED).map(|_| GridCell::FromAbove));
        rows_spanned.iter_mut().for_each(|rows| *rows = rows.saturating_sub(1));
        Ok(row)
    }

    /// Adds what `write` writes as the next cell of `row`.
    fn add_cell(
        &mut self,
        row: &mut Row,
        cell: &Shown<'a>,
        write: impl FnOnce(&mut Self) -> Result<(), String>,
    ) -> Result<(), String> {
        let (before, tables_before) = (mem::take(&mut self.text), self.tables_written);
        self.swatch = None;
        write(self)?;
        self.highlights.end_line();
        let text = mem::replace(&mut self.text, before);
        row.holds_a_table |= self.tables_written > tables_before;
        let fill = self.swatch.take().or(cell.style.fill);
        row.fills.push(colour::Cell::new(row.cells.len(), &text, fill));
        row.cells.push(GridCell::Text(text));
        Ok(())
    }

    /// The children of a grid or a flexible box are cells, if it can be told where each stands.
    pub(super) fn columns_or_children(&mut self, parent: &Shown<'a>) -> Result<(), String> {
        let is_list = matches!(parent.element.value().name(), "ol" | "ul");
        let mut items = Vec::new();
        let count = match parent.style.columns {
            // In a cell, such a box only sets an icon beside its label.
            Some(Columns::Flex) if parent.context.is_in_cell => 0,
            Some(_) if is_list || !self.gather_items(parent, &mut items)? => 0,
            Some(Columns::Grid(count)) => count,
            Some(Columns::Flex) if items.iter().all(|(it, _)| it.style.is_sized) => items.len(),
            _ => 0,
        };
        let places: Option<Vec<_>> = items.iter().map(|(it, _)| it.style.place).collect();
        let Some(places) = places.filter(|_| count > 1) else { return self.children(parent) };
        let (mut rows, mut row) = (Vec::new(), Row::default());
        for ((item, outer), place) in items.iter().zip(places) {
            let columns = place.columns(row.cells.len(), count);
            if columns.start < row.cells.len() {
                rows.push(mem::take(&mut row));
            }
            row.cells.resize(columns.start, GridCell::Text(String::new()));
            self.add_cell(&mut row, item, |it| it.element(item.element, *outer, "").map(drop))?;
            row.cells.resize(columns.end, GridCell::FromLeft);
        }
        rows.push(row);
        // A box around it is a part of the layout, and must not run these rows together.
        self.tables_written += usize::from(rows.len() > 1 || count > 2);
        self.write(rows);
        Ok(())
    }

    /// Adds each child with the context around it, and gives whether no words stand between them.
    fn gather_items(
        &self,
        parent: &Shown<'a>,
        items: &mut Vec<(Shown<'a>, Context)>,
    ) -> Result<bool, String> {
        let mut texts = parent.element.children().filter_map(|it| it.value().as_text());
        let mut has_only_items =
            texts.all(|it| it.trim().is_empty()) && parent.style.added.iter().all(String::is_empty);
        for child in parent.element.child_elements() {
            match self.enter(child, parent.context)? {
                Some(child) if child.style.display == Display::Contents => {
                    has_only_items &= self.gather_items(&child, items)?;
                }
                child => items.extend(child.map(|it| (it, parent.context))),
            }
        }
        Ok(has_only_items)
    }

    fn write(&mut self, rows: Vec<Row>) {
        let are_layout = Vec::from_iter(rows.iter().map(Row::is_layout));
        let (rows, mut fills): (Vec<_>, Vec<_>) =
            rows.into_iter().map(|it| (it.cells, it.fills)).unzip();
        for (index, line) in cells::lines(&rows).into_iter().enumerate() {
            if are_layout[index] {
                fills[index].clear();
                for cell in &rows[index] {
                    self.text += cell.text();
                    self.end_line();
                }
            } else {
                self.text += &line;
            }
        }
        self.remarks += &colour::filled_cells(&fills);
    }
}

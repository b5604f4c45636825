//! A sheet's cells while they are read, before they are packed into rows.

use std::collections::BTreeMap;

use calamine::Dimensions;

use crate::{
    documents::packed::Budget,
    table::{Cell, Row},
};

/// A row and a column, counted from 0.
pub(super) type Position = (u32, u32);

/// The rows that are not blank.
#[derive(Default)]
pub(super) struct Cells(BTreeMap<u32, Vec<Cell>>);

impl Cells {
    pub fn get(&self, (row, column): Position) -> Option<&Cell> {
        self.0.get(&row)?.get(column as usize)
    }

    pub fn put(
        &mut self,
        (row, column): Position,
        cell: Cell,
        budget: &mut Budget,
    ) -> Result<(), String> {
        if cell == Cell::Empty {
            return Ok(());
        }
        put(self.0.entry(row).or_default(), column as usize, cell, budget)
    }

    /// Empties a cell, and tells whether it had a value.
    pub fn clear(&mut self, (row, column): Position) -> bool {
        let Some(cells) = self.0.get_mut(&row) else { return false };
        let value = cells.get_mut(column as usize).map(|cell| std::mem::replace(cell, Cell::Empty));
        if cells.iter().all(Cell::is_empty) {
            self.0.remove(&row);
        }
        value.is_some_and(|value| !value.is_empty())
    }

    /// Gives the rows under a merged cell its value. One that is merged across columns stays in the
    /// first.
    pub fn fill_merges(
        &mut self,
        merges: &[Dimensions],
        budget: &mut Budget,
    ) -> Result<(), String> {
        let first_filled = |cells: &Vec<Cell>| cells.iter().position(|cell| !cell.is_empty());
        let first_column = self.0.values().filter_map(first_filled).min();
        for Dimensions { start, end } in merges.iter().filter(|it| it.start.0 < it.end.0) {
            let column = start.1 as usize;
            let Some(value) = self.get(*start).filter(|cell| !cell.is_empty()) else { continue };
            let value = value.for_rows_below(Some(column) == first_column);
            for (_, cells) in self.0.range_mut(start.0 + 1..=end.0) {
                // Merges may overlap without end in a damaged file.
                budget.spend(1)?;
                put(cells, column, value.clone(), budget)?;
            }
        }
        Ok(())
    }

    pub fn into_rows(self) -> Vec<Row> {
        let mut last = None;
        let row = |(row, cells): (u32, Vec<Cell>)| {
            let follows_blank = last.replace(row).is_some_and(|last| last + 1 < row);
            Row::new(row as usize + 1, follows_blank, &cells)
        };
        self.0.into_iter().map(row).collect()
    }
}

fn put(
    cells: &mut Vec<Cell>,
    column: usize,
    cell: Cell,
    budget: &mut Budget,
) -> Result<(), String> {
    let width = cells.len().max(column + 1);
    let added = (width - cells.len()) * size_of::<Cell>();
    budget.spend((added + cell.text().map_or(0, str::len)) as u64)?;
    cells.resize(width, Cell::Empty);
    cells[column] = cell;
    Ok(())
}

//! A table's random sample. Its cells stand in an order that their documents' digests decide, and only
//! the verdicts up to the first cell without one count. So no choice of the person's slants it.

use super::{RunState, TaskState};
use crate::{Accuracy, CellId, CellStatus, Digest};

/// A cell that gave an answer.
struct Drawn {
    order: Digest,
    cell: CellId,
    is_right: Option<bool>,
}

impl RunState {
    /// The accuracy of each column of the table `task` whose sample has been begun.
    pub fn accuracy_of(&self, task: &TaskState) -> Vec<Accuracy> {
        let has_verdicts =
            |item: &TaskState| item.table_record().is_some_and(|it| !it.as_read.is_empty());
        if !self.items_of(task).any(|(_, item)| has_verdicts(item)) {
            return Vec::new();
        }
        let accuracy = |column: Vec<Drawn>| {
            let verdicts = Vec::from_iter(column.iter().map_while(|it| it.is_right));
            let right = verdicts.iter().filter(|is_right| **is_right).count();
            let name = column.into_iter().next().filter(|_| !verdicts.is_empty())?.cell.column;
            Some(Accuracy::new(task.spec.id.clone(), name, right, verdicts.len()))
        };
        self.drawn(task).into_iter().filter_map(accuracy).collect()
    }

    /// Those of each column's first `size` cells that have no verdict yet, a row's cells together.
    pub fn open_sample(&self, task: &TaskState, size: usize) -> Vec<CellId> {
        let first = self.drawn(task).into_iter().flat_map(|column| column.into_iter().take(size));
        let mut open = Vec::from_iter(first.filter(|it| it.is_right.is_none()));
        open.sort_by(|one, other| one.order.cmp(&other.order));
        open.into_iter().map(|it| it.cell).collect()
    }

    /// Each column's cells in their random order. A withheld value is no answer, and a copy no other one.
    fn drawn(&self, task: &TaskState) -> Vec<Vec<Drawn>> {
        let columns = task.spec.table.as_ref().map_or(&[][..], |table| &table.columns);
        let mut drawn = Vec::from_iter(columns.iter().map(|_| Vec::new()));
        for record in self.items_of(task).filter_map(|(_, item)| item.table_record()) {
            let Some(document) = &record.document else { continue };
            for (index, cell) in record.cells.iter().enumerate() {
                let read = record.read_cell(index);
                let column = columns.iter().position(|column| column.name == cell.column);
                let Some(column) = column.filter(|_| read.status != CellStatus::Doubtful) else {
                    continue;
                };
                drawn[column].push(Drawn {
                    order: Digest::of_serialized(&(
                        document.text.as_ref().unwrap_or(&document.bytes),
                        cell.row,
                    )),
                    cell: cell.id(),
                    is_right: cell.is_decided().then(|| cell.value == read.value),
                });
            }
        }
        drawn
            .iter_mut()
            .for_each(|column| column.sort_by(|one, other| one.order.cmp(&other.order)));
        drawn
    }
}

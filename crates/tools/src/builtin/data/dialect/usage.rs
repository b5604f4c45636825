//! What a query does with its tables' columns, which decides the notes that concern it.

use std::collections::BTreeMap;

/// A column, by the positions of its table among the query's and of itself in that table.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::builtin::data) struct ColumnId {
    pub table: usize,
    pub column: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::builtin::data) enum Use {
    /// Its name is written, for any purpose.
    Named,
    /// It is named as a column of a result.
    Selected,
    /// It is in the final result, by its name or by `*`.
    Shown,
    Summed,
    /// Its values are told apart, as by `GROUP BY` or `DISTINCT`.
    Grouped,
}

#[derive(Default)]
pub(in crate::builtin::data) struct Usage {
    counts: BTreeMap<(ColumnId, Use), usize>,
    /// Every string that the query has.
    pub texts: Vec<String>,
    pub sought: Vec<Sought>,
}

/// A text that a column is tested to be equal to.
pub(in crate::builtin::data) struct Sought {
    pub column: ColumnId,
    pub text: String,
    /// False where the rows that have it are left out, as by `<>`.
    pub is_wanted: bool,
}

impl Usage {
    pub(super) fn add(&mut self, column: ColumnId, what: Use) {
        *self.counts.entry((column, what)).or_default() += 1;
    }

    /// How often the query does this with a column of a table, each given by its position.
    pub fn count(&self, table: usize, column: usize, what: Use) -> usize {
        self.counts.get(&(ColumnId { table, column }, what)).copied().unwrap_or(0)
    }
}

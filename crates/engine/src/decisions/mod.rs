//! What people decided about a table's cells. A decision belongs to a folder, a document's content and
//! a column, and not to a run, so it outlasts reruns, renames and `prune`.

mod reading;
mod rows;
mod store;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use taskloom_protocol::{Cell, CellStatus, Digest, Fingerprint, TaskId};

pub(crate) use self::{
    reading::{Judgement, Reading, meaning_of},
    rows::Rows,
    store::{DecisionIndex, DecisionStore, FolderDecisions},
};

/// One decision, as it is stored.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct CellDecision {
    pub id: Digest,
    pub document: Fingerprint,
    pub task: TaskId,
    /// See [`meaning_of`].
    pub meaning: Digest,
    /// The model that gave `read`.
    pub reader: Option<Digest>,
    /// The cell as the model left it.
    pub read: Cell,
    /// All that was read of its row, if the document has many.
    pub row: Option<Map<String, Value>>,
    /// Its row, if a person added that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub added_row: Option<AddedRow>,
    /// Confirmed or corrected.
    pub status: CellStatus,
    pub value: Value,
    /// The document's words for `value`, and their page.
    pub quote: Option<String>,
    pub page: Option<usize>,
    pub time_ms: i64,
    /// Whether it was made by editing the saved table.
    pub is_edit: bool,
}

/// A row that the model missed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct AddedRow {
    pub id: Digest,
    /// How many rows the model gave. A reading with more may have this one too.
    pub rows_read: usize,
}

impl CellDecision {
    /// What the decision makes of the cell `read`.
    pub(crate) fn applied_to(&self, read: &Cell) -> Cell {
        let mut cell = read.clone();
        if self.value != *read.given() || self.quote.is_some() && self.quote != read.quote {
            cell.file = self.quote.as_ref().map(|_| read.item.clone());
            (cell.quote, cell.page, cell.more_evidence) =
                (self.quote.clone(), self.page, Vec::new());
        }
        if self.value != *read.given() {
            cell.model_value = read.given().clone();
        }
        (cell.value, cell.suggestion) = (self.value.clone(), Value::Null);
        (cell.status, cell.reason, cell.decided_ms) = (self.status, None, Some(self.time_ms));
        cell
    }
}

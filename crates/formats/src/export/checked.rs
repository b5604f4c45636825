//! A table task's rows as a file for people. A workbook has them on a clean first sheet, and on others
//! each cell's evidence, what became of each file, and what a sample showed of each column.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use taskloom_protocol::{Accuracy, Cell, CellStatus, text::plain};

use super::{ExportError, TableFormat};
use crate::table::Rows;

const EVIDENCE: [&str; 9] =
    ["file", "row", "column", "value", "status", "quote", "page", "reason", "suggestion"];
const ACCURACY: [&str; 5] = [
    "column",
    "checked at random",
    "right",
    "at least, in % (95% sure)",
    "at most, in % (95% sure)",
];

/// A table with all that is known of it.
#[derive(Default, Serialize, Deserialize)]
pub struct CheckedTable {
    /// Its rows, each starting with `_item`.
    pub rows: Vec<Value>,
    /// Its columns' names.
    pub columns: Vec<String>,
    /// The cells of all its rows, in their order.
    pub cells: Vec<Cell>,
    /// Each file, and what became of it.
    pub files: Vec<(String, String)>,
    /// What its random sample shows.
    pub accuracy: Vec<Accuracy>,
}

/// What one sheet of a saved table is to hold.
pub struct SheetContent {
    pub(super) name: &'static str,
    /// Its header and its rows.
    pub rows: Rows,
    /// How many of the first columns tell a row from others.
    pub(super) keys: usize,
    /// By row and column.
    pub(super) marks: HashMap<(usize, usize), Mark>,
}

/// A cell's background.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) enum Mark {
    Red = 0xFF_C7_CE,
    Yellow = 0xFF_EB_9C,
    Blue = 0xDD_EB_F7,
    Green = 0xC6_EF_CE,
}

impl CheckedTable {
    /// The sheets of its workbook.
    pub const SHEETS: [&str; 4] = ["Table", "Evidence", "Files", "Accuracy"];

    /// Whether `bytes` are the workbook of one.
    pub fn is_its_workbook(bytes: &[u8]) -> bool {
        #[cfg(feature = "documents")]
        if let Some(names) = super::package::sheet_names(bytes) {
            return Self::SHEETS[..3].iter().all(|own| names.iter().any(|name| name == own));
        }
        _ = bytes;
        false
    }

    /// What a file of this format holds. Only a workbook has more than the first.
    pub fn sheets(&self, format: TableFormat) -> Result<Vec<SheetContent>, ExportError> {
        let mut sheets = vec![self.first_sheet(format)?];
        if format == TableFormat::Xlsx {
            let [.., files, accuracy] = Self::SHEETS;
            let fates = self.files.iter().map(|(file, fate)| json!([file, fate]));
            let shares = self.accuracy.iter().map(|it| {
                json!([it.column, it.checked, it.right, it.percentages().0, it.percentages().1])
            });
            sheets.push(self.evidence());
            sheets.push(SheetContent::new(files, &["file", "what became of it"], fates));
            sheets.push(SheetContent::new(accuracy, &ACCURACY, shares));
        }
        Ok(sheets)
    }

    /// A new file of these `sheets`. `way_to_files` is what a file's path needs before it in a link.
    pub fn write(
        sheets: &[SheetContent],
        format: TableFormat,
        way_to_files: &str,
    ) -> Result<Vec<u8>, ExportError> {
        #[cfg(feature = "documents")]
        if format == TableFormat::Xlsx {
            return workbook(sheets, way_to_files).map_err(ExportError);
        }
        _ = way_to_files;
        format.write_rows(&sheets[0].rows)
    }

    fn first_sheet(&self, format: TableFormat) -> Result<SheetContent, ExportError> {
        let always = ["_item".to_owned()].into_iter().chain(self.columns.iter().cloned());
        let always = Vec::from_iter(always);
        // So that a document that was not read changes nothing in the columns' order.
        let names = Value::from_iter(always.iter().map(|name| (&**name, Value::Null)));
        let list = Vec::from_iter([names].into_iter().chain(self.rows.iter().cloned()));
        let mut rows = Rows::of_list(&list, &[]).map_err(ExportError)?;
        rows.values.remove(0);
        let marked = self
            .cells
            .iter()
            .filter_map(|it| Some(((&*it.item, it.row, &*it.column), mark_of(it)?)));
        let by_cell = HashMap::<_, _>::from_iter(marked);
        let numbered =
            rows.values.chunk_by(|one, next| one[0] == next[0]).flat_map(|it| (1..).zip(it));
        let mut marks = HashMap::new();
        for (row, (number, values)) in numbered.enumerate() {
            let file = plain(&values[0]);
            let mark = |(column, name): (usize, &String)| {
                Some(((row, column), *by_cell.get(&(&*file, number, &**name))?))
            };
            marks.extend(always.iter().enumerate().filter_map(mark));
        }
        tidy(&mut rows, format);
        Ok(SheetContent { name: Self::SHEETS[0], rows, keys: 1, marks })
    }

    pub(super) fn evidence(&self) -> SheetContent {
        let (mut rows, mut marks) = (Vec::new(), HashMap::new());
        for cell in &self.cells {
            let Cell { item, row, column, status, .. } = cell;
            let [value, suggestion] =
                [&cell.value, &cell.suggestion].map(|it| as_one_value(it.clone()));
            let others = cell.more_evidence.iter().map(|it| (Some(&it.quote), it.page));
            for (quote, page) in [(cell.quote.as_ref(), cell.page)].into_iter().chain(others) {
                let place = (rows.len(), EVIDENCE.iter().take_while(|it| **it != "status").count());
                marks.extend(mark_of(cell).map(|mark| (place, mark)));
                rows.push(json!([
                    item,
                    row,
                    column,
                    value,
                    status.to_string(),
                    quote,
                    page,
                    remark(cell),
                    suggestion
                ]));
            }
        }
        SheetContent { keys: 3, marks, ..SheetContent::new(Self::SHEETS[1], &EVIDENCE, rows) }
    }
}

impl SheetContent {
    /// Each of `rows` is an array.
    fn new(name: &'static str, columns: &[&str], rows: impl IntoIterator<Item = Value>) -> Self {
        let values = rows.into_iter().filter_map(|row| serde_json::from_value(row).ok()).collect();
        Self {
            name,
            rows: Rows { values, ..Rows::under(columns.iter().copied()) },
            keys: 1,
            marks: HashMap::new(),
        }
    }

    /// Whether its first column names files.
    pub(super) fn lists_files(&self) -> bool {
        self.name != CheckedTable::SHEETS[3]
    }

    /// Whether a workbook is better without it.
    pub(super) fn is_needless(&self) -> bool {
        !self.lists_files() && self.rows.values.is_empty()
    }
}

#[cfg(feature = "documents")]
fn workbook(sheets: &[SheetContent], way_to_files: &str) -> Result<Vec<u8>, String> {
    let filled = |content: &SheetContent| {
        let mut sheet = super::xlsx::Sheet::new(&content.rows.columns)?;
        for (row, values) in content.rows.values.iter().enumerate() {
            sheet.push_marked(values, |column| content.marks.get(&(row, column)).copied())?;
            if content.lists_files() {
                sheet.link_last_row(way_to_files, &plain(&values[0]));
            }
        }
        sheet.named(content.name)?.with_filter()
    };
    let sheets = sheets.iter().filter(|it| !it.is_needless()).map(filled);
    super::xlsx::workbook_of(sheets.collect::<Result<_, _>>()?)
}

fn mark_of(cell: &Cell) -> Option<Mark> {
    match cell.status {
        CellStatus::Doubtful => Some(Mark::Red),
        _ if cell.is_decided() => Some(Mark::Green),
        _ if cell.earlier_decision.is_some() => Some(Mark::Yellow),
        CellStatus::Unchecked => Some(Mark::Yellow),
        CellStatus::Quoted => Some(Mark::Blue),
        _ => None,
    }
}

/// The cell's reason, or what a person has done to it.
fn remark(cell: &Cell) -> Option<String> {
    let shown = |value: &Value| match value {
        Value::Null => "no value".to_owned(),
        value => plain(&as_one_value(value.clone())).into_owned(),
    };
    let day = |ms| {
        jiff::Timestamp::from_millisecond(ms).unwrap_or_default().strftime("%Y-%m-%d").to_string()
    };
    match (&cell.earlier_decision, cell.decided_ms) {
        (Some(earlier), _) if cell.status != CellStatus::Doubtful => Some(format!(
            "On {}, before the document changed, a person {} it: {}.",
            day(earlier.time_ms),
            earlier.status,
            shown(&earlier.value)
        )),
        (_, Some(ms)) if !cell.model_value.is_null() => {
            Some(format!("Decided on {}. The model gave {}.", day(ms), shown(&cell.model_value)))
        }
        (_, Some(ms)) => Some(format!("Decided on {}.", day(ms))),
        _ => cell.reason.clone(),
    }
}

/// Names the first column `file`, and writes lists as people do.
fn tidy(rows: &mut Rows, format: TableFormat) {
    if !rows.columns.iter().any(|name| name.eq_ignore_ascii_case("file")) {
        rows.columns.iter_mut().take(1).for_each(|name| *name = "file".into());
    }
    if format != TableFormat::JsonLines {
        rows.values.iter_mut().flatten().for_each(|value| *value = as_one_value(value.take()));
    }
}

fn as_one_value(value: Value) -> Value {
    match value {
        Value::Array(values) => Vec::from_iter(values.iter().map(plain)).join("; ").into(),
        other => other,
    }
}

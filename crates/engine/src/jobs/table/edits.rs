//! What a person means by an edit to the saved table.

use std::{
    collections::{HashMap, HashSet},
    sync::LazyLock,
};

use regex::Regex;
use serde_json::Value;
use taskloom_formats::{CheckedTable, Edit, SavedTable, TableFormat};
use taskloom_protocol::{CellStatus, Column, ColumnType, Digest, Table, TaskState, text::plain};

use super::{
    saved::Version,
    support::{Notation, typed},
};
use crate::{
    decisions::{CellDecision, DecisionIndex, Judgement, Reading},
    jobs::check::numerals::pattern,
};

/// The edits to one version of the file.
pub(super) struct Edits<'v> {
    all: Vec<Edit>,
    /// The cells of each row that a person has added for one of the documents.
    added_rows: Vec<Vec<Edit>>,
    version: &'v Version,
    habits: Habits<'v>,
    /// The task that read each document, and the path that it read.
    items: HashMap<String, (&'v TaskState, String)>,
    /// What the file holds that differs from each older version, if nothing tells which was edited.
    older: Vec<Vec<Edit>>,
    /// The columns whose values have only changed places.
    shuffled: HashSet<String>,
}

/// How the program that saved the file writes values.
pub(super) struct Habits<'t> {
    table: &'t Table,
    notation: Notation,
    is_csv: bool,
}

/// An edit as a decision.
struct Meaning {
    decision: CellDecision,
    /// The decisions that stand on its cell.
    standing: Vec<CellDecision>,
}

impl<'v> Edits<'v> {
    /// None if no run is known to have written the file.
    pub(super) fn of(
        file: &SavedTable,
        format: TableFormat,
        versions: &'v [Version],
    ) -> Option<Self> {
        let (version, older) = versions.split_first()?;
        let task = version.state.task(version.task.as_str())?;
        let all = file.edits(&version.sheets);
        let habits = Habits::of(file, format, task.spec.table.as_ref()?, &all);
        let entries = version.state.table_entries(task, task.table_record());
        let items =
            entries.map(|it| (it.path.clone(), (it.item, it.copy_of.unwrap_or(it.path)))).collect();
        let older = older.iter().filter(|_| !file.has_evidence());
        Some(Self {
            shuffled: shuffled_columns(all.iter().filter(|it| !habits.is_respelling(it))),
            all,
            added_rows: file.added_rows(&version.sheets),
            version,
            habits,
            items,
            older: older.map(|it| file.matches(&it.sheets)).collect(),
        })
    }

    /// The decisions that the edits replace, and those that they are.
    pub(super) fn decisions(&self, known: &DecisionIndex) -> (Vec<Digest>, Vec<CellDecision>) {
        let (mut old, mut new) = (Vec::new(), Vec::<CellDecision>::new());
        let mut cells = HashSet::new();
        for Meaning { decision, standing } in
            self.all.iter().filter_map(|it| self.meaning(it, known).ok()?)
        {
            // The first sheet comes first, and wins over the evidence.
            let is_first = cells.insert(decision.read.id());
            if is_first && standing.last().is_none_or(|it| it.value != decision.value) {
                old.extend(standing.into_iter().map(|it| it.id));
                new.push(decision);
            }
        }
        let mut counts = HashMap::<_, usize>::new();
        for row in &self.added_rows {
            let texts = Vec::from_iter(row.iter().map(|it| (&it.file, &it.text)));
            let count = *counts.entry(texts.clone()).and_modify(|it| *it += 1).or_default();
            // So that a run which fails before it saves does not add the row twice.
            let id = Digest::of_serialized(&(&self.version.state.run_id, texts, count));
            new.extend(self.decisions_of_added(row, id, known).into_iter().flatten());
        }
        (old, new)
    }

    /// None if the row is not new, or is no row of the table.
    fn decisions_of_added(
        &self,
        row: &[Edit],
        id: Digest,
        known: &DecisionIndex,
    ) -> Option<Vec<CellDecision>> {
        let table = Some(self.habits.table).filter(|table| table.row.is_some())?;
        let (item, path) = self.items.get(&row.first()?.file)?;
        let reading = Reading { spec: &item.spec, table, path };
        let mut record = item.table_record().filter(|it| !it.cells.is_empty())?.clone();
        let is_known = |it: &CellDecision| it.added_row.as_ref().is_some_and(|row| row.id == id);
        if known.of_document(record.document.as_ref()?, path).iter().any(is_known) {
            return None;
        }
        let first = record.cells.len();
        reading.add_row(&mut record, id);
        let decision = |(column, index): (&Column, usize)| {
            let edit = row.iter().find(|it| it.column == column.name)?;
            let value = self.habits.value_of(edit, column).ok()?;
            let judgement = Judgement { value, is_consent: false, quote: None };
            Some(CellDecision { is_edit: true, ..reading.decision(&record, index, judgement)? })
        };
        let decisions = Vec::from_iter(table.columns.iter().zip(first..).filter_map(decision));
        let is_of_old_copy = self.older.iter().flatten().any(|it| it.place == row[0].place);
        (!is_of_old_copy && decisions.iter().any(|it| !it.value.is_null())).then_some(decisions)
    }

    /// Why `edit` would be lost if its cell were written again.
    pub(super) fn objection(&self, edit: &Edit, known: &DecisionIndex) -> Option<String> {
        match self.meaning(edit, known) {
            Ok(None) => None,
            Ok(Some(Meaning { decision, standing })) => {
                let is_stored = standing.last().is_some_and(|it| it.value == decision.value);
                // A value that was both typed and marked as corrected is stored as it was typed.
                let is_covered = edit.column == "status"
                    && edit.sheet != CheckedTable::SHEETS[0]
                    && !standing.is_empty();
                (!is_stored && !is_covered).then(|| {
                    "It was typed after this run began, or is at odds with another edit.".into()
                })
            }
            Err(reason) => Some(reason),
        }
    }

    /// None if the edit changes nothing. An error says why it is no decision.
    fn meaning(&self, edit: &Edit, known: &DecisionIndex) -> Result<Option<Meaning>, String> {
        const NO_CELL: &str = "Only a value, or the status \"confirmed\", can be taken up.";
        if self.habits.is_respelling(edit) {
            return Ok(None);
        }
        let table = self.habits.table;
        let (name, is_status) = edit.cell_column().ok_or(NO_CELL)?;
        let column = table.columns.iter().find(|it| it.name == name).ok_or(NO_CELL)?;
        if self.shuffled.contains(name) && edit.sheet == CheckedTable::SHEETS[0] {
            return Err("The column's values have only changed places, as when it is sorted alone. If you mean it, correct the cell.".into());
        }
        let (item, path) = self.items.get(&edit.file).ok_or(NO_CELL)?;
        let reading = Reading { spec: &item.spec, table, path };
        let mut record = item.table_record().cloned().ok_or("Its document was not opened.")?;
        if record.cells.is_empty() && table.row.is_none() {
            record.cells = reading.unread_cells(item.error().unwrap_or_default());
        }
        let index =
            record.cells.iter().position(|cell| (cell.row, &*cell.column) == (edit.number, name));
        let (index, text) = (index.ok_or("Its document has no such row.")?, &*edit.text);
        let cell = &record.cells[index];
        let has_value = cell.status != CellStatus::Doubtful || !cell.suggestion.is_null();
        let value = match is_status {
            true if has_value && ["confirmed", "corrected"].contains(&&*text.to_lowercase()) => {
                cell.given().clone()
            }
            true => return Err(NO_CELL.into()),
            false if has_semicolon_in_entry(cell.given()) && !text.starts_with('[') => {
                return Err(
                    "An entry has a semicolon of its own. Type the list as [\"one\", \"two\"]."
                        .into(),
                );
            }
            false => self.habits.value_of(edit, column)?,
        };
        if self.older.iter().flatten().any(|older| older.place == edit.place) {
            return Err("An earlier run wrote just that, so this may be an old copy. If you mean it, correct the cell.".into());
        }
        let decision = reading.decision(
            &record,
            index,
            Judgement { value, is_consent: is_status, quote: None },
        );
        let decision =
            CellDecision { is_edit: true, ..decision.ok_or("Its document was not opened.")? };
        let of_document = known.of_document(&decision.document, path);
        let standing =
            Vec::from_iter(reading.decisions_on(&record, index, &of_document).into_iter().cloned());
        let is_newer = |it: &&CellDecision| {
            !it.is_edit && Some(it.time_ms) != cell.decided_ms && it.status == CellStatus::Corrected
        };
        match standing.last().filter(is_newer).filter(|it| it.value != decision.value) {
            Some(other) => Err(format!(
                "Since run {} saved the file, a person has corrected the cell to {}.",
                self.version.state.run_id,
                plain(&other.value)
            )),
            None => Ok(Some(Meaning { decision, standing })),
        }
    }
}

fn shuffled_columns<'e>(edits: impl Iterator<Item = &'e Edit>) -> HashSet<String> {
    /// Two corrections may well exchange a yes and a no.
    const FEWEST_VALUES: usize = 3;
    let mut balances = HashMap::<_, HashMap<String, isize>>::new();
    for edit in edits.filter(|it| it.sheet == CheckedTable::SHEETS[0]) {
        let balance = balances.entry(&edit.column).or_default();
        let was = if edit.was.is_null() { "".into() } else { plain(&edit.was) };
        *balance.entry(was.into_owned()).or_default() -= 1;
        *balance.entry(edit.text.clone()).or_default() += 1;
    }
    balances.retain(|_, it| it.len() >= FEWEST_VALUES && it.values().all(|count| *count == 0));
    balances.into_keys().cloned().collect()
}

fn has_semicolon_in_entry(list: &Value) -> bool {
    list.as_array().is_some_and(|entries| entries.iter().any(|it| plain(it).contains(';')))
}

impl<'t> Habits<'t> {
    /// A spreadsheet writes all of a CSV file's dates in its own order, which the `edits` then show.
    pub(super) fn of(
        file: &SavedTable,
        format: TableFormat,
        table: &'t Table,
        edits: &[Edit],
    ) -> Self {
        let is_csv = format == TableFormat::Csv;
        let under = |order| Self {
            table,
            notation: Notation::new(file.has_decimal_comma(), order),
            is_csv,
        };
        let votes = |order| {
            let is_told = |edit: &&Edit| {
                edit.text.contains(['/', '-']) && under(Some(order)).is_respelling(edit)
            };
            edits.iter().filter(is_told).count()
        };
        let texts = Vec::from_iter(edits.iter().map(|edit| &*edit.text)).join("\n");
        // One date that reads as its old value in one order may just have been put right.
        let (day_first, month_first) = (votes(true), votes(false));
        let by_votes = (day_first.abs_diff(month_first) > 1).then_some(day_first > month_first);
        under(Notation::of(&texts).is_day_first.or(by_votes))
    }

    /// What a person typed in `column`. An error says why it is no value.
    fn value_of(&self, edit: &Edit, column: &Column) -> Result<Value, String> {
        let was_fraction = edit.was.as_f64().is_some_and(|it| it != 0.0 && it.abs() < 1.0);
        if edit.text.starts_with('=') && !self.is_csv {
            Err("It is a formula with no result.".into())
        } else if edit.text.ends_with('%') && was_fraction {
            Err("It may mean a percentage or a fraction. Type it as a plain number.".into())
        } else {
            typed(column, &edit.text.as_str().into(), self.notation)
        }
    }

    /// Whether `edit` is the value that was there, as a spreadsheet or a person may write it.
    pub(super) fn is_respelling(&self, edit: &Edit) -> bool {
        let name = edit.cell_column().filter(|(_, is_status)| !is_status).map(|(name, _)| name);
        let column = self.table.columns.iter().find(|it| Some(&*it.name) == name);
        let (was, text) = (plain(&edit.was), &*edit.text);
        let read_as = |column: &Column| {
            let before = typed(column, &edit.was, Notation::default()).ok()?;
            Some((before, typed(column, &text.into(), self.notation).ok()?))
        };
        let values = column.and_then(read_as);
        if edit.was.is_null() || !self.is_csv {
            return values.is_some_and(|(before, now)| before == now);
        }
        // What Excel makes of a CSV file that it only opens and saves.
        static SHORT_DATE: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"^(\d\d?[-.] ?\p{L}{3}|\p{L}{3}[- ]\d\d)$"));
        // It drops a code's leading zeros, and never writes any.
        let is_padded = matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..]);
        let is_same_as = |kind| {
            let mut column = Column::new("");
            column.kind = kind;
            let has_words = |text: &str| text.replace("E+", "").contains(char::is_alphabetic);
            match read_as(&column) {
                Some((Value::Number(before), Value::Number(now)))
                    if !has_words(&was) && !has_words(text) && !is_padded =>
                {
                    let [before, now] = [before, now].map(|it| it.as_f64().unwrap_or_default());
                    let signs = |text: &str| {
                        text.replace(|c: char| c.is_ascii_digit() || ".,E+ ".contains(c), "")
                    };
                    let is_cut = text.bytes().filter(u8::is_ascii_digit).count() > 9
                        && before.fract() != 0.0;
                    let slack = if text.contains("E+") {
                        1e-5
                    } else if is_cut {
                        1e-9
                    } else {
                        0.0
                    };
                    (before - now).abs() <= before.abs() * slack && signs(&was) == signs(text)
                }
                Some((before @ Value::String(_), now)) => {
                    before == now && was.split_whitespace().count() <= 3
                }
                _ => false,
            }
        };
        let lacks_only_letters = was.chars().count() == text.chars().count()
            && was
                .chars()
                .zip(text.chars())
                .all(|(was, now)| was == now || now == '?' && !was.is_ascii());
        values.is_some_and(|(before, now)| before == now)
            || is_same_as(ColumnType::Number)
            || is_same_as(ColumnType::Date)
            || was.contains(char::is_numeric)
                && was.len() <= "September 2003".len()
                && SHORT_DATE.is_match(text)
            || lacks_only_letters
    }
}

//! A column, and what the readers of numbers, dates and codes do alike with one.

use std::fmt::Display;

use taskloom_protocol::text::excerpt;

use super::{CellRef, Note, Values, origin::Origins, values::Packed};

/// What a column's values are.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// Whole numbers.
    Integer,
    /// Numbers, some with decimals.
    Real,
    /// Numbers, and some text among them.
    Mixed,
    /// Text that sorts by its value: numbers whose spelling counts, as in `1.10`, or times of day.
    Code,
    /// True and false, as 1 and 0.
    Boolean,
    /// Days, as text in ISO form.
    Date,
    /// Dates in ISO form, some with a time of day.
    Timestamp,
    /// Dates in ISO form, and some other text among them.
    MixedDates,
    /// Text.
    Text,
    /// Arrays and objects.
    Json,
    /// Values that keep whatever types they have.
    Any,
}

/// One column of a table, with its type.
pub struct Column {
    /// Unique in its table.
    pub name: String,
    /// What its values are.
    pub kind: Kind,
    /// One for each row.
    pub values: Values,
    /// What whoever uses this column must know.
    pub notes: Vec<Note>,
    /// Why its numbers or dates were left as text, and what settles it. Such a column can be
    /// copied, but not compared, sorted or calculated with.
    pub ambiguity: Option<String>,
}

/// The ways of writing that there is no value.
pub(super) fn is_missing(text: &str) -> bool {
    let words = ["n/a", "na", "#n/a", "nan", "null", "none", "-", "--", "–", "—"];
    text.len() <= 4
        && !text.starts_with(|c: char| c.is_ascii_digit())
        && words.iter().any(|word| word.eq_ignore_ascii_case(text))
}

/// How a workbook's reader gives a formula that has no result.
pub(super) fn is_formula(text: &str) -> bool {
    text.starts_with('=') && text.len() > 1
}

impl Column {
    /// A column of text, as every column is until it is typed.
    pub(super) fn new(name: String, values: Values) -> Self {
        Self { name, kind: Kind::Text, values, notes: Vec::new(), ambiguity: None }
    }

    /// A note that starts with the column's name.
    pub(super) fn about(&self, topic: &'static str, text: impl Display) -> Note {
        Note::new(topic, format!("`{}` {text}.", self.name))
    }

    pub(super) fn note(&mut self, topic: &'static str, text: impl Display) {
        self.notes.push(self.about(topic, text));
    }

    /// Leaves the column as text, for a `reason` that says what settles it.
    pub(super) fn leave_ambiguous(&mut self, reason: impl Display) {
        let note = self.about("ambiguous", format_args!("is left as text, because {reason}"));
        self.ambiguity = Some(note.text.clone());
        self.notes.push(note);
    }

    pub(super) fn quote(&self, row: usize, origins: &Origins) -> String {
        let value = self.values.get(row).to_string();
        format!("\"{}\" ({})", excerpt(&value, 40), origins.describe(row))
    }

    pub(super) fn texts(&self) -> impl Iterator<Item = (usize, &str)> {
        self.values.iter().enumerate().filter_map(|(row, cell)| Some((row, cell.text()?)))
    }

    /// Its texts, but for those that say that there is no value.
    pub(super) fn words(&self) -> impl Iterator<Item = (usize, &str)> {
        self.texts().filter(|(_, text)| !is_missing(text))
    }

    pub(super) fn note_missing(&mut self, origins: &Origins) {
        let missing = self.texts().find(|(_, text)| is_missing(text));
        if let Some(example) = missing.map(|(row, _)| self.quote(row, origins)) {
            let text = format_args!("has missing values such as {example}, which are NULL");
            self.note("missing", text);
        }
    }

    /// Replaces each text for which `spell`, given its row, has another, and empties each word for
    /// a missing value.
    pub(super) fn rewrite(&mut self, mut spell: impl FnMut(usize, &str) -> Option<String>) {
        let mut packed = Packed::default();
        for (row, cell) in self.values.iter().enumerate() {
            match cell.text() {
                Some(text) if is_missing(text) => packed.push(CellRef::Empty),
                Some(text) => packed.push(spell(row, text).as_deref().map_or(cell, CellRef::Text)),
                None => packed.push(cell),
            }
        }
        self.values = packed.into();
    }
}

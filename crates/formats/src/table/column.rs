//! Gives each column the one type and notation that all its values agree on.

use std::collections::HashMap;

use taskloom_protocol::text::excerpt;
use unicode_normalization::UnicodeNormalization;

use super::{
    Cell,
    date::{self, Order},
    origin::Origins,
};

/// What a column's values are.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// Whole numbers.
    Integer,
    /// Numbers, some with decimals.
    Real,
    /// Numbers, and some text among them.
    Mixed,
    /// True and false, as 1 and 0.
    Boolean,
    /// Dates, as text in ISO form.
    Date,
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
    pub cells: Vec<Cell>,
    /// What whoever uses this column must know.
    pub notes: Vec<String>,
}

/// The ways of writing that there is no value.
pub(super) fn is_missing(text: &str) -> bool {
    let words = ["n/a", "na", "#n/a", "nan", "null", "none", "-", "--", "–", "—"];
    words.iter().any(|word| word.eq_ignore_ascii_case(text))
}

impl Column {
    /// A column of text, as every column is until it is typed.
    pub(super) fn new(name: String, cells: Vec<Cell>) -> Self {
        Self { name, kind: Kind::Text, cells, notes: Vec::new() }
    }

    pub(super) fn note(&mut self, note: impl std::fmt::Display) {
        self.notes.push(format!("`{}` {note}.", self.name));
    }

    pub(super) fn quote(&self, row: usize, origins: &Origins) -> String {
        format!("\"{}\" ({})", excerpt(&self.cells[row].to_string(), 40), origins.describe(row))
    }

    pub(super) fn texts(&self) -> impl Iterator<Item = (usize, &str)> {
        self.cells.iter().enumerate().filter_map(|(row, cell)| Some((row, cell.text()?)))
    }

    /// Replaces each text that `read` understands, given its row, and each word for a missing value.
    pub(super) fn convert(
        &mut self,
        origins: &Origins,
        read: impl Fn(usize, &str) -> Option<Cell>,
    ) {
        let missing = self.texts().find(|(_, text)| is_missing(text));
        if let Some(example) = missing.map(|(row, _)| self.quote(row, origins)) {
            self.note(format_args!("has missing values such as {example}, which are NULL"));
        }
        for (row, cell) in self.cells.iter_mut().enumerate() {
            let read = |text| if is_missing(text) { Some(Cell::Empty) } else { read(row, text) };
            if let Some(value) = cell.text().and_then(read) {
                *cell = value;
            }
        }
    }

    pub(super) fn read_words(&mut self, origins: &Origins) {
        let Some((_, first)) = self.words().next() else { return };
        let truth = |text: &str| text.to_ascii_lowercase().parse::<bool>().ok();
        if self.is_all(|text| truth(text).is_some()) {
            self.kind = Kind::Boolean;
            self.convert(origins, |_, text| Some(Cell::Integer(truth(text)?.into())));
        } else if date::looks_like_one(first) {
            self.read_dates(origins);
        } else {
            self.note_spellings(origins);
            self.note_formulas(origins);
        }
    }

    fn read_dates(&mut self, origins: &Origins) {
        if self.is_all(date::is_iso) {
            self.kind = Kind::Date;
            return self.convert(origins, |_, _| None);
        }
        match self.date_order() {
            Ok(order) => {
                self.kind = Kind::Date;
                self.convert(origins, |_, text| Some(Cell::Text(date::iso(text, order)?.into())));
            }
            Err(row) => {
                let example = self.quote(row, origins);
                self.note(format_args!(
                    "is left as text and does not sort or compare as dates, because {example} is \
                     ambiguous or unlike the rest"
                ));
            }
        }
    }

    /// The order that all the dates fit, or a row that leaves it in doubt.
    fn date_order(&self) -> Result<Order, usize> {
        let [day_first, month_first] = [Order::DayFirst, Order::MonthFirst]
            .map(|order| self.is_all(|text| date::iso(text, order).is_some()));
        let readings =
            |text| (date::iso(text, Order::DayFirst), date::iso(text, Order::MonthFirst));
        let doubt = self.words().find_map(|(row, text)| {
            let (a, b) = readings(text);
            (a != b || a.is_none()).then_some(row)
        });
        match (day_first, month_first, doubt) {
            (true, false, _) | (true, true, None) => Ok(Order::DayFirst),
            (false, true, _) => Ok(Order::MonthFirst),
            _ => Err(doubt
                .or(self.cells.iter().position(|cell| cell.float().is_some()))
                .unwrap_or(0)),
        }
    }

    fn words(&self) -> impl Iterator<Item = (usize, &str)> {
        self.texts().filter(|(_, text)| !is_missing(text))
    }

    fn is_all(&self, test: impl Fn(&str) -> bool) -> bool {
        self.words().all(|(_, text)| test(text)) && self.cells.iter().all(|it| it.float().is_none())
    }

    pub(super) fn note_spellings(&mut self, origins: &Origins) {
        const MOST_LABELS: usize = 5_000;
        let mut spellings = HashMap::new();
        let mut variants = None;
        for (row, text) in self.texts().filter(|(_, text)| text.len() <= 100) {
            let folded = if text.is_ascii() { text.to_owned() } else { text.nfkc().collect() };
            let folded = folded.trim_end_matches('.').to_lowercase();
            let (first_row, first) = *spellings.entry(folded).or_insert((row, text));
            variants = (first != text).then_some((first_row, row));
            if variants.is_some() || spellings.len() > MOST_LABELS {
                break;
            }
        }
        if let Some((a, b)) =
            variants.map(|(a, b)| (self.quote(a, origins), self.quote(b, origins)))
        {
            self.note(format_args!("has {a} and {b}, which count as different values"));
        }
    }

    fn note_formulas(&mut self, origins: &Origins) {
        let formula = self.texts().find(|(_, text)| text.starts_with('=') && text.len() > 1);
        if let Some(example) = formula.map(|(row, _)| self.quote(row, origins)) {
            self.note(format_args!("has formulas that were never calculated, such as {example}"));
        }
    }
}

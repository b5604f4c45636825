//! What a reply gives for a column, judged against the document.

use serde_json::Value;
use taskloom_protocol::{
    Cell, CellStatus, Column, ColumnType,
    text::{excerpt, plain},
};

use super::{
    document::{Document, Excerpt},
    requote::Claim,
    support::{Supported, bare_name, is_blank, squeezed, support},
};

/// What one request found for a column: a cell for each value.
pub(super) type Finding = Vec<Cell>;

pub(super) struct Judge<'a> {
    pub document: &'a Document,
    pub shown: &'a Excerpt,
    pub column: &'a Column,
    /// Whether code quotes for a model that cannot.
    pub may_requote: bool,
}

impl Judge<'_> {
    pub(super) fn finding_in(&self, reply: &Value) -> Finding {
        let Column { name, list, .. } = self.column;
        let mut fields = reply.as_object().into_iter().flatten();
        let respelled = || fields.find(|(key, _)| squeezed(key) == squeezed(name)).map(|it| it.1);
        let Some(given) = reply.get(name).or_else(respelled) else {
            return vec![doubtful(self.blank(), "The reply has no answer for it.")];
        };
        let entries = given.as_array().map_or(std::slice::from_ref(given), Vec::as_slice);
        let pairs = entries.iter().flat_map(|entry| {
            let (value, quote) = match entry.is_object() {
                true => (&entry["value"], &entry["quote"]),
                false => (entry, &Value::Null),
            };
            // One quote may state several of a list's values.
            let values = value.as_array().filter(|_| *list);
            let values = values.map_or(std::slice::from_ref(value), Vec::as_slice);
            values.iter().map(move |it| (it, quote))
        });
        let stated = pairs.filter(|(value, _)| !is_blank(value));
        stated.filter_map(|(value, quote)| self.cell(value, quote)).collect()
    }

    fn blank(&self) -> Cell {
        Cell::empty(&self.document.path, 1, &self.column.name, CellStatus::NotStated)
    }

    fn cell(&self, value: &Value, quote: &Value) -> Option<Cell> {
        let mut cell = self.blank();
        cell.value = value.clone();
        let Some(quote) = quote.as_str().filter(|_| !is_blank(quote)) else {
            return (*value != false).then(|| doubtful(cell, "It has no quote."));
        };
        let quote = self.mended(value, quote);
        cell.quote = Some(quote.clone());
        let source = self.document.quotes.find(&quote);
        if source.is_none() && !self.shown.is_all_pictures {
            let words = excerpt(&quote, 150);
            let reason = format!("The document does not have the words \"{words}\".");
            return Some(doubtful(cell, &reason));
        }
        (cell.file, cell.page) = source.map_or((None, None), |it| (it.file.clone(), it.page));
        match self.support(value, &quote) {
            Ok((value, status)) => {
                cell.value = value;
                cell.status = if source.is_some() { status } else { CellStatus::Unchecked };
                Some(cell)
            }
            Err(reason) => Some(doubtful(cell, &reason)),
        }
    }

    fn support(&self, value: &Value, quote: &str) -> Supported {
        support(self.column, value, quote, self.document.notation)
    }

    fn is_name(&self) -> bool {
        self.column.kind == ColumnType::Name && self.column.options.is_empty()
    }

    /// The document's own words for `quote`, if it has some.
    fn mended(&self, value: &Value, quote: &str) -> String {
        let Self { document, column, shown, .. } = *self;
        let states_it =
            |words: &str| matches!(self.support(value, words), Ok((_, CellStatus::Checked)));
        let is_true = |words: &str| document.quotes.find(words).is_some();
        let quote = document.mended(quote, states_it);
        if !self.may_requote {
            return quote;
        }
        let text = plain(value);
        let text = if self.is_name() { bare_name(&text) } else { &text };
        // A true quote that lacks the value tells against it, unless it is a name's role.
        let is_role = column.list && quote.split_whitespace().count() <= 2;
        let needs_words = match self.support(value, &quote) {
            _ if !is_true(&quote) => true,
            Ok(_) => squeezed(&quote) == squeezed(text),
            Err(_) => is_role,
        };
        let claim = Claim { column, value: text, quote: &quote };
        let requoted = || claim.requoted(&shown.text, |words| states_it(words) && is_true(words));
        needs_words.then(requoted).flatten().unwrap_or(quote)
    }
}

fn doubtful(mut cell: Cell, reason: &str) -> Cell {
    cell.doubt(reason);
    cell
}

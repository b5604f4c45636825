//! A list of JSON values as a table. They have their types already, so none is read anew.

use serde_json::Value;
use taskloom_protocol::text::plain;

use super::{Cell, Column, Kind, Rows, Table, date, number::Numeral, origin::Origins};

impl Table {
    /// A table whose columns have the types of their values.
    pub fn of_rows(rows: &Rows) -> Self {
        let origins = Origins::default();
        let column = |(position, name): (usize, &String)| {
            let values: Vec<_> = rows.values.iter().map(|row| &row[position]).collect();
            let kind = kind_of(&values);
            let cells = values.iter().map(|value| cell(value, kind)).collect();
            let mut column = Column { kind, ..Column::new(name.clone(), cells) };
            column.note_list_pitfalls(&origins);
            column
        };
        Self {
            columns: rows.columns.iter().enumerate().map(column).collect(),
            rows: rows.values.len(),
            title: None,
            header_line: None,
            notes: Vec::new(),
        }
    }
}

fn kind_of(values: &[&Value]) -> Kind {
    let present = || values.iter().copied().filter(|value| !value.is_null());
    if present().next().is_none() {
        Kind::Any
    } else if present().all(Value::is_boolean) {
        Kind::Boolean
    } else if present().all(Value::is_i64) {
        Kind::Integer
    } else if present().all(|value| value.is_f64() || value.as_i64().is_some_and(is_exact_as_real))
    {
        Kind::Real
    } else if present().all(|value| value.as_str().is_some_and(date::is_iso)) {
        Kind::Date
    } else if present().all(Value::is_string) {
        Kind::Text
    } else if present().all(|value| value.is_array() || value.is_object()) {
        Kind::Json
    } else {
        Kind::Any
    }
}

fn is_exact_as_real(number: i64) -> bool {
    number.unsigned_abs() < 1 << f64::MANTISSA_DIGITS
}

fn cell(value: &Value, kind: Kind) -> Cell {
    match value {
        Value::Null => Cell::Empty,
        Value::Bool(truth) if kind == Kind::Boolean => Cell::Integer((*truth).into()),
        Value::Number(number) if number.is_f64() => number.as_f64().map_or(Cell::Empty, Cell::Real),
        _ => value.as_i64().map_or_else(|| Cell::Text(plain(value).into()), Cell::Integer),
    }
}

impl Column {
    fn note_list_pitfalls(&mut self, origins: &Origins) {
        // A quote is meant to be text, whatever it states.
        let is_quote = self.name.ends_with("_quote");
        let Some((row, first)) = self.texts().next().filter(|_| !is_quote) else { return };
        let example = self.quote(row, origins);
        if self.cells.iter().any(|cell| cell.float().is_some()) {
            self.note(format_args!(
                "has numbers and also text, such as {example}, which makes arithmetic and \
                 comparisons wrong; typeof(...) = 'text' finds it"
            ));
        } else if self.kind == Kind::Text {
            if self.texts().all(|(_, text)| Numeral::parse(text).is_some()) {
                self.note(format_args!(
                    "holds numbers as text, such as {example}, which do not sort or compare as \
                     numbers; REPLACE and CAST convert them"
                ));
            } else if date::looks_like_one(first) {
                self.note(format_args!(
                    "is text such as {example}, and does not sort or compare as dates"
                ));
            }
            self.note_spellings(origins);
        }
    }
}

//! A list of JSON values as a table. They have their types already, so none is read anew.

use serde_json::Value;
use taskloom_protocol::text::plain;

use super::{
    CellRef, Column, Kind, Rows, Table, date, date_column::is_sortable, number::Numeral,
    origin::Origins, values::Packed,
};

impl Table {
    /// A table whose columns have the types of their values.
    pub fn of_rows(rows: &Rows) -> Self {
        let column = |(position, name): (usize, &String)| {
            let values: Vec<_> = rows.values.iter().map(|row| &row[position]).collect();
            let kind = kind_of(&values);
            let mut packed = Packed::default();
            values.iter().for_each(|value| push(&mut packed, value, kind));
            let mut column = Column { kind, ..Column::new(name.clone(), packed.into()) };
            column.look_at_texts();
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
    } else if present().all(|value| value.is_f64() || value.is_i64()) {
        Kind::Real
    } else if present().all(Value::is_string) {
        Kind::Text
    } else if present().all(|value| value.is_array() || value.is_object()) {
        Kind::Json
    } else {
        Kind::Any
    }
}

fn push(packed: &mut Packed, value: &Value, kind: Kind) {
    match (value, value.as_i64()) {
        (Value::Null, _) => packed.push(CellRef::Empty),
        (Value::Bool(truth), _) if kind == Kind::Boolean => {
            packed.push(CellRef::Integer((*truth).into()));
        }
        (_, Some(integer)) => packed.push(CellRef::Integer(integer)),
        (Value::Number(number), _) if number.is_f64() => {
            packed.push(number.as_f64().map_or(CellRef::Empty, CellRef::Real));
        }
        _ => packed.push(CellRef::Text(&plain(value))),
    }
}

impl Column {
    /// Finds the texts that are numbers or dates, which must not be compared as text.
    fn look_at_texts(&mut self) {
        let Some((row, _)) = self.texts().next() else { return };
        let example = self.quote(row, &Origins::default());
        let is_all = |test: fn(&str) -> bool| self.texts().all(|(_, text)| test(text));
        let is_mostly = |test: fn(&str) -> bool| {
            let count = self.words().filter(|(_, text)| test(text)).count();
            count > 0 && count * 2 >= self.words().count()
        };
        if self.values.iter().any(|cell| cell.float().is_some()) {
            let advice = "typeof(...) = 'text' finds it";
            self.note("text", format!("has numbers and also text, such as {example}; {advice}"));
        } else if self.kind != Kind::Text {
        } else if is_all(is_sortable) {
            self.kind = self.kind_of_dates();
        } else if is_mostly(is_sortable) {
            self.kind = Kind::MixedDates;
        } else if is_all(super::code::is_bare_number) {
            self.kind = self.kind_of_codes();
        } else if is_mostly(|text| Numeral::parse(text).is_some()) {
            self.leave_ambiguous(format_args!(
                "it holds numbers as text, such as {example}. REPLACE and CAST convert them"
            ));
        } else if is_mostly(date::looks_like_one) {
            self.leave_ambiguous(format_args!(
                "it holds dates that are not in ISO form, such as {example}. find_date converts them"
            ));
        }
    }
}

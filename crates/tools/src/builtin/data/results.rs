//! Where a query's rows go: the first page as text for a model, and all of them as JSON for a
//! program.

use rusqlite::{Row, types::ValueRef};
use serde_json::Value;
use taskloom_formats::table::{Kind, Rows, csv_line};
use taskloom_protocol::{Doubt, text::excerpt};

use super::functions;
use crate::builtin::page::ResultPage;

const LONGEST_ROW_SHOWN: usize = 8_000;
const MOST_CELLS: usize = 2_000_000;
const MOST_TEXT_BYTES: usize = 50_000_000;

pub(super) const TOO_LARGE: &str = "the result has more than 2 million cells or 50 MB of text";

/// The columns of a result.
pub(super) struct Header {
    /// As the query wrote them.
    pub names: Vec<String>,
    /// One for each name.
    pub kinds: Vec<Kind>,
}

/// Takes a result row by row. An error ends the query.
pub(super) trait Sink {
    fn push(&mut self, header: &Header, row: &Row<'_>) -> Result<(), String>;
}

impl Header {
    /// No rows yet, under names that are unique.
    pub fn no_rows(&self) -> Rows {
        Rows::under(self.names.iter().map(String::as_str))
    }

    pub fn json(&self, row: &Row<'_>) -> Vec<Value> {
        self.values(row).zip(&self.kinds).map(|(value, kind)| json(value, *kind)).collect()
    }

    fn values<'a>(&self, row: &'a Row<'_>) -> impl Iterator<Item = ValueRef<'a>> {
        (0..self.names.len()).map(|column| row.get_ref(column).unwrap_or(ValueRef::Null))
    }
}

/// The result of `query_table`.
pub(super) struct Answer {
    header: String,
    page: ResultPage,
    /// All the rows, if they are wanted and not [`TOO_LARGE`].
    rows: Option<Rows>,
    text_bytes: usize,
    longest_row: usize,
}

impl Answer {
    pub fn new(header: &Header, wants_rows: bool) -> Self {
        Self {
            header: csv_line(header.names.iter().cloned()),
            page: ResultPage::new(None, None).unpaged_if(wants_rows),
            rows: wants_rows.then(|| header.no_rows()),
            text_bytes: 0,
            longest_row: if wants_rows { usize::MAX } else { LONGEST_ROW_SHOWN },
        }
    }

    /// The doubt of a program that is given only a part of the rows as text.
    pub fn doubt(&self) -> Option<Doubt> {
        self.page.doubt("rows")
    }

    /// The first page as CSV, with a last line that says how to get the rest, and the rows.
    pub fn finish(self) -> (String, Option<Rows>) {
        let body = match self.page.total() {
            0 => "(no rows)".to_owned(),
            _ => {
                self.page.finish_with("Rows", |shown| format!("skip {shown} with LIMIT and OFFSET"))
            }
        };
        (format!("{}\n{body}", excerpt(&self.header, LONGEST_ROW_SHOWN)), self.rows)
    }
}

impl Sink for Answer {
    fn push(&mut self, header: &Header, row: &Row<'_>) -> Result<(), String> {
        self.page.push(|| {
            let show = |value| functions::shown(value).unwrap_or_else(|| "NULL".into());
            excerpt(&csv_line(header.values(row).map(show)), self.longest_row).into_owned()
        });
        if let Some(rows) = &mut self.rows {
            let texts = header.values(row).filter_map(|value| value.as_bytes().ok());
            self.text_bytes += texts.map(<[u8]>::len).sum::<usize>();
            rows.values.push(header.json(row));
        }
        self.rows.take_if(|rows| {
            rows.values.len() * header.names.len() > MOST_CELLS || self.text_bytes > MOST_TEXT_BYTES
        });
        Ok(())
    }
}

/// SQLite has truth as a number and JSON as text, so only a column's kind tells them.
fn json(value: ValueRef<'_>, kind: Kind) -> Value {
    match (value, kind) {
        (ValueRef::Integer(truth @ (0 | 1)), Kind::Boolean) => Value::Bool(truth == 1),
        (ValueRef::Integer(number), _) => number.into(),
        // As the text shows it, without the noise of binary fractions.
        (ValueRef::Real(_), _) => {
            let shown = functions::shown(value).unwrap_or_default();
            shown.parse().map_or(Value::String(shown), Value::Number)
        }
        (ValueRef::Text(text @ [b'[' | b'{', ..]), Kind::Json) => {
            serde_json::from_slice(text).unwrap_or_else(|_| functions::shown(value).into())
        }
        _ => functions::shown(value).into(),
    }
}

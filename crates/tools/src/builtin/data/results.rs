//! A query's rows: the first page as text for a model, or all of them as JSON for a program.

use rusqlite::{Result, Statement, types::ValueRef};
use serde_json::Value;
use taskloom_formats::table::{Kind, Rows, csv_line};
use taskloom_protocol::text::excerpt;

use super::{functions, stored::declared_type};
use crate::builtin::page::ResultPage;

const LONGEST_ROW_SHOWN: usize = 8_000;
const MOST_CELLS: usize = 2_000_000;
const MOST_TEXT_BYTES: usize = 50_000_000;

pub(super) const TOO_LARGE: &str = "the result has more than 2 million cells or 50 MB of text";

/// What a caller wants of a result.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wanted {
    FirstPage,
    AllRows,
    Both,
}

pub(super) struct QueryResult {
    /// CSV, with a last line that says how to get the rest. Not to be used if it was not wanted.
    pub first_page: String,
    /// All the rows, if they were wanted and are not [`TOO_LARGE`].
    pub rows: Option<Rows>,
}

impl QueryResult {
    pub fn read(statement: &mut Statement<'_>, wanted: Wanted) -> Result<Self> {
        let declared = Vec::from_iter(statement.columns());
        let header = csv_line(declared.iter().map(|column| column.name().to_owned()));
        let kinds: Vec<_> = declared.iter().map(|column| kind_of(column.decl_type())).collect();
        let mut all = (wanted != Wanted::FirstPage).then(|| Rows::under(statement.column_names()));
        let mut text_bytes = 0;
        let mut page = ResultPage::new(None, None);
        let mut rows = statement.query([])?;
        while let Some(row) = rows.next()? {
            let values = || (0..kinds.len()).map(|it| row.get_ref(it).unwrap_or(ValueRef::Null));
            page.push(|| {
                let show = |value| functions::text(value).unwrap_or_else(|| "NULL".into());
                excerpt(&csv_line(values().map(show)), LONGEST_ROW_SHOWN).into_owned()
            });
            if let Some(all) = &mut all {
                text_bytes +=
                    values().filter_map(|it| Some(it.as_bytes().ok()?.len())).sum::<usize>();
                all.values.push(values().zip(&kinds).map(|(it, kind)| json(it, *kind)).collect());
            }
            all.take_if(|all| {
                all.values.len() * kinds.len() > MOST_CELLS || text_bytes > MOST_TEXT_BYTES
            });
            if wanted == Wanted::AllRows && all.is_none() {
                break;
            }
        }
        let body = match page.total() {
            0 => "(no rows)".to_owned(),
            _ => page.finish_with("Rows", |shown| format!("skip {shown} with LIMIT and OFFSET")),
        };
        Ok(Self {
            first_page: format!("{}\n{body}", excerpt(&header, LONGEST_ROW_SHOWN)),
            rows: all,
        })
    }
}

/// SQLite stores truth as a number and JSON as text, so only a column's declaration tells them.
fn kind_of(declared: Option<&str>) -> Kind {
    let is_declared = |kind: &Kind| declared == Some(declared_type(*kind));
    [Kind::Boolean, Kind::Json].into_iter().find(is_declared).unwrap_or(Kind::Any)
}

fn json(value: ValueRef<'_>, kind: Kind) -> Value {
    match (value, kind) {
        (ValueRef::Integer(truth @ (0 | 1)), Kind::Boolean) => Value::Bool(truth == 1),
        (ValueRef::Integer(number), _) => number.into(),
        // As the text shows it, without the noise of binary fractions.
        (ValueRef::Real(_), _) => {
            let shown = functions::text(value).unwrap_or_default();
            shown.parse().map_or(Value::String(shown), Value::Number)
        }
        (ValueRef::Text(text @ [b'[' | b'{', ..]), Kind::Json) => {
            serde_json::from_slice(text).unwrap_or_else(|_| functions::text(value).into())
        }
        _ => functions::text(value).into(),
    }
}

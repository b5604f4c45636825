//! The functions of a query: those that SQLite lacks, ours in place of those that mislead, and
//! those that `dialect` puts in, whose names start with `_`.

mod aggregates;
mod comparison;
mod dates;
mod numbers;
mod sums;
mod text;

use rusqlite::{Connection, Error, Result, functions::FunctionFlags, types::ValueRef};
use taskloom_formats::table::CellRef;
use taskloom_protocol::text::excerpt;

pub(super) use self::{comparison::NUMERIC_ORDER, dates::Moment, text::folded};

const FLAGS: FunctionFlags = FunctionFlags::SQLITE_UTF8.union(FunctionFlags::SQLITE_DETERMINISTIC);

pub(super) fn register(connection: &Connection) -> Result<()> {
    aggregates::register(connection)?;
    comparison::register(connection)?;
    dates::register(connection)?;
    numbers::register(connection)?;
    sums::register(connection)?;
    text::register(connection)
}

/// A value as text, or none for NULL.
pub(super) fn shown(value: ValueRef<'_>) -> Option<String> {
    match value {
        ValueRef::Null => None,
        ValueRef::Integer(number) => Some(number.to_string()),
        ValueRef::Real(number) => Some(CellRef::Real(number).to_string()),
        ValueRef::Text(text) | ValueRef::Blob(text) => Some(String::from_utf8_lossy(text).into()),
    }
}

/// A value as an error names it.
fn quote(value: ValueRef<'_>) -> String {
    match (value, shown(value)) {
        (ValueRef::Text(_), Some(text)) => format!("\"{}\"", excerpt(&text, 40)),
        (_, text) => excerpt(text.as_deref().unwrap_or("NULL"), 40).into_owned(),
    }
}

fn refusal(reason: String) -> Error {
    Error::UserFunctionError(reason.into())
}

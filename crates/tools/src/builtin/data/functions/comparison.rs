//! Compares values whose types the query alone does not show.

use std::cmp::Ordering;

use rusqlite::{Connection, Result, types::ValueRef};

use taskloom_formats::table::clock_seconds;

use super::{FLAGS, Moment, dates::not_a_date, numbers::Number, quote, refusal};

/// The collation in which texts that spell numbers or times of day come first, by their value.
pub(in crate::builtin::data) const NUMERIC_ORDER: &str = "_numeric";

pub(super) fn register(connection: &Connection) -> Result<()> {
    connection.create_collation(NUMERIC_ORDER, |a, b| match (rank(a), rank(b)) {
        (Some(one), Some(other)) => one.float().total_cmp(&other.float()).then_with(|| a.cmp(b)),
        (one, other) => (one.is_none(), a).cmp(&(other.is_none(), b)),
    })?;
    connection.create_scalar_function("_compare", 3, FLAGS, |context| {
        compare(context.get_raw(0), context.get_raw(1).as_str().unwrap_or("="), context.get_raw(2))
    })?;
    connection.create_scalar_function("_not_null", 1, FLAGS, |context| match context.get_raw(0) {
        ValueRef::Null => Err(refusal(
            "NOT IN is never true, because its subquery gives a NULL. Add WHERE ... IS NOT NULL to it".into(),
        )),
        _ => Ok(context.get_arg(0)),
    })
}

fn compare(left: ValueRef<'_>, sign: &str, right: ValueRef<'_>) -> Result<Option<bool>> {
    let holds = |order: Ordering| match sign {
        "<" => order.is_lt(),
        "<=" => order.is_le(),
        ">" => order.is_gt(),
        ">=" => order.is_ge(),
        "=" => order.is_eq(),
        _ => order.is_ne(),
    };
    let (a, b) = match (left, right) {
        (ValueRef::Null, _) | (_, ValueRef::Null) => return Ok(None),
        (ValueRef::Text(a), ValueRef::Text(b)) => (a, b),
        _ => {
            return Ok(Number::of(left)?
                .zip(Number::of(right)?)
                .map(|(a, b)| holds(by_value(a, b))));
        }
    };
    // Where a value stands for a day, a month or a year, it may mean its start or all of it.
    let (by_start, by_span) = match (Moment::of(left), Moment::of(right)) {
        (Some(a), Some(b)) if a.has_time == b.has_time => return Ok(Some(holds(a.at.cmp(&b.at)))),
        (Some(a), Some(b)) => (a.at.cmp(&b.at), a.at.date().cmp(&b.at.date())),
        (None, None) => {
            let number = |value: ValueRef<'_>| rank(value.as_str().ok()?);
            let order = number(left).zip(number(right)).map_or(a.cmp(b), |(a, b)| by_value(a, b));
            return Ok(Some(holds(order)));
        }
        (date, _) => {
            let (other, text) = if date.is_some() { (right, b) } else { (left, a) };
            if text.is_empty() {
                return Ok(None);
            } else if !is_period(text) {
                return Err(not_a_date(other));
            }
            (a.cmp(b), a[..text.len()].cmp(&b[..text.len()]))
        }
    };
    if holds(by_start) != holds(by_span) {
        return Err(refusal(format!(
            "it is unclear whether {} {sign} {} holds, since one lies within the other. Make them \
             alike with date(...) or strftime(...), or write both in full",
            quote(left),
            quote(right)
        )));
    }
    Ok(Some(holds(by_start)))
}

/// Whether it starts as ISO dates do: `2024`, `2024-03`, or a day that the month may lack.
fn is_period(text: &[u8]) -> bool {
    let fits = |(at, byte): (usize, &u8)| {
        if at == 4 || at == 7 { *byte == b'-' } else { byte.is_ascii_digit() }
    };
    matches!(text.len(), 4 | 7 | 10) && text.iter().enumerate().all(fits)
}

fn rank(text: &str) -> Option<Number> {
    Number::parse(text).or_else(|| clock_seconds(text).map(Number::Integer))
}

fn by_value(a: Number, b: Number) -> Ordering {
    match (a, b) {
        (Number::Integer(a), Number::Integer(b)) => a.cmp(&b),
        _ => a.float().partial_cmp(&b.float()).unwrap_or(Ordering::Equal),
    }
}

//! Dates, which SQLite knows only as text.

use jiff::{
    SignedDuration, Timestamp,
    civil::{DateTime, Time},
    tz::Offset,
};
use rusqlite::{
    Connection, Error, Result,
    types::{Value, ValueRef},
};
use taskloom_protocol::dates::first_date;

use super::{FLAGS, numbers::Number, quote, refusal, shown};

const SECONDS_A_DAY: f64 = 86_400.0;
/// The Julian day of the year 1. A smaller number is no date, though SQLite would make it one.
const FIRST_DAY: f64 = 1_721_425.0;

/// A date in ISO form. One with an offset is taken in UTC, as SQLite does.
#[derive(Clone, Copy)]
pub(in crate::builtin::data) struct Moment {
    pub(super) at: DateTime,
    pub(super) has_time: bool,
}

impl Moment {
    pub fn parse(text: &str) -> Option<Self> {
        if text.as_bytes().get(4) != Some(&b'-') {
            return None;
        }
        let has_zone = text.get(10..)?.contains(['Z', '+', '-']);
        let at = match has_zone {
            true => Offset::UTC.to_datetime(text.parse::<Timestamp>().ok()?),
            false => text.parse().ok()?,
        };
        Some(Self { at, has_time: text.len() > 10 })
    }

    pub(super) fn of(value: ValueRef<'_>) -> Option<Self> {
        if let ValueRef::Text(text) = value {
            Self::parse(str::from_utf8(text).ok()?)
        } else {
            None
        }
    }

    pub(super) fn days_since(self, start: Self) -> f64 {
        self.at.duration_since(start.at).as_secs_f64() / SECONDS_A_DAY
    }

    pub(super) fn shifted(self, days: Option<f64>) -> Result<Value> {
        let Some(days) = days else { return Ok(Value::Null) };
        let shift = SignedDuration::try_from_secs_f64((days * SECONDS_A_DAY).round());
        let at = shift.and_then(|shift| self.at.checked_add(shift));
        let at = at.map_err(|_| refusal(format!("a date cannot be moved by {days} days")))?;
        Ok(Value::Text(match self.has_time || at.time() != Time::midnight() {
            true => format!("{} {}", at.date(), at.time()),
            false => at.date().to_string(),
        }))
    }
}

pub(super) fn register(connection: &Connection) -> Result<()> {
    connection.create_scalar_function("find_date", 1, FLAGS, |context| {
        Ok(shown(context.get_raw(0))
            .and_then(|text| first_date(&text))
            .map(|date| date.to_string()))
    })?;
    connection.create_scalar_function("_date", 1, FLAGS, |context| match context.get_raw(0) {
        value if value == ValueRef::Null || Moment::of(value).is_some() => Ok(context.get_arg(0)),
        value => Err(not_a_date(value)),
    })?;
    connection.create_scalar_function("_not_a_year", 1, FLAGS, |context| {
        let value = context.get_raw(0);
        let number =
            value.as_str().map_or_else(|_| Number::of(value), |it| Ok(Number::parse(it)))?;
        match number {
            Some(number) if number.float() < FIRST_DAY => Err(not_a_date(value)),
            _ => Ok(context.get_arg(0)),
        }
    })?;
    // It is reached when a date function has given NULL, which is right only for NULL.
    connection.create_scalar_function("_no_date", -1, FLAGS, |context| {
        let arguments = || (0..context.len()).map(|position| context.get_raw(position));
        if arguments().any(|value| matches!(value, ValueRef::Null | ValueRef::Text([]))) {
            return Ok(Value::Null);
        }
        Err(refusal(format!(
            "a date function cannot read ({}). It takes a date such as '2024-01-31', which \
             find_date makes of other text, and modifiers such as '+1 month'. strftime takes its \
             format first, and knows no %y, %b or %B",
            Vec::from_iter(arguments().map(quote)).join(", ")
        )))
    })
}

pub(super) fn not_a_date(value: ValueRef<'_>) -> Error {
    refusal(format!(
        "{} is used as a date, and is not one such as '2024-01-31'. find_date(...) reads other \
         spellings, and is NULL for what is no date",
        quote(value)
    ))
}

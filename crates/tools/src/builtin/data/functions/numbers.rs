//! Arithmetic as people expect it: text is not 0, a division keeps its remainder, and 0.1 + 0.2 is
//! 0.3.

use rusqlite::{
    Connection, Result, ToSql,
    functions::Context,
    types::{Assign, Value, ValueRef},
};
use taskloom_formats::table::looks_like_number;

use super::{FLAGS, Moment, quote, refusal};

type OfOneNumber = fn(f64) -> f64;

const OF_ONE_NUMBER: [(&str, OfOneNumber); 7] = [
    ("ceil", f64::ceil),
    ("ceiling", f64::ceil),
    ("exp", f64::exp),
    ("floor", f64::floor),
    ("ln", f64::ln),
    ("log10", f64::log10),
    ("sqrt", f64::sqrt),
];

#[derive(Clone, Copy)]
pub(super) enum Number {
    Integer(i64),
    Real(f64),
}

impl Number {
    /// None for NULL, and an error for text that does not spell a number.
    pub fn of(value: ValueRef<'_>) -> Result<Option<Self>> {
        match value {
            ValueRef::Null | ValueRef::Text([]) => Ok(None),
            ValueRef::Integer(number) => Ok(Some(Self::Integer(number))),
            ValueRef::Real(number) => Ok(Some(Self::Real(number))),
            _ => value.as_str().ok().and_then(Self::parse).map(Some).ok_or_else(|| {
                refusal(format!(
                    "the text {} is not a number. Leave such rows out, as with typeof(...) != \
                     'text', or take the number out with replace or regexp_extract",
                    quote(value)
                ))
            }),
        }
    }

    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        let real = || text.parse().ok().filter(|it: &f64| it.is_finite()).map(Self::Real);
        text.parse().ok().map(Self::Integer).or_else(real)
    }

    pub fn float(self) -> f64 {
        match self {
            Self::Integer(number) => number as f64,
            Self::Real(number) => number,
        }
    }

    /// Whole if both are and the result fits.
    fn combine(
        self,
        other: Self,
        whole: fn(i64, i64) -> Option<i64>,
        real: fn(f64, f64) -> f64,
    ) -> Self {
        let exact = match (self, other) {
            (Self::Integer(a), Self::Integer(b)) => whole(a, b),
            _ => None,
        };
        exact.map_or_else(|| Self::Real(real(self.float(), other.float())), Self::Integer)
    }
}

impl ToSql for Number {
    fn to_sql(&self, place: Assign<'_>) -> Result<()> {
        match self {
            Self::Integer(number) => number.to_sql(place),
            Self::Real(number) => number.to_sql(place),
        }
    }
}

impl From<Number> for Value {
    fn from(number: Number) -> Self {
        match number {
            Number::Integer(number) => Self::Integer(number),
            Number::Real(number) => Self::Real(number),
        }
    }
}

pub(super) fn register(connection: &Connection) -> Result<()> {
    for (name, function) in OF_ONE_NUMBER {
        connection.create_scalar_function(name, 1, FLAGS, move |context| {
            Ok(Number::of(context.get_raw(0))?.map(|it| whole_if_it_is(function(it.float()))))
        })?;
    }
    let of_two = |name: &str, function: fn(Number, Number) -> Option<Number>| {
        connection.create_scalar_function(name, 2, FLAGS, move |context| {
            Ok(operands(context)?.and_then(|(a, b)| function(a, b)))
        })
    };
    of_two("pow", power)?;
    of_two("power", power)?;
    of_two("round", |number, places| Some(round(number, places.float())))?;
    of_two("_multiply", |a, b| Some(a.combine(b, i64::checked_mul, |a, b| tidy(a * b, 0.0))))?;
    of_two("_divide", |a, b| {
        (b.float() != 0.0).then(|| Number::Real(tidy(a.float() / b.float(), 0.0)))
    })?;
    of_two("mod", |a, b| (b.float() != 0.0).then(|| a.combine(b, i64::checked_rem, remainder)))?;
    connection.create_scalar_function("round", 1, FLAGS, |context| {
        Ok(Number::of(context.get_raw(0))?.map(|number| round(number, 0.0)))
    })?;
    connection.create_scalar_function("_add", 2, FLAGS, |context| add(context))?;
    connection.create_scalar_function("_subtract", 2, FLAGS, |context| subtract(context))?;
    connection
        .create_scalar_function("_number", 1, FLAGS, |context| Number::of(context.get_raw(0)))?;
    connection.create_scalar_function("_number_or_text", 1, FLAGS, |context| {
        number_or_text(context.get_raw(0))
    })
}

fn operands(context: &Context<'_>) -> Result<Option<(Number, Number)>> {
    Ok(Number::of(context.get_raw(0))?.zip(Number::of(context.get_raw(1))?))
}

/// A number that is added to a date is days.
fn add(context: &Context<'_>) -> Result<Value> {
    let (left, right) = (context.get_raw(0), context.get_raw(1));
    match (Moment::of(left), Moment::of(right)) {
        (Some(date), _) => date.shifted(Number::of(right)?.map(Number::float)),
        (_, Some(date)) => date.shifted(Number::of(left)?.map(Number::float)),
        (None, None) => {
            let real = |a: f64, b: f64| tidy(a + b, a.abs().max(b.abs()));
            Ok(operands(context)?.map(|(a, b)| a.combine(b, i64::checked_add, real)).into())
        }
    }
}

/// One date less another is the days between them.
fn subtract(context: &Context<'_>) -> Result<Value> {
    let (left, right) = (context.get_raw(0), context.get_raw(1));
    match (Moment::of(left), Moment::of(right)) {
        (Some(end), Some(start)) => Ok(whole_if_it_is(end.days_since(start)).into()),
        (Some(date), None) => date.shifted(Number::of(right)?.map(|days| -days.float())),
        (None, Some(_)) if Number::of(left)?.is_none() => Ok(Value::Null),
        (None, _) => {
            let real = |a: f64, b: f64| tidy(a - b, a.abs().max(b.abs()));
            Ok(operands(context)?.map(|(a, b)| a.combine(b, i64::checked_sub, real)).into())
        }
    }
}

/// What is tested to be equal to a number. A word is simply unequal, but `1,200` may be meant.
fn number_or_text(value: ValueRef<'_>) -> Result<Value> {
    let Ok(text) = value.as_str() else { return Ok(Number::of(value)?.into()) };
    // `12E3` is a code, and more digits than an integer has would be rounded.
    let is_code = text.contains(['e', 'E']) || text.len() > 18;
    match Number::parse(text) {
        Some(number @ Number::Integer(_)) => Ok(number.into()),
        Some(number) if !is_code => Ok(number.into()),
        None if looks_like_number(text) => Err(refusal(format!(
            "the text {} is compared with a number. Write it with digits and a point only",
            quote(value)
        ))),
        _ => Ok(Value::Text(text.into())),
    }
}

fn power(base: Number, exponent: Number) -> Option<Number> {
    Some(Number::Real(base.float().powf(exponent.float())))
}

fn remainder(dividend: f64, divisor: f64) -> f64 {
    let whole_part = tidy(dividend / divisor, 0.0).trunc() * divisor;
    tidy(dividend - whole_part, dividend.abs())
}

/// Halves go away from zero as they are written, so 2.675 is 2.68. Places below 0 round to tens.
fn round(number: Number, places: f64) -> Number {
    let scale = 10_f64.powi(places.abs().min(300.0) as i32);
    let rounded = match number {
        Number::Integer(_) if places >= 0.0 => return number,
        _ if places < 0.0 => (number.float() / scale).round() * scale,
        _ => tidy(number.float() * scale, 0.0).round() / scale,
    };
    if rounded.is_finite() { Number::Real(rounded) } else { number }
}

fn whole_if_it_is(number: f64) -> Number {
    let whole = number as i64;
    if whole as f64 == number { Number::Integer(whole) } else { Number::Real(number) }
}

/// The short decimal that `result` misses only by the noise of binary fractions, if there is one.
/// That noise goes by the `largest` term of a sum.
fn tidy(result: f64, largest: f64) -> f64 {
    const DIGITS: f64 = 14.0;
    let magnitude = largest.max(result.abs());
    let places = DIGITS - 1.0 - magnitude.log10().floor();
    // Greater powers of ten are not exact.
    if !(0.0..=22.0).contains(&places) {
        return result;
    }
    let scale = 10_f64.powi(places as i32);
    let short = (result * scale).round() / scale;
    if (short - result).abs() <= 2.0 * f64::EPSILON * magnitude { short } else { result }
}

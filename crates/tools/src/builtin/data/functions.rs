//! Functions that other databases have and that this build of SQLite lacks.

use regex::Regex;
use rusqlite::{
    Connection, Error, Result,
    functions::{Aggregate, Context, FunctionFlags},
    types::ValueRef,
};
use taskloom_formats::table::Cell;
use taskloom_protocol::dates::first_date;
use taskloom_protocol::text::excerpt;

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

pub(super) fn register(connection: &Connection) -> Result<()> {
    let flags = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC;
    for (name, function) in OF_ONE_NUMBER {
        let call = move |context: &mut Context<'_>| Ok(number(context, 0)?.map(function));
        connection.create_scalar_function(name, 1, flags, call)?;
    }
    for name in ["pow", "power"] {
        connection.create_scalar_function(name, 2, flags, |context| {
            Ok(number(context, 0)?.zip(number(context, 1)?).map(|(base, power)| base.powf(power)))
        })?;
    }
    connection.create_aggregate_function("median", 1, flags, Statistic(median))?;
    connection.create_aggregate_function("stddev", 1, flags, Statistic(sample_deviation))?;
    connection.create_scalar_function("find_date", 1, flags, |context| {
        Ok(text(context.get_raw(0)).and_then(|text| first_date(&text)).map(|date| date.to_string()))
    })?;
    // `text REGEXP pattern` calls this with the pattern first.
    connection.create_scalar_function("regexp", 2, flags, |context| {
        let pattern = context.get_or_create_aux(0, compile)?;
        Ok(text(context.get_raw(1)).map(|text| pattern.is_match(&text)))
    })?;
    connection.create_scalar_function("regexp_extract", 2, flags, |context| {
        let pattern = context.get_or_create_aux(1, compile)?;
        Ok(text(context.get_raw(0)).and_then(|text| {
            let group = usize::from(pattern.captures_len() > 1);
            Some(pattern.captures(&text)?.get(group)?.as_str().to_owned())
        }))
    })
}

/// A value as text, or none for NULL.
pub(super) fn text(value: ValueRef<'_>) -> Option<String> {
    match value {
        ValueRef::Null => None,
        ValueRef::Integer(number) => Some(number.to_string()),
        ValueRef::Real(number) => Some(Cell::Real(number).to_string()),
        ValueRef::Text(text) | ValueRef::Blob(text) => Some(String::from_utf8_lossy(text).into()),
    }
}

fn compile(pattern: ValueRef<'_>) -> Result<Regex, regex::Error> {
    Regex::new(&text(pattern).unwrap_or_default())
}

fn number(context: &Context<'_>, argument: usize) -> Result<Option<f64>> {
    match context.get_raw(argument) {
        ValueRef::Null => Ok(None),
        ValueRef::Integer(number) => Ok(Some(number as f64)),
        ValueRef::Real(number) => Ok(Some(number)),
        other => {
            let text = text(other).unwrap_or_default();
            let defect = format!("the text \"{}\" is not a number", excerpt(&text, 40));
            Err(Error::UserFunctionError(defect.into()))
        }
    }
}

/// An aggregate that needs all its numbers at once.
struct Statistic(fn(&mut [f64]) -> Option<f64>);

impl Aggregate<Vec<f64>, Option<f64>> for Statistic {
    fn init(&self, _: &mut Context<'_>) -> Result<Vec<f64>> {
        Ok(Vec::new())
    }

    fn step(&self, context: &mut Context<'_>, numbers: &mut Vec<f64>) -> Result<()> {
        // SQLite does not count this memory.
        const MOST_NUMBERS: usize = 5_000_000;
        if numbers.len() == MOST_NUMBERS {
            let defect = format!("median and stddev take at most {MOST_NUMBERS} numbers");
            return Err(Error::UserFunctionError(defect.into()));
        }
        numbers.extend(number(context, 0)?);
        Ok(())
    }

    fn finalize(&self, _: &mut Context<'_>, numbers: Option<Vec<f64>>) -> Result<Option<f64>> {
        Ok(self.0(&mut numbers.unwrap_or_default()))
    }
}

fn median(numbers: &mut [f64]) -> Option<f64> {
    numbers.sort_unstable_by(f64::total_cmp);
    let upper = *numbers.get(numbers.len() / 2)?;
    Some(upper.midpoint(numbers[(numbers.len() - 1) / 2]))
}

fn sample_deviation(numbers: &mut [f64]) -> Option<f64> {
    let count = numbers.len() as f64;
    let mean = numbers.iter().sum::<f64>() / count;
    let squares: f64 = numbers.iter().map(|number| (number - mean).powi(2)).sum();
    (numbers.len() > 1).then(|| (squares / (count - 1.0)).sqrt())
}

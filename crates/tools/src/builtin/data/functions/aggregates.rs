//! The aggregates that SQLite lacks.

use rusqlite::{
    Connection, Result,
    functions::{Aggregate, Context},
    types::{Value, ValueRef},
};

use super::{FLAGS, folded, numbers::Number, quote, refusal};

pub(super) fn register(connection: &Connection) -> Result<()> {
    connection.create_aggregate_function("median", 1, FLAGS, Statistic(median))?;
    connection.create_aggregate_function("stddev", 1, FLAGS, Statistic(sample_deviation))?;
    connection.create_aggregate_function("_only", 2, FLAGS, OnlyValue)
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
            return Err(refusal(format!("median and stddev take at most {MOST_NUMBERS} numbers")));
        }
        numbers.extend(Number::of(context.get_raw(0))?.map(Number::float));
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

/// The value that all the rows have. Its second argument names it, or is NULL for a subquery.
struct OnlyValue;

impl Aggregate<Value, Option<Value>> for OnlyValue {
    fn init(&self, context: &mut Context<'_>) -> Result<Value> {
        context.get(0)
    }

    fn step(&self, context: &mut Context<'_>, first: &mut Value) -> Result<()> {
        let (first, next) = (ValueRef::from(&*first), context.get_raw(0));
        let is_same = match (first, next) {
            _ if first == next => true,
            // With `GROUP BY lower(name)`, any spelling of the name will do.
            (ValueRef::Text(a), ValueRef::Text(b)) => {
                folded(&String::from_utf8_lossy(a)) == folded(&String::from_utf8_lossy(b))
            }
            (ValueRef::Integer(a), ValueRef::Real(b))
            | (ValueRef::Real(b), ValueRef::Integer(a)) => a as f64 == b,
            _ => false,
        };
        if is_same {
            return Ok(());
        }
        let values = format!("such as {} and {}", quote(first), quote(next));
        Err(refusal(match context.get_raw(1).as_str() {
            Ok(name) => format!(
                "{name} has several values in one group, {values}. Add it to GROUP BY, or put it \
                 in an aggregate such as min or group_concat"
            ),
            Err(_) => format!(
                "a subquery gives several values where one is wanted, {values}. Use IN, an \
                 aggregate, or ORDER BY with LIMIT 1"
            ),
        }))
    }

    fn finalize(&self, _: &mut Context<'_>, first: Option<Value>) -> Result<Option<Value>> {
        Ok(first)
    }
}

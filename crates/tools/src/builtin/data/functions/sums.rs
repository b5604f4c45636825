//! `sum`, `total` and `avg` for tables that people wrote. SQLite's own take `n/a` for 0 and
//! `1,200` for 1; these refuse text, and round away the noise of binary fractions.

use rusqlite::{
    Connection, Error, Result,
    functions::{Aggregate, Context, WindowAggregate},
    types::{Value, ValueRef},
};

use super::{FLAGS, numbers::Number};

pub(super) fn register(connection: &Connection) -> Result<()> {
    [("sum", Function::Sum), ("total", Function::Total), ("avg", Function::Average)]
        .into_iter()
        .try_for_each(|(name, function)| {
            connection.create_window_function(name, 1, FLAGS, function)
        })
}

enum Function {
    Sum,
    Total,
    Average,
}

#[derive(Default)]
struct Sum {
    count: i64,
    integers: i128,
    reals: f64,
    /// What rounding has dropped from `reals` (Neumaier's summation).
    lost: f64,
    largest_real: Option<f64>,
}

impl Sum {
    fn add(&mut self, value: ValueRef<'_>, sign: i8) -> Result<()> {
        match Number::of(value)? {
            None => return Ok(()),
            Some(Number::Integer(term)) => self.integers += i128::from(term) * i128::from(sign),
            Some(Number::Real(term)) => {
                let sum = self.reals;
                let term = term * f64::from(sign);
                let (large, small) =
                    if sum.abs() >= term.abs() { (sum, term) } else { (term, sum) };
                self.reals = sum + term;
                self.lost += large - self.reals + small;
                self.largest_real = Some(self.largest_real.unwrap_or(0.0).max(term.abs()));
            }
        }
        self.count += i64::from(sign);
        Ok(())
    }

    /// To the fifteen digits that the largest term had, so that 0.1 + 0.2 - 0.3 is 0.
    fn real(&self) -> f64 {
        let sum = self.integers as f64 + (self.reals + self.lost);
        let scale = self.largest_real.unwrap_or(0.0).max(sum.abs());
        let places = (14.0 - scale.log10().floor()).clamp(0.0, 300.0) as usize;
        format!("{sum:.places$}").parse().unwrap_or(sum)
    }
}

impl Aggregate<Sum, Value> for Function {
    fn init(&self, _: &mut Context<'_>) -> Result<Sum> {
        Ok(Sum::default())
    }

    fn step(&self, context: &mut Context<'_>, sum: &mut Sum) -> Result<()> {
        sum.add(context.get_raw(0), 1)
    }

    fn finalize(&self, _: &mut Context<'_>, mut sum: Option<Sum>) -> Result<Value> {
        self.value(sum.as_mut())
    }
}

impl WindowAggregate<Sum, Value> for Function {
    fn value(&self, sum: Option<&mut Sum>) -> Result<Value> {
        Ok(match (self, sum.filter(|sum| sum.count > 0)) {
            (Self::Total, None) => Value::Real(0.0),
            (_, None) => Value::Null,
            (Self::Average, Some(sum)) => Value::Real(sum.real() / sum.count as f64),
            (Self::Sum, Some(sum)) if sum.largest_real.is_none() => Value::Integer(
                i64::try_from(sum.integers).map_err(|it| Error::UserFunctionError(it.into()))?,
            ),
            (_, Some(sum)) => Value::Real(sum.real()),
        })
    }

    fn inverse(&self, context: &mut Context<'_>, sum: &mut Sum) -> Result<()> {
        sum.add(context.get_raw(0), -1)
    }
}

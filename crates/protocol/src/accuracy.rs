//! What a random sample of verdicts shows of a column's accuracy.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::TaskId;

/// How often a bound may be wrong.
const RISK: f64 = 0.05;

/// How often the model's value was right, among a column's cells that a person checked in random order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Accuracy {
    /// The table task.
    pub task: TaskId,
    /// The column's name.
    pub column: String,
    /// How many cells of the sample have a verdict.
    pub checked: usize,
    /// How many of those the model had right.
    pub right: usize,
    /// The share of right values is at least this, with 95% confidence.
    pub low: f64,
    /// It is at most this, with 95% confidence.
    pub high: f64,
}

impl Accuracy {
    /// With the exact bounds of Clopper and Pearson.
    pub(crate) fn new(task: TaskId, column: String, right: usize, checked: usize) -> Self {
        let (low, high) =
            (least_share(right, checked), 1.0 - least_share(checked - right, checked));
        Self { task, column, checked, right, low, high }
    }

    /// The bounds in percent, rounded so that they claim no more than is shown.
    #[doc(hidden)]
    pub fn percentages(&self) -> (u8, u8) {
        ((self.low * 100.0).floor() as u8, (self.high * 100.0).ceil() as u8)
    }
}

impl fmt::Display for Accuracy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self { column, right, checked, .. }, (low, high)) = (self, self.percentages());
        write!(f, "{column}: {right} right of {checked}, so between {low}% and {high}%")
    }
}

/// The share under which so many `hits` would be too unlikely.
fn least_share(hits: usize, tries: usize) -> f64 {
    let (mut low, mut high) = (0.0, 1.0);
    for _ in 0..40 {
        let share = f64::midpoint(low, high);
        *(if chance_of_at_least(hits, tries, share) < RISK { &mut low } else { &mut high }) = share;
    }
    low
}

fn chance_of_at_least(hits: usize, tries: usize, share: f64) -> f64 {
    // As logarithms, since the terms of a large sample are too small for a float.
    let mut term = tries as f64 * share.ln();
    let odds = (1.0 - share).ln() - share.ln();
    let mut sum = term.exp();
    for count in (hits..tries).rev() {
        term += odds + ((count + 1) as f64 / (tries - count) as f64).ln();
        sum += term.exp();
    }
    sum
}

#[cfg(test)]
mod tests {
    use super::*;

    fn accuracy(right: usize, checked: usize) -> Accuracy {
        Accuracy::new("t".into(), String::new(), right, checked)
    }

    #[test]
    fn the_bounds_are_those_of_the_beta_distribution() {
        for (right, checked, low, high) in
            [(30, 30, 0.9050, 1.0), (0, 10, 0.0, 0.2589), (5, 10, 0.2224, 0.7776), (0, 0, 0.0, 1.0)]
        {
            let found = accuracy(right, checked);
            assert!((found.low - low).abs() < 1e-4 && (found.high - high).abs() < 1e-4, "{found}");
        }
        assert_eq!(accuracy(30, 30).percentages(), (90, 100));
        assert_eq!(accuracy(4500, 5000).percentages(), (89, 91));
    }

    #[test]
    fn each_bound_holds_in_95_of_100_samples_and_is_not_needlessly_wide() {
        const SAMPLES: usize = 4000;
        let mut random = fastrand::Rng::with_seed(31);
        let mut most_misses = 0;
        for size in [5, 30, 100] {
            let bounds = Vec::from_iter((0..=size).map(|right| accuracy(right, size)));
            for share in [0.3, 0.7, 0.9, 0.97] {
                let draw = |_| &bounds[(0..size).filter(|_| random.f64() < share).count()];
                let samples = Vec::from_iter((0..SAMPLES).map(draw));
                let too_high = samples.iter().filter(|it| it.low > share).count();
                let too_low = samples.iter().filter(|it| it.high < share).count();
                most_misses = most_misses.max(too_high).max(too_low);
            }
        }
        // A count of 5% varies by about 0.35% of the samples.
        assert!((SAMPLES * 35 / 1000..SAMPLES * 60 / 1000).contains(&most_misses), "{most_misses}");
    }
}

//! What a careful reader works out in one step, without a tool.

use taskloom_protocol::dates::mentions;

/// The months, quarters, weeks and days of a year, and the few years of a term.
const FACTORS: [f64; 9] = [2.0, 3.0, 4.0, 5.0, 7.0, 12.0, 30.0, 52.0, 365.0];
const MOST_DATES: usize = 12;

/// The results of one step on two of some operands.
#[derive(Default)]
pub(super) struct Steps {
    pub amounts: Vec<f64>,
    /// Shares and changes, in per cent.
    pub percentages: Vec<f64>,
}

impl Steps {
    pub(super) fn on(operands: &[f64]) -> Self {
        let mut steps = Self::default();
        for (first, a) in operands.iter().enumerate() {
            steps.amounts.extend(FACTORS.iter().flat_map(|factor| [a * factor, a / factor]));
            for (_, b) in operands.iter().enumerate().filter(|(second, _)| *second != first) {
                let with_rate = [a * b / 100.0, a * (1.0 + b / 100.0)];
                steps.amounts.extend(
                    [a + b, a - b, a * b, a / b, (a + b) / 2.0, (a + b) * 12.0]
                        .into_iter()
                        .chain(with_rate),
                );
                let ratios = [a / b, (a - b).abs() / b, a / (a + b)];
                steps.percentages.extend(ratios.map(|ratio| 100.0 * ratio));
            }
        }
        steps
    }
}

/// The days between any two dates of `text`, with and without the last.
pub(super) fn days_between(text: &str) -> Vec<f64> {
    let mentions = mentions(text);
    // "From 1 March to 30 September 2024" gives the year once.
    let year = mentions.iter().find_map(|mention| mention.year);
    let date_of = |it: &taskloom_protocol::dates::Mention| {
        jiff::civil::Date::new(it.year.or(year)?, it.month?, it.day?).ok()
    };
    let dates = Vec::from_iter(mentions.iter().filter_map(date_of).take(MOST_DATES));
    let pairs = dates.iter().flat_map(|from| dates.iter().map(move |to| (*to - *from).get_days()));
    pairs.filter(|days| *days > 0).flat_map(|days| [days, days + 1]).map(f64::from).collect()
}

//! Whether the figures in an answer come from anywhere. A small model adds up a column in its head,
//! or makes up a number, and says it as surely as one that a tool gave.

use std::sync::LazyLock;

use regex::Regex;

/// Smaller whole numbers mostly count the items of a list or of a sentence.
const LEAST_WHOLE_FIGURE: f64 = 10.0;

static FIGURE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"[0-9]{1,3}(?:,[0-9]{3})+(?:\.[0-9]+)?(?-u:\b)|[0-9]+(?:\.[0-9]+)?")
        .expect("the pattern is valid")
});
/// In a table's row, a comma may stand between two numbers.
static BARE_FIGURE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[0-9]+(?:\.[0-9]+)?").expect("the pattern is valid"));

/// The first figure of `answer` that is not in `sources`, even if they are rounded as it is.
pub(crate) fn first_unfounded<'a, 's>(
    answer: &'a str,
    sources: impl Iterator<Item = &'s str>,
) -> Option<&'a str> {
    let found = sources.flat_map(|text| FIGURE.find_iter(text).chain(BARE_FIGURE.find_iter(text)));
    let mut known = Vec::from_iter(found.filter_map(|figure| value_of(figure.as_str())));
    known.sort_by(f64::total_cmp);
    FIGURE.find_iter(answer).map(|figure| figure.as_str()).find(|figure| {
        let Some(value) = value_of(figure) else { return false };
        let decimals = figure.split_once('.').map_or(0, |(_, decimals)| decimals.len());
        let slack = 0.500_001 * 0.1_f64.powi(i32::try_from(decimals).unwrap_or(i32::MAX));
        let nearest = known.get(known.partition_point(|it| *it < value - slack));
        let is_known = nearest.is_some_and(|it| *it <= value + slack);
        !is_known && (decimals > 0 || value >= LEAST_WHOLE_FIGURE)
    })
}

fn value_of(figure: &str) -> Option<f64> {
    figure.replace(',', "").parse().ok()
}

#[cfg(test)]
mod tests {
    use super::first_unfounded;

    #[test]
    fn a_figure_may_be_rounded_or_grouped_but_not_new() {
        let sources = ["sum\n10418.0809", "desk,120,350", "It costs 1,200.5."];
        for (answer, unfounded) in [
            ("10,418.08, or about 10418", None),
            ("1. 350 desks at 1200.50", None),
            ("10418.09", Some("10418.09")),
            ("120 and 350 make 470", Some("470")),
            ("Call 555-0100", Some("555")),
        ] {
            assert_eq!(first_unfounded(answer, sources.into_iter()), unfounded, "{answer}");
        }
    }
}

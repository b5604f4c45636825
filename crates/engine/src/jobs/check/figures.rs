//! Whether the figures in an answer come from anywhere.
//!
//! A figure has a source if it restates one that the model was given: rounded, cut short, in another
//! unit or in another country's spelling. One step of arithmetic on its neighbours will do too. In
//! doubt a figure passes, since a false alarm costs more trust than this check can earn.

use std::{ops::RangeInclusive, sync::LazyLock};

use regex::Regex;

use super::sources;

const YEARS: RangeInclusive<f64> = 1900.0..=2100.0;
/// How many figures on each side of one it may be worked out from.
const NEIGHBOURS: usize = 8;

/// Digits with marks between them. A space is such a mark only before a group of three.
pub(super) static NUMERAL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"[0-9]+(?:[.,'’][0-9]+|[ \u{a0}\u{202f}][0-9]{3}(?-u:\b))*"));
/// In a table's row or a list, a comma or a space stands between two numbers.
pub(super) static PLAIN_NUMERAL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"[0-9]+(?:\.[0-9]+)?"));
/// Code, addresses, and the numerals that name a thing and measure none.
static NO_FIGURE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?isx) ```.*?``` | `[^`\n]*[a-z][^`\n]*` | https?://\S+
        | (?-u:\b)(iso|iec|rfc|http|utf|sha|aes|ifrs|asc|form|port|lines?|pages?|pp?\.|rows?|section
            |article|clause|version|python|error|status)[\ -]?[0-9]+([.–-][0-9]+)*",
    )
});
/// Days, minutes, seconds, bytes and feet.
const CONSTANTS: [f64; 10] = [168., 180., 360., 365., 366., 1024., 1440., 3600., 5280., 86400.];

pub(super) fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// Which figures need a source.
#[derive(Clone, Copy)]
pub(super) enum Scrutiny {
    /// Not the whole numbers up to 100, which a capable model counts or knows.
    Usual,
    /// Not those up to 9, which mostly count the items of a sentence.
    Strict,
    Every,
    /// Those of a calculation, but for rates and constants.
    Operands,
}

/// One meaning of a numeral. `1,200` has two.
#[derive(Clone, Copy)]
pub(super) struct Reading {
    pub value: f64,
    /// What its last significant digit stands for.
    precision: f64,
}

/// A numeral of the answer.
struct Figure<'a> {
    text: &'a str,
    readings: Vec<Reading>,
    has_source: bool,
}

/// Whether `result` has figures, and each of them stands in the `call` that gave it.
pub(super) fn only_repeats(result: &str, call: &str) -> bool {
    let numerals = |text| PLAIN_NUMERAL.find_iter(text).map(|it| it.as_str());
    let (given, asked) = (Vec::from_iter(numerals(result)), Vec::from_iter(numerals(call)));
    asked.len() == 1
        && given.contains(&asked[0])
        && given.iter().all(|it| *it == asked[0] || it.len() == 1)
}

/// Whether a figure of `answer` restates one of those in `results`.
pub(super) fn restates_any(answer: &str, results: &[&str]) -> bool {
    let known = sorted(sources::written_values(results));
    let units = sources::units(results.iter().copied().chain([answer]));
    let mut readings = numerals(answer).filter(|it| !is_year(it)).flat_map(readings);
    readings.any(|reading| reading.restates_one_of(&known, &units))
}

/// Whether `answer` has so few figures that none of them numbers the items of a list.
pub(super) fn has_few(answer: &str) -> bool {
    numerals(answer).filter(|it| !is_year(it)).count() == 1
}

/// The first figure of `answer`, outside code, that does not follow from `sources`.
pub(super) fn first_unfounded<'a>(
    answer: &'a str,
    sources: &[&str],
    scrutiny: Scrutiny,
) -> Option<&'a str> {
    numerals(answer).find(|it| !needs_no_source(it, scrutiny))?;
    let units = sources::units(sources.iter().copied().chain([answer]));
    let mut known = sorted(sources::written_values(sources));
    first_unknown(answer, &known, &units, scrutiny)?;
    known.extend(sources::implied_values(sources));
    first_unknown(answer, &sorted(known), &units, scrutiny)
}

fn first_unknown<'a>(
    answer: &'a str,
    known: &[f64],
    units: &[f64],
    scrutiny: Scrutiny,
) -> Option<&'a str> {
    let has_source = |text: &str| {
        let readings = readings(text);
        needs_no_source(text, scrutiny)
            || readings.is_empty()
            || readings.iter().any(|reading| reading.restates_one_of(known, units))
    };
    let mut figures = Vec::from_iter(numerals(answer).map(|text| {
        let is_several = text.split(' ').all(|part| !part.starts_with('0') && has_source(part));
        Figure { text, readings: readings(text), has_source: is_several || has_source(text) }
    }));
    // Twice, since an answer may lead with what it works out last.
    for at in (0..figures.len()).chain(0..figures.len()) {
        figures[at].has_source = figures[at].has_source || follows_from_neighbours(&figures, at);
    }
    figures.iter().find(|figure| !figure.has_source).map(|figure| figure.text)
}

fn numerals(answer: &str) -> impl Iterator<Item = &str> {
    NO_FIGURE.split(answer).flat_map(|prose| NUMERAL.find_iter(prose)).map(|it| it.as_str())
}

fn sorted(mut values: Vec<f64>) -> Vec<f64> {
    values.sort_by(f64::total_cmp);
    values
}

fn is_year(numeral: &str) -> bool {
    numeral.parse::<u32>().is_ok_and(|whole| YEARS.contains(&whole.into()))
}

fn needs_no_source(text: &str, scrutiny: Scrutiny) -> bool {
    let is_whole_up_to = |most| text.parse::<u32>().is_ok_and(|whole| whole <= most);
    let is_factor = |it: f64| it <= 100.0 || it.log10().fract() == 0.0 || CONSTANTS.contains(&it);
    is_year(text)
        || match scrutiny {
            Scrutiny::Usual => is_whole_up_to(100),
            Scrutiny::Strict => is_whole_up_to(9),
            Scrutiny::Every => false,
            Scrutiny::Operands => text.parse().is_ok_and(is_factor),
        }
}

/// A date or a version, such as `1.2.2024`, has none.
pub(super) fn readings(numeral: &str) -> Vec<Reading> {
    let is_mark = |c: char| !c.is_ascii_digit();
    let digits = |grouped: &str| {
        // India has groups of two, before a last one of three.
        let mut groups = grouped.split(is_mark).skip(1).map(str::len);
        let is_grouped = groups.clone().all(|it| it == 2 || it == 3)
            && groups.by_ref().last().is_none_or(|it| it == 3);
        let mut marks = grouped.matches(is_mark);
        let first = marks.next();
        let is_number = first.is_none() || is_grouped && !grouped.starts_with('0');
        (is_number && marks.all(|mark| Some(mark) == first)).then(|| grouped.replace(is_mark, ""))
    };
    let whole = digits(numeral).and_then(|digits| {
        let zeros = digits.len() - digits.trim_end_matches('0').len();
        Reading::new(&digits, i32::try_from(zeros).ok()?)
    });
    // Nobody writes 21 as 21,000.
    let is_round = whole.is_some() && numeral.ends_with(",000");
    let decimal = numeral.rfind(['.', ',']).filter(|_| !is_round).and_then(|at| {
        let (before, mark, decimals) = (&numeral[..at], &numeral[at..=at], &numeral[at + 1..]);
        let before = digits(before).filter(|_| !before.contains(mark))?;
        Reading::new(&format!("{before}.{decimals}"), -i32::try_from(decimals.len()).ok()?)
    });
    whole.into_iter().chain(decimal).collect()
}

impl Reading {
    fn new(digits: &str, last_place: i32) -> Option<Self> {
        Some(Self { value: digits.parse().ok()?, precision: 10_f64.powi(last_place) })
    }

    /// The values that give this one when they are rounded or cut short.
    fn range(self) -> RangeInclusive<f64> {
        self.value - 0.500_001 * self.precision..=self.value + 0.999_999 * self.precision
    }

    /// `known` is sorted.
    fn restates_one_of(self, known: &[f64], units: &[f64]) -> bool {
        let (least, most) = self.range().into_inner();
        units.iter().any(|unit| {
            let nearest = known.get(known.partition_point(|it| it * unit < least));
            nearest.is_some_and(|it| it * unit <= most)
        })
    }
}

/// Whether a figure is a sum, a difference, a product, a ratio or a share of those near it.
fn follows_from_neighbours(figures: &[Figure<'_>], at: usize) -> bool {
    let values = |side: &mut dyn Iterator<Item = &Figure<'_>>| {
        let founded = side.take(NEIGHBOURS).filter(|figure| figure.has_source);
        Vec::from_iter(founded.map(|figure| figure.readings.clone()))
    };
    let sides = [values(&mut figures[..at].iter().rev()), values(&mut figures[at + 1..].iter())];
    let mut results = Vec::new();
    for side in &sides {
        let likeliest = side.iter().filter_map(|readings| Some(readings.first()?.value));
        results.extend(likeliest.scan(0.0, |sum, value| {
            *sum += value;
            Some(*sum)
        }));
    }
    let operands = Vec::from_iter(sides.iter().flatten().flatten().map(|reading| reading.value));
    for (first, a) in operands.iter().enumerate() {
        for (_, b) in operands.iter().enumerate().filter(|(second, _)| *second != first) {
            let ratios = [a / b, (a - b).abs() / b, a / (a + b)];
            results.extend([a + b, a - b, a * b, a * b / 100.0, (a + b) / 2.0]);
            results.extend(ratios.into_iter().flat_map(|ratio| [ratio, 100.0 * ratio]));
        }
    }
    let readings = &figures[at].readings;
    readings.iter().any(|reading| results.iter().any(|result| reading.range().contains(result)))
}

#[cfg(test)]
mod tests {
    use super::{Scrutiny, first_unfounded};

    const SOURCES: [&str; 5] = [
        "sum\n10418.0809",
        "desk,125,357",
        "It costs 1,200.5, or two hundred and fifty a month. There are 21.",
        "share,total\n0.2346,3456789",
        "Total: 611\nTotal: 7,033\nTotal: 918",
    ];

    fn unfounded(answer: &str) -> Option<&str> {
        first_unfounded(answer, &SOURCES, Scrutiny::Usual)
    }

    #[test]
    fn a_figure_may_be_restated_as_people_do() {
        for answer in [
            "10,418.08, or about 10418, or roughly 10,400",
            "10.418,08 € or 10 418,08 € or CHF 10'418.08",
            "1. 357 desks at 1200.50",
            "23.5% of 3.46 million, which is over 3.4 million, 345.7万 or 34,56,789",
            "All 12 months of 2024, up to 31.12.2024",
            "357 is 232 more than 125, or 185.6% more, and together they make 482",
            "The total is 1,682.50: 125, 357 and 1,200.50",
            "See RFC 2616, line 214 and https://example.com/4711",
            "It is 250 a month, and the totals come to 8,562",
            "Run `head -n 5000`, or\n```\nsleep 86400\n```",
        ] {
            assert_eq!(unfounded(answer), None, "{answer}");
        }
    }

    #[test]
    fn a_figure_that_follows_from_nothing_is_named() {
        for (answer, figure) in [
            ("10418.09", "10418.09"),
            ("The total is 14,018.", "14,018"),
            ("125 and 357 make 492", "492"),
            ("About 21,000 in all", "21,000"),
            ("About 21 000 in all", "21 000"),
            ("A share of 32.5%", "32.5"),
        ] {
            assert_eq!(unfounded(answer), Some(figure), "{answer}");
        }
    }

    #[test]
    fn only_strict_scrutiny_doubts_a_count() {
        let answer = "There are 47.";
        assert_eq!(unfounded(answer), None);
        assert_eq!(first_unfounded(answer, &SOURCES, Scrutiny::Strict), Some("47"));
    }

    #[test]
    fn any_rounding_of_a_source_passes_and_no_text_is_too_odd() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let value = random.f64() * 10_f64.powi(random.i32(0..10));
            let (source, answer) = (value.to_string(), format!("{value:.*}", random.usize(..4)));
            let found = first_unfounded(&answer, &[&source], Scrutiny::Strict);
            assert_eq!(found, None, "{source}");

            let odd =
                (0..12).filter_map(|_| random.choice(['0', '7', '.', ',', '’', ' ', '\u{a0}']));
            let odd = String::from_iter(odd);
            assert_eq!(first_unfounded(&odd, &[&odd], Scrutiny::Strict), None, "{odd}");
        }
    }
}

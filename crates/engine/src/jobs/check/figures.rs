//! Whether the figures in an answer come from anywhere.
//!
//! A figure has a source if it restates one that the model was given: rounded, cut short, in another
//! unit or in another country's spelling. One step of arithmetic on its neighbours will do too. In
//! doubt a figure passes, since a false alarm costs more trust than this check can earn.

use std::{ops::RangeInclusive, sync::LazyLock};

use regex::Regex;

/// The tools that work figures out. An answer that rests on one reports on data, where another may
/// be a draft, code or general knowledge.
const COMPUTING_TOOLS: [&str; 2] = ["calculator", "query_table"];
/// Percent, cents, thousands, millions and billions, and the ten thousands of East Asia.
const UNITS: [f64; 10] = [1.0, 1e2, 1e-2, 1e3, 1e-3, 1e6, 1e-6, 1e-9, 1e-4, 1e-8];
const YEARS: RangeInclusive<f64> = 1900.0..=2100.0;
/// How many figures on each side of one it may be worked out from.
const NEIGHBOURS: usize = 8;

/// Digits with marks between them. A space is such a mark only before a group of three.
static NUMERAL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"[0-9]+(?:[.,'’][0-9]+|[ \u{a0}\u{202f}][0-9]{3}(?-u:\b))*"));
/// In a table's row or a list, a comma or a space stands between two numbers.
static PLAIN_NUMERAL: LazyLock<Regex> = LazyLock::new(|| pattern(r"[0-9]+(?:\.[0-9]+)?"));
static CODE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)```.*?```|`[^`\n]*`"));

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// Which figures need a source.
#[derive(Clone, Copy)]
pub(crate) enum Scrutiny {
    /// Not the whole numbers up to 100, which a capable model counts or knows.
    Usual,
    /// Not those up to 9, which mostly count the items of a sentence.
    Strict,
}

/// One meaning of a numeral. `1,200` has two.
#[derive(Clone, Copy)]
struct Reading {
    value: f64,
    /// What its last significant digit stands for.
    precision: f64,
}

/// A numeral of the answer.
struct Figure<'a> {
    text: &'a str,
    readings: Vec<Reading>,
    has_source: bool,
}

pub(crate) fn computes(tool: &str) -> bool {
    COMPUTING_TOOLS.contains(&tool)
}

/// What a model is told of a figure that has no source.
pub(crate) fn reminder(figure: &str) -> String {
    format!(
        "Nothing that you were given has the figure {figure}. Correct it, get it with a tool, or \
         leave it out. Then give your whole answer again."
    )
}

/// What the user is told, if the figure stays.
pub(crate) fn warning(figure: &str) -> String {
    format!("no file or tool gave the figure {figure}, so check it")
}

/// The first figure of `answer`, outside code, that does not follow from `sources`.
pub(crate) fn first_unfounded<'a, 's>(
    answer: &'a str,
    sources: impl Iterator<Item = &'s str>,
    scrutiny: Scrutiny,
) -> Option<&'a str> {
    let numerals = sources.flat_map(|it| NUMERAL.find_iter(it).chain(PLAIN_NUMERAL.find_iter(it)));
    let mut known =
        Vec::from_iter(numerals.flat_map(|it| readings(it.as_str())).map(|it| it.value));
    known.sort_by(f64::total_cmp);
    let has_source = |text: &str| {
        let readings = readings(text);
        needs_no_source(text, scrutiny)
            || readings.is_empty()
            || readings.iter().any(|reading| reading.restates_one_of(&known))
    };
    let numerals = CODE.split(answer).flat_map(|prose| NUMERAL.find_iter(prose));
    let mut figures = Vec::from_iter(numerals.map(|it| it.as_str()).map(|text| {
        let is_several = text.split(' ').all(|part| !part.starts_with("00") && has_source(part));
        Figure { text, readings: readings(text), has_source: is_several || has_source(text) }
    }));
    // Twice, since an answer may lead with what it works out last.
    for at in (0..figures.len()).chain(0..figures.len()) {
        figures[at].has_source = figures[at].has_source || follows_from_neighbours(&figures, at);
    }
    figures.iter().find(|figure| !figure.has_source).map(|figure| figure.text)
}

/// Whether a numeral is a small count or a year.
fn needs_no_source(text: &str, scrutiny: Scrutiny) -> bool {
    let most = match scrutiny {
        Scrutiny::Usual => 100,
        Scrutiny::Strict => 9,
    };
    text.parse::<u32>().is_ok_and(|whole| whole <= most || YEARS.contains(&whole.into()))
}

/// A date or a version, such as `1.2.2024`, has none.
fn readings(numeral: &str) -> Vec<Reading> {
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
    let decimal = numeral.rfind(['.', ',']).and_then(|at| {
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
    fn restates_one_of(self, known: &[f64]) -> bool {
        let (least, most) = self.range().into_inner();
        UNITS.iter().any(|unit| {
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

    const SOURCES: [&str; 4] =
        ["sum\n10418.0809", "desk,125,357", "It costs 1,200.5.", "share,total\n0.2346,3456789"];

    fn unfounded(answer: &str) -> Option<&str> {
        first_unfounded(answer, SOURCES.into_iter(), Scrutiny::Usual)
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
        assert_eq!(first_unfounded(answer, SOURCES.into_iter(), Scrutiny::Strict), Some("47"));
    }

    #[test]
    fn any_rounding_of_a_source_passes_and_no_text_is_too_odd() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let value = random.f64() * 10_f64.powi(random.i32(0..10));
            let (source, answer) = (value.to_string(), format!("{value:.*}", random.usize(..4)));
            let found = first_unfounded(&answer, [&*source].into_iter(), Scrutiny::Strict);
            assert_eq!(found, None, "{source}");

            let odd =
                (0..12).filter_map(|_| random.choice(['0', '7', '.', ',', '’', ' ', '\u{a0}']));
            let odd = String::from_iter(odd);
            assert_eq!(first_unfounded(&odd, [&*odd].into_iter(), Scrutiny::Strict), None, "{odd}");
        }
    }
}

//! Whether the figures in an answer come from anywhere.
//!
//! A figure has a source if it restates one that the model was given: rounded, cut short, in another
//! unit or in another country's spelling. One step of arithmetic will do too, on its neighbours or
//! on a short source. In doubt a figure passes, since a false alarm costs more trust than this check can earn.

use std::{ops::RangeInclusive, sync::LazyLock};

use regex::Regex;

use super::{
    arithmetic::{Steps, days_between},
    numerals::{Numeral, PLAIN_NUMERAL, Reading, numerals, pattern, readings},
    sources,
};

const YEARS: RangeInclusive<f64> = 1900.0..=2100.0;
/// How many figures on each side of one it may be worked out from.
const NEIGHBOURS: usize = 8;
/// From more numbers than this, nearly any figure follows by chance.
const MOST_OPERANDS: usize = 16;
/// A source with this many digits in a row is a code, which an answer may write in groups.
const SHORTEST_CODE: usize = 7;
/// Statuses and ports that any programmer knows.
const KNOWN_CODES: &str = "301 302 401 403 404 429 443 502 503 3306 5432 6379 8080";

/// Days, minutes, seconds, bytes and feet.
const CONSTANTS: [f64; 10] = [168., 180., 360., 365., 366., 1024., 1440., 3600., 5280., 86400.];

/// Which figures need a source.
#[derive(Clone, Copy)]
pub(super) enum Scrutiny {
    /// Not the whole numbers up to 100, which a capable model counts or knows, unless they are percentages.
    Usual,
    /// The same, but a "million" is taken at its word, since SQL gives figures in full.
    Queried,
    /// Not those up to 9, which mostly count the items of a sentence.
    Strict,
    Every,
    /// Those of a calculation, but for rates and constants.
    Operands,
}

/// A numeral, and what is known of it.
struct Figure<'a> {
    text: &'a str,
    readings: Vec<Reading>,
    is_percentage: bool,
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
    let mut readings =
        numerals(answer).filter(|it| !is_year(it.text)).flat_map(|it| readings(it.text));
    readings.any(|reading| reading.restates_one_of(&known, &units))
}

/// A figure that `answer` gives as a gain and `results` only as a loss, or the other way round.
pub(super) fn with_flipped_sign<'a>(answer: &'a str, results: &[&str]) -> Option<&'a str> {
    static GAIN: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?i)(?:[ (]\+|(?:profit|gain|surplus) (?:of|is|was) )[$€£]?([0-9][0-9,.]*[0-9])")
    });
    static MINUS: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?:^|(?:is|was|of) )[-−][$€£]?([0-9][0-9,.]*[0-9])"));
    static DECREASE: LazyLock<Regex> = LazyLock::new(|| {
        pattern("(?i)los[st]|chang|differ|decre|declin|drop|fell|down|less|cost|spen|refund|ow[en]")
    });
    let signs_of = |figure: &str| {
        let numerals =
            results.iter().flat_map(|text| PLAIN_NUMERAL.find_iter(text).map(move |it| (text, it)));
        let is_it = |numeral: &str| {
            numeral
                .parse()
                .is_ok_and(|value| readings(figure).iter().any(|it| it.range().contains(&value)))
        };
        Vec::from_iter(
            numerals
                .filter(|(_, it)| is_it(it.as_str()))
                .map(|(text, it)| text[..it.start()].ends_with('-')),
        )
    };
    let flipped = |form: &Regex, is_negative: bool| {
        let mut figures = form.captures_iter(answer).filter_map(|it| Some(it.get(1)?.as_str()));
        figures.find(|figure| {
            let signs = signs_of(figure);
            !signs.is_empty() && !signs.contains(&is_negative)
        })
    };
    flipped(&GAIN, false).or_else(|| flipped(&MINUS, true).filter(|_| !DECREASE.is_match(answer)))
}

/// Whether `answer` has so few figures that none of them numbers the items of a list.
pub(super) fn has_few(answer: &str) -> bool {
    numerals(answer).filter(|it| !is_year(it.text)).count() == 1
}

/// The first figure of `answer`, outside code, that does not follow from `sources`.
pub(super) fn first_unfounded<'a>(
    answer: &'a str,
    sources: &[&str],
    scrutiny: Scrutiny,
) -> Option<&'a str> {
    numerals(answer).find(|it| !needs_no_source(*it, scrutiny))?;
    let mut basis = Basis {
        sources,
        known: sorted(sources::written_values(sources)),
        units: sources::units(sources.iter().copied().chain([answer])),
        operands: Vec::new(),
        scrutiny,
    };
    basis.first_unknown(answer)?;
    // The last sources are the results of the last calls.
    let values = sources.iter().rev().map(|source| sources::operands(source));
    let few = values.filter(|values| values.len() <= MOST_OPERANDS).flatten();
    basis.operands = few.take(MOST_OPERANDS).collect();
    // Only a figure of few digits follows from them by chance.
    let is_rough = |it: Numeral<'_>| it.text.trim_end_matches(['0', ',', '.', ' ']).len() < 5;
    if matches!(scrutiny, Scrutiny::Operands)
        || matches!(scrutiny, Scrutiny::Every) && numerals(answer).all(is_rough)
    {
        basis.operands.clear();
    }
    basis.known.extend(sources::implied_values(sources).into_iter().chain(days_between(answer)));
    basis.known.sort_by(f64::total_cmp);
    basis.first_unknown(answer)
}

/// What an answer's figures may rest on.
struct Basis<'s> {
    sources: &'s [&'s str],
    /// In order.
    known: Vec<f64>,
    units: Vec<f64>,
    /// Those of the sources' numbers that a figure may be worked out from, though it is not beside them.
    operands: Vec<f64>,
    scrutiny: Scrutiny,
}

impl Basis<'_> {
    fn first_unknown<'a>(&self, answer: &'a str) -> Option<&'a str> {
        let mut figures = Vec::from_iter(numerals(answer).map(|numeral| {
            let Numeral { text, after, .. } = numeral;
            let is_several = text.contains(' ')
                && text.split(' ').all(|part| {
                    !part.starts_with('0') && self.has(Numeral { text: part, ..numeral })
                });
            Figure {
                text,
                readings: Vec::from_iter(readings(text).into_iter().filter(|it| !it.is_unlikely)),
                is_percentage: is_percentage(after),
                has_source: is_several || self.has(numeral),
            }
        }));
        // Twice, since an answer may lead with what it works out last.
        for at in (0..figures.len()).chain(0..figures.len()) {
            figures[at].has_source = figures[at].has_source || self.gives(&figures, at);
        }
        let unknown = figures.iter().filter(|figure| !figure.has_source);
        unknown.map(|figure| figure.text).find(|text| !self.has_code_with(text))
    }

    fn has(&self, numeral @ Numeral { text, after, .. }: Numeral<'_>) -> bool {
        let readings = readings(text);
        let scale = sources::scale_of(after).filter(|_| matches!(self.scrutiny, Scrutiny::Queried));
        let units = scale.map(|scale| {
            Vec::from_iter(sources::units(self.sources.iter().copied()).iter().map(|it| it / scale))
        });
        let units = units.as_ref().unwrap_or(&self.units);
        needs_no_source(numeral, self.scrutiny)
            || readings.is_empty()
            || readings.iter().any(|reading| reading.restates_one_of(&self.known, units))
    }

    /// Whether it is a group of a telephone or account number.
    fn has_code_with(&self, text: &str) -> bool {
        let digits = text.replace(' ', "");
        let mut runs = self.sources.iter().flat_map(|it| it.split(|c: char| !c.is_ascii_digit()));
        runs.any(|run| run.len() >= SHORTEST_CODE.max(digits.len() + 3) && run.contains(&digits))
    }

    /// Whether one step of arithmetic gives the figure `at` this position.
    fn gives(&self, figures: &[Figure<'_>], at: usize) -> bool {
        let values = |side: &mut dyn Iterator<Item = &Figure<'_>>| {
            let founded = side.take(NEIGHBOURS).filter(|it| it.has_source && !is_year(it.text));
            Vec::from_iter(founded.map(|figure| figure.readings.clone()))
        };
        let sides =
            [values(&mut figures[..at].iter().rev()), values(&mut figures[at + 1..].iter())];
        let near = || sides.iter().flatten().flatten();
        let mut operands = Vec::from_iter(near().map(|reading| reading.value));
        let Steps { mut amounts, mut percentages } = Steps::on(&operands);
        let whole = self.operands.iter().copied().fold(0.0, f64::max);
        percentages.extend(self.operands.iter().map(|part| 100.0 * part / whole));
        for side in &sides {
            let likeliest = side.iter().filter_map(|readings| Some(readings.first()?.value));
            amounts.extend(likeliest.scan(0.0, |sum, value| {
                *sum += value;
                Some(*sum)
            }));
        }
        let Figure { readings, is_percentage, .. } = &figures[at];
        let results = if *is_percentage { percentages } else { amounts };
        if readings.iter().any(|it| results.iter().any(|result| it.range().contains(result))) {
            return true;
        }
        // A neighbour may be rounded, and the figure be worked out from its source.
        let exact = near().flat_map(|reading| reading.sources_among(&self.known, &self.units));
        let exact = Vec::from_iter(exact.take(MOST_OPERANDS));
        operands.extend(exact.iter().chain(&self.operands));
        [exact, operands].into_iter().any(|mut operands| {
            operands.sort_by(f64::total_cmp);
            operands.dedup();
            let Steps { amounts, percentages } = Steps::on(&operands);
            readings
                .iter()
                .any(|it| it.is_one_of(if *is_percentage { &percentages } else { &amounts }))
        })
    }
}

fn is_percentage(after: &str) -> bool {
    ["%", "percent", "per cent", "Prozent"].iter().any(|it| after.trim_start().starts_with(it))
}

fn sorted(mut values: Vec<f64>) -> Vec<f64> {
    values.sort_by(f64::total_cmp);
    values
}

fn is_year(numeral: &str) -> bool {
    numeral.parse::<u32>().is_ok_and(|whole| YEARS.contains(&whole.into()))
}

fn needs_no_source(Numeral { before, text, after }: Numeral<'_>, scrutiny: Scrutiny) -> bool {
    let is_whole_up_to = |most| text.parse::<u32>().is_ok_and(|whole| whole <= most);
    let is_factor = |it: f64| it <= 100.0 || it.log10().fract() == 0.0 || CONSTANTS.contains(&it);
    // A price is no count, no year and no code.
    if before.ends_with(['$', '€', '£']) && text.len() > 1 {
        return false;
    }
    is_year(text)
        || KNOWN_CODES.split(' ').any(|code| code == text)
        || match scrutiny {
            Scrutiny::Usual if is_percentage(after) => ["0", "50", "100"].contains(&text),
            Scrutiny::Queried if is_percentage(after) => ["0", "100"].contains(&text),
            Scrutiny::Usual | Scrutiny::Queried => is_whole_up_to(100),
            Scrutiny::Strict => is_whole_up_to(9),
            Scrutiny::Every => false,
            Scrutiny::Operands => text.parse().is_ok_and(is_factor),
        }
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
    fn a_figure_that_has_lost_its_decimal_point_has_no_source() {
        let unfounded = first_unfounded("It is $90,368.", &["sum\n9036.8"], Scrutiny::Usual);
        assert_eq!(unfounded, Some("90,368"));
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
    fn a_source_gives_the_number_of_its_lines() {
        let source = "a line\n".repeat(340);
        assert_eq!(first_unfounded("It has 340 lines.", &[&source], Scrutiny::Usual), None);
        assert_eq!(first_unfounded("It has 345 lines.", &[&source], Scrutiny::Usual), Some("345"));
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

//! Whether the dates in an answer come from anywhere. As with figures, one in doubt passes.

use std::{collections::BTreeSet, sync::LazyLock};

use jiff::{Span, civil::Date};
use regex::Regex;
use taskloom_protocol::dates::mentions;

use super::{
    numerals::{PLAIN_NUMERAL, pattern},
    sources::in_words,
};

/// From more dates and periods than this, nearly any day follows by chance.
const MOST_COMBINATIONS: usize = 20_000;
/// How many bytes apart a date's day and year stand at most, in a spelling that we cannot read.
const NEAR: usize = 24;

/// The first whole date of `answer` that `sources` neither have, nor give by a period that is named.
pub(super) fn first_unfounded<'a>(answer: &'a str, sources: &[&str]) -> Option<&'a str> {
    let stated = Vec::from_iter(mentions(answer).into_iter().filter(|it| it.date().is_some()));
    stated.first()?;
    let known = Known::of(sources);
    let periods = periods_in(sources.iter().copied().chain([answer]));
    if known.dates.is_empty() || known.dates.len() * periods.len() > MOST_COMBINATIONS {
        return None;
    }
    let mut starts = known.dates.clone();
    let mut open = Vec::from_iter(stated.iter().filter_map(|it| Some((it.date()?, &it.range))));
    // A deadline may be counted from the end of a term, which was itself worked out.
    for _ in 0..2 {
        let is_founded = |(date, _): &mut (Date, _)| {
            known.has(*date) || starts.iter().any(|start| follows(*date, *start, &periods))
        };
        let founded = Vec::from_iter(open.extract_if(.., is_founded).map(|(date, _)| date));
        starts.extend(founded);
    }
    open.first().map(|(_, range)| &answer[(*range).clone()])
}

/// What the sources say of days.
#[derive(Default)]
struct Known {
    dates: BTreeSet<Date>,
    /// By month and day, with no year.
    anniversaries: BTreeSet<(i8, i8)>,
    /// The texts between the whole dates, which may have others in any language.
    rest: Vec<String>,
}

impl Known {
    fn of(sources: &[&str]) -> Self {
        let mut known = Self::default();
        for source in sources {
            let mut end = 0;
            for mention in mentions(source) {
                if let Some(date) = mention.date() {
                    known.dates.insert(date);
                    known.rest.push(source[end..mention.range.start].to_owned());
                    end = mention.range.end;
                } else {
                    known.anniversaries.extend(mention.month.zip(mention.day));
                }
            }
            known.rest.push(source[end..].to_owned());
        }
        known
    }

    fn has(&self, date: Date) -> bool {
        // The bounds of a month, a quarter or a year restate it.
        [date.first_of_month(), date.last_of_month()].contains(&date)
            || self.dates.contains(&date)
            || self.anniversaries.contains(&(date.month(), date.day()))
            || self.rest.iter().any(|text| may_spell(text, date))
    }
}

/// Whether `text` has the date in one run of digits, or its day near its year.
fn may_spell(text: &str, date: Date) -> bool {
    static DIGITS: LazyLock<Regex> = LazyLock::new(|| pattern("[0-9]+"));
    let numerals = Vec::from_iter(DIGITS.find_iter(text));
    let is_year =
        |it: &str| it.parse().is_ok_and(|it| [date.year(), date.year() % 100].contains(&it));
    let is_pair = |one: &regex::Match<'_>, other: &regex::Match<'_>| {
        one.start().abs_diff(other.start()) <= NEAR
            && one.as_str().parse() == Ok(date.day())
            && is_year(other.as_str())
    };
    let has_pair = |(at, one): (usize, &regex::Match<'_>)| {
        numerals[at + 1..].iter().take(2).any(|other| is_pair(one, other) || is_pair(other, one))
    };
    text.contains(&date.strftime("%Y%m%d").to_string()) || numerals.iter().enumerate().any(has_pair)
}

/// A period ends on its last day or on the day after.
fn follows(date: Date, start: Date, periods: &[Span]) -> bool {
    let mut ends = periods.iter().flat_map(|it| [start.checked_add(it), start.checked_sub(it)]);
    ends.any(|end| end.is_ok_and(|end| (date - end).get_days().abs() <= 1))
}

/// Such as "thirty (30) days", "two years" or "net 45". A term renews, so each is also doubled.
fn periods_in<'t>(texts: impl Iterator<Item = &'t str>) -> Vec<Span> {
    static PERIOD: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)((?:[a-z]+[ -])?[a-z0-9]+)\)?[ _-]*(?:calendar |business |working )?(day|week|month|year|anniversary|tag|woche|monat|jahr|jour|mois|día|mes|año)|(?:net|days|term)\W{1,3}([0-9]+)",
        )
    });
    let mut periods = BTreeSet::new();
    for found in texts.flat_map(|text| PERIOD.captures_iter(text)) {
        let words = found.get(1).or(found.get(3)).map_or("", |it| it.as_str());
        let in_digits = PLAIN_NUMERAL.find_iter(words).filter_map(|it| it.as_str().parse().ok());
        let spelled = in_words(words).into_iter().map(|it| it.value as i64);
        let count = in_digits.chain(spelled).last().unwrap_or(1);
        let (days, months) = match &*found.get(2).map_or("", |it| it.as_str()).to_lowercase() {
            "week" | "woche" => (7 * count.min(10_000), 0),
            "month" | "monat" | "mois" | "mes" => (0, count),
            "year" | "anniversary" | "jahr" | "año" => (0, 12 * count.min(10_000)),
            _ => (count, 0),
        };
        periods.extend([(days, months), (days.saturating_mul(2), months.saturating_mul(2))]);
    }
    let span =
        |(days, months): (i64, i64)| Span::new().try_days(days).ok()?.try_months(months).ok();
    periods.into_iter().filter_map(span).collect()
}

#[cfg(test)]
mod tests {
    use super::first_unfounded;

    const SOURCES: [&str; 2] = [
        "Signed on 14 March 2023, for a term of two (2) years. Notice is due sixty days before it ends.",
        "Rechnung vom 9. Dezember 2022; paid 04/07/21; file 20200817; rent is due each July 5.",
    ];

    #[test]
    fn a_date_may_be_respelled_or_worked_out_from_a_period() {
        for answer in [
            "It was signed on 2023-03-14.",
            "It ends on March 13, 2025, so give notice by 12 January 2025.",
            "45 days later, on April 28, 2023",
            "December 9, 2022; 7 April 2021; August 17, 2020; July 5, 2024",
            "From 1 January 2023 to 31 March 2023",
        ] {
            assert_eq!(first_unfounded(answer, &SOURCES), None, "{answer}");
        }
    }

    #[test]
    fn a_date_that_follows_from_nothing_is_named() {
        for date in ["24 March 2023", "April 14, 2023", "2022-03-19", "March 14, 2024"] {
            assert_eq!(first_unfounded(&format!("It began on {date}."), &SOURCES), Some(date));
        }
    }

    #[test]
    fn with_no_date_to_go_by_any_passes() {
        assert_eq!(first_unfounded("On 20 July 1969.", &["epoch 1700000000"]), None);
    }
}

//! A date against its quote.

use std::sync::LazyLock;

use jiff::civil::Date;
use regex::{Captures, Regex};
use taskloom_protocol::{
    CellStatus,
    dates::{Mention, mentions, month_named},
};

use super::{Notation, Supported};
use crate::jobs::check::numerals::pattern;

/// A year of two digits up to this is of this century.
const LAST_SHORT_YEAR: u8 = 68;

pub(super) fn support(value: &str, quote: &str, notation: Notation) -> Supported {
    let [given, stated] = [value, quote].map(|text| dates_in(text, notation));
    let Some(given) = given.iter().max_by_key(|spellings| spellings[0].len()) else {
        return Err(format!("\"{value}\" is no date."));
    };
    let [date] = &given[..] else {
        return Err(format!("{value} can be read in two ways. Write it as YYYY-MM-DD."));
    };
    let status = match stated.iter().filter(|it| it.contains(date)).map(Vec::len).min() {
        Some(1) => CellStatus::Checked,
        Some(_) => CellStatus::Quoted,
        None if has_a_foreign_month(quote, date) => CellStatus::Quoted,
        None => return Err(format!("The quote does not state {value}.")),
    };
    // Its month is one that we cannot read.
    match date.len() == 4 && has_a_day_before_a_word(value) {
        true => Err(format!("Write {value} as YYYY-MM-DD.")),
        false => Ok((date.as_str().into(), status)),
    }
}

/// Whether `text` has a whole date.
pub(in crate::jobs::table) fn has_a_day(text: &str) -> bool {
    dates_in(text, Notation::default())
        .iter()
        .flatten()
        .any(|date| date.len() == "2001-02-03".len())
}

/// For each date of `text`, the one or two that it may mean, in ISO form and as exact as it is.
fn dates_in(text: &str, notation: Notation) -> Vec<Vec<String>> {
    let text = with_full_years(&with_plain_days(text));
    let meanings = |mention: Mention| {
        let year = mention.year?;
        if !mention.is_ambiguous {
            if let (Some(month), Some(day)) = (mention.month, mention.day) {
                Date::new(year, month, day).ok()?;
            }
            let rest = [mention.month, mention.day].into_iter().flatten();
            return Some(vec![rest.fold(year.to_string(), |date, it| format!("{date}-{it:02}"))]);
        }
        let mut parts =
            text[mention.range].split(['/', '-']).map(|it| it.trim().parse::<i8>().ok());
        let (first, second) = (parts.next()??, parts.next()??);
        let orders = [(true, second, first), (false, first, second)].into_iter();
        let possible =
            orders.filter(|(order, ..)| notation.is_day_first.is_none_or(|it| it == *order));
        possible
            .map(|(_, month, day)| Some(Date::new(year, month, day).ok()?.to_string()))
            .collect()
    };
    mentions(&text).into_iter().filter_map(meanings).collect()
}

/// `text` with digits for "twenty-first day", and both dates in full for "March 3-5, 2024".
fn with_plain_days(text: &str) -> String {
    const ORDINALS: &str = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh \
        twelfth thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth";
    static DAY: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)(?:(twenty|thirty)[ -])?([a-z]+) (day|of) "));
    static DAYS: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"([A-Za-z]{3,9}) ([0-9]{1,2}) ?[–-] ?([0-9]{1,2}), ([0-9]{4})"));
    let in_digits = |found: &Captures<'_>| {
        let ones = ORDINALS.split_whitespace().position(|it| it.eq_ignore_ascii_case(&found[2]));
        let tens = found
            .get(1)
            .map_or(0, |it| if it.as_str().eq_ignore_ascii_case("twenty") { 20 } else { 30 });
        let day = ones
            .map(|ones| tens + ones + 1)
            .or(found[2].eq_ignore_ascii_case("thirtieth").then_some(30));
        day.map_or(found[0].to_owned(), |day| format!("{day} {} ", &found[3]))
    };
    DAYS.replace_all(&DAY.replace_all(text, in_digits), "$1 $2, $4 to $1 $3, $4").into_owned()
}

fn with_full_years(text: &str) -> String {
    static SHORT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(^|[^0-9./-])([0-9]{1,2}[/.-](?:[0-9]{1,2}|[A-Za-z]{3})[/.-])([0-9]{2})(?-u:\b)")
    });
    let full = |found: &Captures<'_>| {
        let century =
            if found[3].parse().is_ok_and(|it: u8| it <= LAST_SHORT_YEAR) { 20 } else { 19 };
        format!("{}{}{century}{}", &found[1], &found[2], &found[3])
    };
    // A range's second date follows a dash.
    static RANGE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(/[0-9]{2,4})-([0-9]{1,2}/)"));
    static CLIPPED: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"([0-9]{1,2}) ([A-Za-z]{3})[a-z]*\.? ['’]([0-9]{2})"));
    static FUSED: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?-u:\b)((?:19|20)[0-9]{2})([01][0-9])([0-3][0-9])(?-u:\b)"));
    static TERSE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?-u:\b)([A-Za-z]{3})([0-9]{1,2})/([0-9]{2}|[0-9]{4})($|[^0-9/])")
    });
    let spellings = [
        (&TERSE, "$2-$1-$3$4"),
        (&RANGE, "$1 to $2"),
        (&CLIPPED, "$1-$2-$3"),
        (&FUSED, "$1-$2-$3"),
    ];
    let text = spellings
        .into_iter()
        .fold(text.to_owned(), |text, (from, to)| from.replace_all(&text, to).into_owned());
    SHORT.replace_all(&text, full).into_owned()
}

/// Whether `quote` has the day and the year of `date`, around a month in a language that we lack.
fn has_a_foreign_month(quote: &str, date: &str) -> bool {
    static DATE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"([0-9]{1,2})\.? ([\p{L}\p{M}]{3,}),? ([0-9]{4})"));
    let Ok(date) = date.parse::<Date>() else { return false };
    DATE.captures_iter(quote).any(|found| {
        (found[1].parse(), found[3].parse()) == (Ok(date.day()), Ok(date.year()))
            && !found[2].is_ascii()
            && month_named(&found[2]).is_none()
    })
}

fn has_a_day_before_a_word(text: &str) -> bool {
    static DAY: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(^|[^0-9])[0-9]{1,2}[^0-9]{0,4}\p{L}{3}[^0-9]*[0-9]{4}"));
    DAY.is_match(text)
}

/// The order of day and month, if the dates that can be read in only one way all have the same.
pub(super) fn is_day_first(text: &str) -> Option<bool> {
    static NUMERIC: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?-u:\b)([0-3]?[0-9])[/-]([0-3]?[0-9])[/-](?:19|20)?[0-9]{2}(?-u:\b)")
    });
    let mut orders = NUMERIC.captures_iter(text).filter_map(|found| {
        let [first, second] = [1, 2].map(|at| found[at].parse::<u8>().is_ok_and(|it| it > 12));
        (first != second).then_some(first)
    });
    let order = orders.next()?;
    orders.all(|other| other == order).then_some(order)
}

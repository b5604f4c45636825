//! A cell that is a date, turned into the ISO form that SQL can sort and compare.

use jiff::civil::{Date, Time};
use taskloom_protocol::dates::month_named;

/// Which of two leading numbers is the day.
#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    /// As in `31/01/2024`.
    DayFirst,
    /// As in `01/31/2024`.
    MonthFirst,
}

/// `text` as `2024-01-31`, with `08:30:00` after it if it has a time. The year must be in full.
pub(super) fn iso(text: &str, order: Order) -> Option<String> {
    if is_iso(text) {
        return Some(text.to_owned());
    }
    let (parts, time) = split(text)?;
    let is_name = |part: &str| part.starts_with(char::is_alphabetic);
    let [year, month, day] = match (parts, order) {
        ([a, b, c], _) if a.len() == 4 && !is_name(a) => [a, b, c],
        ([_, _, year], _) if year.len() != 4 => return None,
        ([a, b, c], _) if is_name(a) => [c, a, b],
        // Nobody who writes dots puts the month first.
        ([a, b, c], Order::MonthFirst) if !is_name(b) && !text.contains('.') => [c, a, b],
        ([a, b, c], _) => [c, b, a],
    };
    let date = Date::new(year.parse().ok()?, month_number(month)?, day.parse().ok()?).ok()?;
    match time {
        None => Some(date.to_string()),
        Some(time) => {
            let formats = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p"];
            let time = formats.iter().find_map(|format| Time::strptime(format, time).ok())?;
            Some(format!("{date} {time}"))
        }
    }
}

/// Also true of dates that [`iso`] cannot place, such as `1/2/24`.
pub(super) fn looks_like_one(text: &str) -> bool {
    let short_year = || {
        let fits = |[a, b, c]: [&str; 3]| {
            let is_short = |part: &str| part.len() <= 2 && part.parse::<u8>().is_ok();
            is_short(a) && (is_short(b) || month_number(b).is_some()) && is_short(c) && c.len() == 2
        };
        split(text).is_some_and(|(parts, _)| fits(parts))
    };
    iso(text, Order::DayFirst).or(iso(text, Order::MonthFirst)).is_some() || short_year()
}

pub(super) fn is_iso(text: &str) -> bool {
    text.as_bytes().get(4) == Some(&b'-')
        && text.get(..10).is_some_and(|date| date.parse::<Date>().is_ok())
        && matches!(text.as_bytes().get(10), None | Some(b' ' | b'T'))
}

/// A time of day or a duration, such as `9:30`, `2:05 PM` or `36:00:10`, in seconds.
pub fn clock_seconds(text: &str) -> Option<i64> {
    let (clock, half) = text.split_once(' ').unwrap_or((text, ""));
    let (hours, rest) = clock.split_once(':')?;
    let (minutes, seconds) = rest.split_once(':').unwrap_or((rest, "00"));
    let sixtieths = |part: &str| part.parse::<u8>().ok().filter(|it| *it < 60 && part.len() == 2);
    let hours = match (hours.parse::<u16>().ok()?, half.to_ascii_lowercase().as_str()) {
        (hours, "") => hours,
        (hours @ 1..=12, "am") => hours % 12,
        (hours @ 1..=12, "pm") => hours % 12 + 12,
        _ => return None,
    };
    Some(
        (i64::from(hours) * 60 + i64::from(sixtieths(minutes)?)) * 60
            + i64::from(sixtieths(seconds)?),
    )
}

/// Whether it is a month in a form that does not sort, such as `Jan 2024` or `01/2024`.
pub(super) fn is_unsortable_month(text: &str) -> bool {
    text.split_once([' ', '/', '-']).is_some_and(|(month, year)| {
        let is_year =
            year.len() == 4 && year.parse().is_ok_and(|it: u16| (1900..2200).contains(&it));
        is_year && month_number(month).is_some_and(|it| (1..=12).contains(&it))
    })
}

fn split(text: &str) -> Option<([&str; 3], Option<&str>)> {
    if !(6..=40).contains(&text.len()) {
        return None;
    }
    let (date, time) = match text.find(':') {
        Some(colon) => text[..colon].rfind(' ').map(|at| (&text[..at], Some(&text[at + 1..])))?,
        None => (text, None),
    };
    let separators = ['-', '/', '.', ',', ' ', '年', '月', '日'];
    let mut parts = date.split(separators).filter(|part| !part.is_empty());
    let three = [parts.next()?, parts.next()?, parts.next()?];
    parts.next().is_none().then_some((three, time))
}

fn month_number(month: &str) -> Option<i8> {
    month.parse().ok().or_else(|| month_named(month))
}

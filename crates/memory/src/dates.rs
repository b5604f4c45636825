//! The dates that a query names, and whether a text speaks of time.

use std::{collections::HashSet, ops::Range, sync::LazyLock};

use jiff::{
    SignedDuration,
    civil::{Date, date},
};
use taskloom_protocol::dates::{MONTHS, Mention, mentions};

const EPOCH: Date = date(1970, 1, 1);
const YEARS: Range<i16> = 1970..2100;
const TIME_WORDS: &str = "yesterday today tonight tomorrow ago last next recently since week weeks \
    weekend month months year years monday tuesday wednesday thursday friday saturday sunday";

/// A day in the two bytes that the index has for it: counted from 1970, and clamped.
pub(crate) fn day_number(date: Date) -> u16 {
    (date.duration_since(EPOCH).as_hours() / 24).clamp(0, u16::MAX.into()) as u16
}

/// Whether one of `tokens` says when something happened.
pub(crate) fn tells_time<'a>(mut tokens: impl Iterator<Item = &'a str>) -> bool {
    static WORDS: LazyLock<HashSet<&str>> =
        LazyLock::new(|| TIME_WORDS.split(' ').chain(MONTHS).collect());
    tokens.any(|token| (WORDS.contains(token) && token != "may") || is_year(token))
}

/// A day, a month or a year. A day or month with no year is that of any year.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Period {
    year: Option<i16>,
    month: Option<i8>,
    day: Option<i8>,
}

impl Period {
    /// The first day or month that `text` names, or else its first year.
    pub fn named_in(text: &str) -> Option<Self> {
        let usable = mentions(text)
            .into_iter()
            .filter(|it| it.year.is_none_or(|year| YEARS.contains(&year)));
        let Mention { year, month, day, .. } = usable.min_by_key(|it| it.month.is_none())?;
        Some(Self { year, month, day })
    }

    /// How well an entry of `day` fits, from 0 to 1. Things are mostly told soon after they
    /// happen, so the fit fades slowly after the period and fast before it.
    pub fn fit(self, day: u16) -> f32 {
        let Some((first, last)) = self.bounds(day) else { return 0.0 };
        let early = first.saturating_sub(day);
        let late = day.saturating_sub(last);
        (-f32::from(early) / 2.0 - f32::from(late) / 7.0).exp()
    }

    fn bounds(self, near: u16) -> Option<(u16, u16)> {
        let year_of = |day: u16| (EPOCH + SignedDuration::from_hours(24 * i64::from(day))).year();
        let year = self.year.unwrap_or_else(|| year_of(near));
        let first = Date::new(year, self.month.unwrap_or(1), self.day.unwrap_or(1)).ok()?;
        let last = match (self.month, self.day) {
            (None, _) => first.last_of_year(),
            (_, None) => first.last_of_month(),
            _ => first,
        };
        Some((day_number(first), day_number(last)))
    }
}

fn is_year(token: &str) -> bool {
    token.parse().is_ok_and(|year| YEARS.contains(&year))
}

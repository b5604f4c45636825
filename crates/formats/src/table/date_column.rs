//! Reads a column of dates. Each file has the order of day and month that the column's values in
//! it, or else its other columns, show.

use std::{borrow::Cow, collections::BTreeMap, sync::LazyLock};

use jiff::civil::DateTime;
use jiff::fmt::temporal::Pieces;
use regex::Regex;

use super::{
    column::{Column, Kind, is_missing},
    date::{self, Order},
    origin::Origins,
};

const ADVICE: &str = "Pass dates=\"dmy\" or dates=\"mdy\"";

/// How a file means a date such as `01/02/2024`, where its own column does not settle it.
#[derive(Clone, Copy)]
pub(super) enum Convention {
    Given(Order),
    /// Other columns show it.
    Shown(Order),
    Unknown,
}

/// The convention of each part.
pub(super) fn orders<'a>(
    surveys: impl Iterator<Item = &'a DateSurvey>,
    origins: &Origins,
    given: Option<Order>,
) -> Vec<Convention> {
    let mut shown = vec![[false; 2]; origins.parts.len()];
    for survey in surveys {
        for (part, evidence) in &survey.orders {
            shown[*part][0] |= evidence.needs_day_first.is_some();
            shown[*part][1] |= evidence.needs_month_first.is_some();
        }
    }
    let convention = |shown: [bool; 2]| match (given, shown) {
        (Some(_), [true, false]) if origins.parts.len() > 1 => Convention::Given(Order::DayFirst),
        (Some(_), [false, true]) if origins.parts.len() > 1 => Convention::Given(Order::MonthFirst),
        (Some(order), _) => Convention::Given(order),
        (None, [true, false]) => Convention::Shown(Order::DayFirst),
        (None, [false, true]) => Convention::Shown(Order::MonthFirst),
        (None, _) => Convention::Unknown,
    };
    shown.into_iter().map(convention).collect()
}

/// The first row, if any, that shows each thing about a column of dates.
#[derive(Default)]
pub(super) struct DateSurvey {
    /// By the position of the part. A part whose dates are all in ISO form has none.
    orders: BTreeMap<usize, OrderEvidence>,
    not_a_date: Option<usize>,
    has_missing: bool,
}

#[derive(Default)]
struct OrderEvidence {
    needs_day_first: Option<usize>,
    needs_month_first: Option<usize>,
    ambiguous: Option<usize>,
    /// Like `21/03/24`, whose year may be either end.
    short_year: Option<usize>,
}

impl DateSurvey {
    /// None unless at least half of the values are dates.
    pub fn of(column: &Column, origins: &Origins) -> Option<Self> {
        let mut survey = Self::default();
        let mut dates = 0;
        let mut others = 0;
        for ((row, cell), part) in column.values.iter().enumerate().zip(origins.parts_of_rows()) {
            if cell.is_empty() || cell.text().is_some_and(is_missing) {
                survey.has_missing |= !cell.is_empty();
            } else if cell.text().is_some_and(|text| survey.add(row, part, text)) {
                dates += 1;
            } else {
                others += 1;
                survey.not_a_date.get_or_insert(row);
            }
        }
        (dates > 0 && dates >= others).then_some(survey)
    }

    /// Whether `text` is a date.
    fn add(&mut self, row: usize, part: usize, text: &str) -> bool {
        if is_sortable(text) {
            return true;
        }
        let full = with_century(text);
        let readings = [Order::DayFirst, Order::MonthFirst].map(|order| read(&full, order));
        if readings == [None, None] {
            return false;
        }
        let evidence = self.orders.entry(part).or_default();
        let first = |slot: &mut Option<usize>| *slot = slot.or(Some(row));
        match readings {
            [Some(_), None] => first(&mut evidence.needs_day_first),
            [None, Some(_)] => first(&mut evidence.needs_month_first),
            [one, other] if one != other => first(&mut evidence.ambiguous),
            _ => {}
        }
        if full != text {
            first(&mut evidence.short_year);
        }
        true
    }
}

impl Column {
    /// There is one of `conventions` for each part.
    pub(super) fn read_dates(
        &mut self,
        survey: &DateSurvey,
        conventions: &[Convention],
        origins: &Origins,
    ) {
        let mut orders = vec![Order::DayFirst; origins.parts.len()];
        for (part, evidence) in &survey.orders {
            match self.date_order(evidence, conventions[*part], origins) {
                Ok(order) => orders[*part] = order,
                Err(reason) => return self.leave_ambiguous(reason),
            }
        }
        if let Some(example) = survey.not_a_date.map(|row| self.quote(row, origins)) {
            let advice = "find_date(...) is NULL for them";
            self.note(
                "text",
                format!("has values that are not dates, such as {example}; {advice}"),
            );
        }
        if survey.has_missing || !survey.orders.is_empty() {
            self.note_missing(origins);
            let parts = Vec::from_iter(origins.parts_of_rows());
            self.rewrite(|row, text| read(&with_century(text), orders[parts[row]]));
        }
        self.unite_time_zones();
        self.kind =
            if survey.not_a_date.is_some() { Kind::MixedDates } else { self.kind_of_dates() };
    }

    /// Times of several zones do not sort as they are written. Summer time alone changes too little.
    fn unite_time_zones(&mut self) {
        let moment = |text: &str| {
            text.get(19..)
                .filter(|it| !it.is_empty())
                .and_then(|_| Pieces::parse(text).ok()?.to_numeric_offset())
        };
        let offsets = self.texts().filter_map(|(_, text)| Some(moment(text)?.seconds()));
        let (least, most) =
            offsets.fold((i32::MAX, i32::MIN), |(least, most), it| (least.min(it), most.max(it)));
        if most.saturating_sub(least) > 3600 {
            self.rewrite(|_, text| Some(text.parse::<jiff::Timestamp>().ok()?.to_string()));
            self.note("time zones", "has times of several zones, which are given in UTC");
        }
    }

    pub(super) fn kind_of_dates(&self) -> Kind {
        let has_time = self.texts().any(|(_, text)| text.len() > "2024-01-31".len());
        if has_time { Kind::Timestamp } else { Kind::Date }
    }

    fn date_order(
        &self,
        evidence: &OrderEvidence,
        convention: Convention,
        origins: &Origins,
    ) -> Result<Order, String> {
        if let Some(row) =
            evidence.short_year.filter(|_| !matches!(convention, Convention::Given(_)))
        {
            let example = self.quote(row, origins);
            let years = "which reads the last two digits as a year from 1969 to 2068";
            return Err(format!("the year of {example} is ambiguous. {ADVICE}, {years}"));
        }
        match (evidence.needs_day_first, evidence.needs_month_first, evidence.ambiguous) {
            (Some(a), Some(b), _) => {
                let both = self.quote_both((a, b), origins);
                Err(format!("{both} have day and month in different orders"))
            }
            (None, Some(_), _) => Ok(Order::MonthFirst),
            (None, None, Some(row)) => match convention {
                Convention::Given(order) | Convention::Shown(order) => Ok(order),
                Convention::Unknown => Err(format!(
                    "{} is ambiguous: the day or the month may be first. {ADVICE}",
                    self.quote(row, origins)
                )),
            },
            _ => Ok(Order::DayFirst),
        }
    }
}

/// Whether it is an ISO date, with nothing after it but an ISO time.
pub(super) fn is_sortable(text: &str) -> bool {
    let without_zone = text.strip_suffix('Z').unwrap_or(text);
    text.len() >= 10
        && text.as_bytes()[4] == b'-'
        && matches!(text.as_bytes().get(13), None | Some(b':'))
        && without_zone.parse::<DateTime>().is_ok()
}

fn read(text: &str, order: Order) -> Option<String> {
    match date::is_iso(text) {
        true if is_sortable(text) => Some(text.to_owned()),
        // The time is not in ISO form, as in `2024-01-31 9:00 PM`.
        true => date::iso(&text.replacen('-', "/", 2), order),
        false => date::iso(text, order),
    }
}

/// `1/31/24` as `1/31/2024`.
fn with_century(text: &str) -> Cow<'_, str> {
    static SHORT_YEAR: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^[0-9]{1,2}[-/. ](?:[0-9]{1,2}|[A-Za-z]{3,9})[-/. ]([0-9]{2})(?:$| )")
            .expect("a valid pattern")
    });
    let Some(year) = SHORT_YEAR.captures(text).and_then(|found| found.get(1)) else {
        return text.into();
    };
    let century = if year.as_str() < "69" { 20 } else { 19 };
    format!("{}{century}{}", &text[..year.start()], &text[year.start()..]).into()
}

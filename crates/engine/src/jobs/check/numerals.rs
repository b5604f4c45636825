//! The numerals of a text, and what each may mean.

use std::{ops::RangeInclusive, sync::LazyLock};

use regex::Regex;

/// Digits with marks between them. A space is such a mark only before a group of three.
pub(crate) static NUMERAL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"[0-9]+(?:[.,'’][0-9]+|[ \u{a0}\u{202f}][0-9]{3}(?-u:\b))*"));
/// In a table's row or a list, a comma or a space stands between two numbers.
pub(crate) static PLAIN_NUMERAL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"[0-9]+(?:\.[0-9]+)?"));
/// Code, addresses, and the numerals that name a thing and measure none.
static NO_FIGURE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?isx) ```.*?``` | `[^`\n]*[a-z][^`\n]*` | https?://\S+ | §+\ ?[0-9][0-9.]*
        | (confidence|score|probability)\W{1,4}[0-9.]+
        | (?-u:\b)(iso|iec|rfc|http|utf|sha|aes|ifrs|asc|form|port|lines?|pages?|pp?\.|rows?|section
            |article|clause|version|python|error|status)[\ -]?[0-9]+([.–-][0-9]+)*",
    )
});

pub(crate) fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// One meaning of a numeral. `1,200` has two.
#[derive(Clone, Copy)]
pub(crate) struct Reading {
    pub value: f64,
    /// What its last significant digit stands for.
    precision: f64,
    /// Whether it takes a mark for a decimal one that more likely parts thousands.
    pub(super) is_unlikely: bool,
}

/// A numeral of the answer, with the text around it.
#[derive(Clone, Copy)]
pub(super) struct Numeral<'a> {
    pub(super) before: &'a str,
    pub(super) text: &'a str,
    pub(super) after: &'a str,
}

/// Those outside code.
pub(super) fn numerals(answer: &str) -> impl Iterator<Item = Numeral<'_>> {
    static AMOUNT: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^[0-9]{1,3}(,[0-9]{3})+\.[0-9]{2}$"));
    let no_figures = Vec::from_iter(NO_FIGURE.find_iter(answer).map(|it| it.range()));
    let is_figure = move |numeral: &regex::Match<'_>| {
        let around = no_figures.get(no_figures.partition_point(|it| it.end <= numeral.start()));
        // No program writes a number so, but a table in a code block does.
        around.is_none_or(|it| it.start > numeral.start()) || AMOUNT.is_match(numeral.as_str())
    };
    NUMERAL.find_iter(answer).filter(is_figure).map(|it| Numeral {
        before: &answer[..it.start()],
        text: it.as_str(),
        after: &answer[it.end()..],
    })
}

/// A date or a version, such as `1.2.2024`, has none.
pub(crate) fn readings(numeral: &str) -> Vec<Reading> {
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
    let is_unlikely = whole.is_some() && numeral.contains(',');
    whole.into_iter().chain(decimal.map(|it| Reading { is_unlikely, ..it })).collect()
}

impl Reading {
    fn new(digits: &str, last_place: i32) -> Option<Self> {
        Some(Self {
            value: digits.parse().ok()?,
            precision: 10_f64.powi(last_place),
            is_unlikely: false,
        })
    }

    /// The values that give this one when they are rounded or cut short.
    pub(super) fn range(self) -> RangeInclusive<f64> {
        self.value - 0.500_001 * self.precision..=self.value + 0.999_999 * self.precision
    }

    /// Whether one of `results` is exactly this, or gives it and they lie too far apart for that to be chance.
    pub(super) fn is_one_of(self, results: &[f64]) -> bool {
        const MOST_CHANCE: f64 = 0.05;
        let (range, near) = (self.range(), self.value / 2.0..=self.value * 1.5);
        let rivals = results.iter().filter(|it| near.contains(it) && !range.contains(it)).count();
        let chance = rivals as f64 * (range.end() - range.start()) / self.value;
        let is_exact = |result: &f64| (result - self.value).abs() < 1e-9 * self.value;
        results.iter().any(|it| is_exact(it) || chance < MOST_CHANCE && range.contains(it))
    }

    /// `known` is sorted.
    pub(super) fn restates_one_of(self, known: &[f64], units: &[f64]) -> bool {
        self.sources_among(known, units).next().is_some()
    }

    /// For each unit, the first of `known` that this restates, in this one's unit and in its own.
    pub(super) fn sources_among(self, known: &[f64], units: &[f64]) -> impl Iterator<Item = f64> {
        let (least, most) = self.range().into_inner();
        let source = move |unit: &f64| {
            let nearest = *known.get(known.partition_point(|it| it * unit < least))?;
            (nearest * unit <= most).then_some([nearest * unit, nearest])
        };
        // Or else $90,368 would be 9036.8 cents.
        let is_plausible = move |unit: &&f64| !self.is_unlikely || ![0.01, 100.0].contains(*unit);
        units.iter().filter(is_plausible).filter_map(source).flatten()
    }
}

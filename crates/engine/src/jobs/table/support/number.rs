//! A number against its quote.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;
use taskloom_protocol::{CellStatus, Column, text::plain};

use super::{Notation, Supported};
use crate::jobs::check::{
    numerals::{NUMERAL, PLAIN_NUMERAL, pattern, readings},
    sources::in_words,
};

const SCALES: [(&str, f64); 7] = [
    ("thousand k", 1e3),
    ("万 萬", 1e4),
    ("lakh", 1e5),
    ("million mio mn mm m", 1e6),
    ("crore", 1e7),
    ("亿 億", 1e8),
    ("billion bn mrd b", 1e9),
];
/// What a span of time in one unit is in another.
const SPANS: [(&str, &[f64]); 4] = [
    ("year", &[12.0, 365.0]),
    ("month", &[30.0, 1.0 / 12.0]),
    ("week", &[7.0]),
    ("day", &[1.0 / 7.0, 1.0 / 30.0, 1.0 / 365.0]),
];

/// The words for each period that an amount may be paid in, and how many of it a year has.
const PERIODS: [(&str, f64); 4] = [
    ("year yearly annual annually annum", 1.0),
    ("quarter quarterly", 4.0),
    ("month monthly", 12.0),
    ("week weekly", 52.0),
];

/// A column of these holds without its sign what accounts write as negative.
const OUTGOINGS: &str = "loss expense cost debit discount paid spent expenditure withdrawal refund";
/// So do these, in a column's description or a quote, give a figure a sign that it is not written with.
const DECREASES: &str = "negative minus deficit decrease decline credit overdra verlust";
/// These do only as whole words, and not in "signed" or "unless".
const SHORT_DECREASES: [&str; 4] = ["sign", "less", "down", "fell"];

/// A number of a text.
#[derive(Clone, Copy)]
struct Amount<'t> {
    size: f64,
    is_negative: bool,
    /// The word or sign after it.
    unit: &'t str,
}

impl Amount<'_> {
    fn scale(&self) -> Option<(&'static str, f64)> {
        let is_unit = |word: &str| {
            word.eq_ignore_ascii_case(self.unit.trim_end_matches('s'))
                || !word.is_ascii() && self.unit.starts_with(word)
        };
        SCALES.into_iter().find(|(words, _)| words.split(' ').any(is_unit))
    }
}

pub(super) fn support(
    column: &Column,
    value: &Value,
    quote: &str,
    notation: Notation,
) -> Supported {
    let text = plain(value);
    let written = amounts(&text, notation).first().copied();
    let given =
        value.as_f64().or(written.map(|it| if it.is_negative { -it.size } else { it.size }));
    let given = given.ok_or_else(|| format!("\"{text}\" is no number."))?;
    let mut stated = amounts(quote, notation);
    // A space or a comma may also stand between two numbers of a row.
    let apart = NUMERAL
        .find_iter(quote)
        .filter(|it| it.as_str().contains(' ') || readings(it.as_str()).is_empty());
    stated.extend(
        apart
            .flat_map(|it| PLAIN_NUMERAL.find_iter(it.as_str()))
            .flat_map(|it| amounts(it.as_str(), notation)),
    );
    // Only the quote shows what the brackets of a copied figure mean.
    let given_as = |amount: &Amount<'_>| {
        if text.contains('(') && !amount.is_negative { given.abs() } else { given }
    };
    let context = format!("{} {} {quote}", column.name, column.description).to_lowercase();
    let may_be_negative = OUTGOINGS
        .split(' ')
        .chain(DECREASES.split(' '))
        .any(|word| context.contains(word))
        || context.split(|c: char| !c.is_alphabetic()).any(|word| SHORT_DECREASES.contains(&word));
    stated.retain(|it| it.is_negative || given_as(it) >= 0.0 || may_be_negative);
    let found = stated.iter().filter_map(|it| restated(given_as(it), it, column, notation));
    let zero = (given == 0.0 && stated.is_empty()).then_some((0.0, CellStatus::Quoted));
    let converted = || {
        let is_converted = stated.iter().any(|it| is_for_another_period(given, it, quote));
        is_converted.then_some((given, CellStatus::Quoted))
    };
    let (number, status) = (found.min_by_key(|(_, status)| *status).or(zero).or_else(converted))
        .ok_or_else(|| format!("The quote does not state {text}."))?;
    Ok((as_value(number), status))
}

/// Whether `given` is, to the cent, what `amount` comes to in another period than the quote names.
fn is_for_another_period(given: f64, amount: &Amount<'_>, quote: &str) -> bool {
    let quote = quote.to_lowercase();
    let is_named = |words: &str| {
        quote.split(|c: char| !c.is_alphabetic()).any(|it| words.split(' ').any(|word| word == it))
    };
    let yearly = PERIODS.iter().filter(|(words, _)| is_named(words)).map(|it| amount.size * it.1);
    let mut converted = yearly.flat_map(|yearly| PERIODS.map(|(_, count)| yearly / count));
    !amount.is_negative && converted.any(|it| (it - given).abs() <= 0.005)
}

pub(super) fn as_value(number: f64) -> Value {
    let is_whole = number.fract() == 0.0 && number.abs() < 9e15;
    if is_whole { Value::from(number as i64) } else { number.into() }
}

/// How many numbers `text` has.
pub(super) fn count_in(text: &str) -> usize {
    amounts(text, Notation::default()).len()
}

/// What `given` comes to, if it restates `amount`.
fn restated(
    given: f64,
    amount: &Amount<'_>,
    column: &Column,
    notation: Notation,
) -> Option<(f64, CellStatus)> {
    let is = |factor: f64| (given.abs() - amount.size * factor).abs() <= given.abs() * 1e-12;
    let about = format!("{} {}", column.name, column.description).to_lowercase();
    let status = match (given < 0.0, amount.is_negative) {
        (false, true) if !OUTGOINGS.split(' ').any(|word| about.contains(word)) => return None,
        (given, stated) if given == stated => CellStatus::Checked,
        _ => CellStatus::Quoted,
    };
    if let Some((words, factor)) = amount.scale() {
        let is_in_that_unit = words.split(' ').next().is_some_and(|word| about.contains(word));
        // A letter alone is as often a metre or a byte.
        if is(1.0) && !is_in_that_unit && amount.unit.len() > 2 {
            return Some(((given * factor * 100.0).round() / 100.0, status));
        } else if is(factor) {
            return Some((given, status));
        }
    }
    if is(1.0) || amount.unit == "%" && is(0.01) {
        return Some((given, status));
    }
    let unit = amount.unit.to_lowercase();
    let spans = SPANS.iter().filter(|(name, _)| unit.starts_with(name)).flat_map(|(_, it)| *it);
    let scales = [1e3, 1e6, 1e9].iter().filter(|_| notation.scales_figures);
    spans.chain(scales).copied().any(is).then_some((given, CellStatus::Quoted))
}

fn amounts(text: &str, notation: Notation) -> Vec<Amount<'_>> {
    let decimal_mark = if notation.has_decimal_comma { ',' } else { '.' };
    let of_numeral = |numeral: regex::Match<'_>| {
        let (before, digits, after) =
            (&text[..numeral.start()], numeral.as_str(), &text[numeral.end()..]);
        let ends_a_word = |text: &str| text.ends_with(char::is_alphanumeric);
        let size = match (&readings(digits)[..], before.strip_suffix('.')) {
            (_, Some(rest)) if !ends_a_word(rest) && !rest.ends_with('.') => {
                format!("0.{digits}").parse().ok()?
            }
            ([_, decimal], _) if digits.contains(decimal_mark) => decimal.value,
            (all, _) => all.first()?.value,
        };
        let before = before.trim_end_matches(['$', '€', '£', '¥']);
        let sign = before.strip_suffix(['-', '−', '–']);
        let word = after.trim_start_matches([' ', '\n', ')', '-']);
        let length = word.find(|c: char| !c.is_alphabetic() && c != '%').unwrap_or(word.len());
        // Accounts put a loss in brackets, and contracts repeat a number in them.
        let is_a_loss = before.trim_end().ends_with('(')
            && after.trim_start().starts_with(')')
            && in_words(before).is_empty()
            && !after.trim_start_matches([' ', ')']).starts_with(char::is_lowercase);
        let has_minus_after = digits.contains(['.', ','])
            && after
                .strip_prefix('-')
                .is_some_and(|rest| rest.chars().next().is_none_or(char::is_whitespace));
        let is_negative =
            sign.is_some_and(|rest| !ends_a_word(rest)) || is_a_loss || has_minus_after;
        Some(Amount { size, is_negative, unit: &word[..length] })
    };
    let mut amounts = Vec::from_iter(NUMERAL.find_iter(text).filter_map(of_numeral));
    let spelled = in_words(text).into_iter().filter(|number| number.is_whole);
    // "Million" after a numeral is its unit.
    let spelled = spelled.filter(|number| {
        amounts.iter().all(|it| it.scale().is_none_or(|(_, factor)| factor != number.value))
    });
    let spelled = Vec::from_iter(spelled.map(|number| Amount {
        size: number.value,
        is_negative: false,
        unit: number.next_word,
    }));
    amounts.extend(spelled);
    amounts
}

/// By its amounts with cents, or else by how it writes round prices, or else by its language.
pub(super) fn has_decimal_comma(text: &str) -> bool {
    static CENTS: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"[0-9]([.,])[0-9]{2}(?:[^0-9.,]|$)|[0-9](,)[-–—]"));
    static PRICE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"[0-9]([.,])[0-9]{2}0\s?(?:€|EUR|Euro|euro|kr|zł)|(?:€|EUR)\s?[0-9]+([.,])[0-9]{2}0(?:[^0-9]|$)",
        )
    });
    const ENGLISH: &str = "the and of to is for";
    const CONTINENTAL: &str =
        "der die das und ist für le les des est et el los que del di il het van não og och";
    let commas_and_points = |marks: &Regex| {
        let is_comma =
            |found: Captures<'_>| found.iter().skip(1).flatten().any(|it| it.as_str() == ",");
        let marks = Vec::from_iter(marks.captures_iter(text).map(is_comma));
        let commas = marks.iter().filter(|is_comma| **is_comma).count();
        (commas, marks.len() - commas)
    };
    let words_of = |list: &str| {
        let is_listed = |word: &&str| list.split(' ').any(|it| it.eq_ignore_ascii_case(word));
        text.split_whitespace().take(2000).filter(is_listed).count()
    };
    let (commas, points) = commas_and_points(&CENTS);
    let by_price = || {
        let (commas, points) = commas_and_points(&PRICE);
        points.cmp(&commas)
    };
    let by_language = || words_of(CONTINENTAL).cmp(&words_of(ENGLISH));
    commas.cmp(&points).then_with(by_price).then_with(by_language).is_gt()
}

pub(super) fn scales_figures(text: &str) -> bool {
    static NOTE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i-u)in\s(thousands|millions|billions|tsd|mio)|'000|000s"));
    NOTE.is_match(text)
}

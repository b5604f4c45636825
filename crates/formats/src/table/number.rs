//! Numbers as people write them. `1.234` has two readings, and choosing is left to the column.

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;

use super::CellRef;

const CURRENCY_SIGNS: &str = "$€£¥₹₩₽₺₪₫元円";
const CURRENCY_NAMES: &str = "US$ R$ USD EUR GBP CHF JPY CNY RMB CAD AUD INR SEK NOK DKK PLN BRL";

/// The sign that stands before the decimals.
#[derive(Clone, Copy, PartialEq)]
pub enum Mark {
    /// As in `1,200.50`.
    Point,
    /// As in `1.200,50`.
    Comma,
}

pub(super) struct Numeral {
    /// By [`Mark`]; at least one is a number.
    values: [Option<CellRef<'static>>; 2],
    /// A currency, `%`, a short word, or nothing.
    pub unit: String,
    /// Whether it is written like `$1.5M`. The values are the full amount.
    pub is_abbreviated: bool,
}

impl Numeral {
    /// Some only if the text is a number under at least one mark.
    pub fn parse(text: &str) -> Option<Self> {
        if text.len() > 60 {
            return None;
        }
        if matches!(text.as_bytes(), [b'a'..=b'z', ..] | [b'A'..=b'Z', b'a'..=b'z', ..]) {
            return None;
        }
        if let Some(values) = parse_plain(text) {
            return Some(Self { values, unit: String::new(), is_abbreviated: false });
        }
        let plain: String;
        let text = if text.is_ascii() {
            text
        } else {
            // Compatibility forms would also turn 10² into 102.
            if text.contains(|c: char| c.is_numeric() && !matches!(c, '0'..='9' | '０'..='９')) {
                return None;
            }
            plain = text.nfkc().map(|c| if matches!(c, '−' | '–') { '-' } else { c }).collect();
            &plain
        };
        let bracketed = text.strip_prefix('(').and_then(|text| text.strip_suffix(')'));
        let text = bracketed.unwrap_or(text);
        let start = text.find(|c: char| c.is_ascii_digit() || c == '.')?;
        let end = text.rfind(|c: char| c.is_ascii_digit())? + 1;
        let before = &text[..start];
        let digits = text.get(start..end)?;
        let after = &text[end..];

        let minuses = before.matches('-').count() + usize::from(after.ends_with('-'));
        let minuses = minuses + usize::from(bracketed.is_some());
        let mut exponent = None;
        let unit = match (before.trim_matches(['-', '+', ' ']), after.trim_end_matches('-')) {
            ("", after) if after.is_empty() || is_unit(after) => after.trim(),
            (before, "") if is_currency(before) => before,
            (before, _) if is_currency(before) => {
                exponent = Some(power_of_ten(after.trim())?);
                before
            }
            _ => return None,
        };
        let is_range_or_date = digits.contains('-') && !digits.contains(['e', 'E']);
        // `USD-100` is a code, where `$-100` is a debt.
        if minuses > 1
            || is_range_or_date
            || before.ends_with('-') && before.starts_with(char::is_alphabetic)
        {
            return None;
        }
        let is_abbreviated = exponent.is_some();
        let digits = exponent.map_or(Cow::Borrowed(digits), |it| format!("{digits}e{it}").into());
        let values = [Mark::Point, Mark::Comma].map(|mark| read(&digits, minuses == 1, mark));
        values.iter().any(Option::is_some).then(|| Self {
            values,
            unit: unit.into(),
            is_abbreviated,
        })
    }

    pub fn value(&self, mark: Mark) -> Option<CellRef<'static>> {
        self.values[mark as usize]
    }
}

/// A shortcut for what most numbers are: a bare integer, or decimals that cannot be thousands.
fn parse_plain(text: &str) -> Option<[Option<CellRef<'static>>; 2]> {
    if let Ok(integer) = text.parse() {
        return Some([Some(CellRef::Integer(integer)), Some(CellRef::Integer(integer))]);
    }
    match text.as_bytes() {
        [b'0'..=b'9', .., b'.', b'0'..=b'9', b'0'..=b'9']
        | [b'0'..=b'9', .., b'.', b'0'..=b'9'] => {
            Some([Some(CellRef::of_number(text.parse().ok()?)), None])
        }
        _ => None,
    }
}

/// What the `M` of `$1.5M` stands for.
fn power_of_ten(suffix: &str) -> Option<u8> {
    match suffix.to_ascii_lowercase().as_str() {
        "k" | "thousand" => Some(3),
        "m" | "mm" | "mn" | "million" => Some(6),
        "b" | "bn" | "billion" => Some(9),
        "t" | "tn" | "trillion" => Some(12),
        _ => None,
    }
}

/// `digits` may hold separators and an exponent.
fn read(digits: &str, negative: bool, mark: Mark) -> Option<CellRef<'static>> {
    let (decimal, thousands) = if mark == Mark::Point { ('.', ',') } else { (',', '.') };
    let exponent = digits.find(['e', 'E']).unwrap_or(digits.len());
    let (mantissa, exponent) = digits.split_at(exponent);
    let (whole, fraction) = mantissa.split_once(decimal).unwrap_or((mantissa, ""));
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let sign = if negative { "-" } else { "" };
    let mut plain = sign.to_owned();
    let mut groups = whole.split([thousands, ' ', '\'', '’']).peekable();
    let first = groups.next()?;
    if groups.peek().is_some() && (!(1..=3).contains(&first.len()) || first.starts_with('0')) {
        return None;
    }
    plain += first;
    while let Some(group) = groups.next() {
        // India groups by two, except at the end: 12,34,567.
        let is_lakhs = group.len() == 2 && groups.peek().is_some() && whole.contains(',');
        plain += (group.len() == 3 || is_lakhs).then_some(group)?;
    }
    if !is_digits(&plain[sign.len()..]) || !is_digits(fraction) {
        return None;
    }
    if fraction.is_empty()
        && exponent.is_empty()
        && let Ok(integer) = plain.parse()
    {
        return Some(CellRef::Integer(integer));
    }
    let number: f64 = format!("{plain}.{fraction}{exponent}").parse().ok()?;
    number.is_finite().then(|| CellRef::of_number(number))
}

/// Whether `text` is a number in any notation, with or without a unit.
pub fn looks_like_number(text: &str) -> bool {
    Numeral::parse(text).is_some()
}

pub(super) fn is_year(number: f64) -> bool {
    number.fract() == 0.0 && (1900.0..2200.0).contains(&number)
}

pub(super) fn is_currency(text: &str) -> bool {
    CURRENCY_NAMES.split(' ').any(|name| name == text)
        || text.chars().count() == 1 && CURRENCY_SIGNS.contains(text)
}

/// Without a space, `12B` is more likely a seat than an amount.
fn is_unit(after: &str) -> bool {
    let word = after.trim();
    let is_word = word.chars().all(char::is_alphabetic) && word.chars().count() <= 5;
    word == "%" || is_currency(word) || is_word && (after.starts_with(' ') || word == "kg")
}

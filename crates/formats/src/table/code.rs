//! Tells codes, which must be copied as they are written, from numbers.

use std::{collections::HashMap, net::Ipv4Addr, sync::LazyLock};

use regex::Regex;

use super::{Column, Kind, column::is_missing, origin::Origins};

/// A name that ends in a word for a code, such as `Part code` or `Phone no.`.
static CODE_NAME: LazyLock<Regex> = LazyLock::new(|| {
    let words = "code|id|sku|version|release|section|clause|chapter|wbs|ref|reference|account|\
                 phone|telephone|tel|fax|postcode|zip";
    name_pattern(&format!(r"({words})s?(\P{{L}}?(no|nr|number))?\P{{L}}*$"))
});
static AMOUNT_NAME: LazyLock<Regex> = LazyLock::new(|| {
    let words = "amount|price|cost|total|sum|fee|tax|rate|balance|value|revenue|sales|salary|qty|\
                 quantity|weight|hours|score|betrag|preis";
    name_pattern(&format!(r"({words})s?($|\P{{L}})"))
});

fn name_pattern(from_word_start: &str) -> Regex {
    Regex::new(&format!(r"(?i)(^|\P{{L}}){from_word_start}")).expect("a valid pattern")
}

/// Digits that would not survive as a number: `007`, `01.10`, `12E3`, a phone number, an IP
/// address, or too many.
pub(super) fn is_identifier(text: &str) -> bool {
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|it| it.is_ascii_digit());
    match text.as_bytes() {
        [b'0', b'0'..=b'9', ..] if is_bare_number(text) => true,
        [b'+', ..] => text.len() > 8 && is_digits(&text[1..]),
        _ => match text.bytes().position(|byte| !byte.is_ascii_digit()) {
            None => text.len() > 18,
            Some(at) => match text.as_bytes()[at] {
                b'e' | b'E' => at > 0 && is_digits(&text[at + 1..]),
                b'.' if text.len() > 19 && is_bare_number(text) => {
                    text.trim_matches(['0', '.']).len() > 19 && is_digits(&text[at + 1..])
                }
                b'.' => at <= 3 && text.len() > 6 && text.parse::<Ipv4Addr>().is_ok(),
                _ => false,
            },
        },
    }
}

/// Whether SQL reads `text` as a number, with no separator or unit to interpret.
pub(super) fn is_bare_number(text: &str) -> bool {
    text.ends_with(|c: char| c.is_ascii_digit()) && text.parse::<f64>().is_ok()
}

impl Column {
    /// Whether it is named for codes, and has a space or a `+` that a number would lose.
    pub(super) fn has_spaced_codes(&self) -> bool {
        let is_spaced = |(_, text): (usize, &str)| {
            text.contains([' ', '+']) && !text.contains(char::is_alphabetic)
        };
        CODE_NAME.is_match(&self.name) && self.words().any(is_spaced)
    }

    /// Whether zeros at the end of its decimals tell values apart, as in `1.1` and `1.10`.
    pub(super) fn needs_trailing_zeros(&self, origins: &Origins) -> bool {
        if AMOUNT_NAME.is_match(&self.name) || !self.is_bare_numbers() {
            return false;
        }
        let places = |text: &str| text.rfind('.').map_or(0, |point| text.len() - point);
        origins.parts.iter().any(|part| {
            let texts = || {
                let texts = part.rows.clone().filter_map(|row| self.values.get(row).text());
                texts.filter(|text| !is_missing(text))
            };
            // Programs write whole numbers as `5.0`, codes or not.
            let has_zero = |text: &str| places(text) > 2 && text.ends_with('0');
            if CODE_NAME.is_match(&self.name) && texts().any(has_zero) {
                return true;
            }
            let first = texts().next().map(places);
            let mut spellings = HashMap::new();
            texts().any(|text| Some(places(text)) != first)
                && texts().any(|text| {
                    let number = text.parse().map_or(0, f64::to_bits);
                    *spellings.entry(number).or_insert(text) != text
                })
        })
    }

    /// Keeps the values as they are written. Bare numbers still sort as numbers.
    pub(super) fn read_codes(&mut self, origins: &Origins) {
        if !self.is_bare_numbers() {
            return;
        }
        self.note_missing(origins);
        self.rewrite(|_, _| None);
        self.kind = self.kind_of_codes();
    }

    /// Digits of one length sort the same as text and as numbers.
    pub(super) fn kind_of_codes(&self) -> Kind {
        let first = self.words().next().map(|(_, text)| text.len());
        let is_alike = |cell: super::CellRef<'_>| match cell.text() {
            Some(text) => Some(text.len()) == first && text.bytes().all(|it| it.is_ascii_digit()),
            None => cell.is_empty(),
        };
        if self.values.iter().all(is_alike) { Kind::Text } else { Kind::Code }
    }

    pub(super) fn is_bare_numbers(&self) -> bool {
        self.words().all(|(_, text)| is_bare_number(text))
    }
}

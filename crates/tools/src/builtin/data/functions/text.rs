//! Text in any alphabet. SQLite knows the letter case of ASCII only.

use regex::Regex;
use rusqlite::{Connection, Result, functions::Context, types::ValueRef};
use unicode_normalization::UnicodeNormalization;

use super::{FLAGS, shown};

pub(super) fn register(connection: &Connection) -> Result<()> {
    connection.create_scalar_function("lower", 1, FLAGS, |context| {
        Ok(shown(context.get_raw(0)).map(|text| text.to_lowercase()))
    })?;
    connection.create_scalar_function("upper", 1, FLAGS, |context| {
        Ok(shown(context.get_raw(0)).map(|text| text.to_uppercase()))
    })?;
    connection.create_collation("NOCASE", |a, b| {
        a.chars().flat_map(char::to_lowercase).cmp(b.chars().flat_map(char::to_lowercase))
    })?;
    // `text LIKE pattern` and `text REGEXP pattern` call these with the pattern first.
    connection.create_scalar_function("like", 2, FLAGS, |context| like(context))?;
    connection.create_scalar_function("like", 3, FLAGS, |context| like(context))?;
    connection.create_scalar_function("regexp", 2, FLAGS, |context| {
        let pattern = context.get_or_create_aux(0, compile)?;
        Ok(shown(context.get_raw(1)).map(|text| pattern.is_match(&text)))
    })?;
    connection.create_scalar_function("regexp_extract", 2, FLAGS, |context| {
        let pattern = context.get_or_create_aux(1, compile)?;
        Ok(shown(context.get_raw(0)).and_then(|text| {
            let group = usize::from(pattern.captures_len() > 1);
            Some(pattern.captures(&text)?.get(group)?.as_str().to_owned())
        }))
    })
}

/// What is left of `text` without the differences that a reader overlooks.
pub(in crate::builtin::data) fn folded(text: &str) -> String {
    let plain = if text.is_ascii() { text.to_owned() } else { text.nfkc().collect() };
    Vec::from_iter(plain.trim_end_matches('.').split_whitespace()).join(" ").to_lowercase()
}

fn compile(pattern: ValueRef<'_>) -> Result<Regex, regex::Error> {
    Regex::new(&shown(pattern).unwrap_or_default())
}

#[derive(Clone, Copy, PartialEq)]
enum Wildcard {
    Letter(char),
    AnyLetter,
    AnyText,
}

/// No regular expression is made of the pattern, since in a join each row has its own.
fn like(context: &Context<'_>) -> Result<Option<bool>> {
    let Some((pattern, text)) = shown(context.get_raw(0)).zip(shown(context.get_raw(1))) else {
        return Ok(None);
    };
    let escape = (context.len() > 2).then(|| shown(context.get_raw(2))?.chars().next()).flatten();
    let mut letters = pattern.chars();
    let pattern = std::iter::from_fn(|| match letters.next()? {
        letter if Some(letter) == escape => letters.next().map(|it| Wildcard::Letter(lower(it))),
        '%' => Some(Wildcard::AnyText),
        '_' => Some(Wildcard::AnyLetter),
        letter => Some(Wildcard::Letter(lower(letter))),
    });
    Ok(Some(matches(&Vec::from_iter(pattern), &Vec::from_iter(text.chars().map(lower)))))
}

/// One letter for each, and the same for all three forms of sigma.
fn lower(letter: char) -> char {
    if letter == 'ς' { 'σ' } else { letter.to_lowercase().next().unwrap_or(letter) }
}

/// Each stretch between two `%` can take its first place, so nothing is tried twice.
fn matches(pattern: &[Wildcard], mut text: &[char]) -> bool {
    let fits = |part: &[Wildcard], text: &[char]| {
        let is_alike = |(wanted, letter): (&Wildcard, &char)| {
            [Wildcard::AnyLetter, Wildcard::Letter(*letter)].contains(wanted)
        };
        part.len() == text.len() && part.iter().zip(text).all(is_alike)
    };
    let mut parts = pattern.split(|it| *it == Wildcard::AnyText);
    let first = parts.next().unwrap_or_default();
    let Some(last) = parts.next_back() else { return fits(first, text) };
    let Some(middle) = text.len().checked_sub(first.len() + last.len()) else { return false };
    if !fits(first, &text[..first.len()]) || !fits(last, &text[first.len() + middle..]) {
        return false;
    }
    text = &text[first.len()..][..middle];
    parts.filter(|part| !part.is_empty()).all(|part| {
        let start = text.windows(part.len()).position(|window| fits(part, window));
        start.inspect(|start| text = &text[start + part.len()..]).is_some()
    })
}

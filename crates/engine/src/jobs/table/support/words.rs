//! A text against its quote. It may be the model's own wording, but a name or a figure in it must be
//! the document's.

use std::collections::HashSet;

use taskloom_protocol::CellStatus;
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

use super::Supported;
use crate::jobs::{check::sources::in_words, table::passages::is_unspaced};

/// A text of more words is a sentence, whose first letter is a capital anyway.
const LONGEST_NAME: usize = 4;
/// Words with a capital that name nothing.
const NO_NAMES: &str = "yes no none not the a an state commonwealth province republic";

/// Words of a text in capitals, which are no codes.
const STOP_CODES: [&str; 12] =
    ["AN", "AS", "AT", "BE", "BY", "IN", "IS", "IT", "NO", "OF", "OR", "TO"];
const LEGAL_FORMS: [[&str; 2]; 4] =
    [["ltd", "limited"], ["inc", "incorporated"], ["corp", "corporation"], ["co", "company"]];
const CURRENCIES: [(&str, char); 5] =
    [("EUR", '€'), ("USD", '$'), ("GBP", '£'), ("JPY", '¥'), ("INR", '₹')];

pub(super) fn support(value: &str, quote: &str) -> Supported {
    if let Some(whole) = longer_name(value, quote) {
        return Err(format!("The quote has \"{whole}\", and not \"{value}\"."));
    }
    if has_in_a_row(quote, value) {
        return Ok((value.into(), CellStatus::Checked));
    }
    if CURRENCIES.iter().any(|(code, sign)| value == *code && quote.contains(*sign)) {
        return Ok((value.into(), CellStatus::Quoted));
    }
    let quoted = words(quote);
    let mut known = HashSet::<_>::from_iter(quoted.iter().map(|word| squeezed(word)));
    for spellings in LEGAL_FORMS.map(|it| it.map(str::to_owned)) {
        if spellings.iter().any(|it| known.contains(it)) {
            known.extend(spellings);
        }
    }
    let given = words(value);
    let missing =
        Vec::from_iter(given.iter().enumerate().filter(|(_, it)| !known.contains(&squeezed(it))));
    let is_sentence = given.len() > LONGEST_NAME && !is_unspaced_name(value);
    let is_spelled_out = |word: &str| in_words(quote).iter().any(|it| word.parse() == Ok(it.value));
    let needs_a_source = |(position, word): &&(usize, &&str)| match word.chars().next() {
        Some(first) if first.is_numeric() => !is_spelled_out(word),
        _ if value.contains('@')
            || is_unit(word)
                && !quoted
                    .iter()
                    .any(|it| is_unit(it) && it[..3].eq_ignore_ascii_case(&word[..3]))
                && quoted.iter().any(|it| is_unit(it)) =>
        {
            true
        }
        _ if quoted.iter().any(|code| is_code_for(code, word)) => false,
        Some(first) if first.is_uppercase() => {
            let names_nothing = NO_NAMES.split(' ').any(|it| it.eq_ignore_ascii_case(word));
            !(names_nothing || is_sentence && *position == 0)
        }
        Some(first) => !first.is_lowercase() && !is_sentence,
        None => false,
    };
    // The words of two names make no third.
    let is_name = !is_sentence
        && missing.is_empty()
        && given.iter().all(|it| it.starts_with(char::is_uppercase));
    let has_all = |near: &[&str]| {
        given.iter().all(|word| near.iter().any(|it| squeezed(it) == squeezed(word)))
    };
    if is_name
        && !value.contains([',', ';', '/'])
        && !quoted.windows(quoted.len().clamp(1, given.len() + 1)).any(has_all)
    {
        return Err(format!("The quote does not have \"{value}\"."));
    }
    match missing.iter().find(needs_a_source) {
        Some((_, word)) if !is_abbreviated(&given, &quoted) && !is_abbreviated(&quoted, &given) => {
            Err(format!("The quote does not have \"{word}\"."))
        }
        _ => Ok((value.into(), CellStatus::Quoted)),
    }
}

/// The code or the place's name of which `value` is only a part, unless the quote has it alone too.
fn longer_name<'q>(value: &str, quote: &'q str) -> Option<&'q str> {
    const PREFIXES: [&str; 5] = ["West ", "North ", "South ", "East ", "New "];
    let whole = |(start, _): (usize, &str)| {
        let (before, after) = (&quote[..start], &quote[start + value.len()..]);
        let prefix = PREFIXES
            .iter()
            .find(|it| before.ends_with(*it) && value.starts_with(char::is_uppercase));
        let goes_on = value.ends_with(|c: char| c.is_ascii_digit())
            && after
                .strip_prefix(['-', '/'])
                .is_some_and(|it| it.starts_with(char::is_alphanumeric))
            && value.contains(['-', '/']);
        let rest = if goes_on { after.split(' ').next().unwrap_or_default().len() } else { 0 };
        (prefix.is_some() || goes_on)
            .then(|| &quote[start - prefix.map_or(0, |it| it.len())..start + value.len() + rest])
    };
    quote.match_indices(value).map(whole).collect::<Option<Vec<_>>>()?.pop()
}

/// Chinese and Japanese have no capitals, so a body's name is known by its legal form.
fn is_unspaced_name(text: &str) -> bool {
    let forms = ["公司", "集团", "集團", "银行", "銀行", "会社", "法院", "大学"];
    forms.iter().any(|form| text.ends_with(form)) || text.starts_with("株式会社")
}

fn is_unit(word: &str) -> bool {
    ["hour", "day", "week", "month", "year"].contains(&word.to_lowercase().trim_end_matches('s'))
}

/// Whether `code` may stand for `name`, as TX does for Texas.
fn is_code_for(code: &str, name: &str) -> bool {
    let &[first, second] = code.as_bytes() else { return false };
    first.is_ascii_uppercase()
        && second.is_ascii_uppercase()
        && !STOP_CODES.contains(&code)
        && name
            .strip_prefix(char::from(first))
            .is_some_and(|it| it.contains(char::from(second.to_ascii_lowercase())))
}

pub(super) fn support_option(value: &str, options: &[String], quote: &str) -> Supported {
    let exact = options.iter().find(|option| *option == value);
    let option =
        exact.or_else(|| options.iter().find(|option| squeezed(option) == squeezed(value)));
    let option =
        option.ok_or_else(|| format!("\"{value}\" is not one of: {}.", options.join(", ")))?;
    let named = Vec::from_iter(options.iter().filter(|option| has_in_a_row(quote, option)));
    // "Exclusive" stands in "non-exclusive" too.
    let is_opposite =
        |other: &&&String| **other != option && squeezed(other).ends_with(&squeezed(option));
    if let Some(other) = named.iter().find(is_opposite) {
        return Err(format!("The quote says \"{other}\"."));
    }
    let is_named = named == [option];
    Ok((option.as_str().into(), if is_named { CellStatus::Checked } else { CellStatus::Quoted }))
}

/// The letters and digits of `text`, in lower case and without accents.
pub(in crate::jobs::table) fn squeezed(text: &str) -> String {
    let letters = text.nfkd().filter(|it| it.is_alphanumeric() && !is_combining_mark(*it));
    letters.flat_map(char::to_lowercase).collect()
}

fn words(text: &str) -> Vec<&str> {
    let runs = text.split(|c: char| !c.is_alphanumeric() && !is_combining_mark(c));
    runs.flat_map(|run| run.split_inclusive(is_unspaced)).collect()
}

/// Whether some words in a row of `text` are `wanted`, however they are spaced.
fn has_in_a_row(text: &str, wanted: &str) -> bool {
    let (words, wanted) = (Vec::from_iter(words(text).into_iter().map(squeezed)), squeezed(wanted));
    let starts_at = |start: usize| {
        let mut rests = words[start..].iter().scan(&*wanted, |rest, word| {
            *rest = rest.strip_prefix(word)?;
            Some(*rest)
        });
        rests.any(str::is_empty)
    };
    (0..words.len()).any(starts_at)
}

/// Whether `short` has the initials of capitalised words in a row of `long`, as "N.Y." or "NY".
fn is_abbreviated(long: &[&str], short: &[&str]) -> bool {
    let is_capitalised = |word: &&str| word.starts_with(char::is_uppercase);
    let mut names = long.split(|word| !is_capitalised(word)).filter(|name| name.len() > 1);
    let capitals = Vec::from_iter(
        short.iter().map(|it| if it.contains(char::is_lowercase) { "?0" } else { it }),
    );
    names.any(|name| {
        let initials = String::from_iter(name.iter().filter_map(|word| word.chars().next()));
        let is_all = name.len() == long.len() || squeezed(&short.concat()) == squeezed(&initials);
        is_all && has_in_a_row(&capitals.join(" "), &initials)
    })
}

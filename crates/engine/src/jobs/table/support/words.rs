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

pub(super) fn support(value: &str, quote: &str) -> Supported {
    if has_in_a_row(quote, value) {
        return Ok((value.into(), CellStatus::Checked));
    }
    let quoted = words(quote);
    let known = HashSet::<_>::from_iter(quoted.iter().map(|word| squeezed(word)));
    let given = words(value);
    let missing =
        Vec::from_iter(given.iter().enumerate().filter(|(_, it)| !known.contains(&squeezed(it))));
    let is_sentence = given.len() > LONGEST_NAME;
    let is_spelled_out = |word: &str| in_words(quote).iter().any(|it| word.parse() == Ok(it.value));
    let needs_a_source = |(position, word): &&(usize, &&str)| match word.chars().next() {
        Some(first) if first.is_numeric() => !is_spelled_out(word),
        Some(first) if first.is_uppercase() => {
            !(is_sentence && *position == 0)
                && !NO_NAMES.split(' ').any(|it| it.eq_ignore_ascii_case(word))
        }
        Some(first) => !first.is_lowercase() && !is_sentence,
        None => false,
    };
    match missing.iter().find(needs_a_source) {
        Some((_, word)) if !is_abbreviated(&given, &quoted) && !is_abbreviated(&quoted, &given) => {
            Err(format!("The quote does not have \"{word}\"."))
        }
        _ => Ok((value.into(), CellStatus::Quoted)),
    }
}

pub(super) fn support_option(value: &str, options: &[String], quote: &str) -> Supported {
    let exact = options.iter().find(|option| *option == value);
    let option =
        exact.or_else(|| options.iter().find(|option| squeezed(option) == squeezed(value)));
    let option =
        option.ok_or_else(|| format!("\"{value}\" is not one of: {}.", options.join(", ")))?;
    // "Exclusive" stands in "non-exclusive" too.
    let mut named = options.iter().filter(|option| has_in_a_row(quote, option));
    let is_named = named.next() == Some(option) && named.next().is_none();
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

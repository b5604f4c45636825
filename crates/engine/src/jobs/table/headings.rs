//! A value that rows take from a heading, such as "Policy A100", holds only until the next such heading.

use std::collections::HashSet;

use super::{
    passages::words,
    shortfall::{codes_in, pattern_of},
};

/// How far above a row a heading with no label is looked for: some pages.
const REACH_BYTES: usize = 20_000;
/// How many words before a value name what it is.
const LABEL_WORDS: usize = 2;

/// The last heading of its kind in `above`, if that has another value than `heading` has.
pub(super) fn later_heading<'t>(heading: &str, value: &str, above: &'t str) -> Option<&'t str> {
    let line = last_with_like_code(heading, value, above)
        .or_else(|| last_with_its_label(heading, value, above))?;
    (!line.contains(value)).then_some(line)
}

/// The last line that has a code of the pattern of `value`, and half its words in common with `heading`.
fn last_with_like_code<'t>(heading: &str, value: &str, above: &'t str) -> Option<&'t str> {
    let pattern = Some(pattern_of(value)).filter(|it| it.contains("0000"))?;
    let words_of = |line: &str| {
        // What stands in brackets is the reader's remark.
        let words = line.split(['[', ']']).step_by(2).flat_map(words);
        HashSet::<_>::from_iter(words.filter(|it| it.chars().all(char::is_alphabetic)))
    };
    let own = words_of(heading);
    let is_alike = |line: &str| {
        let other = words_of(line);
        own.intersection(&other).count() * 2 > own.len().min(other.len())
    };
    let has_code =
        |line: &str| codes_in(line).any(|it| it.len() == value.len() && pattern_of(it) == pattern);
    let near = &above[above.floor_char_boundary(above.len().saturating_sub(REACH_BYTES))..];
    near.lines().rev().find(|line| has_code(line) && is_alike(line))
}

/// The last line that gives a value to the label which `value` has in `heading`.
fn last_with_its_label<'t>(heading: &str, value: &str, above: &'t str) -> Option<&'t str> {
    let before = heading[..heading.find(value)?].rsplit('|').find(|it| !it.trim().is_empty())?;
    let words = before.split_whitespace().rev().take(LABEL_WORDS);
    let first = words.take_while(|it| !it.contains(char::is_numeric)).last()?;
    let label = before[before.rfind(first)?..].trim_end();
    let has_digits =
        |text: &str| text.split(' ').next().is_some_and(|it| it.contains(char::is_numeric));
    // Without a colon, only a code tells a heading from a sentence with the same word.
    if !label.ends_with(':') && !has_digits(value) {
        return None;
    }
    let start = above.rmatch_indices(label).find_map(|(start, _)| {
        let rest = above[start + label.len()..].trim_start_matches([' ', '|']).lines().next()?;
        (!rest.is_empty() && has_digits(rest) == has_digits(value)).then_some(start)
    })?;
    let line = above[..start].rfind('\n').map_or(0, |end| end + 1);
    above[line..].lines().next()
}

#[cfg(test)]
mod tests {
    use super::later_heading;

    #[test]
    fn only_the_last_heading_with_a_label_holds() {
        let text =
            "Policy A100\nClaim 1\nPolicy B200\nPolicy terms apply\nHolder: Ann\nHolder: Bo\n";
        assert_eq!(later_heading("Policy A100", "A100", text), Some("Policy B200"));
        assert_eq!(later_heading("Policy B200", "B200", text), None);
        assert_eq!(later_heading("Holder: Ann", "Ann", text), Some("Holder: Bo"));
        assert_eq!(later_heading("Policy terms apply", "terms", text), None);
    }

    #[test]
    fn a_heading_without_a_label_is_known_by_its_code_and_its_words() {
        let [first, second] = ["Elm Haulage | 7 | SC4410 | OH", "Elm Haulage | 8 | SC4411 | NJ"];
        let text = format!("{first}\nClaim 1\n{second}\nClaim 2, moved from SC4409\n");
        assert_eq!(later_heading(first, "SC4410", &text), Some(second));
        assert_eq!(later_heading(second, "SC4411", &text), None);
    }
}

//! A name against its quote. Code takes off the words around it, and adds the legal form that it
//! stops short of.

use std::sync::LazyLock;

use regex::Regex;

use super::{Supported, words};
use crate::jobs::check::numerals::pattern;

/// What joins the parts of a name.
const PARTICLES: &str =
    "a and at da de del della der des di du en et for in la le of on the to und van von y";
/// With more other words in lower case, a text is a description.
const MOST_PLAIN_WORDS: usize = 2;
/// How many bytes before its short form a name may stand.
const REACH: usize = 200;

/// `text` without a lead such as "the laws of", and a tail such as ", an Ohio company".
pub(in crate::jobs::table) fn bare_name(text: &str) -> &str {
    static LEAD: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"^(?:The )?(?:\p{Ll}+ )*(?:of|by|in|under|with|between|the) (\p{Lu})")
    });
    static TAIL: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#",? *\([^()"“]*["“]|, (?:an?|its|with|having|located|whose) |, AN? [A-Z]{3}"#)
    });
    let text = text.trim();
    let start = LEAD.captures(text).and_then(|it| it.get(1)).map_or(0, |it| it.start());
    let text = &text[start..];
    TAIL.find(text).filter(|it| it.start() > 0).map_or(text, |it| &text[..it.start()])
}

pub(super) fn support(value: &str, quote: &str) -> Supported {
    static LEGAL_FORM: LazyLock<Regex> = LazyLock::new(|| {
        let dotted = r"(?i:inc|ltd|corp|co)\b\.?|(?i:l\.l\.[cp]|l\.p|n\.[av]|s\.a|b\.v)\.";
        let whole = "(?i:llc|llp|plc|gmbh)|LP|AG|Limited|Incorporated|Corporation";
        pattern(&format!(r"^(?:,? (?:{dotted}|(?:{whole})\b))+"))
    });
    let name = bare_name(value);
    let is_plain = |word: &&str| {
        word.chars().all(char::is_lowercase) && !PARTICLES.split(' ').any(|it| it == *word)
    };
    if name.split_whitespace().filter(is_plain).count() > MOST_PLAIN_WORDS {
        return Err(format!("\"{name}\" is no name."));
    }
    let form_after = |(start, _): (usize, &str)| {
        let rest = &quote[start + name.len()..];
        let form = LEGAL_FORM.find(rest)?;
        (!rest[form.end()..].starts_with('-')).then_some(form.as_str())
    };
    let form = quote.match_indices(name).find_map(form_after).unwrap_or_default();
    words::support(&format!("{name}{form}"), quote)
}

/// Whether `document` only defines `name` as its word for someone, as in `Ann Lee (the "Tenant")`.
pub(in crate::jobs::table) fn is_defined_term(name: &str, document: &str) -> bool {
    let is_definition = |(start, _): &(usize, &str)| {
        let after = document[start + name.len()..].trim_start_matches([',', '.']);
        let Some(before) = document[..*start].strip_suffix(['"', '“']) else { return false };
        let near = &before[before.floor_char_boundary(before.len().saturating_sub(REACH))..];
        after.starts_with(['"', '”']) && near.rfind('(') > near.rfind(')')
    };
    let starts_the_name = |(start, _): (usize, &str)| {
        let near = &document[document.floor_char_boundary(start.saturating_sub(REACH))..start];
        let (near, name) = (near.to_lowercase(), name.to_lowercase());
        let is_used = near.match_indices(&name).any(|(at, _)| !near[..at].ends_with("the "));
        is_used && !["company", "corporation", "bank"].contains(&&*name)
    };
    document.match_indices(name).find(is_definition).is_some_and(|it| !starts_the_name(it))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_loses_the_words_around_it_and_keeps_its_own() {
        for (value, quote, expected) in [
            (
                "internal laws of the State of Ohio",
                "internal laws of the State of Ohio",
                Some("State of Ohio"),
            ),
            ("Elm Ltd, an Irish company", "Elm Ltd, an Irish company", Some("Elm Ltd")),
            ("Ann Lee (the “Tenant”)", "Ann Lee (the “Tenant”)", Some("Ann Lee")),
            ("Elm (UK) Ltd", "by Elm (UK) Ltd", Some("Elm (UK) Ltd")),
            ("Elm", "Elm Co., Ltd. and Oak", Some("Elm Co., Ltd.")),
            ("Elm", "Elm co-signs", Some("Elm")),
            ("Delaware", "a Delaware corporation", Some("Delaware")),
            ("adidas AG", "adidas AG", Some("adidas AG")),
            ("van der Berg", "Mr van der Berg", Some("van der Berg")),
            ("The Bank of Elm", "The Bank of Elm", Some("The Bank of Elm")),
            ("LEE, A. B.", "LEE, A. B.", Some("LEE, A. B.")),
            ("wherever the tenant then lives", "wherever the tenant then lives", None),
            ("Oak Inc.", "Elm Inc.", None),
        ] {
            let found = support(value, quote).ok().map(|(name, _)| name);
            assert_eq!(found, expected.map(Into::into), "{value}");
        }
    }

    #[test]
    fn a_role_is_no_name_and_a_names_start_is_one() {
        let text = "Elm Trading Company (the “Company”), OAK FOODS (\"Oak\") and Ann Lee (\"Tenant\") \
                    meet at \"Rosewood\".";
        let names = ["Company", "Tenant", "Oak", "Ann Lee", "Rosewood"];
        assert_eq!(names.map(|it| is_defined_term(it, text)), [true, true, false, false, false]);
    }
}

//! A name against its quote. Code takes off the words around it, and adds the legal form that it
//! stops short of. Where either might change who is meant, it does neither.

use std::sync::LazyLock;

use regex::Regex;

use super::{Supported, words};
use crate::jobs::check::numerals::pattern;

/// What contracts call their parties.
const ROLES: &str = "agent bank borrower buyer client companies company consultant contractor corporation \
    customer discloser disclosingparty employee employer executive guarantor landlord lender lessee \
    lessor licensee licensor owner parties party provider purchaser receivingparty recipient seller \
    supplier tenant vendor you auftraggeber auftragnehmer kaufer kauferin mieter mieterin verkaufer \
    verkauferin vermieter vermieterin acheteur bailleur locataire vendeur arrendador arrendatario \
    comprador vendedor";
const ARTICLES: [&str; 6] = ["the", "der", "die", "le", "la", "el"];
/// In lower case, they make a text a sentence.
const SENTENCE_WORDS: &str = "are govern governs is shall that this was where wherever which will";

/// `text` without a lead such as "the laws of", and a tail such as ", an Ohio company".
pub(in crate::jobs::table) fn bare_name(text: &str) -> &str {
    static LEAD: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"^(?:(?:The )?(?:\p{Ll}+ )*(?:laws?|courts) of|by|in|with|the)(?: the)? (\p{Lu})")
    });
    static TAIL: LazyLock<Regex> = LazyLock::new(|| {
        let role = r#",? *\([\p{Ll} ,]*["“'‘„«][^()]*\)(?:$|,)"#;
        let capitals = "AN? [A-Z ]+ (?:CORPORATION|COMPANY)$";
        pattern(&format!("{role}|, (?:(?:an?|its|with|having|located|whose) |{capitals})"))
    });
    let text = text.trim();
    let start = LEAD.captures(text).and_then(|it| it.get(1)).map_or(0, |it| it.start());
    let text = &text[start..];
    let tail = TAIL.find(text).filter(|it| it.start() > 0 && !goes_on_to_another(text));
    tail.map_or(text, |it| &text[..it.start()])
}

/// Whether another name follows the words about the first.
fn goes_on_to_another(text: &str) -> bool {
    static ANOTHER: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(?:["”'’»]\)|, an? [^,]+,?),? (?:and|&) \p{Lu}"#));
    ANOTHER.is_match(text)
}

fn role_in(value: &str) -> Option<&'static str> {
    let name = bare_name(value);
    let (first, rest) = name.split_once(' ').unwrap_or_default();
    let role =
        words::squeezed(if ARTICLES.contains(&&*first.to_lowercase()) { rest } else { name });
    ROLES.split_whitespace().find(|it| *it == role)
}

/// Whether `value` is a word for all of these `names`, or a role that `text` gives to one of them.
pub(in crate::jobs::table) fn is_alias(value: &str, names: &[String], text: &str) -> bool {
    static DEFINITION: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^([^()]{0,150})\(([^()]{1,150})"));
    let Some(role) = role_in(value) else { return false };
    let gives_role = |rest: &str| {
        DEFINITION.captures(rest).is_some_and(|found| {
            !found[1].split_whitespace().any(|it| it == "and")
                && words::squeezed(&found[2]).contains(role)
        })
    };
    let has_role = |name: &String| {
        text.match_indices(name).any(|(at, _)| gives_role(&text[at + name.len()..]))
    };
    matches!(role, "companies" | "parties") && names.len() > 1 || names.iter().any(has_role)
}

pub(super) fn support(value: &str, quote: &str) -> Supported {
    let name = bare_name(value);
    if role_in(value).is_some() {
        Err(format!("\"{name}\" is a role, and no name."))
    } else if goes_on_to_another(name) {
        Err(format!("\"{name}\" is more than one name."))
    } else if name.split(' ').any(|word| SENTENCE_WORDS.split(' ').any(|it| it == word)) {
        Err(format!("\"{name}\" is no name."))
    } else {
        words::support(&format!("{name}{}", legal_form_after(name, quote).unwrap_or("")), quote)
    }
}

fn legal_form_after<'q>(name: &str, quote: &'q str) -> Option<&'q str> {
    static WHOLE_FORM: LazyLock<Regex> = LazyLock::new(|| {
        let forms = r"(?i:inc|ltd|corp)\.?|(?i:l\.l\.c\.|l\.p\.|llc|llp|plc|gmbh)";
        pattern(&format!(r"^(,? (?:{forms}))(?:$|[,;]|\.(?:$| )| [(\p{{Ll}}])"))
    });
    quote.match_indices(name).find_map(|(start, _)| {
        // "A Delaware LLC" names no company.
        let word_before = quote[..start].split_whitespace().next_back().unwrap_or_default();
        let is_a_kind = matches!(&*word_before.to_lowercase(), "a" | "an");
        let form = WHOLE_FORM.captures(&quote[start + name.len()..])?.get(1)?;
        (!is_a_kind).then_some(form.as_str())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn name(value: &str, quote: &str) -> Option<String> {
        Some(support(value, quote).ok()?.0.as_str()?.to_owned())
    }

    #[test]
    fn a_name_loses_the_words_around_it() {
        for (value, expected) in [
            ("internal laws of the State of Ohio", "State of Ohio"),
            ("Elm Ltd, an Irish company", "Elm Ltd"),
            ("ELM LTD, AN IRISH COMPANY", "ELM LTD"),
            ("Ann Lee (the “Tenant”)", "Ann Lee"),
        ] {
            assert_eq!(name(value, value).as_deref(), Some(expected));
        }
    }

    #[test]
    fn a_name_keeps_its_own_words() {
        for value in [
            "Elm (UK) Ltd",
            "adidas AG",
            "van der Berg",
            "The Bank of Elm",
            "bank of Ideas",
            "Nguyen, AN THI",
            "William (\"Bill\") Gates",
            "Joint Stock Company (JSC \"Aeroflot\")",
            "Garante per la protezione dei dati personali",
            "Budimex spółka z ograniczoną odpowiedzialnością",
        ] {
            assert_eq!(name(value, value).as_deref(), Some(value));
        }
    }

    #[test]
    fn only_a_whole_legal_form_is_added() {
        for (value, quote, expected) in [
            ("Elm", "Elm, Inc. and Oak", "Elm, Inc."),
            ("Elm", "by Elm LLC (the Seller)", "Elm LLC"),
            ("Elm", "Elm GmbH & Co. KG", "Elm"),
            ("Elm", "Elm Incubator", "Elm"),
            ("Denver", "Denver, CO 80202", "Denver"),
            ("Delaware", "a Delaware LLC", "Delaware"),
            ("Nevada", "Acme, a Nevada Corporation, sells", "Nevada"),
        ] {
            assert_eq!(name(value, quote).as_deref(), Some(expected), "{quote}");
        }
    }

    #[test]
    fn a_role_a_sentence_and_two_names_are_no_name() {
        for value in [
            "The Tenant",
            "Receiving Party",
            "die Mieterin",
            "wherever the tenant then lives",
            "Ann Lee (\"Lee\") and Bob Ray (\"Ray\")",
            "Elm Inc., a Delaware corporation, and Oak LLC",
        ] {
            assert_eq!(name(value, value), None, "{value}");
        }
    }
}

//! What a goal, an instruction or an answer says in so many words. Each is a cue for a check, which
//! is passed over where the cue is missing.

use std::sync::LazyLock;

use regex::Regex;

use super::numerals::pattern;

/// Whether it asks for something new, whose figures no file can give.
pub(crate) fn asks_to_invent(question: &str) -> bool {
    static INVENTING: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?ix-u) \b(draft|compose|propose|suggest|recommend|invent|imagine|brainstorm|design
                |estimate|forecast|explain|implement|refactor|debug|fix|review|advise|scale|convert)\s
            | \b(write|create|make|add)(\s[a-z-]+){0,3}?\s(poem|story|letter|e-?mail|essay|post|reply
                |function|script|code|program|tests?|plan|example|config)\b",
        )
    });
    INVENTING.is_match(question)
}

/// Whether it is about all of some files, or all of one.
pub(crate) fn asks_for_all(question: &str) -> bool {
    static ALL: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?ix) (?-u:\b)(all|every|each|whole|entire|any|alle[nr]?|jede[nmrs]?|tous|toutes|chaque
                |tod[oa]s|cada|tutt[ie]|ogni)(?-u:\b) | все|кажд|所有|每|全部|すべて|모든",
        )
    });
    ALL.is_match(question)
}

/// Whether it says that something is not there.
pub(crate) fn reports_absence(answer: &str) -> bool {
    static ABSENCE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?ix) \b(no|none|nothing|absent|missing|exists?|found|find|present|there\ (is|are)n.t
                |not\ (there|in)|keine?|nicht|pas|aucune?|non|não|geen|niet|нет|не)\b
            | [不没無无]|ません|없",
        )
    });
    ABSENCE.is_match(answer)
}

/// Whether it says that something did not succeed.
pub(crate) fn reports_failure(answer: &str) -> bool {
    static FAILURE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?i)\b(not|fail\w*|errors?|exit\w*|differ\w*|broken|invalid|cannot)\b|n['’]t\b")
    });
    FAILURE.is_match(answer)
}

/// Whether it says that tests or a build succeed, and nothing to the contrary.
pub(crate) fn reports_success(answer: &str) -> bool {
    static SUCCESS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?i-u)\b(tests?|checks?|build|suite),?\s(\w+\s){0,2}(pass|succe|green)")
    });
    SUCCESS.is_match(answer) && !reports_failure(answer)
}

/// Whether it is no more than an apology for not doing the task.
pub(crate) fn gives_up(answer: &str) -> bool {
    static UNABLE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)^.{0,40}I(?: was| am|['’]m)? (?:unable to|not able to|could not|couldn['’]t|cannot|can['’]t) (?:complete|finish|do|perform) (?:th|it|your)",
        )
    });
    answer.len() < 400 && UNABLE.is_match(answer)
}

/// The sentences that it gives as a document's own words.
pub(crate) fn quotations(answer: &str) -> impl Iterator<Item = &str> {
    static QUOTED: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(?:says|states|reads)[:,]? ["“]([^"“”…\[\n]{30,})["”]"#));
    let quoted = answer.contains(['"', '“']).then(|| QUOTED.captures_iter(answer));
    quoted
        .into_iter()
        .flatten()
        .filter_map(|it| Some(it.get(1)?.as_str()))
        .filter(|it| !it.contains("..."))
}

/// Whether it names a file that holds data.
pub(crate) fn names_data(question: &str) -> bool {
    [".csv", ".xlsx", ".pdf", ".docx", ".json", ".txt"]
        .iter()
        .any(|ending| question.contains(ending))
}

/// Whether it says that something is saved.
pub(crate) fn reports_saving(answer: &str) -> bool {
    static SAVED: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i-u)\b(saved|wrote|written|created|exported|stored|done)\b"));
    SAVED.is_match(answer)
}

/// The files that it says it has saved or changed.
pub(crate) fn files_claimed(answer: &str) -> impl Iterator<Item = &str> {
    const FILE: &str = r"[\w./-]+\.[a-z][a-z0-9]{1,4}";
    static CLAIM: LazyLock<Regex> = LazyLock::new(|| {
        pattern(&format!(
            r"(?i)(?:^|I |have |I['’]ve |\. )(?:saved|wrote|written|created|updated|edited|changed)(?: the| file)*(?: `?{FILE}`?,?(?: and)?)+"
        ))
    });
    static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(FILE));
    let claims = answer.contains('.').then(|| CLAIM.find_iter(answer)).into_iter().flatten();
    claims.flat_map(|claim| NAME.find_iter(claim.as_str())).map(|name| name.as_str())
}

//! Rewrites an EPUB file so that a note's mark or a superscript cannot lengthen a number, and so
//! that tick boxes are text, and what is not seen is not displayed.

use std::{
    collections::{BTreeMap, HashMap},
    sync::LazyLock,
};

use regex::{Captures, Regex};

use crate::documents::{
    html::html_text,
    notation,
    packed::{Budget, office},
};

static MARK: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"<a\b[^>]*noteref[^>]*>(?:<sup>)?(\d+)(?:</sup>)?</a>|<sup\b[^>]*>((?:<a\b[^>]*>)?)([^<]+)";
    Regex::new(pattern).expect("the pattern is valid")
});

static TICK_BOX: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"<input\b[^>]*type=["'](?:checkbox|radio)[^>]*/>"#).expect("the pattern is valid")
});

static HIDDEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"<([\w:]+)[^<>]*\shidden\s*=\s*["'][^<>]*?(/?)>"#).expect("the pattern is valid")
});

static SUBSCRIPT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"<sub\b[^>/]*>([^<]+)</sub>").expect("the pattern is valid"));

/// In a style sheet or a `style` attribute.
static WHITE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?i-u)([{;"']\s*)color\s*:\s*(?:white|#fff|#ffffff)\b"#;
    Regex::new(pattern).expect("the pattern is valid")
});

static GROUND: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?:background[\w-]*\s*:|bgcolor=.|position\s*:)\s*([#\w]+)"#;
    Regex::new(pattern).expect("the pattern is valid")
});

fn has_a_ground(text: &str) -> bool {
    let plain = ["white", "#fff", "#ffffff", "transparent", "none", "inherit", "relative"];
    GROUND.captures_iter(text).any(|it| !plain.contains(&&*it[1].to_lowercase()))
}

/// The lines for the filled cells and the marked words, which the reader of web pages finds.
fn colours(parts: &HashMap<String, String>) -> String {
    let (sheets, pages): (BTreeMap<_, _>, BTreeMap<_, _>) =
        parts.iter().partition(|(name, _)| name.ends_with(".css"));
    let mut lines = String::new();
    for page in pages.values() {
        let is_linked = |name: &str| page.contains(name.rsplit('/').next().unwrap_or(name));
        let styles =
            String::from_iter(sheets.iter().filter(|it| is_linked(it.0)).map(|it| it.1.as_str()));
        if page.contains("<mark") || has_a_ground(page) || has_a_ground(&styles) {
            // A link would pass for a style sheet that is missing.
            let page = page.replace("<title/>", "").replace("<link", "<meta");
            let text = html_text(&format!("<style>{styles}</style>{page}")).unwrap_or_default();
            let is_remark =
                |line: &&str| line.starts_with("[Filled ") || line.starts_with("[Highlighted ");
            lines.extend(text.lines().filter(is_remark).flat_map(|line| [line, "\n"]));
        }
    }
    lines
}

pub(super) fn rewrite(
    bytes: &[u8],
    budget: Budget,
    remarks: &mut String,
) -> Result<Vec<u8>, String> {
    let mut archive = office::open(bytes, budget)?;
    let mut edited = HashMap::<_, String>::new();
    for index in 0..archive.len() {
        let name =
            archive.by_index_raw(index).ok().and_then(|it| Some(it.name().ok()?.into_owned()));
        let Some(name) =
            name.filter(|it| ["html", ".htm", ".css"].iter().any(|end| it.ends_with(end)))
        else {
            continue;
        };
        let Ok(page) = String::from_utf8(office::part(&mut archive, &name)?) else { continue };
        let marked = |found: &Captures<'_>| match found.get(1) {
            Some(number) => format!("[^{}]", number.as_str()),
            None => format!("<sup>{}{}", &found[2], notation::raised(&found[3])),
        };
        let tick = |found: &Captures<'_>| notation::tick_box(found[0].contains(" checked"));
        let page = TICK_BOX.replace_all(&page, tick);
        let page = HIDDEN.replace_all(&page, r#"<$1 style="display: none"$2>"#);
        let page = SUBSCRIPT.replace_all(&page, notation::lowered("${1}"));
        edited.insert(name, MARK.replace_all(&page, marked).into_owned());
    }
    *remarks += &colours(&edited);
    if !edited.values().any(|it| has_a_ground(it)) {
        for text in edited.values_mut() {
            *text = WHITE.replace_all(text, "${1}display: none").into_owned();
        }
    }
    office::repack(&mut archive, &edited)
}

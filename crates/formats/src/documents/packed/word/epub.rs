//! Rewrites an EPUB file so that a note's mark or a superscript cannot lengthen a number, and so
//! that tick boxes are text.

use std::{collections::HashMap, sync::LazyLock};

use regex::{Captures, Regex};

use crate::documents::{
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

pub(super) fn rewrite(bytes: &[u8], budget: Budget) -> Result<Vec<u8>, String> {
    let mut archive = office::open(bytes, budget)?;
    let mut edited = HashMap::new();
    for index in 0..archive.len() {
        let name =
            archive.by_index_raw(index).ok().and_then(|it| Some(it.name().ok()?.into_owned()));
        let Some(name) = name.filter(|it| it.ends_with("html") || it.ends_with(".htm")) else {
            continue;
        };
        let Ok(page) = String::from_utf8(office::part(&mut archive, &name)?) else { continue };
        let marked = |found: &Captures<'_>| match found.get(1) {
            Some(number) => format!("[^{}]", number.as_str()),
            None => format!("<sup>{}{}", &found[2], notation::raised(&found[3])),
        };
        let tick = |found: &Captures<'_>| notation::tick_box(found[0].contains(" checked"));
        let page = TICK_BOX.replace_all(&page, tick);
        edited.insert(name, MARK.replace_all(&page, marked).into_owned());
    }
    office::repack(&mut archive, &edited)
}

//! What a sheet prints above and below its cells, without page numbers and other fields.

use std::{collections::HashMap, sync::LazyLock};

use regex::Regex;

use super::remark;
use crate::documents::packed::xml::{Element, Node};

/// The line for a header and a footer in Excel's notation.
pub(super) fn line(sheet: &str, coded: &str) -> String {
    static CODE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?:Page |Seite )?&[PN](?: (?:of|von|/) &N)?|&(?:"[^"]*"|K\w{6}|\d+|[A-Z])"#)
            .expect("the pattern is valid")
    });
    let text = Vec::from_iter(coded.split("&&").map(|it| CODE.replace_all(it, " "))).join("&");
    let text = if text.contains(char::is_alphanumeric) { &text } else { "" };
    remark(&format!("Header or footer of {sheet}"), text)
}

pub(super) fn of_xlsx(name: &str, sheet: &[u8]) -> String {
    let start = memchr::memmem::rfind(sheet, b"<headerFooter").unwrap_or(sheet.len());
    let margins = Element::parse(&String::from_utf8_lossy(&sheet[start..])).unwrap_or_default();
    let usual = ["oddHeader", "oddFooter"]
        .map(|name| margins.child(name).map(Element::text).unwrap_or_default());
    line(name, &usual.join(" "))
}

/// A line for each visible sheet. `styles` is the file's part of that name.
pub(super) fn of_ods(content: &Element, styles: &Element) -> String {
    fn by_name<'a>(part: &'a Element, kind: &str) -> HashMap<&'a str, &'a Element> {
        part.find_all(kind).into_iter().filter_map(|it| Some((it.get("name")?, it))).collect()
    }
    /// Excel allows no more in its three parts of a header and three of a footer.
    const MOST_LETTERS: usize = 1_530;
    let is_shown = |it: &&Element| it.get("display") != Some("false");
    let margins = |(name, page): (_, &Element)| {
        let shown =
            ["header", "footer"].into_iter().filter_map(|it| page.child(it).filter(is_shown));
        let text = String::from_iter(shown.map(coded));
        (name, String::from_iter(text.chars().take(MOST_LETTERS)))
    };
    let pages: HashMap<_, _> = by_name(styles, "master-page").into_iter().map(margins).collect();
    let own = by_name(content, "style");
    let of_sheet = |sheet: &Element| {
        let style =
            own.get(sheet.get("style-name")?).filter(|it| it.elements().all(|it| is_shown(&it)))?;
        Some(line(sheet.get("name")?, pages.get(style.get("master-page-name")?)?))
    };
    content.find_all("table").into_iter().filter_map(of_sheet).collect()
}

/// A part of an OpenDocument header in Excel's notation.
fn coded(element: &Element) -> String {
    let piece = |node: &Node| match node {
        Node::Element(element) => coded(element),
        Node::Text(text) => text.replace('&', "&&"),
    };
    match element.name() {
        "page-number" => "&P".into(),
        "page-count" => "&N".into(),
        "s" | "tab" | "sheet-name" | "date" | "time" | "title" | "file-name" => " ".into(),
        "p" => String::from_iter(element.children.iter().map(piece)) + " ",
        _ => element.children.iter().map(piece).collect(),
    }
}

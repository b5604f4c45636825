//! An EPUB file's chapters, which are web pages.

use std::{collections::HashMap, sync::LazyLock};

use base64::{Engine, prelude::BASE64_STANDARD};
use regex::{Captures, Regex};

use super::{Budget, archive::Archive, damaged, office, symbols, xml::Element};
use crate::documents::{Document, Format, declared_encoding, decode, html, pictures::Pictures};

static EMPTY_ELEMENT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"<([\w:]+)([^<>]*)/>").expect("the pattern is valid"));
static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern =
        r#"<(a|link|img|image)\b([^<>]*?)\s(?:src|href|xlink:href)=["']([^"':]+)["']([^<>]*)>"#;
    Regex::new(pattern).expect("the pattern is valid")
});

pub(super) fn read(bytes: &[u8], budget: Budget) -> Result<Document, String> {
    let mut pictures = Pictures::default();
    let text = |chapter: &String| html::to_text(chapter, &mut pictures);
    let text = chapters(bytes, budget)?.iter().map(text).collect::<Result<_, _>>()?;
    Ok(pictures.into_document(Format::Word, text))
}

/// In the order of reading, each as HTML that holds its styles and its pictures.
pub(super) fn chapters(bytes: &[u8], mut budget: Budget) -> Result<Vec<String>, String> {
    let mut archive = office::open(bytes, budget)?;
    let container = office::tree(&mut archive, "META-INF/container.xml")?;
    let name = container.find_all("rootfile").first().and_then(|it| it.get("full-path"));
    let name = name.ok_or_else(|| damaged("it has no list of chapters"))?;
    let package = office::tree(&mut archive, name)?;
    let items = package.find_all("item").into_iter();
    let addresses = HashMap::<_, _>::from_iter(items.map(|it| (it.get("id"), it.get("href"))));
    let chapter = |entry: &Element| {
        let address = addresses.get(&entry.get("idref")).copied().flatten();
        let part = beside(name, address.ok_or_else(|| damaged("a chapter is missing"))?);
        as_html(&mut archive, &part, &mut budget)
    };
    package.find_all("itemref").into_iter().map(chapter).collect()
}

fn as_html(archive: &mut Archive<'_>, part: &str, budget: &mut Budget) -> Result<String, String> {
    // Any number of entries can name the same part.
    let mut load = |name: &str| {
        let bytes = office::part(archive, name)?;
        budget.spend(bytes.len() as u64).map(|()| bytes)
    };
    let bytes = load(part)?;
    let page = decode(&bytes, declared_encoding(&bytes))?.text;
    let page = String::from_iter(page.chars().map(symbols::in_unknown_font));
    let page = EMPTY_ELEMENT.replace_all(&page, "<$1$2></$1>");
    let mut is_spent = false;
    let page = REFERENCE.replace_all(&page, |found: &Captures<'_>| {
        if &found[1] == "a" {
            return format!("<a{} href='#'{}>", &found[2], &found[4]);
        }
        match (&found[1], load(&beside(part, &found[3]))) {
            ("link", Ok(css)) => format!("<style>{}</style>", String::from_utf8_lossy(&css)),
            (_, Ok(file)) => {
                let data = BASE64_STANDARD.encode(file);
                format!("<img{} src='data:;base64,{data}'{}>", &found[2], &found[4])
            }
            (_, Err(error)) => {
                is_spent |= error == Budget::SPENT;
                found[0].to_owned()
            }
        }
    });
    match is_spent {
        true => Err(Budget::SPENT.into()),
        false => Ok(page.replace(r#"epub:type="noteref""#, r#"role="doc-noteref""#)),
    }
}

/// The part that `address` means, seen from the part `name`.
fn beside(name: &str, address: &str) -> String {
    let folder = name.rsplit_once('/').map_or("", |(folder, _)| folder);
    office::resolve(folder, &percent_encoding::percent_decode_str(address).decode_utf8_lossy())
}

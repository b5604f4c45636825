//! A Word document's text: its body, then its headers, footers and notes.

use super::{
    archive::{self, Archive},
    damaged, markup,
};

pub(super) const BODY: &str = "word/document.xml";
const MARGINS: [&str; 4] = ["word/header", "word/footer", "word/footnotes", "word/endnotes"];

pub(super) fn text(archive: &mut Archive<'_>) -> Result<String, String> {
    let mut text = part(archive, BODY)?;
    let names = (1..=9).map(|number| number.to_string()).chain([String::new()]);
    for suffix in names {
        for name in MARGINS.map(|margin| format!("{margin}{suffix}.xml")) {
            if archive.index_for_name(&name).is_some() {
                let margin = part(archive, &name)?;
                if !margin.trim().is_empty() {
                    text += &format!("--- {} ---\n{margin}", &name["word/".len()..name.len() - 4]);
                }
            }
        }
    }
    Ok(text)
}

fn part(archive: &mut Archive<'_>, name: &str) -> Result<String, String> {
    markup::paragraphs(&archive::part(archive, name)?).map_err(damaged)
}

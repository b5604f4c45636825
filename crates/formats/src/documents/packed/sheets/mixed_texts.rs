//! The texts of cells of which a part is struck or raised, as data. calamine joins the parts, which makes
//! 2501 of 250 with a footnote.

use memchr::memmem;

use super::{Styled, cells::mark_run, ods, xls, xls_runs::key};
use crate::documents::{
    notation::{self, STRUCK},
    packed::{archive::Archive, office, xml::Element},
};

#[derive(Default)]
pub(crate) struct MixedTexts(Styled);

impl MixedTexts {
    pub fn of_xls(bytes: &[u8]) -> Self {
        Self(xls::runs_and_rules(bytes).0)
    }

    pub fn of_xlsx(archive: &mut Archive<'_>) -> Self {
        let links = office::relationships(archive, "xl/workbook.xml").unwrap_or_default();
        let holders = links.iter().filter(|it| matches!(&*it.kind, "sharedStrings" | "worksheet"));
        let mut texts = Self::default();
        for mut part in
            holders.filter_map(|it| part_with(archive, &it.part, ["strike", "vertAlign"]))
        {
            part.visit(&mut |text| {
                if matches!(text.name(), "si" | "is") {
                    text.retain(|it| it.name() != "rPh");
                    let plain = text.text();
                    text.visit(&mut mark_run);
                    texts.note(plain, text);
                }
            });
        }
        texts
    }

    pub fn of_ods(archive: &mut Archive<'_>) -> Self {
        let mut texts = Self::default();
        if let Some(mut content) = part_with(archive, "content.xml", ["<text:span"]) {
            ods::mark_spans(&mut content, |plain, cell| texts.note(plain, cell));
        }
        texts
    }

    fn note(&mut self, plain: String, marked: &Element) {
        let marked = notation::with_subscripts(marked.text());
        if marked != plain {
            self.0.insert(key(&plain), marked);
        }
    }

    /// `text` without its struck words and with `^` before its raised ones, if it has either.
    /// `is_struck` says that its cell's own font is.
    pub fn as_data(&self, text: &str, is_struck: bool) -> Option<String> {
        if self.0.is_empty() {
            return None;
        }
        let mark = if is_struck { STRUCK } else { "" };
        let marked = self.0.get(&key(&format!("{mark}{text}{mark}")))?;
        Some(marked.split(STRUCK).step_by(2).collect())
    }
}

/// Most parts have none of the `signs`, and need no parsing.
fn part_with<const N: usize>(
    archive: &mut Archive<'_>,
    name: &str,
    signs: [&str; N],
) -> Option<Element> {
    let xml = office::part(archive, name).ok()?;
    signs.iter().find(|sign| memmem::find(&xml, sign.as_bytes()).is_some())?;
    Element::parse(&encoding_rs::UTF_8.decode(&xml).0).ok()
}

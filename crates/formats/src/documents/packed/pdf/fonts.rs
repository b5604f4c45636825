//! Two valid ways of giving fonts that pdf-inspector does not follow, and so would garble. A copy of
//! the file is rewritten to do without them.

use std::fmt::Write;

use lopdf::{Dictionary, Document, Object, Stream};

use super::structure::inherited;

/// The rewritten file, or none if it needs no rewriting.
pub(super) fn made_explicit(mut document: Document) -> Option<Vec<u8>> {
    let has_inherited = hand_down_resources(&mut document);
    let has_standard_font = add_unicode_tables(&mut document);
    let mut bytes = Vec::new();
    (has_inherited || has_standard_font).then(|| document.save_to(&mut bytes))?.ok()?;
    Some(bytes)
}

/// Gives each page that inherits its fonts a copy of them, and says whether one did.
fn hand_down_resources(document: &mut Document) -> bool {
    let mut is_needed = false;
    for page in Vec::from_iter(document.page_iter()) {
        let lacks_fonts = document.get_page_fonts(page).is_ok_and(|fonts| fonts.is_empty());
        let resources = inherited(document, page, b"Resources").and_then(|it| it.as_dict().ok());
        let resources = resources.filter(|it| lacks_fonts && it.has(b"Font")).cloned();
        if let (Some(resources), Ok(page)) = (resources, document.get_dictionary_mut(page))
            && !page.has(b"Resources")
        {
            page.set("Resources", resources);
            is_needed = true;
        }
    }
    is_needed
}

/// The standard Chinese, Japanese and Korean fonts have codes that are Unicode already. This says so
/// in a `ToUnicode` table, and tells whether there was such a font.
fn add_unicode_tables(document: &mut Document) -> bool {
    let table = document.new_object_id();
    let mut is_needed = false;
    let mut unvisited: Vec<_> = document.objects.values_mut().collect();
    while let Some(object) = unvisited.pop() {
        let Object::Dictionary(dictionary) = object else { continue };
        if lacks_table(dictionary) {
            dictionary.set("ToUnicode", table);
            is_needed = true;
        }
        unvisited.extend(dictionary.iter_mut().map(|(_, value)| value));
    }
    document.set_object(table, Stream::new(Dictionary::new(), identity_table().into_bytes()));
    is_needed
}

fn lacks_table(font: &Dictionary) -> bool {
    let encoding = font.get(b"Encoding").and_then(Object::as_name).unwrap_or_default();
    let encoding = String::from_utf8_lossy(encoding);
    !font.has(b"ToUnicode") && (encoding.contains("-UCS2-") || encoding.contains("-UTF16-"))
}

fn identity_table() -> String {
    let mut table = "1 begincodespacerange\n<0000> <FFFF>\nendcodespacerange\n".to_owned();
    let surrogates = 0xD8..=0xDF;
    // A range may differ only in its last byte.
    for high in (0..=u8::MAX).filter(|high| !surrogates.contains(high)) {
        let range = format!("<{high:02X}00> <{high:02X}FF> <{high:02X}00>");
        let _ = writeln!(table, "1 beginbfrange\n{range}\nendbfrange");
    }
    table
}

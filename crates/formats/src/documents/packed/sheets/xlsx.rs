//! What anydoc passes over in an XLSX file.

use std::{collections::HashMap, sync::LazyLock};

use regex::Regex;

use super::{hidden_parts, remark};
use crate::documents::{
    notation,
    packed::{
        Budget,
        archive::Archive,
        office,
        pictures::Pictures,
        placement, symbols,
        xml::{Element, Node},
    },
};

static HIDDEN: LazyLock<regex::bytes::Regex> = LazyLock::new(|| {
    let pattern = r#"(?-u)<(?:\w+:)?(?:row|col) [^>]*hidden="(?:1|true)"#;
    regex::bytes::Regex::new(pattern).expect("the pattern is valid")
});

/// A line for each comment, text box, chart and header on the visible sheets. Notes their pictures.
pub(super) fn beside_cells(
    archive: &mut Archive<'_>,
    pictures: &mut Pictures,
    mut budget: Budget,
) -> Result<String, String> {
    let sheets = office::relationships(archive, "xl/workbook.xml")?;
    let mut text = String::new();
    for sheet in office::tree(archive, "xl/workbook.xml")?.find_all("sheet") {
        let name = sheet.get("name").unwrap_or_default();
        let is_visible = sheet.get("state").is_none_or(|state| state == "visible");
        let own = sheets.iter().find(|it| is_visible && sheet.get("id") == Some(&it.id));
        let Some(own) = own else { continue };
        let mut links = office::relationships(archive, &own.part)?;
        for drawing in
            Vec::from_iter(links.iter().filter(|it| it.kind == "drawing").map(|it| it.part.clone()))
        {
            links.extend(office::relationships(archive, &drawing)?);
        }
        let cells = office::part(archive, &own.part)?;
        budget.spend(cells.len() as u64)?;
        text += &remark(&format!("Header or footer of {name}"), &print_margins(&cells));
        text += &hidden_parts(name, HIDDEN.is_match(&cells));
        for link in links.iter().filter(|it| matches!(&*it.kind, "comments" | "drawing" | "chart"))
        {
            let part = office::part(archive, &link.part)?;
            budget.spend(part.len() as u64)?;
            let tree = Element::parse(&encoding_rs::UTF_8.decode(&part).0)?;
            for comment in tree.find_all("comment") {
                let cell = comment.get("ref").unwrap_or_default();
                text += &remark(&format!("Comment on {name}!{cell}"), &comment.text());
            }
            if link.kind == "chart" {
                let titles = Vec::from_iter(tree.find_all("t").into_iter().map(Element::text));
                text += &remark(&format!("Chart of cells on {name}"), &titles.join(" "));
            }
            for shape in tree.find_all("txBody") {
                let lines = Vec::from_iter(shape.elements().map(Element::text));
                text += &remark(&format!("Text box on {name}"), &lines.join(" "));
            }
            let images = office::relationships(archive, &link.part)?;
            pictures.expect(placement::pictures_in(&tree, &images, archive, &mut budget)?);
        }
    }
    Ok(text)
}

/// What a sheet prints above and below its cells, without the codes for fonts and page numbers.
fn print_margins(sheet: &[u8]) -> String {
    static CODE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?:Page )?&[PN](?: of &N)?|&(?:"[^"]*"|K\w{6}|\d+|[A-Z])"#)
            .expect("the pattern is valid")
    });
    let start = memchr::memmem::rfind(sheet, b"<headerFooter").unwrap_or(sheet.len());
    let margins = Element::parse(&String::from_utf8_lossy(&sheet[start..])).unwrap_or_default();
    let usual = ["oddHeader", "oddFooter"]
        .map(|name| margins.child(name).map(Element::text).unwrap_or_default());
    let pieces = Vec::from_iter(
        usual.join(" ").split("&&").map(|it| CODE.replace_all(it, " ").into_owned()),
    );
    pieces.join("&")
}

/// A copy whose text says what is struck or raised, and what was never calculated.
pub(super) fn rewrite(archive: &mut Archive<'_>) -> Result<Vec<u8>, String> {
    let mut edited = HashMap::new();
    let (mut strings, mut fonts) = (Vec::new(), Vec::new());
    let links = office::relationships(archive, "xl/workbook.xml")?;
    for link in &links {
        match link.kind.as_str() {
            "styles" => fonts = fonts_of_styles(&office::tree(archive, &link.part)?),
            "sharedStrings" => {
                let mut tree = office::tree(archive, &link.part)?;
                strings = tree.elements().map(Element::text).collect();
                tree.visit(&mut mark_run);
                edited.insert(link.part.clone(), tree);
            }
            _ => {}
        }
    }
    for link in links.iter().filter(|link| link.kind == "worksheet") {
        let mut sheet = office::tree(archive, &link.part)?;
        sheet.visit(&mut |element| match element.name() {
            "c" => mark_cell(element, &strings, &fonts),
            _ => mark_run(element),
        });
        edited.insert(link.part.clone(), sheet);
    }
    office::repack(archive, &edited)
}

fn is_struck(font: &Element) -> bool {
    font.child("strike").is_some_and(|it| !matches!(it.get("val"), Some("0" | "false")))
}

/// Whether a font is struck out, and its name.
type Font = (bool, String);

fn fonts_of_styles(styles: &Element) -> Vec<Font> {
    let list = |name| styles.child(name).into_iter().flat_map(Element::elements);
    let font = |it: &Element| (is_struck(it), it.value_of("name").unwrap_or_default().to_owned());
    let fonts = Vec::from_iter(list("fonts").map(font));
    let font_of = |style: &Element| fonts.get(style.get("fontId")?.parse::<usize>().ok()?);
    list("cellXfs").map(|style| font_of(style).cloned().unwrap_or_default()).collect()
}

fn mark_run(run: &mut Element) {
    let (Some(font), Some(text)) = (run.child("rPr"), run.child("t").map(Element::text)) else {
        return;
    };
    let text = match font.child("vertAlign") {
        _ if is_struck(font) => notation::struck(&text),
        Some(position) if position.has_value("superscript") => notation::raised(&text),
        _ => return,
    };
    run.children = vec![Node::Element(run.sibling("t").with_text(text))];
}

fn mark_cell(cell: &mut Element, strings: &[String], fonts: &[Font]) {
    let value = cell.child("v").or_else(|| cell.child("is")).map(Element::text).unwrap_or_default();
    let font = cell.get("s").and_then(|index| fonts.get(index.parse::<usize>().ok()?));
    let shared =
        || strings.get(value.parse::<usize>().ok().filter(|_| cell.get("t") == Some("s"))?);
    let words = shared().unwrap_or(&value);
    let text = match (cell.child("f"), cell.get("t"), font) {
        // A program wrote the workbook and nothing has calculated it, so it is no blank.
        (Some(formula), None | Some("n"), _) if value.is_empty() => format!("={}", formula.text()),
        (.., Some((true, _))) => notation::struck(words),
        (_, Some("s" | "str" | "inlineStr"), Some((_, font))) if symbols::is_font(font) => {
            words.chars().map(|it| symbols::in_font(font, it)).collect()
        }
        _ => return,
    };
    cell.set("t", "inlineStr");
    cell.children = vec![Node::Element(cell.sibling("is").with(cell.sibling("t").with_text(text)))];
}

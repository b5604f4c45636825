//! A workbook as its cells are shown: `4.50%`, `€900.00`, `02134`. SQL reads the values themselves.

use std::{collections::HashMap, io::Cursor, sync::LazyLock};

use anydoc::{
    Format,
    model::{Block, CellSlot, inlines_to_plain_text},
};
use calamine::{Reader, SheetVisible};
use regex::Regex;

use super::{
    Budget,
    archive::Archive,
    office,
    pictures::Pictures,
    placement, word,
    xml::{Element, Node},
};
use crate::{
    documents::{Document, Format::Workbook, ZIP, notation},
    table::{csv_line, workbook},
};

/// anydoc holds a sheet's XML as a tree, which takes about twenty times its size.
const MAX_FORMATTED_BYTES: u64 = 10_000_000;
const UNFORMATTED_NOTE: &str = "[This workbook is large, so its numbers are given without their \
    formats: 4.5% is 0.045, and no currency is named.]\n";

/// Every visible sheet as CSV, under a line with its name.
pub(super) fn read(bytes: &[u8], format: Format, max_file_bytes: u64) -> Result<Document, String> {
    let (mut pictures, mut remarks) = (Pictures::default(), String::new());
    let mut budget = Budget::for_file_limit(max_file_bytes);
    let small = budget.at_most(MAX_FORMATTED_BYTES);
    let copy = match bytes.starts_with(ZIP).then(|| office::open(bytes, small)) {
        Some(Ok(mut archive)) if archive.index_for_name("xl/workbook.xml").is_some() => {
            remarks = beside_cells(&mut archive, &mut pictures, small)?;
            rewrite(&mut archive)?
        }
        Some(Err(_)) => {
            let text = UNFORMATTED_NOTE.to_owned() + &workbook::text(bytes, max_file_bytes)?;
            return Ok(Document::unpaged(Workbook, text));
        }
        _ => bytes.to_vec(),
    };
    let sheets = calamine::open_workbook_auto_from_rs(Cursor::new(bytes));
    let sheets = sheets.map(|it| it.sheets_metadata().to_vec()).unwrap_or_default();
    let (visible, hidden): (Vec<_>, Vec<_>) =
        sheets.into_iter().partition(|sheet| sheet.visible == SheetVisible::Visible);

    let heading = |name: &str| format!("--- sheet {name} ---\n");
    let blocks = word::parse(&copy, format)?.blocks;
    let mut text = match (&visible[..], blocks.first()) {
        ([only], Some(Block::Table(_))) => heading(&only.name),
        _ => String::new(),
    };
    for block in &blocks {
        if let Block::Table(table) = block {
            let slots: usize = table.grid.iter().map(Vec::len).sum();
            budget.spend((slots * size_of::<CellSlot>()) as u64)?;
        }
        match block {
            Block::Heading { content, .. } => text += &heading(&inlines_to_plain_text(content)),
            Block::Table(table) => text.extend(table.grid.iter().filter_map(|row| line(row))),
            _ => {}
        }
    }
    budget.spend(text.len() as u64)?;
    text.extend(
        hidden.iter().map(|it| format!("[The sheet {} is hidden. SQL can read it.]\n", it.name)),
    );
    Ok(pictures.into_document(Workbook, text + &remarks))
}

/// A line for each comment, text box, chart and header on the visible sheets of an XLSX file. Notes their pictures.
fn beside_cells(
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
        text += &remark(
            &format!("Header or footer of {name}"),
            &print_margins(&office::part(archive, &own.part)?),
        );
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

fn remark(label: &str, text: &str) -> String {
    match Vec::from_iter(text.split_whitespace()).join(" ").as_str() {
        "" => String::new(),
        text => format!("[{label}: {text}]\n"),
    }
}

fn line(row: &[CellSlot]) -> Option<String> {
    let paragraph = |block: &Block| match block {
        Block::Paragraph(inlines) => Some(inlines_to_plain_text(inlines)),
        _ => None,
    };
    let cells = Vec::from_iter(row.iter().map(|slot| match slot {
        CellSlot::Origin(cell) => {
            Vec::from_iter(cell.blocks.iter().filter_map(paragraph)).join(" ")
        }
        CellSlot::Covered { .. } => String::new(),
    }));
    let last = cells.iter().rposition(|cell| !cell.is_empty())?;
    Some(csv_line(cells.into_iter().take(last + 1)) + "\n")
}

/// A copy of an XLSX file whose text says what is struck or raised, and what was never calculated.
fn rewrite(archive: &mut Archive<'_>) -> Result<Vec<u8>, String> {
    let mut edited = HashMap::new();
    let (mut strings, mut struck_styles) = (Vec::new(), Vec::new());
    let links = office::relationships(archive, "xl/workbook.xml")?;
    for link in &links {
        match link.kind.as_str() {
            "styles" => struck_styles = which_are_struck(&office::tree(archive, &link.part)?),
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
            "c" => mark_cell(element, &strings, &struck_styles),
            _ => mark_run(element),
        });
        edited.insert(link.part.clone(), sheet);
    }
    office::repack(archive, &edited)
}

fn is_struck(font: &Element) -> bool {
    font.child("strike").is_some_and(|it| !matches!(it.get("val"), Some("0" | "false")))
}

fn which_are_struck(styles: &Element) -> Vec<bool> {
    let list = |name| styles.child(name).into_iter().flat_map(Element::elements);
    let fonts = Vec::from_iter(list("fonts").map(is_struck));
    let font_of = |style: &Element| fonts.get(style.get("fontId")?.parse::<usize>().ok()?);
    list("cellXfs").map(|style| font_of(style) == Some(&true)).collect()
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

fn mark_cell(cell: &mut Element, strings: &[String], struck_styles: &[bool]) {
    let value = cell.child("v").or_else(|| cell.child("is")).map(Element::text).unwrap_or_default();
    let style = cell.get("s").and_then(|index| struck_styles.get(index.parse::<usize>().ok()?));
    let text = match (cell.child("f"), cell.get("t")) {
        // A program wrote the workbook and nothing has calculated it, so it is no blank.
        (Some(formula), None | Some("n")) if value.is_empty() => format!("={}", formula.text()),
        _ if style != Some(&true) => return,
        (_, Some("s")) => {
            let shared = value.parse().ok().and_then(|index: usize| strings.get(index));
            notation::struck(shared.unwrap_or(&value))
        }
        _ => notation::struck(&value),
    };
    cell.set("t", "inlineStr");
    cell.children = vec![Node::Element(cell.sibling("is").with(cell.sibling("t").with_text(text)))];
}

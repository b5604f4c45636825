//! Whether the shapes that have no words make a drawing, in a text or a workbook. Neither can be
//! drawn, and an arrow, a ring or some bars say something.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::{binary::number, ppt::record::Record, xml::Element};

/// Fewer are frames or panels.
const FEWEST_BOXES: usize = 3;
/// The kind and the length of the record that starts a shape in [MS-ODRAW].
pub(super) const SHAPE_RECORD: &[u8] = b"\x0a\xf0\x08\0\0\0";

#[derive(PartialEq)]
enum Outline {
    Box,
    Figure,
}

fn make_a_drawing(outlines: impl Iterator<Item = Outline>) -> bool {
    let all = Vec::from_iter(outlines);
    all.contains(&Outline::Figure) || all.len() >= FEWEST_BOXES
}

/// Of a part of a DOCX or an XLSX file, whose shapes are called `name`.
pub(super) fn in_office_xml(part: &Element, name: &str) -> bool {
    let outline = |shape: &Element| {
        let properties = shape.child("spPr").filter(|_| shape.text().trim().is_empty())?;
        match properties.child("prstGeom")?.get("prst")? {
            "rect" | "roundRect" => Some(Outline::Box),
            line if line == "line" || line.contains("Connector") => None,
            _ => Some(Outline::Figure),
        }
    };
    let is_arrow = |it: &Element| it.get("type").is_some_and(|it| it != "none");
    ["headEnd", "tailEnd"].into_iter().flat_map(|it| part.find_all(it)).any(is_arrow)
        || make_a_drawing(part.find_all(name).into_iter().filter_map(outline))
}

pub(super) fn in_open_document(content: &Element) -> bool {
    let outline = |shape: &Element| {
        let kind = shape.child("enhanced-geometry").map_or(Some(shape.name()), |it| it.get("type"));
        let has_words = shape.find_all("p").iter().any(|it| !it.text().trim().is_empty());
        match kind.filter(|_| !has_words)?.trim_start_matches("ooxml-") {
            "rect" | "rectangle" | "roundRect" | "round-rectangle" => Some(Outline::Box),
            "line" | "non-primitive" | "mso-spt32" => None,
            _ => Some(Outline::Figure),
        }
    };
    let names = ["custom-shape", "rect", "ellipse", "circle", "connector"];
    make_a_drawing(names.into_iter().flat_map(|it| content.find_all(it)).filter_map(outline))
}

/// Of a stream that holds the records of [MS-ODRAW], as in DOC and XLS.
pub(super) fn in_records(stream: &[u8]) -> bool {
    const TEXT_RECORD: &[u8] = b"\0\0\x0d\xf0";
    const TEXT_PROPERTY: usize = 0x80;
    const GROUP_OR_BACKGROUND: usize = 0x405;
    let starts =
        Vec::from_iter(memchr::memmem::find_iter(stream, SHAPE_RECORD).chain([stream.len()]));
    make_a_drawing(starts.iter().zip(&starts[1..]).filter_map(|(&start, &next)| {
        let kind = number::<2>(stream, start.checked_sub(2)?)? >> 4;
        let is_shown = number::<4>(stream, start + 10)? & GROUP_OR_BACKGROUND == 0;
        let has_words = Record::at(stream, start + 14)?.property(TEXT_PROPERTY).is_some()
            || memchr::memmem::find(&stream[start..next], TEXT_RECORD).is_some();
        of_kind(kind).filter(|_| is_shown && !has_words)
    }))
}

pub(super) fn in_rtf(rtf: &[u8]) -> bool {
    static SHAPE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u)\\sn shapeType\}\s*\{\\sv (\d+)|\\shptxt").expect("the pattern is valid")
    });
    let mut outlines = Vec::new();
    for found in SHAPE.captures_iter(rtf) {
        match found.get(1).and_then(|it| str::from_utf8(it.as_bytes()).ok()?.parse().ok()) {
            Some(kind) => outlines.push(of_kind(kind)),
            None => _ = outlines.pop(),
        }
    }
    make_a_drawing(outlines.into_iter().flatten())
}

/// By its number in MSOSPT.
fn of_kind(kind: usize) -> Option<Outline> {
    match kind {
        1 | 2 => Some(Outline::Box),
        // A free form, a line, a picture, WordArt, a control and a text box.
        0 | 20 | 32 | 75 | 136..=175 | 201.. => None,
        _ => Some(Outline::Figure),
    }
}

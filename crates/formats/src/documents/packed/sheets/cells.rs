//! Rewrites an XLSX file's cells, so that their text says what their looks do.

use std::{
    collections::{HashMap, HashSet},
    sync::LazyLock,
};

use memchr::memmem;
use regex::bytes::Regex;

use super::{filled_cells, heading, lines, xlsx::visible_sheets};
use crate::documents::{
    colour, notation,
    packed::{
        Budget,
        archive::Archive,
        colours::Theme,
        damaged, office, symbols, word,
        xml::{Element, Node},
    },
};

const WORKBOOK: &str = "xl/workbook.xml";
const PIECE_BYTES: usize = 1_000_000;
/// anydoc starts at the first column that has a value, so each piece gets a last row of these.
const RULER: &str = "\u{e000}";
const RULER_COLUMNS: usize = 16;
const MERGES_NOTE: &str = "[A blank cell here may be merged with the one above it or to its left. \
    SQL gives it that one's value.]\n";

/// A copy for anydoc to read, and the lines for its filled cells.
pub(super) fn rewrite(archive: &mut Archive<'_>) -> Result<(Vec<u8>, String), String> {
    let book = Book::of(archive)?;
    let (mut edited, mut remarks) = (HashMap::new(), String::new());
    for (name, part) in visible_sheets(archive)? {
        if edited.contains_key(&part) {
            continue;
        }
        let (xml, mut rows) = (office::part(archive, &part)?, Vec::new());
        let mut sheet = Element::parse(&encoding_rs::UTF_8.decode(&xml).0)?;
        book.mark(&mut sheet, has_other_grounds(&xml), &mut rows);
        remarks += &filled_cells(&name, &rows);
        edited.insert(part, sheet);
    }
    edited.extend(book.styles_part);
    edited.extend(book.strings_part.zip(Some(book.strings)));
    Ok((office::repack(archive, &edited)?, remarks))
}

/// The text of a workbook that is too large for anydoc, which gets it some rows at a time.
pub(super) fn read_in_pieces(
    archive: &mut Archive<'_>,
    mut budget: Budget,
) -> Result<String, String> {
    let book = Book::of(archive)?;
    let strings = Vec::from_iter(book.strings.elements());
    let mut text = String::new();
    for (name, part) in visible_sheets(archive)? {
        let mut workbook = office::tree(archive, WORKBOOK)?;
        workbook
            .visit(&mut |it| it.retain(|it| it.name() != "sheet" || it.get("name") == Some(&name)));
        let mut edited = HashMap::from([(WORKBOOK.to_owned(), workbook)]);
        edited.extend(book.styles_part.clone());
        edited.extend(book.strings_part.clone().zip(Some(Element::new("sst"))));
        let (xml, mut rows) = (office::part(archive, &part)?, Vec::new());
        budget.spend(xml.len() as u64)?;
        let has_grounds = has_other_grounds(&xml);
        text += &heading(&name);
        // Their list follows all rows, so no piece has it.
        if memmem::find(&xml, b"mergeCell ").is_some() {
            text += MERGES_NOTE;
        }
        for piece in pieces(&xml, "sheetData", "row")? {
            let mut piece = piece?;
            book.mark(&mut piece, has_grounds, &mut rows);
            piece.visit(&mut |element| {
                if let Some(string) = shared_index(element).and_then(|it| strings.get(it)) {
                    let mut string = (*string).clone();
                    string.rename("is");
                    element.set("t", "inlineStr");
                    element.children = vec![Node::Element(string)];
                } else if element.name() == "sheetData" {
                    let (mut row, mut cell) = (element.sibling("row"), element.sibling("c"));
                    set_text(&mut cell, RULER.into());
                    row.children = vec![Node::Element(cell); RULER_COLUMNS];
                    element.children.push(Node::Element(row));
                }
            });
            edited.insert(part.clone(), piece);
            let blocks =
                word::parse(&office::repack(archive, &edited)?, anydoc::Format::Excel)?.blocks;
            let lines = lines(&blocks, &HashMap::new(), budget)?;
            text.extend(lines.split_inclusive('\n').filter(|line| !line.starts_with(RULER)));
            if text.len() as u64 > budget.left() {
                return Err(Budget::SPENT.into());
            }
        }
        text += &filled_cells(&name, &rows);
    }
    Ok(text)
}

/// Trees that each have the start of a part, and some of the items in its `list`.
fn pieces<'a>(
    xml: &'a [u8],
    list: &str,
    item: &str,
) -> Result<impl Iterator<Item = Result<Element, String>> + use<'a>, String> {
    let pattern = |it: String| Regex::new(&format!("(?-u){it}")).map_err(damaged);
    let opening = pattern(format!(r"<(\w+:)?{list}\b[^>]*>"))?.captures(xml);
    let start = opening.as_ref().map_or(xml.len(), |it| it.get_match().end());
    let prefix = opening.and_then(|it| it.get(1)).map_or(&[][..], |it| it.as_bytes());
    let prefix = String::from_utf8_lossy(prefix);
    // A parser stops at the end of the root, which may be the list itself.
    let closing = format!("</{prefix}{list}></{prefix}worksheet>");
    let mut cuts = vec![start];
    for end in pattern(format!(r"</(?:\w+:)?{item}\s*>"))?.find_iter(&xml[start..]) {
        match cuts[..] {
            [.., from, to] if to - from < PIECE_BYTES => _ = cuts.pop(),
            _ => {}
        }
        cuts.push(start + end.end());
    }
    Ok((1..cuts.len()).map(move |index| {
        let piece = [&xml[..start], &xml[cuts[index - 1]..cuts[index]], closing.as_bytes()];
        Element::parse(&encoding_rs::UTF_8.decode(&piece.concat()).0)
    }))
}

/// Whether something other than its style may colour a cell.
fn has_other_grounds(sheet: &[u8]) -> bool {
    ["conditionalFormatting", "tablePart", "picture "]
        .iter()
        .any(|it| memmem::find(sheet, it.as_bytes()).is_some())
}

#[derive(Default)]
struct Style {
    is_struck: bool,
    is_raised: bool,
    is_camouflaged: bool,
    font: String,
    fill: Option<&'static str>,
}

/// What all sheets share.
#[derive(Default)]
struct Book {
    styles: Vec<Style>,
    styles_part: Option<(String, Element)>,
    /// With their struck and raised runs marked.
    strings: Element,
    strings_part: Option<String>,
    texts: Vec<String>,
}

impl Book {
    fn of(archive: &mut Archive<'_>) -> Result<Self, String> {
        let mut book = Self::default();
        for link in office::relationships(archive, WORKBOOK)? {
            if link.kind == "styles" {
                let mut part = office::tree(archive, &link.part)?;
                book.styles = styles(&part, &Theme::of(archive, "xl"));
                part.visit(&mut spell_out_format);
                book.styles_part = Some((link.part, part));
            } else if link.kind == "sharedStrings" {
                for piece in pieces(&office::part(archive, &link.part)?, "sst", "si")? {
                    let mut piece = piece?;
                    book.texts.extend(piece.elements().map(Element::text));
                    piece.visit(&mut mark_run);
                    piece.children.retain(|it| matches!(it, Node::Element(_)));
                    piece.children.splice(..0, book.strings.children.drain(..));
                    book.strings = piece;
                    book.strings_part = Some(link.part.clone());
                }
            }
        }
        Ok(book)
    }

    /// Adds the sheet's rows to `rows`, if any may be filled.
    fn mark(&self, sheet: &mut Element, has_grounds: bool, rows: &mut Vec<Vec<colour::Cell>>) {
        let has_fills = self.styles.iter().any(|it| it.fill.is_some());
        let plain = Style::default();
        sheet.visit(&mut |row| {
            mark_run(row);
            if row.name() != "row" {
                return;
            }
            let is_noted = has_fills && !matches!(row.get("hidden"), Some("1" | "true"));
            let mut cells = Vec::new();
            for (index, cell) in row.elements_mut().enumerate() {
                let style = cell.get("s").and_then(|it| self.styles.get(it.parse::<usize>().ok()?));
                let style = style.unwrap_or(&plain);
                let has_runs = shared_index(cell)
                    .and_then(|it| self.strings.children.get(it))
                    .is_some_and(|it| matches!(it, Node::Element(it) if it.child("r").is_some()));
                if style.is_camouflaged && !has_grounds && !has_runs {
                    cell.children.clear();
                }
                let words = self.mark_cell(cell, style);
                if is_noted {
                    cells.push(colour::Cell::new(
                        column(cell).unwrap_or(index),
                        &words,
                        style.fill,
                    ));
                }
            }
            rows.extend(is_noted.then_some(cells));
        });
    }

    /// Makes its text say what is struck or was never calculated, and gives that text.
    fn mark_cell(&self, cell: &mut Element, style: &Style) -> String {
        let value =
            cell.child("v").or_else(|| cell.child("is")).map(Element::text).unwrap_or_default();
        let words = shared_index(cell).and_then(|it| self.texts.get(it)).unwrap_or(&value);
        let text = match (cell.child("f"), cell.get("t")) {
            // A program wrote the workbook and nothing has calculated it, so it is no blank.
            (Some(formula), None | Some("n")) if value.is_empty() => format!("={}", formula.text()),
            _ if style.is_struck => notation::struck(words),
            _ if style.is_raised => notation::raised(words),
            (_, Some("s" | "str" | "inlineStr")) if symbols::is_font(&style.font) => {
                words.chars().map(|it| symbols::in_font(&style.font, it)).collect()
            }
            _ => return words.clone(),
        };
        set_text(cell, text.clone());
        text
    }
}

fn spell_out_format(format: &mut Element) {
    if let Some(code) = format.get("formatCode") {
        let signed = with_sign_for_red(code);
        format.set("formatCode", &with_symbols_escaped(signed.as_deref().unwrap_or(code)));
    }
}

/// Excel shows a bare symbol, as in `▲0%;▼0%`, but anydoc would drop the whole format.
fn with_symbols_escaped(code: &str) -> String {
    static PART: LazyLock<regex::Regex> = LazyLock::new(|| {
        regex::Regex::new(r#""[^"]*"|\[[^\]]*\]|[\\_*].|(\P{ASCII})"#)
            .expect("the pattern is valid")
    });
    let escape = |part: &regex::Captures<'_>| match part.get(1) {
        Some(symbol) => format!("\\{}", symbol.as_str()),
        None => part[0].to_owned(),
    };
    PART.replace_all(code, escape).into_owned()
}

/// A format such as `0;[Red]0` tells a negative number by its colour alone. The new one keeps its
/// length, so that it can be overwritten in a binary file.
pub(super) fn with_sign_for_red(code: &str) -> Option<String> {
    let (positive, rest) = code.split_once(';')?;
    let (colour, negative) = rest.split_at_checked("[red]".len())?;
    let is_alike = negative.split(';').next()?.eq_ignore_ascii_case(positive);
    (is_alike && colour.eq_ignore_ascii_case("[red]"))
        .then(|| format!(r#"{positive};-""""{negative}"#))
}

fn set_text(cell: &mut Element, text: String) {
    cell.set("t", "inlineStr");
    cell.children = vec![Node::Element(cell.sibling("is").with(cell.sibling("t").with_text(text)))];
}

fn shared_index(cell: &Element) -> Option<usize> {
    cell.get("t").filter(|it| *it == "s")?;
    cell.child("v")?.text().trim().parse().ok()
}

/// Counted from 0.
fn column(cell: &Element) -> Option<usize> {
    let letters = cell.get("r")?.bytes().take_while(u8::is_ascii_uppercase).take(3);
    letters.fold(0, |number, letter| number * 26 + usize::from(letter - b'A') + 1).checked_sub(1)
}

pub(super) fn is_struck(font: &Element) -> bool {
    font.child("strike").is_some_and(|it| !matches!(it.get("val"), Some("0" | "false")))
}

/// A colour in hexadecimal digits.
pub(super) fn digits(colour: &Element, theme: &Theme) -> Option<String> {
    const THEME: [&str; 10] = [
        "lt1", "dk1", "lt2", "dk2", "accent1", "accent2", "accent3", "accent4", "accent5",
        "accent6",
    ];
    let of_theme = || theme.colour(THEME.get(colour.get("theme")?.parse::<usize>().ok()?)?);
    colour.get("rgb").or_else(of_theme).map(str::to_uppercase)
}

fn styles(part: &Element, theme: &Theme) -> Vec<Style> {
    /// A paler one makes a table's stripes.
    const PALEST_TINT: f32 = 0.7;
    let list = |name| Vec::from_iter(part.child(name).into_iter().flat_map(Element::elements));
    let (fonts, fills) = (list("fonts"), list("fills"));
    let mut coloured = list("numFmts");
    coloured.retain(|it| it.get("formatCode").is_some_and(|it| it.contains('[')));
    let coloured: HashSet<_> = coloured.iter().map(|it| it.get("numFmtId")).collect();
    let index = |element: &Element, name| element.get(name)?.parse::<usize>().ok();
    let tint =
        |colour: &Element| colour.get("tint").and_then(|it| it.parse().ok()).unwrap_or(0_f32);
    let digits = |colour: &Element| digits(colour, theme);
    let is_white =
        |it: &Element| tint(it) == 0.0 && digits(it).is_some_and(|it| it.ends_with("FFFFFF"));
    let hue = |ground: &Element| match (colour::hue(&digits(ground)?), tint(ground)) {
        (_, PALEST_TINT..) => None,
        // A theme's greys are its white, darkened, or its black, lightened.
        (None, ..-0.1) | (Some("black"), 0.2..) => Some("grey"),
        (hue, _) => hue,
    };
    // Without the opacity, which Excel ignores.
    let shade = |it: &Element| Some((u32::from_str_radix(&digits(it)?, 16).ok()? << 8, tint(it)));
    let style = |style: &Element| {
        let font = fonts.get(index(style, "fontId")?)?;
        let fill = index(style, "fillId").and_then(|it| fills.get(it)?.elements().next());
        let fill = fill.filter(|it| {
            !it.has_value("none") && (it.get("patternType").is_some() || !it.children.is_empty())
        });
        let ground = fill.and_then(|it| it.child("fgColor"));
        // A number's format can name a colour of its own.
        let is_coloured = coloured.contains(&style.get("numFmtId"));
        let is_as_its_ground = |letters: &Element| match (fill, ground) {
            (None, _) => is_white(letters),
            (Some(fill), Some(ground)) if fill.get("patternType") == Some("solid") => {
                shade(letters).is_some_and(|it| Some(it) == shade(ground))
            }
            _ => false,
        };
        let is_hatched = fill.and_then(|it| it.get("patternType")).is_some_and(|it| it != "solid");
        let letters = font.child("color").and_then(|it| colour::hue(&digits(it)?));
        Some(Style {
            is_struck: is_struck(font),
            is_raised: font.value_of("vertAlign") == Some("superscript"),
            is_camouflaged: font.child("color").is_some_and(is_as_its_ground) && !is_coloured,
            font: font.value_of("name").unwrap_or_default().to_owned(),
            fill: colour::mark(ground.and_then(hue).or(is_hatched.then_some("grey")), letters),
        })
    };
    list("cellXfs").into_iter().map(|it| style(it).unwrap_or_default()).collect()
}

pub(super) fn mark_run(run: &mut Element) {
    let (Some(font), Some(text)) = (run.child("rPr"), run.child("t").map(Element::text)) else {
        return;
    };
    let text = match font.child("vertAlign") {
        _ if is_struck(font) => notation::struck(&text),
        Some(position) if position.has_value("superscript") => notation::raised(&text),
        Some(position) if position.has_value("subscript") => notation::lowered(&text),
        _ => return,
    };
    run.children = vec![Node::Element(run.sibling("t").with_text(text))];
}

//! What anydoc and calamine pass over in an OpenDocument workbook.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    ops::Range,
};

use super::{cell_name, chart, conditions, hidden_parts, margins, remark};
use crate::documents::{
    notation,
    packed::{
        Budget,
        archive::Archive,
        colours, office,
        pictures::Pictures,
        placement, shapes, symbols,
        xml::{Element, Node},
    },
};

const CONTENT: &str = "content.xml";

struct Place<'a> {
    sheet: &'a str,
    rows: Range<u32>,
    columns: Range<u32>,
    is_hidden: bool,
    is_struck: bool,
}

/// The names of the styles that change what a text means.
#[derive(Default)]
struct Styles {
    struck: HashSet<String>,
    raised: HashSet<String>,
    lowered: HashSet<String>,
    /// Those of cells whose letters have the colour of their ground.
    unseen: HashSet<String>,
    symbol_fonts: HashMap<String, String>,
}

impl Styles {
    fn of(content: &Element) -> Self {
        let mut styles = Self::default();
        for style in content.find_all("style") {
            let name = style.get("name").unwrap_or_default().to_owned();
            let property = |name| style.child("text-properties")?.get(name);
            if let Some(font) = property("font-name").filter(|it| symbols::is_font(it)) {
                styles.symbol_fonts.insert(name.clone(), font.to_owned());
            }
            let ground =
                style.child("table-cell-properties").and_then(|it| it.get("background-color"));
            let is_on_white = ground
                .map_or(style.get("parent-style-name") == Some("Default"), |it| {
                    matches!(it, "transparent" | "#ffffff")
                });
            let ground = if is_on_white { Some("#ffffff") } else { ground };
            if ground.is_some() && property("color") == ground && style.child("map").is_none() {
                styles.unseen.insert(name.clone());
            }
            if style.child("text-properties").is_some_and(is_struck) {
                styles.struck.insert(name);
            } else if property("text-position").is_some_and(is_raised) {
                styles.raised.insert(name);
            } else if property("text-position").is_some_and(|it| !it.starts_with('0')) {
                styles.lowered.insert(name);
            }
        }
        styles
    }

    /// The text of a `span` that is struck, raised or lowered.
    fn marked(&self, span: &Element) -> Option<String> {
        let mark = match span.get("style-name")? {
            style if self.struck.contains(style) => notation::struck,
            style if self.raised.contains(style) => notation::raised,
            style if self.lowered.contains(style) => notation::lowered,
            _ => return None,
        };
        Some(mark(&span.text()))
    }
}

/// LibreOffice gives only the line's type for a strike that came from another format.
pub(in crate::documents::packed) fn is_struck(properties: &Element) -> bool {
    let line =
        properties.get("text-line-through-style").or(properties.get("text-line-through-type"));
    line.is_some_and(|it| it != "none")
}

/// Whether OpenDocument's `text-position` is that of a superscript.
pub(in crate::documents::packed) fn is_raised(position: &str) -> bool {
    !["sub", "-", "0"].iter().any(|it| position.starts_with(it))
}

/// The rows and columns of the cells that are struck out, by their sheet's name. The workbook must
/// have been measured, since a cell can repeat any number of times.
pub(crate) fn struck_cells(
    archive: &mut Archive<'_>,
) -> Result<HashMap<String, Vec<(u32, u32)>>, String> {
    let mut struck = HashMap::<_, Vec<_>>::new();
    let part = office::part(archive, CONTENT)?;
    let is_never_set = |attribute: &str| {
        let mut values =
            memchr::memmem::find_iter(&part, attribute).map(|it| it + attribute.len() + 1);
        values.all(|start| part.get(start..).is_some_and(|it| it.starts_with(b"none")))
    };
    if ["text-line-through-style=", "text-line-through-type="].into_iter().all(is_never_set) {
        return Ok(struck);
    }
    let mut content = office::tree(archive, CONTENT)?;
    let styles = Styles::of(&content);
    visit_cells(
        &mut content,
        &styles,
        &mut |cell, Place { sheet, rows, columns, is_struck, .. }| {
            if is_struck && cell.get("value-type").is_some() {
                let cells = rows.flat_map(|row| columns.clone().map(move |column| (row, column)));
                struck.entry(sheet.to_owned()).or_default().extend(cells);
            }
        },
    );
    Ok(struck)
}

/// A copy whose text says what is struck or raised, and lines for what is beside the cells.
pub(super) fn rewrite(
    archive: &mut Archive<'_>,
    pictures: &mut Pictures,
    mut budget: Budget,
) -> Result<(Vec<u8>, String), String> {
    let mut content = office::tree(archive, CONTENT)?;
    let mut remarks =
        margins::of_ods(&content, &office::tree(archive, "styles.xml").unwrap_or_default());
    remarks += &charts(&content, archive, &mut budget)?;
    // A chart's figures are in the cells.
    content.visit(&mut |element| element.retain(|it| it.child("object").is_none()));
    pictures.expect(placement::pictures_in(&content, &[], archive, &mut budget)?);
    pictures.has_untold_looks = shapes::in_open_document(&content);
    let styles = Styles::of(&content);
    let mut partly_hidden = BTreeSet::new();
    for shapes in content.find_all("shapes") {
        remarks.extend(shapes.elements().map(|shape| remark("Text box", &lines_of(shape))));
    }
    visit_cells(&mut content, &styles, &mut |cell,
                                             Place {
                                                 sheet,
                                                 rows,
                                                 columns,
                                                 is_hidden,
                                                 is_struck,
                                             }| {
        if is_hidden {
            partly_hidden.extend(cell.child("p").map(|_| sheet.to_owned()));
            cell.children.clear();
            return cell.remove("value-type");
        }
        for shape in cell.elements().filter(|it| it.name() != "p") {
            let label = match shape.name() {
                "annotation" => {
                    format!("Comment on {sheet}!{}", cell_name(rows.start, columns.start))
                }
                _ => format!("Text box on {sheet}"),
            };
            remarks += &remark(&label, &lines_of(shape));
        }
        cell.retain(|it| it.name() == "p");
        let own = cell.get("style-name").unwrap_or_default().to_owned();
        // A number's format can show nothing.
        let is_blanked = cell.child("p").is_some() && cell.text().is_empty();
        if is_blanked || styles.unseen.contains(&own) && cell.find_all("span").is_empty() {
            cell.children.clear();
            return cell.remove("value-type");
        }
        sign_if_negative(cell);
        cell.visit(&mut |element| {
            let style = element.get("style-name").unwrap_or_default();
            let text = match element.name() {
                "p" if is_struck => notation::struck(&element.text()),
                "p" if styles.raised.contains(&own) => notation::raised(&element.text()),
                "span" if let Some(text) = styles.marked(element) => text,
                name @ ("p" | "span") => {
                    match styles.symbol_fonts.get(if name == "p" { &*own } else { style }) {
                        Some(font) => {
                            element.text().chars().map(|it| symbols::in_font(font, it)).collect()
                        }
                        None => return,
                    }
                }
                _ => return,
            };
            element.children = vec![Node::Text(text)];
        });
    });
    let named = colours::named_styles(archive);
    remarks += &colours::of_open_document(&content, &colours::grounds(&content, &named));
    remarks += &conditions::of_ods(&content, &named);
    remarks.extend(partly_hidden.iter().map(|sheet| hidden_parts(sheet, true)));
    Ok((office::repack(archive, &HashMap::from([(CONTENT.to_owned(), content)]))?, remarks))
}

/// A format may tell a negative number by its colour alone.
fn sign_if_negative(cell: &mut Element) {
    let shown = cell.text();
    let is_bare =
        shown.chars().all(|it| it.is_ascii_digit() || it.is_whitespace() || ".,%$€£".contains(it));
    if is_bare
        && shown.contains(|it| ('1'..='9').contains(&it))
        && cell.get("value").is_some_and(|it| it.starts_with('-'))
        && let Some(line) = cell.child_mut("p")
    {
        line.children.insert(0, Node::Text("-".into()));
    }
}

/// Marks the struck and raised spans inside the cells of `content`, and gives each cell to `note`
/// with its text from before.
pub(super) fn mark_spans(content: &mut Element, mut note: impl FnMut(String, &Element)) {
    let styles = Styles::of(content);
    content.visit(&mut |cell| {
        if cell.name() == "table-cell" {
            cell.retain(|it| it.name() == "p");
            let plain = cell.text();
            cell.visit(&mut |span| {
                if let Some(text) = styles.marked(span).filter(|_| span.name() == "span") {
                    span.children = vec![Node::Text(text)];
                }
            });
            note(plain, cell);
        }
    });
}

/// A line with the titles of each chart, which is a document of its own in the archive.
fn charts(
    content: &Element,
    archive: &mut Archive<'_>,
    budget: &mut Budget,
) -> Result<String, String> {
    let mut lines = String::new();
    for sheet in content.find_all("table") {
        for folder in sheet.find_all("object").into_iter().filter_map(|it| it.get("href")) {
            let name = format!("{}/{CONTENT}", folder.trim_start_matches("./"));
            let Ok(part) = office::part(archive, &name) else { continue };
            budget.spend(part.len() as u64)?;
            let object = Element::parse(&String::from_utf8_lossy(&part)).unwrap_or_default();
            let titles = ["title", "subtitle"].into_iter().flat_map(|it| object.find_all(it));
            lines += &chart(sheet.get("name").unwrap_or_default(), titles.map(lines_of));
        }
    }
    Ok(lines)
}

/// Whether any cell is a percentage or an amount of money.
pub(super) fn has_units(archive: &mut Archive<'_>) -> Result<bool, String> {
    let part = office::part(archive, CONTENT)?;
    let kinds = ["value-type=\"percentage", "value-type=\"currency"];
    Ok(kinds.iter().any(|it| memchr::memmem::find(&part, it.as_bytes()).is_some()))
}

fn lines_of(shape: &Element) -> String {
    Vec::from_iter(shape.find_all("p").into_iter().map(Element::text)).join(" ")
}

fn visit_cells(
    content: &mut Element,
    styles: &Styles,
    visit: &mut impl FnMut(&mut Element, Place<'_>),
) {
    let after = |last: &Range<u32>, element: &Element, repeats: &str| {
        let count = element.get(repeats).and_then(|it| it.parse().ok()).unwrap_or(1);
        last.end..last.end.saturating_add(count)
    };
    let is_hidden = |it: &Element| it.get("visibility").is_some_and(|it| it != "visible");
    let (mut sheet, mut rows) = (String::new(), 0..0);
    // Each run of columns, with whether it is hidden and the style of its cells.
    let mut runs: Vec<(Range<u32>, bool, String)> = Vec::new();
    content.visit(&mut |element| match element.name() {
        "table" => {
            (sheet, rows) = (element.get("name").unwrap_or_default().to_owned(), 0..0);
            runs.clear();
        }
        "table-column" => {
            let last = runs.last().map_or(0..0, |run| run.0.clone());
            let columns = after(&last, element, "number-columns-repeated");
            let style = element.get("default-cell-style-name").unwrap_or("Default").to_owned();
            runs.push((columns, is_hidden(element), style));
        }
        "table-row" => {
            rows = after(&rows, element, "number-rows-repeated");
            let (is_row_hidden, mut columns) = (is_hidden(element), 0..0);
            for cell in element.elements_mut() {
                columns = after(&columns, cell, "number-columns-repeated");
                let run = runs.get(runs.partition_point(|run| run.0.end <= columns.start));
                let is_column_hidden = run.is_some_and(|run| run.1 && columns.end <= run.0.end);
                if let Some((.., style)) = run.filter(|_| cell.get("style-name").is_none()) {
                    cell.set("table:style-name", style);
                }
                let place = Place {
                    sheet: &sheet,
                    rows: rows.clone(),
                    columns: columns.clone(),
                    is_hidden: is_row_hidden || is_column_hidden,
                    is_struck: cell.get("style-name").is_some_and(|it| styles.struck.contains(it)),
                };
                visit(cell, place);
            }
        }
        _ => {}
    });
}
